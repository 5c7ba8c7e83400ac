"""Checks on a fitted model, on the chains that train it and on the rows that it draws.

The rows of ``X``, with an optional ``sample_weight``, are a distribution q, and the
model is p. The functions that compare the two are exact, and meant for small models.
"""

from skrbm._inference.ais import LogPartition
from skrbm._public import claim_exports as _claim_exports
from skrbm.diagnostics._cd_bias import cd_bias, cd_bias_bound
from skrbm.diagnostics._couplings import contact_scores, effective_couplings
from skrbm.diagnostics._likelihood import (
    Gradient,
    kl_divergence,
    log_likelihood_gradient,
)
from skrbm.diagnostics._mixing import MixingReport, mixing_report
from skrbm.diagnostics._sample_report import SampleReport, sample_report
from skrbm.diagnostics._sequence_weights import sequence_weights
from skrbm.diagnostics._universal import universal_rbm

__all__ = [
    "Gradient",
    "LogPartition",
    "MixingReport",
    "SampleReport",
    "cd_bias",
    "cd_bias_bound",
    "contact_scores",
    "effective_couplings",
    "kl_divergence",
    "log_likelihood_gradient",
    "mixing_report",
    "sample_report",
    "sequence_weights",
    "universal_rbm",
]

_claim_exports(__name__)
