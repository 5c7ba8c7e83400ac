"""The ridges under which a `Normal` best fills the cells of held-out rows."""

from typing import NamedTuple

import numpy as np

from skrbm._inference.normal import Normal
from skrbm._rows import Rows

#: The ridges that are tried in turn, as multiples of the units over the rows.
RIDGES = 4.0 ** np.arange(1, -11, -1)
#: The least ridge. Where columns are exactly collinear, EM's rounding errors are the
#: machine's precision over the ridge, and must stay far under the ridge itself.
MIN_RIDGE = 1e-6
#: The further ridges that are then tried on the units that bend a line.
BEND_RIDGES = 0.1, 100.0
#: The rounds of EM for each ridge, which go on from the last one's. A sparse column
#: moves slowly, and gets up to the second number.
MIN_ROUNDS, MAX_ROUNDS = 2, 8
#: The further trials of the best ridge, in which the columns' noise settles.
N_SETTLING_TRIALS = 2
#: The least noise that a column is taken to have, so the covariance stays invertible.
MIN_NOISE = 1e-3
#: Down to about this mean squared error, halving it counts the same in every column.
SMALL_ERROR = 0.03
#: The search ends once three smaller ridges have gained under this share.
MIN_GAIN = 1e-3
#: A wary search takes a bend only if it gains this many standard errors.
MIN_EVIDENCE = 2.5


class Trial(NamedTuple):
    normal: Normal
    ridges: np.ndarray
    #: The weighted squares of the held-out errors, by row and unit.
    losses: np.ndarray


class RidgeSearch(NamedTuple):
    """The `states` of training `rows`, and trials with `weights` on hidden cells."""

    rows: Rows
    states: np.ndarray
    given: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    def best(self, normal: Normal, numbers: list[slice], is_wary: bool) -> Trial:
        """Each of the `numbers` has its score's unit first, and then its bends."""
        is_bend, tried = np.zeros(len(normal.mean)), list[Trial]()
        for own in numbers:
            is_bend[own][1:] = 1
        ratio, losses = len(is_bend) / len(self.rows), list[float]()
        last = Trial(normal, np.zeros(len(is_bend)), np.zeros(0))
        for ridge in RIDGES * ratio:
            last = self._trial(last.normal, ridge * _noise(last, numbers))
            tried.append(last)
            losses.append(self._loss(last))
            if len(losses) > 3 and min(losses[-3:]) >= losses[-4] - MIN_GAIN:
                break
        best = tried[k := int(np.argmin(losses))]
        ridge = min(RIDGES[k], ratio if is_wary else np.inf) * ratio
        for _ in range(N_SETTLING_TRIALS):
            best = self._trial(best.normal, ridge * _noise(best, numbers))
        # Each has as many rounds as the others, so that only its ridge counts.
        tried = [
            self._trial(best.normal, best.ridges + bend * is_bend)
            for bend in (0, *BEND_RIDGES)
        ]
        best = tried.pop()
        for other in reversed(tried):
            gains = (best.losses - other.losses) @ (1 / self._errors(best))
            if gains.sum() > is_wary * MIN_EVIDENCE * np.linalg.norm(gains):
                best = other
        return best

    def _errors(self, trial: Trial) -> np.ndarray:
        totals = self.weights.sum(axis=0) + 1e-30
        return trial.losses.sum(axis=0) / totals + SMALL_ERROR

    def _loss(self, trial: Trial) -> float:
        weights = np.sqrt(self.weights.sum(axis=0))
        return weights @ np.log(self._errors(trial)) / (weights.sum() + 1e-30)

    def _trial(self, normal: Normal, ridges: np.ndarray) -> Trial:
        ridges = np.maximum(ridges, MIN_RIDGE)
        shares = self.rows.weights / self.rows.weights.sum()
        least = np.min(shares @ ~np.isnan(self.states), initial=1)
        for _ in range(round(MIN_ROUNDS / max(least, MIN_ROUNDS / MAX_ROUNDS))):
            normal = normal.improved(self.states, shares, ridges)
        errors = np.nan_to_num(normal.means(self.given) - self.truth)
        return Trial(normal, ridges, self.weights * errors**2)


def _noise(trial: Trial, numbers: list[slice]) -> np.ndarray:
    """For a number's score, the variance that the other columns leave; else 1.

    A ridge in proportion to it spares a close line amid columns of noise.
    """
    result = np.ones(len(trial.ridges))
    for own in numbers:
        variance = np.linalg.inv(trial.normal.precision[own, own])[0, 0]
        result[own.start] = np.clip(variance - trial.ridges[own.start], MIN_NOISE, 1)
    return result
