"""The RBM for word counts."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, check_non_negative

from skrbm._arrays import Array, as_like, float_like, map_rows, row_blocks
from skrbm._columns.counts import MAX_WORDS, word_size
from skrbm._estimators.base import Estimator, on_a_draft, on_a_snapshot
from skrbm._estimators.checks import check_count, host_weights, refuse_result
from skrbm._estimators.docstrings import shared_docstring
from skrbm._estimators.fitting import begin, fit_model
from skrbm._estimators.parameters import CHAINS, COUNT, TRAINING, Constraints
from skrbm._estimators.reading import read_entries
from skrbm._estimators.training_rows import sparse_data
from skrbm._estimators.width import refuse_wide
from skrbm._inference import completion
from skrbm._models.ratings import with_entries
from skrbm._models.replicated import ReplicatedSoftmax
from skrbm._objectives.counts import CountLikelihood
from skrbm._random import RandomStateLike
from skrbm._rows import Dataset, Rows
from skrbm._training import auto
from skrbm._training.memory import refuse, refuse_oversized
from skrbm._training.settings import Settings
from skrbm.optimizers import Optimizer
from skrbm.units import Bernoulli, Softmax

#: `partial_fit` may lower ``word_size_`` until it has seen this many rows.
MIN_SIZED_ROWS = 100
#: Words are ranked by their weight times their share to this power, since rare words
#: get large weights by chance.
SHARE_POWER = 0.25


@shared_docstring
class MultinomialRBM(ClassNamePrefixFeaturesOutMixin, Estimator):
    """Restricted Boltzmann machine for counts: the replicated softmax topic model.

    It stands after :class:`~sklearn.feature_extraction.text.CountVectorizer`, where
    :class:`~sklearn.decomposition.LatentDirichletAllocation` does. A document turns on
    any number of topics, and each multiplies the chances of its words. Shares, tf-idf
    and counts at any scale will do too. Sparse rows stay sparse. It is trained by
    contrastive divergence, and runs on NumPy only.

    Parameters
    ----------
    n_components : int, default=50
        The number of hidden units, or topics.
    weight_decay : float or "auto", default="auto"
        The strength of the penalty ``weight_decay * sum(change**2) / 2`` a row, on the
        change of the weights from the first topics. More keeps topics easier to read.
    early_stopping : bool or "auto", default=False
        Whether to hold rows out, stop when their :meth:`score` no longer improves, and
        keep the best epoch. ``"auto"`` is as in :class:`BernoulliRBM`.
    {parameters}

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        What each topic adds to each word's log-probability when it is on. See
        :meth:`top_words`.
    intercept_visible_ : ndarray of shape (n_features,)
        The biases of the words.
    intercept_hidden_ : ndarray of shape (n_components,)
        The biases of the topics, which count once for each word of a document.
    word_size_ : float
        How much of X counts as one word. It is 1 for plain counts.
    {training common}

    References
    ----------
    R. Salakhutdinov and G. Hinton (2009). Replicated softmax: an undirected topic
    model. NIPS 22.

    Examples
    --------
    >>> from skrbm import MultinomialRBM
    >>> X = [[4, 5, 0, 0], [0, 0, 6, 3]] * 50
    >>> rbm = MultinomialRBM(2, random_state=0).fit(X)
    >>> rbm.inverse_transform(rbm.transform([[9, 0, 0, 0]])).round(1)
    array([[0.4, 0.5, 0. , 0. ]])
    """

    _parameter_constraints: ClassVar[Constraints] = {
        **TRAINING,
        "n_components": [COUNT],
        **{name: CHAINS[name] for name in ("n_gibbs_steps", "l1_penalty")},
    }
    _auto_rule = staticmethod(auto.counts)

    def __init__(
        self,
        n_components: int = 50,
        *,
        n_gibbs_steps: int | str = "auto",
        learning_rate: float | str = "auto",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        optimizer: str | Optimizer = "adam",
        momentum: float = 0.0,
        weight_decay: float | str = "auto",
        l1_penalty: float = 0.0,
        schedule: str = "linear",
        early_stopping: bool | str = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str = "auto",
        tol: float = 1e-4,
        warm_start: bool = False,
        dtype: str = "float32",
        verbose: int = 0,
        random_state: RandomStateLike = None,
    ):
        self._store(locals())

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Fit the model to documents.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            How much each document has of each word. None is negative or missing.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its row.
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        return super().fit(X, y, sample_weight, **params)

    @on_a_draft
    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Go on training with one pass over X, cut into batches.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Any number of documents.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            As in :meth:`fit`, and on one scale for all the calls.
        **params : dict
            Metadata that is routed to the callbacks, such as ``X_val``.

        Returns
        -------
        self : object
            The updated model.
        """
        return self._fit(X, sample_weight, streaming=True)

    def _fit(self, X: Any, sample_weight: Any, streaming: bool = False) -> Self:
        resuming = begin(self, streaming)
        x = self._read(X, not resuming)
        refuse_wide(x, self.n_components, self.dtype)
        rows = Rows.of(x, host_weights(sample_weight, x.shape[0]))
        if not resuming:
            self._is_sparse, self.word_size_ = sparse.issparse(X), word_size(x, rows)
        elif self._state.n_rows < MIN_SIZED_ROWS:
            # A few short documents may have each of their words twice.
            self.word_size_ = min(self.word_size_, word_size(x, rows))
        counts = self._counts(x)
        fit_model(self, sparse_data(counts, rows, self.dtype), resuming, streaming)
        return self

    @on_a_snapshot
    def transform(self, X: Any) -> np.ndarray:
        """Compute the chance that each topic is on, E[h | v].

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Word counts.

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
            The features. They need not add up to 1, and are 0.5 for an empty document.
        """
        counts = self._counts(self._values(X, "transform"))
        refuse_result((counts.shape[0], self._n_features_out), float_like(counts))
        return self._model(float_like(counts)).mean_hidden(counts)

    @on_a_snapshot
    def inverse_transform(self, X: Any) -> np.ndarray:
        """Compute the words' probabilities, given the topics.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Hidden states, or their means from :meth:`transform`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_features)
            Each row adds up to 1.
        """
        H = self._hidden_states(X, "inverse_transform")
        refuse_result((len(H), self.n_features_in_), H)
        model = self._model(H)
        return map_rows(lambda i: model.mean_visible(H[i]), len(H), self._width())

    @on_a_snapshot
    def top_words(self, feature_names: Any = None, n_words: int = 10) -> np.ndarray:
        """List the words that each topic is about.

        Parameters
        ----------
        feature_names : array-like of shape (n_features,), default=None
            The words, as from a vectorizer's ``get_feature_names_out()``. None is
            ``feature_names_in_``, or else the column numbers.
        n_words : int, default=10
            The most words to list for a topic.

        Returns
        -------
        words : ndarray of shape (n_components, n_words)
            By their weights, with a lean to common words, and the best first.

        Examples
        --------
        >>> from skrbm import MultinomialRBM
        >>> rbm = MultinomialRBM(2, random_state=0).fit([[9, 1, 0], [0, 1, 9]] * 50)
        >>> sorted(rbm.top_words(["rain", "the", "goal"], n_words=1).tolist())
        [['goal'], ['rain']]
        """
        check_is_fitted(self)
        n = self.n_features_in_
        if feature_names is None:
            feature_names = getattr(self, "feature_names_in_", np.arange(n))
        if (names := np.asarray(feature_names)).shape != (n,):
            raise ValueError(
                f"feature_names has the shape {names.shape}, but the model has {n} "
                "words. Pass the vectorizer's get_feature_names_out()."
            )
        shares = self._arrays["visible_means"]
        # What a topic adds to all words alike changes no probability.
        weights = self.components_ - (self.components_ @ shares)[:, None]
        order = np.argsort(-weights * shares**SHARE_POWER, stable=True)
        return names[order[:, : check_count(n_words, "n_words")]]

    @on_a_snapshot
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean log-probability of a word, given half of its document.

        Each document's words are dealt into two halves, at random but in the same way
        at every call. A row of weights, such as tf-idf, is dealt by whole cells.
        Each half is scored by :meth:`inverse_transform` of the other's
        :meth:`transform`. That needs no log Z, and can be done for any topic model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Word counts.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each document's words in the mean.

        Returns
        -------
        score : float
            In nats a word; higher is better.

        References
        ----------
        H. Wallach, I. Murray, R. Salakhutdinov and D. Mimno (2009). Evaluation methods
        for topic models. ICML.
        """
        counts = self._counts(self._values(X, "score"))
        weights = host_weights(sample_weight, counts.shape[0])
        if not counts[weights > 0].nnz:
            raise ValueError("X has no words to score. Pass documents that have some.")
        model, half = self._model(float_like(counts)), completion.thinned(counts)
        return completion.mean_log_probability(model, counts, half, weights)

    def perplexity(self, X: Any) -> float:
        """Compute the completion perplexity, ``exp(-score(X))``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Word counts.

        Returns
        -------
        perplexity : float
            Lower is better. It is not on the scale of the method of this name in
            ``LatentDirichletAllocation``, which is a bound for whole documents.
        """
        return float(np.exp(-self.score(X)))

    @on_a_snapshot
    def sample(
        self,
        n_samples: int = 1,
        *,
        n_words: Any = None,
        n_steps: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> Any:
        """Draw documents, by Gibbs chains from topics that the training documents had.

        A long document's chain keeps near the topics that it starts with. So themes
        come in the shares of the training documents, which training does not teach.

        Parameters
        ----------
        n_samples : int, default=1
            The number of documents.
        n_words : int or array-like of shape (n_samples,), default=None
            Their lengths. None draws them from lengths that training documents had.
        n_steps : int or "auto", default="auto"
            How many times to draw the words. "auto" is 10.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new documents.

        Returns
        -------
        X : {ndarray, sparse array} of shape (n_samples, n_features)
            Whole counts, which are sparse if those of ``fit`` were. Times
            ``word_size_``, they are in the units of ``fit``.
        """
        check_is_fitted(self)
        n, n_steps = (
            check_count(n_samples, "n_samples"),
            check_count(n_steps, "n_steps", 10),
        )
        model, stream = self._model(like := np.empty(0)), self._stream(random_state)
        width = self._n_features_out if self._is_sparse else self._width()
        refuse(n * width, like, f"Drawing {n:,} rows", "Lower n_samples")
        chains = stream.generator().choice(model.data_states, n)
        usual = np.maximum(chains[:, -1].round(), chains[:, -1] > 0)
        chains[:, -1] = _lengths(usual if n_words is None else n_words, n)
        parts = [
            sparse.csr_array(
                model.run_chains(chains[block], n_steps, stream), dtype=int
            )
            for block in row_blocks(n, self._width())
        ]
        counts = sparse.vstack(parts)
        return counts if self._is_sparse else counts.toarray()

    def _read(self, X: Any, reset: bool, method: str = "fit") -> sparse.csr_array:  # type: ignore[override]
        counts = read_entries(self, X, reset)
        check_non_negative(counts, f"{type(self).__name__}.{method}")
        if np.isnan(counts.data).any():
            raise ValueError(
                "X contains NaN. A word that does not occur has the count 0."
            )
        _refuse_long(counts, 1)
        return counts

    def _counts(self, x: sparse.csr_array) -> sparse.csr_array:
        """The rows `x`, in words."""
        _refuse_long(x, self.word_size_)
        return with_entries(x, (x.data / np.float64(self.word_size_)).astype(x.dtype))

    # What `fit` asks for

    def _structure(self) -> Iterator[tuple[str, str]]:
        yield f"{self._n_features_out} topics", f"{self.n_components} topics"

    def _objective(
        self, data: Dataset, settings: Settings, like: Array, resuming: bool
    ) -> CountLikelihood:
        refuse_oversized(data.width, self.n_components, settings.batch_size, like)
        arrays = self._model_arrays() if resuming else {}
        return CountLikelihood(
            self._model_of(arrays, self.n_components, like, copy=True),
            settings.algorithm,
            settings.n_gibbs_steps,
            is_new=not resuming,
            weight_decay=settings.weight_decay,
            themes=arrays.get("themes", 0.0),
        )

    def _publish(self, objective: CountLikelihood, like: Array) -> None:
        self._arrays = objective.model.arrays() | {"themes": objective.themes}
        self.components_ = as_like(self._arrays.pop("weights"), like).T
        self.intercept_visible_ = as_like(self._arrays.pop("visible_bias"), like)
        self.intercept_hidden_ = as_like(self._arrays.pop("hidden_bias"), like)

    def _model_arrays(self) -> dict[str, Array]:
        return self._arrays | {
            "weights": self.components_.T,
            "visible_bias": self.intercept_visible_,
            "hidden_bias": self.intercept_hidden_,
        }

    def _model(self, like: Array) -> ReplicatedSoftmax:
        return self._model_of(self._model_arrays(), self._n_features_out, like)

    def _model_of(
        self, arrays: Any, n_hidden: int, like: Array, copy: bool | None = None
    ) -> ReplicatedSoftmax:
        words = [(Softmax(self.n_features_in_), self.n_features_in_)]
        return ReplicatedSoftmax.of(
            words, [(Bernoulli(), n_hidden)], arrays, like, copy
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = tags.input_tags.allow_nan = False
        tags.input_tags.positive_only = True
        return tags


def _refuse_long(x: sparse.csr_array, size: float) -> None:
    if x.sum(axis=1).max() > MAX_WORDS * size:
        raise ValueError(
            f"A row of X adds up to more than {MAX_WORDS * size:g}. Scale it down."
        )


def _lengths(n_words: Any, n_samples: int) -> np.ndarray:
    n = check_array(np.atleast_1d(n_words), ensure_2d=False, input_name="n_words")
    are_whole = np.all((n == n.round()) & (n >= 0) & (n <= MAX_WORDS))
    if not are_whole or n.shape not in [(1,), (n_samples,)]:
        raise ValueError(
            f"n_words must be a whole number from 0 to {MAX_WORDS:g}, or one such for "
            f"each of the {n_samples} samples."
        )
    return n
