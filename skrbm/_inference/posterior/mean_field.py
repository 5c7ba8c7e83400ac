"""Mean field: a posterior q in which all the unknown units are independent.

q is given by the visible layer's field θ, has the means m, and covers one mode. The
energies (1 − β)·E_q + β·E lead from it to the true posterior. The means stay near m on
the way, so a chain that is annealed along them keeps to its mode.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Self, cast

import numpy as np
from scipy.special import expit, softmax

from skrbm._arrays import Array, take, to_numpy
from skrbm._inference.annealer import MeanFieldBase, anneal
from skrbm._inference.conditionals import refine_groups
from skrbm._inference.posterior.base import Posterior
from skrbm._models.base import SomeModel
from skrbm._models.general import GeneralMachine
from skrbm._models.restricted import RBM
from skrbm._random import Stream

#: The most sweeps towards a fixed point.
MAX_SWEEPS = 30


class MeanField(Posterior[SomeModel], ABC):
    """One q for each row of `v`."""

    def __init__(self, model: SomeModel, v: Array, field: Array) -> None:
        super().__init__(model, v)
        self.field, self.m = field, self.filled(model.visible.mean(field))

    @abstractmethod
    def sweep(self) -> Array:
        """The field after an update of every unknown unit."""

    @abstractmethod
    def anneal(
        self, rows: np.ndarray, n_steps: int, stream: Stream
    ) -> tuple[Array, Array]:
        """Chains from the q of `rows`, and their log weights over its bound."""

    def _anneal(
        self, rows: np.ndarray, above: Array, n_steps: int, stream: Stream
    ) -> tuple[Array, Array]:
        means, below, free = (take(x, rows) for x in (self.m, self.field, self.missing))
        base = MeanFieldBase(means, below, above, free)
        betas = np.linspace(0, 1, n_steps + 1)
        v = base.sample(self.model.visible, stream)
        model = cast(RBM | GeneralMachine, self.model)
        return anneal(model, base, v, betas, stream, moves_at_last=False)

    @abstractmethod
    def estimates(self, states: Array, stream: Stream) -> tuple[Array, Array]:
        """Of one row's `means`: one estimate from each of its complete `states`."""

    def rows(self, which: np.ndarray) -> Self:
        return type(self)(self.model, take(self.v, which), take(self.field, which))

    def settled(self, tolerance: float) -> Self:
        """The fixed points. A row stops once a sweep moves it by under `tolerance`."""
        q, rows, done = self, np.arange(self.v.shape[0]), []
        for _ in range(MAX_SWEEPS):
            old, q = q, type(self)(self.model, q.v, q.sweep())
            if not (moving := q.divergence(old) > tolerance).any():
                break
            if not moving.all():
                done.append((rows[~moving], take(q.field, np.flatnonzero(~moving))))
                q, rows = q.rows(np.flatnonzero(moving)), rows[moving]
        order, fields = zip(*done, (rows, q.field), strict=True)
        field = take(self.xp.concat(fields), np.argsort(np.concat(order)))
        return type(self)(self.model, self.v, field)

    def divergence(self, other: Self, rows: np.ndarray | None = None) -> np.ndarray:
        """KL(q‖q′) + KL(q′‖q) of the missing cells, with `other` or its `rows`."""
        m, field = (
            x if rows is None else take(x, rows) for x in (other.m, other.field)
        )
        return to_numpy(self.xp.vecdot(self.m - m, self.field - field))

    def free_energy(self) -> Array:
        """An upper bound."""
        terms = self.m * self.field - self.model.visible.energy(self.m)
        log_q = self.over_missing(terms) - self.log_normalizer
        return self.model.free_energy(self.m) + log_q

    def log_densities(self, states: Array) -> Array:
        """log q(s) + U(s) of the missing cells, (n_rows, n_states)."""
        field = self.xp.where(self.missing, self.field, self.xp.zeros_like(self.v))
        return field @ states.T - self.log_normalizer[:, None]

    @cached_property
    def log_normalizer(self) -> Array:
        return self.over_missing(self.model.visible.log_normalizer(self.field))

    def over_missing(self, terms: Array) -> Array:
        return self.xp.vecdot(terms, self.xp.astype(self.missing, terms.dtype))


class ByLayers(MeanField[RBM]):
    """Updates one whole layer, and then the other. Weights have h summed out."""

    def means(self) -> tuple[Array, Array]:
        m = refine_groups(self.model, self.m, self.missing)
        return m, self.model.mean_hidden(m)

    def sweep(self) -> Array:
        return self.model.visible_field(self.model.mean_hidden(self.m))

    def anneal(
        self, rows: np.ndarray, n_steps: int, stream: Stream
    ) -> tuple[Array, Array]:
        above = take(self.model.hidden_field(self.m), rows)
        return self._anneal(rows, above, n_steps, stream)

    def estimates(self, states: Array, stream: Stream) -> tuple[Array, Array]:
        model, field = self.model, self.model.hidden_field(states)
        visible = model.mean_visible(model.hidden.sample(field, stream))
        visible = self.xp.where(self.missing[:1, :], visible, states)
        return visible, model.hidden.mean(field)


class ByUnits(MeanField[GeneralMachine]):
    """Updates one site at a time, which never raises the bound."""

    def means(self) -> tuple[Array, Array]:
        return self.m, self.m

    def sweep(self) -> Array:
        coupling, bias = self.model.coupling, self.model.visible.bias
        m, field = self.m.copy(), self.field.copy()
        sites = self.model.sites
        for i in np.flatnonzero(self.missing.any(axis=0)[sites.bounds[:-1]]):
            units = sites.units[i]
            field[:, units] = own = m @ coupling.unit_fields(units).T + bias[units]
            means = expit(own) if sites.are_bits[i] else softmax(own, axis=1)
            np.copyto(m[:, units], means, where=self.missing[:, units])
        return field

    def anneal(
        self, rows: np.ndarray, n_steps: int, stream: Stream
    ) -> tuple[Array, Array]:
        states, gains = self._anneal(rows, None, n_steps, stream)
        return states, gains + self.model.free_energy(self.m)[rows]

    def estimates(self, states: Array, stream: Stream) -> tuple[Array, Array]:
        means = self.model.visible.mean(self.model.field(states))
        means = np.where(self.missing[0], means, states)
        return means, means
