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
from skrbm._backends.numba_kernels._math import is_on, log1p_exp, logistic, tail_of
from skrbm._backends.numba_kernels._random import next_key, uniform
from skrbm._random import Stream

#: A sum of log(1 + e^−|x|) takes one logarithm, of a product of up to this many terms.
RUN = 128


def softplus(x: np.ndarray) -> np.ndarray:
    return elementwise(_softplus, x)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return elementwise(_sigmoid, x)


def sample_bits(field: np.ndarray, stream: Stream) -> np.ndarray:
    return elementwise(_sample_bits, field, next_key(stream))


def anneal_bits(
    slope: np.ndarray, base: np.ndarray, old: float, new: float, stream: Stream
) -> tuple[np.ndarray, np.ndarray]:
    slope, base = np.ascontiguousarray(slope), np.ascontiguousarray(base, slope.dtype)
    gains, bits = np.zeros(len(slope), slope.dtype), np.empty_like(slope)
    bases, key = (base, np.arange(len(slope), dtype=np.uintp)), next_key(stream)
    fill_annealed(slope, *bases, float(old), float(new), gains, bits, key)
    return gains, bits


@lean_jit
def _softplus(x: np.ndarray, out: np.ndarray) -> None:
    prefer_wide_vectors()
    for i in range(x.size):
        out[i] = log1p_exp(x[i])


@lean_jit
def _sigmoid(x: np.ndarray, out: np.ndarray) -> None:
    prefer_wide_vectors()
    for i in range(x.size):
        out[i] = logistic(x[i])


@lean_jit
def _sample_bits(field: np.ndarray, out: np.ndarray, key: np.uint64) -> None:
    prefer_wide_vectors()
    for i in range(out.size):
        out[i] = is_on(field[i], uniform(key, i))


@lean_jit
def fill_annealed(
    slope: np.ndarray,
    base: np.ndarray,
    picks: np.ndarray,
    old: float,
    new: float,
    gains: np.ndarray,
    bits: np.ndarray,
    key: np.uint64,
) -> None:
    """Draw `bits`, and add to the `gains`. Each row `picks` one of those of `base`."""
    prefer_wide_vectors()
    zero, one, width = cast(0, base), cast(1, base), slope.shape[1]
    middle = cast(0.75, base)
    for r in range(slope.shape[0]):
        k = picks[r]
        for start in range(0, width, RUN):
            rise, old_product, product = zero, one, one
            for i in range(np.uintp(start), np.uintp(min(start + RUN, width))):
                before = base[k, i] + cast(old, base) * slope[r, i]
                after = base[k, i] + cast(new, base) * slope[r, i]
                tail = tail_of(after)
                rise += _positive(after) - _positive(before)
                # Factors about 1 keep a product within float32.
                old_product *= middle + middle * tail_of(before)
                product *= middle + middle * tail
                share = one if after > zero else tail
                bits[r, i] = uniform(key, r * width + np.intp(i)) * (one + tail) < share
            gains[r] += rise + np.log(np.float64(product) / old_product)


@inline
def _positive(x: Any) -> Any:
    return cast(0, x) if x < 0 else x
