"""Rows from short Gibbs chains that began at the training rows.

A chain forgets its row within some steps, but seldom crosses between far-apart
clusters. So the clusters keep the data's shares, whatever the model's own are.
"""

from collections.abc import Sequence

import numpy as np

from skrbm._arrays import HOST, as_like, logsumexp, row_blocks, unique_rows
from skrbm._columns.base import Codec
from skrbm._columns.table import TableCodec
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm._rows import Rows
from skrbm._synthesis.transport import Transport

#: The Gibbs steps of a draw.
N_STEPS = 60
#: The Gibbs steps that fill a training row's unobserved cells.
N_COMPLETING_STEPS = 10
#: How often the biases are corrected before the chains' states are stored.
N_ROUNDS = 10
#: The Gibbs steps between two corrections.
STEPS_A_ROUND = 4
#: The share of Newton's step that the biases take in a round.
BIAS_STEP = 0.3
#: The fewest states that are stored, for draws to start from.
MIN_STARTS = 2048
#: The most states that are stored.
MAX_STARTS = 8192
#: The stored states over which the likelihood of a condition is averaged.
N_WEIGHING_STARTS = 1024
#: The rows from which the covariance in Newton's step is estimated.
N_COVARIANCE_ROWS = 512


def settle_chains(
    model: RBM, codec: Codec, values: np.ndarray, rows: Rows, stream: Stream
) -> np.ndarray:
    """The hidden states of chains that have left some of the `rows` behind.

    Contrastive divergence lets chains drift from the data. So on their way the visible
    biases move, in place, until the chains have the means of the rows they began at.
    """
    indices = rows.draw(np.clip(len(rows), MIN_STARTS, MAX_STARTS), stream.generator())
    n_chains, bias = len(indices), model.visible.bias
    blocks = list(row_blocks(n_chains, codec.n_units + model.hidden.size))

    def states(which: np.ndarray) -> np.ndarray:
        v = codec.states(values, which, bias)
        return model.complete(v, N_COMPLETING_STEPS, stream) if np.isnan(v).any() else v

    def moments(v: np.ndarray) -> np.ndarray:
        return np.array([v.sum(axis=0), np.vecdot(v.T, v.T)], float) / n_chains

    h = np.empty((n_chains, model.hidden.size), bias.dtype)
    data = np.zeros((2, len(bias)))
    for block in blocks:
        h[block] = model.sample_hidden(v := states(indices[block]), stream)
        data += moments(v)
    z = (states(indices[:N_COVARIANCE_ROWS]) - data[0]) / _deviations(data, n_chains)
    # By Woodbury's identity, x − zᵀ·projection·x solves (I + correlations) y = x.
    projection = np.linalg.solve(z @ z.T + len(z) * np.eye(len(z)), z)

    for _ in range(N_ROUNDS):
        drawn, errors = np.zeros_like(data), data[0].copy()
        for block in blocks:
            v = model.run_chains(h[block], STEPS_A_ROUND, stream)
            h[block] = model.sample_hidden(v, stream)
            drawn += moments(v)
            errors -= model.mean_visible(h[block]).sum(axis=0) / n_chains
        # A step by the data's variance would overshoot where the model's is larger.
        scales = np.maximum(*(_deviations(x, n_chains) for x in (data, drawn)))
        errors /= scales
        bias += BIAS_STEP * (errors - z.T @ (projection @ errors)) / scales
    return h.astype(bool) if model.hidden.is_binary() else h


def _deviations(moments: np.ndarray, n_rows: int) -> np.ndarray:
    """From the units' means and mean squares, with one more row that differs by 1."""
    return np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 0) + 1 / n_rows)


class Chains:
    """Draws the rows of a `model`, which a `codec` reads, from stored `starts`."""

    def __init__(
        self,
        model: RBM,
        codec: TableCodec,
        starts: np.ndarray,
        stream: Stream,
        transports: Sequence[Transport] = (),
    ):
        self.model, self.codec, self.stream = model, codec, stream
        self.transports = transports
        self.starts, self.generator = starts, stream.generator()

    def draw(self, clamps: np.ndarray, is_typical: bool = False) -> np.ndarray:
        """A row for each of these, in which NaN is a free cell.

        If the set `is_typical` of the table, its numbers are stratified.
        """
        model, v = self.model, self._states(clamps)
        if (free := np.isnan(v)).all():
            n_starts = len(self.starts)
            picks = self.generator.choice(n_starts, len(v), replace=len(v) > n_starts)
            v = model.run_chains(as_like(self.starts[picks], v), N_STEPS, self.stream)
        else:
            h = as_like(self.starts[self._pick(v)], v)
            v = np.where(free, model.sample_visible(h, self.stream), v)
            v = model.gibbs(v, N_STEPS, self.stream, free)
        drawn = np.where(
            np.isnan(clamps), self.codec.output(v, HOST, self.stream), clamps
        )
        for transport in self.transports:
            drawn = transport(
                drawn, ~np.isnan(clamps), self.codec, self.generator, is_typical
            )
        return drawn

    def likeliest(self, offers: list[np.ndarray], direct: np.ndarray) -> np.ndarray:
        """One of the `offers` a row, by how likely it makes the `direct` clamps."""
        weighers = self.starts[:N_WEIGHING_STARTS]

        def evidence(clamps: np.ndarray) -> np.ndarray:
            firsts, inverse = unique_rows(v := self._states(clamps))
            return logsumexp(self._fits(v[firsts], weighers))[inverse]

        implied = [np.where(np.isnan(direct), x, np.nan) for x in offers]
        gains = np.array(
            [evidence(x) - evidence(y) for x, y in zip(offers, implied, strict=True)]
        )
        picks = np.argmax(gains + self.generator.gumbel(size=gains.shape), axis=0)
        return np.array(offers)[picks, np.arange(len(direct))]

    def _states(self, clamps: np.ndarray) -> np.ndarray:
        return self.codec.states(
            clamps, np.arange(len(clamps)), self.model.visible.bias
        )

    def _fits(self, v: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """log p(the clamped cells | h), (n_rows, n_starts)."""
        model, parts = self.model, []
        for block in row_blocks(len(starts), v.shape[1]):
            fields = model.visible_field(as_like(starts[block], v))
            parts.append(model.visible.log_likelihoods(v, fields))
        return np.hstack(parts)

    def _pick(self, v: np.ndarray) -> np.ndarray:
        """A start for each row, drawn by how likely it makes the clamped cells."""
        (firsts, inverse), picks = unique_rows(v), np.empty(len(v), dtype=int)
        for k, fits in enumerate(self._fits(v[firsts], self.starts)):
            weights, rows = np.exp(fits - fits.max(), dtype=float), inverse == k
            picks[rows] = self.generator.choice(
                len(fits), rows.sum(), p=weights / weights.sum()
            )
        return picks
