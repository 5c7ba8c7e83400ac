"""The log-likelihood, whose gradient is the data's statistics minus the model's."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from skrbm._arrays import Array, as_like, namespace, to_numpy
from skrbm._inference.balance import bias_correction
from skrbm._inference.pseudo import pseudo_log_likelihood
from skrbm._models.base import Model
from skrbm._models.centering import OFFSET_RATE
from skrbm._models.phase import Phase
from skrbm._models.restricted import RBM
from skrbm._objectives import measures
from skrbm._objectives.base import Measure, Objective
from skrbm._random import Stream
from skrbm._rows import Data, Dataset
from skrbm.algorithms import Algorithm

#: The weight of the sparsity target: above the likelihood's, yet stable at a rate of 1.
SPARSITY_PULL = 5.0
#: Hidden states of this many training rows are kept, to show where the modes are.
N_DATA_STATES = 512


@dataclass
class Likelihood(Objective):
    """Mean log p(v) of any model, with the negative phase from `algorithm`."""

    model: Model
    algorithm: Algorithm
    n_gibbs_steps: int
    centering: bool = True
    #: Whether the model is blank, and has yet to get its first parameters.
    is_new: bool = False
    has_missing: bool = False
    #: Gibbs steps that draw a batch's missing values, with the rest clamped.
    n_clamped_steps: int = 4
    state: dict[str, Array] = field(default_factory=dict)
    #: The numbers for `start` and `finish`.
    stream: Stream = field(init=False)

    def __post_init__(self) -> None:
        self.parameters = self.model.parameters()
        self.weight_names = set(self.model.weights())
        self.bias_names = {layer.bias_name for layer in self.model.layers}

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        positive = self.model.phase(self.complete(batch, stream))
        gradients = self.contrast(positive, stream)
        return self.precondition(gradients, positive.mean(positive.hidden))

    def complete(
        self, batch: Array, stream: Stream, model: Model | None = None
    ) -> Array:
        """States for a batch: grey values become bits, and missing ones are drawn."""
        model = model or self.model
        v = model.visible.observe(batch, stream, self.has_missing)
        if not self.has_missing:
            return v
        chains = self.state.get("chains") if self.algorithm._has_chains else None
        return model.complete(v, self.n_clamped_steps, stream, chains)

    def contrast(self, positive: Phase, stream: Stream) -> dict[str, Array]:
        """The plain gradient, given the data's phase."""
        negative = self.algorithm.negative_phase(
            self.model, positive, self.state, self.n_gibbs_steps, stream
        )
        return self.model.gradients(positive, negative)

    def precondition(
        self, gradients: dict[str, Array], mean: Array
    ) -> dict[str, Array]:
        """Centre a plain gradient, given the last layer's `mean` over the batch."""
        running_mean = self.model.layers[-1].means
        running_mean += OFFSET_RATE * (mean - running_mean)
        for coupling in self.model.couplings if self.centering else ():
            coupling.center(gradients)
        return gradients

    def move(self, steps: dict[str, Array]) -> None:
        self.model.move(steps, self.centering)

    def constrain(self) -> None:
        for coupling in self.model.couplings:
            coupling.constrain()

    def statistics(self) -> dict[str, object]:
        return self.algorithm._measures(self.state)

    def _pool_means(self, data: Dataset, n_seen: int) -> None:
        """Add these rows to the visible means. The blank model's count as one row."""
        layer, n_rows, weight = self.model.visible, len(data.rows), n_seen + 1
        sums, self._n_missing = data.column_sums()
        self._data_means, self.has_missing = sums / n_rows, bool(self._n_missing.any())
        totals = to_numpy(layer.means).astype(float) * weight + sums
        layer.means = as_like(
            totals / (weight + (n_rows - self._n_missing)), layer.bias
        )


