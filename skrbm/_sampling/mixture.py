"""A stand-in for a machine that can be drawn from exactly: q(v) = mean p(v | landmark).

It has every mode that a landmark is in, with about the data's share. Where a mode is
little more than one pattern with noise, it also has that mode's shape. Chains can then
leap between modes, and its samples can weigh them. Elsewhere, as among handwritten
digits, leaps are refused and the weights are visibly too uneven to use.
"""

import math

import numpy as np

from skrbm._arrays import Array, logsumexp, namespace, take, to_numpy
from skrbm._machine import Machine
from skrbm._random import Stream
from skrbm._sampling.gibbs import gibbs
from skrbm._sampling.runs import BasePath, effective_sample_size

#: The mixture fits if this many samples are worth this many of the machine's own.
N_TRIAL_SAMPLES, MIN_WORTH = 256, 12


class Mixture(BasePath):
    """Independent visible units given one of the hidden states `landmarks`.

    As a path, it leads from q to the machine through the products of q^(1 − β) and p^β.
    """

    def __init__(self, machine: Machine, landmarks: Array) -> None:
        self.machine = machine
        # Through the means, which takes the noise out of the landmarks.
        smooth = machine.mean_hidden(machine.mean_visible(landmarks))
        self.fields = machine.visible_field(smooth)
        terms = machine.visible.log_normalizer(self.fields)
        self.log_normalizers = namespace(terms).sum(terms, axis=1)

    def fits(self) -> bool:
        """Whether samples of q, once weighted, can stand for those of the machine."""
        v = self.start(N_TRIAL_SAMPLES, Stream(0))
        return effective_sample_size(to_numpy(self.log_weights(v))) >= MIN_WORTH

    def base_log_partition(self) -> float:
        return math.log(self.fields.shape[0])

    def start(self, n_chains: int, stream: Stream) -> Array:
        picks = stream.generator().integers(self.fields.shape[0], size=n_chains)
        return self.machine.visible.sample(take(self.fields, picks), stream)

    def log_weights(self, v: Array) -> Array:
        """log p*(v) − log q*(v), where q* sums over the landmarks."""
        log_q = logsumexp(v @ self.fields.T - self.log_normalizers)
        log_q -= self.machine.visible.total_energy(v)
        return -self.machine.free_energy(v) - log_q

    def anneal(
        self, v: Array, betas: np.ndarray, stream: Stream
    ) -> tuple[Array, np.ndarray]:
        """One leap for the whole leg: where leaps are taken at all, few are needed."""
        old, new = float(betas[0]), float(betas[-1])
        log_weights = self.log_weights(v)
        gain = (new - old) * to_numpy(log_weights).astype(float)
        return self.leap(v, log_weights, new, stream), gain

    def gibbs(self, v: Array, n_steps: int, stream: Stream) -> Array:
        for _ in range(n_steps):
            v = self.leap(v, self.log_weights(v), 1.0, stream)
            v = gibbs(self.machine, v, 1, stream)
        return v

    def leap(self, v: Array, log_weights: Array, beta: float, stream: Stream) -> Array:
        """`v` after each row is offered a new draw, by Metropolis and Hastings."""
        xp, offers = namespace(v), self.start(v.shape[0], stream)
        gain = beta * (self.log_weights(offers) - log_weights)
        accepted = xp.log(stream.uniform(gain)) < gain
        return xp.where(accepted[:, None], offers, v)
