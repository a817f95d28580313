"""One T1w image of the input dataset."""

from dataclasses import dataclass, field
from pathlib import Path

from bids_scanrescan.study.ids import stem_of

# The columns that name a scan in every table.
SCAN_IDS = ["participant_id", "session_id", "run"]

# Of the files that are scans. MP2RAGE's uniform image serves where a person has no T1w.
SUFFIXES = ("T1w", "UNIT1")


@dataclass(frozen=True)
class Scan:
    dataset: Path
    source: str  # the image's path inside the dataset
    participant_id: str  # sub-01
    session_id: str  # ses-1, or n/a
    run: str  # as in the file name, such as 01, or n/a
    acq_time: str | None = None
    scanner: str | None = None
    # Sidecar values that should not change between a person's scans, such as RepetitionTime.
    protocol: dict[str, str] = field(default_factory=dict, compare=False)
    age: float | None = field(default=None, compare=False)  # in years, at this visit
    days_from_baseline: float | None = field(default=None, compare=False)

    @property
    def path(self) -> Path:
        return self.dataset / self.source

    @property
    def stem(self) -> str:
        """The file name's entities, such as `sub-01_ses-1_run-2`; unique in a study."""
        return stem_of(self.source)
