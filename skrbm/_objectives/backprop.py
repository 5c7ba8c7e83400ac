"""log p(y | x) of a stack of RBMs, with its gradient propagated back through them all.

Each lower layer passes up its hidden means. The top RBM holds them and the label, and
sums its own hidden units out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from skrbm._arrays import Array, namespace, outer_sum
from skrbm._likelihood.labels import LabeledMachine
from skrbm._machine import Machine
from skrbm._objectives.base import Objective
from skrbm._random import Stream
from skrbm.units._bernoulli import draw_bits


def upward_parameters(machines: Sequence[Machine]) -> dict[str, Array]:
    """The arrays that p(y | x) depends on, as "<layer>/<field of Machine>"."""
    parameters = {f"{len(machines) - 1}/visible_bias": machines[-1].visible_bias}
    for i, machine in enumerate(machines):
        parameters[f"{i}/weights"] = machine.weights
        parameters[f"{i}/hidden_bias"] = machine.hidden_bias
    return parameters


def with_parameters(
    machines: Sequence[Machine], parameters: dict[str, Array]
) -> list[Machine]:
    """The machines with these `upward_parameters` in place of their own."""
    changed = list(machines)
    for key, array in parameters.items():
        layer, name = key.split("/")
        changed[int(layer)] = replace(changed[int(layer)], **{name: array})
    return changed


def top_field(machines: Sequence[Machine], v: Array) -> tuple[LabeledMachine, Array]:
    """The top RBM, and the field that complete inputs give its hidden units."""
    for machine in machines[:-1]:
        v = machine.mean_hidden(v)
    top = LabeledMachine(machines[-1])
    return top, top.inputs.hidden_field(v)


@dataclass
class Backprop(Objective):
    """Mean log p(y | x), for batches of [complete inputs | one-hot label]."""

    machines: Sequence[Machine]
    dropout: float = 0.0

    def __post_init__(self) -> None:
        self.parameters, self.state = upward_parameters(self.machines), {}
        self.lower, self.top = self.machines[:-1], LabeledMachine(self.machines[-1])

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        xp, lower, top = namespace(batch), self.lower, self.top
        visible = (lower[0] if lower else top.inputs).visible
        inputs = [visible.observe(batch[:, : visible.size], stream)]
        slopes = []  # of each layer's output by its field
        for machine in lower:
            means = machine.mean_hidden(inputs[-1])
            inputs.append(self._dropped(means, stream))
            slopes.append(inputs[-1] * (1 - means))

        field = top.inputs.hidden_field(inputs[-1])
        errors = batch[:, visible.size :] - top.label.mean(top.scores(field))
        by_field, by_label, by_bias = top.gradients(field, errors / batch.shape[0])
        n, unused = len(lower), xp.zeros_like(top.inputs.visible_bias)
        gradients = {
            f"{n}/weights": xp.concat([outer_sum(inputs[n], by_field), by_label]),
            f"{n}/hidden_bias": xp.sum(by_field, axis=0),
            f"{n}/visible_bias": xp.concat([unused, by_bias]),
        }
        above = top.inputs
        for i in reversed(range(n)):
            by_field, above = (by_field @ above.weights.T) * slopes[i], lower[i]
            gradients[f"{i}/weights"] = outer_sum(inputs[i], by_field)
            gradients[f"{i}/hidden_bias"] = xp.sum(by_field, axis=0)
        return gradients

    def _dropped(self, means: Array, stream: Stream) -> Array:
        """`means` with a random share set to zero, and the rest scaled to make up."""
        if not self.dropout:
            return means
        kept = 1 - self.dropout
        return means * draw_bits(namespace(means).full_like(means, kept), stream) / kept
