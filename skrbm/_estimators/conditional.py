"""The conditional RBM."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import ClassifierTags, Tags

from skrbm._arrays import Array, as_like, float_like
from skrbm._columns.kinds import KINDS
from skrbm._compat import StrOptions
from skrbm._estimators.base import on_a_snapshot
from skrbm._estimators.checks import mean_score
from skrbm._estimators.conditional_base import Conditional
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.parameters import Constraints
from skrbm._inference.posterior import given
from skrbm._objectives.conditional import ConditionalLikelihood
from skrbm._random import RandomStateLike
from skrbm.optimizers import Optimizer


@shared_docstring
class ConditionalRBM(Conditional):
    """A model of several targets together, given some inputs.

    The inputs shift the biases of an RBM of the targets, which so keeps what they have
    to do with each other: labels that go together, or the notes of a chord. Both sides
    take columns of any kind, and missing cells. It runs on NumPy only.

    Parameters
    ----------
    n_components : int, default=64
        The number of hidden units.
    target_types : str or dict, default="auto"
        The kinds of the targets, as ``visible_types`` in :class:`MixedRBM`, but with no
        unit instances. ``"auto"`` bins the numbers that are not bits, unless all the
        numbers are spins of -1 and +1.
    visible_types : str or dict, default="auto"
        The kinds of X's columns, as in :class:`MixedRBM`.
    n_gibbs_steps : int or "auto", default="auto"
        The steps of contrastive divergence, where the gradient is not exact.
    early_stopping : bool or "auto", default="auto"
        Whether to hold rows out, stop when their mean ``log p(y | x)`` no longer
        improves, and keep the best epoch. ``"auto"`` does so if ``n_iter="auto"``, and
        is more patient. The held-out rows are learnt from too.
    {parameters}

    Attributes
    ----------
    target_types_ : dict
        The kind of each target, by its name in a frame and its position in an array.
    classes_ : ndarray of shape (n_classes,)
        For a one-dimensional ``y``, its two bits, its categories or its bins' means.
        Otherwise the numbers of the targets, as in scikit-learn's multilabel models.
    {columns training common}

    References
    ----------
    G. Taylor, G. Hinton and S. Roweis (2007). Modeling human motion using binary latent
    variables. NIPS 19.

    V. Mnih, H. Larochelle and G. Hinton (2011). Conditional restricted Boltzmann
    machines for structured output prediction. UAI.

    Examples
    --------
    >>> from skrbm import ConditionalRBM
    >>> X = [["sun"], ["sun"], ["rain"]] * 100
    >>> Y = [[1, 0, 0], [0, 1, 0], [0, 0, 1]] * 100
    >>> model = ConditionalRBM(8, random_state=0).fit(X, Y)
    >>> model.predict([["rain"]])
    array([[0, 0, 1]])
    >>> model.predict_proba([["sun"]]).round(1)
    array([[0.5, 0.5, 0. ]])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **Conditional._parameter_constraints,
        "target_types": [StrOptions({"auto", *KINDS}), Mapping],
    }

    def __init__(
        self,
        n_components: int = 64,
        *,
        target_types: str | Mapping[Any, str] = "auto",
        visible_types: str | Mapping[Any, str] = "auto",
        categories: Any = "auto",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        l1_penalty: float = 0.0,
        schedule: str = "linear",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-4,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    @on_a_snapshot
    def predict(self, X: Any) -> Any:
        """Predict the targets of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        Y : array-like of shape (n_samples,) or (n_samples, n_targets)
            If all targets are bits or categories, their likeliest combination. It is
            exact if they are summed over, and otherwise the best that a search finds.
            If any is a number, each has its mean, or its own likeliest category.
        """
        values, codec = self._values(X, "predict"), self._targets
        if codec.has_reals or codec.has_bins:
            means = self._means(values, lambda way: way.mean_targets())
            return self._output(codec.numbers(means))

        def modes(x: Array, _: np.ndarray) -> Array:
            return codec.numbers(given.by_row(self._given(x), lambda way: way.mode()))

        # Where cells stand in for a new gap, the mode is that of their mean inputs.
        return self._output(
            self._over_rows(values, modes, lambda x, i: modes(np.mean(x, axis=0), i))
        )

    @on_a_snapshot
    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute the probability of each bit, on its own.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_states)
            In the order of the targets: one column for a bit, one for each category or
            bin of another target in sorted order, and none for a Gaussian one.
        """
        values, order = self._values(X, "predict_proba"), self._targets.unit_order()
        order = order[~self._model(np.empty(0)).rbm.visible.real()[order]]
        means = self._means(values, lambda way: way.mean_targets()[:, order])
        return as_like(means, float_like(values))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the mean of :meth:`log_likelihood`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the mean.

        Returns
        -------
        score : float
            In nats a row; higher is better.
        """
        return mean_score(self.log_likelihood(X, y), sample_weight)

    def _publish(self, objective: ConditionalLikelihood, like: Array) -> None:
        super()._publish(objective, like)
        codec = self._targets
        if not self._is_flat or codec.has_reals:
            self.classes_ = np.arange(len(codec.names))
        else:
            states = np.eye(2)[:, 1:] if codec.is_all_bits else np.eye(codec.n_units)
            self.classes_ = self._output(codec.numbers(states))

    def _target_types(self) -> Any:
        kinds = self.target_types
        if isinstance(kinds, Mapping) and not all(
            x in ("auto", *KINDS) for x in kinds.values()
        ):
            raise ValueError(f"target_types takes the names of kinds, one of {KINDS}.")
        return kinds

    def _output(self, numbers: np.ndarray) -> Any:
        result = super()._output(numbers)
        are_labels = self._targets.is_all_bits and self._targets.library is None
        return result.astype(int) if are_labels else result

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # It is no classifier, but what has `predict_proba` is expected to say this.
        tags.classifier_tags = ClassifierTags(multi_label=True)
        return tags
