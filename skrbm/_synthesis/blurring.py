"""Numbers that few people share are replaced before anything is learnt from them.

Neighbouring rare cells form groups of at least ``min_count`` people, as in
microaggregation (Defays and Nanopoulos, 1993). Each group is then spread out again from
its rounded mean and its neighbours' means. So a column keeps its shape and its order,
and no cell can be worked out from the result.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from skrbm._columns.column import DAY
from skrbm._columns.grid import MAX_DIGITS, Grid
from skrbm._columns.strays import breaks, fences
from skrbm._synthesis.people import People

#: A group's mean is rounded to about this share of its distance from the nearer end.
MEAN_RESOLUTION = 0.25
#: A value stands out if its count is this many Poisson deviations above the usual one.
PEAK_DEVIATIONS = 4
#: The share of a column's values that may be off its grid, as typos are.
MAX_OFF_GRID = 0.02


def blur(cells: np.ndarray, people: People) -> np.ndarray:
    """A column's `cells` with new values for the rare ones, or gaps if all are few."""
    rows = np.flatnonzero(np.isfinite(cells))
    rows = rows[np.argsort(cells[rows], kind="stable")]
    x, people, result = cells[rows], people.take(rows), cells.copy()
    if people.n_people() < people.min_count:
        return np.full_like(cells, np.inf)
    is_rare, grid = ~people.are_common(x), grid_of(x, people)
    # A rare extreme is never drawn, not even by rounding.
    low, high = x[[0, -1]] + grid.spacing * is_rare[[0, -1]] * [1, -1]
    is_rare |= _are_common_by_chance(x, people, grid)
    # A tail of too few people takes in its common neighbours, and so keeps its weight.
    if is_rare[0]:
        is_rare[: people.n_first_rows()] = True
    if is_rare[-1]:
        is_rare[-people.take(slice(None, None, -1)).n_first_rows() :] = True
    votes = np.ones(len(x)) if people.votes is None else people.votes
    for run in (own for whole in runs(is_rare) for own in _clusters(x, people, whole)):
        if parts := groups(people, run):
            new = _spread(x, votes, parts)
        else:  # Too few people lie here to say more than which cells are beside them.
            size = run.stop - run.start
            new = np.linspace(x[run.start - 1], x[run.stop], size + 2)[1:-1]
        result[rows[run]] = grid.nearest(np.clip(new, low, high))
    return result


def _clusters(x: np.ndarray, people: People, run: slice) -> list[slice]:
    """The `run`, cut where new cells would otherwise land between two clusters."""
    values, firsts = np.unique(x[run], return_index=True)
    cuts = [run.start]
    for cut in (run.start + firsts[1:][breaks(values)]).tolist():
        sides = slice(cuts[-1], cut), slice(cut, run.stop)
        if min(people.take(own).n_people() for own in sides) >= people.min_count:
            cuts.append(cut)
    return [slice(*ends) for ends in pairwise([*cuts, run.stop])]


def _are_common_by_chance(x: np.ndarray, people: People, grid: Grid) -> np.ndarray:
    """Among ages that two or three people have each, some have five and are no peak.

    Keeping those in place would keep their rare neighbours in place too.
    """
    values, firsts = np.unique(x, return_index=True)
    counts = people.counts(x)
    usual = np.median(counts[firsts])
    if usual >= people.min_count or np.median(np.diff(values)) > 2 * grid.spacing:
        return np.zeros(len(x), dtype=bool)
    return counts < usual + PEAK_DEVIATIONS * math.sqrt(usual)


def grid_of(cells: np.ndarray, people: People) -> Grid:
    """The resolution of observed `cells`, in terms that give none of them away."""
    x, counts = np.unique(cells, return_counts=True)
    low, high = fences(x, counts)
    x, is_common = x[(low <= x) & (x <= high)], people.are_common(cells)
    origin, step, decimals = _usual_grid(x, np.isin(x, cells[is_common]))
    # Between few values, the step could be a rare value itself.
    if len(x) < people.min_count and not is_common.all():
        digits = str(int(step))
        step = 10.0 ** (len(digits) - len(digits.rstrip("0"))) if step % DAY else DAY
    return Grid(origin % step, step, decimals)


def _usual_grid(x: np.ndarray, is_common: np.ndarray) -> Grid:
    """That of the distinct values `x`, but for a few rare ones that are less round."""
    grid = Grid.of(x)
    if grid.decimals is None:
        return grid
    digits, unit = np.rint(x * 10**grid.decimals), 10.0
    while np.mean(is_off := digits % unit != 0) <= MAX_OFF_GRID and unit < MAX_DIGITS:
        if is_off.any() and not is_common[is_off].any():
            grid = Grid.of(x[~is_off])
        unit *= 10
    return grid


def runs(mask: np.ndarray) -> Iterator[slice]:
    """The stretches in which `mask` is true."""
    ends = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return (slice(start, stop) for start, stop in ends.reshape(-1, 2).tolist())


def groups(people: People, run: slice) -> list[slice]:
    """The `run` of rows cut into groups of enough people, smallest at its ends."""
    own = people.take(run)
    if own.n_people() < own.min_count:
        return []
    size, cuts = own.n_rows, [0]
    last = size - own.take(slice(None, None, -1)).n_first_rows()
    angles = np.linspace(0, np.pi, math.isqrt(size) + 2)
    for cut in np.rint(size * (1 - np.cos(angles)) / 2).clip(max=last).astype(int):
        if own.take(slice(cuts[-1], cut)).n_people() >= own.min_count:
            cuts.append(int(cut))
    return [slice(run.start + a, run.start + b) for a, b in pairwise([*cuts, size])]


def _spread(x: np.ndarray, votes: np.ndarray, parts: list[slice]) -> np.ndarray:
    """New cells for these groups of the sorted `x`, with about the same means."""
    means = np.array([rounded_mean(x[part], votes[part]) for part in parts])
    first = means[0] - _power_of_two(means[0] - x[parts[0].start])
    last = means[-1] + _power_of_two(x[parts[-1].stop - 1] - means[-1])
    edges, cells = [first, *(means[:-1] / 2 + means[1:] / 2), last], []
    for part, mean, (low, high) in zip(parts, means, pairwise(edges), strict=True):
        # With this share of the cells evenly under the mean, and the rest evenly over
        # it, that stays their mean.
        share = (high - mean) / (high - low) if high > low else 0.5
        levels = (np.cumsum(own := votes[part]) - own / 2) / own.sum()
        cells.append(np.interp(levels, [0, share, 1], [low, mean, high]))
    return np.concat(cells)


def rounded_mean(x: np.ndarray, votes: np.ndarray | None = None) -> float:
    """The mean of the sorted `x`, rounded so that no cell follows from the others."""
    mean = x[0] + np.average(x - x[0], weights=votes)
    unit = MEAN_RESOLUTION * _power_of_two(min(mean - x[0], x[-1] - mean))
    return unit * np.rint(mean / unit) if unit else mean


def _power_of_two(distance: float) -> float:
    """The greatest that is at most this `distance`, which tells little about it."""
    return 2.0 ** math.floor(math.log2(distance)) if distance > 0 else 0.0
