"""The probability of each structure in one image of the region."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel.affines import from_matvec
from scipy.special import expit, logit

from bids_scanrescan.builtin.atlas import template, template_labels
from bids_scanrescan.builtin.grids import (
    Floats,
    Mask,
    blur,
    grid_points,
    sample,
    transformed,
    trilinear,
)
from bids_scanrescan.builtin.region import SHAPE, in_region
from bids_scanrescan.builtin.registration import FLUID, register
from bids_scanrescan.imaging.geometry import Box, bounding_box, box_around, corners, crop, inside
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.structures import BY_LABEL

_DOUBT_MM = 0.9  # about where a registered boundary lies
_SPREAD = 0.07  # of intensity within a tissue, where white matter is 1
_SURROUNDINGS_MM = 1.5
_DARKEST_TISSUE = 0.5
_STRIDE = 4


@dataclass(frozen=True)
class Labelling:
    # Probabilities by label id, on tight boxes whose world is the region's voxels.
    structures: dict[int, Image]
    brain: Mask


def region_box(part: Image) -> Box:
    corner = part.affine[:3, 3].astype(int)
    return tuple(slice(a, a + n) for a, n in zip(corner, part.data.shape, strict=True))


def label(image: Floats) -> Labelling:
    """The registered atlas draws each boundary, and intensity moves it where it shows an edge."""
    fit = register(image, in_region(template()))
    structures, total = {}, np.zeros(SHAPE, np.float32)
    sparse = fit.places[:, ::_STRIDE, ::_STRIDE, ::_STRIDE]
    for name, odds in _log_odds().items():
        to_part = np.linalg.inv(odds.affine)
        near = bounding_box(inside(transformed(to_part, sparse), odds.data.shape[1:]))
        box = tuple(slice(_STRIDE * side.start, _STRIDE * side.stop) for side in near)
        constant, slope = trilinear(odds.data, transformed(to_part, fit.places[:, *box]))
        intensity = fit.intensities[box]
        probability = expit(constant + slope * intensity)
        if BY_LABEL[name].name != "lateral_ventricle":
            # A slit in the template, such as the third ventricle, can be wide open in a scan.
            probability *= expit((intensity - _DARKEST_TISSUE) / 0.03)
        # The floor of the odds would otherwise add a share of the box to the volume.
        probability = np.maximum(1.01 * probability - 0.01, 0)
        total[box] += probability
        part = Image(probability, from_matvec(np.eye(3), [side.start for side in box]))
        structures[name] = crop(part, bounding_box(probability, 1))
    for part in structures.values():
        part.data[...] /= np.maximum(total[region_box(part)], 1)
    return Labelling(structures, fit.brain)


@cache
def _log_odds() -> dict[int, Image]:
    """For each structure, two channels: log odds are the first plus the second times intensity."""
    labels, found = in_region(template_labels()), {}
    tissue = Image(np.maximum(in_region(template()), FLUID), np.eye(4))
    for name in BY_LABEL:
        box = bounding_box(labels == name, 6)
        part, mask = crop(tissue, box), (labels[box] == name).astype(np.float32)
        prior = np.clip(blur(mask, _DOUBT_MM), 1e-3, 1 - 1e-3)
        within, beyond = (
            (blur(sure * part.data, _SURROUNDINGS_MM) + 1e-4 * part.data)
            / (blur(sure, _SURROUNDINGS_MM) + 1e-4)
            for sure in (mask * prior**2, (1 - mask) * (1 - prior) ** 2)
        )
        contrast = within - beyond
        slope = contrast / (_SPREAD**2 + (contrast / 4) ** 2)
        constant = 2 * logit(prior) - slope * (within + beyond) / 2
        found[name] = Image(np.stack([constant, slope]), part.affine)
    return found


def draw(
    labelling: Labelling, grid: Image, to_scan: Affine, offsets: Floats | None = None
) -> Image:
    """The most probable structure of each voxel of a scan that lies `offsets` off the region."""
    labels = np.zeros(grid.data.shape, np.uint8)
    best, rest = np.zeros(labels.shape, np.float32), np.ones(labels.shape, np.float32)
    to_region = np.linalg.inv(to_scan) @ grid.affine
    for name, part in labelling.structures.items():
        reach = transformed(part.affine, corners(part.data.shape))
        own = None if offsets is None else np.ascontiguousarray(offsets[:, *region_box(part)])
        if own is not None:
            reach = np.hstack(
                [reach + end(own, axis=(1, 2, 3))[:, None] for end in (np.min, np.max)]
            )
        box = box_around(transformed(np.linalg.inv(to_region), reach), labels.shape)
        corner = from_matvec(np.eye(3), [side.start for side in box])
        voxels = grid_points(labels[box].shape, to_region @ corner)
        if own is not None:  # a smooth displacement's inverse is close to its negative
            voxels -= trilinear(own, transformed(np.linalg.inv(part.affine), voxels))
        share = sample(part, voxels)
        labels[box][share > best[box]] = name
        best[box] = np.maximum(best[box], share)
        rest[box] -= share
    labels[rest >= best] = 0
    return crop(Image(labels, grid.affine), bounding_box(labels, 1))
