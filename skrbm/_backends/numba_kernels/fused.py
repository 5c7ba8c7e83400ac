"""Many steps of CD or PCD on a binary machine, in one call.

A row of bits picks rows of W, and its gradient touches only those. Centring and decay
would make every step dense, so the weights are kept as

    W = scale · (A + v̄uᵀ)

where decay changes `scale`, the v̄ in (v − v̄)(h − h̄)ᵀ changes u, and A gets the rest.
Without centring, v̄ and h̄ are zero. Every array is padded with zeros by `padded`.

A large machine's visible units are cut into two parts, each with its rows of A. Only
their inputs to the hidden layer have to be added up, so two threads can take a part
each, and both do the hidden layer's small share of the work. One thread that takes
both parts does the same arithmetic, and gets the same result to the last bit.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from skrbm._arrays import aligned_arrays, aligned_empty
from skrbm._backends.numba_kernels import lookup
from skrbm._backends.numba_kernels._compile import (
    cast,
    lean_jit,
    prefer_wide_vectors,
    subroutine,
)
from skrbm._backends.numba_kernels._lanes import TILE_ROWS, dot_tile, padded_width
from skrbm._backends.numba_kernels._math import logistic
from skrbm._backends.numba_kernels._random import key_at, uniform
from skrbm._backends.numba_kernels._threads import meet
from skrbm._backends.numba_kernels.products import (
    add_rows,
    list_entries,
    transpose_entries,
)

#: The scale is multiplied into A before it falls below this.
_MIN_SCALE = 1e-3

#: Rows of the two tables of vectors, `visible` and `hidden`. Both start with the bias
#: and its step. The visible one goes on with v̄, and zeros.
BIAS, STEP, OFFSET, ZEROS = range(4)
#: The hidden one goes on with its means, u, v̄ᵀW, and the step of v̄ᵀW.
BATCH_MEAN, RUNNING_MEAN, U, PROJECTION, SHIFT = range(2, 7)
N_VECTORS = 7
#: Rows of the table with a number for each row of bits: v·v̄, and one for any use.
OVERLAP, SPARE = range(2)


class Rule(NamedTuple):
    """What a step is."""

    n_hidden: int
    width: int  # that, up to a multiple of 16: what the products take of a padded row
    batch_size: int
    n_chains: int
    n_gibbs_steps: int
    persistent: bool
    centering: bool
    offset_rate: float
    weight_decay: float
    bias_decay: float
    sparsity_target: float
    sparsity_pull: float  # 0 for no target


def padded(n_rows: int, width: int, dtype: Any) -> np.ndarray:
    """Zeros whose rows have a multiple of 16 entries, as `dot_tile` needs."""
    array = aligned_empty((n_rows, padded_width(width)), dtype)
    array.fill(0)
    return array


class Part(NamedTuple):
    """Some neighbouring visible units, and the arrays that only they need."""

    number: int
    start: int
    n_units: int
    a: np.ndarray  # their rows of W, on entry and on exit
    visible: np.ndarray
    v: np.ndarray  # the bits of the batch, then those of the chains
    q: np.ndarray  # the products of `Side.h` with A
    by_row: Any  # the entries of v, in CSR form
    by_column: Any
    lookup: Any  # its buffers, if the chains are enough for one; or else None

    @classmethod
    def of(cls, rule: Rule, number: int, units: range, dtype: Any) -> "Part":
        n_rows, n_units = rule.batch_size + rule.n_chains, len(units)
        v, q = (
            padded(n_rows, n_units, dtype),
            padded(rule.n_chains + 17, n_units, dtype),
        )
        lists = [
            (np.zeros(n + 1, np.intp), np.empty(v.size, "i4"), np.empty(v.size, dtype))
            for n in (n_rows, v.shape[1])
        ]
        a, visible = padded(v.shape[1], rule.n_hidden, dtype), padded(4, n_units, dtype)
        buffers = None
        if a.itemsize == 4 and lookup.takes(rule.n_chains, a):
            kinds = lookup.Buffers.kinds(rule.n_chains, rule.width)
            buffers = lookup.Buffers(*aligned_arrays(*kinds))
        return cls._make(
            [number, units.start, n_units, a, visible, v, q, *lists, buffers]
        )


class Side(NamedTuple):
    """The hidden layer's arrays, of which each thread has its own."""

    hidden: np.ndarray
    h: np.ndarray  # the chains' states, then h̄, since decay needs Wh̄, then zeros
    p: np.ndarray  # the means for the batch, then for the chains
    numbers: np.ndarray

    @classmethod
    def of(cls, rule: Rule, dtype: Any) -> "Side":
        n_rows = rule.batch_size + rule.n_chains
        heights = N_VECTORS, rule.n_chains + 3, n_rows
        arrays = (padded(height, rule.n_hidden, dtype) for height in heights)
        return cls(*arrays, np.zeros((2, n_rows)))  # type: ignore[call-arg]


