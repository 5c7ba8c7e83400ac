"""log Z by annealed importance sampling (AIS), forward and in reverse.

Every chain, whichever way it runs, gives one estimate w of Z. From β = 0 the mean of w
is Z. From a state v at β = 1 the mean of 1/w is a(v) / (Z·p(v)), where a is the
distribution in which forward chains end; so from the model's own states it is 1/Z.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from skrbm._arrays import Array, namespace, take, to_numpy
from skrbm._progress import progress
from skrbm._random import Stream
from skrbm._sampling.annealed import effective_sample_size, resample
from skrbm._sampling.path import Path

#: A run is long enough once its standard error is this small, in nats.
TARGET_STDERR = 0.025
#: What a run of a chosen length may spend on its forward chains, in multiply-adds.
WORK_BUDGET = 7e10
#: What drawing a unit costs, in multiply-adds.
UNIT_WORK = 100
#: The bounds on a chosen number of steps, and of chains.
MIN_STEPS, MAX_STEPS = 100, 6400
MIN_CHAINS, MAX_CHAINS = 64, 1024


@dataclass(frozen=True)
class LogPartition:
    """The log of a model's normalising constant, in nats."""

    value: float
    stderr: float
    method: str
    effective_sample_size: float = math.inf


class Run(NamedTuple):
    """Chains at the end of a path."""

    states: Array
    log_weights: np.ndarray  # each chain's estimate of log Z
    spreads: np.ndarray  # the standard deviation that each leg added to them

    def estimate(self) -> LogPartition:
        return _log_mean(self.log_weights, "ais")


def forward(
    path: Path, n_chains: int, n_steps: int, stream: Stream, verbose: int = 0
) -> LogPartition:
    """Anneal from independent units to the machine; this tends to fall short."""
    return ascend(path, n_chains, n_steps, stream, verbose).estimate()


def ascend(
    path: Path, n_chains: int, n_steps: int, stream: Stream, verbose: int = 0
) -> Run:
    """Run chains from β = 0 to 1."""
    v, spreads = path.start(n_chains, stream), []
    log_weights = np.full(n_chains, path.base_log_partition())
    for betas in progress(path.legs(n_steps), "Annealing", verbose):
        v, gain = path.anneal(v, betas, stream)
        log_weights += gain
        spreads.append(gain.std())
    return Run(v, log_weights, np.array(spreads))


def descend(
    path: Path, v: Array, n_steps: int, stream: Stream, verbose: int = 0
) -> np.ndarray:
    """Each chain's estimate of log Z, from the states `v` at β = 1 back to 0."""
    log_weights = np.full(v.shape[0], path.base_log_partition())
    for betas in progress(path.legs(n_steps)[::-1], "Annealing back", verbose):
        v, gain = path.anneal(v, betas[::-1], stream)
        log_weights -= gain
    return log_weights


