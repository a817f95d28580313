"""Segmentations over their scans: Morey's Fig. 5, and Mulder's Figs. 2 to 4."""

from collections.abc import Sequence

import pandas as pd

from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.reports.group.blocks import Picture
from bids_scanrescan.reports.group.figures.common import file_name
from bids_scanrescan.reports.group.results import Results, rows
from bids_scanrescan.reports.wording import Row, number, scan_name, sentence, structure_name, words
from bids_scanrescan.study.methods import method_title
from bids_scanrescan.study.spans import Span

MOST_PICTURES = 4  # of each kind, since each reads whole scans
PLANES = "Coronal, axial and sagittal slices."


def largest_first(discrepancies: pd.DataFrame) -> pd.DataFrame:
    if discrepancies.empty:
        return discrepancies
    return discrepancies.sort_values("difference_pct", key=abs, ascending=False, kind="stable")


def ranked_by(results: Results) -> str:
    """What was taken out of each difference before the largest was found."""
    span = results.design["headline_span"]
    if span == Span.TREND:
        return ", beyond the person's own steady change"
    if len(results.table("shifts", span=span, taken_out=True)):
        return ", beyond the group's mean shift"
    return ""


def worst_discrepancies(results: Results) -> list[Picture | None]:
    """Each method's largest difference between a scan and its rescan."""
    worst = largest_first(results.table("discrepancies"))
    pictures = []
    for row in _one_for_each_method(worst):
        scans = [(row[f"session_id_{end}"], row[f"run_{end}"]) for end in "ab"]
        size = number(abs(row["difference_pct"]), 1)
        caption = (
            f"The volumes differ by {size}%{ranked_by(results)}. Top: "
            f"{scan_name(*scans[0])}, outlined in blue. Middle: {scan_name(*scans[1])}, in orange. "
            f"Bottom: both outlines on the first scan. {PLANES}"
        )
        pictures.append(_picture(results, "worst-discrepancy", row, scans, caption))
    return pictures


def failed_examples(results: Results) -> list[Picture | None]:
    failed = results.failed[results.failed["value"].notna()]
    return [
        _picture(
            results,
            "failed-segmentation",
            row,
            [(row["session_id"], row["run"])],
            f"{sentence(words(row['qc_reason']))} {PLANES}".strip(),
        )
        for row in _one_for_each_method(failed)
    ]


def _one_for_each_method(frame: pd.DataFrame) -> list[Row]:
    return [] if frame.empty else rows(frame.drop_duplicates("method").head(MOST_PICTURES))


def _picture(
    results: Results, kind: str, row: Row, scans: Sequence[tuple[str, str]], caption: str
) -> Picture | None:
    if results.dataset is None:
        return None
    # Only here: a page made from tables alone need not wait for the imaging libraries.
    from bids_scanrescan.reports.overlays import close_up

    who, method, structure = row["participant_id"], row["method"], row["structure"]
    method_id = method.partition("@")[0]  # the statistics add the version where there are two
    derivatives = Derivatives(results.root)
    png = close_up(
        derivatives, results.dataset, who, method_id, structure, row["hemisphere"], scans
    )
    if png is None:
        return None
    what = kind.replace("-", " ").capitalize()
    title = f"{what} of {method_title(method)}: {structure_name(row)}"
    link = results.link(who)
    return Picture(file_name(kind, method), title, caption, png, who, link, method, structure)
