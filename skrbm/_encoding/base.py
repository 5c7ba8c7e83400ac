"""What the estimators need of an encoding.

Data passes through three forms:

X
    What the user holds: an array, a sparse matrix or a data frame.
values
    A numeric matrix with X's columns, in which a category is its number and a gap
    is NaN. Where X is numeric already, it is X itself and is never copied.
states
    A dense block of rows with one column a visible unit. A gap is NaN in every
    column of its variable.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from skrbm._arrays import Array
from skrbm.units import Units


class Encoding(ABC):
    """Subclasses are dataclasses of plain fields, which a fitted model stores."""

    @abstractmethod
    def blocks(self) -> list[tuple[Units, int]]:
        """The visible layer, as (unit type, number of units) pairs."""

    @abstractmethod
    def states(self, values: Array, rows: np.ndarray, like: Array) -> Array:
        """The states of these `rows` of `values`, as a new array like `like`."""

    @abstractmethod
    def output(self, states: Array, like: Array) -> Any:
        """Complete states, or their means, in the user's units and categories.

        Real results have the dtype of `like`.
        """

    @abstractmethod
    def fill(self, X: Any, values: Array, states: Array, like: Array) -> Any:
        """`X` with its gaps taken from `states`, and its other cells untouched."""

    def log_density_shift(self, values: Array, like: Array) -> Array | float:
        """What to add to each row's log density of states to make it one of X."""
        return 0.0
