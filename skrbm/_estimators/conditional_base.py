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

from skrbm._arrays import HOST, Array, as_like, float_like, map_rows, zeros
from skrbm._columns import frames, novelty
from skrbm._columns.inputs import Inputs
from skrbm._columns.kinds import BINNED, GAUSSIAN, target_kinds
from skrbm._columns.reading import Table, as_array, read_table
from skrbm._columns.table import TableCodec
from skrbm._estimators.base import Estimator, on_a_draft, on_a_snapshot
from skrbm._estimators.checks import host_weights, refuse_result
from skrbm._estimators.fitting import fit_model
from skrbm._estimators.parameters import CHAINS, COUNT, TABLE, TRAINING, Constraints
from skrbm._estimators.training_rows import local_data
from skrbm._inference.blending import MIN_SHARING_ROWS
from skrbm._inference.posterior import given
from skrbm._models.conditional import ConditionalMachine, Given
from skrbm._models.restricted import RBM
from skrbm._objectives.conditional import ConditionalLikelihood
from skrbm._random import RandomStateLike
from skrbm._rows import Data, Dataset, Rows, States, row_hashes
from skrbm._training import auto
from skrbm._training.memory import refuse_oversized
from skrbm._training.settings import Settings
from skrbm.units import Bernoulli

#: The model keeps this many of its targets' commonest combinations, and sums over those
#: exactly.
N_KNOWN = 512
#: The most training rows in which the combinations are counted.
N_SURVEYED = 8192


class Conditional(ClassNamePrefixFeaturesOutMixin, Estimator):
    """Base class of `ConditionalRBM` and `RBMRegressor`."""

    _parameter_constraints: ClassVar[Constraints] = {
        **{name: own for name, own in TRAINING.items() if name != "warm_start"},
        **{name: TABLE[name] for name in ("visible_types", "categories")},
        **{name: CHAINS[name] for name in ("n_gibbs_steps", "l1_penalty")},
        "n_components": [COUNT],
    }
    _auto_rule = staticmethod(auto.conditional)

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
        scaler = Inputs.of(inputs, np.concat([x.widths() for x in self._codec.parts]))
        self._inputs = vars(scaler)
        table = self._residuals(table, values, inputs.rows)
        targets = (codec := learn(table)).values(table)
        novelty.warn_of_codes(codec)
        moments, limits = codec.survey(targets, inputs.rows)
        novelty.warn_of_clipping(codec, limits)
        self._targets = codec = codec.scaled(moments)
        own = partial(codec.states, targets, like=float_like(values, self.dtype))
        outputs = codec.fenced(replace(inputs, states=own), limits)

        def states(indices: np.ndarray) -> Array:
            return np.hstack([scaler(inputs.states(indices)), outputs.states(indices)])

        self._known = None if codec.has_reals else _commonest(outputs)
        data = replace(inputs, states=states, width=scaler.width + codec.n_units)
        fit_model(self, data, False, False)
        return self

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
        means = self._answers(values, lambda way: way.mean_hidden())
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
        numbers = self._over_rows(
            values,
            lambda own, _: self._targets.numbers(given.sample(own, stream), stream),
        )
        return self._output(numbers, values)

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
        table = self._residuals(self._fitted_targets(y, values.shape[0]), values)
        targets = codec.values(table)
        novelty.refuse_other_times(codec, table)
        novelty.warn_of_unseen_categories(
            codec, table, targets, np.arange(table.shape[0]), ""
        )
        scores = self._over_rows(
            values,
            lambda own, i: given.log_likelihood(own, codec.states(targets, i, HOST)),
        )
        return as_like(
            scores + codec.log_density_shift(targets, HOST), float_like(values)
        )

    def _values(self, X: Any, method: str) -> Array:
        values = super()._values(X, method)
        novelty.warn_of_new_gaps(self._codec, values, self._inputs["gapped"])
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
        self, table: Table, values: Array, rows: Rows | None = None
    ) -> Table:
        """What the model is to explain of the targets. A fit passes its `rows`."""
        return table

    def _output(self, numbers: np.ndarray, values: Array) -> Any:
        result = self._targets.table(numbers, HOST)
        if self._is_flat and self._targets.library:
            return frames.wrapped(frames.narrowed(result))[:, 0].to_numpy()
        return result[:, 0] if self._is_flat else result

    def _answers(self, values: Array, answer: Callable[[given.Way], Array]) -> Array:
        return self._over_rows(values, lambda own, _: given.by_row(own, answer))

    def _over_rows(
        self, values: Array, answer: Callable[[Given, np.ndarray], Array]
    ) -> Array:
        """The `answer` of each block's RBMs and indices, in float64."""
        model, inputs = self._model(HOST), self._scaled(values)

        def of_block(indices: np.ndarray) -> Array:
            own = model.given(inputs(indices), self._known)
            result = answer(own, indices)
            refuse_result((values.shape[0], *result.shape[1:]), result)
            return result

        return map_rows(of_block, values.shape[0], sum(model.rbm.shape))

    def _scaled(self, values: Array) -> States:
        """The model's inputs, by the rows' indices."""
        states, scaler = self._states(values, HOST), Inputs(**self._inputs)
        return lambda indices: scaler(states(indices))

    # What `fit` asks for

    def _column_choices(self) -> tuple[Any, Any, str]:
        return self.visible_types, self.categories, GAUSSIAN

    def _objective(
        self, data: Dataset, settings: Settings, like: Array, resuming: bool
    ) -> ConditionalLikelihood:
        n_targets = self._targets.n_units
        n_inputs, n_hidden = data.width - n_targets, int(self.n_components)
        n_weights = (n_inputs + n_hidden) * n_targets + n_inputs * n_hidden
        refuse_oversized(data.width, n_hidden, settings.batch_size, like, n_weights)
        model = self._model_of({}, zeros((n_inputs, n_hidden), like))
        return ConditionalLikelihood(
            model, settings.n_gibbs_steps, settings.weight_decay
        )

    def _publish(self, objective: ConditionalLikelihood, like: Array) -> None:
        self._arrays = objective.model.arrays()
        self.target_types_ = self._targets.visible_types()

    def _model(self, like: Array) -> ConditionalMachine:
        return self._model_of(
            self._arrays, as_like(self._arrays["input_weights"], like)
        )

    def _model_of(self, arrays: dict[str, Array], weights: Array) -> ConditionalMachine:
        upper = [(Bernoulli(), sum(weights.shape))]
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
