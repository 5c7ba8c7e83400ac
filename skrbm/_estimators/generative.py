"""The methods of an estimator that is one model of the distribution of its rows."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, DensityMixin
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, float_like
from skrbm._columns.novelty import warn_of_codes
from skrbm._estimators.base import on_a_draft, on_a_snapshot
from skrbm._estimators.checks import (
    check_count,
    check_samples,
    check_temperature,
)
from skrbm._estimators.fitting import begin, fit_model
from skrbm._estimators.partition import Normalizable
from skrbm._estimators.training_rows import read_data
from skrbm._inference import posterior, sampling
from skrbm._inference.path import Path
from skrbm._models.temperature import at_temperature
from skrbm._random import RandomStateLike


class Generative(ClassNamePrefixFeaturesOutMixin, DensityMixin, Normalizable):
    """Base class of the densities, and of the deep Boltzmann machine."""

    @on_a_draft
    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Go on training with one pass over X, cut into batches.

        After :meth:`fit`, it keeps the shares of any far-apart modes. For that it takes
        a fifth of an automatic rate, as ``history_`` shows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Any number of training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            As in :meth:`fit`, and on one scale for all the calls: a chunk of lighter
            rows than those before it counts for less.
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The updated model.
        """
        return self._fit(X, sample_weight, streaming=True)

    def _fit(self, X: Any, sample_weight: Any, streaming: bool = False) -> Self:
        resuming = begin(self, streaming)
        data = read_data(self, X, sample_weight, resuming, streaming)
        fit_model(self, data, resuming, streaming)
        return self

    @on_a_snapshot
    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int | str = "auto",
        temperature: float = 1.0,
        random_state: RandomStateLike = None,
    ) -> Any:
        """Draw rows from the model.

        Chains are annealed from the known modes to the model and resampled by
        their importance weights, which puts the modes in the right proportions.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        n_steps : int or "auto", default="auto"
            The number of annealing steps. "auto" is from 400 to 1,000, by trial runs.
        temperature : float, default=1.0
            From 0.001 to 1,000. Rows and their hidden states are drawn from
            ``exp(-energy / temperature)``, so under 1 they are more typical and less
            varied. With no hidden units, or Gaussian ones, that is ``p(v) ** (1 /
            temperature)``.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        X : array-like of shape (n_samples, n_features)
            The rows.

        References
        ----------
        R. Neal (2001). Annealed importance sampling. Statistics and Computing 11(2).
        """
        check_is_fitted(self)
        stream = self._stream(random_state)
        model, gains = at_temperature(
            self._model(self._working_like()), check_temperature(temperature)
        )
        v = sampling.sample(
            Path(model),
            check_samples(n_samples, self._codec.n_units, self._working_like()),
            check_count(n_steps, "n_steps", sampling.AUTO_STEPS),
            stream,
            self.verbose,
        )
        return self._codec.output(v / gains, self._fitted_like(), stream)

    @on_a_snapshot
    def impute(self, X: Any) -> Any:
        """Fill each missing value with its conditional mean, or likeliest category.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with missing values.

        Returns
        -------
        X_filled : array-like of shape (n_samples, n_features)
            The rows, with the observed cells untouched.
        """
        values = self._values(X, "impute")
        if self._codec.has_bins:
            warn_of_codes(self._codec)
        return self._codec.fill(X, values, self._means(values), float_like(values))

    def _means(self, values: Array) -> Array:
        numbers = self._codec.numbers
        return self._map(values, lambda model, v: numbers(posterior.means(model, v)[0]))
