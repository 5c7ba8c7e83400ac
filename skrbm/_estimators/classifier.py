"""The RBM whose visible layer holds the inputs and a label."""

from numbers import Real
from typing import Any, ClassVar, Self

from sklearn.utils.validation import check_is_fitted

from skrbm import units
from skrbm._arrays import Array, as_like, logsumexp, namespace
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.base import check_count, fits_aside, float_like, host_weights
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.labeled_rbm import LabeledRBM
from skrbm._estimators.labels import (
    LABEL_CONSTRAINTS,
    LabelMixin,
    label_states,
)
from skrbm._estimators.table_mixin import TABLE_CONSTRAINTS
from skrbm._likelihood.labels import LabeledMachine
from skrbm._machine import Machine
from skrbm._random import RandomStateLike
from skrbm._sampling import annealed
from skrbm._sampling.labels import label_votes, sample_classes
from skrbm._training.rows import Rows
from skrbm.algorithms._base import Algorithm
from skrbm.optimizers._base import Optimizer


@shared_docstring
class RBMClassifier(LabelMixin, LabeledRBM):
    """Classifier that is one RBM over the inputs and a softmax label unit.

    The hidden units sum out, so ``p(y | x)`` is exact. The same model learns from
    rows without a label, takes rows with gaps, and draws new rows of any class.
    Columns may be bits, real numbers in any units, or categories.

    Parameters
    ----------
    objective : {"hybrid", "discriminative", "generative"}, default="hybrid"
        What training maximises: ``log p(y | x)`` for ``"discriminative"``,
        ``log p(x, y)`` for ``"generative"``, and for ``"hybrid"`` the first plus
        ``generative_weight`` times the second.
    generative_weight : float, default=0.02
        The weight of ``log p(x, y)`` in the hybrid objective.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each class's share of an epoch, which keeps its length.
    unlabeled : str, number or None, default=None
        The value of y that marks a row without a label, such as -1 or NaN. Such a row
        has ``log p(x)`` in place of ``log p(x, y)``, and no ``log p(y | x)``.
    visible_types : str or dict, default="auto"
        The kind of each column, as in :class:`MixedRBM`.
    categories : "auto", list or dict, default="auto"
        The categories of the category columns, as in :class:`MixedRBM`.
    optimizer : {"sgd", "adam", "auto"} or optimizer instance, default="adam"
        How a gradient becomes a step; see :mod:`skrbm.optimizers`.
        "auto" is the default of the class that is trained.
    early_stopping : bool or "auto", default="auto"
        Whether to hold rows out, stop when their mean ``log p(y | x)`` no longer
        improves, and keep the best epoch. ``"auto"`` does so if ``n_iter="auto"`` and
        at least 2,000 rows have a label.
    {parameters}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The classes, sorted.
    components_ : array of shape (n_components, n_visible)
        The weights of the inputs, as in :class:`MixedRBM`.
    label_components_ : array of shape (n_components, n_classes)
        The weights of the label.
    intercept_visible_ : array of shape (n_visible,)
        The biases of the inputs.
    intercept_hidden_ : array of shape (n_components,)
        The biases of the hidden units.
    intercept_label_ : array of shape (n_classes,)
        The biases of the label.
    variance_ : array of shape (n_real_columns,)
        The variance of each real column given the hidden units.
    visible_types_ : dict
        The kind of each column.
    categories_ : list
        Each column's categories, or None if it is not a category column.
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skrbm import RBMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = RBMClassifier(32, random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    >>> flowers, labels = model.sample(5, y=2, random_state=0)
    >>> flowers.shape
    (5, 4)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **LabeledRBM._parameter_constraints,
        **TABLE_CONSTRAINTS,
        **LABEL_CONSTRAINTS,
        "objective": [StrOptions({"generative", "discriminative", "hybrid"})],
        "generative_weight": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        objective: str = "hybrid",
        generative_weight: float = 0.02,
        class_weight: dict[Any, float] | str | None = None,
        unlabeled: str | float | None = None,
        visible_types: Any = "auto",
        categories: Any = "auto",
        hidden: str | units.Units = "bernoulli",
        algorithm: str | Algorithm = "pcd",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        schedule: str = "linear",
        centering: bool = True,
        sparsity_target: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        super().__init__(
            n_components,
            hidden=hidden,
            algorithm=algorithm,
            n_gibbs_steps=n_gibbs_steps,
            learning_rate=learning_rate,
            batch_size=batch_size,
            n_iter=n_iter,
            optimizer=optimizer,
            momentum=momentum,
            weight_decay=weight_decay,
            schedule=schedule,
            centering=centering,
            sparsity_target=sparsity_target,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            n_iter_no_change=n_iter_no_change,
            tol=tol,
            warm_start=warm_start,
            dtype=dtype,
            verbose=verbose,
            random_state=random_state,
        )
        self.objective = objective
        self.generative_weight = generative_weight
        self.class_weight = class_weight
        self.unlabeled = unlabeled
        self.visible_types = visible_types
        self.categories = categories

    @fits_aside
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model to rows and their labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, in any order. NaN marks a cell that was not observed.
        y : array-like of shape (n_samples,)
            Their classes, or the value of ``unlabeled``.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its row. Other weights set
            each row's share of an epoch, which keeps its length.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        return self._fit(X, y, None, sample_weight, streaming=False)

    @fits_aside
    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Go on training with one pass over X, cut into batches.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any number of training rows.
        y : array-like of shape (n_samples,)
            Their classes, or the value of ``unlabeled``.
        classes : array-like of shape (n_classes,), default=None
            Every class that will ever come. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None
            As in :meth:`fit`, and on one scale for all the calls: a chunk of lighter
            rows than those before it counts for less.

        Returns
        -------
        self : object
            The updated model.
        """
        return self._fit(X, y, classes, sample_weight, streaming=True)

    def gibbs_votes(
        self, X: Any, *, n_steps: int = 100, random_state: RandomStateLike = None
    ) -> Array:
        """Clamp the inputs, run a Gibbs chain, and count which label is on.

        Each chain starts from a draw of ``p(y | x)``, so it needs no burn-in and the
        shares have the mean :meth:`predict_proba`, to which they converge.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``. Gaps are drawn along with the label.
        n_steps : int, default=100
            How many times to draw the hidden layer and then the label.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new votes.

        Returns
        -------
        votes : array of shape (n_samples, n_classes)
            Each class's share of the steps.
        """
        values = self._values(X, "gibbs_votes")
        n_steps, stream = check_count(n_steps, "n_steps"), self._stream(random_state)

        def count(machine: Machine, v: Array) -> Array:
            return label_votes(machine, *self._with_start(v), n_steps, stream)

        counts = self._map(values, count, self._working_like())
        return as_like(counts, float_like(values)) / n_steps

    def sample(
        self,
        n_samples: int = 1,
        *,
        y: Any = None,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> tuple[Any, Array]:
        """Draw rows and their labels, or rows of given classes.

        Chains are annealed from independent columns to the model, with the label
        clamped, and resampled by their importance weights.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows. It can be left out if `y` is an array.
        y : class, array-like of shape (n_samples,) or None, default=None
            The class of every row, or of each. None draws the classes too, in
            their weighted shares of the training rows, and not in the model's own.
        n_steps : int or "auto", default="auto"
            The number of annealing steps.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        X : array-like of shape (n_samples, n_features)
            The rows, in the units and categories of ``fit``.
        y : array of shape (n_samples,)
            Their classes.
        """
        check_is_fitted(self)
        n_samples = check_count(n_samples, "n_samples")
        n_steps = check_count(n_steps, "n_steps", annealed.DEFAULT_STEPS)
        codes = self._wanted_codes(y, n_samples)
        self._warn_if_discriminative("sample")
        stream = self._stream(random_state)
        v, codes = sample_classes(self._path(), codes, n_steps, stream, self.verbose)
        return self._encoding().output(v, self.components_), self._labels(codes)

    def joint_log_likelihood(
        self, X: Any, y: Any, *, log_partition: Any = None
    ) -> Array:
        """Compute each row's normalised ``log p(x, y)``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``. Gaps are summed out.
        y : array-like of shape (n_samples,)
            Their classes. A row marked as ``unlabeled`` gets ``log p(x)``.
        log_partition : result of :meth:`log_partition`, default=None
            The log Z to use. None is that of ``log_partition()``, computed once.

        Returns
        -------
        log_likelihood : array of shape (n_samples,)
            In nats.
        """
        values = self._values(X, "joint_log_likelihood")
        codes = self._codes(y, values.shape[0])
        self._warn_if_discriminative("joint_log_likelihood")

        def every_class(machine: Machine, v: Array) -> Array:
            return LabeledMachine(machine).log_joint(v, self._input_means(v))

        table = self._map(values, every_class)
        xp, labels = namespace(table), label_states(codes, table.shape[1], table)
        allowed = xp.where(labels == 0, xp.full_like(table, -xp.inf), table)
        shift = self._encoding().log_density_shift(values, table)
        return logsumexp(allowed) - self._log_z(log_partition) + shift

    def _fit(
        self, X: Any, y: Any, classes: Any, sample_weight: Any, streaming: bool
    ) -> Self:
        resuming = self._begin(streaming)
        values = self._read(X, not resuming, sample_weight)
        codes = self._learn_classes(y, values, resuming, streaming, classes)
        rows = Rows.of(values, host_weights(sample_weight, len(codes)), codes)
        if streaming or not resuming:
            self._learn_scales(values, rows)
        inputs = self._states(values, float_like(values, self.dtype))
        rows = self._weigh_classes(rows, codes, streaming)
        self._fit_labeled(inputs, codes, rows, float_like(values), resuming, streaming)
        return self

    def _scores(self, X: Any, method: str) -> Array:
        def scores(machine: Machine, v: Array) -> Array:
            return LabeledMachine(machine).scores_with_gaps(*self._with_start(v))

        return self._map(self._values(X, method), scores)
