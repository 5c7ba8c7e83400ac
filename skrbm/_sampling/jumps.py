"""Metropolis jumps between the modes of real units, which Gibbs steps cannot cross.

A chain is offered the shift from one row's reconstruction to another's. If it is in
the first row's cluster, that lands it at the like place in the second's. The shift has
a random sign and does not depend on the chain, so the proposal is symmetric.
"""

from skrbm._arrays import Array, device, namespace, zeros
from skrbm._machine import Machine
from skrbm._random import Stream
from skrbm.units import Gaussian


def can_jump(machine: Machine) -> bool:
    """Whether any visible unit takes every real value."""
    return any(isinstance(block, Gaussian) for block in machine.visible.blocks)


def jump(machine: Machine, v: Array, data_field: Array, stream: Stream) -> Array:
    """`v` after one offer each; `data_field` is the hidden field of some data rows."""
    xp, layer = namespace(v), machine.visible
    rows = xp.arange(v.shape[0] + 1, device=device(v)) % data_field.shape[0]
    h = xp.take(machine.hidden.mean(data_field), rows, axis=0)
    backwards = stream.uniform(v[:, :1]) < 0.5
    change = xp.where(backwards, h[:-1, :] - h[1:, :], h[1:, :] - h[:-1, :])

    shift = zeros(v.shape, v)
    for block, columns in zip(layer.blocks, layer.columns, strict=True):
        if isinstance(block, Gaussian):  # Its mean is linear in its field.
            shift[:, columns] = block.mean(change @ machine.weights[columns, :].T)
    gain = machine.free_energy(v) - machine.free_energy(v + shift)
    accepted = xp.log(stream.uniform(gain)) < gain
    return xp.where(accepted[:, None], v + shift, v)
