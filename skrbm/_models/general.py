"""The general Boltzmann machine: bits and categories, any two of which may be coupled.

    E(s) = −½ sᵀJs − s·a

No part of it can be summed out unit by unit, so it is one layer with a lateral
coupling. A hidden unit is a unit of that layer that is never observed.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np
from scipy import sparse

from skrbm._arrays import Array, as_like
from skrbm._models.base import Model
from skrbm._models.lateral import Lateral, sweep_units
from skrbm._models.layer import Layer, UnitTypes
from skrbm._models.phase import Phase
from skrbm._random import Stream
from skrbm.units._bernoulli import Bernoulli


class GeneralMachine(Model):
    """Its arrays are NumPy's."""

    def __init__(self, layer: Layer, weights: np.ndarray) -> None:
        self.visible, self.coupling = layer, Lateral(layer, layer, weights)
        self.layers, self.couplings = (layer,), (self.coupling,)
        self.sites = self.coupling.sites

    @classmethod
    def of(
        cls,
        arrays: Mapping[str, Array],
        like: Array,
        copy: bool | None = None,
        first: UnitTypes = (),
    ) -> Self:
        """The inverse of `arrays`, like `like`. Units after the `first` are bits."""
        weights = as_like(arrays["weights"], like, copy)
        types = [*first, (Bernoulli(), len(weights) - sum(n for _, n in first))]
        model = cls(Layer.of("visible", types, arrays, like, copy), weights)
        if (states := arrays.get("data_states")) is not None:
            model.data_states = as_like(states, like)
        return model

    def with_arrays(self, arrays: Mapping[str, Array], like: Array) -> Self:
        """This model with some other `arrays`, like `like`."""
        types = [(block, block._size) for block in self.visible.blocks]
        return self.of({**self.arrays(), **arrays}, like, first=types)

    def astype(self, dtype: str) -> Self:
        return self.with_arrays({}, np.empty(0, dtype))

    def field(self, states: Array) -> Array:
        """Each unit's field, given the other sites."""
        return self.coupling.up(states, self.visible.bias)

    def free_energy(self, v: Array) -> Array:
        return self.coupling.energy(v, self.visible.bias)

    def phase(self, v: Array) -> Phase:
        return Phase(v, v, 1 / len(v))

    def gibbs(
        self, v: Array, n_steps: int, stream: Stream, free: Array = None
    ) -> Array:
        v, free = v.copy(), np.ones(v.shape, dtype=bool) if free is None else free
        weights, bias = self.coupling.weights, self.visible.bias
        sweep_units(v, free, self.sites, weights, bias, n_steps, stream)
        return v

    def tempered_sweep(
        self, v: Array, beta: float, field: Array, stream: Stream, free: Array = None
    ) -> Array:
        """One such sweep, with the energy times `beta` and each row's `field` added."""
        v, free = v.copy(), np.ones(v.shape, dtype=bool) if free is None else free
        weights, bias = beta * self.coupling.weights, beta * self.visible.bias + field
        sweep_units(v, free, self.sites, weights, bias, 1, stream)
        return v

    def first_guess(self, v: Array, stream: Stream) -> Array:
        layer = self.visible
        return layer.sample(np.zeros_like(v) + layer.field_for(layer.means), stream)

    def complete(
        self, v: Array, n_steps: int, stream: Stream, chains: Array = None
    ) -> Array:
        return super().complete(v, n_steps, stream, chains) if np.isnan(v).any() else v

    def to_chains(self, phase: Phase, stream: Stream) -> Array:
        return phase.visible

    def chain_field(self, chains: Array) -> Array:
        return self.field(chains)

    def chain_free_energy(self, chains: Array) -> Array:
        return self.free_energy(chains)

    def run_chains(self, chains: Array, n_steps: int, stream: Stream) -> Array:
        return self.gibbs(chains, n_steps, stream)

    def initialize(self, stream: Stream, n_observed: int) -> None:
        """Weights from the first `n_observed` units to the rest, about their means."""
        layer, weights = self.visible, self.coupling.weights
        # With weights near zero, hidden units sit at a saddle of any structure that
        # pairs do not show. Wide data has pairs enough to start from small ones.
        between, scale = weights[:n_observed, n_observed:], min(8 / n_observed, 2)
        between[...] = stream.generator().normal(scale=scale, size=between.shape)
        weights += weights.T
        self.coupling.restrict(weights)
        layer.bias[...] = layer.field_for(layer.means) - weights @ layer.means

    def include(self, first: Self) -> None:
        """Add what a machine of the `first` units has learnt beyond their means."""
        own, layer = slice(first.visible.size), self.visible
        self.coupling.weights[own, own] += first.coupling.weights
        layer.bias[own] += first.visible.bias - layer.field_for(layer.means)[own]

    def descend(self, means: np.ndarray) -> np.ndarray:
        """The local minima that the likeliest states reach by the best single moves."""
        states, sites, weights = means.round(), self.sites, self.coupling.weights
        for own in sites.groups:
            states[:, own] = np.eye(own.stop - own.start)[means[:, own].argmax(axis=1)]
        # Gains within rounding error are not taken, or ties could cycle for ever.
        least = 1e-9 * (np.abs(weights).sum(axis=0) + np.abs(self.visible.bias)).max()
        rows, field = np.arange(len(states)), self.field(states)
        owners = np.repeat(np.arange(len(sites.widths)), sites.widths)
        while len(rows):
            s, own_field = states[rows], field[rows]
            held = np.add.reduceat(s * own_field, sites.bounds[:-1], axis=1)
            gains = (1 - s * sites.are_bits[owners]) * own_field - held[:, owners]
            falling = gains.max(axis=1) > least
            rows, s, units = rows[falling], s[falling], gains.argmax(axis=1)[falling]
            new = s * (owners != owners[units, None])
            new[np.arange(len(s)), units] = 1 - s[np.arange(len(s)), units]
            states[rows] = new
            field[rows] += sparse.csr_array(new - s) @ weights
        return states
