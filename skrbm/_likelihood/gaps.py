"""Rows with gaps: the unobserved visible units are summed out.

A row takes the cheaper of two exact sums, over the states of its own gaps or over those
of the hidden layer, if that costs at most `MAX_WORK`. Otherwise it takes mean field.
The choice and the answer depend on that row alone.

`start` is where an iteration puts the gaps at first: best, the data's mean states.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from skrbm._arrays import (
    Array,
    as_like,
    logsumexp,
    namespace,
    row_blocks,
    take,
    to_numpy,
    zeros,
)
from skrbm._machine import Machine
from skrbm._random import Stream
from skrbm._sampling.gibbs import clamped_gibbs
from skrbm.units._layer import Layer

#: The most multiply-adds that an exact sum may spend on one row.
MAX_WORK = 2**23
#: What an exponential costs, in multiply-adds.
EXP_WORK = 16
MEAN_FIELD_STEPS = 30


def free_energy(machine: Machine, v: Array, start: Array | None = None) -> Array:
    """−log Σ exp(−E) over the hidden units and the gaps, or an upper bound on it."""
    return _by_row(machine, v, start, lambda rows: rows.free_energy())


def posterior_means(
    machine: Machine, v: Array, start: Array | None = None
) -> tuple[Array, Array]:
    """The means of the visible and hidden units, given each row's observed cells."""
    xp = namespace(v)
    if not xp.any(xp.isnan(v)):
        return v, machine.mean_hidden(v)
    both = _by_row(machine, v, start, lambda rows: xp.concat(rows.means(), axis=1))
    return xp.where(xp.isnan(v), both[:, : v.shape[1]], v), both[:, v.shape[1] :]


def sample_gaps(
    machine: Machine, v: Array, n_steps: int, stream: Stream, start: Array | None = None
) -> Array:
    """`v` with its gaps drawn: exactly, or else by `n_steps` of clamped Gibbs."""
    return _by_row(machine, v, start, lambda rows: rows.sample(n_steps, stream))


class _Posterior(ABC):
    """What is unknown about some rows, given their observed cells."""

    def __init__(self, machine: Machine, v: Array) -> None:
        self.machine, self.v, self.xp = machine, v, namespace(v)

    @abstractmethod
    def free_energy(self) -> Array:
        """One number a row."""

    @abstractmethod
    def means(self) -> tuple[Array, Array]:
        """Visible (only the gaps' entries count) and hidden."""

    @abstractmethod
    def sample(self, n_steps: int, stream: Stream) -> Array:
        """Complete visible states."""

    @cached_property
    def gaps(self) -> Array:
        return self.xp.isnan(self.v)

    def filled(self, filling: Array) -> Array:
        return self.xp.where(self.gaps, filling, self.v)

    @cached_property
    def observed(self) -> tuple[Array, Array]:
        """The rows with zeros in their gaps, and the own energy of the other cells."""
        nothing = self.xp.zeros_like(self.v)
        v = self.filled(nothing)
        energy = self.xp.where(self.gaps, nothing, self.machine.visible.energy(v))
        return v, self.xp.sum(energy, axis=1)


class _Complete(_Posterior):
    """Rows without gaps."""

    def free_energy(self) -> Array:
        return self.machine.free_energy(self.v)

    def means(self) -> tuple[Array, Array]:
        return self.v, self.machine.mean_hidden(self.v)

    def sample(self, n_steps: int, stream: Stream) -> Array:
        return self.v


