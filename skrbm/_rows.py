"""The training rows as a weighted set, whatever order they came in.

Rows are sorted by a hash of their content and equal rows are merged. All that
follows (means, the validation split, each epoch) sees only that set, so sorted data
is harmless and an integer weight is the same as repeating a row, bit for bit.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np
from scipy import sparse

from skrbm._arrays import (
    Array,
    as_like,
    gather_rows,
    merge_duplicates,
    namespace,
    on_one_thread,
    row_blocks,
    to_numpy,
    tunable,
    zeros,
)

#: Gives the states of the rows at some indices.
States = Callable[[np.ndarray], Array]
#: Gives float64 rows less what their states ignore, such as a cell's place in its bin.
Coarsen = Callable[[Array], Array]
Result = TypeVar("Result")

#: Whole weights stand for copies of rows, which lengthen an epoch, if their mean is at
#: most this.
MAX_MEAN_COUNT = 100
#: They also do if their sum is at most this.
MAX_TOTAL_COUNT = 100_000
#: Under other weights, a heavy row has more than this many times the mean weight.
HEAVY_RATIO = 10
#: A heavy row also has more than this share of the total weight.
HEAVY_SHARE = 0.01
#: A row is common if it has that share of the rows too, and at least this many copies.
MIN_COMMON_COPIES = 8


@tunable
def hash_rows(block: Array, multipliers: np.ndarray) -> Array:
    """Two hashes of each float64 row: rounded to float32, and exact.

    The first sets the order, so that it is the same in both precisions.
    """
    block = to_numpy(block)
    exact = np.where(np.isnan(block), np.nan, block + 0.0)  # One NaN and one zero.
    with np.errstate(over="ignore"):
        rounded = exact.astype(np.float32).astype(np.float64)
    bits = np.stack([rounded, exact]).view(np.uint64)
    return ((bits ^ (bits >> 29) ^ (bits >> 52)) * multipliers[:, None]).sum(axis=2)


def row_hashes(
    values: Array, indices: np.ndarray, coarsen: Coarsen | None = None
) -> np.ndarray:
    """`hash_rows` of these rows of `values`, (2, len(indices))."""
    width, like = values.shape[1], zeros(0, values, "float64")
    multipliers = np.random.default_rng(0).integers(2**64, size=(2, width), dtype="u8")
    multipliers |= np.uint64(1)
    if sparse.issparse(values) and coarsen is None:
        return _sparse_hashes(merge_duplicates(values[indices]), multipliers)
    hashes = np.empty((2, len(indices)), dtype=np.uint64)
    for block in row_blocks(len(indices), width):
        rows = gather_rows(values, indices[block], like)
        rows = coarsen(rows) if coarsen else rows
        hashes[:, block] = to_numpy(hash_rows(rows, multipliers))
    return hashes


def _sparse_hashes(x: Array, multipliers: np.ndarray) -> np.ndarray:
    """The same hashes at the cost of the entries, since a zero adds nothing to one."""
    terms = hash_rows(x.data.astype(float)[:, None], np.ones((2, 1), np.uint64))
    terms *= multipliers[:, x.indices]
    return np.diff(np.cumulative_sum(terms, axis=1, include_initial=True)[:, x.indptr])


def row_counts(weights: np.ndarray) -> np.ndarray:
    """How many rows each of these weights stands for."""
    limit = max(MAX_MEAN_COUNT * np.count_nonzero(weights), MAX_TOTAL_COUNT)
    are_counts = weights.sum() <= limit and np.all(weights == np.round(weights))
    return (weights if are_counts else weights > 0).astype(int)


@dataclass(frozen=True)
class Rows:
    """Distinct rows, in an order that depends on their content alone."""

    indices: np.ndarray  # where each can be found in the data
    counts: np.ndarray  # how many rows each stands for; an epoch has their sum
    weights: np.ndarray  # each one's share of an epoch, in any scale
    heavy: np.ndarray  # whether it weighs far more than its count says

    @classmethod
    def of(
        cls,
        values: Array,
        sample_weight: np.ndarray,
        labels: np.ndarray | None = None,
        coarsen: Coarsen | None = None,
    ) -> "Rows":
        """The rows of `values` with positive weight, grouped by `labels` if given."""
        kept = np.flatnonzero(sample_weight)
        weights = sample_weight[kept]
        counts = row_counts(weights)

        keys = list(row_hashes(values, kept, coarsen))
        if labels is not None:
            keys.insert(0, labels[kept])
        order = np.lexsort([weights, *reversed(keys)])
        differs = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)
        firsts = np.flatnonzero(np.concat([[True], differs]))
        counts, weights = (np.add.reduceat(x[order], firsts) for x in (counts, weights))
        least = np.maximum(HEAVY_RATIO * counts / counts.sum(), HEAVY_SHARE)
        heavy = weights > least * weights.sum()
        return cls(kept[order[firsts]], counts, weights, heavy)

    def __len__(self) -> int:
        return int(self.counts.sum())

    def scaled_weights(self) -> np.ndarray:
        """The weights, scaled to add up to the number of rows."""
        return self.weights * (len(self) / self.weights.sum())

    def common(self) -> np.ndarray:
        """Which rows new data will hold too, so that they cannot be held out whole.

        Any other row is held out with all its copies, which may come from oversampling.
        """
        least = max(MIN_COMMON_COPIES, HEAVY_SHARE * len(self))
        return self.heavy | (self.counts >= least)

    def thinned(self, most: int) -> np.ndarray:
        """Picks at most this many rows, evenly from each class."""
        n_rows = len(self.indices)
        return np.diff(np.arange(n_rows + 1) * most // n_rows) > 0

    def spread(self, n_rows: int) -> np.ndarray:
        """A weight for each of a table's `n_rows`: 0 unless it is among these."""
        return np.bincount(self.indices, self.weights.clip(1e-100, 1e100), n_rows)

    def select(self, which: np.ndarray) -> "Rows":
        """The rows where the boolean array `which` is true."""
        return Rows(*(x[which] for x in vars(self).values()))

    def in_pieces(self, n_groups: int) -> "Rows":
        """With repeated rows cut into their copies, or into about `n_groups`."""
        n_pieces = -(-self.counts // -(-len(self) // n_groups))
        whole = self.select(np.repeat(np.arange(len(n_pieces)), n_pieces))
        places = np.arange(n_pieces.sum()) - np.repeat(
            np.cumsum(n_pieces) - n_pieces, n_pieces
        )
        counts = (whole.counts + places) // np.repeat(n_pieces, n_pieces)
        return replace(
            whole, counts=counts, weights=whole.weights / whole.counts * counts
        )

    def joined(self, other: "Rows") -> "Rows":
        """These rows, and then the `other` ones."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Rows(*map(np.concat, pairs))

    def split(self, fraction: float) -> tuple["Rows", "Rows"]:
        """Training and validation rows; a repeated or heavy row is in both."""
        if len(self) < 2:
            raise ValueError(
                "Early stopping cannot hold rows out of 1 sample. Pass more rows, or "
                "set early_stopping=False."
            )
        n_held = min(max(round(fraction * len(self)), 1), len(self) - 1)
        held = np.diff(np.cumsum(self.counts) * n_held // len(self), prepend=0)

        def part(counts: np.ndarray, share: float) -> Rows:
            by_count = self.weights / self.counts * counts
            weights = np.where(self.heavy, share * self.weights, by_count)
            counts = np.maximum(counts, self.heavy)
            return replace(self, counts=counts, weights=weights).select(counts > 0)

        return part(self.counts - held, 1 - fraction), part(held, fraction)

    def draw(self, n_rows: int, generator: np.random.Generator) -> np.ndarray:
        """`n_rows` shuffled indices, each within one of its share by weight."""
        ends = np.cumsum(self.weights)
        start = generator.uniform(0.001, 0.999)  # Clear of the ends, despite rounding.
        points = (np.arange(n_rows) + start) * (ends[-1] / n_rows)
        return generator.permutation(self.indices[np.searchsorted(ends, points)])

    def subset(self, n_rows: int, generator: np.random.Generator) -> np.ndarray:
        """At most `n_rows` indices by weight, none more often than its row occurs."""
        numbered = replace(self, indices=np.arange(len(self.indices)))
        places = numbered.draw(n_rows, generator)
        times = np.bincount(places, minlength=len(self.indices))
        return np.repeat(self.indices, np.minimum(times, self.counts))

    def mean(self, function: States, width: int) -> float:
        """The weighted mean of a `function` that gives one number for each index."""
        total = sum(
            to_numpy(function(self.indices[block])) @ self.weights[block]
            for block in row_blocks(len(self.indices), width)
        )
        return float(total / self.weights.sum())


@dataclass(frozen=True)
class Dataset(ABC):
    """What a fit trains on, in shards: one here, or one on each worker of a cluster."""

    rows: Rows
    width: int  # the number of units in a row's states
    like: Array  # an array with the device of the data, and the dtype of its results

    @property
    def n_shards(self) -> int:
        return 1

    def shares(self) -> np.ndarray:
        """Each shard's share of the rows' weight."""
        return np.ones(1)

    def n_scored(self) -> int:
        """How many rows could give a validation score."""
        return len(self.rows)

    @abstractmethod
    def map(self, function: Callable[["Data"], Result]) -> list[Result]:
        """`function` of each shard, run where that is."""

    def first(self, function: Callable[["Data"], Result]) -> Result:
        """`function` of one shard."""
        return self.map(function)[0]

    @abstractmethod
    def hold_out(self, fraction: float) -> Self:
        """This data, with that share of each shard's rows set aside for validation."""

    @abstractmethod
    def column_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's sum, and count of missing values, by weights that count rows."""


@dataclass(frozen=True)
class Data(Dataset):
    """One shard, on this machine."""

    states: States
    #: By index, whether a row has its label; None if none lacks one.
    has_label: np.ndarray | None = None
    validation: Rows | None = None

    def draw(self, n_rows: int, generator: np.random.Generator) -> Array:
        """The states of some training rows."""
        return self.states(self.rows.draw(n_rows, generator))

    def labeled(self, rows: Rows) -> Rows:
        """Those of `rows` that have a label."""
        known = self.has_label
        return rows if known is None else rows.select(known[rows.indices])

    def n_scored(self) -> int:
        return len(self.labeled(self.rows))

    def map(self, function: Callable[["Data"], Result]) -> list[Result]:
        return [function(self)]

    def hold_out(self, fraction: float) -> Self:
        rows, validation = self.rows.split(fraction)
        return replace(self, rows=rows, validation=validation)

    def column_sums(self) -> tuple[np.ndarray, np.ndarray]:
        return on_one_thread(self.like, self._column_sums)

    def _column_sums(self) -> tuple[np.ndarray, np.ndarray]:
        rows, (sums, n_missing) = self.rows, np.zeros((2, self.width))
        weights = rows.scaled_weights()
        for block in row_blocks(len(rows.indices), self.width):
            x = self.states(rows.indices[block])
            xp, weight = namespace(x), as_like(weights[block], x)
            total = to_numpy(weight @ x)
            if np.isnan(total).any():
                missing = xp.isnan(x)
                total = to_numpy(weight @ xp.where(missing, xp.zeros_like(x), x))
                n_missing += to_numpy(weight @ xp.astype(missing, x.dtype))
            sums += total
        return sums, n_missing
