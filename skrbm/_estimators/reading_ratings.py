"""From the user's X to a matrix of ratings, with a message for what it leaves open."""

import math
import re
import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from skrbm._arrays import float_like
from skrbm._columns.column import Column, has_text
from skrbm._columns.frames import frame, inferred, library_of, names_of
from skrbm._columns.logs import Catalogue, Ids, Log
from skrbm._columns.reading import Table, read_table
from skrbm._estimators.checks import host_weights
from skrbm._estimators.reading import read_entries

#: Stands for a rating of 0, since in a matrix that means "not rated".
ZERO_RATING = float(np.finfo(np.float32).tiny)
#: A log has columns of users, items, ratings, times and a few more.
MAX_LOG_COLUMNS = 8
#: A column of this many different whole numbers, few of them 0, may hold ids.
MIN_IDS = 20
_ID_NAME = re.compile(
    r"(?i:(user|item)(id)?|(\w+[_ ])?id|index|unnamed: 0)|\w*[a-z]I[dD]"
)


def read_users(
    estimator: Any, X: Any, sample_weight: Any, reset: bool
) -> tuple[sparse.csr_array, Any, np.ndarray]:
    """X as users by items; its `Log`, if it is one; and the users' weights."""
    log = None if estimator.columns is None else Log.of(X, estimator.columns)
    if log:
        log, sample_weight = log.weighed(host_weights(sample_weight, X.shape[0]))
    x = (
        _read_log(estimator, log, X, reset)
        if log
        else _read_matrix(estimator, X, reset)
    )
    if estimator.feedback_ == "implicit" and np.any(x.data < 0):
        raise ValueError(
            "X has negative entries, which implicit feedback would count as "
            'liking. Pass X > 0, or fit with feedback="auto".'
        )
    return x, log, host_weights(sample_weight, x.shape[0])


def read_items(
    estimator: Any, items: Any, n_known: int
) -> tuple[np.ndarray, Ids | None]:
    """The column numbers of some `items`, and their `Ids` if the fit was to a log."""
    if isinstance(items, str) or not np.iterable(items) or not (items := [*items]):
        raise ValueError("items must be a list of items. Put a single one in a list.")
    if estimator.columns is None:
        known, asked = {k: k for k in range(n_known)}, None
        places = np.array([known.get(k, -1) for k in items])
    else:
        own, name = Catalogue(*estimator._catalogue), estimator.columns[1]
        cells = [x.item() if isinstance(x, np.number | np.str_) else x for x in items]
        asked = Ids.of(frame([inferred(cells, own.library)], [name]), name)
        places = asked.among(own.labels)
    for k in np.flatnonzero(places < 0)[:1]:
        raise ValueError(f"fit saw no item {items[k]!r}. Leave it out of items.")
    return places, asked


def _read_matrix(estimator: BaseEstimator, X: Any, reset: bool) -> sparse.csr_array:
    """A new matrix of floats with one entry for each rated cell."""
    if reset and not sparse.issparse(X):
        _refuse_log(X)
    is_canonical = not sparse.issparse(X) or getattr(X, "has_canonical_format", True)
    merged, n_repeats = (X, 0) if is_canonical else _merged(estimator, X)
    x = read_entries(estimator, merged, reset)
    if reset:
        _warn_of_zeros(X, x)
        _warn_of_repeats(n_repeats, "call X.sum_duplicates()")
    x.data[np.isnan(x.data)] = 0
    x.eliminate_zeros()
    return x


def _read_log(estimator: Any, log: Log, X: Any, reset: bool) -> sparse.csr_array:
    """The same for the `log` of a frame X. A `reset` learns its items."""
    if reset:
        validate_data(estimator, X, skip_check_array=True)
        estimator._catalogue = log.items.labels, log.items.dtype(), library_of(X)
    x, n_repeats = _merged(estimator, log.entries(estimator._catalogue[0]))
    if reset:
        _warn_of_repeats(n_repeats, "sum them by user and item")
    # A rating of 0 is an entry, but no clicks are none.
    x.data[x.data == 0] = ZERO_RATING * (estimator.feedback_ != "implicit")
    x.eliminate_zeros()
    return x


