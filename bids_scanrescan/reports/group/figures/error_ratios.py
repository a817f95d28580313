"""One method's error over another's, with the method that each side favours named above it."""

from typing import NamedTuple

import pandas as pd

from bids_scanrescan.reports.charts.axes import ratio_axis
from bids_scanrescan.reports.group.blocks import Block, Fold, Text
from bids_scanrescan.reports.group.figures.common import file_name, floats
from bids_scanrescan.reports.group.figures.forest_plots import Quantity, rows_figure
from bids_scanrescan.reports.group.results import Results, parts
from bids_scanrescan.reports.wording import ALL, group_name, method_label
from bids_scanrescan.study.spans import Span

PAIRS_IN_A_FIGURE, MOST_PAIRS = 3, 36
CAPTION = "A mark lies on the side of the method with less error. Bars are 95% intervals."


class Ratio(NamedTuple):
    column: str
    file: str
    title: str
    claim: str


RATIOS = (
    Ratio("corrected_ratio", "true-error-ratio", "Less error per unit of true change", "better"),
    Ratio("ratio", "error-ratio", "Less error between rescans", "more repeatable"),
)


def error_ratios(results: Results) -> list[Block]:
    return [
        block
        for ratio in RATIOS
        for group, frame in parts(_judged(results), "group")
        for block in _figures(results, frame.dropna(subset=ratio.column), ratio, group)
    ]


def _judged(results: Results) -> pd.DataFrame:
    """Without the ratios in which less error is no merit."""
    table, headline = results.table("verdicts"), results.headline
    if table.empty:
        return table
    fair = ~table["shared_template"].astype(bool) & (table["span"] != Span.LONG)
    if "tells_people_apart" in headline:
        poor_icc = headline[~headline["tells_people_apart"].astype(bool)]
        barred = list(zip(poor_icc["method"], poor_icc["structure"], strict=True))
        for name in ("method_a", "method_b"):
            fair &= ~pd.MultiIndex.from_frame(table[[name, "structure"]]).isin(barred)
    return table[fair]


def _figures(results: Results, frame: pd.DataFrame, ratio: Ratio, group: str) -> list[Block]:
    name, among = ratio.column, [] if group == ALL else [group]
    axis = ratio_axis("Ratio of errors", floats(frame, name, f"{name}_low", f"{name}_high"))
    pairs = [
        Quantity("", own, name, axis, 1, pair=(a, b), ends=_ends(a, b, ratio.claim))
        for a, of_first in parts(frame, "method_a")
        for b, own in parts(of_first, "method_b")
    ]
    title = ", ".join([ratio.title, *map(group_name, among)])
    figures = [
        rows_figure(
            results,
            file_name(ratio.file, *among, str(number)),
            title,
            CAPTION,
            pairs[at : at + PAIRS_IN_A_FIGURE],
        )
        for number, at in enumerate(range(0, len(pairs[:MOST_PAIRS]), PAIRS_IN_A_FIGURE), 1)
    ]
    if len(figures) < 2:
        return figures[0] if figures else []
    rest = [block for figure in figures[1:] for block in figure]
    if pairs[MOST_PAIRS:]:
        rest.append(Text(f"The first {MOST_PAIRS} pairs are drawn; Verdicts has all.", "note"))
    return [*figures[0], Fold(f"{title}: the other pairs", rest)]


def _ends(a: str, b: str, claim: str) -> tuple[str, str]:
    return f"← {method_label(a)} {claim}", f"{method_label(b)} {claim} →"
