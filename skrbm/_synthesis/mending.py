"""Moving drawn cells, in place, until orders and formulas hold. Given cells stay."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from skrbm._columns.grid import Grid
from skrbm._synthesis.formulas import Formula
from skrbm._synthesis.orders import Order, Tie
from skrbm._synthesis.schema import Schema

#: The rounds in which formulas that share columns take turns to move them.
N_ROUNDS = 30


@dataclass
class Ordering:
    """Keeps the `orders` among the cells that are seen."""

    orders: list[Order]
    is_seen: np.ndarray
    is_given: np.ndarray
    schema: Schema

    def settle(
        self, x: np.ndarray, bases: dict[int, int], ties: dict[Tie, np.ndarray]
    ) -> None:
        """Mirror cells that are too low, and keep the gaps and the rows' `ties`.

        The model blurs rows across the bound. To put them on it would pile them up.
        """
        drawn = x.copy()
        for j, least, spacing in self._bounds(x):
            if j in bases:
                move = x[:, bases[j]] - drawn[:, bases[j]]
                self._put(x, j, move != 0, x[:, j] + move)
            mirrored = np.maximum(2 * least - spacing - x[:, j], least)
            self._put(x, j, x[:, j] < least, mirrored)
            for tie in (own for own in ties if own.upper == j):
                rows = ties[tie] & self.is_seen[:, tie].all(axis=1)
                tie.put(x, rows, self.is_given, self.schema)

    def enforce(self, x: np.ndarray) -> None:
        """Raise each upper column as far as need be."""
        for j, least, _ in self._bounds(x):
            self._put(x, j, x[:, j] < least, least)

    def _bounds(self, x: np.ndarray) -> Iterator[tuple[int, np.ndarray, float]]:
        """Each upper column from the lowest on, its least cells, and its spacing."""
        lowers = defaultdict(list)
        for i, j, is_strict in self.orders:
            lowers[j].append((i, is_strict))
        for j in sorted(lowers, key=lambda j: len(lowers[j])):
            which, are_strict = map(np.array, zip(*lowers[j], strict=True))
            spacing = Grid(*self.schema.formats[j]["grid"]).spacing
            cells = x[:, which] + are_strict * spacing
            yield j, np.where(self.is_seen[:, which], cells, -np.inf).max(1), spacing

    def _put(self, x: np.ndarray, j: int, rows: np.ndarray, cells: np.ndarray) -> None:
        rows = rows & ~self.is_given[:, j]
        x[rows, j] = self.schema.clipped(j, self.schema.rounded(j, cells[rows]))


def balance(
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
    compute(dealt, formulas, is_given, schema)
    for j in children:
        is_dealt &= schema.clipped(j, dealt[:, j], "limits") == dealt[:, j]
    for j in read:
        cells = schema.rounded(j, np.where(is_dealt, dealt[:, j], moved[:, j]))
        x[:, j] = np.where(is_given[:, j], x[:, j], cells)


def compute(
    x: np.ndarray, formulas: list[Formula], is_given: np.ndarray, schema: Schema
) -> None:
    """Put each formula's result in its column, where it has one."""
    for formula in formulas:
        j, cells = formula.child, formula.value(x)
        rows = np.isfinite(cells) & ~is_given[:, j]
        x[rows, j] = schema.rounded(j, cells[rows])
