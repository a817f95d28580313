"""The mixed model's REML deviance, and the search for its minimum by Newton's method."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.stats.rates.person_lines import Layout, PersonLines
from bids_scanrescan.study.results.reasons import NoFitError, Reason

# The parameters: the Cholesky factor of the people's covariance, and the SDs of a visit and a run.
LEVEL, SHARED, SLOPE, VISIT, RUN = range(5)
_PROBE, _LONGEST_STEP, _MOST_STEPS, _SETTLED = 1e-3, 0.7, 200, 1e-6
_STALLED_STEPS, _STALLED_GAIN = 20, 1e-4
_FLAT = 1e-3  # a curvature of the deviance that says nothing
_SAME_INTERVAL = 0.1  # the CV of people's follow-up


class Surroundings(NamedTuple):
    """Of the best fit: Cholesky factors at the probes, and what gives a function's variance."""

    factors: Array
    to_deviations: Array  # from its values at the probes to independent parts of its error


def covariances_at(points: Array) -> Array:
    """For each point: 1, G's three entries and its determinant, over a run's variance."""
    level, shared, slope = points.T[:3] / np.hypot(points[:, RUN], 1e-7)
    entries = [level**2, level * shared, shared**2 + slope**2, (level * slope) ** 2]
    return np.array([np.ones(len(points)), *entries]).T


