"""A table of bits, real numbers and categories.

States hold the bits, then the standardised real columns, then the one-hot categories.
In values, a category that is a number stands for itself, so that a numeric matrix is
never copied. Other categories are numbered from 0.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from skrbm._arrays import (
    Array,
    as_like,
    gather_rows,
    merge_duplicates,
    namespace,
    row_blocks,
    take,
    to_numpy,
    tunable,
    zeros,
)
from skrbm._encoding.base import Encoding
from skrbm._encoding.bits import BitEncoding, value_range
from skrbm._encoding.columns import HOST, Table, read_table
from skrbm._encoding.frames import TEXT, Column, frame_library, stored_library
from skrbm._encoding.kinds import (
    BERNOULLI,
    CATEGORICAL,
    GAUSSIAN,
    learn_kinds,
    numeric_blocks,
)
from skrbm._encoding.scales import (
    column_moments,
    pooled_moments,
    scales_of,
    standardize,
)
from skrbm.units import Bernoulli, Gaussian, Softmax, Units
from skrbm.units._softmax import Groups

#: The log-probability of a category that was never seen: about two in a billion.
UNSEEN_LOG_PROBABILITY = -20.0


@tunable
def match_categories(values: Array, keys: Array, groups: Groups, like: Array) -> Array:
    """One-hot states from each unit's key; NaN fills a group in which none matches."""
    xp = namespace(values)
    on = xp.astype(groups.spread(values) == keys, like.dtype)
    found = groups.spread(groups.reduce(on, lambda x, _: xp.max(x, axis=2)))
    return xp.where(found > 0, on, xp.full_like(on, xp.nan))


