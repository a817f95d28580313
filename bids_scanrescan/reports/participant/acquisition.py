"""When and where a person was scanned, without the dates and serial numbers that identify them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_scanrescan.dataset.metadata import Metadata
from bids_scanrescan.reports.wording import duration
from bids_scanrescan.study.clock import Stamp, choose_times, day_of
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.participant_record import ScanRecord
from bids_scanrescan.study.scans import Scan


@dataclass(frozen=True)
class Acquisition:
    days: list[float]  # of each scan, from the first; NaN where it is not known
    scanners: list[str]
    shown_names: dict[str, str]  # of the scanners, by their stored names

    @property
    def times(self) -> list[str]:
        return [_elapsed(days) for days in self.days]

    def between(self, first: int, last: int) -> str:
        """The time from one scan to another, if it is known."""
        days = self.days[last] - self.days[first]
        return duration(days) if days > 0 else ""

    def reworded(self, note: str) -> str:
        """A stored note, with each scanner under the name that pages may show."""
        for stored, shown in self.shown_names.items():
            note = note.replace(f" from {stored} in ", f" from {shown} in ")
            note = note.replace(f" to {stored}.", f" to {shown}.")
        return note


def acquisition_of(dataset: Path, records: Sequence[ScanRecord]) -> Acquisition:
    """Older records hold serial numbers, so a scanner is named by the dataset, or numbered."""
    stored = [record.scan(dataset) for record in records]
    try:
        described = Metadata(dataset).describe(stored)
    except (UserError, OSError):  # the run reports it; a page is still worth having
        described = tuple(Scan(dataset, s.source, "", s.session_id, s.run) for s in stored)
    names: dict[str, str] = {}
    scanners, stamps = [], []
    for then, now in zip(stored, described, strict=True):
        if then.scanner:
            names.setdefault(then.scanner, now.scanner or f"scanner {len(names) + 1}")
        scanners.append(now.scanner or names.get(then.scanner or "", ""))
        elapsed, age = (math.nan if x is None else x for x in (now.days_from_baseline, now.age))
        day = day_of(now.acq_time or then.acq_time)
        stamps.append(Stamp("", then.session_id, day, elapsed, age))
    days = choose_times(stamps).days
    first = min((day for day in days if not math.isnan(day)), default=0)
    return Acquisition([day - first for day in days], scanners, names)


def _elapsed(days: float) -> str:
    if math.isnan(days):
        return ""
    return duration(days) if days else "0"
