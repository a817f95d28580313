"""Figures with a row for each structure and a mark for each method: forest plots and their kin."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bids_scanrescan.reports.charts.axes import Axis, linear_axis
from bids_scanrescan.reports.charts.figure import Figure
from bids_scanrescan.reports.charts.marks import Style
from bids_scanrescan.reports.charts.rows import RowChart, RowColumn, Series
from bids_scanrescan.reports.group.blocks import Block, Fold
from bids_scanrescan.reports.group.figures.common import floats, not_drawn
from bids_scanrescan.reports.group.results import Results, distinct, parts
from bids_scanrescan.reports.wording import ALL, structure_title

MOST_ROWS = 40
MOST_PARTS = 12
MARK_HEIGHT = 7
Key = tuple[str, str]


@dataclass(frozen=True)
class Quantity:
    """One panel: a column of a frame, with its interval where the frame has one."""

    title: str
    frame: pd.DataFrame
    column: str
    axis: Axis
    reference: float | None = None
    # Others' values to mark in each row, by legend entry.
    published: Mapping[str, tuple[Style, Mapping[Key, float]]] = field(default_factory=dict)
    # For a frame that has no method column, since it sets two against each other:
    pair: Sequence[str] | None = None
    ends: Sequence[str] = ()  # what a mark to the left means, and one to the right
    margins: Sequence[float] = ()


def rows_figure(
    results: Results,
    name: str,
    title: str,
    caption: str,
    measures: Sequence[Quantity],
) -> list[Block]:
    """Split into parts where one would not fit a sheet of paper; empty if there is no value.

    A frame with a `row_name` has a row for each such name, and not for each structure and side.
    """
    measures = [each for each in measures if np.isfinite(floats(each.frame, each.column)).any()]
    if not measures:
        return []
    together = results.ordered(pd.concat([each.frame for each in measures]))
    keys = list(dict.fromkeys(_keys(together)))
    methods = [method for method in results.methods if method in distinct(together, "method")]
    height = max(20, 8 + MARK_HEIGHT * len(methods))
    published = {label: mark for each in measures for label, (mark, _) in each.published.items()}
    legend = results.legend(methods) | published
    chunks = [keys[at : at + MOST_ROWS] for at in range(0, len(keys), MOST_ROWS)]
    blocks: list[Block] = []
    for part, chunk in enumerate(chunks[:MOST_PARTS], 1):
        names = [key[1] if "row_name" in together else structure_title(*key) for key in chunk]
        chart = RowChart(
            names,
            [() if structure == ALL else structure for structure, _ in chunk],
            [_column(results, measure, chunk, methods) for measure in measures],
            height,
        )
        figure = Figure(name, title, caption, chart.panels(), legend, len(measures), chart)
        if len(chunks) == 1:
            return [figure]
        figure = replace(figure, name=f"{name}_part-{part}")
        ends = f"{names[0]} to {names[-1]}"
        blocks.append(Fold(f"Part {part} of {len(chunks)}: {ends}", [figure], open=part == 1))
    return blocks + not_drawn(len({name for chunk in chunks[MOST_PARTS:] for name, _ in chunk}))


def error_axis(label: str, frame: pd.DataFrame, column: str) -> Axis:
    """From zero. An interval from a few people is cut, so that it does not squash the rest."""
    values = floats(frame, column)
    return linear_axis(
        label, values, np.minimum(floats(frame, f"{column}_high"), 2.5 * values), [0]
    )


def _keys(frame: pd.DataFrame) -> list[Key]:
    names = frame.get("row_name", frame.get("hemisphere", [""] * len(frame)))
    return list(zip(frame["structure"], names, strict=True))


def _column(results: Results, measure: Quantity, keys: list[Key], methods: list[str]) -> RowColumn:
    def figures(frame: pd.DataFrame) -> list[list[float]]:
        names = [measure.column + end for end in ("", "_low", "_high")]
        values = floats(frame.reindex(columns=names), *names).reshape(3, -1).tolist()
        by_key = (dict(zip(_keys(frame), each, strict=True)) for each in values)
        return [[own.get(key, np.nan) for key in keys] for own in by_key]

    none = [np.nan] * len(keys)
    series = [
        Series(mark, [theirs.get(key, np.nan) for key in keys], none, none)
        for mark, theirs in measure.published.values()
    ]
    if measure.pair:
        values, lows, highs = figures(measure.frame)
        series.append(Series(Style(), values, lows, highs))
    for method, part in () if measure.pair else parts(measure.frame, "method"):
        values, lows, highs = figures(part)
        offset = MARK_HEIGHT * (methods.index(method) - (len(methods) - 1) / 2)
        series.append(Series(results.style(method), values, lows, highs, offset))
    return RowColumn(
        measure.title,
        measure.axis,
        series,
        measure.reference,
        measure.ends,
        measure.pair,
        measure.margins,
    )
