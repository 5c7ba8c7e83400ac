"""Rows that each have an RBM of their own, by an exact sum or by annealed chains.

The way, and the answer, depend on the row alone.
"""

import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skrbm._arrays import Array, row_blocks
from skrbm._inference import posterior
from skrbm._inference.given.chains import Chains
from skrbm._inference.given.sums import Sum, work
from skrbm._models.conditional import Given
from skrbm._random import Stream

#: The most log normalisers that an exact sum may take for one row.
MAX_WORK = 2**21
#: A row's chains and their steps: for its means, for a draw, and for log Z.
FOR_MEANS, FOR_DRAWS, FOR_SUMS = (64, 40), (16, 80), (32, 160)
#: A row whose effective chains are under this share is annealed again, so much longer.
MIN_EFFICIENCY, LENGTHENING = 0.25, 4
#: A warning comes if more than this share of the rows end with under so many.
MAX_UNCERTAIN, MIN_EFFECTIVE = 0.1, 3

Way = Sum | Chains
Size = tuple[int, int]


def by_row(
    given: Given, answer: Callable[[Way], Array], size: Size | None = None
) -> Array:
    """Each row's `answer` about its whole distribution."""
    answers, n_uncertain = [], 0
    for way in _ways(given, size or FOR_MEANS):
        answers.append(answer(way))
        n_uncertain += isinstance(way, Chains) and way.n_effective() < MIN_EFFECTIVE
    if n_uncertain > MAX_UNCERTAIN * len(given.b):
        warnings.warn(
            "The answers for many rows rest on a chain or two, and may be far off. "
            "Raise weight_decay, or lower n_components to 12 or fewer, where the sum "
            "is exact.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return np.concat(answers)


def sample(given: Given, stream: Stream) -> Array:
    """One draw a row. Equal rows get chains of their own."""
    if work(given) <= MAX_WORK:
        return by_row(given, lambda way: way.sample(stream))
    draws = []
    for block in row_blocks(len(given.b), FOR_MEANS[0] * sum(given.weights.shape), 1):
        nothing = np.full_like(given.b[block], np.nan)
        chains = Chains(given.rows(block), nothing, *FOR_DRAWS, stream)
        draws.append(chains.sample(stream))
    return np.concat(draws)


def log_likelihood(given: Given, y: Array) -> Array:
    """log p of the cells of `y` that are not NaN."""
    missing = np.isnan(y)
    sums = -given.free_energy(np.where(missing, 0, y))
    for row in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)).tolist():
        if work(given) <= MAX_WORK:
            sums[row] = -posterior.free_energy(given.one(row), y[[row]])[0]
        else:
            sums[row] = _chains(given, row, y[[row]], FOR_SUMS).log_sums[0]
    log_z = by_row(given, lambda way: way.log_sums, FOR_SUMS)
    return np.where(missing.all(axis=1), 0, sums - log_z)


def _ways(given: Given, size: Size) -> Iterator[Way]:
    if work(given) > MAX_WORK:
        nothing = np.full_like(given.b[:1], np.nan)
        return (_chains(given, row, nothing, size) for row in range(len(given.b)))
    blocks = row_blocks(len(given.b), int(work(given)) // min(given.weights.shape))
    return (Sum(given.rows(block)) for block in blocks)


def _chains(given: Given, row: int, y: Array, size: Size) -> Chains:
    # Rounding depends on the batch, and would change the seed and the chains.
    b, c = (x[[row]].astype(np.float32).astype(x.dtype) for x in (given.b, given.c))
    own, stream = replace(given, b=b, c=c), Stream(zlib.crc32(c.tobytes()))
    n_chains, n_steps = size
    chains = Chains(own, y, n_chains, n_steps, stream)
    if chains.n_effective() < MIN_EFFICIENCY * n_chains:
        return Chains(own, y, n_chains, LENGTHENING * n_steps, stream)
    return chains
