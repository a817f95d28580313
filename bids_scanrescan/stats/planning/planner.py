"""The one planner: people for an effect, or the effect that people can show, from estimates.

A trial compares mean rates over a schedule of visits. Two visits are a schedule of two.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import fabs, isfinite, isnan, nan

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.heavy_tails import stated_limits
from bids_scanrescan.stats.numerics.power import (
    detectable_effect,
    people_for_precision,
    people_needed,
)
from bids_scanrescan.stats.numerics.rows import Columns, whole_numbers, with_limits
from bids_scanrescan.stats.planning.assumptions import (
    Variances,
    applied_share,
    interval,
    mean_rate,
    own_error,
    usable_course,
)
from bids_scanrescan.stats.planning.schedules import Person, Switch, leverage, rate_variance
from bids_scanrescan.stats.sample.cube import ALL
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.trial import Trial
from bids_scanrescan.study.results.estimates import Course, Estimates, Sd
from bids_scanrescan.study.results.reasons import SEPARATOR, Reason, as_cell
from bids_scanrescan.study.spans import DAYS_IN_A_YEAR, Span
from bids_scanrescan.study.structures import MISSING

_MUCH_LONGER = 1.5
_OF_DROPOUT = (Reason.HEAVY_DROPOUT, Reason.LEAVERS_DIFFER)
_OF_COURSE = (Reason.CURVED, Reason.DISCORDANT, Reason.UNDATED, *_OF_DROPOUT)


@dataclass(frozen=True)
class _Case:
    """A record as one trial takes it. Rates are per year; an undated interval counts as a year."""

    record: Estimates
    course: Course | None  # if the plan uses it
    years: float  # the trial's length, if it is known
    months: tuple[float, ...]
    unit: float  # the years that the trial's changes are stated over
    rate: Array
    share: Array
    variances: Variances


@np.errstate(all="ignore")
def size_trials(records: Sequence[Estimates], *trials: Trial) -> pd.DataFrame:
    """A row for one scan a visit and a row for two, for each record that can answer the question.

    With a trial's `months`, changes are per year. Without, they are between the pilot's two visits.
    Several trials may differ only in their months.
    """
    rows = [row for x in trials for case in _cases(records, x) for row in _rows(case, x)]
    return _solved(pd.DataFrame(rows), trials[0]) if rows else pd.DataFrame()


def _cases(records: Sequence[Estimates], trial: Trial) -> list[_Case]:
    normal = {_measure(x): usable_course(x, trial) for x in records if x.group == trial.excess_over}
    cases = {}
    for record in (x for x in records if trial.is_for(x.group)):
        control = normal.get(_measure(record))
        if (control or not trial.excess_over) and (case := _case(record, control, trial)):
            cases[_measure(record), case.record.group] = case
    return list(cases.values())


def _measure(record: Estimates) -> tuple[str, str, str]:
    return record.method, record.structure, record.hemisphere


def _case(record: Estimates, normal: Course | None, trial: Trial) -> _Case | None:
    course, share = usable_course(record, trial), applied_share(record.share)
    needs_rate = trial.slowing_pct is not None and trial.rate_pct_per_year is None
    if trial.stated_sd is not None and not needs_rate:
        # Only the error is the pilot's, and it holds for every group that has dates.
        course = None
        if record.error.span not in (Span.UNKNOWN, None):
            record = replace(record, group=ALL)
    elif course is None or (normal and isnan(normal.years) != isnan(course.years)):
        return None
    years = _length(record, course, trial)
    months = trial.months or (0, 12 if isnan(years) else 12 * years)
    unit = 1 if trial.months else months[-1] / 12
    if trial.rate_pct_per_year is not None:
        rate = share * trial.rate_pct_per_year
    else:
        rate = mean_rate(course, normal) if course else share * nan
    variances = _variances(record, course, trial, months, share / unit)
    return _Case(record, course, years, months, unit, rate, share, variances) if variances else None


def _length(record: Estimates, course: Course | None, trial: Trial) -> float:
    if trial.months:
        return trial.months[-1] / 12
    if course and course.true_sd.known and record.months:  # two visits were chosen from more
        return record.months[-1] / 12
    return course.years if course else nan


def _variances(
    record: Estimates, course: Course | None, trial: Trial, months: tuple[float, ...], scale: Array
) -> Variances | None:
    stated, error = own_error(record, trial), record.error
    if course and trial.stated_sd is None:
        found, scan, run = Variances.of_course(course, months), course.scan, course.run
    else:
        # Undated visits cannot be both the follow-up and the rescans.
        if not stated and (not error.scan.known or (course and error.span == Span.UNKNOWN)):
            return None
        found = Variances.of_rescans(error, scale * (trial.stated_sd or 0))
        scan, run = error.scan, error.run
    if not stated:
        return found
    if not found.split:
        cause = "the pilot's two visits cannot tell error from true change"
        option = "--scanner" if trial.scanner else "--error-sd"
        raise UserError(option, cause, "Leave it out, or give --true-change-sd as well.")
    run = Sd(run.value * stated.value / scan.value)
    return replace(Variances.of_error(found.slope, stated, run), of_starts=found.of_starts)


def _switch(record: Estimates, trial: Trial) -> Switch | None:
    if not trial.switch_share:
        return None
    sd = record.switch_sd if trial.switch_sd_pct is None else trial.switch_sd_pct
    if isnan(sd):
        cause = "these results do not show how much a change of scanner differs between people"
        remedy = (
            "Give --switch-sd PCT: the SD between people of the shift, beyond the scans' own "
            "error. Give 0 only if it shifts everyone alike."
        )
        raise UserError("--switch-share", cause, remedy)
    return Switch(trial.switch_share, trial.month_of_switch, sd**2, trial.arms == 1)


def _rows(case: _Case, trial: Trial) -> Iterator[Columns]:
    """Each has `sizes`: effects over their SDs, with limits, from which `_solved` finds answers."""
    record, variances, unit = case.record, case.variances, case.unit
    failing = case.course.failing if case.course else record.error.failing
    leaving = 1 - trial.kept(case.years) ** (12 / case.months[-1])
    switch, mean = _switch(record, trial), case.rate * np.sign(case.rate[0])
    if trial.slowing_pct:
        effect = mean * trial.slowing_pct / 100
    else:  # for a number of people, the effect is found as a multiple of 1%
        effect = case.share * abs(trial.change_pct or 1) / unit
    designs = {"": switch}
    if switch:
        designs["_no_switch"] = None
    if switch and not switch.estimated:
        designs["_shift_per_arm"] = switch._replace(estimated=True)
    for scans, error in enumerate((variances.one, variances.two), start=1):
        person = Person(variances.slope[0], error[0], *variances.of_starts)
        complete = variances.slope + leverage(case.months) * error
        sd = only((complete > 0) & (not record.poor_icc), np.sqrt(complete))
        # Losses and a change of scanner multiply the SD, and its limits alike.
        costs = {
            name: np.sqrt(rate_variance(case.months, person, leaving, failing, each)) / sd[0]
            for name, each in designs.items()
        }
        row = _design(case, trial, scans) | _pilot(case, trial) | _figures(case, trial, person)
        row |= {
            "failed_scans_pct": 100 * failing,
            "dropout_per_year": nan if isnan(case.years) else trial.dropout_per_year or leaving,
            "sd_pct": np.sqrt(complete[0]) * unit,
            "effect_pct": effect[0] * unit if trial.slowing_pct else fabs(trial.change_pct or nan),
            "caveats": as_cell(list(_caveats(case, trial, scans))),
        }
        if switch:
            row |= _of_switch(switch, person, trial)
        size = interval(effect / sd)
        if trial.people is None:
            sizes = {"n_per_arm": size} | {f"n_enrol{x}": size / cost for x, cost in costs.items()}
        else:
            row["n_per_arm"] = int(trial.people * trial.kept(case.years) + 1e-9)
            row["n_enrol"] = trial.people
            sizes = {f"detectable_change_pct{x}": size / cost for x, cost in costs.items()}
            sizes["detectable_slowing_pct"] = interval(mean / 100 / sd) / costs[""]
        yield row | {"sizes": sizes}


def _design(case: _Case, trial: Trial, scans: int) -> Columns:
    return {
        "method": case.record.method,
        "structure": case.record.structure,
        "hemisphere": case.record.hemisphere,
        "group": case.record.group,
        "months": " ".join(f"{month:g}" for month in trial.months) or MISSING,
        "scans_per_visit": scans,
        "arms": trial.arms,
        "allocation": trial.ratio,
        "power": trial.power,
        "alpha": trial.alpha,
        "dropout": trial.dropout or 1 - trial.kept(case.years),
        "slowing_pct": trial.slowing_pct or nan,
        "excess_over": trial.excess_over or MISSING,
        "true_change_sd_pct": nan if trial.stated_sd is None else trial.stated_sd,
        "scanner": trial.scanner or MISSING,
    }


def _pilot(case: _Case, trial: Trial) -> Columns:
    record, course = case.record, case.course
    columns: Columns = {
        "n_measured": record.error.people or nan,
        "span": record.error.span or MISSING,
        "days_median": nan,
        "pilot_months": nan,
        "pilot_dropout_pct": nan,
        "covariates": MISSING,
    }
    if course:
        columns["n_measured"] = course.people
        columns["span"] = Span.UNKNOWN if isnan(course.years) else Span.LONG
        columns["days_median"] = DAYS_IN_A_YEAR * (course.years if trial.months else case.years)
        columns["pilot_months"] = course.months if isfinite(course.months) else nan
        columns["pilot_dropout_pct"] = 100 * course.dropout
    if trial.stated_sd is None:
        columns["covariates"] = SEPARATOR.join(record.covariates) or MISSING
    return columns


def _figures(case: _Case, trial: Trial, person: Person) -> Columns:
    # A share scales what was stated as true change. What the pilot measured has it already.
    stated = (trial.change_pct, trial.people, trial.stated_sd, trial.rate_pct_per_year)
    share = case.record.share if stated.count(None) < len(stated) else None
    mean = "rate_pct_per_year" if trial.months else "mean_change_pct"
    spread = "slope_sd_pct" if trial.months else "change_sd_pct"
    return {
        mean: case.rate[0] * case.unit,
        spread: np.sqrt(person.slope) * case.unit if case.variances.split else nan,
        "error_sd_pct": np.sqrt(person.error) if case.variances.split else nan,
        "share_found_pct": 100 * share.value if share else nan,
        "share_source": share.source if share else MISSING,
        "n_share": share.people if share else nan,
    }


def _of_switch(switch: Switch, person: Person, trial: Trial) -> Columns:
    between = np.sqrt(2 * person.error + switch.variance)
    return {
        "switch_share": switch.share,
        "switch_month": switch.month,
        "switch_sd_pct": np.sqrt(switch.variance),
        "shift_within_pct": trial.shift_within_pct,
        "n_bridge": people_for_precision(between, trial.shift_within_pct),
    }


def _caveats(case: _Case, trial: Trial, scans: int) -> Iterator[Reason]:
    yield from case.record.caveats
    if course := case.course:
        if case.record.early:
            yield Reason.CURVED
        yield from (reason for reason in course.caveats if reason in _OF_COURSE)
        if Reason.SINGULAR in course.caveats and trial.stated_sd is None:
            yield Reason.SINGULAR
        if case.years > _MUCH_LONGER * course.years:
            yield Reason.LONGER_THAN_PILOT
    yield from (x for x in case.variances.caveats if scans == 2 or x is not Reason.BEST_CASE)
    if trial.rate_pct_per_year is not None:
        yield Reason.STATED_RATE
    if trial.error_sd_pct is not None:
        yield Reason.STATED_ERROR


def _solved(table: pd.DataFrame, trial: Trial) -> pd.DataFrame:
    sizes, test = table.pop("sizes").tolist(), (trial.arms, trial.power, trial.alpha, trial.ratio)
    columns: Columns = {}
    for name in sizes[0]:
        size = np.array([each[name] for each in sizes]).T
        if trial.people is None:
            value, high, low = people_needed(size, *test)
        else:
            value, high, low = only(size > 0, detectable_effect(trial.people, *test) / size)
        # Figures that were all stated have no interval.
        limits = only(size[1] < size[2], stated_limits(value, np.array([low, high])))
        beside = name.endswith(("_no_switch", "_shift_per_arm"))
        columns |= {name: value} if beside else with_limits(name, value, limits)
    table = table.assign(**columns)
    if trial.ratio != 1:
        table["n_enrol_larger_arm"] = np.ceil(np.round(table["n_enrol"] * trial.ratio, 9))
    return whole_numbers(table)
