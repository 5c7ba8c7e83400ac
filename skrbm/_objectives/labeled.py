"""The objectives of an RBM whose visible layer ends in a label.

The generative one is log p(v, y), or log p(v) for a row whose label is missing. The
hybrid one is log p(y | v) + generative_weight · log p(v, y).
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self, cast

from skrbm._arrays import Array, assign, copy_arrays, namespace
from skrbm._inference.balance import LastStage
from skrbm._models.base import Model
from skrbm._models.labeled import LabeledView, mix_hidden_means
from skrbm._objectives import measures
from skrbm._objectives.base import Measure
from skrbm._objectives.discriminative import Discriminative
from skrbm._objectives.likelihood import RBMLikelihood
from skrbm._random import Stream
from skrbm._rows import Data, Dataset


@dataclass
class Labeled(RBMLikelihood):
    """An objective of the joint RBM, which is judged by log p(y | v)."""

    has_missing_inputs: bool = False
    has_unlabeled: bool = False
    #: If not 0, the objective is the hybrid one of this RBM alone, with this weight.
    own_weight: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.view = LabeledView(self.model)

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:
        super().prepare(data, n_seen, spawn)
        # Labels alone are drawn exactly, and need no Gibbs steps.
        self.has_missing_inputs = bool(self._n_missing[: self.view.n_inputs].any())
        self.has_unlabeled = bool(self._n_missing[self.view.n_inputs :].any())

    def measure(self, data: Data, seed: int) -> Measure:
        n, means = self.view.n_inputs, self.model.visible.means
        xp = namespace(means)

        def scorer(parameters: dict[str, Array]) -> Callable[..., Array]:
            view = LabeledView(self.model.with_arrays(parameters))
            # Summing the missing values out would cost more than the epoch did.
            return lambda batch, _=None: view.log_probabilities(
                xp.where(xp.isnan(batch), means, batch)[:, :n], batch[:, n:]
            )

        folds = () if data.validation is None else (data.labeled(data.validation),)
        width = max(n, self.model.hidden.size)
        return self._with_error(
            measures.log_loss(scorer, data, width, seed, folds), data, seed
        )

    def _with_error(self, measure: Measure, data: Data, seed: int) -> Measure:
        """And the reconstruction error, which is the first to show a divergence."""
        own = super().measure(replace(data, validation=None), seed)
        return lambda parameters: measure(parameters) | own(parameters)

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        positive = self.model.phase(v := self.complete(batch, stream))
        gradients, n = self.contrast(positive, stream), self.view.n_inputs
        if self.own_weight:
            for x in gradients.values():
                x *= self.own_weight
            self._add_label_gradients(gradients, v[:, :n], batch[:, n:])
        return self.precondition(gradients, positive.mean(positive.hidden))

    def _spreads(self) -> bool:
        """Not for p(y | v): they bend the boundary, which hurts on a weak signal."""
        return super()._spreads() and not self.own_weight

    def _add_label_gradients(
        self, gradients: dict[str, Array], v: Array, y: Array
    ) -> None:
        """Those of mean log p(y | v) by the weights and the biases."""
        xp, view, field = namespace(v), self.view, self.view.inputs.hidden_field(v)
        errors = (y - view.label.mean(view.scores(field))) / v.shape[0]
        errors = xp.where(xp.isnan(y), xp.zeros_like(errors), errors)
        by_field, by_label = mix_hidden_means(
            field, view.label_weights, view.hidden, errors
        )
        gradients["weights"] += (pull := xp.concat([v.T @ by_field, by_label]))
        if self.model.visible.scaled_columns:
            # A log-precision scales its unit's weights, so it feels their gradient,
            # and the part of the decay that `own_weight` has taken off.
            pull += (1 - self.own_weight) * self._penalty_gradient()
            self.model.add_scale_gradients(gradients, pull)
        gradients["hidden_bias"] += xp.sum(by_field, axis=0)
        gradients["visible_bias"][view.n_inputs :] += xp.sum(errors, axis=0)

    def anticipate(self, states: Array, stream: Stream) -> None:
        if not self.has_unlabeled:  # A drawn label must not pass for a given one.
            super().anticipate(states, stream)

    def complete(
        self, batch: Array, stream: Stream, model: Model | None = None
    ) -> Array:
        """A label that is missing alone is drawn exactly."""
        xp, view, n = namespace(batch), self.view, self.view.n_inputs
        v = self.model.visible.observe(batch, stream, self.has_missing)
        if self.has_missing_inputs:
            v = self._drawn(v, self.model, stream, n)
        if self.has_unlabeled:
            scores = view.scores(view.inputs.hidden_field(v[:, :n]))
            drawn = view.label.sample(scores, stream)
            v[:, n:] = xp.where(xp.isnan(batch[:, n:]), drawn, v[:, n:])
        return v


@dataclass
class Hybrid(Labeled):
    """The joint RBM, and a `predictor` of p(y | v) that has further inputs.

    Their weights to the units that both have get the same gradient, and in a new
    model with binary hidden units they start equal.
    A batch has the joint RBM's states, and then the predictor's batch.
    """

    predictor: Discriminative = field(kw_only=True)
    generative_weight: float = 0.0
    #: The joint RBM's gradient is taken once in this many updates, and serves them all.
    period: int = 1
    _n_updates: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.parameters |= self.predictor.parameters
        self.weight_names |= self.predictor.weight_names
        self.bias_names |= self.predictor.bias_names
        # The joint RBM's weights to bins have coordinates of their own.
        starts = (rows.start for rows, *_ in self._smoothing.parts)
        self._tied = slice(min(starts, default=self.view.n_inputs))

    def _own(self, data: Dataset) -> Data:
        """`data` with the joint RBM's states alone."""
        every, size = cast(Data, data), self.model.visible.size
        return replace(every, states=lambda i: every.states(i)[:, :size], width=size)

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:
        super().prepare(self._own(data), n_seen, spawn)
        # Between unbounded layers, such large weights could make Z infinite.
        if self.is_new and self.model.hidden.is_binary():
            own, other = self.parameters["weights"], self.parameters["0/weights"]
            step = namespace(own).zeros_like(own)
            step[self._tied, :] = other[self._tied, :] - own[self._tied, :]
            self.model.hidden.bias[...] = self.parameters["0/hidden_bias"]
            self.model.coupling.move(step, centered=True)

    def start(self, data: Data, batch_size: int, kept: dict[str, Array]) -> None:
        self._n_updates = 0  # A gradient from before a divergence must not serve.
        super().start(self._own(data), batch_size, kept)

    def measure(self, data: Data, seed: int) -> Measure:
        measure = self.predictor.measure(data, seed)
        if not self.generative_weight:
            return measure
        return self._with_error(measure, self._own(data), seed)

    def untrained_error(self, data: Dataset, seed: int) -> float | None:
        return super().untrained_error(self._own(data), seed)

    def leave_start(self) -> None:
        self.predictor.leave_start()

    def use_held_out(self) -> None:
        self.predictor.use_held_out()

    def survey(self, states: Array, stream: Stream) -> None:
        super().survey(states[:, : self.model.visible.size], stream)

    def anticipate(self, states: Array, stream: Stream) -> None:
        # Only the joint RBM reads the drawn values, and with a period few of them.
        if self.generative_weight and self.period == 1:
            super().anticipate(states, stream)

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        gradients = self.predictor.gradients(batch, stream)
        if not self.generative_weight:
            return gradients
        if not self._n_updates % self.period:
            self._joint = super().gradients(batch[:, : self.model.visible.size], stream)
        self._n_updates += 1
        # The optimizer overwrites a gradient, so one that serves again is copied.
        gradients |= copy_arrays(self._joint) if self.period > 1 else self._joint
        own, other = (gradients[k][self._tied, :] for k in ("weights", "0/weights"))
        other += self.generative_weight * own
        own[...] = other
        return gradients

    def move(self, steps: dict[str, Array]) -> None:
        self.predictor.move(
            {k: steps.pop(k) for k in steps.keys() & self.predictor.parameters}
        )
        if steps:
            super().move(steps)

    def finish(self, data: Dataset, n_rows: int) -> None:
        super().finish(self._own(data), n_rows)

    def paused(self, parameters: dict[str, Array], data: Dataset) -> Self:
        joint = {name: parameters[name] for name in self.model.parameters()}
        own = super().paused(joint, data)
        models = copy.deepcopy(self.predictor.models)
        own.predictor = replace(self.predictor, models=models)
        assign(
            own.predictor.parameters,
            {k: parameters[k] for k in parameters.keys() - joint},
        )
        return own

    def holds_shares(self) -> bool:
        return False  # That would slow down what is learnt of the labels.

    def _spreads(self) -> bool:
        return False

    def _last_stage(self) -> LastStage | None:
        return super()._last_stage() if self.generative_weight else None
