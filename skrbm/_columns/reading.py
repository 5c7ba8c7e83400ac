"""Reading whatever the user holds: as one numeric matrix, or column by column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from skrbm._arrays import (
    HOST,
    Array,
    gather_rows,
    merge_duplicates,
    namespace,
    on_host,
    plain_tensor,
    row_blocks,
    to_numpy,
)
from skrbm._columns import frames
from skrbm._columns.column import LARGE, TEXT, Column, from_objects, has_text
from skrbm._dask import refuse_dask


@dataclass
class Table:
    """X, validated. Either `matrix` or `columns` may be None, but not both."""

    X: Any
    shape: tuple[int, int]
    #: The frame's column names, or else the columns' positions.
    names: list[Any]
    #: X as a dense or CSR matrix, if it holds nothing but numbers.
    matrix: Array | None = None
    columns: list[Column] | None = None
    #: Whether X is a matrix of integers.
    is_whole: bool = False

    def column(self, j: int) -> Column:
        """Column j, on the host."""
        if self.columns is not None:
            return self.columns[j]
        matrix: Any = self.matrix
        if sparse.issparse(matrix):
            cells = merge_duplicates(matrix[:, [j]]).toarray()[:, 0]
            return Column(cells.astype(float))
        return Column(to_numpy(matrix[:, j]))

    def numbers(self, rows: np.ndarray, which: list[int]) -> np.ndarray:
        """Some rows of the numeric columns `which`, in double precision."""
        if self.matrix is None:
            cells = [self.column(j).take(rows).numbers() for j in which]
            return np.stack(cells, axis=1, dtype=float)
        block = gather_rows(self.matrix, rows, HOST)
        return block if len(which) == self.shape[1] else block[:, which]

    def blocks(
        self, rows: np.ndarray, which: list[int]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of `rows`, each with its `numbers`."""
        for block in row_blocks(len(rows), self.shape[1]):
            yield rows[block], self.numbers(rows[block], which)

    def find(
        self, which: list[int], test: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[Any, float] | None:
        """The first cell of the numeric columns `which` to pass, and its column."""
        for _, x in self.blocks(np.arange(self.shape[0]), which):
            for row, k in np.argwhere(test(x))[:1]:
                return self.names[which[k]], x[row, k]
        return None

    def labels(self, j: int) -> list[Any] | None:
        """The labels of column j, or None if it holds plain numbers."""
        return None if self.columns is None else self.columns[j].labels

    def are_whole(self) -> np.ndarray:
        """Which columns have a dtype of whole numbers."""
        if self.columns is not None:
            return np.array([column.is_whole for column in self.columns])
        return np.full(self.shape[1], self.is_whole)

    def refuse_text(self, j: int) -> None:
        """Raise if column j holds any."""
        if text := [x for x in self.labels(j) or [] if isinstance(x, TEXT)]:
            raise ValueError(
                f"Column {self.names[j]!r} holds text such as {text[0]!r}, where "
                "numbers are needed. Convert numbers held as text with "
                "pandas.to_numeric(column, errors='coerce'), and fit categories with "
                "MixedRBM."
            )

    def array(self) -> np.ndarray:
        """A complete table as one host array: of objects, if floats cannot hold it."""
        every, columns = list(range(self.shape[1])), self.columns or []
        if any(x.time or x.exact is not None or has_text(x.labels) for x in columns):
            if not frames.library_of(self.X):
                return np.array(self.X, dtype=object)
            return np.array(frames.wrapped(self.X).rows(), dtype=object)
        numbers = self.numbers(np.arange(self.shape[0]), every)
        is_single = self.matrix is not None and self.matrix.dtype == np.float32
        return numbers.astype(np.float32) if is_single else numbers

    def missing(self) -> np.ndarray:
        """Which cells were not observed, on the host."""
        if self.columns is not None:
            return np.stack([column.missing() for column in self.columns], axis=1)
        blocks = self.blocks(np.arange(self.shape[0]), list(range(self.shape[1])))
        return np.concat([np.isnan(x) for _, x in blocks])


def read_table(X: Any, name: str = "X") -> Table:
    """Validate X, without copying it if it is a numeric matrix already."""
    if isinstance(X, Table):
        return X
    refuse_dask(X)
    if frames.library_of(X):
        return _of_frame(X)

    array = check_array(
        as_array(X),
        accept_sparse="csr",
        dtype=None,
        ensure_all_finite="allow-nan",
        input_name=name,
    )
    names = list(range(array.shape[1]))
    if _has_large_integers(array):
        columns = [
            Column(x.astype(float), is_whole=True, exact=x.astype(object))
            if _has_large_integers(x)
            else Column(x.astype(float), is_whole=True)
            for x in array.T
        ]
        return Table(array, array.shape, names, columns=columns)
    if not on_host(array) or array.dtype.kind in "biuf":
        is_whole = namespace(array).isdtype(array.dtype, "integral")
        return Table(X, array.shape, names, array, is_whole=is_whole)
    # Iterating keeps a date a date, where `tolist` could make it a number.
    cells = (list(x) if x.dtype.kind in "mM" else x.tolist() for x in array.T)
    columns = [_checked(from_objects(x, j), j) for j, x in enumerate(cells)]
    if any(x.labels is not None or x.exact is not None for x in columns):
        return Table(array, array.shape, names, columns=columns)
    matrix = np.stack([column.cells for column in columns], axis=1, dtype=float)
    return Table(matrix, array.shape, names, matrix)


def _has_large_integers(x: Any) -> bool:
    """Whether `x` is a NumPy array of integers, of which floats would round some."""
    is_wide = isinstance(x, np.ndarray) and x.dtype in (np.int64, np.uint64)
    return is_wide and bool(x.max(initial=0) >= LARGE or x.min(initial=0) <= -LARGE)


def _of_frame(X: Any) -> Table:
    if 0 in X.shape:
        check_array(np.empty(X.shape))  # raises the usual error
    frame, names = frames.wrapped(X), frames.names_of(X)
    pairs = zip(frame.iter_columns(), names, strict=True)
    columns = [_checked(frames.read(series, name), name) for series, name in pairs]
    return Table(X, X.shape, names, frames.matrix(frame), columns)


def read_numbers(X: Any) -> np.ndarray:
    """A table of objects, such as None and ``pd.NA`` among numbers, as floats."""
    table = read_table(X)
    every = list(range(table.shape[1]))
    for j in every:
        table.refuse_text(j)
    if table.matrix is not None:
        return table.matrix
    return table.numbers(np.arange(table.shape[0]), every)


def as_array(X: Any) -> Any:
    """X, changed only if NumPy's own conversion would lose its mask or its numbers."""
    frames.refuse_lazy(X)
    if isinstance(X, np.ma.MaskedArray):
        fits_floats = X.dtype.kind in "biuf" and not _has_large_integers(X.compressed())
        return np.where(
            X.mask, np.nan, X.data if fits_floats else X.data.astype(object)
        )
    # NumPy would turn every cell of a list into text if one of them is.
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        return np.array(X, dtype=object)
    return plain_tensor(frames.narrowed(X))


def _checked(column: Column, name: Any) -> Column:
    if np.isinf(column.cells).any() or {np.inf, -np.inf} & set(column.labels or []):
        raise ValueError(
            f"Column {name!r} contains infinity. Replace it with a number, or with NaN "
            "to mark the cell as not observed."
        )
    return column
