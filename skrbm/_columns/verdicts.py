"""From a row's cells and its distance to one score, and which judge a row gets.

A detector has several judges, each blind to a fold of the rows. A row's content picks
its fold, so training rows and new ones alike get a judge that never saw them.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skrbm._rows import HEAVY_SHARE, MIN_COMMON_COPIES, Rows

#: The number of mistakes that a row is expected to have, however wide it is.
N_MISTAKES = 0.2
#: Scores are measured in their spread up to this quantile, which outliers hardly move.
BULK = 0.9
#: The spread of what the cells say, over that of the distance. The first finds
#: mistakes, and the second rows of another kind.
CELL_WEIGHT = 0.6


def known_rows(rows: Rows, hashes: np.ndarray, judge: int, n_judges: int) -> Rows:
    """Those that this `judge` learns from, of `rows` in the order of their `hashes`.

    Every judge knows its share of a common row. Any other row is held out with all its
    copies, which may come from oversampling or from whole weights.
    """
    inverse = np.unique(hashes, return_inverse=True)[1]
    totals = np.bincount(inverse, rows.counts)[inverse]
    is_common = totals >= max(MIN_COMMON_COPIES, HEAVY_SHARE * len(rows))
    n_held = np.diff(
        (np.cumulative_sum(rows.counts, include_initial=True) + judge) // n_judges
    )
    counts = rows.counts - np.where(
        is_common, n_held, rows.counts * (hashes % n_judges == judge)
    )
    known = replace(rows, counts=counts, weights=rows.weights / rows.counts * counts)
    return known.select(counts > 0) if counts.any() else rows


@dataclass
class Scale:
    """Adds what a row's cells say to its distance. A stored model holds the fields."""

    #: The chance that a cell is a mistake.
    share: float
    #: Each column's mean evidence.
    usual: np.ndarray
    #: What multiplies the evidence and the distance, and what is then taken off.
    gains: np.ndarray
    shift: float

    @classmethod
    def of(cls, cells: np.ndarray, distances: np.ndarray, weights: np.ndarray) -> Self:
        """From rows that their judges have not seen."""
        scale = cls(N_MISTAKES / cells.shape[1], np.zeros(1), np.ones(2), 0.0)
        evidence = scale._evidence(cells)
        totals = np.maximum(weights @ ~np.isnan(cells), 1e-300)
        tops = _quantile(np.nan_to_num(evidence), 1 - scale.share / 2, weights)
        # The last digits depend on the order of the rows.
        scale.usual = (
            weights @ np.nan_to_num(np.minimum(evidence, tops)) / totals
        ).round(12)
        parts = scale._parts(cells, distances)
        middle, top = (_quantile(parts, level, weights) for level in (0.5, BULK))
        spreads = np.average(np.abs(np.minimum(parts, top) - middle), 0, weights)
        gains = [CELL_WEIGHT, 1] / np.where(spreads > 1e-9, spreads, 1)
        return replace(scale, gains=gains, shift=float(middle @ gains))

    def __call__(self, cells: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """How odd each row is."""
        return self._parts(cells, distances) @ self.gains - self.shift

    def _evidence(self, cells: np.ndarray) -> np.ndarray:
        """What each cell says against its row. Many middling ones say little."""
        with np.errstate(invalid="ignore"):
            return np.logaddexp(math.log1p(-self.share), math.log(self.share) + cells)

    def _parts(self, cells: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """The evidence has one spread for any number of observed cells."""
        n_observed = np.maximum(np.sum(~np.isnan(cells), axis=1), 1)
        excess = np.nansum(self._evidence(cells) - self.usual, axis=1)
        return np.c_[excess / np.sqrt(n_observed), distances]


def threshold(scores: np.ndarray, weights: np.ndarray, share: float) -> float:
    """Between two scores, with about this `share` of the weight under it."""
    x, inverse = np.unique(scores.round(9), return_inverse=True)
    below = np.cumulative_sum(np.bincount(inverse, weights), include_initial=True)[:-1]
    k = np.argmin(np.abs(below / weights.sum() - share - 1e-12))
    return float((x[k] + x[k - 1]) / 2 if k else x[0] - 1e-6)


def _quantile(x: np.ndarray, level: float, weights: np.ndarray) -> np.ndarray:
    return np.quantile(x, level, axis=0, method="inverted_cdf", weights=weights)
