"""The RBM for bits."""

import math
import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from skrbm._arrays import Array, as_like, namespace, on_host, row_blocks, zeros
from skrbm._dask import lazy_on_dask, refuse_dask
from skrbm._encoding.bits import BitEncoding, are_states, value_range
from skrbm._encoding.columns import as_array, read_numbers
from skrbm._estimators.auto_bits import bit_settings, stiffness
from skrbm._estimators.base import float_like
from skrbm._estimators.density import DensityRBM
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.rbm import N_LANDMARKS
from skrbm._likelihood.pseudo import pseudo_log_likelihood
from skrbm._machine import Machine
from skrbm._random import Stream
from skrbm._sampling.gibbs import gibbs
from skrbm._training.loop import Checkpoint
from skrbm._training.rows import Rows, States
from skrbm.optimizers._base import Optimizer


def read_bits(estimator: Any, X: Any, reset: bool) -> Array:
    """Validate `X` without copying it, and warn of values that will be clipped."""
    values = _read_numbers(estimator, X, reset)
    _check_range(estimator, values)
    return values


def _read_numbers(estimator: Any, X: Any, reset: bool) -> Array:
    refuse_dask(X)
    values = validate_data(
        estimator,
        as_array(X),
        accept_sparse="csr",
        dtype=None,
        ensure_all_finite=False,
        reset=reset,
    )
    is_numeric = not on_host(values) or values.dtype.kind in "biuf"
    return values if is_numeric else read_numbers(X)


def _check_range(estimator: Any, values: Array) -> None:
    low, high = value_range(values)
    if math.isinf(high - low):
        assert_all_finite(np.array([low, high]), input_name="X")
    if low < -1e-6 or high > 1 + 1e-6:  # Scalers overshoot by rounding.
        warnings.warn(
            f"{type(estimator).__name__} takes bits or probabilities, but X reaches "
            f"from {low:g} to {high:g} and is clipped to [0, 1]. Scale it first "
            "(X / 255 for pixels, or MinMaxScaler), or use GaussianRBM.",
            UserWarning,
            stacklevel=2,
        )


@shared_docstring
class BernoulliRBM(DensityRBM):
    """Restricted Boltzmann machine for bits, or probabilities in [0, 1].

    It replaces :class:`sklearn.neural_network.BernoulliRBM` by a change of import.
    Training draws a value between 0 and 1 as a bit each time it is used. The other
    methods take it as it is, which makes a likelihood a score and not a probability.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
        The weights.
    intercept_visible_ : array of shape (n_features,)
        The biases of the visible units.
    intercept_hidden_ : array of shape (n_components,)
        The biases of the hidden units.
    {attributes}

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
        weights = check_array(components, input_name="components").T
        like, parameters = float_like(weights), {"weights": weights}
        biases = {"visible": intercept_visible, "hidden": intercept_hidden}
        for (side, bias), size in zip(biases.items(), weights.shape, strict=True):
            bias = check_array(bias, ensure_2d=False, input_name=f"intercept_{side}")
            if bias.shape != (size,):
                raise ValueError(
                    f"intercept_{side} has the shape {bias.shape}, but components of "
                    f"the shape {weights.T.shape} need ({size},)."
                )
            parameters[f"{side}_bias"] = bias

        rbm = cls(weights.shape[1])
        rbm._begin(streaming=False)
        rbm._cache, rbm._seed, rbm.n_features_in_ = {}, 0, weights.shape[0]
        machine = rbm._machine(like, parameters, copy=True)
        rbm._publish(machine, like)
        rbm._explore(machine)
        return rbm

    @lazy_on_dask
    def transform(self, X: Any) -> Array:
        """Compute the hidden units' expected states, E[h | v].

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Bits or probabilities. Gaps are summed out.

        Returns
        -------
        H : array of shape (n_samples, n_components)
            The features.
        """
        check_is_fitted(self)
        values = _read_numbers(self, X, reset=False)
        self._check_same_device(values, self.components_, "transform")
        if not are_states(values):
            _check_range(self, values)
            return self._map(values, lambda *both: self._posterior(*both)[1])
        # Nothing is to be clipped or summed out, so rows are used where they lie.
        like, n_rows, n_hidden = (
            float_like(values),
            values.shape[0],
            self._n_features_out,
        )
        machine, means = self._machine(like), zeros((n_rows, n_hidden), like)
        width = n_hidden if sparse.issparse(values) else max(machine.weights.shape)
        for block in row_blocks(n_rows, width):
            means[block] = machine.mean_hidden(values[block])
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

    def _explore(self, machine: Machine) -> None:
        """With no data to say where the modes are, look for them with short chains."""
        xp, stream, like = namespace(machine.weights), Stream(0), machine.weights
        coins = machine.visible.sample(
            zeros((N_LANDMARKS, like.shape[0]), like), stream
        )
        # Each hidden unit's favourite row finds modes too narrow to hit by chance.
        favourites = xp.astype(like.T + machine.visible_bias > 0, like.dtype)
        v = gibbs(machine, xp.concat([coins, favourites]), 20, stream)
        h = machine.sample_hidden(v, stream)
        means = {
            f"{side}_offset": 0.01 + 0.98 * xp.mean(x, axis=0)
            for side, x in (("visible", v), ("hidden", h))
        }
        self._checkpoint = vars(Checkpoint(self._seed, state=means))
        self._landmarks = h
        self.h_samples_ = xp.asarray(h[:N_LANDMARKS, :], copy=True)
        self.history_ = {}

    def _read(self, X: Any, reset: bool, sample_weight: Any = None) -> Array:
        return read_bits(self, X, reset)

    def _encoding(self) -> BitEncoding:
        return BitEncoding(self.n_features_in_)

    def _auto_settings(
        self, n_rows: int, n_visible: int, optimizer: Optimizer, given: dict[str, Any]
    ) -> dict[str, Any]:
        shape = (n_rows, n_visible, self.n_components)
        return bit_settings(*shape, optimizer, self.momentum, given)

    def _stiffness(self, states: States, rows: Rows) -> float:
        return stiffness(states, rows, self.n_features_in_)

    def _publish(self, machine: Machine, like: Array) -> None:
        self.components_ = as_like(machine.weights, like).T
        self.intercept_visible_ = as_like(machine.visible_bias, like)
        self.intercept_hidden_ = as_like(machine.hidden_bias, like)

    def _stored_parameters(self) -> dict[str, Array]:
        # The public arrays are the model, as in scikit-learn, where people set them.
        return {
            "weights": self.components_.T,
            "visible_bias": self.intercept_visible_,
            "hidden_bias": self.intercept_hidden_,
        }

    def _probe(self, machine: Machine, v: Array) -> dict[str, float]:
        mean = float(namespace(v).mean(pseudo_log_likelihood(machine, v)))
        return {"pseudo_likelihood": mean} | super()._probe(machine, v)

    def _gibbs_output(self, states: Array, like: Array) -> Array:
        return states > 0  # Boolean, as in scikit-learn.
