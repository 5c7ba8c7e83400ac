"""The RBM whose visible layer holds the inputs and a label."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from skrbm._arrays import (
    Array,
    as_like,
    float_like,
    logsumexp,
    namespace,
    to_numpy,
    zeros,
)
from skrbm._columns.inputs import Inputs
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.base import on_a_draft, on_a_snapshot
from skrbm._estimators.checks import check_count
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.fitting import begin, choose_settings, fit_model, record, run
from skrbm._estimators.labels import Classifier, label_states, with_labels
from skrbm._estimators.parameters import LABELS, RESTRICTED, TABLE, Constraints
from skrbm._estimators.predictor import (
    batches,
    committee_of,
    direct_term,
    labeled_rbm,
    new_predictor,
    on_states,
    predictor_from,
)
from skrbm._estimators.rbm import OneRBM
from skrbm._estimators.training_rows import local_data, method_of
from skrbm._inference import labels
from skrbm._models.labeled import LabeledView, log_softmax
from skrbm._models.layer import UnitTypes
from skrbm._models.restricted import RBM
from skrbm._objectives.discriminative import Discriminative
from skrbm._objectives.labeled import Hybrid, Labeled
from skrbm._objectives.ridge import Line
from skrbm._parts import resolve
from skrbm._random import RandomStateLike, Stream
from skrbm._rows import Data
from skrbm._training import auto
from skrbm._training.memory import refuse_oversized
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import _HIDDEN_BY_NAME, Gaussian, Softmax, Units

#: The floor under a real column's variance. Weights grow as one over the variance, so
#: a lower floor lets a nearly constant column outvote the rest.
MIN_VARIANCE = 0.1

Answer = Callable[[LabeledView, Array, Array], Array]


@shared_docstring
class RBMClassifier(ClassNamePrefixFeaturesOutMixin, OneRBM, Classifier):
    """Classifier that is one RBM over the inputs and a softmax label unit.

    The hidden units sum out, so ``p(y | x)`` is exact. The same model learns from
    rows without a label, takes incomplete rows, and draws new rows of any class.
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
        ``cross_val_predict`` and ``BaggingClassifier`` recode y, which makes the mark a
        class. Give them labelled rows alone, or call ``fit`` on each fold yourself.
    early_stopping : bool or "auto", default="auto"
        Whether to hold rows out, stop when their mean ``log p(y | x)`` no longer
        improves, and keep the best epoch. ``"auto"`` does so if ``n_iter="auto"`` and
        at least 2,000 rows have a label, and counts a later epoch as better unless it
        is clearly worse.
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
        The biases of the inputs.
    intercept_label_ : array of shape (n_classes,)
        The biases of the label.
    variance_ : array of shape (n_real_columns,)
        The variance of each real column given the hidden units.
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
    _auto_rule = staticmethod(auto.labels)
    _finds_bits = True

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
        n_iter_no_change: int = 10,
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

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        classes: Any = None,
        streaming: bool = False,
    ) -> Self:
        resuming = begin(self, streaming)
        method = method_of(resuming, streaming)
        values = self._read(X, not resuming, sample_weight, method)
        codes = self._learn_classes(y, values, resuming, streaming, classes)
        codec = self._codec
        inputs = local_data(self, values, sample_weight, resuming, streaming, codes)
        if resuming and self._inputs:
            change = self._codec.change_since(codec, self._model(self._working_like()))
            self._inputs = self._inputs.carried_over(*change[:, : codec.n_units])
        inputs = replace(
            inputs, rows=self._weigh_classes(inputs.rows, codes, streaming)
        )
        self._fit_labeled(inputs, codes, resuming, streaming)
        return self

    def _fit_labeled(
        self, inputs: Data, codes: np.ndarray, resuming: bool, streaming: bool
    ) -> None:
        data = with_labels(inputs, codes, self.classes_.shape[0])
        self._learns_inputs = self._generative_weight() > 0
        if not self._learns_inputs and data.n_scored():
            data = replace(
                data, rows=data.labeled(data.rows)
            )  # The rest teach nothing.
        if not data.rows.weights.any():
            raise ValueError(
                "class_weight is zero for the class of every row, so there is nothing "
                "to learn from. Pass rows of other classes, or raise their weights."
            )
        if self.objective == "generative":
            self._forget_predictor()
            return fit_model(self, data, resuming, streaming)
        self._fit_hybrid(
            replace(inputs, rows=data.rows), data, codes, resuming, streaming
        )

    def _fit_hybrid(
        self,
        inputs: Data,
        data: Data,
        codes: np.ndarray,
        resuming: bool,
        streaming: bool,
    ) -> None:
        """Train the predictor beside the joint RBM, whose states `data` has."""
        like, n_classes = float_like(data.like, self.dtype), self.classes_.shape[0]
        hidden, is_new = resolve(self.hidden, _HIDDEN_BY_NAME), self._inputs is None
        if is_new:  # A stream's first rows are no guide to the quantiles of the rest.
            self._inputs = Inputs.of(inputs, self._codec, has_ramps=not streaming)
            self._direct = np.zeros((self._inputs.width, n_classes))
        n_shared = self.n_components if hidden._is_bit else 1
        settings, _ = choose_settings(
            self, data, streaming, inputs=self._inputs, n_shared=n_shared
        )
        if not is_new:
            settings = replace(settings, n_members=self._n_members)
        refuse_oversized(
            self._inputs.width + data.width,
            self.n_components,
            settings.batch_size,
            like,
        )
        committee = committee_of(self, settings, data, self._inputs)
        direct, bias = Line.of(to_numpy(self._direct)), np.zeros(n_classes)
        if not streaming:
            direct, bias = direct_term(inputs, self._inputs, codes, n_classes)
        if not is_new:
            model = self._predictor(like, copy=True)
        elif resuming:  # The joint RBM has learnt the classes already.
            model, self._trust = predictor_from(self._model(like), self._inputs), 0.0
        else:
            nothing = zeros((0, self.n_components), like)
            model = new_predictor(self._inputs, nothing, hidden, bias, self._seed)
        self._direct, self._n_members = (
            as_like(direct.slopes, data.like),
            committee.size,
        )

        # Early stopping can come long before the joint RBM has learnt the inputs.
        goes_on = settings.early_stopping and self._learns_inputs
        if goes_on:
            settings = replace(
                settings, algorithm=settings.algorithm._without_last_stage()
            )
        objective = Hybrid(
            **self._objective_fields(data, settings, like, resuming),
            predictor=Discriminative(
                [model], committee, self._trust, 0, self.sparsity_target
            ),
            generative_weight=self._generative_weight(),
        )
        both = batches(inputs, self._inputs, direct, codes, committee, data)
        record(self, attempt := run(self, objective, both, settings, like, resuming))
        self._publish(objective, data.like)
        if goes_on and not attempt.was_stopped:
            self._finish_joint(data)

    def _finish_joint(self, data: Data) -> None:
        """Train the joint RBM alone, for the epochs that it needs."""
        joint = copy.copy(self).set_params(early_stopping=False)
        fit_model(joint, data, resuming=True, streaming=False)
        kept = {
            *self.get_params(deep=False),
            "history_",
            *(f"{x}_" for x in auto.NAMES),
        }
        self.__dict__.update({k: x for k, x in vars(joint).items() if k not in kept})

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
            Rows like those of ``fit``. Missing values are drawn with the label.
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
        self._warn_if_discriminative("joint_log_likelihood", stacklevel=3)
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
        return self._map_inputs(
            values, labels.scores, _log_probabilities, are_logs=True
        )

    def _sample(
        self, codes: np.ndarray, n_steps: int, stream: Stream
    ) -> tuple[Any, Any]:
        self._warn_if_discriminative("sample", stacklevel=4)
        model = self._model(like := self._working_like())
        v, codes = labels.sample_classes(model, codes, n_steps, stream, self.verbose)
        if self._inputs:
            predicted = self._of_states(_log_probabilities, like)
            v = labels.steered(model, v, codes, predicted, stream)
        return self._codec.output(v, self.components_, stream), codes

    def _predictor(self, like: Array, copy: bool | None = None) -> RBM:
        arrays = {k: as_like(x, like, copy) for k, x in self._tuned.items()}
        return labeled_rbm(arrays, self._hidden, self.classes_.shape[0], like)

    def _of_states(self, function: Answer, like: Array) -> Callable[[Array], Array]:
        """`function` of the predictor, its hidden field, and the direct term."""
        view, inputs = LabeledView(self._predictor(like)), self._inputs
        slopes = as_like(self._trust * self._direct, like)

        def answer(v: Array) -> Array:
            field = view.inputs.hidden_field(inputs.softened(x := inputs(v)))
            return function(view, field, x @ slopes)

        return answer

    def _map_inputs(
        self,
        values: Array,
        of_joint: Callable[[RBM, Array], Array],
        of_predictor: Answer,
        like: Array = None,
        are_logs: bool = False,
    ) -> Array:
        """Each row's answer, from the predictor if there is one.

        The joint RBM averages it over the cells that were never missing in training.
        """
        like = float_like(values) if like is None else like
        if not self._inputs:
            return self._map(values, of_joint, like)
        answer = self._of_states(of_predictor, like)

        def of_block(joint: RBM, v: Array) -> Array:
            xp, gaps = namespace(v), self._inputs.new_gaps(v)
            if not (self._learns_inputs and xp.any(gaps)):
                return answer(v)
            return labels.mean_over(joint, v, gaps, answer, are_logs)

        return self._map(values, of_block, like)

    def _warn_if_discriminative(self, method: str, stacklevel: int) -> None:
        if not self._learns_inputs:
            warnings.warn(
                f"This {type(self).__name__} had purely discriminative training and "
                f"has not learnt what the inputs look like, so {method}() says nothing "
                "about the data. Fit it with objective='hybrid' or 'generative'.",
                UserWarning,
                stacklevel=stacklevel,
            )

    # What `fit` asks for

    def _unit_types(self) -> UnitTypes:
        inputs = self._codec.unit_types(Gaussian(min_variance=MIN_VARIANCE))
        return [*inputs, (Softmax(self.classes_.shape[0]), self.classes_.shape[0])]

    def _generative_weight(self) -> float:
        weights = {"generative": 1, "hybrid": self.generative_weight}
        return float(weights.get(self.objective, 0))

    def _objective(self, *fit: Any) -> Labeled:
        weight = self._generative_weight() if self._inputs else 0
        return Labeled(**self._objective_fields(*fit), own_weight=weight)

    def _publish(self, objective: Labeled, like: Array) -> None:
        """Store the models, and show the weights that predict."""
        joint, n = objective.model, self.n_components
        if predictor := getattr(objective, "predictor", None):
            self._tuned = predictor.models[0].arrays()
            self._trust = float(predictor.trust[0])
        self._keep_rbm(joint, objective.hidden_chains(), like)
        model = self._predictor(joint.visible.bias) if self._inputs else joint
        label_weights = as_like(LabeledView(model).label_weights, like, copy=True)
        if self._inputs:
            weights, bias = on_states(
                model, self._trust * to_numpy(self._direct), self._inputs
            )
        else:
            weights, bias = (
                np.pad(
                    to_numpy(joint.coupling.unit_fields()),
                    [(0, 0), (0, label_weights.shape[0])],
                ),
                np.r_[to_numpy(joint.hidden.bias), to_numpy(objective.view.label_bias)],
            )
        # The direct term gets the table's units as if its classes were hidden units.
        shown = self._codec.shown(joint, like, weights, bias)
        weights, bias = shown["components_"], shown["intercept_hidden_"]
        self._show(
            joint,
            shown
            | {
                "components_": weights[:n, :],
                "direct_components_": weights[n:, :],
                "label_components_": label_weights.T,
                "intercept_hidden_": bias[:n],
                "intercept_label_": bias[n:],
            },
        )


def _log_probabilities(view: LabeledView, field: Array, direct: Array) -> Array:
    return log_softmax(view.scores(field) + direct)
