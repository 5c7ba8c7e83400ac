"""Where annealing starts: sets of independent units, one at each cluster of states.

Chains that start broad seldom find a narrow mode, however heavy, and fall into the
others in the wrong shares. Chains that start inside the modes have only to weigh them.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skrbm._arrays import Array, namespace, take, to_numpy
from skrbm._inference.known_states import explore
from skrbm._inference.peaks import Landscape, has_peaks
from skrbm._models.base import Model

#: The most anchors, apart from those at peaks: the broad one, and one a cluster.
MAX_ANCHORS = 48
#: The share of the first anchor, which is broad and keeps unknown modes in reach.
BROAD_SHARE = 0.1
#: The most likely states that random chains found, which join the data's before those
#: are clustered.
MAX_EXPLORED_STATES = 64
#: A cluster's means are shrunk as if it had this many more rows, at the overall means.
PRIOR_ROWS = 0.05
#: A state within this squared distance of a cluster's seed starts no new cluster.
SAME_STATE = 0.01
#: The rounds of k-means that follow the choice of seeds.
N_LLOYD_STEPS = 3
#: A model of bits also gets anchors at up to this many of its `peaks`.
MAX_PEAKS = 32
#: The share of the chains, other than the broad anchor's, that start at peaks.
PEAK_SHARE = 0.3
#: The mean-field sweeps in each stage of the search for those peaks.
PEAK_SWEEPS = 8
#: A peak's means move this share of the way to ½, so that no state is impossible.
PEAK_SHRINKAGE = 0.01


class Anchors(NamedTuple):
    """One row an anchor."""

    shares: np.ndarray
    visible: np.ndarray  # the means of the first layer
    hidden: np.ndarray  # and of the last
    variances: np.ndarray  # of the visible means within the cluster


def broad(model: Model) -> Anchors:
    """One anchor, with the means of the data and the variance of a scaled column."""
    v, h = (to_numpy(model.layers[i].means)[None, :] for i in (0, -1))
    variances = np.maximum(1 - 1 / to_numpy(model.visible.precision()), 0)
    return Anchors(np.ones(1), v, h, variances[None, :])


def at_modes(model: Model) -> Anchors:
    """The broad anchor, and others in the shares of the states that the model keeps."""
    wide, (states, others) = broad(model), _states(model)
    means = model.visible.mean(model.chain_field(states))
    v, h = to_numpy(means), to_numpy(model.phase(means).hidden)
    members = clusters(np.hstack([v, h]), MAX_ANCHORS - 1)
    counts = members.sum(axis=1, keepdims=True)

    def blurred(x: np.ndarray, overall: np.ndarray) -> np.ndarray:
        return (members @ x + PRIOR_ROWS * overall) / (counts + PRIOR_ROWS)

    centres = blurred(v, wide.visible)
    squares = blurred(v**2, wide.visible**2 + wide.variances)
    shares = (counts[:, 0] + 1) / (counts + 1).sum()
    variances = np.maximum(squares - centres**2, 0)
    found = Anchors(shares, centres, blurred(h, wide.hidden), variances)
    if has_peaks(model):
        # A broad mode can outweigh all others although none of its states is likely.
        every = namespace(states).concat([states, others])
        found = _mixture(_at_peaks(model, every), PEAK_SHARE, found)
    return _mixture(wide, BROAD_SHARE, found)


def _at_peaks(model: Model, states: Array) -> Anchors:
    """At the highest peaks above the `states`, which a cluster's means may miss."""
    landscape, v = Landscape(model), model.visible.mean(model.chain_field(states))
    peaks, heights = landscape.highest(landscape.at(v), MAX_PEAKS, PEAK_SWEEPS)
    visible, hidden = (
        PEAK_SHRINKAGE / 2 + (1 - PEAK_SHRINKAGE) * to_numpy(x) for x in peaks
    )
    shares = softmax(np.maximum((heights - heights.max()).astype(float) / 2, -30))
    return Anchors(shares, visible, hidden, 0 * visible)


def _mixture(first: Anchors, share: float, rest: Anchors) -> Anchors:
    shares = np.r_[share * first.shares, (1 - share) * rest.shares]
    return Anchors(shares, *map(np.concat, zip(first[1:], rest[1:], strict=True)))


def _states(model: Model) -> tuple[Array, Array]:
    """The data's states with found ones as likely as its best quarter, and the rest."""
    found, kept = explore(model), model.data_states
    if kept is None:
        return found, found[:0, :]
    typical = np.quantile(to_numpy(model.chain_free_energy(kept)), 0.25)
    energies = to_numpy(model.chain_free_energy(found))
    n_strays = min(np.sum(energies < typical), MAX_EXPLORED_STATES)
    strays, rest = (take(found, x) for x in np.split(np.argsort(energies), [n_strays]))
    return namespace(kept).concat([kept, strays]), rest


def clusters(x: np.ndarray, n_clusters: int) -> np.ndarray:
    """Which rows are in each cluster, (n_clusters, n_rows), with no empty one."""
    # This is k-means++. `KMeans` would start OpenMP, which does not survive a fork.
    x, generator = x - x.mean(axis=0), np.random.default_rng(0)
    products = x @ x.T
    gaps = np.add.outer(*[products.diagonal()] * 2) - 2 * products
    seeds, nearest = [0], gaps[0]
    while len(seeds) < n_clusters and nearest.max() > SAME_STATE:
        seeds.append(int(np.argmax(nearest / generator.exponential(size=len(x)))))
        nearest = np.minimum(nearest, gaps[seeds[-1]])
    members = np.eye(len(x), dtype=x.dtype)[seeds]
    for _ in range(N_LLOYD_STEPS):
        weights = members / members.sum(axis=1, keepdims=True)
        fits = weights @ products
        owners = np.argmax(fits - np.vecdot(fits, weights)[:, None] / 2, axis=0)
        members = (np.unique(owners)[:, None] == owners).astype(x.dtype)
    return members
