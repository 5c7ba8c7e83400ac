"""The training loop on a Dask cluster: rounds of local updates, then an average.

A task gets its replica from the client and gives a new one back, so a worker holds
nothing that Dask cannot compute again. Losing one costs time and changes no result.
"""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from skrbm._arrays import Array
from skrbm._objectives.base import Objective
from skrbm._training.loop import Checkpoint, Trainer
from skrbm._training.rows import Rows, States
from skrbm._training.settings import Settings

#: Updates between two averages. In longer rounds the replicas drift apart at a high
#: learning rate, and their average is a poor model.
ROUND_UPDATES = 32


class Shard(NamedTuple):
    """One worker's rows, which stay with it."""

    values: Array  # `states` reads them; here the scheduler can see their size
    states: States
    rows: Rows
    validation: Rows | None


@dataclass
class Replica:
    """One worker's model, with its own chains and its optimizer's memory."""

    objective: Objective
    memory: dict[str, Array]


class ClusterTrainer(Trainer):
    """Keeps the average of the replicas, each of which learns part of every batch.

    `rows` has one entry a shard, and `shards` are futures.
    """

    def __init__(
        self,
        client: Any,
        replicas: list[Replica],
        shards: list[Any],
        rows: Rows,
        settings: Settings,
        checkpoint: Checkpoint,
    ) -> None:
        self.client = client
        self.replicas = replicas
        self.shards = shards
        objective = replicas[0].objective
        super().__init__(objective, _no_states, rows, settings, checkpoint)

    def _prepare(self) -> None:
        """The learners are on the workers."""

    def epoch(self) -> None:
        n_batches = math.ceil(len(self.rows) / self.batch_size)
        size = max(self.batch_size // len(self.shards), 1)
        orders = [
            self._submit(_draw, shard, n_batches * size, self.stream.next_key())
            for shard in self.shards
        ]
        done, n_rows = 0, self.checkpoint.n_rows + len(self.rows)
        while done < n_batches:
            # Equal rounds, so that an epoch does not end with a tiny one.
            left = n_batches - done
            n = math.ceil(left / math.ceil(left / ROUND_UPDATES))
            self._round(orders, slice(done * size, (done + n) * size), size)
            self._advance(n, n * self.batch_size)
            done += n
        self.checkpoint.n_rows = n_rows

    def _round(self, orders: list[Any], span: slice, batch_size: int) -> None:
        # Stopping and averaging over time are done here, for all the replicas.
        whole = self.settings
        settings = replace(
            whole,
            batch_size=batch_size,
            learning_rate=whole.optimizer._shared_rate(
                whole.learning_rate, len(self.shards)
            ),
            early_stopping=False,
        )
        past, futures = self.checkpoint, []
        for replica, *data in zip(self.replicas, self.shards, orders, strict=True):
            for name, x in replica.objective.parameters.items():
                x[...] = self.objective.parameters[name]
            checkpoint = Checkpoint(
                self.stream.spawn().seed,
                n_updates=past.n_updates,
                n_rows=past.n_rows,
                memory_start=past.memory_start,
                memory=replica.memory,
            )
            schedule = self.first_update, self.horizon
            work = _Round(replica.objective, settings, checkpoint, span, *schedule)
            futures.append(self._submit(work.run, *data))
        # Copied, because arrays can arrive read-only.
        self.replicas = copy.deepcopy(self.client.gather(futures))

        shares = (self.rows.weights / self.rows.weights.sum()).tolist()
        for name, x in self.objective.parameters.items():
            own = (replica.objective.parameters[name] for replica in self.replicas)
            x[...] = sum(share * y for share, y in zip(shares, own, strict=True))
        # The fitted model goes on from the first replica's chains.
        self.objective.state = self.replicas[0].objective.state
        self.checkpoint.memory = self.replicas[0].memory

    def _submit(self, function: Any, *args: Any) -> Any:
        return self.client.submit(function, *args, pure=False)


@dataclass
class _Round:
    """What one replica is to do until the next average."""

    objective: Objective
    settings: Settings
    checkpoint: Checkpoint
    span: slice
    first_update: int
    horizon: int | None

    def run(self, shard: Shard, order: np.ndarray) -> Replica:
        # A task leaves its arguments alone, since Dask may run it again.
        objective, checkpoint = copy.deepcopy((self.objective, self.checkpoint))
        trainer = Trainer(
            objective, shard.states, shard.rows, self.settings, checkpoint
        )
        trainer.first_update, trainer.horizon = self.first_update, self.horizon
        with np.errstate(all="ignore"):  # The client's monitor reports an overflow.
            trainer.learn(order[self.span])
        return Replica(objective, checkpoint.memory)


def _draw(shard: Shard, n_rows: int, seed: int) -> np.ndarray:
    return shard.rows.draw(n_rows, np.random.default_rng(seed))


def _no_states(indices: np.ndarray) -> Array:
    raise AssertionError("The client holds no rows.")
