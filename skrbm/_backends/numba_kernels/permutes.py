"""`lookup` for float32 under AVX-512, where a register holds a whole table.

The 16 sums of four weights fill one register, and one permutation looks them up for 16
rows of bits. So tables are made on the way, and never stored. The result comes with its
rows side by side, and is transposed a tile at a time.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from skrbm._arrays import aligned_arrays
from skrbm._backends.numba_kernels._compile import inline, lean_jit, prefer_wide_vectors
from skrbm._backends.numba_kernels._lanes import (
    LINE,
    load,
    prefetch,
    spread,
    store,
    transpose_tile,
)

#: The float32 numbers in a register.
LANES = 16
#: The most rows of bits that are looked up in one table before the next is made.
HEIGHT = 128
#: The number of a row's bits that `lookup` packs into each of its 64-bit words.
DEPTH = 32
#: The groups of four bits whose codes stay in the first cache.
CACHED_GROUPS = 32


def buffer_kinds(
    n_rows: int, depth: int, dtype: Any
) -> list[tuple[tuple[int, ...], Any]]:
    """The shapes and dtypes of the codes, the tile and the panel."""
    return [
        ((-(-n_rows // HEIGHT), -(-depth // 4), HEIGHT), np.int32),
        ((LANES, HEIGHT), dtype),
        ((depth + 2 * DEPTH, LANES), dtype),
    ]


def begin(
    words: np.ndarray, matrix: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, int, Callable[[int, int], None]]:
    """See `lookup`: the result, its number of strips, and what fills some of them."""
    n_rows, (depth, width) = words.shape[1], matrix.shape
    kinds, flipped = (
        buffer_kinds(n_rows, depth, matrix.dtype),
        not matrix.flags.c_contiguous,
    )
    codes, *own = aligned_arrays(*kinds)
    unpack(words, codes)
    out = np.empty((n_rows + -n_rows % LANES, width), matrix.dtype)
    arrays = codes, matrix.T if flipped else matrix, bias, out

    def fill_strips(first: int, last: int) -> None:
        # Each further thread has a tile and a panel of its own.
        scratch = aligned_arrays(*kinds[1:]) if first else own
        fill(*arrays, flipped, first, last, *scratch)

    return out[:n_rows], -(-width // LANES), fill_strips


@inline
def _height(n_rows: int, n_blocks: int) -> int:
    return -(-n_rows // (n_blocks * LANES)) * LANES


@lean_jit
def unpack(words: np.ndarray, codes: np.ndarray) -> None:
    """Give each group of bits an integer, without the last word's empty groups."""
    prefer_wide_vectors()
    (n_words, n_rows), (n_blocks, n_groups, _) = words.shape, codes.shape
    height = _height(n_rows, n_blocks)
    for block in range(n_blocks):
        for g in range(n_groups):
            k, top = g >> 3, block * height
            place = g + 8 - n_groups if k == n_words - 1 else g & 7
            for r in range(min(height, n_rows - top)):
                word = words[k, np.uintp(top + r)]
                codes[block, g, r] = word >> np.uint64(8 * place + 4)


@lean_jit
def fill(
    codes: np.ndarray,
    matrix: np.ndarray,
    bias: np.ndarray,
    out: np.ndarray,
    flipped: bool,
    first: int,
    last: int,
    tile: np.ndarray,
    panel: np.ndarray,
) -> None:
    """Strips of the product with `matrix`, or with its transpose if `flipped`."""
    prefer_wide_vectors()
    depth, (n_blocks, n_groups, _) = matrix.shape[1 if flipped else 0], codes.shape
    depth = min(depth, 4 * n_groups)  # Whole words of codes may leave padding out.
    height = _height(len(out), n_blocks)
    for s in range(first, last):
        j = min(s * LANES, out.shape[1] - LANES)  # The last steps back to fit.
        # Backwards, so that the last word's empty groups are overwritten.
        for k in range((depth - 1) // DEPTH, -1, -1):
            i, row = min(k * DEPTH, depth - DEPTH), min(DEPTH * (k + 1), 4 * n_groups)
            for a in range(0, DEPTH, LANES if flipped else 1):
                if flipped:
                    transpose_tile(matrix, j, i + a, panel, row + a, 0)
                else:
                    store(panel, (row + a, 0), load(matrix, (i + a, j), LINE))
                    prefetch(matrix, (i + a, j + 2 * LANES - 1))
        for block in range(n_blocks):
            n_own = min(height, len(out) - block * height)
            for c in range(LANES):
                for r in range(HEIGHT):
                    tile[c, r] = bias[np.uintp(j + c)]
            for g in range(0, n_groups, CACHED_GROUPS):
                n = min(CACHED_GROUPS, n_groups - g)
                for c in range(0, LANES, 2):
                    _add_two_columns(codes, block, g, n, panel, c, n_own // LANES, tile)
            for r in range(0, n_own, LANES):
                transpose_tile(tile, 0, r, out, block * height + r, j)


@intrinsic
def _add_two_columns(
    typing_context: Any,
    codes: Any,
    block: Any,
    first: Any,
    n_groups: Any,
    panel: Any,
    column: Any,
    n_vectors: Any,
    tile: Any,
) -> Any:
    """Add the sums that some groups' codes pick to a row of `tile`, and to the next.

    Group g's weights are in the rows of `panel` from ``DEPTH + 4 * g`` on.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        single, number = ir.FloatType(), context.get_value_type(types.intp)
        floats, integers = (ir.VectorType(x, LANES) for x in (single, ir.IntType(32)))
        permute = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(floats, [floats, integers]),
            "llvm.x86.avx512.permvar.sf.512",
        )
        has_bit = [floats([k >> b & 1 for k in range(LANES)]) for b in range(4)]
        fast = {"flags": ("contract", "nsz")}

        block, first, n_groups, _, column, n_vectors = values[1:7]
        codes, panel, tile = (
            context.make_array(signature.args[i])(context, builder, values[i])
            for i in (0, 4, 7)
        )

        def at(start: Any, row: Any, width: int, place: int, kind: Any) -> Any:
            index = builder.add(builder.mul(row, number(width)), number(place))
            return builder.bitcast(builder.gep(start, [index]), kind.as_pointer())

        skipped = builder.mul(block, builder.extract_value(codes.shape, 1))
        codes = at(codes.data, builder.add(skipped, first), HEIGHT, 0, integers.element)
        weights = builder.gep(panel.data, [column])
        weights = at(weights, first, 4 * LANES, DEPTH * LANES, single)

        def table(g: Any, c: int) -> Any:
            total = floats([0] * LANES)
            for b, mask in enumerate(has_bit):
                weight = builder.load(at(weights, g, 4 * LANES, b * LANES + c, single))
                term = builder.fmul(spread(builder, weight, LANES), mask, **fast)
                total = builder.fadd(total, term, **fast)
            return total

        # One loop for each number of vectors, so that every sum stays in a register.
        done = builder.append_basic_block("done")
        switch = builder.switch(n_vectors, done)
        for n in range(1, HEIGHT // LANES + 1):
            switch.add_case(n, case := builder.append_basic_block())
            builder.position_at_end(case)
            targets = {
                (v, c): at(tile.data, column, HEIGHT, c * HEIGHT + v * LANES, floats)
                for v in range(n)
                for c in range(2)
            }
            sums = {
                key: cgutils.alloca_once_value(builder, builder.load(x, align=LINE))
                for key, x in targets.items()
            }
            with cgutils.for_range(builder, n_groups) as loop:
                tables = [table(loop.index, c) for c in range(2)]
                for (v, c), total in sums.items():
                    picks = at(codes, loop.index, HEIGHT, v * LANES, integers)
                    picks = builder.load(picks, align=LINE)
                    picked = builder.call(permute, [tables[c], picks])
                    builder.store(builder.fadd(builder.load(total), picked), total)
            for key, x in targets.items():
                builder.store(builder.load(sums[key]), x, align=LINE)
            builder.branch(done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    whole = types.intp
    return types.none(codes, whole, whole, whole, panel, whole, whole, tile), generate
