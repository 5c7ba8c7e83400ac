"""The synthesizer: new rows for a table, in its formats and under its rules."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import HOST
from skrbm._columns.frames import library_of
from skrbm._estimators.base import on_a_draft, on_a_snapshot
from skrbm._estimators.checks import check_samples, host_weights, mean_score
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.parameters import AUTO, Constraints
from skrbm._estimators.reading import checked_table
from skrbm._estimators.wrapper import Wrapper
from skrbm._random import RandomStateLike, Stream
from skrbm._rows import Rows
from skrbm._synthesis.chains import Chains, find_starts
from skrbm._synthesis.rejection import draw_cells
from skrbm._synthesis.rules import Rules
from skrbm._synthesis.schema import Schema
from skrbm.units import Units


@shared_docstring
class RBMSynthesizer(DensityMixin, Wrapper):
    """Draw new rows like those of a table, from a restricted Boltzmann machine of it.

    The rows have the table's columns, dtypes, ranges and resolutions, and its pattern
    of missing cells. A column that another determines stays consistent with it, a pair
    that is always in order stays so, and identifiers get fresh values. This is no
    formal guarantee of privacy; see :doc:`/synthetic_data`.

    Parameters
    ----------
    {parameters}
    rbm : RBM instance, default=None
        A template, such as ``MixedRBM(64, n_iter=20)``, whose hidden units and training
        settings are used. None has 128 hidden units. Here ``algorithm="auto"`` is
        contrastive divergence, and ``early_stopping="auto"`` is off.
    visible_types : str, units instance or dict, default="auto"
        As in :class:`MixedRBM`, but ``"auto"`` takes no grey value for a probability.
    identifiers : "auto", list or None, default="auto"
        The columns, by name or position, that are left out of the model and replaced
        by fresh values. ``"auto"`` finds them by their cells and names, as
        :doc:`/synthetic_data` says, and passes over those in ``visible_types``.
    is_valid : callable, default=None
        From a table of drawn rows to a boolean mask of those to keep. The others are
        drawn again. A model can be stored only if this function can.

    Attributes
    ----------
    rbm_ : MixedRBM
        The fitted model. Its columns are recoded, so it does not take the table.
    identifiers_ : list
        The columns that get fresh values.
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
        "is_valid": [callable, None],
    }

    def __init__(
        self,
        rbm: BaseEstimator | None = None,
        *,
        visible_types: str | Units | Mapping[Any, str | Units] = "auto",
        numeric_type: str = "binned",
        identifiers: str | Sequence[Any] | None = "auto",
        is_valid: Callable[[Any], Any] | None = None,
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    @on_a_draft
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn a table's formats, its rules and the distribution of its rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The table: at best a data frame, as it was read.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's share of the population that samples stand for.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        self._forget()
        table = checked_table(self, X, reset=True)
        weights = host_weights(sample_weight, table.shape[0])
        if len(kept := np.flatnonzero(weights)) == 1:
            raise ValueError(
                "X has 1 sample, so every drawn row would be a copy of it. Pass more "
                "rows."
            )
        choices = self.visible_types, self.numeric_type, self.identifiers
        schema = self._schema = Schema.learn(table, kept, *choices)
        # Whole weights would count as copies, whose values are drawn as they are.
        cells, weights = schema.cells(table)[kept], weights[kept] / weights.max() / 2
        rules = self._rules = Rules.learn(cells, schema)
        values = rules.encode(cells)

        rbm = self.rbm_ = self._new_rbm(rules.visible_types())
        model = rbm.fit(values, None, weights)._model(rbm._working_like())
        rows = Rows.of(values, weights, None, rbm._codec.coarsen)
        stream = Stream(self._seed).spawn()
        self._starts = find_starts(model, rbm._codec, values, rows, stream)

        names = schema.names
        self.identifiers_ = [names[j] for j in schema.identifiers()]
        self.dependencies_ = {
            names[j]: names[i] for j, i in rules.parents.items() if j < len(names)
        }
        self.ordered_pairs_ = [(names[i], names[j]) for i, j, _ in rules.orders]
        return self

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
            cell. A category that ``fit`` never saw is an error, as is a number outside
            its column's range.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        X : array-like of shape (n_samples, n_features)
            A frame if one was fitted, and else an array. Identifiers are distinct, and
            start from the same value in each call.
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
        if len(wanted) == 1:
            wanted = np.broadcast_to(wanted, (n_samples, wanted.shape[1]))
        elif n_samples not in (1, len(wanted)):
            raise ValueError(
                f"conditions has {len(wanted)} rows, but n_samples is {n_samples}. "
                "Leave n_samples out, or give a row for each sample."
            )
        rbm, stream = self.rbm_, self._stream(random_state)
        model = rbm._model(rbm._working_like())
        chains = Chains(model, rbm._codec, self._starts, stream)
        return schema.table(
            draw_cells(wanted, chains, schema, self._rules, self.is_valid)
        )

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
        self._schema.warn_of_unseen(table, cells := self._schema.cells(table))
        scores = self.rbm_._log_likelihood(self._rules.encode(cells), None)
        return mean_score(scores, sample_weight)
