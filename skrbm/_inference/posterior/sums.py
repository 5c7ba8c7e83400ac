"""Exact sums for an RBM: over a row's unknown cells, or over the hidden layer."""

from functools import cached_property

import numpy as np

from skrbm._arrays import HOST, Array, as_like, logsumexp, namespace, take
from skrbm._inference.posterior.base import Posterior, choose
from skrbm._inference.states import all_states, digits
from skrbm._models.conditional import Given
from skrbm._models.labeled import label_gains, mix_hidden_means
from skrbm._models.restricted import RBM
from skrbm._random import Stream

#: The search for a row's likeliest targets starts from this many of its hidden states.
N_STARTS = 32


def normalized(log_weights: Array) -> Array:
    """Each row's probabilities."""
    xp = namespace(log_weights)
    top = xp.max(log_weights, axis=1, keepdims=True)
    # The floor keeps denormal numbers, which are slow, out of the products.
    weights = xp.exp(xp.clip(log_weights - top, min=-50.0))
    return weights / xp.sum(weights, axis=1, keepdims=True)


class _Sum(Posterior[RBM]):
    """An exact sum over states, with `log_weights` of shape (n_rows, n_states)."""

    log_weights: Array

    def free_energy(self) -> Array:
        return -logsumexp(self.log_weights)

    def probabilities(self) -> Array:
        return normalized(self.log_weights)

    def draw(self, stream: Stream) -> np.ndarray:
        """The number of one state a row."""
        return choose(self.probabilities(), stream)


class OverMissing(_Sum):
    """Every way to fill the rows, which all have the same number of ways."""

    def __init__(self, model: RBM, v: Array, radices: np.ndarray) -> None:
        super().__init__(model, v)
        xp, codes = self.xp, _fillings(radices)
        self.shape = (*codes.shape[:2], -1)
        fillings = model.visible.decode(as_like(np.concat(codes), v))
        fillings = xp.reshape(fillings, self.shape)
        states = xp.where(self.missing[:, None, :], fillings, v[:, None, :])
        self.states = xp.reshape(states, (-1, v.shape[1]))
        self.log_weights = xp.reshape(-model.free_energy(self.states), self.shape[:2])

    def means(self) -> tuple[Array, Array]:
        p = self.probabilities()[:, None, :]
        visible = p @ self.xp.reshape(self.states, self.shape)
        hidden = p @ self.xp.reshape(self.model.mean_hidden(self.states), self.shape)
        return visible[:, 0, :], hidden[:, 0, :]

    def sample(self, n_steps: int, stream: Stream) -> Array:
        n_rows, n_states, _ = self.shape
        return take(self.states, np.arange(n_rows) * n_states + self.draw(stream))


class HiddenTable:
    """Every state of the hidden layer, and what it does to the visible one."""

    def __init__(self, model: RBM) -> None:
        blocks = list(all_states(model.hidden, model.hidden.size))
        self.states = h = namespace(blocks[0]).concat(blocks)
        self.log_prior = h @ model.hidden.bias - model.hidden.total_energy(h)
        self.field = model.visible_field(h)
        self.log_normalizer = model.visible.log_normalizer(self.field)
        self.mean = model.visible.mean(self.field)


class OverHidden(_Sum):
    """Every hidden state, given which each missing value is summed out on its own."""

    def __init__(self, model: RBM, v: Array, table: HiddenTable) -> None:
        super().__init__(model, v)
        observed, energy = self.observed
        self.table = table
        self.log_weights = observed @ table.field.T
        self.log_weights += (
            self.xp.astype(self.missing, v.dtype) @ table.log_normalizer.T
        )
        self.log_weights += table.log_prior - energy[:, None]

    def means(self) -> tuple[Array, Array]:
        p = self.probabilities()
        return p @ self.table.mean, p @ self.table.states

    def sample(self, n_steps: int, stream: Stream) -> Array:
        field = take(self.table.field, self.draw(stream))
        return self.filled(self.model.visible.sample(field, stream))


def work(given: Given) -> float:
    """The log normalisers in one row's sum."""
    return min(map(_work, (given, given.transposed())))


def _work(side: Given) -> float:
    return 2.0 ** min(side.visible.n_bits(), 100) * side.hidden.size


class Sum:
    """For rows with biases of their own: over the cheaper layer, as over classes."""

    def __init__(self, given: Given) -> None:
        self.given, self.is_over_targets = given, _work(given) == work(given)
        self.side = side = given if self.is_over_targets else given.transposed()
        self.states = np.concat([*all_states(side.visible, side.visible.size)])
        self.fields = side.coupling.up(self.states)
        scores = label_gains(side.c, self.fields, side.hidden) + side.b @ self.states.T
        self.scores, self.p = scores, normalized(scores)

    @property
    def log_sums(self) -> Array:
        side = self.side
        return logsumexp(self.scores) + side.hidden.total_log_normalizer(side.c)

    @cached_property
    def moments(self) -> tuple[Array, Array, Array]:
        """Each row's E[y] and E[h], and the sum over the rows of E[yhᵀ]."""
        side = self.side
        other, by_state = mix_hidden_means(side.c, self.fields, side.hidden, self.p)
        own, products = self.p @ self.states, self.states.T @ by_state
        return (
            (own, other, products) if self.is_over_targets else (other, own, products.T)
        )

    def mean_targets(self) -> Array:
        return self.p @ self.states if self.is_over_targets else self.moments[0]

    def mean_hidden(self) -> Array:
        return self.moments[1]

    def sample(self, stream: Stream) -> Array:
        drawn, given = self.states[choose(self.p, stream)], self.given
        if self.is_over_targets:
            return drawn
        return given.visible.sample(given.visible_field(drawn), stream)

    def mode(self) -> Array:
        if self.is_over_targets:
            return self.states[self.p.argmax(axis=1)]
        return self.given.likeliest(self.states[np.argsort(-self.p)[:, :N_STARTS]])


def _fillings(radices: np.ndarray) -> np.ndarray:
    """All codes in each row's mixed radix, (n_rows, n_fillings, n_variables)."""
    # Only each row's few missing variables need digits, so those are put first.
    places = np.argsort(radices == 1, axis=1, kind="stable")
    places = places[:, : (radices > 1).sum(axis=1).max()]
    numbers = np.tile(np.arange(radices[0].prod()), (len(radices), 1))
    own = list(np.take_along_axis(radices, places, axis=1).T[:, :, None])
    codes = np.zeros((*numbers.shape, radices.shape[1]))
    np.put_along_axis(codes, places[:, None, :], digits(numbers, own, HOST), axis=2)
    return codes
