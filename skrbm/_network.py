"""Binary units, every pair of which may be coupled: the general Boltzmann machine.

    E(s) = −½ sᵀJs − s·a        J symmetric, with a zero diagonal

A state s is the visible units and then the hidden ones. Nothing here tells them
apart: a hidden unit is one that is never observed.
"""

from typing import NamedTuple

import numpy as np


class Network(NamedTuple):
    """The parameters, as NumPy arrays. States have one row a case."""

    weights: np.ndarray  # J, (n_units, n_units)
    bias: np.ndarray  # a, (n_units,)

    def field(self, states: np.ndarray) -> np.ndarray:
        """Each unit's log odds of being on, given all the others."""
        return states @ self.weights + self.bias

    def energy(self, states: np.ndarray) -> np.ndarray:
        """E(s), one number a row."""
        return -np.vecdot(states, 0.5 * (states @ self.weights) + self.bias)

    def astype(self, dtype: np.dtype | type | str) -> "Network":
        return Network(*(np.asarray(x, dtype=dtype) for x in self))

    def descend(self, states: np.ndarray) -> np.ndarray:
        """The local minima that bits reach by always making the best single flip."""
        states, field = states.copy(), self.field(states)
        # Gains within rounding error are not taken, or ties could cycle for ever.
        least = 1e-9 * (np.abs(self.weights).sum(axis=0) + np.abs(self.bias)).max()
        rows = np.arange(len(states))
        while len(rows):
            gains = (1 - 2 * states[rows]) * field[rows]
            falling = gains.max(axis=1) > least
            rows, units = rows[falling], gains.argmax(axis=1)[falling]
            change = 1 - 2 * states[rows, units]
            states[rows, units] += change
            field[rows] += change[:, None] * self.weights[units]
        return states
