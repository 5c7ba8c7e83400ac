"""Parallel tempering: chains at every β of a ladder, which swap with their neighbours.

    E_β = (1 − β)·E_0 + β·E

E_0 has no weights, and about the same means as the model in both layers. Arrays have
one row a chain, rung by rung from β = 0 up to β = 1.
"""

from collections.abc import Callable

import numpy as np

from skrbm._arrays import Array, device, namespace, zeros
from skrbm._models.general import GeneralMachine
from skrbm._models.layer import Layer
from skrbm._models.phase import Phase
from skrbm._models.restricted import RBM
from skrbm._random import Stream


class Tempered:
    """An RBM at any β, which is one number or a column with one for each chain."""

    def __init__(self, model: RBM) -> None:
        self.model = model
        self.base_layer = self.layer(0.0)
        self.base_visible, self.base_hidden = (
            layer.field_for(layer.means[None, :])[0, :]
            for layer in (self.base_layer, model.hidden)
        )
        self.visible_change = model.visible.bias - self.base_visible

    def layer(self, beta: float | Array) -> Layer:
        """The visible units. Real ones start at variance 1, as broad as the data."""
        layer = self.model.visible
        if not layer.has_real_units():
            return layer
        return layer.rescaled(beta + (1 - beta) / layer.precision())

    def slope(self, v: Array) -> Array:
        """How the hidden field of `v` grows with β: the one product on the way up."""
        return self.model.coupling.up(v, self.model.hidden.bias - self.base_hidden)

    def visible_slope(self, v: Array) -> Array:
        """How the visible layer's own part of log p* grows with β, for each row."""
        own = self.model.visible.total_energy(v) - self.base_layer.total_energy(v)
        return v @ self.visible_change - own

    def hidden_field(self, slope: Array, beta: Array) -> Array:
        return slope * beta + self.base_hidden

    def sample_visible(self, h: Array, beta: Array, stream: Stream) -> Array:
        field = self.model.coupling.down(h, self.visible_change) * beta
        return self.layer(beta).sample(field + self.base_visible, stream)


def sweep(
    path: Tempered, h: Array, betas: Array, stream: Stream
) -> tuple[Array, Phase, Array]:
    """Draw v given `h` at each chain's β, offer the swaps, and draw h again.

    Swaps are judged with the hidden units summed out, which accepts more of them.

    Returns the new chains, the top rung's phase, and each pair's swap rate.
    """
    xp, model, n_rungs = namespace(h), path.model, betas.shape[0]
    shape = (n_rungs, h.shape[0] // n_rungs)
    beta = xp.reshape(xp.broadcast_to(betas[:, None], shape), (-1, 1))
    v = path.sample_visible(h, beta, stream)
    slope, visible_slope = path.slope(v), path.visible_slope(v)

    def gain(chains: Array, old: Array, new: Array) -> Array:
        """How much log p* of these (n_pairs, n_chains) grows from `old` to `new`."""
        rows, old, new = xp.reshape(chains, (-1,)), old[:, None], new[:, None]
        own = xp.reshape(xp.take(slope, rows, axis=0), (*chains.shape, -1))
        fields = (path.hidden_field(own, beta[..., None]) for beta in (new, old))
        after, before = (
            model.hidden.log_normalizer(xp.reshape(x, (-1, h.shape[1]))) for x in fields
        )
        terms = xp.reshape(after - before, own.shape)
        linear = xp.reshape(xp.take(visible_slope, rows, axis=0), chains.shape)
        return xp.sum(terms, axis=2) + (new - old) * linear

    places, rates = _swaps(gain, betas, shape[1], stream)
    field = path.hidden_field(xp.take(slope, xp.reshape(places, (-1,)), axis=0), beta)
    v, own = xp.take(v, places[-1, :], axis=0), field[-shape[1] :, :]
    top = Phase(v, model.hidden.mean(own), 1 / shape[1], own)
    return model.hidden.sample(field, stream), top, rates


def sweep_sites(
    model: GeneralMachine, states: Array, betas: Array, stream: Stream
) -> tuple[Array, Phase, Array]:
    """`sweep` for a general machine, whose chains are the `states` of all its units."""
    base = model.visible.field_for(model.visible.means)
    rungs = zip(np.split(states, len(betas)), betas.tolist(), strict=True)
    states = np.concat(
        [model.tempered_sweep(x, beta, (1 - beta) * base, stream) for x, beta in rungs]
    )
    slopes = -model.free_energy(states) - states @ base
    places, rates = _swaps(
        lambda chains, old, new: (new - old)[:, None] * slopes[chains],
        betas,
        len(states) // len(betas),
        stream,
    )
    return states[places.ravel()], model.phase(states[places[-1]]), rates


def _swaps(
    gain: Callable[..., Array], betas: Array, n_chains: int, stream: Stream
) -> tuple[Array, Array]:
    """Which chain is where, (n_rungs, n_chains), after each pair is offered a swap.

    Even pairs go first and odd pairs next, so a state keeps its direction on the
    ladder, and crosses it in a time that is linear in its length, not quadratic.
    """
    xp, n_rungs = namespace(betas), betas.shape[0]
    places = xp.arange(n_rungs * n_chains, device=device(betas))
    places, rates = xp.reshape(places, (n_rungs, n_chains)), zeros(n_rungs - 1, betas)
    for first in range(min(n_rungs - 1, 2)):
        lower, upper = slice(first, n_rungs - 1, 2), slice(first + 1, n_rungs, 2)
        hot, cold = places[lower, :], places[upper, :]
        log_ratio = gain(hot, betas[lower], betas[upper])
        log_ratio += gain(cold, betas[upper], betas[lower])
        chance = xp.exp(xp.clip(log_ratio, -50.0, 0.0))
        swap = stream.uniform(chance) < chance
        places[lower, :], places[upper, :] = (
            xp.where(swap, cold, hot),
            xp.where(swap, hot, cold),
        )
        rates[lower] = xp.mean(chance, axis=1)
    return places, rates
