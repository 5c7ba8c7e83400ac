"""Targets that are so nearly linear in the inputs that their bins would blur them."""

import numpy as np

from skrbm._rows import Rows, States

#: A line is close if it leaves less than this share of a target's variance.
CLOSE = 0.1
#: It needs so many distinct rows an input, and is fitted to at most so many cells.
MIN_ROWS_AN_INPUT, MAX_CELLS = 4, 2**22
#: A target with no more values than this has a bin for each.
FEW_VALUES = 12


def close_slopes(inputs: States, y: np.ndarray, rows: Rows) -> np.ndarray:
    """Each target's least-squares slopes on the inputs, or zeros if not close."""
    width, n_rows = inputs(rows.indices[:1]).shape[1], len(rows.indices)
    own = rows.select(np.arange(n_rows) % (n_rows * width // MAX_CELLS + 1) == 0)
    if len(own.indices) < MIN_ROWS_AN_INPUT * (width + 1):
        return np.zeros((width, y.shape[1]))
    y, roots = y[own.indices], np.sqrt(own.weights / own.weights.sum())[:, None]
    sizes = np.ptp(y, axis=0) + np.finfo(float).tiny
    x = roots * np.c_[inputs(own.indices), np.ones(len(y))]
    z = (y - y[0]) / sizes
    z = roots * (z - roots.T**2 @ z)
    slopes = np.linalg.lstsq(x, z, rcond=1e-6)[0]
    is_close = np.sum((z - x @ slopes) ** 2, axis=0) < CLOSE * np.sum(z**2, axis=0)
    is_close &= [len(np.unique(column)) > FEW_VALUES for column in y.T]
    return slopes[:-1] * sizes * is_close
