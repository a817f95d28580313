"""The time of each scan, where a visit's label gives it or a baseline goes without saying."""

import re
from collections.abc import Iterable

import pandas as pd

from bids_scanrescan.derivatives.timing import ELAPSED
from bids_scanrescan.existing.reading import ReadingOptions, filled
from bids_scanrescan.io.dates import parse_dates
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.ids import unprefixed
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import DAYS_PER, elapsed_days, order_labels

ASK_DATE_ORDER = (
    "Add --date-order dmy, --date-order mdy or --date-order ymd, or write the dates as YYYY-MM-DD."
)
INTERVAL_WORDS = frozenset({"interval", "between", "gap"})
_ISO = re.compile(r"(?:19|20)\d\d(-?)(?:0[1-9]|1[0-2])\1[0-3]\d(?:T?[\d:]{4,8})?")
_OTHER_DATE = re.compile(
    r"(?:\d{1,4}([./-])\d\d?\1\d{1,4}|\d\d?\W{0,2}[a-z]{3,9}\W{0,2}\d{2,4}"
    r"|[a-z]{3,9}\W{1,2}\d\d?\W{1,2}\d{4})(?:[ T]\d\d?:.*)?",
    re.IGNORECASE,
)


def dated_visits(
    visits: Iterable[str], about: str, options: ReadingOptions
) -> tuple[dict[str, str], dict[str, str]]:
    """If the labels are all dates: each one's date, and its label with the year first."""
    texts = {visit: unprefixed(visit) for visit in visits if visit != MISSING}
    if not all(_ISO.fullmatch(text) or _is_other_date(text) for text in texts.values()):
        return {}, {}
    found = parse_dates(texts.values(), f"{about}, the visits", options.date_order, ASK_DATE_ORDER)
    dates = {visit: found[text] for visit, text in texts.items()}
    return dates, {
        visit: visit if _ISO.fullmatch(text) else visit.replace(text, dates[visit])
        for visit, text in texts.items()
    }


def _is_other_date(text: str) -> bool:
    """Neither `1.2.1` nor `1visit12` is one."""
    match = _OTHER_DATE.fullmatch(text)
    if match and not match[1]:
        return bool(re.search("(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", text))
    return bool(match and re.search(r"^\d{4}|\D\d{2,4}(?!\S)", text))


def complete_times(scans: pd.DataFrame, options: ReadingOptions) -> list[str]:
    """Fill in `ELAPSED` where it follows from the visits, and return notes."""
    visits = order_labels(scans["session_id"].unique())
    days = {visit: elapsed_days(visit) for visit in visits}
    unclear = [visit for visit in visits if days[visit] is None]
    if options.time_from_visits:
        if unclear or not any(days.values()):
            cause = f"the visits {some(unclear or visits)} state no time from baseline"
            remedy = "Label them like baseline, m06 or 2years, with --rename-visits."
            raise UserError("--time-from-visits", cause, remedy)
        scans[ELAPSED] = filled(scans[ELAPSED], scans["session_id"].map(days).astype("str"))
        return ["Times from baseline were taken from the visits' labels."]
    if options.measure is Kind.CHANGE:  # no row is of the baseline
        return []
    if notes := _from_intervals(scans, visits, options):
        return notes
    timed = scans[ELAPSED] != MISSING
    first = scans["session_id"] == visits[0]
    if timed.any() and not timed[first].any() and (scans[ELAPSED][timed].astype(float) > 0).all():
        scans.loc[first, ELAPSED] = "0.0"
        notes.append(f"{visits[0]} has no time, and was read as the baseline.")
    elif (
        not (timed.any() or unclear) and any(days.values()) and (scans["acq_time"] == MISSING).all()
    ):
        notes.append(
            "The visits' labels look like times. Add --time-from-visits to use them as such."
        )
    return notes


def _from_intervals(scans: pd.DataFrame, visits: list[str], options: ReadingOptions) -> list[str]:
    """One time for each person, which stands at their first visit too, is their interval."""
    days, people = scans[ELAPSED].replace(MISSING, None).astype(float), scans["participant_id"]
    if days.isna().all():
        return []
    rank = scans["session_id"].map({visit: place for place, visit in enumerate(visits)})
    count = rank.groupby(people).transform("nunique")
    first = rank == rank.groupby(people).transform("min")
    once = (days.groupby(people).nunique() <= 1).all()
    if not (once and (days[(count > 1) & (rank == 0)] > 0).any()):
        return []
    if count.max() > 2:
        if options.columns.keys() & DAYS_PER.keys():
            cause = "it names one time for each person, but people have three or more visits"
            raise UserError("--columns", cause, "Give each visit its time, or use --days-between.")
        scans[ELAPSED] = MISSING
        return ["Each person's one time was not used, because people have three or more visits."]
    own = days.groupby(people).transform("max")
    scans[ELAPSED] = own.mask(first & own.notna(), 0).astype("str").fillna(MISSING)
    return ["Each person's one time was read as the interval between their two visits."]
