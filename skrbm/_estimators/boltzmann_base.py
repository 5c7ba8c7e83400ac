"""Fitting a general Boltzmann machine, and reading it back."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import row_blocks
from skrbm._compat import Interval, StrOptions
from skrbm._encoding.bits import BitEncoding
from skrbm._estimators.base import fits_aside, float_like, host_weights
from skrbm._estimators.bernoulli import read_bits
from skrbm._estimators.trainable import Trainable
from skrbm._likelihood import annealing
from skrbm._likelihood import network as sums
from skrbm._network import Network
from skrbm._objectives.network import ExactPhases, NetworkLikelihood, SampledPhases
from skrbm._random import RandomStateLike, Stream
from skrbm._sampling.single_site import NetworkPath
from skrbm._training.loop import Checkpoint
from skrbm._training.memory import refuse_oversized
from skrbm._training.monitor import Measure
from skrbm._training.rows import Rows, States
from skrbm.optimizers._base import Optimizer
from skrbm.units import Bernoulli
from skrbm.units._bernoulli import draw_bits

#: ``algorithm="auto"`` is exact up to this many units, where that is about as fast.
AUTO_EXACT_UNITS = 12
#: The fewest free chains. Their noise is in every coupling's gradient.
MIN_CHAINS = 64


class BaseBoltzmannMachine(ClassNamePrefixFeaturesOutMixin, DensityMixin, Trainable):
    """The parameters and the training of `BoltzmannMachine`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Trainable._parameter_constraints,
        "n_components": [Interval(Integral, 0, None, closed="left")],
        "algorithm": [StrOptions({"auto", "exact", "pcd"})],
        "centering": ["boolean"],
    }

    def __init__(
        self,
        n_components: int = 16,
        *,
        algorithm: str = "auto",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        schedule: str = "linear",
        centering: bool = True,
        early_stopping: bool | str = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_gibbs_steps = n_gibbs_steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.optimizer = optimizer
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.schedule = schedule
        self.centering = centering
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.dtype = dtype
        self.verbose = verbose
        self.random_state = random_state

    @fits_aside
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model to the rows of X.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Bits or probabilities. NaN marks a cell that was not observed.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its row. Other weights set
            each row's share of an epoch, which keeps its length.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        return self._fit(X, sample_weight, streaming=False)

    @fits_aside
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Go on training with one pass over X, cut into batches.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any number of training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            As in :meth:`fit`, and on one scale for all the calls: a chunk of lighter
            rows than those before it counts for less.

        Returns
        -------
        self : object
            The updated model.
        """
        return self._fit(X, sample_weight, streaming=True)

    def _fit(self, X: Any, sample_weight: Any, streaming: bool) -> Self:
        resuming = (streaming or self.warm_start) and hasattr(self, "components_")
        if not resuming:
            self._forget()
        elif self._n_features_out != self.n_components:
            raise ValueError(
                f"The fitted model has {self._n_features_out} hidden units, and cannot "
                f"go on with {self.n_components}. Call fit with warm_start=False to "
                "start afresh."
            )
        values = read_bits(self, X, reset=not resuming)
        self.algorithm_ = self._choose_algorithm()
        like = float_like(values, self.dtype)
        states = self._states(values, self.n_components, like)
        rows = Rows.of(values, host_weights(sample_weight, values.shape[0]))
        settings, rows, validation = self._plan(rows, values.shape[1], streaming)

        sizes = values.shape[1], int(self.n_components)
        refuse_oversized(*sizes, settings.batch_size, like, n_weights=sum(sizes) ** 2)
        checkpoint = self._resume(like, resuming)
        if resuming:
            network = self._network(like.dtype)
        else:
            network = self._start(states, rows, settings.batch_size, checkpoint)
        phases = ExactPhases if self.algorithm_ == "exact" else SampledPhases
        objective = phases(
            network, checkpoint.state, settings.n_gibbs_steps, self.centering
        )
        measure = self._measure(objective, states, validation)
        self._train(objective, states, rows, settings, checkpoint, measure)
        self._publish(network.astype(float_like(values).dtype))
        return self

    def _choose_algorithm(self) -> str:
        n_units = self.n_features_in_ + self.n_components
        if self.algorithm == "auto":
            return "exact" if n_units <= AUTO_EXACT_UNITS else "pcd"
        if self.algorithm == "exact" and n_units > sums.MAX_UNKNOWN:
            raise ValueError(
                f"The exact gradient would sum over 2^{n_units} states "
                f"({self.n_features_in_} columns and {self.n_components} hidden "
                f'units), above the limit of 2^{sums.MAX_UNKNOWN}. Use algorithm="pcd".'
            )
        return self.algorithm

    def _auto_settings(
        self, n_rows: int, n_visible: int, optimizer: Optimizer, given: dict[str, Any]
    ) -> dict[str, Any]:
        batch_size = given.get("batch_size", int(np.clip(n_rows // 50, 32, 128)))
        n_batches = -(-n_rows // batch_size)
        n_updates = np.clip(2 * n_rows, 200, 3000)
        # A unit's field sums all its weights, so with more units each is smaller.
        n_units = n_visible + self.n_components
        gain = min(1000 / n_units**1.2, 100)
        return {
            "batch_size": batch_size,
            "learning_rate": min(gain * optimizer._typical_rate, 2)
            * (1 - self.momentum),
            "n_iter": max(int(n_updates) // n_batches, 5),
            "n_gibbs_steps": 5,
            "weight_decay": min((n_units / 200) ** 2 / n_rows, 0.01),
        }

    def _start(
        self, states: States, rows: Rows, batch_size: int, checkpoint: Checkpoint
    ) -> Network:
        """The first network, with the data's means. The checkpoint gets its state."""
        stream, n_visible = checkpoint.spawn(), self.n_features_in_
        n_units = n_visible + self.n_components
        totals, n_gaps = rows.column_sums(states, n_units)
        means = ((totals + 0.5) / (len(rows) - n_gaps + 1)).astype(self.dtype)
        starts = states(rows.draw(max(batch_size, MIN_CHAINS), stream.generator()))
        chains = draw_bits(np.where(np.isnan(starts), means, starts), stream)
        checkpoint.state = {"offset": means, "chains": chains}

        # With weights near zero, hidden units sit at a saddle of any structure that
        # pairs do not show. Wide data has pairs enough to start from small ones.
        weights = np.zeros((n_units, n_units), dtype=self.dtype)
        weights[:n_visible, n_visible:] = stream.generator().normal(
            scale=min(8 / n_visible, 2), size=(n_visible, self.n_components)
        )
        weights += weights.T
        return Network(weights, Bernoulli().field_for(means) - weights @ means)

    def _measure(
        self, objective: NetworkLikelihood, states: States, validation: Rows | None
    ) -> Measure:
        def measure(parameters: dict[str, np.ndarray]) -> dict[str, float]:
            if validation is None:
                return {}
            network = Network(**parameters).astype(float)
            means, stream = objective.state["offset"], Stream(self._seed)
            if len(means) <= sums.MAX_UNITS:
                log_z = sums.exact_log_partition(network)
            else:  # Every epoch has the same seed, so that noise cancels between them.
                path = NetworkPath(network, means)
                log_z = annealing.forward(path, 32, 200, stream).value

            def free_energy(indices: np.ndarray) -> np.ndarray:
                rows = states(indices).astype(float)
                rows = np.where(np.isnan(rows), rows, draw_bits(rows, stream))
                return sums.posterior(network, rows, means)[1]

            score = -validation.mean(free_energy, len(means)) - log_z
            return {"validation_score": score}

        return measure

    def _publish(self, network: Network) -> None:
        visible, hidden = slice(self.n_features_in_), slice(self.n_features_in_, None)
        self.components_ = network.weights[hidden, visible].copy()
        self.visible_couplings_ = network.weights[visible, visible].copy()
        self.hidden_couplings_ = network.weights[hidden, hidden].copy()
        self.intercept_visible_ = network.bias[visible].copy()
        self.intercept_hidden_ = network.bias[hidden].copy()

    def _network(self, dtype: Any = float) -> Network:
        """A copy of the fitted machine. The public arrays are the model."""
        check_is_fitted(self)
        weights = np.block(
            [
                [self.visible_couplings_, self.components_.T],
                [self.components_, self.hidden_couplings_],
            ]
        )
        if weights.diagonal().any() or not np.allclose(weights, weights.T):
            raise ValueError(
                "visible_couplings_ and hidden_couplings_ must be symmetric with zero "
                "diagonals. After changing an entry [i, j], change [j, i] too."
            )
        bias = np.concat([self.intercept_visible_, self.intercept_hidden_])
        return Network(np.ascontiguousarray(weights), bias).astype(dtype)

    def _means(self) -> np.ndarray:
        """Each unit's mean state on the training rows."""
        return self._checkpoint["state"]["offset"].astype(float)

    def _states(self, values: Any, n_hidden: int, like: np.ndarray) -> States:
        def states(indices: np.ndarray) -> np.ndarray:
            visible = BitEncoding(values.shape[1]).states(values, indices, like)
            hidden = np.full((len(indices), n_hidden), np.nan, dtype=like.dtype)
            return np.hstack([visible, hidden])

        return states

    def _map(
        self, X: Any, function: Callable[[Network, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """`function` of the network and the rows of X, with NaN for hidden units."""
        network, values = self._network(), read_bits(self, X, reset=False)
        states = self._states(values, self._n_features_out, network.bias)
        parts = [
            function(network, states(np.arange(block.start, block.stop)))
            for block in row_blocks(values.shape[0], len(network.bias))
        ]
        return np.concat(parts, dtype=float_like(values).dtype)

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags
