"""Our own output folder as one input among others."""

from pathlib import Path

from bids_scanrescan.derivatives.output_folder import is_ours
from bids_scanrescan.existing.reading import FACTS, Reading, scan_table, split_streams
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING


def is_derivatives(path: Path) -> bool:
    return is_ours(path) and any(path.glob("sub-*/sub-*_volumes.tsv"))


def read_ours(root: Path) -> Reading:
    from bids_scanrescan.derivatives.collect import read_derivatives  # PyBIDS is slow to import

    ours = read_derivatives(root)
    volumes = ours.volumes.reset_index(drop=True)
    keys = [*SCAN_IDS, "method"]
    facts = [name for name in FACTS if name in volumes]
    scans = volumes.drop_duplicates(keys)[[*keys, *facts]].fillna(MISSING).reset_index(drop=True)
    scans = scans.assign(name=scans["participant_id"], family=scans["method"])
    values = volumes.drop(columns=[*keys, *facts])
    values["scan"] = volumes.groupby(keys, sort=False).ngroup()
    reading = Reading(str(root), "our derivatives", split_streams(scan_table(scans)), values)
    reading.ours, reading.is_tidy = ours, True
    reading.notes += ours.notes
    reading.people = ours.participants
    reading.headers = [] if ours.participants is None else list(ours.participants.columns)
    return reading
