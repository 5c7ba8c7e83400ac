"""Frames of pandas, polars and pyarrow, none of which is required, through narwhals.

A *dtype* here is a dict of plain values, to be stored. narwhals has one name for dtypes
that a library tells apart, such as int64 and Int64, so this keeps the library's own.
"""

from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import (
    get_pandas,
    is_pandas_dataframe,
    is_polars_dataframe,
    is_polars_lazyframe,
    is_polars_series,
    is_pyarrow_table,
)

from skrbm._columns import zones
from skrbm._columns.column import (
    DATES,
    DAY,
    DURATIONS,
    EPOCH,
    LARGE,
    ZONED,
    Column,
    cell_of,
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
_STEPS = {"date": DAY, "s": 1e6, "ms": 1e3}
#: The range of Python's dates, less a day at each end, in microseconds since 1970.
_YEARS = (-62_135_510_400e6, 253_402_214_400e6)
#: The range of durations, in microseconds.
_SPANS = (-9e18, 9e18)
#: The integers that no wider dtype would hold exactly.
_RANGES = {
    "Int64": (-(2**63), 2**63 - 1),
    "UInt64": (0, 2**64 - 1),
    "Int128": (-(2**127), 2**127 - 1),
    "UInt128": (0, 2**128 - 1),
}
#: NumPy has none of these.
_WIDEST = nw.Int128, nw.UInt128
_NUMBERS = "boolean", "int", "float"
#: Cells that Arrow takes to another library unchanged.
_PORTABLE = (*_NUMBERS, *_TIMES, "decimal", "string", "str", "categorical", "enum")
_ANY_SERIES: Any = {"series_only": True, "pass_through": True}
_SYNONYMS = {"bool": "boolean", "timedelta": "duration", "timestamp": "datetime"}


def library_of(X: Any) -> str | None:
    """The name of the library whose data frame X is, if any."""
    return next((name for name, is_one in _LIBRARIES.items() if is_one(X)), None)


def refuse_lazy(X: Any) -> None:
    if is_polars_lazyframe(X):
        raise TypeError(
            "Got a polars LazyFrame, which holds no rows yet. Call its collect() first."
        )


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
    if others or first in _WIDEST or not (first.is_numeric() or first == nw.Boolean):
        return None
    array = frame.to_numpy()
    return array if array.dtype.kind in "biuf" else None


def narrowed(X: Any, dtype: Any = nw.Float64) -> Any:
    """X, with this `dtype` for any integers of polars that are too wide for NumPy."""
    if is_polars_series(X):
        return narrowed(X.to_frame(), dtype).to_series()
    if not is_polars_dataframe(X):
        return X
    own = nw.from_native(X)
    wide = (x.cast(dtype) for x in own.iter_columns() if x.dtype in _WIDEST)
    return own.with_columns(*wide).to_native()


def read(series: Any, name: Any) -> Column:
    dtype = _known(series)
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
    if dtype == nw.String and series.null_count() == len(series):
        return Column(np.full(len(series), -1), [])
    is_declared = dtype in (nw.Categorical, nw.Enum)
    column = from_objects(_cells(series), name, True, is_declared)
    return column._replace(is_whole=dtype.is_integer())


def _known(series: Any) -> Any:
    """Its narwhals dtype, which would be text for objects that are all None."""
    is_objects = str(getattr(series.to_native(), "dtype", "")) == "object"
    is_blank = is_objects and series.null_count() == len(series)
    return nw.Unknown() if is_blank else series.dtype


def _cells(series: Any) -> list[Any]:
    """As a list. pandas' own would turn categories' integers into floats at a gap."""
    if not (series.implementation.is_pandas() and hasattr(series.to_native(), "cat")):
        return series.to_list()
    own = series.to_native().cat
    return [*map([*own.categories, None].__getitem__, own.codes.tolist())]


def series_as_frame(y: Any) -> Any:
    """A series, or an array of pandas' own, as a frame of its dtype; the rest as is."""
    refuse_lazy(y)
    if (pandas := get_pandas()) and isinstance(y, pandas.api.extensions.ExtensionArray):
        y = pandas.Series(y)
    own = nw.from_native(y, **_ANY_SERIES)
    return own.to_frame().to_native() if isinstance(own, nw.Series) else y


def with_nulls(y: Any) -> Any:
    """Labels that have nulls as objects, since NumPy gives a dictionary's a label."""
    refuse_lazy(y)
    own = wrapped(y) if library_of(y) else nw.from_native(y, **_ANY_SERIES)
    own = own.to_frame() if isinstance(own, nw.Series) else own
    if not (isinstance(own, nw.DataFrame) and any(own.null_count().row(0))):
        return narrowed(y, nw.Int64)
    columns = np.array([*map(_cells, own.iter_columns())], dtype=object)
    return columns.T if library_of(y) else columns[0]


def _floats(series: Any) -> np.ndarray:
    if not series.dtype.is_integer() or series.dtype in _WIDEST:
        return series.cast(nw.Float64).to_numpy()
    # Arrow refuses a cast that rounds.
    return np.where(series.is_null().to_numpy(), np.nan, series.fill_null(0).to_numpy())


def dtypes(X: Any) -> list[Dtype]:
    return [*map(_describe, wrapped(X).iter_columns())]


def _kind(x: Any) -> str:
    name = type(x).__name__.lower().rstrip("0123456789").replace("uint", "int")
    return _SYNONYMS.get(name, name)


def _describe(series: Any) -> Dtype:
    """What `build` needs to make a column like this one."""
    known, native, cell = _known(series), series.to_native(), None
    own: Any = getattr(native, "dtype", None)
    if known in (nw.Object, nw.Unknown):  # Its first cell says what it holds.
        cell = next((x for x in series.to_list() if not is_missing(x)), None)
    zone = cell.tzinfo if isinstance(cell, datetime) else None
    is_zoned = getattr(known, "time_zone", None) or zone
    kind = "zoned" if is_zoned else _kind(known if cell is None else cell)
    arrow = native.type if own is None else getattr(own, "pyarrow_dtype", None)
    source = own if arrow is None else arrow
    dtype = {key: getattr(source, key) for key in _OPTIONS if hasattr(source, key)}
    if str(known) in _RANGES:
        dtype["range"] = _RANGES[str(known)]
        dtype["is_large"] = bool(np.any(np.abs(_floats(series)) >= LARGE))
    if arrow is not None:
        table = import_module("pyarrow").table([native], names=[""])
        dtype["arrow"] = table.schema.serialize().to_pybytes().hex()
    elif series.implementation.is_polars():
        dtype["name"] = own.base_type().__name__
        if known == nw.Categorical and (pool := getattr(own, "categories", None)):
            dtype["pool"] = pool.name(), pool.namespace(), str(pool.physical())
    elif own.name == "category" or kind == "interval":
        index = native.astype("category").cat.categories
        dtype["is_plain"] = own.name != "category"
        dtype |= _of_pandas(index.dtype) if len(index) else {"name": None}
    else:
        dtype |= _of_pandas(own) | ({"zone": zones.describe(zone)} if zone else {})
    if (categories := _categories(series, dtype)) is not None:
        dtype["categories"] = [*map(label_of, categories)]
        dtype["label"] = _kind(categories[0]) if categories else "str"
    return dtype | {"cell": kind}


def _categories(series: Any, dtype: Dtype) -> list[Any] | None:
    if "is_plain" in dtype:
        return list(series.to_native().astype("category").cat.categories)
    if "arrow" in dtype and series.dtype == nw.Categorical:
        # Each chunk has a dictionary of its own, until they are combined.
        chunks = import_module("pyarrow").table([series.to_native()], names=[""])[0]
        return chunks.combine_chunks().dictionary.to_pylist()
    return list(series.dtype.categories) if series.dtype == nw.Enum else None


def _of_pandas(own: Any) -> Dtype:
    """The text that pandas reads as this dtype. A sparse one has none, so is dense."""
    if own.name == "string":
        return {"name": f"string[{own.storage}]"}
    text = str(own.subtype if own.name.startswith("Sparse") else own)
    if zone := getattr(getattr(own, "subtype", own), "tz", None):
        return {"name": text.replace(str(zone), "UTC"), "zone": zones.describe(zone)}
    return {"name": text}


def _to_pandas(name: Any, zone: zones.Zone | None, pandas: Any) -> Any:
    """The inverse of `_of_pandas`."""
    own = name and pandas.api.types.pandas_dtype(name)
    if zone and isinstance(own, pandas.IntervalDtype):
        return pandas.IntervalDtype(_to_pandas(own.subtype, zone, pandas), own.closed)
    if zone and isinstance(own, pandas.DatetimeTZDtype):
        return pandas.DatetimeTZDtype(own.unit, zones.build(zone))
    return own


def objects(cells: np.ndarray, dtype: Dtype) -> list[Any]:
    """Numbers as the cells that they stand for in this dtype; labels as they are."""
    kind, values = dtype["cell"], cells.tolist()
    if kind in _TIMES and not any(isinstance(x, str) for x in values):
        step = _STEPS.get(dtype.get("time_unit") or dtype.get("unit") or kind, 1)
        step = _STEPS.get(kind, step)
        ends = _SPANS if kind == "duration" else _YEARS
        spans = (np.rint(cells.astype(float).clip(*ends) / step) * step).astype(
            "m8[us]"
        )
        times: list[Any] = [*map(_TIMES[kind], spans.tolist())]
        zone = zones.build(dtype["zone"]) if "zone" in dtype else None
        return [x.astimezone(zone) for x in times] if zone else times
    if kind == "decimal":
        places = f".{scale}f" if (scale := dtype.get("scale")) is not None else ""
        return [Decimal(format(x, places)) if type(x) is float else x for x in values]
    if kind == "boolean" and set(values) <= {0, 1}:
        return [*map(bool, values)]
    # One fraction would make floats of a whole column, and round its large integers.
    if kind == "int" and (
        dtype.get("is_large") or all(type(x) is not float or x % 1 == 0 for x in values)
    ):
        # As a float, the largest integer of a dtype is rounded to one beyond it.
        low, high = dtype.get("range", (-np.inf, np.inf))
        return [
            round(min(max(x, low), high)) if type(x) is float else x for x in values
        ]
    return [cell_of(x, kind) for x in values]


def build(values: list[Any], dtype: Dtype, library: str) -> Any:
    """A column of this dtype, or of a wider one if that cannot hold the `values`."""
    try:
        module = import_module(library)
    except ImportError as error:
        raise ImportError(
            f"This model was fitted on a {library} frame, and gives its rows back as "
            f'one. Install {library} with pip install "skrbm[{library}]".'
        ) from error
    kind, is_objects = dtype["cell"], dtype.get("name") == "object"
    is_blank = kind in ("null", "object", "unknown")
    is_wider = kind in ("boolean", "int") and float in map(type, values)
    if not (is_blank or is_wider or (is_objects and kind in _NUMBERS)):
        with suppress(Exception):  # Each library has errors of its own.
            return nw.from_native(_native(values, dtype, module), series_only=True)
    return inferred(values, library)


def inferred(values: list[Any], library: Any) -> Any:
    """A column of whichever dtype holds the `values`."""
    if float in map(type, values) and not has_text(values):
        values = [x if x is None else float(x) for x in values]
    return nw.new_series("", values, backend=library)


def _native(values: list[Any], dtype: Dtype, module: Any) -> Any:
    if "categories" in dtype:
        values = [None if is_missing(x) else label_of(x) for x in values]
        labels = dict.fromkeys([*dtype["categories"], *values])
        places = {x: k for k, x in enumerate(x for x in labels if x is not None)}
        cells, codes = dtype.get("cells", {}), [*map(places.get, values)]
        own = [cells.get(x, cell_of(x, dtype.get("label"))) for x in places]
    if "arrow" in dtype:
        pa = import_module("pyarrow")
        kind = pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(dtype["arrow"]))).types[0]
        if "categories" in dtype:
            parts = pa.array(codes, kind.index_type), pa.array(own, kind.value_type)
            values = pa.DictionaryArray.from_arrays(*parts, ordered=kind.ordered)
        array = pa.chunked_array([values], kind)
        return (
            array
            if module is pa
            else module.Series(array, dtype=module.ArrowDtype(kind))
        )
    if module.__name__ == "polars":
        options = {key: x for key, x in dtype.items() if key in _OPTIONS}
        options |= {"categories": own} if "categories" in dtype else {}
        if "pool" in dtype:
            *names, width = dtype["pool"]
            options["categories"] = module.Categories(*names, getattr(module, width))
        return module.Series(values, dtype=getattr(module, dtype["name"])(**options))
    kind = _to_pandas(dtype["name"], dtype.get("zone"), module)
    if "categories" not in dtype:
        return module.Series(values, dtype=kind)
    if isinstance(kind, module.IntervalDtype):
        ends = (module.Series(x[1:-1].split(", ")).astype(kind.subtype) for x in places)
        own = [module.Interval(*pair, kind.closed) for pair in ends]
    index = module.Index(own, dtype=kind, tupleize_cols=False)
    codes = [-1 if k is None else k for k in codes]
    series = module.Series(
        module.Categorical.from_codes(codes, index, dtype.get("ordered"))
    )
    return series.astype(kind) if dtype.get("is_plain") else series


