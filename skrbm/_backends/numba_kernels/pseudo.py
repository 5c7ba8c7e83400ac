"""The effect of flipping each bit, at about the cost of a matrix product.

With p = σ(field), q = 1 − p and s = 1 − 2v, the gain of a flip is

    Σ_i softplus(field_i + s·W_ji) − softplus(field_i) = log Π_i (q_i + p_i·exp(s·W_ji))

Bits share their exponentials between rows, and a whole product takes one logarithm.
"""

from inspect import unwrap

import numpy as np

from skrbm._arrays import aligned_empty
from skrbm._backends.numba_kernels._compile import lean_jit, prefer_wide_vectors
from skrbm._backends.numba_kernels._math import exp
from skrbm._inference import pseudo

#: A product's logarithm is within ±Σ|W|, and float64 holds it if that is below this.
_MAX_LOG = 600.0
#: Rows whose p and q stay in the cache while every visible unit goes by.
_N_ROWS = 96
#: Visible units whose exponentials are held at once.
_N_COLUMNS = 1024


def flip_gains(v: np.ndarray, field: np.ndarray, weights: np.ndarray) -> np.ndarray:
    gains = np.zeros(v.shape, v.dtype)
    for first in range(0, v.shape[1], _N_COLUMNS):
        own = slice(first, first + _N_COLUMNS)
        sizes, n_units = np.abs(weights[own]), weights.shape[1]
        if not sizes.max() < _MAX_LOG:
            return unwrap(pseudo.flip_gains)(v, field, weights)
        if sizes.sum(axis=1).max() > _MAX_LOG:
            n_units = int(_MAX_LOG / sizes.max())
        for start in range(0, weights.shape[1], n_units):
            units = slice(start, start + n_units)
            part = np.array(weights[own, units], float, order="C")
            _add_gains(v[:, own], field[:, units], part, gains[:, own])
    return gains


def _add_gains(
    v: np.ndarray, field: np.ndarray, weights: np.ndarray, gains: np.ndarray
) -> None:
    powers = aligned_empty((2, *weights.shape), float)
    np.reciprocal(np.exp(weights, out=powers[0]), out=powers[1])
    for start in range(0, len(v), _N_ROWS):
        rows = slice(start, start + _N_ROWS)
        odds = np.exp(np.clip(field[rows], -700, 700, dtype=float))
        p, q = aligned_empty((2, *odds.shape), float)
        np.multiply(odds, np.reciprocal(1 + odds, out=q), out=p)
        block = np.array(v[rows], float, order="C")
        on, products = block == 1, np.empty(block.shape)
        _bit_products(on, p, q, powers, products)
        if np.any((block != 0) & ~on):
            _grey_products(block, p, q, weights, products)
        gains[rows] += np.log(products, out=products)


@lean_jit
def _bit_products(
    on: np.ndarray, p: np.ndarray, q: np.ndarray, powers: np.ndarray, out: np.ndarray
) -> None:
    """Four visible units at a time, which share the loads of p and q."""
    prefer_wide_vectors()
    last = on.shape[1] - 1
    for j0 in range(0, last + 1, 4):
        j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)
        for r in range(on.shape[0]):
            s0, s1 = np.uintp(on[r, j0]), np.uintp(on[r, j1])
            s2, s3 = np.uintp(on[r, j2]), np.uintp(on[r, j3])
            x0 = x1 = x2 = x3 = 1.0
            for i in range(p.shape[1]):
                p_i, q_i = p[r, i], q[r, i]
                x0 *= q_i + p_i * powers[s0, j0, i]
                x1 *= q_i + p_i * powers[s1, j1, i]
                x2 *= q_i + p_i * powers[s2, j2, i]
                x3 *= q_i + p_i * powers[s3, j3, i]
            out[r, j0], out[r, j1], out[r, j2], out[r, j3] = x0, x1, x2, x3


@lean_jit
def _grey_products(
    v: np.ndarray, p: np.ndarray, q: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Overwrite the products of the cells that are not bits."""
    prefer_wide_vectors()
    for j in range(v.shape[1]):
        for r in range(v.shape[0]):
            if v[r, j] != 0 and v[r, j] != 1:
                sign, product = 1 - 2 * v[r, j], 1.0
                for i in range(p.shape[1]):
                    product *= q[r, i] + p[r, i] * exp(sign * weights[j, i])
                out[r, j] = product