class _Sum(_Posterior):
    """An exact sum over states, with `log_weights` of shape (n_rows, n_states)."""

    log_weights: Array

    def free_energy(self) -> Array:
        return -logsumexp(self.log_weights)

    def probabilities(self) -> Array:
        top = self.xp.max(self.log_weights, axis=1, keepdims=True)
        # The floor keeps denormal numbers, which are slow, out of the products.
        weights = self.xp.exp(self.xp.clip(self.log_weights - top, min=-50.0))
        return weights / self.xp.sum(weights, axis=1, keepdims=True)

    def draw(self, stream: Stream) -> np.ndarray:
        """The number of one state a row."""
        mass = np.cumsum(to_numpy(self.probabilities()), axis=1, dtype=np.float64)
        return np.sum(mass < stream.uniform(mass[:, :1]) * mass[:, -1:], axis=1)


class _OverGaps(_Sum):
    """Every way to fill the gaps, for rows that all have the same number of ways."""

    def __init__(self, machine: Machine, v: Array, radices: np.ndarray) -> None:
        super().__init__(machine, v)
        xp, codes = self.xp, _count(radices)
        self.shape = (*codes.shape[:2], -1)
        fillings = machine.visible.decode(as_like(np.concat(codes), v))
        fillings = xp.reshape(fillings, self.shape)
        states = xp.where(self.gaps[:, None, :], fillings, v[:, None, :])
        self.states = xp.reshape(states, (-1, v.shape[1]))
        self.log_weights = xp.reshape(-machine.free_energy(self.states), self.shape[:2])

    def means(self) -> tuple[Array, Array]:
        p = self.probabilities()[:, None, :]
        visible = p @ self.xp.reshape(self.states, self.shape)
        hidden = p @ self.xp.reshape(self.machine.mean_hidden(self.states), self.shape)
        return visible[:, 0, :], hidden[:, 0, :]

    def sample(self, n_steps: int, stream: Stream) -> Array:
        n_rows, n_states, _ = self.shape
        return take(self.states, np.arange(n_rows) * n_states + self.draw(stream))


class _HiddenTable:
    """Every state of the hidden layer, and what it does to the visible one."""

    def __init__(self, machine: Machine, like: Array) -> None:
        codes = _count(machine.hidden.cardinalities()[None, :])[0]
        self.states = h = machine.hidden.decode(as_like(codes, like))
        self.log_prior = h @ machine.hidden_bias - machine.hidden.total_energy(h)
        self.field = machine.visible_field(h)
        self.log_normalizer = machine.visible.log_normalizer(self.field)
        self.mean = machine.visible.mean(self.field)


class _OverHidden(_Sum):
    """Every hidden state, given which each gap is summed out on its own."""

    def __init__(self, machine: Machine, v: Array, table: _HiddenTable) -> None:
        super().__init__(machine, v)
        observed, energy = self.observed
        self.table = table
        self.log_weights = observed @ table.field.T
        self.log_weights += self.xp.astype(self.gaps, v.dtype) @ table.log_normalizer.T
        self.log_weights += table.log_prior - energy[:, None]

    def means(self) -> tuple[Array, Array]:
        p = self.probabilities()
        return p @ self.table.mean, p @ self.table.states

    def sample(self, n_steps: int, stream: Stream) -> Array:
        field = take(self.table.field, self.draw(stream))
        return self.filled(self.machine.visible.sample(field, stream))


