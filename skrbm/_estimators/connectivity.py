"""The parameter ``connectivity``, as a mask of a model's weights."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from skrbm._columns.frames import library_of, names_of
from skrbm._columns.table import TableCodec


def restricted_mask(estimator: Any) -> np.ndarray | None:
    """An RBM's, of the shape of its model's weights."""
    if estimator.connectivity is None:
        return None
    mask, n_hidden = _checked(estimator), int(estimator.n_components)
    places = {(n_hidden, n): own for n, own in _places(estimator).items()}
    return mask.T[_for_shape(places, mask, "hidden units by columns")]


def general_mask(estimator: Any, n_hidden: int) -> np.ndarray | None:
    """A general machine's. A hidden unit that it leaves out has all its weights."""
    if estimator.connectivity is None:
        return None
    mask, hidden = _checked(estimator), np.arange(n_hidden)
    visible = _places(estimator)
    if n_hidden and {len(mask), len(mask) - n_hidden} <= visible.keys():
        raise ValueError(
            f"connectivity has {len(mask)} rows, which could be the categories, or the "
            "columns and the hidden units. Give a row to each category and to each "
            "hidden unit."
        )
    places = {
        (n + extra, n + extra): np.r_[own, n + hidden]
        for extra in (0, n_hidden)
        for n, own in visible.items()
    }
    units = _for_shape(places, mask, "columns by columns")
    for i, j in np.argwhere(mask > mask.T)[:1]:
        raise ValueError(
            f"connectivity joins {i} to {j} but not {j} to {i}, and a coupling has no "
            "direction. Pass connectivity + connectivity.T."
        )
    return np.pad(mask, (0, n_hidden), constant_values=True)[np.ix_(units, units)]


def _checked(estimator: Any) -> np.ndarray:
    own = names_of(estimator.connectivity) if library_of(estimator.connectivity) else []
    fitted = [*getattr(estimator, "feature_names_in_", own)]
    if own != fitted and {*own} == {*fitted}:
        raise ValueError("connectivity has X's columns in another order. Reorder them.")
    mask = check_array(estimator.connectivity, "csr", input_name="connectivity") != 0
    return mask.toarray() if sparse.issparse(mask) else mask


def _places(estimator: Any) -> dict[int, np.ndarray]:
    """By a mask's size, where it has each visible unit: by its column, or by itself."""
    codec, n = getattr(estimator, "_codec", None), estimator.n_features_in_
    if not isinstance(codec, TableCodec):
        return {n: np.arange(n)}
    return {n: codec.owners(), codec.n_units: np.argsort(codec.unit_order())}


def _for_shape(
    places: dict[Any, np.ndarray], mask: np.ndarray, axes: str
) -> np.ndarray:
    if mask.shape not in places:
        raise ValueError(
            f"connectivity has the shape {mask.shape}. Give a matrix of {axes}, of the "
            f"shape {' or '.join(map(str, places))}."
        )
    return places[mask.shape]
