"""The arrays of an Ising or Potts model, as people write them down."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array


def by_unit(
    couplings: Any, intercepts: Any, categories: Any
) -> tuple[np.ndarray, np.ndarray, Any]:
    """The checked arrays, with an axis of all units, and any columns' categories."""
    options = {"ensure_2d": False, "allow_nd": True, "dtype": [float, np.float32]}
    weights = check_array(couplings, input_name="visible_couplings", **options)
    bias = check_array(intercepts, input_name="intercept_visible", **options)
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
