"""The machines on the way from independent units (β = 0) to a given one (β = 1).

    E_β = (1 − β)·E_0 + β·E

E_0 has no weights, and about the same means as the machine in both layers, so the
means hardly move on the way.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import softmax

from skrbm._arrays import Array, affine, as_like, namespace, take, to_numpy, zeros
from skrbm._machine import Machine
from skrbm._random import Stream
from skrbm._sampling.gibbs import gibbs
from skrbm._sampling.jumps import has_real_units, jump
from skrbm._sampling.mixture import Mixture
from skrbm._sampling.runs import MOMENTS, BasePath, Run, resample
from skrbm.units import Softmax
from skrbm.units._layer import Layer

#: The most landmarks that a path is anchored to.
MAX_ANCHORS = 96
#: How far an anchor's means are from its landmark's, on the way to the overall means.
ANCHOR_BLUR = 0.02
#: The least share of an anchored path's chains that start as a plain path's do.
BROAD_SHARE = 0.2
#: How many annealed chains join the landmarks of a shortcut.
N_END_LANDMARKS = 64
#: Gibbs steps between the jumps that real units are offered.
STEPS_A_JUMP = 3


class Path(BasePath):
    """Chains on the path. β is one number, or a column with one for each chain.

    `landmarks` are hidden states that show where the machine's modes are.
    """

    def __init__(
        self,
        machine: Machine,
        visible_mean: Array,
        hidden_mean: Array,
        landmarks: Array | None = None,
    ):
        self.machine = machine
        self.means = visible_mean, hidden_mean
        self.landmarks = landmarks
        self.base_layer = machine.visible.tempered(0.0)
        self.base_visible = self.base_layer.field_for(visible_mean[None, :])[0, :]
        self.base_hidden = machine.hidden.field_for(hidden_mean[None, :])[0, :]
        self.visible_change = machine.visible_bias - self.base_visible
        self.hidden_change = machine.hidden_bias - self.base_hidden

    def base_log_partition(self) -> float:
        visible = self.base_layer.log_normalizer(self.base_visible[None, :])
        hidden = self.machine.hidden.log_normalizer(self.base_hidden[None, :])
        return float(sum(to_numpy(x).sum(dtype=float) for x in (visible, hidden)))

    def start(self, n_chains: int, stream: Stream) -> Array:
        shape = (n_chains, self.base_layer.size)
        field = zeros(shape, self.base_visible) + self.base_visible
        return self.base_layer.sample(field, stream)

    def anneal(
        self, v: Array, betas: np.ndarray, stream: Stream
    ) -> tuple[Array, np.ndarray]:
        log_weights = zeros(v.shape[0], v)
        for old, new in pairwise(betas.tolist()):
            gain, field = self.step(v, old, new, stream)
            log_weights += gain
            v = self.machine.visible.tempered(new).sample(field, stream)
        return v, to_numpy(log_weights).astype(float)

    def gibbs(self, v: Array, n_steps: int, stream: Stream) -> Array:
        machine = self.machine
        if self.landmarks is None or not has_real_units(machine):
            return gibbs(machine, v, n_steps, stream)
        # Real units' modes sharpen too suddenly for annealing to weigh them well.
        fields = machine.hidden_field(machine.mean_visible(self.landmarks))
        for done in range(0, n_steps, STEPS_A_JUMP):
            picks = stream.generator().integers(fields.shape[0], size=v.shape[0] + 1)
            v = jump(machine, v, take(fields, picks), stream)
            v = gibbs(machine, v, min(STEPS_A_JUMP, n_steps - done), stream)
        return v

    def rivals(self) -> Sequence[BasePath]:
        if self.landmarks is None:
            return [self]
        return [self, AnchoredPath(self.machine, *self.means, self.landmarks)]

    def shortcut(self, v: Array, stream: Stream) -> BasePath | None:
        if self.landmarks is None:
            return None
        # The chains' ends add the modes that they found away from the data.
        xp, n_ends = namespace(v), min(v.shape[0], N_END_LANDMARKS)
        ends = self.machine.sample_hidden(v[:n_ends, :], stream)
        mixture = Mixture(self.machine, xp.concat([self.landmarks, ends]))
        return mixture if mixture.fits() else None

    @cached_property
    def knots(self) -> np.ndarray:
        # A Gaussian unit changes with the log of its precision, which is mostly early.
        precision = to_numpy(self.machine.visible.precision(self.base_visible))
        betas = MOMENTS**2
        times = betas + np.abs(np.log1p(np.outer(betas, precision - 1))).mean(axis=1)
        return np.interp(MOMENTS, times / times[-1], betas)

    def step(
        self, v: Array, old: float, new: float, stream: Stream
    ) -> tuple[Array, Array]:
        """The gain in log p* from `old` to `new`, and the field of an h drawn there."""
        gain, h = self.machine.hidden.anneal(
            self.slope(v), self.base_hidden, old, new, stream
        )
        gain += (new - old) * self.visible_slope(v)
        return gain, self.visible_field(h, new)

    def slope(self, v: Array) -> Array:
        """How the hidden field of `v` grows with β: the one product on the way up."""
        return affine(v, self.machine.weights, self.hidden_change)

    def visible_slope(self, v: Array) -> Array:
        """How the visible layer's own part of log p* grows with β, for each row."""
        own = self.machine.visible.total_energy(v) - self.base_layer.total_energy(v)
        return v @ self.visible_change - own

    def hidden_field(self, slope: Array, beta: float | Array) -> Array:
        field = slope * beta
        field += self.base_hidden
        return field

    def visible_field(self, h: Array, beta: float | Array) -> Array:
        field = affine(h, self.machine.weights.T, self.visible_change)
        field *= beta
        field += self.base_visible
        return field


