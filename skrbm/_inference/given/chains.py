"""Annealed chains for each row's own RBM.

The coupling yᵀWh is linear in each layer but for (y − y₀)ᵀW(h − h₀), which β scales. So
at β = 0 the units are independent, and about where the row's are.
"""

from itertools import pairwise

import numpy as np
from scipy.special import logsumexp, softmax

from skrbm._arrays import Array
from skrbm._inference.given.modes import likeliest
from skrbm._inference.posterior.base import choose
from skrbm._models.conditional import Given
from skrbm._random import Stream


class Chains:
    """`n_chains` a row, over the hidden layer and the cells of `y` that are NaN."""

    def __init__(
        self, given: Given, y: Array, n_chains: int, n_steps: int, stream: Stream
    ) -> None:
        self.given, self.shape = given, (len(y), n_chains, -1)
        owners = np.repeat(np.arange(len(y)), n_chains)
        self.copies = copies = given.rows(owners)
        (visible, hidden), y = (given.visible, given.hidden), y[owners]
        free = np.isnan(y)
        y0 = np.where(free, visible.means, y)
        h0 = copies.mean_hidden(y0)
        below, above = copies.visible_field(h0), copies.hidden_field(y0)
        terms = np.where(
            free, visible.log_normalizer(below), y * below - visible.energy(y)
        )
        gains = terms.sum(axis=1) + hidden.total_log_normalizer(above)
        gains -= np.vecdot(y0, below - copies.b)
        field = below
        for old, new in pairwise(np.linspace(0, 1, n_steps + 1).tolist()):
            y = np.where(free, visible.sample(field, stream), y)
            slope = (y - y0) @ given.weights
            gain, self.h = hidden.anneal(slope, above, old, new, stream)
            gains += gain - (new - old) * np.vecdot(slope, h0)
            field = below + new * ((self.h - h0) @ given.weights.T)
        self.y, self.field, gains = y, field, gains.reshape(self.shape[:2])
        self.log_sums = logsumexp(gains, axis=1) - np.log(n_chains)
        self.p = softmax(gains, axis=1)

    def _mean(self, x: Array) -> Array:
        return (self.p[:, None, :] @ x.reshape(self.shape))[:, 0]

    def mean_targets(self) -> Array:
        return self._mean(self.given.visible.mean(self.field))

    def mean_hidden(self) -> Array:
        return self._mean(self.copies.mean_hidden(self.y))

    def mode(self) -> Array:
        return likeliest(self.given, self.h.reshape(self.shape))

    def sample(self, stream: Stream) -> Array:
        rows = np.arange(len(self.p))
        field = self.field.reshape(self.shape)[rows, choose(self.p, stream)]
        return self.given.visible.sample(field, stream)
