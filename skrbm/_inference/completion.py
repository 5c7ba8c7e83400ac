"""Scoring documents without log Z: predict half of the words from the other half."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from skrbm._arrays import row_blocks
from skrbm._models.labeled import log_softmax
from skrbm._models.ratings import with_entries
from skrbm._models.replicated import ReplicatedSoftmax, lengths, whole_words
from skrbm._rows import row_hashes


def thinned(X: sparse.csr_array) -> sparse.csr_array:
    """Each word with the chance ½, by its row's content alone.

    Half of a word's weight would give the other half away, so a word is dealt whole.
    """
    words = whole_words(X)[0]
    half, seeds = (
        words.data.astype(np.int64),
        row_hashes(words, np.arange(X.shape[0]))[0],
    )
    for seed, (start, stop) in zip(seeds, pairwise(X.indptr), strict=True):
        half[start:stop] = np.random.default_rng(seed).binomial(half[start:stop], 0.5)
    return with_entries(X, (half * (X.data / words.data)).astype(X.dtype))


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
