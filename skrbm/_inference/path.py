"""The distributions on the way from a mixture (β = 0) to a model (β = 1).

    p*_β(x, k) = share_k · q_k(x)^(1 − β) · exp(−β·E(x))

x is the states of all the layers, and q_k is anchor k's independent units. A chain
carries its k, and redraws it with the other units. So it moves freely between anchors
that overlap, and keeps to a far-apart mode however light that is on the way.
"""

import math
from abc import ABC, abstractmethod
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
from skrbm._models.base import Model
from skrbm._models.general import GeneralMachine
from skrbm._models.lateral import pair_energy, sweep_units
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.units import Softmax

#: The moments of a run at which a schedule is stored.
MOMENTS = np.linspace(0, 1, 201)
#: A run is cut into at least this many segments, of at most this many steps.
MIN_SEGMENTS, MAX_SEGMENT_STEPS = 20, 50
#: The multiplications in a product from which the chains are worth a second thread.
MIN_SHARED_WORK = 2**24


class Chains(NamedTuple):
    """One row a chain."""

    rows: Array
    anchors: Array  # by number


def path_to(model: Any, anchors: Anchors | None = None) -> "Path":
    """The path to `model`, by default from anchors at its known modes."""
    kind = RestrictedPath if isinstance(model, RBM) else LateralPath
    return kind(model, anchors or at_modes(model))


class Path(ABC):
    """A path, with a schedule and with shares that a trial run may refine."""

    #: The variance that a trial's steps added to the log weights, times their number.
    roughness = math.inf

    def __init__(self, model: Model, anchors: Anchors) -> None:
        layer, like = model.visible, model.visible.bias
        self.model, self.first_shares = model, anchors.shares
        #: β at the `MOMENTS` of a run. The anchors lose their hold only near the end.
        self.knots = 1 - (1 - MOMENTS) ** 1.5
        self.choice = Softmax(len(anchors.shares))._bind(len(anchors.shares), like)
        self.share_out(anchors.shares)
        #: A real unit's precision at each anchor, over that in the model.
        self.scales = 1 / (1 + layer.precision() * as_like(anchors.variances, like))
        wide = layer.rescaled(self.scales)
        self.fields, self.offsets = _independent(wide, anchors.visible)
        self.columns = as_like(self.fields.T, like, copy=True)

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
            partial(self.steps, v[b, :], anchors[b], betas, stream.spawn())
            for b in self._blocks(chains.rows)
        ]
        *parts, gains = zip(*side_by_side(chains.rows, tasks), strict=True)
        ends = Chains(*map(namespace(chains.rows).concat, parts))
        return ends, np.concat([*map(to_numpy, gains)], dtype=float)

    def _blocks(self, rows: Array) -> list[slice]:
        """Blocks that fit the cache, and do not depend on the number of threads."""
        n_rows, weights = rows.shape[0], self.model.couplings[0].weights
        n_blocks = 1
        if on_host(rows) and n_rows * weights.size >= MIN_SHARED_WORK:
            n_blocks = 2 * max(round(n_rows * sum(weights.shape) / BLOCK_ELEMENTS), 1)
        ends = np.unique(np.arange(n_blocks + 1) * n_rows // n_blocks).tolist()
        return [slice(*pair) for pair in pairwise(ends)]

    @abstractmethod
    def steps(
        self, v: Array, anchors: Array, betas: np.ndarray, stream: Stream
    ) -> tuple[Array, Array, Array]:
        """The chains after a sweep at each later one of `betas`, and their gains."""

    def fits(self, v: Array) -> Array:
        """log q_k + U of each row, for each anchor, but for the hidden states' term."""
        fits, layer = affine(v, self.columns, self.offsets), self.model.visible
        for block, own in zip(layer.blocks, layer.columns, strict=True):
            if block._is_real:
                fits -= block.energy(v[:, own]) @ (self.scales[:, own] - 1).T
        return fits

    def choose(self, fits: Array, beta: float, stream: Stream) -> Array:
        """Each chain's next anchor."""
        anchors = self.choice.sample((1 - beta) * fits + self.log_shares, stream)
        return namespace(fits).argmax(anchors, axis=1)


class LateralPath(Path):
    """To a general machine, in which nothing is summed out."""

    model: GeneralMachine

    def steps(
        self, v: Array, anchors: Array, betas: np.ndarray, stream: Stream
    ) -> tuple[Array, Array, Array]:
        weights, bias = self.model.coupling.weights, self.model.visible.bias
        v, free, gains = v.copy(), np.ones(v.shape, dtype=bool), 0.0
        for old, new in pairwise(betas.tolist()):
            fits = self.fits(v)
            own = fits[np.arange(len(v)), anchors]
            gains -= (new - old) * (pair_energy(v, weights, bias) + own)
            anchors = self.choose(fits, new, stream)
            field = (new * bias + (1 - new) * self.fields)[anchors]
            sweep_units(v, free, self.model.sites, new * weights, field, 1, stream)
        return v, anchors, gains


class RestrictedPath(Path):
    """To an RBM, with h summed out of the weights."""

    model: RBM

    def __init__(self, model: RBM, anchors: Anchors) -> None:
        super().__init__(model, anchors)
        self.hidden_fields, offsets = _independent(model.hidden, anchors.hidden)
        self.hidden_columns = as_like(self.hidden_fields.T, offsets, copy=True)
        self.offsets = self.offsets + offsets

    def steps(
        self, v: Array, anchors: Array, betas: np.ndarray, stream: Stream
    ) -> tuple[Array, Array, Array]:
        return anneal_restricted(v, anchors, self, betas, stream)


@tunable
def anneal_restricted(
    v: Array, anchors: Array, path: RestrictedPath, betas: np.ndarray, stream: Stream
) -> tuple[Array, Array, Array]:
    """`RestrictedPath.steps`."""
    model, xp, gains = path.model, namespace(v), 0
    starts = as_indices(np.arange(v.shape[0]) * path.offsets.shape[0], v)
    for old, new in pairwise(betas.tolist()):
        base = xp.take(path.hidden_fields, anchors, axis=0)
        slope, fits = model.hidden_field(v), path.fits(v)
        slope -= base
        gain, h = model.hidden.anneal(slope, base, old, new, stream)
        own = xp.take(xp.reshape(fits, (-1,)), starts + anchors)
        gains += gain + (new - old) * (xp.vecdot(v, model.visible.bias) - own)

        fits += affine(h, path.hidden_columns, xp.zeros_like(path.offsets))
        anchors = path.choose(fits, new, stream)
        field, layer = model.visible_field(h), model.visible
        field *= new
        field += xp.take((1 - new) * path.fields, anchors, axis=0)
        if layer.has_real_units():
            scales = new + (1 - new) * path.scales
            layer = layer.rescaled(xp.take(scales, anchors, axis=0))
        v = layer.sample(field, stream)
    return v, anchors, gains


def _independent(layer: Layer, means: np.ndarray) -> tuple[Array, Array]:
    """The fields that give each row of `means`, and minus their log normalisers."""
    fields = layer.field_for(as_like(means, layer.bias))
    return fields, -namespace(fields).sum(layer.log_normalizer(fields), axis=1)
