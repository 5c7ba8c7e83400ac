"""One machine of p(y | x) that is trained as several, each on rows of its own.

The hidden units are cut into M equal members. A member predicts alone, as if it had M
copies of each of its units, and is blind to one fold of the rows. The mean of the
members' scores is then exactly the score of the whole machine. So a fit averages M
models, loses no row to validation, and has held-out predictions for most of them.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from skrbm._arrays import Array, as_like, namespace
from skrbm._models.labeled import label_gains, mix_hidden_means
from skrbm._models.layer import Layer
from skrbm._objectives.relevance import Relevance
from skrbm._random import Stream
from skrbm._rows import Rows

#: The standard deviation of a hidden unit's first field from the inputs. With a small
#: one the units act linearly, and training stays at a saddle of any interaction.
INITIAL_FIELD = 1.5
#: That of its first bias.
INITIAL_BIAS = 1.0


class Weights(NamedTuple):
    """Those of a hidden layer."""

    inputs: Array  # (n_inputs, n_hidden)
    targets: Array  # (n_states, n_hidden)
    hidden: Layer


class Gradients(NamedTuple):
    """By the hidden field, `Weights.targets`, each row's bias, and `Relevance.logs`."""

    field: Array
    targets: Array
    bias: Array
    scales: Array


@dataclass
class Committee:
    """Here `weights` are those from each state of the targets, (n_states, n_hidden)."""

    size: int = 1
    #: The rows that each member holds out, if any.
    folds: tuple[Rows, ...] = ()
    #: By a row's index, the member that holds it out, or a number that is no member's.
    owners: np.ndarray | None = None
    relevance: Relevance | None = None

    @classmethod
    def of(cls, size: int, rows: Rows, fraction: float, relevance: Relevance) -> Self:
        """Members that each hold out that `fraction` of the `rows`, in every class."""
        rows = rows.select(rows.weights > 0)
        is_common = rows.common()
        places = (np.cumsum(~is_common) - 0.5) * fraction % 1 // fraction
        owners = np.full(rows.indices.max() + 1, -1, dtype=np.int16)
        owners[rows.indices] = np.where(is_common, -1, np.minimum(places, size))
        shared = replace(rows, weights=rows.weights * np.where(is_common, fraction, 1))
        folds = (shared.select(is_common | (places == m)) for m in range(size))
        return cls(size, tuple(folds), owners, relevance)

    def parameters(self) -> dict[str, Array]:
        """Those that training needs beside the model's."""
        return {"scales": self.relevance.logs} if self.relevance else {}

    def use_held_out(self) -> None:
        self.folds, self.owners = (), None

    def sees(self, indices: np.ndarray, like: Array) -> Array:
        """Whether each member learns from the rows at these `indices`, as 0 or 1."""
        if self.owners is None:
            return as_like(np.ones((len(indices), self.size)), like)
        owners = self.owners.take(indices, mode="clip")
        return as_like(owners[:, None] != np.arange(self.size), like)

    def units(self, member: int, n_hidden: int) -> slice:
        return slice(*(n_hidden // self.size * m for m in (member, member + 1)))

    def scores(self, field: Array, weights: Array, hidden: Layer, bias: Array) -> Array:
        """Each member's log p(y | x) up to a constant, (n_rows, size, n_states)."""
        xp, shape = namespace(field), (field.shape[0], self.size, weights.shape[0])
        gains = xp.reshape(label_gains(field, weights, hidden, self.size), shape)
        return self.size * gains + self._centring(weights, hidden) + bias[:, None, :]

    def scores_of(
        self, member: int, field: Array, weights: Array, hidden: Layer, bias: Array
    ) -> Array:
        """The same of one member, from the `field` of its own `units`."""
        own = weights[:, self.units(member, weights.shape[1])]
        gains = self.size * label_gains(field, own, hidden)
        return gains + self._centring(weights, hidden)[member, :] + bias

    def _centring(self, weights: Array, hidden: Layer) -> Array:
        """What gives each member the whole machine's scores at the hidden means."""
        xp, shape = namespace(weights), (weights.shape[0], self.size, -1)
        own = xp.sum(xp.reshape(weights * hidden.means, shape), axis=2).T
        return xp.sum(own, axis=0) - self.size * own

    def gradients(
        self, x: Array, model: Weights, field: Array, errors: Array, seen: Array
    ) -> Gradients:
        """From the gradient by `scores`, of which a member takes its `seen` rows.

        Each member's part is as it would be alone. That of the weights to the targets
        is about the hidden means, for which `shorten` makes up.
        """
        xp, own = namespace(x), errors * seen[:, :, None]
        by_field, by_targets = self._back(model, field, own)
        by_scales = None
        if self.folds and self.relevance:
            held_field, held_targets = self._back(model, field, errors - own)
            by_scales = self.relevance.gradient(
                xp.vecdot(x, held_field @ model.inputs.T, axis=-2),
                self.size * xp.sum(held_targets * model.targets),
            )
        return Gradients(by_field, by_targets, xp.mean(own, axis=1), by_scales)

    def _back(self, model: Weights, field: Array, errors: Array) -> tuple[Array, Array]:
        xp, (_, weights, hidden) = namespace(field), model
        shares = xp.reshape(errors, (-1, weights.shape[0]))
        by_field, by_weights = mix_hidden_means(
            field, weights, hidden, shares, self.size
        )
        means = xp.reshape(hidden.means, (self.size, -1))
        at_means = xp.sum(errors, axis=0).T[:, :, None] * means
        return self.size * by_field, by_weights - xp.reshape(at_means, weights.shape)

    def shorten(
        self, model: Weights, to_inputs: Array, to_targets: Array, to_scales: Array
    ) -> Array:
        """Make the members' steps the machine's, in place; return that in the bias."""
        to_targets /= self.size
        if self.relevance:
            to_targets += model.targets * self.relevance.move(
                to_scales, model.inputs, to_inputs
            )
        return -(to_targets @ model.hidden.means)


def start_hidden(inputs: Array, hidden: Layer, variance: float, stream: Stream) -> None:
    """Draw, in place, the biases and the weights of `inputs` of this total `variance`.

    The weights to the targets stay zero, so that the machine starts as its direct term.
    """
    inputs[...] = INITIAL_FIELD / variance**0.5 * _normal(inputs, stream)
    hidden.bias[...] = INITIAL_BIAS * _normal(hidden.bias, stream)
    # The inputs' field blurs the bias, by the probit approximation of a sigmoid.
    slope = (1 + np.pi / 8 * INITIAL_FIELD**2) ** -0.5
    hidden.means[...] = hidden.mean(slope * hidden.bias[None, :])[0, :]


def _normal(like: Array, stream: Stream) -> Array:
    """The same numbers in any precision, and on any device."""
    return as_like(stream.generator().standard_normal(like.shape, np.float32), like)
