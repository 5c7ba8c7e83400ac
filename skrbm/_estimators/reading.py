"""From the user's X to values, and to the rows that a fit trains on."""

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
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import validate_data

from skrbm._arrays import Array, float_like, merge_duplicates, on_host, to_numpy
from skrbm._columns import novelty, spins
from skrbm._columns.bits import is_outside, value_range
from skrbm._columns.column import has_text
from skrbm._columns.frames import library_of, names_of
from skrbm._columns.kinds import BINNED, GAUSSIAN
from skrbm._columns.reading import Table, as_array, read_numbers, read_table
from skrbm._columns.table import TableCodec
from skrbm._compat import without_callbacks
from skrbm._dask import is_dask, refuse_dask
from skrbm._estimators.checks import host_weights, refuse_single_precision_device
from skrbm._random import Stream
from skrbm._rows import Data, Dataset, Rows
from skrbm._training import shards
from skrbm._training.cluster import Cluster, Shard

#: What an estimator learns of the columns of a matrix, and of a table.
MATRIX_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "_names", "_has_spins")
TABLE_ATTRIBUTES = (*MATRIX_ATTRIBUTES, "_codec", "visible_types_", "categories_")
# The handler of warnings is the whole process's, and workers may be its threads.
_LISTENING = threading.Lock()


def checked_table(estimator: Any, X: Any, reset: bool) -> Table:
    """X, with its columns' number and names compared to the estimator's, or set."""
    table = read_table(X)
    validate_data(estimator, table.X, skip_check_array=True, reset=reset)
    _check_names(estimator, table.X, reset)
    return table


def _check_names(estimator: Any, X: Any, reset: bool) -> None:
    """Of the names that scikit-learn passes over, such as years or items' numbers."""
    names = [*map(str, names_of(X))] if library_of(X) else []
    if reset:
        if names and not hasattr(estimator, "feature_names_in_"):
            estimator._names = names
        return
    fitted = [
        *getattr(estimator, "feature_names_in_", getattr(estimator, "_names", []))
    ]
    positions = [*map(str, range(len(fitted)))]
    if hasattr(estimator, "_names") and not names and fitted != positions:
        warnings.warn(
            f"X does not have valid feature names, but {type(estimator).__name__} was "
            "fitted with feature names",
            UserWarning,
            stacklevel=2,
        )
    # A frame that was made from an array has its positions, which are no names.
    are_text = hasattr(estimator, "feature_names_in_") or (
        bool(names) and isinstance(names_of(X)[0], str)
    )
    if not (names and fitted) or (are_text and positions in (names, fitted)):
        return
    for name, known in zip(names, fitted, strict=True):
        if name != known:
            cure = "Reorder" if sorted(names) == sorted(fitted) else "Reindex or rename"
            raise ValueError(
                "Feature names must be those of fit, in the same order, but X has the "
                f"column {name} where {known} was. {cure} the columns."
            )


def read_columns(
    estimator: Any, X: Any, reset: bool, sample_weight: Any = None, method: str = "fit"
) -> Array:
    """The values of a table. With `reset`, the estimator first gets a new codec."""
    table = checked_table(estimator, X, reset)
    choices: tuple[Any, Any, str] = estimator._column_choices()
    weights = host_weights(sample_weight, table.shape[0])
    if reset:
        # Neither bins nor a pair of numbers could follow a stream past its first rows.
        is_whole, finds_bits = method != "partial_fit", estimator._finds_bits
        if choices[2] == "auto":
            choices = *choices[:2], BINNED if is_whole else GAUSSIAN
        finds = estimator._finds_spins, finds_bits, finds_bits and is_whole
        codec = TableCodec.learn(table, *choices, weights, *finds)
        estimator._codec, estimator.visible_types_ = codec, codec.visible_types()
        estimator.categories_ = [
            None if c is None else np.array(c, dtype=object if has_text(c) else None)
            for c in codec.categories
        ]
    elif method == "fit":
        novelty.warn_of_other_choices(estimator._codec, table, choices)
    values = estimator._codec.values(table)
    novelty.refuse_other_times(estimator._codec, table)
    # In a first fit, the user's list of categories may leave some out on purpose.
    novelty.warn_of_unseen_categories(
        estimator._codec,
        table,
        values,
        np.flatnonzero(weights),
        "" if reset else method,
    )
    return values


def read_matrix(estimator: Any, X: Any, reset: bool) -> Array:
    """The values of a matrix of numbers, which is not copied."""
    refuse_dask(X)
    if library_of(X) == "pyarrow":  # NumPy would lose the nulls of a dictionary.
        return read_numbers(checked_table(estimator, X, reset))
    options = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}
    values = validate_data(estimator, as_array(X), reset=reset, **options)
    _check_names(estimator, X, reset)
    is_numeric = not on_host(values) or values.dtype.kind in "biuf"
    return values if is_numeric else read_numbers(X)