def read_pairs(pairs: Any, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The row and column numbers of some cells of a matrix of this `shape`."""
    cells = check_array(pairs, input_name="pairs")
    if cells.shape[1] != 2 or np.any((cells % 1 != 0) | (cells < 0) | (cells >= shape)):
        raise ValueError(
            f"pairs must have two columns: a row number of X, under {shape[0]}, and a "
            f"column number, under {shape[1]}."
        )
    return cells[:, 0].astype(int), cells[:, 1].astype(int)


def _warn_of_repeats(n_repeats: int, cure: str) -> None:
    if n_repeats:
        warnings.warn(
            f"X has {n_repeats:,} repeated entries, and each cell counts as the mean "
            f"of its own. If they are plays or clicks to be added up, {cure}. If they "
            "are ratings, keep one for each user and item.",
            UserWarning,
            stacklevel=2,
        )


def _merged(estimator: Any, X: Any) -> tuple[Any, int]:
    """X with the mean of each cell's ratings, and the number of repeats among them.

    Implicit feedback has no ratings, so its entries add up.
    """
    entries = X.tocoo()
    is_rated = ~np.isnan(entries.data) & ((entries.data != 0) | bool(estimator.columns))
    cells = tuple(own[is_rated] for own in entries.coords)
    ratings = entries.data[is_rated].astype(np.result_type(X.dtype, float_like(X)))
    means, counts = (
        sparse.csr_array((own, cells), X.shape)
        for own in (ratings, np.ones_like(ratings))
    )
    if estimator.feedback_ == "implicit":
        return means, 0
    means.data /= counts.data
    return means, len(ratings) - means.nnz


def _warn_of_zeros(X: Any, x: sparse.csr_array) -> None:
    """If X has another mark for an unrated cell too. `x` has its other entries."""
    n_zeros = n_blank = math.prod(x.shape) - x.nnz
    # A few NaN among many zeros leave no doubt that those mark the unrated cells.
    is_in_doubt = n_zeros < np.isnan(x.data).sum()
    shift, removal = "X + 1", "replace the zeros with NaN"
    if sparse.issparse(X):
        # A matrix of dense blocks pads them with zeros that nobody gave.
        n_zeros = 0 if X.format == "bsr" else np.sum(X.tocoo().data == 0)
        is_in_doubt |= n_zeros < n_blank
        shift, removal = "X.data += 1", "call X.eliminate_zeros()"
    if n_zeros and is_in_doubt:
        warnings.warn(
            f"X leaves some cells absent or NaN, but also holds {n_zeros:,} zeros, "
            "which count as not rated too. If 0 is a rating, shift the scale, as in "
            f"{shift}. If it is not, {removal}.",
            UserWarning,
            stacklevel=2,
        )


def _refuse_log(X: Any) -> None:
    """Raise if a column is named as ids are, or two of a narrow table look like ids."""
    names = names_of(X) if library_of(X) else []
    ids = [name for name in names if _ID_NAME.fullmatch(str(name))]
    shape: Any = np.shape(X) if isinstance(X, list) else getattr(X, "shape", ())
    if not ids and len(shape) == 2 and shape[1] <= MAX_LOG_COLUMNS:
        table = read_table(X)
        found = [x for j, x in enumerate(table.names) if _holds_ids(table.column(j))]
        ids = found if len(found) > 1 and not _share_a_scale(table) else []
    if ids:
        raise ValueError(
            f"X seems to hold ids in the columns {ids}, but must have a row for each "
            "user, and a column for each item and for nothing else. For a log of "
            'user, item and rating, name its columns, as in columns=("user", "item", '
            '"rating"). If every column is an item, pass X as a sparse matrix.'
        )


def _share_a_scale(table: Table) -> bool:
    """Whether three or more columns reach about equally high, as scores of items do."""
    columns = [table.column(j) for j in range(table.shape[1])]
    if len(columns) < 3 or any(has_text(x.labels) for x in columns):
        return False
    tops = [np.fmax.reduce(x.numbers().astype(float), initial=0) for x in columns]
    return max(tops) <= 2 * min(tops)


def _holds_ids(column: Column) -> bool:
    if has_text(column.labels):
        return True
    x = column.numbers().astype(float)
    return len(np.unique(x)) >= MIN_IDS and np.mean((x != 0) & (x == x.round())) > 0.9
