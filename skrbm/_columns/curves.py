"""The real units by which one column takes part in a table's normal model.

A number has its standard score, and two curves of its rank that let a line bend. A
category has an indicator for each of its common values.
"""

from typing import NamedTuple, Self

import numpy as np

from skrbm._columns.strays import counted_range

#: A number's curves are straight between this many of its quantiles.
N_KNOTS = 33
#: A number has at most this many units: its standard score, its rank and that squared.
N_CURVES = 3
#: The most values of a category that get an indicator.
MAX_INDICATORS = 64


class Curves(NamedTuple):
    """A stored model holds the fields."""

    #: Numbers in order, or categories.
    knots: np.ndarray
    #: The units' states at the knots, (n_knots, n_units); for a category, their gains.
    states: np.ndarray

    @classmethod
    def of_category(cls, x: np.ndarray, weights: np.ndarray) -> Self:
        """From the observed cells `x`."""
        values, inverse = np.unique(x, return_inverse=True)
        shares = np.bincount(inverse, weights) / weights.sum()
        common = np.argsort(-shares.round(12), kind="stable")[:MAX_INDICATORS]
        # A rare value is scaled only half way, so that the prior holds its slope back.
        return cls(values[common], shares[common] ** -0.25)

    @classmethod
    def of_number(
        cls, x: np.ndarray, counts: np.ndarray, weights: np.ndarray, n_units: int
    ) -> Self:
        """The score goes on for one more range at each end, so a wild cell stops."""
        if not len(x) or np.ptp(x) == 0:
            return cls(x[:1] if len(x) else np.zeros(1), np.zeros((1, 1)))
        low, high = counted_range(x, counts)
        values, inverse = np.unique(x.clip(low, high), return_inverse=True)
        shares = np.bincount(inverse, weights) / weights.sum()
        ends, span = np.cumsum(shares), high - low
        places = np.searchsorted(ends, np.arange(1, N_KNOTS - 1) / (N_KNOTS - 1) - 1e-9)
        places = np.unique([0, *places, len(values) - 1])
        ranks = (ends - shares / 2)[places] - 0.5
        unit = np.r_[-1, (values[places] - low) / span, 2]
        states = np.c_[unit, np.pad(np.c_[ranks, ranks**2], [(1, 1), (0, 0)], "edge")]
        states = states[:, : min(n_units, len(places) - 1)]
        knots = np.r_[low - span, values[places], high + span]

        states -= shares @ cls(knots, states)(values)
        own = cls(knots, states)(values)
        covariance = shares * own.T @ own
        # The curves hold only what the score does not, so that the prior leans to it.
        states[:, 1:] -= states[:, :1] * covariance[0, 1:] / covariance[0, 0]
        return cls(knots, states / np.sqrt(np.diag(covariance) + 1e-300))

    @property
    def is_category(self) -> bool:
        return self.states.ndim == 1

    @property
    def n_units(self) -> int:
        return self.states.shape[-1]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The states of the cells `x`, (len(x), n_units), with NaN for missing ones."""
        if self.is_category:
            states = (x[:, None] == self.knots) * self.states
        else:
            states = np.stack([np.interp(x, self.knots, y) for y in self.states.T], 1)
        return np.where(np.isnan(x)[:, None], np.nan, states)

    def shares(self, x: np.ndarray) -> np.ndarray:
        """Those of the categories `x` in training; 0 for one with no indicator."""
        return (x[:, None] == self.knots) @ self.states**-4

    def ends(self) -> np.ndarray:
        """A number's least and greatest cell."""
        return self.knots[[1, -2] if len(self.knots) > 1 else [0, 0]]

    def bounded(
        self, scores: np.ndarray, means: np.ndarray, margin: float
    ) -> np.ndarray:
        """`scores` within the cells' range, unless `means` pass it by `margin`."""
        ends = self(self.ends())[:, 0]
        is_beyond = np.abs(means - means.clip(*ends)) > margin
        return np.where(is_beyond, scores, scores.clip(*ends))

    def numbers(self, scores: np.ndarray) -> np.ndarray:
        """The cells that have these standard `scores`."""
        return np.interp(scores, self.states[:, 0], self.knots)
