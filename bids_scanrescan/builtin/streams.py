"""The built-in method from end to end: each scan alone, or a person's scans together."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from nibabel.affines import from_matvec

from bids_scanrescan.builtin.alignment import align
from bids_scanrescan.builtin.bias_field import bias_field
from bids_scanrescan.builtin.change.difference import mean_of
from bids_scanrescan.builtin.change.displacement import (
    cores,
    jacobian,
    rough_displacements,
)
from bids_scanrescan.builtin.change.measuring import changes_of
from bids_scanrescan.builtin.change.residuals import MOST_UNEXPLAINED
from bids_scanrescan.builtin.change.scale_notes import scale_notes
from bids_scanrescan.builtin.change.skull import head_of, scales
from bids_scanrescan.builtin.drawing import draw
from bids_scanrescan.builtin.fields import expand
from bids_scanrescan.builtin.grids import Floats, blur, grid_points, sample
from bids_scanrescan.builtin.labeller import Shares, label
from bids_scanrescan.builtin.region import GRID, View, near_region, region_box, region_voxels
from bids_scanrescan.imaging.geometry import corners, move
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.participant_record import Scale
from bids_scanrescan.study.records import Placement


@dataclass(frozen=True)
class Measured:
    labels: Image  # on a part of the scan's own grid
    volumes: dict[int, float]  # mm3 by label id
    problems: dict[int, str]  # why a structure has no volume that can be trusted
    change_map: Image | None = None  # in the template's world
    scale: Scale | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Scan:
    """As much of a scan as is kept in memory."""

    part: Image  # around the region
    head: Image | None  # coarse; None unless all of the person's scans have a skull
    placement: Placement


def segment_alone(image: Image, placement: Placement) -> Measured:
    to_scan = np.array(placement.template_to_scan)
    view = View(near_region(image, to_scan), to_scan @ GRID)
    seen = view.intensities(region_voxels())
    found = label(seen / bias_field(seen))
    return Measured(draw(found, view.image, view.to_scan), _volumes(found, view), {})


def segment_together(
    images: Iterable[Image], placements: Sequence[Placement]
) -> tuple[list[Measured], Image]:
    """Each scan's result, and the person's template. `images` may load one at a time."""
    has_skull = not any(placement.skull_stripped for placement in placements)
    scans = []
    for image, placement in zip(images, placements, strict=True):
        fit = np.array(placement.template_to_scan)
        head = head_of(image, fit) if has_skull else None
        scans.append(_Scan(near_region(image, fit), head, placement))
    # No scan is favoured, but rounding would still let their order move a change by 0.02%.
    order = sorted(range(len(scans)), key=lambda index: placements[index].template_to_scan)
    results, template = _together([scans[index] for index in order])
    return [results[rank] for rank in np.argsort(order)], template


def _together(scans: list[_Scan]) -> tuple[list[Measured], Image]:
    views, to_middle = _aligned(scans)
    masks = [view.usable() for view in views]
    terms = rough_displacements((view.intensities(region_voxels()) for view in views), masks)
    images = [
        view.intensities(region_voxels() + expand(own))
        for view, own in zip(views, terms, strict=True)
    ]
    mean = mean_of(images, masks)
    gain = bias_field(mean)
    found = label(mean / gain)
    changes = changes_of(views, masks, images, terms, gain, found)
    results, inner = [], cores(found)
    for view, change, scale in zip(views, changes, _scales(scans, views), strict=True):
        offsets, lost = expand(change.terms), change.lost
        local = jacobian(offsets) / math.exp(scale.removed_pct / 100 if scale else 0)
        volumes = {
            name: mm3 * _mean_over(inner[name], local) * (1 - lost.get(name, 0))
            for name, mm3 in _volumes(found, view).items()
        }
        labels = draw(found, view.image, view.to_scan, offsets)
        change_map = _change_map(local, lost, found, to_middle)
        results.append(Measured(labels, volumes, _problems(change.unexplained), change_map, scale))
    notes = scale_notes([each.volumes for each in results], [each.scale for each in results])
    results = [replace(each, notes=own) for each, own in zip(results, notes, strict=True)]
    return results, _upright(Image(mean, to_middle), 1.0)


def _aligned(scans: list[_Scan]) -> tuple[list[View], Affine]:
    """Each scan's view, and the map from the region's voxels to the template's world."""
    placements = [scan.placement for scan in scans]
    poses = align([scan.part for scan in scans], placements)
    fits = [pose @ each.template_to_scan for pose, each in zip(poses, placements, strict=True)]
    to_middle = np.mean(fits, axis=0) @ GRID
    to_scans = [np.linalg.inv(pose) @ to_middle for pose in poses]
    return list(map(View, (scan.part for scan in scans), to_scans)), to_middle


def _scales(scans: list[_Scan], views: list[View]) -> Sequence[Scale | None]:
    heads = [scan.head for scan in scans if scan.head]
    found = scales(heads, [view.to_scan @ np.linalg.inv(GRID) for view in views]) if heads else None
    return found or [None] * len(scans)


def _mean_over(part: Image, values: Floats) -> float:
    total = (part.data * values[region_box(part)]).sum(dtype=np.float64)
    return float(total / (part.data.sum() + 1e-12))


def _change_map(local: Floats, lost: dict[int, float], shares: Shares, to_middle: Affine) -> Image:
    """What a structure lost at its outline is spread over it, so the map agrees with its volume."""
    local, inside = local.copy(), np.zeros_like(local)
    for name, part in shares.items():
        local[region_box(part)] *= 1 - lost.get(name, 0) * part.data
        inside[region_box(part)] += part.data
    percent = 100 * np.log(np.maximum(local, 0.05)) * (blur(inside, 1.5) > 0.05)
    coarse = _upright(Image(percent, to_middle), 2.0)
    return Image(coarse.data.round(2), coarse.affine)


def _volumes(shares: Shares, view: View) -> dict[int, float]:
    return {name: float(part.data.sum()) * view.voxel_volume for name, part in shares.items()}


def _problems(unexplained: dict[int, float]) -> dict[int, str]:
    return {
        name: f"the template cannot follow this scan ({share:.0%} of the structure holds another "
        "tissue than in the other scans): look for a lesion, surgery or contrast agent"
        for name, share in unexplained.items()
        if share > MOST_UNEXPLAINED
    }


def _upright(image: Image, side_mm: float) -> Image:
    """On a plain grid, which any viewer shows rightly; the region's is sheared."""
    reach = move(corners(image.data.shape), image.affine)
    affine: Affine = from_matvec(side_mm * np.eye(3), reach.min(axis=1))
    shape = (np.ptp(reach, axis=1) / side_mm).astype(int).tolist()
    return Image(sample(image, grid_points(shape, affine)), affine)
