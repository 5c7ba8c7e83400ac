"""The RBM for ratings."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags

from skrbm._arrays import Array, as_like, float_like, map_rows, row_blocks, zeros
from skrbm._columns.ratings import Explicit, Implicit
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.base import Estimator, on_a_snapshot
from skrbm._estimators.checks import check_count, host_weights, refuse_result
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.fitting import fit_model
from skrbm._estimators.parameters import CHAINS, COMMON, COUNT, TRAINING, Constraints
from skrbm._estimators.reading import read_entries, sparse_data
from skrbm._inference.ratings import fitted_variance, hide
from skrbm._models.ratings import OverAll, OverRated, owners
from skrbm._objectives.ratings import RatingLikelihood
from skrbm._random import RandomStateLike, Stream
from skrbm._rows import Data, Rows
from skrbm._training import auto
from skrbm._training.memory import refuse_oversized
from skrbm._training.settings import Settings
from skrbm.optimizers import Optimizer

_TRAINING = "learning_rate batch_size n_iter optimizer momentum weight_decay dtype"


@shared_docstring
class RBMRecommender(ClassNamePrefixFeaturesOutMixin, Estimator):
    """Predict ratings, and recommend items, with a restricted Boltzmann machine.

    X has a row for each user and a column for each item, in which 0, NaN and an absent
    entry all mean "not rated". The model has nothing that belongs to one user, so it
    serves any row of ratings. A user with none gets the items' mean ratings, and an
    item with none the user's own. A few ratings that lie far from all others, and later
    ones beyond the range of ``fit``, count as at its ends. It runs on NumPy only.

    Parameters
    ----------
    n_components : int, default=50
        The number of hidden units.
    feedback : {"auto", "explicit", "implicit"}, default="auto"
        ``"explicit"`` predicts how a user would rate an item, on any scale that leaves
        0 out. ``"implicit"`` predicts which items they will take up, and counts every
        entry alike. ``"auto"`` is implicit if all entries are equal, so counts of
        clicks or plays need ``"implicit"``.
    validation_fraction : float, default=0.1
        The share of explicit ratings that is held out from the weights, to find how
        far to trust them over the user's and the item's offsets. 0 trusts them fully.
    {parameters}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The weights, whose columns are alike for items that the same users like.
    intercept_visible_ : ndarray of shape (n_features,)
        Each item's rating by the mean user, or with implicit feedback its popularity.
    intercept_hidden_ : ndarray of shape (n_components,)
        The biases of the hidden units, which are 0 for explicit feedback.
    feedback_ : str
        The kind of feedback that was used.
    history_ : dict of lists
        An entry an epoch of ``"learning_rate"``, and of ``"hidden_deviation"``: how
        much the features differ between some users. Near 0, little has been learnt.
    {training common}

    References
    ----------
    R. Salakhutdinov, A. Mnih and G. Hinton (2007). Restricted Boltzmann machines for
    collaborative filtering. ICML.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm import RBMRecommender
    >>> tastes = np.repeat([[5, 5, 5, 1, 1, 1], [1, 1, 1, 5, 5, 5]], 100, axis=0)
    >>> X = tastes * (np.random.default_rng(0).random(tastes.shape) < 0.7)
    >>> recommender = RBMRecommender(random_state=0).fit(X)
    >>> recommender.recommend([[5, 4, 0, 0, 2, 0]], n_items=1)
    array([[2]])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **COMMON,
        **{name: TRAINING[name] for name in _TRAINING.split()},
        "n_components": [COUNT],
        "n_gibbs_steps": CHAINS["n_gibbs_steps"],
        "feedback": [StrOptions({"auto", "explicit", "implicit"})],
        "validation_fraction": [Interval(Real, 0, 1, closed="left")],
    }
    _auto_rule = staticmethod(auto.ratings)

    def __init__(
        self,
        n_components: int = 50,
        *,
        feedback: str = "auto",
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        validation_fraction: float = 0.1,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model to users' ratings.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Users by items.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its user.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        return super().fit(X, y, sample_weight)

    def _fit(self, X: Any, sample_weight: Any) -> Self:
        x = self._forget()._read(X, True)
        sample_weight = host_weights(sample_weight, x.shape[0])
        if not len(entries := x.data[sample_weight[owners(x)] > 0]):
            raise ValueError("X has no ratings: every cell is 0 or NaN. Pass some.")
        kind = "implicit" if 0 < entries.min() == entries.max() else "explicit"
        self.feedback_ = kind if self.feedback == "auto" else self.feedback
        is_implicit = self.feedback_ == "implicit"
        rows = Rows.of(x := _ones(x) if is_implicit else x, sample_weight)
        x, weights = x[rows.indices], rows.scaled_weights()
        rows = replace(rows, indices=np.arange(x.shape[0]))
        if is_implicit:
            self._keep_codec(Implicit.of(x, weights, self.n_components))
        else:
            self._keep_codec(Explicit.of(x, rows))
        share = 0 if is_implicit else self.validation_fraction
        shown, hidden = hide(self._ratings().states(x), share, Stream(self._seed))
        self._variance = 1.0
        fit_model(self, sparse_data(shown, rows, self.dtype), False, False)
        if share:
            model = self._model(float_like(x))
            self._variance = fitted_variance(model, shown, hidden, weights)
        return self

    @on_a_snapshot
    def transform(self, X: Any) -> np.ndarray:
        """Compute each user's tastes, the hidden units' expected states.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any users' ratings of the items of ``fit``.

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
            The features.
        """
        x = self._values(X, "transform")
        refuse_result((x.shape[0], self._n_features_out), float_like(x))
        return self._model(float_like(x)).mean_hidden(self._ratings().states(x))

    @on_a_snapshot
    def predict_ratings(self, X: Any) -> np.ndarray:
        """Predict each user's rating of every item.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any users' ratings of the items of ``fit``.

        Returns
        -------
        ratings : ndarray of shape (n_samples, n_features)
            Within the range of those of ``fit``, or with implicit feedback from 0 to 1.
            The cells that X has are predicted too, with the help of their own ratings.
        """
        x, codec = self._values(X, "predict_ratings"), self._ratings()
        refuse_result(x.shape, like := float_like(x))
        return self._by_blocks(
            x, lambda _, scores: as_like(scores.clip(codec.low, codec.high), like)
        )

    @on_a_snapshot
    def recommend(self, X: Any, n_items: int = 10) -> np.ndarray:
        """Find the unrated items with the highest predicted ratings.

        It works on a block of users at a time, so only its result need fit in memory.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any users' ratings of the items of ``fit``.
        n_items : int, default=10
            How many to find for each user.

        Returns
        -------
        items : ndarray of shape (n_samples, n_items)
            Column numbers, best first. If a user's unrated items run out, the rest of
            the row is -1.
        """
        x, n_items = self._values(X, "recommend"), check_count(n_items, "n_items")
        refuse_result((x.shape[0], n_items), np.empty(0))
        n_found = min(n_items, x.shape[1])

        def best(block: sparse.csr_array, scores: np.ndarray) -> np.ndarray:
            scores[owners(block), block.indices] = -np.inf
            items = np.sort(np.argpartition(scores, -n_found)[:, -n_found:])
            own = np.take_along_axis(scores, items, axis=1)
            items[own == -np.inf] = -1
            items = np.take_along_axis(items, np.argsort(-own, stable=True), axis=1)
            return np.pad(items, [(0, 0), (0, n_items - n_found)], constant_values=-1)

        return self._by_blocks(x, best)

    @on_a_snapshot
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Predict a fifth of the entries from the rest, for a search to judge.

        The fifth is drawn at random, but in the same way at every call. Pass users who
        were not in ``fit``, as cross-validation does.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Users' ratings.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each user's entries in the mean.

        Returns
        -------
        score : float
            Minus the root mean square error. With implicit feedback, the mean of
            ``1 / log2(1 + rank)`` among the other unrated items. Higher is better.
        """
        x, codec = self._values(X, "score"), self._ratings()
        weights, terms = host_weights(sample_weight, x.shape[0]), []
        rows = Rows.of(x, weights)
        shown, hidden = hide(x[rows.indices], 0.2, Stream(0))
        if not hidden.nnz:
            raise ValueError("X has no ratings to score. Pass users who have some.")
        scorer = self._scorer(float_like(x))
        for block in row_blocks(*shown.shape):
            scores, own = scorer(shown[block]), hidden[block]
            if self.feedback_ == "explicit":
                found = scores[owners(own), own.indices].clip(codec.low, codec.high)
                terms.append((found - own.data) ** 2)
            else:
                scores[owners(shown[block]), shown[block].indices] = -np.inf
                ranks = rankdata(-scores, axis=1)[owners(own), own.indices]
                terms.append(1 / np.log2(1 + ranks))
        mean = np.average(np.concat(terms), weights=rows.weights[owners(hidden)])
        return float(-np.sqrt(mean) if self.feedback_ == "explicit" else mean)

    def _by_blocks(self, x: sparse.csr_array, answer: Callable[..., Array]) -> Array:
        """The `answer` of each block of users, given their scores of all the items."""
        scorer = self._scorer(float_like(x))
        return map_rows(lambda i: answer(own := x[i], scorer(own)), *x.shape)

    def _scorer(self, like: Array) -> Callable[[sparse.csr_array], np.ndarray]:
        model, codec = self._model(like), self._ratings()

        def scores(x: sparse.csr_array) -> np.ndarray:
            means = model.mean_visible(x, model.mean_hidden(codec.states(x)))
            return codec.scores(x, self._variance * means)

        return scores

    def _read(self, X: Any, reset: bool, method: str = "fit") -> sparse.csr_array:  # type: ignore[override]
        x = read_entries(self, X, reset)
        n_gaps, n_zeros = np.isnan(x.data).sum(), math.prod(x.shape) - x.nnz
        if reset and 0 < n_zeros < n_gaps:
            warnings.warn(
                "X marks most unrated cells by NaN, but also has zeros, which count as "
                "not rated too. If 0 is a rating, shift the scale, as in X + 1.",
                UserWarning,
                stacklevel=2,
            )
        x.data[np.isnan(x.data)] = 0
        x.eliminate_zeros()
        return _ones(x) if not reset and self.feedback_ == "implicit" else x

    def _keep_codec(self, codec: Explicit | Implicit) -> None:
        self._constants = dict(vars(codec))
        self.intercept_visible_ = self._constants.pop("intercepts")

    def _ratings(self) -> Explicit | Implicit:
        kind = Implicit if self.feedback_ == "implicit" else Explicit
        return kind(self.intercept_visible_, **self._constants)

    # What `fit` asks for

    def _objective(
        self, data: Data, settings: Settings, like: Array, resuming: bool
    ) -> RatingLikelihood:
        refuse_oversized(data.width, self.n_components, 0, like)
        weights = zeros((data.width, self.n_components), like)
        model = self._model_of(weights, zeros(self.n_components, like))
        return RatingLikelihood(model, settings.n_gibbs_steps)

    def _publish(self, objective: RatingLikelihood, like: Array) -> None:
        self.components_ = as_like(objective.model.weights, like).T
        self.intercept_hidden_ = as_like(objective.model.hidden_bias, like)

    def _model(self, like: Array) -> OverRated:
        arrays = self.components_.T, self.intercept_hidden_
        return self._model_of(*(as_like(x, like) for x in arrays))

    def _model_of(self, weights: np.ndarray, bias: np.ndarray) -> OverRated:
        if self.feedback_ == "explicit":
            return OverRated(weights, bias)
        means = self.intercept_visible_ / self._constants["scale"]
        return OverAll(weights, bias, as_like(means, bias))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags


def _ones(x: sparse.csr_array) -> sparse.csr_array:
    if np.any(x.data < 0):
        raise ValueError(
            "X has negative entries, which implicit feedback would count as liking. "
            'Pass X > 0, or fit with feedback="explicit".'
        )
    return x.sign()
