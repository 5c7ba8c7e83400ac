"""Ways to estimate the model's side of the likelihood gradient."""

from skrbm._public import claim_exports as _claim_exports
from skrbm.algorithms._balancing import ModeBalancing
from skrbm.algorithms._base import Algorithm
from skrbm.algorithms._contrastive import ContrastiveDivergence
from skrbm.algorithms._exact import ExactGradient
from skrbm.algorithms._persistent import PersistentContrastiveDivergence
from skrbm.algorithms._tempering import ParallelTempering

__all__ = [
    "Algorithm",
    "ContrastiveDivergence",
    "ExactGradient",
    "ModeBalancing",
    "ParallelTempering",
    "PersistentContrastiveDivergence",
]

_BY_NAME: dict[str, type[Algorithm]] = {
    "auto": ModeBalancing,
    "cd": ContrastiveDivergence,
    "pcd": PersistentContrastiveDivergence,
    "pt": ParallelTempering,
    "exact": ExactGradient,
}

_claim_exports(__name__)
