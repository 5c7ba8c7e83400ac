"""Parallel tempering: chains at every β of a ladder, which swap with their neighbours.

    E_β = (1 − β)·E_0 + β·E

E_0 has no weights, and about the same means as the model in both layers. Arrays have
one row a chain, rung by rung from β = 0 up to β = 1.
"""

from skrbm._arrays import Array, device, namespace, zeros
from skrbm._models.layer import Layer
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
) -> tuple[Array, Array, Array]:
    """Draw v given `h` at each chain's β, and offer every neighbouring pair a swap.

    Swaps are judged with the hidden units summed out, which accepts more of them.
    Even pairs go first and odd pairs next, so a state keeps its direction on the
    ladder, and crosses it in a time that is linear in its length, not quadratic.

    Returns the top rung's v, every chain's hidden field, and each pair's swap rate.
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

    places = xp.reshape(xp.arange(h.shape[0], device=device(h)), shape)
    rates = zeros(n_rungs - 1, h)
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

    slope = xp.take(slope, xp.reshape(places, (-1,)), axis=0)
    top = xp.take(v, places[-1, :], axis=0)
    return top, path.hidden_field(slope, beta), rates
