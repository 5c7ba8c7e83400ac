"""The arrays of an Ising or Potts model, as people write them down."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array


def from_spins(couplings: Any, fields: Any) -> tuple[np.ndarray, np.ndarray]:
    """The arrays of the bits (s + 1) / 2, from J and h of the spins s."""
    couplings = _checked(couplings, "visible_couplings")
    if couplings.shape != (len(couplings),) * 2 or np.shape(fields) not in (
        (),
        couplings.shape[:1],
    ):
        raise ValueError(
            f"J has the shape {couplings.shape}, and h {np.shape(fields)}. For n "
            "spins, give (n, n), and (n,) or one number."
        )
    if not np.logical_and(couplings, couplings.T).any():
        couplings = couplings + couplings.T
    if couplings.diagonal().any() or not np.allclose(couplings, couplings.T):
        raise ValueError(
            "J must have a zero diagonal, and be symmetric or give each pair once."
        )
    fields = _checked(np.atleast_1d(fields), "intercept_visible")
    return 4 * couplings, 2 * (fields - couplings.sum(axis=1))


def _checked(x: Any, name: str) -> np.ndarray:
    x = x.toarray() if sparse.issparse(x) else x
    options = {"ensure_2d": False, "allow_nd": True, "dtype": [float, np.float32]}
    return check_array(x, input_name=name, **options)


def by_unit(
    couplings: Any, intercepts: Any, categories: Any
) -> tuple[np.ndarray, np.ndarray, Any]:
    """The checked arrays, with an axis of all units, and any columns' categories."""
    weights = _checked(couplings, "visible_couplings")
    bias = _checked(intercepts, "intercept_visible")
    wanted = tuple(np.repeat(bias.shape, 2).tolist())
    if bias.ndim > 2 or weights.shape != wanted:
        raise ValueError(
            f"visible_couplings has the shape {weights.shape}, and intercept_visible "
            f"{bias.shape}. Give (n, n) and (n,), or (n, n, q, q) and (n, q)."
        )
    if isinstance(categories, str) and categories == "auto":
        if bias.ndim == 1:
            return weights, bias, "auto"
        categories = [range(bias.shape[1])] * len(bias)
    if isinstance(categories, Mapping) or any(np.ndim(own) != 1 for own in categories):
        raise ValueError('categories must be "auto", or a list with a list a column.')
    categories = [list(own) for own in categories]
    sizes = np.array([len(own) for own in categories])
    if bias.ndim == 2 and len(sizes) == len(bias) and sizes.max() <= bias.shape[1]:
        exists = (np.arange(bias.shape[1]) < sizes[:, None]).ravel()
        weights = weights.transpose(0, 2, 1, 3).reshape(bias.size, -1)
        weights, bias = weights[np.ix_(exists, exists)], bias.ravel()[exists]
    if bias.shape != (sizes.sum(),) or not sizes.all():
        raise ValueError(
            f"categories has {sizes.sum()} in {len(sizes)} columns, which does not fit "
            f"intercept_visible of the shape {np.shape(intercepts)}. Give a list of "
            "categories for each column."
        )
    return weights, bias, categories
