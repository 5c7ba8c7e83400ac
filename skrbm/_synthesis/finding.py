"""A table's rules: the user's own, and those that hold and not by chance."""

import numpy as np

from skrbm._columns.kinds import BERNOULLI, BINNED, GAUSSIAN
from skrbm._synthesis.declared import Declared
from skrbm._synthesis.dummies import find_dummies
from skrbm._synthesis.formulas import Formula, find_formulas
from skrbm._synthesis.lookups import (
    Lookup,
    Training,
    find_lookups,
    find_partial_lookups,
)
from skrbm._synthesis.orders import Order, find_gaps, find_orders, find_ties
from skrbm._synthesis.rules import Rules
from skrbm._synthesis.schema import Schema


def find_rules(training: Training, schema: Schema, declared: Declared) -> Rules:
    """No inferred rule derives a column that is in one of the user's."""
    kinds, cells = schema.kinds, training.cells
    # A person's number of rows, which comes last, is never derived: training needs it.
    free = [
        j
        for j in range(len(schema.dtypes))
        if declared.infers and j not in declared.columns
    ]
    sources = [j for j in range(len(kinds)) if j not in declared.lookups]
    found, partial = _declared_lookups(training, declared, schema)
    found += find_lookups(training, sources, free)
    free = sorted(set(free) - {lookup.child for lookup in found})
    partial += find_partial_lookups(training, free)
    partial += [x for x in found if not x.is_complete]
    lookups = [x for x in found if x.is_complete]
    marked, of_marks = _marks(
        training, lookups, partial, declared.infers or bool(declared.columns)
    )

    looked_up = {x.child for x in lookups + partial}
    free, dummies = [j for j in free if j not in looked_up], list(declared.dummies)
    for is_fixed in (False, True):  # A person's later rows keep only the fixed columns.
        bits = [
            j for j in free if kinds[j] == BERNOULLI and (j in schema.fixed) == is_fixed
        ]
        dummies += find_dummies(
            cells, [j for j in bits if j not in marked and cells[:, j].any()]
        )
    numbers = [
        j
        for j in range(len(schema.dtypes))
        if training.is_number[j] and j not in looked_up
    ]
    free = [j for j in free if kinds[j] in (BINNED, GAUSSIAN)]
    formulas = declared.formulas + find_formulas(
        training, schema.steps(), numbers, free
    )
    is_movable = np.array([not len(own.get("values", [0])) for own in schema.formats])
    formulas = [x.with_spreads(training.disguised, is_movable) for x in formulas]
    computed = {x.child for x in formulas}
    orders = _orders(training, schema, declared, formulas)
    free = [j for j in numbers if kinds[j] in (BINNED, GAUSSIAN)]
    kept = [x for x in orders if x.holds(cells).all()]
    gaps = find_gaps(training, kept, [j for j in free if j not in computed])
    movable = set(free) - computed - {j for x in formulas for j in x.columns}
    kept = [x for x in kept if {*x[:2]} <= {*free} and movable & {*x[:2]}]
    ties = find_ties(training, kept, gaps)

    every = lookups + of_marks, partial, orders, gaps, formulas, dummies, ties
    plain = ([tuple(x) for x in own] for own in every)
    return Rules(marked, [*kinds, *[BERNOULLI] * len(marked)], *plain)


def _declared_lookups(
    training: Training, declared: Declared, schema: Schema
) -> tuple[list[Lookup], list[Lookup]]:
    """Those that hold in all the rows, and those that do where no cell is missing."""
    whole, partial = [], []
    for j, i in declared.lookups.items():
        rows = np.flatnonzero(np.isfinite(training.cells[:, [i, j]]).all(axis=1))
        if found := find_lookups(training, [i], [j], is_known=True):
            whole += found
        elif len(rows) and (
            found := find_lookups(training.take(rows), [i], [j], is_known=True)
        ):
            partial += found
        else:
            raise ValueError(
                f"Column {schema.names[j]!r} cannot be looked up from "
                f"{schema.names[i]!r}: rows that agree on that differ on it, or too "
                "few people share a pair. Mend those rows, or drop the rule."
            )
    return whole, partial


def _marks(
    training: Training, lookups: list[Lookup], partial: list[Lookup], infers: bool
) -> tuple[list[int], list[Lookup]]:
    """The columns that get a mark, and the lookups that settle marks."""
    cells, every = training.cells, list(range(training.cells.shape[1]))
    kept = sorted(set(every) - {lookup.child for lookup in lookups})

    def of_marks(marked: list[int]) -> list[Lookup]:
        marks = list(range(len(every), len(every) + len(marked)))
        both = training.with_bits(np.isfinite(cells[:, marked]))
        parents = [j for j in kept if j not in marked] + marks
        found = find_lookups(both, parents, marks) if marks and infers else []
        return [x for x in found if x.is_complete and not x.is_curve]

    marked = [j for j in kept if np.isinf(cells[:, j]).any()]
    owners = [*every, *marked]
    ruled = {owners[j] for x in partial + of_marks(marked) for j in x[:2]}
    marked = [j for j in marked if training.is_number[j] or j in ruled]
    return marked, of_marks(marked)


def _orders(
    training: Training, schema: Schema, declared: Declared, formulas: list[Formula]
) -> list[Order]:
    """The user's orders, and those among columns of one kind that can be kept."""
    # Between bits an order is an implication, of which chance makes many.
    alike: dict[str | None, list[int]] = {}
    for j in np.flatnonzero(training.is_number[: len(schema.dtypes)]).tolist():
        if declared.infers and schema.kinds[j] != BERNOULLI:
            alike.setdefault(schema.formats[j]["time"], []).append(j)
    found = [x for own in alike.values() for x in find_orders(training.cells, own)]
    # Only rejection could keep an order between a formula's result and another column
    # of a formula, and it would thin their tails.
    computed = {x.child for x in formulas}
    fixed = computed | {j for x in formulas for j in x.columns}
    found = [x for x in found if not ({*x[:2]} <= fixed and computed & {*x[:2]})]
    return [*dict.fromkeys(declared.orders + found)]
