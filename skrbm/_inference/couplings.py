"""The pairwise terms of a model's log-probability, in the zero-sum gauge.

A hidden unit adds Γ(c + Σᵢ wᵢ(aᵢ)) to log p, where Γ is its log normaliser and aᵢ is
the state of variable i. Write Γ(c + x) = Σ g(ω)·exp(iωx) over the range of x. A term's
mean over uniform states factorises, so with φᵢ the mean of exp(iω·wᵢ) over its states,

    Jᵢⱼ(a, b) = Σ g(ω) · Πₖ φₖ · (exp(iω·wᵢ(a)) / φᵢ − 1) · (exp(iω·wⱼ(b)) / φⱼ − 1)

which is a matrix product. All arrays are NumPy's, in float64.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import erfc

from skrbm._arrays import map_rows
from skrbm._models.general import GeneralMachine
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM

#: Smaller terms of Γ's Fourier series are left out. The series has converged once its
#: last terms are this small.
TOLERANCE = 1e-10
#: Γ fades to zero over this distance beyond its range, and so becomes periodic.
MARGIN = 10
#: Γ is first evaluated at this many points, which double until its series converges.
FIRST_POINTS = 2**7
#: If it has not converged with this many, the model is refused.
MAX_POINTS = 2**16
#: By Hoeffding's bound, a sum is this many of its scales out with a chance under 1e-10.
N_SCALES = 7


def of_restricted(model: RBM) -> np.ndarray:
    """(variables, variables, states, states), where each hidden unit stands alone."""
    inputs, is_state = _inputs(model)
    sizes = is_state.sum(axis=1)[:, None, None]
    means = inputs.sum(axis=1, keepdims=True) / sizes
    inputs = (inputs - means) * is_state[:, :, None]
    most = np.abs(inputs).max(axis=1)
    likely = 2 * most.max(axis=0) + N_SCALES * np.linalg.norm(most, axis=0)
    reach = float(np.minimum(most.sum(axis=0), likely).max())
    centres = model.hidden.bias + means.sum(axis=(0, 1))
    frequencies, series = _fourier_series(model.hidden, centres, reach)

    total = np.zeros((is_state.size, is_state.size))
    for w, g in zip(inputs.transpose(2, 0, 1), series.T, strict=True):
        kept = np.abs(g) > TOLERANCE
        waves = np.exp(1j * w[:, :, None] * frequencies[kept]) * is_state[:, :, None]
        phi = waves.sum(axis=1, keepdims=True) / sizes
        phi[phi == 0] = TOLERANCE**3
        # This bounds every pair's term, and among many variables is often nothing.
        bounds = np.abs(g[kept]) * np.sort(np.abs(phi[:, 0]), axis=0)[2:].prod(axis=0)
        factors = (g[kept] * phi.prod(axis=(0, 1)))[bounds > TOLERANCE]
        terms = ((waves / phi - 1) * is_state[:, :, None])[:, :, bounds > TOLERANCE]
        terms = np.ascontiguousarray(terms).reshape(is_state.size, -1)
        total += (terms * factors).view(float) @ terms.conj().view(float).T
    couplings = ((total + total.T) / 2).reshape(2 * is_state.shape)
    couplings = couplings.transpose(0, 2, 1, 3).copy()
    couplings[np.diag_indices(len(is_state))] = 0
    return couplings


def of_pairs(model: GeneralMachine) -> np.ndarray:
    """The same of a general machine that has no hidden units."""
    sites = model.sites
    gauge = np.zeros((len(sites.sizes), sites.sizes.max(), model.visible.size))
    for own, size, units in zip(gauge, sites.sizes, sites.units, strict=True):
        # A bit's one unit stands for its last state.
        own[:size, units] = (np.eye(size) - 1 / size)[:, units.start - units.stop :]
    centring = sparse.csr_array(gauge.reshape(-1, model.visible.size))
    total = model.coupling.up(centring) @ centring.T
    return total.reshape(2 * gauge.shape[:2]).transpose(0, 2, 1, 3).copy()


def _inputs(model: RBM) -> tuple[np.ndarray, np.ndarray]:
    """wᵢ(a) as (variables, states, hidden units), and which of those states exist."""
    layer, weights = model.visible, model.coupling.unit_fields()
    sizes, starts = layer.cardinalities(), np.cumsum([0, *layer.widths()[:-1]])
    is_state = np.arange(sizes.max()) < sizes[:, None]
    states = layer.decode(np.where(is_state, np.arange(sizes.max()), 0).T.astype(float))
    inputs = [np.add.reduceat(v[:, None] * weights, starts) for v in states]
    return np.stack(inputs, axis=1) * is_state[:, :, None], is_state


def _fourier_series(
    layer: Layer, centres: np.ndarray, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """ω > 0 and 2g(ω) for each unit's Γ(centre + x), where |x| ≤ `reach`."""
    period, n_points = 2 * (reach + MARGIN), FIRST_POINTS
    while n_points <= MAX_POINTS:
        x = np.fft.fftfreq(n_points)[:, None] * period
        window = erfc(np.abs(x) - reach - MARGIN / 2) / 2
        with np.errstate(all="ignore"):
            values = window * layer.log_normalizer(centres + x)
            series = np.fft.rfft(values, axis=0, norm="forward")[1:]
        if np.abs(series[-n_points // 8 :]).max() < TOLERANCE:
            return 2 * np.pi / period * np.arange(1, len(series) + 1), 2 * series
        n_points *= 2
    raise ValueError(
        "The hidden units' log normaliser is not finite and smooth for fields up to "
        f"{period / 2:.3g} from their usual ones. Fit with more weight_decay, or with "
        "another type of hidden unit."
    )


def by_enumeration(
    free_energy: Callable[[np.ndarray], np.ndarray], sizes: np.ndarray, width: int
) -> np.ndarray:
    """The same from the `free_energy` of all rows of codes, each `width` cells."""

    def log_weights(rows: np.ndarray) -> np.ndarray:
        return -free_energy(
            np.stack(np.unravel_index(rows, sizes), axis=1, dtype=float)
        )

    table = map_rows(log_weights, int(sizes.prod()), width).reshape(sizes)
    couplings = np.zeros((len(sizes), len(sizes), sizes.max(), sizes.max()))
    for i, j in combinations(range(len(sizes)), 2):
        pair = table.mean(axis=tuple(set(range(len(sizes))) - {i, j}))
        pair -= pair.mean(axis=0)
        pair -= pair.mean(axis=1, keepdims=True)
        couplings[i, j, : sizes[i], : sizes[j]] = pair
    return couplings + couplings.transpose(1, 0, 3, 2)
