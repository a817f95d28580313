"""Known changes of volume, put into an image by a smooth deformation.

The displacement is the gradient of a solution of Poisson's equation whose source lies in the
structures. Tissue around them moves but keeps its volume, until the field fades out beyond the
last structure. What a deformation does to a structure is never taken from its source: it is
measured by carrying the structure's surface through the field.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.interpolate import BSpline

from bids_scanrescan.imaging.geometry import (
    Points,
    bounding_box,
    box_around,
    corners,
    crop,
    move,
    resample_labels,
)
from bids_scanrescan.study.image import Affine, Image

FADE_MM = 14.0
TOLERANCE_PCT = 0.005
_SOFT_MM = 1.0  # no label knows the boundary better, and a hard edge would favour its maker
_ORDER = 5
_GRID_SHIFT = 0.25
_FINEST_MM = 0.9  # of the field's grid; finer would cost much and change little
_MAX_CORRECTIONS = 20
_MAX_INVERSION_STEPS = 50


@dataclass(frozen=True)
class Deformation:
    """Where each point of a changed image is read from in the original. Zero off its grid."""

    offsets: NDArray[np.float32]  # (3, x, y, z), world mm
    affine: Affine

    def sources(self, points: Points) -> Points:
        voxels = move(points, np.linalg.inv(self.affine))
        moves = [ndimage.map_coordinates(axis, voxels, order=1) for axis in self.offsets]
        return np.asarray(points + np.stack(moves))

    def destinations(self, points: Points) -> Points:
        """The inverse of `sources`, by fixed-point iteration."""
        moved = points
        for _ in range(_MAX_INVERSION_STEPS):
            miss = points - self.sources(moved)
            moved = moved + miss
            if np.abs(miss).max() < 1e-4:
                break
        return moved


@dataclass(frozen=True)
class Outline:
    vertices: Points
    faces: NDArray[np.integer[Any]]

    @property
    def volume(self) -> float:
        a, b, c = (self.vertices.T - self.vertices.mean(axis=1))[self.faces.T]
        return abs(float(np.sum(a * np.cross(b, c)))) / 6

    def change_pct(self, deformation: Deformation) -> float:
        moved = Outline(deformation.destinations(self.vertices), self.faces)
        return 100 * (moved.volume / self.volume - 1)


def outlines_of(labels: Image) -> dict[int, Outline]:
    found = {}
    for label, box in enumerate(ndimage.find_objects(labels.data), start=1):
        if box is not None:
            part = crop(labels, box)
            found[label] = _outer_faces(Image(part.data == label, part.affine))
    return found


def _outer_faces(mask: Image) -> Outline:
    """The voxels' own faces, four triangles to each. A smoothed surface would hold less volume."""
    padded = np.pad(mask.data, 1).astype(np.int8)
    triangles = []
    for axis in range(3):
        along, u, v = np.roll(np.eye(3, dtype=int), -axis, axis=0)
        steps = np.diff(padded, axis=axis)
        for turn in (1, -1):
            # In half voxels, so that the vertices that faces share are equal.
            centre = 2 * np.argwhere(steps == turn) + along
            ring = [centre + corner for corner in (u + v, v - u, -u - v, u - v)][::turn]
            triangles += [np.stack([centre, ring[i - 1], ring[i]], axis=1) for i in range(4)]
    grid = 2 * np.array(padded.shape)
    keys = np.ravel_multi_index(np.concatenate(triangles).reshape(-1, 3).T, grid)
    vertices, faces = np.unique(keys, return_inverse=True)
    voxels = np.array(np.unravel_index(vertices, grid)) / 2 - 1
    return Outline(move(voxels, mask.affine), faces.reshape(-1, 3))


def true_change(labels: Image, deformation: Deformation) -> dict[int, float]:
    """The percent change of volume that a deformation gives each label, on any grid."""
    return {label: each.change_pct(deformation) for label, each in outlines_of(labels).items()}


