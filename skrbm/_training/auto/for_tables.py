"""The rule for RBMs of real columns, categories and bins."""

import math
from typing import Any

import numpy as np

from skrbm._objectives.linear_start import ROWS_A_COLUMN
from skrbm._training.auto.for_bits import MAX_SCALE, N_UPDATES, against_chance
from skrbm._training.auto.planning import WIDE, Problem

#: About this many rows are presented in a table's fit, within the bounds on the epochs.
ROWS_PRESENTED = 250_000
#: The units that a table needs for its hidden units to take the whole rate.
NARROW = 12
#: The epochs of a table with bins, unless one of the next two limits changes them.
BINNED_EPOCHS = 50
#: The fewest updates that it gets.
MIN_BINNED_UPDATES = 400
#: The most rows that it is shown over all epochs.
BINNED_ROWS_PRESENTED = 400_000
#: Beyond this many rows, its learning rate grows with the rows.
BINNED_ROWS = 3500
#: The factor on the rate where only cells are predicted, for any number of rows.
CELL_PACE = 4.0
#: An imputer's RBM gets up to twice the epochs, until it has been shown this many rows.
FILL_ROWS_PRESENTED = 60_000
#: The same limit in rows times visible units, which ends a wide table's fit sooner.
FILL_STATES = 10**8
#: The effort of its last stage. Its fills take the modes' shares from the kept states.
FILL_EFFORT = 0.2
#: The precision of the prior on the weights is this times the units over the rows,
#: since chance correlations grow with that ratio.
PRECISION_FOR_WIDTH = 8.0
#: The bounds on that precision with Gaussian columns.
MIN_PRIOR, MAX_PRIOR = 0.2, 2.0
#: The least precision with bins.
BINNED_PRIOR = 1.0
#: A synthesizer's prior gains this precision times its columns to the power 1.5, over
#: its rows. It trades the draws' fidelity for distance from the training rows.
PRIVACY_PRIOR = 30.0
#: A synthesizer's epochs grow with its prior, by at most this factor.
MAX_EPOCH_GAIN = 2.0
#: More decay than this would leave a tiny table with no weights.
MAX_DECAY = 0.01
#: The rate is divided by 1 + (shift / this)², where the shift is the most that filling
#: the missing cells moves a column's mean, in standard deviations.
HALVING_SHIFT = 0.3
#: The most that it is divided by. An automatic batch grows by the same factor.
MAX_SLOWDOWN = 4.0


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
    if has_reals:
        return _with_reals(problem, rate, n_iter, batch_size)
    n_steps = 8  # Chains over categories mix slowly.
    is_discrete = not problem.columns.has_custom
    excess = problem.given.get("n_iter", 0) / (2 * n_iter)
    if excess > 1 and problem.is_automatic and is_discrete:
        rate /= excess  # As with bits, chains would freeze in a fit that went further.
    elif "n_iter" in problem.given and problem.columns.n > WIDE:
        n_steps = 2  # An epoch should be cheap, but jumps come with the second step.
    decay = min(MAX_PRIOR / n_rows, MAX_DECAY)
    if is_discrete and not problem.streaming:
        decay = max(decay, against_chance(problem.spectrum) / n_rows)
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": n_iter,
        "n_gibbs_steps": n_steps,
        "weight_decay": decay,
    }


def cells(problem: Problem) -> dict[str, Any]:
    """For the RBM of an imputer or a detector, which predicts cells from the others.

    Bins learn that in fewer and longer steps than a density could bear.
    """
    settings = tables(problem)
    if problem.columns.has_bins and problem.optimizer.adaptive:
        settings["learning_rate"] *= CELL_PACE / _growth(problem.n_rows)
        settings["n_iter"] = math.ceil(settings["n_iter"] / 2)
    return settings


