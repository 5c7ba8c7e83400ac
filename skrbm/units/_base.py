"""What a unit type is."""

import copy
import math
from abc import ABCMeta, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from skrbm._arrays import Array, namespace, zeros
from skrbm._parts import Part
from skrbm._random import Stream

#: A subclass that changes one of these formulas inherits none of the shortcuts.
_FORMULAS = ("log_normalizer", "mean", "sample", "energy", "decode")
_SHORTCUTS = (
    "_is_bit",
    "_is_real",
    "_observe",
    "_rescaled",
    "_cool",
    "_anneal",
    "_start_at",
)


class Units(Part, metaclass=ABCMeta):
    """Base class of the unit types, each usable as either layer.

    A unit with its own energy U(x) that receives the field I (its bias plus its
    weighted input) has the density ``exp(x * I - U(x)) / normaliser(I)``. A subclass
    supplies that normaliser, the mean, a draw and a rough inverse of the mean. Every
    array has the shape (n_rows, n_units), in any array API namespace.

    U may have learnt parameters. `initial_parameters` names them, `energy_gradients`
    differentiates U, and the methods read them from ``parameters_``.

    Attributes
    ----------
    parameters_ : dict of arrays of shape (n_units,)
        Inside a model, the current value of each learnt parameter.

    References
    ----------
    M. Welling, M. Rosen-Zvi and G. Hinton (2004). Exponential family harmoniums with
    an application to information retrieval. NIPS 17.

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
    #: The least and the greatest state of a continuous unit.
    support: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    # Whether the formulas are those of plain bits, or of a normal distribution.
    _is_bit: ClassVar[bool] = False
    _is_real: ClassVar[bool] = False
    # Whether states are groups of which one unit is on.
    _is_one_hot: ClassVar[bool] = False

    parameters_: dict[str, Array]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        parent = next(base for base in cls.__bases__ if issubclass(base, Units))
        if any(getattr(cls, name) is not getattr(parent, name) for name in _FORMULAS):
            for name in set(_SHORTCUTS) - vars(cls).keys():
                setattr(cls, name, vars(Units)[name])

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

    def initial_parameters(self) -> dict[str, float]:
        """Return the first value of each learnt parameter, which may take any value."""
        return {}

    def energy_gradients(self, states: Array) -> dict[str, Array]:
        """Return the derivative of each unit's U(x) by each learnt parameter."""
        raise NotImplementedError(f"{type(self).__name__} needs energy_gradients.")

    def log_normalizer_gradients(self, field: Array) -> dict[str, Array]:
        """Return the same of the log normaliser; a discrete unit inherits a sum."""
        if not self.n_states:
            raise NotImplementedError(
                f"{type(self).__name__} is continuous, so as a hidden layer or under "
                'algorithm="exact" it needs log_normalizer_gradients.'
            )
        xp, log_z = namespace(field), self.log_normalizer(field)
        totals: dict[str, Array] = {}
        for code in range(self.n_states):
            x = self.decode(xp.full_like(field, code))
            p = xp.exp(x * field - self.energy(x) - log_z)
            for name, gradient in self.energy_gradients(x).items():
                totals[name] = totals.get(name, 0) - p * gradient
        return totals

    def _bind(self, size: int, like: Array) -> Self:
        """A copy that stands for `size` units, whose arrays are like `like`."""
        bound, first = copy.copy(self), self.initial_parameters()
        bound._size = size
        bound.parameters_ = {name: zeros(size, like) + x for name, x in first.items()}
        return bound

    def _as_hidden(self) -> Self:
        """These units as a hidden layer."""
        return self

    def _cardinalities(self) -> np.ndarray:
        """Each variable's number of states, or 0 if it is continuous."""
        return np.full(self._size, self.n_states)

    def _widths(self) -> np.ndarray:
        """How many columns of a state each variable takes."""
        return np.ones(self._size, dtype=int)

    def _observe(self, data: Array, stream: Stream) -> Array:
        """The states that training sees for these data."""
        return data

    def _rescaled(self, factors: Array) -> Self:
        """These units with their energy times `factors`, if they are real."""
        return self

    def _cool(self, beta: float) -> float:
        """The g for which U(g·x) is `beta` times what U(x) was. It may change U."""
        if type(self).energy is not Units.energy:
            raise ValueError(
                f"{type(self).__name__} units have an energy of their own, which "
                "skrbm cannot divide by a temperature. Leave temperature at 1."
            )
        return 1.0

    def _energies(self, states: Array) -> Array:
        """Σ U(x) for each row, or plain zero if the units have no energy."""
        if type(self).energy is Units.energy:
            return 0
        return namespace(states).sum(self.energy(states), axis=1)

    def _log_likelihoods(
        self, x: Array, seen: Array, fields: Array, normalizers: Array
    ) -> Array:
        """See `Layer.log_likelihoods`. Here `x` is zero where it was not `seen`."""
        return x @ fields.T - namespace(x).astype(seen, x.dtype) @ normalizers.T

    def _anneal(
        self, slope: Array, base: Array, old: float, new: float, stream: Stream
    ) -> tuple[Array, Array]:
        """See `Layer.anneal`."""
        field = base + new * slope
        # Subtracted unit by unit, since the sums are too close for float32.
        gain = self.log_normalizer(field) - self.log_normalizer(base + old * slope)
        return namespace(slope).sum(gain, axis=1), self.sample(field, stream)

    def _move(self, name: str, step: Array) -> None:
        """Take a step in one learnt parameter, in place."""
        self.parameters_[name] += step

    def _start_at(self, precision: Array) -> None:
        """Take this as the first `precision`, if one is learnt."""

    def _bases(self) -> list[np.ndarray]:
        """If its weights should be smooth, a square basis of them for each variable."""
        return []

    def _precision(self) -> Array | None:
        """The parameter "precision", if it sets the scale of the units' weights."""
        return None
