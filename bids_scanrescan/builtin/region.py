"""The box of template space that the method works in, and a scan's intensities on it.

Points of the region are voxel coordinates, which are also template millimetres.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np
from nibabel.affines import from_matvec

from bids_scanrescan.builtin.atlas import template
from bids_scanrescan.builtin.grids import (
    Floats,
    Mask,
    blur,
    canonical,
    gaussian_weights,
    grid_points,
    sample,
    separable,
)
from bids_scanrescan.imaging.geometry import Box, box_around, corners, crop, move, trilinear
from bids_scanrescan.study.image import Affine, Image

# It holds ventricles of 200 mL, and is its own mirror image.
SHAPE = (96, 144, 128)
GRID: Affine = from_matvec(np.eye(3), [-47.5, -98.0, -72.0])

_FINE_MM = 0.55
_SMOOTHING_MM = 0.35
_LOBES = 4


@cache
def region_voxels() -> Floats:
    return grid_points(SHAPE)


@cache
def template_in_region(shape: tuple[int, ...]) -> Floats:
    """The template at the centres of this many cells that span the region."""
    sides = np.divide(SHAPE, shape)
    return sample(
        template(), grid_points(shape, from_matvec(np.diag(sides), sides / 2 - 0.5)), GRID
    )


def region_box(part: Image) -> Box:
    """Where an image lies whose world is the region's voxels."""
    corner = part.affine[:3, 3].astype(int)
    return tuple(slice(a, a + n) for a, n in zip(corner, part.data.shape, strict=True))


def on_region(part: Image) -> Floats:
    whole = np.zeros(SHAPE, np.float32)
    whole[region_box(part)] = part.data
    return whole


def near_region(image: Image, template_to_scan: Affine) -> Image:
    """A copy of as much of a scan as the region needs."""
    reach = move(corners(SHAPE), np.linalg.inv(image.affine) @ template_to_scan @ GRID)
    part = crop(image, box_around(reach, image.data.shape, margin=_LOBES))
    part = canonical(part if min(part.data.shape) > _LOBES else image)
    # Zero is not always black: MP2RAGE's images, for one, are stored with an offset.
    part.data[...] -= np.percentile(image.data[::3, ::3, ::3], 2)
    return part


@dataclass(frozen=True, eq=False)
class View:
    """A scan, read at points of the region."""

    image: Image
    to_scan: Affine  # from the region's voxels to the scan's world

    @property
    def voxel_volume(self) -> float:
        """Of one voxel of the region, in this scan."""
        return abs(float(np.linalg.det(self.to_scan[:3, :3])))

    @cached_property
    def white(self) -> float:
        cells = np.argwhere(template_in_region(tuple(n // 4 for n in SHAPE)) > 0.9)
        values = sample(self.image, 4 * cells.T.astype(np.float32) + 1.5, self.to_scan)
        return float(np.percentile(values[values > 0], 70)) if values.max() > 0 else 1.0

    def intensities(self, voxels: Floats) -> Floats:
        """With white matter near 1."""
        fine = _upsampled(self)
        return trilinear(fine.data, move(voxels, np.linalg.inv(fine.affine) @ self.to_scan))

    def usable(self) -> Mask:
        """Clear of the edge of the field of view or a brain mask, which differ between scans."""
        measured = Image((self.image.data != 0).astype(np.float32), self.image.affine)
        return blur(sample(measured, region_voxels(), self.to_scan), 1.0) > 0.9


@lru_cache(maxsize=2)
def _upsampled(view: View) -> Image:
    """Sinc interpolation, after which trilinear sampling blurs alike at every pose."""
    image = view.image
    steps = _FINE_MM / image.voxel_size
    matrices = [
        _sinc_weights(size, step) @ gaussian_weights(size, _SMOOTHING_MM / side)
        for size, step, side in zip(image.data.shape, steps, image.voxel_size, strict=True)
    ]
    return Image(
        separable(image.data / np.float32(view.white), matrices),
        image.affine @ np.diag([*steps, 1]),
    )


def _sinc_weights(size: int, step: float) -> Floats:
    distance = np.arange(0, size - 1 + step, step)[:, None] - np.arange(size)
    weights = np.sinc(distance) * np.sinc(distance / _LOBES) * (np.abs(distance) < _LOBES)
    weights[np.abs(weights) < 1e-6] = 0
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), dtype=np.float32)
