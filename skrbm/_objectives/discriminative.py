"""log p(y | x) of a label, in an RBM that may stand on a stack of others.

Each lower layer passes up its hidden means, and gets the gradient back. The top RBM
holds the inputs, those means and the label, and sums its own hidden units out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skrbm._arrays import Array, namespace, outer_sum, zeros
from skrbm._models.labeled import LabeledView, log_softmax
from skrbm._models.layer import slices
from skrbm._models.restricted import RBM
from skrbm._objectives import measures
from skrbm._objectives.base import Measure, Objective
from skrbm._objectives.committee import Committee, Weights
from skrbm._objectives.likelihood import SPARSITY_PULL
from skrbm._random import Stream
from skrbm._rows import Data
from skrbm.units._bernoulli import draw_bits

#: At its full weight, the direct term would leave the hidden units too few errors to
#: learn good features from. So it starts at one over the number of classes, which
#: held-out rows correct. It starts no lower than this, and here in a deep network.
LEAST_TRUST = 0.1
#: The steps in that weight are this share of the optimizer's.
TRUST_PACE = 0.5
#: The same for the lower layers, which are to keep what they have learnt.
LOWER_PACE = 0.3


def with_parameters(models: Sequence[RBM], parameters: dict[str, Array]) -> list[RBM]:
    """The models with some other parameters, each named "<layer>/<its own name>"."""
    return [
        model.with_arrays(
            {n: parameters.get(f"{i}/{n}", x) for n, x in model.parameters().items()}
        )
        for i, model in enumerate(models)
    ]


def pass_up(lower: Sequence[RBM], v: Array, x: Array) -> Array:
    """The top RBM's inputs: `x`, and what the `lower` ones make of the states `v`."""
    for model in lower:
        v = model.mean_hidden(v)
    return namespace(x).concat([x, v], axis=1) if lower else x


