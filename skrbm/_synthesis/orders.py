"""Pairs of columns that are always in order, such as a start and an end."""

import math
from typing import NamedTuple

import numpy as np

from skrbm._columns.grid import Grid
from skrbm._synthesis.agreement import EVIDENCE
from skrbm._synthesis.blurring import blur
from skrbm._synthesis.lookups import MIN_COVERED_SHARE, N_PROBES, Training
from skrbm._synthesis.schema import Schema

#: A column is drawn as another plus a difference, if the difference's spread is under
#: this share of the column's. Bins could not resolve so close a relation.
MAX_GAP_SPREAD = 0.25
#: A column is not drawn in that way if one value has more than this share of its cells.
MAX_TIED_SHARE = 0.05
#: The quantiles that are kept of such a difference.
N_QUANTILES = 64


class Order(NamedTuple):
    """Where both are observed, one column's cell is under the other's, or equal."""

    lower: int
    upper: int
    is_strict: bool

    def holds(self, cells: np.ndarray) -> np.ndarray:
        a, b = cells[:, self.lower], cells[:, self.upper]
        return np.isinf(a) | (a < b if self.is_strict else a <= b)


class Gap(NamedTuple):
    """The `upper` column is modelled as what it adds to the `lower` one."""

    lower: int
    upper: int
    decimals: int | None
    quantiles: np.ndarray

    def of(self, cells: np.ndarray) -> np.ndarray:
        a, b = cells[:, self.lower], cells[:, self.upper]
        gaps = b - np.where(np.isinf(a), np.nan, a)
        return gaps if self.decimals is None else gaps.round(self.decimals)


class Tie(NamedTuple):
    """The model has a bit for whether these are equal, which bins could not keep."""

    lower: int
    upper: int

    def of(self, cells: np.ndarray) -> np.ndarray:
        a, b = cells[:, self.lower], cells[:, self.upper]
        return np.where(np.isfinite(a + b), a == b, np.nan)

    def put(
        self, x: np.ndarray, is_on: np.ndarray, is_given: np.ndarray, schema: Schema
    ) -> None:
        """Make them equal in those rows, by moving the upper one unless it is given."""
        for i, j in (self, reversed(self)):
            cells = schema.rounded(j, x[:, i])
            rows = is_on & ~is_given[:, j] & (schema.clipped(j, cells) == cells)
            x[rows, j] = cells[rows]
            is_on = is_on & (rows | is_given[:, j])


def find_ties(training: Training, orders: list[Order], gaps: list[Gap]) -> list[Tie]:
    """The pairs that are often equal, in rows where no gap or commoner tie says so."""
    cells, found = training.cells, []
    equal = {Tie(i, j): Tie(i, j).of(cells) == 1 for i, j, _ in orders}
    is_open = np.ones(cells.shape, dtype=bool)
    for gap in gaps:
        is_open[:, gap.upper] = gap.of(cells) != 0
    for tie in sorted(equal, key=lambda tie: -equal[tie].sum()):
        rows = np.flatnonzero(np.isfinite(cells[:, tie]).all(axis=1))
        a, b = cells[rows][:, tie].T
        # A value that is common enough for a bin of its own needs no help.
        _, inverse, counts = np.unique(b, return_inverse=True, return_counts=True)
        own = rows[(a == b) & (counts[inverse] <= MAX_TIED_SHARE * len(b))]
        people = training.people.take(own := own[is_open[own, tie.upper]])
        # Nor does a difference of zero that is no commoner than some other.
        _, others = np.unique((b - a)[a != b].astype("f"), return_counts=True)
        if len(own) > others.max(initial=0) and people.n_people() >= people.min_count:
            is_open[own, tie.upper] = False
            found.append(tie)
    return found


def find_orders(cells: np.ndarray, numbers: list[int]) -> list[Order]:
    """Among the columns `numbers`, those that chance would not keep."""
    x = np.where(np.isinf(cells), np.nan, cells)
    lows, highs = np.fmin.reduce(x), np.fmax.reduce(x)
    probes, found = x[:: len(x) // N_PROBES + 1], []
    for i in numbers:
        which = np.array([j for j in numbers if j != i and lows[j] <= highs[i]], int)
        for rows in (probes, x):
            which = which[~np.any(rows[:, [i]] > rows[:, which], axis=0)]
        for j in which.tolist():
            both = ~np.isnan(x[:, i] + x[:, j])
            if both.any():
                a, b = x[both, i], np.sort(x[both, j])
                is_strict = bool(np.all(a < x[both, j]))
                # In how many rows independent columns would break it.
                broken = np.searchsorted(b, a, "right" if is_strict else "left").mean()
                if broken > EVIDENCE + 2 * math.log(len(numbers)):
                    found.append(Order(i, j, is_strict))
    return found


def find_gaps(training: Training, orders: list[Order], numbers: list[int]) -> list[Gap]:
    """For each of the `numbers` that closely follows others, one; bases first."""
    cells, best = training.cells, dict[int, tuple[bool, float, int]]()
    seen = np.isfinite(cells)
    for i, j, _ in orders:
        a, b = cells[:, [i, j]][seen[:, i] & seen[:, j]].T
        if (
            {i, j} <= set(numbers)
            and any(a != b)
            and np.unique(b, return_counts=True)[1].max() <= MAX_TIED_SHARE * len(b)
        ):
            spread, whole = np.ptp(np.quantile([b - a, b], [0.1, 0.9], axis=1), axis=0)
            if spread < MAX_GAP_SPREAD * whole:
                # A base that is often missing serves only if there is no other.
                own = len(b) <= MIN_COVERED_SHARE * seen[:, j].sum(), spread, i
                best[j] = min(best.get(j, own), own)
    waiting, ordered = {}, []
    for j, (*_, i) in best.items():
        rows = np.flatnonzero(seen[:, i] & seen[:, j])
        gap = Gap(i, j, Grid.of(np.unique(cells[:, [i, j]][rows])).decimals, rows[:0])
        if np.isfinite(
            gaps := blur(gap.of(cells)[rows], training.people.take(rows))
        ).all():
            levels = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
            waiting[j] = gap._replace(
                quantiles=np.quantile(gaps, levels, method="nearest")
            )
    while ready := [j for j, gap in waiting.items() if gap.lower not in waiting]:
        ordered += [waiting.pop(j) for j in ready]
    return ordered
