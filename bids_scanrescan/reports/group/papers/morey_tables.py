"""Morey's Tables I and II and tests, from the user's data, beside the published ones."""

from dataclasses import replace

import pandas as pd

from bids_scanrescan.reports import wording
from bids_scanrescan.reports.group import page_tables
from bids_scanrescan.reports.group.blocks import Block
from bids_scanrescan.reports.group.page_tables import (
    ICC,
    METHOD,
    NOTE,
    PEOPLE,
    SPAN,
    STRUCTURE,
    WCV,
    Cell,
    Column,
    Table,
    estimate,
    make_table,
    number,
    stored_table,
    text,
    widened,
    within,
)
from bids_scanrescan.reports.group.papers import published
from bids_scanrescan.reports.group.results import Results, distinct, rows
from bids_scanrescan.reports.wording import ALL, Row, absent
from bids_scanrescan.study.methods import split_stream
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.tools import TOOLS

KEYS = ["structure", "hemisphere", "method"]
MOST_COLUMNS = 12
ANALYSES = {
    "rm_anova": "Method × interval × side",
    "volume_class": "Size class",
    "region": "Region",
    "volume_surface": "Volume/surface quartile",
    "caudate_vs_hippocampus": "Caudate against hippocampus",
    "version": "Version against version",
    "stream": "Stream against stream",
    "tool": "Tool against tool",
    "pct_volume_diff_by_method": "Method, on percent difference",
    "dice_by_method": "Method, on Dice",
    "sd_of_z": "SD of z",
}


def morey_tables(results: Results) -> list[Block | None]:
    details = [
        *(STRUCTURE, METHOD, text("comparison", "Comparison"), SPAN, PEOPLE, ICC),
        *(estimate("icc_c1", "ICC(C,1)", 3), estimate("alpha", "Cronbach's alpha", 3), WCV),
        estimate("rc", results.measure.heading("Repeatability coefficient")),
        *(number("pct_volume_diff", "Difference, %"), estimate("bias_pct", "Bias, %"), NOTE),
    ]
    title = "Consistency, alpha, repeatability and bias for each comparison"
    return [
        _volumes(results),
        _iccs(results, "excluded"),
        _iccs(results, "included") if results.has_failures else None,
        stored_table(results, "reliability", details, title, failed="excluded"),
        _tests(results),
    ]


