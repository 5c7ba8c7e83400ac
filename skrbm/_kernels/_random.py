"""The numbers of `skrbm._random.Stream`, one at a time, for use inside kernels."""

from typing import Any

import numpy as np

from skrbm._kernels._compile import inline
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
def uniform(key: np.uint64, index: int) -> Any:
    """Element `index`, in C order, of the draw `key`. It is exact in float32."""
    # Numba widens every integer result, and narrow ones vectorise twice as well.
    u32 = np.uint32
    x = u32(u32(index) + u32(key))
    x = u32(u32(x ^ (x >> u32(16))) * u32(0x21F0AAAD))
    x = u32(x ^ u32(key >> np.uint64(32)))
    x = u32(u32(x ^ (x >> u32(15))) * u32(0x735A2D97))
    x = u32(x ^ (x >> u32(15)))
    return (np.float32(np.int32(x >> u32(9))) + np.float32(0.5)) * np.float32(2.0**-23)
