"""Each group's rate of change of 100 ln(value), with the variances that a plan rests on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, variance
from bids_scanrescan.stats.numerics.heavy_tails import FEWEST_DF
from bids_scanrescan.stats.numerics.inference import CLEAR, sd_limits, t_estimate
from bids_scanrescan.stats.numerics.power import people_for_precision
from bids_scanrescan.stats.numerics.rows import Columns, whole_numbers, with_limits
from bids_scanrescan.stats.rates.designs import FEWEST_SLOPES, Design, Effect, Term
from bids_scanrescan.stats.rates.model import Model
from bids_scanrescan.stats.rates.timeline import ATTENDED
from bids_scanrescan.study.options.trial import Trial
from bids_scanrescan.study.results.reasons import NoFitError, Reason
from bids_scanrescan.study.spans import DAYS_IN_A_YEAR

_FIGURES = [
    *("rate_pct_per_year", "rate_se", "rate_df", "intercept_sd_pct", "slope_sd_pct"),
    *("intercept_slope_cov", "residual_sd_pct", "visit_sd_pct", "residual_df", "run_df"),
    *("measured_slope_sd_pct", "slope_leverage", "runs_per_visit", "curvature_p", "n_bridge"),
    "dropout_pct",
    *(f"leavers_difference_pct_per_year{end}" for end in ("", "_low", "_high")),
]
_HEAVY_DROPOUT = 0.3
_TO_THE_END = 0.8  # of the follow-up that the longest quarter had
_COVARIATES = (Effect.COVARIATE, Effect.COVARIATE_RATE)


@dataclass(frozen=True)
class GroupRate:
    """One group's own model. What the model of everyone estimates better is taken out first."""

    name: str
    model: Model
    whole: Model | None
    borrowed: tuple[Effect, ...]

    @classmethod
    def of(cls, design: Design, logs: Array, models: tuple[Model, Model] | Reason) -> "GroupRate":
        """`models` are those of everyone, with any curve and without, or why there are none."""
        name, values = design.groups[0], logs[design.at]
        if not design.followed.any():
            raise NoFitError(Reason.NOT_FOLLOWED)
        if design.too_large or not (design.sloped or design.residual_df):
            raise NoFitError(Reason.TOO_MANY_TERMS if design.too_large else Reason.FEW_SCANS)
        if isinstance(models, Reason) or name not in models[0].design.groups:
            if len(design.confounded):
                raise NoFitError(Reason.CONFOUNDED)
            if isinstance(models, Reason) and design.covariates():
                raise NoFitError(models)
            return cls(name, Model.of(design, design.lines() | design.shifts(), values), None, ())
        whole, straight = models
        borrowed: tuple[Effect, ...] = _COVARIATES if whole.among(*_COVARIATES).any() else ()
        if len(design.confounded) or (whole.curves and design.switched.any()):
            borrowed += (Effect.SHIFT,)
        if straight.design is design and not borrowed:
            return cls(name, straight, whole, ())
        taken = np.zeros(logs.shape)
        taken[whole.design.at] = whole.part(*borrowed)
        terms = design.lines() | ({} if Effect.SHIFT in borrowed else design.shifts())
        return cls(name, Model.of(design, terms, values - taken[design.at]), whole, borrowed)

    @property
    def split(self) -> bool:
        """Whether the spread of true slopes can be told from error."""
        design = self.model.design
        return bool(design.sloped and design.residual_df >= FEWEST_DF)

    @property
    def rate(self) -> Array:
        return self.model.unit(Term(Effect.RATE, self.name))

    def _cost_of_borrowing(self) -> tuple[float, float]:
        """What it adds to the rate's variance, and the factor that restores the people's spread."""
        if not (self.whole and self.borrowed):
            return 0.0, 1.0
        covariance, taken = self.whole.fit.covariance, self.whole.among(*self.borrowed)
        shared = (self.whole.unit(Term(Effect.RATE, self.name)) @ covariance)[taken]
        added = shared @ np.linalg.solve(covariance[np.ix_(taken, taken)], shared)
        return added, 1 + self.whole.among(Effect.COVARIATE_RATE).sum() / self.whole.rate_df

    def figures(self) -> tuple[Columns, list[Reason]]:
        design, fit, layout = self.model.design, self.model.fit, self.model.design.layout
        (rate,), (error,), (df,) = self.model.rates(self.rate[None])
        (added, restored), runs = self._cost_of_borrowing(), 1 / np.mean(1 / layout.runs)
        row: Columns = {
            "rate_pct_per_year": rate,
            "rate_se": np.sqrt(error**2 * restored + added),
            "rate_df": df,
            "residual_df": design.residual_df,
            "run_df": layout.run_df,
            "runs_per_visit": runs,
            "curvature_p": self.whole.curvature_p if self.whole else np.nan,
            "singular": self.split and fit.singular,
        }
        if design.sloped:
            errors = fit.own_variances
            weights = 1 / (fit.people[1, 1] + errors)
            typical = weights**2 @ errors / (weights @ weights)
            measured = (fit.people[1, 1] + typical) * restored
            row["measured_slope_sd_pct"] = np.sqrt(measured)
            row["slope_leverage"] = typical / (fit.visit_variance + fit.run_variance / runs)
        if self.split:
            row["slope_sd_pct"] = np.sqrt(max(measured - typical, fit.people[1, 1]))
        if self.split and layout.levels:
            row["intercept_sd_pct"] = np.sqrt(fit.people[0, 0])
            row["intercept_slope_cov"] = fit.people[0, 1]
        if (scatters := self.split or not design.sloped) or layout.run_df:
            row["residual_sd_pct"] = np.sqrt(fit.run_variance)
        if scatters and layout.run_df:
            row["visit_sd_pct"] = np.sqrt(fit.visit_variance)
        dropout, leavers_differ = self._dropout()
        cases = {
            Reason.FEW_FOLLOWED: not design.sloped,
            Reason.TWO_VISITS: design.sloped and not self.split,
            Reason.SINGULAR: row["singular"],
            Reason.BORROWED: Effect.SHIFT in self.borrowed,
            Reason.CURVED: self.whole and self.whole.curves,
            Reason.HEAVY_DROPOUT: dropout["dropout_pct"] > 100 * _HEAVY_DROPOUT,
            Reason.LEAVERS_DIFFER: leavers_differ,
        }
        return row | dropout, [reason for reason, holds in cases.items() if holds]

    def _dropout(self) -> tuple[Columns, bool]:
        """Who was not followed to the end, and whether their rate differed until they left."""
        model, design = self.model, self.model.design
        last = np.maximum.reduceat(design.visit_number, design.starts)
        # A person whose last visit merely came early has not left.
        left = last < np.quantile(last[design.followed], 1 - ATTENDED, method="lower")
        left &= design.span(design.years) < _TO_THE_END * np.quantile(
            design.follow_up, 1 - ATTENDED
        )
        row: Columns = {"dropout_pct": 100 * left.mean()}
        if (left & design.followed).sum() < FEWEST_SLOPES or not design.sloped:
            return row, False
        scores, information = model.scores(left[design.person] * design.years ** [[0], [1]])
        of_level = information[0, 1] / (information[0, 0] or 1)
        score = scores[1:] - of_level * scores[0]
        own = information[1, 1:] - of_level * information[0, 1]
        found = model.added(score, own, model.rate_df).estimate
        row |= with_limits("leavers_difference_pct_per_year", found.value[0], found.limits[:, 0])
        return row, bool(found.p[0] < CLEAR)


