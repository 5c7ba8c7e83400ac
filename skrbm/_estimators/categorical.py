"""The RBM for category columns."""

from typing import Any, ClassVar

from sklearn.utils import Tags

from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.table_density import TableRBM
from skrbm._estimators.table_mixin import TABLE_CONSTRAINTS
from skrbm._random import RandomStateLike
from skrbm.algorithms._base import Algorithm
from skrbm.optimizers._base import Optimizer
from skrbm.units import Units


@shared_docstring
class CategoricalRBM(TableRBM):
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
    intercept_hidden_ : array of shape (n_components,)
        The biases of the hidden units.
    categories_ : list of ndarray
        The categories of each column.
    visible_types_, variance_ : dict, array
        As in :class:`MixedRBM`: here every column is categorical, with no variance.
    {attributes}

    Examples
    --------
    >>> from skrbm import CategoricalRBM
    >>> X = [["cat", "purrs"], ["dog", "barks"], ["cow", "moos"]] * 100
    >>> rbm = CategoricalRBM(8, random_state=0).fit(X)
    >>> rbm.impute([["dog", None], [None, "moos"]])
    array([['dog', 'barks'],
           ['cow', 'moos']], dtype=object)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TableRBM._parameter_constraints,
        "categories": TABLE_CONSTRAINTS["categories"],
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        categories: Any = "auto",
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
        self.categories = categories

    def _column_choices(self) -> tuple[Any, Any]:
        return "categorical", self.categories

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags
