"""The methods of a generative model whose free energy can be computed."""

from typing import Any

from skrbm._arrays import Array, as_like, float_like, namespace
from skrbm._dask import lazy_on_dask
from skrbm._estimators.base import on_a_snapshot
from skrbm._estimators.checks import (
    check_count,
    mean_score,
)
from skrbm._estimators.generative import Generative
from skrbm._inference import posterior
from skrbm._models.base import Model
from skrbm._random import RandomStateLike, Stream

#: Clamped Gibbs steps that draw a row's missing values by default.
CONDITIONAL_STEPS = 100


class Density(Generative):
    """Base class of the density RBMs and of the general Boltzmann machine."""

    #: A model from a format without this parameter has every weight.
    connectivity: Any = None

    @on_a_snapshot
    @lazy_on_dask
    def transform(self, X: Any) -> Array:
        """Compute the hidden units' expected states, E[h | v].

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``. Missing values are summed out.

        Returns
        -------
        H : array of shape (n_samples, n_components)
            The features.
        """
        return self._map(self._values(X, "transform"), self._features)

    def _features(self, model: Model, v: Array) -> Array:
        # They are the model's last units, in a layer of their own or not.
        means = posterior.means(model, v)[1]
        return means[:, means.shape[1] - self._n_features_out :]

    @on_a_snapshot
    def gibbs(
        self, v: Any, *, n_steps: int = 1, random_state: RandomStateLike = None
    ) -> Any:
        """Run a Gibbs chain from each row.

        Parameters
        ----------
        v : array-like of shape (n_samples, n_features)
            The rows to start from. Missing values are drawn first.
        n_steps : int, default=1
            How many times to redraw every unit: in an RBM, a layer at a time.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        v_new : array-like of shape (n_samples, n_features)
            The rows where the chains end.
        """
        values = self._values(v, "gibbs")
        n_steps, stream = check_count(n_steps, "n_steps"), self._stream(random_state)

        def run(model: Model, states: Array) -> Array:
            states = posterior.sample(model, states, CONDITIONAL_STEPS, stream)
            return self._codec.numbers(model.gibbs(states, n_steps, stream), stream)

        numbers = self._map(values, run, self._working_like())
        return self._gibbs_output(numbers, float_like(values))

    def _gibbs_output(self, numbers: Array, like: Array) -> Any:
        return self._codec.table(numbers, like)

    @on_a_snapshot
    def energy(self, X: Any, H: Any) -> Array:
        """Compute the energy E(v, h) of pairs of a row and a hidden state.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. Missing values are summed out.
        H : array-like of shape (n_samples, n_components)
            One hidden state for each row.

        Returns
        -------
        energy : array of shape (n_samples,)
            In nats: ``p(v, h) = exp(-energy) / Z``.
        """
        values = self._values(X, "energy")
        H = as_like(self._hidden_states(H, "energy"), float_like(values))
        if H.shape[0] != values.shape[0]:
            raise ValueError(
                f"X has {values.shape[0]} rows and H has {H.shape[0]}. Pass one hidden "
                "state for each row."
            )
        return self._energy(values, H) - self._codec.log_density_shift(values, H)

    @on_a_snapshot
    @lazy_on_dask
    def free_energy(self, X: Any) -> Array:
        """Compute the free energy F(v), with the hidden units summed out.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. Missing values are summed out.

        Returns
        -------
        free_energy : array of shape (n_samples,)
            In nats: ``p(v) = exp(-free_energy) / Z``.
            It is an estimate where the sum over missing values is too large.
        """
        values = self._values(X, "free_energy")
        energies = self._map(values, posterior.free_energy)
        return energies - self._codec.log_density_shift(values, energies)

    @on_a_snapshot
    @lazy_on_dask
    def log_likelihood(self, X: Any, *, log_partition: Any = None) -> Array:
        """Compute each row's normalised log-likelihood.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. An incomplete row gets the likelihood of what was observed.
        log_partition : result of :meth:`log_partition`, default=None
            The log Z to use. None is that of ``log_partition()``, computed once.

        Returns
        -------
        log_likelihood : array of shape (n_samples,)
            In nats. It is an estimate where the sum over missing values is too large.
        """
        return self._log_likelihood(self._values(X, "log_likelihood"), log_partition)

    def _log_likelihood(self, values: Array, log_partition: Any) -> Array:
        log_z = self._log_z(log_partition)

        def normalized(model: Model, v: Array) -> Array:
            # A row with nothing observed has probability 1, whatever the error in Z.
            xp, score = namespace(v), -posterior.free_energy(model, v) - log_z
            return xp.where(xp.all(xp.isnan(v), axis=1), xp.zeros_like(score), score)

        scores = self._map(values, normalized)
        return scores + self._codec.log_density_shift(values, scores)

    def score_samples(self, X: Any) -> Array:
        """Compute each row's log-likelihood, as :meth:`log_likelihood` does.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        log_likelihood : array of shape (n_samples,)
            In nats.
        """
        return self.log_likelihood(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean log-likelihood, so that a search needs no labels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the mean.

        Returns
        -------
        score : float
            In nats a row; higher is better.
        """
        return mean_score(self.log_likelihood(X), sample_weight)

    @on_a_snapshot
    def sample_conditional(
        self,
        X: Any,
        *,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> Any:
        """Fill each row's missing values with a draw, given its observed cells.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with missing values.
        n_steps : int or "auto", default="auto"
            The number of Gibbs steps with the observed cells clamped, from a mode
            that is drawn by its probability. A draw that can be exact takes none.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new draws.

        Returns
        -------
        X_filled : array-like of shape (n_samples, n_features)
            The rows, with the observed cells untouched.
        """
        values = self._values(X, "sample_conditional")
        n_steps = check_count(n_steps, "n_steps", CONDITIONAL_STEPS)
        stream = self._stream(random_state)
        drawn = self._draws(values, stream, n_steps)
        return self._codec.fill(X, values, drawn, float_like(values))

    def _draws(
        self, values: Array, stream: Stream, n_steps: int = CONDITIONAL_STEPS
    ) -> Array:
        def draw(model: Model, v: Array) -> Array:
            v = posterior.sample(model, v, n_steps, stream)
            return self._codec.numbers(v, stream)

        return self._map(values, draw, self._working_like())
