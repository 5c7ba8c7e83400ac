"""log p(y | x) of a stack of RBMs, with its gradient propagated back through them all.

Each lower layer passes up its hidden means. The top RBM holds them and the label, and
sums its own hidden units out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skrbm._arrays import Array, namespace, outer_sum
from skrbm._models.labeled import LabeledView
from skrbm._models.restricted import RBM
from skrbm._objectives import measures
from skrbm._objectives.base import Measure, Objective
from skrbm._random import Stream
from skrbm._rows import Data
from skrbm.units._bernoulli import draw_bits


def with_parameters(models: Sequence[RBM], parameters: dict[str, Array]) -> list[RBM]:
    """The models with some other parameters, each named "<layer>/<its own name>"."""
    return [
        model.with_arrays(
            {n: parameters.get(f"{i}/{n}", x) for n, x in model.parameters().items()}
        )
        for i, model in enumerate(models)
    ]


def pass_up(models: Sequence[RBM], v: Array) -> tuple[LabeledView, Array]:
    """The top RBM, and the inputs that it gets from the complete rows `v`."""
    for model in models[:-1]:
        v = model.mean_hidden(v)
    return LabeledView(models[-1]), v


@dataclass
class Backprop(Objective):
    """Mean log p(y | x), for batches of [complete inputs | one-hot label]."""

    models: Sequence[RBM]
    dropout: float = 0.0

    def __post_init__(self) -> None:
        *self.lower, top = self.models
        self.top, self.state = LabeledView(top), {}
        weights = {
            f"{i}/weights": m.weights()["weights"] for i, m in enumerate(self.models)
        }
        biases = {f"{i}/hidden_bias": m.hidden.bias for i, m in enumerate(self.models)}
        biases[f"{len(self.lower)}/visible_bias"] = top.visible.bias
        self.parameters = weights | biases
        self.weight_names, self.bias_names = set(weights), set(biases)

    def measure(self, data: Data, seed: int) -> Measure:
        n = data.width - self.top.n_classes

        def scorer(parameters: dict[str, Array]) -> Callable[[Array], Array]:
            models = with_parameters(self.models, parameters)

            def score(batch: Array) -> Array:
                top, v = pass_up(models, batch[:, :n])
                return top.log_probabilities(v, batch[:, n:])

            return score

        width = max(n, *(model.hidden.size for model in self.models))
        return measures.log_loss(scorer, data, width, seed)

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        xp, lower, top = namespace(batch), self.lower, self.top
        visible = (lower[0] if lower else top.inputs).visible
        inputs = [visible.observe(batch[:, : visible.size], stream, False)]
        slopes = []  # of each layer's output by its field
        for model in lower:
            means = model.mean_hidden(inputs[-1])
            inputs.append(self._dropped(means, stream))
            slopes.append(inputs[-1] * (1 - means))

        field = top.inputs.hidden_field(inputs[-1])
        errors = batch[:, visible.size :] - top.label.mean(top.scores(field))
        own, by_field = top.gradients(inputs[-1], field, errors / batch.shape[0])
        gradients = {f"{len(lower)}/{name}": x for name, x in own.items()}
        above = top.inputs
        for i in reversed(range(len(lower))):
            by_field = above.coupling.down(by_field) * slopes[i]
            above = lower[i]
            gradients[f"{i}/weights"] = outer_sum(inputs[i], by_field)
            gradients[f"{i}/hidden_bias"] = xp.sum(by_field, axis=0)
        return gradients

    def _dropped(self, means: Array, stream: Stream) -> Array:
        """`means` with a random share set to zero, and the rest scaled to make up."""
        if not self.dropout:
            return means
        kept = 1 - self.dropout
        return means * draw_bits(namespace(means).full_like(means, kept), stream) / kept
