"""Discrete columns that equal an earlier one in every row, and so share its units.

An RBM's columns are independent given its hidden units, so it could keep copies equal
only by weights so large that no chain moves. With shared units, the model is the one
that the distinct columns alone would get.
"""

import math
import warnings
from typing import Any

import numpy as np
from scipy.special import betaln

from skrbm._arrays import HOST, Array, as_like, gather_rows, row_blocks, to_numpy
from skrbm._columns.column import UNSEEN_LOG_PROBABILITY
from skrbm._rows import Rows, row_hashes

#: Columns count as copies if chance would make any two so alike in fewer than this
#: share of tables. Rare words that were in the same two texts are no copies.
SIGNIFICANCE = 1e-3


def find_copies(values: Array, rows: Rows, kinds: list[Any]) -> dict[int, int]:
    """By position, the first column of the same kind that each copy equals.

    A column whose kind is None is left out.
    """
    which = np.flatnonzero([kind is not None for kind in kinds])
    groups = np.unique([repr(kinds[j]) for j in which], return_inverse=True)[1]
    first = gather_rows(values, rows.indices[:1], HOST)
    n_others: Array = np.zeros(len(which))
    for block in row_blocks(len(rows.indices), len(kinds)):
        if not len(which):
            break
        x = gather_rows(values, rows.indices[block], HOST)[:, which]
        n_others += rows.counts[block] @ (np.abs(x - first[:, which]) > 0)
        hashes = row_hashes(np.vstack([groups, x]).T, np.arange(len(which)))[1]
        _, groups, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
        has_twin = sizes[groups] > 1
        which, groups, n_others = which[has_twin], groups[has_twin], n_others[has_twin]
    # The log of the number of ways to place another column's unusual cells.
    log_ways = -betaln(n_others + 1, len(rows) - n_others + 1) - math.log(len(rows) + 1)
    is_sure = log_ways > math.log(len(kinds) ** 2 / SIGNIFICANCE)
    sources: dict[int, int] = {}
    pairs = zip(which[is_sure].tolist(), groups[is_sure].tolist(), strict=True)
    return {j: i for j, group in pairs if (i := sources.setdefault(group, j)) != j}


class Copies:
    """The groups of equal columns, for rows in which they may not be equal."""

    def __init__(self, copies: dict[int, int], n_columns: int) -> None:
        sources = np.arange(n_columns)
        sources[list(copies)] = list(copies.values())
        #: The columns that have units; and which of those each column has.
        self.distinct, self.places = np.unique(sources, return_inverse=True)
        #: The number of columns in each column's group.
        self.sizes = np.bincount(self.places)[self.places]
        order = np.argsort(sources, kind="stable")
        self._members = order[self.sizes[order] > 1]
        self._sources, self._starts, self._groups = np.unique(
            sources[self._members], return_index=True, return_inverse=True
        )

    def merged(self, x: Array, are_bits: Any = True) -> Array:
        """`x` with each group's observed value in its first column.

        Where they disagree, that is the mean of bits, and a missing category.
        """
        result = np.array(to_numpy(x))
        cells = result[:, self._members]
        low, high = self._range(cells)
        n_observed = np.maximum(self._sums(~np.isnan(cells)), 1)
        means = self._sums(np.nan_to_num(cells)) / n_observed
        means[:, ~np.broadcast_to(are_bits, len(self.places))[self._sources]] = np.nan
        result[:, self._sources] = np.where(low < high, means, high)
        return as_like(result, x)

    def log_probability(self, values: Array, rows: np.ndarray) -> np.ndarray:
        """Each cell that disagrees with most of its group is as an unseen category."""
        counts = np.zeros(len(rows))
        for block in row_blocks(len(rows), len(self.places)):
            cells = gather_rows(values, rows[block], HOST)[:, self._members]
            low, high = (end[:, self._groups] for end in self._range(cells))
            fewer = np.minimum(self._sums(cells > low), self._sums(cells < high))
            counts[block] = fewer.sum(axis=1)
        return UNSEEN_LOG_PROBABILITY * counts

    def warn_if_parted(self, values: Array, rows: Rows) -> None:
        """Say so if a fit goes on with rows that the model cannot learn."""
        if (is_parted := self.log_probability(values, rows.indices) < 0).any():
            warnings.warn(
                f"Columns that were copies in the first fit differ in "
                f"{rows.counts @ is_parted:,} of these rows, but the model keeps them "
                "equal. Call fit on old and new rows, with warm_start=False.",
                UserWarning,
                stacklevel=2,
            )

    def _range(self, cells: np.ndarray) -> list[np.ndarray]:
        return [f.reduceat(cells, self._starts, axis=1) for f in (np.fmin, np.fmax)]

    def _sums(self, cells: np.ndarray) -> np.ndarray:
        return np.add.reduceat(cells, self._starts, axis=1, dtype=float)
