"""The restricted Boltzmann machine: two layers, and the weights between them.

    E(v, h) = U(v) + U(h) − v·b − h·c − vᵀWh

Everything is in natural parameters, in which the energy is linear.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np

from skrbm._arrays import Array, aligned_zeros, as_like, float_like, namespace, tunable
from skrbm._models.base import Model
from skrbm._models.coupling import Dense
from skrbm._models.layer import Layer, UnitTypes
from skrbm._models.phase import Phase
from skrbm._random import Stream
from skrbm.units._gaussian import LONG_STEP

#: The standard deviation of the first weights.
INITIAL_SCALE = 0.01
#: With real columns, the first hidden biases are quantiles of a logistic distribution.
#: Its scale is the excess of hidden over visible units, divided by this.
UNITS_A_SPREAD = 128
#: The greatest scale of that distribution.
MAX_SPREAD = 2.0


class RBM(Model):
    """Given either layer, the units of the other are independent."""

    def __init__(
        self, visible: Layer, hidden: Layer, weights: Array, data_states: Array = None
    ) -> None:
        self.layers = self.visible, self.hidden = visible, hidden
        self.coupling = Dense(visible, hidden, weights)
        self.couplings = (self.coupling,)
        self.data_states = data_states

    @classmethod
    def of(
        cls,
        visible: UnitTypes,
        hidden: UnitTypes,
        arrays: Mapping[str, Array],
        like: Array,
        copy: bool | None = None,
    ) -> Self:
        """The inverse of `arrays`, like `like`. With none, the model is blank."""
        lower = Layer.of("visible", visible, arrays, like, copy)
        hidden = [(units._as_hidden(), size) for units, size in hidden]
        upper = Layer.of("hidden", hidden, arrays, like, copy)
        if not arrays:
            return cls(lower, upper, aligned_zeros((lower.size, upper.size), like))
        states = arrays.get("data_states")
        states = None if states is None else as_like(states, like)
        return cls(lower, upper, as_like(arrays["weights"], like, copy), states)

    def with_arrays(self, arrays: Mapping[str, Array], like: Array = None) -> Self:
        """This model with some other `arrays`, like `like` or in its own dtype."""
        lower, upper = ([(b, b._size) for b in x.blocks] for x in self.layers)
        like = self.visible.bias if like is None else like
        model = self.of(lower, upper, {**self.arrays(), **arrays}, like)
        model.weighs_modes = self.weighs_modes
        return model

    def astype(self, dtype: str) -> Self:
        return self.with_arrays({}, float_like(self.visible.bias, dtype))

    def transposed(self) -> "RBM":
        """The same model with the roles of its layers exchanged."""
        return RBM(self.hidden, self.visible, self.coupling.weights.T)

    # Conditionals

    def hidden_field(self, v: Array) -> Array:
        """c + vW."""
        return self.coupling.up(v, self.hidden.bias)

    def visible_field(self, h: Array) -> Array:
        """b + hWᵀ."""
        return self.coupling.down(h, self.visible.bias)

    def mean_hidden(self, v: Array) -> Array:
        return self.hidden.mean(self.hidden_field(v))

    def mean_visible(self, h: Array) -> Array:
        return self.visible.mean(self.visible_field(h))

    def sample_hidden(self, v: Array, stream: Stream) -> Array:
        return self.hidden.sample(self.hidden_field(v), stream)

    def sample_visible(self, h: Array, stream: Stream) -> Array:
        return self.visible.sample(self.visible_field(h), stream)

    def energy(self, v: Array, h: Array) -> Array:
        """E(v, h), one number a row, with the missing values of `v` summed out."""
        xp, field = namespace(h), self.visible_field(h)
        summed = -self.visible.log_normalizer(field)
        terms = xp.where(xp.isnan(v), summed, self.visible.energy(v) - v * field)
        own = self.hidden.total_energy(h) - h @ self.hidden.bias
        return own + xp.sum(terms, axis=1)

    def free_energy(self, v: Array) -> Array:
        own = self.visible.total_energy(v) - v @ self.visible.bias
        return own - self.hidden.total_log_normalizer(self.hidden_field(v))

    def phase(self, v: Array) -> Phase:
        field = self.hidden_field(v)
        return Phase(v, self.hidden.mean(field), 1 / v.shape[0], field)

    def gibbs(
        self, v: Array, n_steps: int, stream: Stream, free: Array = None
    ) -> Array:
        return gibbs_steps(v, self, n_steps, stream, free)

    def first_guess(self, v: Array, stream: Stream) -> Array:
        return self.visible.means

    def to_chains(self, phase: Phase, stream: Stream) -> Array:
        """Hidden states, which is half of the next sweep."""
        return self.hidden.sample(phase.field, stream)

    def chain_field(self, chains: Array) -> Array:
        return self.visible_field(chains)

    def chain_free_energy(self, chains: Array) -> Array:
        return self.transposed().free_energy(chains)

    def run_chains(self, chains: Array, n_steps: int, stream: Stream) -> Array:
        return chain_steps(chains, self, n_steps, stream)

    # Learning

    def initialize(
        self, stream: Stream, centered: bool, activity: float | None, spreads: bool
    ) -> None:
        """Small weights, and biases for the visible means and the hidden `activity`."""
        visible, hidden, weights = self.visible, self.hidden, self.coupling.weights
        normal = stream.generator().standard_normal(weights.shape, dtype=np.float32)
        weights[...] = as_like(INITIAL_SCALE * normal, weights)
        self.coupling.restrict(weights)
        b, c = visible.field_for(visible.means[None, :]), hidden.bias[None, :]
        if activity is not None:
            c = hidden.field_for(c + activity)
        elif spreads and hidden.is_binary():
            # Bits with one threshold would saturate together, and cut off a column's
            # tails. Those that must share a direction make a long ramp between them.
            ranks = as_like((np.arange(hidden.size) + 0.5) / hidden.size, weights)
            spread = np.clip(
                (hidden.size - visible.size) / UNITS_A_SPREAD, 0, MAX_SPREAD
            )
            c = float(spread) * hidden.field_for(ranks[None, :])
        if centered:
            b, c = b - hidden.mean(c) @ weights.T, c - visible.means @ weights
        visible.bias[...], hidden.bias[...] = b[0, :], c[0, :]

    def move(self, steps: Mapping[str, Array], centered: bool) -> None:
        """A log-precision t scales its unit's energy by eᵗ, and its field by √eᵗ.

        That only shrinks the unit, and keeps the shape of the model. So the other steps
        are taken for units of variance 1, not in natural parameters.
        """
        visible = self.visible
        if not visible.scaled_columns:
            return super().move(steps, centered)
        scale, steps = visible.precision() ** 0.5, dict(steps)
        steps[self.coupling.name] *= scale[:, None]
        steps[visible.bias_name] *= scale
        steps[self.hidden.bias_name] *= LONG_STEP
        super().move(steps, centered)
        if steps.keys() & visible.scaled_columns.keys():
            self._scale_fields(visible.precision() ** 0.5 / scale)

    def add_scale_gradients(
        self, gradients: dict[str, Array], weights: Array, bias: Array = None
    ) -> None:
        """Add what each log-precision feels of these gradients, by way of `move`."""
        terms = [] if bias is None else [self.visible.bias * bias]
        terms.append(namespace(weights).vecdot(self.coupling.weights, weights))
        for name, columns in self.visible.scaled_columns.items():
            for term in terms if name in gradients else []:
                gradients[name] += term[columns] / 2

    def substitute(self, gain: Array, shift: Array) -> None:
        """Put gain · v + shift for v in the energy, which keeps its form, in place."""
        visible = self.visible
        visible.bias -= visible.precision() * shift
        self.hidden.bias += shift @ self.coupling.weights
        self._scale_fields(gain)
        visible.means = (visible.means - shift) / gain
        for name, columns in visible.scaled_columns.items():
            visible.parameters()[name] *= gain[columns] ** 2

    def _scale_fields(self, factors: Array) -> None:
        self.coupling.weights *= factors[:, None]
        self.visible.bias *= factors


@tunable
def gibbs_steps(
    v: Array, model: RBM, n_steps: int, stream: Stream, free: Array
) -> Array:
    """`RBM.gibbs`."""
    for _ in range(n_steps):
        drawn = model.sample_visible(model.sample_hidden(v, stream), stream)
        v = drawn if free is None else namespace(v).where(free, drawn, v)
    return v


@tunable
def chain_steps(h: Array, model: RBM, n_steps: int, stream: Stream) -> Array:
    """`RBM.run_chains`."""
    return model.gibbs(model.sample_visible(h, stream), n_steps - 1, stream)
