"""The regressor."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array

from skrbm._arrays import Array, map_rows
from skrbm._columns.binned import Binned
from skrbm._columns.frames import library_of, names_of, ticks
from skrbm._columns.histogram import N_QUANTILES
from skrbm._columns.kinds import BINNED
from skrbm._columns.reading import Table, as_array, read_table
from skrbm._columns.table import TableCodec
from skrbm._estimators.base import on_a_snapshot
from skrbm._estimators.conditional_base import Conditional
from skrbm._estimators.docstrings import shared_docstring
from skrbm._inference.posterior import given
from skrbm._models.layer import slices
from skrbm._objectives.ridge import Ridge
from skrbm._objectives.shifts import best_shift
from skrbm._random import RandomStateLike
from skrbm._rows import Data
from skrbm.optimizers import Optimizer

#: What NaT, the missing time, becomes as a number.
NAT = float(np.iinfo(np.int64).min)


@shared_docstring
class RBMRegressor(RegressorMixin, Conditional):
    """Regression that gives the whole distribution of a target: skewed, or many-peaked.

    It is a :class:`ConditionalRBM` of the ordered bins of one target or several. X may
    be a raw frame, with text and missing cells. Where held-out rows favour it, the bins
    are of what a line in X leaves of the target, and predictions can leave the range
    that was seen. It runs on NumPy only.

    Parameters
    ----------
    n_components : int, default=256
        The number of hidden units.
    visible_types : str or dict, default="auto"
        The kinds of X's columns, as in :class:`MixedRBM`.
    n_gibbs_steps : int or "auto", default="auto"
        The steps of contrastive divergence, where the gradient is not exact.
    early_stopping : bool or "auto", default="auto"
        Whether to hold rows out, stop when their mean ``log p(y | x)`` no longer
        improves, and keep the best epoch. ``"auto"`` does so if ``n_iter="auto"``, and
        is more patient. The held-out rows are learnt from too.
    {parameters}

    Attributes
    ----------
    target_types_ : dict
        The kind of each target, by its name in a frame and its position in an array.
    {columns training common}

    References
    ----------
    V. Mnih, H. Larochelle and G. Hinton (2011). Conditional restricted Boltzmann
    machines for structured output prediction. UAI.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm import RBMRegressor
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> model = RBMRegressor(random_state=0).fit(x[:, None], 3 * x + noise)
    >>> model.predict([[1.0]]).round()
    array([3.])
    >>> model.predict_quantiles([[1.0]], [0.16, 0.84]).round()
    array([[2., 4.]])
    """

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible_types: str | Mapping[Any, str] = "auto",
        categories: Any = "auto",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        l1_penalty: float = 0.0,
        schedule: str = "linear",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-4,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    def _bin_probabilities(self, x: Array) -> Array:
        return given.by_row(self._given(x), lambda way: way.mean_targets())

    @on_a_snapshot
    def predict(self, X: Any) -> np.ndarray:
        """Predict the mean of each target.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            E[y | x].
        """
        values, numbers = self._values(X, "predict"), self._targets.numbers

        def means(x: Array, _: np.ndarray) -> Array:
            p = self._bin_probabilities(x)
            return np.maximum(numbers(p) + self._shifts(x), self._floors)

        return self._output(self._over_rows(values, means))

    @on_a_snapshot
    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        """Predict quantiles of each target. They never cross.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.
        quantiles : float or array-like of shape (n_quantiles,)
            From 0 to 1, such as ``[0.05, 0.95]`` for an interval that covers 90%.

        Returns
        -------
        y : ndarray of shape (n_samples, n_quantiles)
            With several targets, (n_samples, n_targets, n_quantiles).
            A rounded value, such as a count, is spread over all that would round to
            it, so that an interval covers its share of the rows and no more.
        """
        values = self._values(X, "predict_quantiles")
        levels = check_array(
            np.atleast_1d(quantiles), ensure_2d=False, input_name="quantiles"
        )
        if levels.ndim > 1 or levels.min() < 0 or levels.max() > 1:
            raise ValueError("quantiles must be a list of numbers from 0 to 1.")
        bins = cast(Binned, self._targets.parts[0])
        pairs = list(zip(bins.histograms, slices(bins.widths()), strict=True))

        def of_rows(x: Array, _: np.ndarray, levels: np.ndarray = levels) -> Array:
            p = self._bin_probabilities(x)
            found = [bins.quantiles_of(p[:, own], levels) for bins, own in pairs]
            shifted = np.stack(found, axis=2) + self._shifts(x)[:, None, :]
            return np.maximum(shifted, self._floors).mT

        def mixed(fills: list[Array], indices: np.ndarray) -> Array:
            even = (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES
            pooled = np.dstack([of_rows(x, indices, even) for x in fills])
            return np.moveaxis(np.quantile(pooled, levels, axis=2), 0, 2)

        found = self._over_rows(values, of_rows, mixed)
        return found[:, 0] if self._is_flat else found

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the coefficient of determination of :meth:`predict`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets, none of which may be missing.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight.

        Returns
        -------
        score : float
            R², or its mean over the targets.
        """
        predicted = self.predict(X)
        targets = self._fitted_targets(y, len(predicted)).array()
        return float(
            r2_score(targets, predicted, sample_weight=as_array(sample_weight))
        )

    #: Of a target that a line shifts: 0 if it was never negative; and if it was whole.
    _floors: Any = -np.inf
    _are_whole: Any = False

    def _drawn(self, numbers: Array) -> Array:
        whole = np.where(self._are_whole, numbers.round(), numbers)
        return np.maximum(whole, self._floors)

    def _shifts(self, x: Array) -> Array:
        return x @ self._slopes

    def _residuals(
        self,
        table: Table,
        learn: Callable[[Table], TableCodec],
        ridge: Ridge,
        data: Data,
    ) -> Table:
        y = table.array().astype(float)
        line = best_shift(learn(table), ridge, y[ridge.rows.indices])
        self._slopes, is_shifted = line.slopes, line.slopes.any(axis=0)
        seen = y[data.rows.indices]
        self._floors = np.where(is_shifted & (seen >= 0).all(axis=0), 0, -np.inf)
        self._are_whole = is_shifted & (seen == seen.round()).all(axis=0)

        def shifts(indices: np.ndarray) -> np.ndarray:
            return line.held_out(
                self._inputs(data.states(indices).astype(float)), indices
            )

        if line.slopes.any():
            y -= map_rows(shifts, len(y), self._inputs.width)
        return replace(read_table(y), names=table.names)

    #: The `ticks` of the targets in ``fit``, which are also those of every answer.
    _ticks: Any = np.nan

    def _target_types(self) -> Any:
        return BINNED

    def _target_table(self, y: Any, n_rows: int) -> tuple[Table, bool]:
        numbers = None if y is None else self._in_fitted_units(self._numbers(y), y)
        table, is_flat = super()._target_table(numbers, n_rows)
        return replace(table, names=names_of(y)) if library_of(y) else table, is_flat

    def _in_fitted_units(self, numbers: np.ndarray, y: Any) -> np.ndarray:
        """The `numbers` of `y`, with its times in the units that ``fit`` had."""
        own = np.resize(ticks(y), numbers.shape[1:] or 1)
        if not self.__sklearn_is_fitted__():
            self._ticks = own
        if np.shape(self._ticks) != own.shape:
            return numbers
        return numbers * np.nan_to_num(own / self._ticks, nan=1)

    def _numbers(self, y: Any) -> np.ndarray:
        """`y` as floats, none of which is missing. Times are counts of ticks."""
        check = partial(check_array, ensure_2d=False, input_name="y", estimator=self)
        numbers = check(as_array(y), dtype=float)
        return check(np.where(numbers == NAT, np.nan, numbers))
