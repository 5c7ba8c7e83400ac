"""log Z by annealed importance sampling (AIS), forward and in reverse.

See Neal (2001), Salakhutdinov and Murray (2008), and Burda, Grosse and Salakhutdinov
(2015).
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp

from skrbm._arrays import Array, namespace, take, to_numpy
from skrbm._inference import annealing
from skrbm._inference.anchors import MAX_ANCHORS, MAX_PEAKS
from skrbm._inference.annealing import Run
from skrbm._inference.known_states import least_log_partition
from skrbm._inference.path import Path
from skrbm._inference.peaks import has_peaks
from skrbm._models.base import Model
from skrbm._random import Stream

#: A run is long enough once its standard error is this small, in nats.
TARGET_STDERR = 0.035
#: What a run of a chosen length may spend on its forward chains, in multiply-adds.
WORK_BUDGET = 7e10
#: What drawing a unit costs, in multiply-adds.
UNIT_WORK = 100
#: The fewest annealing steps that "auto" chooses.
MIN_STEPS = 50
#: The most annealing steps that it chooses.
MAX_STEPS = 3200
#: The fewest forward chains that it chooses.
MIN_CHAINS = 64
#: The most forward chains that it plans. A small model's last run may get more.
MAX_CHAINS = 512
#: The most reverse chains that start at the forward ones' ends, if the reverse estimate
#: only checks the forward one.
MAX_CHECKING_CHAINS = 96
#: A forward chain has ended in a mode of no weight if its log weight is this many nats
#: under that of every reverse chain. The reverse estimate of Z is multiplied by the
#: share of the forward chains that have not.
NEGLIGIBLE_NATS = 2.0
#: A data row reveals a missed mode if its estimate of log Z exceeds that of every
#: forward chain by this many standard deviations.
NOISE_MARGIN = 3.0


@dataclass(frozen=True)
class LogPartition:
    """The log of a model's normalising constant, as ``log_partition`` returns it.

    Parameters
    ----------
    value : float
        log Z, in nats.
    stderr : float
        Its standard error, which is 0 for an exact sum.
    method : {"exact", "ais", "reverse_ais"}
        What gave it.
    effective_sample_size : float, default=inf
        How many equally weighted chains would be as precise as the run's own.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> BernoulliRBM.from_parameters([[0.0]], [0.0], [0.0]).log_partition()
    LogPartition(value=1.386..., stderr=0.0, method='exact', effective_sample_size=inf)
    """

    value: float
    stderr: float
    method: str
    effective_sample_size: float = math.inf


def forward(
    path: Path, n_chains: int, n_steps: int, stream: Stream, verbose: int = 0
) -> LogPartition:
    """Anneal from the anchors to the model; this tends to fall short."""
    run = annealing.ascend(path, n_chains, n_steps, stream, verbose)
    return _estimate(run.log_weights, "ais")


def reverse(
    run: Run,
    data: Array,
    n_steps: int,
    stream: Stream,
    verbose: int = 0,
    is_check: bool = False,
) -> LogPartition:
    """Anneal back from the ends of `run` and from `data`; this tends to overshoot.

    The ends give the mass of the modes that `run` found. A start in a mode that it
    missed shows itself by an estimate above that of every forward chain, by more than
    the noise between chains from one start. The mean excess is added, which is too
    much if forward chains reach that mode more rarely than the starts do, and so errs
    on the safe side. The result is never below the starts' mean estimate, which is
    RAISE (Burda and others, 2015) less the overshoot of the chains from the ends.

    If there are more rows of `data` than chains for them, evenly spaced ones are used,
    from the first on.
    """
    n_own = max(len(run.log_weights) // 2, 1)
    n_own = min(n_own, MAX_CHECKING_CHAINS) if is_check else n_own
    own = annealing.resample(run.states, run.log_weights, n_own, stream)
    n_starts = min(data.shape[0], n_own)
    starts = take(data, np.arange(n_starts) * data.shape[0] // n_starts)
    copies = take(starts, np.tile(np.arange(n_starts), 2 * n_own // n_starts))
    log_weights = annealing.descend(
        run.path, namespace(own).concat([own, copies]), n_steps, stream, verbose
    )
    found = _found_mass(run.log_weights, log_weights[:n_own])
    by_start = log_weights[n_own:].reshape(-1, n_starts)
    estimates = np.log(len(by_start)) - logsumexp(-by_start, axis=0)
    # The mean by which a reverse chain from the model's own states overshoots.
    overshoot = log_weights[:n_own].mean() - found.value
    means = by_start.mean(axis=0) - overshoot

    noise = math.sqrt(by_start.var(axis=0, ddof=1).mean())
    ceiling, sure = run.log_weights.max(), estimates - NOISE_MARGIN * noise
    scale = max(sure.max(), ceiling, found.value)
    excess = np.maximum(np.exp(sure - scale) - np.exp(ceiling - scale), 0)
    mass = math.exp(found.value - scale)
    total = mass + excess.mean()
    stderr = math.hypot(mass * found.stderr, excess.std() / math.sqrt(n_starts)) / total
    value, stderr = max(
        (scale + math.log(total), stderr),
        (means.mean(), means.std() / math.sqrt(n_starts)),
    )
    is_known = math.isfinite(found.stderr)
    return replace(
        found, value=float(value), stderr=float(stderr) if is_known else math.inf
    )


def both_ways(
    path: Path,
    data: Array,
    n_chains: int | None,
    n_steps: int | None,
    stream: Stream,
    verbose: int = 0,
    is_check: bool = False,
) -> tuple[LogPartition, LogPartition]:
    """Forward and reverse estimates, from ever longer runs until they are precise.

    If the reverse one `is_check` of the other, it may be rougher.
    """
    starts = take(data, np.argsort(to_numpy(path.model.free_energy(data))))
    size, *longer = plan(path.model, n_chains, n_steps)
    if not longer:
        path = annealing.tuned(path, size[1], stream, verbose)
    for following in [*longer, None]:
        run = annealing.ascend(path, *size, stream, verbose)
        low = _estimate(run.log_weights, "ais")
        if following is None or low.stderr <= TARGET_STDERR:
            high = reverse(run, starts, size[1], stream, verbose, is_check)
            noise = min(2 * high.stderr * is_check, 6 * TARGET_STDERR)
            gap = abs(high.value - low.value)
            if following is None or gap <= max(3 * TARGET_STDERR, noise):
                break
        path = annealing.refined(run)
        size = following if n_chains else _next_size(low, size, following, longer[-1])
    least = least_log_partition(path.model, [data, run.states])
    return at_least(low, least), at_least(high, least)


def one_way(
    path: Path,
    data: Array,
    n_chains: int | None,
    n_steps: int,
    stream: Stream,
    verbose: int = 0,
) -> LogPartition:
    """The forward estimate of `both_ways` for a given length, without the way back."""
    n_chains, _ = plan(path.model, n_chains, n_steps)[-1]
    path = annealing.tuned(path, n_steps, stream, verbose)
    run = annealing.ascend(path, n_chains, n_steps, stream, verbose)
    least = least_log_partition(path.model, [data, run.states])
    return at_least(_estimate(run.log_weights, "ais"), least)


def at_least(estimate: LogPartition, bound: float) -> LogPartition:
    """An estimate under a proven `bound` is raised to it, and was that far wrong."""
    if (shortfall := bound - estimate.value) <= 0:
        return estimate
    return replace(estimate, value=bound, stderr=max(estimate.stderr, shortfall))


def plan(
    model: Model, n_chains: int | None, n_steps: int | None
) -> list[tuple[int, int]]:
    """The chains and steps of each run, which grow. None asks for a choice."""
    m, n = model.shape
    n += MAX_ANCHORS + MAX_PEAKS * has_peaks(model)
    n_sweeps = WORK_BUDGET / (2 * m * n + UNIT_WORK * (m + n))
    chains = n_chains or int(np.clip(n_sweeps / MAX_STEPS, MIN_CHAINS, MAX_CHAINS))
    if n_steps is not None:
        return [(chains, n_steps)]
    sizes = [(chains, int(np.clip(n_sweeps / chains, MIN_STEPS, MAX_STEPS)))]
    while (steps := sizes[0][1] // 4) >= MIN_STEPS:
        sizes.insert(0, (n_chains or max(sizes[0][0] // 2, MIN_CHAINS), steps))
    return sizes


def disagree(low: LogPartition, high: LogPartition) -> bool:
    """Whether two estimates are too far apart for their error bars, or for any use."""
    allowed = min(0.1 + 3 * math.hypot(low.stderr, high.stderr), 1.0)
    return abs(high.value - low.value) > allowed


def _next_size(
    estimate: LogPartition,
    size: tuple[int, int],
    planned: tuple[int, int],
    largest: tuple[int, int],
) -> tuple[int, int]:
    """The `planned` chains and steps, or more chains if a run lacked only those.

    Chains that are frozen in separate modes keep unequal weights however long they run.
    """
    n_chains, n_steps = size
    is_sound = estimate.effective_sample_size > max(n_chains / 5, MIN_CHAINS / 3)
    is_early = n_steps < 3 * MIN_STEPS or largest[0] <= MIN_CHAINS
    if is_early or not is_sound or estimate.stderr <= TARGET_STDERR:
        return planned
    wanted = math.ceil(2 * n_chains * (estimate.stderr / TARGET_STDERR) ** 2)
    return min(wanted, math.prod(largest) // n_steps), n_steps


def _found_mass(forward: np.ndarray, back: np.ndarray) -> LogPartition:
    """The harmonic mean of the reverse weights, times the forward share it covers.

    No reverse chain starts in a mode of no weight, so their mean of 1/w is short by
    the share of the forward chains that end in one, however long the run.
    """
    inverse = _estimate(-back, "reverse_ais")
    n_covered = np.count_nonzero(forward > back.min() - NEGLIGIBLE_NATS) or len(forward)
    return replace(
        inverse,
        value=math.log(n_covered / len(forward)) - inverse.value,
        stderr=math.sqrt(inverse.stderr**2 + (1 / n_covered - 1 / len(forward))),
    )


def _estimate(log_weights: np.ndarray, method: str) -> LogPartition:
    n_effective = annealing.effective_sample_size(log_weights)
    return LogPartition(*annealing.log_mean(log_weights), method, n_effective)
