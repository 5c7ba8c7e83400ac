"""From cells to what the RBM models, and back under the table's exact rules.

A column can have a *mark* after the table's own columns: a bit that says whether it is
observed. Its missing cells are then NaN to the RBM, which draws them unseen. Numbers
need that, as do categories whose gaps take part in a rule. Any other missing category
is one more category. The RBM gets every column and mark that is not always looked
up, and then a bit for each `Tie`. Of the training rows it gets only disguised cells.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skrbm._columns.kinds import BERNOULLI, CATEGORICAL
from skrbm._synthesis.blurring import blur
from skrbm._synthesis.declared import Declared
from skrbm._synthesis.dummies import Dummies
from skrbm._synthesis.formulas import Formula
from skrbm._synthesis.lookups import (
    Lookup,
    Training,
)
from skrbm._synthesis.mending import Ordering, mend
from skrbm._synthesis.orders import Gap, Order, Tie
from skrbm._synthesis.schema import Schema

#: What the RBM gets for a missing category.
MISSING = -2
#: A condition on a formula's column is met exactly, unless the others' rounding is this
#: many times coarser.
MAX_COARSENESS = 20


@dataclass
class Rules:
    """A stored model holds the fields, so each rule is kept as a plain tuple."""

    #: The columns that have a mark, and the kind of each column and mark.
    marked: list[int]
    kinds: list[Any]
    #: Those in which a missing cell is a value, and those that hold where none is.
    lookups: list[tuple[Any, ...]]
    partial_lookups: list[tuple[Any, ...]]
    orders: list[tuple[Any, ...]]
    gaps: list[tuple[Any, ...]]
    formulas: list[tuple[Any, ...]]
    dummies: list[tuple[Any, ...]]
    ties: list[tuple[Any, ...]]

    def __post_init__(self) -> None:
        self.n_columns = len(self.kinds) - len(self.marked)
        self._lookups = [Lookup(*own) for own in self.lookups]
        self._partial = [Lookup(*own) for own in self.partial_lookups]
        self._gaps = [Gap(*own) for own in self.gaps]
        self._formulas = [Formula(*own) for own in self.formulas]
        self._dummies = [Dummies(*own) for own in self.dummies]
        self._ties = [Tie(*own) for own in self.ties]
        self.parents = {x.child: x.parent for x in self._lookups + self._partial}
        settled = {x.child for x in self._lookups + self._partial if x.is_complete}
        settled |= {j for group in self._dummies for j in group.columns[1:]}
        self.modelled = [j for j in range(len(self.kinds)) if j not in settled]
        self._is_category = np.array([x == CATEGORICAL for x in self.kinds])
        self._takes_missing = self._is_category.copy()
        self._takes_missing[self.marked] = False

    def visible_types(self) -> dict[int, Any]:
        groups = dict.fromkeys((x.columns[0] for x in self._dummies), CATEGORICAL)
        kinds = [groups.get(j, self.kinds[j]) for j in self.modelled]
        return dict(enumerate(kinds + [BERNOULLI] * len(self.ties)))

    def within(self, columns: list[int]) -> np.ndarray:
        """Which of the RBM's columns tell only of these `columns` of the table."""
        owners = np.array([*range(self.n_columns), *self.marked])[self.modelled]
        are_tied = [set(tie) <= set(columns) for tie in self.ties]
        return np.array([*np.isin(owners, columns), *are_tied])

    def declared(self, n_columns: int) -> Declared:
        """Those between the user's own columns, which come first."""
        orders = [Order(*own) for own in self.orders]
        lookups = {j: i for j, i in self.parents.items() if max(i, j) < n_columns}
        return Declared(False, lookups, orders, self._dummies, self._formulas)

    def training_rows(self, training: Training) -> np.ndarray:
        """The RBM's rows. Disguising both of its columns would widen a narrow gap."""
        rows = self.encode(training.disguised)
        for k, tie in enumerate(self._ties, len(self.modelled)):
            rows[:, k] = tie.of(training.cells)
        # An upper cell with no lower one is learnt through a hidden one.
        cells, disguised = training.cells.copy(), training.disguised.copy()
        for gap in reversed(self._gaps):
            i, j, _, quantiles = gap
            gaps = blur(gap.of(cells), training.people)
            rows[:, self.modelled.index(j)] = np.where(gaps < np.inf, gaps, np.nan)
            alone = np.isinf(cells[:, i]) & np.isfinite(cells[:, j])
            for x in (cells, disguised):
                x[alone, i] = x[alone, j] - np.median(quantiles)
            rows[alone, self.modelled.index(i)] = disguised[alone, i]
        return rows

    def encode(
        self, cells: np.ndarray, generator: np.random.Generator | None = None
    ) -> np.ndarray:
        """The RBM's rows. A `generator` draws what conditions on `derived` imply."""
        x = np.hstack([cells, np.full((len(cells), len(self.marked)), np.nan)])
        for lookup in [*self._lookups, None]:
            own = x[:, self.marked]
            x[:, self.n_columns :] = np.where(
                np.isnan(own), x[:, self.n_columns :], own < np.inf
            )
            if generator and lookup and _implies(x, lookup.child, lookup.parent):
                x[:, lookup.parent] = lookup.draw(x[:, lookup.child], generator)
        if generator:
            for lookup in self._partial:
                rows = np.isfinite(x[:, lookup.child]) & lookup.gives(
                    x[:, lookup.child]
                )
                rows &= ~np.isfinite(x[:, lookup.parent])
                x[rows, lookup.parent] = lookup.draw(x[rows, lookup.child], generator)
        ties = [tie.of(x) for tie in self._ties]
        for gap in reversed(self._gaps):
            if generator and _implies(x, gap.upper, gap.lower):
                drawn = generator.choice(gap.quantiles, len(x))
                upper = x[:, gap.upper]
                x[:, gap.lower] = np.where(np.isinf(upper), np.nan, upper - drawn)
            x[:, gap.upper] = gap.of(x)
        for group in self._dummies:
            x[:, group.columns[0]] = group.codes(x)
        x = np.where(np.isinf(x), np.where(self._takes_missing, MISSING, np.nan), x)
        return np.column_stack([x[:, self.modelled], *ties])

    def derived(self) -> list[int]:
        """The columns whose conditions the RBM cannot take as they are."""
        owners = [*range(self.n_columns), *self.marked]
        return [owners[j] for j in self.parents] + [gap.upper for gap in self._gaps]

    def refuse_unseen(self, wanted: np.ndarray, schema: Schema) -> None:
        """The two columns of a lookup can take none but the values that it has."""
        for lookup in self._lookups + self._partial:
            if (j := lookup.child) < self.n_columns and lookup.is_complete:
                x, y = wanted[:, i := lookup.parent], wanted[:, j]
                schema.refuse_unseen(j, ~np.isfinite(y) | lookup.gives(y), i)
                has_intervals = np.any(lookup.lows < lookup.highs)
                is_free = ~np.isfinite(x) | self._is_category[i] | has_intervals
                schema.refuse_unseen(i, is_free | (lookup.apply(x)[0] == x), j)

    def decode(
        self, rows: np.ndarray, wanted: np.ndarray, schema: Schema
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The cells of the RBM's `rows`, with those `wanted`; and where rules hold."""
        x, n = np.zeros((len(rows), len(self.kinds))), self.n_columns
        x[:, self.modelled], holds = rows[:, : len(self.modelled)], {}
        x[self._takes_missing & (x == MISSING)] = np.inf
        for group in self._dummies:
            x[:, group.columns] = bits = group.bits(x)
            # The RBM is told which dummy is on, but not which ones are off.
            name = schema.names[group.columns[0]]
            rule = f"the rule that {name!r} is one of some dummies"
            holds[rule] = ~np.any(wanted[:, group.columns] == ~bits, axis=1)
        self._derive(x, wanted, schema, rows[:, len(self.modelled) :] > 0)
        # The marks' lookups come last, and the others may need their result.
        for lookup in [*reversed(self._lookups), None]:
            if lookup is None or lookup.child < n:
                for mark, j in enumerate(self.marked, n):
                    x[:, j] = np.where(x[:, mark] > 0, x[:, j], np.inf)
            if lookup is not None:
                i, j = lookup.parent, lookup.child
                x[:, i], x[:, j] = _look_up(lookup, x, schema)
            x[:, :n] = np.where(np.isnan(wanted), x[:, :n], wanted)
        for lookup in self._partial:  # Only an observed child holds its parent.
            i, j = lookup.parent, lookup.child
            rows = np.isfinite(x[:, [i, j]]).all(axis=1) & np.isnan(wanted[:, i])
            x[rows, i] = lookup.apply(x[rows, i])[0]
        x[:, n:] = np.isfinite(x[:, self.marked])
        return x[:, :n], holds | self._check(x, wanted, schema)

    def _derive(
        self, x: np.ndarray, wanted: np.ndarray, schema: Schema, are_tied: np.ndarray
    ) -> None:
        """Write what needs cells before marks hide them."""
        bases, is_given = {x.upper: x.lower for x in self._gaps}, np.isfinite(wanted)

        def put(j: int, cells: np.ndarray) -> None:
            x[:, j] = np.where(is_given[:, j], wanted[:, j], cells)

        is_seen = np.ones(x.shape, dtype=bool)
        is_seen[:, self.marked] = x[:, self.n_columns :] > 0
        plain = (j for j in range(self.n_columns) if j not in bases)
        for j in [*plain, *bases]:
            cells = x[:, j] + (x[:, bases[j]] if j in bases else 0)
            if not self._is_category[j]:
                # A condition on a base may lie beyond the range of the drawn rows,
                # and so may a hidden base.
                is_excused = is_given[:, bases.get(j, j)]
                is_excused = is_excused | (~is_seen[:, j] & (j in bases.values()))
                cells = schema.rounded(j, cells)
                cells = np.where(is_excused, cells, schema.clipped(j, cells))
            put(j, cells)
        orders = [Order(*x) for x in self.orders if not self.parents.keys() & x[:2]]
        ties = dict(zip(self._ties, are_tied.T, strict=True))
        mend(
            x, self._formulas, Ordering(orders, bases, ties, is_seen, is_given, schema)
        )
        for lookup in self._partial:
            i, (parent, cells) = lookup.parent, _look_up(lookup, x, schema)
            if self._is_category[i]:  # One that it lacks never had an observed child.
                cells = np.where(parent == x[:, i], cells, np.inf)
            put(lookup.child, cells)

    def _check(
        self, x: np.ndarray, wanted: np.ndarray, schema: Schema
    ) -> dict[str, np.ndarray]:
        """Where each rule holds, by its description."""
        names = [*schema.names, *(schema.names[j] for j in self.marked)]
        holds: dict[str, np.ndarray] = {}
        for k, lookup in enumerate(self._lookups + self._partial):
            i, j = lookup.parent, lookup.child
            is_excused = np.isinf(x[:, [i, j]]).any(axis=1) & (k >= len(self._lookups))
            rule = f"the rule that {names[i]!r} settles {names[j]!r}"
            if lookup.is_curve:  # It goes on for ever, but its child does not.
                is_excused |= np.isfinite(wanted[:, [i, j]]).any(axis=1)
                is_right = schema.clipped(j, x[:, j], "limits") == x[:, j]
            else:
                is_right = _look_up(lookup, x, schema)[1] == x[:, j]
            holds[rule] = (is_excused | is_right) & holds.get(rule, True)
        for formula in self._formulas:
            j = formula.child
            # Rounded columns can seldom give a much finer cell that is asked for.
            own, every = formula.slacks(x, steps := schema.steps())
            is_strict = np.isnan(wanted[:, j]) | (every < MAX_COARSENESS * own)
            is_right = ~formula.is_broken(x, steps, is_strict)
            is_right &= schema.clipped(j, x[:, j], "limits") == x[:, j]
            holds[f"the formula for {names[j]!r}"] = is_right
        for i, j, is_strict in self.orders:
            rule = f"the rule that {names[i]!r} is under {names[j]!r}"
            holds[rule] = Order(i, j, is_strict).holds(x)
        return holds


def _look_up(
    lookup: Lookup, x: np.ndarray, schema: Schema
) -> tuple[np.ndarray, np.ndarray]:
    """The parent's and the child's cells in the rows `x`, once the lookup holds."""
    parent, cells = lookup.apply(x[:, lookup.parent])
    if lookup.is_curve:
        cells = schema.rounded(lookup.child, cells)
    return parent, np.where(np.isnan(cells), x[:, lookup.child], cells)


def _implies(x: np.ndarray, given: int, free: int) -> bool:
    """Whether a condition on one column has yet to be passed on to the other."""
    return not np.isnan(x[:, given]).any() and bool(np.isnan(x[:, free]).all())
