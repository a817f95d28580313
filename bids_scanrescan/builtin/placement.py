"""Where the brain lies in a scan: an affine fit of the shipped template."""

import itertools
from functools import cache, partial

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation
from scipy.special import expit

from bids_scanrescan.builtin.atlas import template, template_labels
from bids_scanrescan.builtin.grids import (
    Floats,
    blur,
    canonical,
    coarsened,
    grid_points,
    sample,
    with_gradient,
)
from bids_scanrescan.imaging.geometry import corners, inside, move, nearest_rigid, trilinear
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.records import Placement

# `Placement.fit` under this means that the brain was not found.
POOR_FIT = 0.35
CONVINCING_FIT = 0.45
BRAIN_CENTRE = np.array([0.0, -20.0, 8.0])

_SEARCH_MM = 6.0
# Each start is a size, as a share of the template's, which is larger than most brains, and a pose.
_NODS = list(itertools.product((0.92, 0.8, 0.7), (0, -18, 18, -36, 36), (0,), (0,)))
_TURNS = list(itertools.product((0.9, 0.76), (-50, -25, 0, 25, 50), (-30, 0, 30), (-30, 0, 30)))
_STRAIGHT = [(0.88, nod, 0, 0) for nod in (0, -20, 20)]
_SHADING_MM = 24.0
_VENTRICLE_REACH_MM = (4, 8, 12)
_VENTRICLES = (4, 43)
_FEWEST_POINTS = 500
_FLUID = 0.4  # the template is darker than this only in fluid


def place(image: Image) -> Placement:
    fine = _levelled(coarsened(canonical(image), 2.0, 1.5))
    coarse = coarsened(fine, 4.0, 2.6)
    coarse_levels, fine_levels = with_gradient(coarse), with_gradient(fine)
    found: list[Affine] = []
    for poses in (_NODS, _TURNS):
        tries = [_refine(coarse_levels, start, 6, 3.0) for start in _search(coarse, poses)[:3]]
        found.append(_refine(fine_levels, max(tries, key=partial(_fit, fine)), 4, 1.5))
        if _fit(fine, found[-1]) > CONVINCING_FIT:
            break
    matrix = max(found, key=partial(_fit, fine))
    return Placement(matrix.tolist(), _fit(fine, matrix), _is_stripped(fine, matrix))


def rough_fit(image: Image) -> float:
    """As `place` would find it for a head that lies straight, at a tenth of the cost."""
    fine = _levelled(coarsened(canonical(image), 2.0, 1.5))
    coarse = coarsened(fine, 4.0, 2.6)
    start = _search(coarse, _STRAIGHT)[0]
    return _fit(fine, _refine(with_gradient(coarse), start, 6, 3.0))


def preload_placement() -> None:
    for sigma in (1.5, 3.0):
        _smooth_template(sigma)
        _widenings(sigma)
    for lattice in ((4, -6.0), (4, -3.0), (4, 2.0), (6, 2.0)):
        brain_points(*lattice)


def head_mask(image: Image, placement: Placement) -> NDArray[np.bool_]:
    """Brain, skull and scalp, with some air around them: no neck, jaw or shoulders."""
    source = distance_to_brain()
    to_source = np.linalg.inv(np.array(placement.template_to_scan) @ source.affine) @ image.affine
    distance = ndimage.affine_transform(
        source.data, to_source, output_shape=image.data.shape, order=1, cval=np.inf
    )
    return np.asarray(distance < 20)


def rigid_part(matrix: Affine) -> Affine:
    """The rigid map nearest an affine one from the template, agreeing at the brain's centre."""
    return nearest_rigid(matrix, BRAIN_CENTRE)


@cache
def brain_points(spacing: int, margin: float) -> Floats:
    """A lattice of template coordinates that reaches `margin` mm past the brain."""
    shape = np.array(template().data.shape) // spacing
    points = grid_points(shape, template().affine @ np.diag([spacing] * 3 + [1])).reshape(3, -1)
    return np.ascontiguousarray(points[:, sample(distance_to_brain(), points) < margin])


