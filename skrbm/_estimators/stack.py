"""What the deep models share: a stack of RBMs, trained from the bottom up."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import clone

from skrbm._arrays import Array, as_like, gather_rows, map_rows
from skrbm._estimators.base import Model, float_like
from skrbm._estimators.bernoulli import BernoulliRBM
from skrbm._estimators.encoded import EncodedModel
from skrbm._estimators.mixed import MixedRBM
from skrbm._estimators.rbm import BaseRBM
from skrbm._estimators.table_mixin import TABLE_CONSTRAINTS, TableMixin
from skrbm._likelihood import gaps
from skrbm._machine import Machine
from skrbm._random import Stream
from skrbm._training.rows import Rows, States
from skrbm.units import Bernoulli

RBM = TypeVar("RBM", bound=BaseRBM)

#: The parameters of a template that say how to train, and not what to model.
_TRAINING_SETTINGS = frozenset(BaseRBM._get_param_names()) - {
    "n_components",
    "hidden",
    "warm_start",
    "verbose",
    "random_state",
}
#: What the bottom layer needs in order to read a matrix too, and to read a table.
_MATRIX_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
_TABLE_ATTRIBUTES = (*_MATRIX_ATTRIBUTES, "_columns", "visible_types_", "categories_")


class BaseStack(TableMixin, EncodedModel):
    """Base class of `DeepBeliefNetwork` and `DBNClassifier`."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Model._parameter_constraints,
        **TABLE_CONSTRAINTS,
        "hidden_layer_sizes": ["array-like", Integral],
        "rbm": [BaseRBM, None],
    }

    hidden_layer_sizes: Sequence[int] | int
    rbm: BaseRBM | None
    layers_: list[Any]

    def set_params(self, **params: Any) -> Self:
        """Set parameters. One such as ``rbm__n_iter`` makes a template if need be.

        Parameters
        ----------
        **params : dict
            The parameters, by name.

        Returns
        -------
        self : object
            The estimator.
        """
        is_nested = any(name.startswith("rbm__") for name in params)
        if is_nested and params.get("rbm", self.rbm) is None:
            params["rbm"] = BernoulliRBM(optimizer="auto")
        return super().set_params(**params)

    # Fitting

    def _layer_sizes(self) -> list[int]:
        """The sizes, after checking them and the template."""
        given = self.hidden_layer_sizes
        sizes: list[Any] = [given] if isinstance(given, Integral) else list(given)  # type: ignore[arg-type]
        if not sizes or not all(isinstance(n, Integral) and int(n) > 0 for n in sizes):
            raise ValueError(
                f"hidden_layer_sizes={given!r} cannot be used. Give one or more "
                "positive whole numbers, such as (256, 128)."
            )
        if self.rbm is not None:
            self.rbm._validate_params()
            hidden = self.rbm.hidden
            if hidden != "bernoulli" and type(hidden) is not Bernoulli:
                raise ValueError(
                    f"The template rbm has hidden={hidden!r}, but the hidden layers of "
                    'a deep belief network are binary. Leave it at "bernoulli".'
                )
        return [int(n) for n in sizes]

    def _training_settings(self, kind: type[BaseRBM]) -> dict[str, Any]:
        """The template's settings, for a layer of the class `kind`."""
        own = kind().get_params(deep=False)
        if self.rbm is not None:
            template = clone(self.rbm)
            own |= template.get_params(deep=False)
            if template.learning_rate != "auto":  # SGD's would ruin a model in Adam.
                own["optimizer"] = template._named_optimizer()
        return {name: own[name] for name in _TRAINING_SETTINGS}

    def _new_layer(self, kind: type[RBM], size: int, **own: Any) -> RBM:
        """An RBM that knows its columns, ready to be trained on top of `layers_`."""
        seed = Stream(self._seed, len(self.layers_)).next_key() % 2**32
        settings = self._training_settings(kind) | own
        layer = kind(size, verbose=self.verbose, random_state=seed, **settings)
        layer._cache = {}
        layer._begin(streaming=False)
        if self.layers_:
            if isinstance(layer, TableMixin):
                layer.visible_types = "bernoulli"
            layer._read(np.zeros((1, self.layers_[-1].n_components)), reset=True)
            return layer
        if isinstance(layer, TableMixin):
            layer.visible_types, layer.categories = self._column_choices()
        names = (
            _TABLE_ATTRIBUTES if isinstance(layer, TableMixin) else _MATRIX_ATTRIBUTES
        )
        layer.__dict__.update({k: x for k, x in vars(self).items() if k in names})
        return layer

    def _distinct(self, values: Array, rows: Rows) -> tuple[States, Rows]:
        """The states of these rows, numbered afresh in their own order.

        Every layer keeps that order, since hashing its computed inputs would let
        rounding decide which rows are equal.
        """
        states, places = self._states(values, self._working_like(values)), rows.indices
        numbered = replace(rows, indices=np.arange(len(places)))
        return lambda indices: states(places[indices]), numbered

    def _add_layer(self, size: int, states: States, rows: Rows, like: Array) -> None:
        """Train one more RBM, on the `states` that the last one passes up."""
        is_plain = bool(self.layers_) or self._is_plain_bits()
        kind: type[BaseRBM] = BernoulliRBM if is_plain else MixedRBM
        layer = self._new_layer(kind, size)
        layer._fit_states(states, rows, like, resuming=False, streaming=False)
        self.layers_ = [*self.layers_, layer]

    def _is_plain_bits(self) -> bool:
        """Whether `BernoulliRBM` reads the table the same way."""
        encoding = self._encoding()
        return len(encoding.bits) == len(encoding.kinds)

    def _passed_up(self, layer: BaseRBM, states: States, rows: Rows) -> States:
        """The hidden means of `layer` for all the rows, computed once."""
        like = layer._working_like()
        machine, start = layer._machine(like), as_like(layer._data_means(), like)
        return tabulated(
            lambda indices: gaps.posterior_means(machine, states(indices), start)[1],
            len(rows.indices),
            max(machine.weights.shape),
        )

    def _working_like(self, values: Array) -> Array:
        return float_like(values, self._training_settings(MixedRBM)["dtype"])

    # Reading the fitted model

    def _fitted_like(self) -> Array:
        return self.layers_[0].components_

    def _machines(self, like: Array) -> list[Machine]:
        return [layer._machine(like) for layer in self.layers_]

    def _width(self) -> int:
        """The number of units in the largest layer."""
        return max(max(layer.components_.shape) for layer in self.layers_)

    def _map(self, values: Array, function: Callable[[Array], Array]) -> Array:
        """`function` of the rows' states, a block at a time."""
        states = self._states(values, float_like(values))
        return map_rows(lambda i: function(states(i)), values.shape[0], self._width())

    def _sample_down(self, v: Array, stream: Stream) -> Any:
        """The user's rows, drawn from states of the top RBM's inputs."""
        for machine in reversed(self._machines(v)[:-1]):
            v = machine.sample_visible(v, stream)
        return self._encoding().output(v, self._fitted_like())

    @property
    def _n_features_out(self) -> int:
        return self.layers_[-1].components_.shape[0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "layers_")


def tabulated(states: States, n_rows: int, width: int) -> States:
    """The same `states`, computed once for the rows from 0 to `n_rows`."""
    table = map_rows(states, n_rows, width)
    return lambda indices: gather_rows(table, indices, table)
