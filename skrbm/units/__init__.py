"""Unit types, each usable as the visible or the hidden layer."""

from skrbm.units._base import Units
from skrbm.units._bernoulli import Bernoulli
from skrbm.units._gaussian import Gaussian

__all__ = ["Bernoulli", "Gaussian", "Units"]

_HIDDEN_BY_NAME: dict[str, type[Units]] = {"bernoulli": Bernoulli}
