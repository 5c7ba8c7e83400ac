"""Scoring documents without log Z: predict half of the words from the other half."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from skrbm._arrays import row_blocks
from skrbm._models.labeled import log_softmax
from skrbm._models.replicated import ReplicatedSoftmax, lengths
from skrbm._rows import row_hashes


def thinned(X: sparse.csr_array) -> sparse.csr_array:
    """Each word with the chance ½, by its row's content alone.

    A row with a fraction holds weights of words, and half of one would give the other
    half away. So its cells are dealt whole.
    """
    half, seeds = X.copy(), row_hashes(X, np.arange(X.shape[0]))[0]
    for seed, (start, stop) in zip(seeds, pairwise(X.indptr), strict=True):
        cells, draw = half.data[start:stop], np.random.default_rng(seed).binomial
        if np.any(cells % 1):
            cells *= draw(1, 0.5, len(cells))
        else:
            cells[:] = draw(cells.astype(np.int64), 0.5)
    return half


def log_probabilities(model: ReplicatedSoftmax, X: Any, half: Any) -> np.ndarray:
    """For each row, Σ log p of each `half`'s words given the other half."""
    totals = np.zeros(X.shape[0])
    for block in row_blocks(*X.shape):
        halves = half[block], X[block] - half[block]
        for given, wanted in (halves, halves[::-1]):
            log_p = log_softmax(model.visible_field(model.mean_hidden(given)))
            totals[block] += lengths(wanted * log_p)[:, 0]
    return totals


def mean_log_probability(
    model: ReplicatedSoftmax, X: Any, half: Any, weights: np.ndarray
) -> float:
    """That of one word, where rows have these `weights`; 0 if there are no words."""
    n_words = weights @ lengths(X)[:, 0]
    return float(weights @ log_probabilities(model, X, half) / (n_words or 1))
