"""First weights under which the real columns are about normal, with their covariance.

Hidden bits with small weights act linearly. If Γ has the columns' precisions and C the
bits' variances, the columns have the precision matrix Γ − W C Wᵀ. That is solved for W,
as in factor analysis, with each factor spread over all the bits.

From zero weights, the first draws of missing cells would ignore the rest of their rows.
The model would learn that, and where few cells are observed it would never unlearn it.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from skrbm._arrays import Array, as_like, map_rows, on_one_thread, to_numpy
from skrbm._models.restricted import RBM
from skrbm._rows import Data

#: The most rows that are drawn to estimate the mean and the covariance.
N_ROWS = 4096
#: The rounds of EM that fill those rows' missing cells.
N_ROUNDS = 40
#: Fewer rows than this often lie near a line by chance.
MIN_ROWS_TO_CORRELATE = 5
#: Correlations are shrunk by at least this share, which keeps their matrix invertible.
RIDGE = 0.01
#: One linear factor is fitted per this many hidden bits, whose sum is about normal.
BITS_A_FACTOR = 8
#: A hidden bit acts linearly while the variance that it explains is under this times
#: the columns' noise variance.
MAX_LOAD = 0.2
#: With fewer rows than this for each real column, a fit takes shorter steps, so that it
#: stays near its start.
ROWS_A_COLUMN = 4


class Moments(NamedTuple):
    """A normal distribution, fitted to the real units of rows that may have gaps."""

    mean: np.ndarray
    #: Its correlations are shrunk by the factor `signal`.
    covariance: np.ndarray
    #: The share of the squared correlations that is not chance, which is one less the
    #: shrinkage of Schäfer and Strimmer (2005).
    signal: float
    #: The most that filling the gaps moves a column's mean, in standard deviations.
    shift: float
    #: What multiplies a column's steps. With few cells they are mostly noise, which an
    #: adaptive optimizer would follow at full speed.
    paces: np.ndarray

    @classmethod
    def of(cls, data: Data, units: list[int]) -> Self:
        generator = np.random.default_rng(0)
        n_drawn = len(data.rows) * max(N_ROWS // len(data.rows), 1)
        rows = data.rows.draw(min(n_drawn, N_ROWS), generator)

        def reals(block: np.ndarray) -> np.ndarray:
            return to_numpy(data.states(rows[block]))[:, units].astype(float)

        x = map_rows(reals, len(rows), data.width)  # Categories can make states wide.
        return on_one_thread(x, partial(cls._of_rows, x, len(data.rows), generator))

    @classmethod
    def _of_rows(
        cls, x: np.ndarray, n_rows: int, generator: np.random.Generator
    ) -> Self:
        """By stochastic EM (Celeux and Diebolt, 1985), with a Gibbs sweep a round."""
        missing = np.isnan(x)
        seen = (~missing).astype(float)
        observed_mean = np.nansum(x, axis=0) / np.maximum(seen.sum(axis=0), 1)
        n_pairs = seen.T @ seen * (n_rows / len(x))
        x = np.where(missing, observed_mean + generator.normal(size=x.shape), x)
        for _ in range(N_ROUNDS if missing.any() else 0):
            mean, precision = x.mean(axis=0), np.linalg.inv(_shrunk(x, n_pairs)[0])
            for j in np.flatnonzero(missing.any(axis=0)):
                rows, own = missing[:, j], precision[j, j]
                noise = generator.normal(0, own**0.5, rows.sum())
                x[rows, j] += (noise - (x[rows] - mean) @ precision[j]) / own
        mean, (covariance, signal) = x.mean(axis=0), _shrunk(x, n_pairs)
        shifts = np.abs(mean - observed_mean) / np.sqrt(np.diag(covariance))
        cells = np.diag(n_pairs) / min(ROWS_A_COLUMN * len(mean), n_rows)
        return cls(mean, covariance, signal, float(shifts.max()), cells.clip(0, 1) ** 2)

    def paces_of(self, model: RBM) -> dict[str, Array]:
        """By parameter, what multiplies its steps; empty if nothing does."""
        visible, paces = model.visible, np.ones(model.visible.size)
        paces[visible.real()] = self.paces
        if np.allclose(paces, 1):
            return {}
        own = as_like(paces, visible.bias)
        scaled = {name: own[where] for name, where in visible.scaled_columns.items()}
        return {"weights": own[:, None], visible.bias_name: own} | scaled

    def start(self, model: RBM) -> None:
        """Give these moments to a `model` of hidden bits that has small weights."""
        (visible, hidden), weights = model.layers, model.parameters()["weights"]
        real, n_factors = np.flatnonzero(visible.real()), hidden.size // BITS_A_FACTOR
        w, means, c = (
            to_numpy(x).astype(float) for x in (weights, visible.means, hidden.bias)
        )
        c += means @ w
        loadings = self._loadings(self._set_precisions(model, real))[:, -n_factors:]
        directions = w[real[: loadings.shape[1]]]
        w[real], activity = self._spread(loadings, directions, c)
        means[real] = self.mean

        weights[...], visible.means = as_like(w, weights), as_like(means, weights)
        field = visible.field_for(visible.means[None, :])[0, :]
        visible.bias[...] = field - as_like(w @ activity, weights)
        hidden.bias[...] = as_like(c - means @ w, weights)

    def _set_precisions(self, model: RBM, real: np.ndarray) -> np.ndarray:
        """As high as the covariance needs, while the hidden bits can stay linear."""
        visible, precision = model.visible, np.linalg.inv(self.covariance)
        own, wanted = np.diag(precision), np.ones(visible.size)
        needed = np.linalg.eigvalsh(precision / np.sqrt(np.outer(own, own)))[-1]
        variances = np.diag(self.covariance)
        # Past twice a column's precision given the others, chains slow for little gain.
        loads = (own * variances * min(needed, 2) - 1).clip(0)
        loads /= max(loads.sum() / (MAX_LOAD * model.hidden.size), 1)
        wanted[real] = (1 + loads) / variances
        for block, columns in zip(visible.blocks, visible.columns, strict=True):
            block._start_at(as_like(wanted[columns], visible.bias))
        return to_numpy(visible.precision()).astype(float)[real]

    def _loadings(self, precisions: np.ndarray) -> np.ndarray:
        """The likeliest L for the precision matrix Γ − L Lᵀ, strongest factor last."""
        root = np.sqrt(precisions)[:, None]
        stretches, axes = np.linalg.eigh(root * self.covariance * root.T)
        return root * axes * np.sqrt(1 - 1 / stretches.clip(1))

    def _spread(
        self, loadings: np.ndarray, directions: np.ndarray, c: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """W for which W C Wᵀ = L Lᵀ, and the means of bits whose mean fields are c."""
        w = np.zeros((len(loadings), len(c)))
        for _ in range(6):  # C depends on W, by the probit approximation of a sigmoid.
            slope = (1 + np.pi / 8 * np.vecdot(w.T, w.T @ self.covariance)) ** -0.5
            activity = expit(slope * c)
            variances = slope * activity * (1 - activity)
            lower = np.linalg.cholesky(directions * variances @ directions.T)
            w = loadings @ np.linalg.solve(lower, directions)
        return w, activity


def _shrunk(x: np.ndarray, n_pairs: np.ndarray) -> tuple[np.ndarray, float]:
    """The covariance and the signal, where `n_pairs` rows show each two columns."""
    covariance = np.atleast_2d(np.cov(x.T, bias=True))
    variances = np.diag(covariance)
    scales = np.sqrt(np.where(variances > 1e-12, variances, 1))
    correlations = covariance / np.outer(scales, scales)
    pairs = np.triu_indices(len(scales), 1)
    squares, counts = correlations[pairs] ** 2, n_pairs[pairs]
    squares, counts = (a[counts >= MIN_ROWS_TO_CORRELATE] for a in (squares, counts))
    chance = np.sum((1 - squares) ** 2 / (counts - 1))
    signal = float(1 - chance / squares.sum()) if squares.sum() > chance else 0.0
    correlations *= min(signal, 1 - RIDGE)
    np.fill_diagonal(correlations, 1)
    return correlations * np.outer(scales, scales), signal
