"""The RBM for real columns."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from skrbm._arrays import to_numpy
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.parameters import MASKED, RESTRICTED, Constraints
from skrbm._models.layer import UnitTypes
from skrbm._random import RandomStateLike
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import Gaussian, Units


@shared_docstring
class GaussianRBM(DensityRBM):
    """Restricted Boltzmann machine for real columns, in any units.

    Given the hidden units, each column is normal with the mean
    ``intercept_visible_ + h @ components_`` and the variance ``variance_``. Columns
    are standardised inside, so no scaler is needed, and samples, reconstructions and
    densities are in the columns' own units.

    Parameters
    ----------
    {parameters}
    variance : "learn" or float, default="learn"
        The variance of a column given the hidden units, as a share of that column's
        variance in the data (of 1, if the column is constant).
    min_variance : float, default=0.01
        The floor under a learnt variance, as such a share.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
        What each hidden unit adds to the columns' means.
    intercept_visible_ : array of shape (n_features,)
        The columns' means when every hidden unit is off.
    intercept_hidden_ : array of shape (n_components,)
        The biases of the hidden units, whose field for the row x is
        ``intercept_hidden_ + components_ @ (x / variance_)``.
    variance_ : array of shape (n_features,)
        Each column's variance given the hidden units, in its own units.
    {hidden columns training common}

    References
    ----------
    K. Cho, A. Ilin and T. Raiko (2011). Improved learning of Gaussian-Bernoulli
    restricted Boltzmann machines. ICANN.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skrbm import GaussianRBM
    >>> X = load_wine().data
    >>> rbm = GaussianRBM(10, random_state=0).fit(X)
    >>> rbm.transform(X).shape
    (178, 10)
    >>> proline = rbm.sample(500, random_state=0)[:, -1]
    >>> bool(600 < proline.mean() < 900)
    True
    """

    _parameter_constraints: ClassVar[Constraints] = (
        RESTRICTED | MASKED | Gaussian._parameter_constraints
    )

    def __init__(
        self,
        n_components: int = 256,
        *,
        variance: str | float = "learn",
        min_variance: float = 0.01,
        hidden: str | Units = "bernoulli",
        connectivity: Any = None,
        algorithm: str | Algorithm = "auto",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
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

    def _column_choices(self) -> tuple[Any, Any, str]:
        return "gaussian", "auto", "gaussian"

    def _unit_types(self) -> UnitTypes:
        return self._codec.unit_types(Gaussian(self.variance, self.min_variance))

    def _structure(self) -> Iterator[tuple[str, str]]:
        yield from super()._structure()
        if not isinstance(self.variance, str):
            precision = to_numpy(self._model(self._working_like()).visible.precision())
            if not np.allclose(precision * self.variance, 1, rtol=1e-3):
                yield "other variances", f"variance={self.variance}"
