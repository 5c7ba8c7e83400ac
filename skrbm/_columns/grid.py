"""The resolution of a column: whole numbers, cents, multiples of 500 or whole days."""

from typing import NamedTuple, Self

import numpy as np

#: From this size on, float64 cannot tell a whole number from its neighbours.
MAX_DIGITS = 2.0**53
#: Cells that need more decimal places than this are taken to be on no grid.
MAX_DECIMALS = 12


class Grid(NamedTuple):
    """The numbers (`origin` + a multiple of `step`) / 10 ** `decimals`."""

    origin: float = 0.0
    step: float = 1.0
    #: None if the cells are on no grid.
    decimals: int | None = None

    @classmethod
    def of(cls, x: np.ndarray) -> Self:
        """The coarsest that holds the float64 cells `x`, which are in order."""
        with np.errstate(over="ignore"):
            kind = np.float32 if np.array_equal(x.astype(np.float32), x) else np.float64
        for decimals in range(MAX_DECIMALS + 1):
            if np.abs(x[[0, -1]]).max() >= MAX_DIGITS / 10**decimals:
                break
            digits = np.rint(x * 10**decimals)
            if np.array_equal((digits / 10**decimals).astype(kind), x):
                step = np.gcd.reduce((digits - digits[0]).astype(np.int64))
                return cls(float(digits[0]), float(step or 1), decimals)
        return cls()

    @property
    def is_whole(self) -> bool:
        return self.decimals == 0

    @property
    def spacing(self) -> float:
        return 0.0 if self.decimals is None else self.step / 10**self.decimals

    def nearest(self, x: np.ndarray) -> np.ndarray:
        """The point of the grid that is nearest to each of `x`."""
        if self.decimals is None:
            return x
        n_steps = np.rint((x * 10**self.decimals - self.origin) / self.step)
        return (self.origin + n_steps * self.step) / 10**self.decimals
