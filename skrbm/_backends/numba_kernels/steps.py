"""Adam's step and the centred gradient: one pass over the weights each."""

from typing import Any

import numpy as np

from skrbm._arrays import Array
from skrbm._backends.numba_kernels._compile import (
    cast,
    inline,
    jit,
    prefer_wide_vectors,
)


def adam_step(
    gradient: Array, parameter: Array, mean: Array, square: Array, *settings: float
) -> None:
    arrays = map(_matrix, (gradient, parameter, mean, square))
    _adam_step(*arrays, *map(float, settings))


def _matrix(x: np.ndarray) -> np.ndarray:
    """A view with two axes, so that one compiled kernel serves weights and biases."""
    return x if x.ndim == 2 else x[None]


@inline
def _flushed(x: Any, floor: float) -> Any:
    """Zero for a tiny `x`: a running mean of zeros would sink into slow denormals."""
    return cast(0, x) if abs(x) < cast(floor, x) else x


@jit
def _adam_step(
    gradient: np.ndarray,
    parameter: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    rate: float,
    decay: float,
    beta_1: float,
    beta_2: float,
    epsilon: float,
) -> None:
    prefer_wide_vectors()
    for i in range(gradient.shape[0]):
        for j in range(gradient.shape[1]):
            g = gradient[i, j]
            if decay:
                g -= cast(decay, g) * parameter[i, j]
            g = _flushed(g, 1e-16)
            m, s = mean[i, j], square[i, j]
            m = _flushed(m + cast(1 - beta_1, g) * (g - m), 1e-25)
            s = _flushed(s + cast(1 - beta_2, g) * (g * g - s), 1e-33)
            mean[i, j], square[i, j] = m, s
            gradient[i, j] = cast(rate, g) * m / (np.sqrt(s) + cast(epsilon, g))


@jit
def center_gradient(
    weights: Array, b: Array, c: Array, v_mean: Array, h_mean: Array
) -> None:
    prefer_wide_vectors()
    for j in range(weights.shape[0]):
        offset, bias = v_mean[j], b[j]
        for i in range(weights.shape[1]):
            weights[j, i] -= offset * c[i] + bias * h_mean[i]
