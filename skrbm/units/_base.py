"""What a unit type is."""

import copy
from abc import ABCMeta, abstractmethod
from typing import ClassVar, Self

import numpy as np

from skrbm._arrays import Array, namespace
from skrbm._parts import Part
from skrbm._random import Stream


class Units(Part, metaclass=ABCMeta):
    """Base class of the unit types, each usable as either layer.

    A unit with its own energy U(x) that receives the field I (its bias plus its
    weighted input) has the density ``exp(x * I - U(x)) / normaliser(I)``. A subclass
    supplies that normaliser, the mean, a draw and a rough inverse of the mean. Every
    array has the shape (n_rows, n_units), in any array API namespace.

    Examples
    --------
    >>> from skrbm.units import Bernoulli, Units
    >>> isinstance(Bernoulli(), Units)
    True
    """

    #: Whether states can be arbitrarily large, so that Z can be infinite.
    unbounded: ClassVar[bool] = False
    #: How many states a unit has, or 0 if it is continuous.
    n_states: ClassVar[int] = 0

    @abstractmethod
    def log_normalizer(self, field: Array) -> Array:
        """Return each unit's log normaliser."""

    @abstractmethod
    def mean(self, field: Array) -> Array:
        """Return each unit's expected state."""

    @abstractmethod
    def sample(self, field: Array, stream: Stream) -> Array:
        """Draw states, using ``stream.uniform(field)`` or ``stream.normal(field)``."""

    @abstractmethod
    def field_for(self, mean: Array) -> Array:
        """Return a field that gives about this mean: a starting point for biases."""

    def energy(self, states: Array) -> Array:
        """Return each unit's own energy U(x), which is zero unless overridden."""
        return namespace(states).zeros_like(states)

    def decode(self, codes: Array) -> Array:
        """Return the states with these numbers, each from 0 to ``n_states - 1``."""
        return codes

    def _bind(self, size: int, like: Array) -> Self:
        """A copy that stands for `size` units, whose arrays are like `like`."""
        bound = copy.copy(self)
        bound._size = size
        return bound

    def _cardinalities(self) -> np.ndarray:
        """Each variable's number of states, or 0 if it is continuous."""
        return np.full(self._size, self.n_states)

    def _widths(self) -> np.ndarray:
        """How many columns of a state each variable takes."""
        return np.ones(self._size, dtype=int)

    def _observe(self, data: Array, stream: Stream) -> Array:
        """The states that training sees for these data."""
        return data

    def _tempered(self, beta: float | Array) -> Self:
        """These units with their energy moved from a broad one (0) to their own (1)."""
        return self

    def _anneal(
        self, slope: Array, base: Array, old: float, new: float, stream: Stream
    ) -> tuple[Array, Array]:
        """See `Layer.anneal`."""
        field = base + new * slope
        # Subtracted unit by unit, since the sums are too close for float32.
        gain = self.log_normalizer(field) - self.log_normalizer(base + old * slope)
        return namespace(slope).sum(gain, axis=1), self.sample(field, stream)

    def _precision(self) -> Array | None:
        """The factor on each unit's own energy, if there is one."""
        return None

    def _rescale(self, log_ratio: Array) -> None:
        """Multiply the precision by ``exp(log_ratio)``, as far as is allowed."""
