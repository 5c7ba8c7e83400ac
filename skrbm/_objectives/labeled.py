"""The objectives of an RBM whose visible layer ends in a label.

    log p(y | v), if `discriminative`, + generative_weight · log p(v, y)

A row whose label is a gap has no first term, and log p(v) for its second.
"""

from dataclasses import dataclass

import numpy as np

from skrbm._arrays import Array, namespace, outer_sum
from skrbm._likelihood.labels import LabeledMachine
from skrbm._machine import Phase, average
from skrbm._objectives.generative import Generative, complete
from skrbm._random import Stream


@dataclass
class Labeled(Generative):
    """Generative, discriminative or hybrid training, by the first two fields.

    The last two say where the gaps are: in the inputs, or in the label.
    """

    discriminative: bool = True
    generative_weight: float = 0.0
    has_input_gaps: bool = False
    has_unlabeled: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.labeled = LabeledMachine(self.machine)

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        return self.precondition(*self.plain_gradients(batch, stream))

    def plain_gradients(
        self, batch: Array, stream: Stream
    ) -> tuple[dict[str, Array], Array]:
        """The objective's gradient, and the hidden units' means over the batch."""
        xp, labeled = namespace(batch), self.labeled
        v, targets = self._inputs(batch, stream), batch[:, labeled.n_inputs :]
        field = labeled.inputs.hidden_field(v)
        y, scores = targets, None
        if self.discriminative or self.has_unlabeled:
            scores = labeled.scores(field)
        if self.has_unlabeled:
            y = xp.where(xp.isnan(y), labeled.label.sample(scores, stream), y)
        joint_field = field + y @ labeled.label_weights
        h, weight = labeled.hidden.mean(joint_field), 1 / v.shape[0]

        gradients: dict[str, Array] = {}
        if self.generative_weight:
            positive = Phase(xp.concat([v, y], axis=1), h, weight)
            gradients = self.likelihood_gradients(positive, joint_field, stream)
        if self.discriminative:
            if self.has_input_gaps and self.generative_weight:
                # Gaps that were drawn given the label would give it away.
                hidden_label = xp.full_like(targets, xp.nan)
                blind = xp.concat([batch[:, : v.shape[1]], hidden_label], axis=1)
                v = self._inputs(blind, stream)
                field = labeled.inputs.hidden_field(v)
                scores = labeled.scores(field)
            errors = targets - labeled.label.mean(scores)
            if self.has_unlabeled:
                errors = xp.where(xp.isnan(targets), xp.zeros_like(errors), errors)
            exact = self._conditional_gradients(v, field, errors * weight)
            gradients = self._sum(exact, gradients)
        return gradients, average(h, weight)

    def rebalance(self, landmarks: Array, means: np.ndarray, stream: Stream) -> None:
        """Move the inputs' biases alone, which leaves p(y | v) as it is."""
        if self.generative_weight and not self.has_input_gaps:
            self._correct_biases(landmarks, means[: self.labeled.n_inputs], stream)

    def _inputs(self, batch: Array, stream: Stream) -> Array:
        """Complete states of the inputs."""
        xp, n_inputs = namespace(batch), self.labeled.n_inputs
        data, means = batch[:, :n_inputs], self.state["visible_offset"]
        if self.has_input_gaps and self.generative_weight:
            return complete(self.machine, batch, means, True, stream)[:, :n_inputs]
        v = self.labeled.inputs.visible.observe(data, stream)
        # A model that does not learn p(v) has nothing better than the means for a gap.
        return (
            xp.where(xp.isnan(data), means[:n_inputs], v) if self.has_input_gaps else v
        )

    def _conditional_gradients(
        self, v: Array, field: Array, errors: Array
    ) -> dict[str, Array]:
        """The exact gradient of log p(y | v)."""
        xp = namespace(v)
        by_field, by_label, by_bias = self.labeled.gradients(field, errors)
        input_bias = xp.zeros_like(self.labeled.inputs.visible_bias)
        return {
            "weights": xp.concat([outer_sum(v, by_field), by_label]),
            "visible_bias": xp.concat([input_bias, by_bias]),
            "hidden_bias": xp.sum(by_field, axis=0),
        }

    def _sum(
        self, exact: dict[str, Array], generative: dict[str, Array]
    ) -> dict[str, Array]:
        for gradient in generative.values():
            gradient *= self.generative_weight
        if "log_precision" in generative:
            # A log-precision scales its unit's weights, so it feels their gradient,
            # and the part of the decay that `generative_weight` has just taken off.
            weights = self.machine.weights
            rest = (1 - self.generative_weight) * self.weight_decay
            pull = exact["weights"] - rest * weights
            generative["log_precision"] += namespace(pull).vecdot(weights, pull) / 2
        for name in exact.keys() & generative.keys():
            exact[name] += generative[name]
        return generative | exact
