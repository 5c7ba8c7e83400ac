"""The synthesizer: new rows for a table, in its formats and under its rules."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import HOST
from skrbm._columns.frames import library_of
from skrbm._columns.kinds import CATEGORICAL, by_position
from skrbm._columns.lines import thinned
from skrbm._columns.novelty import named
from skrbm._columns.reading import Table
from skrbm._columns.text import refuse_unsplit
from skrbm._compat import Interval
from skrbm._estimators.base import on_a_draft, on_a_snapshot
from skrbm._estimators.checks import check_samples, host_weights, mean_score
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.parameters import AUTO, Constraints
from skrbm._estimators.reading import checked_table
from skrbm._estimators.wrapper import Wrapper, read_values, train_on
from skrbm._random import RandomStateLike, Stream
from skrbm._rows import Rows
from skrbm._synthesis.chains import Chains, settle_chains
from skrbm._synthesis.declared import Declared
from skrbm._synthesis.finding import find_rules
from skrbm._synthesis.identifiers import holds_measures, looks_like_identifier
from skrbm._synthesis.lookups import Training
from skrbm._synthesis.panels import draw_people, once_per_person, preview
from skrbm._synthesis.people import People, find_people
from skrbm._synthesis.rejection import draw_cells
from skrbm._synthesis.schema import Schema
from skrbm._synthesis.transport import find_transports
from skrbm._training import auto
from skrbm.units import Units


@shared_docstring
class RBMSynthesizer(DensityMixin, Wrapper):
    """Draw new rows like those of a table, from a restricted Boltzmann machine of it.

    The rows have the table's columns, dtypes, ranges and resolutions, and its pattern
    of missing cells. Lookups, orders, sums, ratios and dummy groups that hold in the
    table hold in them, and identifiers get fresh values. A value that
    few people share is neither stored nor copied. This is not differential privacy;
    see :doc:`/synthetic_data`.

    Parameters
    ----------
    {parameters}
    rbm : RBM instance, default=None
        A template, such as ``MixedRBM(64, n_iter=20)``, whose hidden units and training
        settings are used. None has 128 hidden units. Here ``algorithm="auto"`` is
        contrastive divergence, and ``early_stopping="auto"`` is off. A table with
        an entity is always trained by contrastive divergence.
    visible_types : str, units instance or dict, default="auto"
        As in :class:`MixedRBM`, but ``"auto"`` takes no grey value for a probability.
    identifiers : "auto", list or None, default="auto"
        The columns, by name or position, that are left out of the model and replaced
        by fresh values. ``"auto"`` finds them by their cells and names, as
        :doc:`/synthetic_data` says, and passes over those in ``visible_types``.
    entity : "auto", str, int or None, default="auto"
        The column, by name or position, that says whose row it is, or None if each row
        is a person of its own. ``"auto"`` takes a many-valued column that settles
        others for a person, and warns unless it also looks like an identifier.
    min_count : int, default=5
        The fewest people who must share a value, or a looked-up pair, for it to be
        stored or drawn. Rarer text is pooled or replaced, and rarer numbers are
        replaced by nearby ones. 1 keeps every value, which suits only public data.
    rules : "auto", list or None, default="auto"
        What every drawn row keeps to. ``"auto"`` infers the rules that hold in the
        training rows and not by chance, and None has no rules. A list can hold
        ``"auto"``, and any of these, in which columns go by name or position:

        - ``("lookup", "country", "city")``: the second column determines the first.
        - ``("order", "start", "end")``: the first is never above the second.
        - ``("dummies", ["is_red", "is_blue"])``: at most one is on, or exactly one if
          that is so in training.
        - ``("sum", "net", {"gross": 1, "tax": -1})``, with each column's weight.
        - ``("product", "bmi", {"kg": 1, "cm": -2}, 10_000)``, with each one's power.
          The last number is a factor; in a sum it would be added.
    is_valid : callable, default=None
        From a table of drawn rows to a boolean mask of those to keep. The others are
        drawn again. A model can be stored only if this function can.

    Attributes
    ----------
    rbm_ : MixedRBM
        The fitted model. Its columns are recoded, so it does not take the table.
    entity_ : str, int or None
        The column that says whose row it is.
    fixed_columns_ : list
        The other columns on which the rows of one person agree.
    identifiers_ : list
        The columns that get fresh values.
    rules_ : list of tuples
        The given and the inferred rules, in the form that ``rules`` takes.
    dependencies_ : dict
        From each column that another determines, to that one.
    ordered_pairs_ : list of tuples
        The pairs of columns (lower, upper) that are kept in order.
    {common}

    References
    ----------
    T. Tran, D. Phung and S. Venkatesh (2011). Mixed-variate restricted Boltzmann
    machines. ACML.

    G. Hinton (2002). Training products of experts by minimizing contrastive divergence.
    Neural Computation 14(8). The bins, the rules and the chains are skrbm's own.

    R. Iman and W. Conover (1982). A distribution-free approach to inducing rank
    correlation among input variables. Communications in Statistics 11(3).

    D. Defays and P. Nanopoulos (1993). Panels of enterprises and confidentiality: the
    small aggregates method. Proceedings of Statistics Canada Symposium 92.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skrbm import RBMSynthesizer
    >>> iris = load_iris(as_frame=True).frame
    >>> synthesizer = RBMSynthesizer(random_state=0).fit(iris)
    >>> rows = synthesizer.sample(100, conditions={"target": 0})
    >>> rows.dtypes.equals(iris.dtypes), bool(rows["petal length (cm)"].median() < 2)
    (True, True)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **Wrapper._parameter_constraints,
        "identifiers": [AUTO, "array-like", None],
        "entity": [str, Integral, None],
        "min_count": [Interval(Integral, 1, None, closed="left")],
        "rules": [AUTO, list, tuple, None],
        "is_valid": [callable, None],
    }

    def __init__(
        self,
        rbm: BaseEstimator | None = None,
        *,
        visible_types: str | Units | Mapping[Any, str | Units] = "auto",
        numeric_type: str = "binned",
        identifiers: str | Sequence[Any] | None = "auto",
        entity: str | int | None = "auto",
        min_count: int = 5,
        rules: str | Sequence[Any] | None = "auto",
        is_valid: Callable[[Any], Any] | None = None,
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    @on_a_draft
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Learn a table's formats, its rules and the distribution of its rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The table: at best a data frame, as it was read.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's share of the population that samples stand for.
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        self._forget()
        table = checked_table(self, X, reset=True)
        refuse_unsplit(table)
        weights = host_weights(sample_weight, table.shape[0])
        guesses = isinstance(self.identifiers, str)
        named = () if guesses or self.identifiers is None else self.identifiers
        identifiers = list(by_position(table, dict.fromkeys(named), "identifiers"))
        kept, weights, people = self._people(table, weights, identifiers)
        if people.entity is not None and self.entity != "auto":
            identifiers.append(people.entity)
        choices = self.visible_types, self.numeric_type, identifiers, guesses
        schema = self._schema = Schema.learn(table, kept, people, *choices)
        if guesses and len(schema.identifiers()) == table.shape[1]:
            raise ValueError(
                f"Every column of X, such as {table.names[0]!r}, has values that few "
                "people share, so nothing is left to model. Convert numbers and dates "
                "that are held as text, and check the separator if X is from a file."
            )
        cells = schema.cells(table)[kept]
        if self.entity == "auto":
            _warn_of_guess(table, people, schema, cells)
        if people.entity is not None:
            cells[:, -1] = people.rows_each()
        is_number = np.array([kind != CATEGORICAL for kind in schema.kinds])
        training = Training(cells, schema.disguised(cells, people), is_number, people)
        rules = self._rules = find_rules(
            training, schema, Declared.of(self.rules, table, schema, cells)
        )
        values = rules.training_rows(training)

        self._train(values, weights, cells[:, -1])

        names = schema.names
        self.entity_ = None if people.entity is None else names[people.entity]
        self.fixed_columns_ = [names[j] for j in people.fixed]
        self.identifiers_ = [names[j] for j in schema.identifiers()]
        self.rules_ = rules.declared(table.shape[1]).written(names)
        self.dependencies_ = {x[1]: x[2] for x in self.rules_ if x[0] == "lookup"}
        self.ordered_pairs_ = [x[1:] for x in self.rules_ if x[0] == "order"]
        return self

    def _people(
        self, table: Table, weights: np.ndarray, identifiers: list[int]
    ) -> tuple[np.ndarray, np.ndarray, People]:
        """The rows to learn from, their weights, and whose they are."""
        kept = np.flatnonzero(weights)
        people = find_people(table, kept, self.entity, self.min_count, identifiers)
        if (n_people := people.n_people()) < (least := max(self.min_count, 2)):
            raise ValueError(
                f"X has {n_people} sample(s) of different people, whom drawn rows "
                f"would give away. Pass more rows, of at least {least} people."
            )
        if people.entity is None and people.keys:
            # A row's copies add to its weight, but are no further evidence for it.
            firsts, copies = np.unique(people.keys[0], return_inverse=True)
            people = People(self.min_count, len(firsts), doubts=people.doubts)
            return kept[firsts], np.bincount(copies, weights[kept]), people
        return kept, weights[kept], people

    def _train(
        self, values: np.ndarray, weights: np.ndarray, sizes: np.ndarray
    ) -> None:
        """Fit the RBM and its chains. With an entity, people have `sizes` rows each."""
        rules, schema = self._rules, self._schema
        rbm = self.rbm_ = self._new_rbm(rules.visible_types())
        # Whole weights would count as copies, whose values are drawn as they are.
        weights = votes = weights / weights.max() / 2
        values = read_values(rbm, values, weights)
        is_fixed = rules.within(schema.fixed)
        is_size = is_fixed & rules.within([rules.n_columns - 1])
        if schema.entity is not None:
            rbm.algorithm = once_per_person(
                rbm._codec, values, sizes, is_fixed, is_size
            )
            votes = weights / sizes
        train_on(rbm, values, weights, auto.synthesis)
        if schema.entity is not None:  # A stored model holds only public classes.
            rbm.algorithm = "cd"

        model, codec = rbm._model(rbm._working_like(), copy=True), rbm._codec
        rows = Rows.of(values, votes, None, codec.coarsen)
        stream = Stream(self._seed).spawn()
        self._starts = settle_chains(model, codec, values, rows, stream)
        self._shift = model.visible.bias - rbm._model_arrays()["visible_bias"]
        chains = Chains(model, codec, self._starts, stream)
        drawn = preview(chains, is_fixed, is_size)
        real, rows = thinned(values, Rows.of(values, weights))
        self._transports = find_transports(codec, is_fixed, real, rows.weights, drawn)

    @on_a_snapshot
    def sample(
        self,
        n_samples: int = 1,
        *,
        conditions: Any = None,
        random_state: RandomStateLike = None,
    ) -> Any:
        """Draw new rows.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows. It can be left out if `conditions` is a frame.
        conditions : dict or data frame, default=None
            Cells that the rows must have: a dict from column to value, or a frame of
            some columns with a row for each sample. None or NaN asks for a missing
            cell. A category that ``fit`` did not keep is an error, as is a number well
            outside its column's range. Each row of a frame is a person of its own.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        X : array-like of shape (n_samples, n_features)
            A frame if one was fitted, and else an array. Identifiers start from the
            same value in each call. A person's rows are together, and the last
            person's may be cut short.
        """
        check_is_fitted(self)
        schema = self._schema
        n_samples = check_samples(n_samples, 2 * self.n_features_in_, HOST)
        if not (
            conditions is None
            or isinstance(conditions, Mapping)
            or library_of(conditions)
        ):
            raise TypeError(
                f"conditions is a {type(conditions).__name__}. Pass a dict from column "
                "to value, or a data frame."
            )
        wanted = schema.conditions({} if conditions is None else conditions)
        self._rules.refuse_unseen(wanted, schema)
        if len(wanted) > 1 and n_samples not in (1, len(wanted)):
            raise ValueError(
                f"conditions has {len(wanted)} rows, but n_samples is {n_samples}. "
                "Leave n_samples out, or give a row for each sample."
            )
        rbm, stream = self.rbm_, self._stream(random_state)
        model = rbm._model(rbm._working_like())
        model = model.with_arrays({"visible_bias": model.visible.bias + self._shift})
        chains = Chains(model, rbm._codec, self._starts, stream, self._transports)
        draw = partial(
            draw_cells,
            chains=chains,
            schema=schema,
            rules=self._rules,
            is_valid=self.is_valid,
            is_typical=bool(np.isnan(wanted).all()),
        )
        if len(wanted) > 1:
            return schema.table(draw(wanted))
        return schema.table(*draw_people(wanted[0], n_samples, draw, schema))

    @on_a_snapshot
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the RBM's mean log-likelihood of the rows, to compare its settings.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``. Identifiers, and columns that others determine,
            add nothing. Which cells are missing counts.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the mean.

        Returns
        -------
        score : float
            In nats a row; higher is better.
        """
        check_is_fitted(self)
        table = checked_table(self, X, reset=False)
        cells = self._schema.pooled(self._schema.cells(table))
        self._schema.warn_of_unseen(table, cells)
        scores = self.rbm_._log_likelihood(self._rules.encode(cells), None)
        return mean_score(scores, sample_weight)


def _warn_of_guess(
    table: Table, people: People, schema: Schema, cells: np.ndarray
) -> None:
    """Say so if the table alone cannot tell people from groups of them."""
    messages, entity, in_doubt = [], people.entity, []
    name = None if entity is None else table.names[entity]
    if entity is not None and not looks_like_identifier(table.column(entity), name):
        messages.append(
            f"Column {name!r} is taken to say whose row it is, so each of its values "
            f"counts as one person and gets replaced. Pass entity={name!r} if that is "
            "right. If not, name the right column, or pass entity=None if each row is "
            "a person of its own."
        )
        if (column := table.column(entity)).labels and holds_measures(column):
            messages.append("If it holds dates or amounts, convert that text first.")
    for j in (j for j in people.doubts if j not in schema.identifiers()):
        if np.isfinite(cells[people.are_common(cells[:, j]), j]).any():
            in_doubt.append(table.names[j])
    if in_doubt:
        messages.append(
            f"The rows that share a value of {named(in_doubt)} are taken for different "
            f"people, so those values are drawn. Pass entity={name!r} if that is "
            f"right, or one such as entity={in_doubt[0]!r} if each value is one person."
        )
    if messages:
        warnings.warn(" ".join(messages), UserWarning, stacklevel=2)
