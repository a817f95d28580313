"""Known losses of volume, of the kinds in `LossKind`.

What a loss does to a structure is never taken from its strength: it is measured, and the warp is
corrected until every label changes as was asked.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray
from scipy import fft, ndimage

from bids_scanrescan.imaging.deformation import Deformation, Field, true_change
from bids_scanrescan.imaging.geometry import bounding_box, crop, resample, resample_labels
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.options.loss_kinds import LossKind, parts_of
from bids_scanrescan.study.structures import BY_LABEL

FADE_MM = 14.0
TOLERANCE_PCT = 0.005
_SOFT_MM = 1.0  # no label knows the boundary better, and a hard edge would favour its maker
_CLEFT_MM = 0.5
_EDGE_MM = 1.5  # how far the tissue behind a retreating edge follows it
_SURFACE_MM = 1.0  # likewise for a retreating surface, to each side of it
_HALF_SLOPE = 0.2 / _SURFACE_MM  # of a flat surface that is blurred by so much
_FINEST_MM = 0.9  # of the field's grid; finer would cost much and change little
_MAX_CORRECTIONS = 20
# To stretch a voxel by more would tear the image. The warp does the rest.
_MOST_STRETCH = 0.6
_TRIAL_STRETCH = 0.05


def deformation_for(
    scan: Image, labels: Image, change_pct: Mapping[int, float], kind: LossKind
) -> Deformation:
    """Change these labels' volumes by these percentages, and every other label's by none.

    A loss is negative; growth is always a warp. Labels that are absent are ignored.
    """
    box = _around(labels)
    image = resample(scan, box.data.shape, box.affine).data
    wanted = {label: change_pct.get(label, 0.0) for label in np.unique(box.data)[1:].tolist()}
    fluid = _fluid_level(image, box)
    moves, cleft = np.zeros((3, *image.shape), np.float32), np.zeros(image.shape, np.float32)
    for label, change in wanted.items():
        parts = parts_of(kind, BY_LABEL[label]) if change < 0 else ()
        near = bounding_box(box.data == label, 8)
        mask = crop(Image((box.data == label).astype(np.float32), box.affine), near)
        for part in sorted(set(parts) - {LossKind.WARP}):
            if part is LossKind.SURFACE:
                shape = _peeling(mask)
            elif part is LossKind.EDGE:
                shape = _retreating(mask, image[near], fluid)
            else:
                shape = _sinking(mask, upwards=BY_LABEL[label].name == "amygdala")
            strength = _strength(mask, *shape, change / len(parts))
            moves[:, *near] += strength * shape[0]
            cleft[near] += strength * shape[1]
    strengths = np.zeros(max(wanted) + 1, np.float32)
    for _ in range(_MAX_CORRECTIONS):
        source = ndimage.gaussian_filter(strengths[box.data], _SOFT_MM / box.voxel_size, truncate=3)
        deformation = _in_world(box, moves + _diverging(Image(source, box.affine)), cleft, fluid)
        achieved = true_change(box, deformation)
        if all(abs(achieved[label] - wanted[label]) < TOLERANCE_PCT for label in wanted):
            break
        for label in wanted:
            strengths[label] += np.log((100 + achieved[label]) / (100 + wanted[label]))
    return deformation


def _fluid_level(image: Field, labels: Image) -> float:
    """The darkest of the ventricles; their rims and plexus are brighter."""
    ventricles = [label for label, each in BY_LABEL.items() if each.name == "lateral_ventricle"]
    values = image[np.isin(labels.data, ventricles)]
    return float(np.percentile(values, 15) if values.size else image.min())


def _peeling(mask: Image) -> tuple[Field, Field]:
    """A thin band around the whole surface moves inwards. No fluid opens.

    The band's middle moves as one, so that an edge that is blurred moves as far as the label's.
    """
    spacing = mask.voxel_size.astype(np.float32)
    soft = ndimage.gaussian_filter(mask.data, _SURFACE_MM / spacing)
    slopes = np.stack(np.gradient(soft, *spacing))
    return -slopes / np.hypot(np.linalg.norm(slopes, axis=0), _HALF_SLOPE), np.zeros_like(mask.data)


def _retreating(mask: Image, image: Field, fluid: float) -> tuple[Field, Field]:
    """Moves along the surface's normals, where fluid lies just outside it."""
    spacing, inside = mask.voxel_size.astype(np.float32), mask.data > 0
    darkness = (np.median(image[inside]) - image) / (np.median(image[inside]) - fluid + 1e-6)
    wet = np.clip(5 * darkness - 0.5, 0, 1) * ~inside
    facing = np.minimum(8 * ndimage.gaussian_filter(wet, _EDGE_MM / spacing), 1)
    slopes = np.stack(np.gradient(ndimage.gaussian_filter(mask.data, _EDGE_MM / spacing), *spacing))
    moves = -slopes * facing
    return _with_cleft(mask, moves, _divergence(moves, spacing))


def _sinking(mask: Image, upwards: bool) -> tuple[Field, Field]:
    """Each column of the structure settles, away from the temporal horn."""
    axis = int(np.argmax(np.abs(mask.affine[2, :3]) / mask.voxel_size))
    sign = -1 if (mask.affine[2, axis] < 0) != upwards else 1
    columns = np.moveaxis(mask.data, axis, -1)[..., ::sign]
    below = np.cumsum(columns, axis=-1)
    height = below - np.maximum.accumulate(below * (1 - columns), axis=-1) - 0.5
    moves = np.zeros((3, *mask.data.shape), np.float32)
    moves[axis] = sign * mask.voxel_size[axis] * np.moveaxis(height[..., ::sign], -1, axis)
    return _with_cleft(mask, moves, np.ones_like(mask.data))


def _with_cleft(mask: Image, moves: Field, squeezing: Field) -> tuple[Field, Field]:
    """Only the structure moves, and the room that its own squeezing leaves is fluid."""
    softness = _CLEFT_MM / mask.voxel_size
    moves = ndimage.gaussian_filter(moves * mask.data, softness, axes=(1, 2, 3))
    squeezing = ndimage.gaussian_filter(squeezing * mask.data, softness)
    return moves, np.maximum(squeezing - _divergence(moves, mask.voxel_size), 0)


def _divergence(moves: Field, spacing: NDArray[Any]) -> Field:
    slopes = [np.gradient(moves[axis], float(spacing[axis]), axis=axis) for axis in range(3)]
    return np.asarray(sum(slopes))


def _strength(mask: Image, moves: Field, cleft: Field, change_pct: float) -> float:
    """The multiple of these moves that changes the mask by so much, or as near as is safe."""
    stretch = cleft.max() or np.abs(_divergence(moves, mask.voxel_size)).max()
    if not stretch > 0:
        return 0.0
    strength = _TRIAL_STRETCH / stretch
    for _ in range(3):
        trial = _in_world(mask, strength * moves, strength * cleft, 0.0)
        achieved = min(true_change(mask, trial)[1], -1e-6)
        strength = min(strength * change_pct / achieved, _MOST_STRETCH / stretch)
    return float(strength)


def _in_world(grid: Image, moves: Field, cleft: Field, fluid: float) -> Deformation:
    directions = (grid.affine[:3, :3] / grid.voxel_size).astype(np.float32)
    return Deformation(np.tensordot(directions, moves, axes=1), grid.affine, cleft, fluid)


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


def _diverging(source: Image) -> Field:
    """The field whose divergence is `source`, in mm along its axes, faded at the grid's edge."""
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
    return np.asarray(moves, np.float32)
