"""Unit types, each usable as the visible or the hidden layer."""

from skrbm._public import claim_exports as _claim_exports
from skrbm.units._base import Units
from skrbm.units._bernoulli import Bernoulli
from skrbm.units._double_relu import DoubleReLU
from skrbm.units._gaussian import Gaussian
from skrbm.units._softmax import Softmax
from skrbm.units._truncated_gaussian import TruncatedGaussian

__all__ = [
    "Bernoulli",
    "DoubleReLU",
    "Gaussian",
    "Softmax",
    "TruncatedGaussian",
    "Units",
]

_HIDDEN_BY_NAME: dict[str, type[Units]] = {
    "bernoulli": Bernoulli,
    "double_relu": DoubleReLU,
    "softmax": Softmax,
    "truncated_gaussian": TruncatedGaussian,
}

_claim_exports(__name__)
