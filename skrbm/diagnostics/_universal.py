"""The RBM that matches any distribution on bits."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skrbm._columns import spins
from skrbm._estimators.bernoulli import BernoulliRBM
from skrbm.diagnostics._inputs import dense, distribution

#: `universal_rbm` has a hidden unit for each distinct row, and refuses more than this.
MAX_PATTERNS = 4096


def universal_rbm(
    X: Any, sample_weight: Any = None, *, tol: float = 1e-4
) -> BernoulliRBM:
    """Build an RBM that matches the distribution of the rows, with no training.

    Each distinct row gets a hidden unit that fires for that row alone. This shows that
    an RBM can hold any distribution on bits. It gives other rows almost no probability,
    so it does not generalise.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Complete rows of bits, at most 4,096 of them distinct.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in q.
    tol : float, default=1e-4
        About the divergence KL(q ‖ p) that is left.

    Returns
    -------
    rbm : BernoulliRBM
        A fitted model.

    References
    ----------
    N. Le Roux and Y. Bengio (2008). Representational power of restricted Boltzmann
    machines and deep belief networks. Neural Computation 20(6).

    Examples
    --------
    >>> from skrbm.diagnostics import kl_divergence, universal_rbm
    >>> parity = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> rbm = universal_rbm(parity)
    >>> rbm.n_components, kl_divergence(rbm, parity) < 1e-3
    (4, True)
    """
    check_scalar(tol, "tol", Real, min_val=0, max_val=1, include_boundaries="neither")
    rows = dense(X)
    if has_spins := bool(rows.min() == -1 and np.all(np.abs(rows) == 1)):
        rows = spins.to_bits(rows)
    first, q = distribution(rows, sample_weight)
    if len(q) > MAX_PATTERNS:
        raise ValueError(
            f"X has {len(q):,} distinct rows, above the limit of {MAX_PATTERNS:,}. "
            "Fit a BernoulliRBM to it instead."
        )
    patterns, n_visible = rows[first], rows.shape[1]
    # Every row has the weight 1 with no unit on. Pattern i adds q_i·2ᵐ/tol to its own,
    # and at most tol/K to that of any other.
    log_total = n_visible * np.log(2) - np.log(tol)
    weights = 2 * (log_total + np.log(len(q)) - np.log(tol)) * (patterns - 0.5)
    hidden_bias = log_total + np.log(q) - np.vecdot(weights, patterns)
    rbm = BernoulliRBM.from_parameters(weights, np.zeros(n_visible), hidden_bias)
    rbm._has_spins = has_spins
    return rbm
