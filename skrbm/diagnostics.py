"""Checks on a fitted model and on the chains that train it.

The rows of ``X``, with an optional ``sample_weight``, are a distribution q, and the
model is p. All but :func:`mixing_report` are exact, and meant for small models.
"""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax, xlog1py
from sklearn.utils import check_array, check_scalar

from skrbm._arrays import to_numpy
from skrbm._estimators.base import check_count, host_weights
from skrbm._estimators.bernoulli import BernoulliRBM
from skrbm._estimators.density import DensityRBM
from skrbm._likelihood import enumeration, gaps
from skrbm._machine import Machine, Phase, contrast
from skrbm._random import RandomStateLike
from skrbm._sampling import annealed, mixing
from skrbm._training.measures import observe
from skrbm.units import Bernoulli
from skrbm.units._layer import Layer

__all__ = [
    "cd_bias",
    "cd_bias_bound",
    "kl_divergence",
    "log_likelihood_gradient",
    "mixing_report",
    "universal_rbm",
]

#: `cd_bias` holds tables with an entry for each joint state of the two layers.
_MAX_JOINT_BITS = 24
#: `universal_rbm` has a hidden unit for each distinct row, and refuses more than this.
_MAX_PATTERNS = 4096
#: The rows, and the samples, whose free energies `mixing_report` compares.
_N_COMPARED = 500


class _Gradient(NamedTuple):
    components: np.ndarray
    intercept_visible: np.ndarray
    intercept_hidden: np.ndarray


class _MixingReport(NamedTuple):
    autocorrelation_time: float
    r_hat: float
    free_energy_gap: float


