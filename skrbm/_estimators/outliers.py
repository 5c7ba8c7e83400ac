"""The outlier detector: each cell is tried against the rest of its row."""

import copy
import warnings
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import HOST, Array, gather_rows, row_blocks, side_by_side
from skrbm._columns.kinds import given_types
from skrbm._columns.lines import Lines
from skrbm._columns.oddness import Judge, refuse_custom
from skrbm._columns.verdicts import Scale, known_rows, threshold
from skrbm._compat import Interval
from skrbm._estimators.base import on_a_draft, on_a_snapshot
from skrbm._estimators.callbacks import is_watched
from skrbm._estimators.checks import host_weights
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.mixed import MixedRBM
from skrbm._estimators.parameters import Constraints
from skrbm._estimators.reading import checked_table
from skrbm._estimators.wrapper import (
    Wrapper,
    hold_out,
    ordered_rows,
    read_values,
    row_keys,
    train_on,
)
from skrbm._random import RandomStateLike
from skrbm._rows import Rows
from skrbm._synthesis.identifiers import is_identifier
from skrbm._training import auto
from skrbm.units import Units

#: The folds of the rows, each of which has a model that has not seen it.
N_JUDGES = 2


@shared_docstring
class RBMOutlierDetector(OutlierMixin, Wrapper):
    """Find a table's odd rows, and their odd cells, by a restricted Boltzmann machine.

    A cell is odd if the rest of its row speaks against it, or if it is rare in its
    column. A row is odd by its cells, or by lying far from the others. No column's
    units matter, and each row is scored by a model that has not seen it. It takes a
    data frame as it was read; see :doc:`/outliers`.

    Parameters
    ----------
    {parameters}
    rbm : RBM instance, default=None
        A template, such as ``MixedRBM(64, n_iter=20)``, whose hidden units and training
        settings are used. None has 128 hidden units. Here ``algorithm="auto"`` is
        contrastive divergence, and ``early_stopping="auto"`` is off.
    contamination : float, default=0.1
        The share of the training rows, and of new rows like them, that are taken for
        outliers, in (0, 0.5].
    visible_types : str, units instance or dict, default="auto"
        As in :class:`MixedRBM`, but ``"auto"`` bins zeros and ones like other numbers.

    Attributes
    ----------
    rbm_ : MixedRBM
        One of the two fitted RBMs, each of which has learnt half of the rows.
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
        refuse_custom(table, types)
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
        values = read_values(blank := self._new_rbm(named), table, weights)
        self._train(blank, values, rows := ordered_rows(blank, values, weights))

        parts, weights = self._oddness(values, rows.indices), rows.weights
        self._scale = Scale.of(*parts, weights)
        self.offset_ = threshold(-self._scale(*parts), weights, self.contamination)
        return self

    def _train(self, blank: MixedRBM, values: Array, rows: Rows) -> None:
        """Fit an RBM and its judge for each fold. All share the codec of `blank`."""
        hashes = row_keys(blank, values, rows.indices)

        def fold(k: int) -> tuple[MixedRBM, Judge]:
            rbm, own = copy.copy(blank), known_rows(rows, hashes, k, N_JUDGES)
            train_on(rbm, values, own.spread(values.shape[0]), auto.cells)
            lines = Lines.blank(values, rbm._codec.kinds, own)
            lines = lines.tuned(values, *hold_out(own)).fitted(values, own)
            return rbm, Judge.of(rbm._codec, lines, values, own)

        tasks = [partial(fold, k) for k in range(N_JUDGES)]
        # Progress and callbacks tell of one training at a time.
        in_turn = self.verbose or is_watched()
        folds = [task() for task in tasks] if in_turn else side_by_side(values, tasks)
        self._rbms, self._judges = map(list, zip(*folds, strict=True))
        self.rbm_ = self._rbms[0]

    def _oddness(
        self, values: Array, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """That of these `rows`' cells, and their distances."""
        cells, distances = np.empty((len(rows), values.shape[1])), np.empty(len(rows))
        hashes = row_keys(self.rbm_, values, rows)
        for k, (rbm, judge) in enumerate(zip(self._rbms, self._judges, strict=True)):
            model, own = rbm._model(HOST), np.flatnonzero(hashes % len(self._rbms) == k)
            for block in row_blocks(len(own), max(rbm._width(), len(judge.landmarks))):
                x = gather_rows(values, rows[which := own[block]], HOST)
                cells[which], distances[which] = judge(model, rbm._codec, x)
        return cells, distances

    def _judged(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        check_is_fitted(self)
        table = checked_table(self, X, reset=False)
        values = self.rbm_._read(table, reset=False, method="score_cells")
        return self._oddness(values, np.arange(table.shape[0]))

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
        return -self._judged(X)[0]

    @on_a_snapshot
    def score_samples(self, X: Any) -> np.ndarray:
        """Score each row by its cells, and by its distance from the other rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            The lower, the odder. A usual row has about 0, whichever cells are missing.
        """
        parts = self._judged(X)
        return -self._scale(*parts)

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
