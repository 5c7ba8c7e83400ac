"""The deep Boltzmann machine."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import Tags

from skrbm._arrays import Array, as_like, padded
from skrbm._columns.bits import BitCodec
from skrbm._estimators.base import on_a_snapshot
from skrbm._estimators.checks import check_layer_sizes, mean_score
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.generative import Generative
from skrbm._estimators.parameters import CHAINS, RESTRICTED, TRAINING, Constraints
from skrbm._estimators.reading import read_bits
from skrbm._inference.variational import lower_bound, mean_field
from skrbm._models.deep import Levels
from skrbm._models.restricted import RBM
from skrbm._objectives.deep import DeepLikelihood
from skrbm._random import RandomStateLike
from skrbm._rows import Data, Dataset, Rows
from skrbm._training import auto
from skrbm._training.memory import refuse_oversized
from skrbm._training.settings import Settings
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import Bernoulli

_SIZES = "hidden_layer_sizes"
_STOPPING = "early_stopping", "validation_fraction", "n_iter_no_change", "tol"


@shared_docstring
class DeepBoltzmannMachine(Generative):
    """Deep Boltzmann machine for bits, or probabilities in [0, 1], of any depth.

    Unlike a :class:`DeepBeliefNetwork` it is one undirected model, whose layers are
    trained together, and in which each hears from the one above as well as from the one
    below. Its :meth:`score` is a variational lower bound on the likelihood. It takes
    spins and missing values as :class:`BernoulliRBM` does, and runs on NumPy only.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(256, 128)
        The number of units in each hidden layer, bottom first.
    {parameters}

    Attributes
    ----------
    coefs_ : list of ndarrays
        The weights between neighbouring layers, bottom first, each of the shape
        (lower, upper).
    intercepts_ : list of ndarrays
        The biases of each layer, with those of the columns first.
    {training common}

    References
    ----------
    R. Salakhutdinov and G. Hinton (2009). Deep Boltzmann machines. AISTATS.

    J. Melchior, A. Fischer and L. Wiskott (2016). How to center deep Boltzmann
    machines. JMLR 17.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm import DeepBoltzmannMachine
    >>> X = np.repeat([[1, 1, 0, 0], [0, 0, 1, 1]], 200, axis=0)
    >>> machine = DeepBoltzmannMachine((6, 3), random_state=0).fit(X)
    >>> [weights.shape for weights in machine.coefs_]
    [(4, 6), (6, 3)]
    >>> machine.impute([[1, 1, np.nan, 0]]).round()
    array([[1., 1., 0., 0.]])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **{name: own for name, own in TRAINING.items() if name not in _STOPPING},
        **CHAINS,
        "algorithm": RESTRICTED["algorithm"],
        "hidden_layer_sizes": ["array-like", Integral],
    }
    _auto_rule = staticmethod(auto.deep)
    _fitted_attribute = "coefs_"

    def __init__(
        self,
        hidden_layer_sizes: Any = (256, 128),
        *,
        algorithm: str | Algorithm = "auto",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "sgd",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        l1_penalty: float = 0.0,
        schedule: str = "linear",
        centering: bool = True,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    @on_a_snapshot
    def transform(self, X: Any) -> np.ndarray:
        """Compute the top layer's means, by mean field.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        H : ndarray of shape (n_samples, hidden_layer_sizes[-1])
            The features.
        """

        def top(model: RBM, v: Array) -> Array:
            even = mean_field(model, v)
            return self._levels().layers(even, model.mean_hidden(even))[-1]

        return self._map(self._values(X, "transform"), top)

    @on_a_snapshot
    def score_samples(self, X: Any, *, log_partition: Any = None) -> np.ndarray:
        """Compute the variational lower bound on each row's log-likelihood.

        It is a bound, not the likelihood: that of mean field, less log Z.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. An incomplete row gets a bound for what was observed.
        log_partition : result of :meth:`log_partition`, default=None
            The log Z to use. None is that of ``log_partition()``, computed once.

        Returns
        -------
        bound : ndarray of shape (n_samples,)
            In nats. With one hidden layer and a complete row, it is the likelihood.
        """
        values = self._values(X, "score_samples")
        return self._map(values, lower_bound) - self._log_z(log_partition)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean of the variational lower bound, :meth:`score_samples`.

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
            In nats a row; higher is better.
        """
        return mean_score(self.score_samples(X), sample_weight)

    @property
    def _codec(self) -> BitCodec:
        return BitCodec(self.n_features_in_, self._has_spins)

    _read, _has_spins = read_bits, False

    def _levels(self) -> Levels:
        return Levels(tuple(len(own) for own in self.intercepts_))

    def _wanted_levels(self) -> Levels:
        return Levels(
            (self.n_features_in_, *check_layer_sizes(self.hidden_layer_sizes))
        )

    def _data(self, values: Array, rows: Rows) -> Data:
        bits, (width, n_odd) = super()._data(values, rows), self._wanted_levels().shape
        # The rule for the settings pads some rows already.
        refuse_oversized(width, n_odd, 1, bits.like, parameter=_SIZES)
        return replace(
            bits, width=width, states=lambda i: padded(bits.states(i), width)
        )

    def _map(
        self, values: Array, function: Callable[..., Array], like: Array = None
    ) -> Array:
        width = self._levels().shape[0]
        return super()._map(values, lambda m, v: function(m, padded(v, width)), like)

    def _width(self) -> int:
        return max(self._levels().shape)

    def _fitted_like(self) -> Array:
        return self.coefs_[0]

    @property
    def _n_features_out(self) -> int:
        return len(self.intercepts_[-1])

    # What `fit` asks for

    def _structure(self) -> Iterator[tuple[str, str]]:
        both = self._levels(), self._wanted_levels()
        fitted, wanted = (f"hidden layers of the sizes {x.sizes[1:]}" for x in both)
        yield fitted, wanted

    def _objective(
        self, data: Dataset, settings: Settings, like: Array, resuming: bool
    ) -> DeepLikelihood:
        levels = self._wanted_levels()
        refuse_oversized(*levels.shape, settings.batch_size, like, parameter=_SIZES)
        arrays = self._model_arrays() if resuming else {}
        even, odd = ([(Bernoulli(), n)] for n in levels.shape)
        model = RBM.of(even, odd, arrays, like, copy=True)
        return DeepLikelihood(
            model,
            settings.algorithm._with_jumps(settings.optimizer.adaptive),
            settings.n_gibbs_steps,
            self.centering,
            is_new=not resuming,
            whitening=settings.whitening,
            levels=levels,
            n_updates=settings.n_iter * len(data.rows) // settings.batch_size,
        )

    def _publish(self, objective: DeepLikelihood, like: Array) -> None:
        self._arrays, self._dtype = objective.model.arrays(), self.dtype
        weights, *biases = (
            self._arrays.pop(name)
            for name in ("weights", "visible_bias", "hidden_bias")
        )
        self.coefs_, self.intercepts_ = (
            [as_like(x, like, copy=True) for x in own]
            for own in (
                objective.levels.blocks(weights),
                objective.levels.layers(*biases),
            )
        )

    def _model_arrays(self) -> dict[str, Array]:
        """The public arrays are the model's."""
        return self._arrays | self._levels().arrays(self.coefs_, self.intercepts_)

    def _model(self, like: Array) -> RBM:
        even, odd = ([(Bernoulli(), n)] for n in self._levels().shape)
        return RBM.of(even, odd, self._model_arrays(), like)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags
