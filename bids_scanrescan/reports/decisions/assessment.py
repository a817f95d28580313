"""The answer of `scanrescan assess` in words: a block for each person, and notes."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import pandas as pd

from bids_scanrescan.reports.wording import (
    Row,
    absent,
    duration,
    estimate,
    people,
    structure_name,
)
from bids_scanrescan.study.errors import some
from bids_scanrescan.study.results.assessed import Assessed
from bids_scanrescan.study.results.reasons import in_words
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING

_BY_CHANCE = "Even if nothing changed, 1 result in 20 would exceed it."
_ERRORS = {
    Span.SHORT: f"The error comes from rescans of {{}}. {_BY_CHANCE}",
    Span.TREND: f"The error is the scatter of {{}} around their own trends. {_BY_CHANCE}",
    Span.SAME_VISIT: (
        "The error comes from scans of {} made on one day, so it leaves out day-to-day variation. "
        "Many changes between days may exceed it by chance. These data cannot say how many."
    ),
    Span.UNKNOWN: (
        "The error comes from undated visits of {}, so it includes any true change and may be too "
        "large. --days-between dates the reference's visits."
    ),
}


def assessment_notes(found: Assessed) -> Iterator[str]:
    yield from found.reading_notes
    yield from _left_out(found)
    yield from _on_scans(found)
    judged = found.table[found.table["exceeds_error"].notna()]
    for (span, group), own in judged.groupby(["span", "group"], sort=False):
        source = f"the reference's {people(own['n_reference'].max())}"
        if span == Span.UNKNOWN and group != MISSING:
            source += f" in group {group}"
        yield _ERRORS[Span(str(span))].format(source)
    if "control_rate_pct_per_year" in found.table:
        yield (
            f"Controls are the reference's group {found.control_group}. Their range holds 95% of "
            "controls who are scanned at the same times."
        )
        if found.table["days"].isna().any():
            yield "Undated visits give no rate. --days-between dates them."
    elif found.control_group != MISSING:
        yield f"The reference has no yearly rate for its group {found.control_group}."
    yield "This is for research, not diagnosis."


def _left_out(found: Assessed) -> Iterator[str]:
    if found.refused:
        known = some(found.known_methods)
        yield f"Not assessed: {some(found.refused)}, since the reference has only {known}."
    if found.taken_for:
        yield "The input names no method, so it is assumed to be measured as the reference was."
    if found.lacking:
        yield f"Not assessed, since the reference lacks them: {some(found.lacking, 5)}."
    if alone := found.seen_once:
        yield f"Not assessed, without two usable visits ({len(alone):,}): {some(alone)}."
    if found.contradictions:
        cases = (
            f"{person} ({b} is dated before {a})" for person, (a, b) in found.contradictions.items()
        )
        yield (
            f"Not assessed, since the dates contradict the visits' labels: {some(cases)}. "
            "Correct the dates. If they are right, state that order with --session-order."
        )


def _on_scans(found: Assessed) -> Iterator[str]:
    table = found.table
    if len(moved := table.loc[table["scanner_a"] != table["scanner_b"], "participant_id"]):
        yield f"The scanner or protocol differs between the visits of {some(moved)}."
    used = {*table["scanner_a"], *table["scanner_b"]} - {MISSING}
    if found.known_scanners and (others := sorted(used - found.known_scanners)):
        yield (
            f"The reference's scanners ({some(sorted(found.known_scanners), 3)}) differ from these "
            f"({some(others, 3)}), whose error may be another."
        )
    if found.failed:
        yield f"Failed {found.kind.plural} ({found.failed:,}) were not used."
    if found.runs_averaged:
        yield "Runs of one visit were averaged. The error is still that of a single scan."


def assessment_text(table: pd.DataFrame) -> str:
    """A block for each person and method."""
    blocks = groupby(table.to_dict("records"), itemgetter("participant_id", "method"))
    return "\n\n".join("\n".join(_block(list(own))) for _, own in blocks)


def _block(rows: list[Row]) -> Iterator[str]:
    visits = [_visits(row) for row in rows]
    usual = max(set(visits), key=lambda each: (bool(each), visits.count(each), each))
    yield ", ".join(filter(None, [rows[0]["participant_id"], usual, f"method {rows[0]['method']}"]))
    columns = {
        "structure": [structure_name(row) for row in rows],
        "change % (95% interval)": [_percent(row, "change_pct") for row in rows],
        "exceeds error": [_flag(row["exceeds_error"]) for row in rows],
        "rate, % a year": [_percent(row, "rate_pct_per_year") for row in rows],
        "controls (95% range)": [_percent(row, "control_rate_pct_per_year") for row in rows],
        "outside controls": [_flag(row.get("outside_controls")) for row in rows],
        "note": [
            "; ".join(filter(None, ["" if own == usual else own, *in_words(row["reason"])]))
            for row, own in zip(rows, visits, strict=True)
        ],
    }
    shown = [[header, *cells] for header, cells in columns.items() if any(cells)]
    widths = [max(map(len, column)) for column in shown]
    for line in zip(*shown, strict=True):
        yield f"  {'  '.join(map(str.ljust, line, widths))}".rstrip()


def _visits(row: Row) -> str:
    if absent(row["change_pct"]):
        return ""
    text = f"{row['session_id_a']} to {row['session_id_b']}"
    if not absent(row["days"]) and row["days"]:
        text += f" ({duration(row['days'])})"
    if row["n_visits"] > 2:
        text += f", {row['n_visits']} visits"
    if row["scanner_a"] != row["scanner_b"]:
        text += f", {row['scanner_a']} to {row['scanner_b']}"
    return text


def _percent(row: Row, name: str) -> str:
    return "" if absent(row.get(name)) else estimate(row, name, 1)


def _flag(value: bool | None) -> str:
    if absent(value):
        return ""
    return "yes" if value else "no"