@dataclass
class TableEncoding(Encoding):
    """Lists have one entry a column, in the user's order."""

    names: list[Any]
    kinds: list[str]
    categories: list[list[Any] | None]
    #: Of the real columns, as `column_moments` gives them.
    moments: np.ndarray
    #: The data frame library, its dtypes, and the positions of the boolean columns.
    library: str | None
    dtypes: list[dict[str, Any]]
    booleans: list[int]

    def __post_init__(self) -> None:
        kinds = np.array(self.kinds)
        self.bits = np.flatnonzero(kinds == BERNOULLI)
        self.reals = np.flatnonzero(kinds == GAUSSIAN)
        self.categorical = np.flatnonzero(kinds == CATEGORICAL)
        self.means, self.scales = self.moments[1], scales_of(self.moments)
        self.labels = {j: c for j, c in enumerate(self.categories) if c is not None}
        self.has_text = any(map(_has_text, self.labels.values()))
        self.keys = {
            j: np.arange(len(c), dtype=float) if _has_text(c) else np.array(c, float)
            for j, c in self.labels.items()
        }
        self.sizes = np.array([len(c) for c in self.labels.values()], dtype=int)
        order = np.concat(
            [self.bits, self.reals, np.repeat(self.categorical, self.sizes)]
        )
        #: The column that each visible unit belongs to.
        self.unit_columns = order
        self.real_units = slice(len(self.bits), len(self.bits) + len(self.reals))

    @classmethod
    def learn(
        cls, table: Table, visible_types: Any, categories: Any, weights: np.ndarray
    ) -> "TableEncoding":
        """The columns' kinds and categories, with no scales yet."""
        kinds, categories = learn_kinds(table, visible_types, categories, weights)
        library = frame_library(table.X)
        return cls(
            table.names,
            kinds,
            categories,
            np.zeros((3, kinds.count(GAUSSIAN))),
            library.name if library else None,
            library.dtypes(table.X) if library else [],
            [j for j, column in enumerate(table.columns or []) if column.is_bool],
        )

    def scaled(
        self, values: Array, rows: np.ndarray, counts: np.ndarray
    ) -> "TableEncoding":
        """This encoding, with these rows added to those that set its scales."""
        if not len(self.reals):
            return self
        new = column_moments(values, self.reals, rows, counts)
        return replace(self, moments=pooled_moments(self.moments, new))

    def blocks(self) -> list[tuple[Units, int]]:
        return [
            (Bernoulli(), len(self.bits)),
            (Gaussian(), len(self.reals)),
            (Softmax(self.sizes.tolist()), int(self.sizes.sum())),
        ]

    # From the user's table

    def values(self, table: Table) -> Array:
        """The numeric matrix that stands for a table with these columns."""
        for j in np.concat([self.bits, self.reals]).tolist():
            _refuse_text(table.labels(j) or [], self.names[j], self.kinds[j])
        self._warn_of_clipping(table)
        if table.matrix is not None and not self.has_text:
            return table.matrix
        values = np.empty(table.shape)
        for j in range(table.shape[1]):
            column = table.column(j)
            values[:, j] = self._key(j, column) if j in self.keys else column.numbers()
        return values

    def states(self, values: Array, rows: np.ndarray, like: Array) -> Array:
        if len(self.bits) == len(self.kinds):
            return BitEncoding(len(self.bits)).states(values, rows, like)
        xp, parts = namespace(like), []
        x = gather_rows(values, rows, zeros(0, like, "float64"))
        if len(self.bits):
            parts.append(as_like(xp.clip(_columns(x, self.bits), 0.0, 1.0), like))
        if len(self.reals):
            means, scales = as_like(self.means, x), as_like(self.scales, x)
            parts.append(standardize(_columns(x, self.reals), means, scales, like))
        if len(self.categorical):
            parts.append(self._one_hot(_columns(x, self.categorical), like))
        return parts[0] if len(parts) == 1 else xp.concat(parts, axis=1)

    def log_density_shift(self, values: Array, like: Array) -> Array:
        shift, rows = np.zeros(values.shape[0]), np.arange(values.shape[0])
        if len(self.bits) == len(self.kinds):
            return as_like(shift, like)
        for block in row_blocks(len(rows), len(self.unit_columns)):
            x = gather_rows(values, rows[block], HOST)
            shift[block] -= ~np.isnan(x[:, self.reals]) @ np.log(self.scales)
            for j, keys in self.keys.items():
                unseen = ~(np.isin(x[:, j], keys) | np.isnan(x[:, j]))
                shift[block] += UNSEEN_LOG_PROBABILITY * unseen
        return as_like(shift, like)

    def _one_hot(self, x: Array, like: Array) -> Array:
        keys = as_like(np.concat(list(self.keys.values())), x)
        return match_categories(x, keys, Groups(self.sizes, like), like)

    def _key(self, j: int, column: Column) -> np.ndarray:
        """The values of a category column."""
        labels, codes = column.labels, column.cells
        if labels is None:
            if not _has_text(self.labels[j]):
                return column.cells
            distinct, codes = np.unique(column.cells, return_inverse=True)
            labels, codes = distinct.tolist(), np.where(column.gaps(), -1, codes)
        known = dict(zip(self.labels[j], self.keys[j], strict=True))
        unseen = np.nextafter(self.keys[j].min() - 1, -np.inf)
        return np.array([*(known.get(x, unseen) for x in labels), np.nan])[codes]

    def _warn_of_clipping(self, table: Table) -> None:
        def outside(low: Any, high: Any) -> Any:
            return (low < -1e-6) | (high > 1 + 1e-6)  # Scalers overshoot by rounding.

        if not len(self.bits) or (
            table.matrix is not None and not outside(*value_range(table.matrix))
        ):
            return
        for _, x in numeric_blocks(
            table, self.bits.tolist(), np.arange(table.shape[0])
        ):
            if len(cells := np.argwhere(outside(x, x))):
                row, k = cells[0]
                name = self.names[self.bits[k]]
                warnings.warn(
                    f"Column {name!r} is modelled as bits or probabilities, but holds "
                    f"{x[row, k]:g} and is clipped to [0, 1]. Scale it first, or fit "
                    f"with visible_types={{{name!r}: 'gaussian'}}, or with "
                    "visible_types='gaussian' if every column is a count or a measure.",
                    UserWarning,
                    stacklevel=2,
                )
                return

    # Back to the user's table

    def output(self, states: Array, like: Array) -> Any:
        if self.library is None and not self.has_text:
            numbers = self._numbers(states)
            whole = all(isinstance(x, int) for c in self.labels.values() for x in c)
            if whole and len(self.categorical) == len(self.kinds):
                return as_like(numbers, zeros(0, like, "int64"))
            return as_like(numbers, like)
        columns = self._cells(states)
        if self.library is None:
            return np.stack(columns, axis=1, dtype=object)
        library = stored_library(self.library)
        pairs = zip(columns, self.dtypes, strict=True)
        return library.frame(self.names, [library.series(*pair) for pair in pairs])

    def fill(self, X: Any, values: Array, states: Array, like: Array) -> Any:
        table = read_table(X)
        X, library = table.X, frame_library(table.X)
        if library is None and table.matrix is not None and not self.has_text:
            return self._fill_matrix(values, states, like)
        filled = {}
        for j, cells in enumerate(self._cells(states)):
            column = table.column(j)
            if (gaps := column.gaps()).any():
                given = column.objects()
                if column.is_bool and isinstance(cells[0], bool | np.bool_):
                    given = given > 0
                filled[j] = np.where(gaps, cells, given)
        if library is not None:
            dtypes = library.dtypes(X)
            series = {j: library.series(x, dtypes[j]) for j, x in filled.items()}
            return library.replace(X, series)
        result = np.array(table.X, dtype=object)
        for j, cells in filled.items():
            result[:, j] = cells
        return result

    def _fill_matrix(self, values: Array, states: Array, like: Array) -> Array:
        xp, numbers = namespace(like), as_like(self._numbers(states), like)
        if sparse.issparse(values):
            filled = merge_duplicates(values).astype(like.dtype)
            gaps = np.isnan(filled.data)
            filled.data[gaps] = numbers[filled.tocoo().row[gaps], filled.indices[gaps]]
            return filled
        given = gather_rows(values, np.arange(values.shape[0]), like)
        return xp.where(xp.isnan(given), numbers, given)

    def _codes(self, states: Array) -> dict[int, Array]:
        """The number of the likeliest category in each category column."""
        ends = len(self.bits) + len(self.reals) + np.cumsum(self.sizes)
        spans = zip(self.keys, (ends - self.sizes).tolist(), ends.tolist(), strict=True)
        xp = namespace(states)
        return {j: xp.argmax(states[:, a:b], axis=1) for j, a, b in spans}

    def _numbers(self, states: Array) -> Array:
        """The values of these states, in double precision."""
        xp, n_plain = namespace(states), len(self.bits) + len(self.reals)
        x = xp.astype(states[:, :n_plain], xp.float64)
        x *= as_like(np.concat([np.ones(len(self.bits)), self.scales]), x)
        x += as_like(np.concat([np.zeros(len(self.bits)), self.means]), x)
        keys = [
            xp.take(as_like(self.keys[j], x), codes)[:, None]
            for j, codes in self._codes(states).items()
        ]
        order = np.argsort(np.concat([self.bits, self.reals, self.categorical]))
        return take(xp.concat([x, *keys], axis=1), order, axis=1)

    def _cells(self, states: Array) -> list[np.ndarray]:
        """The user's columns on the host: floats, booleans, or labels as objects."""
        states = to_numpy(states)
        columns = list(self._numbers(states).T)
        for j in set(self.booleans) - set(self.reals):
            columns[j] = columns[j] > 0.5
        for j, codes in self._codes(states).items():
            columns[j] = np.array(self.labels[j], dtype=object)[codes]
        return columns


def _columns(x: Array, which: np.ndarray) -> Array:
    return x if len(which) == x.shape[1] else take(x, which, axis=1)


def _has_text(labels: list[Any]) -> bool:
    return any(isinstance(label, TEXT) for label in labels)


def _refuse_text(labels: list[Any], name: Any, kind: str) -> None:
    for label in labels:
        if isinstance(label, TEXT):
            raise ValueError(
                f"Column {name!r} is modelled as {kind}, but holds text such as "
                f"{label!r}. Convert numbers held as text with pandas.to_numeric("
                "column, errors='coerce'), and fit categories with MixedRBM."
            )
