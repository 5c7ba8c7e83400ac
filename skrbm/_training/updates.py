"""An epoch on one machine: the rows in a new order, a run of batches at a time."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from skrbm._abandon import stop_if_abandoned
from skrbm._arrays import Array, on_one_thread
from skrbm._backends.captured import CapturedLearner
from skrbm._backends.fused import FusedLearner
from skrbm._objectives.base import Measure, Objective
from skrbm._objectives.learner import Learner
from skrbm._rows import Data
from skrbm._training.settings import Settings
from skrbm._training.state import TrainingState

#: A learner gets batches in runs of at most this many.
RUN_BATCHES = 64
#: The same under whitening, which measures the hidden means only between runs.
WHITENED_RUN_BATCHES = 16


def _fastest(learner: Learner, batch: Array) -> Learner:
    """`learner`, or one that takes the same steps faster on such batches."""
    for tuned in (FusedLearner, CapturedLearner):
        if tuned.suits(learner, batch):
            return tuned(**vars(learner))
    return learner


class Updates:
    """Feeds batches and their rates to a learner, and counts them in the state."""

    def __init__(
        self, objective: Objective, data: Data, settings: Settings, state: TrainingState
    ) -> None:
        self.data, self.settings, self.state = data, settings, state
        self.stream = state.spawn()
        self._choose_learner(objective)

    def _choose_learner(self, objective: Objective) -> None:
        data, settings, state = self.data, self.settings, self.state
        objective.l1_penalty = settings.l1_penalty_at(state.n_updates)
        batch = data.states(np.resize(data.rows.indices, settings.batch_size))
        plain = Learner(
            objective,
            settings.optimizer,
            settings.momentum,
            settings.weight_decay,
            state.optimizer,
            settings.chunk_weight / settings.n_passes,
        )
        self.learner = _fastest(plain, batch)
        affordable = max(self.learner.run_elements // math.prod(batch.shape), 1)
        most = WHITENED_RUN_BATCHES if settings.whitening else RUN_BATCHES
        self.run_size = settings.batch_size * min(affordable, most)

    def measure(self) -> Measure:
        measure = self.learner.objective.measure(self.data, self.state.seed)
        return lambda parameters: self.on_threads(partial(measure, parameters))

    def on_threads(self, task: Callable[[], Any]) -> Any:
        """A task with the updates' threads. BLAS's spin for 0.1 s once woken."""
        if self.learner.shares_products(self.settings.batch_size):
            return task()
        return on_one_thread(self.data.like, task)

    def epoch(self) -> Iterator[int]:
        """One pass over the rows. After each run it yields the number of updates."""
        rows = self.data.rows
        return self.learn(rows.draw(len(rows), self.stream.generator()))

    def learn(self, order: np.ndarray) -> Iterator[int]:
        """The same for the rows at these indices."""
        n_whole = len(order) - len(order) % self.settings.batch_size
        for start in range(0, n_whole, size := self.run_size):
            yield self._run(order[start : min(start + size, n_whole)])
        if n_whole < len(order):
            yield self._run(order[n_whole:])

    def _run(self, indices: np.ndarray) -> int:
        """Learn from some whole batches, or from one short one."""
        settings, state = self.settings, self.state
        if self.learner.objective.l1_penalty != settings.l1_penalty_at(state.n_updates):
            self._choose_learner(self.learner.objective)
        n_batches = max(len(indices) // settings.batch_size, 1)
        # A short batch takes a short step, so that every row has the same say.
        share = min(len(indices) / settings.batch_size, 1)
        rates = settings.rates(state.n_updates, n_batches) * share
        numbers = state.n_updates - state.optimizer_start + np.arange(n_batches)
        rates = settings.optimizer._corrected(rates, numbers + 1)
        self.on_threads(partial(self._update, indices, rates))
        state.n_updates += n_batches
        state.n_rows += len(indices)
        return n_batches

    def _update(self, indices: np.ndarray, rates: np.ndarray) -> None:
        stop_if_abandoned()
        states = self.data.states(indices)
        self.learner.objective.survey(states, self.stream)
        self.learner.run(states, rates, self.stream)
        self.learner.objective.constrain()
