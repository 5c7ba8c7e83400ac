"""Annealing runs: chains that follow a path of distributions, and their weights.

Every chain, whichever way it runs, gives one estimate w of Z. From β = 0 the mean of w
is Z. From a state v at β = 1 the mean of 1/w is a(v) / (Z·p(v)), where a is the
distribution in which forward chains end; so from the model's own states it is 1/Z.
"""

import copy
import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, ndtr, softmax, stdtrit

from skrbm._arrays import Array, take
from skrbm._inference.path import MOMENTS, Path
from skrbm._progress import progress
from skrbm._random import Stream

#: The chains of a trial run, which tunes the path before the real one.
TRIAL_CHAINS = 256
#: The fewest annealing steps of a trial run.
MIN_TRIAL_STEPS = 25
#: Fewer chains than this may all miss the same mass, and so give no error bar.
MIN_CHAINS = 8


class Run(NamedTuple):
    """Chains at the end of a path."""

    path: Path
    states: Array
    log_weights: np.ndarray  # each chain's estimate of log Z
    origins: np.ndarray  # the anchor at which each started
    spreads: np.ndarray  # the standard deviation that each segment added, by anchor


def ascend(
    path: Path, n_chains: int, n_steps: int, stream: Stream, verbose: int = 0
) -> Run:
    """Run chains from β = 0 to 1."""
    origins = _draw(np.log(path.shares), n_chains, stream)
    chains, log_weights, spreads = path.start(origins, stream), np.zeros(n_chains), []
    for betas in progress(path.segments(n_steps), "Annealing", verbose):
        chains, gain = path.anneal(chains, betas, stream)
        log_weights += gain
        # More steps would not lessen the differences between far-apart modes.
        spreads.append(np.std(gain - _group_means(gain, origins)))
    return Run(path, chains.rows, log_weights, origins, np.array(spreads))


def descend(
    path: Path, v: Array, n_steps: int, stream: Stream, verbose: int = 0
) -> np.ndarray:
    """Each chain's estimate of log Z, from the states `v` at β = 1 back to 0."""
    chains, log_weights = path.end(v, stream), np.zeros(v.shape[0])
    for betas in progress(path.segments(n_steps)[::-1], "Annealing back", verbose):
        chains, gain = path.anneal(chains, betas[::-1], stream)
        log_weights -= gain
    return log_weights


def rescheduled(run: Run) -> Path:
    """The run's path, slowed down where it spread the log weights.

    A segment's variance falls as 1 / steps, so their sum is least with steps in
    proportion to the standard deviations.
    """
    # The floor keeps some steps where this run happened to see nothing.
    times = run.spreads + 0.25 * run.spreads.mean() + 1e-9
    times = np.cumulative_sum(times / times.sum(), include_initial=True)
    moments = np.interp(MOMENTS, times / times[-1], np.linspace(0, 1, len(times)))
    path = copy.copy(run.path)
    path.knots = np.interp(moments, MOMENTS, run.path.knots)
    return path


def refined(run: Run) -> Path:
    """Also with more chains for the anchors that found more mass, if that is clear."""
    path, means = rescheduled(run), _group_means(run.log_weights, run.origins)
    levels = np.full(len(path.shares), np.median(means))
    levels[run.origins] = means
    trust = 1 / (1 + np.var(run.log_weights - means))
    masses = softmax(np.log(path.shares) + trust * levels)
    path.share_out(0.75 * masses + 0.25 * path.first_shares)
    return path


def tuned(path: Path, n_steps: int, stream: Stream, verbose: int = 0) -> Path:
    """The path for a run of `n_steps`, refined by two trials."""
    for share in (64, 32) if n_steps >= 4 * MIN_TRIAL_STEPS else ():
        steps = max(n_steps // share, MIN_TRIAL_STEPS)
        path = refined(run := ascend(path, TRIAL_CHAINS, steps, stream, verbose))
        path.roughness = steps * float(np.sum(run.spreads**2))
    return path


def effective_sample_size(log_weights: np.ndarray) -> float:
    """How many equally weighted samples would be as precise as these ones."""
    return float(1 / np.sum(softmax(log_weights) ** 2))


def log_mean(log_weights: np.ndarray) -> tuple[float, float]:
    """The log of the mean weight, and its standard error.

    That is the delta method's, which a few heavy chains understate. So it is widened
    by Student's t, until three errors cover as much as three of a normal estimate.
    """
    n_chains, n_effective = len(log_weights), effective_sample_size(log_weights)
    value = float(logsumexp(log_weights) - math.log(n_chains))
    if n_chains < MIN_CHAINS:
        return value, math.inf
    stderr = math.sqrt(max(n_chains / n_effective - 1, 0) / (n_chains - 1))
    return value, stderr * float(stdtrit(max(n_effective - 1, 2), ndtr(3))) / 3


def resample(v: Array, log_weights: np.ndarray, n_rows: int, stream: Stream) -> Array:
    """`n_rows` shuffled rows of `v`, each as often as its weight says."""
    return take(v, _draw(log_weights, n_rows, stream))


def _draw(log_weights: np.ndarray, n_draws: int, stream: Stream) -> np.ndarray:
    generator = stream.generator()
    points = (np.arange(n_draws) + generator.random()) / n_draws
    chosen = np.searchsorted(np.cumsum(softmax(log_weights))[:-1], points)
    return generator.permutation(chosen)


def _group_means(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each entry of `x`, the mean of its group."""
    return np.bincount(groups, x)[groups] / np.bincount(groups)[groups]
