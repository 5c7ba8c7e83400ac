"""The rules for the estimators that are not an RBM of all the columns."""

import math
from typing import Any, cast

import numpy as np

from skrbm._rows import Data
from skrbm._training.auto.for_bits import N_UPDATES
from skrbm._training.auto.for_tables import ROWS_PRESENTED
from skrbm._training.auto.planning import Problem
from skrbm.algorithms._balancing import EFFORT, RESTART_SHARE

#: A class is rare if it has under this share of the rows of the mean class.
RARE_RATIO = 0.1
#: The epochs are raised until about this many rows of a rare class have been shown.
RARE_ROWS_PRESENTED = 5000
#: A general machine's gradient is exact up to this many bits: it is about as fast.
MAX_EXACT_BITS = 12
#: A large general machine gets fewer updates, so that they move at most this many
#: weights in all.
MAX_MOVED_WEIGHTS = 2**32


def labels(problem: Problem) -> dict[str, Any]:
    """For the joint RBM of `RBMClassifier`."""
    n_rows, rate = problem.n_rows, problem.rate
    if problem.optimizer.adaptive:
        # Few rows mean few updates, and a field moves by the sum of its steps.
        rate *= min(5, 5 * (200 / n_rows) ** 0.2, 60 / math.sqrt(problem.data.width))
    is_generative = problem.parameters["objective"] == "generative"
    n_iter = int(np.clip(100_000 // n_rows, 15, 60))
    if is_generative:  # The likelihood alone teaches the label slowly.
        n_iter *= 2
    else:  # Its chains cost the most, so it takes fewer and longer steps.
        n_iter, rate = 2 * n_iter // 3, 1.3 * rate
    batch_size = int(np.clip(n_rows // 20, 32, 100))
    most = min(ROWS_PRESENTED // n_rows, 100)
    if most > n_iter and not problem.streaming:
        # A class moves into place only by its own rows.
        n_classes = problem.parameters["classes_"].shape[0]
        counts = problem.data.column_sums()[0][-n_classes:].round()
        if 0 < (n_rarest := counts.min()) < RARE_RATIO * counts.mean():
            n_iter = int(np.clip(RARE_ROWS_PRESENTED // n_rarest, n_iter, most))
            batch_size = 32  # An adaptive step is as long for one of them as for many.
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": n_iter,
        # With a second step come jumps between the classes.
        "n_gibbs_steps": 5 if is_generative else 2,
        "weight_decay": (0.3 if is_generative else 0.1) / n_rows,
        "effort": EFFORT if is_generative else EFFORT / 3,
    }


def general_algorithm(n_bits: float) -> str:
    """The algorithm of a general Boltzmann machine."""
    return "exact" if n_bits <= MAX_EXACT_BITS else "pcd"


def general(problem: Problem) -> dict[str, Any]:
    """For `BoltzmannMachine`."""
    n_rows, n_units = problem.n_rows, problem.data.width
    if problem.parameters["algorithm"] == "pl":
        return _pseudo(problem)
    batch_size = problem.given.get("batch_size", int(np.clip(n_rows // 50, 32, 128)))
    n_updates = max(min(2 * n_rows, 3000, MAX_MOVED_WEIGHTS // n_units**2), 200)
    # A unit's field sums all its weights, so with more units each is smaller.
    typical = problem.optimizer.typical_learning_rate
    rate = min(min(1000 / n_units**1.2, 100) * typical, 2)
    return {
        "batch_size": batch_size,
        "learning_rate": rate * (1 - problem.parameters["momentum"]),
        "n_iter": max(n_updates // math.ceil(n_rows / batch_size), 5),
        "n_gibbs_steps": 5,
        "weight_decay": _general_decay(problem),
        "restarts": RESTART_SHARE,
    }


def _pseudo(problem: Problem) -> dict[str, Any]:
    """The pseudo-likelihood has no chains to outrun, and so takes long steps."""
    n_rows, width = problem.n_rows, problem.data.width
    batch_size = problem.given.get("batch_size", int(np.clip(n_rows // 30, 32, 512)))
    n_updates = max(min(n_rows // 2, 1500, MAX_MOVED_WEIGHTS // width**2), 200)
    # An adaptive step moves a field by the sum over the columns, and a plain one by the
    # rows' greatest variance.
    pace = min(30, 3000 / width)
    if not problem.optimizer.adaptive:
        pace = 20 / max(problem.spectrum.top, 1)
    return {
        "batch_size": batch_size,
        "learning_rate": pace * problem.rate,
        "n_iter": max(n_updates // math.ceil(n_rows / batch_size), 5),
        "n_gibbs_steps": 5,
        "weight_decay": _general_decay(problem),
    }


def _general_decay(problem: Problem) -> float:
    """A measured prior leaves this one only to keep the weights finite."""
    precision = (problem.data.width / 200) ** 2
    if problem.parameters["_has_prior"] and not problem.streaming:
        precision = min(precision, 0.1)
    return min(precision / problem.n_rows, 0.01)


def counts(problem: Problem) -> dict[str, Any]:
    """For `MultinomialRBM`."""
    n_rows = problem.n_rows
    batch_size = problem.given.get("batch_size", int(np.clip(n_rows // 30, 32, 128)))
    length = max(problem.data.column_sums()[0].sum() / len(problem.data.rows), 1)
    # Gradients grow with a document's length, which only an adaptive step makes up for.
    rate = problem.rate * (5 if problem.optimizer.adaptive else 5 / length)
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": int(np.clip(N_UPDATES // math.ceil(n_rows / batch_size), 10, 100)),
        "n_gibbs_steps": 1,
        "weight_decay": 4 / n_rows,
    }


def ratings(problem: Problem) -> dict[str, Any]:
    """For `RBMRecommender`."""
    data, n_rows = cast(Data, problem.data), problem.n_rows
    entries = np.diff(data.states(data.rows.indices).indptr) @ data.rows.counts
    # A step touches every item, so a batch should have as many ratings as that.
    enough = min(n_rows * data.width // max(int(entries), 1), n_rows // 8)
    batch_size = problem.given.get("batch_size", max(enough, n_rows // 100, 32))
    return {
        "batch_size": batch_size,
        "learning_rate": problem.rate * 10,
        "n_iter": int(np.clip(400 // math.ceil(n_rows / batch_size), 8, 50)),
        "n_gibbs_steps": 1,
        "weight_decay": 5 / n_rows,
    }
