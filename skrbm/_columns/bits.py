"""Columns of bits or probabilities, one binary unit each."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from skrbm._arrays import (
    Array,
    as_like,
    gather_rows,
    merge_duplicates,
    namespace,
    on_host,
    row_blocks,
    take,
    to_numpy,
)
from skrbm._columns import spins
from skrbm._columns.base import Codec, Columns
from skrbm._columns.copies import Copies
from skrbm._columns.reading import Table
from skrbm._random import Stream


def value_range(values: Array) -> tuple[float, float]:
    """Bounds on the cells that are not missing, found in one pass. They include 0."""
    if sparse.issparse(values):
        values = merge_duplicates(values).data[:, None]
    low = high = 0.0
    for block in row_blocks(*values.shape):
        x = values[block, :]
        if not on_host(x):
            # Reduced where it is: only two rows go to the host.
            xp = namespace(x)
            x = xp.where(xp.isnan(x), xp.zeros_like(x), x)
            x = to_numpy(xp.stack([xp.min(x, axis=0), xp.max(x, axis=0)]))
        low = min(low, float(np.fmin.reduce(x, axis=None, initial=0)))
        high = max(high, float(np.fmax.reduce(x, axis=None, initial=0)))
    return low, high


def is_outside(low: Any, high: Any) -> Any:
    """Whether a range leaves [0, 1] by more than a scaler's rounding."""
    return (low < -1e-6) | (high > 1 + 1e-6)


def are_states(values: Array) -> bool:
    """Whether host `values` can be used as they are: all in [0, 1], none missing."""
    if sparse.issparse(values):
        return values.has_canonical_format and are_states(values.data)
    if not on_host(values) or values.dtype.kind not in "biuf" or values.itemsize > 8:
        return False
    # One pass: read as unsigned integers, negative numbers and NaN are above 1 too.
    unsigned = f"{values.dtype.byteorder}u{values.itemsize}"
    one = np.ones(1, values.dtype).view(unsigned)[0]
    return bool(values.view(unsigned).max(initial=0) <= one)


def gather_probabilities(values: Array, rows: np.ndarray, like: Array) -> Array:
    """`gather_rows`, clipped to [0, 1]."""
    return namespace(like).clip(gather_rows(values, rows, like), 0.0, 1.0)


@dataclass
class BitCodec(Codec):
    """A matrix whose values are states already, but for clipping; or else spins."""

    n_columns: int
    has_spins: bool = False
    copies: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.n_units = self.n_columns - len(self.copies)
        self.shared = Copies(self.copies, self.n_columns) if self.copies else None

    def states(self, values: Array, rows: np.ndarray, like: Array) -> Array:
        if self.has_spins:
            bits = spins.to_bits(gather_rows(values, rows, like))
        else:
            bits = gather_probabilities(values, rows, like)
        if self.shared:
            return take(self.shared.merged(bits), self.shared.distinct, axis=1)
        return bits

    def discrete_kinds(self) -> list[Any]:
        return ["bit"] * self.n_columns

    def coarsen(self, x: Array) -> Array:
        return spins.to_bits(x) if self.has_spins else x

    def log_density_shift(self, values: Array, like: Array) -> Array | float:
        if not self.shared:
            return 0.0
        rows = np.arange(values.shape[0])
        return as_like(self.shared.log_probability(values, rows), like)

    def numbers(self, states: Array, stream: Stream | None = None) -> Array:
        bits = self.by_column(states[:, : self.n_units])
        return spins.from_bits(bits) if self.has_spins else bits

    def by_column(self, x: Array) -> Array:
        """`x`, whose last axis is that of the units, with one for X's columns."""
        return take(x, self.shared.places, axis=x.ndim - 1) if self.shared else x

    def spread(self, x: Array) -> Array:
        """The same for parameters, of which copies get equal parts."""
        return self.by_column(x) / as_like(self.shared.sizes, x) if self.shared else x

    def pooled(self, x: Array) -> Array:
        """The inverse of `spread`."""
        if not self.shared:
            return x
        pooled = np.zeros((self.n_units, *x.shape[:-1]))
        np.add.at(pooled, self.shared.places, to_numpy(x).T)
        return as_like(pooled.T, x)

    def table(self, numbers: Array, like: Array) -> Any:
        return as_like(numbers, like)

    def fill(self, X: Any, values: Array, numbers: Array, like: Array) -> Any:
        xp = namespace(like)
        given = gather_rows(values, np.arange(values.shape[0]), like)
        return xp.where(xp.isnan(given), as_like(numbers, like), given)


@dataclass
class Bits(Columns):
    """The same as some columns of a table."""

    is_bool: np.ndarray
    #: The numbers that stand for 0 and for 1, as two rows.
    ends: np.ndarray

    def check(self, table: Table) -> None:
        super().check(table)
        is_quick = table.matrix is not None and np.all(self.ends.T == [0, 1])
        if is_quick and not is_outside(*value_range(table.matrix)):
            return

        def is_clipped(x: np.ndarray) -> np.ndarray:
            return is_outside(bits := self.codes(x), bits)

        if found := table.find(self.positions.tolist(), is_clipped):
            name, cell = found
            warnings.warn(
                f"Column {name!r} is modelled as bits or probabilities, but holds "
                f"{cell:g} and is clipped to their range. Scale it as in fit, or fit "
                f"with visible_types={{{name!r}: 'gaussian'}}, or with "
                "visible_types='gaussian' if every column is a count or a measure. "
                "For codes, and in a BoltzmannMachine, the kind is 'categorical'.",
                UserWarning,
                stacklevel=2,
            )

    def codes(self, x: Array) -> Array:
        low, high = (as_like(end, x) for end in self.ends)
        return (x - low) / (high - low)

    def states(self, x: Array, like: Array) -> Array:
        return as_like(namespace(x).clip(self.codes(x), 0.0, 1.0), like)

    def numbers(self, states: Array, stream: Stream | None = None) -> Array:
        bits = super().numbers(states)
        low, high = (as_like(end, bits) for end in self.ends)
        return low * (1 - bits) + high * bits

    def cells(self, x: np.ndarray) -> list[np.ndarray]:
        pairs = zip(x.T, self.is_bool, strict=True)
        return [own > 0.5 if is_bool else own for own, is_bool in pairs]


class Spins(Bits):
    """Columns of −1 and +1, which are often mixed up with those of 0 and 1."""

    def check(self, table: Table) -> None:
        Columns.check(self, table)
        spins.check(table, self.positions.tolist())
