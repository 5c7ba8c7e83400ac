"""Moving drawn cells, in place, until orders and formulas hold. Given cells stay."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from skrbm._columns.grid import Grid
from skrbm._synthesis.formulas import Formula
from skrbm._synthesis.orders import Order, Tie
from skrbm._synthesis.schema import Schema

#: The rounds in which formulas that share columns take turns to move them.
N_ROUNDS = 30


@dataclass
class Ordering:
    """Keeps the `orders` among the cells that are seen, by moving the upper columns."""

    orders: list[Order]
    #: The lower column of each gap, by its upper one.
    bases: dict[int, int]
    #: The rows in which each tie holds.
    ties: dict[Tie, np.ndarray]
    is_seen: np.ndarray
    is_given: np.ndarray
    schema: Schema
    #: With −1, "upper" columns are those that must be under the others.
    sign: int = 1

    def only(self, is_kept: Callable[[int, int], bool]) -> "Ordering":
        """With the rules whose two columns pass that test."""
        orders = [x for x in self.orders if is_kept(x.lower, x.upper)]
        ties = {tie: rows for tie, rows in self.ties.items() if is_kept(*tie)}
        bases = {j: i for j, i in self.bases.items() if is_kept(i, j)}
        return replace(self, orders=orders, bases=bases, ties=ties)

    def downwards(self) -> "Ordering":
        """The same rules, kept by moving the lower columns."""
        orders = [Order(j, i, is_strict) for i, j, is_strict in self.orders]
        bases = {i: j for j, i in self.bases.items()}
        ties = {Tie(j, i): rows for (i, j), rows in self.ties.items()}
        return replace(self, orders=orders, bases=bases, ties=ties, sign=-1)

    def settle(self, x: np.ndarray, drawn: np.ndarray) -> None:
        """Mirror cells that are out of order, and keep the ties and the `drawn` gaps.

        The model blurs rows across the bound. To put them on it would pile them up.
        """
        for j, bound, spacing in self._bounds(x):
            if (i := self.bases.get(j)) is not None:
                self._put(x, j, (move := x[:, i] - drawn[:, i]) != 0, x[:, j] + move)
            excess = self.sign * (bound - x[:, j])
            mirrored = bound + self.sign * np.maximum(excess - spacing, 0)
            self._put(x, j, excess > 0, mirrored)
            for tie in (own for own in self.ties if own.upper == j):
                rows = self.ties[tie] & self.is_seen[:, tie].all(axis=1)
                tie.put(x, rows, self.is_given, self.schema)

    def enforce(self, x: np.ndarray) -> None:
        """Move each upper column as far as need be."""
        for j, bound, _ in self._bounds(x):
            self._put(x, j, self.sign * (bound - x[:, j]) > 0, bound)

    def _bounds(self, x: np.ndarray) -> Iterator[tuple[int, np.ndarray, float]]:
        """Each upper column from the lowest on, its cells' bounds, and its spacing."""
        lowers = defaultdict(list)
        for i, j, is_strict in self.orders:
            lowers[j].append((i, is_strict))
        for j in sorted(lowers, key=lambda j: len(lowers[j])):
            which, are_strict = map(np.array, zip(*lowers[j], strict=True))
            spacing = Grid(*self.schema.formats[j]["grid"]).spacing
            cells = self.sign * x[:, which] + are_strict * spacing
            cells[~self.is_seen[:, which]] = -np.inf
            yield j, self.sign * cells.max(axis=1), spacing

    def _put(self, x: np.ndarray, j: int, rows: np.ndarray, cells: np.ndarray) -> None:
        rows = rows & ~self.is_given[:, j]
        x[rows, j] = self.schema.clipped(j, self.schema.rounded(j, cells[rows]))


def mend(x: np.ndarray, formulas: list[Formula], ordering: Ordering) -> None:
    """The `formulas` come first, and the columns that are in none give way to them."""
    drawn, is_given, schema = x.copy(), ordering.is_given.copy(), ordering.schema
    read = {j for formula in formulas for j in formula.columns}
    fixed = read | {formula.child for formula in formulas}
    read -= {formula.child for formula in formulas}
    for tie, rows in ordering.ties.items():  # A cell tied to a given one is given too.
        rows = rows & is_given[:, tie].any(1) & ordering.is_seen[:, tie].all(1)
        tie.put(x, rows, is_given, schema)
        is_given[:, tie] |= (rows & (tie.of(x) == 1))[:, None]
    inner = ordering.only(lambda i, j: {i, j} <= read)
    _balance(x, formulas, is_given, schema, inner.enforce)
    inner.enforce(x)
    _compute(x, formulas, is_given, schema)
    ordering.only(lambda i, j: i not in fixed and j in fixed).downwards().settle(
        x, drawn
    )
    outer = ordering.only(lambda _, j: j not in fixed)
    outer.settle(x, drawn)
    outer.enforce(x)


def _balance(
    x: np.ndarray,
    formulas: list[Formula],
    is_given: np.ndarray,
    schema: Schema,
    keep_orders: Callable[[np.ndarray], None],
) -> None:
    """Move the columns that the `formulas` read towards the cells that those give.

    Such moves would thin a long tail. So after each round, a column has its drawn cells
    dealt out anew, in the order of the moved ones. The last deal counts where it keeps
    the results in range.
    """
    read = sorted({j for formula in formulas for j in formula.columns})
    children = [formula.child for formula in formulas]
    is_dealt, dealt = ~is_given[:, read + children].any(axis=1), x.copy()
    rows = np.flatnonzero(is_dealt)
    for _ in range(N_ROUNDS if formulas else 0):
        moved = dealt.copy()
        for formula in formulas:
            which = [formula.child, *formula.columns]
            for j, own in zip(which, formula.balanced(moved, is_given).T, strict=True):
                moved[:, j] = np.where(is_given[:, j], x[:, j], schema.clipped(j, own))
        keep_orders(moved)
        dealt = moved.copy()
        for j in read + children:
            dealt[rows[np.argsort(moved[rows, j])], j] = np.sort(x[rows, j])
    _compute(dealt, formulas, is_given, schema)
    for j in children:
        is_dealt &= schema.clipped(j, dealt[:, j], "limits") == dealt[:, j]
    for j in read:
        cells = schema.rounded(j, np.where(is_dealt, dealt[:, j], moved[:, j]))
        x[:, j] = np.where(is_given[:, j], x[:, j], cells)


def _compute(
    x: np.ndarray, formulas: list[Formula], is_given: np.ndarray, schema: Schema
) -> None:
    """Put each formula's result in its column, where it has one."""
    for formula in formulas:
        j, cells = formula.child, formula.value(x)
        rows = np.isfinite(cells) & ~is_given[:, j]
        x[rows, j] = schema.rounded(j, cells[rows])
