"""The deep belief network whose top RBM also holds a label."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array
from skrbm._estimators.base import check_count, fits_aside, float_like
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.labeled_stack import LabeledStack
from skrbm._estimators.rbm import BaseRBM
from skrbm._likelihood.labels import mix_hidden_means
from skrbm._objectives.backprop import top_field
from skrbm._random import RandomStateLike
from skrbm._sampling import annealed
from skrbm._sampling.labels import sample_classes
from skrbm.optimizers._base import Optimizer


@shared_docstring
class DBNClassifier(LabeledStack):
    """Classifier that is a stack of RBMs, with the label in the top one.

    The layers are pre-trained from the bottom up, also on rows without a label.
    ``p(y | x)`` is the top RBM's exact formula, on the hidden means from below.
    ``rbm`` says how to pre-train, and the parameters from ``learning_rate`` to
    ``tol`` how to run backprop.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(256, 128)
        The number of binary units in each hidden layer, from the bottom up. The last
        is the hidden layer of the top RBM.
    rbm : RBM instance, default=None
        A template, such as ``BernoulliRBM(n_iter=20)``. Every layer takes its training
        settings. With ``optimizer="auto"`` and no ``learning_rate``, each layer keeps
        the optimizer of its own class, as it does with no template.
    fine_tuning : {"backprop", "cd"}, default="backprop"
        ``"cd"`` trains the top RBM as a joint model of the layer below and the label,
        by the template's algorithm. ``"backprop"`` does so too, and then maximises
        ``log p(y | x)`` through a copy of every layer.
    dropout : float, default=0.2
        The share of the hidden units below the top that each row loses in backprop.
    class_weight : dict, "balanced" or None, default=None
        Multiplies each class's share of an epoch, in the top RBM and in backprop.
    unlabeled : str, number or None, default=None
        The value of y that marks a row without a label, such as -1 or NaN.
    visible_types : str or dict, default="auto"
        The kind of each column, as in :class:`MixedRBM`.
    categories : "auto", list or dict, default="auto"
        The categories of the category columns, as in :class:`MixedRBM`.
    optimizer : {"sgd", "adam", "auto"} or optimizer instance, default="adam"
        How a gradient becomes a step; see :mod:`skrbm.optimizers`.
        "auto" is the default of the class that is trained.
    early_stopping : bool or "auto", default="auto"
        Whether to hold labelled rows out, stop when their mean ``log p(y | x)`` no
        longer improves, and keep the best epoch. ``"auto"`` does so if
        ``n_iter="auto"`` and at least 2,000 rows have a label.
    warm_start : bool, default=False
        Whether ``fit`` keeps the fitted layers, and only goes on with the fine-tuning.
    {parameters}

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The classes, sorted.
    layers_ : list of fitted RBMs
        The generative model, which backprop leaves as it was: layers as in
        :class:`DeepBeliefNetwork`, and an :class:`RBMClassifier` at the top.
    history_ : dict of lists
        After backprop, an entry an epoch of ``"learning_rate"``, ``"log_loss"`` on a
        few training rows, and ``"validation_score"`` under early stopping.
    n_iter_, learning_rate_, batch_size_, weight_decay_ : number
        After backprop, the settings that it used.
    visible_types_ : dict
        The kind of each column.
    categories_ : list
        Each column's categories, or None if it is not a category column.
    random_state_ : RandomState
        The source of seeds for :meth:`sample` when it is given none.
    n_features_in_ : int
        The number of columns seen in ``fit``.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those columns, if they were all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skrbm import DBNClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = DBNClassifier((32, 16), random_state=0).fit(X, y)
    >>> model.predict(X[[0, 60, 120]])
    array([0, 1, 2])
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256, 128),
        *,
        rbm: BaseRBM | None = None,
        fine_tuning: str = "backprop",
        dropout: float = 0.2,
        class_weight: dict[Any, float] | str | None = None,
        unlabeled: str | float | None = None,
        visible_types: str | Mapping[Any, str] = "auto",
        categories: Any = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        schedule: str = "linear",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self.hidden_layer_sizes = hidden_layer_sizes
        self.rbm = rbm
        self.fine_tuning = fine_tuning
        self.dropout = dropout
        self.class_weight = class_weight
        self.unlabeled = unlabeled
        self.visible_types = visible_types
        self.categories = categories
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.optimizer = optimizer
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.schedule = schedule
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.dtype = dtype
        self.verbose = verbose
        self.random_state = random_state

    @fits_aside
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Pre-train the layers on all the rows, and fine-tune on those with a label.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, in any order. NaN marks a cell that was not observed.
        y : array-like of shape (n_samples,)
            Their classes, or the value of ``unlabeled``.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its row. Other weights set
            each row's share of an epoch, which keeps its length.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        self._fit(X, y, sample_weight)
        return self

    def transform(self, X: Any) -> Array:
        """Compute the top hidden layer's expected states, with the label summed out.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        H : array of shape (n_samples, hidden_layer_sizes[-1])
            The features, under the weights that :meth:`predict` uses.
        """
        values = self._values(X, "transform")
        machines = self._upward_machines(float_like(values))

        def features(v: Array) -> Array:
            top, field = top_field(machines, self._filled(v))
            shares = top.label.mean(top.scores(field))
            return mix_hidden_means(field, top.label_weights, top.hidden, shares)[0]

        return self._map(values, features)

    def sample(
        self,
        n_samples: int = 1,
        *,
        y: Any = None,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> tuple[Any, Array]:
        """Draw rows and their labels, or rows of given classes, from ``layers_``.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows. It can be left out if `y` is an array.
        y : class, array-like of shape (n_samples,) or None, default=None
            The class of every row, or of each. None draws the classes too, in
            their weighted shares of the training rows, and not in the model's own.
        n_steps : int or "auto", default="auto"
            The number of annealing steps in the top RBM.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new rows.

        Returns
        -------
        X : array-like of shape (n_samples, n_features)
            The rows, in the units and categories of ``fit``.
        y : array of shape (n_samples,)
            Their classes.
        """
        check_is_fitted(self)
        codes = self._wanted_codes(y, check_count(n_samples, "n_samples"))
        n_steps = check_count(n_steps, "n_steps", annealed.DEFAULT_STEPS)
        path, stream = self.layers_[-1]._path(), self._stream(random_state)
        v, codes = sample_classes(path, codes, n_steps, stream, self.verbose)
        return self._sample_down(v, stream), self._labels(codes)

    def _scores(self, X: Any, method: str) -> Array:
        values = self._values(X, method)
        machines = self._upward_machines(float_like(values))

        def scores(v: Array) -> Array:
            top, field = top_field(machines, self._filled(v))
            return top.scores(field)

        return self._map(values, scores)