@cache
def _probes(free: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """Offsets about a point, and the central differences that give a gradient and a Hessian."""
    axes, pairs = np.eye(len(free)), list(combinations(range(len(free)), 2))
    ahead = np.array([*axes, *(axes[a] + axes[b] for a, b in pairs)])
    each = np.eye(1 + 2 * len(ahead))
    forward, back = each[1 : 1 + len(ahead)], each[1 + len(ahead) :]
    curvature = (forward + back - 2 * each[0]) / _PROBE**2
    hessian = axes[..., None] * curvature[: len(free)]
    for along, (a, b) in zip(curvature[len(free) :], pairs, strict=True):
        hessian[a, b] = hessian[b, a] = (along - curvature[a] - curvature[b]) / 2
    offsets = np.zeros((len(each), 5))
    offsets[1:, free] = _PROBE * np.concatenate([ahead, -ahead])
    return offsets, (forward - back)[: len(free)] / (2 * _PROBE), hessian


class Likelihood:
    def __init__(self, layout: Layout, columns: Array) -> None:
        self.layout, self._means = layout, layout.visit_means(columns)
        deviations = columns - self._means[:, layout.visit] if layout.run_df else columns[:, :0]
        self._within = deviations @ deviations.T
        self._plain = PersonLines(layout, self._means)
        self.df = len(layout.visit) - len(columns) + 1
        if not layout.levels:
            self.df -= len(layout.visits)
        # The error of a typical person's slope, over that of a run.
        self._leverage = self._plain.sloped.sum() / (self._plain.spread.sum() or 1)

    def lines(self, visit_sd: float) -> PersonLines:
        return PersonLines(self.layout, self._means, visit_sd**2) if visit_sd else self._plain

    def at(self, points: Array) -> tuple[Array, Array]:
        """The profiled deviance less its constant, and the cross-products' Cholesky factors."""
        covariances = covariances_at(points)
        if self.layout.run_df:
            logs, products = np.empty(len(points)), np.empty((len(points), *self._within.shape))
            for visit_sd in set(points[:, VISIT]):
                same = points[:, VISIT] == visit_sd
                logs[same], products[same] = self.lines(visit_sd).generalised(covariances[same])
        else:
            logs, products = self._plain.generalised(covariances)
        factors = np.linalg.cholesky(products + self._within)
        diagonal = 2 * np.log(factors.diagonal(axis1=1, axis2=2))
        return logs + diagonal.sum(axis=1) + (self.df - 1) * diagonal[:, -1], factors

    def start(self) -> tuple[Array, tuple[int, ...]]:
        """Moment estimates, and which of them are free. One is held, as only ratios matter."""
        layout, lines = self.layout, self._plain
        sloped, people = int(lines.sloped.sum()), len(lines.weight)
        slopes = lines.slope[-1] - lines.slope[-1] @ lines.spread / (lines.spread.sum() or 1)
        between = slopes**2 @ lines.spread / max(sloped - 1, 1)
        df = len(layout.person) - people - sloped
        error = (lines.scatter[-1, -1] + between / 2) / (df + (sloped > 0) or 1)
        run = self._within[-1, -1] / layout.run_df if layout.run_df else error
        if not run > 1e-16 or (df and not lines.scatter[-1, -1] + self._within[-1, -1] > 1e-16):
            raise NoFitError(Reason.NO_SCATTER)
        # Two visits that are equally far apart for everyone cannot tell a day's error from a slope.
        later = layout.years[layout.years > 0]
        told_apart = df > 0 or bool(sloped and later.std() > _SAME_INTERVAL * later.mean())
        visited = layout.run_df > 0 and told_apart
        variances = [
            max(lines.start[-1].var() - error, error) * layout.levels,
            0,
            max(between - error, error / 4) * self._leverage,
            max(error - run, run / 4) / layout.runs.mean() * visited,
            run,
        ]
        free = [LEVEL] * (people > 1) + [SHARED, SLOPE] * (sloped > 0) + [VISIT] * visited
        if not layout.levels:
            free = [each for each in free if each not in (LEVEL, SHARED)]
        if not df + layout.run_df:  # with two scans each, the best fit may have no error at all
            free = [*free[1:], RUN]
        return np.sqrt(np.array(variances) / run), tuple(free)

    def scales(self, point: Array) -> Array:
        level, shared, slope, visit, run = point.tolist()
        error = visit**2 + run**2
        slopes = shared**2 + slope**2 + self._leverage * error
        runs = slopes / self._leverage if self._leverage else error
        return np.sqrt([level**2 + error, slopes, slopes, error, runs])


def minimum(likelihood: Likelihood) -> tuple[Array, Surroundings | None]:
    point, free = likelihood.start()
    if not free:
        return point, None
    offsets, to_gradient, to_hessian = _probes(free)
    step, lowest, reached = np.zeros(5), np.inf, [np.inf] * _STALLED_STEPS
    around = None
    for _ in range(_MOST_STEPS):
        scales = likelihood.scales(point + step)
        deviances, factors = likelihood.at(point + step + offsets * scales)
        if not deviances[0] < lowest:
            step /= 4
            if np.abs(step).max() < 1e-9:
                return point, around
            continue
        point, gain, lowest = point + step, lowest - deviances[0], deviances[0]
        curvatures, axes = np.linalg.eigh(to_hessian @ (deviances - lowest))
        slopes = to_gradient @ (deviances - lowest) @ axes
        sharpness = np.sqrt(np.abs(curvatures) + _FLAT)[:, None]
        around = Surroundings(factors, axes.T @ to_gradient / sharpness)
        # Downhill from a saddle too, and not far along a ridge that the data leave flat.
        moves = slopes / (np.abs(curvatures) + np.abs(slopes) / _LONGEST_STEP / 8 + 1e-4)
        moves /= max(1, np.abs(moves).max() / _LONGEST_STEP)
        step[list(free)] = -axes @ moves
        step *= scales
        if min(slopes @ moves, 100 * gain) < _SETTLED:
            # Along a flat ridge the last step can be long, and lead far uphill.
            better = likelihood.at((point + step)[None])[0][0] < lowest
            return point + step * better, around
        # Where intercepts do not vary, any correlation with slopes fits: a ring, without an end.
        if reached[-_STALLED_STEPS] - lowest < _STALLED_GAIN:
            return point, around
        reached.append(lowest)
    raise NoFitError(Reason.NOT_CONVERGED)
