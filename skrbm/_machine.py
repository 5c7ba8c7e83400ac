"""Two layers and the weights between them.

    E(v, h) = U(v) + U(h) − v·b − h·c − vᵀWh

Everything is in natural parameters, in which the energy is linear.
"""

from dataclasses import dataclass
from typing import NamedTuple

from skrbm._arrays import Array, affine, as_like, namespace, outer_sum
from skrbm._random import Stream
from skrbm.units._layer import Layer


class Phase(NamedTuple):
    """Weighted rows that stand for a joint distribution of the two layers."""

    visible: Array  # (n_rows, n_visible)
    hidden: Array  # (n_rows, n_hidden)
    weight: float | Array  # the same for every row, or (n_rows, 1); they sum to 1
    # Where `visible` holds means: by how much E[U(v)] exceeds U(E[v]), (n_visible,).
    excess_energy: float | Array = 0.0


@dataclass
class Machine:
    """A restricted Boltzmann machine. States have one row a case."""

    visible: Layer
    hidden: Layer
    weights: Array  # (n_visible, n_hidden): a visible unit's weights are contiguous
    visible_bias: Array  # (n_visible,)
    hidden_bias: Array  # (n_hidden,)

    def parameters(self) -> dict[str, Array]:
        """Every array that training changes, by name."""
        return {
            "weights": self.weights,
            "visible_bias": self.visible_bias,
            "hidden_bias": self.hidden_bias,
            **self.visible.precisions(),
        }

    @classmethod
    def of(
        cls,
        visible: Layer,
        hidden: Layer,
        parameters: dict[str, Array],
        like: Array,
        copy: bool | None = None,
    ) -> "Machine":
        """The inverse of `parameters`, given new layers with arrays like `like`."""
        for name, precision in visible.precisions().items():
            precision[...] = as_like(parameters[name], like)
        names = ("weights", "visible_bias", "hidden_bias")
        return cls(
            visible, hidden, *(as_like(parameters[n], like, copy) for n in names)
        )

    def transposed(self) -> "Machine":
        """The same machine with the roles of its layers exchanged."""
        return Machine(
            self.hidden,
            self.visible,
            self.weights.T,
            self.hidden_bias,
            self.visible_bias,
        )

    def hidden_field(self, v: Array) -> Array:
        """c + vW."""
        return affine(v, self.weights, self.hidden_bias)

    def visible_field(self, h: Array) -> Array:
        """b + hWᵀ."""
        return affine(h, self.weights.T, self.visible_bias)

    def mean_hidden(self, v: Array) -> Array:
        return self.hidden.mean(self.hidden_field(v))

    def mean_visible(self, h: Array) -> Array:
        return self.visible.mean(self.visible_field(h))

    def sample_hidden(self, v: Array, stream: Stream) -> Array:
        return self.hidden.sample(self.hidden_field(v), stream)

    def sample_visible(self, h: Array, stream: Stream) -> Array:
        return self.visible.sample(self.visible_field(h), stream)

    def energy(self, v: Array, h: Array) -> Array:
        """E(v, h), one number a row."""
        own = self.visible.total_energy(v) + self.hidden.total_energy(h)
        coupling = namespace(h).sum(self.hidden_field(v) * h, axis=1)
        return own - v @ self.visible_bias - coupling

    def free_energy(self, v: Array) -> Array:
        """F(v) = −log Σ_h exp(−E(v, h)), one number a row."""
        hidden = self.hidden.log_normalizer(self.hidden_field(v))
        own = self.visible.total_energy(v) - v @ self.visible_bias
        return own - namespace(v).sum(hidden, axis=1)


def contrast(positive: Phase, negative: Phase) -> dict[str, Array]:
    """The mean of −∂E/∂θ in one phase minus that in the other."""
    xp = namespace(positive.visible)
    h = xp.concat(
        [positive.hidden * positive.weight, negative.hidden * -negative.weight]
    )
    n_rows = positive.visible.shape[0]
    if n_rows > h.shape[1]:  # Stacking the rows would cost more than a second product.
        weights = outer_sum(positive.visible, h[:n_rows, :])
        weights += outer_sum(negative.visible, h[n_rows:, :])
    else:
        weights = outer_sum(xp.concat([positive.visible, negative.visible]), h)
    return {
        "weights": weights,
        "visible_bias": average(positive.visible, positive.weight)
        - average(negative.visible, negative.weight),
        "hidden_bias": xp.sum(h, axis=0),
    }


def average(x: Array, weight: float | Array) -> Array:
    """The column means of `x` under a phase's weights."""
    if isinstance(weight, float):
        return namespace(x).sum(x, axis=0) * weight
    return weight[:, 0] @ x
