"""What an imputer's fills keep to: their columns' ranges, and their resolution."""

from typing import Any, NamedTuple, Self

import numpy as np

from skrbm._arrays import Array, as_like, namespace
from skrbm._columns.grid import Grid
from skrbm._columns.kinds import CATEGORICAL
from skrbm._columns.reading import Table


def fill_ranges(table: Table, rows: np.ndarray, kinds: list[str]) -> np.ndarray:
    """Each column's least and greatest fill, and its step if it is whole; or NaN.

    An extreme that three cells share is a bound. Another may be passed, but not 0.
    """
    ranges = np.full((3, len(kinds)), np.nan)
    for j in (j for j, kind in enumerate(kinds) if kind != CATEGORICAL):
        column = table.column(j).take(rows)
        cells = column.numbers()[~column.missing()].astype(float)
        x, counts = np.unique(cells, return_counts=True)
        if not len(x):
            continue
        has_signs = x.tolist() in ([-1], [1], [-1, 1])
        is_open = (counts[[0, -1]] < 3) & (len(x) > 2)
        low, high = x[[0, -1]] + np.ptp(x) * is_open * [-1, 1]
        if column.time:
            ranges[:, j] = low, high, Grid.of(x).step if len(x) > 1 else np.nan
        else:
            low, high = (
                max(low, 0) if x[0] >= 0 else low,
                min(high, 0) if x[-1] <= 0 else high,
            )
            ranges[:, j] = low, high, 1 + has_signs
    return ranges


class Limits(NamedTuple):
    """Each field has one entry a column."""

    low: np.ndarray
    high: np.ndarray
    #: Fills are `origin` plus a multiple of `step`, unless that is 0.
    origin: np.ndarray
    step: np.ndarray

    @classmethod
    def of(
        cls, table: Table, kinds: list[str], ranges: np.ndarray, least: Any, most: Any
    ) -> Self:
        """The `fill_ranges`, moved inside the user's bounds if they are numbers."""
        is_free = np.array(kinds) == CATEGORICAL
        is_whole = table.are_whole() & ~is_free
        if table.columns is not None:
            is_free |= [column.time is not None for column in table.columns]
        whole_line, ends = np.array([[-np.inf], [np.inf]]), ranges[:2]
        bounds = np.where(is_free, whole_line, cls.bounds(least, most, len(kinds)))
        low, high = np.clip(np.where(np.isnan(ends), whole_line, ends), *bounds)
        is_spin = is_whole & (ranges[0] == -1) & (ranges[1] == 1)
        step = np.fmax(ranges[2] * (is_free | is_spin), is_whole)
        origin, unit = np.where(step > is_whole, ranges[0], 0), np.fmax(step, 1)
        inner = np.ceil((low - origin) / unit), np.floor((high - origin) / unit)
        low, high = np.where(is_whole, origin + unit * np.array(inner), [low, high])
        # With no point of the grid between the ends, take one that the bounds allow.
        np.copyto(low, high, where=low > bounds[1])
        return cls(low, np.maximum(low, high), origin, step)

    @staticmethod
    def bounds(least: Any, most: Any, n_columns: int) -> np.ndarray:
        """The parameters ``min_value`` and ``max_value``, checked, for each column."""
        bounds = np.empty((2, n_columns))
        sides = ("min_value", least, -np.inf), ("max_value", most, np.inf)
        for row, (name, given, default) in zip(bounds, sides, strict=True):
            if (x := np.array(given, dtype=float)).shape not in ((), (n_columns,)):
                raise ValueError(
                    f"{name} has the shape {x.shape}, but X has {n_columns} columns. "
                    "Give one number, or one for each column."
                )
            row[:] = np.where(np.isnan(x), default, x)
        for j in np.flatnonzero(bounds[0] >= bounds[1])[:1]:
            raise ValueError(
                f"min_value >= max_value in column {j}. Lower the first, or raise the "
                "second."
            )
        return bounds

    def apply(self, x: Array) -> Array:
        """The values `x`, each moved as little as need be."""
        low, high, origin, step = (as_like(y, x) for y in self)
        xp, unit = namespace(x), step + as_like(self.step == 0, x)
        nearest = origin + unit * xp.round((x - origin) / unit)
        return xp.clip(xp.where(step > 0, nearest, x), low, high)
