"""Exact sums over every state of the smaller layer."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from skrbm._arrays import Array, device, namespace, row_blocks, to_numpy
from skrbm._machine import Machine, Phase, average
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
    xp, cardinalities = namespace(like), layer.cardinalities().tolist()
    for block in row_blocks(math.prod(cardinalities), width):
        # Counted on the device, where a recorded update cannot be sent arrays.
        rest = xp.arange(block.start, block.stop, dtype=xp.int32, device=device(like))
        digits = []
        for base in cardinalities:
            numbers, rest = rest, rest // base
            digits.append(numbers - base * rest)
        yield layer.decode(xp.astype(xp.stack(digits, axis=1), like.dtype))


def exact_log_partition(machine: Machine) -> float:
    """log Z = log Σ exp(−F) over the states of the smaller layer."""
    machine = smaller_side(machine)
    check_enumerable(machine.visible, 'Use method="ais", which estimates it.')
    width = machine.visible.size + machine.hidden.size
    blocks = all_states(machine.visible, machine.weights, width)
    sums = [logsumexp(-to_numpy(machine.free_energy(v))) for v in blocks]
    return float(logsumexp(np.array(sums, dtype=float)))


def exact_phase(machine: Machine) -> Phase:
    """A few rows whose means, and mean products across the layers, are the machine's.

    With x the smaller layer, of k units, and y the other, they are the 2k rows
    (E[x] ± √k·e_j, E[y] ± √k·Cov[x_j, y]). So memory does not grow with the states.
    """
    xp, side = namespace(machine.weights), smaller_side(machine)
    x_mean, y_mean, products, y_energy = _moments(side)
    k = side.visible.size
    unit = xp.eye(k, dtype=products.dtype, device=device(products))
    x, y = (
        mean + math.sqrt(k) * xp.concat([offsets, -offsets])
        for mean, offsets in [
            (x_mean, unit),
            (y_mean, products - x_mean[:, None] * y_mean),
        ]
    )
    weight = 1 / (2 * k)
    if side is machine:
        return Phase(x, y, weight)
    return Phase(y, x, weight, y_energy - average(side.hidden.energy(y), weight))


def _moments(machine: Machine) -> list[Array]:
    """E[v], E[h], E[vᵀh] and, for Gaussian hidden units, E[U(h)], by summing over v."""
    xp, hidden = namespace(machine.weights), machine.hidden
    width = machine.visible.size + hidden.size
    top: Array = None
    totals: list[Array] = []
    for v in all_states(machine.visible, machine.weights, width):
        log_p, h = -machine.free_energy(v), machine.mean_hidden(v)
        earlier, top = top, xp.max(log_p)
        if earlier is not None:
            top = xp.maximum(top, earlier)
        # The floor keeps denormal numbers, which are slow, out of the products.
        p = xp.exp(xp.clip(log_p - top, min=-50.0))
        # A Gaussian unit's noise adds ½ to the energy of its mean.
        energy = p @ hidden.energy(h) + xp.sum(p) / 2
        sums = [xp.sum(p), p @ v, p @ h, (v * p[:, None]).T @ h, energy]
        if earlier is not None:
            shrink = xp.exp(earlier - top)
            sums = [new + shrink * old for new, old in zip(sums, totals, strict=True)]
        totals = sums
    return [total / totals[0] for total in totals[1:]]
