"""From users' ratings to the states of visible units, and back. All is sparse."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from skrbm._arrays import principal
from skrbm._columns.reals import MAX_MAGNITUDE
from skrbm._columns.strays import fences
from skrbm._models.ratings import owners, scales, with_entries
from skrbm._rows import Rows

#: The rounds in which the offsets and the strengths of their priors are found.
N_ROUNDS = 20
#: A user's or an item's offset is shrunk as if it had at least this many more ratings,
#: each with a residual of zero.
MIN_SHRINKAGE = 0.5
#: It is shrunk as if by at most this many.
MAX_SHRINKAGE = 1e4
#: The 100 evenly spaced ranks at which the ratings' quantiles are kept.
RANKS = (np.arange(100) + 0.5) / 100


@dataclass
class Explicit:
    """A state is what the item's and the user's offsets leave of a rating.

    Offsets have normal priors, whose variances are learnt with them.
    """

    #: Each item's rating by the mean user, and the bounds of all but stray ratings.
    intercepts: np.ndarray
    low: float
    high: float
    #: The ratings of zero that shrink a user's offset, and the size of what is left.
    shrinkage: float
    scale: float

    @classmethod
    def of(cls, x: sparse.csr_array, rows: Rows) -> Self:
        """For the ratings `x`, which have one row for each of the `rows`."""
        sides, weights = (owners(x), x.indices), rows.scaled_weights()
        if np.abs(ratings := x.data.astype(float)).max() > MAX_MAGNITUDE:
            raise ValueError(f"X has ratings beyond ±{MAX_MAGNITUDE:g}. Scale it down.")
        low, high = map(float, fences(ratings, rows.counts[sides[0]]))
        size, each = high - low or 1.0, weights[sides[0]]
        left = (ratings.clip(low, high) - low) / size
        left -= (mean := np.average(left, weights=each))
        # A user of weight 2 is two users, whose ratings their items have twice.
        shares, multiples = (np.ones(x.nnz), each), (weights, np.ones(x.shape[1]))
        counts = [np.bincount(*own) for own in zip(sides, shares, x.shape, strict=True)]
        offsets, shrinkages = [np.zeros(n) for n in x.shape], [5.0, 5.0]
        n_free = [0.0, 0.0]
        for i in [1, 0] * N_ROUNDS:
            left += offsets[i][sides[i]]
            totals = counts[i] + shrinkages[i]
            offsets[i] = np.bincount(sides[i], shares[i] * left, x.shape[i]) / totals
            left -= offsets[i][sides[i]]
            # MacKay's fixed point: each variance is a sum of squares over its freedom.
            n_free[i] = float(multiples[i] @ (counts[i] / totals))
            noise = each @ left**2 / max(each.sum() - sum(n_free), 1)
            ratio = noise * n_free[i] / max(multiples[i] @ offsets[i] ** 2, 1e-12)
            shrinkages[i] = float(np.clip(ratio, MIN_SHRINKAGE, MAX_SHRINKAGE))
        scale = max(size * max(np.average(left**2, weights=each), 1e-6) ** 0.5, 1e-300)
        intercepts = low + size * (mean + offsets[1])
        return cls(intercepts, low, high, shrinkages[0], float(scale))

    def _left(self, x: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """Each user's offset, and what the offsets leave of each rating."""
        ratings = x.data.astype(float).clip(self.low, self.high)
        left = ratings - self.intercepts[x.indices]
        sums = np.bincount(owners(x), left, x.shape[0])
        offsets = sums / (np.diff(x.indptr) + self.shrinkage)
        return offsets, left - offsets[owners(x)]

    def states(self, x: sparse.csr_array) -> sparse.csr_array:
        return with_entries(x, (self._left(x)[1] / self.scale).astype(x.dtype))

    def scores(self, x: sparse.csr_array, means: np.ndarray) -> np.ndarray:
        """The ratings that the `means` of all the states of the users `x` stand for."""
        return (
            self.intercepts
            + self._left(x)[0][:, None]
            + self.scale * means.astype(float)
        )

    def for_new_item(self, x: sparse.csr_array) -> np.ndarray:
        """Each user's rating of the mean item."""
        return self.intercepts.mean() + self._left(x)[0]


@dataclass
class Implicit:
    """Every entry has the same state, whatever its value."""

    #: Each item's mean, at the users' scales.
    intercepts: np.ndarray
    #: The deviation of the noise, under which the hidden units learn nothing.
    scale: float
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def of(cls, x: sparse.csr_array, weights: np.ndarray, n_hidden: int) -> Self:
        """The noise has the variance of the first direction without a hidden unit."""
        shares, entries = weights / weights.sum(), scales(x)[owners(x), 0].astype(float)
        rank = min(n_hidden, len(weights) // 4, x.shape[1] // 4) + 1
        roots = np.sqrt(shares * len(shares))[owners(x)]
        variances = principal(with_entries(x, entries * roots), rank)[0]
        variance = max(variances[-1], 0.01 * variances[0]) or 1.0
        return cls(shares @ with_entries(x, entries), float(variance) ** 0.5)

    def states(self, x: sparse.csr_array) -> sparse.csr_array:
        return with_entries(x, np.full_like(x.data, 1 / self.scale))

    def for_new_item(self, x: sparse.csr_array) -> np.ndarray:
        return np.zeros(x.shape[0])


def percentiles(x: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """Of the entries of users with these `weights`, at each of the `RANKS`."""
    return np.quantile(x.data, RANKS, weights=weights[owners(x)], method="inverted_cdf")


def liking(ratings: np.ndarray, percentiles: np.ndarray) -> np.ndarray:
    """The share of the entries that lie below each rating, where a tie counts half.

    It has no units, and is ½ throughout if all entries but a few are equal.
    """
    levels, which, counts = np.unique(percentiles, False, True, True)
    return np.interp(ratings, levels, np.bincount(which, RANKS) / counts)
