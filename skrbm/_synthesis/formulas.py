"""A column that is a sum or a product of others, such as a total or a ratio.

The RBM draws it like any other, so that conditions on it are followed. The drawn
cells are then moved until the formula holds.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from skrbm._synthesis.agreement import EVIDENCE
from skrbm._synthesis.lookups import MIN_COVERED_SHARE, N_PROBES, Training

#: The most columns that a formula is searched among, beside its own.
MAX_TERMS = 32
#: The relative error that is put down to floats, which may have single precision.
ROUNDING = 5e-7
#: Up to this share of the rows may break a formula, as typos do.
MAX_BROKEN_SHARE = 0.02
#: No more rows than this may, since more could be a real exception.
MAX_TYPOS = 4
#: How often that share of the rows is left out of the search for one.
N_TRIMS = 3
#: A column is fine if its standard deviation is this many of its last decimal place.
MIN_FINENESS = 10


class Formula(NamedTuple):
    """child = constant + Σ weight · column, or constant · Π column^weight."""

    is_product: bool
    child: int
    columns: list[int]
    weights: list[float]
    constant: float
    #: The standard deviations of the child and the columns, or of their logarithms.
    spreads: tuple[float, ...] = ()

    def value(self, x: np.ndarray) -> np.ndarray:
        """What it makes of the child in the rows `x`; not finite if a cell is not."""
        cells = np.where(np.isinf(own := x[:, self.columns]), np.nan, own)
        with np.errstate(all="ignore"):
            if self.is_product:
                return self.constant * np.prod(cells**self.weights, axis=1)
            return self.constant + cells @ self.weights

    def with_spreads(self, cells: np.ndarray, is_movable: np.ndarray) -> "Formula":
        which = [self.child, *self.columns]
        with np.errstate(all="ignore"):
            x = np.log(np.abs(cells[:, which])) if self.is_product else cells[:, which]
            spreads = np.ma.masked_invalid(x).std(axis=0).filled(0)
        return self._replace(spreads=tuple((spreads * is_movable[which]).tolist()))

    def balanced(self, x: np.ndarray, is_given: np.ndarray) -> np.ndarray:
        """The child's and the columns' cells, after the least moves that make it hold.

        A move is measured by its column's spread, so a narrow ratio of two wide columns
        keeps its shape. A zero stays.
        """
        cells = x[:, which := [self.child, *self.columns]]
        with np.errstate(all="ignore"):
            value, weights = self.value(x), np.array([-1, *self.weights])
            errors = (
                np.log(value / cells[:, 0]) if self.is_product else value - cells[:, 0]
            )
            shares = (
                weights * np.square(self.spreads) * (~is_given[:, which] & (cells != 0))
            )
            moves = -(errors / (shares @ weights))[:, None] * shares
            moved = cells * np.exp(moves) if self.is_product else cells + moves
        return np.where(np.isfinite(moved), moved, cells)

    def forms(self, children: set[int]) -> Iterator["Formula"]:
        """Itself, and the same relation solved for others of these `children`."""
        yield self
        terms = dict(zip(self.columns, self.weights, strict=True)) | {self.child: -1.0}
        for j in (j for j in self.columns if j in children and abs(terms[j]) == 1):
            own, columns = -terms[j], [k for k in terms if k != j]
            constant = self.constant**own if self.is_product else self.constant * own
            weights = [terms[k] * own for k in columns]
            yield Formula(self.is_product, j, columns, weights, _rounded(constant, 8))

    def slacks(self, x: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """What rounding to the columns' `steps` explains: of the child, and of all."""
        value, child, cells = self.value(x), x[:, self.child], x[:, self.columns]
        with np.errstate(all="ignore"):
            slopes = np.abs(
                self.weights
                * (value[:, None] / cells if self.is_product else np.ones(cells.shape))
            )
            sizes = np.where(steps[self.columns] > 0, 1e-8, 1) * np.abs(cells)
            own = np.nansum(slopes * ROUNDING * sizes, axis=1)
            own += 0.5001 * steps[self.child] or ROUNDING * np.abs(child)
            return np.array(
                [own, own + np.nansum(slopes * steps[self.columns] / 2, axis=1)]
            )

    def is_broken(
        self, x: np.ndarray, steps: np.ndarray, is_strict: Any = True
    ) -> np.ndarray:
        """Where it is off by more than its first slack, or else its second."""
        with np.errstate(all="ignore"):
            errors = np.abs(self.value(x) - x[:, self.child])
            return np.isfinite(errors) & (
                errors > np.where(is_strict, *self.slacks(x, steps))
            )


