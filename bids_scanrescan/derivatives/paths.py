"""Where each file of the output folder lives, and the participant records in it."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import msgspec

from bids_scanrescan.io.atomic import write_json
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.methods import Job, Method
from bids_scanrescan.study.participant_record import ParticipantRecord
from bids_scanrescan.study.records import FORMAT_VERSION
from bids_scanrescan.study.scans import Scan


@dataclass(frozen=True)
class _Versioned:
    format_version: int


def sidecar(path: Path) -> Path:
    return path.with_name(path.name.removesuffix(".gz")).with_suffix(".json")


def _in_template(method: Method) -> str:
    return f"space-individual_desc-{method.name}{str(method.stream).capitalize()}"


@dataclass(frozen=True)
class Derivatives:
    root: Path
    TABLES = ("volumes", "overlap", "quality")  # of each participant

    @property
    def group(self) -> Path:
        return self.root / "group"

    @property
    def sensitivity(self) -> Path:
        return self.root / "sensitivity" / "sensitivity.tsv"

    def page(self, participant_id: str) -> Path:
        return self.root / f"{participant_id}.html"

    def figures(self, participant_id: str) -> Path:
        return self.root / participant_id / "figures"

    def logs(self, participant_id: str) -> Path:
        return self.root / participant_id / "log"

    def table(self, participant_id: str, name: str) -> Path:
        return self.root / participant_id / f"{participant_id}_{name}.tsv"

    def record(self, participant_id: str) -> Path:
        return self.root / participant_id / f"{participant_id}_record.json"

    def labels(self, scan: Scan, method: Method) -> Path:
        stream = f"_desc-{method.stream}" if method.stream else ""
        name = f"{scan.stem}_seg-{method.name}{stream}_dseg.nii.gz"
        return self.root / PurePosixPath(scan.source).parent / name

    def template(self, job: Job) -> Path:
        first = job.scans[0]
        is_by_run = job.method.stream == "pair" and first.run.isdigit()
        spanned = ("ses-",) if is_by_run else ("ses-", "run-")
        shared = "_".join(part for part in first.stem.split("_") if not part.startswith(spanned))
        name = f"{shared}_{_in_template(job.method)}_T1w.nii.gz"
        return self.root / first.participant_id / "anat" / name

    def change_map(self, scan: Scan, method: Method) -> Path:
        name = f"{scan.stem}_{_in_template(method)}_change.nii.gz"
        return self.root / PurePosixPath(scan.source).parent / name

    def is_inside(self, path: Path, participant_id: str) -> bool:
        """A record is data: it must not be able to point a change anywhere else."""
        return path.parent.resolve().is_relative_to((self.root / participant_id).resolve())

    def participants(self) -> list[str]:
        return sorted(folder.name for folder in self.root.glob("sub-*") if folder.is_dir())

    def load_participant(self, participant_id: str) -> ParticipantRecord | None:
        path = self.record(participant_id)
        if not path.is_file():
            return None
        stored = path.read_bytes()
        try:
            version = msgspec.json.decode(stored, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise UserError(
                    path,
                    f"it has output format {version}, and this release reads {FORMAT_VERSION}",
                    "Upgrade bids_scanrescan.",
                )
            return msgspec.json.decode(stored, type=ParticipantRecord)
        except msgspec.DecodeError as error:
            remedy = "Restore it, or delete it and run this participant again."
            raise UserError(path, f"the record is damaged ({error})", remedy) from None

    def save_participant(self, record: ParticipantRecord) -> None:
        write_json(self.record(record.participant_id), record)
