"""Many steps of CD or PCD on a binary machine, in one call.

A row of bits picks rows of W, and its gradient touches only those. Centring and decay
would make every step dense, so the weights are kept as

    W = scale · (A + v̄uᵀ)

where decay changes `scale`, the v̄ in (v − v̄)(h − h̄)ᵀ changes u, and A gets the rest.
Without centring, v̄ and h̄ are zero. Every array is padded with zeros by `padded`.
"""

from typing import Any, NamedTuple

import numpy as np

from skrbm._kernels._compile import cast, lean_jit, prefer_wide_vectors, subroutine
from skrbm._kernels._lanes import aligned_empty, dot_tile
from skrbm._kernels._math import logistic
from skrbm._kernels._random import key_at, uniform
from skrbm._kernels.products import add_rows, list_entries, transpose_entries

#: The scale is multiplied into A before it falls below this.
_MIN_SCALE = 1e-3

#: Rows of the two tables of vectors, `visible` and `hidden`. Both start with the bias
#: and its step. The visible one goes on with v̄.
BIAS, STEP, OFFSET = range(3)
#: The hidden one goes on with its means, u, v̄ᵀW, and the step of v̄ᵀW.
BATCH_MEAN, RUNNING_MEAN, U, PROJECTION, SHIFT = range(2, 7)
N_VECTORS = 7


class Rule(NamedTuple):
    """What a step is."""

    n_hidden: int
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
    array = aligned_empty((n_rows, width + -width % 16), dtype)
    array.fill(0)
    return array


def scratch(rule: Rule, n_visible: int, dtype: Any) -> tuple[Any, ...]:
    """The arrays that `learn` only writes: v, p, q and two lists of v's entries."""
    n_rows = rule.batch_size + rule.n_chains
    v, p = padded(n_rows, n_visible, dtype), padded(n_rows, rule.n_hidden, dtype)
    lists = [
        (np.zeros(n + 1, np.intp), np.empty(v.size, np.int32), np.empty(v.size, dtype))
        for n in (n_rows, v.shape[1])
    ]
    return v, p, padded(rule.n_chains + 2, n_visible, dtype), *lists


