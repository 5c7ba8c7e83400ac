"""How far contrastive divergence is from the gradient: exactly, and as a bound."""

from typing import Any

import numpy as np
from scipy.special import softmax, xlog1py

from skrbm._estimators.bernoulli import BernoulliRBM
from skrbm._estimators.checks import check_count
from skrbm._inference import enumeration
from skrbm._inference.states import all_states
from skrbm.diagnostics._inputs import bit_problem

#: `cd_bias` holds tables with an entry for each joint state of the two layers.
MAX_JOINT_BITS = 24


def cd_bias(model: BernoulliRBM, X: Any, k: int, sample_weight: Any = None) -> float:
    """Compute how far the expected CD-k update is from the true gradient.

    Parameters
    ----------
    model : BernoulliRBM
        A fitted model, whose two layers have at most 2**24 states together.
    X : array-like of shape (n_samples, n_features)
        Complete rows of bits.
    k : int
        The number of Gibbs steps.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in q.

    Returns
    -------
    bias : float
        The largest absolute difference, over all weights and biases.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import cd_bias
    >>> rbm = BernoulliRBM.from_parameters([[4.0, 4.0]], [-2.0, -2.0], [-4.0])
    >>> [round(cd_bias(rbm, [[1, 1]], k), 3) for k in (1, 10)]
    [0.367, 0.023]
    """
    k = check_count(k, "k")
    rbm, v, q = bit_problem(model, X, sample_weight, "cd_bias")
    layers = rbm.visible, rbm.hidden
    enumeration.check_enumerable(
        sum(layer.n_bits() for layer in layers),
        "For a larger model, see cd_bias_bound or mixing_report.",
        MAX_JOINT_BITS,
    )
    all_v, all_h = (np.concat(list(all_states(x, 1))) for x in layers)
    log_joint = rbm.hidden_field(all_v) @ all_h.T - rbm.hidden.total_energy(all_h)
    log_joint += (all_v @ rbm.visible.bias)[:, None]
    up, down = softmax(log_joint, axis=1), softmax(log_joint, axis=0)

    # A step leaves p as it is, so it can act on q − p, which then shrinks to zero.
    excess = -softmax(-rbm.free_energy(all_v))
    excess[v.astype(int) @ 2 ** np.arange(v.shape[1])] += q
    for _ in range(k):
        excess = down @ (excess @ up)
    hidden = excess[:, None] * rbm.mean_hidden(all_v)
    biases = all_v.T @ hidden, excess @ all_v, hidden.sum(axis=0)
    return float(max(np.abs(bias).max() for bias in biases))


def cd_bias_bound(
    model: BernoulliRBM, X: Any, k: int, sample_weight: Any = None
) -> float:
    """Compute a bound on :func:`cd_bias`: ½‖q − p‖₁ · (1 − exp(−(m + n)·Δ))ᵏ.

    Here m and n are the sizes of the layers, and Δ is the largest absolute input that
    any unit can receive. The bound falls noticeably with k only for small weights.

    Parameters
    ----------
    model : BernoulliRBM
        A fitted model with binary hidden units, and at most 25 in its smaller layer.
    X : array-like of shape (n_samples, n_features)
        Complete rows of bits.
    k : int
        The number of Gibbs steps.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in q.

    Returns
    -------
    bound : float
        The expected update of no parameter is further than this from its gradient.

    References
    ----------
    A. Fischer and C. Igel (2011). Bounding the bias of contrastive divergence
    learning. Neural Computation 23(3).

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import cd_bias_bound
    >>> rbm = BernoulliRBM.from_parameters([[0.1, 0.1]], [0.0, 0.0], [0.0])
    >>> [round(cd_bias_bound(rbm, [[1, 1]], k), 3) for k in (1, 3)]
    [0.332, 0.068]
    """
    k = check_count(k, "k")
    rbm, v, q = bit_problem(model, X, sample_weight, "cd_bias_bound")
    if not rbm.hidden.is_binary():
        raise ValueError(
            f"The bound holds for binary hidden units, and these are {model.hidden_!r}."
            " Use cd_bias, which is exact."
        )
    enumeration.check_enumerable(
        enumeration.n_bits(rbm),
        "For a larger model, see mixing_report.",
    )
    p = np.exp(-rbm.free_energy(v) - enumeration.exact_log_partition(rbm))
    largest_input = max(
        np.abs(
            side.hidden.bias + part(side.coupling.unit_fields(), 0).sum(axis=0)
        ).max()
        for side in (rbm, rbm.transposed())
        for part in (np.minimum, np.maximum)
    )
    least_chance = np.exp(-sum(rbm.shape) * largest_input)
    return float(np.maximum(q - p, 0).sum() * np.exp(xlog1py(k, -least_chance)))
