"""From the user's X to the rows that a fit trains on, here or on a Dask cluster."""

import copy
import math
import threading
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from skrbm._arrays import Array, float_like
from skrbm._columns import novelty
from skrbm._columns.table import TableCodec
from skrbm._compat import without_callbacks
from skrbm._dask import is_dask
from skrbm._estimators.base import Estimator
from skrbm._estimators.checks import host_weights, refuse_single_precision_device
from skrbm._estimators.reading import TABLE_ATTRIBUTES
from skrbm._random import Stream
from skrbm._rows import Data, Dataset, Rows
from skrbm._training import shards
from skrbm._training.cluster import Cluster, Shard

# The handler of warnings is the whole process's, and workers may be its threads.
_LISTENING = threading.Lock()


def sparse_data(x: sparse.csr_array, rows: Rows, dtype: str) -> Data:
    """These `rows` of `x`, whose states are its own sparse rows."""
    return Data(rows, x.shape[1], float_like(x), x.astype(dtype).__getitem__)


def read_data(
    estimator: Estimator, X: Any, sample_weight: Any, resuming: bool, streaming: bool
) -> Dataset:
    """The training rows of X, here or on a cluster, after learning its columns."""
    if is_dask(X) and estimator._takes_dask:
        return _on_cluster(estimator, X, sample_weight, resuming, streaming)
    values = estimator._read(
        X, not resuming, sample_weight, method_of(resuming, streaming)
    )
    return local_data(estimator, values, sample_weight, resuming, streaming, warns=True)


def method_of(resuming: bool, streaming: bool) -> str:
    """Once the columns are learnt, both ways to go on read their rows alike."""
    return "partial_fit" if streaming and not resuming else "fit"


def local_data(
    estimator: Estimator,
    values: Array,
    sample_weight: Any,
    resuming: bool,
    streaming: bool,
    codes: np.ndarray | None = None,
    warns: bool = False,
) -> Data:
    """The rest of `read_data`, given the values and any labels' `codes`.

    An estimator that gives the columns' own distribution `warns` of clipped cells.
    """
    refuse_single_precision_device(values)
    weights = host_weights(sample_weight, values.shape[0])
    rows = Rows.of(values, weights, codes, estimator._codec.coarsen)
    if resuming:
        _warn_of_later_rows(estimator._codec, values, rows)
    # A stream's later rows might tell copies apart.
    if not (resuming or streaming) and (copies := estimator._find_copies(values, rows)):
        estimator._share_units(copies)
    if not estimator._codec.has_reals:
        return estimator._data(values, rows)
    moments, limits = estimator._codec.survey(values, rows)
    if warns:
        novelty.warn_of_clipping(estimator._codec, limits)
    _rescale(estimator, moments, resuming, streaming)
    return estimator._codec.fenced(estimator._data(values, rows), limits)


def _warn_of_later_rows(codec: Any, values: Array, rows: Rows) -> None:
    """Say so if they do not suit the bins, or the copies, that the first rows set."""
    if codec.has_bins:
        codec.warn_beyond_bins(values, rows)
    if codec.shared:
        codec.shared.warn_if_parted(values, rows)


def _rescale(
    estimator: Estimator, moments: np.ndarray, resuming: bool, streaming: bool
) -> None:
    """Add some rows to the real columns' scales. A fitted model stays the same."""
    old = estimator._codec
    if resuming and not streaming:
        # A warm start keeps its scales while they will do, and a stack's layers always.
        is_far = novelty.warn_of_other_scales(old, moments)
        if not is_far or not hasattr(estimator, "_arrays"):
            return
    estimator._codec = codec = old.scaled(moments)
    if not resuming:
        return
    fitted = estimator._model(estimator._arrays["visible_bias"], copy=True)
    if iterate := estimator._state.iterate:
        last = codec.carry_over(fitted.with_arrays(copy.deepcopy(iterate)), old)
        estimator._state = replace(estimator._state, iterate=last.parameters())
    estimator._arrays = codec.carry_over(fitted, old).arrays()


# The same on a Dask cluster, where each step that reads rows is a task


def _on_cluster(
    estimator: Estimator, X: Any, sample_weight: Any, resuming: bool, streaming: bool
) -> Cluster:
    client, size = shards.current_client(), estimator.batch_size

    def each(function: Any, *args: Any) -> list[Any]:
        return [client.submit(function, one, *args, pure=False) for one in loaded]

    # Tasks get copies, so that one that runs again sees what it saw the first time.
    method = method_of(resuming, streaming)
    load = partial(_load, without_callbacks(estimator), not resuming, method)
    most, stream = math.inf if size == "auto" else size, Stream(estimator._seed).spawn()
    loaded = shards.distribute(client, X, sample_weight, most, stream, load)
    reports = client.gather(each(_report))
    columns, likes, counts, weights, said = zip(*reports, strict=True)
    for warning in next(filter(None, said), []):
        warnings.warn(warning, stacklevel=2)
    for name in ("visible_types", "categories"):
        if len({joblib.hash(own.get(f"{name}_")) for own in columns}) > 1:
            raise ValueError(
                f"The workers found different {name} in their shares of X, as "
                f"happens when a value is rare. Pass {name} explicitly."
            )
    if len({own.get("_has_spins") for own in columns}) > 1:
        raise ValueError(
            "Only some workers found spins of -1 and +1 in their shares of X, as "
            "happens when -1 is rare. Pass X > 0."
        )
    estimator.__dict__.update(columns[0])
    if not (resuming or streaming):
        found = client.gather(each(_copies, without_callbacks(estimator)))
        if copies := dict(sorted(set.intersection(*(set(x.items()) for x in found)))):
            estimator._share_units(copies)
    if estimator._codec.has_reals:
        for moments in client.gather(each(_moments, estimator._codec)):
            _rescale(estimator, moments, resuming, streaming)

    n, futures = len(loaded), each(_shard, without_callbacks(estimator))
    rows = Rows(np.arange(n), np.array(counts), np.array(weights), np.zeros(n, bool))
    return Cluster(rows, estimator._codec.n_units, likes[0], client, futures, weights)


def _load(
    estimator: Estimator, reset: bool, method: str, portions: list[shards.Portion]
) -> tuple[Any, ...]:
    (X, sample_weight), own = shards.join(portions), copy.copy(estimator)
    with _LISTENING, warnings.catch_warnings(record=True, action="always") as caught:
        values = own._read(X, reset, sample_weight, method)
        weights = host_weights(sample_weight, values.shape[0])
        rows = Rows.of(values, weights, None, own._codec.coarsen)
        if not reset:
            _warn_of_later_rows(own._codec, values, rows)
    columns = {k: x for k, x in vars(own).items() if k in TABLE_ATTRIBUTES and reset}
    said = [record.message for record in caught]
    return values, rows, columns, said


def _report(loaded: tuple[Any, ...]) -> tuple[Any, ...]:
    """What a worker found in its rows, which stay with it."""
    values, rows, columns, said = loaded
    return columns, float_like(values), len(rows), rows.weights.sum(), said


def _copies(loaded: tuple[Any, ...], estimator: Estimator) -> dict[int, int]:
    return estimator._find_copies(*loaded[:2])


def _moments(loaded: tuple[Any, ...], codec: TableCodec) -> np.ndarray:
    return codec.survey(*loaded[:2])[0]


def _shard(loaded: tuple[Any, ...], estimator: Estimator) -> Shard:
    codec, data = estimator._codec, estimator._data(*loaded[:2])
    if codec.has_reals:
        data = codec.fenced(data, codec.survey(*loaded[:2])[1])
    return Shard(loaded[0], data)
