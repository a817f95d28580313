"""Ways of putting a known loss into a real scan, for benchmarks/builtin_change.py."""

import numpy as np
from scipy import ndimage

from bids_scanrescan.imaging.atrophy import deformation_for
from bids_scanrescan.imaging.deformation import Deformation, true_change
from bids_scanrescan.imaging.geometry import bounding_box, crop, resample
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.options.loss_kinds import LossKind
from bids_scanrescan.study.structures import STRUCTURES

HIPPOCAMPI = [17, 53]
LEFT = [each.label for each in STRUCTURES if each.hemisphere != "R"]
# Few structures of either half touch each other, so each shrinks beside neighbours that do not.
_APART = ("accumbens", "amygdala", "pallidum", "thalamus")
ONE_HALF = [each.label for each in STRUCTURES if (each.name in _APART) == (each.hemisphere == "L")]
OTHER_HALF = [each.label for each in STRUCTURES if each.label not in ONE_HALF]
_FADE_MM = 4.0


def of_kind(kind: LossKind):
    """What `scanrescan sensitivity --loss-kind` does."""
    return lambda scan, labels, chosen, loss_pct: deformation_for(
        scan, labels, dict.fromkeys(chosen, -loss_pct), kind
    )


def scaling(
    scan: Image, labels: Image, chosen: list[int], loss_pct: float, along=(1, 1, 1)
) -> Deformation:
    """Each structure is scaled about its centre, and the tissue around it stretches.

    `along` picks the world's axes. Where structures meet, their fields are averaged.
    """
    box = crop(labels, bounding_box(np.isin(labels.data, chosen), 14))
    voxels = np.indices(box.data.shape, np.float32)
    field, total = np.zeros_like(voxels), np.zeros(box.data.shape, np.float32)
    reach = np.zeros_like(total)
    for label in chosen:
        mask = box.data == label
        near = bounding_box(mask, 14)
        distance = ndimage.distance_transform_edt(~mask[near], box.voxel_size)
        fade = np.exp(-0.5 * (distance / _FADE_MM) ** 2)
        share = fade / (distance + 0.5) ** 2
        centre = voxels[:, mask].mean(axis=1)[:, None, None, None]
        field[:, *near] += share * (voxels[:, *near] - centre)
        total[near] += share
        reach[near] = np.maximum(reach[near], fade)
    field *= reach / (total + 1e-12) * ((1 - loss_pct / 100) ** (-1 / sum(along)) - 1)
    field = ndimage.gaussian_filter(field, (0, 1, 1, 1))
    offsets = np.tensordot(np.diag(along) @ box.affine[:3, :3], field, 1)
    return Deformation(offsets.astype(np.float32), box.affine)


def flattening(scan: Image, labels: Image, chosen: list[int], loss_pct: float) -> Deformation:
    """Only the height shrinks. The method has no such mode, and no setting was chosen by it."""
    return scaling(scan, labels, chosen, loss_pct, along=(0, 0, 1))


def retreat(scan: Image, labels: Image, chosen: list[int], loss_pct: float) -> Deformation:
    """The edges that face fluid retreat, by a smooth displacement alone."""
    box = crop(labels, bounding_box(np.isin(labels.data, chosen), 10))
    image, inside = resample(scan, box.data.shape, box.affine).data, np.isin(box.data, chosen)
    wet = ndimage.gaussian_filter(np.float32(image < 0.75 * np.median(image[inside])), 1.0)
    slopes = np.stack(np.gradient(ndimage.gaussian_filter(np.float32(inside), 1.0)))
    field = ndimage.gaussian_filter(-slopes * np.minimum(4 * wet, 1), (0, 1, 1, 1))
    return _of_size(field, box, chosen, loss_pct)


def band(scan: Image, labels: Image, chosen: list[int], loss_pct: float) -> Deformation:
    """The surface retreats, and tissue 1 mm to either side follows it by only 60%."""
    box = crop(labels, bounding_box(np.isin(labels.data, chosen), 10))
    inside = np.isin(box.data, chosen)
    distance = ndimage.distance_transform_edt(~inside) - ndimage.distance_transform_edt(inside)
    distance = ndimage.gaussian_filter(distance - np.sign(distance) / 2, 0.7)
    field = np.stack(np.gradient(distance)) * np.exp(-0.5 * np.minimum(distance**2, 30))
    return _of_size(field, box, chosen, loss_pct)


def _of_size(field, labels: Image, chosen: list[int], loss_pct: float) -> Deformation:
    offsets = 0.1 * np.tensordot(labels.affine[:3, :3], field, 1).astype(np.float32)
    for _ in range(2):
        trial = true_change(labels, Deformation(offsets, labels.affine))
        offsets *= np.float32(-loss_pct / np.mean([trial[label] for label in chosen]))
    return Deformation(offsets, labels.affine)


# Name: the deformation of the manual labels, and the structures of each of its runs.
KINDS = {
    "warp": (of_kind(LossKind.WARP), (ONE_HALF, OTHER_HALF)),
    "surface": (of_kind(LossKind.SURFACE), (HIPPOCAMPI,)),
    "band": (band, (HIPPOCAMPI,)),
    "edge": (of_kind(LossKind.EDGE), (HIPPOCAMPI,)),
    "retreat": (retreat, (HIPPOCAMPI,)),
    "fluid": (of_kind(LossKind.FLUID), (HIPPOCAMPI,)),
    "scaling": (scaling, (HIPPOCAMPI,)),
    "flattening": (flattening, (HIPPOCAMPI,)),
}