@cache
def distance_to_brain() -> Image:
    """Millimetres from the template brain's surface, negative inside, on a 3 mm grid."""
    step, pad = 3, 8
    brain = np.pad(ndimage.binary_fill_holes(template().data[::step, ::step, ::step] > 0), pad)
    distance = ndimage.distance_transform_edt(~brain) - ndimage.distance_transform_edt(brain)
    distance -= np.sign(distance) / 2
    affine = template().affine @ from_matvec(step * np.eye(3), [-step * pad] * 3)
    return Image((step * distance).astype(np.float32), affine)


def _levelled(image: Image) -> Image:
    """Background at 0 and bright tissue at 1, without shading, and with fat and vessels cut off."""
    data = image.data - np.percentile(image.data[::2, ::2, ::2], 2)
    if not (data > data.mean()).any():
        return Image(np.zeros_like(data), image.affine)
    top = np.percentile(data[data > data.mean()], 95)
    head = expit(np.clip(data / (0.03 * top) - 5, -20, 20))
    total, share = blur(np.stack([head * data, head]), _SHADING_MM / image.voxel_size)
    data /= (total + 0.005 * top) / (share + 0.01)
    return Image(np.clip(data / np.percentile(data[head > 0.5], 95), 0, 1), image.affine)


@cache
def _smooth_template(sigma: float) -> Image:
    """Fluid and the outside are both 0, as they are in a tightly stripped scan."""
    tissue = np.maximum(template().data - _FLUID, 0)
    return coarsened(Image(tissue, template().affine), 2.0, sigma)


@cache
def _widenings(sigma: float) -> Image:
    """The tissue that fluid replaces as the ventricles widen: a channel for each reach."""
    tissue, distance = _smooth_template(1.0), _distance_to_ventricles()
    lost = np.stack([tissue.data * (distance <= reach) for reach in _VENTRICLE_REACH_MM])
    return Image(blur(lost, sigma / 2), tissue.affine)


@cache
def _distance_to_ventricles() -> Floats:
    ventricles = Image(np.isin(template_labels().data, _VENTRICLES), template().affine)
    outside = coarsened(ventricles, 2.0, 1.0).data < 0.5
    return np.asarray(ndimage.distance_transform_edt(outside, 2.0))


def _search(image: Image, poses: list[tuple[float, int, int, int]]) -> list[Affine]:
    """For each pose the best of all shifts, by masked correlation through FFTs; best first."""
    reach = move(corners(image.data.shape), image.affine)
    low, high = reach.min(axis=1), reach.max(axis=1)
    shape = [fft.next_fast_len(int(max(side + 48, 230) / _SEARCH_MM)) for side in high - low]
    grid = from_matvec(_SEARCH_MM * np.eye(3), low - 24)
    voxels = grid_points(shape, np.linalg.inv(image.affine) @ grid)
    seen = inside(voxels, image.data.shape).astype(np.float32)
    scan = trilinear(image.data, voxels) * seen
    of_scan = [fft.rfftn(part) for part in (seen, scan, scan * scan)]
    half = 18
    offsets = (grid_points([2 * half + 1] * 3) - half) * np.float32(_SEARCH_MM)
    found = []
    for size, *pose in poses:
        linear = size * Rotation.from_euler("xyz", pose, degrees=True).as_matrix()
        points = move(offsets, from_matvec(np.linalg.inv(linear), BRAIN_CENTRE))
        distance = sample(distance_to_brain(), points)
        mask = ((distance < 2) & (distance != 0)).astype(np.float32)
        model = sample(_smooth_template(3.0), points) * mask
        of_model = [fft.rfftn(part, shape).conj() for part in (mask, model, model * model)]
        count, a, aa, b, bb, ab = (
            fft.irfftn(of_scan[i] * of_model[j], shape)
            for i, j in ((0, 0), (1, 0), (2, 0), (0, 1), (0, 2), (1, 1))
        )
        count = np.maximum(count, 1)
        spreads = np.maximum([aa - a * a / count, bb - b * b / count], 1e-3 * mask.sum())
        # Chance matches a small overlap well, so each counts by its share of the brain.
        score = (ab - a * b / count) / np.sqrt(spreads.prod(axis=0)) * np.sqrt(count / mask.sum())
        peak = (np.array(np.unravel_index(score.argmax(), shape)) + half) % shape
        centre = grid[:3, 3] + _SEARCH_MM * peak
        found.append((score.max(), from_matvec(linear, centre - linear @ BRAIN_CENTRE)))
    return [matrix for _, matrix in sorted(found, key=lambda pair: -pair[0])]


