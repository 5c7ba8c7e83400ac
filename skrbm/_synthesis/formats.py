"""What is kept of one column: its common labels, or the range of its numbers."""

import math
import sys
from typing import Any

import numpy as np

from skrbm._columns import frames
from skrbm._columns.column import DAY, ZONED, Column, has_text
from skrbm._columns.grid import Grid
from skrbm._columns.kinds import BERNOULLI, CATEGORICAL, refuse_too_many, seen_labels
from skrbm._columns.reading import Table
from skrbm._columns.reals import refuse_huge
from skrbm._columns.text import check_text
from skrbm._synthesis.blurring import blur, grid_of
from skrbm._synthesis.identifiers import (
    holds_measures,
    is_identifier,
    is_measure,
    is_serial,
    pattern_for,
)
from skrbm._synthesis.people import People

#: A column's kind, as in ``visible_types``, and its format.
Description = tuple[Any, dict[str, Any]]

#: If a column has at most this many values, a condition on it must be one of them.
FEW = 20
#: Text whose common values fill less than this share of it is taken for an identifier.
MIN_COMMON_SHARE = 0.1
#: The label that stands for all the rare text of a column.
POOL = "(other)"
#: The kinds of cell that can hold that label. An array's have no kind.
TEXT_CELLS = (None, "str", "str_", "string", "categorical", "bytes", "binary")


def is_replaced(
    column: Column, name: Any, j: int, people: People, guesses: bool
) -> bool:
    """Whether column j is replaced by fresh values, given that the user did not say."""
    if j == people.entity and not is_measure(column):
        return True
    if j == people.entity or j in people.fixed:
        column = column.take(np.unique(people.keys[0], return_index=True)[1])
        # Drawn dates or fractions would be real keys, if those leave hardly a gap.
        if is_measure(column):
            x = np.unique(column.cells[~column.missing()]).astype(float)
            step = Grid.of(x).spacing if len(x) else 0
            return is_serial(column, step) and np.median(np.diff(x)) <= 2 * step
    # Other text is judged by `describe`, which keeps its common values.
    return guesses and is_identifier(column, name)


def describe_identifier(column: Column, name: Any, dtype: frames.Dtype) -> Description:
    _keep_categories(dtype, [])
    return CATEGORICAL, _format(column, pattern=pattern_for(column, name))


def describe(
    table: Table,
    j: int,
    column: Column,
    people: People,
    kind: Any,
    numeric_type: str,
    dtype: frames.Dtype,
    library: Any = None,
    guesses: bool = False,
) -> Description:
    """Of some rows of column j. Rare categories leave its `dtype`, in place."""
    name, rows = table.names[j], np.flatnonzero(~column.missing())
    places, observed = column.distinct()[1][rows], people.take(rows)
    counts = observed.counts(places)
    is_common = counts >= people.min_count
    if observed.n_people() < people.min_count:
        _keep_categories(dtype, [])
        return CATEGORICAL, _format(column, labels=[])
    if kind is None and column.labels is not None:
        is_thin = guesses and np.mean(is_common & (counts > 1)) < MIN_COMMON_SHARE
        if not is_thin or holds_measures(column):
            check_text(column, name, keeps_rare=False)
        if is_thin:
            return describe_identifier(column, name, dtype)
        kind = CATEGORICAL
    elif kind is None:
        # Unlike "auto" elsewhere, a grey value is a number, and comes back as one.
        values = np.unique(column.cells).tolist()
        is_pair = places.max() < 2 and is_common.all()
        kind = (
            BERNOULLI if values == [0, 1] else CATEGORICAL if is_pair else numeric_type
        )
    if kind != CATEGORICAL:
        table.refuse_text(j)
        _keep_categories(dtype, seen_labels(column.take(rows[is_common])))
        return kind, _describe_numbers(column, name, people, dtype, library)

    labels = seen_labels(column.take(rows[is_common])) if is_common.any() else []
    has_pool = (
        has_text(column.labels)
        and dtype.get("label", dtype.get("cell")) in TEXT_CELLS
        and not dtype.get("ordered")
        and people.take(rows[~is_common]).n_people() >= people.min_count
    )
    if not (labels or has_pool):
        return describe_identifier(column, name, dtype)
    refuse_too_many(labels, name)
    _keep_categories(dtype, labels)
    if has_pool:
        labels.append(_pool_label(column.labels or []))
        dtype.get("categories", []).append(labels[-1])
    return kind, _format(column, labels=labels, has_pool=has_pool)


def _format(column: Column, **own: Any) -> dict[str, Any]:
    shared = {"has_missing": bool(column.missing().any()), "time": column.time}
    return shared | {"has_pool": False} | own


def _keep_categories(dtype: frames.Dtype, labels: list[Any]) -> None:
    """A categorical dtype lists its values, even those that no row has."""
    if "categories" in dtype:
        common = set(labels)
        dtype["categories"] = [x for x in dtype["categories"] if x in common]


def _pool_label(labels: list[Any]) -> str | bytes:
    """One that is not among the real `labels`, and of their type."""
    pool = POOL
    while pool in labels or pool.encode() in labels:
        pool = f"({pool})"
    return pool.encode() if all(isinstance(x, bytes) for x in labels) else pool


def _describe_numbers(
    column: Column, name: Any, people: People, dtype: frames.Dtype, library: Any
) -> dict[str, Any]:
    """What a number's draws and conditions must keep to."""
    own, rows = _format(column), np.flatnonzero(~column.missing())
    x, people = column.numbers()[rows].astype(float), people.take(rows)
    refuse_huge(x, name)
    if column.time == ZONED and not past_midnight(np.unique(x), dtype, library).any():
        # Which midnight it is does not matter, and a real one could be a rare cell.
        own["midnight"] = float(x.min() % DAY)
        x = in_days(x, own)
    grid = grid_of(x, people)
    with np.errstate(over="ignore"):
        is_single = not grid.is_whole and np.array_equal(x.astype(np.float32), x)
    precision = "float32" if is_single else "float64"
    disguised = blur(x, people).astype(precision).astype(float)
    values = np.unique(disguised)
    is_listed = len(values) <= FEW and np.array_equal(x, disguised)
    return own | {
        "range": values[[0, -1]],
        "limits": _limits(x, people),
        "values": values[: len(values) * is_listed].copy(),
        "grid": tuple(grid),
        "is_integer": bool(np.all(x == np.rint(x))),
        "precision": precision,
    }


def _limits(x: np.ndarray, people: People) -> np.ndarray:
    """Bounds on all the real cells. A rare extreme is rounded outwards to one digit."""
    ends = np.array([x.argmin(), x.argmax()])
    low, high = x[ends]
    unit = 10.0 ** math.floor(math.log10(max(high - low or 1, sys.float_info.min)))
    rounded = unit * np.array([np.ceil(low / unit) - 1, np.floor(high / unit) + 1])
    return np.where(people.are_common(x)[ends], x[ends], rounded)


def past_midnight(x: np.ndarray, dtype: frames.Dtype, library: str) -> np.ndarray:
    """How long after the nearest midnight of their zone these times are."""
    times = frames.build(frames.objects(x, dtype), dtype, library).to_list()
    clocks = x + [1e6 * time.utcoffset().total_seconds() for time in times]
    return clocks - DAY * np.rint(clocks / DAY)


def in_days(x: np.ndarray, own: dict[str, Any]) -> np.ndarray:
    """Summer time moves midnight in UTC, which would hide that these are whole days."""
    if "midnight" not in own:
        return x
    return own["midnight"] + DAY * np.rint((x - own["midnight"]) / DAY)
