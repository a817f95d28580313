"""A line for each person, by REML: lme4's `y ~ terms + (1 + years | person) + (1 | visit)`."""

from dataclasses import dataclass

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.stats.rates.likelihood import (
    LEVEL,
    SLOPE,
    VISIT,
    Likelihood,
    Surroundings,
    covariances_at,
    minimum,
)
from bids_scanrescan.stats.rates.person_lines import Layout, PersonLines
from bids_scanrescan.study.results.reasons import NoFitError, Reason

_NIL = 1e-5  # of a variance, beside the error that it adds to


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
    surroundings: Surroundings | None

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


def fit_lines(layout: Layout, terms: Array, values: Array) -> LinesFit:
    """`terms` has a row for each fixed effect, and is of full rank."""
    likelihood = Likelihood(layout, np.vstack([terms, values]))
    if likelihood.df < 1:
        raise NoFitError(Reason.FEW_SCANS)
    try:
        point, around = minimum(likelihood)
        (deviance,), (factor,) = likelihood.at(point[None])
    except np.linalg.LinAlgError:
        raise NoFitError(Reason.NO_SCATTER) from None
    inverse, variance = np.linalg.inv(factor[:-1, :-1]), factor[-1, -1] ** 2 / likelihood.df
    _, g00, g01, g11, _ = variance * covariances_at(point[None])[0]
    lines, nil = likelihood.lines(point[VISIT]), point**2 < _NIL * likelihood.scales(point) ** 2
    return LinesFit(
        layout=layout,
        coefficients=factor[-1, :-1] @ inverse,
        covariance=variance * inverse.T @ inverse,
        people=np.array([[g00, g01], [g01, g11]]),
        visit_variance=variance * point[VISIT] ** 2,
        run_variance=variance,
        singular=bool((nil[LEVEL] and layout.levels) or nil[SLOPE]),
        log_likelihood=-(deviance + likelihood.df * (1 + np.log(2 * np.pi / likelihood.df))) / 2,
        own_variances=variance / lines.spread[lines.sloped],
        df=likelihood.df,
        surroundings=around,
    )