def filled(
    series: Any, missing: np.ndarray, fills: np.ndarray, library: str, fitted: Any
) -> Any:
    """`series`, with the `fills` where it is `missing`, and all else untouched.

    A column with no cell has its dtype by chance. So it takes that of the fit, which
    `fitted` gives with its library.
    """
    dtype, values = _describe(series), np.full(len(missing), None)
    known, source = fitted
    if missing.all() and dtype["cell"] != known["cell"]:
        cells = objects(fills, known)
        if source == library:
            return build(cells, known, library)
        return inferred(cells, library)
    dtype["cells"] = {label_of(x): x for x in _categories(series, dtype) or []}
    if dtype["cell"] not in _TIMES:  # Python's own objects have no nanoseconds.
        values[:] = np.fromiter(_cells(series), object)
    values[missing] = np.fromiter(objects(fills, dtype), object)
    new = build(values.tolist(), dtype, library)
    return new.zip_with(~new.is_null(), series) if dtype["cell"] in _TIMES else new


def unindexed(series: Any) -> Any:
    """Without pandas' index, by which a frame would align its columns."""
    return nw.maybe_reset_index(series)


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


def from_cells(
    columns: list[np.ndarray],
    names: list[Any],
    dtypes: list[Dtype],
    library: str,
    missing: np.ndarray | None = None,
) -> Any:
    """A frame of fitted `dtypes`, from columns of numbers or labels, and their gaps."""
    series = []
    for j, (x, dtype) in enumerate(zip(columns, dtypes, strict=True)):
        seen = slice(None) if missing is None else ~missing[:, j]
        values = np.full(len(x), None)
        values[seen] = np.fromiter(objects(x[seen], dtype), object)
        series.append(build(values.tolist(), dtype, library))
    return frame(series, names[: len(series)])