def _with_published(results: Results, ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Their rows follow ours for each structure and side that both have."""
    theirs = theirs.merge(ours[KEYS[:2]].drop_duplicates().astype(str)).sort_values("method")
    theirs = theirs if published.applies(results) else theirs[:0]
    theirs["published"] = theirs.pop("method")
    both = pd.concat([ours, theirs], ignore_index=True)
    # A method of one of their tools is set beside that tool alone, and any other beside both.
    tools = {name: split_stream(name.partition("@")[0])[0] for name in results.methods}
    known = distinct(theirs, "published")
    beside = {x: [m for m, tool in tools.items() if tool == x or tool not in known] for x in known}
    both["beside_methods"] = pd.Series(map(beside.get, both["published"]), dtype=object)
    return results.ordered(both)


def _method_or_paper(row: Row) -> str | Cell:
    if absent(row["published"]):
        return METHOD.cell(row)
    return Cell("", f"Morey: {TOOLS[row['published']].title}")


def _volume(row: Row) -> str | Cell:
    if "n" in row:
        return page_tables.MEAN_AND_SD.cell(row)
    return Cell("", f"{row['mean']:,} ({row['sd']:,})")


def _icc(row: Row) -> str | Cell:
    if "icc" in row:
        return Cell("", wording.number(row["icc"], 3))
    limits = wording.interval(row, "icc_a1", 3)
    return Cell(wording.number(row["icc_a1"], 3), f"n={row['n']:,}", below=limits)


def _first_columns(names: list[str]) -> tuple[list[str], str]:
    """A study of many scans would make the table too wide to read."""
    if len(names) <= MOST_COLUMNS:
        return names, ""
    shown = [*names[: MOST_COLUMNS - 1], names[-1]]
    return shown, f" {len(shown)} of {len(names)} columns are shown."


def _volumes(results: Results) -> Table | None:
    frame = results.table("descriptives", failed="excluded")
    if frame.empty:
        return None
    scans, cut = _first_columns(distinct(frame, "scan"))
    theirs = widened(published.morey_table(1), KEYS, "scan")
    wide = _with_published(results, widened(frame, KEYS, "scan"), theirs)
    cell = Column("", _volume)
    columns = [STRUCTURE, replace(METHOD, cell=_method_or_paper)]
    columns += [within(scan, f"Scan {scan}", cell) for scan in scans]
    caption = results.measure.heading("Mean (SD)")
    caption += ". A scan's number is its visit, and its letter the run." + cut
    if wide["published"].notna().any():
        caption += " Rows in grey are Morey's, whose FreeSurfer brainstem SDs exceed their means."
    title = f"{wording.capital(results.measure.plural)} (Morey's Table I)"
    return make_table(wide, columns, title, caption, source="descriptives", main=True)


def _iccs(results: Results, failed: str) -> Table | None:
    frame = results.table("reliability", failed=failed)
    if frame.empty:
        return None
    first = {row["comparison"]: row for row in rows(frame.drop_duplicates("comparison"))}
    if len(first) == 2 and ALL in first and first[ALL]["k"] == 2:
        del first[ALL]  # the same two scans
    comparisons, cut = _first_columns(list(first))
    # Visits far apart, or all of some other set of scans, are not what Morey compared.
    like_morey = [
        name
        for name, row in first.items()
        if row["span"] not in (Span.LONG, wording.MIXED) and row["scanners"] != "different"
        if name != ALL or (row["k"] == 4 and Span.LONG not in distinct(frame, "span"))
    ]
    theirs = published.morey_table(2)
    theirs = widened(theirs[theirs["comparison"].isin(like_morey)], KEYS, "comparison")
    wide = _with_published(results, widened(frame, KEYS, "comparison"), theirs)
    columns = [STRUCTURE, replace(METHOD, cell=_method_or_paper)]
    for name in comparisons:
        time = _time_between(frame[frame["comparison"] == name])
        header = "All scans" if name == ALL else f"{name}, {time}"
        columns.append(within(name, header, Column("", _icc)))
    caption = "ICC(A,1) and its 95% interval, in the people who have every scan compared." + cut
    if wide["published"].notna().any():
        caption += f" Rows in grey are Morey's: {published.MOREY_DESIGN}."
        if Span.UNKNOWN in distinct(frame, "span"):
            caption += " Compare across visits only if yours were about as close."
    title = "ICC for each comparison (Morey's Table II)"
    if failed == "included":
        title += ", failed segmentations included"
    return make_table(
        wide, columns, title, caption, source="reliability", main=failed == "excluded"
    )


def _time_between(frame: pd.DataFrame) -> str:
    """Of everyone in a column: the people differ from one structure and method to the next."""
    spans = distinct(frame[frame["n"] > 0], "span") or [""]
    days = frame.reindex(columns=["days_median", "days_min", "days_max"])
    ends = days.agg({"days_median": "median", "days_min": "min", "days_max": "max"}).dropna()
    return wording.time_between({**ends, "span": wording.MIXED if spans[1:] else spans[0]})


def _tests(results: Results) -> Table | None:
    def statistic(row: Row) -> str:
        degrees = ",".join(wording.number(row[name], 0) for name in ("df1", "df2"))
        return "" if absent(row["F"]) else f"F({degrees}) = {wording.number(row['F'])}"

    def morey(row: Row) -> str | Cell:
        term = row["term"] if row["analysis"] == "rm_anova" else None
        found = published.MOREY_TESTS.get((row["analysis"], term), "")
        return Cell("", found) if found and published.applies(results) else ""

    columns = [
        page_tables.named("analysis", "Test", ANALYSES),
        Column(
            "Term", lambda row: wording.words(row["term"]).replace("_", " ").replace(":", " × ")
        ),
        *(*page_tables.METHODS, page_tables.optional("estimate", "Estimate", 3)),
        *(Column("Statistic", statistic, numeric=True), page_tables.p_value("p")),
        Column("Morey 2010", morey),
    ]
    caption = (
        "Descriptive only: the units are Fisher-transformed ICCs of the same people, which are not "
        "independent. A paired t test is given as F = t²."
    )
    frame = results.table("reliability_tests", failed="excluded").assign(structure=ALL)
    return make_table(frame, columns, "Morey's tests", caption, source="reliability_tests")