class AnchoredPath(Path):
    """A path that starts from a mixture, with a component at each landmark.

    Chains that start broad seldom find a narrow mode, however heavy, and these start
    inside it. The mixture is one more hidden unit, a softmax, whose weights fade as
    1 − β. Its first state is the plain path's start, which keeps other modes in reach.
    """

    def __init__(
        self,
        machine: Machine,
        visible_mean: Array,
        hidden_mean: Array,
        landmarks: Array,
    ):
        super().__init__(machine, visible_mean, hidden_mean, landmarks)
        xp, base = namespace(landmarks), self.base_visible[None, :]
        distinct = np.unique(to_numpy(landmarks), axis=0, return_index=True)[1]
        h = take(landmarks, distinct)
        likeliest = np.argsort(to_numpy(machine.transposed().free_energy(h)))
        means = machine.mean_visible(take(h, likeliest[:MAX_ANCHORS]))
        means += ANCHOR_BLUR * (visible_mean - means)
        self.anchors = xp.concat([base, self.base_layer.field_for(means)])
        self.pulls = self.anchors - base
        self.pull_columns = as_like(self.pulls.T, base, copy=True)
        normalizers = self.base_layer.log_normalizer(self.anchors)
        self.offsets = xp.sum(normalizers[:1, :] - normalizers, axis=1)
        n_anchors = self.anchors.shape[0]
        self.choice = Layer.of([(Softmax(n_anchors), n_anchors)], base)
        self.share_out(np.ones(n_anchors))

    def share_out(self, masses: np.ndarray) -> None:
        """Set the components' shares: the broad one's least, and the rest by mass."""
        self.shares = (1 - BROAD_SHARE) * masses / masses.sum()
        self.shares[0] += BROAD_SHARE
        self.log_shares = as_like(np.log(self.shares), self.offsets)

    def start(self, n_chains: int, stream: Stream) -> Array:
        field = resample(self.anchors, np.log(self.shares), n_chains, stream)
        return self.base_layer.sample(field, stream)

    def step(
        self, v: Array, old: float, new: float, stream: Stream
    ) -> tuple[Array, Array]:
        gain, field = super().step(v, old, new, stream)
        fits = self.fits(v)
        before, after = ((1 - beta) * fits + self.log_shares for beta in (old, new))
        change = self.choice.log_normalizer(after) - self.choice.log_normalizer(before)
        xp, choice = namespace(v), self.choice.sample(after, stream)
        field += xp.take((1 - new) * self.pulls, xp.argmax(choice, axis=1), axis=0)
        return gain + xp.sum(change, axis=1), field

    def fits(self, v: Array) -> Array:
        """The log density of each row under each component, less the broad one's."""
        return affine(v, self.pull_columns, self.offsets)

    def refined(self, run: Run) -> Self:
        """Also move the shares towards the mass that `run` found by each anchor."""
        path = super().refined(run)
        owners = to_numpy(self.choice.mean(self.fits(run.states) + self.log_shares))
        path.share_out(softmax(run.log_weights) @ owners + 0.25 / len(self.shares))
        return path
