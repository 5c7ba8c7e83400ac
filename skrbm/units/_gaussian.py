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
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "variance": [StrOptions({"learn"}), Interval(Real, 0, None, closed="neither")],
        "min_variance": [Interval(Real, 0, 1, closed="right")],
    }
    # One value a unit once bound to a layer.
    _gamma: Array = None

    def __init__(self, variance: str | float = "learn", min_variance: float = 0.01):
        self.variance = variance
        self.min_variance = min_variance

    def log_normalizer(self, field: Array) -> Array:
        """Return ``(variance * field**2 + log(2 * pi * variance)) / 2``."""
        gamma = self._gamma_like(field)
        return (field**2 / gamma + namespace(field).log(2 * math.pi / gamma)) / 2

    def mean(self, field: Array) -> Array:
        """Return ``variance * field``."""
        return field / self._gamma_like(field)

    def sample(self, field: Array, stream: Stream) -> Array:
        """Draw normal numbers."""
        return sample_normal(field, self._gamma_like(field), stream)

    def field_for(self, mean: Array) -> Array:
        """Return ``mean / variance``."""
        return mean * self._gamma_like(mean)

    def energy(self, states: Array) -> Array:
        """Return ``states**2 / (2 * variance)``."""
        return states * states * (self._gamma_like(states) / 2)

    def _gamma_like(self, x: Array) -> Array:
        if self._gamma is not None:
            return self._gamma
        start = 1.0 if isinstance(self.variance, str) else 1 / self.variance
        return zeros(x.shape[-1], x) + start

    def _bind(self, size: int, like: Array) -> Self:
        bound = super()._bind(size, like)
        bound._gamma = self._gamma_like(zeros(size, like))
        return bound

    def _tempered(self, beta: float | Array) -> Self:
        # Columns are standardised, so variance 1 is as broad as the data.
        tempered = copy.copy(self)
        tempered._gamma = 1 + beta * (self._gamma - 1)
        return tempered

    def _precision(self) -> Array:
        return self._gamma

    def _rescale(self, log_ratio: Array) -> None:
        if self.variance == "learn":
            xp = namespace(log_ratio)
            ratio = xp.exp(xp.clip(log_ratio, -_MAX_LOG_STEP, _MAX_LOG_STEP))
            # A variance that a wider column has left under the floor rises by steps.
            most = xp.clip(self._gamma / ratio, min=1 / self.min_variance)
            self._gamma[...] = xp.minimum(self._gamma * ratio, most)
