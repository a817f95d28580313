"""The ledger of what was left out: a row and a reason for each thing that was not analysed."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from bids_scanrescan.study.errors import some
from bids_scanrescan.study.options.measure_kinds import VOLUME_COLUMN
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING


class Level(StrEnum):
    PERSON = "person"
    SCAN = "scan"
    VALUE = "value"
    FILE = "file"
    DATE = "date"  # the scan itself is analysed


class Entry(NamedTuple):
    level: Level
    reason: str
    participant_id: str = MISSING
    session_id: str = MISSING
    run: str = MISSING
    method: str = MISSING
    structure: str = MISSING
    hemisphere: str = MISSING
    source: str = MISSING


VALUE_IDS = [*SCAN_IDS, "method", "structure", "hemisphere"]
COLUMNS = [*VALUE_IDS, "level", "source", "reason"]
_WHOLES = ((Level.SCAN, VALUE_IDS[:4]), (Level.SCAN, SCAN_IDS), (Level.PERSON, SCAN_IDS[:1]))


def ledger(*parts: Iterable[Entry] | pd.DataFrame | None) -> pd.DataFrame:
    """One table of entries and of tables with some of the columns."""
    tables = [
        part if isinstance(part, pd.DataFrame) else pd.DataFrame(list(part), columns=Entry._fields)
        for part in ((), *parts)
        if part is not None
    ]
    whole = pd.concat(table.reindex(columns=COLUMNS).astype("str") for table in tables)
    whole["level"] = whole["level"].map({level: level.value for level in Level}).astype("str")
    return whole.fillna(MISSING).reset_index(drop=True)


def upgraded(table: pd.DataFrame) -> pd.DataFrame:
    """From rows that give only participant_id, source and reason, as records and 0.2.0 do."""
    if "level" in table:
        return ledger(table)
    levels = [Level.PERSON if source == MISSING else Level.FILE for source in table["source"]]
    return ledger(table.assign(level=levels))


def completed(left_out: pd.DataFrame | None, volumes: pd.DataFrame) -> pd.DataFrame:
    """With the values that the analysis found empty or invalid, and each whole thing in one row."""
    invalid = volumes["qc"] == "invalid" if "qc" in volumes else False
    unusable = volumes[VOLUME_COLUMN].isna() | invalid
    values = ledger(volumes[unusable].assign(level=Level.VALUE))
    stated = volumes.loc[unusable].reindex(columns=["qc_reason"]).astype("str")["qc_reason"]
    unstated = (invalid & unusable)[unusable].map({True: "marked invalid", False: "it is empty"})
    values["reason"] = stated.replace(MISSING, None).fillna(unstated).array
    table = ledger(None if left_out is None else upgraded(left_out), values)
    if table.empty:
        return table
    used = volumes.loc[~unusable & volumes["participant_id"].isin(table["participant_id"])]
    used = ledger(used[used.columns.intersection(VALUE_IDS[:4])].drop_duplicates())
    for level, keys in _WHOLES:
        table = _gathered(table, used, level, keys)
    place = table["level"].map({level: n for n, level in enumerate(Level)})
    return table.loc[place.sort_values(kind="stable").index].reset_index(drop=True)


def _gathered(
    table: pd.DataFrame, used: pd.DataFrame, level: Level, keys: list[str]
) -> pd.DataFrame:
    """Where nothing of a scan or a person was analysed, all for one reason, one row says so."""
    analysed = pd.MultiIndex.from_frame(table[keys]).isin(pd.MultiIndex.from_frame(used[keys]))
    parts = table[table["level"].isin([Level.SCAN, Level.VALUE]) & ~analysed]
    parts = parts[parts.groupby(keys)["reason"].transform("nunique") == 1]
    grouped = parts.groupby(keys, sort=False)
    # What the parts have in common stays, such as their method and their file.
    wholes = grouped.first().where(grouped.nunique() == 1).reset_index().assign(level=level)
    finer = ["structure", "hemisphere", *(SCAN_IDS[1:] if level is Level.PERSON else ())]
    return ledger(table.drop(parts.index), wholes.drop(columns=finer))


def counted(table: pd.DataFrame) -> list[str]:
    """Such as `2 people` and `1 scan`."""
    counts = upgraded(table)["level"].value_counts()
    plural = {level: f"{level}s" for level in Level} | {Level.PERSON: "people"}
    return [
        f"{counts[level]:,} {level if counts[level] == 1 else plural[level]}"
        for level in Level
        if level in counts
    ]


def entries(table: pd.DataFrame) -> Iterator[str]:
    """A line for each reason, which names the first few things that it holds for."""
    for reason, rows in upgraded(table).groupby("reason", sort=False):
        yield f"{some(map(_name, rows.to_dict('records')), 3)}: {reason!s}"


def _name(row: Mapping[Hashable, str]) -> str:
    run = MISSING if row["run"] == MISSING else f"run-{row['run']}"
    ids = (row["participant_id"], row["session_id"], run)
    parts = (*ids, row["method"], row["hemisphere"], row["structure"])
    named = " ".join(part for part in parts if part != MISSING)
    return row["source"] if row["level"] == Level.FILE or not named else named
