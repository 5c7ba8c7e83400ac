"""Pictures of a fitted model, in scikit-learn's Display convention.

They need Matplotlib, which ``pip install "skrbm[plot]"`` brings.
"""

from skrbm._public import claim_exports as _claim_exports
from skrbm.plot._filters import FiltersDisplay
from skrbm.plot._history import HistoryDisplay
from skrbm.plot._logo import LogoDisplay
from skrbm.plot._marginals import MarginalsDisplay
from skrbm.plot._samples import GibbsChainDisplay, SamplesDisplay

__all__ = [
    "FiltersDisplay",
    "GibbsChainDisplay",
    "HistoryDisplay",
    "LogoDisplay",
    "MarginalsDisplay",
    "SamplesDisplay",
]

_claim_exports(__name__)
