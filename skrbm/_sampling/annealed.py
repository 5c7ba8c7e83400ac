"""Samples with the modes in the right proportions, by sequential Monte Carlo.

Gibbs chains cannot cross between far-apart modes, and annealed chains fall into them
in the wrong shares. Resampling by the importance weights on the way corrects that.
"""

import math

import numpy as np
from scipy.special import softmax

from skrbm._arrays import Array, namespace, take
from skrbm._progress import progress
from skrbm._random import Stream
from skrbm._sampling.gibbs import gibbs
from skrbm._sampling.path import Path

#: The bounds on the number of annealed chains. More samples reuse the chains.
MIN_CHAINS, MAX_CHAINS = 200, 2000
#: Annealing steps by default.
DEFAULT_STEPS = 1000


def effective_sample_size(log_weights: np.ndarray) -> float:
    """How many equally weighted samples these weighted ones are worth."""
    return float(1 / np.sum(softmax(log_weights) ** 2))


def resample(v: Array, log_weights: np.ndarray, n_rows: int, stream: Stream) -> Array:
    """`n_rows` shuffled rows of `v`, each as often as its weight says."""
    generator = stream.generator()
    points = (np.arange(n_rows) + generator.random()) / n_rows
    chosen = np.searchsorted(np.cumsum(softmax(log_weights))[:-1], points)
    return take(v, generator.permutation(chosen))


def sample(
    path: Path, n_samples: int, n_steps: int, stream: Stream, verbose: int = 0
) -> Array:
    """`n_samples` visible states of the machine at the end of `path`."""
    n_chains = min(max(n_samples, MIN_CHAINS), MAX_CHAINS)
    v, log_weights = path.start(n_chains, stream), np.zeros(n_chains)
    for betas in progress(path.legs(n_steps), "Sampling", verbose):
        v, gain = path.anneal(v, betas, stream)
        log_weights += gain
        if betas[-1] == 1 or effective_sample_size(log_weights) < n_chains / 2:
            v, log_weights = resample(v, log_weights, n_chains, stream), 0 * gain

    # Plain Gibbs steps part the copies that resampling made.
    rounds = []
    for _ in progress(range(math.ceil(n_samples / n_chains)), "Sampling", verbose):
        v = gibbs(path.machine, v, math.ceil(n_steps / 10), stream)
        rounds.append(v)
    return namespace(v).concat(rounds)[:n_samples, :]
