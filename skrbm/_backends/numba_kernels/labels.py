"""The sums over rows, classes and binary hidden units that a label needs.

With p = σ(a), q = σ(−a) and E = exp(U), no exponential is left in the inner loops:

    softplus(a + U) − softplus(a) = log(q + pE)        σ(a + U) = pE / (q + pE)

and one logarithm serves the product of a whole run of hidden units.
"""

from typing import Any

import numpy as np

from skrbm._backends.numba_kernels._compile import (
    cast,
    inline,
    jit,
    prefer_wide_vectors,
)
from skrbm._backends.numba_kernels._math import exp, log
from skrbm._models import labeled as reference
from skrbm._models.layer import Layer

#: Up to this size of U, the floor under p and q is lost in float64's rounding.
MAX_WEIGHT = 20.0
#: A field is clipped here, which keeps pE clear of the slow denormal numbers.
_MAX_FIELD = 58.0
#: The log of the largest product that a run may reach in float64.
_MAX_LOG_PRODUCT = 700.0


def label_gains(
    field: np.ndarray, label_weights: np.ndarray, hidden: Layer, n_parts: int = 1
) -> np.ndarray:
    largest = float(np.abs(label_weights).max())
    if not _suits(hidden, largest):
        plain = reference.label_gains.__wrapped__  # type: ignore[attr-defined]
        return plain(field, label_weights, hidden, n_parts)
    gains = np.zeros((len(field) * n_parts, len(label_weights)), field.dtype)
    run = int(_MAX_LOG_PRODUCT / max(largest, 0.1))
    _label_gains(*_in_parts(field, label_weights, n_parts), run, gains)
    return gains


def mix_hidden_means(
    field: np.ndarray,
    label_weights: np.ndarray,
    hidden: Layer,
    shares: np.ndarray,
    n_parts: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    if not _suits(hidden, np.abs(label_weights).max()):
        plain = reference.mix_hidden_means.__wrapped__  # type: ignore[attr-defined]
        return plain(field, label_weights, hidden, shares, n_parts)
    fields, factors = _in_parts(field, label_weights, n_parts)
    by_row, by_class = (np.zeros(x.shape, field.dtype) for x in (fields, factors))
    _mix_hidden_means(fields, factors, np.ascontiguousarray(shares), by_row, by_class)
    return by_row.reshape(field.shape), np.hstack(list(by_class))


def _in_parts(
    field: np.ndarray, label_weights: np.ndarray, n_parts: int
) -> tuple[np.ndarray, np.ndarray]:
    """A row for each part of a row's field, and E as (n_parts, n_classes, n_units)."""
    weights = label_weights.reshape(len(label_weights), n_parts, -1).swapaxes(0, 1)
    fields = np.ascontiguousarray(field).reshape(-1, weights.shape[2])
    return fields, np.exp(weights, order="C")


def _suits(hidden: Layer, largest_weight: float) -> bool:
    return hidden.is_binary() and largest_weight <= MAX_WEIGHT


@inline
def _on_and_off(x: Any) -> tuple[Any, Any]:
    """σ(x) and σ(−x), each to full relative precision."""
    limit, one = cast(_MAX_FIELD, x), cast(1, x)
    odds = exp(limit if x > limit else -limit if x < -limit else x)
    off = one / (one + odds)
    return odds * off, off


@jit
def _label_gains(
    field: np.ndarray, parts: np.ndarray, run: int, gains: np.ndarray
) -> None:
    prefer_wide_vectors()
    n_rows, n_hidden = field.shape
    on, off = np.empty(n_hidden, field.dtype), np.empty(n_hidden, field.dtype)
    products, totals = np.empty(parts.shape[1]), np.empty(parts.shape[1])
    for row in range(n_rows):
        factors = parts[row % len(parts)]
        for i in range(n_hidden):
            on[i], off[i] = _on_and_off(field[row, i])
        for start in range(0, n_hidden, run):
            for k in range(len(factors)):
                product = 1.0
                for i in range(np.uintp(start), np.uintp(min(start + run, n_hidden))):
                    product *= off[i] + on[i] * factors[k, i]
                products[k] = product
            for k in range(len(factors)):
                totals[k] = log(products[k]) + (totals[k] if start else 0.0)
        for k in range(len(factors)):
            gains[row, k] = totals[k]


@jit
def _mix_hidden_means(
    field: np.ndarray,
    parts: np.ndarray,
    shares: np.ndarray,
    by_row: np.ndarray,
    by_class: np.ndarray,
) -> None:
    prefer_wide_vectors()
    n_rows, n_hidden = field.shape
    on, off = np.empty(n_hidden, field.dtype), np.empty(n_hidden, field.dtype)
    # Most classes of a well-classified row have a share far below any rounding error.
    negligible = cast(1e-12 if field.itemsize == 4 else 1e-100, field)
    for row in range(n_rows):
        factors, totals = parts[row % len(parts)], by_class[row % len(parts)]
        for i in range(n_hidden):
            on[i], off[i] = _on_and_off(field[row, i])
        for k in range(len(factors)):
            share = shares[row, k]
            if abs(share) < negligible:
                continue
            for i in range(n_hidden):
                odds = on[i] * factors[k, i]
                term = share * odds / (off[i] + odds)
                by_row[row, i] += term
                totals[k, i] += term
