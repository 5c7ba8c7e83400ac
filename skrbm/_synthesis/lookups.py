"""A column that another determines, such as a name beside its code, is looked up.

A rule is found in the real cells, but its table keeps only what enough people share.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import gammaln

from skrbm._synthesis.agreement import EVIDENCE
from skrbm._synthesis.blurring import groups, rounded_mean, runs
from skrbm._synthesis.people import People

#: Pairs of columns are first tested on about this many rows, which rules most out.
N_PROBES = 256
#: A column of mostly distinct values gives no other that, along it, both rises and
#: falls more often than this in those rows.
MAX_TURNS = 8
#: A column can be derived from another only if that other is observed in over this
#: share of the rows in which the derived one is.
MIN_COVERED_SHARE = 0.7


class Training(NamedTuple):
    """The training rows: their real cells, and the disguised ones that may be kept."""

    cells: np.ndarray
    disguised: np.ndarray
    is_number: np.ndarray  # for each column
    people: People

    def take(self, rows: np.ndarray) -> "Training":
        cells, disguised = self.cells[rows], self.disguised[rows]
        return Training(cells, disguised, self.is_number, self.people.take(rows))

    def with_bits(self, bits: np.ndarray) -> "Training":
        cells, disguised = (np.hstack([x, bits]) for x in self[:2])
        is_number = np.append(self.is_number, np.ones(bits.shape[1], dtype=bool))
        return Training(cells, disguised, is_number, self.people)


class Lookup(NamedTuple):
    """Intervals of the parent's cells, in order, and the child's cell in each."""

    parent: int
    child: int
    lows: np.ndarray
    highs: np.ndarray
    #: NaN where too few people share the pair, so that the model draws the child.
    cells: np.ndarray
    counts: np.ndarray  # of training rows
    #: Whether a line joins the intervals. If not, the parent takes no cell between.
    is_curve: bool

    @property
    def is_complete(self) -> bool:
        return not np.isnan(self.cells).any()

    def apply(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parent's cells `x`, moved to the nearest intervals; and the child's."""
        last = np.isfinite(self.lows).sum() - 1
        places = np.searchsorted(self.highs[:last] / 2 + self.lows[1 : last + 1] / 2, x)
        places[np.isinf(x)] = len(self.lows) - 1
        if self.is_curve:
            ends = np.concat([self.lows, self.highs]), np.tile(self.cells, 2)
            return x, np.where(np.isinf(x), self.cells[places], _line(*ends, x))
        return np.clip(x, self.lows[places], self.highs[places]), self.cells[places]

    def gives(self, wanted: np.ndarray) -> np.ndarray:
        """Whether it can give each of these cells of the child."""
        return np.isin(wanted, self.cells) | (self.is_curve & np.isfinite(wanted))

    def draw(self, wanted: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Cells of the parent that give those `wanted` of the child, or else NaN."""
        result, is_listed = np.full(len(wanted), np.nan), np.isin(wanted, self.cells)
        if self.is_curve:
            result = _line(self.cells, self.lows / 2 + self.highs / 2, wanted)
        order = np.argsort(self.cells)
        ends = np.cumulative_sum(self.counts[order], include_initial=True)
        first = np.searchsorted(self.cells[order], wanted[is_listed])
        last = np.searchsorted(self.cells[order], wanted[is_listed], "right")
        rows = generator.integers(ends[first], ends[last])
        places = order[np.searchsorted(ends, rows, "right") - 1]
        low, high = self.lows[places], self.highs[places]
        widths = np.subtract(high, low, out=np.zeros(len(low)), where=high > low)
        result[is_listed] = low + generator.random(len(low)) * widths
        return result


def _line(x: np.ndarray, y: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The broken line through the finite points (x, y), which goes on at both ends."""
    seen = np.isfinite(x) & np.isfinite(y)
    knots, firsts = np.unique(x[seen], return_index=True)
    line = make_interp_spline(knots, y[seen][firsts], k=1)
    return line(np.where(np.isinf(at), np.nan, at))


def find_lookups(
    training: Training, parents: list[int], children: list[int], is_known: bool = False
) -> list[Lookup]:
    """A parent for each of the `children` that has one.

    The child of a complete lookup is the parent of none. One that `is_known` needs no
    evidence.
    """
    cells, disguised, is_number, people = training
    ranks = np.stack([np.unique(x, return_inverse=True)[1] for x in cells.T], axis=1)
    sizes, found = ranks.max(axis=0) + 1, dict[int, Lookup]()
    least, free = EVIDENCE + 2 * math.log(cells.shape[1]), set(children)
    # Of two that determine each other the category stays, since bins could merge codes.
    for j in sorted(parents, key=lambda j: (-sizes[j], is_number[j])):
        if j in found and found[j].is_complete:
            continue
        free.discard(j)
        repeats = 2 * sizes[j] <= len(cells) or (is_known and not is_number[j])
        if not (repeats or is_number[j]):
            continue
        which = _followers(ranks, sizes, j, np.array(sorted(free), dtype=int), repeats)
        for k in which.tolist():
            x, y, are_numbers = cells[:, j], cells[:, k], is_number[[j, k]]
            ways = _lookups(x, y, are_numbers, repeats)
            highs = next(
                (own for evidence, own in ways if is_known or evidence > least), None
            )
            if highs is None:
                continue
            if parts := _shared(x, y, highs, disguised[:, j], are_numbers, people):
                found.pop(k, None)  # The order is that in which they are applied.
                found[k] = Lookup(j, k, *parts)
                free -= {k} if found[k].is_complete else set()
    return list(found.values())


def find_partial_lookups(training: Training, which: list[int]) -> list[Lookup]:
    """The same among the columns `which`, but only where both cells are observed."""
    found: dict[int, Lookup] = {}
    cells, seen = training.cells, np.isfinite(training.cells)
    probes = cells[:: len(cells) // N_PROBES + 1]
    sizes = {j: len(np.unique(cells[seen[:, j], j])) for j in which}
    order = sorted(which, key=lambda j: (-sizes[j], training.is_number[j]))
    for j, k in combinations(order, 2):
        both = seen[:, j] & seen[:, k]
        # A row that lacks the parent tells the model nothing of its child.
        if (
            {j, k} & found.keys()
            or both.all()
            or both.sum() <= MIN_COVERED_SHARE * seen[:, k].sum()
        ):
            continue
        x, y = probes[np.isfinite(probes[:, [j, k]]).all(axis=1)][:, [j, k]].T
        ahead = np.argsort(x)
        steps = np.diff(y[ahead])
        if steps[np.diff(x[ahead]) == 0].any():
            continue
        is_thin = 2 * sizes[j] > both.sum()
        if is_thin and min(np.sum(steps > 0), np.sum(steps < 0)) > MAX_TURNS:
            continue
        for lookup in find_lookups(training.take(np.flatnonzero(both)), [j], [k]):
            found[k] = lookup
    return list(found.values())


def _followers(
    ranks: np.ndarray, sizes: np.ndarray, j: int, which: np.ndarray, repeats: bool
) -> np.ndarray:
    """Those of the columns `which` that may be looked up from column j."""
    for rows in (ranks[:: len(ranks) // N_PROBES + 1], ranks):
        which = which[_may_follow(rows[:, j], rows[:, which], sizes[which], repeats)]
    return which


def _may_follow(
    x: np.ndarray, others: np.ndarray, sizes: np.ndarray, repeats: bool
) -> np.ndarray:
    """Which `others` are functions of `x`; and simple ones, unless its cells repeat."""
    order = np.argsort(x)
    steps = np.diff(others[order], axis=0)
    is_function = ~steps[np.diff(x[order]) == 0].any(axis=0)
    if repeats:
        return is_function
    ups, downs = np.sum(steps > 0, axis=0), np.sum(steps < 0, axis=0)
    # The step to the missing cells may go either way.
    is_monotone = np.minimum(ups, downs) <= 1
    return is_function & (is_monotone | (ups + downs <= np.minimum(sizes, len(x) / 2)))


def _lookups(
    x: np.ndarray, y: np.ndarray, are_numbers: np.ndarray, repeats: bool
) -> Iterator[tuple[float, np.ndarray]]:
    """Ways to cut `x` into intervals with one `y`: nats against chance, upper ends."""
    keys, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    cells, seen = y[firsts], np.isfinite(keys)
    is_new = np.append(True, (cells[1:] != cells[:-1]) | ~seen[1:])
    witnesses = y[np.isfinite(x)] if repeats else cells[seen]
    totals = np.unique(witnesses, return_counts=True)[1]
    if are_numbers[0] and np.sum(is_new & seen) == len(totals):
        # Each value of y has one stretch of x, which few orders of the rows would give.
        evidence = gammaln(totals.sum() + 1) - gammaln(totals + 1).sum()
        is_monotone = are_numbers[1] and _is_monotone(cells[is_new & seen])
        evidence -= math.log(2) if is_monotone else gammaln(len(totals) + 1)
        yield evidence, np.maximum.reduceat(keys, np.flatnonzero(is_new))
    if repeats:  # Each later row with a key has the same y as the first.
        kinds = np.unique(cells, return_inverse=True)[1]
        shares = np.bincount(kinds, counts)[kinds] / len(x)
        yield float((1 - counts) @ np.log(shares)), keys


def _is_monotone(y: np.ndarray) -> bool:
    return bool(np.all(y[1:] >= y[:-1]) or np.all(y[1:] <= y[:-1]))


def _shared(
    x: np.ndarray,
    y: np.ndarray,
    highs: np.ndarray,
    disguised: np.ndarray,
    are_numbers: np.ndarray,
    people: People,
) -> tuple[Any, ...] | None:
    """A `Lookup`'s table for the intervals with these `highs`, with nothing rare."""
    order = np.argsort(x, kind="stable")
    x, y, disguised, people = x[order], y[order], disguised[order], people.take(order)
    places = np.searchsorted(highs, x)
    is_common, seen = people.are_common(places), np.isfinite(x)
    # An interval's real ends may be rare, so disguised cells within it stand for them.
    is_inside = (x[np.searchsorted(places, places)] <= disguised) & (
        disguised <= highs[places]
    )
    entries = [
        (disguised[rows].min(), disguised[rows].max(), y[rows[0]], len(rows))
        for rows in _split(np.flatnonzero(is_common & is_inside), places)
    ]
    is_rare = ~is_common & seen
    is_curve = bool(
        are_numbers.all()
        and is_rare.any()
        and np.isfinite(y[seen]).all()
        and _is_monotone(y[seen])
    )
    if is_curve:
        for part in (x for run in runs(is_rare) for x in groups(people, run)):
            knot = rounded_mean(x[part])
            entries.append(
                (knot, knot, np.interp(knot, x[part], y[part]), len(x[part]))
            )
        if not (seen.all() or is_common[-1]):
            entries.append((np.inf, np.inf, np.inf, 1))
    if len({cell for low, _, cell, _ in entries if low < np.inf}) < 1 + is_curve:
        return None
    if not is_curve and people.take(np.flatnonzero(is_rare)).n_people() >= (
        people.min_count
    ):
        lows, ends = np.array(entries).T[:2]
        keys = np.unique(disguised[is_rare & np.isfinite(disguised)])
        is_new = np.searchsorted(lows, keys, "right") == np.searchsorted(ends, keys)
        entries += [(key, key, np.nan, 1) for key in keys[is_new]]
    lows, highs, cells, counts = np.array(sorted(entries)).T
    return lows.copy(), highs.copy(), cells.copy(), counts.astype(int), is_curve


def _split(rows: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
    """The `rows`, cut wherever their place changes."""
    return (
        np.split(rows, np.flatnonzero(np.diff(places[rows])) + 1) if len(rows) else []
    )
