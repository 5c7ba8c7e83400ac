"""How `RBMClassifier` trains its two machines, and answers from them.

The joint RBM is a model of the inputs and the label. The predictor has the same form,
with further inputs and a direct term, and gives p(y | x) alone. One energy for both
would not do: a direct term ruins the samples where columns are nearly collinear, and
early stopping comes before p(x) is learnt. A generative classifier has no predictor.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from skrbm._arrays import (
    Array,
    as_like,
    float_like,
    namespace,
    on_host,
    to_numpy,
    zeros,
)
from skrbm._columns.inputs import Inputs
from skrbm._estimators.fitting import begin, choose_settings, fit_model, record, run
from skrbm._estimators.labels import Classifier, with_labels
from skrbm._estimators.predictor import (
    batches,
    chosen_inputs,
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
from skrbm._rows import Data
from skrbm._training import auto
from skrbm._training.memory import refuse_oversized
from skrbm.units import _HIDDEN_BY_NAME, Gaussian, Softmax

#: The floor under a real column's variance. Weights grow as one over the variance, so
#: a lower floor lets a nearly constant column outvote the rest.
MIN_VARIANCE = 0.1
#: A joint RBM that only steadies the predictor skips batches, but gets at least this
#: many rows an update on average.
JOINT_ROWS = 32

Answer = Callable[[LabeledView, Array, Array], Array]


class LabeledRBM(OneRBM, Classifier):
    """Base class of `RBMClassifier`."""

    _auto_rule = staticmethod(auto.labels)
    _finds_bits = True
    #: Why the joint RBM may be poor. It is kept for the methods that this affects.
    _complaint = ""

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
        self._learns_inputs, self._complaint = self._generative_weight() > 0, ""
        if not self._learns_inputs and data.n_scored():
            # Rows without a label teach nothing.
            data = replace(data, rows=data.labeled(data.rows))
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
            self._inputs = (
                Inputs.of(inputs, self._codec, has_ramps=False)
                if streaming
                else chosen_inputs(inputs, self._codec, codes)
            )
            self._direct = np.zeros((self._inputs.width, n_classes))
        n_shared = self.n_components if hidden._is_bit else 1
        settings, _ = choose_settings(
            self, data, streaming, inputs=self._inputs, n_shared=n_shared
        )
        if not is_new:
            settings = replace(settings, n_members=self._n_members)
        width = self._inputs.width + data.width
        refuse_oversized(width, self.n_components, settings.batch_size, like)
        committee = committee_of(self, settings, data, self._inputs)
        direct, bias = Line.of(to_numpy(self._direct)), np.zeros(n_classes)
        if is_new and not streaming:  # Later rows may be few, or of one class.
            direct, bias = direct_term(inputs, self._inputs, codes, n_classes)
        if not is_new:
            model = self._predictor(like, copy=True)
        elif resuming:  # The joint RBM has learnt the classes already.
            model, self._trust = predictor_from(self._model(like), self._inputs), 0.0
        else:
            nothing = zeros((0, self.n_components), like)
            model = new_predictor(self._inputs, nothing, hidden, bias, self._seed)
        self._direct = as_like(direct.slopes, data.like)
        self._n_members = committee.size

        # Early stopping can come long before the joint RBM has learnt the inputs.
        goes_on = settings.early_stopping and self._learns_inputs
        period = 1
        if goes_on and on_host(like) and data.n_scored() == len(data.rows):
            # A heavier term needs more rows. A device replays one kind of update.
            most = min(settings.batch_size / JOINT_ROWS, self.generative_weight**-0.5)
            period = max(int(most), 1)
        if goes_on:
            # Chains that got stuck would mislead the predictor, so CD is safer.
            algorithm = settings.algorithm._advised(is_persistent=False)
            settings = replace(settings, algorithm=algorithm._without_last_stage())
        objective = Hybrid(
            **self._objective_fields(data, settings, like, resuming),
            predictor=Discriminative(
                [model], committee, self._trust, 0, self.sparsity_target
            ),
            generative_weight=self._generative_weight(),
            period=period,
        )
        both = batches(inputs, self._inputs, direct, codes, committee, data)
        record(self, attempt := run(self, objective, both, settings, like, resuming))
        self._publish(objective, data.like)
        if goes_on and not attempt.was_stopped:
            self._finish_joint(data, resuming)

    def _finish_joint(self, data: Data, resuming: bool) -> None:
        """Train the joint RBM alone. Afresh, a new one draws rare classes better."""
        joint = copy.copy(self).set_params(early_stopping=False)
        complain = partial(setattr, joint, "_complaint")
        fit_model(joint, data, resuming, streaming=False, complain=complain)
        kept = {
            *self.get_params(deep=False),
            *(f"{x}_" for x in ("history", *auto.NAMES)),
        }
        self.__dict__.update({k: x for k, x in vars(joint).items() if k not in kept})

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
        view = LabeledView(model)
        label_weights = as_like(view.label_weights, like, copy=True)
        if self._inputs:
            direct = self._trust * to_numpy(self._direct)
            weights, bias = on_states(model, direct, self._inputs)
        else:
            weights = to_numpy(joint.coupling.unit_fields())
            weights = np.pad(weights, [(0, 0), (0, view.n_classes)])
            bias = np.r_[to_numpy(view.hidden.bias), to_numpy(view.label_bias)]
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


def log_probabilities(view: LabeledView, field: Array, direct: Array) -> Array:
    return log_softmax(view.scores(field) + direct)
