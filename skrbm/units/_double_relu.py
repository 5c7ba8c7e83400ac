"""Real units with a learnt shape: two halves of normal densities, joined at zero.

    U(x) = ½·exp(±skew)·x² + threshold·|x|, where ± is the sign of x

On each side |x| is a truncated Gaussian unit, times a scale of exp(∓skew / 2).
"""

from typing import NamedTuple

from skrbm._arrays import Array, namespace
from skrbm._random import Stream
from skrbm.units._base import Units
from skrbm.units._bernoulli import draw_bits, sigmoid
from skrbm.units._truncated_gaussian import (
    sample_truncated,
    truncated_log_normalizer,
    truncated_mean,
)

#: The most that one update may change a parameter of a unit's shape. The curvature
#: there grows with the states' squares, so no learning rate is always safe.
MAX_STEP = 0.01
#: The bound on those parameters' size. At this skew, one side is 55 times as wide as
#: the other.
LIMIT = 4.0


class _Half(NamedTuple):
    """The states ``scale * y`` of a truncated Gaussian y, whose `scale` has a sign."""

    scale: Array
    field: Array
    log_mass: Array


class DoubleReLU(Units):
    """Real units that learn whether to act as bits, rectifiers or linear units.

    The energy is ``exp(skew * sign(x)) * x**2 / 2 + threshold * abs(x)``, and each unit
    learns both numbers. It starts as a linear unit, with both at 0. A positive
    ``threshold`` keeps it near zero under weak fields, and a negative one gives it two
    peaks, like a spin. A ``skew`` far from 0 flattens one side, as in a rectifier.

    The published unit has four parameters. Of the other two, one is the bias, and one
    is the unit's scale, which is fixed here since the weights can make up for it.

    References
    ----------
    J. Tubiana, S. Cocco and R. Monasson (2019). Learning protein constitutive motifs
    from sequence data. eLife 8, e39397.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm import BernoulliRBM
    >>> X = np.repeat([[0, 0, 0], [1, 1, 1]], 50, axis=0)
    >>> rbm = BernoulliRBM(1, hidden="double_relu", random_state=0).fit(X)
    >>> sorted(rbm.hidden_.parameters_)
    ['skew', 'threshold']
    """

    unbounded = True

    def initial_parameters(self) -> dict[str, float]:
        """Return the ``skew`` and the ``threshold`` of a standard normal unit."""
        return {"skew": 0.0, "threshold": 0.0}

    def log_normalizer(self, field: Array) -> Array:
        """Return the log of the two halves' masses."""
        up, down = self._halves(field)
        return namespace(field).logaddexp(up.log_mass, down.log_mass)

    def mean(self, field: Array) -> Array:
        """Return the mean of the two halves' means, by their masses."""
        up, down = (
            p * x.scale * truncated_mean(x.field) for p, x in self._shares(field)
        )
        return up + down

    def sample(self, field: Array, stream: Stream) -> Array:
        """Draw a side, and then a state on it."""
        xp, (up, down) = namespace(field), self._halves(field)
        is_up = draw_bits(sigmoid(up.log_mass - down.log_mass), stream) > 0
        size = sample_truncated(xp.where(is_up, up.field, down.field), stream)
        return xp.where(is_up, up.scale * size, down.scale * size)

    def field_for(self, mean: Array) -> Array:
        """Return the field by bisection, since the mean rises with it."""
        xp, threshold = namespace(mean), self.parameters_["threshold"]
        steepest = xp.exp(xp.abs(self.parameters_["skew"]))
        step = steepest * (xp.abs(mean) + 3) * (1 + xp.abs(threshold))
        field = xp.zeros_like(mean)
        for _ in range(30):
            field, step = field + step * xp.sign(mean - self.mean(field)), step / 2
        return field

    def energy(self, states: Array) -> Array:
        """Return U(x)."""
        size = namespace(states).abs(states)
        return self._curved(states) + self.parameters_["threshold"] * size

    def energy_gradients(self, states: Array) -> dict[str, Array]:
        """Return the derivatives of U(x) by the ``skew`` and the ``threshold``."""
        xp = namespace(states)
        skew = xp.sign(states) * self._curved(states)
        return {"skew": skew, "threshold": xp.abs(states)}

    def log_normalizer_gradients(self, field: Array) -> dict[str, Array]:
        """Return minus the means of `energy_gradients`."""
        squares, sizes = [], []
        for share, half in self._shares(field):
            mean = truncated_mean(half.field)
            squares.append(share * (1 + half.field * mean) / 2)
            sizes.append(share * half.scale * mean)
        return {"skew": squares[1] - squares[0], "threshold": sizes[1] - sizes[0]}

    def _cool(self, beta: float) -> float:
        self.parameters_["threshold"] *= beta**0.5
        return beta**0.5

    def _move(self, name: str, step: Array) -> None:
        xp, x = namespace(step), self.parameters_[name]
        x[...] = xp.clip(x + xp.clip(step, -MAX_STEP, MAX_STEP), -LIMIT, LIMIT)

    def _curved(self, states: Array) -> Array:
        xp = namespace(states)
        return xp.exp(self.parameters_["skew"] * xp.sign(states)) * states * states / 2

    def _halves(self, field: Array) -> list[_Half]:
        """The positive one, and the negative."""
        xp, halves = namespace(field), []
        for sign in (1, -1):
            log_scale = -sign * self.parameters_["skew"] / 2
            scale = xp.exp(log_scale)
            own = scale * (sign * field - self.parameters_["threshold"])
            log_mass = log_scale + truncated_log_normalizer(own)
            halves.append(_Half(sign * scale, own, log_mass))
        return halves

    def _shares(self, field: Array) -> list[tuple[Array, _Half]]:
        up, down = self._halves(field)
        odds = up.log_mass - down.log_mass
        return [(sigmoid(odds), up), (sigmoid(-odds), down)]
