"""What the two papers found, to set beside the user's own figures."""

from functools import cache
from importlib.resources import files

import pandas as pd

from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.reports.group.results import Results, rows, where
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spans import Span

# Morey's comparison of the same kind as each span that measures error.
COMPARISON_OF_SPAN: dict[str, str] = {Span.SAME_VISIT: "1A-1B", Span.SHORT: "1A-2A"}
MOREY_DESIGN = "23 people, scanned twice an hour apart and twice more a week later"
# By our names for the analysis and the term.
MOREY_TESTS = {
    ("rm_anova", "method"): "F(1,17) = 25.8",
    ("rm_anova", "interval"): "F(1,17) = 17.0",
    ("rm_anova", "hemisphere"): "F(1,17) = 0.31",
    ("volume_class", None): "F(2,141) = 75.2",
    ("region", None): "F(8,35) = 81.1",
    ("volume_surface", None): "F(3,60) = 27.4 and 5.4",
    ("caudate_vs_hippocampus", None): "t(15) = 2.3",
    ("version", None): "t(16) = 4.2",
    ("stream", None): "t(16) = 2.7",
    ("dice_by_method", None): "t(67) = 9.7",
    ("pct_volume_diff_by_method", None): "t(67) = 5.2",
    ("sd_of_z", None): "FIRST 0.726, FreeSurfer 0.699",
}
MOREY_VOLUME_DIFFERENCE = "Morey's overall means were 3.2% for FreeSurfer and 5.5% for FIRST."
MULDER_LIMITS = (
    "For scale, Mulder's limits for hippocampal change in 80 people include 333 mm³ for FIRST, "
    "319 mm³ for manual outlining and 313 mm³ for FreeSurfer."
)


def applies(results: Results) -> bool:
    """Both papers are of plain volumes."""
    return results.measure is Kind.VOLUME and "head_size" not in results.tables


@cache
def morey_table(number: int) -> pd.DataFrame:
    """Table 1 holds the volumes, and table 2 the ICCs."""
    source = files(__package__) / f"data/morey2010_table{number}_published.tsv"
    with source.open(encoding="utf-8") as text:
        return read_table(text)


def morey_iccs(tool: str, comparison: str) -> dict[tuple[str, str], float]:
    table = where(morey_table(2), method=tool, comparison=comparison)
    return {(row["structure"], row["hemisphere"]): row["icc"] for row in rows(table)}
