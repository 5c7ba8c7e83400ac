"""Fitting an RBM that models the distribution of its rows."""

from typing import Any, Self

from skrbm._arrays import Array
from skrbm._dask import is_dask
from skrbm._estimators.base import fits_aside, float_like, host_weights
from skrbm._estimators.cluster import fit_on_cluster
from skrbm._estimators.partition import NormalizedRBM
from skrbm._machine import Machine
from skrbm._objectives.generative import Generative, complete
from skrbm._random import Stream
from skrbm._sampling.path import Path
from skrbm._training import measures
from skrbm._training.monitor import Measure
from skrbm._training.rows import Rows, States
from skrbm._training.settings import Settings


class BaseDensityRBM(NormalizedRBM):
    """The training of `DensityRBM`."""

    @fits_aside
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model to the rows of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, in any order. NaN marks a cell that was not observed. A
            Dask array is fitted on the workers of the current client.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A whole number counts as that many copies of its row. Other weights set
            each row's share of an epoch, which keeps its length.

        Returns
        -------
        self : object
            The fitted model. If fitting fails, an earlier model stays as it was.
        """
        return self._fit(X, sample_weight, streaming=False)

    @fits_aside
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Go on training with one pass over X, cut into batches.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Any number of training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            As in :meth:`fit`, and on one scale for all the calls: a chunk of lighter
            rows than those before it counts for less.

        Returns
        -------
        self : object
            The updated model.
        """
        return self._fit(X, sample_weight, streaming=True)

    def _fit(self, X: Any, sample_weight: Any, streaming: bool) -> Self:
        resuming = self._begin(streaming)
        if is_dask(X):
            fit_on_cluster(self, X, sample_weight, resuming, streaming)
            return self
        values = self._read(X, not resuming, sample_weight)
        rows = Rows.of(values, host_weights(sample_weight, values.shape[0]))
        if streaming or not resuming:
            self._learn_scales(values, rows)
        states = self._states(values, float_like(values, self.dtype))
        self._fit_states(states, rows, float_like(values), resuming, streaming)
        return self

    def _measure(
        self,
        objective: Generative,
        states: States,
        rows: Rows,
        validation: Rows | None,
        settings: Settings,
    ) -> Measure:
        state, stream = objective.state, Stream(self._seed)
        n_probes = min(measures.N_PROBE_ROWS, len(rows))
        probes = states(rows.draw(n_probes, stream.generator()))

        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            machine, means = self._machine(probes, parameters), state["visible_offset"]
            v = complete(machine, probes, means, objective.has_gaps, Stream(self._seed))
            entries = self._probe(machine, v)
            if validation is not None:
                path = Path(machine, means, state["hidden_offset"])
                n_sweeps = len(rows) * (settings.n_gibbs_steps + 1) // 10
                entries["validation_score"] = measures.quick_log_likelihood(
                    path, states, validation, n_sweeps, self._seed
                )
            return entries

        return measure

    def _probe(self, machine: Machine, v: Array) -> dict[str, float]:
        """Measures of some complete training rows; `verbose` prints the first."""
        return {"reconstruction_error": measures.reconstruction_error(machine, v)}
