"""The shape of a number around its line, for draws that keep skew and ties.

A draw takes the residual of a training cell whose line gave about the same, as in the
local residual draws of Morris, White and Royston (2014). Its rank among those is that
of a normal draw, so the missing cells of one row stay correlated.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from skrbm._columns.curves import Curves
from skrbm._columns.grid import Grid

#: The residuals that are kept of each stratum.
N_QUANTILES = 64
#: A value that has this share of its stratum is a tie, such as an amount of zero.
MIN_TIED_SHARE = 0.15
#: If this many missing cells have lines beyond those of all the observed ones, cells go
#: missing at that end. The observed range is then no bound, and would flatten a slope.
MIN_CELLS_PAST_END = 4


class Donors(NamedTuple):
    """A stored model holds the fields. Lines and residuals are standard scores."""

    #: The values of the line between one stratum and the next.
    cuts: np.ndarray
    residuals: np.ndarray  # (n_strata, N_QUANTILES), in order
    #: The cell of each such residual if that is a tie, and else NaN.
    ties: np.ndarray
    #: The fields of the column's `Grid`.
    grid: tuple[Any, ...]
    #: Whether draws may pass the least and the greatest cell.
    is_open: tuple[bool, bool]

    @classmethod
    def of(
        cls, x: np.ndarray, lines: np.ndarray, errors: np.ndarray, weights: np.ndarray
    ) -> Self:
        """From a column `x`, whose scores are their `lines` plus `errors`."""
        seen = ~np.isnan(x)
        beyond = np.sum(lines < lines[seen].min()), np.sum(lines > lines[seen].max())
        low, high = (bool(n >= MIN_CELLS_PAST_END) for n in beyond)
        x, lines, errors, weights = (own[seen] for own in (x, lines, errors, weights))
        levels = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
        strata = np.array_split(np.argsort(lines), math.isqrt(len(x)) // 3 + 1)
        residuals, ties = np.empty((2, len(strata), N_QUANTILES))
        for k, rows in enumerate(strata):
            rows = rows[np.argsort(errors[rows])]
            shares = weights[rows] / weights[rows].sum()
            picks = np.searchsorted(np.cumsum(shares), levels)
            inverse = np.unique(x[rows], return_inverse=True)[1]
            is_tie = np.bincount(inverse, shares)[inverse] >= MIN_TIED_SHARE
            is_tie &= np.bincount(inverse)[inverse] > 1
            # The line knows a stratum's mean better than its few cells do.
            residuals[k] = errors[rows[picks]] - errors[rows[picks]].mean()
            ties[k] = np.where(is_tie, x[rows], np.nan)[picks]
        cuts = np.array([lines[rows].min() for rows in strata[1:]])
        return cls(cuts, residuals, ties, tuple(Grid.of(np.unique(x))), (low, high))

    def draws(
        self, lines: np.ndarray, z: np.ndarray, curves: Curves, margin: float
    ) -> np.ndarray:
        """Cells around these `lines`, at the ranks of the standard normal draws `z`."""
        ranks = np.minimum(ndtr(z) * N_QUANTILES, N_QUANTILES - 1).astype(int)
        at = np.searchsorted(self.cuts, lines), ranks
        scores, ties = lines + self.residuals[at], self.ties[at]
        is_near = np.abs(curves(ties)[:, 0] - scores) <= self.residuals.std()
        bounded = curves.bounded(scores, lines, margin)
        scores = np.where(np.where(scores < bounded, *self.is_open), scores, bounded)
        return np.where(is_near, ties, Grid(*self.grid).nearest(curves.numbers(scores)))
