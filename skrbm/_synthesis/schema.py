"""From the user's table to cells, and back with its dtypes, ranges and resolutions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skrbm._columns import frames
from skrbm._columns.column import TEXT, Column, from_objects
from skrbm._columns.grid import Grid
from skrbm._columns.kinds import BINNED, by_position, given_types
from skrbm._columns.novelty import warn_of_unseen
from skrbm._columns.reading import Table, read_table
from skrbm._synthesis.blurring import blur
from skrbm._synthesis.formats import (
    FEW,
    describe,
    describe_identifier,
    in_days,
    is_replaced,
    past_midnight,
)
from skrbm._synthesis.identifiers import fresh
from skrbm._synthesis.people import People

#: The name of the column that is added to a table with an entity.
N_ROWS = "the number of rows"


@dataclass
class Schema:
    """A stored model holds the fields. Lists have one entry a column.

    With an `entity` there is one more column, which has no dtype and which the user
    never sees: how many rows the person has.
    """

    names: list[Any]
    #: As in ``visible_types``. An identifier is a category with one value.
    kinds: list[Any]
    #: What `describe` says of each column.
    formats: list[dict[str, Any]]
    library: str | None
    dtypes: list[dict[str, Any]]
    entity: int | None
    #: The columns on which a person's rows agree, those two among them.
    fixed: list[int]

    @classmethod
    def learn(
        cls,
        table: Table,
        rows: np.ndarray,
        people: People,
        visible_types: Any,
        numeric_type: str,
        identifiers: list[int],
        guesses: bool,
    ) -> Self:
        """From these `rows` of the `table`. It `guesses` more `identifiers`, or not."""
        given, library = given_types(table, visible_types), frames.library_of(table.X)
        dtypes = frames.dtypes(table.X) if library else [{} for _ in table.names]
        names, described, key = list(table.names), [], people.entity
        fixed = [] if key is None else [key, *people.fixed, len(names)]
        for j, (name, dtype) in enumerate(zip(names, dtypes, strict=True)):
            column, may_guess = table.column(j).take(rows), guesses and j not in given
            if j in identifiers or is_replaced(column, name, j, people, may_guess):
                described.append(describe_identifier(column, name, dtype))
            else:
                facts = (
                    people.voting(j in fixed),
                    given.get(j),
                    numeric_type,
                    dtype,
                    library,
                )
                described.append(describe(table, j, column, *facts, may_guess))
        if fixed:
            sizes = Column(people.rows_each())
            own = Table(None, (len(rows), 1), [N_ROWS], columns=[sizes])
            described.append(
                describe(own, 0, sizes, people.voting(True), BINNED, BINNED, {})
            )
            names.append(N_ROWS)
        kinds, formats = map(list, zip(*described, strict=True))
        return cls(names, kinds, formats, library, dtypes, people.entity, fixed)

    def identifiers(self) -> list[int]:
        return [j for j, own in enumerate(self.formats) if "pattern" in own]

    def steps(self) -> np.ndarray:
        """Each column's last decimal place, or 0 if it is not rounded."""
        steps = np.zeros(len(self.formats))
        for j, own in enumerate(self.formats):
            if "grid" in own and (n := own["grid"][2]) is not None:
                # Any float32 has a last place, which is then one of the dtype.
                least = np.finfo(own["precision"]).eps * np.abs(own["range"]).max()
                steps[j] = 10.0**-n * (10.0**-n > least)
        return steps

    # From the user

    def cells(self, table: Table) -> np.ndarray:
        """Of a table with the columns of ``fit``. A person's number of rows is free."""
        columns = [self._cells(j, table, j) for j in range(len(self.dtypes))]
        columns += [np.full(table.shape[0], np.nan)] * (self.entity is not None)
        return np.stack(columns, axis=1)

    def _cells(self, j: int, table: Table, place: int) -> np.ndarray:
        """Categories that are not among its labels are numbered on from those."""
        column, own = table.column(place), self.formats[j]
        if "pattern" in own:
            x = np.zeros(len(column.cells))
        elif "labels" in own:
            codes = {label: k for k, label in enumerate(own["labels"])}
            cells = column.objects().tolist()
            x = np.array([codes.setdefault(x, len(codes)) for x in cells], float)
        else:
            table.refuse_text(place)
            x = in_days(column.numbers(), own).astype(own["precision"]).astype(float)
        return np.where(column.missing(), np.inf, x)

    def _are_unseen(self, cells: np.ndarray) -> np.ndarray:
        sizes = [len(x["labels"]) if "labels" in x else np.inf for x in self.formats]
        return np.isfinite(cells) & (cells >= sizes)

    def pooled(self, cells: np.ndarray) -> np.ndarray:
        """The `cells`, with a column's pool for each category that it does not keep."""
        pools = [len(x["labels"]) - 1 if x["has_pool"] else -1 for x in self.formats]
        return np.where(self._are_unseen(cells) & (np.array(pools) >= 0), pools, cells)

    def disguised(self, cells: np.ndarray, people: People) -> np.ndarray:
        """The training `cells` with nothing rare. A category with no pool is free."""
        result = self.pooled(cells)
        result[self._are_unseen(result)] = np.nan
        for j, own in enumerate(self.formats):
            if "range" in own:
                result[:, j] = blur(cells[:, j], people.voting(j in self.fixed)).astype(
                    own["precision"]
                )
        return result

    def warn_of_unseen(self, table: Table, cells: np.ndarray) -> None:
        """Say so if some column of its `cells` is mostly categories that are new."""
        is_new = self._are_unseen(cells)
        which = np.flatnonzero(2 * is_new.sum(axis=0) > np.isfinite(cells).sum(axis=0))
        for j in which[:1]:
            example = table.column(j).objects()[is_new[:, j]].tolist()[0]
            names = [self.names[k] for k in which]
            warn_of_unseen(names, example, self.formats[j]["labels"])

    def conditions(self, conditions: Any) -> np.ndarray:
        """The cells that a dict or a frame asks for, in one row or in its own."""
        whole = Table(None, (0, n := len(self.dtypes)), self.names[:n])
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
            is_seen = x < len(own["labels"])
        elif len(values := own["values"]):
            is_seen = np.isin(x, values)
        else:
            is_seen = (own["limits"][0] <= x) & (x <= own["limits"][1])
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
            hint = "a value like its own, from {:g} to {:g}".format(*own["limits"])
        row = f" in row {np.argmin(is_seen)}" * (len(is_seen) > 1)
        hint += ", or None for a missing cell" * own["has_missing"]
        raise ValueError(
            f"The condition on column {self.names[j]!r}{row} asks for what the "
            f"training rows never had, or too few people did. Use {hint}."
        )

    # To the user

    def rounded(self, j: int, x: np.ndarray) -> np.ndarray:
        """Numbers at column j's resolution."""
        own = self.formats[j]
        return Grid(*own["grid"]).nearest(x).astype(own["precision"]).astype(float)

    def clipped(self, j: int, x: np.ndarray, ends: str = "range") -> np.ndarray:
        """Numbers within the range of column j's disguised cells, or its limits."""
        return np.where(np.isinf(x), x, np.clip(x, *self.formats[j][ends]))

    def table(self, cells: np.ndarray, owners: np.ndarray | None = None) -> Any:
        """Complete `cells` as the kind of table that was fitted.

        `owners` numbers each row's person from 0. Without it, each has one row.
        """
        missing, columns = np.isinf(cells[:, : len(self.dtypes)]), []
        for j, dtype in enumerate(self.dtypes):
            own, x, gaps = self.formats[j], cells[:, j], missing[:, j]
            if "pattern" in own:
                is_shared = owners is not None and j in self.fixed
                who: Any = owners if is_shared else np.arange(len(x))
                is_uuid = dtype.get("label", dtype.get("cell")) == "uuid"
                columns.append(fresh(own["pattern"], who, own["time"], is_uuid))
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
        for j, (x, dtype) in enumerate(zip(columns, self.dtypes, strict=True)):
            if "midnight" in self.formats[j]:
                x = x - past_midnight(x, dtype, self.library)
                # That step may have crossed a change of the clocks.
                columns[j] = x - np.minimum(past_midnight(x, dtype, self.library), 0)
        return frames.from_cells(
            columns, self.names, self.dtypes, self.library, missing
        )
