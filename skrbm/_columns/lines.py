"""A table's lines: the normal model of its columns' `Curves`.

It is exact where an RBM is weakest, on columns that follow each other closely. The
imputer and the detector each hold one beside their RBM. Its prior is the one
that best fills the cells of held-out rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skrbm._arrays import HOST, Array, gather_rows
from skrbm._columns.curves import N_CURVES, Curves
from skrbm._columns.kinds import CATEGORICAL, CUSTOM
from skrbm._inference.normal import Normal
from skrbm._inference.shrinkage import RidgeSearch
from skrbm._models.layer import slices
from skrbm._rows import Rows

#: A wider table is cut into groups of columns, which keeps the cost linear.
MAX_UNITS = 512
#: Rows are skipped evenly, so that at most this many cells are learnt from.
MAX_CELLS = 2**18
#: The most rounds of EM.
MAX_ROUNDS = 60
#: EM ends once a round moves the means by under this, in standard deviations.
TOLERANCE = 3e-4
#: A held-out row is tried this many times, each with another share of its cells hidden.
N_TRIALS = 8
#: The most held-out rows that are tried.
MAX_TRIED_ROWS = 400


def trials(values: Array, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Copies of some `rows`; those with cells hidden; and each hidden cell's weight."""
    x, rows = thinned(values, rows.select(rows.thinned(MAX_TRIED_ROWS)))
    n_trials = min(N_TRIALS, x.shape[1])
    turns = np.random.default_rng(0).random(x.shape).argsort(axis=1) % n_trials
    hidden = np.concat([(turns == k) & ~np.isnan(x) for k in range(n_trials)])
    copies, weights = (
        np.tile(x, (n_trials, 1)),
        np.tile(rows.scaled_weights(), n_trials),
    )
    return copies, np.where(hidden, np.nan, copies), weights[:, None] * hidden


