"""Ways of putting a known loss into a real scan, for benchmarks/builtin.py."""

import numpy as np
from scipy import ndimage

from bids_scanrescan.imaging.atrophy import Deformation, deformation_for
from bids_scanrescan.imaging.geometry import bounding_box, crop
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.structures import STRUCTURES

LEFT = [each.label for each in STRUCTURES if each.hemisphere != "R"]
RIGHT = [each.label for each in STRUCTURES if each.hemisphere == "R"]
# Few structures of either half touch each other, so each shrinks beside neighbours that do not.
_APART = ("accumbens", "amygdala", "pallidum", "thalamus")
ONE_HALF = [each.label for each in STRUCTURES if (each.name in _APART) == (each.hemisphere == "L")]
OTHER_HALF = [each.label for each in STRUCTURES if each.label not in ONE_HALF]
_FADE_MM = 4.0


def poisson(labels: Image, chosen: list[int], loss_pct: float) -> Deformation:
    """What `scanrescan sensitivity` does: the surroundings move in and keep their volume."""
    return deformation_for(labels, dict.fromkeys(chosen, -loss_pct))


def scaling(labels: Image, chosen: list[int], loss_pct: float, along=(1, 1, 1)) -> Deformation:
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


def flattening(labels: Image, chosen: list[int], loss_pct: float) -> Deformation:
    """Only the height shrinks. The method has no such mode, and no setting was chosen by it."""
    return scaling(labels, chosen, loss_pct, along=(0, 0, 1))


# Name: the deformation, whose outline it follows, and the structures of each of its two runs.
KINDS = {
    "Poisson, own labels": (poisson, "own", (ONE_HALF, OTHER_HALF)),
    "Poisson, manual labels": (poisson, "manual", (LEFT, RIGHT)),
    "scaling, apart": (scaling, "manual", (ONE_HALF, OTHER_HALF)),
    "scaling, one side": (scaling, "manual", (LEFT, RIGHT)),
    "flattening, apart": (flattening, "manual", (ONE_HALF, OTHER_HALF)),
}
