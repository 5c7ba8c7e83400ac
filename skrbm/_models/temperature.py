"""A model at another temperature T, where p(v, h) ∝ exp(−E(v, h) / T)."""

import copy

import numpy as np

from skrbm._arrays import Array, as_like
from skrbm._models.base import Model


def at_temperature(model: Model, temperature: float) -> tuple[Model, Array]:
    """That model, and the factors by which its visible states are too large.

    A real unit keeps the scale of its own energy, and so is measured in other units.
    """
    if temperature == 1:
        return model, 1
    model, beta, gains = copy.deepcopy(model), 1 / temperature, []
    for layer in model.layers:
        own = np.concat([np.full(x._size, x._cool(beta)) for x in layer.blocks])
        gains.append(gain := as_like(own, layer.bias))
        layer.bias, layer.means = layer.bias * (beta / gain), layer.means * gain
    (coupling,) = model.couplings
    coupling.weights = coupling.weights * (beta / gains[0][:, None] / gains[-1])
    if model.data_states is not None:
        model.data_states = model.data_states * gains[-1]
    return model, gains[0]
