"""log p(y | x) of a conditional RBM, whose direct term has been fitted.

A batch has the hidden units' inputs, the direct term's outputs, the targets, and which
members of the committee see the row.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skrbm._arrays import Array, as_like, copy_arrays, outer_sum
from skrbm._inference.posterior.chains import Chains
from skrbm._inference.posterior.sums import Sum, work
from skrbm._models.centering import OFFSET_RATE
from skrbm._models.conditional import ConditionalMachine
from skrbm._models.labeled import log_softmax
from skrbm._models.layer import slices
from skrbm._objectives import measures
from skrbm._objectives.base import Measure, Objective
from skrbm._objectives.committee import Committee, Weights
from skrbm._objectives.smoothing import Smoothing
from skrbm._random import Stream
from skrbm._rows import Data, Dataset
from skrbm.units import Softmax

#: The gradient is exact up to this many log normalisers a row.
MAX_WORK = 2**14
#: The numbers of chains and of steps that estimate a row's log Z for ``history_``.
QUICK = 4, 20


@dataclass
class ConditionalLikelihood(Objective):
    """The exact gradient where a sum is cheap, and contrastive divergence elsewhere.

    A lasting chain would belong to one row, and be stale when that came again.
    """

    model: ConditionalMachine
    committee: Committee
    n_gibbs_steps: int
    weight_decay: float
    #: A further decay of the weights from the inputs to the hidden units.
    input_decay: float = 0.0

    def __post_init__(self) -> None:
        self.parameters, self.state = self.model.parameters(), {}
        self.weight_names = {"weights", "input_weights"}
        self.bias_names = {"visible_bias", "hidden_bias"}
        (n_inputs, self.n_hidden), rbm = self.model.input_weights.shape, self.model.rbm
        self._smoothing = Smoothing.of(rbm.visible)
        # An output of the direct term keeps to the units that it was fitted for.
        self._is_direct = self.parameters["weights"][:, self.n_hidden :] != 0
        widths = n_inputs, *self._is_direct.shape[::-1], self.committee.size
        self._columns = slices(widths)

    def _split(self, batch: Array) -> list[Array]:
        return [np.ascontiguousarray(batch[:, own]) for own in self._columns]

    def use_held_out(self) -> None:
        self.committee.use_held_out()

    def measure(self, data: Data, seed: int) -> Measure:
        def scorer(parameters: dict[str, Array]) -> Callable[..., Array]:
            model, stream = self.model.with_arrays(parameters), Stream(seed)
            return lambda batch, member=None: self._score(model, batch, member, stream)

        width = data.width + self.n_hidden
        return measures.log_loss(scorer, data, width, seed, self.committee.folds)

    def _score(
        self,
        model: ConditionalMachine,
        batch: Array,
        member: int | None,
        stream: Stream,
    ) -> Array:
        x, direct, y, _ = self._split(batch)
        given = model.given(x, direct)
        own, nothing = -given.free_energy(y), np.full_like(y, np.nan)
        if (partial := np.isnan(own)).any():
            clamped = Chains(given.rows(partial), y[partial], *QUICK, stream)
            own[partial] = clamped.log_sums
        if work(given) <= MAX_WORK:
            return own - Sum(given).log_sums
        return own - Chains(given, nothing, *QUICK, stream).log_sums

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        is_seen = batch[:, -1] > 0
        gradients, h = self.contrast(batch[is_seen | ~is_seen.any()], stream)
        rbm = self.model.rbm
        if rbm.visible.scaled_columns:
            pull = gradients["weights"] - self.weight_decay * self.parameters["weights"]
            rbm.add_scale_gradients(gradients, pull, gradients["visible_bias"])
        means = rbm.hidden.means[: self.n_hidden]
        means += OFFSET_RATE * (h.mean(axis=0) - means)
        rbm.coupling.center(gradients)
        gradients["input_weights"] -= self.input_decay * self.model.input_weights
        return self._in_coordinates(gradients)

    def _in_coordinates(self, gradients: dict[str, Array]) -> dict[str, Array]:
        gradients["weights"][:, self.n_hidden :] *= self._is_direct
        self._smoothing.pull_back(gradients["weights"])
        return gradients

    def contrast(self, batch: Array, stream: Stream) -> tuple[dict[str, Array], Array]:
        """The plain gradient, and the hidden means given the data."""
        rbm, (x, direct, y, _) = self.model.rbm, self._split(batch)
        given, y = self.model.given(x, direct), rbm.visible.observe(y, stream)
        if (missing := np.isnan(y)).any():
            y = np.where(missing, rbm.visible.means, y)
            y = given.gibbs(y, 2 * self.n_gibbs_steps, stream, missing)
        h, is_exact = given.mean_hidden(y), work(given) <= MAX_WORK
        if is_exact and not rbm.visible.owners:
            own_y, own_h, products = Sum(given).moments
        else:  # A learnt variance needs more of the model than its means.
            if is_exact:
                own_y = Sum(given).sample(stream)
            else:
                own_y = given.gibbs(y, self.n_gibbs_steps, stream)
            products = outer_sum(own_y, own_h := given.mean_hidden(own_y))
        on_y, on_h, n = (y - own_y) / len(y), (h - own_h) / len(y), len(y)
        gradients = {
            "weights": np.hstack([(y.T @ h - products) / n, on_y.T @ direct]),
            "input_weights": x.T @ on_h,
            "visible_bias": on_y.sum(axis=0),
            "hidden_bias": np.pad(on_h.sum(axis=0), (0, direct.shape[1])),
        }
        if rbm.visible.owners:
            data, own = map(rbm.visible.energy_gradients, (y, own_y))
            gradients |= {name: (own[name] - data[name]).mean(axis=0) for name in data}
        return gradients, h

    def coordinates(self, name: str) -> Array:
        x = self.parameters[name]
        return self._smoothing.coordinates(x) if name == "weights" else x

    def move(self, steps: dict[str, Array]) -> None:
        self._smoothing.push_forward(steps["weights"])
        self.model.rbm.move(steps, True)
        self.parameters["input_weights"] += steps["input_weights"]

    def paused(self, parameters: dict[str, Array], data: Dataset) -> Self:
        model = self.model.with_arrays(copy_arrays(parameters))
        return replace(self, model=copy.deepcopy(model))


@dataclass
class OneTarget(ConditionalLikelihood):
    """The exact gradient of a committee, with each state of one variable as a class."""

    def __post_init__(self) -> None:
        super().__post_init__()
        layer = self.model.rbm.visible
        self.parameters |= self.committee.parameters()
        self._is_bit = layer.is_binary()
        self._states = as_like(
            [[0], [1]] if self._is_bit else np.eye(layer.size), layer.bias
        )
        self._hidden, n_states = self.model.hidden(), len(self._states)
        self._choice = Softmax(n_states)._bind(n_states, layer.bias)

    def _parts(self, model: ConditionalMachine, direct: Array) -> tuple[Array, ...]:
        """The weights from each state, the hidden layer, and each row's biases."""
        fields, n = model.rbm.coupling.up(self._states), self.n_hidden
        bias = direct @ fields[:, n:].T + self._states @ model.rbm.visible.bias
        return np.ascontiguousarray(fields[:, :n]), self._hidden, bias

    def _classes(self, y: Array) -> Array:
        return np.hstack([1 - y, y]) if self._is_bit else y

    def _score(
        self,
        model: ConditionalMachine,
        batch: Array,
        member: int | None,
        stream: Stream,
    ) -> Array:
        x, direct, y, _ = self._split(batch)
        committee, member = (
            (Committee(), 0) if member is None else (self.committee, member)
        )
        own = committee.units(member, self.n_hidden)
        field = x @ model.input_weights[:, own] + model.rbm.hidden.bias[own]
        scores = committee.scores_of(member, field, *self._parts(model, direct))
        return np.vecdot(log_softmax(scores), self._classes(y))

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        model, (x, direct, y, seen) = self.model, self._split(batch)
        field = x @ model.input_weights + self._hidden.bias
        weights, hidden, bias = self._parts(model, direct)
        scores = self.committee.scores(field, weights, hidden, bias)
        errors = (self._classes(y)[:, None, :] - self._choice.mean(scores)) / len(y)
        by_field, by_state, by_bias, by_scales = self.committee.gradients(
            x, Weights(model.input_weights, weights, hidden), field, errors, seen
        )
        by_unit = self._states.T @ np.hstack([by_state, by_bias.T @ direct])
        gradients = {
            "weights": by_unit,
            "input_weights": x.T @ by_field,
            "visible_bias": by_bias.sum(axis=0) @ self._states,
            "hidden_bias": np.pad(by_field.sum(axis=0), (0, direct.shape[1])),
        }
        if by_scales is not None:
            gradients["scales"] = by_scales
        return self._in_coordinates(gradients)

    def move(self, steps: dict[str, Array]) -> None:
        self._smoothing.push_forward(steps["weights"])
        own, step = (x["weights"][:, : self.n_hidden] for x in (self.parameters, steps))
        model = Weights(self.model.input_weights, own, self._hidden)
        steps["visible_bias"] += self.committee.shorten(
            model, steps["input_weights"], step, steps.pop("scales", None)
        )
        Objective.move(self, steps)
