"""How well a fitted model's Gibbs chains mix."""

from numbers import Integral
from typing import Any, NamedTuple

from sklearn.utils import check_scalar

from skrbm._arrays import to_numpy
from skrbm._estimators.checks import host_weights
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._inference import mixing, posterior, sampling
from skrbm._inference.path import Path
from skrbm._random import RandomStateLike
from skrbm._training.memory import refuse
from skrbm.diagnostics._inputs import check_model

#: The rows, and the samples, whose free energies `mixing_report` compares.
N_COMPARED = 500


class MixingReport(NamedTuple):
    """What :func:`mixing_report` returns.

    Parameters
    ----------
    autocorrelation_time : float
        The number of steps that give one independent sample. Near ``n_steps / 2``
        it means only that the true time is at least that.
    r_hat : float
        The spread of all chains over the spread within one (split R̂). Above about 1.1,
        chains have stayed apart.
    free_energy_gap : float
        The mean free energy of the rows less that of ``model.sample``, in nats. Far
        above zero, the model prefers other rows to the data.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.diagnostics import mixing_report
    >>> coins = BernoulliRBM.from_parameters([[0.0, 0.0]], [0.0, 0.0], [0.0])
    >>> round(mixing_report(coins, [[0, 1]], n_steps=8).free_energy_gap, 3)
    0.0
    """

    autocorrelation_time: float
    r_hat: float
    free_energy_gap: float


def mixing_report(
    model: DensityRBM,
    X: Any,
    sample_weight: Any = None,
    *,
    n_steps: int = 1000,
    n_chains: int = 32,
    random_state: RandomStateLike = None,
) -> MixingReport:
    """Run Gibbs chains from rows of X, and measure how well they mix.

    The chains are followed in their free energy, and along the four directions in which
    the rows' hidden means vary most. The worst of these is reported.

    Parameters
    ----------
    model : estimator
        A fitted ``BernoulliRBM``, ``GaussianRBM``, ``CategoricalRBM`` or ``MixedRBM``.
    X : array-like of shape (n_samples, n_features)
        Rows like those of ``fit``. Missing values are drawn.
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
    report : :class:`MixingReport`
        A named tuple of ``autocorrelation_time``, ``r_hat`` and ``free_energy_gap``.

    References
    ----------
    A. Gelman and D. Rubin (1992). Inference from iterative simulation using multiple
    sequences. Statistical Science 7(4).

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
    wanted = "a BernoulliRBM, GaussianRBM, CategoricalRBM or MixedRBM"
    check_model(model, DensityRBM, wanted, "mixing_report")
    check_scalar(n_steps, "n_steps", Integral, min_val=8)
    check_scalar(n_chains, "n_chains", Integral, min_val=2)
    values = model._values(X, "mixing_report")
    weights = host_weights(sample_weight, values.shape[0])
    rbm, stream = model._model(model._working_like()), model._stream(random_state)
    n_rows, width = max(n_chains, N_COMPARED), rbm.visible.size + rbm.hidden.size
    work = f"Following {n_chains:,} chains for {n_steps:,} steps"
    refuse(n_chains * (width + n_steps), rbm.visible.bias, work, "Lower them")
    rows = stream.generator().choice(len(weights), n_rows, p=weights / weights.sum())
    v = rbm.visible.observe(model._states(values, rbm.visible.bias)(rows), stream)
    v = posterior.sample(rbm, v, n_steps // 8, stream)

    traces = mixing.traces(rbm, v, n_chains, n_steps, stream)[:, n_steps // 2 :]
    samples = sampling.sample(Path(rbm), N_COMPARED, n_steps, stream, model.verbose)
    data, own = (to_numpy(rbm.free_energy(x)).mean(dtype=float) for x in (v, samples))
    return MixingReport(
        max(mixing.autocorrelation_time(trace) for trace in traces),
        max(mixing.r_hat(trace) for trace in traces),
        float(data - own),
    )
