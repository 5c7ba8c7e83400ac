"""log p(y | x), for batches of [complete inputs | targets]."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skrbm._arrays import Array, as_like, copy_arrays, outer_sum
from skrbm._inference.posterior.chains import Chains
from skrbm._inference.posterior.sums import Sum, work
from skrbm._models.centering import OFFSET_RATE
from skrbm._models.conditional import ConditionalMachine, Given
from skrbm._objectives import measures
from skrbm._objectives.base import Measure, Objective
from skrbm._objectives.smoothing import Smoothing
from skrbm._random import Stream
from skrbm._rows import Data, Dataset

#: The gradient is exact up to so many log normalisers a row.
MAX_WORK = 2**14
#: The numbers of chains and of steps that estimate a row's log Z for ``history_``.
QUICK = 4, 20
#: The standard deviation of a hidden unit's first field from the inputs.
INITIAL_SCALE = 2.0


@dataclass
class ConditionalLikelihood(Objective):
    """The exact gradient where a sum is cheap, and contrastive divergence elsewhere.

    A lasting chain would belong to one row, and be stale when that came again.
    """

    model: ConditionalMachine
    n_gibbs_steps: int
    weight_decay: float

    def __post_init__(self) -> None:
        self.parameters, self.state = self.model.parameters(), {}
        self.weight_names = {"weights", "input_weights"}
        self.bias_names = {"visible_bias", "hidden_bias"}
        self.n_inputs, self.n_hidden = self.model.input_weights.shape
        self._smoothing = Smoothing.of(self.model.rbm.visible)

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:
        rbm, weights, stream = self.model.rbm, self.model.input_weights, spawn()
        sums, n_missing = (x[self.n_inputs :] for x in data.column_sums())
        means = (rbm.visible.means + sums) / (1 + len(data.rows) - n_missing)
        rbm.visible.means = as_like(means, weights)
        rbm.initialize(stream, False, None, False)
        rbm.hidden.means[self.n_hidden :] = 0
        x = data.first(lambda own: own.draw(256, stream.generator()))[
            :, : self.n_inputs
        ]
        spread = max(float(np.mean(np.vecdot(x, x))), 1) ** 0.5
        weights += INITIAL_SCALE / spread * stream.normal(weights)

    def _split(
        self, model: ConditionalMachine, batch: Array
    ) -> tuple[Array, Given, Array]:
        x, y = (np.ascontiguousarray(own) for own in np.hsplit(batch, [self.n_inputs]))
        return x, model.given(x), y

    def measure(self, data: Data, seed: int) -> Measure:
        def scorer(parameters: dict[str, Array]) -> Callable[[Array], Array]:
            model, stream = self.model.with_arrays(parameters), Stream(seed)

            def score(batch: Array) -> Array:
                _, given, y = self._split(model, batch)
                own, nothing = -given.free_energy(y), np.full_like(y, np.nan)
                if (partial := np.isnan(own)).any():
                    clamped = Chains(given.rows(partial), y[partial], *QUICK, stream)
                    own[partial] = clamped.log_sums
                if work(given) <= MAX_WORK:
                    return own - Sum(given).log_sums
                return own - Chains(given, nothing, *QUICK, stream).log_sums

            return score

        return measures.log_loss(scorer, data, data.width + self.n_hidden, seed)

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        return self._precondition(*self.contrast(batch, stream))

    def contrast(self, batch: Array, stream: Stream) -> tuple[dict[str, Array], Array]:
        """The plain gradient, and the hidden means given the data."""
        rbm, (x, given, y) = self.model.rbm, self._split(self.model, batch)
        y = rbm.visible.observe(y, stream)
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
            "weights": np.hstack([(y.T @ h - products) / n, on_y.T @ x]),
            "input_weights": outer_sum(x, on_h),
            "visible_bias": on_y.sum(axis=0),
            "hidden_bias": np.pad(on_h.sum(axis=0), (0, self.n_inputs)),
        }
        if rbm.visible.owners:
            data, own = map(rbm.visible.energy_gradients, (y, own_y))
            gradients |= {name: (own[name] - data[name]).mean(axis=0) for name in data}
        return gradients, h

    def _precondition(self, gradients: dict[str, Array], h: Array) -> dict[str, Array]:
        rbm = self.model.rbm
        if rbm.visible.scaled_columns:
            pull = gradients["weights"] - self.weight_decay * self.parameters["weights"]
            rbm.add_scale_gradients(gradients, pull, gradients["visible_bias"])
        means = rbm.hidden.means[: self.n_hidden]
        means += OFFSET_RATE * (h.mean(axis=0) - means)
        rbm.coupling.center(gradients)
        self._smoothing.pull_back(gradients["weights"])
        return gradients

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