@dataclass
class Discriminative(Objective):
    """Mean log p(y | x), which is zero for a row whose label is all zeros.

    A batch has the bottom RBM's complete states if there is one, the top RBM's own
    inputs, the direct term's scores, the one-hot label, and which members see the row.
    """

    models: Sequence[RBM]
    committee: Committee
    #: What multiplies the direct term's scores. It becomes a parameter.
    trust: Array = 1.0
    dropout: float = 0.0
    sparsity_target: float | None = None

    def __post_init__(self) -> None:
        *self.lower, top = self.models
        self.top, self.state, self._prefix = LabeledView(top), {}, f"{len(self.lower)}/"
        weights = {
            f"{i}/weights": m.weights()["weights"] for i, m in enumerate(self.models)
        }
        biases = {f"{i}/hidden_bias": m.hidden.bias for i, m in enumerate(self.models)}
        biases[f"{self._prefix}visible_bias"] = top.visible.bias
        own = {self._prefix + name: x for name, x in top.hidden.parameters().items()}
        self.parameters = weights | biases | own | self.committee.parameters()
        self.parameters["trust"] = self.trust = zeros(1, top.visible.bias) + self.trust
        inputs = self.top.inputs.coupling.unit_fields()
        self._weights = Weights(inputs, self.top.label_weights, top.hidden)
        self.weight_names, self.bias_names = set(weights), set(biases)
        n_states = self.lower[0].visible.size if self.lower else 0
        n_passed = self.lower[-1].hidden.size if self.lower else 0
        self._n_own, n_classes = self.top.n_inputs - n_passed, self.top.n_classes
        widths = n_states, self._n_own, n_classes, n_classes, self.committee.size
        self._columns, self.width = slices(widths), sum(widths)

    def _split(self, batch: Array) -> list[Array]:
        """Of the last columns of a `batch`."""
        batch = batch[:, batch.shape[1] - self.width :]
        return [batch[:, own] for own in self._columns]

    def leave_start(self) -> None:
        self.trust *= max(LEAST_TRUST, 0 if self.lower else 1 / self.top.n_classes)

    def use_held_out(self) -> None:
        self.committee.use_held_out()

    def measure(self, data: Data, seed: int) -> Measure:
        def scorer(parameters: dict[str, Array]) -> Callable[..., Array]:
            *lower, top = with_parameters(self.models, parameters)
            view, committee = LabeledView(top), self.committee

            def score(batch: Array, member: int | None = None) -> Array:
                v, x, direct, y, _ = self._split(batch)
                x, direct = pass_up(lower, v, x), parameters["trust"] * direct
                if member is None:
                    scores = view.scores(view.inputs.hidden_field(x)) + direct
                else:
                    own = committee.units(member, view.hidden.size)
                    coupling = view.inputs.coupling.part(upper=own)
                    field = coupling.up(x) + view.hidden.bias[own]
                    parts = view.label_weights, view.hidden, direct + view.label_bias
                    scores = committee.scores_of(member, field, *parts)
                return namespace(y).sum(log_softmax(scores) * y, axis=1)

            return score

        width = max(data.width, *(model.hidden.size for model in self.models))
        return measures.log_loss(scorer, data, width, seed, self.committee.folds)

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        xp, lower, (v, x, *rest) = namespace(batch), self.lower, self._split(batch)
        inputs = [lower[0].visible.observe(v, stream, False)] if lower else []
        slopes = []  # of each layer's output by its field
        for model in lower:
            means = model.mean_hidden(inputs[-1])
            inputs.append(self._dropped(means, stream))
            slopes.append(inputs[-1] * (1 - means))

        if relevance := self.committee.relevance:
            x = relevance.thinned(x, stream)
        x = xp.concat([x, inputs[-1]], axis=1) if lower else x
        gradients, by_field = self._top_gradients(x, *rest)
        above = self.top.inputs.coupling.part(lower=slice(self._n_own, None))
        for i in reversed(range(len(lower))):
            by_field = above.down(by_field) * slopes[i]
            above = lower[i].coupling
            gradients[f"{i}/weights"] = outer_sum(inputs[i], by_field)
            gradients[f"{i}/hidden_bias"] = xp.sum(by_field, axis=0)
        return gradients

    def _top_gradients(
        self, x: Array, direct: Array, y: Array, seen: Array
    ) -> tuple[dict[str, Array], Array]:
        """Those by the top RBM's parameters, and that by its hidden field."""
        xp, top, committee = namespace(x), self.top, self.committee
        field, model = top.inputs.hidden_field(x), self._weights
        scores = committee.scores(
            field, *model[1:], self.trust * direct + top.label_bias
        )
        counts = xp.sum(y, axis=1)[:, None, None] / x.shape[0]
        errors = (y[:, None, :] - top.label.mean(scores)) * counts
        by_field, by_label, by_bias, by_scales = committee.gradients(
            x, model, field, errors, seen
        )
        unused = xp.zeros_like(top.inputs.visible.bias)
        gradients = {
            "weights": xp.concat([x.T @ by_field, by_label]),
            "visible_bias": xp.concat([unused, xp.sum(by_bias, axis=0)]),
            "hidden_bias": xp.sum(by_field, axis=0),
        }
        if self.sparsity_target is not None:
            activity = xp.mean(top.hidden.mean(field + y @ top.label_weights), axis=0)
            gradients["hidden_bias"] += SPARSITY_PULL * (
                self.sparsity_target - activity
            )
        for k in range(top.n_classes if top.hidden.owners else 0):
            own = top.hidden.energy_gradients(field + top.label_weights[k, :], True)
            for name, x in own.items():
                gradients[name] = gradients.get(name, 0) - by_bias[:, k] @ x
        gradients = {self._prefix + name: x for name, x in gradients.items()}
        if by_scales is not None:
            held = xp.sum(errors, axis=1) - committee.size * by_bias
            by_trust = xp.reshape(xp.sum(held * direct), (1,))
            gradients |= {"scales": by_scales, "trust": by_trust}
        return gradients, by_field

    def move(self, steps: dict[str, Array]) -> None:
        top, prefix = self.top, self._prefix
        own, n = steps[f"{prefix}weights"], top.n_inputs
        parts = own[:n, :], own[n:, :], steps.pop("scales", None)
        top.label_bias += self.committee.shorten(self._weights, *parts)
        for name, step in steps.items():
            if not name.startswith(prefix):
                step *= TRUST_PACE if name == "trust" else LOWER_PACE
        top.hidden.move({n: steps.pop(prefix + n) for n in top.hidden.parameters()})
        super().move(steps)
        # Reversed, the direct term would overturn the predictions for far rows. Above
        # its calibrated weight, it would be too sure.
        self.trust[...] = namespace(self.trust).clip(self.trust, 0.0, 1.0)

    def _dropped(self, means: Array, stream: Stream) -> Array:
        """`means` with a random share set to zero, and the rest scaled to make up."""
        if not self.dropout:
            return means
        kept = 1 - self.dropout
        return means * draw_bits(namespace(means).full_like(means, kept), stream) / kept
