"""Binary units: x is 0 or 1, and U(x) = 0."""

from skrbm._arrays import Array, namespace, tunable
from skrbm._random import Stream
from skrbm.units._base import Units


@tunable
def softplus(x: Array) -> Array:
    """log(1 + eˣ)."""
    xp = namespace(x)
    return xp.logaddexp(x, xp.zeros_like(x))


@tunable
def sigmoid(x: Array) -> Array:
    """1 / (1 + e⁻ˣ)."""
    xp = namespace(x)
    # Clipped so that the exponential is finite and the result is not denormal.
    limit = 80.0 if x.dtype == xp.float32 else 700.0
    return 1 / (1 + xp.exp(xp.clip(-x, max=limit)))


@tunable
def draw_bits(probabilities: Array, stream: Stream) -> Array:
    """Bits that are 1 with these probabilities."""
    xp = namespace(probabilities)
    return xp.astype(stream.uniform(probabilities) < probabilities, probabilities.dtype)


@tunable
def sample_bits(field: Array, stream: Stream) -> Array:
    """Bits that are 1 with probability σ(field)."""
    return draw_bits(sigmoid(field), stream)


@tunable
def anneal_bits(
    slope: Array, base: Array, old: float, new: float, stream: Stream
) -> tuple[Array, Array]:
    """A step of annealing, for which a kernel needs one pass and not nine."""
    return Units._anneal(Bernoulli(), slope, base, old, new, stream)


class Bernoulli(Units):
    """Binary units, which are on with probability ``sigmoid(field)``.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm.units import Bernoulli
    >>> Bernoulli().mean(np.array([[0.0, np.log(3)]]))
    array([[0.5 , 0.75]])
    """

    n_states = 2
    _is_bit = True

    def log_normalizer(self, field: Array) -> Array:
        """Return ``log(1 + exp(field))``."""
        return softplus(field)

    def mean(self, field: Array) -> Array:
        """Return ``sigmoid(field)``."""
        return sigmoid(field)

    def sample(self, field: Array, stream: Stream) -> Array:
        """Draw bits."""
        return sample_bits(field, stream)

    def field_for(self, mean: Array) -> Array:
        """Return the log odds."""
        xp = namespace(mean)
        mean = xp.clip(mean, 1e-7, 1 - 1e-7)
        return xp.log(mean) - xp.log1p(-mean)

    def _observe(self, data: Array, stream: Stream) -> Array:
        # A grey value is a probability, so the true likelihood draws it afresh.
        return draw_bits(data, stream)

    def _anneal(
        self, slope: Array, base: Array, old: float, new: float, stream: Stream
    ) -> tuple[Array, Array]:
        return anneal_bits(slope, base, old, new, stream)