def fills(problem: Problem) -> dict[str, Any]:
    """For an imputer's means, which gain from a longer fit where that is cheap."""
    settings = cells(problem)
    if problem.columns.has_bins:
        n_presented = min(FILL_ROWS_PRESENTED, FILL_STATES // problem.data.width)
        longer = min(2 * settings["n_iter"], n_presented // problem.n_rows)
        settings["n_iter"] = max(settings["n_iter"], longer)
        settings["weight_decay"] /= 2
        settings |= {"effort": FILL_EFFORT, "is_judged": False}
    return settings


def _growth(n_rows: int) -> float:
    """More rows support larger weights, which the same updates must reach."""
    return float(np.clip(n_rows / BINNED_ROWS, 1, MAX_SCALE))


def synthesis(problem: Problem) -> dict[str, Any]:
    """For a synthesizer's RBM, whose draws must not lie near its training rows."""
    settings = tables(problem)
    usual, n_rows = settings["weight_decay"], problem.n_rows
    # The more columns there are and the fewer rows, the more a row stands alone.
    settings["weight_decay"] += PRIVACY_PRIOR * problem.columns.n**1.5 / n_rows**2
    # With that prior against overfitting, a longer fit gets the columns' relations.
    gain = min(settings["weight_decay"] / usual, MAX_EPOCH_GAIN)
    settings["n_iter"] = round(gain * settings["n_iter"])
    return settings


def _with_reals(
    problem: Problem, rate: float, n_iter: int, batch_size: int
) -> dict[str, Any]:
    """The settings of any table, as Gaussian columns change them."""
    n_rows, width, given = problem.n_rows, problem.data.width, problem.given
    if width < NARROW:  # Makes up for its low rate, if it cannot learn rows by heart.
        n_iter = max(n_iter, min(2 * ROWS_PRESENTED // n_rows, n_rows // 10))
    if "n_iter" not in given and n_iter * n_rows < 32 * N_UPDATES:
        # A clear relation between columns takes as many updates in any table.
        wanted = N_UPDATES / 2 * problem.moments.signal**4
        longer = max(n_iter, int(wanted / math.ceil(n_rows / batch_size)))
        # With that much time, a gentler fit saturates less.
        n_iter, rate = longer, rate * max(n_iter / longer, 0.5)
    if problem.starts_linear:
        # Where gaps crowd, no cell holds the weights, and the steps' noise blurs them.
        slowdown = min(1 + (problem.moments.shift / HALVING_SHIFT) ** 2, MAX_SLOWDOWN)
        # And rows that hardly outnumber the columns teach little but their covariance.
        rate *= min(n_rows / (ROWS_A_COLUMN * len(problem.moments.mean)), 1) / slowdown
        if not given.keys() & {"n_iter", "batch_size"}:
            larger = min(int(batch_size * slowdown), 128)
            n_iter, batch_size = n_iter * larger // batch_size, larger
    precision = MAX_PRIOR
    if not problem.streaming:  # The column with the fewest cells needs the most prior.
        share = 1 - problem.data.column_sums()[1].max() / len(problem.data.rows)
        n_cells = max(share * n_rows, 1)
        precision = np.clip(PRECISION_FOR_WIDTH * width / n_cells, MIN_PRIOR, MAX_PRIOR)
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": n_iter,
        "n_gibbs_steps": 2 if "n_iter" in given and problem.columns.n > WIDE else 3,
        "weight_decay": min(precision / n_rows, MAX_DECAY),
    }


def _binned(problem: Problem, rate: float) -> dict[str, Any]:
    """Weight decay is the prior on the bins' weights, so its strength is one row's."""
    n_rows = problem.n_rows
    batch_size = int(np.clip(n_rows // 30, 32, 128))
    # Fine structure is learnt last, and in a small table it is that of single rows.
    n_iter = max(BINNED_EPOCHS, MIN_BINNED_UPDATES // math.ceil(n_rows / batch_size))
    if problem.optimizer.adaptive and not problem.streaming:
        rate *= _growth(n_rows)
    precision = max(BINNED_PRIOR, PRECISION_FOR_WIDTH * problem.data.width / n_rows)
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": min(n_iter, max(BINNED_ROWS_PRESENTED // n_rows, 10)),
        "n_gibbs_steps": 3,
        "weight_decay": precision / n_rows,
    }
