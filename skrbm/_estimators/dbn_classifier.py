"""The deep belief network whose top RBM also holds a label."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from skrbm._arrays import (
    HOST,
    Array,
    as_like,
    float_like,
    map_rows,
    namespace,
    padded,
    to_numpy,
)
from skrbm._columns.inputs import Inputs
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.classifier import RBMClassifier
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.fitting import begin, choose_settings, record, run
from skrbm._estimators.labels import UNLABELED, Classifier
from skrbm._estimators.parameters import LABELS, TRAINING, Constraints
from skrbm._estimators.predictor import (
    batches,
    chosen_inputs,
    committee_of,
    direct_term,
    labeled_rbm,
    new_predictor,
)
from skrbm._estimators.stack import Stack, passed_up, renumbered, tabulated
from skrbm._estimators.training_rows import local_data
from skrbm._inference import posterior
from skrbm._inference.labels import sample_classes
from skrbm._models.labeled import LabeledView
from skrbm._models.restricted import RBM
from skrbm._objectives.committee import Committee
from skrbm._objectives.discriminative import Discriminative, pass_up, with_parameters
from skrbm._objectives.ridge import Line
from skrbm._random import RandomStateLike, Stream
from skrbm._rows import Data, Rows
from skrbm._training import auto
from skrbm._training.memory import refuse_oversized
from skrbm._training.settings import Settings
from skrbm.optimizers import Optimizer
from skrbm.units import Bernoulli, Units

#: What backprop leaves on the estimator, beside the tuned parameters.
_BACKPROP_ATTRIBUTES = ("_state", "history_", *(f"{name}_" for name in auto.NAMES))


@shared_docstring
class DBNClassifier(Classifier, Stack):
    """Classifier that is a stack of RBMs, with the label in the top one.

    The layers are pre-trained from the bottom up, also on rows without a label.
    ``p(y | x)`` is the top RBM's exact formula, on the hidden means from below.
    Backprop also gives that RBM the inputs themselves and a direct term, as in
    :class:`RBMClassifier`.
    ``rbm`` says how to pre-train, and the parameters from ``learning_rate`` to
    ``tol`` how to run backprop.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(256, 128)
        The number of binary units in each hidden layer, from the bottom up. The last
        is the hidden layer of the top RBM.
    fine_tuning : {"backprop", "cd"}, default="backprop"
        ``"cd"`` trains the top RBM as a joint model of the layer below and the label,
        by the template's algorithm. ``"backprop"`` does so too, and then maximises
        ``log p(y | x)`` through a copy of every layer.
    dropout : float, default=0.2
        The share of the hidden units below the top that each row loses in backprop.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each class's share of an epoch, in the top RBM and in backprop.
    unlabeled : str, number or None, default=None
        The value of y that marks a row without a label, such as -1 or NaN.
        ``cross_val_predict`` and ``BaggingClassifier`` recode y, which makes the mark a
        class. Give them labelled rows alone, or call ``fit`` on each fold yourself.
    early_stopping : bool or "auto", default="auto"
        Whether to hold labelled rows out, stop when their mean ``log p(y | x)`` no
        longer improves, and keep the best epoch. ``"auto"`` does so if
        ``n_iter="auto"``. A last stretch of backprop then has all the rows.
    warm_start : bool, default=False
        Whether ``fit`` keeps the fitted layers, and only goes on with the fine-tuning.
    {parameters}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The classes, sorted.
    layers_ : list of fitted RBMs
        The generative model, which backprop leaves as it was: layers as in
        :class:`DeepBeliefNetwork`, and an :class:`RBMClassifier` at the top.
    history_ : dict of lists
        After backprop, an entry an epoch of ``"learning_rate"``, ``"log_loss"`` on a
        few training rows, and ``"validation_score"`` under early stopping.
    n_iter_, learning_rate_, batch_size_, weight_decay_ : number
        After backprop, the settings that it used.
    {columns common}

    References
    ----------
    G. Hinton, S. Osindero and Y.-W. Teh (2006). A fast learning algorithm for deep
    belief nets. Neural Computation 18.

    H. Larochelle and Y. Bengio (2008). Classification using discriminative restricted
    Boltzmann machines. ICML.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skrbm import DBNClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = DBNClassifier((32, 16), random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **TRAINING,
        **Stack._parameter_constraints,
        **LABELS,
        "fine_tuning": [StrOptions({"backprop", "cd"})],
        "dropout": [Interval(Real, 0, 1, closed="left")],
    }

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256, 128),
        *,
        rbm: BaseEstimator | None = None,
        fine_tuning: str = "backprop",
        dropout: float = 0.2,
        class_weight: dict[Any, float] | str | None = None,
        unlabeled: str | float | None = None,
        visible_types: str | Units | Mapping[Any, str | Units] = "auto",
        numeric_type: str = "gaussian",
        categories: Any = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        schedule: str = "linear",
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

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Pre-train the layers on all the rows, and fine-tune on those with a label."""
        *lower_sizes, top_size = self._layer_sizes()
        if not (resuming := begin(self, streaming=False)):
            self.layers_ = []
        values = self._read(X, not resuming, sample_weight)
        codes = self._learn_classes(y, values, resuming, False, None)
        inputs = local_data(self, values, sample_weight, resuming, False, codes)
        inputs, codes = renumbered(inputs), codes[inputs.rows.indices]

        weighted, backprop = self._weigh_classes(inputs.rows, codes, False), None
        labeled = weighted.select(codes != UNLABELED)
        if not labeled.weights.any():
            raise ValueError(
                "No row has both a label and a weight above zero, so there is nothing "
                "to learn the classes from. Check y, sample_weight and class_weight."
            )
        if self.fine_tuning == "backprop":
            backprop = self._plan_backprop(replace(inputs, rows=labeled), codes)
            # The top RBM must not see the labels that judge when to stop.
            is_seen = backprop[2].sees(weighted.indices, HOST)[:, 0] > 0
            weighted = weighted.select(is_seen | (codes == UNLABELED) | ~is_seen.any())

        if not (resuming and backprop):
            data = inputs
            for i, size in enumerate(lower_sizes):
                if not resuming:
                    self._add_layer(size, data)
                data = passed_up(self.layers_[i], data)
            self._fit_top(top_size, replace(data, rows=weighted), codes, resuming)
        if backprop:
            self._backprop(inputs, labeled, codes, *backprop)
        return self

    def _features(self, values: Array) -> Array:
        return self._map_top(values, LabeledView.mean_hidden)

    def _scores(self, values: Array) -> Array:
        return self._map_top(values, lambda top, x, direct: top.scores(x) + direct)

    def _sample(
        self, codes: np.ndarray, n_steps: int, stream: Stream
    ) -> tuple[Any, Any]:
        v, codes = sample_classes(
            self._top_model(), codes, n_steps, stream, self.verbose
        )
        return self._sample_down(v, stream), codes

    def _map_top(self, values: Array, function: Any) -> Array:
        """`function` of the top RBM and its field, under what backprop has tuned."""
        like = float_like(values)
        models, states = self._model(like), self._states(values, like)
        *lower, top = self._tuned_models(like)
        view, inputs = LabeledView(top), self._inputs

        def of_top(indices: np.ndarray) -> Array:
            v = _filled(models[0], given := states(indices))
            x, direct = v[:, :0] if lower else v, 0
            if inputs:
                gaps = inputs.new_gaps(given)
                x = inputs(namespace(v).where(gaps, v, given))
                x, direct = (
                    inputs.softened(x),
                    x @ as_like(self._trust * self._direct, x),
                )
            return function(
                view, view.inputs.hidden_field(pass_up(lower, v, x)), direct
            )

        return map_rows(of_top, values.shape[0], self._width())

    def _tuned_models(self, like: Array, copy: bool | None = None) -> list[RBM]:
        """With backprop's copies of the upward parameters, if there are any."""
        tuned = {name: as_like(x, like, copy) for name, x in self._tuned.items()}
        *lower, top = self._model(like, copy)
        prefix = f"{len(lower)}/"
        if own := {
            k.removeprefix(prefix): x for k, x in tuned.items() if k.startswith(prefix)
        }:
            top = labeled_rbm(own, Bernoulli(), self.classes_.shape[0], like)
        return [*with_parameters(lower, tuned), top]

    # The stages of `fit`

    def _structure(self) -> Iterator[tuple[str, str]]:
        fitted = [layer.n_components for layer in self.layers_]
        yield f"the layers {fitted}", f"the layers {self._layer_sizes()}"

    def _plan_backprop(
        self, labeled: Data, codes: np.ndarray
    ) -> tuple[Settings, Inputs, Committee]:
        """Before any layer is trained, so that a fit that is too large ends at once."""
        sizes = self._layer_sizes()
        inputs = self._inputs or chosen_inputs(labeled, self._codec, codes)
        # Members would share the lower layers, and so see each other's rows.
        n_shared = sizes[0] if len(sizes) == 1 else 1
        settings, data = choose_settings(
            self, labeled, False, inputs=inputs, n_shared=n_shared
        )
        if self._inputs:
            settings = replace(settings, n_members=self._n_members)
        refuse_oversized(
            data.width,
            sum(sizes),
            min(settings.batch_size, len(labeled.rows)),
            float_like(data.like, self.dtype),
            n_weights=sum(m * n for m, n in pairwise([data.width, *sizes])),
            parameter="hidden_layer_sizes",
        )
        return settings, inputs, committee_of(self, settings, labeled, inputs)

    def _fit_top(
        self, size: int, data: Data, codes: np.ndarray, resuming: bool
    ) -> None:
        """Train the joint RBM as a generative model, which undoes any backprop."""
        if resuming:
            *self.layers_, fitted = self.layers_
            top = copy.copy(fitted).set_params(**self._training_settings(RBMClassifier))
        else:
            own = {"objective": "generative", "unlabeled": self.unlabeled}
            top = self._new_layer(RBMClassifier, size, **own)
            top.classes_ = self.classes_
        top._fit_labeled(data, codes, resuming, streaming=False)
        self.layers_ = [*self.layers_, top]
        self._forget_predictor()
        for name in _BACKPROP_ATTRIBUTES:
            self.__dict__.pop(name, None)

    def _backprop(
        self,
        data: Data,
        rows: Rows,
        codes: np.ndarray,
        settings: Settings,
        inputs: Inputs,
        committee: Committee,
    ) -> None:
        """Tune a copy of the layers on these `rows` of `data`."""
        like, n_classes = float_like(data.like, self.dtype), self.classes_.shape[0]
        *lower, top = self._tuned_models(like, copy=True)
        complete = data.states
        if lower and data.column_sums()[1].any():
            bottom = self.layers_[0]._model(complete(rows.indices[:1]))
            complete = tabulated(partial(_filled, bottom), data, self._width())
        own = replace(data, rows=rows, states=lambda i: as_like(data.states(i), like))
        if resuming := self._inputs is not None:
            direct = Line.of(to_numpy(self._direct))
        else:
            direct, bias = direct_term(own, inputs, codes, n_classes)
            pretrained = LabeledView(top).inputs
            passed = pretrained.coupling.unit_fields(slice(None if lower else 0))
            top = new_predictor(inputs, passed, Bernoulli(), bias, self._seed)
            if lower:
                top.hidden.bias[...] = pretrained.hidden.bias
                top.hidden.means = pretrained.hidden.means
        leading = replace(own, states=complete) if lower else None
        objective = Discriminative([*lower, top], committee, self._trust, self.dropout)
        both = batches(own, inputs, direct, codes, committee, leading)
        record(self, run(self, objective, both, settings, like, resuming))
        self._inputs, self._n_members = inputs, committee.size
        self._direct = as_like(direct.slopes, data.like)
        self._trust = float(objective.trust[0])
        self._tuned = objective.parameters | {
            f"{len(lower)}/hidden_means": top.hidden.means
        }


def _filled(bottom: RBM, v: Array) -> Array:
    """The inputs' states, with each missing value at its mean under the bottom RBM."""
    if not namespace(v).any(namespace(v).isnan(v)):
        return v
    # If the bottom RBM is also the top one, its label is missing too.
    return posterior.means(bottom, padded(v, bottom.visible.size))[0][:, : v.shape[1]]
