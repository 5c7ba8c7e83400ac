"""The normalising constant of a fitted RBM."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, as_like, zeros
from skrbm._compat import Interval, StrOptions, validate_params
from skrbm._estimators.base import float_like
from skrbm._estimators.rbm import BaseRBM
from skrbm._likelihood import annealing, enumeration, gaps
from skrbm._likelihood.annealing import LogPartition
from skrbm._machine import Machine
from skrbm._random import RandomStateLike, Stream, draw_seed
from skrbm._training.measures import observe

#: "auto" sums exactly up to this cost, which takes a few seconds.
EXACT_COST = 2**29
#: The most rows of X that are looked at to find starting points.
MAX_START_ROWS = 4096
#: Clamped Gibbs steps that fill the gaps of a starting point.
GAP_STEPS = 20

_COUNT = [Interval(Integral, 1, None, closed="left"), StrOptions({"auto"})]


class NormalizedRBM(BaseRBM):
    """An RBM that can find its normalising constant."""

    @validate_params(
        {
            "method": [StrOptions({"auto", "exact", "ais", "reverse_ais"})],
            "n_steps": _COUNT,
            "n_chains": _COUNT,
            "random_state": ["random_state", np.random.Generator],
        },
        prefer_skip_nested_validation=True,
    )
    def log_partition(
        self,
        method: str = "auto",
        *,
        n_steps: int | str = "auto",
        n_chains: int | str = "auto",
        X: Any = None,
        random_state: RandomStateLike = None,
    ) -> LogPartition:
        """Compute log Z, the log of the constant that normalises the model.

        Parameters
        ----------
        method : {"auto", "exact", "ais", "reverse_ais"}, default="auto"
            - ``"exact"`` sums over the smaller layer, if that has at most 2**25 states.
            - ``"ais"`` anneals from independent columns to the model. It tends to
              fall short, which flatters the model's likelihood.
            - ``"reverse_ais"`` anneals back, from the model's own states and from
              data, and tends to overshoot.
            - ``"auto"`` is exact where that is cheap. Otherwise it anneals both ways
              and returns the forward estimate. If the two disagree it warns, and
              returns the larger, with an error bar that reaches the other.
        n_steps : int or "auto", default="auto"
            The number of annealing steps. "auto" lengthens the run until the two
            directions agree closely, or some seconds' work is spent.
        n_chains : int or "auto", default="auto"
            The number of forward chains. Half as many again run back. "auto" is 64
            for a large model, and up to some thousands for a small one.
        X : array-like of shape (n_samples, n_features), default=None
            Rows for reverse chains to start from. None uses the hidden states of 64
            training rows, which the model keeps.
        random_state : int, RandomState, Generator or None, default=None
            None uses a seed fixed by ``fit``, so that every call agrees.

        Returns
        -------
        result : :class:`~skrbm.diagnostics.LogPartition`
            Its ``value`` and ``stderr`` are in nats, and ``method`` gave them.

        Warns
        -----
        ConvergenceWarning
            If ``method="auto"`` and the two directions disagree.

        Examples
        --------
        >>> import numpy as np
        >>> from skrbm import BernoulliRBM
        >>> weights = np.random.default_rng(0).normal(size=(8, 12))
        >>> rbm = BernoulliRBM.from_parameters(weights, np.zeros(12), np.zeros(8))
        >>> exact, estimate = rbm.log_partition(), rbm.log_partition("ais")
        >>> exact.method, abs(estimate.value - exact.value) < 0.1
        ('exact', True)
        """
        check_is_fitted(self)
        values = None if X is None else self._values(X, "log_partition")
        machine = self._machine(float_like(self.components_, "float64"))
        is_cheap = enumeration.cost(machine) < EXACT_COST
        if method == "exact" or (method == "auto" and is_cheap):
            return LogPartition(enumeration.exact_log_partition(machine), 0.0, "exact")

        path = self._path()
        stream = Stream(self._seed if random_state is None else draw_seed(random_state))
        chains, steps = (None if n == "auto" else int(n) for n in (n_chains, n_steps))
        data_stream = stream.spawn()
        if method == "ais" and steps is not None:
            return annealing.one_way(path, chains, steps, stream, self.verbose)
        data = self._starts(path.machine, values, data_stream)
        low, high = annealing.both_ways(path, data, chains, steps, stream, self.verbose)
        if method == "auto" and annealing.disagree(low, high):
            return _pessimistic(
                low, high, annealing.plan(machine, chains, steps)[-1][1]
            )
        return high if method == "reverse_ais" else low

    def _starts(self, machine: Machine, values: Array | None, stream: Stream) -> Array:
        """Complete visible states where the data is: of `values`, or the landmarks."""
        like = machine.weights
        if values is None:
            return machine.sample_visible(as_like(self._landmarks, like), stream)
        rows = stream.generator().permutation(values.shape[0])[:MAX_START_ROWS]
        given = self._states(values, like)(rows)
        # Units past the columns of X, such as a label's, are more gaps.
        v = zeros((len(rows), machine.visible.size), like) + np.nan
        v[:, : given.shape[1]] = given
        return gaps.sample_gaps(machine, observe(machine, v, stream), GAP_STEPS, stream)

    def _log_z(self, given: Any) -> float:
        return self._cached_log_z(given, self._stored_parameters().values())


def _pessimistic(low: LogPartition, high: LogPartition, n_steps: int) -> LogPartition:
    """Warn that two estimates disagree, and return the one that cannot flatter."""
    warnings.warn(
        f"log Z is uncertain: annealing gives {low.value:.2f} ± "
        f"{low.stderr:.2f} forward and {high.value:.2f} ± {high.stderr:.2f} in reverse."
        " The larger is used, so likelihoods may be too low. Raise n_steps: give "
        f"log_partition=model.log_partition(n_steps={10 * n_steps}) to the method that "
        "scores. If the gap stays, the model has modes that chains cannot reach.",
        ConvergenceWarning,
        stacklevel=4,
    )
    larger = max(low, high, key=lambda estimate: estimate.value)
    return replace(larger, stderr=max(larger.stderr, abs(high.value - low.value) / 2))
