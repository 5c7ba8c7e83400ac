"""Measures of a density model that are cheap enough to take after every epoch."""

import numpy as np

from skrbm._arrays import Array, namespace
from skrbm._likelihood import annealing, enumeration, gaps
from skrbm._machine import Machine
from skrbm._random import Stream
from skrbm._sampling.path import Path
from skrbm._training.rows import Rows, States

#: Training rows that are measured each epoch.
N_PROBE_ROWS = 64
#: Chains of the quick estimate of log Z.
N_CHAINS = 32


def observe(machine: Machine, data: Array, stream: Stream) -> Array:
    """`data` with its grey values drawn as bits, and its gaps kept."""
    xp = namespace(data)
    return xp.where(xp.isnan(data), data, machine.visible.observe(data, stream))


def reconstruction_error(machine: Machine, v: Array) -> float:
    """The mean squared distance from complete states to E[v | E[h | v]], a unit."""
    error = v - machine.mean_visible(machine.mean_hidden(v))
    return float(namespace(v).mean(error * error))


def quick_log_likelihood(
    path: Path, states: States, rows: Rows, n_sweeps: int, seed: int
) -> float:
    """The mean log-likelihood of `rows`, spending about `n_sweeps` on log Z.

    The pseudo-likelihood would be cheaper, but is blind to the weights of far-apart
    modes. Every epoch uses the same `seed`, so that noise cancels between them.
    """
    machine, stream = path.machine, Stream(seed)
    n_steps = int(np.clip(n_sweeps // N_CHAINS, 100, 2000))
    width = machine.visible.size + machine.hidden.size
    if enumeration.cost(machine) <= 4 * n_steps * N_CHAINS * width:
        log_z = enumeration.exact_log_partition(machine)
    else:
        log_z = annealing.forward(path, N_CHAINS, n_steps, stream).value

    def free_energy(indices: np.ndarray) -> Array:
        return gaps.free_energy(machine, observe(machine, states(indices), stream))

    return -rows.mean(free_energy, width) - log_z
