"""Mulder's model of one structure's change scores."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bids_scanrescan.stats.change.covariances import MODELS, NESTED, covariance
from bids_scanrescan.stats.change.reml import Patterns, RemlFit, maximise
from bids_scanrescan.stats.numerics.arrays import Array, count, mean, variance
from bids_scanrescan.study.results.reasons import NoFitError, Reason

MIN_PEOPLE = 3
# The cost of a step grows with the fourth power of the scores per person.
MAX_SCORES = 48
MAX_UNSTRUCTURED_METHODS = 8
_AIC_TIE = 1e-3
_LIKELIHOOD_TIE = 1e-6
# With fewer people the likelihood can have several maxima, so the fit also starts from elsewhere.
_FEW_PEOPLE = 12
_FURTHER_STARTS = 8


@dataclass(frozen=True)
class ChangeFit:
    """In the units of the scores. Arrays are by method."""

    log_likelihood: float
    parameters: int
    person: dict[str, float]
    shared: Array  # the diagonal of A; NaN with one side
    own: Array  # the diagonal of B
    log_covariance: Array  # of the logarithms of `sem_squared`

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def sem_squared(self) -> Array:
        return np.asarray(np.nan_to_num(self.shared) + self.own)

    @property
    def tau_squared(self) -> float:
        return sum(self.person.values())


class ChangeModel:
    """`scores` are people by pairs by sides by methods; each method has repeats that differ."""

    def __init__(self, scores: Array, groups: Array) -> None:
        _, _, sides, methods = scores.shape
        scores = scores[:, : max(MAX_SCORES // (sides * methods), 2)]
        scored = count(scores, (1, 2, 3)) > 0
        scores, groups = scores[scored], np.unique(groups[scored], return_inverse=True)[1]
        self.pairs, self._shape = scores.shape[1], scores.shape[1:]
        errors = mean(variance(scores, axis=1), (0, 1))
        self._unit = float(np.sqrt(errors.mean()))
        self._errors = errors / self._unit**2
        centres = np.array([mean(scores[groups == g], (0, 1)) for g in range(groups.max() + 1)])
        centred = (scores - centres[groups, None]) / self._unit
        total = mean(centred**2, (0, 1, 2))
        self._person = float(max((total - self._errors).mean(), 0.2 * self._errors.min()))
        self.data = Patterns(centred.reshape(len(scores), self.pairs, -1), groups)
        self._fits: dict[str, RemlFit] = {}

    def fit(self, name: str) -> ChangeFit:
        methods = self._shape[2]
        if self.data.people - len(self.data.members) < MIN_PEOPLE - 1:
            raise NoFitError(Reason.MODEL_FEW_PEOPLE)
        if methods > (MAX_UNSTRUCTURED_METHODS if name == "unstructured" else MAX_SCORES // 2):
            raise NoFitError(Reason.MANY_METHODS)
        name = name if methods > 1 else "common"  # with one method the four are the same
        if name not in self._fits:
            self._fits[name] = self._maximised(name)
        fit = self._fits[name]
        components = fit.model.components(fit.parameters) * self._unit**2
        diagonals = fit.model.errors.diagonal(0, 2, 3)
        *shared, own = np.tensordot(components, diagonals, 1)
        slopes = diagonals.sum(axis=1) * self._unit**2 / (sum(shared) + own)
        rescaling = (self.data.observations - self.data.rank) * np.log(self._unit)
        return ChangeFit(
            log_likelihood=fit.log_likelihood - rescaling,
            parameters=len(components),
            person=dict(zip(fit.model.person_terms, components, strict=False)),
            shared=shared[0] if shared else np.full(methods, np.nan),
            own=own,
            log_covariance=slopes.T @ fit.uncertainty @ slopes,
        )

    def _maximised(self, name: str) -> RemlFit:
        model = covariance(name, *self._shape)
        terms, blocks = len(model.person_terms), model.errors.shape[1]
        scales = model.scales(self._person, self._errors)
        floor = 0.2 * self._errors.min()
        person = np.full(terms, self._person / terms)
        errors = np.array([(np.diag(self._errors - floor) + floor) / blocks] * blocks)
        fit = maximise(self.data, model, model.parameters_near(person, errors), scales)
        if self.data.people < _FEW_PEOPLE:
            for start in _scattered_starts(scales):
                with suppress(NoFitError):
                    other = maximise(self.data, model, start, scales)
                    if other.log_likelihood > fit.log_likelihood + _LIKELIHOOD_TIE:
                        fit = other
        # A model that falls short of one inside it has stopped at a lesser maximum.
        inside = {"by_method": ("common", "independent"), "unstructured": ("by_method",)}
        for poorer in filter(None, map(self._fits.get, inside.get(name, ()))):
            if poorer.log_likelihood > fit.log_likelihood + _LIKELIHOOD_TIE:
                person = poorer.parameters[:terms] ** 2 + 1e-6 * person
                nearly = poorer.model.blocks(poorer.parameters) + 1e-6 * errors
                fit = maximise(self.data, model, model.parameters_near(person, nearly), scales)
        return fit

    @cached_property
    def results(self) -> dict[str, ChangeFit | Reason]:
        """Each model's estimates, or why it has none."""
        results: dict[str, ChangeFit | Reason] = {}
        for name in ("common", "independent", "by_method", "unstructured"):
            try:
                results[name] = self.fit(name)
            except NoFitError as error:
                results[name] = error.reason
        return {name: results[name] for name in MODELS}

    @cached_property
    def selected(self) -> str | None:
        """The simplest of the nested models that has the lowest AIC."""
        aics = {
            name: found.aic for name in NESTED if isinstance(found := self.results[name], ChangeFit)
        }
        return next((name for name in aics if aics[name] < min(aics.values()) + _AIC_TIE), None)

    @property
    def for_contrasts(self) -> str | None:
        return "by_method" if self.selected == "common" else self.selected


def _scattered_starts(scales: Array) -> Array:
    """The same on every run. Each gives most of the variance to a few of the components."""
    generator, shape = np.random.default_rng(0), (_FURTHER_STARTS, len(scales))
    sizes, signs = generator.lognormal(-0.7, 1, shape), generator.choice([-1, 1], shape)
    return np.asarray(scales * sizes * signs)