def sample_columns(design: Design) -> Columns:
    years = design.follow_up
    return {
        "n": len(design.people),
        "n_scans": len(design.person),
        "n_followed": len(years),
        "n_switched": design.switched.sum(),
        "days_median": DAYS_IN_A_YEAR * np.median(years) if len(years) else np.nan,
    }


def people_to_bridge(design: Design, logs: Array) -> float:
    """At most: the spread of change bounds the error of a difference between the scanners."""
    values, last = logs[design.at], np.cumsum(np.bincount(design.person)) - 1
    changes = (values[last] - values[design.starts])[design.switched]
    return people_for_precision(float(variance(changes)) ** 0.5, Trial.shift_within_pct)


def with_intervals(rows: list[Columns]) -> pd.DataFrame:
    if (table := pd.DataFrame(rows)).empty:
        return table
    figures = table.reindex(columns=_FIGURES).astype(float)
    x = {name: figures[name].to_numpy() for name in _FIGURES}
    rate = t_estimate(x["rate_pct_per_year"], x["rate_se"], x["rate_df"])
    columns = with_limits("rate_pct_per_year", rate.value, rate.limits) | {"p": rate.p} | x
    columns |= with_limits("slope_sd_pct", x["slope_sd_pct"], _slope_limits(x))
    labels = table.drop(columns=[*_FIGURES, "singular", "reason"], errors="ignore")
    table = labels.assign(**columns, singular=table["singular"], reason=table["reason"])
    keys = ["method", "structure", "hemisphere", "group"]
    return whole_numbers(table.sort_values(keys, kind="stable", ignore_index=True))


def _slope_limits(x: dict[str, Array]) -> Array:
    """The spread of true slopes is a difference of two mean squares, each with its limits."""
    whole, true = x["measured_slope_sd_pct"] ** 2, x["slope_sd_pct"] ** 2
    error = whole - true
    of_whole = np.abs(sd_limits(np.sqrt(whole), x["rate_df"]) ** 2 - whole)
    of_error = np.abs(sd_limits(np.sqrt(error), x["residual_df"]) ** 2 - error)
    reach = np.hypot(of_whole, of_error[::-1]) * np.array([[-1], [1]])
    return np.asarray(np.sqrt(np.maximum(true + reach, 0)))
