"""Draws of Gaussian units."""

import numpy as np

from skrbm._backends.numba_kernels._compile import (
    cast,
    lean_jit,
    prefer_wide_vectors,
)
from skrbm._backends.numba_kernels._math import cos_turns, log
from skrbm._backends.numba_kernels._random import next_key, uniform
from skrbm._random import Stream


def sample_normal(
    field: np.ndarray, precision: np.ndarray, stream: Stream
) -> np.ndarray:
    out = np.empty(field.shape, field.dtype)
    fill_noise(out.ravel(), next_key(stream), next_key(stream))
    out /= np.sqrt(precision)
    out += field / precision
    return out


@lean_jit
def fill_noise(out: np.ndarray, radius_key: np.uint64, angle_key: np.uint64) -> None:
    prefer_wide_vectors()
    for i in range(out.size):
        radius = np.sqrt(cast(-2, out) * log(cast(uniform(radius_key, i), out)))
        out[i] = radius * cos_turns(cast(uniform(angle_key, i), out))
