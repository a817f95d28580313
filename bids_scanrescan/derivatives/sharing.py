"""Taking out of a stored analysis what earlier releases wrote and this one would not."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from bids_scanrescan.io.spreadsheets.personal_columns import DEMOGRAPHICS, named_columns
from bids_scanrescan.study.scans import SCAN_IDS, Scan

Tables = dict[str, pd.DataFrame]
_OUR_COLUMNS = """participant_id session_id run method structure hemisphere volume_mm3 qc qc_reason
    group acq_time scanner site protocol voxel_count voxel_volume_mm3 surface_mm2 tool tool_version
    labels_sha256 source"""


def without_personal_columns(tables: Tables, named: Sequence[str]) -> Tables:
    """Release 0.1.0 let every column of the participants table and of a tidy table through."""
    tables = dict(tables)
    volumes = tables["volumes"]
    allowed = {*_OUR_COLUMNS.split(), *named_columns(volumes.columns, named)}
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
    if not names:
        return text
    old = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![\w#-])(?:{old})(?![\w-])", lambda found: names[found[0]], text)


def renamed(table: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """With the scanners' new names, in notes too."""
    table = table.copy()
    texts: pd.DataFrame = table.filter(regex="scanner|note|reason").select_dtypes("str")
    for name in map(str, texts.columns if names else ()):
        new = {text: renamed_text(text, names) for text in table[name].dropna().unique()}
        table[name] = table[name].map(new).astype("str")
    return table
