"""The variational lower bound on a deep belief network's log-likelihood.

With x₀ the data and x₁ … x_L the binary layers up to the top RBM's visible one,

    log p(x₀) ≥ Σ_l (E log p(x_l−1 | x_l) + entropy of x_l) − E F(x_L) − log Z

where the units are independent, with the means of one upward pass. Each term is linear
in all layers but one, so no expectation runs over more than one layer.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from skrbm._arrays import Array, as_like, namespace
from skrbm._inference import posterior
from skrbm._inference.states import all_states
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.units._bernoulli import sigmoid, softplus

#: A layer of at most this many units is summed over, and a larger one is drawn.
MAX_EXACT_UNITS = 12
#: The draws of such a larger layer that are averaged for each row.
N_DRAWS = 32


def unnormalized_bound(
    models: Sequence[RBM], v: Array, keys: np.ndarray, seed: int
) -> Array:
    """Each row's bound plus log Z. A row's draws depend on `seed` and its own key.

    `keys` are hashes of the rows.
    """
    *lower, top = models
    if not lower:
        return -posterior.free_energy(top, v)
    xp, stream = namespace(v), Stream(seed)
    # Given the layer above, a missing value sums out to 1 and so adds no term.
    missing, below = xp.isnan(v), posterior.means(lower[0], v)[0]
    bound = xp.zeros_like(v[:, 0])
    for model in lower:
        field = model.hidden_field(below)
        means = sigmoid(field)
        expect = partial(_expectation, model, field, keys, stream)
        terms = (
            below * model.visible_field(means)
            - model.visible.energy(below)
            - expect(partial(_visible_log_normalizer, model))
        )
        if model is lower[0]:
            terms = xp.where(missing, xp.zeros_like(terms), terms)
        bound += xp.sum(terms, axis=1) + xp.sum(softplus(field) - means * field, axis=1)
        below = means
    return bound - expect(top.free_energy)


def _visible_log_normalizer(model: RBM, h: Array) -> Array:
    return model.visible.log_normalizer(model.visible_field(h))


def _expectation(
    model: RBM,
    field: Array,
    keys: np.ndarray,
    stream: Stream,
    function: Callable[[Array], Array],
) -> Array:
    """Each row's mean of `function`, over hidden bits with the log odds `field`."""
    xp, n_units = namespace(field), field.shape[1]
    if n_units <= MAX_EXACT_UNITS:
        log_total = xp.sum(softplus(field), axis=1, keepdims=True)
        width = max(field.shape[0], model.visible.size)
        return sum(
            xp.exp(field @ h.T - log_total) @ function(h)
            for h in all_states(model.hidden, width)
        )
    # A Latin hypercube with a shift of each row's own: every unit is on in its share
    # of the draws, which removes nearly all the noise of the function's linear part.
    generator, means = stream.generator(), sigmoid(field)
    strata = generator.permuted(np.tile(np.arange(N_DRAWS), (n_units, 1)), axis=1)
    factors, offsets = generator.integers(2**64, size=(2, n_units), dtype=np.uint64)
    shifts = as_like((keys[:, None] * factors + offsets) / 2.0**64, field)
    return sum(
        function(xp.astype((shifts + as_like(points, field)) % 1 < means, field.dtype))
        / N_DRAWS
        for points in strata.T / N_DRAWS
    )
