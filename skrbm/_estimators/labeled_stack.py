"""How a stack of RBMs with a label at the top is trained."""

import copy
import math
from itertools import pairwise
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from skrbm._arrays import Array, as_like, namespace
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.base import float_like, host_weights
from skrbm._estimators.classifier import RBMClassifier
from skrbm._estimators.labels import (
    LABEL_CONSTRAINTS,
    UNLABELED,
    LabelMixin,
    label_states,
)
from skrbm._estimators.stack import BaseStack, tabulated
from skrbm._estimators.trainable import Trainable
from skrbm._likelihood import gaps
from skrbm._likelihood.labels import log_softmax
from skrbm._machine import Machine
from skrbm._objectives.backprop import Backprop, top_field, with_parameters
from skrbm._random import Stream
from skrbm._training.measures import N_PROBE_ROWS
from skrbm._training.memory import refuse_oversized
from skrbm._training.monitor import Measure
from skrbm._training.rows import Rows, States
from skrbm._training.settings import Settings
from skrbm.optimizers._base import Optimizer

#: What backprop leaves on the estimator, beside the tuned parameters.
_BACKPROP_ATTRIBUTES = (
    "_checkpoint",
    "history_",
    "n_iter_",
    "learning_rate_",
    "batch_size_",
    "weight_decay_",
)


