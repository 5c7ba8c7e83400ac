"""Which items a user takes up: popularity, plus what held-out entries support.

Two things can be added. One is the field of lateral couplings between the items: the
pseudo-likelihood fit of a Gaussian machine, which is EASE (Steck, 2019). It is made to
the principal axes of the users' rows, so that it needs no matrix of items by items. The
other is what an RBM's hidden units say. Every term is a product of a user's factors and
an item's, so their least-squares weights need no dense row either.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from skrbm._arrays import principal
from skrbm._columns.ratings import Implicit, liking
from skrbm._models.ratings import OverAll, owners, products_at, scales, with_entries

#: The principal axes that the couplings have at first.
MIN_RANK = 128
#: The most that they have.
MAX_RANK = 1024
#: They are doubled while the last doubling removed this share more held-out error.
MIN_DOUBLING_GAIN = 0.1
#: They are not doubled past this many factors for all users or for all items.
MAX_FACTORS = 2**25
#: Users are skipped evenly, so that the terms are weighed on at most this many entries.
MAX_ENTRIES = 2**18


class Tastes(NamedTuple):
    """The RBM of which items are taken up, and the percentiles of all the entries."""

    machine: OverAll
    codec: Implicit
    percentiles: np.ndarray


@dataclass
class Uptake:
    """A stored model holds the fields. Entries are at their users' `scales`."""

    #: The share of the users who have each item.
    popularity: np.ndarray
    axes: np.ndarray  # (n_items, rank)
    #: The variances along the axes, less that along the first one that is left out.
    variances: np.ndarray
    ridge: float
    #: The weights of five terms: popularity; popularity for each of a user's entries;
    #: the couplings' field; that field by the entries' confidence; and the RBM's mean.
    gains: np.ndarray

    @classmethod
    def of(cls, x: sparse.csr_array, weights: np.ndarray, rank: int) -> Self:
        """For the users `x`, with no term but the RBM's."""
        shares = weights / weights.sum()
        entries = (scales(x)[:, 0] * np.sqrt(shares * len(shares)))[owners(x)]
        variances, axes = principal(with_entries(x, entries), rank + 1)
        popularity = shares @ with_entries(x, np.ones(x.nnz))
        gains = np.array([0, 0, 0, 0, 1.0])
        return cls(popularity, axes, variances, 1.0, gains).cut(rank)

    def cut(self, rank: int) -> Self:
        """With no more axes than that."""
        variances = self.variances[:rank] - self.variances[rank : rank + 1].sum()
        return replace(self, axes=self.axes[:, :rank], variances=variances)

    def weighed(
        self,
        rbm: Tastes,
        shown: sparse.csr_array,
        hidden: sparse.csr_array,
        weights: np.ndarray,
    ) -> tuple[float, Self]:
        """With the ridge and the gains under which `shown` best predicts `hidden`.

        It and the `rbm` must have been fitted to the entries that are shown. First
        comes how much of the squared error it removes.
        """
        total = shown.nnz / max(hidden.nnz, 1)
        kept = slice(None, None, shown.nnz // MAX_ENTRIES + 1)
        shown, hidden = shown[kept], hidden[kept]
        roots = np.sqrt(weights[kept])[:, None]
        users = [roots * own for own in self._users(rbm, shown)]
        targets, tried = (roots * scales(shown))[owners(hidden), 0], []
        by_user = [[a.T @ b for b in users] for a in users]
        # The ridges that are tried are the variances at places 0, 1, 3, 7 and on.
        for k in 2 ** np.arange(len(self.variances).bit_length()) - 1:
            ridge = max(self.variances[k], 1e-6 * self.variances[0]) or 1.0
            own = replace(self, ridge=ridge)
            terms = list(zip(users, items := own._items(rbm), strict=True))
            pulls = np.array([products_at(*term, hidden) @ targets for term in terms])
            # The sums run over all cells, less those of the items that a user has.
            had = np.array([products_at(*term, shown) for term in terms])
            gram = [
                [np.vdot(x, a.T @ b) for x, b in zip(row, items, strict=True)]
                for row, a in zip(by_user, items, strict=True)
            ]
            gains = _nonnegative_solution(gram - had @ had.T, pulls)
            tried.append((gains @ pulls, replace(own, gains=total * gains)))
        return max(tried, key=lambda pair: pair[0])

    def scorer(self, rbm: Tastes) -> Callable[[sparse.csr_array], np.ndarray]:
        """What gives some users' chances of every item."""
        like, used = rbm.machine.weights, np.flatnonzero(self.gains)
        items = self._items(rbm)
        # Where no term tells two items apart, popularity does.
        right = np.hstack([items[k] for k in [0, *used]], dtype=like.dtype).T

        def scores(x: sparse.csr_array) -> np.ndarray:
            users = self._users(rbm, x)
            left = [1e-4 * users[0], *(self.gains[k] * users[k] for k in used)]
            result = (np.hstack(left) / scales(x)).astype(like.dtype) @ right
            if self.popularity.any():  # An earlier format kept none.
                result[np.diff(x.indptr) == 0] = self.popularity
            return result

        return scores

    def item_vectors(self) -> np.ndarray:
        """Their products are the couplings, up to a factor for each item."""
        return self.axes * np.sqrt(self._kept())

    def _kept(self) -> np.ndarray:
        return self.variances / (self.variances + self.ridge)

    def _users(self, rbm: Tastes, x: sparse.csr_array) -> list[np.ndarray]:
        """The users' factors of each term of the `gains`."""
        s, h = scales(x).astype(float), rbm.machine.mean_hidden(rbm.codec.states(x))
        entries = np.ones(x.nnz), 2 * liking(x.data, rbm.percentiles) - 1
        return [
            s,
            s * np.diff(x.indptr)[:, None],
            *(s * (with_entries(x, own) @ self.axes) for own in entries),
            rbm.codec.scale * np.c_[h - 0.5, np.ones(len(h))],
        ]

    def _items(self, rbm: Tastes) -> list[np.ndarray]:
        # An item is no evidence for itself, so its coupling to the rest is stronger.
        slack = 1 - self.axes**2 @ self._kept()
        lateral = self.axes * self._kept() / slack[:, None]
        hidden = np.c_[rbm.machine.weights, rbm.machine.visible_means].astype(float)
        popularity = self.popularity[:, None]
        return [popularity, popularity, lateral, lateral, hidden]


def fit_uptake(
    rbm: Tastes,
    x: sparse.csr_array,
    shown: sparse.csr_array,
    hidden: sparse.csr_array,
    weights: np.ndarray,
) -> Uptake:
    """For the users `x`, of whose entries the `rbm` has learnt those `shown`."""
    # As many axes as users would span their rows, and so give those away.
    most = min(MAX_RANK, max(x.shape[0] // 2, 2), 2 * x.shape[1])
    rank, task = min(MIN_RANK, most), (rbm, shown, hidden, weights)
    if not hidden.nnz:
        return Uptake.of(x, weights, rank)
    gain, best = (trial := Uptake.of(shown, weights, rank)).weighed(*task)
    before = trial.cut(rank // 2).weighed(*task)[0]
    most = min(most, MAX_FACTORS // max(x.shape))
    while gain > (1 + MIN_DOUBLING_GAIN) * before and 2 * rank <= most:
        before, (gain, trial) = gain, Uptake.of(shown, weights, 2 * rank).weighed(*task)
        if gain > before:
            best, rank = trial, 2 * rank
    return replace(Uptake.of(x, weights, rank), ridge=best.ridge, gains=best.gains)


def _nonnegative_solution(gram: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """The least-squares weights of terms with these products, if none is negative."""
    sizes = np.sqrt(gram.diagonal().clip(1e-12 * gram.max() + 1e-30))
    variances, axes = np.linalg.eigh(gram / np.outer(sizes, sizes))
    roots = np.sqrt(variances.clip(0) + 1e-4)
    return nnls((axes * roots).T, pulls / sizes @ axes / roots)[0] / sizes
