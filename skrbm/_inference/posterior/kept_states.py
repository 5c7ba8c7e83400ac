"""A posterior's means from the states that a model keeps in the data's modes.

Those states are in the data's shares, so weighing each by how likely it makes the
observed cells needs neither a search for modes nor a model that has weighed them.
Where many states fit a row, the mean of theirs is the answer. Where few do, those are
only near the row, and mean field takes each the rest of the way.
"""

from typing import cast

import numpy as np
from scipy import sparse
from scipy.special import softmax

from skrbm._arrays import Array, as_like, take, to_numpy
from skrbm._inference.posterior.base import Posterior
from skrbm._inference.posterior.mean_field import ByLayers
from skrbm._inference.posterior.search import known_starts
from skrbm._models.restricted import RBM

#: Log weights are divided by this, since a state's fit to a row is partly luck.
TEMPERATURE = 1.5
#: Mean field starts from each state that has more than this share of a row's weight.
MIN_SHARE = 0.1


class OverKeptStates(Posterior[RBM]):
    """It gives means alone."""

    def means(self) -> tuple[Array, Array]:
        model, fields, means, terms, _ = known_starts(self.model)
        model, v = cast(RBM, model), as_like(self.v, fields)
        fits = to_numpy(model.visible.log_likelihoods(v, fields, terms))
        weights = softmax(fits / TEMPERATURE, axis=1)
        rows, states = np.nonzero(weights > MIN_SHARE)
        shares, weights[rows, states] = weights[rows, states], 0
        result = to_numpy(as_like(weights, fields) @ means)
        if len(rows):
            start = ByLayers(model, take(v, rows), take(fields, states))
            ends = ByLayers(model, start.v, start.sweep()).means()[0]
            owners = shares, (rows, np.arange(len(rows)))
            result += sparse.csr_array(owners, (len(fits), len(rows))) @ to_numpy(ends)
        filled = self.filled(as_like(result, self.v))
        return filled, self.model.mean_hidden(filled)
