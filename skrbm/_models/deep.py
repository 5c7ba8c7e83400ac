"""The deep Boltzmann machine, as an RBM: its even layers against its odd ones.

Layer 0 is the data. The other even layers are units of the visible side that are never
observed, and the weights between layers that are not neighbours are zero.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from skrbm._arrays import Array
from skrbm._models.layer import slices


@dataclass(frozen=True)
class Levels:
    """Where each layer of these `sizes`, bottom first, lies in that RBM."""

    sizes: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.sizes[::2]), sum(self.sizes[1::2])

    @cached_property
    def places(self) -> list[slice]:
        """Each layer's units, on its own side."""
        sides = slices(self.sizes[::2]), slices(self.sizes[1::2])
        return [sides[i % 2][i // 2] for i in range(len(self.sizes))]

    def layers(self, even: Array, odd: Array) -> list[Array]:
        """Views of each layer's part of the last axis of the two sides' arrays."""
        return [(even, odd)[i % 2][..., own] for i, own in enumerate(self.places)]

    def blocks(self, weights: Array) -> list[Array]:
        """Views of the weights between neighbours, each of the shape (lower, upper)."""
        return [
            (weights.T if i % 2 else weights)[lower, upper]
            for i, (lower, upper) in enumerate(pairwise(self.places))
        ]

    def clear(self, weights: Array) -> None:
        """Set the weights between all other layers to zero, in place."""
        for i, j in product(range(0, len(self.sizes), 2), range(1, len(self.sizes), 2)):
            if abs(i - j) > 1:
                weights[self.places[i], self.places[j]] = 0

    def arrays(self, coefs: list[Array], intercepts: list[Array]) -> dict[str, Array]:
        """The RBM's arrays, from the `blocks` and the `layers` of the biases."""
        weights = np.zeros(self.shape, coefs[0].dtype)
        for block, own in zip(self.blocks(weights), coefs, strict=True):
            block[...] = own
        b, c = np.concat(intercepts[::2]), np.concat(intercepts[1::2])
        return {"weights": weights, "visible_bias": b, "hidden_bias": c}
