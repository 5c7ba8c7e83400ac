"""The replicated softmax: a row of counts with the total D is D draws of one word.

    E(v, h) = −v·b − D·h·c − vᵀWh − log(D! / Πv!)

There is one RBM for each D, and all share their parameters.
"""

import numpy as np
from scipy import sparse

from skrbm._arrays import Array
from skrbm._models.phase import Phase
from skrbm._models.ratings import owners, with_entries
from skrbm._models.restricted import RBM
from skrbm._random import Stream

#: A row of fractions is read as counts only if no cell is more than this many times its
#: least.
MAX_MULTIPLE = 10_000


def lengths(v: Array) -> np.ndarray:
    """The totals of dense or sparse rows, as a column."""
    return np.asarray(v.sum(axis=1)).reshape(-1, 1)


def whole_words(x: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """The number of words in each cell, and which rows are counts.

    Those are whole numbers, or whole multiples of their least cell, as shares are. Any
    other row holds weights, and each of its cells is one word.
    """
    data = x.data.clip(np.finfo(x.dtype).tiny)  # A cell may have underflowed to 0.
    rows, least = owners(x), np.full(x.shape[0], np.inf)
    np.minimum.at(least, rows, data)
    words, are_counts = np.ones_like(data), np.zeros(x.shape[0], bool)
    # Beyond its precision any ratio is whole, so a larger one is made a fraction.
    ratios = data / np.maximum(least[rows], data / (MAX_MULTIPLE + 0.5))
    for cells in (ratios, data):
        is_off = np.abs(cells - cells.round()) > 1e-6 * cells
        are_whole = np.bincount(rows, is_off, x.shape[0]) == 0
        words = np.where(are_whole[rows], cells.round(), words)
        are_counts |= are_whole
    return with_entries(x, words), are_counts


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
