"""Centring: learn in the coordinates where the coupling is (v − v̄)ᵀW(h − h̄).

The model is the same and is always stored uncentred. Only the direction of a step
changes: the weights no longer have to learn what the biases can. See Melchior, Fischer
and Wiskott (2016).
"""

from skrbm._arrays import Array, tunable

#: In each update, h̄ moves this share of the way to the batch's mean hidden state.
OFFSET_RATE = 0.01


@tunable
def center_gradient(
    weights: Array, b: Array, c: Array, v_mean: Array, h_mean: Array
) -> None:
    """Centre the `weights`' gradient in place, given those of the biases b and c."""
    weights -= v_mean[:, None] * c
    weights -= b[:, None] * h_mean


@tunable
def move_centered(
    weights: Array, step: Array, b: Array, c: Array, v_mean: Array, h_mean: Array
) -> None:
    """Add `step` to the weights, and shift the biases so the centred ones stay put."""
    weights += step
    b -= step @ h_mean
    c -= v_mean @ step
