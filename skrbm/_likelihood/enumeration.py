"""Exact sums over every state of the smaller layer."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from skrbm._arrays import Array, as_like, row_blocks, to_numpy
from skrbm._machine import Machine
from skrbm.units._layer import Layer

#: More states than 2 to this power are refused.
MAX_BITS = 25


def n_bits(layer: Layer) -> float:
    """log₂ of the number of the layer's states; infinite if any unit is continuous."""
    cardinalities = layer.cardinalities()
    return float(np.log2(cardinalities).sum()) if cardinalities.all() else math.inf


def smaller_side(machine: Machine) -> Machine:
    """The machine, transposed if need be so that its visible layer has fewer states."""
    hidden_is_smaller = n_bits(machine.hidden) < n_bits(machine.visible)
    return machine.transposed() if hidden_is_smaller else machine


def cost(machine: Machine) -> float:
    """About how many unit activations an exact sum computes."""
    bits = n_bits(smaller_side(machine).visible)
    width = machine.visible.size + machine.hidden.size
    return 2**bits * width if bits <= MAX_BITS else math.inf


def check_enumerable(layer: Layer, alternative: str, max_bits: int = MAX_BITS) -> None:
    """Refuse a layer with too many states; `alternative` says what to do instead."""
    bits = n_bits(layer)
    if bits > max_bits + 1e-9:
        count = f"2^{bits:.3g}" if math.isfinite(bits) else "infinitely many"
        raise ValueError(
            f"An exact sum would run over {count} states, above the limit of "
            f"2^{max_bits}. {alternative}"
        )


def all_states(layer: Layer, like: Array, width: int) -> Iterator[Array]:
    """Every state of `layer`, in blocks sized for temporaries `width` wide."""
    cardinalities = layer.cardinalities()
    strides = np.cumprod(cardinalities) // cardinalities
    for block in row_blocks(int(np.prod(cardinalities)), width):
        numbers = np.arange(block.start, block.stop)[:, None]
        yield layer.decode(as_like(numbers // strides % cardinalities, like))


def exact_log_partition(machine: Machine) -> float:
    """log Z = log Σ exp(−F) over the states of the smaller layer."""
    machine = smaller_side(machine)
    check_enumerable(machine.visible, 'Use method="ais", which estimates it.')
    width = machine.visible.size + machine.hidden.size
    blocks = all_states(machine.visible, machine.weights, width)
    sums = [logsumexp(-to_numpy(machine.free_energy(v))) for v in blocks]
    return float(logsumexp(np.array(sums, dtype=float)))
