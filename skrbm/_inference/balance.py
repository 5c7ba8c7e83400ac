"""The last stage of a fit, which gives far-apart modes the data's shares.

Training chains follow the model only in the directions in which they mix. Along the
slow ones the gradient is blind, and the modes' weights drift by many nats. Annealed
chains do weigh the modes. Adding θ to the biases adds about θ·φ(v) to log p*(v), where
φ is the layers' means given v, so the mean log-likelihood gains

    θ·E_data[φ] − log E_model[exp(θ·φ)]

This is concave, and the chains estimate it (Geyer and Thompson, 1992). It is maximised
over the slow directions alone, since in the others the chains would only add noise.
If the model turns out to mix, the last rounds have long Gibbs chains; see `relaxation`.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from skrbm._arrays import (
    Array,
    as_like,
    assign,
    copy_arrays,
    namespace,
    principal,
    to_numpy,
)
from skrbm._inference import annealing, coverage, relaxation
from skrbm._inference.ais import UNIT_WORK
from skrbm._inference.annealing import effective_sample_size
from skrbm._inference.path import Path
from skrbm._inference.relaxation import MIN_VARIANCE, features
from skrbm._models.base import Model
from skrbm._random import Stream

#: The fewest chains in a run of annealing.
N_CHAINS = 1024
#: The steps of the first run. Later runs double them until the weights are precise.
FIRST_STEPS = 32
#: The bounds on the steps of any run.
MIN_STEPS, MAX_STEPS = 8, 1000
#: A round is a run and the move that follows it. This is the cost of the move, in
#: sweeps of one chain.
ROUND_SWEEPS = 16 * N_CHAINS
#: The multiplications that the stage may spend, however short the training was.
MIN_WORK = 1e9
#: How many plain Gibbs steps take the time of one sweep of annealing.
GIBBS_SPEED = 2
#: A run is trusted if its steps add no more than this variance to the log weights.
MAX_VARIANCE = 1.0
#: The effective sample size (ESS) at which a run has weighed the modes precisely.
PRECISE_ESS = 300
#: A later round that gains fewer nats a row than this ends the stage.
SMALL_GAIN = 0.1
#: The stage has failed if its last rounds had a smaller effective sample size.
MIN_ESS = 10
#: It has also failed if its only round gained more nats a row, since no other round
#: has checked so long a move.
MAX_GAIN = 10.0
#: It has also failed if its later rounds still gained more nats a row than this.
MAX_LATE_GAIN = 2.5
#: The most that two shares may add up to: of the rows in clusters that get too few
#: chains, and of the chains that are far from all rows. See `coverage`.
MAX_MISPLACED = 0.25
#: The stage is undone if the reconstruction error exceeds twice the old plus this.
MAX_ADDED_ERROR = 0.005
#: The Gibbs steps over which a chain's correlation with its start is measured.
LAG = 8
#: A direction is slow if chains keep this correlation along it.
SLOW_CORRELATION = 0.5
#: With this correlation it separates clusters, whose shares only this stage can set.
FROZEN_CORRELATION = 0.8
#: With this correlation the training chains do not get even rough shares along it.
STUCK_CORRELATION = 0.95
#: Slow directions are looked for among this many principal directions.
N_PRINCIPAL = 64
#: The rows from which they are found.
N_ROWS = 512
#: The most directions in a move. With more, θ would fit the chains' sampling noise.
MAX_DIRECTIONS = 24
#: From this effective sample size on, a move also takes every frozen direction.
ESS_FOR_ALL_DIRECTIONS = 100
#: A round makes five moves, along all directions and then ever fewer of the widest.
#: Among many directions, the noise of the rest would hide an error in the widest.
DIRECTIONS_A_MOVE = (None, None, 8, 3, 1)
#: A move must gain more than sampling noise would, times 1 plus its directions over
#: this number. Otherwise it would raise modes that got few chains by chance.
DIRECTIONS_A_MARGIN = 4
#: The weight of the penalty on θ's squared length.
RIDGE = 0.02


class LastStage(NamedTuple):
    """What an algorithm asks of this stage."""

    #: Its work, over that of the updates.
    effort: float
    #: Whether it also moves hidden biases.
    is_full: bool = False
    #: Whether a fit retries, or warns, if this stage fails.
    is_judged: bool = False
    #: Whether it is left out unless the chains are stuck.
    only_if_stuck: bool = False

    def n_sweeps(self, model: Model, n_rows: int, n_gibbs_steps: int) -> float:
        """The sweeps of one chain that it may take, after updates on `n_rows`."""
        least = MIN_WORK / (2 * math.prod(model.shape) + UNIT_WORK * sum(model.shape))
        # The data's phase and the step cost about two sweeps.
        n_sweeps = max(self.effort * n_rows * (n_gibbs_steps + 2), least)
        return n_sweeps if n_sweeps >= ROUND_SWEEPS else 0


class Outcome(NamedTuple):
    """What a round found."""

    gain: float  # in nats a row, beyond what noise would give
    n_effective: float  # the chains' effective sample size, in the new model
    is_first: bool = False  # if so, no other has checked it
    underdrawn: float = 0.0  # the share of the rows in clusters that get few chains
    far: float = 0.0  # the share of the chains that are far from all rows

    def is_reliable(self) -> bool:
        most = MAX_GAIN if self.is_first else MAX_LATE_GAIN
        return self.n_effective >= MIN_ESS and self.gain <= most

    def is_settled(self) -> bool:
        return self.is_reliable() and self.underdrawn + self.far <= MAX_MISPLACED

    def complaint(self) -> str:
        """What to tell the user, if it is not settled."""
        if not self.is_reliable():
            return (
                "The fit could not settle the weights of the model's far-apart modes, "
                "so their shares in samples may be wrong, and likelihoods low. Raise "
                "weight_decay or lower learning_rate, to make the modes less sharp."
            )
        return (
            f"About {self.underdrawn:.0%} of the rows are in clusters that the model "
            f"seldom draws, and {self.far:.0%} of its samples are far from all the "
            "rows. Raise n_components if it is small. With dozens of tight clusters, "
            "fit a model to each group of them."
        )


def balance(
    model: Model,
    rows: Array,
    movable: np.ndarray,
    n_sweeps: float,
    stream: Stream,
    only_if_stuck: bool = False,
) -> Outcome | None:
    """Move the biases that are `movable`, in place, to fit the complete `rows`.

    Rounds go on until one finds nothing to mend, or `n_sweeps` are spent, which must be
    at least `ROUND_SWEEPS`. Returns the last one's outcome, or None if there was no
    need for any: if no direction is slow, or with `only_if_stuck` if none is stuck.
    """
    kept = STUCK_CORRELATION if only_if_stuck else SLOW_CORRELATION
    few = rows[: min(rows.shape[0], N_ROWS), :]
    if not slow_directions(model, few, movable, stream, kept)[0].size:
        return None
    biases = copy_arrays({layer.bias_name: layer.bias for layer in model.layers})
    allowed = 2 * _local_error(model, few) + MAX_ADDED_ERROR
    outcome = _rounds(model, rows, movable, n_sweeps, stream)
    is_unchecked_leap = outcome.is_first and outcome.gain > MAX_GAIN
    if not is_unchecked_leap and _local_error(model, few) <= allowed:
        return outcome
    # Modes that are very far out of balance may be bent by evening them out.
    assign(model.parameters(), biases)
    return outcome._replace(gain=math.inf)


def _local_error(model: Model, v: Array) -> float:
    """How far half a sweep each way moves the rows: a mean square a unit."""
    back = model.visible.mean(model.chain_field(model.phase(v).hidden))
    return float(np.mean(to_numpy(back - v) ** 2))


def _rounds(
    model: Model, rows: Array, movable: np.ndarray, n_sweeps: float, stream: Stream
) -> Outcome:
    n_steps, knots, time = FIRST_STEPS, None, None
    outcomes: list[Outcome] = []
    while (n_sweeps := n_sweeps - ROUND_SWEEPS) >= 0:
        # A long move can raise modes that no chain saw, so one run is kept in hand.
        left = n_sweeps if outcomes else (n_sweeps - ROUND_SWEEPS) / 3
        n_chains, path = N_CHAINS, Path(model)
        if is_longest := left < 2 * n_steps * n_chains + ROUND_SWEEPS:
            n_steps = int(np.clip(left / n_chains, MIN_STEPS, MAX_STEPS))
            n_chains = max(int(left / n_steps), n_chains)
        path.knots = path.knots if knots is None else knots
        run = annealing.ascend(path, n_chains, n_steps, stream)
        n_sweeps -= n_chains * n_steps
        knots = annealing.rescheduled(run).knots
        variance = np.sum(run.spreads**2)
        if variance > MAX_VARIANCE and n_steps < MAX_STEPS and not is_longest:
            # So short a run would favour the modes that are easy to anneal to.
            n_steps = min(math.ceil(2 * n_steps * variance / MAX_VARIANCE), MAX_STEPS)
            continue
        found, log_weights = _tilt(
            model, rows, run.states, run.log_weights, movable, stream
        )
        outcomes.append(found._replace(is_first=not outcomes))
        if found.n_effective >= PRECISE_ESS:
            if found.gain <= (SMALL_GAIN if outcomes[1:] else 0):
                return outcomes[-1]
            continue
        n_steps = min(2 * n_steps, MAX_STEPS)
        if time is None and found.is_reliable() and n_sweeps > 2 * relaxation.SWEEPS:
            own = annealing.resample(run.states, log_weights, N_ROWS, stream)
            time = relaxation.relaxation_time(model, own, stream)
            n_sweeps -= relaxation.SWEEPS / GIBBS_SPEED
            if (n_plain := GIBBS_SPEED * n_sweeps) > time * N_ROWS:
                return _by_gibbs(model, rows, movable, n_plain, time, stream)
    return overall(outcomes)


def overall(outcomes: list[Outcome]) -> Outcome:
    """The mean of the later rounds, since the last may be a good one by chance."""
    late = np.mean(outcomes[len(outcomes) // 2 :], axis=0).tolist()
    return Outcome(*late)._replace(is_first=outcomes[-1].is_first)


def _by_gibbs(
    model: Model,
    rows: Array,
    movable: np.ndarray,
    n_sweeps: float,
    time: float,
    stream: Stream,
) -> Outcome:
    """The last two rounds of a model that has this relaxation `time`.

    Chains start from the rows, so what they remember can only shorten a move.
    """
    n_chains = int(np.clip(n_sweeps / (4 * time), N_ROWS, 2 * N_CHAINS))
    n_steps = int(min(n_sweeps / n_chains / 2, 2 * time))
    for _ in range(2):
        v = annealing.resample(rows, np.zeros(rows.shape[0]), n_chains, stream)
        v = model.gibbs(v, n_steps, stream)
        outcome, _ = _tilt(model, rows, v, np.zeros(n_chains), movable, stream)
    return outcome


def _tilt(
    model: Model,
    rows: Array,
    v: Array,
    log_weights: np.ndarray,
    movable: np.ndarray,
    stream: Stream,
) -> tuple[Outcome, np.ndarray]:
    """Move the biases by what the weighted chains `v` found, and weigh them anew."""
    # The model's own rows show the directions of the modes that the data lacks.
    own = annealing.resample(v, log_weights, half := N_ROWS // 2, stream)
    pool = namespace(v).concat([rows[: min(rows.shape[0], half), :], own])
    has_many_chains = effective_sample_size(log_weights) >= ESS_FOR_ALL_DIRECTIONS
    directions, n_frozen = slow_directions(model, pool, movable, stream)
    directions = directions[:, : max(MAX_DIRECTIONS, n_frozen * has_many_chains)]

    data, chains = features(model, rows), features(model, v)

    def places() -> np.ndarray:
        return ((chains - data.mean(axis=0)) @ directions).astype(float)

    # Each has the variance 1, so the shortest are those in which the rows spread most.
    directions = directions @ np.linalg.eigh(directions.T @ directions)[1]

    gain = 0.0
    log_proposals = -to_numpy(model.free_energy(v)) - log_weights
    z = places()
    for n_used in DIRECTIONS_A_MOVE if directions.size else ():
        theta = best_tilt(z[:, :n_used], log_weights)
        tilted = log_weights + z[:, :n_used] @ theta
        found = logsumexp(log_weights) - logsumexp(tilted)
        noise = len(theta) / (2 * effective_sample_size(tilted))
        if found <= noise * (1 + len(theta) / DIRECTIONS_A_MARGIN):
            continue
        gain += found - noise
        theta *= 1 - noise / found  # As James and Stein do.
        move_biases(model, directions[:, :n_used] @ theta)
        data, chains = features(model, rows), features(model, v)
        log_weights, z = -to_numpy(model.free_energy(v)) - log_proposals, places()
    points = data[:N_ROWS], chains, softmax(log_weights)
    outcome = Outcome(
        gain,
        effective_sample_size(log_weights),
        underdrawn=coverage.underdrawn_share(*points, n_frozen + 1),
        far=coverage.far_share(*points),
    )
    return outcome, log_weights


def best_tilt(z: np.ndarray, log_weights: np.ndarray) -> np.ndarray:
    """The θ that brings the weighted mean of the rows `z` to about zero."""

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        tilted = log_weights + z @ theta
        log_total = np.logaddexp.reduce(tilted)
        slope = np.exp(tilted - log_total) @ z
        return log_total + RIDGE * theta @ theta / 2, slope + RIDGE * theta

    log_weights = log_weights - log_weights.max()
    return minimize(loss, np.zeros(z.shape[1]), jac=True, method="BFGS").x


def slow_directions(
    model: Model,
    v: Array,
    movable: np.ndarray,
    stream: Stream,
    kept: float = SLOW_CORRELATION,
) -> tuple[np.ndarray, int]:
    """The directions of φ that chains from `v` keep to, and how many are frozen.

    They are columns, each of the variance 1, with the slowest first.
    """
    v = model.gibbs(v, 1, stream)
    early, late = (features(model, x) for x in (v, model.gibbs(v, LAG, stream)))
    variances, axes = principal((early - early.mean(axis=0)) * movable, N_PRINCIPAL)
    varies = variances > MIN_VARIANCE
    axes = axes[:, varies] * movable[:, None] / np.sqrt(variances[varies])
    moves = (late - early) @ axes
    losses, slow = np.linalg.eigh(moves.T @ moves / (2 * len(moves)))
    n_frozen = int(np.sum(losses < 1 - FROZEN_CORRELATION))
    return axes @ slow[:, losses < 1 - kept], n_frozen


def move_biases(model: Model, change: np.ndarray) -> None:
    for layer in model.layers:
        layer.bias += as_like(change[: layer.size], layer.bias)
        change = change[layer.size :]
