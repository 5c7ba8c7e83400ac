"""From the user's table to cells, and back with its dtypes, ranges and resolutions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skrbm._columns import frames
from skrbm._columns.column import TEXT, ZONED, Column, from_objects
from skrbm._columns.grid import Grid
from skrbm._columns.kinds import (
    BERNOULLI,
    CATEGORICAL,
    by_position,
    given_types,
    refuse_too_many,
    seen_labels,
)
from skrbm._columns.novelty import warn_of_unseen
from skrbm._columns.reading import Table, read_table
from skrbm._columns.reals import refuse_huge
from skrbm._columns.strays import fences
from skrbm._columns.text import check_text
from skrbm._synthesis.identifiers import find_identifiers, fresh, pattern_for

#: Of a column with at most so many values, a condition must be one.
FEW = 20
#: The cell of a category that the training rows do not have.
UNSEEN = -1
#: In microseconds.
DAY = 86_400e6


@dataclass
class Schema:
    """A stored model holds the fields. Lists have one entry a column."""

    names: list[Any]
    #: As in ``visible_types``. An identifier is a category with one value.
    kinds: list[Any]
    #: What `_describe` says of each column.
    formats: list[dict[str, Any]]
    library: str | None
    dtypes: list[dict[str, Any]]

    @classmethod
    def learn(
        cls,
        table: Table,
        rows: np.ndarray,
        visible_types: Any,
        numeric_type: str,
        identifiers: Any,
    ) -> Self:
        """From these `rows` of the `table`."""
        given, library = given_types(table, visible_types), frames.library_of(table.X)
        dtypes = frames.dtypes(table.X) if library else [{} for _ in table.names]
        is_auto = isinstance(identifiers, str)
        named = dict.fromkeys(() if is_auto or identifiers is None else identifiers)
        found, kinds, formats = list(by_position(table, named, "identifiers")), [], []
        columns = [table.column(j).take(rows) for j in range(table.shape[1])]
        if is_auto:
            free = {j: name for j, name in enumerate(table.names) if j not in given}
            found = find_identifiers(columns, free)
        for j, (name, column) in enumerate(zip(table.names, columns, strict=True)):
            own: dict[str, Any]
            if j in found:
                kind, own = CATEGORICAL, {"pattern": pattern_for(table.column(j), name)}
                if "categories" in dtypes[j]:
                    dtypes[j]["categories"] = []
            else:
                kind = given.get(j) or _kind(column, name, numeric_type)
                if kind != CATEGORICAL:
                    table.refuse_text(j)
                own = {}
                if kind != CATEGORICAL and _is_daily(column, dtypes[j], library):
                    own["midnight"] = float(np.fmin.reduce(column.cells))
                    column = column._replace(cells=_in_days(column.cells, own))
                own |= _describe(column, name, kind)
            own |= {"has_missing": bool(column.missing().any()), "time": column.time}
            kinds.append(CATEGORICAL if own.get("labels") == [] else kind)
            formats.append(own)
        return cls(table.names, kinds, formats, library, dtypes)

    def identifiers(self) -> list[int]:
        return [j for j, own in enumerate(self.formats) if "pattern" in own]

    # From the user

    def cells(self, table: Table) -> np.ndarray:
        """Of a table with the columns of ``fit``."""
        columns = [self._cells(j, table, j) for j in range(len(self.names))]
        return np.stack(columns, axis=1)

    def _cells(self, j: int, table: Table, place: int) -> np.ndarray:
        column, own = table.column(place), self.formats[j]
        if "pattern" in own:
            x = np.zeros(len(column.cells))
        elif "labels" in own:
            codes = {label: k for k, label in enumerate(own["labels"])}
            x = np.array(
                [codes.get(x, UNSEEN) for x in column.objects().tolist()], float
            )
        else:
            table.refuse_text(place)
            x = _in_days(column.numbers(), own).astype(own["precision"]).astype(float)
        return np.where(column.missing(), np.inf, x)

    def warn_of_unseen(self, table: Table, cells: np.ndarray) -> None:
        """Say so if some column of its `cells` is mostly categories that are new."""
        is_new = (cells == UNSEEN) & ["labels" in own for own in self.formats]
        which = np.flatnonzero(2 * is_new.sum(axis=0) > np.isfinite(cells).sum(axis=0))
        for j in which[:1]:
            example = table.column(j).objects()[is_new[:, j]].tolist()[0]
            names = [self.names[k] for k in which]
            warn_of_unseen(names, example, self.formats[j]["labels"])

    def conditions(self, conditions: Any) -> np.ndarray:
        """The cells that a dict or a frame asks for, in one row or in its own."""
        whole = Table(None, (0, len(self.names)), self.names)
        if isinstance(conditions, Mapping):
            cells = by_position(whole, conditions, "conditions")
            asked = {j: (self._one_cell(j, x), 0) for j, x in cells.items()}
        else:
            table = read_table(conditions)
            places = {name: (table, k) for k, name in enumerate(table.names)}
            asked = by_position(whole, places, "conditions")
        n_rows = max((table.shape[0] for table, _ in asked.values()), default=1)
        wanted = np.full((n_rows, len(self.names)), np.nan)
        for j, (table, k) in asked.items():
            own, column = self.formats[j], table.column(k)
            is_text = any(isinstance(x, TEXT) for x in column.labels or [])
            if "pattern" in own:
                raise ValueError(
                    f"Column {self.names[j]!r} is an identifier, which gets fresh "
                    "values and takes no condition. Leave it out, or fit with other "
                    "identifiers."
                )
            if not column.missing().all() and (
                column.time != own["time"] or (is_text and "labels" not in own)
            ):
                raise ValueError(
                    f"The condition on column {self.names[j]!r} is of the wrong type. "
                    f"Give {own['time'] or 'numbers or labels like its own'}."
                )
            wanted[:, j] = self._cells(j, table, k)
            self.refuse_unseen(j, self._is_seen(j, wanted[:, j]))
        return wanted

    def _one_cell(self, j: int, value: Any) -> Table:
        name, own = self.names[j], self.formats[j]
        if isinstance(value, np.datetime64 | np.timedelta64):
            value = value.astype(f"{value.dtype.kind}8[us]").item()
        if np.ndim(value):
            raise ValueError(
                f"The condition on column {name!r} has several values. Give one, or "
                "pass a frame with a row for each sample."
            )
        is_label = "labels" in own and not own["time"]
        column = from_objects([value], name, self.library is not None, is_label)
        return Table(None, (1, 1), [name], columns=[column])

    def _is_seen(self, j: int, x: np.ndarray) -> np.ndarray:
        own, is_missing = self.formats[j], np.isinf(x)
        if "labels" in own:
            is_seen = x != UNSEEN
        elif len(values := own["values"]):
            is_seen = np.isin(x, values)
        else:
            is_seen = (own["range"][0] <= x) & (x <= own["range"][1])
            is_seen &= (x == np.rint(x)) | (not own["is_integer"])
        return np.where(is_missing, own["has_missing"], is_seen)

    def refuse_unseen(self, j: int, is_seen: np.ndarray, tie: Any = None) -> None:
        """Raise unless training had each condition on column j, tied to `tie`."""
        if is_seen.all():
            return
        own = self.formats[j]
        had = own["labels"] if "labels" in own else own["values"].tolist()
        if tie is not None and not had:
            hint = f"one of its own cells, since it goes with {self.names[tie]!r}"
        elif own["time"]:
            hint = "one within its range"
        elif had or "labels" in own:
            hint = f"one of {had[:FEW]}{' and so on' * (len(had) > FEW)}"
        else:
            hint = "a value like its own, from {:g} to {:g}".format(*own["range"])
        row = f" in row {np.argmin(is_seen)}" * (len(is_seen) > 1)
        hint += ", or None for a missing cell" * own["has_missing"]
        raise ValueError(
            f"The condition on column {self.names[j]!r}{row} asks for what the "
            f"training rows never had. Use {hint}."
        )

    # To the user

    def rounded(self, j: int, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Numbers at column j's resolution and in its range; and which were in it."""
        own = self.formats[j]
        x = Grid(*own["grid"]).nearest(x).astype(own["precision"]).astype(float)
        inside = np.where(np.isinf(x), x, np.clip(x, *own["range"]))
        return inside, inside == x

    def table(self, cells: np.ndarray) -> Any:
        """Complete `cells` as the kind of table that was fitted."""
        missing, columns = np.isinf(cells), []
        for own, x, gaps in zip(self.formats, cells.T, missing.T, strict=True):
            if "pattern" in own:
                columns.append(fresh(own["pattern"], len(x)))
            elif "labels" in own:
                labels = np.array(own["labels"] or [np.nan], dtype=object)
                columns.append(labels[np.where(gaps, 0, x).astype(int)])
            else:
                columns.append(np.where(gaps, own["range"][0], x))
        if self.library is None:
            has_text = any(isinstance(x[0], TEXT) for x in columns)
            result = np.stack(columns, axis=1).astype(object if has_text else float)
            result[missing] = np.nan
            return result
        series = []
        for j, (x, dtype) in enumerate(zip(columns, self.dtypes, strict=True)):
            if "midnight" in self.formats[j]:
                x = x - _past_midnight(x, dtype, self.library)
                # That step may have crossed a change of the clocks.
                x = x - np.minimum(_past_midnight(x, dtype, self.library), 0)
            values, seen = np.full(len(x), None), ~missing[:, j]
            values[seen] = frames.objects(x[seen], dtype)
            series.append(frames.build(values.tolist(), dtype, self.library))
        return frames.frame(series, self.names)


