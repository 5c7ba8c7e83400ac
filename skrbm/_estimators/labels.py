"""What the classifiers share: reading labels, weighting classes, and predicting."""

import warnings
from abc import abstractmethod
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from array_api_compat import is_array_api_obj
from sklearn import get_config
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, as_like, device, namespace, on_host, to_numpy
from skrbm._columns import frames
from skrbm._columns.text import spellings
from skrbm._estimators.base import Estimator, on_a_draft, on_a_snapshot
from skrbm._estimators.checks import check_count, check_samples, host_weights
from skrbm._inference.sampling import AUTO_STEPS
from skrbm._models.labeled import log_softmax
from skrbm._random import RandomStateLike, Stream
from skrbm._rows import Data, Rows

#: The code of a row without a label. A class's code is its place in ``classes_``.
UNLABELED = -1


def label_states(codes: np.ndarray, n_classes: int, like: Array) -> Array:
    """One-hot rows like `like`, which are all NaN where there is no label."""
    states = (codes[:, None] == np.arange(n_classes)).astype(np.float32)
    states[codes == UNLABELED] = np.nan
    return as_like(states, like)


def with_labels(inputs: Data, codes: np.ndarray, n_classes: int) -> Data:
    """The same rows, whose states are [inputs | one-hot label]."""

    def states(indices: np.ndarray) -> Array:
        v = inputs.states(indices)
        return namespace(v).concat(
            [v, label_states(codes[indices], n_classes, v)], axis=1
        )

    width = inputs.width + n_classes
    return replace(inputs, states=states, width=width, has_label=codes != UNLABELED)


