"""Frames of pandas, polars and pyarrow, none of which is required, through narwhals.

A *dtype* here is a dict of plain values, to be stored. narwhals has one name for dtypes
that a library tells apart, such as int64 and Int64, so this keeps the library's own.
"""

import re
from contextlib import suppress
from datetime import UTC
from decimal import Decimal
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    is_pandas_dataframe,
    is_polars_dataframe,
    is_pyarrow_table,
)

from skrbm._columns.column import (
    DATES,
    DURATIONS,
    EPOCH,
    LARGE,
    ZONED,
    Column,
    from_objects,
    has_text,
    is_missing,
    label_of,
)

Dtype = dict[str, Any]
_LIBRARIES = {
    "pandas": is_pandas_dataframe,
    "polars": is_polars_dataframe,
    "pyarrow": is_pyarrow_table,
}
#: From a number of microseconds, as a timedelta, to a cell of each of these kinds.
_TIMES = {
    "duration": lambda span: span,
    "time": lambda span: (EPOCH + span).time(),
    "date": lambda span: (EPOCH + span).date(),
    "datetime": lambda span: EPOCH + span,
    "zoned": lambda span: EPOCH.replace(tzinfo=UTC) + span,
}
_OPTIONS = "time_unit", "unit", "time_zone", "precision", "scale", "ordered"
_STEPS = {"date": 86_400e6, "s": 1e6, "ms": 1e3}
_SYNONYMS = {"bool": "boolean", "timedelta": "duration", "timestamp": "datetime"}


def library_of(X: Any) -> str | None:
    """The name of the library whose data frame X is, if any."""
    return next((name for name, is_one in _LIBRARIES.items() if is_one(X)), None)


def names_of(X: Any) -> list[Any]:
    return X.column_names if is_pyarrow_table(X) else list(X.columns)


def wrapped(X: Any) -> Any:
    """As narwhals' frame, which pandas' names and index could be too odd for."""
    if is_pandas_dataframe(X):
        X = X.set_axis(map(str, range(X.shape[1])), axis=1).reset_index(drop=True)
    return nw.from_native(X)


def matrix(frame: Any) -> np.ndarray | None:
    """It as one array, which may be a view, if its columns have one numeric dtype."""
    first, *others = set(frame.schema.dtypes())
    if others or not (first.is_numeric() or first == nw.Boolean):
        return None
    array = frame.to_numpy()
    return array if array.dtype.kind in "biuf" else None


def read(series: Any, name: Any) -> Column:
    dtype = series.dtype
    if dtype == nw.Boolean:
        return Column(series.cast(nw.Float64).to_numpy(), is_bool=True)
    if dtype == nw.Duration:
        return Column(_floats(series.dt.total_microseconds()), time=DURATIONS)
    if dtype in (nw.Date, nw.Datetime):
        time = ZONED if getattr(dtype, "time_zone", None) else DATES
        return Column(_floats(series.dt.timestamp("us")), time=time)
    if dtype.is_numeric():
        is_single, is_whole = dtype == nw.Float32, dtype.is_integer()
        cells = series.to_numpy() if is_single else _floats(series)
        if not (is_whole and np.any(np.abs(cells) >= LARGE)):
            return Column(cells, is_whole=is_whole)
    is_declared = dtype in (nw.Categorical, nw.Enum)
    column = from_objects(series.to_list(), name, True, is_declared)
    return column._replace(is_whole=dtype.is_integer())


def with_nulls(y: Any) -> Any:
    """A series that has nulls as objects, since NumPy gives a dictionary's a label."""
    series = nw.from_native(y, series_only=True, pass_through=True)
    has_nulls = isinstance(series, nw.Series) and series.null_count()
    return np.array(series.to_list(), dtype=object) if has_nulls else y


def _floats(series: Any) -> np.ndarray:
    if not series.dtype.is_integer() or series.dtype == nw.Int128:
        return series.cast(nw.Float64).to_numpy()
    # Arrow refuses a cast that rounds.
    return np.where(series.is_null().to_numpy(), np.nan, series.fill_null(0).to_numpy())


def dtypes(X: Any) -> list[Dtype]:
    return [*map(_describe, wrapped(X).iter_columns())]


def _describe(series: Any) -> Dtype:
    """What `build` needs to make a column like this one."""
    known, native, cell = series.dtype, series.to_native(), None
    own: Any = getattr(native, "dtype", None)
    if known in (nw.Object, nw.Unknown):  # Its first cell says what it holds.
        cell = next((x for x in series.to_list() if not is_missing(x)), None)
    kind = type(known if cell is None else cell).__name__.lower().strip("u0123456789")
    is_zoned = getattr(known, "time_zone", None) or getattr(cell, "tzinfo", None)
    dtype: Dtype = {"cell": "zoned" if is_zoned else _SYNONYMS.get(kind, kind)}
    arrow = native.type if own is None else getattr(own, "pyarrow_dtype", None)
    source = own if arrow is None else arrow
    dtype |= {key: getattr(source, key) for key in _OPTIONS if hasattr(source, key)}
    if arrow is not None:
        table = import_module("pyarrow").table([native], names=[""])
        dtype["arrow"] = table.schema.serialize().to_pybytes().hex()
        if known == nw.Categorical:
            dtype["categories"] = table[0].combine_chunks().dictionary.to_pylist()
    elif series.implementation.is_polars():
        dtype["name"] = own.base_type().__name__
        if known == nw.Enum:
            dtype["categories"] = own.categories.to_list()
    elif own.name == "category" or kind == "interval":
        categories = native.astype("category").cat.categories
        dtype["is_plain"], own = own.name != "category", categories.dtype
        dtype |= {"categories": [*map(label_of, categories)], "name": _name(own)}
    else:
        dtype["name"] = _name(own)
    return dtype


