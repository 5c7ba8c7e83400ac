"""The imputer: a table's lines and a `MixedRBM`, as a scikit-learn imputer."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import (
    HOST,
    Array,
    as_like,
    float_like,
    gather_rows,
    map_rows,
    namespace,
    on_host,
    to_numpy,
)
from skrbm._columns import frames
from skrbm._columns.blend import Blend
from skrbm._columns.limits import Limits, fill_ranges
from skrbm._columns.lines import Lines
from skrbm._columns.novelty import warn_of_codes
from skrbm._columns.placeholders import without
from skrbm._columns.reading import Table, read_table
from skrbm._compat import Interval, MissingValues, get_output_config
from skrbm._estimators.base import Estimator, on_a_snapshot
from skrbm._estimators.checks import host_weights
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.mixed import MixedRBM
from skrbm._estimators.parameters import MASKED, Constraints
from skrbm._estimators.reading import checked_table
from skrbm._estimators.wrapper import hold_out, ordered_rows, read_values, train_on
from skrbm._inference import posterior
from skrbm._inference.posterior.kept_states import OverKeptStates
from skrbm._inference.posterior.modes import OverModes
from skrbm._models.restricted import RBM
from skrbm._random import RandomStateLike, Stream, draw_seed
from skrbm._rows import Rows
from skrbm._training import auto
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import Units

#: The parameters that are handed to the RBM.
_SHARED = {k: x for k, x in MixedRBM._parameter_constraints.items() if k not in MASKED}
_BOUND = [Interval(Real, None, None, closed="both"), "array-like", None]


class _NoIndicatorError(ValueError, AttributeError):
    """scikit-learn's imputers raise the first, and its checks ask ``hasattr``."""


class _NeedsIndicator:
    """A method that only an imputer with ``add_indicator`` has."""

    def __init__(self, method: Callable[..., Any]):
        self.method = method

    def __get__(self, imputer: Any, owner: type | None = None) -> Any:
        if imputer is not None and getattr(imputer, "indicator_", True) is None:
            raise _NoIndicatorError(
                "inverse_transform needs to know which cells were missing. Fit with "
                "add_indicator=True."
            )
        return self.method.__get__(imputer, owner)


