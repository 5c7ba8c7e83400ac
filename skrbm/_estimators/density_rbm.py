"""A density whose model is an RBM, over a table unless a subclass says otherwise."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from skrbm._arrays import Array, map_rows, take
from skrbm._columns.copies import find_copies
from skrbm._dask import lazy_on_dask
from skrbm._estimators.base import Estimator, on_a_snapshot
from skrbm._estimators.checks import refuse_result
from skrbm._estimators.connectivity import restricted_mask
from skrbm._estimators.density import CONDITIONAL_STEPS, Density
from skrbm._estimators.rbm import OneRBM
from skrbm._inference import posterior, pseudo
from skrbm._models.layer import UnitTypes
from skrbm._models.restricted import RBM
from skrbm._objectives.likelihood import RBMLikelihood
from skrbm._random import RandomStateLike
from skrbm._rows import Rows
from skrbm._training import auto


class Reconstructing(Estimator):
    """An estimator that also has ``inverse_transform``."""

    @on_a_snapshot
    def reconstruct(self, X: Any) -> Any:
        """Pass rows up to the hidden means, and back down.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows like those of ``fit``. Missing values are summed out.

        Returns
        -------
        X_reconstructed : array-like of shape (n_samples, n_features)
            :meth:`inverse_transform` of :meth:`transform`. A small error is no sign of
            a good density, so compare models by :meth:`score`.
        """
        return self.inverse_transform(self.transform(X))


class DensityRBM(Reconstructing, OneRBM, Density):
    """Base class of `BernoulliRBM`, `GaussianRBM`, `CategoricalRBM` and `MixedRBM`."""

    _takes_dask = True
    _auto_rule = staticmethod(auto.tables)

    @on_a_snapshot
    def inverse_transform(self, X: Any) -> Any:
        """Compute the rows that hidden states stand for.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Hidden states, or their means from :meth:`transform`.

        Returns
        -------
        X_original : array-like of shape (n_samples, n_features)
            E[v | h], with the likeliest category in a category column.
        """
        H = self._hidden_states(X, "inverse_transform")
        model, codec = self._model(H), self._codec
        return self._rows_of(H, lambda h: codec.numbers(model.mean_visible(h)))

    @on_a_snapshot
    def sample_hidden(self, X: Any, *, random_state: RandomStateLike = None) -> Array:
        """Draw the hidden units given each row, from p(h | v).

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. Missing values are drawn first.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new draws.

        Returns
        -------
        H : array of shape (n_samples, n_components)
            Hidden states, whose mean is :meth:`transform`.

        Examples
        --------
        >>> from skrbm import BernoulliRBM
        >>> rbm = BernoulliRBM.from_parameters([[40, 0]], [0, 0], [-20])
        >>> rbm.sample_hidden([[1, 0], [0, 1]], random_state=0).tolist()
        [[1.0], [0.0]]
        """
        values, stream = self._values(X, "sample_hidden"), self._stream(random_state)

        def draw(model: RBM, v: Array) -> Array:
            v = posterior.sample(model, v, CONDITIONAL_STEPS, stream)
            return model.sample_hidden(v, stream)

        return self._map(values, draw)

    @on_a_snapshot
    def sample_visible(self, H: Any, *, random_state: RandomStateLike = None) -> Any:
        """Draw a row given each hidden state, from p(v | h).

        Parameters
        ----------
        H : array-like of shape (n_samples, n_components)
            Hidden states.
        random_state : int, RandomState, Generator or None, default=None
            With None, each call gives new draws.

        Returns
        -------
        X : array-like of shape (n_samples, n_features)
            Rows like those of :meth:`sample`.

        Examples
        --------
        >>> from skrbm import BernoulliRBM
        >>> rbm = BernoulliRBM.from_parameters([[40, -40]], [-20, 20], [0])
        >>> rbm.sample_visible([[1], [0]], random_state=0).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        H, stream = self._hidden_states(H, "sample_visible"), self._stream(random_state)
        model, codec = self._model(H), self._codec
        return self._rows_of(
            H, lambda h: codec.numbers(model.sample_visible(h, stream), stream)
        )

    def _rows_of(self, H: Array, numbers_of: Callable[[Array], Array]) -> Any:
        """The user's table of the `numbers_of` each block of hidden states."""
        refuse_result((H.shape[0], self.n_features_in_), H)
        numbers = map_rows(lambda i: numbers_of(take(H, i)), H.shape[0], self._width())
        return self._codec.table(numbers, H)

    @on_a_snapshot
    @lazy_on_dask
    def pseudo_log_likelihood(self, X: Any) -> Array:
        """Compute the sum over columns of log p(the cell | the rest of its row).

        It is exact and needs no log Z, but is blind to the weights of far-apart
        modes, so compare models by :meth:`log_likelihood`. Columns must be discrete.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows. Missing values add no term, and stand at their conditional means.

        Returns
        -------
        pseudo_log_likelihood : array of shape (n_samples,)
            In nats.

        References
        ----------
        J. Besag (1975). Statistical analysis of non-lattice data. The Statistician 24.
        """
        values = self._values(X, "pseudo_log_likelihood")
        scores = self._map(values, pseudo.score_rows)
        return scores + self._codec.log_density_shift(values, scores)

    def _energy(self, values: Array, H: Array) -> Array:
        return self._model(H).energy(self._states(values, H)(np.arange(H.shape[0])), H)

    # What `fit` asks for

    def _find_copies(self, values: Array, rows: Rows) -> dict[int, int]:
        # A given algorithm trains the textbook model, and a mask tells copies apart.
        if self.algorithm != "auto" or self.connectivity is not None:
            return {}
        return find_copies(values, rows, self._codec.discrete_kinds())

    def _structure(self) -> Iterator[tuple[str, str]]:
        yield from super()._structure()
        if self._codec.copies and self.connectivity is not None:
            yield "shared weights for copied columns", "a connectivity"

    def _share_units(self, copies: dict[int, int]) -> None:
        self._codec = replace(self._codec, copies=copies)

    def _unit_types(self) -> UnitTypes:
        return self._codec.unit_types()

    def _objective_fields(self, *fit: Any) -> dict[str, Any]:
        fields = super()._objective_fields(*fit)
        fields["model"].coupling.connect(restricted_mask(self))
        return fields

    def _objective(self, *fit: Any) -> RBMLikelihood:
        return RBMLikelihood(**self._objective_fields(*fit))

    def _publish(self, objective: RBMLikelihood, like: Array) -> None:
        self._publish_table(objective, like)