def converted(X: Any, library: Any) -> Any:
    """A complete frame in another library. Arrow, if it is there, keeps most dtypes."""

    def column(series: Any) -> Any:
        dtype = _describe(series)
        fits = (dtype.get("precision") or 0) <= 38  # polars has no wider decimal.
        if fits and dtype.get("label", dtype["cell"]) in _PORTABLE:
            with suppress(Exception):  # Each library has errors of its own.
                # As a frame, since pyarrow's series would lose its time zone.
                native = getattr(series.to_frame(), f"to_{library}")()
                return nw.from_native(native).get_column(series.name)
        if holds_times(dtype):
            return inferred(objects(read(series, "").cells, dtype), library)
        return inferred([*map(label_of, _cells(series))], library)

    if library_of(X) == library:
        return X
    return frame([*map(column, wrapped(X).iter_columns())], names_of(X))


def ticks(y: Any) -> Any:
    """The seconds in the unit of each column of times, and NaN for other columns."""
    y = series_as_frame(y)
    if library_of(y):
        kinds = wrapped(y).schema.dtypes()
        units = ["D" if x == nw.Date else getattr(x, "time_unit", None) for x in kinds]
    else:
        dtype = np.asarray(y).dtype
        units = [np.datetime_data(dtype)[0] if dtype.kind in "mM" else None]
    each = [np.array(1, f"m8[{x}]").astype("m8[ns]") if x else "NaT" for x in units]
    return np.array(each, "m8[ns]") / np.timedelta64(1, "s")


def holds_times(dtype: Dtype) -> bool:
    return dtype["cell"] in _TIMES
