"""Whether the protocol is good enough: the change that it can detect in one person."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist

from bids_scanrescan.reports import wording
from bids_scanrescan.reports.group import page_tables
from bids_scanrescan.reports.group.answers.findings import (
    Findings,
    cautions,
    grouped,
    having,
    largest_cv,
    percent,
    with_interval,
)
from bids_scanrescan.reports.group.answers.rates import RATE
from bids_scanrescan.reports.group.blocks import Answer, Block, present
from bids_scanrescan.reports.group.page_tables import Column, optional, optional_estimate
from bids_scanrescan.reports.group.results import Results
from bids_scanrescan.reports.wording import ALL, Row, absent, listed, number, people, scan_name
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.results.reasons import Reason, reasons_in
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import SIDES

# The hippocampus's yearly loss in percent, from the meta-analysis of Barnes et al. (2009).
AGEING, ALZHEIMERS = 1.4, 4.7
_WHOSE_LOSS = (
    ", even in normal ageing",
    " in Alzheimer's disease, but not in normal ageing",
    ", even in Alzheimer's disease",
)
_GOOD_POWER = 0.8
_MOST_NAMED = 3
_NEARLY_A_YEAR = 300  # days
_NO_ERROR = {
    Reason.TOO_FAR_APART: "The visits are so far apart that true change hides the error.",
    Reason.ONE_DIFFERENCE: "One rescanned person is too little to measure error.",
    Reason.IDENTICAL: "Each person's values are identical, which those of real rescans never are.",
    Reason.NO_RESCANS: "Nobody has two usable scans.",
}
_BASES: dict[str, str] = {
    Span.SHORT: "The error was measured in {who} whose visits were {when}.",
    Span.TREND: "The error was measured in the {who} with three or more visits. It is the scatter "
    "of their scans around their own steady change.",
    Span.SAME_VISIT: "The error was measured in {who} scanned more than once in a visit.",
    Span.UNKNOWN: "The error was measured in {who} with two or more visits.",
}
_SPAN_WARNINGS: dict[str, str] = {
    Span.SAME_VISIT: "The scans compared are from one visit. Scans on different days differ more.",
    Span.UNKNOWN: "The visits have no dates, so this error includes any true change. "
    "Give the time between them with --days-between.",
}


def one_person(found: Findings, method: str) -> list[Answer]:
    own = found.rows("summary", headline=True, method=method)
    if not own:
        return []
    if method in found.poor_icc:
        verdict = f"{wording.opening(wording.method_name(method))} cannot tell people apart."
        return [Answer(verdict, ["A person's rescans differ about as much as two people do."])]
    measured = having(own, "sdc_pct") or having(own, "sdc_value")
    if not measured:
        advice = "To measure it, scan several people twice within a few weeks."
        given = {reason for row in own for reason in reasons_in(row["reason"])}
        why = [text for reason, text in _NO_ERROR.items() if reason in given]
        return [Answer("These data cannot measure the error.", [*why[:1], advice])]
    # Undated visits keep the groups apart, and the noisiest group is the safe one to quote.
    rows = max(grouped(measured, "group").values(), key=largest_cv)
    first, span = max(rows, key=lambda row: row["n"]), rows[0]["span"]
    sizes = _by_side(rows, lambda row: _detectable(found.results.measure, row), "or")
    limit = f"a change above {sizes} is unlikely to be noise."
    details = [
        *found.by(method),
        _BASES[span].format(who=people(first["n"]), when=wording.time_between(first)),
        *_shift(found, method, first),
        *_share(found, method, rows),
    ]
    warnings = [_SPAN_WARNINGS[span]] if span in _SPAN_WARNINGS else []
    warnings += _discordant(found, method, first)
    if judged := _against_a_year(found, method, rows):
        verdict, reasons = judged
        if len({percent(row, "sdc_pct") for row in having(rows, "sdc_pct")}) > 1:
            details.append("The verdict is for the noisier side.")
        return [Answer(verdict, [wording.capital(limit), *reasons], warnings, details)]
    warnings += cautions(rows, [Reason.ACROSS_SCANNERS])
    advice = "The protocol is good enough to follow one person if you expect a larger change."
    return [
        Answer(f"In one person{found.among(first['group'])}, {limit}", [advice], warnings, details)
    ]


def _by_side(rows: Sequence[Row], figure: Callable[[Row], str], word: str = "and") -> str:
    """Such as "2.1% on the left and 1.9% on the right"."""
    if len({figure(row) for row in rows}) == 1:
        return figure(rows[0])
    sides = {side: f" on the {name}" for side, name in SIDES.items()}
    return listed((figure(row) + sides.get(row["hemisphere"], "") for row in rows), word=word)


def _detectable(measure: Kind, row: Row) -> str:
    """Values that reach zero have an error in their own unit, and no percentage."""
    if absent(row["sdc_pct"]):
        return measure.amount(number(row["sdc_value"]))
    return percent(row, "sdc_pct")


def own_rate(found: Findings, method: str) -> Row | None:
    """The fastest clear rate. A shift over a few months is no guide to a year's change."""
    rates = found.rows(found.whole("slopes"), method=method)
    clear = [row for row in rates if wording.excludes_zero(row, RATE)]
    long = [row for row in clear if row["days_median"] > _NEARLY_A_YEAR]
    return max(long, key=lambda row: abs(row[RATE]), default=None)


def has_published_rates(found: Findings) -> bool:
    return found.structure == "hippocampus" and found.results.measure is Kind.VOLUME