def _in_view(points: Floats, image: Image, matrix: Affine) -> Floats:
    voxels = move(points, np.linalg.inv(image.affine) @ matrix)
    return points[:, inside(voxels, image.data.shape[-3:])]


def _refine(levels: Image, matrix: Affine, spacing: int, sigma: float) -> Affine:
    """Gauss-Newton on the 12 affine parameters, under a gain that slopes across the head."""
    points = _in_view(brain_points(spacing, 2.0), levels, matrix)
    if points.shape[1] < _FEWEST_POINTS:
        return matrix
    model = sample(_smooth_template(sigma), points)
    place = np.vstack([(points - BRAIN_CENTRE[:, None]) / 60, np.ones(len(model))]).astype("f4")
    # A curved gain would let a small brain pass for a large one that darkens outwards.
    intensity = np.vstack([place * model, place[3:], sample(_widenings(sigma), points)])
    basis = np.linalg.qr(intensity.T)[0].T
    from_place = np.linalg.inv(from_matvec(60 * np.eye(3), BRAIN_CENTRE))
    for _ in range(25):
        seen = trilinear(levels.data, move(points, np.linalg.inv(levels.affine) @ matrix))
        values, slopes = seen[0], seen[1:]
        residual = values - (basis @ values) @ basis
        centred = values - values.mean()
        spread = float(centred @ centred) + 1e-6
        jacobian = (slopes[:, None] * place).reshape(12, -1)
        # Dividing by the spread stops the fit from sliding onto anything flat.
        jacobian -= np.outer(jacobian @ centred / spread, values)
        jacobian -= (jacobian @ basis.T) @ basis
        normal = (jacobian @ jacobian.T).astype(np.float64)
        damping = 1e-3 * np.trace(normal) / 12 + 1e-9
        step = -1.5 * np.linalg.solve(normal + damping * np.eye(12), jacobian @ residual)
        moved = matrix + np.vstack([step.reshape(3, 4), np.zeros(4)]) @ from_place
        if not _is_plausible(moved):
            break
        matrix = moved
        if np.abs(step).max() < 0.02:
            break
    return matrix


def _fit(image: Image, matrix: Affine) -> float:
    """Correlation with the template inside the brain, lowered where much of it is out of view."""
    brain = brain_points(4, -3.0)
    points = _in_view(brain, image, matrix)
    if points.shape[1] < _FEWEST_POINTS:
        return 0.0
    model = np.vstack([sample(_smooth_template(1.5), points), -sample(_widenings(1.5), points)])
    b = sample(image, points, matrix)
    model, b = model - model.mean(axis=1, keepdims=True), b - b.mean()
    gain, *widths = np.linalg.lstsq(model @ model.T, model @ b)[0]
    # Ventricles can do no more than take all of the tissue's place.
    widths = np.diff(np.cumsum(np.divide(widths, max(gain, 1e-6))[::-1]).clip(0, 1), prepend=0)[
        ::-1
    ]
    a = model[0] + widths @ model[1:]
    return float(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-12) * np.sqrt(points.size / brain.size))


def _is_plausible(matrix: Affine) -> bool:
    stretches = np.linalg.svd(matrix[:3, :3], compute_uv=False)
    return bool(stretches[2] > 0.55 and stretches[0] < min(1.35, 1.5 * stretches[2]))


def _is_stripped(image: Image, matrix: Affine) -> bool:
    """True where there is no scalp: next to nothing from 8 to 20 mm outside the brain."""
    distance = distance_to_brain()
    shell = np.argwhere((distance.data > 8) & (distance.data < 20)).T.astype(np.float32)
    return bool(np.mean(sample(image, shell, matrix @ distance.affine) > 0.15) < 0.05)
