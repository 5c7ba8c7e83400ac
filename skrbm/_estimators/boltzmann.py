"""The general Boltzmann machine."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from skrbm._arrays import HOST, Array, as_like, float_like, padded, zeros
from skrbm._columns.bits import BitCodec
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.base import on_a_snapshot
from skrbm._estimators.density import Density
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.parameters import CHAINS, TRAINING, Constraints
from skrbm._estimators.reading import read_bits
from skrbm._inference import enumeration, posterior
from skrbm._models.general import GeneralMachine
from skrbm._objectives.general import GeneralLikelihood
from skrbm._parts import resolve
from skrbm._random import RandomStateLike
from skrbm._rows import Data, Rows
from skrbm._training import auto
from skrbm._training.memory import refuse_oversized
from skrbm._training.settings import Settings
from skrbm.algorithms import _BY_NAME
from skrbm.optimizers import Optimizer

#: A clamped chain starts afresh at each update, so it gets at least this many sweeps.
MIN_CLAMPED_SWEEPS = 5


@shared_docstring
class BoltzmannMachine(Density):
    """Boltzmann machine for bits, with connections inside each layer too.

    With no hidden units it is an Ising model, or stochastic Hopfield network. A row's
    hidden units and missing values are summed out exactly if there are at most 20
    of them together, and otherwise mode by mode. It runs on NumPy only.
    After a fit to spins of -1 and +1, the methods take and give spins, while the
    fitted arrays are still those of bits, in which -1 is 0.

    Parameters
    ----------
    n_components : int, default=16
        The number of hidden units, which may be 0.
    algorithm : {"auto", "exact", "pcd"}, default="auto"
        ``"exact"`` sums over every state, for at most 20 units in all. ``"pcd"``
        samples one unit at a time, with the data clamped and in persistent free
        chains. ``"auto"`` is exact for at most 12 units.
    n_gibbs_steps : int or "auto", default="auto"
        The number of sweeps an update. Clamped chains take at least 5.
    early_stopping : bool or "auto", default=False
        Whether to hold rows out, stop when their likelihood no longer improves, and
        keep the best epoch. ``"auto"`` is as in :class:`BernoulliRBM`.
    {parameters}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights between the layers.
    visible_couplings_ : ndarray of shape (n_features, n_features)
        The weights between visible units: symmetric, with a zero diagonal.
    hidden_couplings_ : ndarray of shape (n_components, n_components)
        The same for the hidden units.
    intercept_visible_ : ndarray of shape (n_features,)
        The biases of the visible units.
    intercept_hidden_ : ndarray of shape (n_components,)
        The biases of the hidden units.
    algorithm_ : str
        The algorithm that was used.
    history_ : dict of lists
        An entry an epoch of ``"learning_rate"``, ``"moment_error"`` (the root mean
        square gradient) and, under early stopping, ``"validation_score"``.
    {training common}

    References
    ----------
    D. Ackley, G. Hinton and T. Sejnowski (1985). A learning algorithm for Boltzmann
    machines. Cognitive Science 9(1).

    Examples
    --------
    >>> from skrbm import BoltzmannMachine
    >>> patterns = [[1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 1, 0, 1]]
    >>> hopfield = BoltzmannMachine(0, random_state=0).fit(patterns)
    >>> hopfield.recall([[1, 0, 1, 1, 0, 0, 0, 0]])
    array([[1., 1., 1., 1., 0., 0., 0., 0.]])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **TRAINING,
        **CHAINS,
        "n_components": [Interval(Integral, 0, None, closed="left")],
        "algorithm": [StrOptions({"auto", "exact", "pcd"})],
    }
    _auto_rule = staticmethod(auto.general)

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
        self._store(locals())

    @on_a_snapshot
    def recall(self, X: Any) -> np.ndarray:
        """Restore the stored pattern that each row is a corrupted copy of.

        This is the descent at zero temperature: flip the unit that lowers the energy
        most, until none does. Unknown units start at their likelier values.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The cues, which may have missing values.

        Returns
        -------
        patterns : ndarray of shape (n_samples, n_features)
            The visible bits of a local minimum of the energy.

        References
        ----------
        J. Hopfield (1982). Neural networks and physical systems with emergent
        collective computational abilities. PNAS 79(8).
        """

        def descend(model: GeneralMachine, v: np.ndarray) -> np.ndarray:
            minima = model.descend(posterior.means(model, v)[0].round())
            return self._codec.output(minima, minima)

        return self._map(self._values(X, "recall"), descend)

    def _energy(self, values: Array, H: Array) -> Array:
        joint = np.hstack(
            [self._states(values, HOST)(np.arange(len(H))), H], dtype=float
        )
        return as_like(posterior.free_energy(self._model(HOST), joint), H)

    # Its states are the columns' bits, and then a NaN for each hidden unit.

    @property
    def _codec(self) -> BitCodec:
        return BitCodec(self.n_features_in_, self._has_spins)

    _read, _has_spins = read_bits, False

    def _data(self, values: Array, rows: Rows) -> Data:
        bits = super()._data(values, rows)
        width = bits.width + int(self.n_components)
        return replace(
            bits, width=width, states=lambda i: padded(bits.states(i), width)
        )

    def _map(
        self, values: Array, function: Callable[..., Array], like: Array = None
    ) -> Array:
        """Always in float64, which the exact sums need."""
        width = self._width()
        result = super()._map(values, lambda m, v: function(m, padded(v, width)), HOST)
        return as_like(result, float_like(values))

    def _width(self) -> int:
        return sum(self.components_.shape)

    def _working_like(self) -> Array:
        return HOST

    # What `fit` asks for

    def _structure(self) -> Iterator[tuple[str, str]]:
        yield (
            f"{self._n_features_out} hidden units",
            f"{self.n_components} hidden units",
        )

    def _objective(
        self, data: Data, settings: Settings, like: Array, resuming: bool
    ) -> GeneralLikelihood:
        n_units, n_hidden, name = data.width, int(self.n_components), self.algorithm
        self.algorithm_ = auto.general_algorithm(n_units) if name == "auto" else name
        if is_exact := self.algorithm_ == "exact":
            cure = 'Use algorithm="pcd", or fewer columns and hidden units.'
            enumeration.check_enumerable(n_units, cure, posterior.MAX_UNKNOWN)
        sizes = n_units - n_hidden, n_hidden, settings.batch_size
        refuse_oversized(*sizes, like, n_weights=n_units**2)
        blank = {} if resuming else {"weights": zeros((n_units, n_units), like)}
        return GeneralLikelihood(
            GeneralMachine.of(
                blank or self._model_arrays(), like, copy=resuming or None
            ),
            resolve(self.algorithm_, _BY_NAME),
            settings.n_gibbs_steps,
            self.centering,
            is_new=not resuming,
            n_clamped_steps=max(settings.n_gibbs_steps, MIN_CLAMPED_SWEEPS),
            effort=settings.effort if name == "auto" and not is_exact else 0.0,
            restarts=0.0 if is_exact else settings.restarts,
            n_hidden=n_hidden,
            is_exact=is_exact,
        )

    def _publish(self, objective: GeneralLikelihood, like: Array) -> None:
        self._arrays = objective.model.arrays()
        weights, bias = (self._arrays.pop(name) for name in ("weights", "visible_bias"))
        visible, hidden = slice(self.n_features_in_), slice(self.n_features_in_, None)
        self.components_ = as_like(weights[hidden, visible], like, copy=True)
        self.visible_couplings_ = as_like(weights[visible, visible], like, copy=True)
        self.hidden_couplings_ = as_like(weights[hidden, hidden], like, copy=True)
        self.intercept_visible_ = as_like(bias[visible], like, copy=True)
        self.intercept_hidden_ = as_like(bias[hidden], like, copy=True)

    def _model_arrays(self) -> dict[str, Array]:
        """The public arrays are the model's."""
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
        return self._arrays | {"weights": weights, "visible_bias": bias}

    def _model(self, like: Array) -> GeneralMachine:
        return GeneralMachine.of(self._model_arrays(), like)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags
