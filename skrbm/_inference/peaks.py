"""The heaviest modes of a model of bits, found and weighed without sampling.

Inside a mode the units are nearly independent. To second order in the weights
(Thouless, Anderson and Palmer, 1977; Gabrié, Tramel and Krzakala, 2015), units of means
m and variances s = m(1 − m) add this *height* to log Z:

    entropy(m) − E(m) + ½ Σ_pairs W²·s·s

A *peak* is where that is stationary. Without the last term, broad modes would be
underrated by ten nats or more, and those are the ones that annealing is slow to find.
"""

from typing import NamedTuple

import numpy as np

from skrbm._arrays import Array, namespace, take, to_numpy
from skrbm._models.base import Model
from skrbm._models.general import GeneralMachine
from skrbm._models.layer import Layer

#: After each stage of a search, only this share of the points go on: the highest.
KEPT_SHARE = 0.25
#: Hidden means within this squared distance are on the same peak.
SAME_PEAK = 2.0
#: Products with smaller variances would be denormal numbers, which are slow.
MIN_VARIANCE = 1e-12


class Points(NamedTuple):
    """Means of the first layer and of the last, one row a point."""

    visible: Array
    hidden: Array

    def rows(self, indices: np.ndarray) -> "Points":
        return Points(*(take(x, indices) for x in self))

    def joined(self, other: "Points") -> "Points":
        xp = namespace(self.visible)
        return Points(*(xp.concat(pair) for pair in zip(self, other, strict=True)))


def has_peaks(model: Model) -> bool:
    return all(layer.is_binary() for layer in model.layers)


class Landscape:
    """The heights of a model that `has_peaks`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.squared = model.couplings[0].squared()

    def refresh(self) -> None:
        """Catch up with weights that have changed, in place."""
        self.model.couplings[0].squared(out=self.squared)

    def at(self, v: Array) -> Points:
        """The points of the complete rows `v`."""
        return Points(v, self.model.phase(v).hidden)

    def step(self, points: Points, measures: bool = True) -> tuple[Points, Array]:
        """The points one sweep nearer to their peaks, and their heights if asked."""
        model, (v, h), xp = self.model, points, namespace(points.visible)
        if isinstance(model, GeneralMachine):
            field = model.field(v) - (v - 0.5) * self.squared.up(_variances(v))
            # Half of the way, since units that all moved at once could swing for ever.
            v = (v + model.visible.mean(field)) / 2
            pairs = np.vecdot(s := _variances(v), self.squared.up(s)) / 4
            entropy = _entropy(model.visible, v, model.visible.field_for(v))
            return Points(v, v), entropy - model.free_energy(v) + pairs

        visible, hidden = model.layers
        up = model.couplings[0].up(v, hidden.bias)
        up -= (h - 0.5) * self.squared.up(_variances(v))
        h = hidden.mean(up)
        pull, noise = model.chain_field(h), self.squared.down(_variances(h))
        down = pull - (v - 0.5) * noise
        v = visible.mean(down)
        if not measures:
            return Points(v, h), None
        heights = _entropy(visible, v, down) + _entropy(hidden, h, up)
        heights += xp.vecdot(v, pull) + h @ hidden.bias
        return Points(v, h), heights + xp.vecdot(_variances(v), noise) / 2

    def climb(self, points: Points, n_sweeps: int) -> tuple[Points, np.ndarray]:
        """Where some sweeps lead, and the heights: highest first, and none twice."""
        for _ in range(n_sweeps - 1):
            points = self.step(points, measures=False)[0]
        points, heights = self.step(points)
        heights = to_numpy(heights)
        order = np.argsort(-heights, kind="stable")
        x = to_numpy(points.hidden)[order]
        products = x @ x.T
        gaps = np.add.outer(*[products.diagonal()] * 2) - 2 * products
        order = order[np.argmax(gaps < SAME_PEAK, axis=1) == np.arange(len(x))]
        return points.rows(order), heights[order]

    def highest(
        self, starts: Points, n_peaks: int, n_sweeps: int
    ) -> tuple[Points, np.ndarray]:
        """At most `n_peaks`, from stages of `n_sweeps` that each drop the lowest."""
        while True:
            starts, heights = self.climb(starts, n_sweeps)
            n_left = max(int(KEPT_SHARE * len(heights)), min(n_peaks, len(heights)))
            starts = starts.rows(np.arange(n_left))
            if n_left <= n_peaks:
                return self.climb(starts, 2 * n_sweeps)


def _variances(means: Array) -> Array:
    return means - means * means + MIN_VARIANCE


def _entropy(layer: Layer, means: Array, field: Array) -> Array:
    return layer.total_log_normalizer(field) - namespace(means).vecdot(means, field)
