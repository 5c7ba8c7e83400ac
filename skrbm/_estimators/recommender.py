"""The RBM for ratings."""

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
from skrbm._columns.ratings import Explicit, Implicit, liking, percentiles
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.base import Estimator, on_a_snapshot
from skrbm._estimators.checks import check_count, host_weights, refuse_result
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.fitting import fit_model
from skrbm._estimators.parameters import CHAINS, COMMON, COUNT, TRAINING, Constraints
from skrbm._estimators.reading_ratings import read_ratings
from skrbm._estimators.training_rows import sparse_data
from skrbm._estimators.width import refuse_wide
from skrbm._inference.ratings import fitted_variance, hide, hide_by_user
from skrbm._models.ratings import SideBySide, owners
from skrbm._objectives.ratings import RatingLikelihood
from skrbm._random import RandomStateLike, Stream
from skrbm._rows import Dataset, Rows
from skrbm._training import auto
from skrbm._training.settings import Settings
from skrbm.optimizers import Optimizer

_TRAINING = "learning_rate batch_size n_iter optimizer momentum weight_decay dtype"
#: What the machines model, by ``feedback_``. The last one predicts the ratings.
_KINDS: dict[str, list[Any]] = {
    "implicit": [Implicit],
    "explicit": [Explicit],
    "both": [Implicit, Explicit],
}

