"""The distributions on the way from a mixture (β = 0) to a model (β = 1).

    p*_β(x, k) = share_k · q_k(x)^(1 − β) · exp(−β·E(x))

x is the states of all the layers, and q_k is anchor k's independent units. A chain
carries its k, and redraws it with the other units. So it moves freely between anchors
that overlap, and keeps to a far-apart mode however light that is on the way.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from skrbm._arrays import (
    BLOCK_ELEMENTS,
    Array,
    affine,
    as_indices,
    as_like,
    namespace,
    on_host,
    side_by_side,
    take,
    to_numpy,
    tunable,
    zeros,
)
from skrbm._inference.anchors import Anchors, at_modes
from skrbm._inference.annealer import Base, anneal
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.units._softmax import draw_indices

#: A schedule is stored as its β at these fractions of the way through a run.
MOMENTS = np.linspace(0, 1, 201)
#: A run is cut into at least this many segments, and notes the noise that each adds.
MIN_SEGMENTS = 20
#: The most annealing steps in a segment.
MAX_SEGMENT_STEPS = 50
#: The multiplications in a product from which the chains are worth a second thread.
MIN_SHARED_WORK = 2**24


class Chains(NamedTuple):
    """One row a chain."""

    rows: Array
    anchors: Array  # by number


class Path:
    """The path to a `model`, by default from anchors at its known modes.

    A trial run may refine its schedule, and the anchors' shares.
    """

    #: The variance that a trial's steps added to the log weights, times their number.
    roughness = math.inf

    def __init__(self, model: Any, anchors: Anchors | None = None) -> None:
        anchors = anchors or at_modes(model)
        layer, like = model.visible, model.visible.bias
        self.model, self.first_shares = model, anchors.shares
        #: β at the `MOMENTS` of a run. The anchors lose their hold only near the end.
        self.knots = 1 - (1 - MOMENTS) ** 1.5
        self.share_out(anchors.shares)
        #: A real unit's precision at each anchor, over that in the model.
        self.scales = 1 / (1 + layer.precision() * as_like(anchors.variances, like))
        wide = layer.rescaled(self.scales)
        self.fields, self.offsets = _independent(wide, anchors.visible)
        self.columns = as_like(self.fields.T, like, copy=True)
        if isinstance(model, RBM):
            self.hidden_fields, offsets = _independent(model.hidden, anchors.hidden)
            self.hidden_columns = as_like(self.hidden_fields.T, like, copy=True)
            self.offsets = self.offsets + offsets

    def share_out(self, shares: np.ndarray) -> None:
        self.shares = shares / shares.sum()
        self.log_shares = as_like(np.log(self.shares), self.model.visible.bias)

    def segments(self, n_steps: int) -> list[np.ndarray]:
        """A run's values of β, in pieces that each start where the last ended."""
        betas = np.interp(np.linspace(0, 1, n_steps + 1), MOMENTS, self.knots)
        n_segments = min(
            max(MIN_SEGMENTS, math.ceil(n_steps / MAX_SEGMENT_STEPS)), n_steps
        )
        ends = np.arange(n_segments + 1) * n_steps // n_segments
        return [betas[start : stop + 1] for start, stop in pairwise(ends)]

    def start(self, origins: np.ndarray, stream: Stream) -> Chains:
        """Exact samples at β = 0, of the anchors with these numbers."""
        layer = self.model.visible.rescaled(take(self.scales, origins))
        rows = layer.sample(take(self.fields, origins), stream)
        return Chains(rows, as_indices(origins, rows))

    def end(self, rows: Array, stream: Stream) -> Chains:
        """Chains at β = 1, where the anchor says nothing about the row."""
        fits = zeros((rows.shape[0], len(self.shares)), rows)
        return Chains(rows, self.choose(fits, 1.0, stream))

    def anneal(
        self, chains: Chains, betas: np.ndarray, stream: Stream
    ) -> tuple[Chains, np.ndarray]:
        """Take `chains` from the first of `betas` to the last, one Gibbs step at each.

        Returns them and their log importance weights, whose exponentials have the mean
        Z(last) / Z(first) if the chains were drawn at the first.
        """
        v, anchors = chains
        tasks = [
            partial(
                anneal_from_anchors, v[b, :], anchors[b], self, betas, stream.spawn()
            )
            for b in self._blocks(chains.rows)
        ]
        *parts, gains = zip(*side_by_side(chains.rows, tasks), strict=True)
        ends = Chains(*map(namespace(chains.rows).concat, parts))
        return ends, np.concat([*map(to_numpy, gains)], dtype=float)

    def _blocks(self, rows: Array) -> list[slice]:
        """Blocks that fit the cache, and do not depend on the number of threads."""
        n_rows, shape, n_blocks = rows.shape[0], self.model.shape, 1
        if on_host(rows) and n_rows * math.prod(shape) >= MIN_SHARED_WORK:
            n_blocks = 2 * max(round(n_rows * sum(shape) / BLOCK_ELEMENTS), 1)
        ends = np.unique(np.arange(n_blocks + 1) * n_rows // n_blocks).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    def fits(self, v: Array) -> Array:
        """log q_k + U of each row, for each anchor, but for the hidden states' term."""
        fits, layer = affine(v, self.columns, self.offsets), self.model.visible
        for block, own in zip(layer.blocks, layer.columns, strict=True):
            if block._is_real:
                fits -= block.energy(v[:, own]) @ (self.scales[:, own] - 1).T
        return fits

    def choose(self, fits: Array, beta: float, stream: Stream) -> Array:
        """Each chain's next anchor."""
        return draw_indices((1 - beta) * fits + self.log_shares, stream)


class _Mixture(Base):
    """The base of chains that each carry an anchor, and redraw it at every step."""

    def __init__(self, path: Path, anchors: Array) -> None:
        self.path, self.anchors, self.xp = path, anchors, namespace(anchors)
        self._firsts = as_indices(
            np.arange(anchors.shape[0]) * len(path.shares), anchors
        )

    def _own(self, table: Array) -> Array:
        return self.xp.take(table, self.anchors, axis=0)

    def hidden_field(self) -> Array:
        return self._own(self.path.hidden_fields)

    def log_ratio(self, v: Array, bias: Array) -> Array:
        """With no constant left out."""
        xp, self._fits = self.xp, self.path.fits(v)
        own = xp.take(xp.reshape(self._fits, (-1,)), self._firsts + self.anchors)
        return xp.vecdot(v, bias) - own

    def visible_field(self, h: Array, beta: float, stream: Stream) -> Array:
        path, fits = self.path, self._fits
        if h is not None:
            fits += affine(h, path.hidden_columns, self.xp.zeros_like(path.offsets))
        self.anchors = path.choose(fits, beta, stream)
        return self._own((1 - beta) * path.fields)

    def tempered(self, layer: Layer, beta: float) -> Layer:
        if not layer.has_real_units():
            return layer
        return layer.rescaled(self._own(beta + (1 - beta) * self.path.scales))


@tunable
def anneal_from_anchors(
    v: Array, anchors: Array, path: Path, betas: np.ndarray, stream: Stream
) -> tuple[Array, Array, Array]:
    """The rows and anchors after annealing along `betas`, and the gains."""
    v, gains = anneal(path.model, base := _Mixture(path, anchors), v, betas, stream)
    return v, base.anchors, gains


def _independent(layer: Layer, means: np.ndarray) -> tuple[Array, Array]:
    """The fields that give each row of `means`, and minus their log normalisers."""
    fields = layer.field_for(as_like(means, layer.bias))
    return fields, -namespace(fields).sum(layer.log_normalizer(fields), axis=1)
