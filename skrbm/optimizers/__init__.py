"""Ways to turn a gradient into a step."""

from skrbm._public import claim_exports as _claim_exports
from skrbm.optimizers._adam import Adam
from skrbm.optimizers._base import Optimizer as _Optimizer
from skrbm.optimizers._sgd import SGD

__all__ = ["SGD", "Adam"]

_BY_NAME: dict[str, type[_Optimizer]] = {"sgd": SGD, "adam": Adam}

_claim_exports(__name__)