def _is_daily(column: Column, dtype: frames.Dtype, library: Any) -> bool:
    """Whether it holds nothing but midnights in a time zone."""
    if column.time != ZONED or not len(x := np.unique(column.cells[~column.missing()])):
        return False
    return not _past_midnight(x, dtype, library).any()


def _past_midnight(x: np.ndarray, dtype: frames.Dtype, library: str) -> np.ndarray:
    """How long after the nearest midnight of their zone these times are."""
    times = frames.build(frames.objects(x, dtype), dtype, library).to_list()
    clocks = x + [1e6 * time.utcoffset().total_seconds() for time in times]
    return clocks - DAY * np.rint(clocks / DAY)


def _in_days(x: np.ndarray, own: dict[str, Any]) -> np.ndarray:
    """Summer time moves midnight in UTC, which would hide that these are whole days."""
    if "midnight" not in own:
        return x
    return own["midnight"] + DAY * np.rint((x - own["midnight"]) / DAY)


def _kind(column: Column, name: Any, numeric_type: str) -> str:
    """Unlike ``"auto"`` elsewhere, a grey value is a number, and comes back as one."""
    if column.labels is not None:
        check_text(column, name)
        return CATEGORICAL
    values = np.unique(column.cells).tolist()
    if values == [0, 1]:
        return BERNOULLI
    return CATEGORICAL if np.sum(~np.isnan(values)) <= 2 else numeric_type


def _describe(column: Column, name: Any, kind: Any) -> dict[str, Any]:
    """A category's labels, or what a number's draws and conditions must keep to."""
    if column.missing().all():
        return {"labels": []}
    if kind == CATEGORICAL:
        refuse_too_many(labels := seen_labels(column), name)
        return {"labels": labels}
    x, counts = np.unique(column.numbers()[~column.missing()], return_counts=True)
    refuse_huge(x := x.astype(float), name)
    low, high = fences(x, counts)
    grid = Grid.of(x[(low <= x) & (x <= high)])
    with np.errstate(over="ignore"):
        is_single = not grid.is_whole and np.array_equal(x.astype(np.float32), x)
    return {
        "range": x[[0, -1]],
        "values": x[: len(x) * (len(x) <= FEW)].copy(),
        "grid": tuple(grid),
        "is_integer": bool(np.all(x == np.rint(x))),
        "precision": "float32" if is_single else "float64",
    }
