"""A value that stands for a missing cell, such as −999 or "?"."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from skrbm._arrays import Array, float_like, merge_duplicates, namespace
from skrbm._columns.column import Column, has_text
from skrbm._columns.frames import library_of
from skrbm._columns.reading import Table, read_table


def without(table: Table, placeholder: Any) -> Table:
    """The table, in which each cell that equals the `placeholder` is missing."""
    if not isinstance(placeholder, str | Real) or placeholder != placeholder:
        return table
    matrix, columns = table.matrix, table.columns
    if matrix is None and library_of(table.X) is None:
        cells = np.array(table.X, dtype=object)
        cells[_in_columns(table, placeholder).missing()] = None
        return read_table(cells)
    if matrix is not None and not isinstance(placeholder, str):
        table = replace(table, matrix=_masked_matrix(matrix, placeholder))
    return table if columns is None else _in_columns(table, placeholder)


def _in_columns(table: Table, placeholder: Any) -> Table:
    return replace(
        table, columns=[_masked(x, placeholder) for x in table.columns or []]
    )


def _masked_matrix(matrix: Array, placeholder: Any) -> Array:
    if sparse.issparse(matrix):
        if placeholder == 0:
            raise ValueError(
                "missing_values=0 would make every cell that a sparse matrix leaves "
                "out a missing one. Pass X.toarray() if that is meant."
            )
        result = merge_duplicates(matrix).astype(float_like(matrix).dtype)
        result.data = _masked_matrix(result.data, placeholder)
        return result
    xp = namespace(matrix)
    x = xp.astype(matrix, float_like(matrix).dtype)
    return xp.where(x == float(placeholder), xp.full_like(x, xp.nan), x)


def _masked(column: Column, placeholder: Any) -> Column:
    if column.labels is None:
        if isinstance(placeholder, str) or column.time:
            return column
        return column._replace(cells=_masked_matrix(column.cells, placeholder))
    is_kept = np.array([*(x != placeholder for x in column.labels), False])
    codes = np.where(is_kept, np.cumsum(is_kept) - 1, -1)[column.cells]
    labels = [x for x in column.labels if x != placeholder]
    column = column._replace(cells=codes, labels=labels)
    if column.is_declared or has_text(labels):
        return column
    return Column(column.numbers())
