"""Matching the rows of another table, such as a list of failures, to the scans that were read."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bids_scanrescan.existing.names.scan_names import split_base, split_names
from bids_scanrescan.existing.reading import ReadingOptions, filled, recode
from bids_scanrescan.existing.tables.roles import COLUMN_OF_ROLE, read_role
from bids_scanrescan.existing.times import dated_visits
from bids_scanrescan.study.ids import bare, unpadded
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import visit_number


def row_scans(
    table: pd.DataFrame, roles: dict[str, str], about: str, options: ReadingOptions
) -> pd.DataFrame:
    """The scan that each row names, as far as it does: n/a stands for any visit or run."""
    names = read_role("participant", table[roles["participant"]], about, options)
    rows = split_names(names.unique(), options.pattern).loc[names].set_axis(table.index)
    rows["name"] = names
    for role in ("session", "run", "method"):
        if role in roles:
            column = COLUMN_OF_ROLE[role]
            rows[column] = filled(read_role(role, table[roles[role]], about, options), rows[column])
    renamed = {bare(old): new for old, new in options.rename_visits.items()}
    visits = recode(
        rows["session_id"], dated_visits(rows["session_id"].unique(), about, options)[1]
    )
    return rows.assign(session_id=recode(visits, {x: renamed.get(bare(x), x) for x in visits}))


def rows_by_scan_name(scans: pd.DataFrame, ids: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The same, from each column that names scans just as the inputs do, as a qdec table's does.

    Such a name may not split by itself: only its template tells whose `P001_2` is.
    """
    plain = {name: split_base(name)[0] for name in scans["name"].unique()}
    named = scans[SCAN_IDS].assign(name=recode(scans["name"], plain)).drop_duplicates()
    if not (named["name"].is_unique and named["participant_id"].duplicated().any()):
        return
    for _, names in ids.items():
        if names.isin(named["name"]).any():
            rows = named.set_index("name").reindex(names).fillna(MISSING).set_axis(ids.index)
            yield rows.assign(name=rows["participant_id"])


def match_scans(scans: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The positions `scan` and `row` of each match."""
    people = set(map(bare, scans["participant_id"].unique()))
    # An id such as `P01_test` may be a person's whole name.
    whole = rows["name"].map(bare).isin(people) & (rows["name"] != rows["participant_id"])
    rows = rows.assign(participant_id=rows["participant_id"].mask(whole, rows["name"]))
    if (scans["session_id"] == MISSING).all():
        rows["session_id"] = rows["session_id"].mask(whole, MISSING)
    left = pd.DataFrame({"scan": np.arange(len(scans))})
    right = pd.DataFrame({"row": np.arange(len(rows))})
    for column in SCAN_IDS:
        ours, theirs = set(scans[column].unique()), set(rows[column].unique())
        meaning = visit_number if column == "session_id" else unpadded
        # Where `1` and `01` both occur on one side, they are two labels.
        if any(len(set(map(meaning, each))) < len(set(map(bare, each))) for each in (ours, theirs)):
            meaning = bare
        keys = {label: meaning(label) for label in ours | theirs}
        left[column], right[column] = scans[column].map(keys).array, rows[column].map(keys).array
    pairs = left.merge(right, on="participant_id", suffixes=("", "_of_row"))
    for column in SCAN_IDS[1:]:
        stated = pairs[f"{column}_of_row"]
        pairs = pairs[(stated == MISSING) | (stated == pairs[column])]
    return pairs[["scan", "row"]].reset_index(drop=True)