class Classifier(ClassifierMixin, Estimator):
    """Base class of the classifiers, which have ``class_weight`` and ``unlabeled``."""

    classes_: Array
    #: Those of the machine that predicts, or None if the generative model does.
    _inputs: Any = None
    #: That machine's arrays, and its direct term's slopes.
    _tuned: dict[str, Array]
    _direct: Array
    #: The weight of the direct term in its scores.
    _trust = 1.0
    #: The size of the committee that it was trained as.
    _n_members: int

    def _forget_predictor(self) -> None:
        for name in ("_inputs", "_direct", "_trust", "_n_members"):
            self.__dict__.pop(name, None)
        self._tuned = {}

    @abstractmethod
    def _scores(self, values: Array) -> Array:
        """log p(y | x) up to a constant a row."""

    @abstractmethod
    def _sample(
        self, codes: np.ndarray, n_steps: int, stream: Stream
    ) -> tuple[Any, Any]:
        """The user's rows for these codes, and the codes with `UNLABELED` drawn."""

    @on_a_draft
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:  # type: ignore[override]
        """Fit the model to rows and their labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows, in any order. NaN marks a cell that was not observed.
        y : array-like of shape (n_samples,)
            Their classes, or the value of ``unlabeled``.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its row. Other weights set
            each row's share of an epoch, which keeps its length.
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        return self._fit(X, y, sample_weight)

    @on_a_snapshot
    def transform(self, X: Any) -> Array:
        """Compute the top hidden units' expected states, E[h | x].

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``. The label and missing values are summed out.

        Returns
        -------
        H : array of shape (n_samples, n_hidden_units)
            The features, under the weights that :meth:`predict` uses.
        """
        return self._features(self._values(X, "transform"))

    @on_a_snapshot
    def predict(self, X: Any) -> Array:
        """Predict the likeliest class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        y : array of shape (n_samples,)
            One of ``classes_`` for each row.
        """
        scores = self._scores(self._values(X, "predict"))
        return self._labels(to_numpy(namespace(scores).argmax(scores, axis=1)))

    @on_a_snapshot
    def predict_proba(self, X: Any) -> Array:
        """Compute each class's probability, with the hidden units summed out.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        probabilities : array of shape (n_samples, n_classes)
            The columns follow ``classes_``.
        """
        scores = self._scores(self._values(X, "predict_proba"))
        return namespace(scores).exp(log_softmax(scores))

    @on_a_snapshot
    def predict_log_proba(self, X: Any) -> Array:
        """Compute the logarithm of :meth:`predict_proba`, without underflow.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        log_probabilities : array of shape (n_samples, n_classes)
            The columns follow ``classes_``.
        """
        return log_softmax(self._scores(self._values(X, "predict_log_proba")))

    @on_a_snapshot
    def decision_function(self, X: Any) -> Array:
        """Compute scores whose softmax is :meth:`predict_proba`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.

        Returns
        -------
        scores : array of shape (n_samples, n_classes) or (n_samples,)
            Log-probabilities; with two classes, the log odds of ``classes_[1]``.
        """
        scores = self._scores(self._values(X, "decision_function"))
        if scores.shape[1] == 2:
            return scores[:, 1] - scores[:, 0]
        return log_softmax(scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy on the rows that have a label.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``.
        y : array-like of shape (n_samples,)
            Their classes. Rows marked as ``unlabeled`` are skipped.
        sample_weight : array-like of shape (n_samples,), default=None
            Each row's weight in the mean.

        Returns
        -------
        accuracy : float
            The share of those rows that :meth:`predict` gets right.
        """
        predicted = to_numpy(self.predict(X))
        labels, known = self._known_labels(y, len(predicted))
        if not known.any():
            raise ValueError(
                f"Every row of y is {self.unlabeled!r}, which marks it as unlabeled, "
                "so there is no accuracy. Score some rows that have labels."
            )
        weights = host_weights(sample_weight, len(known))[known]
        return float(accuracy_score(labels, predicted[known], sample_weight=weights))

    @on_a_snapshot
    def sample(
        self,
        n_samples: int = 1,
        *,
        y: Any = None,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> tuple[Any, Array]:
        """Draw rows and their labels, or rows of given classes.

        Chains are annealed from independent columns to the model, with the label
        clamped, and resampled by their importance weights. A deep network does so in
        the top of its ``layers_``, and passes the states down.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows. It can be left out if `y` is an array.
        y : class, array-like of shape (n_samples,) or None, default=None
            The class of every row, or of each. None draws the classes too, in
            their weighted shares of the training rows, and not in the model's own.
        n_steps : int or "auto", default="auto"
            The number of annealing steps. "auto" is from 400 to 1,000, by trial runs.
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
        n_samples = check_samples(n_samples, self._codec.n_units, self._fitted_like())
        codes = self._wanted_codes(y, n_samples)
        n_steps = check_count(n_steps, "n_steps", AUTO_STEPS)
        X, codes = self._sample(codes, n_steps, self._stream(random_state))
        return X, self._labels(codes)

    def _learn_classes(
        self, y: Any, values: Array, resuming: bool, streaming: bool, classes: Any
    ) -> np.ndarray:
        """The codes of `y`, after setting ``classes_`` unless the fit is resuming."""
        if streaming and self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' is not supported for partial_fit, which sees "
                "only a part of the data. Pass a dict, such as one made with "
                "sklearn.utils.class_weight.compute_class_weight."
            )
        if streaming and not resuming and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if classes is not None:
            given = unique_labels(self._known_labels(classes)[0])
            if resuming and not np.array_equal(given, to_numpy(self.classes_)):
                raise ValueError(
                    f"`classes={given!r}` is not the same as on the last call to "
                    f"partial_fit, which was {self.classes_!r}. Call fit to restart."
                )
        if not resuming:
            labels = self._known_labels(y if classes is None else classes)[0]
            found = np.unique(labels)
            if len(found) < 2:
                raise ValueError(
                    f"{type(self).__name__} needs samples of at least 2 classes, but "
                    f"the data contains {'only one' if len(found) else 'no'} class: "
                    f"{found.tolist()}."
                )
            if pair := spellings(found.tolist()):
                warnings.warn(
                    f"y has several spellings of a class, such as {pair[0]!r} and "
                    f"{pair[1]!r}, and each becomes a class. Merge them, unless that "
                    "is meant.",
                    UserWarning,
                    stacklevel=2,
                )
            # In scikit-learn the classes stay with y, and all other arrays follow X.
            is_array = is_array_api_obj(y) and hasattr(y, "__dlpack__")
            stays = is_array and get_config()["array_api_dispatch"]
            self.classes_ = _beside(found, y) if stays else found
        return self._codes(y, values.shape[0])

    def _codes(self, y: Any, n_rows: int) -> np.ndarray:
        """Each label's place in ``classes_``, or `UNLABELED`."""
        labels, known = self._known_labels(y, n_rows)
        distinct, inverse = np.unique(labels, return_inverse=True)
        places = {c: k for k, c in enumerate(to_numpy(self.classes_).tolist())}
        if unseen := [label for label in distinct.tolist() if label not in places]:
            raise ValueError(
                f"y contains the labels {unseen[:10]}, which are not among the model's "
                f"classes {list(places)}. Name every class in the first fit."
            )
        codes = np.full(n_rows, UNLABELED)
        codes[known] = np.array([places[c] for c in distinct.tolist()], int)[inverse]
        return codes

    def _wanted_codes(self, y: Any, n_samples: int) -> np.ndarray:
        """The codes that ``sample`` is asked for: of one class, an array, or None."""
        if y is None:
            return np.full(n_samples, UNLABELED)
        y = to_numpy(y) if hasattr(y, "__dlpack__") else y
        if np.ndim(y) == 0:
            y = [y.item() if hasattr(y, "item") else y] * n_samples
        return self._codes(y, max(len(y), 1) if n_samples == 1 else n_samples)

    def _labels(self, codes: np.ndarray) -> Array:
        """The classes that have these codes."""
        return _beside(to_numpy(self.classes_)[codes], self._fitted_like())

    def _known_labels(
        self, y: Any, n_rows: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The labels that are not ``unlabeled``, checked, and where they are in `y`."""
        if y is None:
            raise ValueError(
                f"This {type(self).__name__} estimator requires y to be passed, but "
                "the target y is None."
            )
        marker = self.unlabeled
        if np.ma.is_masked(y):
            y = np.where(y.mask, None, y.data.astype(object))
        elif hasattr(y, "__dlpack__"):
            y = to_numpy(y)
        elif marker is not None and isinstance(y, list | tuple):
            y = np.array(y, dtype=object)  # Or ["a", -1] would become ["a", "-1"].
        y = np.asarray(frames.with_nulls(y))
        if y.ndim == 2 and y.shape[1] > 1:
            raise ValueError(
                f"y should be a 1d array, but has {y.shape[1]} columns. For "
                "several labels a row, use ConditionalRBM."
            )
        y = column_or_1d(y, warn=True)
        if n_rows is not None:
            check_consistent_length(np.empty(n_rows), y)
        known = np.ones(len(y), dtype=bool) if marker is None else ~_marked(y, marker)
        labels = y[known]
        if marker is not None and labels.dtype == object:
            is_text = any(isinstance(label, str) for label in labels)
            labels = labels if is_text else np.array(labels.tolist())
        if labels.dtype.kind in "fOmM" and _marked(labels, np.nan).any():
            raise ValueError(
                "Input y contains NaN, or a cell that is neither text nor a number. "
                "Drop those rows, or pass unlabeled=np.nan to learn from their inputs."
            )
        if len(labels):
            assert_all_finite(labels, input_name="y")
            check_classification_targets(labels)
        return labels, known

    def _weigh_classes(self, rows: Rows, codes: np.ndarray, streaming: bool) -> Rows:
        """`rows` with ``class_weight`` applied. The labelled ones keep their total.

        A stream's chunks must share one scale, so they assume classes of equal size.
        """
        if self.class_weight is None:
            return rows
        classes, codes = to_numpy(self.classes_), codes[rows.indices]
        known = codes != UNLABELED
        totals = np.bincount(codes[known], rows.weights[known], len(classes))
        if self.class_weight == "balanced":
            factors = 1 / np.where(totals > 0, totals, np.inf)
        else:
            weights = dict(self.class_weight)
            factors = compute_class_weight(weights, classes=classes, y=classes)
        if not (np.all(np.isfinite(factors) & (factors >= 0)) and factors.any()):
            raise ValueError(
                f"class_weight={self.class_weight!r} cannot be used. Give the classes "
                "finite weights of zero or more, not all of them zero."
            )
        if streaming:
            factors = factors / factors.mean()
        elif totals @ factors > 0:
            factors = factors * (totals.sum() / (totals @ factors))
        return replace(rows, weights=rows.weights * np.where(known, factors[codes], 1))


def _marked(y: np.ndarray, marker: Any) -> np.ndarray:
    """Where `y` holds the marker. NaN stands for None and pandas' NA too."""
    if y.dtype == object:
        missing = np.array(
            [not isinstance(x, str | Real | np.bool_) or x != x for x in y]
        )
        return missing if marker != marker else np.where(missing, np.nan, y) == marker
    if y.dtype.kind == "U":
        return y == str(marker)
    return y != y if marker != marker else y == marker


def _beside(labels: np.ndarray, like: Array) -> Array:
    """Numeric labels on the device of `like`; text has to stay on the host."""
    if on_host(like) or labels.dtype.kind not in "biuf":
        return labels
    return namespace(like).asarray(labels, device=device(like))
