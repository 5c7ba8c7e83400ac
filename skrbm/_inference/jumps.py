"""Metropolis jumps between far-apart modes, which Gibbs steps cannot cross.

A chain's real units are offered the shift from one row's reconstruction to another's.
If it is in the first row's cluster, that lands it at the like place in the second's.
The shift has a random sign and does not depend on the chain, so it is symmetric.

Other units, such as a label, can tell the clusters apart too. So half of the offers
(all, with no real units) draw those afresh given the second row, which takes Hastings's
correction.
"""

from skrbm._arrays import Array, device, namespace
from skrbm._models.restricted import RBM
from skrbm._random import Stream

#: The most rows to jump between. More would cost more, and offer no more jumps.
MAX_ROWS = 32


def jump(model: RBM, v: Array, features: Array, stream: Stream) -> Array:
    """`v` after one offer each; `features` are the hidden means of some data rows."""
    xp, layer = namespace(v), model.visible
    fields = model.visible_field(features[: min(features.shape[0], MAX_ROWS), :])
    n_rows, coins = fields.shape[0], stream.uniform(v[:, :1])
    # Chain i goes between the rows i and i + 1, in a direction of its own.
    rows = xp.arange(v.shape[0], device=device(v))
    backwards = xp.astype(coins[:, 0] < 0.5, rows.dtype)
    ends = (rows + backwards) % n_rows, (rows + 1 - backwards) % n_rows

    offers, gain = xp.asarray(v, copy=True), model.free_energy(v)
    redraws = stream.uniform(coins) < (0.5 if layer.has_real_units() else 1.0)
    for block, columns in zip(layer.blocks, layer.columns, strict=True):
        own, field = v[:, columns], fields[:, columns]
        back, forth = (xp.take(field, end, axis=0) for end in ends)
        if block._is_real:  # Its mean is linear in its field.
            offers[:, columns] = own + block.mean(forth - back)
            continue
        drawn = block.sample(forth, stream)
        totals = xp.sum(block.log_normalizer(field), axis=1)
        odds = xp.vecdot(own, back) - xp.vecdot(drawn, forth)
        odds += xp.take(totals, ends[1]) - xp.take(totals, ends[0])
        odds += block._energies(drawn) - block._energies(own)
        offers[:, columns] = xp.where(redraws, drawn, own)
        gain += xp.where(redraws[:, 0], odds, xp.zeros_like(odds))
    gain -= model.free_energy(offers)
    accepted = xp.log(stream.uniform(gain)) < gain
    return xp.where(accepted[:, None], offers, v)
