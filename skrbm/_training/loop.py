"""The training loop, for every estimator, on one machine or on a cluster."""

import math
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from skrbm._arrays import Array, assign, copy_arrays
from skrbm._objectives.base import Objective
from skrbm._progress import progress
from skrbm._rows import Data, Dataset, Rows
from skrbm._training.cluster import Rounds
from skrbm._training.monitor import History, Monitor, Watcher, overflowed
from skrbm._training.settings import Settings
from skrbm._training.state import TrainingState
from skrbm._training.updates import Updates

#: How often a fit with an automatic rate may redo a diverged epoch at half the rate.
MAX_RATE_HALVINGS = 8
#: The factor on an automatic rate while a stream holds the shares of far-apart modes,
#: which it can only do through small changes.
HOLDING_PACE = 0.2


def train(
    objective: Objective,
    data: Dataset,
    settings: Settings,
    state: TrainingState,
    name: str = "",
    verbose: int = 0,
    watcher: Watcher | None = None,
) -> tuple[History, Settings]:
    """Fit the objective's model and advance the `state`, both in place.

    Returns the history, and the settings with the rate that it ended on.
    """
    # The data's means, a new model's first parameters, and then the chains.
    objective.prepare(data, state.n_rows, state.spawn)
    state.keep_optimizer(settings.optimizer, settings.momentum)
    batch_size, settings = settings.batch_size, _scheduled(settings, data.rows, state)
    if settings.streaming and state.follows_fit and objective.holds_shares():
        state.algorithm = {}  # Chains that are stuck in other shares would push on.
        settings = replace(settings, pace=HOLDING_PACE if settings.may_slow_down else 1)
    state.follows_fit |= not settings.streaming
    updates = _start(objective, data, settings, state)
    measure, parameters = updates.measure(), objective.parameters
    untrained = partial(objective.untrained_error, data, state.seed)
    first_error = None if settings.streaming else updates.on_threads(untrained)
    monitor = Monitor(name, settings, first_error, verbose)
    watcher = watcher or Watcher()

    # What is judged and kept: the parameters, or their running average.
    result = copy_arrays(parameters) if settings.averaging else parameters
    if settings.averaging and settings.streaming:
        assign(parameters, state.iterate)

    if settings.n_members and settings.early_stopping:
        monitor.judge(result, measure(result))  # The direct term may be best alone.
        if not state.n_updates:
            objective.leave_start()
    n_halvings = MAX_RATE_HALVINGS * (settings.may_slow_down and not settings.streaming)
    with np.errstate(all="ignore"):  # The monitor reports an overflow, and its cause.
        for _ in progress(range(settings.n_iter), "Fitting", verbose):
            watcher.begin_epoch()
            before = copy_arrays(result) if n_halvings else {}
            n_before = state.n_updates
            while True:
                rate = {"learning_rate": float(settings.rates(n_before, 1)[0])}
                _epoch(updates, parameters, result)
                if not n_halvings:
                    monitor.refuse_overflow(result)
                is_finite = not (n_halvings and overflowed(result))
                entries = measure(result) if is_finite else {}
                statistics = objective.statistics()
                if not n_halvings or (is_finite and not monitor.has_diverged(entries)):
                    break
                # Once more from where it began, with new chains and half the rate.
                settings = replace(settings, learning_rate=settings.learning_rate / 2)
                state.n_updates = state.optimizer_start = n_before
                state.algorithm, state.optimizer, n_halvings = {}, {}, n_halvings - 1
                assign(parameters, before)
                assign(result, before)
                updates = _start(objective, data, settings, state)
            is_done = monitor.record(result, entries | rate | statistics)
            if watcher.end_epoch(result, monitor.history) or is_done:
                break
    monitor.warn_if_failed()
    if settings.n_members and monitor.best_parameters and not watcher.has_stopped:
        _learn_held_out(objective, data, settings, state, monitor)

    if not settings.streaming:  # A stream of single batches could not learn without it.
        state.clear_momentum(settings.optimizer)
    state.algorithm = objective.state
    state.iterate = copy_arrays(parameters) if settings.averaging else {}
    assign(parameters, monitor.best_parameters or result)
    before = copy_arrays({k: parameters[k] for k in objective.bias_names})
    n_presented = 0 if settings.streaming else monitor.n_epochs * len(data.rows)
    objective.finish(data, n_presented)
    for key in before.keys() & state.iterate.keys():  # Training goes on from there.
        state.iterate[key] += parameters[key] - before[key]
    return monitor.history, replace(settings, batch_size=batch_size)


def _learn_held_out(
    objective: Objective,
    data: Dataset,
    settings: Settings,
    state: TrainingState,
    monitor: Monitor,
) -> None:
    """Take a committee's best parameters on, with all the rows and a falling rate.

    The fewer its members, the less it has had from the held-out rows so far.
    """
    if not (n_iter := monitor.best_epoch // settings.n_members):
        return
    assign(parameters := objective.parameters, monitor.best_parameters or {})
    objective.use_held_out()
    settings = _scheduled(
        replace(settings, n_iter=n_iter, averaging=0.0), data.rows, state
    )
    updates = Updates(objective, cast(Data, data), settings, state)
    with np.errstate(all="ignore"):
        for _ in range(n_iter):
            _epoch(updates, parameters, parameters)
    if not overflowed(parameters):
        monitor.best_parameters = parameters


def _start(
    objective: Objective, data: Dataset, settings: Settings, state: TrainingState
) -> Updates | Rounds:
    if not isinstance(data, Data):  # Each worker starts a replica, and runs `Updates`.
        return Rounds(objective, data, settings, state)
    objective.start(data, settings.n_chains, state.algorithm)
    return Updates(objective, data, settings, state)


def _epoch(
    updates: Updates | Rounds, parameters: dict[str, Array], average: dict[str, Array]
) -> None:
    """Make an epoch's updates, and keep the running `average` if there is one."""
    settings, state = updates.settings, updates.state
    for _ in range(settings.n_passes):
        for n_new in updates.epoch():
            if settings.averaging:
                n_done = state.n_updates - settings.first_update
                share = n_new / max(settings.averaging * n_done, n_new)
                for key, x in parameters.items():
                    average[key] += share * (x - average[key])


def _scheduled(settings: Settings, rows: Rows, state: TrainingState) -> Settings:
    """`settings`, with what depends on the fits that came before."""
    streaming = settings.streaming
    size = min(settings.batch_size, len(rows) + (state.n_rows if streaming else 0))
    return replace(
        settings,
        batch_size=size,
        n_chains=settings.batch_size,
        first_update=0 if streaming else state.n_updates,
        horizon=None if streaming else settings.n_iter * math.ceil(len(rows) / size),
        chunk_weight=state.weigh_chunk(rows, streaming),
    )
