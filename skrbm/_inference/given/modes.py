"""A search for each row's likeliest targets, where they cannot all be listed."""

import numpy as np

from skrbm._arrays import Array
from skrbm._models.conditional import Given
from skrbm._random import Stream

#: The rounds of a climb. Each is a step of expectation-maximisation, and never falls.
N_ROUNDS = 5


def likeliest(given: Given, starts: Array) -> Array:
    """The best end of a climb from each hidden state, (n_rows, n_starts, n_hidden)."""
    n_rows, n_starts, n_hidden = starts.shape
    copies = given.rows(np.repeat(np.arange(n_rows), n_starts))
    h = starts.reshape(-1, n_hidden)
    for _ in range(N_ROUNDS):
        # So strong a field gives the likeliest state.
        y = given.visible.sample(1e6 * copies.visible_field(h), Stream(0))
        h = copies.mean_hidden(y)
    best = copies.free_energy(y).reshape(n_rows, n_starts).argmin(axis=1)
    return y[np.arange(n_rows) * n_starts + best]
