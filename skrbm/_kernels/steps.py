"""Optimizers and centring: one pass over the weights each."""

from typing import Any

import numpy as np

from skrbm._kernels._compile import cast, inline, jit, prefer_wide_vectors


def sgd_step(
    gradient: np.ndarray,
    parameter: np.ndarray,
    last_step: np.ndarray | None,
    rate: float,
    momentum: float,
    decay: float,
) -> None:
    _sgd_step(
        _matrix(gradient),
        _matrix(parameter),
        None if last_step is None else _matrix(last_step),
        float(rate),
        float(momentum),
        float(decay),
    )


def adam_step(
    gradient: np.ndarray,
    parameter: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    *settings: float,
) -> None:
    _adam_step(
        *map(_matrix, (gradient, parameter, mean, square)), *map(float, settings)
    )


def _matrix(x: np.ndarray) -> np.ndarray:
    """A view with two axes, so that one compiled kernel serves weights and biases."""
    return x if x.ndim == 2 else x[None]


@inline
def _flushed(x: Any, floor: float) -> Any:
    """Zero for a tiny `x`: a running mean of zeros would sink into slow denormals."""
    return cast(0, x) if abs(x) < cast(floor, x) else x


@jit
def _sgd_step(
    gradient: np.ndarray,
    parameter: np.ndarray,
    last_step: np.ndarray | None,
    rate: float,
    momentum: float,
    decay: float,
) -> None:
    prefer_wide_vectors()
    for i in range(gradient.shape[0]):
        for j in range(gradient.shape[1]):
            step = gradient[i, j]
            if decay:
                step -= cast(decay, step) * parameter[i, j]
            step *= cast(rate, step)
            if last_step is not None:
                step = _flushed(step + cast(momentum, step) * last_step[i, j], 1e-30)
                last_step[i, j] = step
            gradient[i, j] = step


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
    weights: np.ndarray,
    visible_bias: np.ndarray,
    hidden_bias: np.ndarray,
    visible_offset: np.ndarray,
    hidden_offset: np.ndarray,
) -> None:
    prefer_wide_vectors()
    for j in range(weights.shape[0]):
        offset, bias = visible_offset[j], visible_bias[j]
        for i in range(weights.shape[1]):
            weights[j, i] -= offset * hidden_bias[i] + bias * hidden_offset[i]


@jit
def move_centered(
    weights: np.ndarray,
    step: np.ndarray,
    visible_bias: np.ndarray,
    hidden_bias: np.ndarray,
    visible_offset: np.ndarray,
    hidden_offset: np.ndarray,
) -> None:
    prefer_wide_vectors()
    # Summed apart, since each term alone could vanish when added to a bias.
    hidden_shift = np.zeros(hidden_bias.size, hidden_bias.dtype)
    for j in range(weights.shape[0]):
        offset, shift = visible_offset[j], cast(0, weights)
        for i in range(weights.shape[1]):
            change = step[j, i]
            weights[j, i] += change
            shift += change * hidden_offset[i]
            hidden_shift[i] += offset * change
        visible_bias[j] -= shift
    for i in range(hidden_bias.size):
        hidden_bias[i] -= hidden_shift[i]
