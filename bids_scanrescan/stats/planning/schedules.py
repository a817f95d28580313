"""How well a schedule measures a mean rate (Ard and Edland 2011; Zhao and Edland 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, only

_VAST = 1e6  # a variance that leaves no information


class Person(NamedTuple):
    """The variances of a person's line, and of a visit's mean about it."""

    slope: float
    error: float
    intercept: float = np.nan  # if unknown, baselines say nothing about slopes
    covariance: float = 0.0


class Switch(NamedTuple):
    """A change of scanner, for a share of the people."""

    share: float
    month: float  # visits from then on are on the new scanner
    variance: float  # between people, of the shift
    estimated: bool  # the mean shift has to be estimated beside the rate


def leverage(months: Sequence[float]) -> float:
    """The variance of one person's slope per year, for a unit of error at each visit."""
    return float(1 / (len(months) * np.var(np.array(months) / 12)))


def rate_variance(
    months: Sequence[float],
    person: Person,
    dropout_per_year: float = 0.0,
    failing: float = 0.0,
    switch: Switch | None = None,
) -> float:
    """Of the mean rate, times the people enrolled. `failing` is the share of unusable scans."""
    years, visits = np.array(months) / 12, len(months)
    if np.isnan(person.slope + person.error):
        return np.nan
    if not (dropout_per_year or failing or switch):
        return person.slope + leverage(months) * person.error
    line = np.stack([np.ones(visits), years], axis=1)
    intercept = _VAST / 100 if np.isnan(person.intercept) else person.intercept
    people = [[intercept, person.covariance], [person.covariance, person.slope]]
    # No scan fails, or one does.
    covariances = line @ people @ line.T + (person.error + 1e-8) * np.eye(visits)
    covariances = covariances + _VAST * np.eye(visits + 1, visits, -1)[:, None] * np.eye(visits)
    whole = (1 - failing) ** visits
    chances = np.append(whole, np.full(visits, (1 - whole) / visits))
    # People seen only once add nothing.
    seen = (1 - dropout_per_year) ** np.maximum(years, years[1])

    def information(terms: Array, covariances: Array) -> Array:
        # Each whitened row is what that visit adds to those before it.
        rows = np.linalg.solve(np.linalg.cholesky(covariances), terms)
        return np.asarray(np.einsum("c,v,cvi,cvj->ij", chances, seen, rows, rows))

    if switch is None:
        return float(np.linalg.inv(information(line, covariances))[1, 1])
    after = 1.0 * (np.array(months) >= switch.month)
    # The model has no term for people's own shifts: their lines take up a part, and error the rest.
    along = line @ np.linalg.pinv(line)
    taken, rest = along @ after, after @ (after - along @ after) / max(visits - 2, 1)
    added = np.outer(taken, taken) + rest * (np.eye(visits) - along)
    covariances = covariances + switch.share * switch.variance * added
    total = switch.share * information(np.column_stack([line, after]), covariances)
    total[:2, :2] += (1 - switch.share) * information(line, covariances)
    size = 3 if switch.estimated else 2
    variance = np.linalg.inv(total[:size, :size] + 1e-12 * np.eye(size))[1, 1]
    return float(only(variance < _VAST, variance))