def kl_divergence(model: Any, X: Any, sample_weight: Any = None) -> float:
    """Compute KL(q ‖ p), the Kullback–Leibler divergence from the data to the model.

    It is how far the mean log-likelihood is below the best possible one. It is as
    exact as the model's ``log_likelihood``, which anneals for a large model.

    Parameters
    ----------
    model : estimator
        A fitted density model of bits or categories.
    X : array-like of shape (n_samples, n_features)
        Discrete rows without gaps.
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
    if isinstance(model, DensityRBM):
        values = model._values(X, "kl_divergence")
        if not model._machine(model._working_like()).visible.cardinalities().all():
            raise ValueError(
                "The divergence from a finite set of rows to a model of real columns "
                "is infinite. Compare such models by their score."
            )
        rows = _dense(model._states(values, np.empty(0))(np.arange(values.shape[0])))
    else:
        rows = _dense(X)
    first, q = _distribution(rows, sample_weight)
    return float(q @ (np.log(q) - to_numpy(model.log_likelihood(X))[first]))


def log_likelihood_gradient(
    model: BernoulliRBM, X: Any, sample_weight: Any = None
) -> _Gradient:
    """Compute the exact gradient of the mean log-likelihood.

    Parameters
    ----------
    model : BernoulliRBM
        A fitted model, whose smaller layer has at most 2**25 states.
    X : array-like of shape (n_samples, n_features)
        Rows of bits without gaps.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in q.

    Returns
    -------
    gradient : named tuple
        Its fields ``components``, ``intercept_visible`` and ``intercept_hidden`` are
        NumPy arrays shaped as the model's.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import log_likelihood_gradient
    >>> coins = BernoulliRBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
    >>> log_likelihood_gradient(coins, [[0, 1]]).intercept_visible
    array([-0.5,  0.5])
    """
    machine, v, q = _problem(model, X, sample_weight, "log_likelihood_gradient")
    enumeration.check_enumerable(
        enumeration.smaller_side(machine).visible,
        'Only sampling can estimate such a gradient, as algorithm="pt" does.',
    )
    data = Phase(v, machine.mean_hidden(v), q[:, None])
    gradient = contrast(data, enumeration.exact_phase(machine))
    return _Gradient(
        gradient["weights"].T, gradient["visible_bias"], gradient["hidden_bias"]
    )


def cd_bias(model: BernoulliRBM, X: Any, k: int, sample_weight: Any = None) -> float:
    """Compute how far the expected CD-k update is from the true gradient.

    Parameters
    ----------
    model : BernoulliRBM
        A fitted model, whose two layers have at most 2**24 states together.
    X : array-like of shape (n_samples, n_features)
        Rows of bits without gaps.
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
    machine, v, q = _problem(model, X, sample_weight, "cd_bias")
    layers = machine.visible, machine.hidden
    enumeration.check_enumerable(
        Layer([block for layer in layers for block in layer.blocks]),
        "For a larger model, see cd_bias_bound or mixing_report.",
        _MAX_JOINT_BITS,
    )
    all_v, all_h = (np.concat(list(enumeration.all_states(x, v, 1))) for x in layers)
    log_joint = machine.hidden_field(all_v) @ all_h.T - machine.hidden.total_energy(
        all_h
    )
    log_joint += (all_v @ machine.visible_bias)[:, None]
    up, down = softmax(log_joint, axis=1), softmax(log_joint, axis=0)

    # A step leaves p as it is, so it can act on q − p, which then shrinks to zero.
    excess = -softmax(-machine.free_energy(all_v))
    excess[v.astype(int) @ 2 ** np.arange(v.shape[1])] += q
    for _ in range(k):
        excess = down @ (excess @ up)
    hidden = excess[:, None] * machine.mean_hidden(all_v)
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
        Rows of bits without gaps.
    k : int
        The number of Gibbs steps.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in q.

    Returns
    -------
    bound : float
        The expected update of no parameter is further than this from its gradient.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import cd_bias_bound
    >>> rbm = BernoulliRBM.from_parameters([[0.1, 0.1]], [0.0, 0.0], [0.0])
    >>> [round(cd_bias_bound(rbm, [[1, 1]], k), 3) for k in (1, 3)]
    [0.332, 0.068]
    """
    k = check_count(k, "k")
    machine, v, q = _problem(model, X, sample_weight, "cd_bias_bound")
    if not isinstance(model._hidden, Bernoulli):
        raise ValueError(
            f"The bound holds for binary hidden units, and these are {model._hidden!r}."
            " Use cd_bias, which is exact."
        )
    enumeration.check_enumerable(
        enumeration.smaller_side(machine).visible,
        "For a larger model, see mixing_report.",
    )
    p = np.exp(-machine.free_energy(v) - enumeration.exact_log_partition(machine))
    largest_input = max(
        np.abs(side.hidden_bias + part(side.weights, 0).sum(axis=0)).max()
        for side in (machine, machine.transposed())
        for part in (np.minimum, np.maximum)
    )
    least_chance = np.exp(-sum(machine.weights.shape) * largest_input)
    return float(np.maximum(q - p, 0).sum() * np.exp(xlog1py(k, -least_chance)))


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
        Rows of bits without gaps, at most 4,096 of them distinct.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in q.
    tol : float, default=1e-4
        About the divergence KL(q ‖ p) that is left.

    Returns
    -------
    rbm : BernoulliRBM
        A fitted model.

    Examples
    --------
    >>> from skrbm.diagnostics import kl_divergence, universal_rbm
    >>> parity = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    >>> rbm = universal_rbm(parity)
    >>> rbm.n_components, kl_divergence(rbm, parity) < 1e-3
    (4, True)
    """
    check_scalar(tol, "tol", Real, min_val=0, max_val=1, include_boundaries="neither")
    rows = _dense(X)
    first, q = _distribution(rows, sample_weight)
    if len(q) > _MAX_PATTERNS:
        raise ValueError(
            f"X has {len(q):,} distinct rows, above the limit of {_MAX_PATTERNS:,}. "
            "Fit a BernoulliRBM to it instead."
        )
    patterns, n_visible = rows[first], rows.shape[1]
    # Every row has the weight 1 with no unit on. Pattern i adds q_i·2ᵐ/tol to its own,
    # and at most tol/K to that of any other.
    log_total = n_visible * np.log(2) - np.log(tol)
    weights = 2 * (log_total + np.log(len(q)) - np.log(tol)) * (patterns - 0.5)
    hidden_bias = log_total + np.log(q) - np.vecdot(weights, patterns)
    return BernoulliRBM.from_parameters(weights, np.zeros(n_visible), hidden_bias)


