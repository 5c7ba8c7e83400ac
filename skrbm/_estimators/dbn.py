"""The deep belief network."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, as_like, map_rows, namespace, to_numpy
from skrbm._estimators.base import check_count, fits_aside, float_like, host_weights
from skrbm._estimators.rbm import BaseRBM
from skrbm._estimators.stack import BaseStack
from skrbm._likelihood import gaps
from skrbm._likelihood.belief import unnormalized_bound
from skrbm._random import RandomStateLike
from skrbm._sampling import annealed
from skrbm._training.rows import Rows, row_hashes


class DeepBeliefNetwork(DensityMixin, BaseStack):
    """A stack of RBMs, each trained on the hidden means of the one below.

    As a model of the rows it is the top RBM, with directed layers from there down to
    the data. Columns may be bits, real numbers in any units, or categories.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(256, 128)
        The number of binary units in each hidden layer, from the bottom up.
    rbm : RBM instance, default=None
        A template, such as ``BernoulliRBM(n_iter=20)``. Every layer takes its training
        settings. With ``optimizer="auto"`` and no ``learning_rate``, each layer keeps
        the optimizer of its own class, as it does with no template.
    visible_types : str or dict, default="auto"
        The kind of each column, as in :class:`MixedRBM`.
    categories : "auto", list or dict, default="auto"
        The categories of the category columns, as in :class:`MixedRBM`.
    verbose : int, default=0
        1 prints a line an epoch, and 2 also shows progress bars.
    random_state : int, RandomState, Generator or None, default=None
        Seeds every layer, and :meth:`sample` when it is given no seed.

    Attributes
    ----------
    layers_ : list of fitted RBMs
        From the bottom up. Each is a :class:`BernoulliRBM`, except that the first is
        a :class:`MixedRBM` unless X held only bits or probabilities.
    visible_types_ : dict
        The kind of each column.
    categories_ : list
        Each column's categories, or None if it is not a category column.
    random_state_ : RandomState
        The source of seeds for :meth:`sample` when it is given none.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they were all strings.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm import DeepBeliefNetwork
    >>> X = np.repeat([[1, 1, 0, 0], [0, 0, 1, 1]], 200, axis=0)
    >>> dbn = DeepBeliefNetwork((8, 4), random_state=0).fit(X)
    >>> dbn.inverse_transform(dbn.transform(X[:1])).round()
    array([[1., 1., 0., 0.]])
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256, 128),
        *,
        rbm: BaseRBM | None = None,
        visible_types: str | Mapping[Any, str] = "auto",
        categories: Any = "auto",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self.hidden_layer_sizes = hidden_layer_sizes
        self.rbm = rbm
        self.visible_types = visible_types
        self.categories = categories
        self.verbose = verbose
        self.random_state = random_state

    @fits_aside
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train the layers one at a time, from the bottom up.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, in any order. NaN marks a cell that was not observed.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its row. Other weights set
            each row's share of an epoch, which keeps its length.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        sizes = self._layer_sizes()
        values = self._forget()._read(X, True, sample_weight)
        rows = Rows.of(values, host_weights(sample_weight, values.shape[0]))
        self._learn_scales(values, rows)
        states, rows = self._distinct(values, rows)
        self.layers_ = []
        for size in sizes:
            if self.layers_:
                states = self._passed_up(self.layers_[-1], states, rows)
            self._add_layer(size, states, rows, float_like(values))
        return self

    def transform(self, X: Any) -> Array:
        """Pass each layer's hidden means up to the next, as far as the top.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows like those of ``fit``. The bottom layer sums their gaps out.

        Returns
        -------
        H : array of shape (n_samples, hidden_layer_sizes[-1])
            The features.
        """
        values = self._values(X, "transform")
        bottom, *upper = self._machines(float_like(values))
        start = as_like(self.layers_[0]._data_means(), bottom.weights)

        def pass_up(v: Array) -> Array:
            h = gaps.posterior_means(bottom, v, start)[1]
            for machine in upper:
                h = machine.mean_hidden(h)
            return h

        return self._map(values, pass_up)

    def inverse_transform(self, X: Any) -> Any:
        """Pass each layer's visible means down to the next, as far as the data.

        Parameters
        ----------
        X : array-like of shape (n_samples, hidden_layer_sizes[-1])
            States of the top layer, or their means from :meth:`transform`.

        Returns
        -------
        X_original : array-like of shape (n_samples, n_features)
            Rows in the units of ``fit``, with the likeliest category in such a column.
        """
        means = self._hidden_states(X, "inverse_transform")
        for machine in reversed(self._machines(means)):
            means = machine.mean_visible(means)
        return self._encoding().output(means, means)

    def sample(
        self,
        n_samples: int = 1,
        *,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> Any:
        """Draw from the top RBM by annealed Gibbs chains, and then down each layer.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        n_steps : int or "auto", default="auto"
            The number of annealing steps in the top RBM.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        X : array-like of shape (n_samples, n_features)
            The rows, in the units and categories of ``fit``.
        """
        check_is_fitted(self)
        n_samples = check_count(n_samples, "n_samples")
        n_steps = check_count(n_steps, "n_steps", annealed.DEFAULT_STEPS)
        path, stream = self.layers_[-1]._path(), self._stream(random_state)
        v = annealed.sample(path, n_samples, n_steps, stream, self.verbose)
        return self._sample_down(v, stream)

    def score_samples(self, X: Any, *, log_partition: Any = None) -> Array:
        """Compute the variational lower bound on each row's log-likelihood.

        It is a bound, not the likelihood. It is exact while each layer below the top
        has at most 12 units, and otherwise an unbiased mean of 32 draws, seeded by
        the row's content. It includes the top RBM's log Z.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. A row with gaps gets a bound for what was observed.
        log_partition : result of ``layers_[-1].log_partition``, default=None
            The log Z to use. None is that method's default, computed once.

        Returns
        -------
        bound : array of shape (n_samples,)
            In nats. With one hidden layer it is that RBM's log-likelihood.
        """
        values = self._values(X, "score_samples")
        like, log_z = float_like(values), self.layers_[-1]._log_z(log_partition)
        machines, states = self._machines(like), self._states(values, like)
        xp, start = namespace(like), as_like(self.layers_[0]._data_means(), like)

        def bound(indices: np.ndarray) -> Array:
            v, keys = states(indices), row_hashes(values, indices)[0]
            scores = unnormalized_bound(machines, v, start, keys, self._seed) - log_z
            # A row of gaps has probability 1, however loose the bound.
            return xp.where(xp.all(xp.isnan(v), axis=1), xp.zeros_like(scores), scores)

        scores = map_rows(bound, values.shape[0], self._width())
        return scores + self._encoding().log_density_shift(values, scores)

    def score(self, X: Any, y: Any = None) -> float:
        """Compute the mean of :meth:`score_samples`, so that a search needs no labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        score : float
            A lower bound on the log-likelihood, in nats a row; higher is better.
        """
        return float(to_numpy(self.score_samples(X)).mean(dtype=float))
