"""What a single RBM and a stack of them share: checking what a method is given."""

from abc import ABCMeta, abstractmethod
from functools import partial
from typing import Any

from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Array, as_like
from skrbm._dask import refuse_dask
from skrbm._encoding.base import Encoding
from skrbm._estimators.base import Model, float_like
from skrbm._training.rows import States


class EncodedModel(ClassNamePrefixFeaturesOutMixin, Model, metaclass=ABCMeta):
    """A model that reads rows through an `Encoding`, and has hidden features."""

    @abstractmethod
    def _read(self, X: Any, reset: bool, sample_weight: Any = None) -> Array:
        """Validate `X` and return its values; with `reset`, learn its columns first."""

    @abstractmethod
    def _encoding(self) -> Encoding:
        """The encoding of the columns that `_read` learnt."""

    @abstractmethod
    def _fitted_like(self) -> Array:
        """An array with the device and the dtype of the fitted ones."""

    def _values(self, X: Any, method: str) -> Array:
        """The values of `X`, checked against the fitted model."""
        check_is_fitted(self)
        values = self._read(X, reset=False)
        self._check_same_device(values, self._fitted_like(), method)
        return values

    def _states(self, values: Array, like: Array) -> States:
        return partial(self._encoding().states, values, like=like)

    def _hidden_states(self, H: Any, method: str) -> Array:
        """`H` as floats, checked against the layer that ``transform`` gives."""
        check_is_fitted(self)
        refuse_dask(H)
        H = check_array(H, input_name="H", estimator=self)
        self._check_same_device(H, self._fitted_like(), method)
        if H.shape[1] != self._n_features_out:
            raise ValueError(
                f"The hidden states have {H.shape[1]} columns, but "
                f"{type(self).__name__} has {self._n_features_out} hidden units at "
                "its top. Pass rows like those that transform returns."
            )
        return as_like(H, float_like(H))
