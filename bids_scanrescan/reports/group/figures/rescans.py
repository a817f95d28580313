"""Scan against rescan: Morey's Figs. 1 and 2."""

from functools import partial

import numpy as np
import pandas as pd

from bids_scanrescan.reports.charts.axes import linear_axis
from bids_scanrescan.reports.charts.crowds import Allowance
from bids_scanrescan.reports.charts.figure import Figure
from bids_scanrescan.reports.charts.marks import GREY, Style, series_style
from bids_scanrescan.reports.charts.panel import Panel
from bids_scanrescan.reports.group.blocks import Block
from bids_scanrescan.reports.group.figures import common
from bids_scanrescan.reports.group.figures.common import floats
from bids_scanrescan.reports.group.results import Results, distinct, parts
from bids_scanrescan.reports.wording import (
    SPAN_TITLES,
    Row,
    method_label,
    number,
    structure_name,
    structure_title,
)
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING, SIDES

STYLES = {side: series_style(index, 0.8) for index, side in enumerate(("L", "R", MISSING))}
IDENTITY = Style(GREY)


def scan_against_rescan(results: Results) -> list[Block]:
    pairs = results.table("scan_pairs")
    spans = [span for span in SPAN_TITLES if span in distinct(pairs, "span")]

    def draw(structure: str, frame: pd.DataFrame, allowance: Allowance) -> list[Figure]:
        by_span = dict(parts(frame, "span"))
        drawn = (span for span in spans if span in by_span)
        return [_figure(results, structure, span, by_span[span], allowance) for span in drawn]

    panels = len(spans) * len(results.methods)
    return common.for_each_structure(results, pairs, panels, draw, opened=2)


def _figure(
    results: Results, structure: str, span: str, frame: pd.DataFrame, allowance: Allowance
) -> Figure:
    comparisons = distinct(frame, "comparison")
    scans = comparisons[0].split("-") if len(comparisons) == 1 else []
    names = [f"Scan {scan}" for scan in scans] or ["Earlier scan", "Later scan"]
    volumes = floats(frame, "first_value", "second_value")
    x, y = (linear_axis(results.measure.heading(name), volumes, most_ticks=4) for name in names)
    size = (
        220 if len(distinct(results.table("summary"), "span")) * len(results.methods) < 4 else 170
    )
    panels, thinned = [], False
    for method, part in parts(frame, "method"):
        panel = Panel(method_label(method), x, y, size, size, method=method)
        panel.line([x.start, x.end], [x.start, x.end], IDENTITY)
        thinned |= common.draw_people(
            results,
            panel,
            part,
            at=(floats(part, "first_value"), floats(part, "second_value")),
            oddness=np.abs(floats(part, "difference_pct")),
            styles=("hemisphere", STYLES),
            label=partial(_label, results.measure),
            allowance=allowance,
        )
        panels.append(panel)
    sides = distinct(frame, "hemisphere")
    legend = {name: STYLES[side] for side, name in SIDES.items() if side in sides}
    caption = "A point for each person and side; the nearer to the line, the better the agreement."
    if span in (Span.UNKNOWN, Span.LONG):
        caption += " These differences include any true change."
    return Figure(
        common.file_name("scan-rescan", structure, span),
        f"{structure_title(structure)}: scan against rescan, {SPAN_TITLES[span]}",
        caption + common.thinning_note(thinned),
        panels,
        legend | common.failure_legend(frame) | {f"equal {results.measure.plural}": IDENTITY},
        columns=4,
    )


def _label(measure: Kind, row: Row) -> str:
    volumes = measure.amount(f"{number(row['first_value'])} then {number(row['second_value'])}")
    return f"{structure_name(row)}, {volumes} ({number(row['difference_pct'], 1)}%)"
