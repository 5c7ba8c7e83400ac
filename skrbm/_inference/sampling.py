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
from skrbm._inference.annealing import (
    Run,
    ascend,
    effective_sample_size,
    resample,
    tuned,
)
from skrbm._inference.path import Path
from skrbm._inference.relaxation import relaxation_time
from skrbm._progress import progress
from skrbm._random import Stream

#: The fewest chains in a run, however few samples are wanted.
MIN_CHAINS = 200
#: The most chains in a run. For more samples, each chain gives several.
MAX_CHAINS = 2000
#: The value of `n_steps` that stands for "auto".
AUTO_STEPS = 0
#: "auto" takes enough steps that they add only this variance to the log weights.
TARGET_VARIANCE = 0.2
#: The fewest steps that "auto" takes.
MIN_STEPS = 400
#: The most steps that it takes.
MAX_STEPS = 1000
#: The most runs that are pooled if the weights are uneven.
MAX_RUNS = 4
#: No run is added once the effective sample size is this share of a run's chains.
TARGET_ESS_SHARE = 0.25
#: Plain Gibbs steps replace further runs if chains mix within this many times the steps
#: of a run.
MAX_GIBBS_RATIO = 5
#: With a smaller effective sample size the modes' shares are mostly chance, and there
#: is a warning.
MIN_ESS = 10


def sample(
    path: Path, n_samples: int, n_steps: int, stream: Stream, verbose: int = 0
) -> Array:
    """`n_samples` visible states of the model at the end of `path`."""
    path = tuned(path, n_steps or MAX_STEPS, stream, verbose)
    n_parting = math.ceil((n_steps or MAX_STEPS) / 10)
    n_steps = n_steps or int(
        np.clip(path.roughness / TARGET_VARIANCE, MIN_STEPS, MAX_STEPS)
    )
    n_chains = min(max(n_samples, MIN_CHAINS), MAX_CHAINS)
    v, n_effective = _chains(path, n_chains, n_samples, n_steps, stream, verbose)
    if n_effective < MIN_ESS:
        warnings.warn(
            f"The samples come from about {n_effective:.0f} of "
            f"{MAX_RUNS * n_chains} annealed chains, so the shares of their modes may "
            f"be wrong. Raise n_steps, say to {10 * n_steps}.",
            ConvergenceWarning,
            stacklevel=3,
        )

    # Plain Gibbs steps part the copies that resampling makes.
    rounds = []
    for _ in progress(range(math.ceil(n_samples / n_chains)), "Sampling", verbose):
        v = path.model.gibbs(v, n_parting, stream)
        rounds.append(v)
    return namespace(v).concat(rounds)[:n_samples, :]


def _chains(
    path: Path,
    n_chains: int,
    n_samples: int,
    n_steps: int,
    stream: Stream,
    verbose: int,
) -> tuple[Array, float]:
    """Rows of equal weight, and how many independent ones they are worth."""
    xp, time = namespace(path.fields), math.inf
    runs: list[Run] = []
    wanted = max(TARGET_ESS_SHARE * min(n_samples, n_chains), MIN_ESS)
    while len(runs) < MAX_RUNS and time > MAX_GIBBS_RATIO * n_steps:
        runs.append(ascend(path, n_chains, n_steps, stream, verbose))
        v = xp.concat([run.states for run in runs])
        log_weights = np.concat([run.log_weights for run in runs])
        if (n_effective := effective_sample_size(log_weights)) >= wanted:
            return resample(v, log_weights, n_chains, stream), n_effective
        if len(runs) == 1:
            own = resample(v, log_weights, n_chains, stream)
            time = relaxation_time(path.model, own, stream)

    # A few chains are far heavier than the rest. Capping them adds less bias than it
    # takes noise away (Ionides, 2008), unless they are most of the mass and stay put.
    cap = logsumexp(log_weights) - math.log(len(log_weights)) / 2
    capped, mixes = np.minimum(log_weights, cap), len(runs) < MAX_RUNS
    if mixes or logsumexp(capped) > logsumexp(log_weights) - 1:
        log_weights, n_effective = capped, effective_sample_size(capped)
    v = resample(v, log_weights, n_chains, stream)
    if not mixes:
        return v, n_effective
    n_gibbs = int(min(2 * time, MAX_GIBBS_RATIO * n_steps))
    return path.model.gibbs(v, n_gibbs, stream), max(n_effective, wanted)
