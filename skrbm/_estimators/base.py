"""What every estimator shares: safe fitting, seeds, reading rows, and storage."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial, wraps
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import (
    Array,
    Function,
    as_like,
    device,
    float_like,
    map_rows,
    namespace,
    on_host,
    plain_tensor,
    to_numpy,
)
from skrbm._columns import novelty
from skrbm._columns.blend import Blend
from skrbm._columns.column import has_text
from skrbm._columns.frames import refuse_lazy
from skrbm._columns.inputs import Inputs
from skrbm._columns.kinds import BINNED, GAUSSIAN
from skrbm._columns.lines import Lines
from skrbm._columns.oddness import Judge
from skrbm._columns.table import TableCodec
from skrbm._columns.verdicts import Scale
from skrbm._compat import AutoRequestMixin, CallbackSupportMixin, with_callbacks
from skrbm._dask import refuse_dask
from skrbm._estimators.callbacks import fit_task
from skrbm._estimators.checks import host_weights, refuse_result
from skrbm._estimators.migrations import MIGRATIONS
from skrbm._estimators.packing import packed, unpacked
from skrbm._estimators.reading import MATRIX_ATTRIBUTES, checked_table
from skrbm._objectives.base import Objective
from skrbm._objectives.uptake import Uptake
from skrbm._random import RandomStateLike, Stream, draw_seed
from skrbm._rows import Data, Dataset, Rows, States
from skrbm._synthesis.rules import Rules
from skrbm._synthesis.schema import Schema
from skrbm._synthesis.transport import Transport
from skrbm._training.auto.planning import Rule
from skrbm._training.settings import Settings
from skrbm._training.state import TrainingState

#: The version of the stored state. A change to what is stored raises it, and adds a
#: step from the version before to `MIGRATIONS`.
FORMAT = 3
#: The parts that are stored as their fields, alone or in a list, since their classes
#: are private.
_PARTS = {
    "_codec": TableCodec,
    "_targets": TableCodec,
    "_inputs": Inputs,
    "_state": TrainingState,
    "_schema": Schema,
    "_rules": Rules,
    "_transports": Transport,
    "_lines": Lines,
    "_blend": Blend,
    "_judges": Judge,
    "_scale": Scale,
    "_uptake": Uptake,
}


def _fields_of(part: Any) -> Any:
    if isinstance(part, list):
        return [*map(_fields_of, part)]
    return {own.name: getattr(part, own.name) for own in fields(part)}


def _part_of(kind: type, stored: Any) -> Any:
    return [kind(**x) for x in stored] if isinstance(stored, list) else kind(**stored)


def on_a_draft(method: Function) -> Function:
    """Run a fitting method on a draft, so that a failure leaves the model as it was.

    The draft shares the model's arrays, so the method replaces them and never
    changes them in place.
    """

    @wraps(method)
    def fit(self: "Estimator", *args: Any, **kwargs: Any) -> "Estimator":
        self._validate_params()
        with fit_task(self, method, args, kwargs) as task:
            task.draft = draft = _view(self, {**vars(self), "_cache": {}})
            method(draft, *args, **kwargs)
            self.__dict__ = draft.__dict__
        return self

    return with_callbacks(fit)


def on_a_snapshot(method: Function) -> Function:
    """Answer from the model as it is now, even if another thread's fit replaces it."""

    @wraps(method)
    def read(self: "Storable", *args: Any, **kwargs: Any) -> Any:
        return method(_view(self, self.__dict__), *args, **kwargs)

    return cast(Function, read)


def _view(estimator: "Storable", attributes: dict[str, Any]) -> "Storable":
    view = object.__new__(type(estimator))
    view.__dict__ = attributes
    return view


def fingerprint(x: Array) -> int:
    """A number that changes with the cells of `x`, and is the same on any machine."""
    cells = to_numpy(x).T  # Weights are shown transposed, so this needs no copy.
    return zlib.crc32(np.ascontiguousarray(cells, cells.dtype.newbyteorder("<")).data)


