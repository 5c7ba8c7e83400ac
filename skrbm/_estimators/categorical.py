"""The RBM for category columns."""

from typing import Any, ClassVar

from sklearn.utils import Tags

from skrbm._estimators.density_rbm import DensityRBM
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.parameters import MASKED, RESTRICTED, TABLE, Constraints
from skrbm._random import RandomStateLike
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.units import Units


@shared_docstring
class CategoricalRBM(DensityRBM):
    """Restricted Boltzmann machine for columns of categories, as strings or codes.

    Each column is one softmax group, with a unit for each category, so no encoder is
    needed and every sample has exactly one category a column. A category that was not
    seen in ``fit`` tells the hidden units nothing, and scores as a very rare one.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    components_ : array of shape (n_components, n_categories)
        The weights, with the categories of the first column first.
    intercept_visible_ : array of shape (n_categories,)
        The biases of the categories.
    variance_ : array of shape (0,)
        Empty, since no column is real.
    {hidden columns training common}

    References
    ----------
    R. Salakhutdinov, A. Mnih and G. Hinton (2007). Restricted Boltzmann machines for
    collaborative filtering. ICML.

    Examples
    --------
    >>> from skrbm import CategoricalRBM
    >>> X = [["cat", "purrs"], ["dog", "barks"], ["cow", "moos"]] * 100
    >>> rbm = CategoricalRBM(8, random_state=0).fit(X)
    >>> rbm.impute([["dog", None], [None, "moos"]])
    array([['dog', 'barks'],
           ['cow', 'moos']], dtype=object)
    """

    _parameter_constraints: ClassVar[Constraints] = (
        RESTRICTED | MASKED | {"categories": TABLE["categories"]}
    )

    def __init__(
        self,
        n_components: int = 256,
        *,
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

    def _column_choices(self) -> tuple[Any, Any, str]:
        return "categorical", self.categories, "gaussian"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags
