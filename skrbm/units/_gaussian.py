"""Real units: U(x) = γx²/2, so that x has mean field/γ and variance 1/γ."""

import copy
import math
from numbers import Real
from typing import Any, ClassVar, Self

from skrbm._arrays import Array, namespace, tunable, zeros
from skrbm._compat import Interval, StrOptions
from skrbm._random import Stream
from skrbm.units._base import Units

#: The most that one update may change a log-variance.
_MAX_LOG_STEP = 0.1
#: With real columns, log-precisions and hidden biases have several nats to travel
#: where a weight has a fraction of one, so their steps are this many times longer.
LONG_STEP = 8.0


@tunable
def sample_normal(field: Array, precision: Array, stream: Stream) -> Array:
    """Normal draws; `precision` has one value a column, or the shape of `field`."""
    return field / precision + stream.normal(field) / namespace(field).sqrt(precision)


class Gaussian(Units):
    """Real-valued units with normal noise.

    Parameters
    ----------
    variance : "learn" or float, default="learn"
        The variance of a unit given the other layer. A hidden layer keeps the
        variance 1 under ``"learn"``, since its weights already set its scale.
    min_variance : float, default=0.01
        The floor under a learnt variance. The energy and its gradient blow up as a
        variance nears zero.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.units import Gaussian
    >>> rbm = BernoulliRBM(2, hidden=Gaussian(), n_iter=2, random_state=0)
    >>> bool(rbm.fit_transform(load_digits().data / 16).min() < 0)
    True
    """

    unbounded = True
    _is_real = True
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "variance": [StrOptions({"learn"}), Interval(Real, 0, None, closed="neither")],
        "min_variance": [Interval(Real, 0, 1, closed="right")],
    }

    def __init__(self, variance: str | float = "learn", min_variance: float = 0.01):
        self.variance = variance
        self.min_variance = min_variance

    def log_normalizer(self, field: Array) -> Array:
        """Return ``(variance * field**2 + log(2 * pi * variance)) / 2``."""
        gamma = self._gamma(field)
        return (field**2 / gamma + namespace(field).log(2 * math.pi / gamma)) / 2

    def mean(self, field: Array) -> Array:
        """Return ``variance * field``."""
        return field / self._gamma(field)

    def sample(self, field: Array, stream: Stream) -> Array:
        """Draw normal numbers."""
        return sample_normal(field, self._gamma(field), stream)

    def field_for(self, mean: Array) -> Array:
        """Return ``mean / variance``."""
        return mean * self._gamma(mean)

    def energy(self, states: Array) -> Array:
        """Return ``states**2 / (2 * variance)``."""
        return states * states * (self._gamma(states) / 2)

    def initial_parameters(self) -> dict[str, float]:
        """Return the precision, which is one over the variance."""
        return {"precision": 1 if isinstance(self.variance, str) else 1 / self.variance}

    def energy_gradients(self, states: Array) -> dict[str, Array]:
        """Return ``states**2 / 2`` for the precision, unless that is fixed."""
        return {"precision": states * states / 2} if self.variance == "learn" else {}

    def log_normalizer_gradients(self, field: Array) -> dict[str, Array]:
        """Return ``-(mean**2 + variance) / 2`` for it."""
        of_mean = self.energy_gradients(self.mean(field))
        return {name: -x - 0.5 / self._gamma(field) for name, x in of_mean.items()}

    def _gamma(self, x: Array) -> Array:
        if hasattr(self, "parameters_"):
            return self._precision()
        return zeros(x.shape[-1], x) + self.initial_parameters()["precision"]

    def _precision(self) -> Array:
        return self.parameters_["precision"]

    def _start_at(self, precision: Array) -> None:
        if self.variance == "learn":
            most = 1 / self.min_variance
            self._precision()[...] = namespace(precision).clip(precision, max=most)

    def _as_hidden(self) -> Self:
        hidden = copy.copy(self)
        hidden.variance = 1.0 if self.variance == "learn" else self.variance
        return hidden

    def _rescaled(self, factors: Array) -> Self:
        scaled = copy.copy(self)
        scaled.parameters_ = {"precision": factors * self._precision()}
        return scaled

    def _cool(self, beta: float) -> float:
        return beta**0.5

    def _move(self, name: str, step: Array) -> None:
        if name != "precision":  # One that a subclass has added.
            return super()._move(name, step)
        xp, gamma = namespace(step), self._precision()
        ratio = xp.exp(xp.clip(LONG_STEP * step, -_MAX_LOG_STEP, _MAX_LOG_STEP))
        # A variance that a wider column has left under the floor rises by steps.
        most = xp.clip(gamma / ratio, min=1 / self.min_variance)
        gamma[...] = xp.minimum(gamma * ratio, most)
