"""What the deep models share: a stack of RBMs, trained from the bottom up."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from skrbm._arrays import Array, float_like, gather_rows, map_rows
from skrbm._estimators.base import Estimator
from skrbm._estimators.bernoulli import BernoulliRBM
from skrbm._estimators.checks import check_layer_sizes
from skrbm._estimators.classifier import RBMClassifier
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._estimators.fitting import fit_model
from skrbm._estimators.mixed import MixedRBM
from skrbm._estimators.parameters import COMMON, RESTRICTED, TABLE, Constraints
from skrbm._estimators.reading import MATRIX_ATTRIBUTES, TABLE_ATTRIBUTES
from skrbm._estimators.templates import HoldsTemplate
from skrbm._inference import posterior
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm._rows import Data, Rows, States
from skrbm.units import Bernoulli

#: The parameters of a template that say how to train, and not what to model.
_TRAINING_SETTINGS = RESTRICTED.keys() - {
    "n_components",
    "hidden",
    "warm_start",
    *COMMON,
}


class Stack(ClassNamePrefixFeaturesOutMixin, HoldsTemplate, Estimator):
    """Base class of `DeepBeliefNetwork` and `DBNClassifier`. Its model is a list."""

    _parameter_constraints: ClassVar[Constraints] = {
        **COMMON,
        **TABLE,
        "hidden_layer_sizes": ["array-like", Integral],
        "rbm": [DensityRBM, RBMClassifier, None],
    }
    _fitted_attribute = "layers_"
    _finds_spins = _finds_bits = True

    layers_: list[Any]

    def _default_template(self) -> BernoulliRBM:
        return BernoulliRBM(optimizer="auto")

    # Fitting

    def _layer_sizes(self) -> list[int]:
        """The sizes, after checking them and the template."""
        sizes = check_layer_sizes(self.hidden_layer_sizes)
        if self.rbm is not None:
            self.rbm._validate_params()
            hidden = self.rbm.hidden
            if hidden != "bernoulli" and type(hidden) is not Bernoulli:
                raise ValueError(
                    f"The template rbm has hidden={hidden!r}, but the hidden layers of "
                    'a deep belief network are binary. Leave it at "bernoulli".'
                )
        return sizes

    def _training_settings(self, kind: type) -> dict[str, Any]:
        """The template's settings, for a layer of the class `kind`."""
        own = kind().get_params(deep=False)
        if self.rbm is not None:
            own |= self._template_settings()
        return {name: own[name] for name in _TRAINING_SETTINGS}

    def _new_layer(self, kind: type, size: int, **own: Any) -> Any:
        """An RBM that knows its columns, ready to be trained on top of `layers_`."""
        seed = Stream(self._seed, len(self.layers_)).next_key() % 2**32
        settings = self._training_settings(kind) | own
        if is_table := kind is not BernoulliRBM:
            given = {name: getattr(self, name) for name in TABLE}
            settings |= {"visible_types": "bernoulli"} if self.layers_ else given
        layer = kind(
            size, verbose=self.verbose, random_state=seed, **settings
        )._forget()
        layer._cache = {}
        if self.layers_:
            layer._read(np.zeros((1, self.layers_[-1].n_components)), reset=True)
        else:
            names = TABLE_ATTRIBUTES if is_table else MATRIX_ATTRIBUTES
            vars(layer).update({k: x for k, x in vars(self).items() if k in names})
            if not is_table and self._codec.has_spins:
                layer._has_spins = True
        return layer

    def _data(self, values: Array, rows: Rows) -> Data:
        working = float_like(values, self._training_settings(MixedRBM)["dtype"])
        states = self._states(values, working)
        return Data(rows, self._codec.n_units, float_like(values), states)

    def _add_layer(self, size: int, data: Data, is_top: bool = False) -> None:
        """Train one more RBM, on the `data` that the last one passes up."""
        is_plain = bool(self.layers_) or self._codec.is_all_bits
        layer = self._new_layer(BernoulliRBM if is_plain else MixedRBM, size)
        fit_model(layer, data, resuming=False, streaming=False, is_top=is_top)
        self.layers_ = [*self.layers_, layer]

    # Reading the fitted model

    def _fitted_like(self) -> Array:
        return self.layers_[0].components_

    def _model(self, like: Array, copy: bool | None = None) -> list[RBM]:
        return [layer._model(like, copy) for layer in self.layers_]

    def _width(self) -> int:
        return max(layer._width() for layer in self.layers_)

    def _top_model(self) -> RBM:
        return self.layers_[-1]._model(self.layers_[-1]._working_like())

    def _sample_down(self, v: Array, stream: Stream) -> Any:
        """The user's rows, drawn from states of the top RBM's inputs."""
        for model in reversed(self._model(v)[:-1]):
            v = model.sample_visible(v, stream)
        return self._codec.output(v, self._fitted_like(), stream)

    @property
    def _n_features_out(self) -> int:
        return self.layers_[-1].components_.shape[0]


def renumbered(data: Data) -> Data:
    """The same rows, with indices from 0 in their own order.

    Every layer keeps that order, since hashing its computed inputs would let rounding
    decide which rows are equal.
    """
    places = data.rows.indices
    rows = replace(data.rows, indices=np.arange(len(places)))
    return replace(data, rows=rows, states=lambda indices: data.states(places[indices]))


def passed_up(layer: Any, data: Data) -> Data:
    """The hidden means of a fitted `layer`, for `renumbered` rows."""
    model = layer._model(layer._working_like())
    states = tabulated(lambda v: posterior.means(model, v)[1], data, layer._width())
    return replace(data, states=states, width=model.hidden.size)


def tabulated(function: Callable[[Array], Array], data: Data, width: int) -> States:
    """`function` of the states of `renumbered` rows, computed once."""
    table = map_rows(lambda i: function(data.states(i)), len(data.rows.indices), width)
    return lambda indices: gather_rows(table, indices, table)
