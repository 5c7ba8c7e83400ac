"""From the user's X to a table or a matrix, checked against the fitted columns."""

import math
import warnings
from typing import Any

import numpy as np
from array_api_compat import is_array_api_obj
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, get_tags
from sklearn.utils.validation import validate_data

from skrbm._arrays import Array, float_like, merge_duplicates, on_host, to_numpy
from skrbm._columns import spins
from skrbm._columns.bits import is_outside, value_range
from skrbm._columns.frames import library_of, names_of
from skrbm._columns.reading import Table, as_array, read_numbers, read_table
from skrbm._dask import refuse_dask

#: What an estimator learns of the columns of a matrix, and of a table.
MATRIX_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "_names", "_has_spins")
TABLE_ATTRIBUTES = (*MATRIX_ATTRIBUTES, "_codec", "visible_types_", "categories_")


def checked_table(estimator: BaseEstimator, X: Any, reset: bool) -> Table:
    """X, with its columns' number and names compared to the estimator's, or set."""
    table = read_table(_usable(estimator, X))
    validate_data(estimator, table.X, skip_check_array=True, reset=reset)
    _check_names(estimator, table.X, reset)
    return table


def _usable(estimator: BaseEstimator, X: Any) -> Any:
    """X, which is brought to NumPy for an estimator that runs on nothing else."""
    refuse_dask(X)
    if on_host(X) or not is_array_api_obj(X) or get_tags(estimator).array_api_support:
        return X
    return to_numpy(X)


def _check_names(estimator: BaseEstimator, X: Any, reset: bool) -> None:
    """Of the names that scikit-learn passes over, such as years or items' numbers."""
    names = [*map(str, names_of(X))] if library_of(X) else []
    if reset:
        if names and not hasattr(estimator, "feature_names_in_"):
            estimator._names = names
        return
    fitted = [
        *getattr(estimator, "feature_names_in_", getattr(estimator, "_names", []))
    ]
    positions = [*map(str, range(len(fitted)))]
    if hasattr(estimator, "_names") and not names and fitted != positions:
        warnings.warn(
            f"X does not have valid feature names, but {type(estimator).__name__} was "
            "fitted with feature names",
            UserWarning,
            stacklevel=2,
        )
    # A frame that was made from an array has its positions, which are no names.
    are_text = hasattr(estimator, "feature_names_in_") or (
        bool(names) and isinstance(names_of(X)[0], str)
    )
    if not (names and fitted) or (are_text and positions in (names, fitted)):
        return
    for name, known in zip(names, fitted, strict=True):
        if name != known:
            cure = "Reorder" if sorted(names) == sorted(fitted) else "Reindex or rename"
            raise ValueError(
                "Feature names must be those of fit, in the same order, but X has the "
                f"column {name} where {known} was. {cure} the columns."
            )


def read_matrix(estimator: BaseEstimator, X: Any, reset: bool) -> Array:
    """The values of a matrix of numbers, which is not copied."""
    X = _usable(estimator, X)
    if library_of(X) == "pyarrow":  # NumPy would lose the nulls of a dictionary.
        return read_numbers(checked_table(estimator, X, reset))
    options = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}
    values = validate_data(estimator, as_array(X), reset=reset, **options)
    _check_names(estimator, X, reset)
    is_numeric = not on_host(values) or values.dtype.kind in "biuf"
    return values if is_numeric else read_numbers(X)


def read_entries(estimator: BaseEstimator, X: Any, reset: bool) -> sparse.csr_array:
    """A new matrix of floats with one entry for each cell that is not zero."""
    values = read_matrix(estimator, X, reset)
    values = merge_duplicates(values) if sparse.issparse(values) else to_numpy(values)
    x = sparse.csr_array(values, dtype=float_like(values).dtype, copy=True)
    assert_all_finite(x.data, allow_nan=True, input_name="X")
    x.eliminate_zeros()
    return x


def read_bits(
    estimator: BaseEstimator,
    X: Any,
    reset: bool,
    sample_weight: Any = None,
    method: str = "fit",
) -> Array:
    """The values of X, for an estimator that takes nothing but bits or spins."""
    return check_bits(estimator, read_matrix(estimator, X, reset), reset)


def check_bits(estimator: BaseEstimator, values: Array, reset: bool = False) -> Array:
    """`values`, after a warning if some will be clipped. A `reset` looks for spins."""
    low, high = value_range(values)
    if math.isinf(high - low):
        assert_all_finite(np.array([low, high]), input_name="X")
    every = list(range(values.shape[1]))
    table = Table(values, values.shape, every, values)
    are_spins = low == -1 and spins.are_spins(table, every)
    if reset and are_spins:
        estimator._has_spins = True
    if estimator._has_spins:
        if not are_spins:
            spins.check(table, every)
    elif is_outside(low, high):
        cure = (
            "Pass X > 0 for spins, or fit to spins from the start."
            if are_spins
            else "Scale it first (X / 255 for pixels, or MinMaxScaler), or use "
            "GaussianRBM."
        )
        warnings.warn(
            f"{type(estimator).__name__} takes bits or probabilities, but X reaches "
            f"from {low:g} to {high:g} and is clipped to [0, 1]. {cure}",
            UserWarning,
            stacklevel=2,
        )
    return values
