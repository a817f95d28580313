"""The ledger's rows for what the inputs hold, or lack, and the volumes table does not have."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set

import pandas as pd

from bids_scanrescan.derivatives.ledger import VALUE_IDS, Entry, Level, ledger
from bids_scanrescan.existing.reading import Reading
from bids_scanrescan.study.errors import ScanError, some
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING


def left_out_of(reading: Reading, volumes: pd.DataFrame, structures: Set[str]) -> pd.DataFrame:
    """`structures`, if there are any, are the only ones that were asked for."""
    # A tool's damaged result is in the volumes table already, as invalid.
    damaged = (error for error in reading.problems if not isinstance(error, ScanError))
    files = [Entry(Level.FILE, error.cause, source=str(error.about)) for error in damaged]
    listed = ledger(reading.left_out, files)
    if len(methods := reading.scans["method"].unique()) == 1:
        listed.loc[listed["level"] == Level.SCAN, "method"] = methods[0]
    if reading.gaps is None or reading.gaps.empty:
        return listed
    gaps = reading.gaps.join(reading.scans[VALUE_IDS[:4]], on="scan", how="inner")
    gaps = gaps[gaps["structure"].isin(structures)] if structures else gaps
    # Another row or another input may give what this cell lacks.
    own = volumes.loc[volumes["participant_id"].isin(gaps["participant_id"]), VALUE_IDS]
    given = pd.MultiIndex.from_frame(gaps[VALUE_IDS]).isin(pd.MultiIndex.from_frame(own))
    gaps = gaps[~given].drop_duplicates(VALUE_IDS)
    return ledger(listed, gaps.assign(level=Level.VALUE, source=reading.source))


def absent_scans(scans: pd.DataFrame, readings: Sequence[Reading]) -> tuple[list[Entry], list[str]]:
    """The scans that some input has and another lacks, and notes. Parts of a method are one."""
    parts = defaultdict(list)
    given = Counter(reading.source for reading in readings)
    for reading in (reading for reading in readings if not reading.is_of_people):
        visits = set(reading.scans["session_id"].unique())
        only = visits.pop() if len(visits) == 1 else None
        parts[frozenset(reading.scans["family"].unique()), only].append(reading)
    everything = scans[SCAN_IDS].drop_duplicates()
    rows, notes = [], []
    for (families, visit), own in parts.items() if len(parts) > 1 else ():
        held = scans[scans["family"].isin(families)]
        have = set(held[SCAN_IDS].itertuples(index=False, name=None))
        have |= {(x.participant_id, x.session_id, x.run) for each in own for x in each.left_out}
        expected = everything if visit is None else everything[everything["session_id"] == visit]
        lacking = [ids for ids in expected.itertuples(index=False, name=None) if ids not in have]
        names = (x.source + (f" ({x.kind})" if given[x.source] > 1 else "") for x in own)
        source, methods = some(names, 2), held["method"].unique()
        method = methods[0] if len(methods) == 1 else MISSING
        rows += [
            Entry(
                Level.SCAN,
                "it is missing from this input",
                person,
                session,
                run,
                method,
                source=source,
            )
            for person, session, run in lacking
        ]
        # Someone who missed a visit is not left out, but their id may be misspelled.
        others = everything["participant_id"][
            ~everything["participant_id"].isin(held["participant_id"])
        ]
        if people := dict.fromkeys([*others, *(person for person, _, _ in lacking)]):
            notes.append(f"{source} lacks scans of {len(people):,} of the people: {some(people)}.")
    return rows, notes
