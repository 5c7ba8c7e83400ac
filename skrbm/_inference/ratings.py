"""Held-out ratings, and how far they say that a model's weights can be trusted."""

import math

import numpy as np
from scipy import sparse

from skrbm._models.ratings import OverRated, owners, with_entries
from skrbm._random import Stream
from skrbm._rows import row_hashes

#: A fitted slope is shrunk to zero unless it is this many standard errors above it.
MIN_T_STATISTIC = 2


def hide(
    x: sparse.csr_array, share: float, stream: Stream
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The other entries of `x`, and a random `share` of them."""
    return _parted(x, stream.generator().permutation(x.nnz) < math.ceil(share * x.nnz))


def hide_by_user(
    x: sparse.csr_array, share: float
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The same for each user, rounded up, and seeded by which items they have.

    So neither the ratings' units nor one more entry changes what others have hidden.
    """
    users = np.arange(x.shape[0])
    seeds = row_hashes(with_entries(x, np.ones(x.nnz)), users)[0]
    # Users with the same items get other seeds, in an order that no units change.
    order = np.lexsort([x @ np.cos(np.arange(x.shape[1])), seeds])
    seeds[order] += (users - np.searchsorted(seeds[order], seeds[order])).astype("u8")
    is_hidden = [
        np.random.default_rng(seed).permutation(n) < share * n
        for seed, n in zip(seeds, np.diff(x.indptr), strict=True)
    ]
    return _parted(x, np.concat(is_hidden))


def _parted(
    x: sparse.csr_array, is_hidden: np.ndarray
) -> tuple[sparse.csr_array, sparse.csr_array]:
    def part(kept: np.ndarray) -> sparse.csr_array:
        starts = np.cumulative_sum(kept, include_initial=True)[x.indptr]
        return sparse.csr_array((x.data[kept], x.indices[kept], starts), shape=x.shape)

    return part(~is_hidden), part(is_hidden)


def fitted_variance(
    model: OverRated,
    shown: sparse.csr_array,
    hidden: sparse.csr_array,
    weights: np.ndarray,
) -> float:
    """The visible variance that best predicts the `hidden` states from those `shown`.

    A Gaussian unit's mean is its variance times its field, so this is a slope. Weights
    that have learnt only noise get 0, which leaves the offsets.
    """
    fields = model.means_at(shown, model.mean_hidden(shown), hidden).astype(float)
    weighted = weights[owners(hidden)] * fields
    if (gain := weighted @ hidden.data) <= 0:
        return 0.0
    slope = gain / (weighted @ fields)
    noise = np.sum((weighted / gain * (hidden.data - slope * fields)) ** 2)
    return float(slope * max(1 - MIN_T_STATISTIC**2 * noise, 0))
