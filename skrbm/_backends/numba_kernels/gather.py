"""Reading rows of the user's matrix: into the training precision, or as hashes."""

from typing import Any

import numpy as np
from scipy import sparse

from skrbm._arrays import as_like, namespace, on_host
from skrbm._backends.numba_kernels._compile import (
    cast,
    inline,
    lean_jit,
    prefer_wide_vectors,
)
from skrbm._backends.numba_kernels._math import reinterpret

_NAN_BITS = np.float64(np.nan).view(np.int64)


def gather_rows(x: Any, rows: np.ndarray, like: Any) -> Any:
    if not on_host(like):
        return as_like(gather_rows(x, rows, np.empty(0, f"f{_itemsize(like)}")), like)
    if not _numba_reads(x.dtype):
        return as_like(x[rows].toarray() if sparse.issparse(x) else x[rows], like)
    rows = np.ascontiguousarray(rows, dtype=np.intp)
    if sparse.issparse(x):
        out = np.zeros((len(rows), x.shape[1]), like.dtype)
        _gather_sparse(x.indptr, x.indices, x.data, rows, out)
        # As in SciPy, True twice in one cell is still True.
        return np.minimum(out, 1, out=out) if x.dtype == bool else out
    if x.dtype == like.dtype and x.flags.c_contiguous:
        return np.asarray(x)[rows]
    out = np.empty((len(rows), x.shape[1]), like.dtype)
    if abs(x.strides[1]) <= abs(x.strides[0]):
        _gather_by_row(np.asarray(x), rows, out)
    else:
        _gather_by_column(np.asarray(x), rows, out)
    return out


def hash_rows(block: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
    hashes = np.empty((2, len(block)), np.uint64)
    _hash_rows(np.ascontiguousarray(block), multipliers, hashes)
    return hashes


def _itemsize(like: Any) -> int:
    return namespace(like).finfo(like.dtype).bits // 8


def _numba_reads(dtype: np.dtype) -> bool:
    return dtype.isnative and (dtype.kind in "biu" or dtype.char in "fd")


@lean_jit
def _hash_rows(block: np.ndarray, multipliers: np.ndarray, out: np.ndarray) -> None:
    prefer_wide_vectors()
    for i in range(block.shape[0]):
        rounded = exact = np.uint64(0)
        for j in range(block.shape[1]):
            x = block[i, j]
            rounded += _scrambled(np.float64(np.float32(x))) * multipliers[0, j]
            exact += _scrambled(x) * multipliers[1, j]
        out[0, i], out[1, i] = rounded, exact


@inline
def _scrambled(x: float) -> Any:
    """The bits of `x`, with one pattern for all NaNs and one for both zeros."""
    bits = np.uint64(reinterpret(x) if x == x else _NAN_BITS)
    bits = bits if bits << np.uint64(1) else np.uint64(0)
    return bits ^ (bits >> np.uint64(29)) ^ (bits >> np.uint64(52))


@lean_jit
def _gather_by_row(x: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    prefer_wide_vectors()
    for i in range(rows.size):
        row = rows[i]
        for j in range(x.shape[1]):
            out[i, j] = x[row, j]


@lean_jit
def _gather_by_column(x: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    # A few columns at a time: each is a long way from the next.
    for start in range(0, x.shape[1], 16):
        for i in range(rows.size):
            for j in range(start, min(start + 16, x.shape[1])):
                out[i, j] = x[rows[i], j]


@lean_jit
def _gather_sparse(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(rows.size):
        for k in range(starts[rows[i]], starts[rows[i] + 1]):
            out[i, columns[k]] += cast(values[k], out)