Scorer = Callable[[sparse.csr_array], np.ndarray]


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
        The number of hidden units of each machine.
    feedback : {"auto", "explicit", "implicit"}, default="auto"
        ``"implicit"`` has one machine, of which items a user takes up, and counts every
        entry alike. ``"explicit"`` has one of how they would rate an item, on any scale
        that leaves 0 out. ``"auto"`` has both, whatever X holds, and so suits clicks,
        counts of plays and ratings alike.
    validation_fraction : float, default=0.1
        The share of the ratings that is held out from their weights, to find how
        far to trust them over the user's and the item's offsets. 0 trusts them fully.
    {parameters}

    Attributes
    ----------
    components_ : ndarray of shape (n_hidden, n_features)
        The weights, whose columns are alike for items that the same users like. Each
        machine has ``n_components`` rows, and the implicit one comes first.
    intercept_visible_ : ndarray of shape (n_features,)
        Each item's rating by the mean user, or with ``"implicit"`` its popularity.
    intercept_hidden_ : ndarray of shape (n_hidden,)
        The biases of the hidden units, which are 0 in the explicit machine.
    feedback_ : {"both", "explicit", "implicit"}
        The kinds of feedback that were modelled.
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

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Fit the model to users' ratings.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Users by items. A cell's repeated sparse entries count as their mean.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its user.
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        return super().fit(X, y, sample_weight, **params)

    def _fit(self, X: Any, sample_weight: Any) -> Self:
        self._forget().feedback_ = "both" if self.feedback == "auto" else self.feedback
        x, kinds = self._read(X, True), _KINDS[self.feedback_]
        refuse_wide(x, len(kinds) * int(self.n_components), self.dtype)
        sample_weight = host_weights(sample_weight, x.shape[0])
        if not sample_weight[owners(x)].any():
            raise ValueError("X has no ratings: every cell is 0 or NaN. Pass some.")
        rows = Rows.of(x, sample_weight)
        x, weights = x[rows.indices], rows.scaled_weights()
        rows = replace(rows, indices=np.arange(x.shape[0]))
        codecs = [
            Explicit.of(x, rows)
            if kind is Explicit
            else Implicit.of(x, weights, self.n_components)
            for kind in kinds
        ]
        self._constants = [dict(vars(codec)) for codec in codecs]
        self.intercept_visible_ = self._constants[-1].pop("intercepts")
        self._percentiles, self._variance = percentiles(x, weights), 1.0
        states = [codec.states(x) for codec in codecs]
        share = self.validation_fraction if Explicit in kinds else 0
        states[-1], hidden = hide(states[-1], share, Stream(self._seed))
        data = sparse_data(sparse.hstack(states, "csr"), rows, self.dtype)
        fit_model(self, data, False, False)
        if share:
            machine = self._model(float_like(x)).machines()[-1]
            self._variance = fitted_variance(machine, states[-1], hidden, weights)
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
        H : ndarray of shape (n_samples, n_hidden)
            The features, ``n_components`` for each machine.
        """
        x = self._values(X, "transform")
        refuse_result((x.shape[0], self._n_features_out), float_like(x))
        states = sparse.hstack([codec.states(x) for codec in self._codecs()], "csr")
        return self._model(float_like(x)).mean_hidden(states)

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
            Given that the user takes the item up, and within the range of ``fit``.
            With ``feedback="implicit"``, how likely they are to do so, from 0 to 1.
            The cells that X has are predicted too, with the help of their own ratings.
        """
        x, codec = self._values(X, "predict_ratings"), self._codecs()[-1]
        refuse_result(x.shape, like := float_like(x))
        if codec.low == codec.high and self.feedback_ == "both":
            warnings.warn(
                f"Every entry in fit was {codec.low:g}, and so is every predicted "
                "rating. For how likely each item is to be taken up, fit with "
                'feedback="implicit".',
                UserWarning,
                stacklevel=3,
            )
        scorer = self._scorer(like, -1)
        return map_rows(
            lambda i: as_like(scorer(x[i]).clip(codec.low, codec.high), like), *x.shape
        )

    @on_a_snapshot
    def recommend(self, X: Any, n_items: int = 10) -> np.ndarray:
        """Find the unrated items that each user is most likely to take up and like.

        With one machine, these are the items with the highest :meth:`predict_ratings`.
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
        n_found, ranker = min(n_items, x.shape[1]), self._ranker(float_like(x))

        def best(users: np.ndarray) -> np.ndarray:
            scores = ranker(x[users])
            items = np.sort(np.argpartition(scores, -n_found)[:, -n_found:])
            own = np.take_along_axis(scores, items, axis=1)
            items[own == -np.inf] = -1
            items = np.take_along_axis(items, np.argsort(-own, stable=True), axis=1)
            return np.pad(items, [(0, 0), (0, n_items - n_found)], constant_values=-1)

        return map_rows(best, *x.shape)

    @on_a_snapshot
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Predict a fifth of each user's entries from the rest, for a search.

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
            The mean of ``1 / log2(1 + rank)`` in the order of :meth:`recommend`, where
            an entry weighs as much as the share of those of ``fit`` below it. With
            ``feedback="explicit"``, minus the root mean square error. Higher is better.
        """
        x, codec = self._values(X, "score"), self._codecs()[-1]
        rows, terms = Rows.of(x, host_weights(sample_weight, x.shape[0])), []
        shown, hidden = hide_by_user(x[rows.indices], 0.2)
        if not hidden.nnz:
            raise ValueError("X has no ratings to score. Pass users who have some.")
        ranker, weights = self._ranker(float_like(x)), rows.weights[owners(hidden)]
        for block in row_blocks(*shown.shape):
            scores, own = ranker(shown[block]), hidden[block]
            if self.feedback_ == "explicit":
                found = scores[owners(own), own.indices].clip(codec.low, codec.high)
                terms.append((found - own.data) ** 2)
            else:
                ranks = rankdata(-scores, axis=1)[owners(own), own.indices]
                terms.append(1 / np.log2(1 + ranks))
        if self.feedback_ == "both":
            weights = weights * liking(hidden.data, self._percentiles)
        mean = np.average(np.concat(terms), weights=weights)
        return float(-np.sqrt(mean) if self.feedback_ == "explicit" else mean)

    def _scorer(self, like: Array, index: int) -> Scorer:
        """What the machine of this `index` predicts of every item, for some users."""
        machine, codec = self._model(like).machines()[index], self._codecs()[index]
        variance = self._variance if isinstance(codec, Explicit) else 1.0

        def scores(x: sparse.csr_array) -> np.ndarray:
            means = machine.mean_visible(x, machine.mean_hidden(codec.states(x)))
            return codec.scores(x, variance * means)

        return scores

    def _ranker(self, like: Array) -> Scorer:
        """What orders the items for some users. Their own ones come last, at −∞."""
        first, last = self._scorer(like, 0), self._scorer(like, -1)

        def merits(x: sparse.csr_array) -> np.ndarray:
            scores = first(x)
            if self.feedback_ == "both":
                # The root ranks all items nearly as well as no tilt does, and the liked
                # ones as well as a full tilt. No tilt may lift a negative score.
                tilts = np.sqrt(liking(last(x), self._percentiles))
                scores = np.minimum(scores, tilts * scores)
            scores[owners(x), x.indices] = -np.inf
            return scores

        return merits

    def _read(self, X: Any, reset: bool, method: str = "fit") -> sparse.csr_array:  # type: ignore[override]
        x = read_ratings(self, X, reset)
        return _ones(x) if self.feedback_ == "implicit" else x

    def _codecs(self) -> list[Explicit | Implicit]:
        pairs = zip(_KINDS[self.feedback_], self._constants, strict=True)
        shown = {"intercepts": self.intercept_visible_}
        return [kind(**shown | constants) for kind, constants in pairs]

    # What `fit` asks for

    def _objective(
        self, data: Dataset, settings: Settings, like: Array, resuming: bool
    ) -> RatingLikelihood:
        n_hidden = len(self._constants) * int(self.n_components)
        weights = zeros((self.n_features_in_, n_hidden), like)
        model = self._model_of(weights, zeros(n_hidden, like))
        return RatingLikelihood(model, settings.n_gibbs_steps)

    def _publish(self, objective: RatingLikelihood, like: Array) -> None:
        self.components_ = as_like(objective.model.weights, like).T
        self.intercept_hidden_ = as_like(objective.model.hidden_bias, like)

    def _model(self, like: Array) -> SideBySide:
        arrays = self.components_.T, self.intercept_hidden_
        return self._model_of(*(as_like(x, like) for x in arrays))

    def _model_of(self, weights: np.ndarray, bias: np.ndarray) -> SideBySide:
        means = [
            as_like(own.intercepts / own.scale, bias) if type(own) is Implicit else None
            for own in self._codecs()
        ]
        return SideBySide(weights, bias, means)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags


def _ones(x: sparse.csr_array) -> sparse.csr_array:
    if np.any(x.data < 0):
        raise ValueError(
            "X has negative entries, which implicit feedback would count as liking. "
            'Pass X > 0, or fit with feedback="auto".'
        )
    return x.sign()