class Inputs(NamedTuple):
    """Each part's vA and v·v̄, twice: one is written while the other may be read."""

    products: np.ndarray  # (2, n_parts, n_rows, n_hidden)
    overlaps: np.ndarray  # (2, n_parts, n_rows)

    @classmethod
    def of(cls, rule: Rule, n_parts: int, dtype: Any) -> "Inputs":
        shape = 2, n_parts, max(rule.batch_size, rule.n_chains)
        products = padded(math.prod(shape), rule.n_hidden, dtype)
        return cls(products.reshape(*shape, -1), np.zeros(shape))


@lean_jit
def learn(
    rule: Rule,
    data: np.ndarray,
    rates: np.ndarray,
    seed: np.uint64,
    counter: int,
    inputs: Inputs,
    board: np.ndarray,
    parts: tuple[Part, Part],
    n_own: int,
    side: Side,
) -> int:
    """Take a step at each rate, and return the stream's new counter.

    This call takes the first `n_own` of the `parts`. If there is another, a second
    call must take that one at the same time, and they meet at the `board`.
    """
    n_visible, n_hidden, size = data.shape[1], rule.n_hidden, rule.batch_size
    hidden, h, p, numbers = side
    n_chains, n_rows, u = rule.n_chains, size + rule.n_chains, hidden[U]
    has_partner, scale, n_meetings = n_own < inputs.products.shape[1], 1.0, np.intp(1)
    zero = int(np.intp(0))  # A bare 0 would compile each callee once more.
    width = rule.width
    n_down = n_chains + (rule.centering and rule.weight_decay > 0)

    for k in range(n_own):
        part = parts[k]
        v_offset, product = part.visible[OFFSET], inputs.products[1, part.number, 0]
        _clear(product)
        for j in range(part.n_units):
            _mix(product, 1.0, np.float64(v_offset[j]), part.a[j])
        inputs.overlaps[1, part.number, 0] = _dot(v_offset, v_offset)
    if has_partner:
        meet(board, parts[0].number, n_meetings)
    _add_up(inputs, n_meetings % 2, hidden[PROJECTION : PROJECTION + 1], numbers[SPARE])
    offset_norm = numbers[SPARE, 0]

    for step in range(rates.size):
        # Sweep 0 is the batch's, and each later one is a Gibbs step of the chains.
        for sweep in range(rule.n_gibbs_steps + 1):
            first, last = (size, n_rows) if sweep else (0, size)
            counter, n_meetings = counter + 1, n_meetings + 1
            for r in range(n_chains if sweep else 0):
                numbers[SPARE, r] = _dot(h[r], u)
            for k in range(n_own):
                part = parts[k]
                bits, v_offset = part.v[first:last], part.visible[OFFSET]
                source, left = data[step * size :], part.start
                if sweep:
                    source, left, bias = part.q[:n_chains], zero, part.visible[BIAS]
                    _multiply_down(h, n_chains, n_down, width, part, part.lookup)
                    _to_means(source, bias, scale, numbers[SPARE], v_offset)
                key = key_at(seed, counter)
                _draw(source, left, bits, part.n_units, key, part.start, n_visible)

                starts, columns, values = part.by_row
                products = inputs.products[n_meetings % 2, part.number]
                for r in range(last - first):
                    _clear(products[r])
                    inputs.overlaps[n_meetings % 2, part.number, r] = _dot(
                        bits[r], v_offset
                    )
                list_entries(bits, starts[first : last + 1], columns, values)
                add_rows(
                    starts[first : last + 1], columns, values, part.a, products, width
                )
            if has_partner:
                meet(board, parts[0].number, n_meetings)

            means, overlaps = p[first:last], numbers[OVERLAP, first:last]
            _add_up(inputs, n_meetings % 2, means, overlaps)
            _to_means(means, hidden[BIAS], scale, overlaps, u)
            for r in range(last - first):
                _clear(means[r, n_hidden:])
            if sweep > 0 if rule.persistent else sweep < rule.n_gibbs_steps:
                counter += 1
                key = key_at(seed, counter)
                _draw(means, zero, h[:n_chains], n_hidden, key, zero, n_hidden)
            if not sweep:
                _move_offset(rule, means, hidden, h[n_chains])

        rate = rates[step]
        along_offset = _move_hidden_bias(rule, rate, scale, offset_norm, side)
        for k in range(n_own):
            _move_visible_bias(
                rule, rate, scale, along_offset, numbers[SPARE], parts[k]
            )
        scale *= 1 - rate * rule.weight_decay
        if abs(scale) < _MIN_SCALE:
            _fold(parts, n_own, scale, u)
            scale = 1.0
        for r in range(n_rows):
            _mix(p[r], 1 / scale, 0.0, u)
            _mix(u, 1.0, -1.0, p[r])
        for k in range(n_own):
            starts, columns, values = parts[k].by_row
            new_starts, rows, new_values = parts[k].by_column
            transpose_entries(starts, columns, values, new_starts, rows, new_values)
            add_rows(new_starts, rows, new_values, p, parts[k].a, width)

    _fold(parts, n_own, scale, u)
    return counter


