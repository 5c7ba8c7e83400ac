"""Fitting a density RBM to a Dask array.

The steps are those of `BaseDensityRBM._fit`. Each one that reads rows is a task on the
workers, and only sums, parameters and hidden states come back.
"""

import copy
import math
import warnings
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import joblib
import numpy as np

from skrbm._arrays import Array
from skrbm._dask import whole_rows
from skrbm._estimators.base import float_like, host_weights
from skrbm._estimators.rbm import draw_landmarks, running_means
from skrbm._machine import Machine
from skrbm._objectives.generative import Generative
from skrbm._random import Stream
from skrbm._training import shards as dealing
from skrbm._training.cluster import ClusterTrainer, Replica, Shard
from skrbm._training.loop import Checkpoint
from skrbm._training.memory import refuse_oversized
from skrbm._training.rows import Rows
from skrbm._training.settings import Settings
from skrbm.units._layer import Layer

if TYPE_CHECKING:
    from skrbm._estimators.density_base import BaseDensityRBM

#: Fewer workers are used where each would get fewer rows than this.
MIN_SHARD_ROWS = 100
#: An automatic batch is made large enough to give each worker this many rows.
MIN_WORKER_BATCH = 8
#: What a model learns of its columns from one shard must hold for all of them.
_AGREED = ("visible_types_", "categories_")


class _Report(NamedTuple):
    """What a worker found in its rows."""

    model: "BaseDensityRBM"
    like: Array
    n_rows: int
    weight: float
    warnings: list[Warning]


class _Loaded(NamedTuple):
    values: Array
    rows: Rows
    report: _Report


