"""Measure the share of a true change that methods find, and write it into the shipped table.

    python -m benchmarks.stats_shares OUTPUT_DIR [--methods builtin samseg ...]

It runs `scanrescan sensitivity` on the rescan pairs of oasis-retest, which continues where it
stopped and takes every further option. The rows of each method and version in OUTPUT_DIR replace
those that the table holds. Rows of other versions stay, for the results that users have stored.
"""

import argparse
from pathlib import Path

import pandas as pd

from bids_scanrescan.cli.toolbox import main as scanrescan
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.stats.methods.shares import (
    COLUMNS,
    FIGURES,
    SHIPPED_FILE,
    shipped_table,
    with_kind,
)
from bids_scanrescan.study.records import UNKNOWN_VERSION
from bids_scanrescan.study.structures import MISSING


def updated(shipped: pd.DataFrame, sensitivity: pd.DataFrame) -> pd.DataFrame:
    """A share is shipped only with a version to match it by, and with an interval."""
    measured = with_kind(sensitivity).dropna(subset=FIGURES)
    measured = measured[~measured["tool_version"].str.startswith((UNKNOWN_VERSION, MISSING))]
    old, new = (pd.MultiIndex.from_frame(table[COLUMNS[:2]]) for table in (shipped, measured))
    return pd.concat([shipped[~old.isin(new)], measured]).sort_values(COLUMNS[:6])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("output", type=Path)
    parser.add_argument("--dataset", type=Path, default=Path("../shared/data/oasis-retest"))
    parser.add_argument("--methods", nargs="+", default=["builtin"])
    parser.add_argument(
        "--no-run", action="store_true", help="take OUTPUT_DIR's results as they are"
    )
    args, more = parser.parse_known_args()
    words = ["sensitivity", str(args.dataset), str(args.output), "--methods", *args.methods]
    words += ["--picture-change", "none", *more]
    if not args.no_run and (status := scanrescan(words)):
        raise SystemExit(status)
    table = updated(shipped_table(), read_table(Derivatives(args.output).sensitivity))
    table.infer_objects().round(1).to_csv(SHIPPED_FILE, sep="\t", index=False)
    print(table.groupby([*COLUMNS[:2], "kind"])["share_found_pct"].agg(["size", "min", "max"]))


if __name__ == "__main__":
    main()
