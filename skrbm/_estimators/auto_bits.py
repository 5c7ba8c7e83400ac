"""The rule behind the "auto" settings of BernoulliRBM.

It fixes how far to learn, and spends the rest of a budget on Gibbs steps. The budget
counts arithmetic and not seconds, so that every machine fits the same model.
"""

from typing import Any

import numpy as np

from skrbm._arrays import to_numpy
from skrbm._training.rows import Rows, States
from skrbm.algorithms._persistent import MAX_REDRAWN
from skrbm.optimizers import Adam
from skrbm.optimizers._base import Optimizer

#: The work of a fit to small data, in multiplications: a few seconds on one core.
MIN_WORK = 6.5e10
#: Below this many rows the work falls in proportion.
FEW_ROWS = 1400
#: The work of a fit to large data, in Gibbs steps a row.
STEPS_A_ROW = 40
#: The most Gibbs steps an update.
MAX_STEPS = 30
#: Drawing a unit costs about as much as this many multiplications.
UNIT_COST = 60
#: The rows whose covariance is measured.
N_PROBE_ROWS = 256


def bit_settings(
    n_rows: int,
    n_visible: int,
    n_hidden: int,
    optimizer: Optimizer,
    momentum: float,
    given: dict[str, Any],
) -> dict[str, Any]:
    """Settings from the data's shape, which fit around those `given`."""
    batch_size = given.get("batch_size") or int(
        max(np.clip(n_rows // 64, 8, 32), min(n_rows // 800, 64))
    )
    # Short and hot: a high rate also drives persistent chains between modes.
    rate = 6 * optimizer._typical_rate * (1 - momentum)
    rate *= (min(batch_size, 64) / 32) ** 0.75 * min(256 / n_hidden, 1) ** 0.5
    step_work = (n_visible + UNIT_COST) * (n_hidden + UNIT_COST)
    steps_a_row = max(MIN_WORK / (step_work * max(n_rows, FEW_ROWS)), STEPS_A_ROW)
    # Small data gets epochs for 1,500 updates, and more if long chains leave work over.
    for_small_data = max(1500 * batch_size // n_rows, steps_a_row // (MAX_STEPS + 2))
    n_iter = max(np.clip(80_000 // n_rows, 8, 20), min(for_small_data, 100))
    # The data's phase and the update cost about two steps.
    n_gibbs_steps = np.clip(steps_a_row // n_iter - 2, 1, MAX_STEPS)
    # With about as many columns as rows, hidden units would learn single rows by heart.
    crowding = max(12 * (n_visible / max(n_rows, 400)) ** 3, 1)
    # Adam needs the jumps between modes that come with a second step.
    least = 2 if isinstance(optimizer, Adam) and n_visible <= MAX_REDRAWN else 1
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": n_iter,
        # A number of epochs should cost no more than it does in scikit-learn.
        "n_gibbs_steps": least if "n_iter" in given else max(n_gibbs_steps, least),
        "weight_decay": min(crowding / max(n_rows, 200), 0.06),
    }


def stiffness(states: States, rows: Rows, width: int) -> float:
    """What to divide the rate by, for columns that move together as in dense images.

    The likelihood's curvature grows with the data's largest variance in any direction.
    """
    n_rows = int(np.clip(2**21 // width, 16, N_PROBE_ROWS))
    x = to_numpy(states(rows.draw(n_rows, np.random.default_rng(0)))).astype(float)
    observed = ~np.isnan(x)
    means = np.sum(x, axis=0, where=observed) / np.maximum(observed.sum(axis=0), 1)
    x = np.where(observed, x - means, 0.0)
    gram = x @ x.T if n_rows < width else x.T @ x
    # Few rows of many independent columns give trace / n_rows by chance.
    variance = (np.linalg.eigvalsh(gram)[-1] - np.trace(gram) / n_rows) / n_rows
    return max(round(float(variance) / 1.8, 1), 1.0)
