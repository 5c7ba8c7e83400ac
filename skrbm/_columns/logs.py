"""A log: a frame with a row for each time that a user took an item up, or rated it."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from skrbm._columns import frames
from skrbm._columns.column import has_text


class Ids(NamedTuple):
    """A column of ids."""

    name: Any
    series: Any
    #: Each id once, in order, and each row's place among them.
    labels: list[Any]
    codes: np.ndarray

    @classmethod
    def of(cls, X: Any, name: Any) -> Self:
        series = _series(X, name)
        labels, codes = _distinct(series, name)
        if np.any(codes < 0):
            raise ValueError(
                f"Column {name!r} has no id in {np.sum(codes < 0):,} rows. Drop those."
            )
        order = sorted(
            np.unique(codes), key=lambda k: (has_text([labels[k]]), labels[k])
        )
        places = np.zeros(len(labels), int)
        places[order] = np.arange(len(order))
        return cls(name, series, [labels[k] for k in order], places[codes])

    def among(self, known: list[Any]) -> np.ndarray:
        """Each row's place among the `known` ids, or −1."""
        if not {has_text([x]) for x in self.labels} & {has_text([x]) for x in known}:
            raise ValueError(
                f"Column {self.name!r} has ids such as {self.labels[0]!r}, but they "
                f"are to be matched with ones such as {known[0]!r}. Give both one type."
            )
        places = {label: k for k, label in enumerate(known)}
        return np.array([places.get(label, -1) for label in self.labels])[self.codes]

    def at(self, places: np.ndarray) -> Any:
        """A column of the ids at these `places`, in their own dtype."""
        return self.series[np.unique(self.codes, return_index=True)[1][places]]

    def dtype(self) -> frames.Dtype:
        return frames.dtypes(self.series.to_frame().to_native())[0]


class Log(NamedTuple):
    users: Ids
    items: Ids
    #: NaN for a row that has none; None if there is no such column.
    ratings: np.ndarray | None

    @classmethod
    def of(cls, X: Any, columns: Any) -> Self:
        """From the frame X, whose `columns` are the user, the item and any rating."""
        if len(set(columns)) != len(columns) or len(columns) not in (2, 3):
            raise ValueError(
                f"columns is {columns!r}. Name the column of users, that of items, and "
                "that of ratings if there is one."
            )
        users, items = (Ids.of(X, name) for name in columns[:2])
        if len(columns) == 2:
            return cls(users, items, None)
        column = frames.read(_series(X, columns[2]), columns[2])
        if column.time or has_text(column.labels) or np.isinf(column.numbers()).any():
            raise ValueError(
                f"Column {columns[2]!r} has ratings that are not finite numbers. "
                "Convert it, or leave it out of columns."
            )
        return cls(users, items, column.numbers().astype(float))

    def entries(self, items: list[Any]) -> sparse.coo_array:
        """Users by these `items`. With no ratings, a cell counts its rows."""
        places, ratings = self.items.among(items), self.ratings
        x = np.ones(len(places)) if ratings is None else ratings
        known, shape = places >= 0, (len(self.users.labels), len(items))
        cells = self.users.codes[known], places[known]
        entries = sparse.coo_array((x[known], cells), shape)
        if ratings is None:
            entries.sum_duplicates()
        return entries

    def unrated(self, items: list[Any]) -> sparse.csr_array:
        """Users by these `items`, with an entry where a row has no rating."""
        marks = np.isnan(self.ratings) if self.ratings is not None else False
        own = self._replace(ratings=np.ones(len(self.users.codes)) * marks)
        return own.entries(items).tocsr() > 0

    def weighed(self, weights: np.ndarray) -> tuple["Log", np.ndarray]:
        """It without the rows of weight 0, and each user's weight."""
        kept, by_user = weights > 0, np.zeros(len(self.users.labels))
        users, items = (own._replace(codes=own.codes[kept]) for own in self[:2])
        by_user[users.codes] = weights[kept]
        if np.any(by_user[users.codes] != weights[kept]):
            raise ValueError(
                "sample_weight differs between the rows of one user, but it weighs "
                "whole users. Give a user's rows one weight, or 0 to leave some out."
            )
        ratings = None if self.ratings is None else self.ratings[kept]
        return Log(users, items, ratings), by_user


class Catalogue(NamedTuple):
    """The items of a fitted log. A stored model holds the fields."""

    labels: list[Any]
    dtype: frames.Dtype
    library: str

    def column(self, places: np.ndarray, library: str) -> Any:
        """The ids at these `places`, for a frame of this `library`."""
        cells = frames.objects(np.fromiter(self.labels, object), self.dtype)
        if library != self.library:
            return frames.inferred(cells, library)[places]
        return frames.build(cells, self.dtype, library)[places]


def ranked(
    owners: Ids,
    items: Catalogue,
    names: list[Any],
    best: np.ndarray,
    scores: np.ndarray,
) -> Any:
    """A frame of the `best` items of each of the `owners`, and their `scores`."""
    library = str(owners.series.implementation)
    rows, ranks = np.nonzero(best >= 0)
    columns = [
        owners.at(rows),
        items.column(best[rows, ranks], library),
        frames.inferred(scores[rows, ranks].tolist(), library),
    ]
    return frames.frame([frames.unindexed(own) for own in columns], names)


def _distinct(series: Any, name: Any) -> tuple[list[Any], np.ndarray]:
    """A table's reader takes any id but a tuple, such as one of shop and article."""
    if not isinstance(series[0], tuple):
        return frames.read(series, name).distinct()
    labels = [x for x in dict.fromkeys(series.to_list()) if isinstance(x, tuple)]
    places = {label: k for k, label in enumerate(labels)}
    return labels, np.array([places.get(x, -1) for x in series.to_list()])


def _series(X: Any, name: Any) -> Any:
    frames.refuse_lazy(X)
    if frames.library_of(X) is None:
        raise TypeError(
            f"With columns, rows must come in a data frame, not a {type(X).__name__}. "
            "For a matrix of users by items, leave columns at None."
        )
    if name not in (names := frames.names_of(X)):
        raise ValueError(f"columns names {name!r}, but the frame has only {names}.")
    if not X.shape[0]:
        raise ValueError("The frame has no rows. Pass at least one.")
    return frames.wrapped(X)[:, names.index(name)]
