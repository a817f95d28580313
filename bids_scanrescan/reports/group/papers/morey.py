"""Reliability of volumes: Morey's figures and tables."""

import numpy as np

from bids_scanrescan.reports.charts.axes import linear_axis
from bids_scanrescan.reports.charts.marks import GREY, Style
from bids_scanrescan.reports.group import page_tables
from bids_scanrescan.reports.group.blocks import Block, Section, Text, under
from bids_scanrescan.reports.group.figures import close_ups
from bids_scanrescan.reports.group.figures.common import file_name, floats
from bids_scanrescan.reports.group.figures.forest_plots import Quantity, error_axis, rows_figure
from bids_scanrescan.reports.group.figures.rescans import scan_against_rescan
from bids_scanrescan.reports.group.figures.size_curves import sample_size_curves
from bids_scanrescan.reports.group.page_tables import (
    GROUP,
    ICC,
    METHOD,
    METHODS,
    NOTE,
    P_VALUES,
    PEOPLE,
    SPAN,
    STRUCTURE,
    WCV,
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
from bids_scanrescan.reports.group.papers.morey_tables import morey_tables
from bids_scanrescan.reports.group.results import Results, distinct, parts, where
from bids_scanrescan.reports.wording import ALL, SPAN_TITLES, capital, group_name, scan_name
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.tools import TOOLS

PUBLISHED_MARKS = {"freesurfer": Style(GREY, "bar"), "first": Style(GREY, "cross")}
MOREY = (
    "Morey et al. (2010) asked how repeatable FreeSurfer and FSL FIRST are. They scanned 23 "
    "people four times: twice an hour apart, and twice more a week later."
)
INTERVALS = {"within": "Runs of one visit", "between": "Different visits"}


def morey(results: Results) -> Section:
    measure = results.measure
    overlap = " and overlap" if measure is Kind.VOLUME else ""
    blocks = [
        *_forest(results),
        *under(
            "Scan against rescan",
            "Point at a dot to see whose it is, and click it for their page if they have one. "
            "Morey's Figs. 1 and 2.",
            *scan_against_rescan(results),
        ),
        *under(f"{capital(measure.noun)} difference{overlap}", "", *_by_interval(results)),
        *under("The largest discrepancies", "Morey's Fig. 5.", *_discrepancies(results)),
        *under(
            "Sample size against effect size",
            "Morey's Fig. 6, from the ICC of all scans. That ICC includes any true change between "
            "your visits. To plan a trial, use the main report.",
            *sample_size_curves(results),
            _sample_sizes(results),
        ),
        *under("Tables", "", *morey_tables(results), *_details(results)),
    ]
    title = f"Morey 2010: reliability of {measure.plural}"
    return Section("reliability", "Morey 2010", title, blocks)


def _forest(results: Results) -> list[Block]:
    blocks = []
    for group, frame in parts(results.headline, "group"):
        span = str(frame["span"].iloc[0])
        comparison = published.applies(results) and published.COMPARISON_OF_SPAN.get(span)
        ours = set(zip(frame["structure"], frame["hemisphere"], strict=True))
        marks = {}
        for tool, mark in PUBLISHED_MARKS.items() if comparison else ():
            iccs = published.morey_iccs(tool, str(comparison))
            if shared := {key: icc for key, icc in iccs.items() if key in ours}:
                marks[f"{TOOLS[tool].title} in Morey 2010"] = (mark, shared)
        theirs = [icc for _, shared in marks.values() for icc in shared.values()]
        # An interval from a few people can run far below zero; it is cut and ends in an arrow.
        lows = np.maximum(floats(frame, "icc_a1_low"), 0)
        icc = linear_axis("ICC(A,1)", floats(frame, "icc_a1"), lows, theirs, [1])
        cv = error_axis("Within-person CV, %", frame, "wcv_pct")
        caption = "With 95% intervals. An ICC grows with the variety of the people, so read the "
        caption += "within-person CV beside it."
        if marks:
            caption += f" Grey marks are Morey's {comparison} ICCs, in other people and scanners."
        among = [group] if group != ALL and results.design["n_groups"] else []
        blocks += rows_figure(
            results,
            file_name("icc-forest", *among),
            ", ".join(
                [f"Reliability over {SPAN_TITLES.get(span, 'rescans')}", *map(group_name, among)]
            ),
            caption,
            [
                Quantity("Agreement (higher is better)", frame, "icc_a1", icc, published=marks),
                Quantity("Error (lower is better)", frame, "wcv_pct", cv),
            ],
        )
    return blocks


def _by_interval(results: Results) -> list[Block]:
    frame = results.table("by_interval", failed="excluded")
    if frame.empty:
        return []
    between = results.table("reliability", interval="between")
    caveat = ""
    if set(distinct(between, "span")) - {Span.SHORT}:
        caveat = " Differences between visits include any true change."

    def figure(name: str, column: str, title: str, end: float, caption: str) -> list[Block]:
        if column not in frame:
            return []
        limits = np.clip(floats(frame, f"{column}_low", f"{column}_high"), 0, 100)
        axis = linear_axis(f"{title}, %", floats(frame, column), limits, [end])
        measures = [
            Quantity(label, where(frame, interval=interval), column, axis)
            for interval, label in INTERVALS.items()
        ]
        heading = f"{title} by structure, method and interval"
        return rows_figure(
            results, name, heading, f"{caption} Bars are 95% intervals.{caveat}", measures
        )

    measure = results.measure
    difference = f"The mean absolute difference of two {measure.plural} over their mean, as in "
    difference += "Morey's Fig. 3." + f" {published.MOREY_VOLUME_DIFFERENCE}" * published.applies(
        results
    )
    title = f"{capital(measure.noun)} difference"
    dice = "The mean overlap of two scans' labels after rigid alignment, as in Morey's Fig. 4."
    return [
        *figure("volume-difference", "pct_volume_diff", title, 0, difference),
        *figure("dice", "dice_pct", "Dice overlap", 100, dice),
    ]


def _discrepancies(results: Results) -> list[Block | None]:
    worst = close_ups.largest_first(results.table("discrepancies"))
    if worst.empty:
        return []
    pictures: list[Block | None] = [*close_ups.worst_discrepancies(results)]
    if not any(pictures):
        pictures = [Text("The overlay needs the scans and their label images.", "muted")]
    columns = [
        *(page_tables.person(results), STRUCTURE, METHOD),
        Column("Earlier scan", lambda row: scan_name(row["session_id_a"], row["run_a"])),
        Column("Later scan", lambda row: scan_name(row["session_id_b"], row["run_b"])),
        *(number("difference_pct", "Difference, %", 1), text("qc", "QC")),
    ]
    title = "The largest difference for each structure and method"
    scans = SPAN_TITLES[results.design["headline_span"]]
    caption = f"Each is the largest difference among {scans}{close_ups.ranked_by(results)}."
    return [*pictures, make_table(worst, columns, title, caption, source="discrepancies")]


def _sample_sizes(results: Results) -> Table | None:
    frame = results.table("sample_size", failed="excluded")
    if frame.empty:
        return None
    wide = results.ordered(widened(frame, ["structure", "hemisphere", "method"], "es"))
    effects = distinct(frame, "es")
    columns = [STRUCTURE, METHOD, within(effects[0], "ICC", number("rho", "", 3))]
    columns += [within(effect, f"{float(effect):g}", estimate("n", "", 0)) for effect in effects]
    title = "People needed at each effect size"
    caption = "With 95% intervals, from that of the ICC."
    return make_table(wide, columns, title, caption, source="sample_size")


def _details(results: Results) -> list[Block | None]:
    comparison = text("comparison", "Comparison")
    by_group = [STRUCTURE, METHOD, GROUP, comparison, SPAN, PEOPLE, ICC, WCV]
    influence = [
        *(STRUCTURE, METHOD, comparison, page_tables.person(results)),
        *(number("icc_a1", "ICC", 3), number("icc_a1_without", "ICC without them", 3)),
        *(number("wcv_pct", "CV, %"), number("wcv_pct_without", "CV without them, %")),
    ]
    multivariate = [
        *(METHOD, GROUP, SPAN, PEOPLE, page_tables.count("n_structures", "Structures")),
        *(estimate("i2c2", "I2C2", 3), page_tables.p_value("i2c2_p", "p of I2C2")),
        estimate("discriminability", "Discriminability", 3),
        *(page_tables.p_value("discriminability_p", "p of discriminability"), NOTE),
    ]
    surface = [
        *(STRUCTURE, METHOD, number("value", "Volume, mm³")),
        *(number("surface_mm2", "Surface, mm²"), number("volume_over_surface_mm", "Ratio, mm")),
        *(page_tables.count("quartile", "Quartile"), number("icc_a1", "ICC(A,1)", 3)),
    ]
    overlap = [
        *(STRUCTURE, METHOD, comparison, PEOPLE),
        *(number("dice_pct", "Dice, %"), number("dice_sd", "SD")),
    ]
    iccs = [
        *(STRUCTURE, *METHODS, comparison, PEOPLE),
        *(number("icc_a", "ICC of A", 3), number("icc_b", "ICC of B", 3)),
        *(estimate("z_difference", "Difference in z"), *P_VALUES),
    ]
    without_failures = (
        ("overlap", overlap, "Dice overlap for each comparison"),
        ("reliability_by_group", by_group, "Reliability in each group"),
        ("icc_comparisons", iccs, "Differences in ICC"),
        ("influence", influence, "The person who moves each ICC most"),
        ("multivariate", multivariate, "All structures at once: I2C2 and discriminability"),
        ("volume_surface", surface, "Volume over surface area"),
    )
    return [stored_table(results, *each, failed="excluded") for each in without_failures]
