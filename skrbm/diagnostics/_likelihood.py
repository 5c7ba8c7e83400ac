"""The exact divergence from the data to a model, and its gradient."""

from typing import Any, NamedTuple

import numpy as np

from skrbm._arrays import to_numpy
from skrbm._estimators.bernoulli import BernoulliRBM
from skrbm._estimators.boltzmann import BoltzmannMachine
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._inference import enumeration
from skrbm.diagnostics._inputs import (
    bit_problem,
    bit_rows,
    check_model,
    dense,
    distribution,
)


class Gradient(NamedTuple):
    """What :func:`log_likelihood_gradient` returns: an array for each of the model's.

    Parameters
    ----------
    components : ndarray of shape (n_components, n_features)
        The gradient by the weights.
    intercept_visible : ndarray of shape (n_features,)
        The gradient by the visible biases.
    intercept_hidden : ndarray of shape (n_components,)
        The gradient by the hidden biases.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import log_likelihood_gradient
    >>> coin = BernoulliRBM.from_parameters([[0.0]], [0.0], [0.0])
    >>> log_likelihood_gradient(coin, [[1]]).components
    array([[0.25]])
    """

    components: np.ndarray
    intercept_visible: np.ndarray
    intercept_hidden: np.ndarray


def kl_divergence(model: Any, X: Any, sample_weight: Any = None) -> float:
    """Compute KL(q ‖ p), the Kullback–Leibler divergence from the data to the model.

    It is how far the mean log-likelihood is below the best possible one. It is as
    exact as the model's ``log_likelihood``, which anneals for a large model.

    Parameters
    ----------
    model : estimator
        A fitted ``BernoulliRBM``, ``CategoricalRBM`` or ``BoltzmannMachine``, or a
        ``MixedRBM`` without real columns.
    X : array-like of shape (n_samples, n_features)
        Complete, discrete rows.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in q.

    Returns
    -------
    divergence : float
        In nats.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import kl_divergence
    >>> coins = BernoulliRBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
    >>> round(kl_divergence(coins, [[0, 0], [1, 1]]), 3)
    0.693
    """
    wanted = "a model with a log_likelihood, such as a BernoulliRBM or BoltzmannMachine"
    check_model(model, DensityRBM | BoltzmannMachine, wanted, "kl_divergence")
    values = model._values(X, "kl_divergence")
    layer = model._model(model._working_like()).visible
    are_bits = np.concat([np.full(b._size, b._is_bit) for b in layer.blocks])
    if not layer.cardinalities().all():
        raise ValueError(
            "The divergence from a finite set of rows to a model of real columns is "
            "infinite. Compare such models by their score."
        )
    if isinstance(model, BoltzmannMachine) and layer.is_binary():
        rows = bit_rows(model, values)
    else:
        rows = dense(model._states(values, np.empty(0))(np.arange(values.shape[0])))
    are_bits = are_bits[: rows.shape[1]]
    first, q = distribution(rows, sample_weight, are_bits)
    return float(q @ (np.log(q) - to_numpy(model.log_likelihood(X))[first]))


def log_likelihood_gradient(
    model: BernoulliRBM, X: Any, sample_weight: Any = None
) -> Gradient:
    """Compute the exact gradient of a ``BernoulliRBM``'s mean log-likelihood.

    Parameters
    ----------
    model : BernoulliRBM
        A fitted model, whose smaller layer has at most 2**25 states.
    X : array-like of shape (n_samples, n_features)
        Complete rows of bits.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in q.

    Returns
    -------
    gradient : :class:`Gradient`
        A named tuple of NumPy arrays, shaped as the model's.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import log_likelihood_gradient
    >>> coins = BernoulliRBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
    >>> log_likelihood_gradient(coins, [[0, 1]]).intercept_visible
    array([-0.5,  0.5])
    """
    rbm, v, q = bit_problem(model, X, sample_weight, "log_likelihood_gradient")
    enumeration.check_enumerable(
        enumeration.n_bits(rbm),
        'Only sampling can estimate such a gradient, as algorithm="pt" does.',
    )
    data = rbm.phase(v)._replace(weight=q[:, None])
    gradient = rbm.gradients(data, enumeration.exact_phase(rbm))
    own = gradient["weights"].T, gradient["visible_bias"]
    weights, bias = map(model._codec.by_column, own)
    return Gradient(weights, bias, gradient["hidden_bias"])
