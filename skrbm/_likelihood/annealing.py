"""log Z by annealed importance sampling (AIS)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from skrbm._progress import progress
from skrbm._random import Stream
from skrbm._sampling.annealed import effective_sample_size
from skrbm._sampling.path import Path, legs


@dataclass(frozen=True)
class LogPartition:
    """The log of a model's normalising constant, in nats."""

    value: float
    stderr: float
    method: str


def forward(
    path: Path, n_chains: int, n_steps: int, stream: Stream, verbose: int = 0
) -> LogPartition:
    """Anneal from independent units to the machine; this tends to fall short."""
    v, log_weights = path.start(n_chains, stream), np.zeros(n_chains)
    for betas in progress(legs(n_steps), "Annealing", verbose):
        v, gain = path.anneal(v, betas, stream)
        log_weights += gain
    value = path.base_log_partition() + logsumexp(log_weights) - np.log(n_chains)
    variance = max(1 / effective_sample_size(log_weights) - 1 / n_chains, 0)
    return LogPartition(float(value), float(np.sqrt(variance)), "ais")