def find_formulas(
    training: Training, steps: np.ndarray, numbers: list[int], children: list[int]
) -> list[Formula]:
    """Among the columns `numbers`, in an order in which they can be computed.

    A column is regressed only on those with fewer values, so each is found once.
    """
    x, found = np.where(np.isinf(training.cells), np.nan, training.cells), []
    sizes = {j: len(np.unique(x[:, j])) for j in numbers}
    order = sorted(numbers, key=lambda j: (j in children, sizes[j]))
    probes, unused = x[:: len(x) // (4 * N_PROBES) + 1], set(children)
    logs = np.log(np.where(probes != 0, np.abs(probes), np.nan))
    for place, j in enumerate(order):
        if j not in children or sizes[j] < 3:
            continue
        tried = (
            [x for x in formula.forms(unused) if _is_real(x, training, steps, place)]
            for is_product, y in ((False, probes), (True, logs))
            for formula in _candidates(
                is_product, j, *_without_typos(y, j, order[:place])
            )
            if formula.is_broken(x[:32], steps, is_strict=False).mean() < 0.5
        )
        if forms := next(filter(None, tried), None):
            best = max(forms, key=partial(_exactness, x=x, steps=steps))
            found.append(best)
            unused -= {best.child, *best.columns}
    return found


def _exactness(formula: Formula, x: np.ndarray, steps: np.ndarray) -> tuple[int, float]:
    """The form that was computed holds in the most rows, and to the finest place."""
    holds = np.isfinite(formula.value(x) + x[:, formula.child]) & ~formula.is_broken(
        x, steps
    )
    own, every = formula.slacks(x[holds], steps).sum(axis=1)
    return int(holds.sum()), round(every / (own + 1e-300), 3)


def _without_typos(
    x: np.ndarray, j: int, which: list[int]
) -> tuple[list[int], np.ndarray]:
    """The `_terms` of column j, and the rows `x` without those that fit them worst."""
    for _ in range(N_TRIMS):
        terms = _terms(x, j, which)
        rows = np.flatnonzero(~np.isnan(x[:, [j, *terms]]).any(axis=1))
        if not (terms and len(rows)):
            break
        z = x[rows][:, [j, *terms]] - np.median(x[rows][:, [j, *terms]], axis=0)
        z = np.c_[z / (np.abs(z).max(axis=0) + 1e-300), np.ones(len(z))]
        errors = np.abs(z[:, 0] - z[:, 1:] @ np.linalg.lstsq(z[:, 1:], z[:, 0])[0])
        most = np.quantile(errors, 1 - MAX_BROKEN_SHARE, method="higher")
        x = np.delete(x, rows[errors > max(most, ROUNDING)], axis=0)
    return terms, x


def _terms(x: np.ndarray, j: int, which: list[int]) -> list[int]:
    """Those that forward selection takes to explain column j."""
    z = x[~np.isnan(x[:, j])][:, columns := np.array([j, *which])]
    counts = np.sum(~np.isnan(z), axis=0)
    z = np.nan_to_num(z - np.nansum(z / np.maximum(counts, 1), axis=0))
    z *= (counts > MIN_COVERED_SHARE * len(z)) / (
        np.abs(z).max(axis=0, initial=0) + 1e-300
    )
    # These are of what the chosen columns leave, by a pivoted Cholesky factorisation.
    squares, products, factor = np.vecdot(z.T, z.T), z[:, 0] @ z, z[:0]
    least, chosen = 1e-12 * squares, []
    for _ in range(min(MAX_TERMS, len(z) // 4)):
        gains = np.where(squares > least, products**2 / np.maximum(squares, 1e-300), 0)
        gains[0] = 0
        k, chance = int(np.argmax(gains)), 2 * math.log(2 * len(gains)) / len(z)
        if squares[0] <= least[0] or gains[k] < chance * squares[0]:
            break
        row = (z[:, k] @ z - factor[:, k] @ factor) / math.sqrt(squares[k])
        squares, products = squares - row**2, products - row[0] * row
        factor = np.vstack([factor, row])
        chosen.append(int(columns[k]))
    return chosen


def _candidates(
    is_product: bool, j: int, terms: list[int], x: np.ndarray
) -> Iterator[Formula]:
    """The regression on those `terms`, with ever less round numbers."""
    x = x[~np.isnan(x[:, [j, *terms]]).any(axis=1)]
    if not terms or len(x) < 2 * len(terms) + 2:
        return
    z = x[:, terms] - x[:, terms].mean(axis=0)
    y, scales = x[:, j] - x[:, j].mean(), np.abs(z).max(axis=0) + 1e-300
    inverse = np.linalg.pinv(z / scales)
    slopes = inverse @ y
    noise = np.abs(y - z / scales @ slopes).max() + 1e-9 * np.abs(y).max()
    is_kept = np.abs(slopes) > 2 * noise * np.linalg.norm(inverse, axis=1)
    if not is_kept.all():
        yield from _candidates(is_product, j, np.compress(is_kept, terms).tolist(), x)
        return
    slopes /= scales
    simple = [
        [float(Fraction(w).limit_denominator(n)) for w in slopes] for n in (1, 12)
    ]
    digits = [] if is_product else [[_rounded(w, n) for w in slopes] for n in (2, 3, 4)]
    for weights in simple + digits:
        rest = x[:, j] - x[:, terms] @ weights
        middle = (
            math.exp(min(np.median(rest), 700))
            if is_product
            else float(np.median(rest))
        )
        columns = np.compress(np.array(weights) != 0, terms).tolist()
        constants = float(is_product), *(_rounded(middle, n) for n in (1, 3, 5, 8))
        for constant in dict.fromkeys(constants) if columns else ():
            yield Formula(is_product, j, columns, [w for w in weights if w], constant)


def _rounded(x: float, n_digits: int) -> float:
    return float(f"{x:.{n_digits}g}")


def _is_real(
    formula: Formula, training: Training, steps: np.ndarray, n_choices: int
) -> bool:
    """Whether it holds in all but a few rows, not by chance, and gives nobody away."""
    x, people = (
        np.where(np.isinf(training.cells), np.nan, training.cells),
        training.people,
    )
    # If a column is measured from the greatest cell, say, the constant is that cell.
    if formula.constant != _rounded(formula.constant, 1):
        is_neutral = x[:, [formula.child, *formula.columns]] == formula.is_product
        if any(
            0 < people.take(np.flatnonzero(own)).n_people() < people.min_count
            for own in is_neutral.T
        ):
            return False
    # Parts may be rounded after they are added, but a coarse column excuses any error.
    is_fine = (
        np.nanstd(x[:, formula.columns], axis=0)
        >= MIN_FINENESS * steps[formula.columns]
    )
    is_strict = bool(
        np.any(np.mod(formula.weights, 1)) or len(is_fine) < 2 or not is_fine.all()
    )
    is_broken = formula.is_broken(x, steps, is_strict)
    errors = np.where(is_broken, np.nan, formula.value(x) - x[:, formula.child])
    if is_broken.sum() > min(MAX_BROKEN_SHARE * np.isfinite(errors).sum(), MAX_TYPOS):
        return False
    cells = np.sort(x[np.isfinite(errors), formula.child])
    if len(cells) <= MIN_COVERED_SHARE * np.sum(~np.isnan(x[:, formula.child])):
        return False
    # How often another row's cell would have been as close.
    reach = np.abs(errors[np.isfinite(errors)]).max()
    near = np.searchsorted(cells, cells + reach, "right") - np.searchsorted(
        cells, cells - reach
    )
    cost = EVIDENCE + len(formula.columns) * (EVIDENCE / 2 + math.log(n_choices))
    cost += is_broken.sum() * (EVIDENCE + math.log(len(x)))
    return bool(-np.log(near / len(cells)).sum() > cost)