def _against_a_year(
    found: Findings, method: str, rows: Sequence[Row]
) -> tuple[str, list[str]] | None:
    """The verdict on the noisier side and its reasons, where a yearly change is known."""
    noisier = max(having(rows, "sdc_pct"), key=lambda row: row["sdc_pct"], default=None)
    if noisier is None or not noisier["sdc_pct"]:
        return None
    limit, reasons = noisier["sdc_pct"], []
    if rate := own_rate(found, method):
        yearly, among = abs(rate[RATE]), found.among(rate["group"])
        shown, typical = "a typical year's change in one person", "That much"
        reasons.append(f"The mean change{among} is {percent({RATE: yearly}, RATE)} a year.")
    elif has_published_rates(found):
        # Published rates are true change, of which the method may find only a part.
        limit = max([limit, *(row["sdc_true_pct"] for row in having(rows, "sdc_true_pct"))])
        if limit > noisier["sdc_pct"]:
            true = percent({"true": limit}, "true")
            reasons.append(f"The method misses part of a loss, so a true loss must exceed {true}.")
        yearly = AGEING if limit < AGEING else ALZHEIMERS
        shown = f"one person's yearly loss{_WHOSE_LOSS[bisect_right((AGEING, ALZHEIMERS), limit)]}"
        typical = f"A loss of {yearly}%"
        reasons.append(
            f"The hippocampus shrinks by about {AGEING}% a year in normal ageing, and by "
            f"{ALZHEIMERS}% in Alzheimer's disease (Barnes et al., 2009)."
        )
    else:
        return None
    is_enough, power = limit < yearly, NormalDist().cdf(1.96 * (yearly / limit - 1))
    other_end = limit / noisier["sdc_pct"] * noisier["sdc_pct_high" if is_enough else "sdc_pct_low"]
    if not absent(other_end) and (other_end < yearly) != is_enough:
        close = percent({RATE: yearly}, RATE)
        reasons.append(
            f"The detectable change's 95% interval includes {close}, so this verdict is uncertain."
        )
    grade = "good" if power >= _GOOD_POWER else "only just good" if is_enough else "not good"
    if is_enough and power < _GOOD_POWER:
        reasons.append(f"{typical} would be detected in about {10 * power:.0f} of 10 people.")
    verdict = f"the protocol is {grade} enough to detect {shown}."
    if Reason.ACROSS_SCANNERS in reasons_in(noisier["reason"]):
        is_out = found.rows("shifts", method=method, span=noisier["span"], taken_out=True)
        change = "a change" if is_out else "an uncorrected change"
        verdict = f"with {change} of {found.results.scanner_noun}, {verdict}"
    elif noisier["span"] == Span.SAME_VISIT and is_enough:
        verdict = f"at best, {verdict}"
    elif noisier["span"] == Span.UNKNOWN and not is_enough:
        verdict = f"if the visits were close in time, {verdict}"
    return wording.capital(verdict), reasons


def _shift(found: Findings, method: str, headline: Row) -> Iterator[str]:
    shifts = found.rows("shifts", method=method, span=headline["span"])
    shown = [row for row in shifts if wording.excludes_zero(row, "shift_pct")]
    if shown:
        row = max(shown, key=lambda row: abs(row["shift_pct"]))
        size = with_interval(percent(row, "shift_pct"), row, "shift_pct")
        among = found.among(row["group"])
        yield f"Between visits{among}, {found.subject(row)} changed on average by {size}."
        yield f"That mean shift {'is taken out of the' if row['taken_out'] else 'counts as'} error."


def _share(found: Findings, method: str, rows: Sequence[Row]) -> Iterator[str]:
    known = having(rows, "share_found_pct")
    if not known:
        return
    shares = _by_side(known, lambda row: f"{number(row['share_found_pct'], 0)}%")
    (source, *_) = having(found.rows("shares", method=method), "share_found_pct")
    whose = "this study" if source["share_source"] == "study" else "another study"
    yield f"A loss was simulated in {people(source['n'])} of {whose}. The method found {shares}."


def _discordant(found: Findings, method: str, headline: Row) -> Iterator[str]:
    group = headline["group"]
    odd = [row for row in found.rows("discordant", method=method) if group in (ALL, row["group"])]
    names = dict.fromkeys(
        f"{x['participant_id']} {scan_name(x['session_id'], x['run'])}" for x in odd
    )
    if not names:
        return
    scans, them = ("scans are", "them") if len(names) > 1 else ("scan is", "it")
    which = listed(names, _MOST_NAMED)
    yield f"{len(names):,} {scans} far from the same person's other scans: {which}."
    rest = found.rows("summary_without_discordant", method=method, group=group)
    if rest := [row for row in having(rest, "sdc_pct") if row["hemisphere"] != "both"]:
        sizes = _by_side(rest, lambda row: percent(row, "sdc_pct"))
        yield f"Without {them}, the detectable change would be {sizes}."


def error_columns(results: Results) -> list[Column]:
    return [
        optional_estimate("sdc_pct", "Detectable change, %"),
        optional_estimate("sdc_value", results.measure.heading("Detectable change")),
        optional_estimate("wcv_pct", "Error of one scan (CV), %"),
        optional_estimate("icc_a1", "ICC", 3),
        Column("ICC in words", lambda row: "" if absent(row["icc_a1"]) else wording.grade(row)),
        optional("share_found_pct", "True loss found, %", 0),
        optional_estimate("sdc_true_pct", "Detectable true change, %"),
        page_tables.PEOPLE,
    ]


def error_table(found: Findings) -> list[Block]:
    names = (page_tables.METHOD, page_tables.SIDE, page_tables.GROUP)
    columns = [*names, *error_columns(found.results)]
    rows = having(found.headline, "wsd")
    return present(found.table(rows, columns, "Error, with 95% intervals", "summary"))
