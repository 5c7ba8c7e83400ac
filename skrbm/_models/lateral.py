"""Couplings inside a layer of bits, whose units must then be drawn one at a time."""

from collections.abc import Mapping

import numpy as np

from skrbm._arrays import Array, tunable
from skrbm._models.coupling import Coupling
from skrbm._models.phase import Phase
from skrbm._random import Stream
from skrbm.units._bernoulli import sigmoid


def pair_energy(states: Array, weights: Array, bias: Array) -> Array:
    """−½ sᵀJs − s·a, one number a row."""
    return -np.vecdot(states, 0.5 * (states @ weights) + bias)


@tunable
def sweep_units(
    states: Array, free: Array, weights: Array, bias: Array, n: int, stream: Stream
) -> None:
    """Redraw in place and in order, `n` times, each cell where `free` is true.

    `bias` is one row for all the states, or has their shape.
    """
    for _ in range(n):
        uniform = stream.uniform(states)
        for unit in range(states.shape[1]):
            drawn = uniform[:, unit] < sigmoid(states @ weights[unit] + bias[..., unit])
            states[:, unit] = np.where(free[:, unit], drawn, states[:, unit])


class Lateral(Coupling):
    """A layer with itself, on NumPy: −½ sᵀJs, with J symmetric and a zero diagonal."""

    def gradients(self, positive: Phase, negative: Phase) -> dict[str, Array]:
        clamped, free = (
            (phase.visible.T @ phase.visible + phase.covariance) / len(phase.visible)
            for phase in (positive, negative)
        )
        weights = np.asarray(clamped - free, dtype=self.weights.dtype)
        # Bits are their own squares, so the diagonal is the biases' gradient.
        bias = weights.diagonal().copy()
        np.fill_diagonal(weights, 0)
        return {self.name: weights, self.lower.bias_name: bias}

    def center(self, gradients: Mapping[str, Array]) -> None:
        super().center(gradients)
        np.fill_diagonal(gradients[self.name], 0)

    def move(self, step: Array, centered: bool) -> None:
        step = 0.5 * (step + step.T)  # Rounding could part the two copies of a weight.
        self.weights += step
        if centered:
            self.lower.bias -= step @ self.lower.means
