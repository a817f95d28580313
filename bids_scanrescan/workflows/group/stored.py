"""The stored tables of a finished analysis, as `plan` and `assess` need them."""

from pathlib import Path

from bids_scanrescan.derivatives.group_folder import one_analysis
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.stats.answers.estimates import TABLES, estimates_of
from bids_scanrescan.stats.numerics.rows import Tables
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.workflows.group.older_tables import up_to_date

_RERUN = "Give the output folder of the group level, or of scanrescan stats."
# A study of percent changes has rates, and no summary.
_MARKS = ("summary.tsv", "slopes.tsv")


def read_results(results: Path) -> Tables:
    folders = (x for x in (results, results / "group") for name in _MARKS if (x / name).is_file())
    if (folder := next(folders, None)) is None:
        raise UserError(results, "it holds no group/summary.tsv", _RERUN)
    paths = {name: folder / f"{name}.tsv" for name in (*TABLES, "scan_labels", "head_size")}
    # A sensitivity run may be newer than the group level's copy of it.
    if (newest := folder.parent / "sensitivity" / "sensitivity.tsv").is_file():
        paths["sensitivity"] = newest
    try:
        with one_analysis(folder):
            stored = {name: read_table(path) for name, path in paths.items() if path.is_file()}
        tables = up_to_date(stored)
        estimates_of(tables)  # raises if a column is absent, or holds text for numbers
    except (ValueError, KeyError, TypeError, IndexError):
        raise UserError(folder, "a table is not as scanrescan wrote it", _RERUN) from None
    return tables
