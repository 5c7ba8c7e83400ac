"""Rules as a user writes and reads them: the parameter ``rules``, and ``rules_``."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any, Self

import numpy as np

from skrbm._columns.kinds import BERNOULLI, CATEGORICAL, by_position
from skrbm._columns.reading import Table
from skrbm._synthesis.dummies import Dummies
from skrbm._synthesis.formulas import Formula
from skrbm._synthesis.orders import Order
from skrbm._synthesis.schema import Schema

_FORMS = (
    '"auto", ("lookup", column, source), ("order", lower, upper), '
    '("dummies", [columns]), ("sum", column, {column: weight}) or '
    '("product", column, {column: power})'
)


@dataclass
class Declared:
    """The user's rules, by the columns' positions."""

    #: Whether more are to be looked for.
    infers: bool = False
    #: From each column that is looked up, to its source.
    lookups: dict[int, int] = field(default_factory=dict)
    orders: list[Order] = field(default_factory=list)
    dummies: list[Dummies] = field(default_factory=list)
    formulas: list[Formula] = field(default_factory=list)
    #: All the columns that they name.
    columns: set[int] = field(default_factory=set)

    @classmethod
    def of(cls, rules: Any, table: Table, schema: Schema, cells: np.ndarray) -> Self:
        """Checked against the training `cells`."""
        own = cls()
        for rule in [rules] if isinstance(rules, str) else rules or ():
            if isinstance(rule, str) and rule == "auto":
                own.infers = True
            elif problem := own._add(rule, table, schema, cells):
                raise ValueError(f"The rule {rule!r} cannot be used: {problem}.")
        own._sort(schema.names)
        return own

    def _add(self, rule: Any, table: Table, schema: Schema, cells: np.ndarray) -> str:
        """Take one `rule`, or say what is wrong with it."""
        match rule:
            case ("lookup" | "order" as kind, first, second):
                names = [first, second]
            case ("dummies" as kind, Collection() as names) if not isinstance(
                names, str
            ):
                names = [*names]
            case ("sum" | "product" as kind, first, Mapping() as terms, *constant) if (
                terms
                and len(constant) < 2
                and all(isinstance(x, Real) for x in (*terms.values(), *constant))
                and all(terms.values())
                and np.isfinite([*terms.values(), *constant]).all()
            ):
                names = [first, *terms]
            case _:
                return f"rules must be a list, each of whose entries is {_FORMS}"
        which = [*by_position(table, dict.fromkeys(names), "rules")]
        if len(which) < len(names) or set(which) & set(schema.identifiers()):
            return "name each column once, and none that is an identifier"
        if kind == "dummies":  # That of an unused category stays off anyway.
            which = [j for j in which if cells[:, j].any()]
        kinds = {schema.kinds[j] for j in which}
        if kind == "dummies" and kinds != {BERNOULLI}:
            return "its columns must hold both zeros and ones, and no missing cells"
        if kind != "lookup" and CATEGORICAL in kinds:
            return 'one of its columns is a category. Make it "binned" in visible_types'
        self.columns |= set(which)

        if kind == "lookup":
            is_new = self.lookups.setdefault(which[0], which[1]) == which[1]
            return "" if is_new else "give its column only one source"
        if kind == "order":
            is_strict = bool(Order(which[0], which[1], True).holds(cells).all())
            self.orders.append(order := Order(which[0], which[1], is_strict))
            is_broken = ~order.holds(cells)
        elif kind == "dummies":
            self.dummies.append(
                group := Dummies(which, not cells[:, which].any(axis=1).all())
            )
            is_broken = group.is_broken(cells)
        else:
            weights, is_product = [*map(float, terms.values())], kind == "product"
            formula = Formula(
                is_product,
                which[0],
                which[1:],
                weights,
                float([*constant, is_product][0]),
            )
            self.formulas.append(formula)
            is_broken = formula.is_broken(cells, schema.steps(), is_strict=False)
        if is_broken.mean() > 0.5:
            return f"{is_broken.mean():.0%} of the rows break it. Check its columns"
        return ""

    def _sort(self, names: list[Any]) -> None:
        """Put the formulas in an order of computing, and give each lookup its root."""
        derived = [*self.lookups, *(x.child for x in self.formulas)]
        derived += [j for x in self.dummies for j in x.columns]
        derived += {j for x in self.formulas for j in x.columns} & self.lookups.keys()
        sources = {j: [i] for j, i in self.lookups.items()}
        sources |= {x.child: x.columns for x in self.formulas}
        try:
            order = [*TopologicalSorter(sources).static_order()]
        except CycleError as error:
            order, derived = [], error.args[1]
        for j in (j for j in derived if derived.count(j) > 1):
            raise ValueError(
                f"rules determine column {names[j]!r} twice, or in a circle, or use it "
                "in a formula though it is looked up. Drop one of the rules on it."
            )
        self.formulas.sort(key=lambda x: order.index(x.child))
        for j in (j for j in order if j in self.lookups):
            self.lookups[j] = self.lookups.get(self.lookups[j], self.lookups[j])

    def written(self, names: list[Any]) -> list[tuple[Any, ...]]:
        """As the user would write them."""
        rules: list[tuple[Any, ...]] = [
            *(("lookup", names[j], names[i]) for j, i in self.lookups.items()),
            *(("dummies", [names[j] for j in x.columns]) for x in self.dummies),
        ]
        for is_product, j, columns, weights, constant, _ in self.formulas:
            terms = {names[i]: w for i, w in zip(columns, weights, strict=True)}
            rules.append(("product" if is_product else "sum", names[j], terms))
            rules[-1] += (constant,) * (constant != is_product)
        return rules + [("order", names[i], names[j]) for i, j, _ in self.orders]
