"""Mean field for a deep machine: independent bits in place of the unknown ones.

Only the unknown units' weights enter a sweep, which makes it cheap enough for training.
"""

import numpy as np
from scipy.special import entr

from skrbm._arrays import Array
from skrbm._models.restricted import RBM
from skrbm.units._bernoulli import sigmoid

#: The mean-field sweeps of an answer. The number is fixed, so that a row's answer does
#: not depend on the other rows.
N_SWEEPS = 50


def mean_field(model: RBM, v: Array, n_sweeps: int = N_SWEEPS) -> Array:
    """The rows `v` of bits, with each NaN at its mean. Every sweep raises the bound."""
    missing = np.isnan(v)
    v, free = np.where(missing, 0, v), np.flatnonzero(missing.any(axis=0))
    known, coupling = model.hidden_field(v), model.coupling.part(free)
    is_free, bias = missing[:, free], model.visible.bias[free]
    m = is_free * model.visible.means[free]
    for _ in range(n_sweeps if len(free) else 0):
        h = model.hidden.mean(coupling.up(m) + known)
        m = is_free * sigmoid(coupling.down(h, bias))
    v[:, free] += m
    return v


def lower_bound(model: RBM, v: Array) -> Array:
    """Of log Z·p(the known cells). The hidden side is summed out, given the means."""
    m = mean_field(model, v)
    entropy = np.where(np.isnan(v), entr(m) + entr(1 - m), 0).sum(axis=1)
    return entropy - model.free_energy(m)
