"""The outlier detector: each cell is tried against the rest of its row."""

import warnings
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import HOST, gather_rows, map_rows
from skrbm._columns import oddness
from skrbm._columns.kinds import given_types
from skrbm._columns.reading import Table
from skrbm._compat import Interval
from skrbm._estimators.base import on_a_draft, on_a_snapshot
from skrbm._estimators.checks import host_weights
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.parameters import Constraints
from skrbm._estimators.reading import checked_table
from skrbm._estimators.wrapper import Wrapper
from skrbm._random import RandomStateLike
from skrbm._synthesis.identifiers import is_identifier
from skrbm.units import Units


@shared_docstring
class RBMOutlierDetector(OutlierMixin, Wrapper):
    """Find a table's odd rows, and their odd cells, by a restricted Boltzmann machine.

    A cell is odd if the rest of its row speaks against it, or if it is rare in its
    column. Scores are made of ratios and ranks, so no column's units matter.
    It takes a data frame as it was read; see :doc:`/outliers`.

    Parameters
    ----------
    {parameters}
    rbm : RBM instance, default=None
        A template, such as ``MixedRBM(64, n_iter=20)``, whose hidden units and training
        settings are used. None has 128 hidden units. Here ``algorithm="auto"`` is
        contrastive divergence, and ``early_stopping="auto"`` is off.
    contamination : float, default=0.1
        The share of the training rows that are taken for outliers, in (0, 0.5].
    visible_types : str, units instance or dict, default="auto"
        As in :class:`MixedRBM`, but ``"auto"`` bins zeros and ones like other numbers.

    Attributes
    ----------
    rbm_ : MixedRBM
        The fitted model.
    offset_ : float
        The score under which a row is an outlier.
    {common}

    References
    ----------
    K. Do, T. Tran, D. Phung and S. Venkatesh (2016). Outlier detection on mixed-type
    data: an energy-based approach. ADMA. They score by free energy; the scores of cells
    are skrbm's own.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skrbm import RBMOutlierDetector
    >>> X = load_iris().data
    >>> detector = RBMOutlierDetector(random_state=0).fit(X)
    >>> flowers = [[5.0, 3.4, 1.5, 0.2], [5.0, 3.4, 1.5, 2.2]]
    >>> detector.predict(flowers)
    array([ 1, -1])
    >>> int(detector.score_cells(flowers)[1].argmin())
    3
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **Wrapper._parameter_constraints,
        "contamination": [Interval(Real, 0, 0.5, closed="right")],
    }

    def __init__(
        self,
        rbm: BaseEstimator | None = None,
        *,
        contamination: float = 0.1,
        visible_types: str | Units | Mapping[Any, str | Units] = "auto",
        numeric_type: str = "binned",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    @on_a_draft
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Learn what the rows of X are like. Some of them may be outliers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The table. NaN marks a cell that was not observed.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its row.
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        self._forget()
        table = checked_table(self, X, reset=True)
        weights = host_weights(sample_weight, table.shape[0])
        types = given_types(table, self.visible_types)
        oddness.refuse_custom(table, types)
        numbers = [j for j in range(table.shape[1]) if table.labels(j) is None]
        for j in sorted(set(numbers) - types.keys()):
            if is_identifier(table.column(j), name := table.names[j]):
                warnings.warn(
                    f"Column {name!r} seems to hold identifiers, which make new rows "
                    f"look odd. Drop it, or pass visible_types={{{name!r}: 'binned'}}.",
                    UserWarning,
                    stacklevel=2,
                )
        # Zeros and ones are binned too, so that a flag scores the same in any units.
        if self.numeric_type == "binned":
            types = dict.fromkeys(numbers, "binned") | types
        named = {table.names[j]: kind for j, kind in types.items()}
        self.rbm_ = self._new_rbm(named).fit(table, None, weights)
        self._quantiles = oddness.learn_quantiles(
            table, self.rbm_._codec.kinds, weights
        )

        kept = np.flatnonzero(weights)
        cells, weights = self._oddness(table, kept), weights[kept]
        self._usual = oddness.usual_evidence(cells, weights)
        scores = -oddness.of_rows(cells, self._usual)
        self.offset_ = _threshold(scores, weights, self.contamination)
        return self

    def _oddness(self, table: Table, rows: np.ndarray) -> np.ndarray:
        codec, model = self.rbm_._codec, self.rbm_._model(HOST)
        values = self.rbm_._read(table, reset=False, method="score_cells")
        score = partial(oddness.of_cells, model, codec, self._quantiles)
        return map_rows(
            lambda which: score(gather_rows(values, rows[which], HOST)),
            len(rows),
            self.rbm_._width(),
        )

    @on_a_snapshot
    def score_cells(self, X: Any) -> np.ndarray:
        """Score each cell by how well it fits the rest of its row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_features)
            In nats, from 0 down. The lowest of a row is its suspect, which
            ``numpy.nanargmin`` finds: a missing cell gets NaN.
        """
        check_is_fitted(self)
        table = checked_table(self, X, reset=False)
        return -self._oddness(table, np.arange(table.shape[0]))

    @on_a_snapshot
    def score_samples(self, X: Any) -> np.ndarray:
        """Score each row by the cells that it has.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            The lower, the odder. They are 0 on average, however many cells are missing.
        """
        return -oddness.of_rows(-self.score_cells(X), self._usual)

    @on_a_snapshot
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute :meth:`score_samples` less ``offset_``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        decisions : ndarray of shape (n_samples,)
            Negative for an outlier.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Say whether each row is an outlier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            -1 for an outlier, and 1 for any other row.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)


def _threshold(scores: np.ndarray, weights: np.ndarray, share: float) -> float:
    """Between two scores, with about this `share` of the weight under it."""
    x, inverse = np.unique(scores.round(9), return_inverse=True)
    below = np.cumulative_sum(np.bincount(inverse, weights), include_initial=True)[:-1]
    k = np.argmin(np.abs(below / weights.sum() - share - 1e-12))
    return float((x[k] + x[k - 1]) / 2 if k else x[0] - 1e-6)
