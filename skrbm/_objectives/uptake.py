"""Which items a user takes up: popularity, plus what held-out entries support.

Two things can be added. One is the field of lateral couplings between the items: the
pseudo-likelihood fit of a Gaussian machine, which is EASE (Steck, 2019). It is made to
the principal axes of the users' rows, so that it needs no matrix of items by items. The
other is what an RBM's hidden units say. Every term is a product of a user's factors and
an item's, so their least-squares weights need no dense row either.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from skrbm._arrays import principal
from skrbm._columns.ratings import Implicit, liking
from skrbm._models.ratings import OverAll, owners, products_at, scales, with_entries

#: The most principal axes that the couplings have.
RANK = 128
#: The ridges that are tried are the variances along the axes at these places.
RIDGE_PLACES = 0, 2, 8, 16, 32, 64
#: Users are skipped evenly, so that the terms are weighed on at most this many entries.
MAX_ENTRIES = 2**18


@dataclass
class Uptake:
    """A stored model holds the fields. Entries are at their users' `scales`."""

    #: The share of the users who have each item.
    popularity: np.ndarray
    axes: np.ndarray  # (n_items, rank)
    #: The variances along the axes, less that along the first one that is left out.
    variances: np.ndarray
    ridge: float
    #: The weights of the terms of `_users`.
    gains: np.ndarray

    @classmethod
    def of(cls, x: sparse.csr_array, weights: np.ndarray) -> Self:
        """For the users `x`, with no term but the RBM's."""
        shares = weights / weights.sum()
        entries = (scales(x)[:, 0] * np.sqrt(shares * len(shares)))[owners(x)]
        variances, axes = principal(with_entries(x, entries), RANK + 1)
        floor = variances[RANK:].sum()
        popularity = shares @ with_entries(x, np.ones(x.nnz))
        gains = np.array([0, 0, 0, 0, 1.0])
        return cls(popularity, axes[:, :RANK], variances[:RANK] - floor, 1.0, gains)

    def weighed(
        self,
        rbm: tuple[OverAll, Implicit],
        percentiles: np.ndarray,
        shown: sparse.csr_array,
        hidden: sparse.csr_array,
        weights: np.ndarray,
    ) -> Self:
        """With the ridge and the gains under which `shown` best predicts `hidden`.

        It and the `rbm` must have been fitted to the entries that are shown.
        """
        total = shown.nnz / max(hidden.nnz, 1)
        kept = slice(None, None, shown.nnz // MAX_ENTRIES + 1)
        shown, hidden, roots = (
            shown[kept],
            hidden[kept],
            np.sqrt(weights[kept])[:, None],
        )
        users = [roots * own for own in self._users(rbm, percentiles, shown)]
        targets, tried = (roots * scales(shown))[owners(hidden), 0], []
        for k in (k for k in RIDGE_PLACES if k < len(self.variances)):
            own = replace(
                self, ridge=max(self.variances[k], 1e-6 * self.variances[0]) or 1.0
            )
            terms = list(zip(users, own._items(rbm), strict=True))
            pulls = np.array([products_at(*term, hidden) @ targets for term in terms])
            # The sums run over all cells, less those of the items that a user has.
            had = np.array([products_at(*term, shown) for term in terms])
            gram = [[np.vdot(a.T @ c, b.T @ d) for c, d in terms] for a, b in terms]
            gains = _nonnegative_solution(gram - had @ had.T, pulls)
            tried.append((gains @ pulls, replace(own, gains=total * gains)))
        return max(tried, key=lambda pair: pair[0])[1]

    def scorer(
        self, rbm: tuple[OverAll, Implicit], percentiles: np.ndarray
    ) -> Callable[[sparse.csr_array], np.ndarray]:
        """What gives some users' chances of every item."""
        like, used = rbm[0].weights, np.flatnonzero(self.gains)
        items = self._items(rbm)
        # Where no term tells two items apart, as for a new user, popularity does.
        right = np.hstack([items[k] for k in [0, *used]], dtype=like.dtype).T

        def scores(x: sparse.csr_array) -> np.ndarray:
            users = self._users(rbm, percentiles, x)
            left = [1e-4 * users[0], *(self.gains[k] * users[k] for k in used)]
            return (np.hstack(left) / scales(x)).astype(like.dtype) @ right

        return scores

    def item_vectors(self) -> np.ndarray:
        """Their products are the couplings, up to a factor for each item."""
        return self.axes * np.sqrt(self._kept())

    def _kept(self) -> np.ndarray:
        return self.variances / (self.variances + self.ridge)

    def _users(
        self,
        rbm: tuple[OverAll, Implicit],
        percentiles: np.ndarray,
        x: sparse.csr_array,
    ) -> list[np.ndarray]:
        """For popularity, alone and for each entry; the couplings; those of an entry's
        rank among all entries, which is its confidence; and the hidden units.
        """
        s, h = scales(x).astype(float), rbm[0].mean_hidden(rbm[1].states(x))
        entries = np.ones(x.nnz), 2 * liking(x.data, percentiles) - 1
        return [
            s,
            s * np.diff(x.indptr)[:, None],
            *(s * (with_entries(x, own) @ self.axes) for own in entries),
            rbm[1].scale * np.c_[h - 0.5, np.ones(len(h))],
        ]

    def _items(self, rbm: tuple[OverAll, Implicit]) -> list[np.ndarray]:
        # An item is no evidence for itself, so its coupling to the rest is stronger.
        slack = 1 - self.axes**2 @ self._kept()
        lateral, popularity = (
            self.axes * self._kept() / slack[:, None],
            self.popularity[:, None],
        )
        hidden = np.column_stack([rbm[0].weights, rbm[0].visible_means]).astype(float)
        return [popularity, popularity, lateral, lateral, hidden]


def _nonnegative_solution(gram: np.ndarray, pulls: np.ndarray) -> np.ndarray:
    """The least-squares weights of terms with these products, if none is negative."""
    sizes = np.sqrt(gram.diagonal().clip(1e-12 * gram.max() + 1e-30))
    variances, axes = np.linalg.eigh(gram / np.outer(sizes, sizes))
    roots = np.sqrt(variances.clip(0) + 1e-4)
    return nnls((axes * roots).T, pulls / sizes @ axes / roots)[0] / sizes
