"""Block Gibbs sampling: h given v, then v given h."""

from skrbm._arrays import Array, namespace
from skrbm._machine import Machine
from skrbm._random import Stream


def gibbs(machine: Machine, v: Array, n_steps: int, stream: Stream) -> Array:
    """The visible states after `n_steps` sweeps from `v`."""
    for _ in range(n_steps):
        v = machine.sample_visible(machine.sample_hidden(v, stream), stream)
    return v


def clamped_gibbs(
    machine: Machine, v: Array, free: Array, n_steps: int, stream: Stream
) -> Array:
    """The same, but only the cells where `free` is true may change."""
    xp = namespace(v)
    for _ in range(n_steps):
        v = xp.where(free, gibbs(machine, v, 1, stream), v)
    return v
