"""Private BIDS copies of each person's pair of scans: a control, and one for each change.

Each is a dataset of its own with its own results, so an altered scan never meets the user's.
"""

import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from bids_scanrescan.dataset.content import read_content
from bids_scanrescan.dataset.discovery import t1w_files
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.imaging.atrophy import deformation_for
from bids_scanrescan.imaging.deformation import Deformation, resampled, true_change
from bids_scanrescan.imaging.pictures import with_picture_change
from bids_scanrescan.io.atomic import replacing, write_json
from bids_scanrescan.io.images import read_labels, read_scan, write_image
from bids_scanrescan.io.locks import locked
from bids_scanrescan.study.errors import ScanError
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.methods import Method
from bids_scanrescan.study.options.loss_kinds import LossKind
from bids_scanrescan.study.options.sensitivity_design import Change, Pair, Picture
from bids_scanrescan.study.participant_record import Result

# Its labels say what to change, so that every method is given the very same scans.
GUIDE = Method("builtin", "builtin", "cross")
_STEP_MM = np.float32(2**-14)  # a field in such steps compresses to a fraction
_DESCRIPTION = {
    "Name": "ALTERED scans, made by scanrescan sensitivity. They are not measurements of anyone",
    "BIDSVersion": "1.10.0",
}


@dataclass(frozen=True)
class Note:
    """What one copy holds of one person."""

    sources: tuple[str, str]
    basis: dict[str, str]  # each source's SHA-256 in the dataset, or in a changed copy's control
    written: dict[str, str] = field(default_factory=dict)  # each source to its copy's SHA-256
    failure: str = ""
    span: str = ""
    change: Change | None = None
    picture: Picture | None = None
    mixes_surface: bool = False  # a mixed loss of release 0.2.0 had none at the surface
    methods: dict[str, str] = field(default_factory=dict)  # id to report: id that is run for it
    true_change_pct: dict[str, dict[int, float]] = field(default_factory=dict)  # by labels' digest

    def is_made_from(self, control: "Note") -> bool:
        return (self.sources, self.basis) == (control.sources, control.written)

    @property
    def is_outdated(self) -> bool:
        return bool(self.change and self.change.kind is LossKind.MIXED and not self.mixes_surface)


@dataclass(frozen=True)
class Copy:
    root: Path

    @property
    def derivatives(self) -> Derivatives:
        return Derivatives(self.root / "derivatives" / "scanrescan")

    def deformation(self, person: str) -> Path:
        return self.root / person / "deformation.npz"

    def people(self) -> list[str]:
        return sorted(path.parent.name for path in self.root.glob("sub-*/note.json"))

    def note(self, person: str) -> Note | None:
        try:
            return msgspec.json.decode((self.root / person / "note.json").read_bytes(), type=Note)
        except (FileNotFoundError, msgspec.DecodeError):
            return None  # the copy is made again

    def save(self, person: str, note: Note) -> Note:
        write_json(self.root / person / "note.json", note)
        return note

    def holds(self, note: Note) -> bool:
        return bool(note.written) and note.written == self.digests(note.sources)

    def digests(self, sources: Iterable[str]) -> dict[str, str]:
        return {source: read_content(self.root / source).sha256 for source in sources}

    def empty(self, person: str) -> None:
        write_json(self.root / "dataset_description.json", _DESCRIPTION)
        (self.root / person / "note.json").unlink(missing_ok=True)
        for source in t1w_files(self.root, person):
            (self.root / source).unlink()

    def results(self, person: str, note: Note) -> dict[tuple[str, str], Result]:
        """By method id and source; only those of the scans that the copy now holds."""
        record = self.derivatives.load_participant(person)
        return {
            (result.method.id, result.source): result
            for result in (record.results if record else ())
            if result.source in note.written and result.inputs.items() <= note.written.items()
        }