class LabeledStack(LabelMixin, BaseStack, Trainable):
    """The training of `DBNClassifier`. What it has of `Trainable` is for backprop."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Trainable._parameter_constraints,
        **BaseStack._parameter_constraints,
        **LABEL_CONSTRAINTS,
        "fine_tuning": [StrOptions({"backprop", "cd"})],
        "dropout": [Interval(Real, 0, 1, closed="left")],
    }
    del _parameter_constraints["n_gibbs_steps"]

    fine_tuning: str
    dropout: float
    #: Backprop's copies of the upward parameters. `layers_` keep the generative ones.
    _tuned: dict[str, Array]

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        *lower_sizes, top_size = sizes = self._layer_sizes()
        resuming = self._begin(sizes)
        values = self._read(X, not resuming, sample_weight)
        codes = self._learn_classes(y, values, resuming, False, None)
        rows = Rows.of(values, host_weights(sample_weight, len(codes)), codes)
        if not resuming:
            self._learn_scales(values, rows)
        like, codes = float_like(values), codes[rows.indices]
        inputs, rows = self._distinct(values, rows)

        weighted, backprop = self._weigh_classes(rows, codes, streaming=False), None
        labeled = weighted.select(codes != UNLABELED)
        if not labeled.weights.any():
            raise ValueError(
                "No row has both a label and a weight above zero, so there is nothing "
                "to learn the classes from. Check y, sample_weight and class_weight."
            )
        if self.fine_tuning == "backprop":
            backprop = self._plan(labeled, values.shape[1], streaming=False)
            n_inputs = len(self._encoding().unit_columns)
            refuse_oversized(
                n_inputs,
                sum(sizes),
                min(backprop[0].batch_size, len(labeled)),
                float_like(like, self.dtype),
                n_weights=sum(m * n for m, n in pairwise([n_inputs, *sizes])),
                parameter="hidden_layer_sizes",
            )
            # The top RBM must not see the labels that judge when to stop.
            weighted = weighted.select(codes == UNLABELED).joined(backprop[1])

        if not (resuming and backprop):
            states = inputs
            for i, size in enumerate(lower_sizes):
                if not resuming:
                    self._add_layer(size, states, rows, like)
                states = self._passed_up(self.layers_[i], states, rows)
            self._fit_top(top_size, states, codes, weighted, like, resuming)
        if backprop:
            states = self._labeled_states(inputs, codes, rows, like)
            self._backprop(states, *backprop, float_like(like, self.dtype))

    def _begin(self, sizes: list[int]) -> bool:
        """Return whether this fit keeps the layers of the last; if not, forget them."""
        if not (self.warm_start and hasattr(self, "layers_")):
            self._forget().layers_ = []
            return False
        if (fitted := [layer.n_components for layer in self.layers_]) != sizes:
            raise ValueError(
                f"The fitted model has the layers {fitted}, and cannot go on with "
                f"{sizes}. Call fit with warm_start=False to start afresh."
            )
        return True

    def _fit_top(
        self,
        size: int,
        states: States,
        codes: np.ndarray,
        rows: Rows,
        like: Array,
        resuming: bool,
    ) -> None:
        """Train the joint RBM as a generative model, which undoes any backprop."""
        if resuming:
            *self.layers_, fitted = self.layers_
            top = copy.copy(fitted).set_params(**self._training_settings(RBMClassifier))
        else:
            own = {"objective": "generative", "unlabeled": self.unlabeled}
            top = self._new_layer(RBMClassifier, size, **own)
            top.classes_ = self.classes_
        top._fit_labeled(states, codes, rows, like, resuming, streaming=False)
        self.layers_, self._tuned = [*self.layers_, top], {}
        for name in _BACKPROP_ATTRIBUTES:
            self.__dict__.pop(name, None)

    def _labeled_states(
        self, inputs: States, codes: np.ndarray, rows: Rows, like: Array
    ) -> States:
        """[complete inputs | one-hot label], in the precision of backprop."""
        working, n_classes = float_like(like, self.dtype), self.classes_.shape[0]
        complete = inputs
        if rows.column_sums(inputs, len(self._encoding().unit_columns))[1].any():
            complete = tabulated(
                lambda indices: self._filled(inputs(indices)), len(codes), self._width()
            )

        def states(indices: np.ndarray) -> Array:
            v = as_like(complete(indices), working)
            y = label_states(codes[indices], n_classes, v)
            return namespace(v).concat([v, y], axis=1)

        return states

    def _backprop(
        self,
        states: States,
        settings: Settings,
        rows: Rows,
        validation: Rows | None,
        like: Array,
    ) -> None:
        objective = Backprop(self._upward_machines(like, copy=True), self.dropout)
        checkpoint = self._resume(like, resuming=bool(self._tuned))
        measure = self._measure(objective, states, rows, validation)
        self._train(objective, states, rows, settings, checkpoint, measure)
        self._tuned = objective.parameters
        del self.n_gibbs_steps_

    def _auto_settings(
        self, n_rows: int, n_visible: int, optimizer: Optimizer, given: dict[str, Any]
    ) -> dict[str, Any]:
        batch_size = given.get("batch_size", int(np.clip(n_rows // 20, 32, 128)))
        n_batches = math.ceil(n_rows / batch_size)
        return {
            "batch_size": batch_size,
            "learning_rate": optimizer._typical_rate * (1 - self.momentum),
            "n_iter": int(np.clip(2000 // n_batches, 30, 60)),
            "n_gibbs_steps": 0,  # Backprop runs no chain.
            "weight_decay": 0.1 / n_rows,
        }

    def _measure(
        self, objective: Backprop, states: States, rows: Rows, validation: Rows | None
    ) -> Measure:
        generator, n_classes = Stream(self._seed).generator(), self.classes_.shape[0]
        probes = states(rows.draw(min(N_PROBE_ROWS, len(rows)), generator))
        xp, n_inputs = namespace(probes), probes.shape[1] - n_classes
        if validation is not None and not validation.weights.any():
            raise ValueError(
                "Early stopping held out no row that has a weight. Raise "
                "validation_fraction, or set early_stopping=False."
            )

        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            machines = with_parameters(objective.machines, parameters)

            def log_probability(batch: Array) -> Array:
                top, field = top_field(machines, batch[:, :n_inputs])
                every_class = log_softmax(top.scores(field))
                return xp.sum(every_class * batch[:, n_inputs:], axis=1)

            entries = {"log_loss": -float(xp.mean(log_probability(probes)))}
            if validation is not None:
                entries["validation_score"] = validation.mean(
                    lambda indices: log_probability(states(indices)), self._width()
                )
            return entries

        return measure

    def _upward_machines(self, like: Array, copy: bool | None = None) -> list[Machine]:
        """The machines that predict: the layers', with what backprop has changed."""
        machines = [layer._machine(like, copy=copy) for layer in self.layers_]
        tuned = {name: as_like(x, like, copy) for name, x in self._tuned.items()}
        return with_parameters(machines, tuned)

    def _filled(self, v: Array) -> Array:
        """The inputs' states, with each gap at its mean under the bottom RBM."""
        xp, bottom = namespace(v), self.layers_[0]
        if not xp.any(xp.isnan(v)):
            return v
        start, n_inputs = as_like(bottom._data_means(), v), v.shape[1]
        # If the bottom RBM is also the top one, its label is one more gap.
        states = xp.zeros_like(v[:, :1]) + xp.full_like(start, xp.nan)
        states[:, :n_inputs] = v
        return gaps.posterior_means(bottom._machine(v), states, start)[0][:, :n_inputs]
