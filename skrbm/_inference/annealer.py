"""The annealer, for free chains and for clamped ones.

    p*_β(x) = q(x)^(1 − β) · exp(−β·E(x))

x is the states of all the layers, and in the base q the units are independent. A step
adds the change in log p* to a chain's log weight, and then sweeps at the new β (Neal,
2001). An RBM's hidden layer is summed out of the weights.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from skrbm._arrays import Array, namespace
from skrbm._models.general import GeneralMachine
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._random import Stream


class Base(ABC):
    """q, which may differ from chain to chain. Arrays have one row a chain."""

    #: Which visible units move, or None for all.
    free: Array = None

    @abstractmethod
    def hidden_field(self) -> Array:
        """The field of an RBM's hidden layer."""

    @abstractmethod
    def log_ratio(self, v: Array, bias: Array) -> Array:
        """v·bias − log q(v) − U(v), up to a constant that a subclass states."""

    @abstractmethod
    def visible_field(self, h: Array, beta: float, stream: Stream) -> Array:
        """What q adds to the visible field at `beta`, after the last `log_ratio`."""

    def tempered(self, layer: Layer, beta: float) -> Layer:
        """The visible units at `beta`."""
        return layer


@dataclass
class MeanFieldBase(Base):
    """Constant fields `below` and `above`, under which the visible `means` hold.

    Ratios are to that at the means, so a clamped cell adds nothing, however large.
    """

    means: Array
    below: Array
    above: Array
    free: Array

    def hidden_field(self) -> Array:
        return self.above

    def log_ratio(self, v: Array, bias: Array) -> Array:
        return namespace(v).vecdot(v - self.means, bias - self.below)

    def visible_field(self, h: Array, beta: float, stream: Stream) -> Array:
        return (1 - beta) * self.below

    def sample(self, layer: Layer, stream: Stream) -> Array:
        """States at β = 0."""
        drawn = layer.sample(self.below, stream)
        return namespace(drawn).where(self.free, drawn, self.means)


def anneal(
    model: RBM | GeneralMachine,
    base: Base,
    v: Array,
    betas: np.ndarray,
    stream: Stream,
    moves_at_last: bool = True,
) -> tuple[Array, Array]:
    """The chains `v` taken from the first of `betas` to the last, and their gains.

    Those are the logs of importance weights. They are as valid if the chains do not
    move at the last β, which saves time in a short run.
    """
    xp, h, gains = namespace(v), None, 0
    for step, (old, new) in enumerate(pairwise(betas.tolist()), 2):
        moves = moves_at_last or step < len(betas)
        if isinstance(model, RBM):
            slope, above = model.hidden_field(v), base.hidden_field()
            slope -= above
            if moves:
                gain, h = model.hidden.anneal(slope, above, old, new, stream)
            else:
                terms = model.hidden.log_normalizer
                gain = terms(above + new * slope) - terms(above + old * slope)
                gain = xp.sum(gain, axis=1)
            gains += gain + (new - old) * base.log_ratio(v, model.visible.bias)
        else:
            ratio = base.log_ratio(v, xp.zeros_like(model.visible.bias))
            gains += (new - old) * (ratio - model.free_energy(v))
        if moves:
            v = _move(model, base, v, h, new, stream)
    return v, gains


def _move(
    model: RBM | GeneralMachine,
    base: Base,
    v: Array,
    h: Array,
    beta: float,
    stream: Stream,
) -> Array:
    added = base.visible_field(h, beta, stream)
    if not isinstance(model, RBM):
        return model.tempered_sweep(v, beta, added, stream, base.free)
    field = model.visible_field(h)
    field *= beta
    field += added
    drawn = base.tempered(model.visible, beta).sample(field, stream)
    return drawn if base.free is None else namespace(v).where(base.free, drawn, v)
