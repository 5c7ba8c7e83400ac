"""The training loop."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skrbm._arrays import Array, as_like
from skrbm._objectives.base import Objective
from skrbm._progress import progress
from skrbm._random import Stream
from skrbm._training.captured import CapturedLearner
from skrbm._training.fused import FusedLearner
from skrbm._training.learner import Learner
from skrbm._training.monitor import Monitor, copy_arrays
from skrbm._training.rows import Rows, States
from skrbm._training.settings import Settings
from skrbm.optimizers._schedules import SCHEDULES

#: A learner gets batches in runs of at most this many.
RUN_BATCHES = 64


@dataclass
class Checkpoint:
    """All but the parameters that is needed to go on as if there had been no break.

    A fitted model stores ``vars(checkpoint)``, so the fields stay plain.
    """

    seed: int
    counter: int = 0
    n_updates: int = 0
    n_rows: int = 0
    memory_start: int = 0  # the updates that came before the optimizer's memory
    state: dict[str, Array] = field(default_factory=dict)  # the objective's
    memory: dict[str, Array] = field(default_factory=dict)  # the optimizer's
    iterate: dict[str, Array] = field(default_factory=dict)  # if the model is averaged

    @classmethod
    def restore(cls, stored: dict[str, Any], like: Array) -> "Checkpoint":
        """A checkpoint with arrays of its own, like `like`."""
        arrays: dict[str, Any] = {
            group: {k: as_like(x, like, copy=True) for k, x in stored[group].items()}
            for group in ("state", "memory", "iterate")
        }
        return cls(**(stored | arrays))

    def keep_memory(self, names: tuple[str, ...]) -> None:
        """Drop the arrays that another optimizer left."""
        self.memory = {k: x for k, x in self.memory.items() if k.split("/")[0] in names}
        if not self.memory:
            self.memory_start = self.n_updates

    def spawn(self) -> Stream:
        """A stream that this checkpoint has not given before."""
        self.counter += 1
        return Stream(self.seed, self.counter - 1).spawn()


def _fastest(learner: Learner, batch: Array) -> Learner:
    """`learner`, or one that takes the same steps faster on such batches."""
    for tuned in (FusedLearner, CapturedLearner):
        if tuned.suits(learner, batch):
            return tuned(**vars(learner))
    return learner


class Trainer:
    """Moves an objective's parameters and advances the checkpoint, both in place."""

    def __init__(
        self,
        objective: Objective,
        states: States,
        rows: Rows,
        settings: Settings,
        checkpoint: Checkpoint,
    ) -> None:
        self.objective = objective
        self.states = states
        self.rows = rows
        self.settings = settings
        self.checkpoint = checkpoint
        self.stream = checkpoint.spawn()
        checkpoint.keep_memory(settings.optimizer._memory_names(settings.momentum))

        n_rows_known = len(rows) + (checkpoint.n_rows if settings.streaming else 0)
        self.batch_size = min(settings.batch_size, n_rows_known)
        n_batches = math.ceil(len(rows) / self.batch_size)
        self.horizon = None if settings.streaming else settings.n_iter * n_batches
        self.first_update = 0 if settings.streaming else checkpoint.n_updates

        self._prepare()

        #: The parameters to judge and to keep: the objective's, or their average.
        self.result = objective.parameters
        if settings.averaging:
            self.result = copy_arrays(objective.parameters)
            if settings.streaming:
                _assign(objective.parameters, checkpoint.iterate)

    def _prepare(self) -> None:
        """Choose the learner, and how many rows it gets at a time."""
        batch = self.states(np.resize(self.rows.indices, self.batch_size))
        plain = Learner(
            self.objective,
            self.settings.optimizer,
            self.settings.momentum,
            self.settings.weight_decay,
            self.checkpoint.memory,
            self.settings.chunk_weight / self.settings.n_passes,
        )
        self.learner = _fastest(plain, batch)
        affordable = max(self.learner.run_elements // math.prod(batch.shape), 1)
        self.run_size = self.batch_size * min(affordable, RUN_BATCHES)

    def fit(self, monitor: Monitor) -> None:
        """Run the epochs, and leave the fitted values in the objective's arrays."""
        epochs = range(self.settings.n_iter)
        # The monitor reports an overflow, and names its cause.
        with np.errstate(all="ignore"):
            for _ in progress(epochs, "Fitting", monitor.verbose):
                entries = {"learning_rate": float(self._rates(1)[0])}
                for _ in range(self.settings.n_passes):
                    self.epoch()
                if monitor.record(self.result, entries | self.objective.measures()):
                    break
        parameters, averaged = self.objective.parameters, self.settings.averaging
        self.checkpoint.state = self.objective.state
        self.checkpoint.iterate = copy_arrays(parameters) if averaged else {}
        _assign(parameters, monitor.best_parameters or self.result)

    def epoch(self) -> None:
        """One pass over the rows, in a new order."""
        self.learn(self.rows.draw(len(self.rows), self.stream.generator()))

    def learn(self, order: np.ndarray) -> None:
        """Learn from the rows at these indices, a run of batches at a time."""
        n_whole = len(order) - len(order) % self.batch_size
        for start in range(0, n_whole, self.run_size):
            self.run(order[start : min(start + self.run_size, n_whole)])
        if n_whole < len(order):
            self.run(order[n_whole:])

    def run(self, indices: np.ndarray) -> None:
        """Learn from some whole batches, or from one short one."""
        checkpoint, n_batches = self.checkpoint, max(len(indices) // self.batch_size, 1)
        # A short batch takes a short step, so that every row has the same say.
        rates = self._rates(n_batches) * min(len(indices) / self.batch_size, 1)
        numbers = checkpoint.n_updates - checkpoint.memory_start + np.arange(n_batches)
        rates = self.settings.optimizer._corrected(rates, numbers + 1)
        self.learner.run(self.states(indices), rates, self.stream)
        self.objective.constrain()
        self._advance(n_batches, len(indices))

    def _advance(self, n_batches: int, n_rows: int) -> None:
        """Count the updates that were just taken, and average them in."""
        checkpoint = self.checkpoint
        checkpoint.n_updates += n_batches
        checkpoint.n_rows += n_rows

        if self.settings.averaging:
            window = self.settings.averaging * (
                checkpoint.n_updates - self.first_update
            )
            share = n_batches / max(window, n_batches)
            for name, x in self.objective.parameters.items():
                self.result[name] += share * (x - self.result[name])

    def _rates(self, n_batches: int) -> np.ndarray:
        done = self.checkpoint.n_updates - self.first_update + np.arange(n_batches)
        schedule = SCHEDULES[self.settings.schedule]
        return self.settings.learning_rate * schedule(done, self.horizon)


def _assign(targets: dict[str, Array], values: dict[str, Array]) -> None:
    for name, value in values.items():
        targets[name][...] = value
