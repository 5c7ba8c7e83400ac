"""Couplings inside a layer, whose bits and categories are then drawn one at a time."""

from functools import cached_property

import numpy as np
from scipy.special import softmax

from skrbm._arrays import Array, outer_sum, tunable
from skrbm._models.coupling import Coupling
from skrbm._models.layer import Layer, slices
from skrbm._models.phase import Phase
from skrbm._random import Stream
from skrbm.units._bernoulli import sigmoid


class Sites:
    """A layer's variables: each is one bit, or a group with one unit on."""

    def __init__(self, layer: Layer) -> None:
        self.sizes, self.widths = layer.cardinalities(), layer.widths()
        self.are_bits = self.sizes != self.widths
        self.bounds = np.cumulative_sum(self.widths, include_initial=True)
        self.units = slices(self.widths.tolist())
        self.groups = [self.units[i] for i in np.flatnonzero(~self.are_bits)]

    def log_sizes(self, v: Array) -> np.ndarray:
        """log₂ of the number of ways to fill each row's missing values."""
        return np.isnan(v)[:, self.bounds[:-1]] @ np.log2(self.sizes)


@tunable
def sweep_units(
    states: Array,
    free: Array,
    sites: Sites,
    weights: Array,
    bias: Array,
    n: int,
    stream: Stream,
) -> None:
    """Redraw in place and in order, `n` times, each site where `free` is true.

    `bias` is one row for all the states, or has their shape.
    """
    for _ in range(n):
        uniform = stream.uniform(states)
        for own, is_bit in zip(sites.units, sites.are_bits, strict=True):
            field = states @ weights[:, own] + bias[..., own]
            if is_bit:
                drawn = uniform[:, own] < sigmoid(field)
            else:
                mass = np.cumsum(softmax(field, axis=1), axis=1)[:, :-1]
                codes = np.sum(mass < uniform[:, own][:, :1], axis=1, keepdims=True)
                drawn = codes == np.arange(field.shape[1])
            states[:, own] = np.where(free[:, own], drawn, states[:, own])


class Lateral(Coupling):
    """A layer with itself, on NumPy: −½ sᵀJs, with J symmetric and 0 within a site."""

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.lower)

    def energy(self, states: Array, bias: Array) -> Array:
        """−½ sᵀJs − s·a, one number a row."""
        return -0.5 * np.vecdot(states, self.up(states, 2 * bias))

    def restrict(self, x: Array) -> None:
        """Also within each site."""
        super().restrict(x)
        np.fill_diagonal(x, 0)
        for own in self.sites.groups:
            x[own, own] = 0

    def gradients(self, positive: Phase, negative: Phase) -> dict[str, Array]:
        rows = positive.visible, negative.visible
        shares = np.concat([rows[0] / len(rows[0]), rows[1] / -len(rows[1])])
        weights = outer_sum(np.concat(rows), shares)
        for phase, sign in ((positive, 1), (negative, -1)):
            if np.ndim(phase.covariance):
                weights += phase.covariance * (sign / len(phase.visible))
        weights = np.asarray(weights, dtype=self.weights.dtype)
        # States are their own squares, so the diagonal is the biases' gradient.
        bias = weights.diagonal().copy()
        self.restrict(weights)
        return {self.name: weights, self.lower.bias_name: bias}

    def pseudo_gradients(self, states: Array, means: Array) -> dict[str, Array]:
        """Those of ½ Σ_i log p(s_i | the rest), given each unit's conditional `means`.

        Every pair is in two terms, so with the ½ a prior weighs as in the likelihood.
        """
        errors = (states - means) / (2 * len(states))
        weights = outer_sum(states, errors)
        weights = weights + weights.T
        self.restrict(weights)
        return {self.name: weights, self.lower.bias_name: errors.sum(axis=0)}

    def move(self, step: Array, centered: bool) -> None:
        step = 0.5 * (step + step.T)  # Rounding could part the two copies of a weight.
        self.restrict(step)
        self.weights += step
        if centered:
            self.lower.bias -= step @ self.lower.means
