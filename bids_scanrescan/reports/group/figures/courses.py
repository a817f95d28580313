"""Each person's course over time, with their group's line."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bids_scanrescan.reports.charts import marks
from bids_scanrescan.reports.charts.axes import linear_axis
from bids_scanrescan.reports.charts.crowds import Allowance
from bids_scanrescan.reports.charts.figure import Figure
from bids_scanrescan.reports.charts.marks import GREY, Style
from bids_scanrescan.reports.charts.panel import Panel
from bids_scanrescan.reports.group.blocks import Block, alternatives
from bids_scanrescan.reports.group.figures.common import (
    MOST_PANELS,
    file_name,
    floats,
    group_styles,
)
from bids_scanrescan.reports.group.results import Results, distinct, parts, rows, where
from bids_scanrescan.reports.wording import Row, group_titles, method_label, structure_title
from bids_scanrescan.study.structures import SIDES


def course_figures(results: Results) -> list[Block]:
    frame = results.table("courses")
    styles = {group: replace(style, shape=None) for group, style in group_styles(frame).items()}
    titles = group_titles(styles)

    def draw(structure: str, own: pd.DataFrame, allowance: Allowance) -> list[Figure]:
        x = linear_axis("Years from the first scan", floats(own, "years"))
        y = linear_axis("Change, %", floats(own, "change_pct"), [0])
        slopes, panels, everyone = results.table("slopes", structure=structure), [], True
        for method, of_method in parts(own, "method"):
            for side, points in parts(results.ordered(of_method), "hemisphere"):
                title = ", ".join(filter(None, [method_label(method), SIDES.get(side)]))
                panels.append(panel := Panel(title, x, y, 260, 220, method=method))
                rates = rows(where(slopes, method=method, hemisphere=side))
                drawn = _draw(results, panel, points, rates, styles, allowance)
                everyone &= drawn >= sum(row["n_followed"] for row in rates)
        caption = (
            "Thin lines are people, with any scanner's shift taken out. Thick lines are groups."
        )
        caption += "" if everyone else " Some of the people are drawn; the rates are of all."
        legend = {titles[group]: styles[group] for group in sorted(distinct(own, "group"))}
        title = f"{structure_title(structure)}: each person's course"
        return [Figure(file_name("courses", structure), title, caption, panels, legend)]

    by_structure = dict(parts(frame, "structure"))
    each_has = 2 * len(results.methods)
    names = [name for name in results.answered if name in by_structure]
    names = names[: max(2, MOST_PANELS // max(each_has, 1))]
    allowance = Allowance.shared_by(len(names) * each_has)
    return alternatives("structure", {x: draw(x, by_structure[x], allowance) for x in names})


def _draw(
    results: Results,
    panel: Panel,
    points: pd.DataFrame,
    rates: list[Row],
    styles: dict[str, Style],
    allowance: Allowance,
) -> int:
    """Returns the number of people drawn."""
    panel.level(0, Style(GREY))
    years, changes = floats(points, "years"), floats(points, "change_pct")
    who, groups = (points[name].to_numpy(object) for name in ("participant_id", "group"))
    people = np.split(np.arange(len(who)), np.flatnonzero(who[1:] != who[:-1]) + 1)
    people = people[:: -(-len(who) // allowance.marks)]
    corners = [f"{x:.0f} {y:.0f}" for x, y in panel.pixels(years, changes)]
    paths: dict[str, str] = {}
    for own in people:
        line = " ".join(corners[own[0] : own[-1] + 1])
        paths[groups[own[0]]] = f"{paths.get(groups[own[0]], '')}M{line}"
    thin = "".join(marks.stroke(path, styles[group], 0.8) for group, path in paths.items())
    panel.drawn.append(f'<g opacity=".35">{thin}</g>')
    for row in (row for row in rates if row["group"] in paths):
        ends = np.array([0, years[groups == row["group"]].max()])
        panel.line(ends, ends * row["rate_pct_per_year"], Style("#fff"), 5)
        panel.line(ends, ends * row["rate_pct_per_year"], styles[row["group"]], 3)
    lasts = sorted((own[-1] for own in people), key=lambda last: -abs(changes[last]))
    for last in lasts[: allowance.names]:
        ((x, y),) = panel.pixels(years[[last]], changes[[last]])
        panel.name_point(x, y, str(who[last]), results.link(who[last]))
    return len(people)
