"""A line for each person, by REML: lme4's `y ~ terms + (1 + years | person) + (1 | visit)`.

Each person's scans are reduced once to their own least-squares line. The deviance is then two
matrix products, for all the points from which Newton's method takes its derivatives at once.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.study.results.reasons import NoFitError, Reason

# The parameters: the Cholesky factor of the people's covariance, and the SDs of a visit and a run.
_LEVEL, _SHARED, _SLOPE, _VISIT, _RUN = range(5)
_PROBE, _LONGEST_STEP, _MOST_STEPS, _SETTLED = 1e-3, 0.7, 200, 1e-6
_STALLED_STEPS, _STALLED_GAIN = 20, 1e-4
_NIL = 1e-5  # of a variance, beside the error that it adds to
_FLAT = 1e-3  # a curvature of the deviance that says nothing
_MOST_DENSE_TERMS = 12
_SAME_INTERVAL = 0.1  # the CV of people's follow-up


@dataclass(frozen=True)
class Layout:
    """Scans stand in order of person and visit, and both are counted from 0 without gaps."""

    visit: Array  # of each scan
    person: Array  # of each visit
    years: Array  # of each visit; all zero for a model without slopes
    levels: bool = True  # False where only each person's changes are known

    @cached_property
    def runs(self) -> Array:
        return np.bincount(self.visit)

    @cached_property
    def visits(self) -> Array:
        return np.bincount(self.person)

    @cached_property
    def _members(self) -> sparse.csr_array:
        visits = np.arange(len(self.person))
        return sparse.csr_array((np.ones(len(visits)), (self.person, visits)))

    @property
    def run_df(self) -> int:
        return len(self.visit) - len(self.person)

    def by_person(self, values: Array) -> Array:
        """Sums over visits, along the last axis."""
        return np.ascontiguousarray((self._members @ values.T).T)

    def of_visits(self, values: Array) -> Array:
        """Each person's value at each of their visits."""
        return np.repeat(values, self.visits, axis=-1)

    def visit_means(self, values: Array) -> Array:
        if not self.run_df:
            return values
        return np.add.reduceat(values, np.cumsum(self.runs) - self.runs, axis=-1) / self.runs


