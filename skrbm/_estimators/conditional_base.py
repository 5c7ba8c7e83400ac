"""What the estimators of p(Y | X) share: two tables, and the model between them."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags

from skrbm._arrays import (
    HOST,
    Array,
    as_like,
    float_like,
    gather_rows,
    logsumexp,
    map_rows,
    zeros,
)
from skrbm._columns import frames, novelty
from skrbm._columns.inputs import Inputs
from skrbm._columns.kinds import BINNED, GAUSSIAN, target_kinds
from skrbm._columns.reading import Table, as_array, read_table
from skrbm._columns.table import TableCodec
from skrbm._estimators.base import Estimator, on_a_draft, on_a_snapshot
from skrbm._estimators.checks import host_weights, refuse_result
from skrbm._estimators.fitting import choose_settings, record, run
from skrbm._estimators.parameters import CHAINS, COUNT, TABLE, TRAINING, Constraints
from skrbm._estimators.predictor import committee_of
from skrbm._estimators.training_rows import local_data
from skrbm._inference.blending import MIN_SHARING_ROWS
from skrbm._inference.posterior import given
from skrbm._models.conditional import ConditionalMachine, Given
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._objectives.committee import start_hidden
from skrbm._objectives.conditional import ConditionalLikelihood, OneTarget
from skrbm._objectives.direct import Direct
from skrbm._objectives.ridge import Ridge
from skrbm._random import RandomStateLike, Stream
from skrbm._rows import Data, row_hashes
from skrbm._training.memory import refuse_oversized
from skrbm.units import Bernoulli

#: The model keeps this many of its targets' commonest combinations, and sums over those
#: exactly.
N_KNOWN = 512
#: The most training rows in which the combinations are counted.
N_SURVEYED = 8192
#: The standard deviation of the first weights between hidden units and several targets.
#: From zero, training would stay at a saddle of the targets' dependence.
INITIAL_COUPLING = 0.3

Answer = Callable[[Any, np.ndarray], Array]


class Conditional(ClassNamePrefixFeaturesOutMixin, Estimator):
    """Base class of `ConditionalRBM` and `RBMRegressor`."""

    _parameter_constraints: ClassVar[Constraints] = {
        **{name: own for name, own in TRAINING.items() if name != "warm_start"},
        **{name: TABLE[name] for name in ("visible_types", "categories")},
        **{name: CHAINS[name] for name in ("n_gibbs_steps", "l1_penalty")},
        "n_components": [COUNT],
    }
    _finds_bits = True

    @abstractmethod
    def _target_types(self) -> Any:
        """The kinds of Y's columns, as ``visible_types`` gives those of X's."""

    @on_a_draft
    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:  # type: ignore[override]
        """Fit the distribution of the targets, given the inputs.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs, in any order of rows. NaN marks a cell that was not observed.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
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
        values = self._forget()._read(X, True, sample_weight)
        table, self._is_flat = self._target_table(y, values.shape[0])
        weights = host_weights(sample_weight, values.shape[0])
        if not (weights := weights * ~table.missing().all(axis=1)).any():
            raise ValueError("No row with a weight has a target that is not missing.")
        learn = partial(
            TableCodec.learn,
            visible_types=target_kinds(table, self._target_types()),
            categories="auto",
            numeric_type=BINNED,
            weights=weights,
            finds_spins=True,
        )
        keys = row_hashes(learn(table).values(table), np.arange(len(weights)))[0]
        inputs = local_data(self, values, weights, False, False, keys)
        self._inputs = Inputs.of(inputs, self._codec, has_stand_ins=True)
        ridge = Ridge(self._inputs, inputs, inputs.rows)
        table = self._residuals(table, learn, ridge, inputs)
        targets = (codec := learn(table)).values(table)
        novelty.warn_of_codes(codec)
        moments, limits = codec.survey(targets, inputs.rows)
        novelty.warn_of_clipping(codec, limits)
        self._targets = codec = codec.scaled(moments)
        own = partial(codec.states, targets, like=float_like(values, self.dtype))
        outputs = codec.fenced(replace(inputs, states=own, width=codec.n_units), limits)
        self._known = None if codec.has_reals else _commonest(outputs)
        self._fit_machine(inputs, outputs, ridge)
        return self

    def _fit_machine(self, inputs: Data, outputs: Data, ridge: Ridge) -> None:
        """Fit the direct term, and then the hidden units to what it leaves."""
        codec, n_hidden = self._targets, int(self.n_components)
        like, width = float_like(inputs.like, self.dtype), self._inputs.width
        layer = Layer.of("visible", codec.unit_types(), {}, HOST)
        # A member has too few hidden units to learn how several targets go together.
        is_one = len(codec.names) == 1 and not codec.has_reals
        settings, _ = choose_settings(
            self,
            inputs,
            False,
            inputs=self._inputs,
            n_shared=n_hidden if is_one else 1,
            has_couplings=not is_one,
        )
        n_weights = (width + n_hidden + layer.size) * layer.size + width * n_hidden
        refuse_oversized(
            width + layer.size, n_hidden, settings.batch_size, like, n_weights
        )
        y = outputs.states(ridge.rows.indices).astype(float)
        self._direct = direct = Direct.of(ridge, layer, y, codec.curves())
        committee = committee_of(self, settings, inputs, self._inputs)

        def states(indices: np.ndarray) -> Array:
            x = self._inputs(inputs.states(indices))
            first = self._inputs.softened(x), direct.line.held_out(x, indices)
            return np.hstack(
                [*first, outputs.states(indices), committee.sees(indices, x)]
            )

        rows = inputs.rows
        data = Data(rows, states(rows.indices[:1]).shape[1], inputs.like, states)
        model = self._first_model(
            layer, direct, like, 0 if is_one else INITIAL_COUPLING
        )
        kind = OneTarget if is_one else ConditionalLikelihood
        objective = kind(
            model,
            committee,
            settings.n_gibbs_steps,
            settings.weight_decay,
            settings.input_decay,
        )
        record(self, run(self, objective, data, settings, like, False))
        self._publish(objective, like)

    def _first_model(
        self, layer: Layer, direct: Direct, like: Array, coupling: float
    ) -> ConditionalMachine:
        """The `direct` term and random weights. It takes the term's outputs."""
        stream, n_hidden = Stream(self._seed, 1), int(self.n_components)
        own = coupling * stream.generator().standard_normal((layer.size, n_hidden))
        arrays = layer.arrays() | {
            "weights": np.hstack([own, direct.basis.T.toarray()]),
            "visible_bias": direct.bias,
            "visible_means": layer.mean(direct.bias[None, :])[0],
            "hidden_means": np.zeros(n_hidden + direct.basis.shape[0]),
        }
        model = self._model_of(arrays, zeros((self._inputs.width, n_hidden), like))
        start_hidden(model.input_weights, model.hidden(), self._inputs.variance, stream)
        model.rbm.visible.bias -= own @ model.hidden().means
        return model

    @on_a_snapshot
    def transform(self, X: Any) -> np.ndarray:
        """Compute the hidden units' expected states, E[h | x].

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.

        Returns
        -------
        H : ndarray of shape (n_samples, n_components)
            Features that were learnt for predicting the targets.
        """
        values = self._values(X, "transform")
        means = self._means(values, lambda way: way.mean_hidden())
        return as_like(means, float_like(values))

    @on_a_snapshot
    def sample(self, X: Any, *, random_state: RandomStateLike = None) -> Any:
        """Draw the targets of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs. Repeat a row for several draws.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new draws.

        Returns
        -------
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            In the form that ``fit`` was given.
        """
        values, stream = self._values(X, "sample"), self._stream(random_state)

        def draw(x: Array, _: np.ndarray) -> Array:
            states = given.sample(self._given(x), stream)
            return self._drawn(self._targets.numbers(states, stream) + self._shifts(x))

        def of_one(fills: list[Array], indices: np.ndarray) -> Array:
            picks = stream.generator().integers(len(fills), size=len(indices))
            return draw(np.array(fills)[picks, np.arange(len(indices))], indices)

        return self._output(self._over_rows(values, draw, of_one))

    @on_a_snapshot
    def log_likelihood(self, X: Any, y: Any) -> np.ndarray:
        """Compute each row's normalised ``log p(y | x)``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The inputs.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets. Where ``fit`` takes missing ones, they are summed out.

        Returns
        -------
        log_likelihood : ndarray of shape (n_samples,)
            In nats. It is an estimate where neither layer can be summed over.
        """
        values, codec = self._values(X, "log_likelihood"), self._targets
        table = self._fitted_targets(y, values.shape[0])
        targets = codec.values(table)
        novelty.refuse_other_times(codec, table)
        novelty.warn_of_unseen_categories(
            codec, table, targets, np.arange(table.shape[0]), ""
        )

        def score(x: Array, indices: np.ndarray) -> Array:
            own = gather_rows(targets, indices, HOST) - self._shifts(x)
            states = codec.states(own, np.arange(len(own)), HOST)
            scores = given.log_likelihood(self._given(x), states)
            return scores + codec.log_density_shift(own, HOST)

        def mixed(fills: list[Array], indices: np.ndarray) -> Array:
            scores = np.array([score(x, indices) for x in fills])
            return logsumexp(scores, axis=0) - np.log(len(fills))

        return as_like(self._over_rows(values, score, mixed), float_like(values))

    def _values(self, X: Any, method: str) -> Array:
        values = super()._values(X, method)
        novelty.warn_of_new_gaps(self._codec, values, self._inputs.gapped)
        return values

    def _fitted_targets(self, y: Any, n_rows: int) -> Table:
        """The targets, which must be those of ``fit``."""
        table, names = self._target_table(y, n_rows)[0], self._targets.names
        if _are_others(table.names, names):
            raise ValueError(
                f"y has {table.shape[1]} columns, which are not the {len(names)} of "
                "fit in their order. Pass the same targets, under the same names."
            )
        return table

    def _target_table(self, y: Any, n_rows: int) -> tuple[Table, bool]:
        """The targets, and whether they came without an axis of columns."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None."
            )
        y = frames.series_as_frame(passed := y)
        if not (is_flat := y is not passed) and not frames.library_of(y):
            y = as_array(y) if sparse.issparse(y) else np.asarray(as_array(y))
            y = y.reshape(-1, 1) if (is_flat := y.ndim == 1) else y
        table = read_table(y, "y")
        if table.shape[0] != n_rows:
            raise ValueError(
                f"X has {n_rows} rows and y has {table.shape[0]}, inconsistent numbers "
                "of samples. Pass one row of targets for each row of X."
            )
        return table, is_flat

    def _residuals(
        self,
        table: Table,
        learn: Callable[[Table], TableCodec],
        ridge: Ridge,
        data: Data,
    ) -> Table:
        """What the machine is to explain of the training targets."""
        return table

    def _drawn(self, numbers: Array) -> Array:
        """Drawn targets, as values that the targets can take."""
        return numbers

    def _shifts(self, x: Array) -> Array:
        """What is added to the machine's targets, given the inputs `x`."""
        return 0

    def _output(self, numbers: np.ndarray) -> Any:
        result = self._targets.table(numbers, HOST)
        if self._is_flat and self._targets.library:
            return frames.wrapped(frames.narrowed(result))[:, 0].to_numpy()
        return result[:, 0] if self._is_flat else result

    def _given(self, x: Array) -> Given:
        """The RBMs of rows that have the inputs `x`, in float64."""
        return self._model(HOST).given(self._inputs.softened(x), x, self._known)

    def _means(self, values: Array, mean: Callable[[given.Way], Array]) -> Array:
        return self._over_rows(values, lambda x, _: given.by_row(self._given(x), mean))

    def _over_rows(
        self, values: Array, answer: Answer, mixed: Answer | None = None
    ) -> Array:
        """The `answer` of each block's inputs and indices.

        A row with a gap that training never had has a list of inputs, one for each
        stand-in for the cell. Its answer is `mixed` from those, or else their mean.
        """
        states, inputs = self._states(values, HOST), self._inputs

        def of_block(indices: np.ndarray) -> Array:
            result = answer(inputs(v := states(indices)), indices)
            refuse_result((values.shape[0], *result.shape[1:]), result)
            gaps = inputs.new_gaps(v)
            if len(rows := np.flatnonzero(gaps.any(axis=1))):
                v, gaps, own = v[rows], gaps[rows], indices[rows]
                fills = [inputs(np.where(gaps, x, v)) for x in inputs.stand_ins]
                result[rows] = (
                    mixed(fills, own)
                    if mixed
                    else np.mean([answer(x, own) for x in fills], axis=0)
                )
            return result

        return map_rows(of_block, values.shape[0], sum(self._arrays["weights"].shape))

    # What `fit` asks for

    def _column_choices(self) -> tuple[Any, Any, str]:
        return self.visible_types, self.categories, GAUSSIAN

    def _publish(self, objective: ConditionalLikelihood, like: Array) -> None:
        """Store the model, with the direct term's weights on the inputs themselves."""
        arrays, n = objective.model.arrays(), objective.n_hidden
        weights, slopes = arrays["weights"], self.__dict__.pop("_direct").line.slopes
        direct = (weights[:, n:] @ slopes.T).astype(weights.dtype)
        self._arrays = arrays | {"weights": np.hstack([weights[:, :n], direct])}
        for name in ("hidden_bias", "hidden_means"):
            self._arrays[name] = np.pad(arrays[name][:n], (0, len(slopes)))
        self.target_types_ = self._targets.visible_types()

    def _model(self, like: Array) -> ConditionalMachine:
        return self._model_of(
            self._arrays, as_like(self._arrays["input_weights"], like)
        )

    def _model_of(self, arrays: dict[str, Array], weights: Array) -> ConditionalMachine:
        upper = [(Bernoulli(), arrays["weights"].shape[1])]
        rbm = RBM.of(self._targets.unit_types(), upper, arrays, weights)
        return ConditionalMachine(rbm, weights)

    _fitted_attribute = "target_types_"

    def _fitted_like(self) -> Array:
        return self._arrays["weights"]

    @property
    def _n_features_out(self) -> int:
        return self._arrays["input_weights"].shape[1]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


def _commonest(targets: Data) -> np.ndarray:
    """The commonest complete states of discrete targets that several rows share."""
    states = targets.states(targets.rows.subset(N_SURVEYED, np.random.default_rng(0)))
    states = states[~np.isnan(states).any(axis=1)] > 0.5
    states, counts = np.unique(states, axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:N_KNOWN]
    return states[order[counts[order] >= MIN_SHARING_ROWS]]


def _are_others(names: list[Any], fitted: list[Any]) -> bool:
    """Whether these columns cannot be the `fitted` ones. An array's have no names."""
    if len(names) != len(fitted):
        return True
    positions = list(range(len(names)))
    if len(names) > 1 and positions not in (names, fitted):
        return [*map(str, names)] != [*map(str, fitted)]
    return names != fitted and {*names} == {*fitted}