@dataclass
class Lines:
    """A stored model holds the fields, so `Curves` and `Normal` are plain tuples."""

    curves: list[tuple[Any, ...]]
    #: One for each group of neighbouring columns.
    normals: list[tuple[Any, ...]]
    #: For each of those, what is added to each unit's variance.
    ridges: list[np.ndarray]

    def __post_init__(self) -> None:
        self.columns = [Curves(*own) for own in self.curves]
        self.units = slices(own.n_units for own in self.columns)
        self.numbers = [j for j, x in enumerate(self.columns) if not x.is_category]
        #: The unit of each number's standard score.
        self.scores = np.array([self.units[j].start for j in self.numbers], int)
        self._normals = [Normal(*own) for own in self.normals]
        self._groups = slices(len(own.mean) for own in self._normals)

    @classmethod
    def blank(cls, values: Array, kinds: list[str], rows: Rows) -> Self:
        """With these `rows`' curves, and columns that are independent."""
        x, rows = thinned(values, rows)
        n_units = int(np.clip(MAX_UNITS // x.shape[1], 1, N_CURVES))
        columns, sizes = [], [0]
        for cells, kind in zip(x.T, kinds, strict=True):
            # A user's own unit type has states that only the RBM can give.
            seen = ~np.isnan(cells) & (kind != CUSTOM)
            own, counts, weights = cells[seen], rows.counts[seen], rows.weights[seen]
            columns.append(
                Curves.of_category(own, weights)
                if kind in (CATEGORICAL, CUSTOM)
                else Curves.of_number(own, counts, weights, n_units)
            )
        total = sum(own.n_units for own in columns)
        for own in columns:
            if own.n_units and sizes[-1] >= total / np.ceil(total / MAX_UNITS):
                sizes.append(0)
            sizes[-1] += own.n_units
        normals = [(np.zeros(n), np.eye(n)) for n in sizes]
        return cls([*map(tuple, columns)], normals, [*map(np.ones, sizes)])

    def tuned(
        self, values: Array, rows: Rows, held_out: Rows, is_wary: bool = False
    ) -> Self:
        """Roughly fitted to `rows`, under the ridges that suit those `held_out`.

        Those rows cannot show what a prior does to cells far from all observed ones. A
        fit that `is_wary` of that shrinks no slope for nothing, and seldom bends.
        """
        (x, rows), (copies, given, hidden) = (
            thinned(values, rows),
            trials(values, held_out),
        )
        states, given, truth = map(self.states, (x, given, copies))
        weights, found = np.zeros(truth.shape), []
        weights[:, self.scores] = hidden[:, self.numbers]
        for own, normal in self._each():
            units = (self.units[j] for j in self.numbers)
            numbers = [
                _within(x, own) for x in units if own.start <= x.start < own.stop
            ]
            parts = (x[:, own] for x in (states, given, truth, weights))
            found.append(RidgeSearch(rows, *parts).best(normal, numbers, is_wary))
        return type(self)(
            self.curves, [tuple(x.normal) for x in found], [x.ridges for x in found]
        )

    def fitted(self, values: Array, rows: Rows) -> Self:
        """At the end of EM on these `rows`."""
        x, rows = thinned(values, rows)
        states, shares, found = self.states(x), rows.weights / rows.weights.sum(), []
        for (own, normal), ridges in zip(self._each(), self.ridges, strict=True):
            for _ in range(MAX_ROUNDS):
                old, normal = normal, normal.improved(states[:, own], shares, ridges)
                if np.abs(normal.mean - old.mean).max(initial=0) < TOLERANCE:
                    break
            found.append(tuple(normal))
        return type(self)(self.curves, found, self.ridges)

    def n_cells(self, values: Array, rows: Rows) -> np.ndarray:
        """How many of each number's cells a fit to these `rows` learns from."""
        x, rows = thinned(values, rows)
        return rows.counts @ ~np.isnan(x[:, self.numbers])

    def states(self, x: np.ndarray) -> np.ndarray:
        return np.hstack([f(own) for f, own in zip(self.columns, x.T, strict=True)])

    def scores_of(self, x: np.ndarray) -> np.ndarray:
        """The standard scores of the numbers in the rows `x`."""
        return self.states(x)[:, self.scores]

    def completed(
        self, x: np.ndarray, generator: np.random.Generator | None = None
    ) -> np.ndarray:
        """The states of the rows `x`, with missing ones at their means, or drawn."""
        states = self.states(x)
        for own, normal in self._each():
            given = states[:, own]
            given[:] = (
                normal.draws(given, generator) if generator else normal.means(given)
            )
        return states

    def errors(self, states: np.ndarray, j: int) -> tuple[np.ndarray, np.ndarray]:
        """`Normal.errors` of column j."""
        units = self.units[j]
        own, normal = next(pair for pair in self._each() if units.stop <= pair[0].stop)
        return normal.errors(states[:, own], _within(units, own))

    def doubts(self, j: int) -> np.ndarray:
        """The variances of column j's states given the others, less the ridges."""
        variances = self.errors(np.zeros((0, self.units[-1].stop)), j)[1].diagonal()
        return (variances - np.concat(self.ridges)[self.units[j]]).clip(0)

    def _each(self) -> Iterator[tuple[slice, Normal]]:
        return zip(self._groups, self._normals, strict=True)


def _within(inner: slice, outer: slice) -> slice:
    return slice(inner.start - outer.start, inner.stop - outer.start)


def thinned(values: Array, rows: Rows) -> tuple[np.ndarray, Rows]:
    """As many of these `rows` as are worth their cost, and first their values."""
    rows = rows.select(rows.thinned(max(MAX_CELLS // values.shape[1], 2 * MAX_UNITS)))
    # A column's scale would come from one row, if that had all the weight.
    weights = np.maximum(rows.weights / rows.weights.max(), 1e-6)
    return gather_rows(values, rows.indices, HOST), replace(rows, weights=weights)
