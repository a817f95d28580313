"""The error of every structure, and how it changes with the scans that are compared."""

from bids_scanrescan.reports.group.answers.one_person import error_columns
from bids_scanrescan.reports.group.blocks import Block, Section, present
from bids_scanrescan.reports.group.figures.common import file_name
from bids_scanrescan.reports.group.figures.forest_plots import Quantity, error_axis, rows_figure
from bids_scanrescan.reports.group.page_tables import (
    GROUP,
    METHOD,
    NOTE,
    PEOPLE,
    SPAN,
    STRUCTURE,
    Column,
    estimate,
    make_table,
    optional,
    optional_estimate,
    stored_table,
)
from bids_scanrescan.reports.group.results import Results, parts
from bids_scanrescan.reports.wording import ALL, group_name

_SHIFTS = (
    *(STRUCTURE, METHOD, GROUP, SPAN, PEOPLE, estimate("shift_pct", "Mean shift, %")),
    Column("Taken out of the error", lambda row: "yes" if row["taken_out"] else "no"),
)


def summary_columns(results: Results) -> list[Column]:
    return [
        *(STRUCTURE, METHOD, GROUP, SPAN, *error_columns(results)),
        optional("sdc_group_pct", "Detectable in the group's mean, %"),
        optional_estimate("loa_pct", "LoA of change, %"),
        optional_estimate("loa_value", results.measure.heading("LoA of change")),
        NOTE,
    ]


def errors(results: Results) -> Section:
    measure, columns = results.measure, summary_columns(results)
    summaries = {
        "summary": "Error by the time between scans",
        "summary_both_sides": f"Error of {measure.both_sides}",
        "summary_with_failures": "Error with the failed results put back",
        "summary_without_discordant": "Error without the scans that are far from the others",
    }
    blocks: list[Block] = []
    if results.structures[1:] and len(results.headline):
        brief = [STRUCTURE, METHOD, GROUP, *error_columns(results)]
        title = "Error of every structure"
        blocks = present(
            *_forest(results), make_table(results.headline, brief, title, source="summary")
        )
    blocks += present(
        *(stored_table(results, name, columns, title) for name, title in summaries.items()),
        stored_table(results, "shifts", _SHIFTS, "The mean shift between visits"),
    )
    return Section("errors", "Error", "Error in detail", blocks)


def _forest(results: Results) -> list[Block]:
    blocks = []
    for group, frame in parts(results.headline, "group"):
        among = [group] if group != ALL and results.design["n_groups"] else []
        axis = error_axis("Detectable change, %", frame, "sdc_pct")
        blocks += rows_figure(
            results,
            file_name("detectable-change", *among),
            ", ".join(["The change that can be detected in one person", *map(group_name, among)]),
            "With 95% intervals. Lower is better.",
            [Quantity("", frame, "sdc_pct", axis)],
        )
    return blocks
