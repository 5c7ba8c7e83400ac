"""Annealed chains for each row's own RBM.

They start from independent units, under the fields that the targets' usual means give.

Chains weigh a few sharp modes badly, but those are states that were common in training.
So the sum over the known states is exact, and the chains estimate only the rest.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from skrbm._arrays import Array
from skrbm._inference.annealer import MeanFieldBase, anneal
from skrbm._inference.posterior.base import choose
from skrbm._models.conditional import Given
from skrbm._models.labeled import label_gains
from skrbm._models.layer import Layer
from skrbm._random import Stream


class Chains:
    """`n_chains` a row, over the hidden layer and the cells of `y` that are NaN."""

    def __init__(
        self, given: Given, y: Array, n_chains: int, n_steps: int, stream: Stream
    ) -> None:
        self.given, shape = given, (len(y), n_chains, -1)
        owners = np.repeat(np.arange(len(y)), n_chains)
        copies, clamped, visible = given.rows(owners), y, given.visible
        free = np.isnan(y := y[owners])
        y0 = np.where(free, visible.means, y)
        above = copies.hidden_field(y0)
        below = copies.visible_field(given.hidden.mean(above))
        base = MeanFieldBase(y0, below, above, free)
        start, betas = base.sample(visible, stream), np.linspace(0, 1, n_steps + 1)
        ends, gains = anneal(copies, base, start, betas, stream, moves_at_last=False)

        # The weights are relative to the mass of the base, which is added here.
        terms = np.where(
            free, visible.log_normalizer(below), y * below - visible.energy(y)
        )
        gains += terms.sum(axis=1) + given.hidden.total_log_normalizer(above)
        gains -= np.vecdot(y0, below - copies.b)
        y, h = (x.reshape(shape) for x in (ends, copies.sample_hidden(ends, stream)))
        gains = gains.reshape(shape[:2])
        is_grey = np.any((clamped > 0) & (clamped < 1))  # Then no known state fits.
        if given.known is not None and len(given.known) and not is_grey:
            gains[_are_among(y, given.known)] = -np.inf
            more = _from_known(given, clamped, n_chains, stream)
            y, h, gains = map(np.hstack, zip((y, h, gains), more, strict=True))
        self.y, self.h = y, h
        self.log_sums = logsumexp(gains, axis=1) - np.log(n_chains)
        self.p = softmax(gains, axis=1)

    def n_effective(self) -> float:
        """The effective number of chains, in the row that has the fewest."""
        return float(1 / np.vecdot(self.p, self.p).max())

    def _mean(self, units: Layer, fields: Array) -> Array:
        means = units.mean(fields.reshape(-1, units.size)).reshape(fields.shape)
        return (self.p[:, None, :] @ means)[:, 0]

    def mean_targets(self) -> Array:
        given = self.given
        return self._mean(given.visible, given.coupling.down(self.h) + given.b[:, None])

    def mean_hidden(self) -> Array:
        given = self.given
        return self._mean(given.hidden, given.coupling.up(self.y) + given.c[:, None])

    def mode(self) -> Array:
        return self.given.likeliest(self.h)

    def sample(self, stream: Stream) -> Array:
        h = self.h[np.arange(len(self.p)), choose(self.p, stream)]
        return self.given.visible.sample(self.given.visible_field(h), stream)


def _from_known(
    given: Given, clamped: Array, n_chains: int, stream: Stream
) -> tuple[Array, Array, Array]:
    """y, h and log weights of chains at the known states, each in its exact share."""
    known, seen = np.asarray(given.known, given.b.dtype), ~np.isnan(clamped)
    scores = label_gains(given.c, given.coupling.up(known), given.hidden)
    scores += given.b @ known.T + given.hidden.total_log_normalizer(given.c)[:, None]
    cells = np.where(seen, clamped, 0)
    is_ruled_out = cells @ (1 - known.T) + (seen - cells) @ known.T > 0
    scores[is_ruled_out] = np.finfo(scores.dtype).min / 2
    # Evenly spaced draws have less noise than independent ones.
    ends = np.cumsum(softmax(scores, axis=1), axis=1)[:, None, :-1]
    levels = (
        np.arange(n_chains) + stream.generator().random((len(ends), 1))
    ) / n_chains
    y = known[np.sum(ends < levels[:, :, None], axis=2)]
    fields = given.coupling.up(y) + given.c[:, None]
    h = given.hidden.sample(fields.reshape(-1, fields.shape[2]), stream)
    gains = np.repeat(logsumexp(scores, axis=1)[:, None], n_chains, axis=1)
    return y, h.reshape(fields.shape), gains


def _are_among(y: Array, known: Array) -> Array:
    keys = np.random.default_rng(0).integers(2**63, size=known.shape[1], dtype="u8")
    return np.isin(y.astype("u8") @ keys, known.astype("u8") @ keys)
