"""The log-likelihood of an RBM: the data's statistics minus the model's."""

from dataclasses import dataclass

import numpy as np

from skrbm._arrays import Array, as_like, namespace, to_numpy
from skrbm._likelihood.balance import bias_correction
from skrbm._machine import Machine, Phase, average, contrast
from skrbm._objectives.base import Objective
from skrbm._objectives.centering import OFFSET_RATE, center_gradient, move_centered
from skrbm._random import Stream
from skrbm._sampling.gibbs import clamped_gibbs
from skrbm.algorithms._base import Algorithm

#: Clamped Gibbs steps that fill a batch's gaps, starting from the column means.
GAP_STEPS = 4
#: Between unbounded layers Z is finite if the scaled weights' norm is below 1.
MAX_COUPLING = 0.95
#: The weight of the sparsity target: above the likelihood's, yet stable at a rate of 1.
SPARSITY_PULL = 5.0
#: With real columns, log-precisions and hidden biases have several nats to travel
#: where a weight has a fraction of one, so their steps are this many times longer.
LONG_STEP = 8.0


def complete(
    machine: Machine, batch: Array, means: Array, has_gaps: bool, stream: Stream
) -> Array:
    """States for a batch of data: grey values become bits, and gaps are sampled."""
    if not has_gaps:
        return machine.visible.observe(batch, stream)
    xp = namespace(batch)
    gaps = xp.isnan(batch)
    v = xp.where(gaps, means, machine.visible.observe(batch, stream))
    return clamped_gibbs(machine, v, gaps, GAP_STEPS, stream)


@dataclass
class Generative(Objective):
    """Mean log p(v), with the negative phase from `algorithm`.

    `state` holds the algorithm's arrays, ``visible_offset`` (the data's means) and
    ``hidden_offset`` (a running mean of the hidden units).
    """

    machine: Machine
    algorithm: Algorithm
    state: dict[str, Array]
    n_gibbs_steps: int
    centering: bool = True
    sparsity_target: float | None = None
    weight_decay: float = 0.0
    has_gaps: bool = False

    def __post_init__(self) -> None:
        self.parameters = self.machine.parameters()
        self.has_precision = bool(self.machine.visible.precisions())

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        means = self.state["visible_offset"]
        v = complete(self.machine, batch, means, self.has_gaps, stream)
        field = self.machine.hidden_field(v)
        positive = Phase(v, self.machine.hidden.mean(field), 1 / v.shape[0])
        gradients = self.likelihood_gradients(positive, field, stream)
        return self.precondition(gradients, average(positive.hidden, positive.weight))

    def likelihood_gradients(
        self, positive: Phase, field: Array, stream: Stream
    ) -> dict[str, Array]:
        """The plain gradient, given the data's phase and its hidden field."""
        machine = self.machine
        negative = self.algorithm._negative_phase(
            machine, field, self.state, self.n_gibbs_steps, stream
        )
        gradients = contrast(positive, negative)
        if self.has_precision:
            # A log-precision t scales its unit's energy by eᵗ, and its bias and weights
            # by √eᵗ. That only shrinks the unit, and keeps the shape of the model.
            xp, weights = namespace(field), machine.weights
            pull = gradients["weights"] - self.weight_decay * weights
            gradients["log_precision"] = (
                average(machine.visible.energy(negative.visible), negative.weight)
                + negative.excess_energy
                - average(machine.visible.energy(positive.visible), positive.weight)
                + machine.visible_bias * gradients["visible_bias"] / 2
                + xp.vecdot(weights, pull) / 2
            )
        return gradients

    def precondition(
        self, gradients: dict[str, Array], hidden_mean: Array
    ) -> dict[str, Array]:
        """Centre a plain gradient, and add the pull towards the sparsity target."""
        hidden_offset = self.state["hidden_offset"]
        hidden_offset += OFFSET_RATE * (hidden_mean - hidden_offset)
        if self.centering:
            center_gradient(
                gradients["weights"],
                gradients["visible_bias"],
                gradients["hidden_bias"],
                self.state["visible_offset"],
                hidden_offset,
            )
        if self.sparsity_target is not None:
            shortfall = self.sparsity_target - hidden_mean
            gradients["hidden_bias"] += SPARSITY_PULL * shortfall
        return gradients

    def move(self, steps: dict[str, Array]) -> None:
        machine = self.machine
        if self.has_precision:
            # Steps are taken for units of variance 1, not in natural parameters.
            scale = machine.visible.precision(machine.visible_bias) ** 0.5
            steps["weights"] *= scale[:, None]
            steps["visible_bias"] *= scale
            steps["hidden_bias"] *= LONG_STEP
        machine.visible_bias += steps["visible_bias"]
        machine.hidden_bias += steps["hidden_bias"]
        if self.centering:
            move_centered(
                machine.weights,
                steps["weights"],
                machine.visible_bias,
                machine.hidden_bias,
                self.state["visible_offset"],
                self.state["hidden_offset"],
            )
        else:
            machine.weights += steps["weights"]
        if "log_precision" in steps:
            machine.visible.rescale(LONG_STEP * steps["log_precision"])
            ratio = machine.visible.precision(scale) ** 0.5 / scale
            machine.weights *= ratio[:, None]
            machine.visible_bias *= ratio

    def constrain(self) -> None:
        """Keep Z finite between unbounded layers, by clipping singular values."""
        machine = self.machine
        rows = machine.visible.unbounded()
        if not (rows.any() and machine.hidden.unbounded().any()):
            return
        weights = to_numpy(machine.weights).copy()
        if not np.isfinite(weights).all():
            return  # The loop reports the divergence.
        visible = to_numpy(machine.visible.precision(machine.visible_bias))
        hidden = to_numpy(machine.hidden.precision(machine.hidden_bias))
        scale = np.sqrt(np.outer(visible[rows], hidden))
        left, values, right = np.linalg.svd(weights[rows] / scale, full_matrices=False)
        weights[rows] = (left * np.minimum(values, MAX_COUPLING)) @ right * scale
        machine.weights[...] = as_like(weights, machine.weights)

    def rebalance(self, landmarks: Array, means: np.ndarray, stream: Stream) -> None:
        """After a fit to data with these `means`, give its modes their shares."""
        if not self.has_gaps:  # They could make the means misleading.
            self._correct_biases(landmarks, means, stream)

    def _correct_biases(
        self, landmarks: Array, means: np.ndarray, stream: Stream
    ) -> None:
        machine = self.machine
        # The modes of real units would move as well. They have jumps instead.
        if machine.visible.cardinalities().all() and self.algorithm._rebalances():
            change = bias_correction(machine, landmarks, means, stream)
            machine.visible_bias[: len(means)] += as_like(change, machine.weights)

    def measures(self) -> dict[str, object]:
        return self.algorithm._measures(self.state)
