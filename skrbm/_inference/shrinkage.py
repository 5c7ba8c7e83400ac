"""The ridges under which a `Normal` best fills the cells of held-out rows."""

from typing import NamedTuple

import numpy as np

from skrbm._inference.normal import Normal
from skrbm._rows import Rows

#: The ridges that are tried in turn, as multiples of the units over the rows.
RIDGES = 4.0 ** np.arange(1, -11, -1)
#: The further ridges that are then tried on the units that bend a line.
BEND_RIDGES = 0.1, 100.0
#: The rounds of EM for each ridge, which go on from the last one's.
N_ROUNDS = 2
#: The search ends once two smaller ridges have gained under this share.
MIN_GAIN = 1e-3
#: The best ridge is multiplied by this, since the trials have fewer rows and more gaps.
FINAL_FACTOR = 0.5
#: A wary search takes a bend only if it gains this many standard errors.
MIN_EVIDENCE = 2.5


class Trial(NamedTuple):
    normal: Normal
    ridges: np.ndarray
    #: Each held-out row's weighted squared error.
    losses: np.ndarray


class RidgeSearch(NamedTuple):
    """The `states` of training `rows`, and trials with `weights` on hidden cells."""

    states: np.ndarray
    rows: Rows
    given: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    def best(self, normal: Normal, is_bend: np.ndarray, is_wary: bool) -> Trial:
        ratio, tried = len(is_bend) / len(self.rows), list[Trial]()
        for ridge in RIDGES * ratio:
            start = tried[-1].normal if tried else normal
            tried.append(self._trial(start, np.full(len(is_bend), ridge)))
            if len(tried) > 2 and _loss(tried[-1]) >= (1 - MIN_GAIN) * _loss(tried[-3]):
                break
        best = min(tried, key=_loss)
        ridges = best.ridges.clip(max=ratio**2 if is_wary else np.inf)
        # Each has as many rounds as the others, so that only its ridge counts.
        tried = [
            self._trial(best.normal, ridges + bend * is_bend)
            for bend in (0, *BEND_RIDGES)
        ]
        best = tried.pop()
        for other in reversed(tried):
            gains = best.losses - other.losses
            if gains.sum() > is_wary * MIN_EVIDENCE * np.linalg.norm(gains):
                best = other
        return best._replace(ridges=FINAL_FACTOR * best.ridges)

    def _trial(self, normal: Normal, ridges: np.ndarray) -> Trial:
        shares = self.rows.weights / self.rows.weights.sum()
        for _ in range(N_ROUNDS):
            normal = normal.improved(self.states, shares, ridges)
        errors = np.nan_to_num(normal.means(self.given) - self.truth)
        return Trial(normal, ridges, np.vecdot(self.weights, errors**2))


def _loss(trial: Trial) -> float:
    return trial.losses.sum()