@subroutine
def _add_up(inputs: Inputs, turn: int, out: np.ndarray, overlaps: np.ndarray) -> None:
    """The sums of the parts' products and overlaps, for as many rows as `out` has."""
    products, n_parts = inputs.products, inputs.products.shape[1]
    for r in range(out.shape[0]):
        overlaps[r] = 0
        for number in range(n_parts):
            _mix(out[r], 1.0 if number else 0.0, 1.0, products[turn, number, r])
            overlaps[r] += inputs.overlaps[turn, number, r]


@subroutine
def _move_offset(
    rule: Rule, means: np.ndarray, hidden: np.ndarray, h_offset: np.ndarray
) -> None:
    """Average the batch's hidden `means`, and move the running mean towards that."""
    mean, running_mean = hidden[BATCH_MEAN], hidden[RUNNING_MEAN]
    _clear(mean)
    for r in range(rule.batch_size):
        _mix(mean, 1.0, 1 / rule.batch_size, means[r])
    _mix(running_mean, 1 - rule.offset_rate, rule.offset_rate, mean)
    _mix(h_offset, 0.0, 1.0 if rule.centering else 0.0, running_mean)


@subroutine
def _move_hidden_bias(
    rule: Rule, rate: float, scale: float, offset_norm: float, side: Side
) -> float:
    """Move c, and turn each row of `p` into d = ±rate·(p − h̄)/(phase size).

    The step of W is then ΔW = Σ (v − v̄)dᵀ − rate·decay·W. Besides its own step, b
    gets −ΔW·h̄ and c gets −v̄ᵀΔW, neither of which needs ΔW itself. What b gets of each
    row of v is left in the spare numbers, and what it gets of v̄ is returned.
    """
    hidden, h, p, numbers = side
    size, shrink, h_offset = rule.batch_size, rate * rule.weight_decay, h[rule.n_chains]
    c_step, shift, target = hidden[STEP], hidden[SHIFT], rule.sparsity_target
    for i in range(rule.n_hidden):
        c_step[i] = rate * rule.sparsity_pull * (target - hidden[BATCH_MEAN, i])
    _mix(c_step, 1.0, -rate * rule.bias_decay, hidden[BIAS])
    _mix(shift, 0.0, -shrink, hidden[PROJECTION])
    along_offset = shrink * scale * _dot(hidden[U], h_offset)
    for r in range(size + rule.n_chains):
        weight, d = rate / size if r < size else -rate / rule.n_chains, p[r]
        _mix(d, weight, -weight, h_offset)
        overlap = _dot(d, h_offset)
        along_offset += overlap
        numbers[SPARE, r] = weight - overlap
        _mix(c_step, 1.0, 1.0, d)
        _mix(shift, 1.0, numbers[OVERLAP, r] - offset_norm, d)
    _mix(c_step, 1.0, -1.0, shift)
    _mix(hidden[BIAS], 1.0, 1.0, c_step)
    _mix(hidden[PROJECTION], 1.0, 1.0, shift)
    return along_offset


