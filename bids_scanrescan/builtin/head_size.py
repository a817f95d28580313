"""The intracranial volume: the brain, and the fluid and membranes around it.

Rays run outwards from the middle of the brain. A small network reads the scan along them, and says
where each meets the skull. training/ builds its weights.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from bids_scanrescan.builtin.atlas import DATA
from bids_scanrescan.builtin.grids import Floats, Mask, grid_points, ramp, sample
from bids_scanrescan.builtin.networks import load_network
from bids_scanrescan.builtin.placement import distance_to_brain
from bids_scanrescan.imaging import geometry
from bids_scanrescan.imaging.geometry import inside, move
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.records import Placement

WEIGHTS = DATA / "head_size.onnx"
# Latitudes run from right to left. Longitudes start and end under the brain.
RAYS = (48, 96)
# Template millimetres along each ray, from where the skull is expected.
DEPTHS = np.arange(-20, 24, dtype=np.float32) + 0.5

_ORIGIN = np.array([0, -18, 12], np.float32)
_BRAIN_SAMPLES = 14  # the first ones of a ray, which set its brightness
_PASSES = 3  # each starts from the last one's surface, so that the template's fit hardly matters
_MOST_UNSEEN = 0.01
_MAP_SHAPE, _MAP_MM = (64, 76, 68), 3.0


@dataclass(frozen=True)
class Intracranial:
    volume_mm3: float
    fraction: Image  # of each voxel, on a coarse grid in the scan's world


class HeadSizeUnknown(Exception):
    """Its message says why this scan has no intracranial volume."""


def intracranial(image: Image, placement: Placement) -> Intracranial:
    if placement.skull_stripped:
        raise HeadSizeUnknown("The skull was stripped from this scan, so its size is unknown.")
    to_scan = np.array(placement.template_to_scan)
    black = np.percentile(image.data[::4, ::4, ::4], 2)  # which is not always zero
    network, radii = load_network(WEIGHTS), template_radii()
    for _ in range(_PASSES):
        expected = smoothed(radii)
        points = move(ray_points(expected + DEPTHS[:, None, None]), to_scan)
        seen = levelled(geometry.sample(image, points, fill=black) - black)
        (offsets,) = network.run(None, {"rays": seen[None]})
        radii = _bridged(expected + offsets[0], blank=seen[DEPTHS > 0].max(axis=0) <= 0)
    if _unseen(image, to_scan, radii) > _MOST_UNSEEN:
        raise HeadSizeUnknown("Part of the skull lies outside this scan, so its size is unknown.")
    volume = float(np.sum(solid_angles() * radii**3 / 3) * abs(np.linalg.det(to_scan)))
    return Intracranial(volume, _as_image(radii, to_scan))


def ray_points(radii: Floats) -> Floats:
    """Template coordinates; `radii` has a leading axis of samples along each ray."""
    latitude, longitude = _angles()
    across = np.sin(latitude)
    directions = np.broadcast_arrays(
        np.cos(latitude), across * np.sin(longitude), -across * np.cos(longitude)
    )
    points = _ORIGIN[:, None, None, None] + np.stack(directions)[:, None] * radii
    return np.asarray(points, dtype=np.float32)


def solid_angles() -> Floats:
    return np.asarray(np.sin(_angles()[0]) * 2 * np.pi**2 / np.prod(RAYS))


@cache
def template_radii() -> Floats:
    """How far each ray runs in the template's brain."""
    points = ray_points(np.arange(0.5, 110)[:, None, None])
    return np.asarray(np.sum(sample(distance_to_brain(), points) < 0, axis=0), dtype=np.float32)


def smoothed(radii: Floats) -> Floats:
    return np.asarray(ndimage.gaussian_filter(radii, 1.5, mode=("nearest", "wrap")))


def levelled(rays: Floats) -> Floats:
    """Intensities over those of the brain nearby, which removes shading."""
    brain = np.square(rays[:_BRAIN_SAMPLES]).mean(axis=0)
    level = np.sqrt(ndimage.gaussian_filter(brain, 6, mode=("nearest", "wrap")))
    return np.asarray(np.clip(rays / (level + 1e-6), 0, 2.5), dtype=np.float32)


def _bridged(radii: Floats, blank: Mask) -> Floats:
    """Where defacing has erased the skull, it follows the template between the rays around."""
    blank = ndimage.binary_dilation(ndimage.binary_opening(blank), iterations=2)
    beyond = np.stack([radii - template_radii(), np.ones_like(radii)]) * ~blank
    total, weight = ndimage.gaussian_filter(beyond, 4, mode=("nearest", "wrap"), axes=(1, 2))
    return np.where(blank, template_radii() + total / (weight + 1e-6), radii)


def _angles() -> tuple[Floats, Floats]:
    rows, columns = RAYS
    return (np.arange(rows)[:, None] + 0.5) * np.pi / rows, (
        np.arange(columns) + 0.5
    ) * np.pi / rows


def _unseen(scan: Image, to_scan: Affine, radii: Floats) -> float:
    """The part of the skull's inner surface that is outside the field of view."""
    voxels = move(ray_points(radii[None]), np.linalg.inv(scan.affine) @ to_scan)
    return float(np.sum(solid_angles() * ~inside(voxels, scan.data.shape)) / (4 * np.pi))


def _as_image(radii: Floats, to_scan: Affine) -> Image:
    corner = to_scan[:3] @ [*_ORIGIN, 1] - _MAP_MM * np.divide(_MAP_SHAPE, 2) - [0, 0, 10]
    grid = from_matvec(_MAP_MM * np.eye(3), corner)
    points = grid_points(_MAP_SHAPE, np.linalg.inv(to_scan) @ grid) - _ORIGIN[:, None, None, None]
    x, y, z = points
    angles = np.stack([np.arctan2(np.hypot(y, z), x), np.arctan2(y, -z) % (2 * np.pi)])
    reach = ndimage.map_coordinates(radii, angles * RAYS[0] / np.pi - 0.5, order=1, mode="nearest")
    return Image(ramp(reach - np.linalg.norm(points, axis=0), -_MAP_MM / 2, _MAP_MM / 2), grid)
