"""How the learning rate changes: each schedule gives a factor for each update."""

from collections.abc import Callable

import numpy as np

#: Updates after which a linear schedule with no horizon has fallen to 1/√2.
_STREAMING_SCALE = 2000

Schedule = Callable[[np.ndarray, int | None], np.ndarray]


def constant(done: np.ndarray, horizon: int | None) -> np.ndarray:
    """Always 1."""
    return np.ones(len(done))


def linear(done: np.ndarray, horizon: int | None) -> np.ndarray:
    """From 1 to 0 over `horizon` updates, or an inverse square root without one."""
    if horizon is None:
        return 1 / np.sqrt(1 + done / _STREAMING_SCALE)
    return 1 - done / horizon


SCHEDULES: dict[str, Schedule] = {"constant": constant, "linear": linear}
