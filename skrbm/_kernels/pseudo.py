"""The effect of flipping each bit, at about the cost of a matrix product.

With p = σ(field), q = 1 − p and s = 1 − 2v, the gain of a flip is

    Σ_i softplus(field_i + s·W_ji) − softplus(field_i) = log Π_i (q_i + p_i·exp(s·W_ji))

Bits share their exponentials between rows, and a whole product takes one logarithm.
"""

import numpy as np

from skrbm._kernels._compile import jit, prefer_wide_vectors, subroutine
from skrbm._kernels._lanes import aligned_zeros
from skrbm._kernels._math import exp
from skrbm._likelihood import pseudo

#: A product's logarithm is within ±Σ|W|, and float64 holds it if that is below this.
_MAX_LOG = 600.0
#: Visible units whose exponentials stay in the nearest cache while the rows go by.
_TILE = 8


def flip_gains(v: np.ndarray, field: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sizes, n_units = np.abs(weights), weights.shape[1]
    if not sizes.sum(axis=1).max() < _MAX_LOG:
        if not sizes.max() < _MAX_LOG:
            return pseudo.flip_gains.__wrapped__(v, field, weights)  # type: ignore[attr-defined]
        n_units = int(_MAX_LOG / sizes.max())

    signs, gains = np.subtract(1, 2 * v, dtype=float, order="C"), 0.0
    for start in range(0, weights.shape[1], n_units):
        units = slice(start, start + n_units)
        odds = np.exp(np.clip(field[:, units], -700, 700, dtype=float))
        p, q = (aligned_zeros(odds.shape, float) for _ in range(2))
        np.multiply(odds, np.divide(1, 1 + odds, out=q), out=p)
        products, scratch = (
            np.empty(v.shape),
            aligned_zeros((2 * _TILE + 1, p.shape[1]), float),
        )
        _products(
            signs,
            p,
            q,
            np.array(weights[:, units], float, order="C"),
            scratch,
            products,
        )
        gains += np.log(products, out=products)
    return np.asarray(gains, v.dtype)


@jit
def _products(
    signs: np.ndarray,
    p: np.ndarray,
    q: np.ndarray,
    weights: np.ndarray,
    powers: np.ndarray,
    out: np.ndarray,
) -> None:
    """`powers` is scratch: exp(W) and exp(−W) for a tile, and a row for a grey value."""
    prefer_wide_vectors()
    for first in range(0, weights.shape[0], _TILE):
        count = min(_TILE, weights.shape[0] - first)
        for k in range(2 * count):
            _exponentials(-1.0 if k % 2 else 1.0, weights[first + k // 2], powers[k])
        for r in range(signs.shape[0]):
            for t in range(count):
                sign = signs[r, first + t]
                k = 2 * t + (sign < 0)
                if abs(sign) != 1:
                    k = 2 * _TILE
                    _exponentials(sign, weights[first + t], powers[k])
                product = 1.0
                for i in range(weights.shape[1]):
                    product *= q[r, i] + p[r, i] * powers[k, i]
                out[r, first + t] = product


@subroutine
def _exponentials(sign: float, weights: np.ndarray, out: np.ndarray) -> None:
    prefer_wide_vectors()
    for i in range(weights.size):
        out[i] = exp(sign * weights[i])
