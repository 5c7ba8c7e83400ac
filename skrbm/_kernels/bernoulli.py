"""Binary units: each function is one pass, with no temporary arrays."""

import numpy as np

from skrbm._kernels._compile import elementwise, lean_jit, prefer_wide_vectors
from skrbm._kernels._math import log1p_exp, logistic
from skrbm._kernels._random import next_key, uniform
from skrbm._random import Stream


def softplus(x: np.ndarray) -> np.ndarray:
    return elementwise(_softplus, x)


def sigmoid(x: np.ndarray) -> np.ndarray:
    return elementwise(_sigmoid, x)


def draw_bits(probabilities: np.ndarray, stream: Stream) -> np.ndarray:
    return elementwise(_draw_bits, probabilities, next_key(stream))


def sample_bits(field: np.ndarray, stream: Stream) -> np.ndarray:
    return elementwise(_sample_bits, field, next_key(stream))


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
def _draw_bits(probabilities: np.ndarray, out: np.ndarray, key: np.uint64) -> None:
    prefer_wide_vectors()
    for i in range(out.size):
        out[i] = uniform(key, i) < probabilities[i]


@lean_jit
def _sample_bits(field: np.ndarray, out: np.ndarray, key: np.uint64) -> None:
    prefer_wide_vectors()
    for i in range(out.size):
        out[i] = uniform(key, i) < logistic(field[i])