@shared_docstring
class RBMImputer(OneToOneFeatureMixin, Estimator):
    """Fill a table's missing values from a restricted Boltzmann machine of it.

    It is used like :class:`sklearn.impute.KNNImputer`, but takes text categories
    beside numbers, and needs no scaler. A missing value (NaN, None or ``pd.NA``) gets
    its mean given the rest of its row, or its likeliest category. Numbers start from a
    multivariate normal, and follow the RBM as far as held-out cells support it; see
    :doc:`/missing_values`. Fills stay in the range that ``fit`` saw, unless other
    columns put them clearly beyond it, and are whole in a column of an integer dtype.
    Observed cells are left as they are, and every column is kept, even an empty one.

    Parameters
    ----------
    {parameters}
    numeric_type : {"auto", "gaussian", "binned"}, default="auto"
        As in :class:`MixedRBM`.
    missing_values : number, str, np.nan or None, default=np.nan
        A value, such as -999 or ``"?"``, that also marks a missing cell. NaN, None and
        ``pd.NA`` always do.
    sample_posterior : bool, default=False
        Whether each call of ``transform`` draws its fills. ``fit`` then weighs the rows
        at random, so that imputers with different seeds also differ as much as the data
        leaves the model in doubt. That is what :meth:`multiple_impute` needs.
    min_value : float or array-like of shape (n_features,), default=-np.inf
        Smaller fills are raised to it. Categories, dates and durations ignore it.
    max_value : float or array-like of shape (n_features,), default=np.inf
        The same for larger fills.
    n_gibbs_steps : int or "auto", default=2
        The number of Gibbs steps an update.
    early_stopping : bool or "auto", default=False
        As in :class:`MixedRBM`. It judges the likelihood of whole rows.
    add_indicator : bool, default=False
        Whether to append, for each column that had missing values in ``fit``, a column
        that is 1 where it has one now.

    Attributes
    ----------
    rbm_ : MixedRBM
        The fitted RBM. Its own fills lack the normal model's part.
    indicator_ : MissingIndicator or None
        With ``add_indicator``, its ``features_`` are the columns that were incomplete.
    n_iter_ : int
        The number of epochs that the last fit ran.
    {columns}
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they were all strings.

    References
    ----------
    T. Tran, D. Phung and S. Venkatesh (2011). Mixed-variate restricted Boltzmann
    machines. ACML.

    R. Salakhutdinov, A. Mnih and G. Hinton (2007). Restricted Boltzmann machines for
    collaborative filtering. ICML.

    L. Breiman (1996). Stacked regressions. Machine Learning 24(1).

    D. Rubin (1981). The Bayesian bootstrap. Annals of Statistics 9(1).

    Examples
    --------
    >>> from skrbm import RBMImputer
    >>> X = [["cat", 4.0], ["dog", 30.0], ["cat", 5.0], ["dog", None]] * 75
    >>> RBMImputer(random_state=0).fit(X).transform([[None, 4.5]])
    array([['cat', 4.5]], dtype=object)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **_SHARED,
        "missing_values": [MissingValues()],
        "sample_posterior": ["boolean"],
        "min_value": _BOUND,
        "max_value": _BOUND,
        "add_indicator": ["boolean"],
    }
    _fitted_attribute = "rbm_"
    #: Bins make many small modes, which cost far more to search for than they gain.
    #: A model of format 1 or 2 has no such flag of its own.
    _uses_kept_states = False

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible_types: str | Units | Mapping[Any, str | Units] = "auto",
        numeric_type: str = "auto",
        categories: Any = "auto",
        missing_values: Any = np.nan,
        sample_posterior: bool = False,
        min_value: Any = -np.inf,
        max_value: Any = np.inf,
        add_indicator: bool = False,
        hidden: str | Units = "bernoulli",
        algorithm: str | Algorithm = "auto",
        n_gibbs_steps: int | str = 2,
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        l1_penalty: float = 0.0,
        schedule: str = "linear",
        centering: bool = True,
        sparsity_target: float | None = None,
        early_stopping: bool | str = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    def _fit(self, X: Any, sample_weight: Any) -> Self:
        resuming = self.warm_start and hasattr(self, "rbm_")
        if not resuming:
            self.__dict__.pop("_names", None)
        table = self._table(X, reset=not resuming)
        weights = host_weights(sample_weight, table.shape[0])
        Limits.bounds(self.min_value, self.max_value, table.shape[1])
        settings = {x: getattr(self, x) for x in _SHARED}
        rbm = (copy.copy(self.rbm_) if resuming else MixedRBM()).set_params(**settings)
        self.rbm_: MixedRBM = rbm
        values = read_values(rbm, table, weights)
        warn_of_codes(rbm._codec)
        self._learn(values, rows := ordered_rows(rbm, values, weights), resuming)

        ranges = fill_ranges(table, rows.indices, rbm._codec.kinds)
        if resuming:
            low, high, step = zip(ranges, self._ranges, strict=True)
            ranges = np.array([np.fmin(*low), np.fmax(*high), np.fmin(*step)])
        self._ranges: list[list[float]] = ranges.tolist()
        self.visible_types_ = self.rbm_.visible_types_
        self.categories_ = self.rbm_.categories_
        self.n_iter_ = self.rbm_.n_iter_
        self.indicator_: Any = None
        if self.add_indicator:
            self.indicator_ = _indicator(table.missing().any(axis=0))
        return self

    def _learn(self, values: Array, rows: Rows, resuming: bool) -> None:
        """Fit the lines and the RBM, and weigh them on rows that neither has seen."""
        rbm = self.rbm_
        if self.sample_posterior:
            generator = Stream(draw_seed(self.random_state)).generator()
            factors = generator.gamma(rows.counts) / rows.counts
            rows = replace(rows, weights=rows.weights * factors)
        learnt, held_out = hold_out(rows)
        rule = auto.cells if self.sample_posterior else auto.fills
        train_on(rbm, values, learnt.spread(values.shape[0]), rule, resuming)
        # New lines forget the earlier rows, so they must not know much less.
        if resuming:
            is_enough = 2 * self._lines.n_cells(values, learnt) >= self._blend.n_cells
            if not (len(is_enough) and is_enough.all()):
                return
        self._uses_kept_states = rbm._codec.has_bins
        lines = Lines.blank(values, rbm._codec.kinds, rows)
        lines = lines.tuned(values, learnt, held_out, self.sample_posterior)
        blend = Blend.of(lines, self._rbm_means, values, learnt, held_out)
        self._lines: Lines = lines.fitted(values, rows)
        self._blend: Blend = blend.with_shapes(self._lines, values, rows)

    def _rbm_means(self, x: np.ndarray) -> np.ndarray:
        rbm, x = self.rbm_, as_like(x, float_like(self._fitted_like(), "float64"))
        return to_numpy(
            rbm._map(x, lambda *a: rbm._codec.numbers(self._unit_means(*a)))
        )

    def _unit_means(self, model: RBM, v: Array) -> Array:
        """Those of the visible units, given each row's observed cells."""
        method = OverKeptStates if self._uses_kept_states else OverModes
        return posterior.means(model, v, method)[0]

    def _table(self, X: Any, reset: bool) -> Table:
        return without(checked_table(self, X, reset), self.missing_values)

    @on_a_snapshot
    def transform(self, X: Any) -> Any:
        """Fill the missing values of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with missing values.

        Returns
        -------
        X_filled : array of shape (n_samples, n_features_out)
            The rows, as objects if there is text, a date or an integer above 2**53.
            After ``set_output``, a data frame, whose columns keep their dtypes.
        """
        check_is_fitted(self)
        table = self._table(X, reset=False)
        self._on_own_device(HOST if table.matrix is None else table.matrix, "transform")
        filled, library = self._filled(table), frames.library_of(X)
        marks = np.empty((table.shape[0], 0))
        if self.indicator_ is not None:
            marks = table.missing()[:, self.indicator_.features_].astype(float)

        if library is None:
            return _append(filled, marks)
        if (wanted := get_output_config("transform", self)["dense"]) == "default":
            return _append(read_table(filled).array(), marks)
        names = self.get_feature_names_out().tolist()
        series = list(frames.wrapped(filled).iter_columns())
        series += [frames.inferred(x, library) for x in marks.T.tolist()]
        return frames.converted(frames.frame(series, names, X), wanted)

    def _filled(self, table: Table) -> Any:
        rbm, bounds = self.rbm_, (self.min_value, self.max_value)
        limits = Limits.of(table, rbm._codec.kinds, np.array(self._ranges), *bounds)
        values = rbm._values(table, "transform")
        like, lines, blend = float_like(values), self._lines, self._blend
        model, states = rbm._model(like), rbm._states(values, like)
        stream = rbm._stream(None) if self.sample_posterior else None
        draws = rbm._draws(values, stream) if stream else None

        def of_block(rows: np.ndarray) -> np.ndarray:
            x = gather_rows(values, rows, HOST)
            if stream:
                own = gather_rows(draws, rows, HOST)
                return blend.draws(lines, stream.generator(), x, own)
            means = to_numpy(self._unit_means(model, states(rows)))
            return blend.means(lines, rbm._codec, x, means)

        width = max(lines.units[-1].stop, rbm._width())
        numbers = map_rows(of_block, table.shape[0], width)
        numbers = limits.apply(as_like(numbers, float_like(values, "float64")))
        return rbm._codec.fill(table, values, numbers, like)

    def multiple_impute(
        self, X: Any, n_imputations: int = 20, sample_weight: Any = None
    ) -> list[Any]:
        """Complete X several times, for an analysis that pools by Rubin's rules.

        Each table comes from its own fit with ``sample_posterior=True``. This imputer
        gives its settings and its seed, need not be fitted, and is not changed.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with missing values.
        n_imputations : int, default=20
            The number of tables.
        sample_weight : array-like of shape (n_samples,), default=None
            As in :meth:`fit`.

        Returns
        -------
        tables : list
            Each is like a result of :meth:`transform`.

        References
        ----------
        D. Rubin (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.

        Examples
        --------
        >>> from skrbm import RBMImputer
        >>> X = [[1.5, 3.1], [2.5, 4.8], [3.5, None], [4.5, 9.3]]
        >>> len(RBMImputer(random_state=0).multiple_impute(X, 3))
        3
        """
        check_scalar(n_imputations, "n_imputations", Integral, min_val=1)
        generator = Stream(draw_seed(self.random_state)).generator()
        return [
            clone(self)
            .set_params(sample_posterior=True, random_state=seed)
            .fit_transform(X, sample_weight=sample_weight)
            for seed in generator.integers(2**32, size=n_imputations).tolist()
        ]

    @_NeedsIndicator
    @on_a_snapshot
    def inverse_transform(self, X: Any) -> Any:
        """Empty the cells that the indicators mark. It needs ``add_indicator``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_out)
            A result of :meth:`transform`.

        Returns
        -------
        X_original : array of shape (n_samples, n_features)
            The rows with ``missing_values`` in place of their fills. A column that was
            complete in ``fit`` has no indicator, and so keeps them.
        """
        check_is_fitted(self)
        table, n = read_table(X), self.n_features_in_
        which, gap = self.indicator_.features_, self.missing_values
        if table.shape[1] != n + len(which):
            raise ValueError(
                f"X has {table.shape[1]} columns, but transform returns "
                f"{n + len(which)}. Pass its whole result, with the indicators."
            )
        cells = table.array().astype(object) if isinstance(gap, str) else table.array()
        rows, places = np.nonzero(cells[:, n:])
        cells[rows, which[places]] = gap if isinstance(gap, str | Real) else np.nan
        is_away = table.matrix is not None and not on_host(table.matrix)
        return as_like(cells[:, :n], table.matrix) if is_away else cells[:, :n]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Get the names of the columns that :meth:`transform` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The input's names. None is ``feature_names_in_``, or else x0, x1 and so on.

        Returns
        -------
        feature_names_out : ndarray of str objects
            Those names, then ``missingindicator_<name>`` for each indicator.
        """
        names = super().get_feature_names_out(input_features)
        if self.indicator_ is None:
            return names
        return np.concat([names, self.indicator_.get_feature_names_out(names)])

    def _fitted_like(self) -> Array:
        return self.rbm_.components_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.sample_posterior
        return tags

    def __getstate__(self) -> dict[str, Any]:
        # Stored as it is, the indicator would tie a file to one scikit-learn version.
        state = super().__getstate__()
        if (indicator := state.get("indicator_")) is not None:
            columns = np.arange(self.n_features_in_)
            state["indicator_"] = np.isin(columns, indicator.features_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if (had_missing := state.get("indicator_")) is not None:
            self.indicator_ = _indicator(had_missing)


def _indicator(had_missing: Any) -> Any:
    # Imported here, since it would add a third to the time of importing skrbm.
    from sklearn.impute import MissingIndicator

    indicator = MissingIndicator(error_on_new=False).set_output(transform="default")
    return indicator.fit([np.where(had_missing, np.nan, 0)])


def _append(X: Any, marks: np.ndarray) -> Any:
    if not marks.shape[1]:
        return X
    if sparse.issparse(X):
        return sparse.hstack([X, marks], format="csr", dtype=X.dtype)
    return namespace(X).concat([X, as_like(marks, X)], axis=1)
