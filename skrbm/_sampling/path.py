"""The machines on the way from independent units (β = 0) to a given one (β = 1).

    E_β = (1 − β)·E_0 + β·E

E_0 has no weights, and about the same means as the machine in both layers, so the
means hardly move on the way.
"""

import numpy as np

from skrbm._arrays import Array, affine, namespace, to_numpy, zeros
from skrbm._machine import Machine
from skrbm._random import Stream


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


def legs(n_steps: int, length: int = 50) -> list[np.ndarray]:
    """Evenly spaced β from 0 to 1, in pieces that each start where the last ended."""
    betas = np.linspace(0, 1, n_steps + 1)
    return [betas[start : start + length + 1] for start in range(0, n_steps, length)]
