"""What the restricted Boltzmann machines share: fitting one, and reading it back."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from skrbm import algorithms, units
from skrbm._arrays import Array, as_like, map_rows, namespace, to_numpy, zeros
from skrbm._compat import Interval, StrOptions
from skrbm._dask import lazy_on_dask
from skrbm._estimators.base import float_like
from skrbm._estimators.encoded import EncodedModel
from skrbm._estimators.trainable import Trainable
from skrbm._likelihood import gaps
from skrbm._machine import Machine
from skrbm._objectives.generative import Generative, complete
from skrbm._parts import resolve
from skrbm._random import RandomStateLike, Stream
from skrbm._sampling.path import Path
from skrbm._training.loop import Checkpoint
from skrbm._training.memory import refuse_oversized
from skrbm._training.monitor import Measure
from skrbm._training.rows import Rows, States
from skrbm._training.settings import Settings
from skrbm.algorithms._base import Algorithm
from skrbm.optimizers._base import Optimizer
from skrbm.units._layer import Layer

#: Hidden states of this many training rows are kept, to show where the modes are.
N_LANDMARKS = 64
#: The standard deviation of the first weights.
INITIAL_SCALE = 0.01


class BaseRBM(EncodedModel, Trainable):
    """Base class of the estimators that are one RBM.

    A subclass says how its data is read (`_read`, `_encoding`), how the fitted
    machine is shown (`_publish`), and what to measure in training (`_measure`).
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Trainable._parameter_constraints,
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "hidden": [StrOptions(set(units._HIDDEN_BY_NAME)), units.Units],
        "algorithm": [StrOptions(set(algorithms._BY_NAME)), Algorithm],
        "centering": ["boolean"],
        "sparsity_target": [Interval(Real, 0, 1, closed="neither"), None],
    }

    components_: Array
    intercept_hidden_: Array
    intercept_visible_: Array

    def __init__(
        self,
        n_components: int = 256,
        *,
        hidden: str | units.Units = "bernoulli",
        algorithm: str | Algorithm = "pcd",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "sgd",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        schedule: str = "linear",
        centering: bool = True,
        sparsity_target: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self.n_components = n_components
        self.hidden = hidden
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
        self.sparsity_target = sparsity_target
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.dtype = dtype
        self.verbose = verbose
        self.random_state = random_state

    @lazy_on_dask
    def transform(self, X: Any) -> Array:
        """Compute the hidden units' expected states, E[h | v].

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``. Gaps are summed out.

        Returns
        -------
        H : array of shape (n_samples, n_components)
            The features.
        """
        values = self._values(X, "transform")
        return self._map(values, lambda machine, v: self._posterior(machine, v)[1])

    # What a subclass supplies

    def _learn_scales(self, values: Array, rows: Rows) -> None:
        """Finish learning the encoding, now that the rows are in their own order."""

    @abstractmethod
    def _publish(self, machine: Machine, like: Array) -> None:
        """Store the fitted machine, and show it in public arrays like `like`."""

    @abstractmethod
    def _stored_parameters(self) -> dict[str, Array]:
        """The parameters of the machine that `_publish` was given."""

    @abstractmethod
    def _measure(
        self,
        objective: Generative,
        states: States,
        rows: Rows,
        validation: Rows | None,
        settings: Settings,
    ) -> Measure:
        """What to record after each epoch."""

    def _visible_blocks(self) -> list[tuple[units.Units, int]]:
        return self._encoding().blocks()

    def _objective(self, **fields: Any) -> Generative:
        return Generative(**fields)

    def _stiffness(self, states: States, rows: Rows) -> float:
        """How many times lower than usual these rows need the learning rate."""
        return 1.0

    # Fitting

    def _begin(self, streaming: bool) -> bool:
        """Return whether this fit goes on from the last; if not, forget that one."""
        hidden = resolve(self.hidden, units._HIDDEN_BY_NAME)
        resuming = (streaming or self.warm_start) and hasattr(self, "components_")
        if not resuming:
            self._forget()
        elif (self._n_features_out, repr(self._hidden)) != (
            self.n_components,
            repr(hidden),
        ):
            raise ValueError(
                f"The fitted model has {self._n_features_out} hidden units of the type "
                f"{self._hidden!r}, and cannot go on with {self.n_components} of the "
                f"type {hidden!r}. Call fit with warm_start=False to start afresh."
            )
        self._hidden: units.Units = hidden
        self._dtype = self.dtype
        return resuming

    def _fit_states(
        self, states: States, rows: Rows, like: Array, resuming: bool, streaming: bool
    ) -> None:
        """Train on these `rows`, and publish arrays like `like`."""
        working = float_like(like, self.dtype)
        visible = Layer.of(self._visible_blocks(), working)
        stiffness = partial(self._stiffness, states, rows)
        settings, rows, validation = self._plan(
            rows, visible.size, streaming, stiffness
        )
        # Chains are as many as a batch, even if the rows are fewer.
        refuse_oversized(visible.size, self.n_components, settings.batch_size, working)
        checkpoint = self._resume(working, resuming)
        stream = checkpoint.spawn()

        sums, n_gaps = rows.column_sums(states, visible.size)
        means = running_means(visible, sums, len(rows) - n_gaps, checkpoint, working)
        first = None if resuming else self._first_parameters(visible, means, stream)
        machine = self._machine(working, first, copy=True)
        objective = self._start(
            machine,
            states,
            rows,
            means,
            bool(n_gaps.any()),
            settings,
            checkpoint,
            stream,
        )
        measure = self._measure(objective, states, rows, validation, settings)
        self._train(objective, states, rows, settings, checkpoint, measure)
        landmarks = draw_landmarks(objective, states, rows, stream)
        if not streaming:
            self._rebalance(objective, landmarks, sums / len(rows), stream)
        self._finish(objective, landmarks, like)

    def _start(
        self,
        machine: Machine,
        states: States,
        rows: Rows,
        means: Array,
        has_gaps: bool,
        settings: Settings,
        checkpoint: Checkpoint,
        stream: Stream,
    ) -> Generative:
        """The objective, with the checkpoint's chains or with new ones at the rows."""

        def completed_rows(n_rows: int) -> Array:
            batch = states(rows.draw(n_rows, stream.generator()))
            return complete(machine, batch, means, has_gaps, stream)

        algorithm = resolve(self.algorithm, algorithms._BY_NAME)
        algorithm = algorithm._suited_to(machine, settings.optimizer)
        state = algorithm._start(machine, completed_rows(settings.batch_size), stream)
        state["hidden_offset"] = namespace(means).mean(
            machine.mean_hidden(completed_rows(settings.batch_size)), axis=0
        )
        for name, kept in checkpoint.state.items():
            if name in state and kept.shape == state[name].shape:
                state[name] = kept
        objective = self._objective(
            machine=machine,
            algorithm=algorithm,
            state=state | {"visible_offset": means},
            n_gibbs_steps=settings.n_gibbs_steps,
            centering=self.centering,
            sparsity_target=self.sparsity_target,
            weight_decay=settings.weight_decay,
            has_gaps=bool(has_gaps),
        )
        objective.constrain()
        return objective

    def _rebalance(
        self, objective: Generative, landmarks: Array, means: np.ndarray, stream: Stream
    ) -> None:
        """Correct the trained machine, and the iterate that training goes on from."""
        if not self.n_iter_:
            return
        bias, iterate = objective.machine.visible_bias, self._checkpoint["iterate"]
        before = as_like(bias, bias, copy=True)
        objective.rebalance(landmarks, means, stream)
        if iterate:
            iterate["visible_bias"] += bias - before

    def _finish(self, objective: Generative, landmarks: Array, like: Array) -> None:
        """Store the trained machine and its chains."""
        machine, state = objective.machine, objective.state
        self._landmarks = landmarks
        self.h_samples_ = as_like(state.get("chains", landmarks), like, copy=True)
        self._publish(machine, like)

    def _first_parameters(
        self, visible: Layer, means: Array, stream: Stream
    ) -> dict[str, Array]:
        """Small weights, and biases that give each layer its means."""
        shape = (visible.size, self.n_components)
        normal = stream.generator().standard_normal(shape, dtype=np.float32)
        weights = as_like(INITIAL_SCALE * normal, means)
        hidden = Layer.of([(self._hidden, self.n_components)], means)
        hidden_bias = zeros((1, hidden.size), means)
        if self.sparsity_target is not None:
            hidden_bias = hidden.field_for(hidden_bias + self.sparsity_target)
        visible_bias = visible.field_for(means[None, :])
        if self.centering:
            visible_bias = visible_bias - hidden.mean(hidden_bias) @ weights.T
            hidden_bias = hidden_bias - means @ weights
        return visible.precisions() | {
            "weights": weights,
            "visible_bias": visible_bias[0, :],
            "hidden_bias": hidden_bias[0, :],
        }

    # Reading the fitted model

    def _machine(
        self,
        like: Array,
        parameters: dict[str, Array] | None = None,
        copy: bool | None = None,
    ) -> Machine:
        """The fitted machine, or one with these `parameters`, in arrays like `like`."""
        parameters = parameters or self._stored_parameters()
        visible = Layer.of(self._visible_blocks(), like)
        hidden = Layer.of([(self._hidden, parameters["hidden_bias"].shape[0])], like)
        return Machine.of(visible, hidden, parameters, like, copy)

    def _working_like(self) -> Array:
        """An array in the precision of training, which long chains also run in."""
        return float_like(self.components_, self._dtype)

    def _path(self) -> Path:
        """The path from independent units to the fitted machine."""
        like, state = self._working_like(), self._checkpoint["state"]
        arrays = state["visible_offset"], state["hidden_offset"], self._landmarks
        return Path(self._machine(like), *(as_like(x, like) for x in arrays))

    def _data_means(self) -> Array:
        """The mean states of the training rows, at which a row's gaps start."""
        return self._checkpoint["state"]["visible_offset"]

    def _posterior(self, machine: Machine, v: Array) -> tuple[Array, Array]:
        return gaps.posterior_means(machine, v, self._data_means())

    def _map(
        self,
        values: Array,
        function: Callable[[Machine, Array], Array],
        like: Array | None = None,
    ) -> Array:
        """`function` of the machine and the rows' states, a block at a time."""
        like = float_like(values) if like is None else like
        machine, states = self._machine(like), self._states(values, like)
        shape = values.shape[0], max(machine.weights.shape)
        return map_rows(lambda indices: function(machine, states(indices)), *shape)

    def _fitted_like(self) -> Array:
        return self.components_

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")


def draw_landmarks(
    objective: Generative, states: States, rows: Rows, stream: Stream
) -> Array:
    """Hidden states of some training rows."""
    machine, means = objective.machine, objective.state["visible_offset"]
    batch = states(rows.draw(N_LANDMARKS, stream.generator()))
    v = complete(machine, batch, means, objective.has_gaps, stream)
    return machine.sample_hidden(v, stream)


def running_means(
    layer: Layer, sums: np.ndarray, counts: np.ndarray, past: Checkpoint, like: Array
) -> Array:
    """Column means over all rows so far, which are never exactly 0 or 1.

    Before the first row they are those of a unit with no input, and count as one row.
    """
    earlier = past.state.get("visible_offset")
    if earlier is None:
        earlier = layer.mean(zeros((1, layer.size), like))[0, :]
    weight = past.n_rows + 1
    return as_like(
        (to_numpy(earlier).astype(float) * weight + sums) / (weight + counts), like
    )
