"""Columns that one Gaussian unit fits. It needs fewer rows than bins, and has tails."""

import numpy as np
from scipy.special import ndtr

from skrbm._columns.reading import Table
from skrbm._rows import row_counts

#: A column counts as normal if its Kolmogorov distance from a normal is under the first
#: number, or under the second over √n_cells, which chance hardly ever exceeds.
MAX_DISTANCE = 0.04, 1.2
#: Fewer distinct values do not show a shape.
MIN_VALUES = 50


def bell_shaped(table: Table, weights: np.ndarray) -> list[int]:
    """The positions of such columns. Dates and whole numbers need their bins."""
    counts, found = row_counts(weights), []
    for j in range(table.shape[1]):
        column = table.column(j)
        kept = (weights > 0) & ~column.missing()
        x, inverse = np.unique(column.cells[kept].astype(float), return_inverse=True)
        if column.labels is None and len(x) >= MIN_VALUES and np.any(x % 1):
            most = max(MAX_DISTANCE[0], MAX_DISTANCE[1] / np.sqrt(counts[kept].sum()))
            if _distance(x, np.bincount(inverse, weights[kept])) <= most:
                found.append(j)
    return found


def _distance(x: np.ndarray, weights: np.ndarray) -> float:
    """Of the distinct values `x`, in order, from the normal with their moments."""
    shares, z = weights / weights.sum(), x / np.abs(x).max()
    z -= shares @ z
    gaps = np.cumsum(shares) - ndtr(z / np.sqrt(shares @ z**2))
    return float(np.maximum(gaps, shares - gaps).max())
