"""The one model of rates and scanners, and the figures that are read from it.

100 ln(value) ~ (group + covariates) * years + scanner [+ years^2] + (1 + years | person)
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.inference import ALPHA, CLEAR, Contrast
from bids_scanrescan.stats.rates.designs import Design, Effect, Term, Terms
from bids_scanrescan.stats.rates.mixed_model import LinesFit, fit_lines
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.study.results.reasons import NoFitError, Reason

_MATTERS = 0.1  # of the mean rate: how much the rate must change over the follow-up


@dataclass(frozen=True)
class Model:
    design: Design
    terms: list[Term]
    rows: Array  # term by scan
    values: Array  # of the design's scans, less their mean
    fit: LinesFit
    curvature_p: float = np.nan
    curves: bool = False  # clearly, or by enough to pass for a scanner's shift

    @classmethod
    def of(cls, design: Design, terms: Terms, values: Array) -> "Model":
        names, rows = design.independent(terms)
        values = values - values.mean()
        return cls(design, names, rows, values, fit_lines(design.layout, rows, values))

    def with_terms(self, terms: Terms, without: Collection[Term] = ()) -> "Model":
        own = {x: row for x, row in zip(self.terms, self.rows, strict=True) if x not in without}
        return Model.of(self.design, own | terms, self.values)

    def for_shifts(self) -> "Model":
        """With the curve wherever it can be told from a change of scanner.

        A curve that is too slight to be found can still pass for a shift.
        """
        design = self.design
        if design.may_curve and design.switched.any() and not self.among(Effect.CURVE).any():
            with suppress(NoFitError):
                return self if design.curve_is_a_shift else self.with_terms(design.curve())
        return self

    def unit(self, term: Term) -> Array:
        """The contrast that is this term. One that the model lacks is its baseline, and zero."""
        return np.array([float(each == term) for each in self.terms])

    def has_rates(self, groups: Collection[str]) -> bool:
        return all(Term(Effect.RATE, name) in self.terms for name in groups)

    def among(self, *effects: Effect) -> Array:
        return np.array([term.effect in effects for term in self.terms], bool)

    def part(self, *effects: Effect) -> Array:
        """What these effects add to each scan."""
        return np.asarray((self.fit.coefficients * self.among(*effects)) @ self.rows)

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self.values - self.fit.coefficients @ self.rows)

    @property
    def rate_df(self) -> int:
        """Rates are compared between people, however many scans each has."""
        if not self.design.sloped:
            return self.design.residual_df
        rates = self.among(Effect.RATE, Effect.COVARIATE_RATE, Effect.DRIFT).sum()
        return max(int(self.design.followed.sum() - rates), 1)

    @property
    def has_relatives(self) -> bool:
        return len(set(self.design.family)) < len(self.design.family)

    def plain(self, contrasts: Array) -> Contrast:
        """Of each row, if the model's variances hold for everyone."""
        variances = ((contrasts @ self.fit.covariance) * contrasts).sum(axis=1)
        df = self.fit.satterthwaite(contrasts)
        return Contrast(contrasts @ self.fit.coefficients, np.sqrt(variances), df)

    def sandwich(self, contrasts: Array) -> Contrast:
        """The same from the spread between families, whatever each scan's error may be.

        Where everyone was measured both ways, this is the paired t test.
        """
        directions = contrasts @ self.fit.covariance @ self.rows
        weights, family = self.fit.solve(directions), self.design.family[self.design.person]
        pulls, parts = (
            np.array([np.bincount(family, row) for row in weights * x])
            for x in (self.residuals, directions)
        )
        leverages = parts / parts.sum(axis=1, keepdims=True)
        variances = (pulls**2 / (1 - leverages)).sum(axis=1)
        df = 1 / (leverages**2).sum(axis=1) - 1
        return Contrast(contrasts @ self.fit.coefficients, np.sqrt(variances), df)

    def rates(self, contrasts: Array, unequal: bool = False) -> Contrast:
        """Of rates. The spread between families is used if people are related or `unequal`."""
        found = self.plain(contrasts)
        if (unequal or self.has_relatives) and self.design.sloped:
            between = self.sandwich(contrasts)
            found = Contrast(*np.where(between.df >= 1, between, found))
        return found._replace(df=np.minimum(found.df, self.rate_df))

    def scores(self, rows: Array) -> tuple[Array, Array]:
        """The scores and the information of further terms, with the variances as they are."""
        solved = self.fit.solve(rows)
        shared, own = solved @ self.rows.T, solved @ rows.T
        information = own - shared @ self.fit.covariance @ shared.T
        new = information.diagonal() > 1e-7 * own.diagonal()
        return solved @ self.residuals * new, information * np.outer(new, new)

    def added(self, scores: Array, information: Array, df: float) -> Contrast:
        """Each of those terms, as it would come out if it alone were added."""
        variance = 1 / only(information > 0, information)
        # The variances were estimated without the term, and so hold all that it accounts for.
        left = np.maximum(df - scores**2 * variance, 1) / only(df > 1, df - 1)
        return Contrast(scores * variance, np.sqrt(variance * left), np.full(len(scores), df - 1))


def whole_model(
    sample: Sample, designs: Callable[[Array], Design], logs: Array
) -> tuple[Model, Model]:
    """Of every group that scanner and time can be told apart in: with any curve, and without.

    `logs` are people by scans.
    """
    present = ~np.isnan(logs)
    if not present.any():
        raise NoFitError(Reason.FEW_SCANS)
    while len((design := designs(present)).confounded):
        present &= ~np.isin(sample.groups, design.confounded)[:, None]
        if not present.any():
            raise NoFitError(Reason.CONFOUNDED)
    if design.too_large:
        raise NoFitError(Reason.TOO_MANY_TERMS)
    undated = np.isnan(design.years).any() and sample.scans["in_order"].all()
    if undated and design.entangled(1.0 * design.visit_number[None])[0]:
        raise NoFitError(Reason.UNDATED_SWITCH)
    terms = design.lines() | design.shifts() | design.covariates()
    straight = Model.of(design, terms, logs[design.at])
    if not design.may_curve:
        return straight, straight
    scores, information = straight.scores(np.array(list(design.curve().values())))
    (p,) = straight.added(scores, information.diagonal(), design.residual_df).estimate.p
    if not p < ALPHA:
        return replace(straight, curvature_p=p), straight
    curved = straight.with_terms(design.curve())
    curves = (p < CLEAR and _bends(curved)) or _moves_a_shift(curved, straight)
    return replace(curved, curvature_p=p, curves=curves), straight


def _bends(model: Model) -> bool:
    """Whether the rate changes over the follow-up by enough to matter."""
    bend = 2 * (model.unit(Term(Effect.CURVE)) @ model.fit.coefficients)
    rate = np.abs(model.fit.coefficients[model.among(Effect.RATE)]).mean()
    return bool(abs(bend) * np.median(model.design.follow_up) > _MATTERS * rate)


def _moves_a_shift(curved: Model, straight: Model) -> bool:
    """By more than its standard error."""
    shifts = straight.among(Effect.SHIFT)
    moved = curved.fit.coefficients[curved.among(Effect.SHIFT)] - straight.fit.coefficients[shifts]
    return bool((moved**2 > straight.fit.covariance.diagonal()[shifts]).any())
