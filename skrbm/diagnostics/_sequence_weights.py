"""Weights that make up for rows which are near copies of each other."""

import math
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skrbm._arrays import row_blocks, unique_rows
from skrbm._columns.reading import read_table


def sequence_weights(X: Any, identity: float = 0.8) -> np.ndarray:
    """Weigh each row by one over the number of rows that are nearly the same.

    An alignment holds many close relatives of the species that were studied most. As
    ``sample_weight``, these weights make each such group count about once. The time is
    quadratic in the number of distinct rows.

    Parameters
    ----------
    X : array-like or data frame of shape (n_samples, n_features)
        One cell a site: letters, codes or other labels. Missing cells are equal. A list
        of strings has one letter a site.
    identity : float, default=0.8
        Two rows are nearly the same if at least this share of their cells are equal.

    Returns
    -------
    weights : ndarray of shape (n_samples,)
        Their sum is the effective number of sequences.

    References
    ----------
    F. Morcos and others (2011). Direct-coupling analysis of residue coevolution
    captures native contacts across many protein families. PNAS 108(49), E1293–E1301.

    Examples
    --------
    >>> from skrbm.diagnostics import sequence_weights
    >>> sequence_weights(["ACDEF", "ACDEY", "WCD-K"])
    array([0.5, 0.5, 1. ])
    """
    check_scalar(identity, "identity", Real)
    if not 0 <= identity <= 1:
        raise ValueError(f"identity is a share, from 0 to 1, but is {identity}.")
    if np.ndim(X) == 1 and all(isinstance(row, str) for row in X):
        if len({len(row) for row in X}) > 1:
            raise ValueError("The sequences differ in length. Align them first.")
        X = [list(row) for row in X]
    table = read_table(X)
    codes = np.stack([table.column(j).distinct()[1] for j in range(table.shape[1])], 1)
    first, which = unique_rows(codes)
    sites = np.ascontiguousarray(
        codes[first].T + 1, np.min_scalar_type(codes.max() + 1)
    )
    least, counts = math.ceil(round(identity * len(sites), 9)), np.bincount(which)
    n_near = np.empty(len(first))
    # Long rows in few bytes, which NumPy compares fastest.
    for block in row_blocks(len(first), 4 * len(first), least=1):
        shape = len(first[block]), len(first)
        n_equal = np.zeros(shape, np.min_scalar_type(len(sites)))
        for site in sites:
            n_equal += (site[block, None] == site).view(np.uint8)
        n_near[block] = (n_equal >= least) @ counts
    return 1 / n_near[which]
