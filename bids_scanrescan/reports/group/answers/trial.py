"""How many people a trial needs: from the change that was followed here, or else from rescans."""

from dataclasses import replace

import pandas as pd

from bids_scanrescan.reports import wording
from bids_scanrescan.reports.charts.axes import count_axis, linear_axis
from bids_scanrescan.reports.charts.figure import Figure
from bids_scanrescan.reports.charts.marks import series_style
from bids_scanrescan.reports.charts.panel import Panel
from bids_scanrescan.reports.decisions.grant import grant_paragraph, trial_aim
from bids_scanrescan.reports.group.answers.findings import Findings, grouped, having
from bids_scanrescan.reports.group.blocks import Answer, Block, Heading, Quotation, present
from bids_scanrescan.reports.group.figures.common import file_name, floats
from bids_scanrescan.reports.group.page_tables import (
    GROUP,
    METHOD,
    count,
    estimate,
    optional,
)
from bids_scanrescan.reports.wording import Row, absent, group_name, listed, people
from bids_scanrescan.study.results.reasons import Reason, reasons_in
from bids_scanrescan.study.spans import Span

SPREAD = "true_change_sd_pct"
_CAUTIONS = {
    Reason.SINGULAR: "a singular fit",
    Reason.CURVED: "curved change",
    Reason.DISCORDANT: "discordant scans",
    Reason.HEAVY_DROPOUT: "heavy dropout",
    Reason.LEAVERS_DIFFER: "leavers who differed from the rest",
    Reason.ACROSS_SCANNERS: "a change of scanner",
    Reason.LONGER_THAN_PILOT: "a much shorter follow-up",
    Reason.TWO_VISITS: "only two visits",
    Reason.UNDATED: "undated visits",
    Reason.UNDATED_RESCANS: "undated visits",
    Reason.SAME_VISIT: "only rescans from the same visit",
}
_WIDEST_LINEAR = 10  # the most people over the fewest


def _source(found: Findings) -> str:
    """One calculation is shown. It is the follow-up's, if that measured a clear change in most."""
    trials = found.rows("trial_size")
    if not found.rows("trial_scenarios"):
        return "trial_size"
    # Undated visits cannot be both the rescan and the follow-up.
    if not having(trials, "n_enrol_high") or found.headline[0]["span"] == Span.UNKNOWN:
        return "trial_scenarios"
    followed = sum({row["group"]: row["n_measured"] for row in trials}.values())
    is_most = 2 * followed >= max(row["n"] for row in found.headline)
    return "trial_size" if is_most else "trial_scenarios"


def quoted(found: Findings, method: str) -> Row | None:
    """Of sizes for several assumed spreads, the middle one."""
    rows = having(found.rows(_source(found), method=method, headline=True), "n_enrol")
    return rows[len(rows) // 2] if rows else None


def trial(found: Findings, method: str) -> list[Answer]:
    row = quoted(found, method)
    if row is None:
        return []
    size = f"{people(row['n_enrol'])} in each arm {wording.interval(row, 'n_enrol', 0, named=True)}"
    power = f"for {100 * row['power']:g}% power"
    like = f" of people like {group_name(row['group'])}" if found.among(row["group"]) else ""
    aim, reasons, details = trial_aim(row), [], found.by(method)
    if not absent(row[SPREAD]):
        aim = f"to detect that one arm changed {row['effect_pct']:g}% more than the other"
        reasons.append(
            "This assumes one scan at the start and one at the end, and an SD of "
            f"{row[SPREAD]:g}% between people's true changes."
        )
        details.append("The effect and the SD are defaults, since rescans cannot measure them.")
    verdict = f"A trial{like} needs {size.strip()} {power} {aim}."
    # The grant paragraph has each caution in full, and no page says one twice.
    topics = [_CAUTIONS[each] for each in reasons_in(row["caveats"]) if each in _CAUTIONS]
    warning = f"Treat this size with caution: the pilot had {listed(dict.fromkeys(topics))}."
    return [Answer(verdict, reasons, [warning] if topics else [], details)]


def chart_and_grant(found: Findings, method: str) -> list[Block]:
    row = quoted(found, method)
    if row is None:
        return []
    paragraph = grant_paragraph(row, found.results.measure, found.results.design)
    return present(_lengths(found, row), Heading("A paragraph for a grant"), Quotation([paragraph]))


def sizes_table(found: Findings) -> list[Block]:
    source = _source(found)
    rows = having(found.rows(source, headline=True), "n_enrol")
    if not rows:
        return []
    if source == "trial_size":  # every group, for the design that is quoted
        design = {name: rows[0][name] for name in ("hemisphere", "target", "scans_per_visit")}
        rows = having(found.rows(source, **design), "n_enrol")
    columns = [
        *(
            METHOD,
            replace(GROUP, header="People like the group"),
            optional(SPREAD, "Assumed SD of true change, %", 0),
        ),
        *(estimate("n_enrol", "People in each arm", 0), count("n_measured", "People in the pilot")),
    ]
    return present(found.table(rows, columns, "Trial sizes, with 95% intervals", source))


def _lengths(found: Findings, quoted: Row) -> Figure | None:
    """The quoted trial, made shorter and longer. It has a line for each assumed spread."""
    method, is_assumed = quoted["method"], not absent(quoted[SPREAD])
    rows = having(found.rows("trial_lengths", method=method), "n_enrol")
    rows = [row for row in rows if is_assumed != absent(row[SPREAD])]
    if not rows:
        return None
    frame = pd.DataFrame(rows)
    lengths, needed = floats(frame, "length_months"), floats(frame, "n_enrol")
    ticks = tuple((month, f"{month:g}") for month in sorted({0, *lengths}))
    x = replace(linear_axis("Length of the trial, months", lengths, [0]), ticks=ticks)
    y = linear_axis("People in each arm", needed, [0])
    if needed.max() > _WIDEST_LINEAR * needed.min():
        y = count_axis("People in each arm (log scale)", needed)
    panel, legend = Panel("", x, y, 280, 190), {}
    lines = grouped(rows, SPREAD) if is_assumed else {"": rows}
    for at, (spread, line) in enumerate(lines.items()):
        style = series_style(at)
        months, sizes = ([row[name] for row in line] for name in ("length_months", "n_enrol"))
        panel.line(months, sizes, style)
        panel.points(months, sizes, style)
        if is_assumed:
            legend[f"SD {spread:g}% a year"] = style
    effect = "a difference of {effect_pct:g}% a year" if is_assumed else "{slowing_pct:g}% slowing"
    caption = f"To detect {effect.format(**rows[0])}, with a scan every six months."
    if is_assumed:
        caption += " The table has the sizes at 12 months."
    name = file_name("trial-length", found.structure, *([method] if found.methods[1:] else []))
    return Figure(name, f"{found.title}: people against trial length", caption, [panel], legend)
