"""Whether a model's weighted chains lie where the data does.

The last stage moves the modes along a few directions, and finding nothing more to gain
there does not show that it has succeeded. Arrays have one row a point, on the host.
"""

import numpy as np

from skrbm._inference.anchors import clusters

#: A cluster is starved if the model gives it under this share of its due.
STARVED = 0.25
#: A chain is astray if its squared distance from the nearest row is so many times that
#: which all but this share of the rows have from their nearest.
FAR, LONELY = 1.5, 0.02


def starved_share(
    rows: np.ndarray, chains: np.ndarray, weights: np.ndarray, n_clusters: int
) -> float:
    """The share of the `rows` that are in starved clusters."""
    members = clusters(rows, n_clusters)
    sizes = members.sum(axis=1)
    owners = _distances(chains, members @ rows / sizes[:, None]).argmin(axis=1)
    shares = sizes / sizes.sum()
    return float(shares @ (np.bincount(owners, weights, len(sizes)) < STARVED * shares))


def stray_share(rows: np.ndarray, chains: np.ndarray, weights: np.ndarray) -> float:
    """The weight of the `chains` that are far from all the `rows`."""
    own = _distances(rows, rows)
    np.fill_diagonal(own, np.inf)
    reach = FAR * np.quantile(own.min(axis=1), 1 - LONELY)
    return float(weights @ (_distances(chains, rows).min(axis=1) > max(reach, 1)))


def _distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.add.outer(np.vecdot(x, x), np.vecdot(y, y)) - 2 * x @ y.T
