"""The size of one word in a matrix of counts, shares or weights such as tf-idf."""

import numpy as np
from scipy import sparse

from skrbm._models.ratings import owners, with_entries
from skrbm._models.replicated import whole_words
from skrbm._rows import Rows

#: The most words in a document, which keeps its fields well inside float32.
MAX_WORDS = 1e12


def word_size(x: sparse.csr_array, rows: Rows) -> float:
    """The median of the sizes that these `rows` of `x` suggest, or 1 if all are empty.

    A row of counts, at any scale, suggests its cells' greatest common divisor. Any
    other row suggests the size of the words that would scatter as its cells do.
    """
    if not (has_words := np.diff(x.indptr)[rows.indices] > 0).any():
        return 1.0
    rows = rows.select(has_words)
    x = x[rows.indices].astype(float)
    (words, are_counts), starts = whole_words(x), x.indptr[:-1]
    divisors = np.gcd.reduceat(words.data.astype(np.int64), starts)
    divisors = divisors * (x.data / words.data)[starts]
    sizes = np.where(are_counts, divisors, _dispersions(x, rows))
    size = np.quantile(sizes, 0.5, weights=rows.weights, method="inverted_cdf")
    return float(max(size, x.sum(axis=1).max() / (MAX_WORDS / 2), np.finfo(float).tiny))


def _dispersions(x: sparse.csr_array, rows: Rows) -> np.ndarray:
    """Each row's Pearson χ² against the mean shares, over the number of words in use.

    That is the variance of a cell over its mean, which for draws is the size of one.
    """
    totals = x.sum(axis=1)
    shares = x.data / totals[owners(x)]
    means = rows.weights / rows.weights.sum() @ with_entries(x, shares)
    squares = np.bincount(owners(x), shares**2 / means[x.indices].clip(1e-300)) - 1
    # One row shows no scatter, so its mean cell stands in, and fades with more rows.
    prior = 1 / np.diff(x.indptr) / len(rows)
    return totals * (squares / np.count_nonzero(means) + prior)
