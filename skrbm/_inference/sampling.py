"""Samples with the modes in the model's own proportions.

Gibbs chains cannot cross between far-apart modes. Annealed chains start in all of
them, and are drawn by their importance weights, which say how heavy each mode is.
"""

import math
import warnings

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning

from skrbm._arrays import Array, namespace
from skrbm._inference.annealing import ascend, effective_sample_size, resample, tuned
from skrbm._inference.path import Path
from skrbm._progress import progress
from skrbm._random import Stream

#: The bounds on the number of chains in a run. More samples reuse the chains.
MIN_CHAINS, MAX_CHAINS = 200, 2000
#: Stands for enough annealing steps to add only this variance to the log weights,
#: within the bounds.
AUTO_STEPS = 0
VARIANCE, MIN_STEPS, MAX_STEPS = 0.2, 400, 1000
#: Runs are added, up to so many, until the effective sample size is this share of one.
MAX_RUNS, ENOUGH = 4, 0.25
#: With a smaller effective sample size, the modes' shares are mostly chance.
MIN_ESS = 10


def sample(
    path: Path, n_samples: int, n_steps: int, stream: Stream, verbose: int = 0
) -> Array:
    """`n_samples` visible states of the model at the end of `path`."""
    path, xp = (
        tuned(path, n_steps or MAX_STEPS, stream, verbose),
        namespace(path.fields),
    )
    n_parting = math.ceil((n_steps or MAX_STEPS) / 10)
    n_steps = n_steps or int(np.clip(path.roughness / VARIANCE, MIN_STEPS, MAX_STEPS))
    n_chains, runs = min(max(n_samples, MIN_CHAINS), MAX_CHAINS), []
    for _ in range(MAX_RUNS):
        runs.append(ascend(path, n_chains, n_steps, stream, verbose))
        log_weights = np.concat([run.log_weights for run in runs])
        n_effective = effective_sample_size(log_weights)
        if n_effective >= max(ENOUGH * min(n_samples, n_chains), MIN_ESS):
            break
    else:
        # A few chains are far heavier than the rest. Capping them adds less bias than
        # it takes noise away (Ionides, 2008), unless they are most of the mass.
        cap = logsumexp(log_weights) - math.log(len(log_weights)) / 2
        if (
            logsumexp(capped := np.minimum(log_weights, cap))
            > logsumexp(log_weights) - 1
        ):
            log_weights, n_effective = capped, effective_sample_size(capped)
    if n_effective < MIN_ESS:
        warnings.warn(
            f"The samples come from about {n_effective:.0f} of {len(log_weights)} "
            "annealed chains, so the shares of their modes may be wrong. Raise "
            f"n_steps, say to {10 * n_steps}.",
            ConvergenceWarning,
            stacklevel=3,
        )

    # Plain Gibbs steps part the copies that resampling makes.
    v = resample(xp.concat([run.states for run in runs]), log_weights, n_chains, stream)
    rounds = []
    for _ in progress(range(math.ceil(n_samples / n_chains)), "Sampling", verbose):
        v = path.model.gibbs(v, n_parting, stream)
        rounds.append(v)
    return xp.concat(rounds)[:n_samples, :]
