"""Checks of each scan, and between one person's scans, before any tool runs."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bids_scanrescan.builtin.alignment import align
from bids_scanrescan.builtin.placement import POOR_FIT, brain_points, place
from bids_scanrescan.imaging.geometry import move, to_ras
from bids_scanrescan.io.images import read_scan, read_scan_as_stored
from bids_scanrescan.io.intensities import with_true_zero
from bids_scanrescan.qc.consistency import changes_of_acquisition
from bids_scanrescan.qc.copies import is_copy, voxel_digest
from bids_scanrescan.qc.identity import (
    SAME_PERSON,
    folding,
    matching_sets,
    one_person,
    similarities,
)
from bids_scanrescan.qc.misplacement import likely_cause
from bids_scanrescan.qc.scan_quality import quality_measures, saturated_pct
from bids_scanrescan.qc.sketches import Sketch
from bids_scanrescan.qc.visits import Visit, compare_pictures
from bids_scanrescan.study.errors import some
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.records import Examination, Placement, ScreeningComparison
from bids_scanrescan.study.scans import Scan

# Mulder et al. (2014) found less than this between the runs of every visit.
USUAL_DISPLACEMENT_MM = 5.0
# Where only fat and vessels are clipped, real heads reach 1.2%.
MOST_SATURATED_PCT = 3.0
_ZERO_RESTORED = (
    "It is stored as z-scores, or with other negative intensities. Its darkest voxels were taken "
    "as zero. The scanner's own image would be better."
)


def is_found(placement: Placement) -> bool:
    return placement.fit >= POOR_FIT


def placement_problems(placement: Placement) -> tuple[str, ...]:
    if is_found(placement):
        return ()
    return (f"wrong alignment to the template (fit {placement.fit:.2f}, under {POOR_FIT:g})",)


def examine(scan: Scan) -> Examination:
    stored = read_scan_as_stored(scan.path)
    image = with_true_zero(stored, scan.path)
    is_restored = image is not stored and image.data.max() != stored.data.max()
    return replace(examine_image(image), notes=(_ZERO_RESTORED,) * bool(is_restored))


def examine_image(image: Image, placement: Placement | None = None) -> Examination:
    placement = placement or place(image)
    problems = placement_problems(placement)
    brain = move(brain_points(4, -6.0), placement.template_to_scan)
    measures = {}
    if is_found(placement):
        saturated = saturated_pct(image, brain)
        measures = quality_measures(image, brain) | {"saturated_pct": saturated}
        if saturated > MOST_SATURATED_PCT:
            share = f"{saturated:.0f}% of the brain has the highest intensity"
            problems = (f"the scan is saturated ({share}): convert it again without clipping",)
    else:
        problems += (f"likely cause: {likely_cause(image)}",)
    # In RAS order, so that two scans' voxel sizes compare however their files store the axes.
    upright = to_ras(image)
    (i, j, k), (x, y, z) = upright.data.shape, upright.voxel_size.tolist()
    return Examination(
        placement=placement,
        voxel_digest=voxel_digest(image.data),
        shape=(i, j, k),
        voxel_size=(x, y, z),
        measures={"template_fit": placement.fit, **measures},
        problems=problems,
    )


def compare(
    scans: Sequence[Scan], examinations: Sequence[Examination], vouched: Collection[Scan] = ()
) -> ScreeningComparison:
    """Of files that hold the same image, the first in `scans` is kept.

    The `vouched` scans count as one person's, however little they look alike. A mirror image is
    rejected all the same.
    """
    examined = dict(zip(scans, examinations, strict=True))
    first_with = {examined[scan].voxel_digest: scan for scan in reversed(scans)}
    copies = {s: first for s in scans if (first := first_with[examined[s].voxel_digest]) != s}
    # Without a brain to go by, a scan cannot be called someone else's. It fails all the same.
    placed = [s for s in scans if s not in copies and is_found(examined[s].placement)]
    sketches = (
        {s: Sketch.of(read_scan(s.path), examined[s].placement) for s in placed}
        if len(placed) > 1
        else {}
    )
    poses = _aligned(sketches)
    copies |= _altered_copies(sketches, poses)
    distinct = {scan: sketch for scan, sketch in sketches.items() if scan not in copies}
    similarity, strangers = _identify(distinct, poses, vouched)
    accepted = {scan: sketch for scan, sketch in distinct.items() if scan not in strangers}
    if len(accepted) < len(sketches):
        poses = _aligned(accepted)
    if len(placed) == 1:
        poses = {placed[0]: np.eye(4)}

    rejected = {scan: f"the same image as {kept.stem}" for scan, kept in copies.items()} | strangers
    measures = {scan: {"rescan_similarity": max(row.values())} for scan, row in similarity.items()}
    notes = changes_of_acquisition({s: examined[s] for s in scans if s not in rejected})
    for scan, texts in notes.items():
        texts += examined[scan].notes
    if len(accepted) > 1:
        visits = {s: Visit(s, accepted[s], poses[s], examined[s].measures) for s in accepted}
        # Rounded, so that of two scans it is the first.
        usual = max(visits, key=lambda s: round(sum(similarity[s].get(o, 0) for o in visits), 6))
        values, found = compare_pictures(visits.pop(usual), list(visits.values()))
        for scan in accepted:
            measures[scan] |= values[scan]
            notes[scan] += found[scan]
    for copy, kept in copies.items():
        note = f"Also filed as {copy.stem}. Check which of the two it belongs to."
        notes.setdefault(kept, []).append(note)
    for scan in (scan for scan in accepted if scan in vouched):
        notes[scan].append("A user vouched that it is this person's, with --same-person.")
    for scan, mm in _displacements(accepted, poses).items():
        measures[scan]["displacement_mm"] = mm
        if mm >= USUAL_DISPLACEMENT_MM:
            notes[scan].append(f"The brain moved up to {mm:.1f} mm between this visit's runs.")
    return ScreeningComparison(
        scan_to_person={scan.stem: pose.tolist() for scan, pose in poses.items()},
        rejected={scan.stem: reason for scan, reason in rejected.items()},
        measures={scan.stem: values for scan, values in measures.items()},
        notes={scan.stem: tuple(texts) for scan, texts in notes.items() if texts},
    )


def with_unseen(
    found: ScreeningComparison, earlier: ScreeningComparison | None, unseen: Sequence[str]
) -> ScreeningComparison:
    """Carry over what was found earlier of the scans that could not be read this time."""
    if not unseen:
        return found
    earlier = earlier or ScreeningComparison({}, {}, {}, {})

    def carried(values: Mapping[str, Any]) -> dict[str, Any]:
        return {stem: values[stem] for stem in unseen if stem in values}

    old, new, notes = earlier.scan_to_person, dict(found.scan_to_person), dict(found.notes)
    if link := next((stem for stem in new if stem in old), None):
        old_to_new = np.array(new[link]) @ np.linalg.inv(old[link])
        new |= {stem: (old_to_new @ pose).tolist() for stem, pose in carried(old).items()}
    else:
        note = f"Not compared with {some(unseen)}, which could not be read."
        notes |= {stem: (*notes.get(stem, ()), note) for stem in new}
        new = new or carried(old)
    return ScreeningComparison(
        scan_to_person=new,
        rejected=found.rejected | carried(earlier.rejected),
        measures=found.measures | carried(earlier.measures),
        notes=notes | carried(earlier.notes),
        unseen=tuple(unseen),
    )


def _aligned(sketches: dict[Scan, Sketch]) -> dict[Scan, Affine]:
    if len(sketches) < 2:
        return dict.fromkeys(sketches, np.eye(4))
    poses = align([s.brain for s in sketches.values()], [s.placement for s in sketches.values()])
    return dict(zip(sketches, poses, strict=True))


def _altered_copies(sketches: dict[Scan, Sketch], poses: dict[Scan, Affine]) -> dict[Scan, Scan]:
    copies: dict[Scan, Scan] = {}
    for a, b in itertools.combinations(sketches, 2):
        a_to_b = np.linalg.inv(poses[b]) @ poses[a]
        if (
            a not in copies
            and b not in copies
            and is_copy(sketches[a].core, sketches[b].core, a_to_b)
        ):
            copies[b] = a
    return copies


def similarity_of(sketches: Sequence[Sketch], poses: Sequence[Affine]) -> NDArray[np.float64]:
    pairs = list(zip(sketches, poses, strict=True))
    shared = np.mean([move(sketch.points(), pose) for sketch, pose in pairs], axis=0)
    return similarities([folding(s.brain, move(shared, np.linalg.inv(pose))) for s, pose in pairs])


def _identify(
    sketches: dict[Scan, Sketch], poses: dict[Scan, Affine], vouched: Collection[Scan]
) -> tuple[dict[Scan, dict[Scan, float]], dict[Scan, str]]:
    """Each scan's similarity to each other one, and why some cannot be used as this person's."""
    if len(sketches) < 2:
        return {}, {}
    scans = list(sketches)
    similarity = similarity_of(list(sketches.values()), [poses[scan] for scan in scans])
    strangers: dict[Scan, str] = {}
    linked = similarity.copy()
    for one, other in itertools.combinations(matching_sets(similarity), 2):
        if _are_mirror_images(sketches[scans[one[0]]], sketches[scans[other[0]]]):
            linked[one[0], other[0]] = 1
            # The fewer are taken to be the mirrored ones. In a tie, either may be.
            for own, rest in ((one, other), (other, one)):
                if len(own) <= len(rest):
                    reason = _mirrored(scans[rest[0]], is_tie=len(own) == len(rest))
                    strangers |= {scans[index]: reason for index in own}
    kept = one_person(linked, np.array([scan in vouched for scan in scans]))
    for scan, row, is_kept in zip(scans, similarity, kept, strict=True):
        if not is_kept and scan not in strangers:
            others = kept if kept.any() else row < SAME_PERSON
            names = ", ".join(other.stem for other in itertools.compress(scans, others))
            strangers[scan] = (
                f"a different person from {names} "
                f"(similarity {row[others].max():.2f}, under {SAME_PERSON:g}); if it is the "
                f"same person, run the participant level with --same-person {scan.participant_id}"
            )
    return {
        scan: {other: value for other, value in zip(scans, row, strict=True) if other != scan}
        for scan, row in zip(scans, similarity.tolist(), strict=True)
    }, strangers


def _are_mirror_images(one: Sketch, other: Sketch) -> bool:
    pair = [one, other.mirrored()]
    poses = align([each.brain for each in pair], [each.placement for each in pair])
    return bool(similarity_of(pair, poses)[0, 1] >= SAME_PERSON)


def _mirrored(of: Scan, is_tie: bool) -> str:
    which, again = ("one of them", "both") if is_tie else ("this scan", "it")
    return (
        f"a mirror image of {of.stem}: left and right are exchanged in {which}; "
        f"convert {again} again from the DICOM files"
    )


def _displacements(sketches: dict[Scan, Sketch], poses: dict[Scan, Affine]) -> dict[Scan, float]:
    """How far any point of the brain lies, in the scanner, from its place in another run."""
    largest: dict[Scan, float] = {}
    for a, b in itertools.permutations(sketches, 2):
        if a.session_id == b.session_id:
            brain = move(brain_points(4, 0.0), sketches[a].placement.template_to_scan)
            moved = move(brain, np.linalg.inv(poses[b]) @ poses[a])
            largest[a] = max(largest.get(a, 0), float(np.linalg.norm(moved - brain, axis=0).max()))
    return largest