class Storable(CallbackSupportMixin, AutoRequestMixin, BaseEstimator):
    """Base class of all the estimators: their parameters, seeds and stored state."""

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep each of a constructor's ``locals()`` as it is, under its own name."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _forget(self) -> Self:
        """Drop what an earlier fit left, and seed a new one."""
        for name in list(vars(self)):
            if name.endswith("_") or name in (
                *_PARTS,
                "_arrays",
                "_tuned",
                "_copies",
                "_direct",
                "_trust",
                "_catalogue",
                *MATRIX_ATTRIBUTES,
            ):
                delattr(self, name)
        self._seed = draw_seed(self.random_state)
        self.random_state_ = np.random.RandomState(self._seed % 2**32)
        return self

    def _stream(self, random_state: RandomStateLike) -> Stream:
        """Numbers for a method that draws: new ones each call, unless it is seeded."""
        source = self.random_state_ if random_state is None else random_state
        return Stream(draw_seed(source))

    def __getstate__(self) -> dict[str, Any]:
        """Nothing but arrays, numbers, strings, lists, dicts and public classes.

        That is what lets private modules move.
        """
        state = {**super().__getstate__(), "_format": FORMAT}
        state.pop("_cache", None)
        for name in _PARTS.keys() & state.keys():
            state[name] = _fields_of(state[name])
        return packed(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Take a state of this format or of an earlier one."""
        state = unpacked(state)
        if (stored := state.pop("_format")) > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {stored}, and this "
                f"release of skrbm reads formats up to {FORMAT}. Upgrade skrbm."
            )
        for version in range(stored, FORMAT):
            state = MIGRATIONS[version](state)
        for name in _PARTS.keys() & state.keys():
            state[name] = _part_of(_PARTS[name], state[name])
        super().__setstate__(state | {"_cache": {}})


class Estimator(TransformerMixin, Storable):
    """Base class of the estimators that read rows themselves, and transform them.

    A fitted one has a codec for its columns, the arrays of a model, and a training
    state. `_model` puts the model together, on the device and in the dtype of a call.
    """

    #: The attribute that shows that it is fitted, and whether it takes Dask arrays.
    _fitted_attribute: ClassVar[str] = "components_"
    _takes_dask: ClassVar[bool] = False
    #: Whether a table of −1 and +1 is taken for spins, and not for real numbers.
    _finds_spins: ClassVar[bool] = False
    #: Whether any two numbers are taken for bits, and so are an image's grey values.
    _finds_bits: ClassVar[bool] = False

    # The hooks of an estimator that `fitting` trains.
    #: Chooses the settings that are left at "auto".
    _auto_rule: Rule
    #: What a fit that goes on cannot change, in words: as fitted, and as now set.
    _structure: Callable[[], Iterator[tuple[str, str]]]
    #: What to maximise, given the data, the settings, an array in the precision of
    #: training, and whether the fitted model goes on.
    _objective: Callable[[Dataset, Settings, Array, bool], Objective]
    #: Stores a trained objective's model, and shows it in arrays like the given one.
    _publish: Callable[[Any, Array], None]

    _codec: Any
    _arrays: dict[str, Array]
    _state: TrainingState
    #: log Z, by the fingerprints of the model's arrays. It is not stored.
    _cache: dict[Any, Any]

    @on_a_draft
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Fit the model to the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, in any order. NaN marks a cell that was not observed. A
            density RBM fits a Dask array on the workers of the current client.
        y : None
            Ignored.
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
        return self._fit(X, sample_weight)

    # Reading rows

    def _read(
        self, X: Any, reset: bool, sample_weight: Any = None, method: str = "fit"
    ) -> Array:
        """The values of a table. With `reset`, a new codec is learnt first."""
        table = checked_table(self, X, reset)
        choices = self._column_choices()
        weights = host_weights(sample_weight, table.shape[0])
        if reset:
            # Bins, or a flag's two numbers, might not hold for a stream's later rows.
            is_whole, finds_bits = method != "partial_fit", self._finds_bits
            if choices[2] == "auto":
                choices = *choices[:2], BINNED if is_whole else GAUSSIAN
            finds = self._finds_spins, finds_bits, finds_bits and is_whole
            codec = TableCodec.learn(table, *choices, weights, *finds)
            self._codec, self.visible_types_ = codec, codec.visible_types()
            self.categories_ = [
                None
                if c is None
                else np.array(c, dtype=object if has_text(c) else None)
                for c in codec.categories
            ]
        elif method == "fit":
            novelty.warn_of_other_choices(self._codec, table, choices)
        values = self._codec.values(table)
        novelty.refuse_other_times(self._codec, table)
        # In a first fit, the user's list of categories may leave some out on purpose.
        novelty.warn_of_unseen_categories(
            self._codec,
            table,
            values,
            np.flatnonzero(weights),
            "" if reset else method,
        )
        return values

    def _find_copies(self, values: Array, rows: Rows) -> dict[int, int]:
        """The columns that are to share an earlier one's units, by `_share_units`."""
        return {}

    def _column_choices(self) -> tuple[Any, Any, str]:
        return self.visible_types, self.categories, self.numeric_type

    def _values(self, X: Any, method: str) -> Array:
        """The values of `X`, checked against the fitted model."""
        check_is_fitted(self)
        return self._on_own_device(self._read(X, False, method=method), method)

    def _states(self, values: Array, like: Array) -> States:
        return partial(self._codec.states, values, like=like)

    def _data(self, values: Array, rows: Rows) -> Data:
        """These rows, as states in the precision of training."""
        states = self._states(values, float_like(values, self.dtype))
        return Data(rows, self._codec.n_units, float_like(values), states)

    def _hidden_states(self, H: Any, method: str) -> Array:
        """`H` as floats, checked against the layer that ``transform`` gives."""
        check_is_fitted(self)
        refuse_dask(H)
        refuse_lazy(H)
        H = plain_tensor(H)
        H = check_array(H, input_name="H", ensure_min_features=0, estimator=self)
        H = self._on_own_device(H, method)
        if H.shape[1] != self._n_features_out:
            raise ValueError(
                f"The hidden states have {H.shape[1]} columns, but "
                f"{type(self).__name__} has {self._n_features_out} hidden units at "
                "its top. Pass rows like those that transform returns."
            )
        return as_like(H, float_like(H))

    def _on_own_device(self, values: Array, method: str) -> Array:
        fitted = self._fitted_like()
        if on_host(values) and on_host(fitted):
            return values
        given, own = ((namespace(x).__name__, device(x)) for x in (values, fitted))
        if given[0] != own[0] or given[1] != own[1]:
            raise ValueError(
                f"Inputs passed to {type(self).__name__}.{method}() must use the same "
                f"namespace and the same device as those passed to fit(): got {given} "
                f"after {own}. Move the input there, under "
                "sklearn.config_context(array_api_dispatch=True)."
            )
        return values

    # Reading the fitted model

    def _fitted_like(self) -> Array:
        """An array with the device and the dtype of the fitted ones."""
        return self.components_

    def _working_like(self) -> Array:
        """An array in the precision of training, which long chains also run in."""
        return float_like(self._fitted_like(), self._dtype)

    def _map(
        self, values: Array, function: Callable[..., Array], like: Array = None
    ) -> Array:
        """`function` of the model and the rows' states, a block at a time."""
        like = float_like(values) if like is None else like
        model, states = self._model(like), self._states(values, like)

        def of_block(indices: np.ndarray) -> Array:
            result = function(model, states(indices))
            if not indices[0]:
                refuse_result((values.shape[0], *result.shape[1:]), result)
            return result

        return map_rows(of_block, values.shape[0], self._width())

    def _width(self) -> int:
        """The number of units in the largest layer."""
        return max(self.components_.shape)

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._fitted_attribute)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = True
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
