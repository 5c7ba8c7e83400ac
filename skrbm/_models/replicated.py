"""The replicated softmax: a row of counts with the total D is D draws of one word.

    E(v, h) = −v·b − D·h·c − vᵀWh − log(D! / Πv!)

There is one RBM for each D, and all share their parameters.
"""

import numpy as np

from skrbm._arrays import Array
from skrbm._models.phase import Phase
from skrbm._models.restricted import RBM
from skrbm._random import Stream


def lengths(v: Array) -> np.ndarray:
    """The totals of dense or sparse rows, as a column."""
    return np.asarray(v.sum(axis=1)).reshape(-1, 1)


class ReplicatedSoftmax(RBM):
    """On NumPy. A chain is its hidden states, and then its number of words.

    Only what contrastive divergence needs is meant for it, and not annealing.
    """

    def hidden_field(self, v: Array) -> Array:
        field = self.coupling.up(v, np.zeros_like(self.hidden.bias))
        return field + lengths(v) * self.hidden.bias

    def to_chains(self, phase: Phase, stream: Stream) -> Array:
        return np.hstack([super().to_chains(phase, stream), lengths(phase.visible)])

    def run_chains(self, chains: Array, n_steps: int, stream: Stream) -> Array:
        v = self._words(chains, stream)
        for _ in range(n_steps - 1):
            v = self._words(self.to_chains(self.phase(v), stream), stream)
        return v

    def _words(self, chains: Array, stream: Stream) -> Array:
        """Counts. A total that is not whole is shared among the next whole number."""
        p, totals = self.mean_visible(chains[:, :-1]).astype(float), chains[:, -1]
        n_draws = np.ceil(totals).astype(np.int64)
        v = stream.generator().multinomial(n_draws, p / p.sum(axis=1, keepdims=True))
        return (v * (totals / np.maximum(n_draws, 1))[:, None]).astype(chains.dtype)

    def gradients(self, positive: Phase, negative: Phase) -> dict[str, Array]:
        gradients = super().gradients(positive, negative)
        # The hidden bias acts as a weight that every word has.
        return gradients | {self.hidden.bias_name: gradients["weights"].sum(axis=0)}
