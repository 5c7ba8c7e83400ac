"""How soon Gibbs chains forget where they started.

Annealed chains can weigh modes that no chain leaves, but their weights have heavy
tails: a thousand are often worth twenty, and one of them can outweigh all the rest.
Many models that need annealing do mix, in a thousand steps or so. There the same work
in plain Gibbs steps leaves every chain as good as a sample.
"""

import math

import numpy as np
from scipy.linalg import eigvalsh

from skrbm._arrays import Array, namespace, principal, to_numpy
from skrbm._inference.known_states import known_states
from skrbm._models.base import Model
from skrbm._random import Stream

#: The Gibbs chains that are watched.
N_CHAINS = 256
#: The principal directions along which their memory of the start is measured.
N_DIRECTIONS = 8
#: The steps before the first measurement, in which chains explore their own modes.
N_NEAR = 64
#: The further steps before the second, in which they may change modes.
N_FAR = 192
#: The work of that, in sweeps of one chain.
SWEEPS = N_CHAINS * (N_NEAR + N_FAR)
#: A longer relaxation time, in steps, counts as infinite. It cannot be told from a slow
#: drift inside modes that no chain leaves.
MAX_TIME = 4000
#: A direction with less variance than this holds no mode.
MIN_VARIANCE = 0.0025


def features(model: Model, v: Array) -> np.ndarray:
    """φ: each layer's means given the rows `v`, side by side."""
    layers = model.phase(v)[: len(model.layers)]
    return np.hstack([*map(to_numpy, layers)])


def relaxation_time(model: Model, own: Array, stream: Stream) -> float:
    """The steps in which chains lose all but 1/e of their slowest feature, or infinity.

    Half of them start from the data, and half from the model's `own` shuffled rows.
    """
    known = model.run_chains(known_states(model), 1, stream)
    halves = [x[: min(x.shape[0], N_CHAINS // 2), :] for x in (known, own)]
    start = features(model, v := namespace(own).concat(halves))
    variances, axes = principal(start - start.mean(axis=0), N_DIRECTIONS)
    if not (varies := variances > MIN_VARIANCE).any():
        return N_NEAR
    axes, centre, memories = axes[:, varies], start.mean(axis=0), []
    early = ((start - centre) @ axes).astype(float)
    for n_steps in (N_NEAR, N_FAR):
        late = (features(model, v := model.gibbs(v, n_steps, stream)) - centre) @ axes
        # The squared moves, over those of chains that had forgotten everything.
        moves, most = late - early, early.T @ early + late.T @ late
        memories.append(1 - eigvalsh(moves.T @ moves, most)[0])
    near, far = memories
    if far < 1 / math.e:
        return N_NEAR if near < 1 / math.e else N_NEAR + N_FAR
    rate = math.log(near / far) / N_FAR
    return 1 / rate if rate * MAX_TIME > 1 else math.inf
