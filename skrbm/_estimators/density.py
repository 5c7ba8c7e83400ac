"""The methods of an RBM that models the distribution of its rows."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, as_like, namespace, to_numpy
from skrbm._dask import is_dask, lazy_on_dask
from skrbm._estimators.base import check_count, float_like
from skrbm._estimators.density_base import BaseDensityRBM
from skrbm._likelihood import gaps
from skrbm._likelihood.pseudo import pseudo_log_likelihood
from skrbm._machine import Machine
from skrbm._random import RandomStateLike
from skrbm._sampling import annealed
from skrbm._sampling.gibbs import gibbs

#: Clamped Gibbs steps that draw a row's gaps by default.
CONDITIONAL_STEPS = 100


class DensityRBM(DensityMixin, BaseDensityRBM):
    """Base class of the four density RBMs."""

    def inverse_transform(self, X: Any) -> Any:
        """Compute the rows that hidden states stand for.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Hidden states, or their means from :meth:`transform`.

        Returns
        -------
        X_original : array-like of shape (n_samples, n_features)
            E[v | h], with the likeliest category in a category column.
        """
        H = self._hidden_states(X, "inverse_transform")
        return self._encoding().output(self._machine(H).mean_visible(H), H)

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> Any:
        """Draw rows from the model.

        Chains are annealed from independent columns to the model and resampled by
        their importance weights, which puts the modes in the right proportions.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        n_steps : int or "auto", default="auto"
            The number of annealing steps.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        X : array-like of shape (n_samples, n_features)
            The rows.
        """
        check_is_fitted(self)
        v = annealed.sample(
            self._path(),
            check_count(n_samples, "n_samples"),
            check_count(n_steps, "n_steps", annealed.DEFAULT_STEPS),
            self._stream(random_state),
            self.verbose,
        )
        return self._encoding().output(v, self.components_)

    def gibbs(
        self, v: Any, *, n_steps: int = 1, random_state: RandomStateLike = None
    ) -> Any:
        """Run a block Gibbs chain from each row.

        Parameters
        ----------
        v : array-like of shape (n_samples, n_features)
            The rows to start from. Gaps are drawn first.
        n_steps : int, default=1
            How many times to draw the hidden and then the visible layer.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        v_new : array-like of shape (n_samples, n_features)
            The rows where the chains end.
        """
        values = self._values(v, "gibbs")
        n_steps, stream = check_count(n_steps, "n_steps"), self._stream(random_state)

        def run(machine: Machine, states: Array) -> Array:
            states = gaps.sample_gaps(
                machine, states, CONDITIONAL_STEPS, stream, self._data_means()
            )
            return gibbs(machine, states, n_steps, stream)

        states = self._map(values, run, self._working_like())
        return self._gibbs_output(states, float_like(values))

    def energy(self, X: Any, H: Any) -> Array:
        """Compute the energy E(v, h) of pairs of a row and a hidden state.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. Gaps are summed out exactly.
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
        xp, machine = namespace(H), self._machine(H)
        v = self._states(values, H)(np.arange(H.shape[0]))
        field = machine.visible_field(H)
        terms = xp.where(
            xp.isnan(v),
            -machine.visible.log_normalizer(field),
            machine.visible.energy(v) - v * field,
        )
        own = machine.hidden.total_energy(H) - H @ machine.hidden_bias
        return (
            own + xp.sum(terms, axis=1) - self._encoding().log_density_shift(values, H)
        )

    @lazy_on_dask
    def free_energy(self, X: Any) -> Array:
        """Compute the free energy F(v), with the hidden units summed out.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. Gaps are summed out.

        Returns
        -------
        free_energy : array of shape (n_samples,)
            In nats: ``p(v) = exp(-free_energy) / Z``.
        """
        values = self._values(X, "free_energy")
        energies = self._map(
            values, partial(gaps.free_energy, start=self._data_means())
        )
        return energies - self._encoding().log_density_shift(values, energies)

    @lazy_on_dask
    def log_likelihood(self, X: Any, *, log_partition: Any = None) -> Array:
        """Compute each row's normalised log-likelihood.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. A row with gaps gets the likelihood of what was observed.
        log_partition : result of :meth:`log_partition`, default=None
            The log Z to use. None is that of ``log_partition()``, computed once.

        Returns
        -------
        log_likelihood : array of shape (n_samples,)
            In nats.
        """
        values = self._values(X, "log_likelihood")
        log_z = self._log_z(log_partition)

        def normalized(machine: Machine, v: Array) -> Array:
            # A row of gaps has probability 1, whatever the error in log Z.
            xp = namespace(v)
            score = -gaps.free_energy(machine, v, self._data_means()) - log_z
            return xp.where(xp.all(xp.isnan(v), axis=1), xp.zeros_like(score), score)

        scores = self._map(values, normalized)
        return scores + self._encoding().log_density_shift(values, scores)

    @lazy_on_dask
    def pseudo_log_likelihood(self, X: Any) -> Array:
        """Compute the sum over columns of log p(the cell | the rest of its row).

        It is exact and needs no log Z, but is blind to the weights of far-apart
        modes, so compare models by :meth:`log_likelihood`. Columns must be discrete.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. Gaps add no term, and stand at their conditional means.

        Returns
        -------
        pseudo_log_likelihood : array of shape (n_samples,)
            In nats.
        """
        values = self._values(X, "pseudo_log_likelihood")
        scores = self._map(
            values, partial(_pseudo_log_likelihood, start=self._data_means())
        )
        return scores + self._encoding().log_density_shift(values, scores)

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

    def score(self, X: Any, y: Any = None) -> float:
        """Compute the mean log-likelihood, so that a search needs no labels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        score : float
            In nats a row; higher is better.
        """
        scores = self.log_likelihood(X)
        return float((scores if is_dask(X) else to_numpy(scores)).mean(dtype=float))

    def impute(self, X: Any) -> Any:
        """Fill each gap with its conditional mean, or its likeliest category.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with gaps.

        Returns
        -------
        X_filled : array-like of shape (n_samples, n_features)
            The rows, with the observed cells untouched.
        """
        values = self._values(X, "impute")
        means = self._map(values, lambda machine, v: self._posterior(machine, v)[0])
        return self._encoding().fill(X, values, means, means)

    def sample_conditional(
        self,
        X: Any,
        *,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> Any:
        """Fill each row's gaps with a draw, given its observed cells.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with gaps.
        n_steps : int or "auto", default="auto"
            The number of Gibbs steps with the observed cells clamped.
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
        drawn = self._map(
            values,
            partial(
                gaps.sample_gaps,
                n_steps=n_steps,
                stream=stream,
                start=self._data_means(),
            ),
            self._working_like(),
        )
        return self._encoding().fill(X, values, drawn, float_like(values))

    def _gibbs_output(self, states: Array, like: Array) -> Any:
        return self._encoding().output(states, like)


def _pseudo_log_likelihood(machine: Machine, v: Array, start: Array) -> Array:
    if not machine.visible.cardinalities().all():
        raise ValueError(
            "The pseudo-likelihood needs discrete columns, and this model has real "
            "ones. Use log_likelihood."
        )
    xp = namespace(v)
    missing = xp.isnan(v)
    if not xp.any(missing):
        return pseudo_log_likelihood(machine, v)
    means = gaps.posterior_means(machine, v, start)[0]
    return pseudo_log_likelihood(machine, means, ~missing)
