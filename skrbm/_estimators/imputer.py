"""The imputer: a `MixedRBM` behind the interface of scikit-learn's imputers."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from skrbm._arrays import HOST, Array, as_like, namespace
from skrbm._columns.frames import frame_library
from skrbm._columns.reading import read_table
from skrbm._compat import get_output_config
from skrbm._estimators.base import Estimator
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.mixed import MixedRBM
from skrbm._estimators.parameters import Constraints
from skrbm._random import RandomStateLike
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import Units


@shared_docstring
class RBMImputer(OneToOneFeatureMixin, Estimator):
    """Fill a table's missing values from a restricted Boltzmann machine of it.

    It is used like :class:`sklearn.impute.KNNImputer`, but takes text categories
    beside numbers, and needs no scaler. A missing value (NaN, None or ``pd.NA``) gets
    its mean given the rest of its row, or its likeliest category. Observed cells are
    left as they are, and every column is kept, even one that was empty in ``fit``.

    Parameters
    ----------
    {parameters}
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
        The fitted model. Its ``sample_conditional`` draws multiple imputations.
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

    Examples
    --------
    >>> from skrbm import RBMImputer
    >>> X = [["cat", 4.0], ["dog", 30.0], ["cat", 5.0], ["dog", None]] * 75
    >>> RBMImputer(random_state=0).fit(X).transform([[None, 4.5]])
    array([['cat', 4.5]], dtype=object)
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **MixedRBM._parameter_constraints,
        "add_indicator": ["boolean"],
    }
    _fitted_attribute = "rbm_"

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible_types: str | Units | Mapping[Any, str | Units] = "auto",
        categories: Any = "auto",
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
        schedule: str = "linear",
        centering: bool = True,
        sparsity_target: float | None = None,
        early_stopping: bool | str = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    def _fit(self, X: Any, sample_weight: Any) -> Self:
        resuming = self.warm_start and hasattr(self, "rbm_")
        parameters = self.get_params(deep=False)
        del parameters["add_indicator"]
        table = read_table(X)
        validate_data(self, table.X, skip_check_array=True, reset=not resuming)
        rbm = copy.copy(self.rbm_) if resuming else MixedRBM()
        self.rbm_: MixedRBM = rbm.set_params(**parameters).fit(
            table, None, sample_weight
        )
        self.visible_types_ = self.rbm_.visible_types_
        self.categories_ = self.rbm_.categories_
        self.n_iter_ = self.rbm_.n_iter_
        self.indicator_: Any = None
        if self.add_indicator:
            self.indicator_ = _indicator(table.missing().any(axis=0))
        return self

    def transform(self, X: Any) -> Any:
        """Fill the missing values of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with missing values.

        Returns
        -------
        X_filled : array of shape (n_samples, n_features_out)
            The rows, as objects if any column holds text. After ``set_output``, a
            data frame, whose columns keep their dtypes.
        """
        check_is_fitted(self)
        table = read_table(X)
        validate_data(self, table.X, skip_check_array=True, reset=False)
        self._on_own_device(HOST if table.matrix is None else table.matrix, "transform")
        filled, library = self.rbm_.impute(table), frame_library(X)
        marks = np.empty((table.shape[0], 0))
        if self.indicator_ is not None:
            marks = table.missing()[:, self.indicator_.features_].astype(float)

        if library is None:
            return _append(filled, marks)
        if get_output_config("transform", self)["dense"] != library.name:
            return _append(read_table(filled).array(), marks)
        names = self.get_feature_names_out()[table.shape[1] :]
        return library.append(filled, dict(zip(names, marks.T, strict=True)))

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
