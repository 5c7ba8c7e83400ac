"""Whether a model's weighted chains lie where the data does.

The last stage moves the modes along a few directions, and finding nothing more to gain
there does not show that it has succeeded. Arrays have one row a point, on the host.
"""

import numpy as np

from skrbm._inference.anchors import clusters

#: A cluster is underdrawn if its share of the chains is less than this times its share
#: of the rows.
MIN_DRAWN_RATIO = 0.25
#: A chain is far from the data if its squared distance to the nearest row is more than
#: this times the usual one between a row and its nearest.
DISTANCE_FACTOR = 1.5
#: That usual distance is the one that only this share of the rows exceed.
ISOLATED_SHARE = 0.02


def underdrawn_share(
    rows: np.ndarray, chains: np.ndarray, weights: np.ndarray, n_clusters: int
) -> float:
    """The share of the `rows` that are in underdrawn clusters."""
    members = clusters(rows, n_clusters)
    sizes = members.sum(axis=1)
    owners = _distances(chains, members @ rows / sizes[:, None]).argmin(axis=1)
    shares = sizes / sizes.sum()
    return float(
        shares @ (np.bincount(owners, weights, len(sizes)) < MIN_DRAWN_RATIO * shares)
    )


def far_share(rows: np.ndarray, chains: np.ndarray, weights: np.ndarray) -> float:
    """The weight of the `chains` that are far from all the `rows`."""
    own = _distances(rows, rows)
    np.fill_diagonal(own, np.inf)
    reach = DISTANCE_FACTOR * np.quantile(own.min(axis=1), 1 - ISOLATED_SHARE)
    return float(weights @ (_distances(chains, rows).min(axis=1) > max(reach, 1)))


def _distances(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.add.outer(np.vecdot(x, x), np.vecdot(y, y)) - 2 * x @ y.T
