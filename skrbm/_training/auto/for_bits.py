"""The rules for RBMs and deep machines of bits."""

from dataclasses import replace
from typing import Any

import numpy as np

from skrbm._objectives.whitening import BIT_VARIANCE, Spectrum, Whitening
from skrbm._training.auto.planning import STREAMING_BATCH, Problem
from skrbm.algorithms._balancing import RESTART_SHARE
from skrbm.algorithms._persistent import bits_need_jumps
from skrbm.optimizers import SGD

#: The rate times the variance of the rows, in the direction where that is greatest.
STEP = 0.3
#: The longest that a short fit's steps may be, in such steps: where some direction has
#: a variance far above `WIDE_SPREAD`, and where none comes near it.
HASTE, WIDE_SPREAD = (0.6, 1.5), 2.3
#: The batch that such a step needs. A smaller one is noisier, and gets a lower rate.
BATCH = 128
#: With a smaller batch, whitening would cost more than the rest of an update.
MIN_WHITENED_BATCH = 32
#: Without whitening, the top direction may take a step so many times as long.
PLAIN_EXCESS = 3
#: The updates that a fit should have.
N_UPDATES = 2000
#: Beyond so many rows there is room for a longer and hotter fit, up to so many times.
MANY_ROWS, MAX_ROOM = 16_000, 3
#: So there is beyond so many rows for each pair of columns, if those are fewer than so.
ROWS_A_PAIR, FEW_COLUMNS = 80, 40
#: Drawing a unit costs about as much as this many multiplications.
UNIT_COST = 60
#: The multiplications of all the updates: up to a limit so many for each pair of a
#: column and a row, and beyond it so many sweeps a row.
WORK_A_CELL, WORK_LIMIT, SWEEPS_A_ROW = 1e5, 2.8e11, 160
#: Modes are often far apart if some direction has this variance.
FAR_APART = 1.2
#: Rows are little more than patterns if the principal directions leave less than this.
SIMPLE = 3.0
#: The variance of a hidden unit's field, under the prior on the weights.
FIELD_VARIANCE = 12
#: In a deep machine, the scale of a hidden unit's steps beside that of a fair column.
DEEP_SCALE = 0.5
#: The most Gibbs steps an update, and the bounds on the epochs.
MAX_STEPS, MIN_EPOCHS, MAX_EPOCHS = 6, 20, 200


def bits(problem: Problem) -> dict[str, Any]:
    """Spend a budget, bound the step by the curvature, and the weights by a prior."""
    n_rows, spectrum, given = problem.n_rows, problem.spectrum, problem.given
    n_sweeps, room = _budget(problem), _room(problem)
    enough = N_UPDATES * BATCH * room**2
    wanted = max(enough, MIN_EPOCHS * n_rows)
    # An update costs its Gibbs steps and two more, for each row of the batch.
    n_iter = int(np.clip(min(n_sweeps / 4, wanted) / n_rows, 1, MAX_EPOCHS))
    n_steps = int(np.clip(n_sweeps / max(n_iter * n_rows, wanted) - 2, 2, MAX_STEPS))
    # Far-apart modes double the cost, which a small budget pays only if it must.
    skips_balancing = n_steps == 2 and spectrum.top <= FAR_APART
    n_presented = given.get("n_iter", n_iter) * n_rows
    batch_size = int(np.clip(2 * n_presented // N_UPDATES, 8, BATCH))
    # Chains freeze as the weights grow. So a fit with more rows takes shorter steps,
    # and so does one whose rows spread widely, since its chains lag more.
    most = float(np.clip(WIDE_SPREAD * room / max(spectrum.top, 1), *HASTE))
    n_due = np.clip(n_presented, 1, max(enough, n_iter * n_rows))
    # More epochs than are due go no further, and only average more noise out.
    haste = min((enough / n_due) ** 0.75, most) * n_due / max(n_presented, n_due)
    if problem.streaming:  # Its length is unknown, and its first rows may mislead.
        batch_size, haste = STREAMING_BATCH, min(most, 1)
    batch_size = given.get("batch_size", batch_size)
    whitens = (
        problem.is_automatic
        and problem.parameters["centering"]
        and not problem.optimizer.adaptive
        and "learning_rate" not in given
        and batch_size >= MIN_WHITENED_BATCH
    )
    # An epoch should cost less than in scikit-learn, but a long fit needs its chains.
    is_long = problem.is_automatic and given.get("n_iter", 0) > 2 * n_iter
    if "n_iter" in given and not is_long:
        n_steps = (
            2
            if whitens or bits_need_jumps(problem.optimizer, problem.data.width)
            else 1
        )

    step = STEP * room**0.5 * problem.rate / SGD.typical_learning_rate
    step *= min(256 / problem.parameters["n_components"], 1) ** 0.5
    step *= min(batch_size / BATCH, 1) ** 0.5 * haste
    top = max(spectrum.top / (1 if whitens else PLAIN_EXCESS), BIT_VARIANCE)
    precision = max(against_chance(spectrum), spectrum.total / FIELD_VARIANCE, 1)
    # The decay adds to the curvature in every direction.
    ceiling = max(float(spectrum.variances[-1]), BIT_VARIANCE, 4 * precision / n_rows)
    return {
        "batch_size": batch_size,
        "learning_rate": step / top,
        "n_iter": n_iter,
        "n_gibbs_steps": n_steps,
        "weight_decay": precision / n_rows,
        "whitening": Whitening(spectrum, ceiling, top / ceiling) if whitens else None,
        "restarts": 0.0 if skips_balancing else RESTART_SHARE,
        "only_if_stuck": skips_balancing,
    }


def deep(problem: Problem) -> dict[str, Any]:
    """For `DeepBoltzmannMachine`: an RBM whose hidden side is its odd layers."""
    n_odd = int(np.sum(np.atleast_1d(problem.parameters["hidden_layer_sizes"])[::2]))
    chosen = bits(
        replace(problem, parameters={**problem.parameters, "n_components": n_odd})
    )
    if whitening := chosen["whitening"]:
        # The even hidden layers are no rare columns, and can come to move together.
        whitening.spectrum.scales[problem.columns.n :] = DEEP_SCALE
    return chosen


def _room(problem: Problem) -> float:
    """Many rows can teach more, if chains keep moving: by noise, or in few columns."""
    n_rows, width = problem.n_rows, problem.data.width
    if_noisy = min(n_rows / MANY_ROWS, problem.spectrum.residual / SIMPLE)
    if_narrow = min(n_rows / (ROWS_A_PAIR * width**2 / 2), FEW_COLUMNS / width)
    return float(np.clip(max(if_noisy, if_narrow), 1, MAX_ROOM))


def against_chance(spectrum: Spectrum) -> float:
    """The precision of a prior that keeps discrete rows from being learnt by heart."""
    # A hidden unit's gain is at most 1/4, and the rows' noise has the variance
    # residual / n_rows. Chance makes some directions longer still, which matters if it
    # is most of what the columns have in common.
    return max(spectrum.residual, spectrum.noise**2 * spectrum.edge) / 4


def _budget(problem: Problem) -> float:
    """The work of all the updates, in sweeps of one chain."""
    width, n_rows = problem.data.width + UNIT_COST, problem.n_rows
    work = min(WORK_A_CELL * width * n_rows, WORK_LIMIT)
    sweep_work = width * (problem.parameters["n_components"] + UNIT_COST)
    n_sweeps = max(work / sweep_work, SWEEPS_A_ROW * n_rows)
    return n_sweeps if problem.is_automatic else n_sweeps / 2
