"""Gibbs sampling one unit at a time, for a machine in which no layer factorises."""

from itertools import pairwise

import numpy as np

from skrbm._arrays import tunable
from skrbm._network import Network
from skrbm._random import Stream
from skrbm._sampling.runs import BasePath
from skrbm.units import Bernoulli
from skrbm.units._bernoulli import draw_bits, sigmoid, softplus


@tunable
def sweep_units(
    states: np.ndarray,
    free: np.ndarray,
    network: Network,
    n_sweeps: int,
    stream: Stream,
) -> None:
    """Redraw in place, and in order, each cell of `states` where `free` is true."""
    for _ in range(n_sweeps):
        uniform = stream.uniform(states)
        for unit in range(states.shape[1]):
            field = states @ network.weights[unit] + network.bias[unit]
            drawn = uniform[:, unit] < sigmoid(field)
            states[:, unit] = np.where(free[:, unit], drawn, states[:, unit])


def free_run(
    network: Network, states: np.ndarray, n_sweeps: int, stream: Stream
) -> np.ndarray:
    """New states, `n_sweeps` on from these with no unit clamped."""
    states = states.copy()
    sweep_units(states, np.ones(states.shape, dtype=bool), network, n_sweeps, stream)
    return states


def clamped_run(
    network: Network, rows: np.ndarray, means: np.ndarray, n_sweeps: int, stream: Stream
) -> np.ndarray:
    """`rows` with each NaN drawn, by chains that start as bits with these `means`."""
    unknown = np.isnan(rows)
    if not unknown.any():
        return rows
    states = np.where(unknown, draw_bits(np.zeros_like(rows) + means, stream), rows)
    sweep_units(states, unknown, network, n_sweeps, stream)
    return states


class NetworkPath(BasePath):
    """From independent units with these `means` (β = 0) to a network (β = 1)."""

    def __init__(self, network: Network, means: np.ndarray) -> None:
        self.network = network
        self.means = np.clip(means, 0.01, 0.99).astype(network.bias.dtype)
        self.base = Bernoulli().field_for(self.means)
        self.change = Network(network.weights, network.bias - self.base)

    def base_log_partition(self) -> float:
        return float(softplus(self.base).sum(dtype=float))

    def start(self, n_chains: int, stream: Stream) -> np.ndarray:
        return draw_bits(np.tile(self.means, (n_chains, 1)), stream)

    def anneal(
        self, v: np.ndarray, betas: np.ndarray, stream: Stream
    ) -> tuple[np.ndarray, np.ndarray]:
        log_weights, (weights, bias) = np.zeros(len(v)), self.change
        for old, new in pairwise(betas.tolist()):
            log_weights -= (new - old) * self.change.energy(v)
            v = free_run(Network(new * weights, self.base + new * bias), v, 1, stream)
        return v, log_weights

    def gibbs(self, v: np.ndarray, n_steps: int, stream: Stream) -> np.ndarray:
        return free_run(self.network, v, n_steps, stream)
