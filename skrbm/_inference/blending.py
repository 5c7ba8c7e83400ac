"""States that show where the data's modes are, and lead back to none of its rows.

Each is put together from the states of a row's nearest neighbours, and then takes Gibbs
sweeps. Sweeps alone would leave a chain near its row in a model that mixes slowly. Both
keep to a far-apart mode, so the modes keep the shares that they have in the data.
"""

import numpy as np

from skrbm._arrays import Array, as_like, map_rows, to_numpy
from skrbm._models.base import Model
from skrbm._random import Stream

#: Each stored state is pieced together from the states of this many training rows.
MIN_SHARING_ROWS = 5
#: The Gibbs sweeps that it then takes. More would lead no farther from the rows, and
#: would let it drift between the modes.
N_SWEEPS = 10


def blended_states(model: Model, v: Array, pool: Array, stream: Stream) -> Array:
    """For each complete row of `v`, a state from its neighbours among those of `pool`.

    The states that the model keeps are neighbours too, since a chunk of a stream may
    have too few rows of a mode.
    """
    means, states = _means_and_states(model, pool, stream)
    if model.data_states is not None:
        kept = to_numpy(model.data_states)
        means = np.concat([means, kept[:, : means.shape[1]]])
        states = np.concat([states, kept])
    own, places = _places(*_means_and_states(model, v, stream)), _places(means, states)
    squares, width = np.vecdot(places, places), states.shape[1]

    def blend(rows: np.ndarray) -> Array:
        order = np.argsort(squares - 2 * own[rows] @ places.T, axis=1)
        # The nearest may be the row itself, and is left out if there are enough others.
        # So an outlier, which is no row's neighbour, leaves no trace.
        nearest = order[:, : MIN_SHARING_ROWS + 1][:, -MIN_SHARING_ROWS:]
        picks = stream.generator().integers(nearest.shape[1], size=(len(rows), width))
        cells = states[np.take_along_axis(nearest, picks, axis=1), np.arange(width)]
        ends = model.run_chains(as_like(cells, model.visible.bias), N_SWEEPS, stream)
        return model.to_chains(model.phase(ends), stream)

    return map_rows(blend, len(own), max(len(places), model.visible.size))


def _means_and_states(
    model: Model, v: Array, stream: Stream
) -> tuple[np.ndarray, np.ndarray]:
    phase = model.phase(v)
    return to_numpy(phase.hidden), to_numpy(model.to_chains(phase, stream))


def _places(means: np.ndarray, states: np.ndarray) -> np.ndarray:
    """What distances are measured on: the means, and the root of a document's length.

    Without the length, short documents would be the neighbours of all the others.
    """
    return np.hstack([means, np.sqrt(states[:, means.shape[1] :])], dtype=float)