@subroutine
def _move_visible_bias(
    rule: Rule,
    rate: float,
    scale: float,
    along_offset: float,
    along_rows: np.ndarray,
    part: Part,
) -> None:
    bias, step = part.visible[BIAS], part.visible[STEP]
    _mix(step, 0.0, -rate * rule.bias_decay, bias)
    for r in range(along_rows.size):
        _mix(step, 1.0, along_rows[r], part.v[r])
    if rule.centering:
        _mix(step, 1.0, rate * rule.weight_decay * scale, part.q[rule.n_chains])
    _mix(step, 1.0, along_offset, part.visible[OFFSET])
    _mix(bias, 1.0, 1.0, step)


@subroutine
def _fold(parts: tuple[Part, Part], n_own: int, scale: float, u: np.ndarray) -> None:
    """Make A equal to W, and u zero."""
    for k in range(n_own):
        a, v_offset = parts[k].a, parts[k].visible[OFFSET]
        for j in range(v_offset.size):
            _mix(a[j], scale, scale * v_offset[j], u)
    _clear(u)


@subroutine
def _multiply_down(
    h: np.ndarray, n_chains: int, n_rows: int, width: int, part: Part, buffers: Any
) -> None:
    """``q = h @ a.T``. BLAS would spend longer on packing `a` than on a few rows."""
    a, out, j, first = part.a, part.q, 0, 0
    if buffers is not None:
        lookup.multiply_down(h[:n_chains], a, part.visible[ZEROS], out, buffers)
        first = n_chains
    while j < out.shape[1]:
        done = out.shape[1]
        for r in range(first, n_rows, TILE_ROWS):
            done = dot_tile(h, r, a, j, out, width)
        j += done


@subroutine
def _to_means(
    products: np.ndarray,
    bias: np.ndarray,
    scale: float,
    overlaps: np.ndarray,
    factor: np.ndarray,
) -> None:
    """Turn the other layer's `products` with A into this layer's means.

    Of v̄uᵀ, this layer has the `factor`, and the other's rows have these `overlaps`.
    """
    prefer_wide_vectors()
    for r in range(products.shape[0]):
        overlap = cast(overlaps[r], bias)
        for i in range(products.shape[1]):
            field = cast(scale, bias) * (products[r, i] + overlap * factor[i])
            products[r, i] = logistic(field + bias[i])


@subroutine
def _draw(
    means: np.ndarray,
    left: int,
    out: np.ndarray,
    n_units: int,
    key: np.uint64,
    start: int,
    width: int,
) -> None:
    """Draw `n_units` bits a row, given the columns of `means` from `left` on.

    They get the numbers of the units from `start` on, in a layer of this `width`.
    """
    prefer_wide_vectors()
    for r in range(out.shape[0]):
        own = means[r, left:]
        for i in range(n_units):
            out[r, i] = uniform(key, r * width + start + i) < own[i]


@subroutine
def _mix(x: np.ndarray, keep: float, factor: float, y: np.ndarray) -> None:
    """``x = keep * x + factor * y``."""
    prefer_wide_vectors()
    for i in range(x.size):
        x[i] = cast(keep, x) * x[i] + cast(factor, x) * y[i]


@subroutine
def _clear(x: np.ndarray) -> None:
    for i in range(x.size):
        x[i] = 0


@subroutine
def _dot(x: np.ndarray, y: np.ndarray) -> float:
    prefer_wide_vectors()
    total = cast(0, x)
    for i in range(x.size):
        total += x[i] * y[i]
    return np.float64(total)
