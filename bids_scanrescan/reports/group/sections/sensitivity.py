"""How much of a known change each method finds."""

from collections.abc import Iterator

import pandas as pd

from bids_scanrescan.reports.charts.axes import linear_axis
from bids_scanrescan.reports.group import page_tables
from bids_scanrescan.reports.group.blocks import Block, Section, Text, present
from bids_scanrescan.reports.group.figures.common import file_name, floats
from bids_scanrescan.reports.group.figures.forest_plots import Quantity, error_axis, rows_figure
from bids_scanrescan.reports.group.page_tables import (
    METHOD,
    NOTE,
    PEOPLE,
    SPAN,
    STRUCTURE,
    Column,
    estimate,
    number,
    stored_table,
)
from bids_scanrescan.reports.group.results import Results, parts
from bids_scanrescan.study.options import picture_changes
from bids_scanrescan.study.options.loss_kinds import MEANINGS, LossKind

SHARE, ERROR = "share_found_pct", "error_over_share_pct"
_PICTURE_CHANGES: dict[str, str] = {str(x): said for x, said in picture_changes.MEANINGS.items()}
KIND = page_tables.text("kind", "Kind of loss")
COLUMNS = (
    *(STRUCTURE, METHOD, KIND, number("loss_pct", "Loss, %", 1), PEOPLE, SPAN),
    *(estimate(SHARE, "Share found, %"), estimate("rescan_error_pct", "Rescan error, %")),
    *(estimate(ERROR, "Error over share, %"), estimate("leak_pct", "Leak, %")),
    page_tables.optional_estimate("false_change_pct", "False change, %"),
    Column("When", lambda row: _PICTURE_CHANGES.get(str(row.get("false_change_from")), "")),
    NOTE,
)
LEAK_COLUMNS = (
    *(STRUCTURE, METHOD, KIND, number("loss_pct", "Loss, %", 1)),
    *(page_tables.text("shrunk_with", "Shrunk with"), number("true_change_pct", "True change, %")),
    *(number("worst_leak_pct", "Worst leak, %"), page_tables.text("worst_leak_into", "Into")),
    *(
        number("other_side_leak_pct", "Other side, %"),
        page_tables.count("n_left_out", "People left out"),
    ),
)
INTRODUCTION = (
    "A repeatable method may still miss real change. So one scan of each pair was shrunk by a "
    "known amount. The share found is the part of that loss which the method reported."
)


def sensitivity(results: Results) -> Section:
    blocks: list[Block] = []
    for kind, loss, frame in _losses(results.table("sensitivity")):
        share = linear_axis("Share of the change found, %", floats(frame, SHARE), [0, 120])
        error = error_axis("Rescan error over share found, %", frame, ERROR)
        blocks += rows_figure(
            results,
            file_name("sensitivity", kind, f"{loss:g}"),
            f"Sensitivity to a loss of {loss:g}% ({kind})",
            f"In this kind of loss, {MEANINGS[kind]}. With 95% intervals.",
            [
                Quantity("Change found (100 is all)", frame, SHARE, share, reference=100),
                Quantity("Error in true change (lower is better)", frame, ERROR, error),
            ],
        )
    blocks += present(
        stored_table(results, "sensitivity", COLUMNS, "Share found, error and leak", main=True),
        stored_table(results, "sensitivity", LEAK_COLUMNS, "Where the change leaks to"),
    )
    title = "Sensitivity to true change"
    return Section("sensitivity", "Sensitivity", title, blocks and [Text(INTRODUCTION), *blocks])


def _losses(table: pd.DataFrame) -> Iterator[tuple[LossKind, float, pd.DataFrame]]:
    """A table without kinds is from a release that made only warps."""
    for kind, rows in parts(table.assign(kind=table.get("kind", LossKind.WARP)), "kind"):
        for loss, frame in parts(rows, "loss_pct"):
            yield LossKind(kind), float(loss), frame
