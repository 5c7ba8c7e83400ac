"""Rows that each have an RBM of their own, by an exact sum or by annealed chains.

The way, and the answer, depend on the row alone.
"""

from collections.abc import Callable, Iterator

import numpy as np

from skrbm._arrays import Array, row_blocks
from skrbm._inference import posterior
from skrbm._inference.posterior.base import stream_of, warn_if_uncertain
from skrbm._inference.posterior.chains import Chains
from skrbm._inference.posterior.sums import Sum, work
from skrbm._models.conditional import Given
from skrbm._random import Stream

#: The most log normalisers that an exact sum may take for one row.
MAX_WORK = 2**21
#: The numbers of chains and of annealing steps that a row gets, for its means.
FOR_MEANS = 64, 40
#: The same for one draw of its targets.
FOR_DRAWS = 16, 80
#: The same for its log Z.
FOR_SUMS = 32, 160
#: A row is annealed again if its effective sample size a chain is under this.
MIN_EFFICIENCY = 0.25
#: That second run has this many times the steps.
LENGTHENING = 4
#: A row with a smaller effective sample size counts towards a warning.
MIN_EFFECTIVE = 3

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
    warn_if_uncertain(n_uncertain, len(given.b))
    return np.concat(answers)


def sample(given: Given, stream: Stream) -> Array:
    """One draw a row. Equal rows get chains of their own."""
    if work(given) <= MAX_WORK:
        return by_row(given, lambda way: way.sample(stream))
    draws = []
    for block in row_blocks(len(given.b), FOR_MEANS[0] * sum(given.shape), 1):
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
    blocks = row_blocks(len(given.b), int(work(given)) // min(given.shape))
    return (Sum(given.rows(block)) for block in blocks)


def _chains(given: Given, row: int, y: Array, size: Size) -> Chains:
    # Rounding depends on the batch, and would change the seed and the chains.
    b, c = (x[[row]].astype(np.float32).astype(x.dtype) for x in (given.b, given.c))
    own, stream = given.with_biases(b, c), stream_of(c)
    n_chains, n_steps = size
    chains = Chains(own, y, n_chains, n_steps, stream)
    if chains.n_effective() < MIN_EFFICIENCY * n_chains:
        return Chains(own, y, n_chains, LENGTHENING * n_steps, stream)
    return chains
