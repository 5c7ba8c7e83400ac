"""Columns that are all bits or probabilities, one binary unit each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from skrbm._arrays import (
    Array,
    as_like,
    gather_rows,
    merge_duplicates,
    namespace,
    on_host,
    row_blocks,
    to_numpy,
    tunable,
)
from skrbm._encoding.base import Encoding
from skrbm.units import Bernoulli, Units


def value_range(values: Array) -> tuple[float, float]:
    """Bounds on the cells that are not gaps, found in one pass. They include 0."""
    if sparse.issparse(values):
        values = merge_duplicates(values).data[:, None]
    low = high = 0.0
    for block in row_blocks(*values.shape):
        x = values[block, :]
        if not on_host(x):
            # Reduced where it is: only two rows go to the host.
            xp = namespace(x)
            x = xp.where(xp.isnan(x), xp.zeros_like(x), x)
            x = to_numpy(xp.stack([xp.min(x, axis=0), xp.max(x, axis=0)]))
        low = min(low, float(np.fmin.reduce(x, axis=None, initial=0)))
        high = max(high, float(np.fmax.reduce(x, axis=None, initial=0)))
    return low, high


def are_states(values: Array) -> bool:
    """Whether host `values` can be used as they are: all in [0, 1], and no gaps."""
    if sparse.issparse(values):
        return values.has_canonical_format and are_states(values.data)
    if not on_host(values) or values.dtype.kind not in "biuf" or values.itemsize > 8:
        return False
    # One pass: read as unsigned integers, negative numbers and NaN are above 1 too.
    unsigned = f"{values.dtype.byteorder}u{values.itemsize}"
    one = np.ones(1, values.dtype).view(unsigned)[0]
    return bool(values.view(unsigned).max(initial=0) <= one)


@tunable
def gather_probabilities(values: Array, rows: np.ndarray, like: Array) -> Array:
    """`gather_rows`, clipped to [0, 1]."""
    return namespace(like).clip(gather_rows(values, rows, like), 0.0, 1.0)


@dataclass
class BitEncoding(Encoding):
    """Values are states already, but for clipping to [0, 1]."""

    n_features: int

    def blocks(self) -> list[tuple[Units, int]]:
        return [(Bernoulli(), self.n_features)]

    def states(self, values: Array, rows: np.ndarray, like: Array) -> Array:
        return gather_probabilities(values, rows, like)

    def output(self, states: Array, like: Array) -> Any:
        return as_like(states, like)

    def fill(self, X: Any, values: Array, states: Array, like: Array) -> Any:
        xp = namespace(like)
        given = gather_rows(values, np.arange(values.shape[0]), like)
        return xp.where(xp.isnan(given), as_like(states, like), given)
