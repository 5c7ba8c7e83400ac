"""What the diagnostics take: a model of the right kind, and rows as a distribution."""

from types import UnionType
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from skrbm._arrays import to_numpy
from skrbm._columns import spins
from skrbm._estimators.bernoulli import BernoulliRBM
from skrbm._estimators.checks import host_weights
from skrbm._models.restricted import RBM


def check_model(
    model: Any, kind: type | UnionType, description: str, function: str
) -> None:
    """Raise unless `model` is of this `kind`, which `description` puts in words."""
    if not isinstance(model, kind):
        raise TypeError(f"{function} needs {description}, not {type(model).__name__}.")


def dense(X: Any) -> np.ndarray:
    """`X` as a float64 NumPy array."""
    X = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan")
    return (
        X.astype(float).toarray() if sparse.issparse(X) else to_numpy(X).astype(float)
    )


def distribution(
    rows: np.ndarray, sample_weight: Any, are_bits: Any = True
) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of some weight first occurs, and its probability."""
    if len(odd := np.argwhere(np.isnan(rows) | (are_bits & (rows != 0) & (rows != 1)))):
        row, found = odd[0][0], rows[tuple(odd[0])]
        found = "a missing value or an unseen category" if np.isnan(found) else found
        raise ValueError(
            f"q must be a distribution on discrete rows, but row {row} of X holds "
            f"{found}. Turn grey values into bits (X > 0.5), and drop incomplete rows "
            "and those in which the model's copied columns differ."
        )
    _, first, which = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    q = np.bincount(which.ravel(), host_weights(sample_weight, len(rows)))
    return first[q > 0], q[q > 0] / q.sum()


def bit_rows(model: Any, values: Any) -> np.ndarray:
    """The `values` of a model of bits or spins, as `dense` bits."""
    return spins.to_bits(dense(values)) if model._has_spins else dense(values)


def bit_problem(
    model: BernoulliRBM, X: Any, sample_weight: Any, function: str
) -> tuple[RBM, np.ndarray, np.ndarray]:
    """The machine in NumPy float64, the distinct rows, and their probabilities."""
    check_model(model, BernoulliRBM, "a BernoulliRBM", function)
    rows = bit_rows(model, model._values(X, function))
    if shared := model._codec.shared:
        rows = shared.merged(rows)[:, shared.distinct]
    first, q = distribution(rows, sample_weight)
    return model._model(rows), rows[first], q
