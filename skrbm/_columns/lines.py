"""Targets that are so nearly linear in the inputs that their bins would blur them."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from skrbm._columns.strays import fences
from skrbm._rows import Rows, States

#: A linear fit is used only if it leaves under this share of a target's variance.
MAX_UNEXPLAINED = 0.1
#: It is tried only with at least this many distinct rows for each input.
MIN_ROWS_AN_INPUT = 4
#: Rows are skipped evenly, so that it is fitted to about this many cells at most.
MAX_CELLS = 2**22
#: It is not used if one value of the target has more than this share of the rows, since
#: subtracting a line would spread that value over many bins.
MAX_TIED_SHARE = 0.07


class Lines(NamedTuple):
    """One for each target. Its slopes are zeros if it is not close."""

    slopes: np.ndarray  # (n_inputs, n_targets)
    intercepts: np.ndarray
    #: By what share new rows' residuals are wider than those that it was fitted to.
    optimism: np.ndarray

    def widened(self, rest: np.ndarray) -> np.ndarray:
        """What the slopes leave of the training rows, as they would of new ones."""
        return rest + self.optimism * (rest - self.intercepts)


def close_lines(inputs: States, y: np.ndarray, rows: Rows) -> Lines:
    """By least squares, without the rows whose stray cells would mislead it."""
    width, n_rows = inputs(rows.indices[:1]).shape[1], len(rows.indices)
    own = rows.select(np.arange(n_rows) % (n_rows * width // MAX_CELLS + 1) == 0)
    x, y = inputs(own.indices), y[own.indices]
    kept = _are_sound(x, y, own.counts)
    x, y, weights = x[kept], y[kept], own.weights[kept]
    if len(y) < MIN_ROWS_AN_INPUT * (width + 1):
        nothing = np.zeros(y.shape[1])
        return Lines(np.zeros((width, y.shape[1])), nothing, nothing)

    shares = weights / weights.sum()
    roots, sizes = np.sqrt(shares)[:, None], np.ptp(y, axis=0) + np.finfo(float).tiny
    x, z = roots * np.c_[x, np.ones(len(y))], (y - y[0]) / sizes
    z = roots * (z - (means := shares @ z))
    solution, _, rank, _ = np.linalg.lstsq(x, z, rcond=1e-6)
    # A row's residual when it is left out is its own, over one less its leverage.
    ratio = len(y) / (len(y) - rank)
    left = ratio**2 * np.sum((z - x @ solution) ** 2, axis=0)
    is_close = left < MAX_UNEXPLAINED * np.sum(z**2, axis=0)
    is_close &= [_commonest(column, shares) <= MAX_TIED_SHARE for column in y.T]
    return Lines(
        solution[:-1] * sizes * is_close,
        y[0] + (means + solution[-1]) * sizes,
        (ratio - 1) * is_close,
    )


def _are_sound(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The rows with no stray cell, or all if the other rows' line predicts those."""
    kept = np.ones(len(y), dtype=bool)
    for column in (*x.T, *y.T):
        kept &= column == column.clip(*fences(column, counts))
    if kept.all():
        return kept
    z = (y - np.median(y, axis=0)) / (np.ptp(y, axis=0) + np.finfo(float).tiny)
    basis = orth(np.c_[x, np.ones(len(x))], rcond=1e-6)
    far, own = z[~kept], basis[~kept]
    slack = np.maximum(1 - np.vecdot(own, own), 1e-6)[:, None]
    # A row that alone sets a slope has no slack, and cannot vouch for itself.
    errors = (np.abs(far - own @ (basis.T @ z)) + 1e-6) / slack
    return kept | (np.sum(errors**2) < MAX_UNEXPLAINED * np.sum(far**2))


def _commonest(cells: np.ndarray, shares: np.ndarray) -> float:
    """The greatest share of a value that several different rows have."""
    _, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return float(np.max(np.bincount(which, shares) * (counts > 1)))
