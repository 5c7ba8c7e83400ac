"""The codec of a table: the codecs of its kinds of column, side by side."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from skrbm._arrays import (
    HOST,
    Array,
    as_like,
    gather_rows,
    merge_duplicates,
    namespace,
    row_blocks,
    take,
    to_numpy,
    zeros,
)
from skrbm._columns import frames
from skrbm._columns.base import Codec, Columns
from skrbm._columns.binned import Binned
from skrbm._columns.bits import Bits, Spins, gather_probabilities
from skrbm._columns.categories import Categories, need_codes
from skrbm._columns.copies import Copies
from skrbm._columns.custom import Custom
from skrbm._columns.histogram import Histogram
from skrbm._columns.kinds import (
    BERNOULLI,
    BINNED,
    CATEGORICAL,
    CUSTOM,
    GAUSSIAN,
    ORDER,
    Pairs,
    given_types,
    learn_kinds,
)
from skrbm._columns.reading import Table, read_table
from skrbm._columns.reals import Reals, pooled_moments, refuse_huge, survey
from skrbm._columns.spins import are_spins
from skrbm._models.layer import slices
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm._rows import Data, Rows, States, row_counts
from skrbm.units import Bernoulli, Gaussian, Softmax, Units

#: The rows of a later chunk that are checked against the first rows' bins.
MAX_CHECKED = 200
#: There is a warning if more than this share of them lie outside a column's bins.
MAX_BEYOND = 0.15


@dataclass
class TableCodec(Codec):
    """A stored model holds the fields. Lists have one entry a column, in X's order."""

    names: list[Any]
    kinds: list[str]
    #: The unit type that the user gave a column, or None for that of its kind.
    units: list[Units | None]
    categories: list[Any]
    #: Of the real columns, as `column_moments` gives them.
    moments: np.ndarray
    #: The data frame library, its dtypes, and the positions of the boolean columns.
    library: str | None
    dtypes: list[dict[str, Any]]
    booleans: list[int]
    #: By position, the fields of each binned column's `Histogram`.
    bins: dict[int, dict[str, Any]] = field(default_factory=dict)
    #: Whether the columns of bits hold −1 and +1.
    has_spins: bool = False
    pairs: Pairs = field(default_factory=dict)
    #: By position, the column whose units each copy shares.
    copies: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.reals = np.flatnonzero(np.array(self.kinds) == GAUSSIAN)
        self.has_reals, self.has_bins = len(self.reals) > 0, bool(self.bins)
        self.has_codes = any(need_codes(labels or []) for labels in self.categories)
        self.shared = Copies(self.copies, len(self.kinds)) if self.copies else None
        is_plain = not (self.pairs or self.copies)
        self.is_all_bits = set(self.kinds) == {BERNOULLI} and is_plain
        # Columns with equal unit types share a block of the visible layer.
        groups: list[list[int]] = []
        distinct = (j for j in range(len(self.kinds)) if j not in self.copies)
        for j in sorted(distinct, key=lambda j: ORDER.index(self.kinds[j])):
            alike = (group for group in groups if self._are_alike(group[0], j))
            if (group := next(alike, None)) is None:
                groups.append(group := [])
            group.append(j)
        self.parts = [self._part(group) for group in groups]
        self.has_custom = any(isinstance(part, Custom) for part in self.parts)
        self.slices = slices(int(part.widths().sum()) for part in self.parts)
        self.n_units = self.slices[-1].stop

    def _are_alike(self, i: int, j: int) -> bool:
        one, other = self.units[i], self.units[j]
        if one is None or other is None or type(one) is not type(other):
            return one is other and self.kinds[i] == self.kinds[j]
        settings = other.get_params()
        return all(np.array_equal(x, settings[k]) for k, x in one.get_params().items())

    def _part(self, which: list[int]) -> Columns:
        """The codec of these columns, which are alike."""
        kind, own, positions = (
            self.kinds[which[0]],
            self.units[which[0]],
            np.array(which),
        )
        if kind == BERNOULLI:
            part, usual = (Spins, (-1.0, 1.0)) if self.has_spins else (Bits, (0.0, 1.0))
            ends = np.transpose([self.pairs.get(j, usual) for j in which])
            return part(positions, Bernoulli(), np.isin(positions, self.booleans), ends)
        if kind == GAUSSIAN:
            moments = self.moments[:, np.searchsorted(self.reals, positions)]
            return Reals(positions, own or Gaussian(), moments)
        if kind == BINNED:
            return Binned(positions, [Histogram(**self.bins[j]) for j in which])
        if kind == CATEGORICAL:
            labels = [self.categories[j] for j in which]
            return Categories(positions, own or Softmax(), labels)
        return Custom(positions, own)  # type: ignore[arg-type]

    @classmethod
    def learn(
        cls,
        table: Table,
        visible_types: Any,
        categories: Any,
        numeric_type: str,
        weights: np.ndarray,
        finds_spins: bool = False,
        finds_pixels: bool = False,
        finds_pairs: bool = False,
    ) -> Self:
        """The columns' kinds, categories and bins, with no scales yet."""
        choices = visible_types, categories, numeric_type
        kinds, units, found, pairs = learn_kinds(
            table, *choices, weights, finds_pixels, finds_pairs
        )
        has_spins = finds_spins and _make_spins(table, visible_types, kinds)
        library = frames.library_of(table.X)
        return cls(
            table.names,
            kinds,
            units,
            found,
            np.zeros((3, kinds.count(GAUSSIAN))),
            library,
            frames.dtypes(table.X) if library else [],
            [j for j, column in enumerate(table.columns or []) if column.is_bool],
            {j: _bins(table, j, weights) for j, x in enumerate(kinds) if x == BINNED},
            has_spins,
            {} if has_spins else pairs,
        )

    def discrete_kinds(self) -> list[Any]:
        """What equal columns must also have in common to be copies, or else None."""
        return [
            (self.categories[j], self.pairs.get(j), j in self.booleans)
            if kind in (BERNOULLI, CATEGORICAL) and self.units[j] is None
            else None
            for j, kind in enumerate(self.kinds)
        ]

    def survey(self, values: Array, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The real columns' moments, and the limits beyond which cells are strays."""
        return survey(values, self.reals, rows)

    def fenced(self, data: Data, limits: np.ndarray) -> Data:
        """`data` with its strays at the `limits`, since one would ruin an update."""
        if np.isinf(limits).all():
            return data
        bounds = np.repeat([[-np.inf], [np.inf]], self.n_units, axis=1)
        for part, own in zip(self.parts, self.slices, strict=True):
            if isinstance(part, Reals):
                cells = limits[:, np.searchsorted(self.reals, part.positions)]
                bounds[:, own] = (cells - part.means) / part.scales
        return replace(data, states=partial(_clipped, data.states, bounds))

    def warn_beyond_bins(self, values: Array, rows: Rows) -> None:
        """Say so if these later rows lie where the first ones made no bins."""
        x = gather_rows(values, rows.draw(MAX_CHECKED, np.random.default_rng(0)), HOST)
        for j, bins in self.bins.items():
            low, high = bins["edges"][[0, -1]]
            share = np.mean((x[:, j] < low) | (x[:, j] > high))
            if share > max(MAX_BEYOND, 2.5 / len(rows)):
                warnings.warn(
                    f"{share:.0%} of column {self.names[j]!r} lies beyond its bins, "
                    f"which the first rows set from {low:g} to {high:g}, and counts as "
                    "in the outer ones. Start afresh, with rows that span its range.",
                    UserWarning,
                    stacklevel=2,
                )

    def scaled(self, moments: np.ndarray) -> Self:
        """This codec, with the rows of these `moments` added to those of its scales."""
        return replace(self, moments=pooled_moments(self.moments, moments))

    # The model

    def unit_types(self, real: Units | None = None) -> list[tuple[Units, int]]:
        """The visible layer; `real` is for the columns of the kind "gaussian"."""
        types = []
        for part, own in zip(self.parts, self.slices, strict=True):
            j = part.positions[0]
            is_plain_real = self.kinds[j] == GAUSSIAN and self.units[j] is None
            types.append(((is_plain_real and real) or part.units, own.stop - own.start))
        return types

    def normal_units(self) -> tuple[int, ...]:
        types = self.unit_types()
        is_real = np.repeat([x._is_real for x, _ in types], [n for _, n in types])
        return tuple(np.flatnonzero(is_real).tolist())

    def first_units(self) -> np.ndarray:
        """Where each column's units begin, in the order of the states."""
        widths = np.concat([part.widths() for part in self.parts])
        return np.cumsum(widths) - widths

    def number_units(self) -> tuple[np.ndarray, list[tuple[int, int]]]:
        """Whether each unit is a quantity; and each binned column's first and last."""
        kinds, firsts = np.array(self.kinds)[self.owners()], self.first_units()
        ends = zip(firsts.tolist(), [*firsts[1:].tolist(), self.n_units], strict=True)
        binned = [(i, j - 1) for i, j in ends if kinds[i] == BINNED]
        return np.isin(kinds, [GAUSSIAN, CUSTOM]), binned

    def curves(self) -> list[tuple[slice, np.ndarray]]:
        """Each binned column's units, with their normal scores and with their means."""
        bins = zip(self.number_units()[1], sorted(self.bins), strict=True)
        return [
            (slice(first, last + 1), curve)
            for (first, last), j in bins
            for curve in Histogram(**self.bins[j]).curves()
        ]

    def shown(self, model: RBM, like: Array, *other: Array) -> dict[str, Array]:
        """The public arrays of `model`, in the table's own units and order.

        `other` weights and hidden biases take the place of its own.
        """
        upper = other or (model.coupling.unit_fields(), model.hidden.bias)
        weights, hidden_bias, bias = (
            to_numpy(x).astype(float) for x in (*upper, model.visible.bias)
        )
        variances: dict[int, float] = {}
        for part, own, fitted in self._with_blocks(model):
            variances |= part.express(weights[own], bias[own], hidden_bias, fitted)
        order = self.unit_order()
        n_uses = np.bincount(order)  # Copies get equal parts.
        weights[: self.n_units] /= n_uses[:, None]
        bias[: self.n_units] /= n_uses
        with np.errstate(over="ignore"):  # No answer is computed from these.
            return {
                "components_": as_like(weights[order], like).T,
                "intercept_visible_": as_like(bias[order], like),
                "intercept_hidden_": as_like(hidden_bias, like),
                "variance_": as_like([variances[j] for j in sorted(variances)], like),
            }

    def visible_types(self, model: RBM | None = None) -> dict[Any, Any]:
        """Each column's kind, or its own unit type with what `model` has learnt."""
        types = [
            clone(u) if u else k for u, k in zip(self.units, self.kinds, strict=True)
        ]
        for part, _, fitted in self._with_blocks(model) if model else ():
            learnt = {name: to_numpy(x) for name, x in fitted.parameters_.items()}
            for j, own in zip(part.positions, slices(part.widths()), strict=True):
                if self.units[j] and learnt:
                    types[j].parameters_ = {k: x[own].copy() for k, x in learnt.items()}
        return dict(zip(self.names, types, strict=True))

    def change_since(self, old: Self, model: RBM) -> np.ndarray:
        """The gains and shifts with which old states = gain · new states + shift."""
        gain, shift = both = np.repeat([[1.0], [0.0]], model.visible.size, axis=1)
        for (part, own, fitted), before in zip(
            self._with_blocks(model), old.parts, strict=True
        ):
            gain[own], shift[own] = part.change_since(before, fitted)
        return both

    def carry_over(self, model: RBM, old: Self) -> RBM:
        """Rewrite a model of the `old` codec's states for this one's, in place."""
        change = self.change_since(old, model)
        model.substitute(*(as_like(x, model.visible.bias) for x in change))
        return model

    def _with_blocks(self, model: RBM) -> Iterator[tuple[Columns, slice, Units]]:
        """Each part, its units' places, and their block; a label may follow those."""
        return zip(self.parts, self.slices, model.visible.blocks, strict=False)

    # From the user's table

    def values(self, table: Table) -> Array:
        """The numeric matrix that stands for a table with these columns."""
        if self.copies:
            return replace(self, copies={}).values(table)
        for part in self.parts:
            part.check(table)
        if table.matrix is not None and not self.has_codes:
            return table.matrix
        values = np.empty(table.shape)
        for part in self.parts:
            for k, j in enumerate(part.positions.tolist()):
                values[:, j] = part.values(k, table.column(j))
        return values

    def states(self, values: Array, rows: np.ndarray, like: Array) -> Array:
        if self.is_all_bits and not self.has_spins:
            return gather_probabilities(values, rows, like)
        x = gather_rows(values, rows, zeros(0, like, "float64"))
        if self.shared:
            x = self.shared.merged(x, np.array(self.kinds) == BERNOULLI)
        parts = [part.states(_columns(x, part.positions), like) for part in self.parts]
        return parts[0] if len(parts) == 1 else namespace(like).concat(parts, axis=1)

    def coarsen(self, x: Array) -> Array:
        if not (self.has_bins or self.has_spins or self.pairs):
            return x
        cells = np.array(to_numpy(x))
        for part in self.parts:
            cells[:, part.positions] = part.codes(cells[:, part.positions])
        return as_like(cells, x)

    def log_density_shift(self, values: Array, like: Array) -> Array:
        shift, rows = np.zeros(values.shape[0]), np.arange(values.shape[0])
        for block in () if self.is_all_bits else row_blocks(len(rows), self.n_units):
            x = gather_rows(values, rows[block], HOST)
            for part in self.parts:
                shift[block] += part.log_density_shift(_columns(x, part.positions))
        if self.shared:
            shift += self.shared.log_probability(values, rows)
        return as_like(shift, like)

    # Back to the user's table

    def numbers(self, states: Array, stream: Stream | None = None) -> Array:
        pairs = zip(self.parts, self.slices, strict=True)
        parts = [part.numbers(states[:, own], stream) for part, own in pairs]
        return take(namespace(states).concat(parts, axis=1), self.order(), axis=1)

    def table(self, numbers: Array, like: Array) -> Any:
        if self.library is not None:
            cells = self._cells(numbers)
            return frames.from_cells(cells, self.names, self.dtypes, self.library)
        whole = all(c and all(isinstance(x, int) for x in c) for c in self.categories)
        if not self.has_codes:
            return as_like(numbers, zeros(0, like, "int64") if whole else like)
        rows = np.stack(self._cells(numbers), axis=1, dtype=object)
        return rows.astype(int) if whole and np.abs(rows).max() < 2**63 else rows

    def fill(self, X: Any, values: Array, numbers: Array, like: Array) -> Any:
        table = read_table(X)
        library = frames.library_of(table.X)
        if library is None and table.matrix is not None and not self.has_codes:
            return self._fill_matrix(values, numbers, like)
        gaps, fills = table.missing().T, self._cells(numbers)
        if library is None:
            result = np.array(table.X, dtype=object)
            for j, missing in enumerate(gaps):
                result[missing, j] = fills[j][missing]
            return result
        series = list(frames.wrapped(table.X).iter_columns())
        for j in np.flatnonzero(gaps.any(axis=1)).tolist():
            own = fills[j][gaps[j]]
            if table.column(j).exact is not None and own.dtype.kind == "f":
                own = np.rint(own)  # A fraction would make the whole column floats.
            fitted = self.dtypes[j] if self.dtypes else {"cell": None}, self.library
            series[j] = frames.filled(series[j], gaps[j], own, library, fitted)
        return frames.frame(series, table.names, table.X)

    def _fill_matrix(self, values: Array, numbers: Array, like: Array) -> Array:
        xp, numbers = namespace(like), as_like(numbers, like)
        if sparse.issparse(values):
            filled = merge_duplicates(values).astype(like.dtype)
            which = np.isnan(filled.data)
            filled.data[which] = numbers[
                filled.tocoo().row[which], filled.indices[which]
            ]
            return filled
        given = gather_rows(values, np.arange(values.shape[0]), like)
        return xp.where(xp.isnan(given), numbers, given)

    def order(self) -> np.ndarray:
        """Where each of X's columns is, when the parts' are laid end to end."""
        order = np.argsort(np.concat([part.positions for part in self.parts]))
        return order[self.shared.places] if self.shared else order

    def unit_order(self) -> np.ndarray:
        """The visible units' numbers, in the order of X's columns."""
        units = np.split(np.arange(self.n_units), self.first_units()[1:])
        return np.concat([units[k] for k in self.order()])

    def owners(self) -> np.ndarray:
        """The position in X of each visible unit's column."""
        return np.concat([np.repeat(p.positions, p.widths()) for p in self.parts])

    def _cells(self, numbers: Array) -> list[np.ndarray]:
        """The user's columns on the host: floats, booleans, or labels as objects."""
        x = to_numpy(numbers)
        columns = [y for part in self.parts for y in part.cells(x[:, part.positions])]
        return [columns[k] for k in self.order()]


def _make_spins(table: Table, visible_types: Any, kinds: list[str]) -> bool:
    """If the numbers that may be bits are spins, change their `kinds` and say so."""
    given = given_types(table, visible_types)
    which = [
        j
        for j, kind in enumerate(kinds)
        if table.labels(j) is None
        and (kind == BERNOULLI or (kind != CATEGORICAL and j not in given))
    ]
    if not (which and are_spins(table, which)):
        return False
    for j in which:
        kinds[j] = BERNOULLI
    return True


def _bins(table: Table, j: int, weights: np.ndarray) -> dict[str, Any]:
    table.refuse_text(j)
    cells = table.column(j).numbers().astype(float)
    kept = (weights > 0) & ~np.isnan(cells)
    refuse_huge(cells[kept], table.names[j])
    return Histogram.of(cells[kept], row_counts(weights)[kept], weights[kept])._asdict()


def _clipped(states: States, bounds: np.ndarray, indices: np.ndarray) -> Array:
    v = states(indices)
    return namespace(v).clip(v, *(as_like(bound, v) for bound in bounds))


def _columns(x: Array, which: np.ndarray) -> Array:
    return x if len(which) == x.shape[1] else take(x, which, axis=1)
