"""The imputer: a `MixedRBM` behind the interface of scikit-learn's imputers."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from skrbm._arrays import as_like, namespace
from skrbm._compat import get_output_config
from skrbm._encoding.columns import HOST, read_table
from skrbm._encoding.frames import frame_library
from skrbm._estimators.base import Model, fits_aside
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.mixed import MixedRBM
from skrbm._random import RandomStateLike
from skrbm.algorithms._base import Algorithm
from skrbm.optimizers._base import Optimizer
from skrbm.units import Units


@shared_docstring
class RBMImputer(OneToOneFeatureMixin, Model):
    """Fill the gaps of a table from a restricted Boltzmann machine fitted to it.

    It is used like :class:`sklearn.impute.KNNImputer`, but takes text categories
    beside numbers, and needs no scaler. A gap (NaN, None or ``pd.NA``) gets its mean
    given the rest of its row, or its likeliest category. Observed cells are left as
    they are, and every column is kept, even one that had only gaps in ``fit``.

    Parameters
    ----------
    {parameters}
    algorithm : str or algorithm instance, default="cd"
        As in :class:`MixedRBM`. Contrastive divergence spends its effort near the
        data, which is where gaps are filled.
    n_gibbs_steps : int or "auto", default=1
        The number of Gibbs steps an update, the k of CD-k.
    early_stopping : bool or "auto", default=False
        As in :class:`MixedRBM`. It judges the likelihood of whole rows, which under
        contrastive divergence says little about the filling of gaps.
    add_indicator : bool, default=False
        Whether to append, for each column that had gaps in ``fit``, a column that is
        1 where it has one now.

    Attributes
    ----------
    rbm_ : MixedRBM
        The fitted model. Its ``sample_conditional`` draws multiple imputations.
    indicator_ : MissingIndicator or None
        With ``add_indicator``, its ``features_`` are the columns that had gaps.
    visible_types_ : dict
        The kind of each column, by its name in a frame and its position in an array.
    categories_ : list of (ndarray or None)
        The categories of each column, or None if it is of another kind.
    n_iter_ : int
        The number of epochs that the last fit ran.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they were all strings.

    Examples
    --------
    >>> from skrbm import RBMImputer
    >>> X = [["cat", 4.0], ["dog", 30.0], ["cat", 5.0], ["dog", None]] * 75
    >>> RBMImputer(random_state=0).fit(X).transform([[None, 4.5]])
    array([['cat', 4.5]], dtype=object)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **MixedRBM._parameter_constraints,
        "add_indicator": ["boolean"],
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible_types: str | Mapping[Any, str] = "auto",
        categories: Any = "auto",
        add_indicator: bool = False,
        hidden: str | Units = "bernoulli",
        algorithm: str | Algorithm = "cd",
        n_gibbs_steps: int | str = 1,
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
        self.n_components = n_components
        self.hidden = hidden
        self.algorithm = algorithm
        self.n_gibbs_steps = n_gibbs_steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.optimizer = optimizer
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.schedule = schedule
        self.centering = centering
        self.sparsity_target = sparsity_target
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.dtype = dtype
        self.verbose = verbose
        self.random_state = random_state
        self.visible_types = visible_types
        self.categories = categories
        self.add_indicator = add_indicator

    @fits_aside
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model to the observed cells of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, with or without gaps.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its row.

        Returns
        -------
        self : object
            The fitted imputer. If fitting fails, an earlier one stays as it was.
        """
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
            self.indicator_ = _indicator(table.gaps().any(axis=0))
        return self

    def transform(self, X: Any) -> Any:
        """Fill the gaps of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with gaps.

        Returns
        -------
        X_filled : array of shape (n_samples, n_features_out)
            The rows, as objects if any column holds text. After ``set_output``, a
            data frame, whose columns keep their dtypes.
        """
        check_is_fitted(self)
        table = read_table(X)
        validate_data(self, table.X, skip_check_array=True, reset=False)
        given = HOST if table.matrix is None else table.matrix
        self._check_same_device(given, self.rbm_.components_, "transform")
        filled, library = self.rbm_.impute(table), frame_library(X)
        marks = np.empty((table.shape[0], 0))
        if self.indicator_ is not None:
            marks = table.gaps()[:, self.indicator_.features_].astype(float)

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

    def __getstate__(self) -> dict[str, Any]:
        # Stored as it is, the indicator would tie a file to one scikit-learn version.
        state = super().__getstate__()
        if (indicator := state.get("indicator_")) is not None:
            columns = np.arange(self.n_features_in_)
            state["indicator_"] = np.isin(columns, indicator.features_)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if (had_gaps := state.get("indicator_")) is not None:
            self.indicator_ = _indicator(had_gaps)


def _indicator(had_gaps: Any) -> Any:
    # Imported here, since it would add a third to the time of importing skrbm.
    from sklearn.impute import MissingIndicator

    indicator = MissingIndicator(error_on_new=False).set_output(transform="default")
    return indicator.fit([np.where(had_gaps, np.nan, 0)])


def _append(X: Any, marks: np.ndarray) -> Any:
    if not marks.shape[1]:
        return X
    if sparse.issparse(X):
        return sparse.hstack([X, marks], format="csr", dtype=X.dtype)
    return namespace(X).concat([X, as_like(marks, X)], axis=1)
