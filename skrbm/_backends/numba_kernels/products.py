"""Products with states: which kernel takes them, and the one for mostly zeros.

That one adds up the rows that the non-zero entries pick. Its indices are made unsigned
to spare Numba its test for negative ones.
"""

from typing import Any

import numpy as np

from skrbm._arrays import address_of, aligned_empty
from skrbm._backends.numba_kernels import lookup
from skrbm._backends.numba_kernels._compile import cast, lean_jit, prefer_wide_vectors
from skrbm._backends.numba_kernels._lanes import (
    LINE,
    REGISTER,
    add_scaled,
    line_length,
    load,
    lowest_bit,
    nonzero_mask,
    padded_width,
    spliced,
    store,
)

#: Above this share of non-zero entries, BLAS is faster although it multiplies zeros.
MAX_DENSITY = 0.25
#: Above this share of ones, `lookup` is faster than adding up the picked rows.
MAX_BIT_DENSITY = 0.15
#: An `outer_sum` over more rows than this misses the cache, which halves that share.
CACHED_ROWS = 512
#: Below this many multiplications, BLAS is done before the entries are counted.
MIN_WORK = 2**19
#: Up to this many weights BLAS is only a little slower, and needs no compiling.
MIN_WEIGHTS = 2**15
#: Training is seldom in float64, so less than this is not worth compiling for.
MIN_DOUBLE_WORK = 2**27
#: With fewer columns in the result, listing the entries is most of the work.
MIN_WIDTH = 128
#: An aligned copy of the dense matrix pays if each row is picked this many times.
MIN_USES_TO_ALIGN = 10

#: The bytes of a row that are summed at once, in registers.
_STRIP = 8 * REGISTER
#: The bytes that are searched for non-zero entries at once.
_MASK_BYTES = 4 * LINE
#: A matrix of at most this size is taken to stay in the second-level cache.
_CACHED_BYTES = 3 * 2**17


