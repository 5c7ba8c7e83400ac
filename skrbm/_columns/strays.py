"""Stray cells: a few that lie far from all the rest, such as a code of 9999.

Larger groups that lie far apart are clusters.
"""

import numpy as np

#: At each end of a column, one cell or up to this share of the cells can be strays.
MAX_SHARE = 0.005
#: The gap between strays and the other cells is at least this times those cells' range.
MIN_GAP = 5.0
#: A column with fewer cells has no strays, since such a gap is no surprise there.
MIN_CELLS = 20
#: Strays with this many distinct values are a real tail. Fewer are taken for a survey's
#: codes, such as 777, 888 and 999.
MIN_TAIL_VALUES = 4
#: A gap parts two clusters if it is wider than this many values on each side together.
N_CLUSTER_VALUES = 10


def least_deviations(n_cells: np.ndarray) -> np.ndarray:
    """Strays swell a standard deviation, yet lie at least this many from the mean."""
    return np.sqrt(np.minimum(n_cells, 1 / MAX_SHARE)) / 2.5


def fences(cells: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The range of the `cells` that are not strays. Each stands for its count."""
    x, inverse = np.unique(cells, return_inverse=True)
    ends = np.cumsum(np.bincount(inverse, counts))
    first, last = 0, len(x) - 1
    if ends[-1] >= MIN_CELLS:
        few = max(MAX_SHARE * ends[-1], 1)
        first = int(np.searchsorted(ends, few, "right"))
        last = int(np.searchsorted(ends, ends[-1] - few))
    # The rest grows from the middle, for as long as the next cell is near it.
    gaps, before = np.diff(x), None
    while x[first] < x[last] and before != (first, last):
        before = first, last
        above = gaps[last:] / MIN_GAP > x[last:-1] - x[first]
        last += int(np.argmax(np.append(above, True)))
        below = gaps[:first] / MIN_GAP > x[last] - x[1 : first + 1]
        first -= int(np.argmax(np.append(below[::-1], True)))
    # Beside a constant, any other value is the column's only news.
    return (x[first], x[last]) if before else (x[0], x[-1])


def counted_range(cells: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The `fences`, moved out along any real tail to its last value but one."""
    (low, high), x = fences(cells, counts), np.unique(cells)
    return (
        x[1] if is_tail(x[x < low], np.diff(x)) else low,
        x[-2] if is_tail(x[x > high], np.diff(x)) else high,
    )


def breaks(x: np.ndarray) -> np.ndarray:
    """Which gaps between the distinct values `x`, in order, part two clusters."""
    n, gaps = N_CLUSTER_VALUES, np.diff(x)
    is_break = np.zeros(len(gaps), dtype=bool)
    if len(x) >= 2 * n:
        spans = x[n - 1 :] - x[: 1 - n]
        is_break[n - 1 : 1 - n] = gaps[n - 1 : 1 - n] > spans[:-n] + spans[n:]
    return is_break


def is_tail(far: np.ndarray, gaps: np.ndarray) -> bool:
    """Whether these distinct strays are amounts, and not codes such as 996 to 999.

    `gaps` lie between the column's distinct values, so the least is its resolution.
    """
    return len(far) >= MIN_TAIL_VALUES and np.ptp(far) > 2 * len(far) * gaps.min()
