"""Rates of change, and their differences between groups."""

from bids_scanrescan.reports.charts.axes import linear_axis
from bids_scanrescan.reports.group.answers.rates import DIFFERENCE_COLUMNS, RATE_COLUMNS, SLOWING
from bids_scanrescan.reports.group.blocks import Block, Section, present
from bids_scanrescan.reports.group.figures.common import floats
from bids_scanrescan.reports.group.figures.courses import course_figures
from bids_scanrescan.reports.group.figures.forest_plots import Quantity, rows_figure
from bids_scanrescan.reports.group.page_tables import (
    METHOD,
    NOTE,
    P_VALUES,
    STRUCTURE,
    optional,
    optional_estimate,
    p_value,
    stored_table,
)
from bids_scanrescan.reports.group.results import Results, distinct, parts
from bids_scanrescan.reports.wording import group_titles

_MOST_GROUPS_DRAWN = 4
_RATE = "rate_pct_per_year"

_SLOPES = (
    *(STRUCTURE, METHOD, *RATE_COLUMNS, p_value("p")),
    *(
        optional_estimate("slope_sd_pct", "SD of true rates"),
        optional("residual_sd_pct", "Scan SD, %"),
    ),
    optional("visit_sd_pct", "Visit SD, %"),
    optional_estimate("leavers_difference_pct_per_year", "Leavers less stayers, % a year"),
    NOTE,
)
_DIFFERENCES = (STRUCTURE, METHOD, *DIFFERENCE_COLUMNS, P_VALUES[2], SLOWING, NOTE)


def rates(results: Results) -> Section:
    blocks = present(
        *course_figures(results),
        *(_forest(results) if results.structures[1:] and "slopes" in results.tables else ()),
        stored_table(results, "slopes", _SLOPES, "Every rate of change"),
        stored_table(results, "slope_differences", _DIFFERENCES, "Every difference in rate"),
    )
    return Section("rates", "Rates", "Rates in detail", blocks)


def _forest(results: Results) -> list[Block]:
    frame = results.table("slopes").dropna(subset=_RATE)
    titles = group_titles(distinct(frame, "group"))
    if len(titles) > _MOST_GROUPS_DRAWN:
        return []
    axis = linear_axis(
        "% a year", floats(frame, f"{_RATE}_low", f"{_RATE}_high"), [0], most_ticks=4
    )
    groups = [Quantity(titles[name], own, _RATE, axis, 0) for name, own in parts(frame, "group")]
    return rows_figure(results, "rates", "Rates of change", "With 95% intervals.", groups)
