"""An epoch on a Dask cluster: rounds of local updates, each followed by an average.

A task gets its replica from the client and gives a new one back, so a worker holds
nothing that Dask cannot compute again. Losing one costs time and changes no result.
Only sums, parameters and hidden states come back.
"""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from skrbm._arrays import Array, assign
from skrbm._objectives.base import Measure
from skrbm._objectives.likelihood import Likelihood
from skrbm._random import Stream
from skrbm._rows import Data, Dataset, Result
from skrbm._training.settings import Settings
from skrbm._training.state import TrainingState
from skrbm._training.updates import Updates

#: Updates between two averages. In longer rounds the replicas drift apart at a high
#: learning rate, and their average is a poor model.
ROUND_UPDATES = 128


class Shard(NamedTuple):
    """One worker's rows, which stay with it."""

    values: Array  # `data` reads them; here the scheduler can see their size
    data: Data


@dataclass(frozen=True)
class Cluster(Dataset):
    """Rows on the workers. Here `rows` has one entry a shard."""

    client: Any
    shards: list[Any]  # futures
    weights: tuple[float, ...]  # of the shards, before any rows were held out

    @property
    def n_shards(self) -> int:
        return len(self.shards)

    def shares(self) -> np.ndarray:
        return self.rows.weights / self.rows.weights.sum()

    def submit(self, function: Any, *args: Any) -> Any:
        return self.client.submit(function, *args, pure=False)

    def map(self, function: Callable[[Data], Result]) -> list[Result]:
        return self.client.gather([self.submit(_on, s, function) for s in self.shards])

    def first(self, function: Callable[[Data], Result]) -> Result:
        return self.submit(_on, self.shards[0], function).result()

    def hold_out(self, fraction: float) -> Self:
        shards = [self.submit(_hold_out, shard, fraction) for shard in self.shards]
        return replace(self, rows=self.rows.split(fraction)[0], shards=shards)

    def column_sums(self) -> tuple[np.ndarray, np.ndarray]:
        means = np.average(self.map(_column_means), axis=0, weights=self.weights)
        return means[0] * len(self.rows), means[1] * len(self.rows)


@dataclass
class Replica:
    """One worker's model, with its own chains and optimizer state."""

    objective: Likelihood
    optimizer: dict[str, dict[str, Array]]


class Rounds:
    """`Updates` on a cluster, where each replica learns its part of every batch.

    The `objective` is a `Likelihood`, and holds the replicas' average.
    """

    def __init__(
        self, objective: Any, data: Any, settings: Settings, state: TrainingState
    ) -> None:
        self.objective, self.data, self.settings = objective, data, settings
        self.state, self.stream = state, state.spawn()
        first = partial(
            _first_replica, objective, state, settings.n_chains // data.n_shards
        )
        streams = [objective.stream.spawn() for _ in data.shards]
        tasks = zip(data.shards, (partial(first, s) for s in streams), strict=True)
        self._collect([data.submit(_on, *task) for task in tasks])
        assign(objective.parameters, self.replicas[0].objective.parameters)

    def on_threads(self, task: Callable[[], Any]) -> Any:
        return task()

    def measure(self) -> Measure:
        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            own = partial(_measure, self.objective, parameters, self.state.seed)
            found, weights = self.data.map(own), self.data.weights
            return {
                name: float(np.average([one[name] for one in found], weights=weights))
                for name in found[0]
            }

        return measure

    def epoch(self) -> Iterator[int]:
        data, whole = self.data, self.settings.batch_size
        n_batches = math.ceil(len(data.rows) / whole)
        size = max(whole // data.n_shards, 1)
        orders = [
            data.submit(_draw, shard, n_batches * size, self.stream.next_key())
            for shard in data.shards
        ]
        done = 0
        while done < n_batches:
            # Equal rounds, so that an epoch does not end with a tiny one.
            left = n_batches - done
            n = math.ceil(left / math.ceil(left / ROUND_UPDATES))
            self._round(orders, slice(done * size, (done + n) * size), size)
            self.state.n_updates += n
            done += n
            yield n
        self.state.n_rows += len(data.rows)

    def _round(self, orders: list[Any], span: slice, batch_size: int) -> None:
        data, whole, futures = self.data, self.settings, []
        rate = whole.optimizer._shared_rate(whole.learning_rate, data.n_shards)
        settings = replace(whole, batch_size=batch_size, learning_rate=rate)
        for replica, *own in zip(self.replicas, data.shards, orders, strict=True):
            assign(replica.objective.parameters, self.objective.parameters)
            state = replace(self.state, optimizer=replica.optimizer, counter=0)
            state.seed = self.stream.spawn().seed
            state.algorithm, state.iterate = {}, {}  # They need not travel.
            work = _Round(replica.objective, settings, state, span)
            futures.append(data.submit(work.run, *own))
        self._collect(futures)
        shares = data.shares().tolist()
        for name, x in self.objective.parameters.items():
            each = (replica.objective.parameters[name] for replica in self.replicas)
            x[...] = sum(share * y for share, y in zip(shares, each, strict=True))

    def _collect(self, futures: list[Any]) -> None:
        """Take the new replicas. The fitted model goes on from the first one."""
        # Copied, because arrays can arrive read-only.
        self.replicas: list[Replica] = copy.deepcopy(self.data.client.gather(futures))
        first = self.replicas[0]
        self.objective.state = first.objective.state
        self.state.optimizer = first.optimizer
        self.objective.model.layers[-1].means = first.objective.model.layers[-1].means


# On the workers. A task leaves its arguments alone, since Dask may run it again.


@dataclass
class _Round:
    """What one replica is to do until the next average."""

    objective: Likelihood
    settings: Settings
    state: TrainingState
    span: slice

    def run(self, shard: Shard, order: np.ndarray) -> Replica:
        own = copy.deepcopy(self)
        updates = Updates(own.objective, shard.data, own.settings, own.state)
        with np.errstate(all="ignore"):  # The client's monitor reports an overflow.
            list(updates.learn(order[self.span]))
        return Replica(own.objective, own.state.optimizer)


def _on(shard: Shard, function: Callable[[Data], Result]) -> Result:
    with np.errstate(all="ignore"):
        return copy.deepcopy(function)(shard.data)


def _hold_out(shard: Shard, fraction: float) -> Shard:
    return Shard(shard.values, shard.data.hold_out(fraction))


def _column_means(data: Data) -> np.ndarray:
    return np.array(data.column_sums()) / len(data.rows)


def _first_replica(
    objective: Likelihood,
    state: TrainingState,
    n_chains: int,
    stream: Stream,
    data: Data,
) -> Replica:
    objective.stream = stream
    objective.start(data, n_chains, state.algorithm)
    return Replica(objective, state.optimizer)


def _measure(
    objective: Likelihood, parameters: dict[str, Array], seed: int, data: Data
) -> dict[str, float]:
    return objective.measure(data, seed)(parameters)


def _draw(shard: Shard, n_rows: int, seed: int) -> np.ndarray:
    return shard.data.rows.draw(n_rows, np.random.default_rng(seed))
