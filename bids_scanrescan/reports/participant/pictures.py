"""The pictures of a participant page. Each scan is read once, and its slices stored once."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.imaging.geometry import bounding_box, crop
from bids_scanrescan.io.images import read_image
from bids_scanrescan.reports.overlays import Labels, disagreement, outline_paths
from bids_scanrescan.reports.participant.close_ups import CloseUps, upright_points
from bids_scanrescan.reports.participant.volumes import head_sizes
from bids_scanrescan.reports.review.voxels import remove_outdated_images, write_review_images
from bids_scanrescan.reports.slices import Pose, data_url, pose_of, read_shown
from bids_scanrescan.study.errors import ScanError
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.participant_record import ParticipantRecord, Result, ScanRecord
from bids_scanrescan.study.structures import BY_LABEL


@dataclass
class DrawnScan:
    number: int
    source: str
    is_aligned: bool
    brain: str  # data URLs
    structures: str
    outlines: dict[str, dict[int, str]] = field(default_factory=dict)  # by method and label
    intracranial: str = ""  # its outline on the pictures of the whole brain
    close_ups: str = ""
    close_outlines: dict[str, dict[int, str]] = field(default_factory=dict)
    # By method: which template the map is against, and the map.
    maps: dict[str, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Disagreement:
    scan: DrawnScan
    methods: tuple[str, str]
    picture: str


@dataclass
class Pictures:
    scans: list[DrawnScan] = field(default_factory=list)
    close_labels: Sequence[int] = ()  # the structures of the close-ups, from the top
    between_methods: list[Disagreement] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Sliced:
    scan: DrawnScan
    method: str
    labels: Labels
    offered: frozenset[int]

    def against(self, other: "_Sliced") -> Disagreement:
        shared = np.zeros(256, np.uint8)
        ids = list(self.offered & other.offered)
        shared[ids] = ids
        picture = disagreement(shared[self.labels], shared[other.labels])
        return Disagreement(self.scan, (self.method, other.method), picture)


def draw_scans(
    derivatives: Derivatives, dataset: Path, record: ParticipantRecord, scans: Sequence[ScanRecord]
) -> Pictures:
    """Each method is compared with the next."""
    pictures, figures = Pictures(), derivatives.figures(record.participant_id)
    remove_outdated_images(figures, record)
    aligned = record.comparison.scan_to_person if record.comparison else {}
    close_ups: CloseUps | None = None
    to_scans: dict[str, Affine] = {}
    for number, scan in enumerate(scan for scan in scans if scan.examination):
        try:
            image = read_shown(dataset, scan)
        except ScanError as error:
            pictures.unreadable.append(f"{scan.source}: {error.cause}")
            continue
        pose = pose_of(record, scan, image)
        mosaic = pose.structures()
        brain, structures = (
            data_url(PIL.Image.fromarray(each.grey(image, pose.to_scan)), "jpeg")
            for each in (pose.brain(), mosaic)
        )
        drawn = DrawnScan(number, scan.source, scan.stem in aligned, brain, structures)
        pictures.scans.append(drawn)
        drawn.intracranial = _intracranial(derivatives, record, scan, pose, pictures.unreadable)
        stored = _stored_labels(derivatives, record, scan, pictures.unreadable)
        sliced = []
        for result, labels in stored:
            offered = frozenset(measure.label for measure in result.structures)
            now = _Sliced(drawn, result.method.id, mosaic.labels(labels, pose.to_scan), offered)
            drawn.outlines[now.method] = outline_paths(now.labels, mosaic)
            sliced.append(now)
        pictures.between_methods += [a.against(b) for a, b in itertools.pairwise(sliced)]
        if by_digest := {result.labels_sha256: labels for result, labels in stored}:
            write_review_images(figures, scan.stem, image, pose, brain, by_digest)
        if drawn.is_aligned and len(aligned) > 1:
            to_scans[scan.source] = pose.to_scan
            close_ups = close_ups or _close_ups(derivatives, record, scans, image)
        if drawn.is_aligned and close_ups:
            drawn.close_ups = close_ups.picture(image, pose.to_scan)
            for result, labels in stored:
                drawn.close_outlines[result.method.id] = close_ups.outlines(labels, pose.to_scan)
    if close_ups:
        pictures.close_labels = close_ups.labels
        _add_maps(derivatives, record, close_ups, to_scans, pictures)
    return pictures


def _intracranial(
    derivatives: Derivatives,
    record: ParticipantRecord,
    scan: ScanRecord,
    pose: Pose,
    unreadable: list[str],
) -> str:
    head_size = head_sizes(record).get(scan.source)
    if not (head_size and head_size.image):
        return ""
    try:
        fractions = read_image(derivatives.root / head_size.image)
    except ScanError as error:
        unreadable.append(f"{head_size.image}: {error.cause}")
        return ""
    mosaic = pose.brain()
    return outline_paths(mosaic.inside(fractions, pose.to_scan), mosaic, [1]).get(1, "")


def _close_ups(
    derivatives: Derivatives, record: ParticipantRecord, scans: Sequence[ScanRecord], image: Image
) -> CloseUps | None:
    """Each structure is cut where it lies in the first scan that has it."""
    assert record.comparison
    offered = {each.label for r in record.results for each in r.structures if each.voxel_count}
    points: dict[int, NDArray[np.floating]] = {}
    for scan in scans:
        if scan.stem in record.comparison.scan_to_person and not offered <= points.keys():
            to_scan = pose_of(record, scan, image).to_scan
            for _, labels in _stored_labels(derivatives, record, scan, []):
                if not offered <= points.keys():
                    points = upright_points(labels, to_scan) | points
    ordered = {label: points[label] for label in BY_LABEL if label in points}
    return CloseUps.around(ordered) if ordered else None


def _add_maps(
    derivatives: Derivatives,
    record: ParticipantRecord,
    close_ups: CloseUps,
    to_scans: Mapping[str, Affine],
    pictures: Pictures,
) -> None:
    drawn = {scan.source: scan for scan in pictures.scans}
    for result in record.results:
        # Without every scan of the template, its pose is not known.
        if result.change_map and {result.source, *result.inputs} <= to_scans.keys():
            try:
                percent = read_image(derivatives.root / result.change_map)
            except ScanError as error:
                pictures.unreadable.append(f"{result.change_map}: {error.cause}")
                continue
            picture = close_ups.change_map(percent, [to_scans[each] for each in result.inputs])
            drawn[result.source].maps[result.method.id] = (result.fingerprint, picture)


def _stored_labels(
    derivatives: Derivatives, record: ParticipantRecord, scan: ScanRecord, unreadable: list[str]
) -> list[tuple[Result, Image]]:
    stored = []
    for result in sorted(record.results, key=lambda result: result.method.id):
        if result.source == scan.source and result.labels and result.structures:
            try:
                labels = read_image(derivatives.root / result.labels, np.uint8)
            except ScanError as error:
                unreadable.append(f"{result.labels}: {error.cause}")
            else:
                part = crop(labels, bounding_box(labels.data, 1))
                stored.append((result, Image(part.data.copy(), part.affine)))
    return stored
