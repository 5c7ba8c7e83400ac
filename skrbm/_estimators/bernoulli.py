"""The RBM for bits."""

from typing import Any, ClassVar, Self

from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, as_like, float_like, row_blocks, zeros
from skrbm._columns.bits import BitCodec, are_states
from skrbm._columns.reading import as_array
from skrbm._dask import lazy_on_dask
from skrbm._estimators.base import on_a_snapshot
from skrbm._estimators.checks import refuse_result
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.parameters import MASKED, RESTRICTED, Constraints
from skrbm._estimators.reading import check_bits, read_bits, read_matrix
from skrbm._inference.known_states import explored
from skrbm._models.layer import UnitTypes
from skrbm._models.restricted import RBM
from skrbm._objectives.likelihood import RBMLikelihood
from skrbm._parts import resolve
from skrbm._random import RandomStateLike
from skrbm._training import auto
from skrbm._training.state import TrainingState
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import _HIDDEN_BY_NAME, Bernoulli, Units


@shared_docstring
class BernoulliRBM(DensityRBM):
    """Restricted Boltzmann machine for bits, or probabilities in [0, 1].

    It replaces :class:`sklearn.neural_network.BernoulliRBM` by a change of import.
    Training draws a value between 0 and 1 as a bit each time it is used. The other
    methods take it as it is, which makes a likelihood a score and not a probability.
    After a fit to spins of -1 and +1, the methods take and give spins, while the
    fitted arrays are still those of bits, in which -1 is 0.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
        The weights. :ref:`Copied columns <copies>` have equal parts of one unit's, and
        the arrays then give the features but not the likelihood.
    intercept_visible_ : array of shape (n_features,)
        The biases of the visible units.
    {hidden training common}

    References
    ----------
    P. Smolensky (1986). Information processing in dynamical systems: foundations of
    harmony theory. In Parallel Distributed Processing, volume 1.

    T. Tieleman (2008). Training restricted Boltzmann machines using approximations to
    the likelihood gradient. ICML.

    J. Melchior, A. Fischer and L. Wiskott (2016). How to center deep Boltzmann
    machines. JMLR 17.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm import BernoulliRBM
    >>> X = np.repeat([[1, 1, 0, 0], [0, 0, 1, 1]], 200, axis=0)
    >>> rbm = BernoulliRBM(8, random_state=0).fit(X)
    >>> rbm.transform(X).shape
    (400, 8)
    >>> rbm.impute([[1, 1, np.nan, 0]]).round()
    array([[1., 1., 0., 0.]])
    """

    _parameter_constraints: ClassVar[Constraints] = RESTRICTED | MASKED
    _auto_rule = staticmethod(auto.bits)

    def __init__(
        self,
        n_components: int = 256,
        *,
        hidden: str | Units = "bernoulli",
        connectivity: Any = None,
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
        sparsity_target: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    @classmethod
    def from_parameters(
        cls, components: Any, intercept_visible: Any, intercept_hidden: Any
    ) -> Self:
        """Make a fitted model from its arrays, such as those of scikit-learn's.

        Parameters
        ----------
        components : array-like of shape (n_components, n_features)
            The weights.
        intercept_visible : array-like of shape (n_features,)
            The biases of the visible units.
        intercept_hidden : array-like of shape (n_components,)
            The biases of the hidden units.

        Returns
        -------
        rbm : BernoulliRBM
            A model with copies of the arrays, which ``partial_fit`` can train further.

        Examples
        --------
        >>> from skrbm import BernoulliRBM
        >>> rbm = BernoulliRBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
        >>> round(rbm.score([[0, 1]]), 3)
        -1.386
        """
        weights = check_array(as_array(components), input_name="components").T
        like, parameters = float_like(weights), {"weights": weights}
        biases = {"visible": intercept_visible, "hidden": intercept_hidden}
        for (side, bias), size in zip(biases.items(), weights.shape, strict=True):
            bias = check_array(
                as_array(bias), ensure_2d=False, input_name=f"intercept_{side}"
            )
            if bias.shape != (size,):
                raise ValueError(
                    f"intercept_{side} has the shape {bias.shape}, but components of "
                    f"the shape {weights.T.shape} need ({size},)."
                )
            parameters[f"{side}_bias"] = bias

        new = cls(weights.shape[1])._forget()
        new._cache, new._seed, new.n_features_in_ = {}, 0, weights.shape[0]
        new._state, new.history_ = TrainingState(new._seed), {}
        hidden = [(resolve(new.hidden, _HIDDEN_BY_NAME), weights.shape[1])]
        model = explored(RBM.of(new._unit_types(), hidden, parameters, like, copy=True))
        new._keep(model, None, like)
        return new

    @on_a_snapshot
    @lazy_on_dask
    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        values = self._on_own_device(read_matrix(self, X, reset=False), "transform")
        if self._has_spins or self._copies or not are_states(values):
            return self._map(check_bits(self, values), self._features)
        # Nothing is to be clipped or summed out, so rows are used where they lie.
        like, shape = float_like(values), (values.shape[0], self._n_features_out)
        refuse_result(shape, like)
        model, means = self._model(like), zeros(shape, like)
        width = shape[1] if sparse.issparse(values) else self._width()
        for block in row_blocks(shape[0], width):
            means[block] = model.mean_hidden(values[block])
        return means

    def score_samples(self, X: Any) -> Array:
        """Compute each row's pseudo-log-likelihood, exactly.

        This is what scikit-learn's method estimates from one random column. For the
        likelihood itself, see :meth:`log_likelihood`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        pseudo_log_likelihood : array of shape (n_samples,)
            In nats.
        """
        return self.pseudo_log_likelihood(X)

    @property
    def _codec(self) -> BitCodec:
        return BitCodec(self.n_features_in_, self._has_spins, self._copies or {})

    _read, _has_spins = read_bits, False
    _copies: dict[int, int] | None = None

    def _share_units(self, copies: dict[int, int]) -> None:
        self._copies = copies

    def _unit_types(self) -> UnitTypes:
        return [(Bernoulli(), self._codec.n_units)]

    def _objective(self, *fit: Any) -> RBMLikelihood:
        fields = self._objective_fields(*fit)
        return RBMLikelihood(**fields, measures_pseudo_likelihood=True)

    def _publish(self, objective: RBMLikelihood, like: Array) -> None:
        self._keep(objective.model, objective.hidden_chains(), like)

    def _keep(self, model: RBM, chains: Array, like: Array) -> None:
        # The public arrays are the model's, as in scikit-learn, where people set them.
        self._keep_rbm(model, chains, like)
        spread = self._codec.spread
        self.components_ = spread(as_like(self._arrays.pop("weights"), like).T)
        self.intercept_visible_ = spread(
            as_like(self._arrays.pop("visible_bias"), like)
        )
        self.intercept_hidden_ = as_like(self._arrays.pop("hidden_bias"), like)

    def _model_arrays(self) -> dict[str, Array]:
        pooled = self._codec.pooled
        return self._arrays | {
            "weights": pooled(self.components_).T,
            "visible_bias": pooled(self.intercept_visible_),
            "hidden_bias": self.intercept_hidden_,
        }

    def _gibbs_output(self, numbers: Array, like: Array) -> Array:
        # Bits are boolean, as in scikit-learn.
        return as_like(numbers, like) if self._has_spins else numbers > 0
