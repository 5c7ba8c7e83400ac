"""Short vectors, for sums that the compiler would not keep in registers itself.

They are plain LLVM vectors, which it splits to fit whatever registers the processor
has. An index is an integer or a tuple into a C-contiguous array, and is not checked.
"""

import itertools
from collections.abc import Sequence
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

#: Bytes in a cache line, which is also the widest register.
LINE = 64
_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
HAS_AVX_512 = bool(config.ENABLE_AVX) and "+avx512f" in _FEATURES
#: The bytes in a register, and the rows of `dot_tile`, which has 32 or 16 of them.
REGISTER, TILE_ROWS = (LINE, 2) if HAS_AVX_512 else (LINE // 2, 3)
_FAST = ("contract", "nsz")


class Lanes(types.Type):
    """`count` numbers of one `dtype`."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def padded_width(width: int) -> int:
    """A row length of whole cache lines, and no multiple of eight of them.

    Rows that far apart would all compete for the same few places in the caches.
    """
    width += -width % 16
    return width + 16 if width >= 256 and width % 128 == 0 else width


def _pointer(context: Any, builder: Any, kinds: Any, values: Any, lanes: Lanes) -> Any:
    """The address of ``array[index]``, which are the first two `values`."""
    array_kind, index_kind = kinds[:2]
    assert array_kind.layout == "C"
    parts = [(values[1], index_kind)]
    if isinstance(index_kind, types.BaseTuple):
        parts = list(
            zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True)
        )
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    array = context.make_array(array_kind)(context, builder, values[0])
    pointer = cgutils.get_item_pointer(context, builder, array_kind, array, index)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


def _below(
    context: Any, builder: Any, kind: Any, values: Any, below: int, lanes: Lanes
) -> Any:
    """The address of ``array[row + below, column]``, for `values` in that order."""
    array, row, column = values
    index = cgutils.pack_array(builder, [builder.add(row, row.type(below)), column])
    pair = types.UniTuple(types.intp, 2)
    return _pointer(context, builder, (kind, pair), (array, index), lanes)


def _shuffle(builder: Any, first: Any, second: Any, order: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
    return builder.shuffle_vector(first, second, mask)


def spread(builder: Any, number: Any, count: int) -> Any:
    blank = ir.Constant(ir.VectorType(number.type, count), None)
    first = builder.insert_element(blank, number, ir.IntType(32)(0))
    return _shuffle(builder, first, first, [0] * count)


@intrinsic(prefer_literal=True)
def load(typing_context: Any, array: Any, index: Any, n_bytes: Any) -> Any:
    """The `n_bytes`, a constant, that start at ``array[index]``."""
    if not isinstance(n_bytes, types.IntegerLiteral):
        return None
    lanes = Lanes(array.dtype, 8 * n_bytes.literal_value // array.dtype.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, signature.args, values, lanes)
        return builder.load(pointer, align=1)

    return lanes(array, index, n_bytes), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write `lanes`, starting at ``array[index]``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, signature.args, values, lanes)
        builder.store(values[2], pointer, align=1)
        return context.get_dummy_value()

    return types.none(array, index, lanes), generate


@intrinsic
def add_scaled(typing_context: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """``total + factor * lanes``, where `factor` is one number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = context.cast(builder, values[1], factor, lanes.dtype)
        factors = spread(builder, number, lanes.count)
        product = builder.fmul(factors, values[2], flags=_FAST)
        return builder.fadd(values[0], product, flags=_FAST)

    return lanes(total, factor, lanes), generate


@intrinsic
def spliced(typing_context: Any, first: Any, count: Any, rest: Any) -> Any:
    """The first `count` lanes of `first`, and the others of `rest`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = ir.VectorType(ir.IntType(32), first.count)(list(range(first.count)))
        limit = context.cast(builder, values[1], count, types.int32)
        early = builder.icmp_signed("<", places, spread(builder, limit, first.count))
        return builder.select(early, values[0], values[2])

    return first(first, count, rest), generate


@intrinsic
def nonzero_mask(typing_context: Any, lanes: Any) -> Any:
    """An integer whose bit k says that lane k is not zero. NaN is not zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.fcmp_unordered(
            "!=", values[0], ir.Constant(values[0].type, None)
        )
        mask = builder.bitcast(flags, ir.IntType(lanes.count))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(lanes), generate


@intrinsic
def lowest_bit(typing_context: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set in `mask`, which is not zero."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return mask(mask), generate


@intrinsic
def dot_tile(
    typing_context: Any, x: Any, i: Any, y: Any, j: Any, out: Any, depth: Any
) -> Any:
    """``out[i:i + m, j:j + n] = x[i:i + m] @ y[j:j + n].T``, returning n, at most 8.

    It reads `depth` entries a row, which must be whole cache lines. Each sum has a
    register to itself, and m is `TILE_ROWS`.
    """
    lanes = Lanes(x.dtype, 8 * REGISTER // x.dtype.bitwidth)
    n, block = REGISTER // 8, 128 // x.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = context.get_value_type(types.intp)

        def at(array: int, row: Any, below: int, column: Any, kind: Lanes) -> Any:
            place = values[array], row, column
            return _below(context, builder, signature.args[array], place, below, kind)

        zero, rows = ir.Constant(context.get_value_type(lanes), None), range(TILE_ROWS)
        slots = [cgutils.alloca_once_value(builder, zero) for _ in range(n * len(rows))]
        limits = number(0), values[5], number(lanes.count)
        with cgutils.for_range_slice(builder, *limits) as (k, _):
            xs = [builder.load(at(0, values[1], a, k, lanes), align=1) for a in rows]
            for b in range(n):
                other = builder.load(at(2, values[3], b, k, lanes), align=1)
                for own, slot in zip(xs, slots[b::n], strict=True):
                    product = builder.fmul(own, other, flags=_FAST)
                    builder.store(
                        builder.fadd(builder.load(slot), product, flags=_FAST), slot
                    )

        for first in range(0, len(slots), block):
            sums = _totals(builder, [*map(builder.load, slots[first : first + block])])
            column = builder.add(values[3], number(first % n))
            place = at(4, values[1], first // n, column, Lanes(x.dtype, block))
            builder.store(sums, place, align=1)
        return number(n)

    return types.intp(x, types.intp, y, types.intp, out, types.intp), generate


def _totals(builder: Any, vectors: list[Any]) -> Any:
    """The sum of each one's lanes, for as many `vectors` as fill 16 bytes with them.

    Shuffles are fast within 16 bytes, so those come first.
    """
    block, count = len(vectors), vectors[0].type.count
    even = [
        start + side + lane
        for start in range(0, count, block)
        for side in (0, count)
        for lane in range(0, block, 2)
    ]
    orders = even, [lane + 1 for lane in even]
    while len(vectors) > 1:
        vectors = [
            builder.fadd(*(_shuffle(builder, *two, order) for order in orders))
            for two in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    (total,) = vectors
    while (half := total.type.count // 2) >= block:
        halves = range(half), range(half, 2 * half)
        total = builder.fadd(*(_shuffle(builder, total, total, own) for own in halves))
    return total


@intrinsic
def transpose_tile(
    typing_context: Any, x: Any, i: Any, j: Any, out: Any, k: Any, m: Any
) -> Any:
    """``out[k:k + n, m:m + n] = x[i:i + n, j:j + n].T``, where n fills a cache line."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = Lanes(x.dtype, 8 * REGISTER // x.dtype.bitwidth)
        n, kinds = lanes.count, signature.args

        def at(array: int, below: int, right: int) -> Any:
            matrix, row, column = values[array : array + 3]
            place = matrix, row, builder.add(column, column.type(right))
            return _below(context, builder, kinds[array], place, below, lanes)

        # A square of registers at a time.
        for top, left in itertools.product(range(0, n * LINE // REGISTER, n), repeat=2):
            rows = [builder.load(at(0, top + a, left), align=1) for a in range(n)]
            for a, row in enumerate(_transposed(builder, rows)):
                builder.store(row, at(3, left + a, top), align=1)
        return context.get_dummy_value()

    place = types.intp, types.intp
    return types.none(x, *place, out, *place), generate


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Swap each bit of a row's number with that of a lane's."""
    n = len(rows)
    for bit in (1 << k for k in range(n.bit_length() - 1)):
        upper = [n + lane - bit if lane & bit else lane for lane in range(n)]
        rows = [
            _shuffle(
                builder, rows[a & ~bit], rows[a | bit], [k + (a & bit) for k in upper]
            )
            for a in range(n)
        ]
    return rows


@intrinsic
def line_length(typing_context: Any, array: Any) -> Any:
    """Elements in a cache line: unlike ``itemsize``, a constant to the compiler."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.intp, 8 * LINE // array.dtype.bitwidth)

    return types.intp(array), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start to bring the line of ``array[index]``, which need not exist, into cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        line = Lanes(array.dtype, 1)
        pointer = _pointer(context, builder, signature.args, values, line)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.prefetch.p0"
        )
        # For reading, into the second cache, as data.
        hints = word(0), word(2), word(1)
        builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), *hints])
        return context.get_dummy_value()

    return types.none(array, index), generate
