"""Ridge regression, whose prior is chosen by its errors on rows that are left out.

Those errors have a closed form: a row's own, over one less its leverage. Three priors
are tried in turn, and each counts as far as it is likely to beat those before it: one
with no ramps, one with them, and one that suits each column (MacKay, 1994).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from skrbm._arrays import Array, as_like, map_rows, to_numpy
from skrbm._columns.inputs import Inputs
from skrbm._rows import Data, Rows

#: The penalties that are tried, over the inputs' mean variance.
PENALTIES = np.logspace(3, -8, 23)
#: Rows are skipped evenly, so that the regression holds at most this many cells.
MAX_CELLS = 2**23
#: The same for the multiplications in its largest product.
MAX_WORK = 2**33
#: A prior for each column flatters the held-out errors by about this many rows' worth.
OPTIMISM = 0.5


class Line(NamedTuple):
    """Linear predictions of some outputs, up to a constant each."""

    slopes: np.ndarray  # (n_inputs, n_outputs)
    #: The indices of the rows that it was fitted to, in ascending order.
    indices: np.ndarray
    #: What leaving each of them out adds to its prediction.
    changes: np.ndarray

    @classmethod
    def of(cls, slopes: np.ndarray) -> "Line":
        """For rows that it has not been fitted to."""
        return cls(slopes, np.array([-1]), np.zeros_like(slopes[:1]))

    def held_out(self, x: Array, indices: np.ndarray) -> Array:
        """For the rows `x` at these `indices`, as if each had not been learnt from."""
        places = np.searchsorted(self.indices[:-1], indices)
        changes = self.changes[places] * (self.indices[places] == indices)[:, None]
        return x @ as_like(self.slopes, x) + as_like(changes, x)

    def times(self, scales: np.ndarray) -> "Line":
        return Line(self.slopes * scales, self.indices, self.changes * scales)

    def mixed(self, matrix: Array) -> "Line":
        return Line(self.slopes @ matrix, self.indices, self.changes @ matrix)


class _Basis(NamedTuple):
    """The singular value decomposition of the inputs, times their prior's `scales`."""

    left: np.ndarray
    variances: np.ndarray
    right: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, scales: np.ndarray) -> "_Basis":
        x = x[:, : len(scales)] * scales
        is_tall = x.shape[0] >= x.shape[1]
        x = x if is_tall else x.T
        variances, short = np.linalg.eigh(x.T @ x)
        kept = variances > max(1e-12 * variances[-1], 1e-20)
        variances, short = variances[kept], short[:, kept]
        long = x @ (short / np.sqrt(variances))
        left, right = (long, short) if is_tall else (short, long)
        return cls(left, variances, right, scales)


class _Fit(NamedTuple):
    slopes: np.ndarray
    #: Each row's when it is left out, times the root of its share of the weight.
    errors: np.ndarray
    #: How far the rows, and not the prior, determine each input's slopes: from 0 to 1.
    freedom: np.ndarray

    def towards(self, other: "_Fit", together: np.ndarray, doubt: float) -> "_Fit":
        """As far as the `other` is likely to gain more than the share `doubt`."""
        gains = _by_group(self.errors**2 - (1 + doubt) * other.errors**2, together)
        spread = np.linalg.norm(gains - gains.mean(axis=0), axis=0)
        trust = ndtr(gains.sum(axis=0) / np.maximum(spread, 1e-300))
        slopes, errors = (
            a + trust * (b - a) for a, b in zip(self[:2], other, strict=False)
        )
        return _Fit(slopes, errors, other.freedom)


