"""The multivariate normal: the Boltzmann machine of real units with no hidden ones.

Its energy is ½ (x − μ)ᵀ P (x − μ). Given the rest of a row, the missing cells M are
normal with the precision P_MM, so nothing here needs a chain.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skrbm._arrays import row_blocks


class Normal(NamedTuple):
    """Its methods take rows `x` in which NaN is a missing cell."""

    mean: np.ndarray
    precision: np.ndarray

    def means(self, x: np.ndarray) -> np.ndarray:
        """`x` with each missing cell at its conditional mean."""
        gaps, pulls = self._pulls(x)
        for cells, precisions in self._missing(x):
            gaps[cells] = np.linalg.solve(precisions, pulls[cells][..., None])[..., 0]
        return self.mean + gaps

    def draws(self, x: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """`x` with one joint draw of each row's missing cells."""
        gaps, pulls = self._pulls(x)
        for cells, precisions in self._missing(x):
            noise = generator.normal(size=(*precisions.shape[:2], 1))
            pull = pulls[cells][..., None] + np.linalg.cholesky(precisions) @ noise
            gaps[cells] = np.linalg.solve(precisions, pull)[..., 0]
        return self.mean + gaps

    def errors(self, x: np.ndarray, units: slice) -> tuple[np.ndarray, np.ndarray]:
        """Some `units` of complete rows less their means given all the other units.

        The covariance of those errors comes second.
        """
        covariance = np.linalg.inv(self.precision[units, units])
        return (x - self.mean) @ self.precision[:, units] @ covariance, covariance

    def improved(
        self, x: np.ndarray, shares: np.ndarray, ridge: np.ndarray | float
    ) -> "Normal":
        """After a round of EM (Dempster, Laird and Rubin, 1977) on weighted rows.

        With the `ridge` on the covariance's diagonal, each conditional mean is that of
        a ridge regression.
        """
        (gaps, pulls), n = self._pulls(x), len(self.mean)
        doubt = np.zeros(n * n)
        for cells, precisions in self._missing(x):
            (rows, units), covariances = cells, np.linalg.inv(precisions)
            gaps[cells] = np.vecdot(covariances, pulls[cells][:, None, :])
            covariances *= shares[rows][..., None]
            pairs = n * units[:, :, None] + units[:, None, :]
            doubt += np.bincount(pairs.ravel(), covariances.ravel(), n * n)
        gaps -= (shift := shares @ gaps)
        covariance = shares * gaps.T @ gaps + doubt.reshape(n, n) + ridge * np.eye(n)
        # As a product of a matrix and its transpose, it is sure to be positive.
        root = np.linalg.inv(np.linalg.cholesky(covariance))
        return Normal(self.mean + shift, root.T @ root)

    def _pulls(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x − μ, with 0 for a missing cell; and the field that it puts on each unit."""
        gaps = np.nan_to_num(x - self.mean)
        return gaps, -gaps @ self.precision

    def _missing(
        self, x: np.ndarray
    ) -> Iterator[tuple[tuple[np.ndarray, np.ndarray], np.ndarray]]:
        """For rows that lack equally many cells: those cells, and each row's P_MM."""
        missing = np.isnan(x)
        counts = missing.sum(axis=1)
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            for block in row_blocks(len(alike), count**2, least=1):
                rows = alike[block]
                units = np.nonzero(missing[rows])[1].reshape(-1, count)
                precisions = self.precision[units[:, :, None], units[:, None, :]]
                yield (rows[:, None], units), precisions
