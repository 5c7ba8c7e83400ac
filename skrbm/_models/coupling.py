"""Couplings: the weights between two layers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skrbm._arrays import Array, affine, as_like, namespace, outer_sum, to_numpy, zeros
from skrbm._models.centering import center_gradient, move_centered
from skrbm._models.layer import Layer
from skrbm._models.phase import Phase

#: Between unbounded layers Z is finite if the scaled weights' norm is below 1.
MAX_COUPLING = 0.95


@dataclass
class Coupling(ABC):
    """Weights that join a `lower` layer to an `upper` one, which may be the same.

    Outside the models and the kernels, nothing computes with `weights`. Code asks for
    fields instead, and optimizers and storage see a named parameter.
    """

    lower: Layer
    upper: Layer
    weights: Array  # (lower.size, upper.size): a lower unit's weights are contiguous
    name: str = "weights"
    #: In training, 1 for each weight that may be nonzero and else 0; or None for all.
    mask: Array = None

    def up(self, x: Array, bias: Array = None) -> Array:
        """The field that states of the lower layer give the upper, plus any `bias`."""
        return x @ self.weights if bias is None else affine(x, self.weights, bias)

    def down(self, y: Array, bias: Array = None) -> Array:
        """The field that states of the upper layer give the lower, plus any `bias`."""
        return y @ self.weights.T if bias is None else affine(y, self.weights.T, bias)

    def unit_fields(self, units: Any = slice(None)) -> Array:
        """`up` of each of these lower `units` alone at 1, as one row a unit."""
        return self.weights[units, :]

    def part(self, lower: Any = slice(None), upper: Any = slice(None)) -> Self:
        """The coupling between some units of each layer, for their fields alone."""
        weights = self.weights[lower, :][:, upper]
        return type(self)(self.lower, self.upper, weights, self.name)

    def squared(self, out: Self | None = None) -> Self:
        """The coupling that takes independent units' variances to their fields'.

        An earlier result, given as `out`, is brought up to date in place.
        """
        if out is None:
            return type(self)(self.lower, self.upper, self.weights**2, self.name)
        out.weights[...] = self.weights**2
        return out

    def transposed(self) -> Self:
        """The same, with the upper layer as the lower."""
        return type(self)(self.upper, self.lower, self.weights.T, self.name)

    @abstractmethod
    def gradients(self, positive: Phase, negative: Phase) -> dict[str, Array]:
        """−∂E/∂θ in one phase less that in the other, for the weights and biases."""

    def connect(self, mask: np.ndarray | None) -> None:
        """From now on, keep the weights at zero wherever the `mask` is false."""
        if mask is not None:
            self.mask = as_like(np.ascontiguousarray(mask), self.weights)
            self.restrict(self.weights)

    def restrict(self, x: Array) -> None:
        """Put zeros in `x`, of the shape of the weights, where those must be zero."""
        if self.mask is not None:
            x *= self.mask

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
        self.restrict(step)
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
        if self.mask is None:
            weights[rows] = (left * np.minimum(values, MAX_COUPLING)) @ right * scale
        else:  # Only a common factor keeps the zeros.
            weights[rows] *= MAX_COUPLING / max(values[0], MAX_COUPLING)
        self.weights[...] = as_like(weights, self.weights)
