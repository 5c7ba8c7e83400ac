"""The RBM for a table of bits, real numbers and categories."""

from collections.abc import Mapping
from typing import Any, ClassVar

from skrbm._compat import StrOptions
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.parameters import MASKED, RESTRICTED, TABLE, Constraints
from skrbm._random import RandomStateLike
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import Units


@shared_docstring
class MixedRBM(DensityRBM):
    """Restricted Boltzmann machine for a table of bits, real numbers and categories.

    It takes a data frame as it was read, missing values and all, with no scaler or
    encoder in front. A model fitted on a pandas or polars frame gives such frames back.

    Parameters
    ----------
    numeric_type : {"auto", "binned", "gaussian"}, default="auto"
        The kind of a number that ``visible_types`` leaves open. A binned column has a
        unit for each of its ordered bins, and keeps its shape, range and resolution. A
        Gaussian one has one unit, and no bounds. ``"auto"`` is binned, unless the first
        call is ``partial_fit``: bins could not follow the rows that are yet to come.
    {parameters}

    Attributes
    ----------
    components_ : array of shape (n_components, n_units)
        The weights, in the order of the columns. A category column has a unit for
        each category, and a binned one for each bin. A Gaussian one is in its own
        units, as in :class:`GaussianRBM`.
    intercept_visible_ : array of shape (n_units,)
        The biases of those units.
    variance_ : array of shape (n_real_columns,)
        Each real column's variance given the hidden units, in its own units.
    {hidden columns training common}

    References
    ----------
    T. Tran, D. Phung and S. Venkatesh (2011). Mixed-variate restricted Boltzmann
    machines. ACML.

    Examples
    --------
    >>> import pandas as pd
    >>> from skrbm import MixedRBM
    >>> pets = pd.DataFrame(
    ...     {"kind": ["cat", "dog"] * 150, "kg": [4.0, 30.0, 5.0, 26.0] * 75}
    ... )
    >>> rbm = MixedRBM(8, random_state=0).fit(pets)
    >>> rbm.visible_types_
    {'kind': 'categorical', 'kg': 'binned'}
    >>> rbm.impute(pd.DataFrame({"kind": [None], "kg": [27.0]}))
      kind    kg
    0  dog  27.0
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **RESTRICTED,
        **MASKED,
        **TABLE,
        "numeric_type": [StrOptions({"auto", "gaussian", "binned"})],
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        visible_types: str | Units | Mapping[Any, str | Units] = "auto",
        numeric_type: str = "auto",
        categories: Any = "auto",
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
