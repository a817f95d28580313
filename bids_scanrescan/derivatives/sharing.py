"""Taking out of a stored analysis what earlier releases wrote and this one would not."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from bids_scanrescan.io.columns import column_types
from bids_scanrescan.io.spreadsheets.personal_columns import DEMOGRAPHICS, named_columns
from bids_scanrescan.study.scans import SCAN_IDS, Scan

Tables = dict[str, pd.DataFrame]


def without_personal_columns(tables: Tables, named: Sequence[str]) -> Tables:
    """Release 0.1.0 let every column of the participants table and of a tidy table through."""
    tables = dict(tables)
    volumes = tables["volumes"]
    allowed = {*column_types(), "site", *named_columns(volumes.columns, named)}
    tables["volumes"] = volumes[[name for name in volumes.columns if name in allowed]]
    if (described := tables.get("demographics")) is not None:
        harmless = ["people", *" ".join(DEMOGRAPHICS.values()).split(), *named]
        kept = named_columns(described["variable"].unique(), harmless)
        tables["demographics"] = described[described["variable"].isin(kept)]
    return tables


def former_scanner_names(volumes: pd.DataFrame, dataset: Path) -> dict[str, str]:
    """Each name with a serial number that 0.2.0 gave these scans' scanners, and its name now."""
    from bids_scanrescan.dataset.metadata import Metadata

    metadata = Metadata(dataset)
    if "source" in volumes:
        filed = volumes[["source", *SCAN_IDS]].drop_duplicates("source")
        for _, own in filed.groupby("participant_id"):
            metadata.describe([Scan(dataset, *row) for row in own.to_numpy()])
    return metadata.former_names


def renamed_text(text: str, names: Mapping[str, str]) -> str:
    for old in sorted(names, key=len, reverse=True):
        text = text.replace(old, names[old])
    return text


def renamed(table: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """A scanner's name may stand in any column of text, such as a note on a change of scanner."""
    table = table.copy()
    for name in table.columns[table.dtypes == "str"] if names else ():
        new = {text: renamed_text(text, names) for text in table[name].dropna().unique()}
        table[name] = table[name].map(new).astype("str")
    return table
