"""The numbers of `skrbm._random.Stream`, one at a time, for use inside kernels."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from skrbm._backends.numba_kernels._compile import inline, lean_jit, prefer_wide_vectors
from skrbm._random import Stream


def next_key(stream: Stream) -> np.uint64:
    """The key of the next draw, in the one type that kernels take."""
    return np.uint64(stream.next_key())


@inline
def key_at(seed: np.uint64, counter: int) -> Any:
    """The key of a stream's draw number `counter`, which counts from 1."""
    key = seed + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@inline
def skipped(key: np.uint64, n_elements: int) -> Any:
    """The key whose draw is that of `key`, from this element on."""
    low = np.uint64(2**32 - 1)
    return (key & ~low) | ((key + np.uint64(n_elements)) & low)


@intrinsic
def _hash(typing_context: Any, key: Any, index: Any) -> Any:
    """23 random bits. Not in Python, where Numba would widen each step to 64 bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, whole_key = ir.IntType(32), arguments[0]
        low = builder.trunc(whole_key, word)
        high = builder.trunc(builder.lshr(whole_key, whole_key.type(32)), word)

        def fold(x: Any, shift: int) -> Any:
            return builder.xor(x, builder.lshr(x, word(shift)))

        x = builder.add(context.cast(builder, arguments[1], index, types.uint32), low)
        x = builder.xor(builder.mul(fold(x, 16), word(0x21F0AAAD)), high)
        x = builder.mul(fold(x, 15), word(0x735A2D97))
        return builder.lshr(fold(x, 15), word(9))

    return types.int32(types.uint64, index), generate


@inline
def uniform(key: np.uint64, index: int) -> Any:
    """Element `index`, in C order, of the draw `key`. It is exact in float32."""
    return (np.float32(_hash(key, index)) + np.float32(0.5)) * np.float32(2.0**-23)


def draw_uniform(like: np.ndarray, stream: Stream) -> np.ndarray:
    """A whole draw: the kernel for `skrbm._random.uniform`."""
    out = np.empty(like.shape, like.dtype)
    _fill(out.ravel(), next_key(stream))
    return out


@lean_jit
def _fill(out: np.ndarray, key: np.uint64) -> None:
    prefer_wide_vectors()
    for i in range(out.size):
        out[i] = uniform(key, i)
