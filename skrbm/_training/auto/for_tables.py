"""The rule for RBMs of real columns, categories and bins."""

import math
from typing import Any

import numpy as np

from skrbm._arrays import to_numpy
from skrbm._rows import Data
from skrbm._training.auto.for_bits import MAX_ROOM, N_UPDATES, against_chance
from skrbm._training.auto.planning import MAX_REDRAWN, Problem

#: About this many rows are presented in a table's fit, within the bounds on the epochs.
ROWS_PRESENTED = 250_000
#: Past this many columns, the matrix products dominate the cost of an update.
WIDE = 64
#: The units that a table needs for its hidden units to take the whole rate.
NARROW = 12
#: Fewer rows than this often lie near a line by chance.
MIN_ROWS_TO_CORRELATE = 5
#: With bins: the epochs, the fewest updates, and the most rows that are presented.
BINNED_EPOCHS, MIN_BINNED_UPDATES, BINNED_ROWS_PRESENTED = 50, 400, 400_000
#: Beyond so many rows, their rate grows with the rows.
BINNED_ROWS = 3500
#: The precision of the prior on their weights' coordinates: at least the first, and
#: the second times the units a row, since chance correlations grow with that ratio.
BINNED_PRIOR = 1.0, 8.0


def tables(problem: Problem) -> dict[str, Any]:
    """For `GaussianRBM`, `CategoricalRBM` and `MixedRBM`."""
    n_rows, optimizer, has_reals = (
        problem.n_rows,
        problem.optimizer,
        problem.columns.has_reals,
    )
    # The steps of a wide table's weights add up in each hidden unit's field.
    rate = optimizer.typical_learning_rate * min(1, math.sqrt(WIDE / problem.columns.n))
    if optimizer.adaptive:
        rate *= 3
        if "n_iter" not in problem.given:
            # With few columns the hidden units step alike, and would saturate together.
            rate *= min(1, math.sqrt(problem.data.width / NARROW))
    else:  # Real units do not saturate, so a plain step overshoots much sooner.
        rate *= 1 - problem.parameters["momentum"]
        rate *= 0.2 if has_reals or problem.columns.has_bins else 1
    if problem.columns.has_bins:
        return _binned(problem, rate)
    # A handful of rows has little to teach, and is soon learnt by heart.
    n_iter = int(np.clip(ROWS_PRESENTED // n_rows, 10, np.clip(n_rows, 20, 100)))
    batch_size = int(np.clip(n_rows // 30, 32, 128))
    if has_reals and "n_iter" not in problem.given and n_iter * n_rows < 32 * N_UPDATES:
        # But a clear relation between columns takes as many updates in any table.
        wanted = N_UPDATES / 2 * problem.data.first(_signal) ** 4
        longer = max(n_iter, int(wanted / math.ceil(n_rows / batch_size)))
        # With that much time, a gentler fit saturates less.
        n_iter, rate = longer, rate * max(n_iter / longer, 0.5)
    n_steps = 3 if has_reals else 8  # Chains over categories mix slowly.
    is_discrete = not (has_reals or problem.columns.has_custom)
    excess = problem.given.get("n_iter", 0) / (2 * n_iter)
    if excess > 1 and problem.is_automatic and is_discrete:
        rate /= excess  # As with bits, chains would freeze in a fit that went further.
    elif "n_iter" in problem.given and problem.columns.n > WIDE:
        # Jumps between modes come with a second step, and discrete units need them.
        n_steps = 1 if has_reals or problem.data.width > MAX_REDRAWN else 2
    decay = min(2 / n_rows, 0.01)
    if is_discrete and not problem.streaming:
        decay = max(decay, against_chance(problem.spectrum) / n_rows)
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": n_iter,
        "n_gibbs_steps": n_steps,
        "weight_decay": decay,
    }


def _binned(problem: Problem, rate: float) -> dict[str, Any]:
    """Weight decay is the prior on the bins' weights, so its strength is one row's."""
    n_rows = problem.n_rows
    batch_size = int(np.clip(n_rows // 30, 32, 128))
    # Fine structure is learnt last, and in a small table it is that of single rows.
    n_iter = max(BINNED_EPOCHS, MIN_BINNED_UPDATES // math.ceil(n_rows / batch_size))
    # More rows support larger weights, which the same updates must reach.
    if problem.optimizer.adaptive and not problem.streaming:
        rate *= float(np.clip(n_rows / BINNED_ROWS, 1, MAX_ROOM))
    precision = max(BINNED_PRIOR[0], BINNED_PRIOR[1] * problem.data.width / n_rows)
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": min(n_iter, max(BINNED_ROWS_PRESENTED // n_rows, 10)),
        "n_gibbs_steps": 3,
        "weight_decay": precision / n_rows,
    }


def _signal(data: Data) -> float:
    """The share of the squared correlations between real columns that is not chance.

    It is one less the shrinkage of Schäfer and Strimmer (2005).
    """
    n_rows = len(data.rows)
    x = to_numpy(data.draw(n_rows, np.random.default_rng(0))).astype(float)
    x = np.nan_to_num(x[:, ~(np.isnan(x) | (x == 0) | (x == 1)).all(axis=0)][:, :WIDE])
    x /= np.linalg.norm(x, axis=0)
    squares = (x.T @ x)[np.triu_indices(x.shape[1], 1)] ** 2
    if n_rows < MIN_ROWS_TO_CORRELATE or not squares.any():
        return 0.0
    return max(1 - np.sum((1 - squares) ** 2) / (n_rows - 1) / squares.sum(), 0)
