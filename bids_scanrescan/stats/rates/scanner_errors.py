"""The error of each scanner, from the scatter of scans about their own person's line.

A residual holds some of the error of that person's every scan. So sums of squared residuals are set
equal to what they would be, and solved for the variances: a moment estimator, as Rao's MINQUE is.
"""

from collections.abc import Iterator

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.rates.designs import Design

_LEAST_DF = 1.5


class Scatter:
    """Of the first run of each visit on each scanner, so that no two scans share a day's error."""

    def __init__(self, design: Design) -> None:
        self.scanners, scanner = np.unique(design.scanner, return_inverse=True)
        firsts = np.unique(design.layout.visit * len(self.scanners) + scanner, return_index=True)[1]
        self._blocks = [
            (scans, scanner[scans], _residual_makers(design, scans))
            for scans in _by_number(firsts, design.person[firsts])
        ]
        self._equations = self._by_pair(np.ones(len(self.scanners)))
        # A shift that was estimated from these scans took up a degree of freedom.
        self._df = self._equations.sum()
        self._gain = self._df / max(self._df - design.steps, 1e-9)

    def _by_pair(self, variances: Array) -> Array:
        """For each two scanners, the summed squared covariances of their residuals."""
        size = len(self.scanners)
        sums = np.zeros(size**2)
        for _, scanner, makers in self._blocks:
            covariances = makers * variances[scanner][:, None] @ makers
            pairs = scanner[:, None] * size + scanner[:, :, None]
            sums += np.bincount(pairs.ravel(), covariances.ravel() ** 2, size**2)
        return sums.reshape(size, size)

    def _residuals(self, values: Array) -> Iterator[tuple[Array, Array, Array]]:
        for scans, scanner, makers in self._blocks:
            yield (makers @ values[scans][..., None])[..., 0], scanner, makers

    def variances(self, values: Array) -> tuple[Array, Array]:
        """Of each of `scanners`, with degrees of freedom. The fixed terms are out of `values`."""
        size = len(self.scanners)
        squares = np.zeros(size)
        for residuals, scanner, _ in self._residuals(values):
            squares += np.bincount(scanner.ravel(), residuals.ravel() ** 2, size)
        inverse = np.linalg.inv(self._equations + 1e-9 * np.eye(size))
        known = inverse.diagonal() < 1 / _LEAST_DF
        variances = self._gain * inverse @ squares
        likely = np.where(known & (variances > 0), variances, squares.sum() / self._df)
        df = variances**2 / (inverse @ self._by_pair(likely) @ inverse).diagonal() / self._gain
        usable = known & (variances > 0) & (df > _LEAST_DF)
        return only(usable, variances), only(usable, df)

    def switch_variance(self, values: Array) -> float:
        """Between people, of the shift from one scanner to another, beyond the scans' errors."""
        equations, squares = np.zeros((2, 2)), np.zeros(2)
        for residuals, scanner, makers in self._residuals(values):
            shared = scanner[:, None] == scanner[:, :, None]
            parts = np.array([makers, makers @ shared @ makers]).reshape(2, -1)
            equations += parts @ parts.T
            squares += parts @ (residuals[:, None] * residuals[:, :, None]).ravel()
        inverse = np.linalg.inv(equations + 1e-9 * np.eye(2))
        each = self._gain * inverse[1] @ squares
        return 2 * max(each, 0) if inverse[1, 1] < 1 / _LEAST_DF else np.nan


def _by_number(scans: Array, person: Array) -> Iterator[Array]:
    """People by scans, for each number of scans over one."""
    counts = np.bincount(person)[person]
    for each in np.unique(counts[counts > 1]):
        yield scans[counts == each].reshape(-1, each)


def _residual_makers(design: Design, scans: Array) -> Array:
    """For each person, what takes out their mean and, if they were followed, their slope."""
    size, followed = scans.shape[1], design.followed[design.person[scans[:, :1]]]
    time = np.where(followed, design.years[scans], 0)
    time -= time.mean(axis=1, keepdims=True)
    time /= np.where(followed, np.linalg.norm(time, axis=1, keepdims=True), 1)
    return np.asarray(np.eye(size) - 1 / size - time[:, None] * time[:, :, None])
