"""Everything that is stored about one participant: `sub-X/sub-X_record.json`."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from bids_scanrescan.study.ids import stem_of
from bids_scanrescan.study.methods import Method
from bids_scanrescan.study.records import Examination, Recipe, ScreeningComparison, StructureMeasure
from bids_scanrescan.study.scans import Scan
from bids_scanrescan.study.structures import MISSING

Key = tuple[str, str]  # a method's id and a scan's source


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Failure:
    reason: str
    log: str = ""


@dataclass(frozen=True)
class Content:
    """What a source file held when it was read."""

    sha256: str  # empty if it could not be read
    stamp: str  # size and times: while they stay the same, the file need not be read again
    link: str = ""  # a link's target still names the content after `datalad drop`


@dataclass(frozen=True)
class ScanRecord:
    """A scan has an examination if it could be read, and a failure if not."""

    source: str
    session_id: str
    run: str
    content: Content
    acq_time: str | None = None
    scanner: str | None = None
    protocol: dict[str, str] = field(default_factory=dict)
    examination: Examination | None = None
    failure: Failure | None = None
    vouched: str = ""  # when a user vouched that this content is the participant's

    @property
    def stem(self) -> str:
        return stem_of(self.source)

    def scan(self, dataset: Path) -> Scan:
        participant_id = PurePosixPath(self.source).parts[0]
        ids = (participant_id, self.session_id, self.run)
        return Scan(dataset, self.source, *ids, self.acq_time, self.scanner, self.protocol)


@dataclass(frozen=True)
class Scale:
    """How much larger a scan shows the skull than the person's scans do on average.

    Each number is 100 times the logarithm of a ratio of volumes, which is close to a percentage.
    """

    measured_pct: float
    error_pct: float  # one standard error
    removed_pct: float  # the part that was taken out of the scan's volumes


@dataclass(frozen=True)
class Result:
    """One method on one scan: labels and measures, or a failure."""

    method: Method
    source: str
    recipe: Recipe
    made: str  # ISO time, UTC
    fingerprint: str = ""
    inputs: dict[str, str] = field(default_factory=dict)  # each scan of the job to its SHA-256
    labels: str | None = None  # inside the output folder, on the scan's grid
    labels_sha256: str = ""  # of the voxels, so that a rating outlives an identical rerun
    template: str | None = None
    structures: tuple[StructureMeasure, ...] = ()
    failure: Failure | None = None
    change_map: str | None = None  # inside the output folder, in the template's world
    scale: Scale | None = None
    notes: tuple[str, ...] = ()  # worth a look, and no reason to exclude

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(name for name in (self.labels, self.template, self.change_map) if name)

    @property
    def key(self) -> Key:
        return self.method.id, self.source


@dataclass(frozen=True)
class LeftOut:
    participant_id: str
    source: str  # n/a for a whole participant
    reason: str

    def __str__(self) -> str:
        return f"{self.participant_id if self.source == MISSING else self.source}: {self.reason}"


@dataclass(frozen=True)
class ParticipantRecord:
    participant_id: str
    format_version: int
    app_version: str
    complete: bool = False  # false while a run is at work on it, and after one was interrupted
    scans: tuple[ScanRecord, ...] = ()
    comparison: ScreeningComparison | None = None  # of the scans that have an examination
    results: tuple[Result, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    # Finished work that is in no table. Its files stay until it is wanted again or replaced.
    shelved_scans: tuple[ScanRecord, ...] = ()
    shelved_results: tuple[Result, ...] = ()

    def rejection(self, scan: ScanRecord) -> Failure | None:
        """Why no method may use this scan."""
        if self.comparison and scan.stem in self.comparison.rejected:
            return Failure(self.comparison.rejected[scan.stem])
        return scan.failure
