"""Columns of categories, one softmax group each.

In values, a category that is a number stands for itself, so that a numeric matrix is
never copied. Text and integers too large for floats are numbered from 0.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from skrbm._arrays import Array, as_like, namespace, tunable, zeros
from skrbm._columns.base import Columns
from skrbm._columns.column import LARGE, UNSEEN_LOG_PROBABILITY, Column, has_text
from skrbm._columns.reading import Table
from skrbm._models.layer import slices
from skrbm._random import Stream
from skrbm.units._softmax import Groups


@tunable
def match_categories(values: Array, keys: Array, groups: Groups, like: Array) -> Array:
    """One-hot states from each unit's key; NaN fills a group in which none matches."""
    xp = namespace(values)
    on = xp.astype(groups.spread(values) == keys, like.dtype)
    found = groups.spread(groups.reduce(on, lambda x, _: xp.max(x, axis=2)))
    return xp.where(found > 0, on, xp.full_like(on, xp.nan))


def need_codes(labels: list[Any]) -> bool:
    """Whether floats cannot stand for these categories."""
    return has_text(labels) or any(type(x) is int and abs(x) >= LARGE for x in labels)


@dataclass
class Categories(Columns):
    """A category that was never seen is a missing value, with a penalty."""

    labels: list[list[Any]]

    def __post_init__(self) -> None:
        self.units = copy.copy(self.units)
        self.units.group_size = [len(labels) for labels in self.labels]
        self.keys = [
            np.arange(len(c), dtype=float) if need_codes(c) else np.array(c, float)
            for c in self.labels
        ]

    def widths(self) -> np.ndarray:
        return np.array(self.units.group_size)

    def check(self, table: Table) -> None:
        """Any cell can be a category."""

    def values(self, k: int, column: Column) -> np.ndarray:
        if column.labels is None and not need_codes(self.labels[k]):
            return column.cells
        labels, codes = column.distinct()
        known = dict(zip(self.labels[k], self.keys[k], strict=True))
        unseen = np.nextafter(self.keys[k].min() - 1, -np.inf)
        return np.array([*(known.get(x, unseen) for x in labels), np.nan])[codes]

    def states(self, x: Array, like: Array) -> Array:
        keys = as_like(np.concat(self.keys), x)
        return match_categories(x, keys, Groups(self.widths(), like), like)

    def numbers(self, states: Array, stream: Stream | None = None) -> Array:
        xp, like = namespace(states), zeros(0, states, "float64")
        pairs = zip(self.keys, self._codes(states), strict=True)
        return xp.stack([xp.take(as_like(keys, like), c) for keys, c in pairs], axis=1)

    def cells(self, x: np.ndarray) -> list[np.ndarray]:
        columns = []
        for labels, keys, own in zip(self.labels, self.keys, x.T, strict=True):
            order = np.argsort(keys)
            codes = order[np.searchsorted(keys, own, sorter=order)]
            columns.append(np.array(labels, dtype=object)[codes])
        return columns

    def are_unseen(self, x: np.ndarray) -> np.ndarray:
        seen = [np.isin(own, keys) for own, keys in zip(x.T, self.keys, strict=True)]
        return ~(np.transpose(seen) | np.isnan(x))

    def log_density_shift(self, x: np.ndarray) -> np.ndarray | float:
        return UNSEEN_LOG_PROBABILITY * self.are_unseen(x).sum(axis=1)

    def _codes(self, states: Array) -> list[Array]:
        """The number of the likeliest category in each column."""
        xp = namespace(states)
        return [
            xp.argmax(states[:, own], axis=1) for own in slices(self.units.group_size)
        ]
