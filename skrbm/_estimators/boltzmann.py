"""The general Boltzmann machine."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skrbm._estimators.base import check_count
from skrbm._estimators.boltzmann_base import BaseBoltzmannMachine
from skrbm._estimators.docstrings import shared_docstring
from skrbm._likelihood import annealing
from skrbm._likelihood import network as sums
from skrbm._likelihood.annealing import LogPartition
from skrbm._network import Network
from skrbm._random import RandomStateLike, Stream
from skrbm._sampling import annealed
from skrbm._sampling.single_site import NetworkPath, clamped_run, free_run

#: Sweeps that draw a row's gaps and hidden units by default.
CONDITIONAL_SWEEPS = 100


@shared_docstring
class BoltzmannMachine(BaseBoltzmannMachine):
    """Boltzmann machine for bits, with connections inside each layer too.

    With no hidden units it is an Ising model, or stochastic Hopfield network. A row's
    hidden units and gaps are summed out exactly if there are at most 20 of them
    together, and otherwise by mean field. It runs on NumPy only.

    Parameters
    ----------
    n_components : int, default=16
        The number of hidden units, which may be 0.
    algorithm : {"auto", "exact", "pcd"}, default="auto"
        ``"exact"`` sums over every state, for at most 20 units in all. ``"pcd"``
        samples one unit at a time, with the data clamped and in persistent free
        chains. ``"auto"`` is exact for at most 12 units.
    n_gibbs_steps : int or "auto", default="auto"
        The number of sweeps an update. Clamped chains take at least 5.
    optimizer : {"sgd", "adam", "auto"} or optimizer instance, default="adam"
        How a gradient becomes a step; see :mod:`skrbm.optimizers`.
        "auto" is the default of the class that is trained.
    early_stopping : bool or "auto", default=False
        Whether to hold rows out, stop when their likelihood no longer improves, and
        keep the best epoch. ``"auto"`` is as in :class:`BernoulliRBM`.
    {parameters}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights between the layers.
    visible_couplings_ : ndarray of shape (n_features, n_features)
        The weights between visible units: symmetric, with a zero diagonal.
    hidden_couplings_ : ndarray of shape (n_components, n_components)
        The same for the hidden units.
    intercept_visible_ : ndarray of shape (n_features,)
        The biases of the visible units.
    intercept_hidden_ : ndarray of shape (n_components,)
        The biases of the hidden units.
    algorithm_ : str
        The algorithm that was used.
    history_ : dict of lists
        An entry an epoch of ``"learning_rate"``, ``"moment_error"`` (the root mean
        square gradient) and, under early stopping, ``"validation_score"``.
    n_iter_, learning_rate_, batch_size_, n_gibbs_steps_, weight_decay_ : number
        The settings that the last fit used.
    random_state_ : RandomState
        The source of seeds for the methods that draw when they are given none.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they were all strings.

    Examples
    --------
    >>> from skrbm import BoltzmannMachine
    >>> patterns = [[1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 1, 0, 1]]
    >>> hopfield = BoltzmannMachine(0, random_state=0).fit(patterns)
    >>> hopfield.recall([[1, 0, 1, 1, 0, 0, 0, 0]])
    array([[1., 1., 1., 1., 0., 0., 0., 0.]])
    """

    def transform(self, X: Any) -> np.ndarray:
        """Compute the hidden units' expected states, E[h | v].

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. Gaps are summed out.

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
            The features.
        """
        return self._map(X, lambda *given: self._mean(*given)[:, self.n_features_in_ :])

    def impute(self, X: Any) -> np.ndarray:
        """Fill each gap with its probability of being 1, given the rest of its row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with gaps.

        Returns
        -------
        X_filled : ndarray of shape (n_samples, n_features)
            The rows, complete.
        """
        return self._map(X, lambda *given: self._visible(self._mean(*given)))

    def recall(self, X: Any) -> np.ndarray:
        """Restore the stored pattern that each row is a corrupted copy of.

        This is the descent at zero temperature: flip the unit that lowers the energy
        most, until none does. Gaps and hidden units start at their likelier values.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The cues, which may have gaps.

        Returns
        -------
        patterns : ndarray of shape (n_samples, n_features)
            The visible bits of a local minimum of the energy.
        """

        def descend(network: Network, rows: np.ndarray) -> np.ndarray:
            return self._visible(network.descend(self._mean(network, rows).round()))

        return self._map(X, descend)

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> np.ndarray:
        """Draw rows from the model, by annealing and resampling single-site chains.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        n_steps : int or "auto", default="auto"
            The number of annealing sweeps.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The rows.
        """
        states = annealed.sample(
            NetworkPath(self._network(), self._means()),
            check_count(n_samples, "n_samples"),
            check_count(n_steps, "n_steps", annealed.DEFAULT_STEPS),
            self._stream(random_state),
            self.verbose,
        )
        return self._visible(states).astype(self.components_.dtype)

    def sample_conditional(
        self,
        X: Any,
        *,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> np.ndarray:
        """Fill each row's gaps with a draw, given its observed cells.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows with gaps.
        n_steps : int or "auto", default="auto"
            The number of sweeps with the observed cells clamped.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new draws.

        Returns
        -------
        X_filled : ndarray of shape (n_samples, n_features)
            The rows, complete.
        """
        n_sweeps = check_count(n_steps, "n_steps", CONDITIONAL_SWEEPS)
        return self._run_chains(X, n_sweeps, 0, random_state)

    def gibbs(
        self, v: Any, *, n_steps: int = 1, random_state: RandomStateLike = None
    ) -> np.ndarray:
        """Run a single-site Gibbs chain from each row.

        Parameters
        ----------
        v : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to start from. Gaps and hidden units are drawn first.
        n_steps : int, default=1
            How many times to redraw every unit.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        v_new : ndarray of shape (n_samples, n_features)
            The rows where the chains end.
        """
        n_sweeps = check_count(n_steps, "n_steps")
        return self._run_chains(v, CONDITIONAL_SWEEPS, n_sweeps, random_state)

    def energy(self, X: Any, H: Any) -> np.ndarray:
        """Compute the energy E(v, h) of pairs of a row and a hidden state.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. Gaps are summed out.
        H : array-like of shape (n_samples, n_components)
            One hidden state for each row.

        Returns
        -------
        energy : ndarray of shape (n_samples,)
            In nats: ``p(v, h) = exp(-energy) / Z``.
        """
        rows = self._map(X, lambda network, rows: rows)
        H = check_array(H, input_name="H", ensure_min_features=0, estimator=self)
        if H.shape != (wanted := (len(rows), self._n_features_out)):
            raise ValueError(
                f"H has the shape {H.shape}, not {wanted}. Pass one state of the "
                "hidden units for each row."
            )
        joint = np.hstack([self._visible(rows), H], dtype=float)
        return self._free_energy(self._network(), joint).astype(rows.dtype)

    def free_energy(self, X: Any) -> np.ndarray:
        """Compute the free energy F(v), with the hidden units summed out.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. Gaps are summed out.

        Returns
        -------
        free_energy : ndarray of shape (n_samples,)
            In nats: ``p(v) = exp(-free_energy) / Z``. Mean field gives an upper bound.
        """
        return self._map(X, self._free_energy)

    def log_partition(
        self,
        method: str = "auto",
        *,
        n_steps: int | str = "auto",
        n_chains: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> LogPartition:
        """Compute log Z, the log of the normalising constant.

        Parameters
        ----------
        method : {"auto", "exact", "ais"}, default="auto"
            ``"auto"`` is exact for at most 30 units in all, which is also the limit
            of ``"exact"``. Annealed importance sampling tends to fall short.
        n_steps : int or "auto", default="auto"
            The number of annealing sweeps.
        n_chains : int or "auto", default="auto"
            The number of annealed chains.
        random_state : int, RandomState, Generator or None, default=None
            None is a seed that was fixed by ``fit``.

        Returns
        -------
        result : :class:`~skrbm.diagnostics.LogPartition`
            Its ``value`` and ``stderr`` are in nats, and ``method`` gave them.
        """
        network = self._network()
        if method not in ("auto", "exact", "ais"):
            raise ValueError(
                f'method must be "auto", "exact" or "ais", not {method!r}.'
            )
        n_steps = check_count(n_steps, "n_steps", 2000)
        n_chains = check_count(n_chains, "n_chains", 100)
        is_small = len(network.bias) <= sums.MAX_UNITS
        if method == "exact" or (method == "auto" and is_small):
            return LogPartition(sums.exact_log_partition(network), 0.0, "exact")
        fixed = random_state is None
        stream = Stream(self._seed) if fixed else self._stream(random_state)
        path = NetworkPath(network, self._means())
        return annealing.forward(path, n_chains, n_steps, stream, self.verbose)

    def log_likelihood(self, X: Any, *, log_partition: Any = None) -> np.ndarray:
        """Compute each row's normalised log-likelihood.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. A row with gaps gets the likelihood of what was observed.
        log_partition : result of :meth:`log_partition`, default=None
            The log Z to use. None is that of ``log_partition()``, computed once.

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
            In nats. Mean field gives a lower bound.
        """

        def normalized(network: Network, rows: np.ndarray) -> np.ndarray:
            log_z = self._cached_log_z(log_partition, network)
            # A row of gaps has probability 1, whatever the error in the two sums.
            scores = -self._free_energy(network, rows) - log_z
            return np.where(np.isnan(rows).all(axis=1), 0, scores)

        return self._map(X, normalized)

    def score_samples(self, X: Any) -> np.ndarray:
        """Compute each row's log-likelihood, as :meth:`log_likelihood` does.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
            In nats.
        """
        return self.log_likelihood(X)

    def score(self, X: Any, y: Any = None) -> float:
        """Compute the mean log-likelihood, so that a search needs no labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        score : float
            In nats a row; higher is better.
        """
        return float(self.log_likelihood(X).mean(dtype=float))

    def _mean(self, network: Network, rows: np.ndarray) -> np.ndarray:
        return sums.posterior(network, rows, self._means())[0]

    def _free_energy(self, network: Network, rows: np.ndarray) -> np.ndarray:
        return sums.posterior(network, rows, self._means())[1]

    def _visible(self, states: np.ndarray) -> np.ndarray:
        return states[:, : self.n_features_in_]

    def _run_chains(
        self, X: Any, n_clamped: int, n_free: int, random_state: RandomStateLike
    ) -> np.ndarray:
        """The rows after some sweeps with what is known clamped, and some without."""
        check_is_fitted(self)
        stream = self._stream(random_state)

        def run(network: Network, rows: np.ndarray) -> np.ndarray:
            states = clamped_run(network, rows, self._means(), n_clamped, stream)
            return self._visible(free_run(network, states, n_free, stream))

        return self._map(X, run)