def fit_on_cluster(
    model: "BaseDensityRBM", X: Any, sample_weight: Any, resuming: bool, streaming: bool
) -> None:
    """Fit `model`, which has begun a fit, on the workers of the current client."""
    client = _client()

    def each(function: Any, futures: list[Any], *args: Any) -> list[Any]:
        return [client.submit(function, f, *args, pure=False) for f in futures]

    # Tasks get copies, so that one that runs again sees what it saw the first time.
    loaded = _distribute(client, copy.copy(model), X, sample_weight, not resuming)
    reports = client.gather(each(_report, loaded))
    _adopt(model, _agreed(reports))
    if streaming or not resuming:
        for one in loaded:
            _adopt(model, each(_learn_scales, [one], copy.copy(model))[0].result())

    like, n_shards = reports[0].like, len(reports)
    working = float_like(like, model.dtype)
    visible = Layer.of(model._visible_blocks(), working)
    counts, weights = zip(*((r.n_rows, r.weight) for r in reports), strict=True)
    rows = Rows(
        np.arange(n_shards),
        np.array(counts),
        np.array(weights),
        np.zeros(n_shards, bool),
    )
    reader = copy.copy(model)

    def stiffness() -> float:
        return float(np.mean(client.gather(each(_stiffness, loaded, reader))))

    settings, rows, _ = model._plan(rows, visible.size, streaming, stiffness)
    least = MIN_WORKER_BATCH if model.batch_size == "auto" else 1
    own = replace(settings, batch_size=max(settings.batch_size // n_shards, least))
    settings = replace(settings, batch_size=own.batch_size * n_shards)
    refuse_oversized(visible.size, model.n_components, MIN_WORKER_BATCH, working)
    shards = each(_shard, loaded, reader, settings.early_stopping)

    checkpoint = model._resume(working, resuming)
    stream = checkpoint.spawn()
    totals = np.array(client.gather(each(_means, shards, visible.size)))
    sums, n_gaps = np.average(totals, axis=0, weights=weights) * len(rows)
    means = running_means(visible, sums, len(rows) - n_gaps, checkpoint, working)
    first = None if resuming else model._first_parameters(visible, means, stream)
    start = _Start(
        reader, model._machine(working, first), means, n_gaps.any(), own, checkpoint
    )
    futures = [
        client.submit(start.replica, s, stream.spawn(), pure=False) for s in shards
    ]
    replicas = copy.deepcopy(client.gather(futures))
    objective = replicas[0].objective

    def measure(parameters: dict[str, Array]) -> dict[str, float]:
        current = copy.deepcopy(objective)
        for name, x in current.parameters.items():
            x[...] = parameters[name]
        found = client.gather(each(_measure, shards, reader, current, settings))
        return {
            name: float(np.average([one[name] for one in found], weights=weights))
            for name in found[0]
        }

    model._run(
        ClusterTrainer(client, replicas, shards, rows, settings, checkpoint), measure
    )
    landmarks = each(_landmarks, shards[:1], objective, stream)[0].result()
    landmarks = np.array(landmarks)
    if not streaming:
        model._rebalance(objective, landmarks, sums / len(rows), stream)
    model._finish(objective, landmarks, like)


def _client() -> Any:
    try:
        from distributed import get_client
    except ImportError as error:
        raise ImportError(
            "Fitting to a Dask array needs dask.distributed. Install skrbm[dask]."
        ) from error
    try:
        return get_client()
    except ValueError as error:
        raise ValueError(
            "X is a Dask array, but there is no cluster to fit it on. Start a "
            "dask.distributed.Client first, or pass X.compute()."
        ) from error


def _distribute(
    client: Any, model: "BaseDensityRBM", X: Any, sample_weight: Any, reset: bool
) -> list[Any]:
    """A future `_Loaded` for each worker that takes part."""
    X = whole_rows(X)
    if math.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if math.isnan(getattr(sample_weight, "size", 0)):
        sample_weight = sample_weight.copy().compute_chunk_sizes()
    workers = sorted(client.nthreads())
    if not workers:
        raise ValueError(
            "The Dask cluster has no workers. Start some, and call "
            "client.wait_for_workers(n) before fitting."
        )
    most = max(X.shape[0] // MIN_SHARD_ROWS, 1)
    if not isinstance(model.batch_size, str):
        most = min(most, model.batch_size)
    workers = workers[:most]
    hands = dealing.deal(X, sample_weight, len(workers), Stream(model._seed).spawn())
    # All in one graph, so that each block is read once.
    futures = client.compute([hand for shard in hands for hand in shard])
    n_blocks = len(hands[0])
    return [
        client.submit(
            _load,
            futures[i * n_blocks : (i + 1) * n_blocks],
            model,
            reset,
            workers=[worker],
            allow_other_workers=True,
            pure=False,
        )
        for i, worker in enumerate(workers)
    ]


def _agreed(reports: list[_Report]) -> "BaseDensityRBM":
    """The model with its columns learnt, after passing on the workers' warnings."""
    for warning in next((r.warnings for r in reports if r.warnings), []):
        warnings.warn(warning, stacklevel=2)
    for name in _AGREED:
        if len({joblib.hash(vars(r.model).get(name)) for r in reports}) > 1:
            raise ValueError(
                f"The workers found different {name[:-1]} in their shares of X, as "
                f"happens when a value is rare. Pass {name[:-1]} explicitly."
            )
    return reports[0].model


def _adopt(model: "BaseDensityRBM", other: "BaseDensityRBM") -> None:
    """Take what a worker's copy has learnt, and keep the user's own parameters."""
    parameters = model.get_params(deep=False)
    model.__dict__.update(vars(other) | parameters)


# On the workers


def _load(hands: list[dealing.Hand], model: "BaseDensityRBM", reset: bool) -> _Loaded:
    X, sample_weight = dealing.join(hands)
    model = copy.copy(model)
    with warnings.catch_warnings(record=True, action="always") as caught:
        values = model._read(X, reset, sample_weight)
    rows = Rows.of(values, host_weights(sample_weight, values.shape[0]))
    said: list[Any] = [record.message for record in caught]
    report = _Report(model, float_like(values), len(rows), rows.weights.sum(), said)
    return _Loaded(values, rows, report)


def _report(loaded: _Loaded) -> _Report:
    return loaded.report


def _learn_scales(loaded: _Loaded, model: "BaseDensityRBM") -> "BaseDensityRBM":
    model = copy.copy(model)
    model._learn_scales(loaded.values, loaded.rows)
    return model


def _stiffness(loaded: _Loaded, model: "BaseDensityRBM") -> float:
    shard = _shard(loaded, model, hold_out=False)
    return model._stiffness(shard.states, shard.rows)


def _shard(loaded: _Loaded, model: "BaseDensityRBM", hold_out: bool) -> Shard:
    values, rows, _ = loaded
    states = model._states(values, float_like(values, model.dtype))
    if hold_out:
        return Shard(values, states, *rows.split(model.validation_fraction))
    return Shard(values, states, rows, None)


def _means(shard: Shard, width: int) -> np.ndarray:
    """Each column's sum and count of gaps, a row."""
    return np.array(shard.rows.column_sums(shard.states, width)) / len(shard.rows)


@dataclass
class _Start:
    """Makes a shard's first replica."""

    model: "BaseDensityRBM"
    machine: Machine
    means: Array
    has_gaps: bool
    settings: Settings
    checkpoint: Checkpoint

    def replica(self, shard: Shard, stream: Stream) -> Replica:
        machine, checkpoint, stream = copy.deepcopy(
            (self.machine, self.checkpoint, stream)
        )
        objective = self.model._start(
            machine,
            shard.states,
            shard.rows,
            self.means,
            self.has_gaps,
            self.settings,
            checkpoint,
            stream,
        )
        return Replica(objective, checkpoint.memory)


def _measure(
    shard: Shard, model: "BaseDensityRBM", objective: Generative, settings: Settings
) -> dict[str, float]:
    _, states, rows, validation = shard
    measure = model._measure(objective, states, rows, validation, settings)
    with np.errstate(all="ignore"):
        return measure(objective.parameters)


def _landmarks(shard: Shard, objective: Generative, stream: Stream) -> Array:
    return draw_landmarks(objective, shard.states, shard.rows, copy.copy(stream))
