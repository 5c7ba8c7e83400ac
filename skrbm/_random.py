"""Seeds, and counter-based streams that give every back end the same numbers."""

import math
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_random_state

from skrbm._arrays import Array, device, namespace, tunable

RandomStateLike: TypeAlias = int | np.random.RandomState | np.random.Generator | None

_MASK_32 = 2**32 - 1
_MASK_64 = 2**64 - 1


def draw_seed(random_state: RandomStateLike) -> int:
    """One seed from anything that ``random_state`` accepts."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**62))
    return int(check_random_state(random_state).randint(2**62, dtype=np.int64))


class Stream:
    """Random arrays, each a pure function of a seed and the count of earlier draws.

    A draw takes the next 64-bit key (SplitMix64), and its element i is a hash of i
    and that key. No state passes between elements, so kernels can vectorise.
    """

    def __init__(self, seed: int, counter: int = 0) -> None:
        self.seed = seed
        self.counter = counter
        #: On a GPU, the counter-based generator of the device, seeded by one key.
        self.device_generator: Any = None

    def next_key(self) -> int:
        """The key of the next draw."""
        self.counter += 1
        key = (self.seed + self.counter * 0x9E3779B97F4A7C15) & _MASK_64
        key = ((key ^ (key >> 30)) * 0xBF58476D1CE4E5B9) & _MASK_64
        key = ((key ^ (key >> 27)) * 0x94D049BB133111EB) & _MASK_64
        return key ^ (key >> 31)

    def generator(self) -> np.random.Generator:
        """A NumPy generator, for shuffles and other draws made on the host."""
        return np.random.default_rng(self.next_key())

    def spawn(self) -> "Stream":
        """An independent stream, whose use leaves this one's numbers unchanged."""
        return Stream(self.next_key() >> 2)

    def uniform(self, like: Array) -> Array:
        """Uniform numbers strictly between 0 and 1, shaped and typed as `like`."""
        return uniform(like, self)

    def normal(self, like: Array) -> Array:
        """Standard normal numbers (Box–Muller), shaped and typed as `like`."""
        xp = namespace(like)
        radius = xp.sqrt(-2 * xp.log(self.uniform(like)))
        return radius * xp.cos(2 * math.pi * self.uniform(like))


@tunable
def uniform(like: Array, stream: Stream) -> Array:
    """The stream's next uniform numbers: a hash of each element's place and a key."""
    xp, key = namespace(like), stream.next_key()
    x: Any = xp.arange(math.prod(like.shape), dtype=xp.int64, device=device(like))
    # 32-bit arithmetic in int64, since PyTorch has no unsigned multiplication.
    x = (x + (key & _MASK_32)) & _MASK_32
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & _MASK_32
    x = x ^ (key >> 32)
    x = ((x ^ (x >> 15)) * 0x735A2D97) & _MASK_32
    x = x ^ (x >> 15)
    # 23 bits, so that float32 holds the midpoint of each cell exactly.
    return xp.reshape((xp.astype(x >> 9, like.dtype) + 0.5) * 2.0**-23, like.shape)
