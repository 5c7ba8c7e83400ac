"""The rule for every machine of p(y | x). It gives first values, and a budget."""

import math
from typing import Any

import numpy as np

from skrbm._training.auto.planning import PATIENCE, Problem

#: Adaptive steps are up to this many times their typical length.
RATE_FACTOR = 5
#: Beyond this total variance of the inputs, the steps are shorter.
USUAL_VARIANCE = 10
#: The precision of the prior on a member's weights.
PRECISION = 0.1
#: The updates that a fit may take while its held-out score rises.
MAX_UPDATES = 2500
#: The bounds on the epochs that this allows.
MIN_EPOCHS, MAX_EPOCHS = 30, 300
#: Without held-out rows, a fit takes this share of that budget.
BLIND_SHARE = 0.25
#: A fit waits from one to three times this many updates for a gain, to cross plateaus.
PLATEAU = 200
#: The same where there are several targets.
COUPLING_PLATEAU = 800
#: There the prior on the inputs' weights has this precision, times the inputs' total
#: variance, times the ratio of inputs to rows.
INPUT_PRECISION = 4
#: The most members of a committee.
MAX_MEMBERS = 8
#: The fewest hidden units of a member.
MIN_MEMBER_UNITS = 16
#: It also has a unit per this many rows, since with many rows size beats averaging.
ROWS_A_UNIT = 400
#: It has this many for each class too.
UNITS_A_CLASS = 12


def targets(problem: Problem) -> dict[str, Any]:
    """The estimator passes some parameters beside its own.

    "inputs" is its `Inputs`, "n_shared" the hidden units that members may divide, and
    "has_couplings" whether there are several targets, or a real one.
    """
    n_rows, parameters, rate = problem.n_rows, problem.parameters, problem.rate
    batch_size = problem.given.get("batch_size", int(np.clip(n_rows // 16, 32, 128)))
    n_batches = math.ceil(n_rows / batch_size)
    n_iter = np.clip(MAX_UPDATES // n_batches, MIN_EPOCHS, MAX_EPOCHS)
    if problem.optimizer.adaptive:
        crowding = max(parameters["inputs"].variance / USUAL_VARIANCE, 1)
        rate *= RATE_FACTOR / crowding**0.25
    n_units, classes = parameters["n_shared"], parameters.get("classes_", np.empty(0))
    least = max(
        MIN_MEMBER_UNITS, n_rows / ROWS_A_UNIT, UNITS_A_CLASS * classes.shape[0]
    )
    most = min(MAX_MEMBERS, 1 / parameters["validation_fraction"], n_units / least)
    sizes = [n for n in range(2, int(most) + 1) if not n_units % n]
    plateau, input_precision = PLATEAU, 0.0
    if parameters.get("has_couplings"):
        # How targets go together is learnt slowly, and must not wait for inputs that
        # have been learnt by heart.
        inputs, plateau, rate = parameters["inputs"], COUPLING_PLATEAU, 2 * rate
        input_precision = INPUT_PRECISION * inputs.variance * inputs.n_linear / n_rows
    return {
        "input_decay": input_precision / n_rows,
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": n_iter if problem.stops else math.ceil(BLIND_SHARE * n_iter),
        # With a second step come a joint RBM's jumps between the classes. After early
        # stopping it is trained further, and gets them then.
        "n_gibbs_steps": (1 if problem.stops else 2)
        if "objective" in parameters
        else 5,
        "weight_decay": PRECISION / n_rows,
        "n_members": max(sizes, default=1) if problem.stops else 1,
        "patience": math.ceil(np.clip(PATIENCE, *np.r_[1, 3] * plateau / n_batches)),
    }
