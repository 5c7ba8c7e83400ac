"""States that a model is known to favour, and the least log Z that they prove."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from skrbm._arrays import Array, as_like, namespace, take, to_numpy, unique_rows, zeros
from skrbm._inference.peaks import has_peaks
from skrbm._models.base import Model, SomeModel
from skrbm._random import Stream

#: The exploring chains that start at random states.
N_RANDOM = 128
#: The most that start where one hidden unit alone is on, each at another unit.
MAX_UNIT_STARTS = 1024
#: The Gibbs steps of each exploring chain.
N_STEPS = 20
#: The number of the likeliest known states that join those where annealing starts.
N_LIKELIEST = 16


def explore(model: Model) -> Array:
    """Where short chains end that know nothing of the data, as `to_chains` gives it.

    They start from mostly low to mostly high states, and at the row that each unit
    favours, which finds modes too narrow to hit by chance.
    """
    layer, stream = model.visible, Stream(0)
    slopes = as_like(np.linspace(-3, 3, N_RANDOM)[:, None], layer.bias)
    units, xp = slice(min(model.shape[1], MAX_UNIT_STARTS)), namespace(slopes)
    pulls = model.couplings[0].transposed().unit_fields(units) + layer.bias
    strongest = xp.where(as_like(layer.unbounded(), pulls) > 0, pulls, 100 * pulls)
    fields = xp.concat([zeros(layer.size, slopes) + slopes, strongest])
    v = model.gibbs(layer.sample(fields, stream), N_STEPS, stream)
    return model.to_chains(model.phase(v), stream)


def explored(model: SomeModel) -> SomeModel:
    """The `model`, which has had no data, with its modes and means as found."""
    model.data_states = explore(model)
    v = model.visible.sample(model.chain_field(model.data_states), Stream(0))
    for layer, x in [(model.layers[-1], model.data_states), (model.visible, v)]:
        layer.means = 0.01 + 0.98 * namespace(x).mean(x, axis=0)
    return model


def known_states(model: Model) -> Array:
    """The states that it keeps of its data, or else those that `explore` finds."""
    return explore(model) if model.data_states is None else model.data_states


def with_likeliest(model: Model, states: Array, n_first: int, more: Array) -> Array:
    """The first `states`, and the likeliest few of them all and of some `more`.

    A mode that very few rows are in can outweigh all the others. In a model of bits,
    the search for peaks finds those.
    """
    if has_peaks(model):
        return states[:n_first, :]
    xp, every = namespace(states), distinct(namespace(states).concat([states, more]))
    order = np.argsort(to_numpy(model.chain_free_energy(every)))
    return xp.concat([states[:n_first, :], take(every, order[:N_LIKELIEST])])


def distinct(x: Array) -> Array:
    """The rows of `x`, each once."""
    return take(x, np.sort(unique_rows(x)[0]))


def least_log_partition(model: Model, rows: Sequence[Array]) -> float:
    """log Σ exp(−F) over distinct states of a discrete layer, which Z cannot be under.

    The states are these `rows`, those that `explore` finds, and their neighbours.
    """
    model, stream = model.astype("float64"), Stream(0)
    like = model.visible.bias
    xp, found = namespace(like), as_like(explore(model), like)
    v = xp.concat(
        [*(as_like(x, like) for x in rows), model.run_chains(found, 1, stream)]
    )
    chains = xp.concat([found, model.to_chains(model.phase(v), stream)])
    # A field that is 100 times as strong gives the likeliest state.
    peaks = model.visible.sample(100 * model.chain_field(chains), stream)
    sides = [
        (model.layers[0], model.free_energy, xp.concat([v, peaks])),
        (model.layers[-1], model.chain_free_energy, chains),
    ]
    sums = [
        logsumexp(-to_numpy(free_energy(distinct(x))))
        for layer, free_energy, x in sides
        if math.isfinite(layer.n_bits())
    ]
    return float(max(sums, default=-math.inf))
