"""Dealing the rows of a Dask array to the workers.

Each worker gets a random share of every block. With whole blocks, data sorted by class
would pull the workers' models apart between two averages.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from skrbm._arrays import Array
from skrbm._columns.reading import as_array
from skrbm._dask import weights_for, whole_rows
from skrbm._random import Stream

#: Some rows, and their weights if there are any.
Portion = tuple[Array, np.ndarray | None]
#: Fewer workers are used where each would get fewer rows than this.
MIN_SHARD_ROWS = 100


def current_client() -> Any:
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


def distribute(
    client: Any, X: Any, sample_weight: Any, most: float, stream: Stream, load: Any
) -> list[Any]:
    """A future of ``load(its portions)`` for each worker, or for the first `most`."""
    X = whole_rows(X)
    if math.isnan(X.shape[0]):
        X = X.copy().compute_chunk_sizes()
    if not (workers := sorted(client.nthreads())):
        raise ValueError(
            "The Dask cluster has no workers. Start some, and call "
            "client.wait_for_workers(n) before fitting."
        )
    workers = workers[: int(min(max(X.shape[0] // MIN_SHARD_ROWS, 1), most))]
    portions = _deal(X, sample_weight, len(workers), stream)
    # All in one graph, so that each block is read once.
    futures = client.compute([x for shard in portions for x in shard])
    n = len(portions[0])
    options = {"allow_other_workers": True, "pure": False}
    return [
        client.submit(load, futures[i * n : (i + 1) * n], workers=[worker], **options)
        for i, worker in enumerate(workers)
    ]


def _deal(X: Any, sample_weight: Any, n_shards: int, stream: Stream) -> list[list[Any]]:
    """For each shard, its delayed `Portion` from every block of `X`."""
    import dask

    blocks = X.to_delayed()[:, 0]
    weights = [None] * len(blocks)
    if sample_weight is not None:
        weights = weights_for(X, sample_weight).to_delayed()
    starts = np.cumsum([0, *X.chunks[0][:-1]]).tolist()
    task = dask.delayed(_deal_block, nout=n_shards)
    portions = [
        task(block, weight, start, n_shards, stream.next_key())
        for block, weight, start in zip(blocks, weights, starts, strict=True)
    ]
    return [list(shard) for shard in zip(*portions, strict=True)]


def _deal_block(
    block: Array, weights: np.ndarray | None, start: int, n_shards: int, seed: int
) -> list[Portion]:
    block = block.tocsr() if sparse.issparse(block) else as_array(block)
    # Counting on from `start` keeps the shards within one row of each other.
    owners = (
        start + np.random.default_rng(seed).permutation(block.shape[0])
    ) % n_shards
    rows = (np.flatnonzero(owners == shard) for shard in range(n_shards))
    return [(block[r], None if weights is None else weights[r]) for r in rows]


def join(portions: list[Portion]) -> Portion:
    """One shard's portions as one."""
    blocks, weights = zip(*portions, strict=True)
    stack = sparse.vstack if sparse.issparse(blocks[0]) else np.concat
    return stack(blocks), None if weights[0] is None else np.concat(weights)
