"""Exact sums over the targets or the hidden layer, with each row's own biases."""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from skrbm._arrays import Array
from skrbm._inference.given.modes import likeliest
from skrbm._inference.posterior.base import choose
from skrbm._inference.states import all_states
from skrbm._models.conditional import Given
from skrbm._models.labeled import label_gains, mix_hidden_means
from skrbm._random import Stream

#: The likeliest hidden states from which the likeliest targets are looked for.
N_STARTS = 32


def work(given: Given) -> float:
    """The log normalisers in one row's sum."""
    return min(map(_work, (given, given.transposed())))


def _work(side: Given) -> float:
    return 2.0 ** min(side.visible.n_bits(), 100) * side.hidden.size


class Sum:
    """Over the cheaper layer, whose states act as a classifier's labels do."""

    def __init__(self, given: Given) -> None:
        self.given, self.is_over_targets = given, _work(given) == work(given)
        self.side = side = given if self.is_over_targets else given.transposed()
        self.states = np.concat([*all_states(side.visible, side.visible.size)])
        self.fields = self.states @ side.weights
        scores = label_gains(side.c, self.fields, side.hidden) + side.b @ self.states.T
        totals = logsumexp(scores, axis=1)
        self.log_sums = totals + side.hidden.total_log_normalizer(side.c)
        # The floor keeps denormal numbers, which are slow, out of the products.
        self.p = np.exp(np.maximum(scores - totals[:, None], -50))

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
        return likeliest(self.given, self.states[np.argsort(-self.p)[:, :N_STARTS]])
