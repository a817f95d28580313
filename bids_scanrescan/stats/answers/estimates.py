"""The records of estimates, from the tables in which an analysis stores them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import hypot, inf, isnan, nan, sqrt
from typing import Any

import pandas as pd

from bids_scanrescan.stats.methods.shares import Shares
from bids_scanrescan.stats.sample.cube import ALL
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.results.estimates import Course, Error, Estimates, Scanner, Sd
from bids_scanrescan.study.results.reasons import SEPARATOR, Reason, reasons_in
from bids_scanrescan.study.spans import DAYS_IN_A_YEAR, Span
from bids_scanrescan.study.structures import MISSING

Row = dict[Any, Any]
Measure = tuple[str, str, str]
_SOURCES = (
    *("summary", "summary_by_scanner", "slopes", "slopes_early"),
    *("change_spread", "scanner_effects"),
)
TABLES = ("design", "shares", "sensitivity", *_SOURCES, *(f"{x}_both_sides" for x in _SOURCES))
_OF_ERROR = (Reason.POOR_ICC, Reason.DISCORDANT, Reason.ACROSS_SCANNERS)


def estimates_of(
    tables: Mapping[str, pd.DataFrame], structure: str | None = None, loss_pct: float | None = None
) -> list[Estimates]:
    """The estimates on which every answer rests.

    Args:
        tables: Those of `analyse`.
        structure: Only this one. By default each.
        loss_pct: The size of loss whose share is wanted, where several were measured.

    Returns:
        A record for each method, structure, side and group.

    Example:
        estimates_of(analyse(volumes).tables, "hippocampus")[0].error.scan.value
    """
    design = tables["design"].iloc[0].to_dict() if "design" in tables else {}
    retest_days = design.get("retest_days", AnalysisOptions.retest_days)
    months = tuple(map(float, _listed(design.get("months"), " ")))
    summary, crossed, slopes, early, spreads, scanners = (
        _by_measure(tables, name, structure) for name in _SOURCES
    )
    adjusted = [Reason.HEAD_SIZE] if design.get("head_size_adjustment", MISSING) != MISSING else []
    shares, records = Shares.stored(tables), []
    for measure in dict.fromkeys([*summary, *slopes]):
        courses = dict(_courses(slopes[measure], spreads[measure], retest_days))
        errors = summary[measure]
        apart = [row["group"] for row in errors if row["span"] == Span.UNKNOWN and row["headline"]]
        different = [row for row in crossed[measure] if row["scanners"] == "different"]
        for group in dict.fromkeys([*courses, *apart]) or [ALL]:
            own = [row for row in errors if row["group"] in (group, ALL)]
            course = courses.get(group, Reason.NOT_FOLLOWED)
            said = [x for x in reasons_in(own[0]["reason"] if own else "") if x in _OF_ERROR]
            records.append(
                Estimates(
                    *measure,
                    group=group,
                    error=_error(own),
                    course=course if isinstance(course, Course) else None,
                    early=tuple(_course(row) for row in early[measure] if row["group"] == group),
                    no_course=None if isinstance(course, Course) else course,
                    months=months,
                    share=shares.found(*measure, loss_pct),
                    scanners=tuple(map(_scanner, scanners[measure])),
                    between_scanners=_error([x for x in different if x["group"] in (group, ALL)]),
                    switch_sd=next((row["switch_sd_pct"] for row in scanners[measure]), nan),
                    covariates=_listed(design.get("covariates"), SEPARATOR),
                    caveats=(*said, *adjusted),
                )
            )
    return records


def _listed(cell: object, separator: str) -> tuple[str, ...]:
    return tuple(cell.split(separator)) if isinstance(cell, str) and cell != MISSING else ()


def _by_measure(
    tables: Mapping[str, pd.DataFrame], name: str, structure: str | None
) -> dict[Measure, list[Row]]:
    rows = defaultdict(list)
    for table in (tables[each] for each in (name, f"{name}_both_sides") if each in tables):
        chosen = table[(table["structure"] == structure) | (structure is None)]
        counts = dict.fromkeys(chosen.select_dtypes("Int64"), float)
        for row in chosen.astype(counts).to_dict("records"):
            rows[row["method"], row["structure"], row["hemisphere"]].append(row)
    return rows


def _error(rows: list[Row]) -> Error:
    """The rows of a summary stand in the order of their spans, with the headline first."""
    close = [row for row in rows if row["span"] != Span.LONG and not isnan(row["wcv_pct"])]
    if not close:
        said = reasons_in(rows[0]["reason"]) if rows else ()
        causes = (Reason.TOO_FAR_APART, Reason.ONE_DIFFERENCE)
        return Error(Sd(reason=next((x for x in causes if x in said), Reason.NO_RESCANS)))
    row = close[0]
    of_one_visit = (x for x in close if x["span"] == Span.SAME_VISIT)
    runs = [Sd(min(x["wcv_pct"], row["wcv_pct"]), x["df"]) for x in of_one_visit]
    return Error(
        scan=Sd(row["wcv_pct"], row["df"]),
        gaussian_df=row["df_gaussian"],
        span=Span(row["span"]),
        people=int(row["n"]),
        run=runs[0] if runs else Error.run,
        failing=row["n_failed"] / (row["n_scans"] + row["n_failed"]),
    )


def _scanner(row: Row) -> Scanner:
    reason = Reason.NO_OWN_ERROR if isnan(row["error_sd_pct"]) else None
    return Scanner(row["scanner"], int(row["n"]), Sd(row["error_sd_pct"], row["error_df"], reason))


def _courses(
    slopes: list[Row], spreads: list[Row], retest_days: float
) -> Iterator[tuple[str, Course | Reason]]:
    """Each group's course, or why it has none. Where there is no model, two visits give one."""
    followed = [row for row in slopes if row["n_followed"] > 0]
    for row in followed:
        if isnan(row["measured_slope_sd_pct"]):
            yield row["group"], next(iter(reasons_in(row["reason"])), Reason.FEW_FOLLOWED)
        else:
            is_brief = row["days_median"] <= retest_days  # over weeks, a rate is all error
            yield row["group"], Reason.TOO_BRIEF if is_brief else _course(row)
    groups = {row["group"] for row in followed}
    for row in sorted(spreads, key=lambda row: row["span"] != Span.LONG):
        if row["span"] in (Span.LONG, Span.UNKNOWN) and row["n"] > 1 and row["group"] not in groups:
            groups.add(row["group"])
            yield row["group"], _of_two_visits(row)