def affine(x: Any, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    # The kernels check no index, and users can set a model's arrays.
    if (x.shape[-1], *np.shape(bias)) == weights.shape and _suits(x, weights):
        x, n_entries, others = _surveyed(x, weights)
        looks_up = not others and lookup.takes(x.shape[0], weights)
        if _picks(x, n_entries, weights, MAX_BIT_DENSITY if looks_up else MAX_DENSITY):
            out = np.empty((x.shape[0], weights.shape[1]), weights.dtype)
            out[...] = bias
            add_rows(
                *_entries(x, n_entries), aligned(weights, n_entries), out, len(bias)
            )
            return out
        if looks_up:
            return lookup.product(x, weights, bias)
    out = x @ weights
    out += bias
    return out


def outer_sum(x: Any, y: np.ndarray) -> np.ndarray:
    if x.shape[0] != y.shape[0] or not _suits(x, y):
        return x.T @ y
    x, n_entries, others = _surveyed(x, y)
    if _picks(x, n_entries, y, MAX_BIT_DENSITY / (1 + (len(y) > CACHED_ROWS))):
        lists, starts = _entries(x, n_entries), np.empty(x.shape[1] + 1, np.intp)
        rows, values = np.empty_like(lists[1]), np.empty_like(lists[2])
        transpose_entries(*lists, starts, rows, values)
        out = np.zeros((x.shape[1], y.shape[1]), y.dtype)
        add_rows(starts, rows, values, aligned(y, n_entries), out, y.shape[1])
        return out
    if 4 * len(others) > x.shape[1] or not lookup.takes(x.shape[1], y):
        return x.T @ y
    out = lookup.product(x.T, y, np.zeros(y.shape[1]))
    if others:
        own = slice(others.start, others.stop)
        np.matmul(x[:, own].T, y, out=out[own])
    return out


def _suits(x: Any, dense: np.ndarray) -> bool:
    """Whether a kernel might be faster than a library."""
    if not x.ndim == dense.ndim == 2:
        return False
    if isinstance(x, np.ndarray):
        least = MIN_WORK if x.itemsize == 4 else MIN_DOUBLE_WORK
        n_weights = x.shape[1] * dense.shape[1]
        is_large = n_weights > MIN_WEIGHTS and len(x) * n_weights >= least
        return x.dtype == dense.dtype and is_large
    return (
        dense.flags.c_contiguous and np.result_type(x.dtype, dense.dtype) == dense.dtype
    )


def _surveyed(x: Any, dense: np.ndarray) -> tuple[Any, int, range]:
    """`x` for a kernel, its non-zero count, and the span of what is not bits."""
    if not isinstance(x, np.ndarray):
        x = x.tocsr().astype(dense.dtype, copy=False)
        return x, x.nnz, range(x.shape[1])
    x = np.ascontiguousarray(x)
    n_entries, first, last = _survey(x, np.zeros(x.shape[1], np.int32))
    return x, n_entries, range(first, last)


def _picks(x: Any, n_entries: int, dense: np.ndarray, max_density: float) -> bool:
    return not isinstance(x, np.ndarray) or (
        n_entries <= max_density * x.size
        and dense.shape[1] >= MIN_WIDTH
        and dense.flags.c_contiguous
    )


def aligned(matrix: np.ndarray, n_picks: int) -> np.ndarray:
    """`matrix`, or a copy whose rows are padded to whole cache lines if that pays."""
    n_rows, width = matrix.shape
    if n_picks < MIN_USES_TO_ALIGN * n_rows or (
        padded_width(width) == width and not address_of(matrix) % LINE
    ):
        return matrix
    copy = aligned_empty((n_rows, padded_width(width)), matrix.dtype)
    copy[:, :width] = matrix
    return copy


def _entries(x: Any, n_entries: int) -> tuple[np.ndarray, ...]:
    """The CSR arrays of `x`."""
    if not isinstance(x, np.ndarray):
        return x.indptr.astype(np.intp), x.indices.astype("i4", copy=False), x.data
    starts = np.zeros(x.shape[0] + 1, np.intp)
    columns, values = np.empty(n_entries + 1, "i4"), np.empty(n_entries + 1, x.dtype)
    list_entries(x, starts, columns, values)
    return starts, columns, values


@lean_jit
def _survey(x: np.ndarray, has_others: np.ndarray) -> tuple[int, int, int]:
    prefer_wide_vectors()
    n_entries, first, last = 0, x.shape[1], 0
    for i in range(x.shape[0]):
        count = np.int32(0)
        for j in range(x.shape[1]):
            is_entry = np.int32(x[i, j] != cast(0, x))
            count = np.int32(count + is_entry)
            has_others[j] |= is_entry & np.int32(x[i, j] != cast(1, x))
        n_entries += int(count)
    for j in range(x.shape[1]):
        if has_others[j]:
            first, last = min(first, j), j + 1
    return n_entries, first, last


@lean_jit
def list_entries(
    x: np.ndarray, starts: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> None:
    """Write `x` in CSR form from entry ``starts[0]`` on. It needs one spare entry."""
    prefer_wide_vectors()
    n_rows, width = x.shape
    step = 4 * line_length(x)
    count = starts[0]
    for i in range(n_rows):
        for first in range(0, width - step + 1, step):
            mask = nonzero_mask(load(x, (i, first), _MASK_BYTES))
            while mask:
                k = np.uintp(first + lowest_bit(mask))
                columns[np.uintp(count)], values[np.uintp(count)] = k, x[i, k]
                count += 1
                mask &= mask - 1
        for j in range(np.uintp(width - width % step), np.uintp(width)):
            columns[np.uintp(count)], values[np.uintp(count)] = j, x[i, j]
            count += x[i, j] != 0
        starts[i + 1] = count


@lean_jit
def transpose_entries(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    new_starts: np.ndarray,
    rows: np.ndarray,
    new_values: np.ndarray,
) -> None:
    """Write the CSR form of the transpose, by a counting sort."""
    prefer_wide_vectors()
    for j in range(new_starts.size):
        new_starts[j] = 0
    for k in range(starts[-1]):
        new_starts[np.uintp(columns[k])] += 1
    for j in range(new_starts.size - 1):
        new_starts[j + 1] += new_starts[j]
    # Filled backwards, which moves each column's end to its start.
    for i in range(starts.size - 2, -1, -1):
        for k in range(np.uintp(starts[i]), np.uintp(starts[i + 1])):
            column = np.uintp(columns[k])
            new_starts[column] -= 1
            place = np.uintp(new_starts[column])
            rows[place], new_values[place] = i, values[k]


@lean_jit
def add_rows(
    starts: np.ndarray,
    picks: np.ndarray,
    values: np.ndarray,
    matrix: np.ndarray,
    out: np.ndarray,
    width: int,
) -> None:
    """``out += CSR(starts, picks, values) @ matrix`` for the first `width` columns.

    It takes them in strips, which are held in registers.
    """
    prefer_wide_vectors()
    line, n_lines = line_length(out), _STRIP // LINE
    step = n_lines * line if width >= n_lines * line else line if width >= line else 1
    n_rows, n_strips = starts.size - 1, -(-width // step)
    # A matrix that stays in the cache lets `out` be read in its own order.
    height = 4 if matrix.size * out.itemsize <= _CACHED_BYTES else max(n_rows, 1)
    for tile in range(-(-n_rows // height) * n_strips):
        top, done = tile // n_strips * height, tile % n_strips * step
        # The last strip steps back to fit, and leaves the columns that are done.
        j = min(done, width - step)
        for i in range(top, min(top + height, n_rows)):
            entries = range(np.uintp(starts[i]), np.uintp(starts[i + 1]))
            if starts[i] == starts[i + 1]:
                continue
            if step > line:
                strip = load(out, (i, j), _STRIP)
                for k in entries:
                    row = load(matrix, (picks[k], j), _STRIP)
                    strip = add_scaled(strip, values[k], row)
                if j < done:
                    strip = spliced(load(out, (i, j), _STRIP), done - j, strip)
                store(out, (i, j), strip)
            elif step == line:
                old = new = load(out, (i, j), LINE)
                for k in entries:
                    new = add_scaled(new, values[k], load(matrix, (picks[k], j), LINE))
                store(out, (i, j), spliced(old, done - j, new))
            else:
                for k in entries:
                    out[i, j] += values[k] * matrix[np.uintp(picks[k]), j]
