"""The RBM for ratings."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self, cast

import numpy as np
from scipy import sparse
from scipy.stats import rankdata
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, as_like, float_like, map_rows, row_blocks, zeros
from skrbm._columns.logs import Catalogue, Log, ranked
from skrbm._columns.ratings import Explicit, Implicit, liking, percentiles
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.base import Estimator, on_a_snapshot
from skrbm._estimators.checks import check_count, refuse_result
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.fitting import fit_model
from skrbm._estimators.parameters import CHAINS, COMMON, COUNT, TRAINING, Constraints
from skrbm._estimators.reading_ratings import read_items, read_pairs, read_users
from skrbm._estimators.training_rows import sparse_data
from skrbm._estimators.width import refuse_wide
from skrbm._inference import ranking
from skrbm._inference.ratings import fitted_variance, hide, hide_by_user
from skrbm._models.ratings import OverAll, SideBySide, owners
from skrbm._objectives.ratings import RatingLikelihood
from skrbm._objectives.uptake import Tastes, Uptake, fit_uptake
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

#: Equal users are kept apart in about this many groups, so that not all of them have
#: the same entry held out.
N_GROUPS = 20_000
#: The power of an item's liking in its score. It ranks all items nearly as well as 0
#: does, and the liked ones nearly as well as 1.
TILT_POWER = 0.25

Scorer = Callable[[sparse.csr_array], np.ndarray]


@shared_docstring
class RBMRecommender(ClassNamePrefixFeaturesOutMixin, Estimator):
    """Predict ratings, and recommend items, with a restricted Boltzmann machine.

    X has a row for each user and a column for each item, in which 0, NaN and an absent
    entry all mean "not rated". With ``columns``, X is a log of user, item and rating.
    The model has nothing that belongs to one user, so each method takes the ratings of
    the users that it is to serve. A user with none gets the items' mean ratings, and an
    item with none the user's own. A few ratings that lie far from all others, and later
    ones beyond the range of ``fit``, count as at its ends. It runs on NumPy only.

    Parameters
    ----------
    n_components : int, default=50
        The number of hidden units of each machine.
    columns : list or tuple, default=None
        For a data frame with a row for each rating or click: the names of its columns
        of users, of items and, if it has any, of ratings. Ids may be of any type, and
        ratings on any scale. With no ratings, a pair's rows are counted.
    feedback : {"auto", "explicit", "implicit"}, default="auto"
        ``"implicit"`` has one machine, of which items a user takes up, where a larger
        entry may count as surer. ``"explicit"`` has one of how they would rate an item.
        ``"auto"`` has both, and so suits clicks, counts of plays and ratings alike.
    validation_fraction : float, default=0.1
        The share of the ratings that is held out from their weights, to find how
        much to add to popularity, and to the user's and the item's offsets. With 0, the
        machines are trusted fully.
    {parameters}

    Attributes
    ----------
    components_ : ndarray of shape (n_hidden, n_items)
        The weights, whose columns are alike for items that the same users like. Each
        machine has ``n_components`` rows, and the implicit one comes first.
    intercept_visible_ : ndarray of shape (n_items,)
        Each item's rating by the mean user, or with ``"implicit"`` its popularity.
    intercept_hidden_ : ndarray of shape (n_hidden,)
        The biases of the hidden units, which are 0 in the explicit machine.
    items_ : ndarray of shape (n_items,)
        The items' ids, or a matrix's column numbers, in the order of the fitted arrays.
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

    H. Steck (2019). Markov random fields for collaborative filtering. NeurIPS.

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
        "columns": [list, tuple, None],
        "feedback": [StrOptions({"auto", "explicit", "implicit"})],
        "validation_fraction": [Interval(Real, 0, 1, closed="left")],
    }
    _auto_rule = staticmethod(auto.ratings)

    def __init__(
        self,
        n_components: int = 50,
        *,
        columns: Any = None,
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
            Users by items, or a log. A cell's repeated ratings count as their mean.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its user. In a log, a user's
            rows have one weight, or 0 to be left out.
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
        x, _, sample_weight = self._ratings(X, sample_weight, reset=True)
        kinds = _KINDS[self.feedback_]
        refuse_wide(x, len(kinds) * int(self.n_components), self.dtype)
        if not sample_weight[owners(x)].any():
            raise ValueError("X has no ratings: every cell is 0 or NaN. Pass some.")
        rows = Rows.of(x, sample_weight).in_pieces(N_GROUPS)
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
        # Until the machines are trained, as a callback sees them, they count in full.
        self._percentiles, self._variance = percentiles(x, weights), 1.0
        self._uptake = Uptake.of(x, weights, rank=0)

        def parted(entries: sparse.csr_array) -> tuple[Any, Any]:
            return hide(entries, self.validation_fraction, Stream(self._seed))

        shown = sparse.hstack([parted(own.states(x))[0] for own in codecs], "csr")
        fit_model(self, sparse_data(shown, rows, self.dtype), False, False)
        del shown  # What follows needs its memory.
        if Explicit in kinds and self.validation_fraction:
            machine = self._model(float_like(x)).machines()[-1]
            self._variance = fitted_variance(
                machine, *parted(codecs[-1].states(x)), weights
            )
        if Implicit in kinds:
            self._uptake = fit_uptake(
                self._implicit(float_like(x)), x, *parted(x), weights
            )
        return self

    @property
    def items_(self) -> np.ndarray:
        """The items' ids, which for a matrix are its column numbers."""
        check_is_fitted(self)
        if not hasattr(self, "_catalogue"):
            return np.arange(self.n_features_in_)
        own = Catalogue(*self._catalogue)
        return own.column(np.arange(len(own.labels)), own.library).to_numpy()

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
            The features, ``n_components`` for each machine. A log's row has its user's.
        """
        x, log, _ = self._ratings(X)
        users = np.arange(x.shape[0]) if log is None else log.users.codes
        refuse_result((len(users), self._n_features_out), float_like(x))
        states = sparse.hstack([codec.states(x) for codec in self._codecs()], "csr")
        return self._model(float_like(x)).mean_hidden(states)[users]

    @on_a_snapshot
    def predict_ratings(self, X: Any, pairs: Any = None) -> np.ndarray:
        """Predict each user's rating of every item, or those of some pairs.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any users' ratings of the items of ``fit``.
        pairs : array-like of shape (n_pairs, 2) or data frame, default=None
            The row and the column numbers of the cells to predict. With ``columns``,
            a frame with those of users and items, which may be new. None is every cell
            of a matrix, and every row of a log.

        Returns
        -------
        ratings : ndarray of shape (n_samples, n_features) or (n_pairs,)
            Given that the user takes the item up, and within the range of ``fit``.
            With ``feedback="implicit"``, how likely they are to do so, from 0 to 1.
            The cells that X has are predicted too, with the help of their own ratings.
        """
        (x, log, _), codec = self._ratings(X), self._codecs()[-1]
        if codec.low == codec.high and self.feedback_ == "both":
            warnings.warn(
                f"Every entry in fit was {round(codec.low, 30):g}, and so is every "
                "predicted rating. For how likely each item is to be taken up, fit "
                'with feedback="implicit".',
                UserWarning,
                stacklevel=3,
            )
        like, ends = float_like(x), (codec.low, codec.high)
        scorer = self._scorer(like, -1)
        if log is None and pairs is None:
            refuse_result(x.shape, like)
            return map_rows(lambda i: as_like(scorer(x[i]).clip(*ends), like), *x.shape)
        if log is None:
            users, items = read_pairs(pairs, x.shape)
        else:
            asked = log if pairs is None else Log.of(pairs, self.columns[:2])
            users = asked.users.among(log.users.labels)
            items = asked.items.among(self._catalogue[0])
        # The place −1 is a new user's, who has no ratings, and a new item's.
        x = sparse.vstack([x, sparse.csr_array((1, x.shape[1]), dtype=x.dtype)], "csr")

        def of_users(rows: np.ndarray) -> np.ndarray:
            return np.c_[scorer(x[rows]), codec.for_new_item(x[rows])].clip(*ends)

        return as_like(ranking.cells(of_users, users, items, x.shape[1]), like)

    @on_a_snapshot
    def recommend(self, X: Any, n_items: int = 10, return_scores: bool = False) -> Any:
        """Find the unrated items that each user is most likely to take up and like.

        With one machine, these are the items with the highest :meth:`predict_ratings`.
        It works on a block of users at a time, so only its result need fit in memory.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any users' ratings of the items of ``fit``.
        n_items : int, default=10
            How many to find for each user.
        return_scores : bool, default=False
            For a matrix, whether to return the scores too.

        Returns
        -------
        items : ndarray of shape (n_samples, n_items) or data frame
            Column numbers, best first. If a user's unrated items run out, the rest of
            the row is -1. For a log, a frame of user, item and ``"score"``.
        scores : ndarray of shape (n_samples, n_items)
            What orders a user's items. Only with `return_scores`, for a matrix.
        """
        (x, log, _), n_items = self._ratings(X), check_count(n_items, "n_items")
        refuse_result((x.shape[0], 2 * n_items), np.empty(0))
        ranker = self._ranker(float_like(x))
        unrated = log.unrated(self._catalogue[0]) if log else None

        def merits(users: np.ndarray) -> np.ndarray:
            scores = ranker(x[users])
            if unrated is not None:
                scores[unrated[users].nonzero()] = -np.inf
            return scores

        found = ranking.best(merits, x.shape, n_items)
        if log is None:
            return found if return_scores else found[0]
        names = [*self.columns[:2], "score"]
        return ranked(log.users, Catalogue(*self._catalogue), names, *found)

    @on_a_snapshot
    def similar_items(
        self, items: Any, n_items: int = 10, return_scores: bool = False
    ) -> Any:
        """Find the items that the same users take up and like.

        Parameters
        ----------
        items : array-like of shape (n_asked,)
            Column numbers, or with ``columns`` ids.
        n_items : int, default=10
            How many to find for each.
        return_scores : bool, default=False
            After a fit to a matrix, whether to return the scores too.

        Returns
        -------
        similar : ndarray of shape (n_asked, n_items) or data frame
            As in :meth:`recommend`. A frame has item, ``"similar"`` and ``"score"``.
        scores : ndarray of shape (n_asked, n_items)
            The cosines of the items' weights, shrunk for items with few ratings.

        Examples
        --------
        >>> from skrbm import RBMRecommender
        >>> X = [[1, 1, 0, 0], [0, 0, 1, 1]] * 50
        >>> RBMRecommender(random_state=0).fit(X).similar_items([0, 3], n_items=1)
        array([[1],
               [2]])
        """
        self._check_fitted()
        n_items = check_count(n_items, "n_items")
        parts = [self.components_.T, self._uptake.item_vectors()]
        vectors = ranking.directions(parts)
        places, asked = read_items(self, items, len(vectors))
        refuse_result((len(places), 2 * n_items), np.empty(0))

        def cosines(rows: np.ndarray) -> np.ndarray:
            scores = vectors[places[rows]] @ vectors.T
            scores[np.arange(len(rows)), places[rows]] = -np.inf
            return scores

        found = ranking.best(cosines, (len(places), len(vectors)), n_items)
        if asked is None:
            return found if return_scores else found[0]
        asked = asked._replace(codes=np.arange(len(places)))
        names = [self.columns[1], "similar", "score"]
        return ranked(asked, Catalogue(*self._catalogue), names, *found)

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
        (x, _, weights), codec = self._ratings(X, sample_weight), self._codecs()[-1]
        rows, terms = Rows.of(x, weights), []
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
        if isinstance(codec := self._codecs()[index], Implicit):
            return self._uptake.scorer(self._implicit(like))
        machine = self._model(like).machines()[index]

        def scores(x: sparse.csr_array) -> np.ndarray:
            means = machine.mean_visible(x, machine.mean_hidden(codec.states(x)))
            return codec.scores(x, self._variance * means)

        return scores

    def _implicit(self, like: Array) -> Tastes:
        machine, codec = self._model(like).machines()[0], self._codecs()[0]
        return Tastes(cast(OverAll, machine), cast(Implicit, codec), self._percentiles)

    def _ranker(self, like: Array) -> Scorer:
        """What orders the items for some users. Their own ones come last, at −∞."""
        first, last = self._scorer(like, 0), self._scorer(like, -1)

        def merits(x: sparse.csr_array) -> np.ndarray:
            scores = first(x)
            if self.feedback_ == "both":
                tilts = liking(last(x), self._percentiles) ** TILT_POWER
                # No tilt may lift a negative score.
                scores = np.minimum(scores, tilts * scores)
            scores[owners(x), x.indices] = -np.inf
            return scores

        return merits

    def _check_fitted(self) -> None:
        check_is_fitted(self)
        if (self.columns is None) == hasattr(self, "_catalogue"):
            raise ValueError("columns has changed since fit. Fit again.")

    def _ratings(
        self, X: Any, sample_weight: Any = None, reset: bool = False
    ) -> tuple[sparse.csr_array, Any, np.ndarray]:
        if not reset:
            self._check_fitted()
        return read_users(self, X, sample_weight, reset)

    def _codecs(self) -> list[Explicit | Implicit]:
        pairs = zip(_KINDS[self.feedback_], self._constants, strict=True)
        shown = {"intercepts": self.intercept_visible_}
        return [kind(**shown | constants) for kind, constants in pairs]

    # What `fit` asks for

    def _objective(
        self, data: Dataset, settings: Settings, like: Array, resuming: bool
    ) -> RatingLikelihood:
        n_hidden = len(self._constants) * int(self.n_components)
        weights = zeros((len(self.intercept_visible_), n_hidden), like)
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
