"""One pair of axes and what is drawn on them. Positions here are in the data's units."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bids_scanrescan.reports.charts import marks
from bids_scanrescan.reports.charts.axes import Axis
from bids_scanrescan.reports.charts.marks import FAINT, GREY, LETTER_WIDTH, Style
from bids_scanrescan.reports.charts.owners import owners

TOP, RIGHT, BOTTOM = 26, 16, 42
LONGEST_ROW_NAME = 40
TITLE_LETTER_WIDTH, END_LETTER_WIDTH = 7.0, 5.2


@dataclass
class Panel:
    title: str
    x: Axis
    y: Axis
    plot_width: float = 220
    plot_height: float = 220
    method: str | None = None  # set when the whole panel is one method's
    structure: str | None = None  # or one structure's
    ends: Sequence[str] = ()  # in place of a title: what the left means, and the right
    drawn: list[str] = field(default_factory=list)
    # Names of people are for the page alone: a figure saved for a paper carries none.
    named: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        letters = min(max((len(name) for _, name in self.y.ticks), default=0), LONGEST_ROW_NAME)
        self.left = round(LETTER_WIDTH * letters) + (
            max(28, 55 - 6 * letters) if self.y.label else 14
        )
        self.width = self.left + self.plot_width + RIGHT
        self.height = TOP + self.plot_height + (BOTTOM if self.x.label else BOTTOM - 18)

    def across(self, values: ArrayLike) -> NDArray[np.float64]:
        return self.left + self.plot_width * self.x.fraction(values)

    def down(self, values: ArrayLike) -> NDArray[np.float64]:
        return TOP + self.plot_height * (1 - self.y.fraction(values))

    def pixels(self, xs: ArrayLike, ys: ArrayLike) -> list[tuple[float, float]]:
        across, down = self.across(xs), self.down(ys)
        finite = np.isfinite(across) & np.isfinite(down)
        return list(zip(across[finite].tolist(), down[finite].tolist(), strict=True))

    def _draw(self, markup: str, style: Style) -> None:
        owned = markup and style.method is not None
        self.drawn.append(f"<g{owners(method=style.method)}>{markup}</g>" if owned else markup)

    def points(self, xs: ArrayLike, ys: ArrayLike, style: Style) -> None:
        self._draw(marks.markers(self.pixels(xs, ys), style), style)

    def line(self, xs: ArrayLike, ys: ArrayLike, style: Style, width: float = 1.2) -> None:
        if corners := " ".join(f"{x:.1f} {y:.1f}" for x, y in self.pixels(xs, ys)):
            self._draw(marks.stroke(f"M{corners}", style, width), style)

    def level(self, y: float, style: Style) -> None:
        self.line([self.x.start, self.x.end], [y, y], style)

    def upright(self, x: float, style: Style) -> None:
        self.line([x, x], [self.y.start, self.y.end], style)

    def intervals(self, lows: ArrayLike, highs: ArrayLike, ys: ArrayLike, style: Style) -> None:
        """Horizontal bars. One that runs off the axis is cut there and ends in an arrowhead."""
        first, last = self.left, self.left + self.plot_width
        path = ""
        for low, high, y in zip(self.across(lows), self.across(highs), self.down(ys), strict=True):
            if np.isnan(low) or np.isnan(high):
                continue
            path += f"M{min(max(low, first), last):.1f} {y:.1f}H{max(min(high, last), first):.1f}"
            path += f"M{first + 4} {y - 3:.1f}l-4 3 4 3" if low < first else ""
            path += f"M{last - 4} {y - 3:.1f}l4 3-4 3" if high > last else ""
        self._draw(path and marks.stroke(path, style, 1.4), style)

    def box(self, x: float, five: Sequence[float], style: Style) -> None:
        """`five` is the lower whisker, the three quartiles and the upper whisker."""
        low, q1, median, q3, high = self.down(five)
        middle = float(self.across(x))
        half = min(16.0, 0.3 * self.plot_width / len(self.x.ticks))
        left, right = middle - half, middle + half
        outline = f"M{left:.1f} {q1:.1f}V{q3:.1f}H{right:.1f}V{q1:.1f}z"
        whiskers = f"M{middle:.1f} {low:.1f}V{q1:.1f}M{middle:.1f} {q3:.1f}V{high:.1f}"
        self.drawn += [
            f'<path d="{outline}" fill="{style.colour}" opacity=".15"/>',
            marks.stroke(outline + whiskers, replace(style, dashes=""), 1.2),
            marks.stroke(f"M{left:.1f} {median:.1f}H{right:.1f}", style, 2.4),
        ]

    def band(self, low: float, high: float) -> None:
        top, bottom = self.down([high, low])
        if np.isfinite(top + bottom):
            outline = f"M{self.left} {top:.1f}h{self.plot_width:g}V{bottom:.1f}H{self.left}z"
            self.drawn.append(f'<path d="{outline}" fill="{GREY}" opacity=".14"/>')

    def name_point(self, x: float, y: float, label: str, link: str | None) -> None:
        """Lay a target over the point at these pixels."""
        target = f'<circle cx="{x:.1f}" cy="{y:.1f}" r="5" aria-label="{marks.as_text(label)}"/>'
        self.named.append(f'<a href="{link}" tabindex="-1">{target}</a>' if link else target)

    def markup(self) -> str:
        corners = ((self.left, 10, ""), (self.left + self.plot_width, 22, 'text-anchor="end"'))
        ends = (
            marks.text(x, y, marks.shortened(end, int(self.plot_width / END_LETTER_WIDTH)), at)
            for end, (x, y, at) in zip(self.ends, corners, strict=False)
        )
        return self._frame() + "".join([*ends, *self.drawn])

    def _frame(self) -> str:
        left, right, base = self.left, self.left + self.plot_width, TOP + self.plot_height
        xs = self.across([value for value, _ in self.x.ticks]).tolist()
        ys = self.down([value for value, _ in self.y.ticks]).tolist()
        grid = "" if self.x.categorical else "".join(f"M{x:.1f} {TOP}V{base}" for x in xs)
        if self.y.categorical:
            half_row = self.plot_height / len(ys) / 2
            grid += "".join(f"M{left} {y - half_row:.1f}H{right}" for y in ys)
        else:
            grid += "".join(f"M{left} {y:.1f}H{right}" for y in ys)
        room = int(self.plot_width / len(xs) / LETTER_WIDTH) if self.x.categorical else 20
        middle = (TOP + base) / 2
        title = marks.shortened(self.title, int((self.width - 8) / TITLE_LETTER_WIDTH))
        title_left = min(left, self.width - TITLE_LETTER_WIDTH * len(title))
        return "".join(
            [
                marks.stroke(grid, Style(FAINT), 0.8),
                marks.stroke(f"M{left} {TOP}V{base}H{right}", Style(GREY)),
                marks.text(title_left, TOP - 10, title, 'font-size="12" font-weight="bold"'),
                '<g text-anchor="end">',
                *(
                    marks.text(left - 6, y + 4, marks.shortened(name, LONGEST_ROW_NAME))
                    for y, (_, name) in zip(ys, self.y.ticks, strict=True)
                ),
                '</g><g text-anchor="middle">',
                *(
                    marks.text(x, base + 15, marks.shortened(name, max(room, 3)))
                    for x, (_, name) in zip(xs, self.x.ticks, strict=True)
                ),
                marks.text((left + right) / 2, base + 33, self.x.label),
                marks.text(-middle, 13, self.y.label, 'transform="rotate(-90)"'),
                "</g>",
            ]
        )
