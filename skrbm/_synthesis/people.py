"""Whose row is whose, so that people are counted and not rows.

A *key* is a column whose values may each be one person. The *entity* is the key that
explains most of the table, and a column that it settles is *fixed*. A value is common
only if it is shared across many values of every key, so a wrong choice of the entity
among the keys gives nobody away.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from skrbm._columns.kinds import by_position
from skrbm._columns.reading import Table
from skrbm._synthesis.agreement import (
    codes_of,
    find_fixed,
    first_copies,
    settled_by,
    without_filler,
)
from skrbm._synthesis.keys import find_keys


@dataclass(frozen=True)
class People:
    """Whose the rows are. With no keys, each row is a person."""

    min_count: int
    n_rows: int
    #: For each key, every row's number among its values. The entity's come first.
    #: With no entity, the one key is shared by rows that are copies of each other.
    keys: list[np.ndarray] = field(default_factory=list)
    #: The positions of the entity and of its fixed columns.
    entity: int | None = None
    fixed: list[int] = field(default_factory=list)
    #: Each row's weight in a column's distribution, or None if all are equal.
    votes: np.ndarray | None = None
    #: The columns that could be people but are not taken for them.
    doubts: list[int] = field(default_factory=list)

    def take(self, rows: np.ndarray | slice) -> Self:
        """The people of these `rows`, which are positions or a slice."""
        size = len(range(self.n_rows)[rows] if isinstance(rows, slice) else rows)
        votes = None if self.votes is None else self.votes[rows]
        return replace(
            self, n_rows=size, keys=[x[rows] for x in self.keys], votes=votes
        )

    def voting(self, is_fixed: bool) -> Self:
        """For a column that `is_fixed`, each person has one vote, and not each row."""
        return replace(self, votes=1 / self.rows_each()) if is_fixed else self

    def counts(self, x: np.ndarray) -> np.ndarray:
        """For each row, the number of people who share its cell of `x`."""
        values = np.unique(x, return_inverse=True)[1]
        counts = np.bincount(values)
        for key in self.keys:
            pairs = np.unique(key * len(counts) + values)
            counts = np.minimum(counts, np.bincount(pairs % len(counts)))
        return counts[values]

    def are_common(self, x: np.ndarray) -> np.ndarray:
        """For each row, whether enough people share its cell of `x`."""
        return self.counts(x) >= self.min_count

    def rows_each(self) -> np.ndarray:
        """For each row, how many rows its person has."""
        return np.bincount(self.keys[0])[self.keys[0]].astype(float)

    def n_people(self) -> int:
        return min([self.n_rows, *(len(np.unique(x)) for x in self.keys)])

    def n_first_rows(self) -> int:
        """How many of the first rows it takes to have `min_count` people."""
        firsts = (np.sort(np.unique(x, return_index=True)[1]) for x in self.keys)
        return max([self.min_count, *(x[self.min_count - 1] + 1 for x in firsts)])


def find_people(
    table: Table,
    rows: np.ndarray,
    entity: Any,
    min_count: int,
    identifiers: Sequence[int] = (),
) -> People:
    """The people of these `rows`, given the parameter `entity`."""
    if entity is None:
        return People(min_count, len(rows))
    columns = [table.column(j).take(rows) for j in range(table.shape[1])]
    codes = codes_of(columns)
    if entity != "auto":
        (key,) = by_position(table, {entity: None}, "entity")
        keys, cells, doubts = [key], [codes[:, key]], list[int]()
    else:
        keys, doubts = find_keys(columns, codes, table.names, identifiers, min_count)
        if not keys:
            return People(min_count, len(rows), [first_copies(codes)], doubts=doubts)
        cells = [without_filler(codes, j, settled_by(codes, j)) for j in keys]
    # A row with no key is a person of its own.
    owners = [np.where(x < 0, x.max() + 1 + np.arange(len(x)), x) for x in cells]
    fixed = [j for j in find_fixed(codes, owners[0]) if j != keys[0]]
    return People(min_count, len(rows), owners, keys[0], fixed, None, doubts)