def read_entries(estimator: Any, X: Any, reset: bool) -> sparse.csr_array:
    """A new matrix of floats with one entry for each cell that is not zero."""
    values = read_matrix(estimator, X, reset)
    values = merge_duplicates(values) if sparse.issparse(values) else to_numpy(values)
    x = sparse.csr_array(values, dtype=float_like(values).dtype, copy=True)
    assert_all_finite(x.data, allow_nan=True, input_name="X")
    x.eliminate_zeros()
    return x


def sparse_data(x: sparse.csr_array, rows: Rows, dtype: str) -> Data:
    """These `rows` of `x`, whose states are its own sparse rows."""
    return Data(rows, x.shape[1], float_like(x), x.astype(dtype).__getitem__)


def read_bits(
    estimator: Any, X: Any, reset: bool, sample_weight: Any = None, method: str = "fit"
) -> Array:
    """`read_columns`, for an estimator that takes nothing but bits or spins."""
    return check_bits(estimator, read_matrix(estimator, X, reset), reset)


def check_bits(estimator: Any, values: Array, reset: bool = False) -> Array:
    """`values`, after a warning if some will be clipped. A `reset` looks for spins."""
    low, high = value_range(values)
    if math.isinf(high - low):
        assert_all_finite(np.array([low, high]), input_name="X")
    every = list(range(values.shape[1]))
    table = Table(values, values.shape, every, values)
    are_spins = low == -1 and spins.are_spins(table, every)
    if reset and are_spins:
        estimator._has_spins = True
    if estimator._has_spins:
        if not are_spins:
            spins.check(table, every)
    elif is_outside(low, high):
        cure = (
            "Pass X > 0 for spins, or fit to spins from the start."
            if are_spins
            else "Scale it first (X / 255 for pixels, or MinMaxScaler), or use "
            "GaussianRBM."
        )
        warnings.warn(
            f"{type(estimator).__name__} takes bits or probabilities, but X reaches "
            f"from {low:g} to {high:g} and is clipped to [0, 1]. {cure}",
            UserWarning,
            stacklevel=2,
        )
    return values


def read_data(
    estimator: Any, X: Any, sample_weight: Any, resuming: bool, streaming: bool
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
    estimator: Any,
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
    if resuming and estimator._codec.has_bins:
        estimator._codec.warn_beyond_bins(values, rows)
    if not estimator._codec.has_reals:
        return estimator._data(values, rows)
    moments, limits = estimator._codec.survey(values, rows)
    if warns:
        novelty.warn_of_clipping(estimator._codec, limits)
    _rescale(estimator, moments, resuming, streaming)
    return estimator._codec.fenced(estimator._data(values, rows), limits)


def _rescale(
    estimator: Any, moments: np.ndarray, resuming: bool, streaming: bool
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
    estimator: Any, X: Any, sample_weight: Any, resuming: bool, streaming: bool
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
    vars(estimator).update(columns[0])
    if estimator._codec.has_reals:
        for moments in client.gather(each(_moments, estimator._codec)):
            _rescale(estimator, moments, resuming, streaming)

    n, futures = len(loaded), each(_shard, without_callbacks(estimator))
    rows = Rows(np.arange(n), np.array(counts), np.array(weights), np.zeros(n, bool))
    return Cluster(rows, estimator._codec.n_units, likes[0], client, futures, weights)


def _load(
    estimator: Any, reset: bool, method: str, hands: list[shards.Hand]
) -> tuple[Any, ...]:
    (X, sample_weight), own = shards.join(hands), copy.copy(estimator)
    with _LISTENING, warnings.catch_warnings(record=True, action="always") as caught:
        values = own._read(X, reset, sample_weight, method)
        weights = host_weights(sample_weight, values.shape[0])
        rows = Rows.of(values, weights, None, own._codec.coarsen)
        if not reset and own._codec.has_bins:
            own._codec.warn_beyond_bins(values, rows)
    columns = {k: x for k, x in vars(own).items() if k in TABLE_ATTRIBUTES and reset}
    said = [record.message for record in caught]
    return values, rows, columns, said


def _report(loaded: tuple[Any, ...]) -> tuple[Any, ...]:
    """What a worker found in its rows, which stay with it."""
    values, rows, columns, said = loaded
    return columns, float_like(values), len(rows), rows.weights.sum(), said


def _moments(loaded: tuple[Any, ...], codec: TableCodec) -> np.ndarray:
    return codec.survey(*loaded[:2])[0]


def _shard(loaded: tuple[Any, ...], estimator: Any) -> Shard:
    codec, data = estimator._codec, estimator._data(*loaded[:2])
    if codec.has_reals:
        data = codec.fenced(data, codec.survey(*loaded[:2])[1])
    return Shard(loaded[0], data)