def _course(row: Row) -> Course:
    split, repeated = not isnan(row["slope_sd_pct"]), row["runs_per_visit"] > 1
    visit = 0 if isnan(row["visit_sd_pct"]) else row["visit_sd_pct"]
    scan = Sd(hypot(visit, row["residual_sd_pct"]), row["residual_df"])
    run = Sd(row["residual_sd_pct"], row["run_df"])
    said = reasons_in(row["reason"])
    unsure = Reason.SINGULAR if Reason.SINGULAR in said else None
    return Course(
        people=int(row["n_followed"]),
        years=row["days_median"] / DAYS_IN_A_YEAR,
        rate=row["rate_pct_per_year"],
        rate_se=row["rate_se"],
        rate_df=row["rate_df"],
        measured_sd=Sd(row["measured_slope_sd_pct"], row["rate_df"]),
        leverage=row["slope_leverage"],
        true_sd=Sd(row["slope_sd_pct"], row["rate_df"], unsure) if split else Course.true_sd,
        scan=scan if split else Course.scan,
        run=run if repeated else Course.run,
        runs_per_visit=row["runs_per_visit"],
        intercept_sd=row["intercept_sd_pct"],
        covariance=0 if isnan(row["intercept_slope_cov"]) else row["intercept_slope_cov"],
        failing=row["failed_scans_pct"] / 100,
        dropout=0 if isnan(row["dropout_pct"]) else row["dropout_pct"] / 100,
        months=row.get("to_month", inf),
        caveats=said,
    )


def _of_two_visits(row: Row) -> Course:
    years = row["days_mean"] / DAYS_IN_A_YEAR
    years = years if row["span"] == Span.LONG else nan
    time, n = 1 if isnan(years) else years, int(row["n"])
    return Course(
        people=n,
        years=years,
        rate=row["mean_pct"] / time,
        rate_se=row["sd_pct"] / sqrt(n) / time,
        rate_df=n - 1,
        measured_sd=Sd(row["sd_pct"] / time, n - 1),
        leverage=2 / time**2,
        run=Sd(row["sem_pct"] / sqrt(2), row["sem_df"]) if row["sem_df"] else Course.run,
        runs_per_visit=row["pairs"],
        failing=1 - sqrt(1 - row["failed_changes_pct"] / 100),
        caveats=(Reason.TWO_VISITS, Reason.UNDATED) if isnan(years) else (Reason.TWO_VISITS,),
    )