class Ridge:
    """Regressions on the `inputs` of some `rows` of `data`."""

    def __init__(self, inputs: Inputs, data: Data, rows: Rows) -> None:
        # A row of next to no weight could only be held out at a loss of all precision.
        rows = rows.select(rows.weights > 1e-12 * rows.weights.max())
        width = inputs.width
        affordable = max(MAX_WORK // width**2, math.isqrt(MAX_WORK // width))
        most = max(min(MAX_CELLS // width, affordable), 2)
        self.rows = rows = rows.select(rows.thinned(most))
        self.x = map_rows(
            lambda i: inputs(to_numpy(data.states(rows.indices[i])).astype(float)),
            len(rows.indices),
            width,
        )
        self.shares = rows.weights / rows.weights.sum()
        self._inputs, self._roots = inputs, np.sqrt(self.shares)[:, None]
        # Of a common row one copy is left out, and of another row all its copies.
        self._left_out = np.where(rows.common(), 1 / rows.counts, 1)[:, None]
        self._centred = self._roots * (self.x - self.shares @ self.x)
        widths = sorted({inputs.n_linear, width})
        self._bases = [_Basis.of(self._centred, np.ones(n)) for n in widths]
        # A column's ramps have a prior apart from its own.
        self._columns = 2 * inputs.owners + (np.arange(width) >= inputs.n_linear)

    def fit(self, targets: np.ndarray, groups: np.ndarray) -> Line:
        """Outputs with one number in `groups` share a prior. NaN counts as the mean."""
        return self.fits(targets, groups)[-1]

    def fits(self, targets: np.ndarray, groups: np.ndarray) -> list[Line]:
        """The line of the plainest prior, and that of `fit`."""
        seen, y = ~np.isnan(targets), np.nan_to_num(targets)
        means = self.shares @ y / np.maximum(self.shares @ seen, 1e-300)
        y = self._roots * seen * (y - means)
        fits = [self._fit(basis, y, groups) for basis in self._bases]
        fit = fits[0].towards(fits[-1], groups, 0)
        doubt = OPTIMISM * len(np.unique(self._columns)) / len(y)
        if doubt < 1 and fits[-1].slopes.any():
            basis = _Basis.of(self._centred, self._relevance(fits[-1], groups))
            fit = fit.towards(self._fit(basis, y, groups), groups, doubt)
        fit = fit._replace(slopes=self._inputs.continued(fit.slopes, fits[0].slopes))
        return [self._line(own, y) for own in (fits[0], fit)]

    def _line(self, fit: _Fit, y: np.ndarray) -> Line:
        # Without a row the mean moves away from it, which would give its target away.
        rest = np.maximum(1 - self.shares[:, None] * self._left_out, 1e-9)
        changes = (y / rest - fit.errors - self._centred @ fit.slopes) / self._roots
        order = np.argsort(self.rows.indices)
        return Line(fit.slopes, self.rows.indices[order], changes[order])

    def bends(self, targets: np.ndarray) -> np.ndarray:
        """For each ramp, how much of a straight line's errors its column's explain."""
        y = self._roots * (targets - self.shares @ targets)
        errors = self._fit(self._bases[0], y, np.zeros(y.shape[1], int)).errors
        ramps, sources = self._centred[:, self._inputs.n_linear :], self._inputs.sources
        gains = np.zeros(len(sources))
        for own in (sources == j for j in np.unique(sources)):
            fitted = ramps[:, own] @ np.linalg.lstsq(ramps[:, own], errors)[0]
            gains[own] = np.sum(fitted**2) - own.sum() * np.sum(errors**2) / len(y)
        return gains

    def _fit(self, basis: _Basis, y: np.ndarray, groups: np.ndarray) -> _Fit:
        """At each output's best penalty."""
        left, variances, right, scales = basis
        penalties = PENALTIES * (variances.sum() / len(right) or 1)
        kept = variances[:, None] / (variances[:, None] + penalties)
        leverages = self._left_out * (left**2 @ kept + self.shares[:, None])
        slack, along = np.maximum(1 - leverages, 1e-12), left.T @ y
        losses = [
            own**-2 @ (y - left @ (shares[:, None] * along)) ** 2
            for shares, own in zip(kept.T, slack.T, strict=True)
        ]
        best = np.argmin(_by_group(np.array(losses), groups), axis=0)
        along *= kept[:, best]
        slopes = scales[:, None] * right @ (along / np.sqrt(variances)[:, None])
        slopes = np.pad(slopes, [(0, self.x.shape[1] - len(slopes)), (0, 0)])
        errors = (y - left @ along) / slack[:, best]
        return _Fit(slopes, errors, right**2 @ kept[:, best].mean(axis=1))

    def _relevance(self, fit: _Fit, groups: np.ndarray) -> np.ndarray:
        """Each input's prior scale: its column's mean slope, drawn to that of all."""
        squares = fit.slopes**2
        squares /= np.maximum(_by_group(squares.sum(axis=0)[None, :], groups), 1e-300)
        sizes, freedom = (
            np.bincount(self._columns, x) for x in (squares.sum(axis=1), fit.freedom)
        )
        sizes *= freedom.sum() / max(sizes.sum(), 1e-300)
        return np.sqrt((sizes + 1) / (freedom + 1))[self._columns]


def _by_group(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """In each column, the sum of the columns of its group."""
    return (x @ (groups[:, None] == np.arange(groups.max() + 1)))[:, groups]
