"""Refusing sparse rows that are too wide, before any array has their width."""

import numpy as np
from scipy import sparse

from skrbm._arrays import float_like
from skrbm._training.memory import N_COPIES, refuse


def refuse_wide(x: sparse.csr_array, n_hidden: int, dtype: str) -> None:
    """Raise if the weights between `x` and so many hidden units cannot be trained."""
    n_used, width = len(np.unique(x.indices)), x.shape[1]
    cure = "Lower n_components, or use fewer columns"
    if 2 * n_used < width:
        cure = (
            f"Only {n_used:,} columns have an entry, as when raw ids are used as "
            "column numbers. Number them from 0, with ids, columns = "
            "np.unique(raw_ids, return_inverse=True)"
        )
    work = f"Training {n_hidden:,} hidden units on {width:,} columns"
    refuse(N_COPIES * width * int(n_hidden), float_like(x, dtype), work, cure)
