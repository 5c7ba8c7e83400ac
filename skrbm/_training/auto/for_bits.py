"""The rules for RBMs and deep machines of bits."""

from dataclasses import replace
from typing import Any

import numpy as np

from skrbm._objectives.whitening import BIT_VARIANCE, Spectrum, Whitening
from skrbm._training.auto.planning import STREAMING_BATCH, Problem
from skrbm.algorithms._balancing import RESTART_SHARE
from skrbm.optimizers import SGD

#: The learning rate is this over the rows' greatest variance in any direction.
STEP = 0.3
#: A short fit may multiply the rate by this over that variance, within these bounds.
REFERENCE_VARIANCE = 2.3
RATE_FACTOR_BOUNDS = 0.6, 1.5
#: The batch size that the rate is set for. A smaller one is noisier, and gets less.
BATCH = 128
#: With a smaller batch, whitening would cost more than the rest of an update.
MIN_WHITENED_BATCH = 32
#: Any fit pays for it if some direction has more variance than this.
STIFF_VARIANCE = 8
#: With fewer epochs than it needs, a fit's rate grows by up to this further factor.
MAX_SHORT_FACTOR = 2.2
#: Without whitening, the rate may be this many times as high.
PLAIN_EXCESS = 3
#: The updates that a fit should have.
N_UPDATES = 2000
#: Noisy rows beyond this number get more updates, at a higher rate.
MANY_ROWS = 16_000
#: Rows are noisy if their principal directions leave this much variance unexplained.
NOISY_RESIDUAL = 3.0
#: A narrow table gets more updates too, once it has this many rows a pair of columns.
ROWS_A_PAIR = 80
#: A table is narrow if it has fewer columns than this.
FEW_COLUMNS = 40
#: For many rows, the updates grow by the square of a factor, which is at most this.
MAX_SCALE = 3
#: Drawing a unit costs about as much as this many multiplications.
UNIT_COST = 60
#: The multiplications that all the updates may take, for each cell of the table.
WORK_A_CELL = 1e5
#: The most multiplications that a table's size earns it.
WORK_LIMIT = 2.8e11
#: The Gibbs sweeps that each row gets, even if that exceeds the limit.
SWEEPS_A_ROW = 160
#: Rows count as clustered if some direction has more than this variance. A fit on a
#: small budget keeps its restarts only for such rows.
CLUSTERED_VARIANCE = 1.2
#: The weight decay is at least so strong that, under the prior it stands for, a hidden
#: unit's field has no more than this variance.
MAX_FIELD_VARIANCE = 12
#: In a deep machine, the scale of a hidden unit's steps beside that of a fair column.
DEEP_SCALE = 0.5
#: The most Gibbs steps in an update.
MAX_STEPS = 6
#: The bounds on the epochs that a fit should have.
MIN_EPOCHS, MAX_EPOCHS = 20, 200


def bits(problem: Problem) -> dict[str, Any]:
    """Spend a budget, bound the step by the curvature, and the weights by a prior."""
    n_rows, spectrum, given = problem.n_rows, problem.spectrum, problem.given
    n_sweeps, scale = _budget(problem), _scale_for_many_rows(problem)
    enough = N_UPDATES * BATCH * scale**2
    wanted = max(enough, MIN_EPOCHS * n_rows)
    # An update costs its Gibbs steps and two more, for each row of the batch.
    n_iter = int(np.clip(min(n_sweeps / 4, wanted) / n_rows, 1, MAX_EPOCHS))
    n_steps = int(np.clip(n_sweeps / max(n_iter * n_rows, wanted) - 2, 2, MAX_STEPS))
    # Restarts and the last stage double the cost, so a small budget saves them for
    # rows that seem clustered.
    skips_balancing = n_steps == 2 and spectrum.top <= CLUSTERED_VARIANCE
    n_presented = given.get("n_iter", n_iter) * n_rows
    batch_size = int(np.clip(2 * n_presented // N_UPDATES, 8, BATCH))
    # Chains freeze as the weights grow. So a fit with more rows takes shorter steps,
    # and so does one whose rows spread widely, since its chains lag more.
    most = float(
        np.clip(REFERENCE_VARIANCE * scale / max(spectrum.top, 1), *RATE_FACTOR_BOUNDS)
    )
    n_due = np.clip(n_presented, 1, max(enough, n_iter * n_rows))
    # More epochs than are due go no further, and only average more noise out.
    rate_factor = min((enough / n_due) ** 0.75, most) * n_due / max(n_presented, n_due)
    if "n_iter" in given and problem.parameters["centering"]:
        shortfall = n_iter * n_rows / max(n_presented, 1)
        rate_factor *= float(np.clip(shortfall**0.25, 1, MAX_SHORT_FACTOR))
    if problem.streaming:  # Its length is unknown, and its first rows may mislead.
        batch_size, rate_factor = STREAMING_BATCH, min(most, 1)
    batch_size = given.get("batch_size", batch_size)
    whitens = (
        not problem.streaming
        and problem.parameters["centering"]
        and not problem.optimizer.adaptive
        and "learning_rate" not in given
        and (
            spectrum.top > STIFF_VARIANCE
            or (problem.is_automatic and batch_size >= MIN_WHITENED_BATCH)
        )
    )
    # An epoch should cost less than in scikit-learn, but a long fit needs its chains.
    is_long = problem.is_automatic and given.get("n_iter", 0) > 2 * n_iter
    if "n_iter" in given and not is_long:
        # Adaptive steps need jumps between modes, which come with a second step.
        n_steps = 2 if whitens or problem.optimizer.adaptive else 1

    step = STEP * scale**0.5 * problem.rate / SGD.typical_learning_rate
    step *= min(256 / problem.parameters["n_components"], 1) ** 0.5
    step *= min(batch_size / BATCH, 1) ** 0.5 * rate_factor
    top = max(spectrum.top / (1 if whitens else PLAIN_EXCESS), BIT_VARIANCE)
    precision = max(against_chance(spectrum), spectrum.total / MAX_FIELD_VARIANCE, 1)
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


def _scale_for_many_rows(problem: Problem) -> float:
    """Many rows can teach more, if chains keep mixing: in noisy or narrow tables."""
    n_rows, width = problem.n_rows, problem.data.width
    if_noisy = min(n_rows / MANY_ROWS, problem.spectrum.residual / NOISY_RESIDUAL)
    if_narrow = min(n_rows / (ROWS_A_PAIR * width**2 / 2), FEW_COLUMNS / width)
    return float(np.clip(max(if_noisy, if_narrow), 1, MAX_SCALE))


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