@dataclass
class RBMLikelihood(Likelihood):
    """How the fit of an RBM starts, is measured and ends."""

    model: RBM
    sparsity_target: float | None = None
    weight_decay: float = 0.0
    measures_pseudo_likelihood: bool = False

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:
        self.stream = spawn()
        self._pool_means(data, n_seen)
        if self.is_new:
            self.model.initialize(self.stream, self.centering, self.sparsity_target)

    def start(self, data: Data, batch_size: int, kept: dict[str, Array]) -> None:
        model, hidden = self.model, self.model.hidden
        self.state = self.algorithm.start(
            model, self._draw(data, batch_size), self.stream
        )
        for name, x in kept.items():
            if name in self.state and x.shape == self.state[name].shape:
                self.state[name] = x
        h = model.mean_hidden(self._draw(data, batch_size))
        if self.is_new or hidden.means.shape != hidden.bias.shape:
            hidden.means = namespace(h).mean(h, axis=0)
        self.constrain()

    def measure(self, data: Data, seed: int) -> Measure:
        probes = measures.probe_rows(data, data.rows, seed)
        # About a tenth of an epoch's sweeps go to log Z.
        n_sweeps = len(data.rows) * (self.n_gibbs_steps + 1) // 10
        n_steps = int(np.clip(n_sweeps // measures.N_CHAINS, 100, 2000))

        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            model, entries = self.model.with_arrays(parameters), {}
            v = self.complete(probes, Stream(seed), model)
            if self.measures_pseudo_likelihood:
                scores = pseudo_log_likelihood(model, v)
                entries["pseudo_likelihood"] = float(namespace(v).mean(scores))
            entries["reconstruction_error"] = measures.reconstruction_error(model, v)
            if data.validation is not None:
                entries["validation_score"] = measures.quick_log_likelihood(
                    model, data, data.validation, n_steps, seed
                )
            return entries

        return measure

    def contrast(self, positive: Phase, stream: Stream) -> dict[str, Array]:
        gradients, model = super().contrast(positive, stream), self.model
        if model.visible.scaled_columns:
            # A real unit's variance scales its weights, so it feels what pulls on them.
            pull = model.coupling.weights * -self.weight_decay
            pull += gradients["weights"]
            model.add_scale_gradients(gradients, pull, gradients["visible_bias"])
        return gradients

    def precondition(
        self, gradients: dict[str, Array], mean: Array
    ) -> dict[str, Array]:
        """Also add the pull towards the sparsity target."""
        gradients = super().precondition(gradients, mean)
        if self.sparsity_target is not None:
            gradients["hidden_bias"] += SPARSITY_PULL * (self.sparsity_target - mean)
        return gradients

    def finish(self, data: Dataset, is_final: bool) -> dict[str, Array]:
        """Note where the data's modes are, and at last give them their shares."""
        model, layer = self.model, self.model.visible
        model.data_states = as_like(
            data.first(self._data_states), layer.bias, copy=True
        )
        n_units = self._n_balanced() if is_final and self.algorithm._rebalances() else 0
        # Missing values could make the means misleading. The modes of real units
        # would move as well, so they have jumps instead.
        if (
            not (n_units and layer.cardinalities().all())
            or self._n_missing[:n_units].any()
        ):
            return {}
        change = bias_correction(model, self._data_means[:n_units], self.stream)
        before = as_like(layer.bias, layer.bias, copy=True)
        layer.bias[:n_units] += as_like(change, layer.bias)
        return {layer.bias_name: layer.bias - before}

    def hidden_chains(self) -> Array:
        """The hidden states of the persistent chains, if the algorithm has such."""
        return self.state["chains"] if self.algorithm._has_chains else None

    def _n_balanced(self) -> int:
        """How many of the first visible units have their biases rebalanced."""
        return self.model.visible.size

    def _draw(self, data: Data, n_rows: int) -> Array:
        """Complete states of some training rows."""
        return self.complete(data.draw(n_rows, self.stream.generator()), self.stream)

    def _data_states(self, data: Data) -> Array:
        return self.model.sample_hidden(self._draw(data, N_DATA_STATES), self.stream)