def _name(dtype: Any) -> str:
    """The text that pandas reads as this dtype. A sparse one has none, so is dense."""
    if dtype.name == "string":
        return f"string[{dtype.storage}]"
    text = str(dtype.subtype if dtype.name.startswith("Sparse") else dtype)
    return re.sub(r"tzfile\('(.*zoneinfo/)?(.*)'\)", r"dateutil/\2", text)


def objects(cells: np.ndarray, dtype: Dtype) -> list[Any]:
    """Numbers as the cells that they stand for in this dtype; labels as they are."""
    kind, values = dtype["cell"], cells.tolist()
    if kind in _TIMES and not any(isinstance(x, str) for x in values):
        step = _STEPS.get(dtype.get("time_unit") or dtype.get("unit") or kind, 1)
        step = _STEPS.get(kind, step)
        spans = (np.rint(cells.astype(float) / step) * step).astype("m8[us]")
        return [*map(_TIMES[kind], spans.tolist())]
    if kind == "decimal":
        places = f".{scale}f" if (scale := dtype.get("scale")) is not None else ""
        return [Decimal(format(x, places)) if type(x) is float else x for x in values]
    if kind == "boolean" and set(values) <= {0, 1}:
        return [*map(bool, values)]
    if kind == "int" and all(type(x) is not float or x % 1 == 0 for x in values):
        return [int(x) if type(x) is float else x for x in values]
    return values


def build(values: list[Any], dtype: Dtype, library: str) -> Any:
    """A column of this dtype, or of a wider one if that cannot hold the `values`."""
    try:
        module = import_module(library)
    except ImportError as error:
        raise ImportError(
            f"This model was fitted on a {library} frame, and gives its rows back as "
            f'one. Install {library} with pip install "skrbm[{library}]".'
        ) from error
    if dtype["cell"] not in ("boolean", "int") or float not in map(type, values):
        with suppress(TypeError, ValueError, OverflowError):
            return nw.from_native(_native(values, dtype, module), series_only=True)
    return inferred(values, library)


def inferred(values: list[Any], library: Any) -> Any:
    """A column of whichever dtype holds the `values`."""
    if float in map(type, values) and not has_text(values):
        values = [x if x is None else float(x) for x in values]
    return nw.new_series("", values, backend=library)


def _native(values: list[Any], dtype: Dtype, module: Any) -> Any:
    labels = dtype.get("categories", [])
    if "categories" in dtype:
        values = [None if is_missing(x) else label_of(x) for x in values]
        labels = [x for x in dict.fromkeys([*labels, *values]) if x is not None]
    if "arrow" in dtype:
        pa = import_module("pyarrow")
        kind = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(dtype["arrow"]))).types[0]
        # A dictionary is in the order in which its labels first come.
        cells = pa.chunked_array([pa.array(labels + values, kind)[len(labels) :]])
        return (
            cells
            if module is pa
            else module.Series(cells, dtype=module.ArrowDtype(kind))
        )
    if module.__name__ == "polars":
        options = {k: x for k, x in dtype.items() if k not in ("cell", "name")}
        options |= {"categories": labels} if labels else {}
        return module.Series(values, dtype=getattr(module, dtype["name"])(**options))
    if "categories" not in dtype:
        return module.Series(values, dtype=dtype["name"])
    kind = dtype["name"] and module.api.types.pandas_dtype(dtype["name"])
    own = labels
    if isinstance(kind, module.IntervalDtype):
        ends = (module.Series(x[1:-1].split(", ")).astype(kind.subtype) for x in labels)
        own = [module.Interval(*pair, kind.closed) for pair in ends]
    cells = module.Categorical(values, labels, dtype.get("ordered"))
    series = module.Series(cells.rename_categories(module.Index(own, dtype=kind)))
    return series.astype(kind) if dtype.get("is_plain") else series


def filled(series: Any, missing: np.ndarray, fills: np.ndarray, library: str) -> Any:
    """`series`, with the `fills` where it is `missing`, and all else untouched."""
    dtype, values = _describe(series), np.full(len(missing), None)
    if dtype["cell"] not in _TIMES:  # Python's own objects have no nanoseconds.
        values[:] = series.to_list()
    values[missing] = objects(fills, dtype)
    new = build(values.tolist(), dtype, library)
    return new.zip_with(~new.is_null(), series) if dtype["cell"] in _TIMES else new


def frame(columns: list[Any], names: list[Any], like: Any = None) -> Any:
    """The library's frame of these columns, with the index of one that it is `like`."""
    is_pandas = columns[0].implementation.is_pandas()
    keys = map(str, range(len(names)) if is_pandas else names)
    X = nw.from_dict(dict(zip(keys, columns, strict=True))).to_native()
    if is_pandas:
        is_same = like is not None and like.shape[1] == len(names)
        X.columns = like.columns if is_same else import_module("pandas").Index(names)
        X.index = X.index if like is None else like.index
    return X


def converted(X: Any, library: Any) -> Any:
    """As a frame of pandas or polars. Arrow, if it is there, keeps every dtype."""
    if library_of(X) == library:
        return X
    if find_spec("pyarrow"):
        return getattr(wrapped(X), f"to_{library}")()
    return nw.from_dict(
        wrapped(X).to_dict(as_series=False), backend=library
    ).to_native()
