"""Softmax groups whose states are in order, so that neighbours should weigh alike.

The prior on a hidden unit's weights over one group is a Gaussian process: a line in the
states' normal scores, curves at three lengths, a step for each cluster of states, and a
little that is each state's own.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from skrbm.units._softmax import Softmax

#: The prior's standard deviation of the line's slope.
SLOPE_DEVIATION = 1.0
#: The prior's standard deviation of the part of a weight that is its state's own.
OWN_DEVIATION = 0.3
#: By its length, as a share of the group, the standard deviation of each curve.
CURVES = {1 / 4: 0.7, 1 / 8: 0.5, 1 / 16: 0.3}
#: The prior's standard deviation of a further, rough curve. Without it, rounding errors
#: would decide the covariance's smallest eigenvectors.
ROUGH_DEVIATION = 0.1
#: The prior's standard deviation of what the states of one cluster share.
CLUSTER_DEVIATION = 2.0


class Ordinal(Softmax):
    """Groups whose states had these `counts` of training rows.

    Each of a group's `clusters` is a state that lies far from the one before it.
    """

    def __init__(self, counts: Sequence[np.ndarray], clusters: Sequence[Sequence[int]]):
        self.counts, self.clusters = counts, clusters
        self.group_size = [len(own) for own in counts]

    def _bases(self) -> list[np.ndarray]:
        return [*map(_basis, self.counts, self.clusters)]


def _basis(counts: np.ndarray, clusters: Sequence[int]) -> np.ndarray:
    """A square Φ, such that ΦΦᵀ is the prior's covariance: its modes, as columns."""
    shares = counts / counts.sum()
    size, ranks = len(shares), np.cumsum(shares) - shares / 2
    scores = ndtri(np.clip(ranks, 1e-6, 1 - 1e-6))
    places = (ranks + np.arange(size) / size) / 2
    apart = np.abs(places[:, None] - places)
    smooth = SLOPE_DEVIATION**2 * np.outer(scores, scores)
    smooth += ROUGH_DEVIATION**2 * np.exp(-4 * apart)
    for length, deviation in CURVES.items():
        smooth += deviation**2 * np.exp(-2 * (apart / length) ** 2)
    cluster = np.searchsorted(clusters, np.arange(size), "right")
    smooth += CLUSTER_DEVIATION**2 * (cluster[:, None] == cluster)
    centring = np.eye(size) - shares  # What all states share is the hidden bias's.
    variances, modes = np.linalg.eigh(centring @ smooth @ centring.T)
    signs = np.where(np.cos(np.arange(size)) @ modes < 0, -1, 1)  # The same anywhere.
    return modes * signs * np.sqrt(variances + OWN_DEVIATION**2)