def mixing_report(
    model: DensityRBM,
    X: Any,
    sample_weight: Any = None,
    *,
    n_steps: int = 1000,
    n_chains: int = 32,
    random_state: RandomStateLike = None,
) -> _MixingReport:
    """Run Gibbs chains from rows of X, and measure how well they mix.

    The chains are followed in their free energy, and along the four directions in which
    the rows' hidden means vary most. The worst of these is reported.

    Parameters
    ----------
    model : estimator
        A fitted ``BernoulliRBM``, ``GaussianRBM``, ``CategoricalRBM`` or ``MixedRBM``.
    X : array-like of shape (n_samples, n_features)
        Rows like those of ``fit``. Gaps are drawn.
    sample_weight : array-like of shape (n_samples,), default=None
        The weight of each row in q.
    n_steps : int, default=1000
        The length of each chain, of which the first half is discarded.
    n_chains : int, default=32
        The number of chains.
    random_state : int, RandomState, Generator or None, default=None
        With None, each call runs new chains.

    Returns
    -------
    report : named tuple
        ``autocorrelation_time``
            The number of steps that are worth one independent sample. Near
            ``n_steps / 2`` it means only that the true time is at least that.
        ``r_hat``
            The spread of all chains over the spread within one (split R̂). Above about
            1.1, chains have stayed apart.
        ``free_energy_gap``
            The mean free energy of the rows less that of ``model.sample``, in nats.
            Far above zero, the model prefers other rows to the data.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import mixing_report, universal_rbm
    >>> X = [[0, 0, 0], [1, 1, 1]]
    >>> coins = BernoulliRBM.from_parameters([[0.1, 0.1, 0.1]], [0, 0, 0], [0])
    >>> mixing_report(coins, X, n_steps=100, random_state=0).r_hat < 1.1
    True
    >>> mixing_report(universal_rbm(X), X, n_steps=100, random_state=0).r_hat < 1.1
    False
    """
    _check_model(model, DensityRBM, "an RBM that models its rows", "mixing_report")
    check_scalar(n_steps, "n_steps", Integral, min_val=8)
    check_scalar(n_chains, "n_chains", Integral, min_val=2)
    values = model._values(X, "mixing_report")
    weights = host_weights(sample_weight, values.shape[0])
    path, stream = model._path(), model._stream(random_state)
    machine, n_rows = path.machine, max(n_chains, _N_COMPARED)
    rows = stream.generator().choice(len(weights), n_rows, p=weights / weights.sum())
    v = observe(machine, model._states(values, machine.weights)(rows), stream)
    v = gaps.sample_gaps(machine, v, n_steps // 8, stream)

    traces = mixing.traces(machine, v, n_chains, n_steps, stream)[:, n_steps // 2 :]
    samples = annealed.sample(path, _N_COMPARED, n_steps, stream, model.verbose)
    data, own = (
        to_numpy(machine.free_energy(x)).mean(dtype=float) for x in (v, samples)
    )
    return _MixingReport(
        max(mixing.autocorrelation_time(trace) for trace in traces),
        max(mixing.r_hat(trace) for trace in traces),
        float(data - own),
    )


def _check_model(model: Any, kind: type, description: str, function: str) -> None:
    if not isinstance(model, kind):
        raise TypeError(f"{function} needs {description}, not {type(model).__name__}.")


def _dense(X: Any) -> np.ndarray:
    """`X` as a float64 NumPy array."""
    X = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan")
    return (
        X.astype(float).toarray() if sparse.issparse(X) else to_numpy(X).astype(float)
    )


def _distribution(
    rows: np.ndarray, sample_weight: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of some weight first occurs, and its probability."""
    if len(odd := np.argwhere((rows != 0) & (rows != 1))):
        row, found = odd[0][0], rows[tuple(odd[0])]
        raise ValueError(
            f"q must be a distribution on discrete rows, but row {row} of X holds "
            f"{'a gap or an unseen category' if np.isnan(found) else found}. Turn grey "
            "values into bits (X > 0.5), and drop incomplete rows."
        )
    _, first, which = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    q = np.bincount(which.ravel(), host_weights(sample_weight, len(rows)))
    return first[q > 0], q[q > 0] / q.sum()


def _problem(
    model: BernoulliRBM, X: Any, sample_weight: Any, function: str
) -> tuple[Machine, np.ndarray, np.ndarray]:
    """The machine in NumPy float64, the distinct rows, and their probabilities."""
    _check_model(model, BernoulliRBM, "a BernoulliRBM", function)
    rows = _dense(model._values(X, function))
    first, q = _distribution(rows, sample_weight)
    return model._machine(rows), rows[first], q
