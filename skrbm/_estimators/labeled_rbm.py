"""How an RBM with a label is trained, measured and shown."""

import math
import warnings
from typing import Any

import numpy as np

from skrbm._arrays import Array, as_like, namespace
from skrbm._estimators.labels import UNLABELED, label_states
from skrbm._estimators.partition import NormalizedRBM
from skrbm._estimators.standardized import StandardizedRBM
from skrbm._likelihood.labels import LabeledMachine, log_softmax
from skrbm._machine import Machine
from skrbm._objectives.generative import Generative
from skrbm._objectives.labeled import Labeled
from skrbm._random import Stream
from skrbm._training.measures import N_PROBE_ROWS
from skrbm._training.monitor import Measure
from skrbm._training.rows import Rows, States
from skrbm._training.settings import MIN_ROWS_TO_HOLD_OUT, Settings
from skrbm.optimizers import Adam
from skrbm.optimizers._base import Optimizer
from skrbm.units import Gaussian, Softmax, Units

#: The floor under a real column's variance. Weights grow as one over the variance, so
#: a lower floor lets a nearly constant column outvote the rest.
MIN_VARIANCE = 0.1


class LabeledRBM(StandardizedRBM, NormalizedRBM):
    """The hooks of `BaseRBM` for states that are [inputs | one-hot label]."""

    objective: str
    generative_weight: float
    classes_: Array

    def transform(self, X: Any) -> Array:
        """Compute the hidden units' expected states, E[h | x].

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``. The label and any gaps are summed out.

        Returns
        -------
        H : array of shape (n_samples, n_components)
            The features.
        """

        def features(machine: Machine, v: Array) -> Array:
            return LabeledMachine(machine).mean_hidden(*self._with_start(v))

        return self._map(self._values(X, "transform"), features)

    def _fit_labeled(
        self,
        inputs: States,
        codes: np.ndarray,
        rows: Rows,
        like: Array,
        resuming: bool,
        streaming: bool,
    ) -> None:
        """`_fit_states`, given the inputs' states and the labels' `codes`."""
        self._learns_inputs = self._generative_weight() > 0
        self._has_label = codes != UNLABELED
        if not self._learns_inputs and len(self._labeled(rows)):
            rows = self._labeled(rows)  # The others have no gradient.
        if not rows.weights.any():
            raise ValueError(
                "class_weight is zero for the class of every row, so there is nothing "
                "to learn from. Pass rows of other classes, or raise their weights."
            )

        def states(indices: np.ndarray) -> Array:
            v = inputs(indices)
            y = label_states(codes[indices], self.classes_.shape[0], v)
            return namespace(v).concat([v, y], axis=1)

        self._fit_states(states, rows, like, resuming, streaming)
        del self._has_label

    def _labeled(self, rows: Rows) -> Rows:
        """During a fit, those of `rows` that have a label."""
        return rows.select(self._has_label[rows.indices])

    def _generative_weight(self) -> float:
        weights = {"generative": 1, "hybrid": self.generative_weight}
        return float(weights.get(self.objective, 0))

    def _visible_blocks(self) -> list[tuple[Units, int]]:
        n_classes = self.classes_.shape[0]
        real = Gaussian(min_variance=MIN_VARIANCE)
        inputs = [
            (real if isinstance(units, Gaussian) else units, size)
            for units, size in self._encoding().blocks()
        ]
        return [*inputs, (Softmax(n_classes), n_classes)]

    def _objective(self, **fields: Any) -> Generative:
        return Labeled(
            discriminative=self.objective != "generative",
            generative_weight=self._generative_weight(),
            has_input_gaps=fields["has_gaps"],
            **fields,
        )

    def _start(self, machine: Machine, states: States, rows: Rows, *rest: Any) -> Any:
        objective: Any = super()._start(machine, states, rows, *rest)
        if len(self._labeled(rows)) < len(rows):
            # Labels alone are drawn exactly, and need no Gibbs steps.
            n_gaps = rows.column_sums(states, machine.visible.size)[1]
            objective.has_input_gaps = n_gaps[: objective.labeled.n_inputs].any()
            objective.has_unlabeled = True
        return objective

    def _can_hold_out(self, rows: Rows) -> bool:
        return len(self._labeled(rows)) >= MIN_ROWS_TO_HOLD_OUT

    def _auto_settings(
        self, n_rows: int, n_visible: int, optimizer: Optimizer, given: dict[str, Any]
    ) -> dict[str, Any]:
        rate = optimizer._typical_rate * (1 - self.momentum)
        if isinstance(optimizer, Adam):
            # Few rows mean few updates, and a field moves by the sum of its steps.
            rate *= min(5, 5 * (200 / n_rows) ** 0.2, 60 / math.sqrt(n_visible))
        n_iter = int(np.clip(100_000 // n_rows, 15, 60))
        # The likelihood alone teaches the label slowly, and needs well mixed chains.
        is_generative = self.objective == "generative"
        return {
            "batch_size": int(np.clip(n_rows // 20, 32, 100)),
            "learning_rate": rate,
            "n_iter": 2 * n_iter if is_generative else n_iter,
            # With a second step come jumps between the classes.
            "n_gibbs_steps": 5 if is_generative else 2 if n_rows < 1000 else 3,
            "weight_decay": (0.3 if is_generative else 0.1) / n_rows,
        }

    def _measure(
        self,
        objective: Generative,
        states: States,
        rows: Rows,
        validation: Rows | None,
        settings: Settings,
    ) -> Measure:
        means, n_classes = objective.state["visible_offset"], self.classes_.shape[0]
        xp, n_inputs = namespace(means), means.shape[0] - n_classes

        def log_probabilities(machine: LabeledMachine, batch: Array) -> Array:
            # Summing the gaps out would cost more than the epoch did.
            v = xp.where(xp.isnan(batch), means, batch)[:, :n_inputs]
            scores = machine.scores(machine.inputs.hidden_field(v))
            return xp.sum(log_softmax(scores) * batch[:, n_inputs:], axis=1)

        probes = self._labeled(rows)
        if len(probes):
            generator = Stream(self._seed).generator()
            batch = states(probes.draw(min(N_PROBE_ROWS, len(probes)), generator))
        held = None if validation is None else self._labeled(validation)
        if held is not None and not held.weights.any():
            raise ValueError(
                "Early stopping held out no row that has a label and a weight. Raise "
                "validation_fraction, or set early_stopping=False."
            )

        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            machine = LabeledMachine(self._machine(means, parameters))
            entries = {"log_loss": math.nan}
            if len(probes):
                entries["log_loss"] = -float(xp.mean(log_probabilities(machine, batch)))
            if held is not None:
                entries["validation_score"] = held.mean(
                    lambda indices: log_probabilities(machine, states(indices)),
                    max(machine.inputs.weights.shape),
                )
            return entries

        return measure

    def _shown(self, machine: Machine, like: Array) -> dict[str, Array]:
        labeled = LabeledMachine(machine)
        return super()._shown(machine, like) | {
            "label_components_": as_like(labeled.label_weights, like, copy=True).T,
            "intercept_label_": as_like(labeled.label_bias, like, copy=True),
        }

    def _input_means(self, v: Array) -> Array:
        """The training rows' mean states, like the inputs' states `v`."""
        return as_like(self._data_means()[: v.shape[1]], v)

    def _with_start(self, v: Array) -> tuple[Array, Array]:
        """The inputs' states as the model reads them, and where their gaps start."""
        xp, means = namespace(v), self._input_means(v)
        if not self._learns_inputs and xp.any(missing := xp.isnan(v)):
            v = xp.where(missing, means, v)  # As in training.
        return v, means

    def _warn_if_discriminative(self, method: str) -> None:
        if not self._learns_inputs:
            warnings.warn(
                f"This {type(self).__name__} had purely discriminative training and "
                f"has not learnt what the inputs look like, so {method}() says nothing "
                "about the data. Fit it with objective='hybrid' or 'generative'.",
                UserWarning,
                stacklevel=3,
            )
