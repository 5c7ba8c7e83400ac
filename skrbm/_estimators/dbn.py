"""The deep belief network."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, float_like, map_rows, namespace
from skrbm._estimators.base import on_a_snapshot
from skrbm._estimators.checks import (
    check_count,
    check_samples,
    mean_score,
    refuse_result,
)
from skrbm._estimators.density_rbm import Reconstructing
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.stack import Stack, passed_up, renumbered
from skrbm._estimators.training_rows import local_data
from skrbm._inference import posterior, sampling
from skrbm._inference.belief import unnormalized_bound
from skrbm._inference.path import Path
from skrbm._models.restricted import RBM
from skrbm._random import RandomStateLike
from skrbm._rows import row_hashes
from skrbm.units import Units


@shared_docstring
class DeepBeliefNetwork(DensityMixin, Stack, Reconstructing):
    """A stack of RBMs, each trained on the hidden means of the one below.

    As a model of the rows it is the top RBM, with directed layers from there down to
    the data. Columns may be bits, real numbers in any units, or categories.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(256, 128)
        The number of binary units in each hidden layer, from the bottom up.
    {parameters}

    Attributes
    ----------
    layers_ : list of fitted RBMs
        From the bottom up. Each is a :class:`BernoulliRBM`, except that the first is
        a :class:`MixedRBM` unless X held only bits or probabilities.
    {columns common}

    References
    ----------
    G. Hinton, S. Osindero and Y.-W. Teh (2006). A fast learning algorithm for deep
    belief nets. Neural Computation 18.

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
        rbm: BaseEstimator | None = None,
        visible_types: str | Units | Mapping[Any, str | Units] = "auto",
        numeric_type: str = "gaussian",
        categories: Any = "auto",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    def _fit(self, X: Any, sample_weight: Any) -> Self:
        """Train the layers one at a time, from the bottom up."""
        sizes = self._layer_sizes()
        values = self._forget()._read(X, True, sample_weight)
        data = renumbered(local_data(self, values, sample_weight, False, False))
        self.layers_ = []
        for size in sizes:
            if self.layers_:
                data = passed_up(self.layers_[-1], data)
            self._add_layer(size, data, is_top=len(self.layers_) == len(sizes) - 1)
        return self

    @on_a_snapshot
    def transform(self, X: Any) -> Array:
        """Pass each layer's hidden means up to the next, as far as the top.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows like those of ``fit``. The bottom layer sums missing values out.

        Returns
        -------
        H : array of shape (n_samples, hidden_layer_sizes[-1])
            The features.
        """

        def pass_up(models: list[RBM], v: Array) -> Array:
            h = posterior.means(models[0], v)[1]
            for model in models[1:]:
                h = model.mean_hidden(h)
            return h

        return self._map(self._values(X, "transform"), pass_up)

    @on_a_snapshot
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
        refuse_result((means.shape[0], self._codec.n_units), means)
        for model in reversed(self._model(means)):
            means = model.mean_visible(means)
        return self._codec.output(means, means)

    @on_a_snapshot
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
        n_samples = check_samples(n_samples, self._width(), self._fitted_like())
        n_steps = check_count(n_steps, "n_steps", sampling.AUTO_STEPS)
        path, stream = Path(self._top_model()), self._stream(random_state)
        v = sampling.sample(path, n_samples, n_steps, stream, self.verbose)
        return self._sample_down(v, stream)

    @on_a_snapshot
    def score_samples(self, X: Any, *, log_partition: Any = None) -> Array:
        """Compute the variational lower bound on each row's log-likelihood.

        It is a bound, not the likelihood. It is exact while each layer below the top
        has at most 12 units, and otherwise an unbiased mean of 32 draws, seeded by
        the row's content. It includes the top RBM's log Z.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. An incomplete row gets a bound for what was observed.
        log_partition : result of ``layers_[-1].log_partition``, default=None
            The log Z to use. None is that method's default, computed once.

        Returns
        -------
        bound : array of shape (n_samples,)
            In nats. With one hidden layer it is that RBM's log-likelihood.

        References
        ----------
        R. Salakhutdinov and I. Murray (2008). On the quantitative analysis of deep
        belief networks. ICML.
        """
        values = self._values(X, "score_samples")
        like, log_z = float_like(values), self.layers_[-1]._log_z(log_partition)
        xp, models, states = (
            namespace(like),
            self._model(like),
            self._states(values, like),
        )

        def bound(indices: np.ndarray) -> Array:
            v, keys = states(indices), row_hashes(values, indices)[0]
            scores = unnormalized_bound(models, v, keys, self._seed) - log_z
            # A row with nothing observed has probability 1, however loose the bound.
            return xp.where(xp.all(xp.isnan(v), axis=1), xp.zeros_like(scores), scores)

        scores = map_rows(bound, values.shape[0], self._width())
        return scores + self._codec.log_density_shift(values, scores)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean of :meth:`score_samples`, so that a search needs no labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the mean.

        Returns
        -------
        score : float
            A lower bound on the log-likelihood, in nats a row; higher is better.
        """
        return mean_score(self.score_samples(X), sample_weight)
