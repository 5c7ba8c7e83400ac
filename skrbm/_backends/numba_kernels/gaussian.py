"""Real columns: standardising them, and drawing their Gaussian units."""

import numpy as np

from skrbm._backends.numba_kernels._compile import (
    cast,
    jit,
    lean_jit,
    prefer_wide_vectors,
)
from skrbm._backends.numba_kernels._math import cos_turns, log
from skrbm._backends.numba_kernels._random import next_key, uniform
from skrbm._columns.reals import MAX_DEVIATIONS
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


def standardize(
    x: np.ndarray, means: np.ndarray, scales: np.ndarray, like: np.ndarray
) -> np.ndarray:
    out = np.empty(x.shape, like.dtype)
    _standardize(np.ascontiguousarray(x), means, 1 / scales, out)
    return out


@jit
def _standardize(
    x: np.ndarray, means: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    prefer_wide_vectors()
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            z = (x[i, j] - means[j]) * factors[j]
            out[i, j] = np.copysign(MAX_DEVIATIONS, z) if abs(z) > MAX_DEVIATIONS else z
