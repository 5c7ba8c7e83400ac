"""How rare a cell is in its own column: −log of the share of cells that are as rare.

That is about 1 on average in a column of any shape, and has no units.
"""

import numpy as np

from skrbm._columns.column import UNSEEN_LOG_PROBABILITY
from skrbm._columns.strays import fences

#: The most quantiles that are kept of a column.
N_QUANTILES = 1024
#: A number's reach is the distance within which it has this share of the column's
#: cells. The longer its reach, the rarer it is.
NEIGHBOUR_SHARE = 0.05
#: If a reach exceeds that of every training cell, the number's probability falls as
#: this power of the excess, measured in quarters of the column's range.
TAIL_POWER = 6.0
#: Two reaches, or two shares, count as equal if their ratio is under this.
TIE_RATIO = 1.001


def quantiles_of(
    cells: np.ndarray, counts: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Of the observed `cells` without their strays, between the least and the most."""
    low, high = fences(cells, counts)
    kept = (low <= cells) & (cells <= high)
    n = min(counts[kept].sum(), N_QUANTILES)
    levels = (np.arange(n) + 0.499) / n
    inner = np.quantile(
        cells[kept], levels, method="inverted_cdf", weights=weights[kept]
    )
    return np.concat([[low], inner, [high]])


def of_numbers(x: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """For the cells `x` of a column that has these `quantiles_of`."""
    x, quantiles = x / 4, quantiles / 4  # No difference can overflow.
    inner, quarter = quantiles[1:-1], (quantiles[-1] - quantiles[0]) / 4
    if not quarter:
        return np.where(np.isclose(x, inner[0], 1e-6, 0), 0, -UNSEEN_LOG_PROBABILITY)
    usual, own = np.sort(_reaches(inner, inner)), _reaches(x, inner)
    n_nearer = np.searchsorted(usual, own / TIE_RATIO)
    n_nearer += np.searchsorted(usual, own * TIE_RATIO, "right")
    excess = np.log(quarter + np.maximum(own - usual[-1], 0)) - np.log(quarter)
    return TAIL_POWER * excess - np.log(1 - n_nearer / (2 * len(usual) + 1))


def of_categories(shares: np.ndarray) -> np.ndarray:
    """For each category of a column, given their `shares`. Ties count half."""
    ordered = np.sort(shares)
    below = np.cumulative_sum(ordered, include_initial=True)
    sides = np.searchsorted(ordered, [shares / TIE_RATIO, shares * TIE_RATIO])
    return -np.log(below[sides].mean(axis=0))


def _reaches(x: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """The distance to the k-th nearest, which ends one of the runs of k beside `x`."""
    k = min(max(int(NEIGHBOUR_SHARE * len(quantiles)), 3), len(quantiles))
    firsts = np.searchsorted(quantiles, x)[:, None] - np.arange(k + 1)
    firsts, x = np.clip(firsts, 0, len(quantiles) - k), x[:, None]
    return np.maximum(x - quantiles[firsts], quantiles[firsts + k - 1] - x).min(axis=1)