def reverse(
    path: Path, run: Run, data: Array, n_steps: int, stream: Stream, verbose: int = 0
) -> LogPartition:
    """Anneal back from the ends of `run` and from `data`; this tends to overshoot.

    The ends give the mass of the modes that `run` found. A start in a mode that it
    missed shows itself by an estimate above that of every forward chain. The mean
    excess is added, which is too much if forward chains reach that mode more rarely
    than the starts do, and so errs on the safe side.
    """
    n_own = max(len(run.log_weights) // 2, 1)
    own = resample(run.states, run.log_weights, n_own, stream)
    starts = _spread_out(path, data, n_own)
    n_starts = starts.shape[0]
    copies = take(starts, np.tile(np.arange(n_starts), 2 * n_own // n_starts))
    log_weights = descend(
        path, namespace(own).concat([own, copies]), n_steps, stream, verbose
    )
    found = _log_mean(-log_weights[:n_own], "reverse_ais")
    by_start = log_weights[n_own:].reshape(-1, n_starts)
    estimates = np.log(len(by_start)) - logsumexp(-by_start, axis=0)

    ceiling = run.log_weights.max()
    scale = max(estimates.max(), ceiling, -found.value)
    excess = np.maximum(np.exp(estimates - scale) - np.exp(ceiling - scale), 0)
    mass = math.exp(-found.value - scale)
    total = mass + excess.mean()
    stderr = math.hypot(mass * found.stderr, excess.std() / math.sqrt(n_starts)) / total
    return LogPartition(
        float(scale + math.log(total)),
        float(stderr),
        "reverse_ais",
        found.effective_sample_size,
    )


def both_ways(
    path: Path,
    data: Array,
    n_chains: int | None,
    n_steps: int | None,
    stream: Stream,
    verbose: int = 0,
) -> tuple[LogPartition, LogPartition]:
    """Forward and reverse estimates, from ever longer runs until they are precise."""
    *trials, (n_last_chains, n_last_steps) = plan(path, n_chains, n_steps)
    for chains, steps in trials:
        run = ascend(path, chains, steps, stream, verbose)
        low = run.estimate()
        if n_steps is None and low.stderr <= TARGET_STDERR:
            high = reverse(path, run, data, steps, stream, verbose)
            if abs(high.value - low.value) <= 3 * TARGET_STDERR:
                return low, high
        path = path.retimed(run.spreads)
    run = ascend(path, n_last_chains, n_last_steps, stream, verbose)
    return run.estimate(), reverse(path, run, data, n_last_steps, stream, verbose)


def one_way(
    path: Path, n_chains: int | None, n_steps: int, stream: Stream, verbose: int = 0
) -> LogPartition:
    """The forward estimate of `both_ways` for a given length, without the way back."""
    *trials, last = plan(path, n_chains, n_steps)
    for chains, steps in trials:
        path = path.retimed(ascend(path, chains, steps, stream, verbose).spreads)
    return forward(path, *last, stream, verbose)


def plan(
    path: Path, n_chains: int | None, n_steps: int | None
) -> list[tuple[int, int]]:
    """The chains and steps of each run, which grow. None asks for a choice."""
    m, n = path.machine.weights.shape
    n_sweeps = WORK_BUDGET / (2 * m * n + UNIT_WORK * (m + n))
    chains = n_chains or int(np.clip(n_sweeps / MAX_STEPS, MIN_CHAINS, MAX_CHAINS))
    if n_steps is not None:
        pilot = [(MIN_CHAINS, n_steps // 16)] if n_steps >= 16 * MIN_STEPS else []
        return [*pilot, (chains, n_steps)]
    runs = [(chains, int(np.clip(n_sweeps / chains, MIN_STEPS, MAX_STEPS)))]
    while (steps := runs[0][1] // 4) >= MIN_STEPS:
        runs.insert(0, (n_chains or max(runs[0][0] // 2, MIN_CHAINS), steps))
    return runs


def disagree(low: LogPartition, high: LogPartition) -> bool:
    """Whether two estimates are too far apart for their error bars, or for any use."""
    allowed = min(0.1 + 3 * math.hypot(low.stderr, high.stderr), 1.0)
    return abs(high.value - low.value) > allowed


def _log_mean(log_weights: np.ndarray, method: str) -> LogPartition:
    """The log of the mean weight, with its standard error by the delta method."""
    n_chains, n_effective = len(log_weights), effective_sample_size(log_weights)
    value = logsumexp(log_weights) - math.log(n_chains)
    spread = max(n_chains / n_effective - 1, 0)
    stderr = math.sqrt(spread / (n_chains - 1)) if n_chains > 1 else math.inf
    return LogPartition(float(value), stderr, method, n_effective)


def _spread_out(path: Path, v: Array, n_rows: int) -> Array:
    """At most `n_rows` of `v`, evenly spread by free energy from the likeliest on."""
    order = np.argsort(to_numpy(path.machine.free_energy(v)), kind="stable")
    n_rows = min(n_rows, len(order))
    return take(v, order[np.arange(n_rows) * len(order) // n_rows])
