"""What a codec is: for all of X, and for its columns of one kind.

Data passes through three forms:

X
    What the user holds: an array, a sparse matrix or a data frame.
values
    A numeric matrix with X's columns, in which a category is its number and a missing
    value is NaN. Where X is numeric already, it is X itself and is never copied.
states
    A dense block of rows with one column a visible unit. A missing value is NaN in
    every column of its variable.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skrbm._arrays import Array, as_like, namespace
from skrbm._columns.column import Column
from skrbm._columns.copies import Copies
from skrbm._columns.reading import Table
from skrbm._random import Stream
from skrbm.units import Units


class Codec(ABC):
    """From the user's X to the visible units' states, and back."""

    #: The number of visible units, and whether any column is standardised, or binned.
    n_units: int
    has_reals: bool = False
    has_bins: bool = False
    #: Whether any has a unit type of the user's own, whose states can have any scale.
    has_custom: bool = False
    #: The columns that share their units, if there are any.
    shared: Copies | None = None

    def normal_units(self) -> tuple[int, ...]:
        """Where the standardised columns are in a row's states."""
        return ()

    @abstractmethod
    def states(self, values: Array, rows: np.ndarray, like: Array) -> Array:
        """The states of these `rows` of `values`, as a new array like `like`."""

    @abstractmethod
    def numbers(self, states: Array, stream: Stream | None = None) -> Array:
        """The values of complete states, or of their means.

        With a `stream`, the states are a draw, and so is what they leave open, such as
        a number's place within its bin.
        """

    @abstractmethod
    def table(self, numbers: Array, like: Array) -> Any:
        """Complete values as the user's X. Real ones have the dtype of `like`."""

    def output(self, states: Array, like: Array, stream: Stream | None = None) -> Any:
        return self.table(self.numbers(states, stream), like)

    @abstractmethod
    def fill(self, X: Any, values: Array, numbers: Array, like: Array) -> Any:
        """`X` with its missing values taken from `numbers`, and the rest untouched."""

    def coarsen(self, x: Array) -> Array:
        """Some rows' values, with bins' numbers for cells and bits for spins."""
        return x

    def log_density_shift(self, values: Array, like: Array) -> Array | float:
        """What to add to each row's log density of states to make it one of X."""
        return 0.0


@dataclass
class Columns:
    """A table's columns of one kind. A subclass says how it differs from "as it is".

    Its methods get its own columns of the values, in float64, and of the states.
    """

    positions: np.ndarray
    units: Units

    def widths(self) -> np.ndarray:
        """How many units each column has."""
        return np.ones(len(self.positions), dtype=int)

    def check(self, table: Table) -> None:
        """Refuse, or warn of, cells that these units cannot take."""
        for j in self.positions.tolist():
            table.refuse_text(j)

    def values(self, k: int, column: Column) -> np.ndarray:
        """The values of the cells of its column number `k`."""
        return column.numbers()

    def states(self, x: Array, like: Array) -> Array:
        return as_like(x, like)

    def numbers(self, states: Array, stream: Stream | None = None) -> Array:
        """The values of complete states, or of their means."""
        xp = namespace(states)
        return xp.astype(states, xp.float64)

    def cells(self, x: np.ndarray) -> list[np.ndarray]:
        """Complete values as the user's own columns."""
        return list(x.T)

    def codes(self, x: np.ndarray) -> np.ndarray:
        """The values, less what their states ignore."""
        return x

    def log_density_shift(self, x: np.ndarray) -> np.ndarray | float:
        """The log Jacobian of `states`, for each row."""
        return 0.0

    def express(
        self,
        weights: np.ndarray,
        bias: np.ndarray,
        hidden_bias: np.ndarray,
        fitted: Units,
    ) -> dict[int, float]:
        """Put parameters in the user's units, in place, and return any variances."""
        return {}

    def change_since(self, old: Self, fitted: Units) -> Any:
        """The gain and the shift with which old states = gain · new states + shift."""
        return 1.0, 0.0
