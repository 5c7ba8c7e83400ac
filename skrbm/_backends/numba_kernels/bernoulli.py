"""Binary units: each function is one pass, with no temporary arrays."""

from typing import Any

import numpy as np

from skrbm._backends.numba_kernels._compile import (
    cast,
    elementwise,
    inline,
    lean_jit,
    prefer_wide_vectors,
)
from skrbm._backends.numba_kernels._math import exp, log1p_exp, logistic
from skrbm._backends.numba_kernels._random import next_key, uniform
from skrbm._random import Stream

#: A sum of log(1 + e^−|x|) takes one logarithm, of a product of at most so many terms.
RUN = 512


def softplus(x: np.ndarray) -> np.ndarray:
    return elementwise(_softplus, x)


def softplus_sums(x: np.ndarray) -> np.ndarray:
    _softplus_sums(np.ascontiguousarray(x), sums := np.empty(len(x), x.dtype))
    return sums


def sigmoid(x: np.ndarray) -> np.ndarray:
    return elementwise(_sigmoid, x)


def draw_bits(probabilities: np.ndarray, stream: Stream) -> np.ndarray:
    return elementwise(_draw_bits, probabilities, next_key(stream))


def sample_bits(field: np.ndarray, stream: Stream) -> np.ndarray:
    return elementwise(_sample_bits, field, next_key(stream))


def anneal_bits(
    slope: np.ndarray, base: np.ndarray, old: float, new: float, stream: Stream
) -> tuple[np.ndarray, np.ndarray]:
    slope, base = np.ascontiguousarray(slope), np.ascontiguousarray(base, slope.dtype)
    gains, bits = np.empty(len(slope), slope.dtype), np.empty_like(slope)
    _anneal_bits(slope, base, float(old), float(new), gains, bits, next_key(stream))
    return gains, bits


@lean_jit
def _softplus(x: np.ndarray, out: np.ndarray) -> None:
    prefer_wide_vectors()
    for i in range(x.size):
        out[i] = log1p_exp(x[i])


@lean_jit
def _softplus_sums(x: np.ndarray, sums: np.ndarray) -> None:
    prefer_wide_vectors()
    for r in range(x.shape[0]):
        sums[r] = 0
        for start in range(0, x.shape[1], RUN):
            rise, product = cast(0, x), 1.0
            for i in range(np.uintp(start), np.uintp(min(start + RUN, x.shape[1]))):
                rise += _positive(x[r, i])
                product *= 1.0 + exp(-abs(x[r, i]))
            sums[r] += rise + np.log(product)


@lean_jit
def _sigmoid(x: np.ndarray, out: np.ndarray) -> None:
    prefer_wide_vectors()
    for i in range(x.size):
        out[i] = logistic(x[i])


@lean_jit
def _draw_bits(probabilities: np.ndarray, out: np.ndarray, key: np.uint64) -> None:
    prefer_wide_vectors()
    for i in range(out.size):
        out[i] = uniform(key, i) < probabilities[i]


@lean_jit
def _sample_bits(field: np.ndarray, out: np.ndarray, key: np.uint64) -> None:
    prefer_wide_vectors()
    for i in range(out.size):
        out[i] = uniform(key, i) < logistic(field[i])


@lean_jit
def _anneal_bits(
    slope: np.ndarray,
    base: np.ndarray,
    old: float,
    new: float,
    gains: np.ndarray,
    bits: np.ndarray,
    key: np.uint64,
) -> None:
    prefer_wide_vectors()
    zero, one, width = cast(0, base), cast(1, base), slope.shape[1]
    for r in range(slope.shape[0]):
        gains[r] = 0
        for start in range(0, width, RUN):
            rise, ratio = zero, 1.0
            for i in range(np.uintp(start), np.uintp(min(start + RUN, width))):
                before = base[r, i] + cast(old, base) * slope[r, i]
                after = base[r, i] + cast(new, base) * slope[r, i]
                tail = exp(-abs(after))
                rise += _positive(after) - _positive(before)
                ratio *= (one + tail) / (one + exp(-abs(before)))
                share = one if after > zero else tail
                bits[r, i] = uniform(key, r * width + np.intp(i)) * (one + tail) < share
            gains[r] += rise + np.log(ratio)


@inline
def _positive(x: Any) -> Any:
    return cast(0, x) if x < 0 else x