class PersonLines:
    """Each person's weighted line through each row of `means`, whose columns are visits."""

    def __init__(self, layout: Layout, means: Array, visit_variance: float = 0.0) -> None:
        """`visit_variance` is in units of a run's."""
        weights = layout.runs / (1 + layout.runs * visit_variance)
        total = layout.by_person(weights)
        self.weight = total * layout.levels  # what the scans say of the person's level
        self.centre = layout.by_person(weights * layout.years) / total
        time = layout.years - layout.of_visits(self.centre)
        spread = layout.by_person(weights * time**2)
        self.sloped = spread > 1e-18
        self.spread = spread * self.sloped  # the sum of squares of the times
        self.level = layout.by_person(weights * means) / total
        moment = layout.by_person(weights * time * means)
        self.slope = moment / np.where(self.sloped, spread, np.inf)
        self.slope[np.abs(self.slope) < 1e-11] = 0  # rounding, in a term that is constant
        self.start = self.level - self.centre * self.slope
        self.log_determinant = np.log(layout.runs / weights).sum()
        self._layout, self._means, self._weights, self._time = layout, means, weights, time

    @cached_property
    def scatter(self) -> Array:
        """The cross-products of what the lines leave."""
        left = self._means - self._layout.of_visits(self.level)
        left -= self._time * self._layout.of_visits(self.slope)
        left *= np.sqrt(self._weights)
        return np.asarray(left @ left.T)

    @cached_property
    def _determinant_terms(self) -> Array:
        """det(I + G Z'Z) is linear in 1, G's three entries and its determinant."""
        weight, moment = self.weight, self.weight * self.centre
        squares = self.spread + moment * self.centre
        return np.array([np.ones(len(weight)), weight, 2 * moment, squares, weight * self.spread])

    @cached_property
    def _products(self) -> Any:
        """What each person (a row) adds to the upper cross-products, for 1 and G's entries."""
        n_terms, lines = len(self.level), np.array([self.level, self.slope, self.start])
        if n_terms > _MOST_DENSE_TERMS:  # a person meets few of many scanners
            used = lines.any(axis=0)
            own = np.sort(np.argsort(~used, axis=0, kind="stable")[: used.sum(axis=0).max()], 0)
            lines = np.take_along_axis(lines, own[None], axis=1)
        (level, slope, start), (a, b) = lines, _upper(lines.shape[1])
        both, slopes = self.weight * self.spread, slope[a] * slope[b]
        products = np.array(
            [
                self.weight * level[a] * level[b] + self.spread * slopes,
                both * slopes,
                -both * (start[a] * slope[b] + slope[a] * start[b]),
                both * start[a] * start[b],
            ]
        ).reshape(-1, len(both))
        if n_terms <= _MOST_DENSE_TERMS:
            return products.T
        size = n_terms * (n_terms + 1) // 2
        place = own[a] * (2 * n_terms - own[a] - 1) // 2 + own[b]
        cells = (np.arange(4)[:, None, None] * size + place).reshape(products.shape)
        rows = np.arange(len(both) + 1) * len(products)
        entries = (products.T.ravel(), cells.T.ravel(), rows)
        return sparse.csr_array(entries, shape=(len(both), 4 * size))

    def generalised(self, covariances: Array) -> tuple[Array, Array]:
        """ln det V and the cross-products under V's inverse, for each row of `_covariances`."""
        determinants, n_terms = covariances @ self._determinant_terms, len(self.level)
        sums = ((1 / determinants) @ self._products).reshape(len(covariances), 4, -1)
        products, (a, b) = np.empty((len(covariances), n_terms, n_terms)), _upper(n_terms)
        products[:, a, b] = products[:, b, a] = (covariances[:, None, :4] @ sums)[:, 0]
        return np.log(determinants).sum(axis=1) + self.log_determinant, products + self.scatter

    def predicted(self, people: Array) -> Array:
        """Intercepts and slopes, drawn to zero as far as they are uncertain: lme4's ranef.

        `people` is their covariance, over a run's variance.
        """
        (g00, g01), (_, g11) = people
        determinant = g00 * g11 - g01**2
        whole = [1, g00, g01, g11, determinant] @ self._determinant_terms
        level, own = self.weight * self.level, determinant * self.weight * self.spread
        moment = self.centre * level + self.spread * self.slope
        slope = (g01 * level + g11 * moment + own * self.slope) / whole
        if not self._layout.levels:
            return np.array([self.level - self.centre * slope, slope])
        return np.array([(g00 * level + g01 * moment + own * self.start) / whole, slope])


_upper = cache(np.triu_indices)


class _Surroundings(NamedTuple):
    """Of the best fit: Cholesky factors at the probes, and what gives a function's variance."""

    factors: Array
    to_deviations: Array  # from its values at the probes to independent parts of its error


