"""Moving drawn cells, in place, until orders and formulas hold. Given cells stay."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from skrbm._columns.grid import Grid
from skrbm._synthesis.formulas import Formula
from skrbm._synthesis.orders import Order
from skrbm._synthesis.schema import Schema

#: The rounds in which formulas that share columns take turns to move them.
N_ROUNDS = 30


def mend_orders(
    x: np.ndarray,
    orders: list[Order],
    is_seen: np.ndarray,
    is_given: np.ndarray,
    schema: Schema,
) -> None:
    """Raise each upper column as far as need be, from the lowest on."""
    lowers = defaultdict(list)
    for i, j, is_strict in orders:
        lowers[j].append((i, is_strict * Grid(*schema.formats[j]["grid"]).spacing))
    for j in sorted(lowers, key=lambda j: len(lowers[j])):
        which, steps = map(list, zip(*lowers[j], strict=True))
        least = np.where(is_seen[:, which], x[:, which] + steps, -np.inf).max(axis=1)
        rows = (x[:, j] < least) & ~is_given[:, j]
        x[rows, j] = schema.clipped(j, schema.rounded(j, least[rows]))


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
