"""What is measured after each epoch, and when to stop."""

import math
import time
import warnings
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skrbm._arrays import Array, copy_arrays, namespace
from skrbm._progress import print_line
from skrbm._training.settings import Settings

#: One list a measure, with an entry an epoch.
History = dict[str, list[Any]]

#: No sound model has a parameter this large, and products of such overflow float32.
_DIVERGED = 1e12
_ERROR = "reconstruction_error"
#: A validation score is not clearly worse than the best unless it is lower by this many
#: of its median changes from epoch to epoch.
_JITTERS = 5
#: A predictor's log loss is clearly worse than the best if it is higher by this share.
_MAX_NOISE_SHARE = 0.25


def joined(first: History, second: History) -> History:
    """One history after the other, with NaN for the epochs that lack a measure."""

    def entries(history: History, name: str, example: Any) -> list[Any]:
        if name in history:
            return history[name]
        n_epochs = len(next(iter(history.values()), []))
        return np.full((n_epochs, *np.shape(example)), np.nan).tolist()

    return {
        name: entries(first, name, values[0]) + entries(second, name, values[0])
        for name, values in (first | second).items()
    }


def overflowed(parameters: dict[str, Array]) -> str | None:
    """The name of a parameter that has blown up, if any has."""
    for name, x in parameters.items():
        if not namespace(x).all(namespace(x).abs(x) < _DIVERGED):
            return name
    return None


class Watcher:
    """Is told of each epoch. This one does nothing."""

    #: Whether it has ended the training.
    has_stopped = False

    def begin_epoch(self) -> None:
        pass

    def end_epoch(self, parameters: dict[str, Array], history: History) -> bool:
        """Return whether training should stop."""
        return False


class Monitor:
    """Keeps the history and, under early stopping, the best parameters so far."""

    def __init__(
        self, name: str, settings: Settings, first_error: float | None, verbose: int = 0
    ) -> None:
        self.name = name
        self.settings = settings
        self._first_error = first_error
        self.verbose = verbose
        self.history: History = {}
        self.n_epochs = self.best_epoch = 0
        self.best_parameters: dict[str, Array] | None = None
        self._epochs_without_gain = 0
        #: The validation score at its last real gain.
        self._level = -math.inf
        self._scores: list[float] = []
        self._clock = time.perf_counter()

    def has_diverged(self, entries: dict[str, Any]) -> bool:
        """Whether an epoch's rows are fitted far worse than they once were."""
        if _ERROR not in entries or self._first_error is None:
            return not math.isfinite(entries.get("validation_score", 0))
        least = min([self._first_error, *self.history.get(_ERROR, [])])
        return not entries[_ERROR] <= 2 * least + self._first_error / 4

    def warn_if_failed(self) -> None:
        """Say so if the fit has ended far worse than an untrained model."""
        errors, first = self.history.get(_ERROR), self._first_error
        if errors and first and not self.best_parameters and errors[-1] > 2 * first:
            warnings.warn(
                f"Training diverged: the reconstruction error is {errors[-1]:.3g}, "
                f"against {first:.3g} untrained, at a learning rate of "
                f"{self.settings.learning_rate:g}. Lower learning_rate.",
                ConvergenceWarning,
                stacklevel=2,
            )

    def _bar(self, scores: list[float]) -> float:
        """Under this, an epoch is clearly worse than those that had these `scores`."""
        noise, slack = self.settings.noise, self.settings.slack
        if self.settings.n_members == 1:
            return max(scores)  # No other member averages out what it learns by heart.
        if self.settings.n_members:  # A small loss has little noise.
            noise = min(noise, _MAX_NOISE_SHARE * abs(max(scores)))
        if not slack or len(scores) < 2:
            return max(scores) - noise
        # A short annealing run that misses a mode flatters one epoch, but seldom two.
        best = max(map(min, pairwise(scores)))
        jitter = float(np.median(np.abs(np.diff(scores))))
        return best - noise - max(slack * (best - scores[0]), _JITTERS * jitter)

    def record(self, parameters: dict[str, Array], entries: dict[str, Any]) -> bool:
        """Note the end of an epoch, and return whether training should stop."""
        for name, value in entries.items():
            self.history.setdefault(name, []).append(value)
        self.n_epochs += 1
        if self.verbose:
            self._print(*next(iter(entries.items())))
        return self.judge(parameters, entries)

    def judge(self, parameters: dict[str, Array], entries: dict[str, Any]) -> bool:
        """Keep the `parameters` if they are the best, and return whether to stop."""
        # Under an L1 penalty, weights come near zero only as the rate falls.
        if not self.settings.early_stopping or self.settings.l1_penalty:
            return False

        (scores := self._scores).append(score := entries["validation_score"])
        best = self._bar(scores[:-1]) if len(scores) > 1 else -math.inf
        gained = score > best + self.settings.tol
        if self.settings.n_members:
            # Its budget is generous, so only a real gain may prolong its training.
            gained = score > self._level + max(
                self.settings.tol, self.settings.noise / 4
            )
            self._level = score if gained else self._level
        self._epochs_without_gain = 0 if gained else self._epochs_without_gain + 1
        if score > best:
            self.best_parameters = copy_arrays(parameters)
            self.best_epoch = self.n_epochs
        return self._epochs_without_gain >= self.settings.n_iter_no_change

    def refuse_overflow(self, parameters: dict[str, Array]) -> None:
        if name := overflowed(parameters):
            raise ValueError(
                f"Training diverged in epoch {self.n_epochs + 1}: {name!r} blew up at "
                f"a learning rate of {self.settings.learning_rate:g}. Lower "
                'learning_rate, or leave it at "auto".'
            )

    def _print(self, measure: str, value: float) -> None:
        start, self._clock = self._clock, time.perf_counter()
        print_line(
            f"[{self.name}] Iteration {self.n_epochs}, {measure.replace('_', '-')} = "
            f"{value:.2f}, time = {self._clock - start:.2f}s"
        )
