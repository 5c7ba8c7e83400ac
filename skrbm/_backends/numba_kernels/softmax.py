"""Softmax groups. Rows are transposed a tile at a time, so that a vector holds the same
unit of many rows, however short and ragged the groups are.
"""

from typing import Any

import numpy as np

from skrbm._backends.numba_kernels._compile import (
    cast,
    jit,
    lean_jit,
    prefer_wide_vectors,
    subroutine,
)
from skrbm._backends.numba_kernels._lanes import line_length, transpose_tile
from skrbm._backends.numba_kernels._math import exp, log
from skrbm._backends.numba_kernels._random import next_key, uniform
from skrbm._random import Stream
from skrbm.units._softmax import Groups

#: What the kernel gives.
DRAWS, MEANS, LOG_NORMALIZERS = range(3)
#: The most rows that are transposed together, as one tile. Loops over fewer than half
#: as many would not be vectorised.
MAX_ROWS = 64


def shared_logsumexp(field: np.ndarray, groups: Groups) -> np.ndarray:
    return _by_groups(field, groups, LOG_NORMALIZERS, np.uint64(0))


def group_softmax(field: np.ndarray, groups: Groups) -> np.ndarray:
    return _by_groups(field, groups, MEANS, np.uint64(0))


def sample_one_hot(field: np.ndarray, groups: Groups, stream: Stream) -> np.ndarray:
    return _by_groups(field, groups, DRAWS, next_key(stream))


def draw_indices(field: np.ndarray, stream: Stream) -> np.ndarray:
    out = np.empty(len(field), np.uintp)
    fill_indices(np.array(field, order="C"), out, next_key(stream))
    return out.view(np.intp)


def match_categories(values: np.ndarray, keys: Any, groups: Groups, like: Any) -> Any:
    out = np.empty((len(values), len(keys)), like.dtype)
    _match(np.ascontiguousarray(values), keys, groups.bounds.view(np.uint64), out)
    return out


def tile_shape(n_rows: int, width: int) -> tuple[int, int]:
    return width + 3, max(min(MAX_ROWS, n_rows), 1)


def _by_groups(field: np.ndarray, groups: Groups, wanted: int, key: np.uint64) -> Any:
    out = (np.zeros if wanted == DRAWS else np.empty)(field.shape, field.dtype)
    tile = np.empty(tile_shape(*field.shape), field.dtype)
    # Unsigned bounds spare every access a test for a negative index.
    bounds = groups.bounds.view(np.uint64)
    fill(np.ascontiguousarray(field), bounds, out, wanted, key, tile)
    return out


@lean_jit
def fill(
    field: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
    wanted: int,
    key: np.uint64,
    tile: np.ndarray,
) -> None:
    """`tile` has a row for each unit, and three for a group's numbers."""
    prefer_wide_vectors()
    (n_rows, width), height, n_groups = field.shape, tile.shape[1], bounds.size - 1
    top, total, count, zero = tile[width], tile[width + 1], tile[width + 2], 0 * width
    for first in range(0, n_rows, height):
        first = min(first, n_rows - height)  # The last tile steps back to fit.
        _transpose(field, first, tile, zero, height, width)
        for g in range(n_groups):
            units = range(bounds[g], bounds[g + 1])
            for r in range(height):
                top[r], total[r], count[r] = -np.inf, 0, 0
            for j in units:
                for r in range(height):
                    top[r] = tile[j, r] if tile[j, r] > top[r] else top[r]
            for j in units:
                for r in range(height):
                    mass = exp(tile[j, r] - top[r])
                    total[r] += mass
                    tile[j, r] = total[r] if wanted == DRAWS else mass
            if wanted == DRAWS:
                for r in range(height):
                    total[r] *= uniform(key, (first + r) * n_groups + g)
                for j in units:
                    for r in range(height):
                        count[r] += cast(tile[j, r] < total[r], tile)
                for r in range(height):
                    out[np.uintp(first + r), bounds[g] + np.uint32(count[r])] = 1
                continue
            for r in range(height if wanted == LOG_NORMALIZERS else 0):
                top[r] = (top[r] + log(total[r])) / cast(len(units), tile)
            for j in units:
                for r in range(height):
                    # The floor keeps denormal numbers, which are slow, out of products.
                    mean = max(tile[j, r], cast(1e-30, tile)) / total[r]
                    tile[j, r] = mean if wanted == MEANS else top[r]
        if wanted != DRAWS:
            _transpose(tile, zero, out, first, width, height)


@subroutine
def _transpose(
    x: np.ndarray, i: int, out: np.ndarray, k: int, n_rows: int, width: int
) -> None:
    """``out[k:k + width, :n_rows] = x[i:i + n_rows, :width].T``."""
    prefer_wide_vectors()
    step = line_length(x) if min(n_rows, width) >= line_length(x) else 1
    for a in range(0, n_rows, step):
        for b in range(0, width, step):
            if step == 1:
                out[k + b, a] = x[i + a, b]
            else:
                row, column = min(a, n_rows - step), min(b, width - step)
                transpose_tile(x, i + row, column, out, k + column, row)


@lean_jit
def fill_indices(field: np.ndarray, out: np.ndarray, key: np.uint64) -> None:
    """One long group a row needs no transposing. It overwrites the `field`."""
    prefer_wide_vectors()
    for r in range(len(out)):
        top, total = cast(-np.inf, field), cast(0, field)
        for k in range(field.shape[1]):
            top = field[r, k] if field[r, k] > top else top
        for k in range(field.shape[1]):
            field[r, k] = exp(field[r, k] - top)
            total += field[r, k]
        k, left = 0, total * uniform(key, r) - field[r, 0]
        while left > 0 and k < field.shape[1] - 1:
            k += 1
            left -= field[r, k]
        out[r] = k


@jit
def _match(
    values: np.ndarray, keys: np.ndarray, bounds: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(values)):
        for g in range(bounds.size - 1):
            value, found = values[i, g], False
            for j in range(bounds[g], bounds[g + 1]):
                out[i, j] = keys[j] == value
                found |= keys[j] == value
            if not found:
                out[i, bounds[g] : bounds[g + 1]] = np.nan
