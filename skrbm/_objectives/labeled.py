"""The objectives of an RBM whose visible layer ends in a label.

    log p(y | v), if `discriminative`, + generative_weight · log p(v, y)

A row whose label is missing has no first term, and log p(v) for its second.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skrbm._arrays import Array, namespace, padded
from skrbm._inference.balance import LastStage
from skrbm._models.labeled import LabeledView
from skrbm._models.phase import Phase
from skrbm._objectives import measures
from skrbm._objectives.base import Measure
from skrbm._objectives.likelihood import RBMLikelihood
from skrbm._random import Stream
from skrbm._rows import Data, Dataset


@dataclass
class Labeled(RBMLikelihood):
    """Generative, discriminative or hybrid training, by the first two fields."""

    discriminative: bool = True
    generative_weight: float = 0.0
    has_missing_inputs: bool = False
    has_unlabeled: bool = False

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

        def scorer(parameters: dict[str, Array]) -> Callable[[Array], Array]:
            view = LabeledView(self.model.with_arrays(parameters))
            # Summing the missing values out would cost more than the epoch did.
            return lambda batch: view.log_probabilities(
                xp.where(xp.isnan(batch), means, batch)[:, :n], batch[:, n:]
            )

        return measures.log_loss(scorer, data, max(n, self.model.hidden.size), seed)

    def untrained_error(self, data: Dataset, seed: int) -> None:
        return None

    def anticipate(self, states: Array, batch_size: int, stream: Stream) -> None:
        """Nothing, since `gradients` must see which cells are missing."""

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        xp, view = namespace(batch), self.view
        (v, blind), targets = self._inputs(batch, stream), batch[:, view.n_inputs :]
        field = view.inputs.hidden_field(v)
        y, scores = targets, None
        if self.discriminative or self.has_unlabeled:
            scores = view.scores(field)
        if self.has_unlabeled:
            y = xp.where(xp.isnan(y), view.label.sample(scores, stream), y)
        joint = field + y @ view.label_weights
        positive = Phase(None, view.hidden.mean(joint), 1 / v.shape[0], joint)

        gradients: dict[str, Array] = {}
        if self.generative_weight:
            both = positive._replace(visible=xp.concat([v, y], axis=1))
            gradients = self.contrast(both, stream)
        if self.discriminative:
            if blind is not None:
                v, field = blind, view.inputs.hidden_field(blind)
                scores = view.scores(field)
            errors = targets - view.label.mean(scores)
            if self.has_unlabeled:
                errors = xp.where(xp.isnan(targets), xp.zeros_like(errors), errors)
            exact = view.gradients(v, field, errors * positive.weight)[0]
            gradients = self._sum(exact, gradients)
        return self.precondition(gradients, positive.mean(positive.hidden))

    def _spreads(self) -> bool:
        """Not for p(y | v): they bend the boundary, which hurts on a weak signal."""
        return super()._spreads() and not self.discriminative

    def _last_stage(self) -> LastStage | None:
        return super()._last_stage() if self.generative_weight else None

    def _movable(self, stage: LastStage) -> np.ndarray:
        """After training for p(y | v), the fewest biases that change it."""
        movable, layer = super()._movable(stage), self.model.visible
        if self.discriminative:
            end = None if layer.cardinalities().all() else layer.size
            movable[self.view.n_inputs : end] = False
        return movable

    def _inputs(self, batch: Array, stream: Stream) -> tuple[Array, Array]:
        """Complete states of the inputs; and others for p(y | v), if it needs its own.

        Values that were drawn given the label would give it away.
        """
        xp, n, n_rows = namespace(batch), self.view.n_inputs, batch.shape[0]
        v = self.view.inputs.visible.observe(
            batch[:, :n], stream, self.has_missing_inputs
        )
        if not self.has_missing_inputs:
            return v, None
        if not self.generative_weight:  # It has nothing better than the means.
            return xp.where(xp.isnan(v), self.model.visible.means[:n], v), None
        rows = xp.concat([v, batch[:, n:]], axis=1)
        if self.discriminative:
            rows = xp.concat([rows, padded(v, batch.shape[1])])
        rows = self._drawn(rows, self.model, stream, n)[:, :n]
        return rows[:n_rows, :], rows[n_rows:, :] if self.discriminative else None

    def _sum(
        self, exact: dict[str, Array], generative: dict[str, Array]
    ) -> dict[str, Array]:
        for gradient in generative.values():
            gradient *= self.generative_weight
        if generative and self.model.visible.scaled_columns:
            # A log-precision scales its unit's weights, so it feels their gradient,
            # and the part of the decay that `generative_weight` has just taken off.
            rest = (1 - self.generative_weight) * self._penalty_gradient()
            pull = exact["weights"] + rest
            self.model.add_scale_gradients(generative, pull)
        for name in exact.keys() & generative.keys():
            exact[name] += generative[name]
        return generative | exact