@dataclass(frozen=True)
class LinesFit:
    layout: Layout
    coefficients: Array
    covariance: Array  # of the coefficients
    people: Array  # the covariance of their intercepts and slopes
    visit_variance: float
    run_variance: float
    singular: bool  # the people's covariance is
    log_likelihood: float
    own_variances: Array  # the error of each least-squares slope that a person has
    df: int
    surroundings: _Surroundings | None

    def predicted_lines(self, values: Array) -> Array:
        """Each person's intercept and slope, through each row of `values`."""
        ratio = self.visit_variance / self.run_variance
        own = PersonLines(self.layout, self.layout.visit_means(values), ratio)
        return own.predicted(self.people / self.run_variance)

    def about_lines(self, values: Array) -> Array:
        layout, (start, slope) = self.layout, self.predicted_lines(values)
        line = layout.of_visits(start) + layout.years * layout.of_visits(slope)
        return np.asarray(values - (line[:, layout.visit] if layout.run_df else line))

    def solve(self, values: Array) -> Array:
        """The inverse of the scans' covariance, times each row of `values`."""
        layout, left = self.layout, self.about_lines(values)
        if self.visit_variance:
            shared = layout.runs * self.visit_variance
            shared /= shared + self.run_variance
            left -= (shared * layout.visit_means(left))[:, layout.visit]
        return left / self.run_variance

    def satterthwaite(self, contrasts: Array) -> Array:
        """The degrees of freedom of each row's estimate, as lmerTest gives them."""
        if self.surroundings is None:
            return np.full(len(contrasts), float(self.df))
        factors, to_deviations = self.surroundings
        whitened = np.linalg.solve(factors[:, :-1, :-1], contrasts.T[None])
        logs = np.log((whitened**2).sum(axis=1) * factors[:, -1, -1:] ** 2)
        return np.asarray(1 / (1 / self.df + ((to_deviations @ logs) ** 2).sum(axis=0)))


def _covariances(points: Array) -> Array:
    """For each point: 1, G's three entries and its determinant, over a run's variance."""
    level, shared, slope = points.T[:3] / np.hypot(points[:, _RUN], 1e-7)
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


class _Likelihood:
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
        covariances = _covariances(points)
        if self.layout.run_df:
            logs, products = np.empty(len(points)), np.empty((len(points), *self._within.shape))
            for visit_sd in set(points[:, _VISIT]):
                same = points[:, _VISIT] == visit_sd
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
        free = [_LEVEL] * (people > 1) + [_SHARED, _SLOPE] * (sloped > 0) + [_VISIT] * visited
        if not layout.levels:
            free = [each for each in free if each not in (_LEVEL, _SHARED)]
        if not df + layout.run_df:  # with two scans each, the best fit may have no error at all
            free = [*free[1:], _RUN]
        return np.sqrt(np.array(variances) / run), tuple(free)

    def scales(self, point: Array) -> Array:
        level, shared, slope, visit, run = point.tolist()
        error = visit**2 + run**2
        slopes = shared**2 + slope**2 + self._leverage * error
        runs = slopes / self._leverage if self._leverage else error
        return np.sqrt([level**2 + error, slopes, slopes, error, runs])


def _minimum(likelihood: _Likelihood) -> tuple[Array, _Surroundings | None]:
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
        around = _Surroundings(factors, axes.T @ to_gradient / sharpness)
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


def fit_lines(layout: Layout, terms: Array, values: Array) -> LinesFit:
    """`terms` has a row for each fixed effect, and is of full rank."""
    likelihood = _Likelihood(layout, np.vstack([terms, values]))
    if likelihood.df < 1:
        raise NoFitError(Reason.FEW_SCANS)
    try:
        point, around = _minimum(likelihood)
        (deviance,), (factor,) = likelihood.at(point[None])
    except np.linalg.LinAlgError:
        raise NoFitError(Reason.NO_SCATTER) from None
    inverse, variance = np.linalg.inv(factor[:-1, :-1]), factor[-1, -1] ** 2 / likelihood.df
    _, g00, g01, g11, _ = variance * _covariances(point[None])[0]
    lines, nil = likelihood.lines(point[_VISIT]), point**2 < _NIL * likelihood.scales(point) ** 2
    return LinesFit(
        layout=layout,
        coefficients=factor[-1, :-1] @ inverse,
        covariance=variance * inverse.T @ inverse,
        people=np.array([[g00, g01], [g01, g11]]),
        visit_variance=variance * point[_VISIT] ** 2,
        run_variance=variance,
        singular=bool((nil[_LEVEL] and layout.levels) or nil[_SLOPE]),
        log_likelihood=-(deviance + likelihood.df * (1 + np.log(2 * np.pi / likelihood.df))) / 2,
        own_variances=variance / lines.spread[lines.sloped],
        df=likelihood.df,
        surroundings=around,
    )
