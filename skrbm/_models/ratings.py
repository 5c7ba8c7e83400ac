"""RBMs for users' rows of sparse ratings, at the cost of the ratings alone.

    E(v, h) = ½‖v − m‖² − s·(v − m)ᵀW(h − ½) − h·c

Visible units are Gaussian, with the variance 1. Evidence is not independent, so the
factor s falls with the user's number of ratings, as a posterior's deviation does.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from skrbm._arrays import Array, affine, map_rows
from skrbm._random import Stream
from skrbm.units._bernoulli import draw_bits, sigmoid

#: The number of a user's ratings at which the square of the factor s has fallen to ½.
HALVING_RATINGS = 20


def scales(x: sparse.csr_array) -> np.ndarray:
    """Each user's s, as a column."""
    return ((1 + np.diff(x.indptr)[:, None] / HALVING_RATINGS) ** -0.5).astype(x.dtype)


def owners(x: sparse.csr_array) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))


def with_entries(x: sparse.csr_array, entries: np.ndarray) -> sparse.csr_array:
    """Other `entries` in the same cells. A zero among them is still an entry."""
    return sparse.csr_array((entries, x.indices, x.indptr), shape=x.shape)


def products_at(left: Array, right: Array, cells: sparse.csr_array) -> np.ndarray:
    """left @ right.T, at the entries of `cells` alone."""
    rows, columns = owners(cells), cells.indices

    def products(entries: np.ndarray) -> np.ndarray:
        return np.vecdot(left[rows[entries]], right[columns[entries]])

    return map_rows(products, cells.nnz, left.shape[1]) if cells.nnz else cells.data


@dataclass
class OverRated:
    """Each user has an RBM of the items that they rated, with m = 0."""

    weights: np.ndarray  # (n_items, n_hidden)
    hidden_bias: np.ndarray

    def _input(self, x: sparse.csr_array) -> np.ndarray:
        return scales(x) * affine(x, self.weights, np.zeros_like(self.hidden_bias))

    def mean_hidden(self, x: sparse.csr_array) -> np.ndarray:
        return sigmoid(self._input(x) + self.hidden_bias)

    def mean_visible(self, x: sparse.csr_array, h: np.ndarray) -> np.ndarray:
        """Of every item, for the users `x` with these hidden states."""
        return scales(x) * (h - 0.5) @ self.weights.T

    def means_at(
        self, x: sparse.csr_array, h: np.ndarray, cells: sparse.csr_array
    ) -> np.ndarray:
        """The same at the entries of `cells` alone."""
        return products_at(scales(x) * (h - 0.5), self.weights, cells)

    def gradients(
        self, x: sparse.csr_array, n_steps: int, stream: Stream
    ) -> dict[str, Array]:
        """Contrastive divergence: the rows' statistics, less those `n_steps` on."""
        own = h = self.mean_hidden(x)
        for _ in range(n_steps):
            means = self.means_at(x, draw_bits(own, stream), x)
            own = self.mean_hidden(v := with_entries(x, means + stream.normal(means)))
        share = scales(x) / x.shape[0]
        weights = x.T @ (share * (h - 0.5)) - v.T @ (share * (own - 0.5))
        # The bias stays at 0, so that a user with no ratings gets the offsets.
        return {"weights": weights, "hidden_bias": np.zeros_like(self.hidden_bias)}


@dataclass
class OverAll(OverRated):
    """Every item is observed, as zero if it has no entry. s scales v, and not W.

    A chain's dense visible layer is never made: its input to the hidden one is normal,
    with the covariance WᵀW.
    """

    visible_means: np.ndarray

    def _input(self, x: sparse.csr_array) -> np.ndarray:
        return super()._input(x) - self.visible_means @ self.weights

    def gradients(
        self, x: sparse.csr_array, n_steps: int, stream: Stream
    ) -> dict[str, Array]:
        n_rows, own = x.shape[0], (h := self.mean_hidden(x))
        gram = np.nan_to_num(self.weights.T @ self.weights)  # For the loop to report.
        variances, axes = np.linalg.eigh(gram)
        root = (axes * np.sqrt(variances.clip(0))).T
        for _ in range(n_steps):
            drawn = draw_bits(own, stream) - 0.5
            own = sigmoid(drawn @ gram + stream.normal(own) @ root + self.hidden_bias)
        # By Stein's lemma, the visible noise adds W times the slope of the means.
        products = drawn.T @ (own - 0.5) + np.diag(np.sum(own * (1 - own), axis=0))
        weights = x.T @ (scales(x) * (h - 0.5)) - self.weights @ products
        weights -= np.outer(self.visible_means, np.sum(h - 0.5, axis=0))
        return {"weights": weights / n_rows, "hidden_bias": (h - own).mean(axis=0)}


@dataclass
class SideBySide:
    """Machines of the same items, which share nothing but their training.

    Each has an equal run of the hidden units, and of the columns of a batch.
    """

    weights: np.ndarray  # (n_items, n_machines × n_hidden)
    hidden_bias: np.ndarray
    #: Those of each machine that is `OverAll`, and None for one that is `OverRated`.
    visible_means: list[np.ndarray | None]

    def parameters(self) -> dict[str, Array]:
        return {"weights": self.weights, "hidden_bias": self.hidden_bias}

    def with_arrays(self, parameters: dict[str, Any]) -> Self:
        return replace(self, **parameters)

    def machines(self) -> list[OverRated]:
        """Their arrays are views of these."""
        runs = (
            np.hsplit(x, len(self.visible_means)) for x in self.parameters().values()
        )
        return [
            OverRated(weights, bias) if means is None else OverAll(weights, bias, means)
            for weights, bias, means in zip(*runs, self.visible_means, strict=True)
        ]

    def parts(
        self, x: sparse.csr_array
    ) -> Iterator[tuple[OverRated, sparse.csr_array]]:
        """Each machine, with its columns of `x`."""
        n_items = len(self.weights)
        for i, machine in enumerate(self.machines()):
            yield machine, x[:, i * n_items : (i + 1) * n_items]

    def mean_hidden(self, x: sparse.csr_array) -> np.ndarray:
        return np.hstack([machine.mean_hidden(own) for machine, own in self.parts(x)])

    def gradients(
        self, x: sparse.csr_array, n_steps: int, stream: Stream
    ) -> dict[str, Array]:
        each = [
            machine.gradients(own, n_steps, stream) for machine, own in self.parts(x)
        ]
        return {name: np.hstack([own[name] for own in each]) for name in each[0]}
