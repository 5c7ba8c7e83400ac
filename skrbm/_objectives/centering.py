"""Centring: learn in the coordinates where the coupling is (v − v̄)ᵀW(h − h̄).

The model is the same and is always stored uncentred. Only the direction of a step
changes: the weights no longer have to learn what the biases can.
"""

from skrbm._arrays import Array, tunable

#: How fast h̄ follows the batch means.
OFFSET_RATE = 0.01


@tunable
def center_gradient(
    weights: Array,
    visible_bias: Array,
    hidden_bias: Array,
    visible_offset: Array,
    hidden_offset: Array,
) -> None:
    """Centre the gradient of the `weights` in place, given those of the biases."""
    weights -= visible_offset[:, None] * hidden_bias
    weights -= visible_bias[:, None] * hidden_offset


@tunable
def move_centered(
    weights: Array,
    step: Array,
    visible_bias: Array,
    hidden_bias: Array,
    visible_offset: Array,
    hidden_offset: Array,
) -> None:
    """Add `step` to the weights, and shift the biases so the centred ones stay put."""
    weights += step
    visible_bias -= step @ hidden_offset
    hidden_bias -= visible_offset @ step
