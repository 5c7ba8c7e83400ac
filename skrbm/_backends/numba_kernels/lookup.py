"""Products with a matrix of bits, by table look-up (the method of Four Russians).

Four bits pick one of the 16 sums of four rows of the other matrix. Those sums are made
once for all rows of bits, so one addition does the work of four multiplications and
additions. The other matrix is taken a tile at a time, whose sums fit the first cache.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from skrbm._arrays import aligned_empty
from skrbm._backends.numba_kernels import permutes
from skrbm._backends.numba_kernels._compile import (
    lean_jit,
    pasted,
    prefer_wide_vectors,
)
from skrbm._backends.numba_kernels._lanes import (
    HAS_AVX_512,
    LINE,
    add_scaled,
    line_length,
    load,
    nonzero_mask,
    prefetch,
    store,
    transpose_tile,
)
from skrbm._backends.numba_kernels._threads import thread_limit, together

#: The rows of the other matrix that are in one tile.
DEPTH = 32
#: The width of a tile, in bytes.
STRIP = 2 * LINE
N_GROUPS = DEPTH // 4
#: With fewer rows of bits, making the sums costs more than they save.
MIN_ROWS = 24 if HAS_AVX_512 else 48
#: A product gets one thread per this many multiplications.
THREAD_WORK = 2**25
#: `permutes` reads a matrix in narrow strips, which is slow beyond this many weights.
MAX_IN_REGISTERS = 2**19


def takes(n_rows: int, matrix: np.ndarray) -> bool:
    """Whether `product` can multiply so many rows by `matrix`, faster than BLAS."""
    return n_rows >= MIN_ROWS and min(matrix.shape) >= DEPTH and matrix.flags.forc


def product(bits: np.ndarray, matrix: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """``(bits != 0) @ matrix + bias``, with one result on any number of threads."""
    n_rows, (depth, width) = len(bits), matrix.shape
    words = np.empty((-(-depth // DEPTH), n_rows), np.uint64)
    if bits.flags.c_contiguous:
        pack_rows(bits, words)
    else:
        _pack_columns(bits.T, words)
    in_registers = HAS_AVX_512 and matrix.itemsize == 4
    is_cached = matrix.size <= MAX_IN_REGISTERS
    begin = permutes.begin if in_registers and is_cached else _begin
    out, n_strips, fill_strips = begin(words, matrix, np.array(bias, matrix.dtype))
    n_threads = min(bits.size * width // THREAD_WORK, n_strips)
    if n_threads < 2 or (n_threads := min(n_threads, thread_limit())) < 2:
        fill_strips(0, n_strips)
    else:
        ends = [n_strips * k // n_threads for k in range(n_threads + 1)]
        together([partial(fill_strips, *own) for own in pairwise(ends)])
    return out


def _scratch(n_rows: int, dtype: Any) -> tuple[int, int]:
    return 16 * N_GROUPS + DEPTH + n_rows, STRIP // np.dtype(dtype).itemsize


def _begin(
    words: np.ndarray, matrix: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, int, Callable[[int, int], None]]:
    """The result, its number of strips, and what fills some of them."""
    n_rows, width = words.shape[1], matrix.shape[1]
    out, flipped = (
        np.empty((n_rows, width), matrix.dtype),
        not matrix.flags.c_contiguous,
    )
    arrays = words, matrix.T if flipped else matrix, bias, out

    def fill_strips(first: int, last: int) -> None:
        scratch = aligned_empty(_scratch(n_rows, matrix.dtype), matrix.dtype)
        fill(*arrays, flipped, first, last, scratch)

    return out, -(-width * matrix.itemsize // STRIP), fill_strips


@lean_jit
def pack_rows(bits: np.ndarray, words: np.ndarray) -> None:
    """Put a row's bits for tile k in word k, four in the upper half of each byte.

    The last tile steps back to fit, and leaves out the bits that are done.
    """
    prefer_wide_vectors()
    for r in range(bits.shape[0]):
        for k in range(words.shape[0]):
            start, word = min(k * DEPTH, bits.shape[1] - DEPTH), 0
            for i in range(0, DEPTH, line_length(bits)):
                word |= nonzero_mask(load(bits, (r, start + i), LINE)) << i
            word &= -1 << (k * DEPTH - start)
            word = (word | word << 16) & 0x0000FFFF0000FFFF
            word = (word | word << 8) & 0x00FF00FF00FF00FF
            words[k, r] = ((word | word << 4) & 0x0F0F0F0F0F0F0F0F) << 4


@lean_jit
def _pack_columns(bits: np.ndarray, words: np.ndarray) -> None:
    """`pack_rows` of the transpose."""
    prefer_wide_vectors()
    for i in range(bits.shape[0]):
        k = i // DEPTH
        place = i - min(k * DEPTH, bits.shape[0] - DEPTH)
        flag = np.uint64(16 << place // 4 * 8 + place % 4)
        kept = np.uint64(-1 if i % DEPTH else 0)
        for j in range(bits.shape[1]):
            words[k, j] = (words[k, j] & kept) | (flag if bits[i, j] else np.uint64(0))


@lean_jit
def fill(
    words: np.ndarray,
    matrix: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
    flipped: bool,
    first: int,
    last: int,
    scratch: np.ndarray,
) -> None:
    """Strips of columns of the product with `matrix`, or its transpose if `flipped`.

    The rows of `scratch` are the sums, a flipped tile, and the strip so far. It is
    indexed as one long row, whose strides the compiler then knows.
    """
    prefer_wide_vectors()
    line, depth = line_length(out), matrix.shape[1 if flipped else 0]
    strip, tile, totals = 2 * line, 16 * N_GROUPS, 16 * N_GROUPS + DEPTH
    codes = words.view(np.uint8)
    for cell in range(N_GROUPS * strip):
        scratch[16 * (cell // strip), cell % strip] = 0  # The sum of no rows.
    for s in range(first, last):
        j = min(s * strip, out.shape[1] - strip)  # The last steps back to fit.
        for r in range(out.shape[0]):
            store(scratch, (0, (totals + r) * strip), load(bias, j, STRIP))
        for k in range(codes.shape[0]):
            i = min(k * DEPTH, depth - DEPTH)
            for n in range(2 * DEPTH // line if flipped else 0):
                a, b = n // 2 * line, n % 2 * line
                transpose_tile(matrix, j + b, i + a, scratch, tile + a, b)
            # Each row of a group doubles the number of its sums.
            for g in range(N_GROUPS):
                for b in range(4):
                    if flipped:
                        row = load(scratch, (0, (tile + 4 * g + b) * strip), STRIP)
                    else:
                        row = load(matrix, (i + 4 * g + b, j), STRIP)
                    for c in range(1 << b):
                        old = (16 * g + c) * strip
                        total = add_scaled(load(scratch, (0, old), STRIP), 1, row)
                        store(scratch, (0, old + (strip << b)), total)

            for r in range(out.shape[0]):
                if r < DEPTH:  # The next tile's rows are far apart, so ask early.
                    ahead, start = (j + r, i + DEPTH) if flipped else (i + DEPTH + r, j)
                    for b in range(3):
                        prefetch(matrix, (ahead, start + b * line))
                place = (0, (totals + r) * strip)
                total = load(scratch, place, STRIP)
                for g in range(N_GROUPS):
                    code = codes[k, np.uintp(N_GROUPS * r + g)]
                    chosen = (0, 16 * g * strip + code * (strip // 16))
                    total = add_scaled(total, 1, load(scratch, chosen, STRIP))
                store(scratch, place, total)
        for r in range(out.shape[0]):
            store(out, (r, j), load(scratch, (0, (totals + r) * strip), STRIP))


class Buffers(NamedTuple):
    """What `multiply_down` writes to."""

    words: np.ndarray
    codes: np.ndarray
    sums: np.ndarray
    panel: np.ndarray

    @staticmethod
    def kinds(n_rows: int, depth: int) -> list[tuple[tuple[int, ...], Any]]:
        """The arrays' shapes and dtypes."""
        words, single = ((-(-depth // DEPTH), n_rows), np.uint64), np.float32
        if HAS_AVX_512:
            return [words, *permutes.buffer_kinds(n_rows, depth, single)]
        sums = _scratch(n_rows, single), single
        return [words, ((0, 0, 0), np.int32), sums, ((0, 0), single)]


@pasted
def multiply_down(
    bits: np.ndarray,
    matrix: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
    buffers: Buffers,
) -> None:
    """``bits @ matrix.T + bias`` in float32. The rows of `out` are padded to 16s."""
    pack_rows(bits, buffers.words)
    yes, zero, n_rows = np.bool_(1), np.intp(0), len(bits)
    if HAS_AVX_512:
        permutes.unpack(buffers.words, buffers.codes)
        own, n = out[: n_rows + -n_rows % 16], -(-len(matrix) // permutes.LANES)
        permutes.fill(
            buffers.codes, matrix, bias, own, yes, zero, n, buffers.sums, buffers.panel
        )
    else:
        n = -(-4 * len(matrix) // STRIP)
        fill(buffers.words, matrix, bias, out[:n_rows], yes, zero, n, buffers.sums)
