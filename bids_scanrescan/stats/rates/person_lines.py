"""Each person's scans, reduced once to their own least-squares line.

The mixed model's deviance is then two matrix products, for many trial values of its variances.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bids_scanrescan.stats.numerics.arrays import Array

_MOST_DENSE_TERMS = 12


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
        """ln det V and the cross-products under V's inverse, for each row of `covariances_at`."""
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
