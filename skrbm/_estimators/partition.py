"""The method ``log_partition`` of the estimators that are one model."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, float_like, padded
from skrbm._compat import StrOptions, validate_params
from skrbm._estimators.base import Estimator, fingerprint, on_a_snapshot
from skrbm._estimators.parameters import AUTO, COUNT
from skrbm._inference import ais, enumeration, posterior
from skrbm._inference.ais import LogPartition
from skrbm._inference.known_states import known_states
from skrbm._inference.path import Path
from skrbm._models.base import Model
from skrbm._random import RandomStateLike, Stream, draw_seed
from skrbm._training.memory import refuse

#: The most rows of X that are looked at to find where reverse chains start.
MAX_START_ROWS = 4096
#: Clamped Gibbs steps that draw the missing values of such a row.
START_STEPS = 20
#: An estimate with a wider error bar, in nats, is too uncertain to pass in silence.
MAX_STDERR = 1.0


class Normalizable(Estimator):
    """Base class of the estimators that are one model, which has a log Z."""

    @on_a_snapshot
    @validate_params(
        {
            "method": [StrOptions({"auto", "exact", "ais", "reverse_ais"})],
            "n_steps": [COUNT, AUTO],
            "n_chains": [COUNT, AUTO],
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
            - ``"exact"`` sums over the smaller layer, if that has at most 2**25 states,
              or over a ``BoltzmannMachine`` of at most 30 units in all.
            - ``"ais"`` anneals from the model's known modes to the model. It tends to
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
            for a large model, and up to some thousands for a small one, of which a few
            hundred run back unless ``method="reverse_ais"``.
        X : array-like of shape (n_samples, n_features), default=None
            Rows for reverse chains to start from. None uses the states that the model
            keeps in the modes of its training data.
        random_state : int, RandomState, Generator or None, default=None
            None uses a seed fixed by ``fit``, so that every call agrees.

        Returns
        -------
        result : :class:`~skrbm.diagnostics.LogPartition`
            Its ``value`` and ``stderr`` are in nats, and ``method`` gave them. If a
            layer is discrete, the value is never under the sum over all the states
            that were met. Fewer than 8 chains have an infinite ``stderr``.

        Warns
        -----
        ConvergenceWarning
            If ``method="auto"`` and the two directions disagree, or are very uncertain.

        References
        ----------
        R. Neal (2001). Annealed importance sampling. Statistics and Computing 11(2).

        Y. Burda, R. Grosse and R. Salakhutdinov (2015). Accurate and conservative
        estimates of MRF log-likelihood using reverse annealing. AISTATS. The way that
        the two directions are combined is skrbm's own.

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
        model = self._model(float_like(self._fitted_like(), "float64"))
        if method == "exact" or (method == "auto" and enumeration.is_cheap(model)):
            return LogPartition(enumeration.exact_log_partition(model), 0.0, "exact")

        model = self._model(self._working_like())
        stream = Stream(self._seed if random_state is None else draw_seed(random_state))
        chains, steps = (None if n == "auto" else int(n) for n in (n_chains, n_steps))
        width, like = sum(layer.size for layer in model.layers), model.visible.bias
        work = f"Annealing with n_chains={n_chains} and n_steps={n_steps}"
        refuse((chains or 0) * width + (steps or 0), like, work, "Lower them")
        path, data = Path(model), self._reverse_starts(model, values, stream.spawn())
        if method == "ais" and steps is not None:
            return ais.one_way(path, data, chains, steps, stream, self.verbose)
        is_check = method != "reverse_ais" and chains is None
        low, high = ais.both_ways(
            path, data, chains, steps, stream, self.verbose, is_check
        )
        if method == "auto" and (ais.disagree(low, high) or low.stderr > MAX_STDERR):
            return _pessimistic(low, high, ais.plan(model, chains, steps)[-1][1])
        return high if method == "reverse_ais" else low

    def _reverse_starts(self, model: Model, values: Array, stream: Stream) -> Array:
        """Complete visible states where the data is: of `values`, or the kept ones."""
        if values is None:
            return model.run_chains(known_states(model), 1, stream)
        rows = stream.generator().permutation(values.shape[0])[:MAX_START_ROWS]
        v = padded(self._states(values, model.visible.bias)(rows), model.visible.size)
        return posterior.sample(
            model, model.visible.observe(v, stream), START_STEPS, stream
        )

    def _log_z(self, given: Any) -> float:
        """The `given` log Z, or else the default one, once for each set of arrays."""
        if given is None:
            key = tuple(map(fingerprint, self._model_arrays().values()))
            if key not in self._cache:
                self._cache[key] = self.log_partition()
            return self._cache[key].value
        if not isinstance(given, LogPartition):
            raise TypeError(
                f"log_partition is a {type(given).__name__}. Pass the whole result of "
                "model.log_partition(...), or None."
            )
        return given.value


def _pessimistic(low: LogPartition, high: LogPartition, n_steps: int) -> LogPartition:
    """Warn that two estimates disagree, and return the one that cannot flatter."""
    warnings.warn(
        f"log Z is uncertain: annealing gives {low.value:.2f} ± "
        f"{low.stderr:.2f} forward and {high.value:.2f} ± {high.stderr:.2f} in reverse."
        " The larger is used, so likelihoods may be too low. Raise n_steps: give "
        f"log_partition=model.log_partition(n_steps={10 * n_steps}) to the method that "
        "scores. If they stay apart, the model has modes that chains cannot reach.",
        ConvergenceWarning,
        stacklevel=4,
    )
    larger = max(low, high, key=lambda estimate: estimate.value)
    return replace(larger, stderr=max(larger.stderr, abs(high.value - low.value) / 2))
