"""The RBM for real columns."""

from typing import Any, ClassVar

import numpy as np

from skrbm._arrays import to_numpy
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.table_density import TableRBM
from skrbm._random import RandomStateLike
from skrbm.algorithms._base import Algorithm
from skrbm.optimizers._base import Optimizer
from skrbm.units import Gaussian, Units


@shared_docstring
class GaussianRBM(TableRBM):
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
    visible_types_, categories_ : dict, list
        As in :class:`MixedRBM`: here every column is Gaussian, with no categories.
    {attributes}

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

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TableRBM._parameter_constraints,
        **Gaussian._parameter_constraints,
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        variance: str | float = "learn",
        min_variance: float = 0.01,
        hidden: str | Units = "bernoulli",
        algorithm: str | Algorithm = "pcd",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        schedule: str = "linear",
        centering: bool = True,
        sparsity_target: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        super().__init__(
            n_components,
            hidden=hidden,
            algorithm=algorithm,
            n_gibbs_steps=n_gibbs_steps,
            learning_rate=learning_rate,
            batch_size=batch_size,
            n_iter=n_iter,
            optimizer=optimizer,
            momentum=momentum,
            weight_decay=weight_decay,
            schedule=schedule,
            centering=centering,
            sparsity_target=sparsity_target,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            n_iter_no_change=n_iter_no_change,
            tol=tol,
            warm_start=warm_start,
            dtype=dtype,
            verbose=verbose,
            random_state=random_state,
        )
        self.variance = variance
        self.min_variance = min_variance

    def _begin(self, streaming: bool) -> bool:
        resuming = super()._begin(streaming)
        if resuming and not isinstance(self.variance, str):
            precision = to_numpy(self._stored_parameters()["precision_0"])
            if not np.allclose(precision * self.variance, 1, rtol=1e-3):
                raise ValueError(
                    "The fitted model has other variances, and cannot go on with "
                    f"variance={self.variance}. Call fit with warm_start=False to "
                    "start afresh."
                )
        return resuming

    def _change_of_scale(self, old_moments: np.ndarray) -> np.ndarray:
        gain, shift = change = super()._change_of_scale(old_moments)
        if isinstance(self.variance, str):
            return change
        # A fixed share of a column's variance must follow it. Only the centre stays.
        return np.array([np.ones_like(gain), shift / gain])

    def _column_choices(self) -> tuple[Any, Any]:
        return "gaussian", "auto"

    def _visible_blocks(self) -> list[tuple[Units, int]]:
        return [(Gaussian(self.variance, self.min_variance), self.n_features_in_)]
