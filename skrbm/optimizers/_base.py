"""What an optimizer is."""

from abc import ABCMeta, abstractmethod
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from skrbm._arrays import Array
from skrbm._compat import Interval, StrOptions
from skrbm._parts import Part


class Optimizer(Part, metaclass=ABCMeta):
    """Turns gradients into steps, one parameter array at a time."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "decay_biases": ["boolean"],
        "averaging": [StrOptions({"auto"}), Interval(Real, 0, 1, closed="both")],
    }
    #: The rate that suits a plain RBM, of which "auto" rates are multiples.
    _typical_rate: ClassVar[float]

    decay_biases: bool
    averaging: str | float

    @abstractmethod
    def _memory_names(self, momentum: float) -> tuple[str, ...]:
        """The arrays to keep for each parameter, which start at zero."""

    @abstractmethod
    def _step(
        self,
        gradient: Array,
        parameter: Array,
        memory: list[Array],
        rate: float | Array,
        momentum: float,
        decay: float,
    ) -> None:
        """Overwrite `gradient` with the step to add, and update `memory` in place."""

    def _shared_rate(self, rate: float, n_shares: int) -> float:
        """The rate at which steps on shares of a batch average to a step on it all."""
        return rate

    def _corrected(self, rates: np.ndarray, update_numbers: np.ndarray) -> np.ndarray:
        """The rates that `_step` gets at these updates, which count from 1."""
        return rates
