"""Couplings: the weights between two layers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from skrbm._arrays import Array, affine, as_like, namespace, outer_sum, to_numpy, zeros
from skrbm._models.centering import center_gradient, move_centered
from skrbm._models.layer import Layer
from skrbm._models.phase import Phase

#: Between unbounded layers Z is finite if the scaled weights' norm is below 1.
MAX_COUPLING = 0.95


@dataclass
class Coupling(ABC):
    """Weights that join a `lower` layer to an `upper` one, which may be the same."""

    lower: Layer
    upper: Layer
    weights: Array  # (lower.size, upper.size): a lower unit's weights are contiguous
    name: str = "weights"

    def up(self, x: Array, bias: Array) -> Array:
        """The upper layer's field, given its `bias` and states of the lower one."""
        return affine(x, self.weights, bias)

    def down(self, y: Array, bias: Array) -> Array:
        """The lower layer's field, given its `bias` and states of the upper one."""
        return affine(y, self.weights.T, bias)

    @abstractmethod
    def gradients(self, positive: Phase, negative: Phase) -> dict[str, Array]:
        """−∂E/∂θ in one phase less that in the other, for the weights and biases."""

    def center(self, gradients: Mapping[str, Array]) -> None:
        """Take the weights' gradient about the layers' means, in place."""
        lower, upper = self.lower, self.upper
        biases = gradients[lower.bias_name], gradients[upper.bias_name]
        center_gradient(gradients[self.name], *biases, lower.means, upper.means)

    @abstractmethod
    def move(self, step: Array, centered: bool) -> None:
        """Add `step` to the weights. If `centered`, the biases make up for it."""

    def constrain(self) -> None:  # noqa: B027
        """Bring the weights back to where they are allowed."""


class Dense(Coupling):
    """Every unit of one layer with every unit of another: the energy is −xᵀWy."""

    def gradients(self, positive: Phase, negative: Phase) -> dict[str, Array]:
        xp, n_rows = namespace(positive.visible), positive.visible.shape[0]
        signs = zeros((n_rows + negative.visible.shape[0], 1), positive.hidden)
        signs[:n_rows, :], signs[n_rows:, :] = positive.weight, -negative.weight
        x = xp.concat([positive.visible, negative.visible])
        y = xp.concat([positive.hidden, negative.hidden])
        b, c = signs[:, 0] @ x, signs[:, 0] @ y
        y *= signs
        return {
            self.name: outer_sum(x, y),
            self.lower.bias_name: b,
            self.upper.bias_name: c,
        }

    def move(self, step: Array, centered: bool) -> None:
        if not centered:
            self.weights += step
            return
        x, y = self.lower, self.upper
        move_centered(self.weights, step, x.bias, y.bias, x.means, y.means)

    def constrain(self) -> None:
        """Keep Z finite between unbounded layers, by clipping singular values."""
        rows = self.lower.unbounded()
        if not (rows.any() and self.upper.unbounded().any()):
            return
        weights = to_numpy(self.weights).copy()
        if not np.isfinite(weights).all():
            return  # The loop reports the divergence.
        lower, upper = (to_numpy(x.precision()) for x in (self.lower, self.upper))
        scale = np.sqrt(np.outer(lower[rows], upper))
        left, values, right = np.linalg.svd(weights[rows] / scale, full_matrices=False)
        weights[rows] = (left * np.minimum(values, MAX_COUPLING)) @ right * scale
        self.weights[...] = as_like(weights, self.weights)