class _MeanField(_Posterior):
    """The best posterior in which the gaps and the hidden units are independent."""

    def __init__(self, machine: Machine, v: Array, start: Array | None) -> None:
        super().__init__(machine, v)
        if start is None:
            start = machine.mean_visible(zeros((1, machine.hidden.size), v))
        self.start = as_like(start, v)

    def hidden_field(self) -> Array:
        # A fixed count of steps: a test of convergence would involve the other rows.
        machine = self.machine
        field = machine.hidden_field(self.filled(self.start))
        for _ in range(MEAN_FIELD_STEPS):
            visible = machine.mean_visible(machine.hidden.mean(field))
            field = machine.hidden_field(self.filled(visible))
        return field

    def free_energy(self) -> Array:
        machine, xp, hidden_field = self.machine, self.xp, self.hidden_field()
        observed, energy = self.observed
        h = machine.hidden.mean(hidden_field)
        field = machine.visible_field(h)
        summed = machine.visible.log_normalizer(field)
        visible = xp.where(self.gaps, summed, observed * field)
        # The entropy of the hidden units, less their own energy, plus their bias term.
        hidden = machine.hidden.log_normalizer(hidden_field)
        hidden = hidden - h * (hidden_field - machine.hidden_bias)
        return energy - xp.sum(visible, axis=1) - xp.sum(hidden, axis=1)

    def means(self) -> tuple[Array, Array]:
        hidden = self.machine.hidden.mean(self.hidden_field())
        return self.machine.mean_visible(hidden), hidden

    def sample(self, n_steps: int, stream: Stream) -> Array:
        layer = self.machine.visible
        field = layer.field_for(self.xp.zeros_like(self.v) + self.start)
        v = self.filled(layer.sample(field, stream))
        return clamped_gibbs(self.machine, v, self.gaps, n_steps, stream)


def _count(radices: np.ndarray) -> np.ndarray:
    """All numbers in each row's mixed radix, (n_rows, n_numbers, n_digits)."""
    strides = np.cumprod(radices, axis=1) // radices
    numbers = np.arange(radices[0].prod())[:, None]
    return numbers // strides[:, None, :] % radices[:, None, :]


def _log_sizes(layer: Layer) -> np.ndarray:
    """The log of each variable's number of states; past any limit if continuous."""
    sizes = layer.cardinalities()
    return np.log(np.where(sizes == 0, 2 * MAX_WORK, sizes))


def _posteriors(
    machine: Machine, v: Array, start: Array | None
) -> Iterator[tuple[np.ndarray, _Posterior]]:
    """Sets of rows that cover `v`, each with the best method that it can afford."""
    visible, hidden = machine.visible, machine.hidden
    widths = visible.widths()
    gaps = to_numpy(namespace(v).isnan(v))[:, np.cumsum(widths) - widths]
    over_gaps = np.sum(gaps * _log_sizes(visible), axis=1)
    over_gaps += math.log(hidden.size * (visible.size + EXP_WORK))
    over_hidden = _log_sizes(hidden).sum() + math.log(2 * visible.size + EXP_WORK)

    has_gaps = gaps.any(axis=1)
    exact = has_gaps & (np.minimum(over_gaps, over_hidden) <= math.log(MAX_WORK))
    if len(rows := np.flatnonzero(~has_gaps)):
        yield rows, _Complete(machine, take(v, rows))
    if len(rows := np.flatnonzero(has_gaps & ~exact)):
        yield rows, _MeanField(machine, take(v, rows), start)
    if len(rows := np.flatnonzero(exact & (over_gaps > over_hidden))):
        table = _HiddenTable(machine, v)
        for block in row_blocks(len(rows), table.states.shape[0]):
            yield rows[block], _OverHidden(machine, take(v, rows[block]), table)
    rows = np.flatnonzero(exact & (over_gaps <= over_hidden))
    radices = np.where(gaps[rows], visible.cardinalities(), 1)
    counts = radices.prod(axis=1)
    for count in np.unique(counts).tolist():
        alike = np.flatnonzero(counts == count)
        for block in row_blocks(len(alike), count * (visible.size + hidden.size)):
            these = alike[block]
            yield rows[these], _OverGaps(machine, take(v, rows[these]), radices[these])


def _by_row(
    machine: Machine,
    v: Array,
    start: Array | None,
    answer: Callable[[_Posterior], Array],
) -> Array:
    """Each row's `answer`, in the order of `v`."""
    xp = namespace(v)
    if not xp.any(xp.isnan(v)):
        return answer(_Complete(machine, v))
    parts = [(rows, answer(each)) for rows, each in _posteriors(machine, v, start)]
    rows, answers = zip(*parts, strict=True)
    return take(xp.concat(answers), np.argsort(np.concat(rows)))
