"""Exact sums over every state of a model's smallest layer."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import logsumexp

from skrbm._arrays import Array, device, namespace, padded, to_numpy
from skrbm._inference.posterior.halves import OverHalves, patterns
from skrbm._inference.states import all_states
from skrbm._models.base import Model
from skrbm._models.phase import Phase
from skrbm._models.restricted import RBM

#: An RBM's exact log Z is refused beyond 2 to this power states.
MAX_BITS = 25
#: The same for a general machine, whose sum has a faster form.
MAX_LATERAL_BITS = 30
#: "auto" sums an RBM exactly up to this many states times units, which takes seconds.
AUTO_COST = 2**29 - 1


def n_bits(model: Model) -> float:
    """log₂ of the number of states that an exact sum runs over."""
    return min(layer.n_bits() for layer in model.layers)


def is_cheap(model: Model, budget: float = AUTO_COST) -> bool:
    """Whether log Z is within its limit, and an RBM's in the given unit activations."""
    bits, width = n_bits(model), sum(layer.size for layer in model.layers)
    if isinstance(model, RBM):
        return bits <= MAX_BITS and 2**bits * width <= budget
    return bits <= MAX_LATERAL_BITS


def check_enumerable(bits: float, alternative: str, max_bits: int = MAX_BITS) -> None:
    """Refuse 2**`bits` states if too many; `alternative` says what to do instead."""
    if bits > max_bits + 1e-9:
        count = f"2^{bits:.3g}" if math.isfinite(bits) else "infinitely many"
        raise ValueError(
            f"An exact sum would run over {count} states, above the limit of "
            f"2^{max_bits}. {alternative}"
        )


def exact_log_partition(model: Model) -> float:
    """log Z = log Σ exp(−F)."""
    limit = MAX_BITS if isinstance(model, RBM) else MAX_LATERAL_BITS
    check_enumerable(n_bits(model), 'Use method="ais", which estimates it.', limit)
    sums = [logsumexp(-to_numpy(block)) for block in _free_energies(model)]
    return float(logsumexp(np.array(sums, dtype=float)))


def _free_energies(model: Any) -> Iterator[Array]:
    """F of some sets of states, among which each state comes once."""
    if isinstance(model, RBM):
        side = _smaller_side(model)
        return map(side.free_energy, _visible_states(side))
    bits_left = np.cumsum(np.log2(model.sites.sizes[::-1]))[::-1]
    fixed = patterns(model.sites, np.flatnonzero(bits_left > 16))
    return iter([OverHalves(model, padded(fixed, model.visible.size)).free_energy()])


def exact_phase(model: Any, v: Array = None) -> Phase:
    """A few rows with the model's moments; a general machine's given the rows `v`.

    With x an RBM's smaller layer, of k units, and y the other, they are the 2k rows
    (E[x] ± √k·e_j, E[y] ± √k·Cov[x_j, y]). So memory does not grow with the states.
    """
    if not isinstance(model, RBM):
        v = np.full((1, model.visible.size), np.nan) if v is None else v.astype(float)
        return OverHalves(model.astype("float64"), v).phase()
    xp, side = namespace(model.visible.bias), _smaller_side(model)
    moments = _moments(side)
    x_mean, y_mean, products = (moments.pop(name) for name in ("v", "h", "vh"))
    k = side.visible.size
    unit = xp.eye(k, dtype=products.dtype, device=device(products))
    x, y = (
        mean + math.sqrt(k) * xp.concat([offsets, -offsets])
        for mean, offsets in [
            (x_mean, unit),
            (y_mean, products - x_mean[:, None] * y_mean),
        ]
    )
    v, h = (x, y) if side is model else (y, x)
    return Phase(v, h, 1 / (2 * k), energy_gradients=moments)


def _smaller_side(model: RBM) -> RBM:
    """The model, transposed if need be so that its visible layer has fewer states."""
    hidden_is_smaller = model.hidden.n_bits() < model.visible.n_bits()
    return model.transposed() if hidden_is_smaller else model


def _visible_states(model: RBM) -> Iterator[Array]:
    return all_states(model.visible, model.visible.size + model.hidden.size)


def _moments(model: RBM) -> dict[str, Array]:
    """E[v], E[h], E[vᵀh], and E[∂U/∂θ] under the name of θ, by summing over v."""
    xp = namespace(model.visible.bias)
    top: Array = None
    totals: dict[str, Array] = {}
    for v in _visible_states(model):
        log_p = -model.free_energy(v)
        earlier, top = top, xp.max(log_p)
        if earlier is not None:
            top = xp.maximum(top, earlier)
        # The floor keeps denormal numbers, which are slow, out of the products.
        p = xp.exp(xp.clip(log_p - top, min=-50.0))
        phase = model.phase(v)._replace(weight=p[:, None])
        h = phase.hidden
        sums = {"1": xp.sum(p), "v": p @ v, "h": p @ h, "vh": (v * p[:, None]).T @ h}
        sums |= model.energy_gradients(phase)
        if earlier is not None:
            shrink = xp.exp(earlier - top)
            sums = {name: x + shrink * totals[name] for name, x in sums.items()}
        totals = sums
    mass = totals.pop("1")
    return {name: total / mass for name, total in totals.items()}
