"""Single-site Gibbs sweeps. A row keeps its fields, and changes them only at a flip."""

import numpy as np

from skrbm._arrays import Array
from skrbm._backends.numba_kernels._compile import cast, jit
from skrbm._backends.numba_kernels._math import exp, logistic
from skrbm._backends.numba_kernels._random import next_key, uniform
from skrbm._backends.numba_kernels.products import affine
from skrbm._models.lateral import Sites
from skrbm._random import Stream

#: Sweeps between fresh fields, which bounds their rounding error.
_RUN = 16
#: Multiplications in one call if every unit flipped, which Ctrl-C has to wait for.
_CALL_WORK = 2**32


def sweep_units(
    states: Array,
    free: Array,
    sites: Sites,
    weights: Array,
    bias: Array,
    n: int,
    stream: Stream,
) -> None:
    run = min(_RUN, max(_CALL_WORK // (states.size * states.shape[1]), 1))
    for done in range(0, n, run):
        keys = np.array([next_key(stream) for _ in range(min(run, n - done))])
        fields = affine(states, weights, np.zeros(len(weights), weights.dtype)) + bias
        _sweep_units(states, free, sites.bounds, sites.are_bits, fields, weights, keys)


@jit
def _sweep_units(
    states: Array,
    free: Array,
    bounds: Array,
    are_bits: Array,
    fields: Array,
    weights: Array,
    keys: Array,
) -> None:
    n_rows, n_units = states.shape
    masses = np.empty(n_units, fields.dtype)
    for row in range(n_rows):
        for key in keys:
            for site in range(len(are_bits)):
                first, stop = bounds[site], bounds[site + 1]
                if not free[row, first]:
                    continue
                point, on = uniform(key, row * n_units + first), first
                if are_bits[site]:
                    on += point >= logistic(fields[row, first])
                else:
                    top, total = fields[row, first], cast(0, fields)
                    for unit in range(first, stop):
                        top = max(top, fields[row, unit])
                    for unit in range(first, stop):
                        total += exp(fields[row, unit] - top)
                        masses[unit] = total
                    for unit in range(first, stop - 1):
                        on += masses[unit] < point * total
                for unit in range(first, stop):
                    change = cast(1 if unit == on else 0, states) - states[row, unit]
                    if change != 0:
                        states[row, unit] = unit == on
                        for other in range(n_units):
                            fields[row, other] += change * weights[unit, other]
