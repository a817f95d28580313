"""The error of each scanner, from the scatter of scans about their own person's line.

A residual holds some of the error of that person's every scan. So sums of squared residuals are set
equal to what they would be, and solved for the variances. Repeating that with each scan weighted by
its scanner's error gives the REML estimate, in which a noisy scanner does not drown the others.
"""

from collections.abc import Iterator

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, median, only
from bids_scanrescan.stats.rates.designs import Design

_LEAST_DF = 1.5
_ROUNDS = 4
_LEAST_SHARE = 0.05  # of the median variance, in a weight


class Scatter:
    """Of the first run of each visit on each scanner, so that no two scans share a day's error."""

    def __init__(self, design: Design) -> None:
        self.scanners, scanner = np.unique(design.scanner, return_inverse=True)
        firsts = np.unique(design.layout.visit * len(self.scanners) + scanner, return_index=True)[1]
        self._blocks = [
            (scans, scanner[scans], _lines(design, scans))
            for scans in _by_number(firsts, design.person[firsts])
        ]
        self._rounds = _ROUNDS if design.switched.any() else 1
        self._plain = self._weighted(np.ones(len(self.scanners)))
        # A shift that was estimated from these scans took up a degree of freedom.
        self._df = self._plain[1].sum()
        self._gain = self._df / max(self._df - design.steps, 1e-9)

    def _weighted(self, variances: Array) -> tuple[list[Array], Array]:
        """What makes each person's weighted residuals, and the equations of their squares."""
        size, makers = len(self.scanners), []
        equations = np.zeros(size**2)
        for _, scanner, (level, time) in self._blocks:
            weights = 1 / variances[scanner]
            maker = weights[:, None] * np.eye(scanner.shape[1])
            for term in (level, time):
                along = (maker @ term[..., None])[..., 0]
                length = np.maximum((along * term).sum(axis=1), 1e-12)[:, None, None]
                maker = maker - along[:, None] * along[:, :, None] / length
            pairs = scanner[:, None] * size + scanner[:, :, None]
            equations += np.bincount(pairs.ravel(), maker.ravel() ** 2, size**2)
            makers.append(maker)
        return makers, equations.reshape(size, size)

    def _residuals(self, values: Array, makers: list[Array]) -> Iterator[tuple[Array, ...]]:
        for (scans, scanner, _), maker in zip(self._blocks, makers, strict=True):
            yield (maker @ values[scans][..., None])[..., 0], scanner, maker

    def variances(self, values: Array) -> tuple[Array, Array]:
        """Of each of `scanners`, with degrees of freedom. The fixed terms are out of `values`."""
        size, (makers, equations) = len(self.scanners), self._plain
        known = np.linalg.inv(equations + 1e-9 * np.eye(size)).diagonal() < 1 / _LEAST_DF
        for _ in range(self._rounds):
            squares = np.zeros(size)
            for residuals, scanner, _ in self._residuals(values, makers):
                squares += np.bincount(scanner.ravel(), residuals.ravel() ** 2, size)
            variances = np.linalg.solve(equations + 1e-9 * np.eye(size), squares)
            if not (usual := median(only(known & (variances > 0), variances))) > 0:
                return np.full(size, np.nan), np.full(size, np.nan)
            makers, equations = self._weighted(
                np.where(known, np.maximum(variances, _LEAST_SHARE * usual), usual)
            )
        df = variances**2 / np.linalg.inv(equations + 1e-9 * np.eye(size)).diagonal() / self._gain
        usable = known & (variances > 0) & (df > _LEAST_DF)
        return only(usable, self._gain * variances), only(usable, df)

    def switch_variance(self, values: Array) -> float:
        """Between people, of the shift from one scanner to another, beyond the scans' errors."""
        equations, squares = np.zeros((2, 2)), np.zeros(2)
        for residuals, scanner, makers in self._residuals(values, self._plain[0]):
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


def _lines(design: Design, scans: Array) -> tuple[Array, Array]:
    """The terms of each person's own line: their mean and, if they were followed, their slope."""
    followed = design.followed[design.person[scans[:, :1]]]
    return np.ones(scans.shape), np.where(followed, design.years[scans], 0)