@lean_jit
def learn(
    rule: Rule,
    data: np.ndarray,
    rates: np.ndarray,
    seed: np.uint64,
    counter: int,
    a: np.ndarray,
    visible: np.ndarray,
    hidden: np.ndarray,
    h: np.ndarray,
    v: np.ndarray,
    p: np.ndarray,
    q: np.ndarray,
    by_row: Any,
    by_column: Any,
) -> int:
    """Take a step at each rate, and return the stream's new counter.

    `a` is W on entry and on exit. The bits `v` and their hidden means `p` hold the
    batch, then the chains. `h` holds the chains' hidden states, then h̄, which rides
    along because decay needs Wh̄; `q` gets their products with A.
    """
    n_visible, n_hidden, size = data.shape[1], rule.n_hidden, rule.batch_size
    n_rows, scale = size + rule.n_chains, 1.0
    starts, columns, values = by_row
    v_offset, u, probabilities = visible[OFFSET], hidden[U], q[: rule.n_chains]
    h_offset, needs_offset = h[rule.n_chains], rule.centering and rule.weight_decay > 0
    _clear(hidden[PROJECTION])
    for j in range(n_visible):
        _mix(hidden[PROJECTION], 1.0, np.float64(v_offset[j]), a[j])

    for step in range(rates.size):
        # Sweep 0 is the batch's, and each later one is a Gibbs step of the chains.
        for sweep in range(rule.n_gibbs_steps + 1):
            first, last = (size, n_rows) if sweep else (0, size)
            bits, means = v[first:last], p[first:last]
            if sweep:
                _multiply_down(h, rule.n_chains + needs_offset, a, q)
                _to_means(
                    probabilities, n_visible, visible[BIAS], scale, h, u, v_offset
                )
            counter += 1
            source = probabilities if sweep else data[step * size :]
            _draw(source, bits, n_visible, seed, counter)

            list_entries(bits, starts[first : last + 1], columns, values)
            for r in range(last - first):
                _clear(means[r])
            add_rows(starts[first : last + 1], columns, values, a, means)
            _to_means(means, n_hidden, hidden[BIAS], scale, bits, v_offset, u)
            if sweep > 0 if rule.persistent else sweep < rule.n_gibbs_steps:
                counter += 1
                _draw(means, h[: rule.n_chains], n_hidden, seed, counter)
            if not sweep:
                _move_offset(rule, means, hidden, h_offset)

        rate = rates[step]
        _move_biases(
            rule, rate, scale, visible, hidden, h_offset, q[rule.n_chains], v, p
        )
        scale *= 1 - rate * rule.weight_decay
        if abs(scale) < _MIN_SCALE:
            _fold(a, scale, v_offset, u)
            scale = 1.0
        for r in range(n_rows):
            _mix(p[r], 1 / scale, 0.0, u)
            _mix(u, 1.0, -1.0, p[r])
        transpose_entries(
            starts, columns, values, by_column[0], by_column[1], by_column[2]
        )
        add_rows(by_column[0], by_column[1], by_column[2], p, a)

    _fold(a, scale, v_offset, u)
    return counter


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
def _move_biases(
    rule: Rule,
    rate: float,
    scale: float,
    visible: np.ndarray,
    hidden: np.ndarray,
    h_offset: np.ndarray,
    a_times_offset: np.ndarray,
    v: np.ndarray,
    p: np.ndarray,
) -> None:
    """Move all but W, and turn each row of `p` into d = ±rate·(p − h̄)/(phase size).

    The step of W is then ΔW = Σ (v − v̄)dᵀ − rate·decay·W. Besides its own step, b
    gets −ΔW·h̄ and c gets −v̄ᵀΔW, neither of which needs ΔW itself.
    """
    size, shrink = rule.batch_size, rate * rule.weight_decay
    v_offset, b_step = visible[OFFSET], visible[STEP]
    c_step, shift, target = hidden[STEP], hidden[SHIFT], rule.sparsity_target
    for i in range(rule.n_hidden):
        c_step[i] = rate * rule.sparsity_pull * (target - hidden[BATCH_MEAN, i])
    _mix(b_step, 0.0, -rate * rule.bias_decay, visible[BIAS])
    _mix(c_step, 1.0, -rate * rule.bias_decay, hidden[BIAS])
    _mix(shift, 0.0, -shrink, hidden[PROJECTION])
    along_offset, offset_norm = 0.0, _dot(v_offset, v_offset)
    for r in range(size + rule.n_chains):
        weight, d = rate / size if r < size else -rate / rule.n_chains, p[r]
        _mix(d, weight, -weight, h_offset)
        overlap = _dot(d, h_offset)
        along_offset += overlap
        _mix(b_step, 1.0, weight - overlap, v[r])
        _mix(c_step, 1.0, 1.0, d)
        _mix(shift, 1.0, _dot(v[r], v_offset) - offset_norm, d)
    if rule.centering and shrink:
        along_offset += shrink * scale * _dot(hidden[U], h_offset)
        _mix(b_step, 1.0, shrink * scale, a_times_offset)

    _mix(b_step, 1.0, along_offset, v_offset)
    _mix(c_step, 1.0, -1.0, shift)
    _mix(visible[BIAS], 1.0, 1.0, b_step)
    _mix(hidden[BIAS], 1.0, 1.0, c_step)
    _mix(hidden[PROJECTION], 1.0, 1.0, shift)


@subroutine
def _fold(a: np.ndarray, scale: float, v_offset: np.ndarray, u: np.ndarray) -> None:
    """Make A equal to W, and u zero."""
    for j in range(v_offset.size):
        _mix(a[j], scale, scale * v_offset[j], u)
    _clear(u)


@subroutine
def _multiply_down(h: np.ndarray, n_rows: int, a: np.ndarray, out: np.ndarray) -> None:
    """``out = h @ a.T``. BLAS would spend longer on packing `a` than on a few rows."""
    j = 0
    while j < out.shape[1]:
        done = 0
        for r in range(0, n_rows, 2):
            done = dot_tile(h, r, a, j, out)
        j += done


@subroutine
def _to_means(
    products: np.ndarray,
    n_units: int,
    bias: np.ndarray,
    scale: float,
    other: np.ndarray,
    other_factor: np.ndarray,
    own_factor: np.ndarray,
) -> None:
    """Turn the `other` layer's `products` with A into this layer's means.

    The two factors are those of v̄uᵀ.
    """
    prefer_wide_vectors()
    for r in range(products.shape[0]):
        overlap = cast(_dot(other[r], other_factor), bias)
        for i in range(products.shape[1]):
            field = cast(scale, bias) * (products[r, i] + overlap * own_factor[i])
            mean = logistic(field + bias[i])
            products[r, i] = mean if np.int32(i) < np.int32(n_units) else cast(0, bias)


@subroutine
def _draw(
    means: np.ndarray, out: np.ndarray, n_units: int, seed: np.uint64, counter: int
) -> None:
    """Draw bits into `out`, with the numbers that unpadded rows would get."""
    prefer_wide_vectors()
    key = key_at(seed, counter)
    for r in range(out.shape[0]):
        for i in range(means.shape[1]):
            out[r, i] = uniform(key, r * n_units + i) < means[r, i]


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
