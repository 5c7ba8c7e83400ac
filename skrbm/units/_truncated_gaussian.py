"""Non-negative units: U(x) = x²/2 for x ≥ 0, a normal density cut off at zero.

The array API has no error function, and the textbook formulas cancel in the left tail.
So everything comes from m(z), the mean at the field −z ≤ 0, which is a polynomial after
a change of variable. With Q the normal upper tail, the hazard φ(z)/Q(z) is z + m(z).
"""

import math
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from skrbm._arrays import Array, namespace, tunable
from skrbm._random import Stream
from skrbm.units._base import Units

ROOT_2PI = math.sqrt(2 * math.pi)
#: t = (z − PIVOT) / (z + PIVOT) maps z ≥ 0 onto [−1, 1).
PIVOT = 4.0
#: The hazard's slope is between 0.64 and 1; this one starts Newton's method.
HAZARD_SLOPE = 0.75
#: The steps of Newton's method that find a quantile of the tail.
NEWTON_STEPS = 2


@cache
def tail_polynomial(single: bool) -> tuple[float, ...]:
    """m(z)·(z + PIVOT) in powers of t, highest first, to single or double precision."""

    def target(t: Array) -> Array:
        z = PIVOT * (1 + t) / (1 - t)
        fraction = np.zeros_like(z)  # Laplace's continued fraction, good for z > 2
        for k in range(200, 0, -1):
            fraction = k / (z + fraction)
        direct = 2 / (ROOT_2PI * erfcx(z / math.sqrt(2))) - z
        return np.where(z > 2, fraction, direct) * (z + PIVOT)

    series = chebyshev.chebinterpolate(target, 12 if single else 26)
    return tuple(chebyshev.cheb2poly(series)[::-1].tolist())


def _tail_mean(z: Array) -> Array:
    """m(z), for z ≥ 0."""
    total, *rest = tail_polynomial(z.dtype == namespace(z).float32)
    t = (z - PIVOT) / (z + PIVOT)
    for coefficient in rest:
        total = total * t + coefficient
    return total / (z + PIVOT)


def _tail(field: Array) -> tuple[Array, Array, Array, Array]:
    """z = |field|, m(z), φ(z) and Q(z)."""
    xp = namespace(field)
    z = xp.abs(field)
    m = _tail_mean(z)
    # Clipped where φ is negligible, so that it is never denormal.
    density = xp.exp(-(xp.clip(z, max=12.0) ** 2) / 2) / ROOT_2PI
    return z, m, density, density / (z + m)


@tunable
def truncated_log_normalizer(field: Array) -> Array:
    """log ∫₀^∞ exp(x·field − x²/2) dx."""
    xp = namespace(field)
    z, m, _, tail = _tail(field)
    right = xp.clip(field, min=0.0) ** 2 / 2 + xp.log(ROOT_2PI * (1 - tail))
    return xp.where(field > 0, right, -xp.log(z + m))


@tunable
def truncated_mean(field: Array) -> Array:
    """field + φ(field) / Φ(field)."""
    z, m, density, tail = _tail(field)
    return namespace(field).where(field > 0, z + density / (1 - tail), m)


def _tail_quantile(z: Array, drop: Array) -> Array:
    """The d ≥ 0 at which log Q(z + d) is `drop` below log Q(z), for z ≥ 0."""
    xp = namespace(z)
    start = z + _tail_mean(z)
    linear = drop / start
    d = 2 * linear / (1 + xp.sqrt(1 + 2 * HAZARD_SLOPE * linear / start))
    for _ in range(NEWTON_STEPS):
        hazard = z + d + _tail_mean(z + d)
        d = d - (d * (z + d / 2) + xp.log(hazard / start) - drop) / hazard
    return d


@tunable
def sample_truncated(field: Array, stream: Stream) -> Array:
    """The x that a unit exceeds with a uniformly drawn probability."""
    xp, u = namespace(field), stream.uniform(field)
    z, _, _, tail = _tail(field)
    # Under a positive field, go out from the peak on the side where x lies.
    peaked = field > 0
    above, below = u * (1 - tail), (1 - u) + u * tail
    drop = -xp.log(xp.where(peaked, 2 * xp.minimum(above, below), u))
    d = _tail_quantile(xp.where(peaked, xp.zeros_like(z), z), drop)
    return xp.clip(xp.where(peaked, z + xp.where(above < below, d, -d), d), min=0.0)


class TruncatedGaussian(Units):
    """Non-negative real units: a normal of variance 1 about the field, cut off at 0.

    The mean is a smooth rectifier: near zero under a negative field, and near the
    field under a positive one. Unlike a noisy rectified linear unit, this one has an
    energy, so likelihoods are defined.

    References
    ----------
    Q. Su, X. Liao, C. Li, Z. Gan and L. Carin (2017). Unsupervised learning with
    truncated Gaussian graphical models. AAAI.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm.units import TruncatedGaussian
    >>> TruncatedGaussian().mean(np.array([[-100.0, 0.0, 5.0]])).round(3)
    array([[0.01 , 0.798, 5.   ]])
    """

    unbounded = True
    support = (0.0, math.inf)

    def log_normalizer(self, field: Array) -> Array:
        """Return ``log(sqrt(pi / 2) * erfcx(-field / sqrt(2)))``."""
        return truncated_log_normalizer(field)

    def mean(self, field: Array) -> Array:
        """Return the mean of the truncated normal."""
        return truncated_mean(field)

    def sample(self, field: Array, stream: Stream) -> Array:
        """Draw from the truncated normal, by inverting its distribution function."""
        return sample_truncated(field, stream)

    def field_for(self, mean: Array) -> Array:
        """Return a rational approximation that is exact in both tails."""
        mean = namespace(mean).clip(mean, min=1e-7)
        return mean - 1 / (mean * (1 + 0.9 * mean * mean))

    def energy(self, states: Array) -> Array:
        """Return ``states**2 / 2``."""
        return states * states / 2

    def _cool(self, beta: float) -> float:
        return beta**0.5
