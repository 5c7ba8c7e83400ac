"""The machines on the way from independent units (β = 0) to a given one (β = 1).

    E_β = (1 − β)·E_0 + β·E

E_0 has no weights, and about the same means as the machine in both layers, so the
means hardly move on the way.
"""

import copy
from functools import cached_property
from itertools import pairwise

import numpy as np

from skrbm._arrays import Array, affine, namespace, to_numpy, zeros
from skrbm._machine import Machine
from skrbm._random import Stream

#: A run is cut into at least this many legs, of at most this many steps.
MIN_LEGS, MAX_LEG_STEPS = 20, 50


class Path:
    """Chains on the path. β is one number, or a column with one for each chain."""

    def __init__(self, machine: Machine, visible_mean: Array, hidden_mean: Array):
        self.machine = machine
        self.base_layer = machine.visible.tempered(0.0)
        self.base_visible = self.base_layer.field_for(visible_mean[None, :])[0, :]
        self.base_hidden = machine.hidden.field_for(hidden_mean[None, :])[0, :]
        self.visible_change = machine.visible_bias - self.base_visible
        self.hidden_change = machine.hidden_bias - self.base_hidden

    def base_log_partition(self) -> float:
        """log Z at β = 0."""
        visible = self.base_layer.log_normalizer(self.base_visible[None, :])
        hidden = self.machine.hidden.log_normalizer(self.base_hidden[None, :])
        return float(sum(to_numpy(x).sum(dtype=float) for x in (visible, hidden)))

    def start(self, n_chains: int, stream: Stream) -> Array:
        """Exact samples at β = 0."""
        shape = (n_chains, self.base_layer.size)
        field = zeros(shape, self.base_visible) + self.base_visible
        return self.base_layer.sample(field, stream)

    def slope(self, v: Array) -> Array:
        """How the hidden field of `v` grows with β: the one product on the way up."""
        return affine(v, self.machine.weights, self.hidden_change)

    def hidden_field(self, slope: Array, beta: float | Array) -> Array:
        field = slope * beta
        field += self.base_hidden
        return field

    def visible_slope(self, v: Array) -> Array:
        """How the visible layer's own part of log p* grows with β, for each row."""
        own = self.machine.visible.total_energy(v) - self.base_layer.total_energy(v)
        return v @ self.visible_change - own

    def sample_visible(self, h: Array, beta: float | Array, stream: Stream) -> Array:
        field = (h * beta) @ self.machine.weights.T
        field += self.base_visible + beta * self.visible_change
        return self.machine.visible.tempered(beta).sample(field, stream)

    def anneal(
        self, v: Array, betas: np.ndarray, stream: Stream
    ) -> tuple[Array, np.ndarray]:
        """Take `v` from the first of `betas` to the last, one Gibbs step at each.

        Returns the states and their log importance weights, whose exponentials have
        the mean Z(last) / Z(first) if `v` was drawn at the first.
        """
        xp, hidden = namespace(v), self.machine.hidden
        log_weights = zeros(v.shape[0], v)
        for old, new in zip(betas[:-1].tolist(), betas[1:].tolist(), strict=True):
            slope = self.slope(v)
            field = self.hidden_field(slope, new)
            # Subtracted unit by unit, since the sums are too close for float32.
            gain = hidden.log_normalizer(field)
            gain -= hidden.log_normalizer(self.hidden_field(slope, old))
            log_weights += xp.sum(gain, axis=1) + (new - old) * self.visible_slope(v)
            v = self.sample_visible(hidden.sample(field, stream), new, stream)
        return v, to_numpy(log_weights).astype(float)

    @cached_property
    def knots(self) -> np.ndarray:
        """β at evenly spaced moments of a run."""
        # A Gaussian unit changes with the log of its precision, which is mostly early.
        precision = to_numpy(self.machine.visible.precision(self.base_visible))
        betas = np.linspace(0, 1, 201) ** 2
        lengths = np.abs(np.log1p(np.outer(betas, precision - 1))).mean(axis=1)
        return np.interp(np.linspace(0, 1, 201), _shares(betas + lengths), betas)

    def betas(self, moments: np.ndarray) -> np.ndarray:
        """β at these `moments` of a run, which go from 0 to 1."""
        return np.interp(moments, np.linspace(0, 1, len(self.knots)), self.knots)

    def legs(self, n_steps: int) -> list[np.ndarray]:
        """A run's values of β, in pieces that each start where the last ended."""
        betas = self.betas(np.linspace(0, 1, n_steps + 1))
        n_legs = min(max(MIN_LEGS, -(-n_steps // MAX_LEG_STEPS)), n_steps)
        ends = np.arange(n_legs + 1) * n_steps // n_legs
        return [betas[start : stop + 1] for start, stop in pairwise(ends)]

    def retimed(self, spreads: np.ndarray) -> "Path":
        """This path, slowed down where the legs of a run spread the log weights.

        A leg's variance falls as 1 / steps, so their sum is least with steps in
        proportion to the standard deviations, `spreads`.
        """
        # The floor keeps some steps where this run happened to see nothing.
        times = np.cumulative_sum(
            spreads + 0.25 * spreads.mean() + 1e-9, include_initial=True
        )
        old = np.linspace(0, 1, len(times))
        path = copy.copy(self)
        path.knots = self.betas(np.interp(np.linspace(0, 1, 201), _shares(times), old))
        return path


def _shares(totals: np.ndarray) -> np.ndarray:
    return totals / totals[-1]
