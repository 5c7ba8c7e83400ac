"""The RBM whose visible layer holds the inputs and a label."""

import warnings
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.exceptions import ConvergenceWarning

from skrbm._arrays import (
    Array,
    as_like,
    float_like,
    logsumexp,
    namespace,
)
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.base import on_a_draft, on_a_snapshot
from skrbm._estimators.checks import check_count
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.labeled_rbm import LabeledRBM, log_probabilities
from skrbm._estimators.labels import label_states
from skrbm._estimators.parameters import LABELS, RESTRICTED, TABLE, Constraints
from skrbm._inference import labels
from skrbm._models.labeled import LabeledView, log_softmax
from skrbm._random import RandomStateLike, Stream
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import Units


@shared_docstring
class RBMClassifier(ClassNamePrefixFeaturesOutMixin, LabeledRBM):
    """Classifier that is an RBM over the inputs and a softmax label unit.

    The hidden units sum out, so ``p(y | x)`` is exact. They add to a linear model, the
    direct term, which is fitted first. The classifier also learns from rows without a
    label, takes incomplete rows, and draws new rows of any class. Columns may be bits,
    real numbers in any units, or categories. See :ref:`classification`.

    Parameters
    ----------
    objective : {"hybrid", "discriminative", "generative"}, default="hybrid"
        What training maximises: ``log p(y | x)`` for ``"discriminative"``,
        ``log p(x, y)`` for ``"generative"``, and for ``"hybrid"`` the first plus
        ``generative_weight`` times the second. Only the generative objective has one
        set of weights. The others have one for ``p(y | x)``, and one for a joint RBM.
    generative_weight : float, default=0.02
        The weight of ``log p(x, y)`` in the hybrid objective.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each class's share of an epoch, which keeps its length.
    unlabeled : str, number or None, default=None
        The value of y that marks a row without a label, such as -1 or NaN. Such a row
        has ``log p(x)`` in place of ``log p(x, y)``, and no ``log p(y | x)``.
        ``cross_val_predict`` and ``BaggingClassifier`` recode y, which makes the mark a
        class. Give them labelled rows alone, or call ``fit`` on each fold yourself.
    early_stopping : bool or "auto", default="auto"
        Whether to hold rows out, stop when their mean ``log p(y | x)`` no longer
        improves, and keep the best epoch. ``"auto"`` does so if ``n_iter="auto"``, and
        is more patient. After the epochs that ``n_iter_`` counts, a last stretch has
        all the rows, and the joint RBM is trained alone. Under the generative
        objective, ``"auto"`` needs 2,000 rows with a label, and neither follows.
    {parameters}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The classes, sorted.
    components_ : array of shape (n_components, n_visible)
        The weights of the inputs in ``p(y | x)``, laid out as in :class:`MixedRBM`. For
        a number they are its linear part, without its ramps.
    direct_components_ : array of shape (n_classes, n_visible)
        The same of the direct term, which goes from the inputs to the label.
    label_components_ : array of shape (n_components, n_classes)
        The weights of the label.
    intercept_visible_ : array of shape (n_visible,)
        The biases of the inputs in the joint RBM.
    intercept_label_ : array of shape (n_classes,)
        The biases of the label.
    variance_ : array of shape (n_real_columns,)
        The variance of each real column given the joint RBM's hidden units.
    {hidden columns training common}

    References
    ----------
    H. Larochelle and Y. Bengio (2008). Classification using discriminative restricted
    Boltzmann machines. ICML.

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

    _parameter_constraints: ClassVar[Constraints] = {
        **RESTRICTED,
        **TABLE,
        **LABELS,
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
        numeric_type: str = "gaussian",
        categories: Any = "auto",
        hidden: str | Units = "bernoulli",
        algorithm: str | Algorithm = "auto",
        n_gibbs_steps: int | str = "auto",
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
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    @on_a_draft
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        **params: Any,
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
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The updated model.
        """
        return self._fit(X, y, sample_weight, classes, streaming=True)

    @on_a_snapshot
    def gibbs_votes(
        self, X: Any, *, n_steps: int = 100, random_state: RandomStateLike = None
    ) -> Array:
        """Clamp the inputs, run a Gibbs chain, and count which label is on.

        Each chain starts from a draw of ``p(y | x)``, so it needs no burn-in and the
        shares have the mean :meth:`predict_proba`, to which they converge.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.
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
        counts = self._map_inputs(
            values,
            partial(labels.votes, n_steps=n_steps, stream=stream),
            lambda view, field, direct: view.votes(field, n_steps, stream, direct),
            self._working_like(),
        )
        return as_like(counts, float_like(values)) / n_steps

    @on_a_snapshot
    def joint_log_likelihood(
        self, X: Any, y: Any, *, log_partition: Any = None
    ) -> Array:
        """Compute each row's normalised ``log p(x, y)``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``. Missing values are summed out.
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
        self._warn_of_joint("joint_log_likelihood", stacklevel=3)
        table = self._map(values, labels.log_joint)
        if self._inputs:
            table = logsumexp(table)[:, None] + log_softmax(self._scores(values))
        xp, known = namespace(table), label_states(codes, table.shape[1], table)
        allowed = xp.where(known == 0, xp.full_like(table, -xp.inf), table)
        shift = self._codec.log_density_shift(values, table)
        return logsumexp(allowed) - self._log_z(log_partition) + shift

    def _features(self, values: Array) -> Array:
        return self._map_inputs(values, labels.mean_hidden, LabeledView.mean_hidden)

    def _scores(self, values: Array) -> Array:
        return self._map_inputs(values, labels.scores, log_probabilities, are_logs=True)

    def _sample(
        self, codes: np.ndarray, n_steps: int, stream: Stream
    ) -> tuple[Any, Any]:
        self._warn_of_joint("sample", stacklevel=4)
        model = self._model(like := self._working_like())
        v, codes = labels.sample_classes(model, codes, n_steps, stream, self.verbose)
        if self._inputs:
            predicted = self._of_states(log_probabilities, like)
            v = labels.steered(model, v, codes, predicted, stream)
        return self._codec.output(v, self.components_, stream), codes

    def _warn_of_joint(self, method: str, stacklevel: int) -> None:
        if self._complaint:
            warnings.warn(self._complaint, ConvergenceWarning, stacklevel=stacklevel)
        if not self._learns_inputs:
            warnings.warn(
                f"This {type(self).__name__} had purely discriminative training and "
                f"has not learnt what the inputs look like, so {method}() says nothing "
                "about the data. Fit it with objective='hybrid' or 'generative'.",
                UserWarning,
                stacklevel=stacklevel,
            )