def make_control(control: Copy, pair: Pair) -> Note:
    """Both scans, resampled as a changed scan is, but with no change."""
    person, scans = pair.first.participant_id, (pair.first, pair.second)
    sources = (pair.first.source, pair.second.source)
    basis = {scan.source: read_content(scan.path).sha256 for scan in scans}
    with locked(control.root / person, person):
        note = control.note(person)
        if not (note and (note.sources, note.basis) == (sources, basis) and control.holds(note)):
            control.empty(person)
            try:
                for scan in scans:
                    write_image(control.root / scan.source, resampled(read_scan(scan.path)))
                note = Note(sources, basis, control.digests(sources))
            except ScanError as error:
                note = Note(sources, basis, failure=str(error))
        return control.save(person, replace(note, span=pair.span))


def make_changed(
    copy: Copy, control: Copy, change: Change | Picture, methods: Mapping[str, str], pair: Pair
) -> Note:
    """The control's first scan and the changed second, with each method's true change."""
    person = pair.first.participant_id
    unchanged = control.note(person) or make_control(control, pair)
    results = {
        method: result
        for (method, source), result in control.results(person, unchanged).items()
        if source == pair.second.source
    }
    with locked(copy.root / person, person):
        note = copy.note(person)
        methods = (note.methods if note else {}) | dict(methods)
        is_loss = isinstance(change, Change)
        whole = note and copy.holds(note) and copy.deformation(person).is_file() == is_loss
        if not (note and whole and note.is_made_from(unchanged) and not note.is_outdated):
            copy.empty(person)
            failure = unchanged.failure or _unguided(results.get(GUIDE.id), pair.second.source)
            if not failure:
                _write_changed(copy, control, pair, change, results[GUIDE.id])
            written = {} if failure else copy.digests(unchanged.sources)
            note = Note(unchanged.sources, unchanged.written, written, failure)
            if isinstance(change, Change):
                note = replace(note, change=change, mixes_surface=True)
            else:
                note = replace(note, picture=change)
        true = dict(note.true_change_pct)
        for result in results.values() if note.written and is_loss else ():
            if result.labels and result.labels_sha256 not in true:
                labels = read_labels(control.derivatives.root / result.labels)
                with np.load(copy.deformation(person)) as stored:
                    true[result.labels_sha256] = true_change(labels, Deformation(**stored))
        return copy.save(person, replace(note, methods=methods, true_change_pct=true))


def _unguided(guide: Result | None, source: str) -> str:
    """Poor labels will do, since the true change is measured on each method's own."""
    if guide and guide.failure:
        return f"{source}: no labels say what to change ({guide.failure.reason})"
    found = guide and any(measure.voxel_count for measure in guide.structures)
    return "" if found else f"{source}: {GUIDE.id} did not locate the structures to change"


def _with_loss(copy: Copy, pair: Pair, change: Change, labels: Image) -> Image:
    scan = read_scan(pair.second.path)
    exact = deformation_for(
        scan, labels, dict.fromkeys(change.labels, -change.loss_pct), change.kind
    )
    deformation = replace(exact, offsets=np.rint(exact.offsets / _STEP_MM) * _STEP_MM)
    with replacing(copy.deformation(pair.first.participant_id)) as partial:
        np.savez_compressed(partial, **vars(deformation))
    return resampled(scan, deformation)


def _write_changed(
    copy: Copy, control: Copy, pair: Pair, change: Change | Picture, guide: Result
) -> None:
    person = pair.first.participant_id
    labels = read_labels(control.derivatives.root / str(guide.labels))
    if isinstance(change, Change):
        changed = _with_loss(copy, pair, change, labels)
    else:
        unchanged = read_scan(control.root / pair.second.source)
        changed = with_picture_change(unchanged, labels, change.kind)
    write_image(copy.root / pair.second.source, changed)
    link = copy.root / pair.first.source
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(os.path.relpath(control.root / pair.first.source, link.parent))
    # The runner keeps what still holds of these, which spares the first scan a second run.
    if not copy.derivatives.record(person).exists():
        results = copy.derivatives.root / person
        shutil.copytree(control.derivatives.root / person, results, dirs_exist_ok=True)
