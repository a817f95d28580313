"""A chart with a named row for each structure, and a column for each quantity.

In a page each row is an element whose marks lie at percentages. So the reader's choice can hide
it, and the chart fits any width while its text keeps its size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from bids_scanrescan.reports.charts import marks
from bids_scanrescan.reports.charts.axes import Axis, category_axis
from bids_scanrescan.reports.charts.marks import DASHED, FAINT, GREY, Style, as_text
from bids_scanrescan.reports.charts.owners import Names, owners
from bids_scanrescan.reports.charts.panel import Panel

FILE_WIDTH, WIDEST_COLUMN = 700, 420
ARROWHEADS = ("M4-3l-4 3 4 3", "M-4-3l4 3-4 3")


@dataclass(frozen=True)
class Series:
    """Each array has an entry for each row, which is NaN where there is no mark."""

    style: Style
    values: Sequence[float]
    lows: Sequence[float]
    highs: Sequence[float]
    offset: float = 0  # pixels below the middle of the row


@dataclass(frozen=True)
class RowColumn:
    title: str
    axis: Axis
    series: Sequence[Series]
    reference: float | None = None
    ends: Sequence[str] = ()  # what a mark to the left means, and one to the right
    methods: Names = None
    margins: Sequence[float] = ()  # dashed lines


@dataclass(frozen=True)
class RowChart:
    names: Sequence[str]
    structures: Sequence[Names]
    columns: Sequence[RowColumn]
    row_height: int

    def panels(self) -> list[Panel]:
        """For a file. Only the first has the rows' names."""
        width = min(FILE_WIDTH / len(self.columns), WIDEST_COLUMN)
        panels: list[Panel] = []
        for column in self.columns:
            names = category_axis([""] * len(self.names) if panels else self.names, downwards=True)
            height = self.row_height * len(self.names)
            panel = Panel(column.title, column.axis, names, width, height, ends=column.ends)
            if column.reference is not None:
                panel.upright(column.reference, Style(GREY))
            for margin in column.margins:
                panel.upright(margin, Style(GREY, dashes=DASHED))
            for series in column.series:
                ys = np.arange(len(self.names)) + series.offset / self.row_height
                inside = abs(column.axis.fraction(series.values) - 0.5) <= 0.5
                panel.intervals(series.lows, series.highs, ys, series.style)
                panel.points(np.where(inside, series.values, np.nan), ys, series.style)
            panels.append(panel)
        return panels

    def in_page(self) -> Markup:
        def row(kind: str, name: str, cells: Sequence[str], structure: Names = None) -> str:
            placed = "".join(
                f"<div{owners(method=column.methods)}>{cell}</div>"
                for column, cell in zip(self.columns, cells, strict=True)
            )
            return f'<div class="{kind}"{owners(structure)}><span>{name}</span>{placed}</div>\n'

        strips = zip(*(self._strips(column) for column in self.columns), strict=True)
        body = "".join(
            row("row", as_text(name), cells, structure)
            for name, structure, cells in zip(self.names, self.structures, strips, strict=True)
        )
        heads, grids, axes = (
            row(f"key {kind}", "", [draw(column) for column in self.columns])
            for kind, draw in (("head", _head), ("grid", _grid), ("axis", _axis))
        )
        sizes = f"--row: {self.row_height}px; --name: {max(map(len, self.names))}ch"
        return Markup(
            f'<div class="plots rows" style="{sizes}; --columns: {len(self.columns)}">'
            f'{heads}<div class="body">{grids}{body}</div>{axes}</div>'
        )

    def _strips(self, column: RowColumn) -> list[str]:
        drawn = [
            _marks(series, column.axis, self.row_height / 2 + series.offset)
            for series in column.series
        ]
        return [f"<svg>{''.join(each)}</svg>" for each in zip(*drawn, strict=True)]


def _marks(series: Series, axis: Axis, y: float) -> Iterator[str]:
    """For each row. An interval that runs off the axis is cut there and ends in an arrowhead."""

    def placed(x: float, drawing: str) -> str:
        return f'<svg x="{x:.1%}" y="{y:g}">{drawing}</svg>'

    style, owner = replace(series.style, method=None), owners(method=series.style.method)
    for value, low, high in axis.fraction([series.values, series.lows, series.highs]).T.tolist():
        drawn = ""
        if not np.isnan(low + high):
            first, last = (min(max(end, 0), 1) for end in (low, high))
            drawn = (
                f'<line x1="{first:.1%}" x2="{last:.1%}" y1="{y:g}" y2="{y:g}" '
                f'stroke="{style.colour}" stroke-width="1.4"/>'
            )
            for end, off in enumerate((low < 0, high > 1)):
                drawn += placed(end, marks.stroke(ARROWHEADS[end], style, 1.4)) * off
        if 0 <= value <= 1:
            drawn += placed(value, marks.markers([(0, 0)], style))
        yield drawn and f"<g{owner}>{drawn}</g>"


def _head(column: RowColumn) -> str:
    return "".join(f"<b>{as_text(text)}</b>" for text in column.ends or [column.title])


def _grid(column: RowColumn) -> str:
    lines = [(value, FAINT, "none") for value, _ in column.axis.ticks]
    lines += [] if column.reference is None else [(column.reference, GREY, "none")]
    lines += [(margin, GREY, DASHED) for margin in column.margins]
    uprights = "".join(
        f'<line x1="{x:.1%}" x2="{x:.1%}" y2="100%" stroke="{colour}" stroke-dasharray="{dashes}"/>'
        for value, colour, dashes in lines
        for x in [column.axis.fraction(value)]
    )
    return f"<svg>{uprights}</svg>"


def _axis(column: RowColumn) -> str:
    ticks = "".join(
        f'<i style="left: {column.axis.fraction(value):.1%}">{text}</i>'
        for value, text in column.axis.ticks
    )
    return f'<div class="ticks">{ticks}</div>{as_text(column.axis.label)}'