def deformation_for(labels: Image, change_pct: Mapping[int, float]) -> Deformation:
    """Change these labels' volumes by these percentages, and every other label's by none.

    A loss is negative. Labels that are absent from the image are ignored.
    """
    box = _around(labels)
    outlines = outlines_of(box)
    wanted = {label: change_pct.get(label, 0.0) for label in outlines}
    strength = np.zeros(max(outlines) + 1, np.float32)
    achieved = dict.fromkeys(outlines, 0.0)
    for _ in range(_MAX_CORRECTIONS):
        for label in outlines:
            strength[label] += np.log((100 + achieved[label]) / (100 + wanted[label]))
        source = ndimage.gaussian_filter(strength[box.data], _SOFT_MM / box.voxel_size, truncate=3)
        deformation = _diverging(Image(source, box.affine))
        achieved = {label: outline.change_pct(deformation) for label, outline in outlines.items()}
        if all(abs(achieved[label] - wanted[label]) < TOLERANCE_PCT for label in outlines):
            break
    return deformation


def resampled(image: Image, deformation: Deformation | None = None) -> Image:
    """The image, deformed if asked, by one fifth-order spline on a grid a quarter voxel along.

    Interpolation smooths not at all on a voxel and most midway between two. From a quarter of the
    way, a small displacement sharpens as often as it smooths, so an image without a deformation
    is a fair control for one with it. A masked background stays zero.
    """
    affine = image.affine @ from_matvec(np.eye(3), np.full(3, _GRID_SHIFT))
    spline = ndimage.spline_filter(image.data, _ORDER, output=np.float32, mode="mirror")
    basis = BSpline.basis_element(np.arange(_ORDER + 2) - (_ORDER + 1) / 2, extrapolate=False)
    weights = np.nan_to_num(basis(np.arange(-3, 4) - _GRID_SHIFT))
    data = spline
    for axis in range(3):  # a plain shift is separable, which is far quicker
        data = ndimage.correlate1d(data, weights, axis, mode="mirror")
    near_tissue = ndimage.maximum_filter(image.data != 0, size=3)
    data[~near_tissue] = 0
    if deformation is not None:
        reach = move(corners(deformation.offsets.shape[1:]), deformation.affine)
        part = crop(Image(data, affine), box_around(move(reach, np.linalg.inv(affine)), data.shape))
        points = move(np.indices(part.data.shape, np.float64).reshape(3, -1), part.affine)
        voxels = move(deformation.sources(points), np.linalg.inv(image.affine))
        values = ndimage.map_coordinates(
            spline, voxels, order=_ORDER, mode="mirror", prefilter=False
        )
        values *= ndimage.map_coordinates(near_tissue, voxels, order=0, mode="nearest")
        part.data[...] = values.reshape(part.data.shape)
    return Image(np.maximum(data, image.data.min(), dtype=np.float32), affine)


def _around(labels: Image) -> Image:
    """The labels in a box with room for the field to fade, of a size that transforms quickly."""
    tight = crop(labels, bounding_box(labels.data))
    if (zoom := np.maximum(_FINEST_MM / labels.voxel_size, 1)).max() > 1:
        size = np.ceil(tight.data.shape / zoom).astype(int).tolist()
        tight = resample_labels(tight, size, tight.affine @ np.diag([*zoom, 1]))
    before = np.ceil(FADE_MM / tight.voxel_size).astype(int) + 2
    shape = np.array([fft.next_fast_len(n, real=True) for n in tight.data.shape + 2 * before])
    data = np.pad(tight.data, np.stack([before, shape - before - tight.data.shape], axis=1))
    return Image(data, tight.affine @ from_matvec(np.eye(3), -before))


def _diverging(source: Image) -> Deformation:
    """The field whose divergence is `source`, faded to zero at the edge of the grid."""
    shape, spacing = source.data.shape, source.voxel_size.astype(np.float32)
    frequencies = np.ix_(fft.fftfreq(shape[0]), fft.fftfreq(shape[1]), fft.rfftfreq(shape[2]))
    laplacian: Any = sum(
        -np.square(2 * np.sin(np.pi * frequency, dtype=np.float32) / step)
        for frequency, step in zip(frequencies, spacing, strict=True)
    )
    laplacian[0, 0, 0] = np.inf
    potential = fft.irfftn(fft.rfftn(source.data) / laplacian, shape)
    moves = np.stack(np.gradient(potential, *spacing))
    positions: Any = np.indices(shape, sparse=True)
    for position, size, step in zip(positions, shape, spacing, strict=True):
        to_edge = np.minimum(position, size - 1 - position) * step
        moves *= np.sin(np.pi / 2 * np.minimum(to_edge / FADE_MM, 1), dtype=np.float32) ** 2
    directions = (source.affine[:3, :3] / spacing).astype(np.float32)
    return Deformation(np.tensordot(directions, moves, axes=1), source.affine)
