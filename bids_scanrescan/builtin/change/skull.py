"""The scanner's scale in each of a person's scans, read from the skull.

Rays leave the brain at right angles. Each is used only from the dark of the bone to the bright of
the scalp: further in, atrophy moves the cortex, and further out, the pillow moves the skin.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from bids_scanrescan.builtin.grids import Floats, blur, canonical, coarsened, gradient, sample
from bids_scanrescan.builtin.placement import BRAIN_CENTRE, distance_to_brain
from bids_scanrescan.imaging.geometry import box_around, crop, move
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.participant_record import Scale

_ALONG = np.arange(-4, 25, dtype=np.float32)  # mm outside the template's brain
_BONE_WITHIN_MM, _SCALP_WITHIN_MM = 12, 12  # of the brain, and of the bone's darkest point
_LEAST_RISE = 0.25  # from bone to scalp, as a share of the brightest rays' rise
_FEWEST_RAYS = 500
_ROUNDS = 6
# Of one scan. Blur or contrast moves the whole surface alike, which no part of it can show.
_SHARED_ERROR_PCT = 0.14
_SURE = 2.0  # a scale within this many errors of none is left in


def head_of(image: Image, template_to_scan: Affine) -> Image:
    """A coarse copy of as much of a scan as the rays reach."""
    reach = move(_rays()[0][..., -1], np.linalg.inv(image.affine) @ template_to_scan)
    part = crop(image, box_around(reach, image.data.shape, margin=8))
    return coarsened(canonical(part if min(part.data.shape) > 4 else image), 1.5, 1.0)


def scales(heads: Sequence[Image], from_template: Sequence[Affine]) -> list[Scale] | None:
    """None where too little skull shows. `from_template` differ from each other only in pose."""
    points, normals = _rays()
    profiles = np.stack([sample(h, points, m) for h, m in zip(heads, from_template, strict=True)])
    windows = _bone_to_scalp(profiles)
    kept = windows.any(axis=1)
    if kept.sum() < _FEWEST_RAYS:
        return None
    points, normals, windows = points[:, kept], normals[:, kept], windows[kept]
    places = (points * windows).sum(axis=2) / windows.sum(axis=1) - BRAIN_CENTRE[:, None]
    arms = np.vstack([places, np.ones(len(windows))])
    design = (normals[:, None] * arms).reshape(12, -1)
    fits = np.zeros((len(heads), 3, 4))
    for _ in range(_ROUNDS):
        moved = (points + (fit @ arms).astype(np.float32)[..., None] for fit in fits)
        profiles = np.stack(list(map(sample, heads, moved, from_template)))
        shifts, weights = zip(*_shifts(profiles, windows), strict=True)
        steps = np.array([_fit(design, *each) for each in zip(shifts, weights, strict=True)])
        fits += steps - steps.mean(axis=0)
    measured = 100 * np.log(np.linalg.det(np.eye(3) + fits[..., :3]))
    errors = np.array([_error(design, *each, places) for each in zip(shifts, weights, strict=True)])
    errors = np.hypot(errors, _SHARED_ERROR_PCT * np.sqrt(1 - 1 / len(heads)))
    return list(map(Scale, *(x.tolist() for x in (measured, errors, _removed(measured, errors)))))


def _removed(measured: Floats, errors: Floats) -> Floats:
    """None of a scale that its error explains, and nearly all of one far beyond it."""
    apart = measured - np.median(measured)
    removed = apart * np.maximum(1 - (_SURE * errors) ** 2 / (apart**2 + 1e-12), 0)
    return np.asarray(removed - removed.mean())


@cache
def _rays() -> tuple[Floats, Floats]:
    """Points of shape (3, rays, samples) in the template's world, and each ray's direction."""
    distance = distance_to_brain()
    smooth = blur(distance.data, 2.0)
    surface = (smooth > 0) & (smooth < 2)
    normals = distance.affine[:3, :3].astype(np.float32) @ gradient(smooth)[:, surface]
    normals /= np.linalg.norm(normals, axis=0)
    starts = move(np.argwhere(surface).T.astype(np.float32), distance.affine)
    return starts[..., None] + normals[..., None] * _ALONG, normals


def _bone_to_scalp(profiles: Floats) -> Floats:
    """1 for the samples of each ray that cross the skull's outer surface in every scan."""
    levels = np.percentile(profiles, 90, axis=(1, 2), keepdims=True) + 1e-6
    mean = (profiles / levels).mean(axis=0)
    bone = _ALONG[np.where(_ALONG <= _BONE_WITHIN_MM, mean, np.inf).argmin(axis=1), None]
    beyond = (bone <= _ALONG) & (bone + _SCALP_WITHIN_MM >= _ALONG)
    scalp = _ALONG[np.where(beyond, mean, -np.inf).argmax(axis=1), None]
    rises = (profiles * ((scalp == _ALONG) * 1.0 - (bone == _ALONG))).sum(axis=2)
    clear = (rises > _LEAST_RISE * np.percentile(rises, 90, axis=1, keepdims=True)).all(axis=0)
    clear &= (scalp - bone)[:, 0] >= 3
    return np.asarray(beyond & (scalp >= _ALONG) & clear[:, None], np.float32)


def _shifts(profiles: Floats, windows: Floats) -> list[tuple[Floats, Floats]]:
    """For each scan, how far out its skull lies along each ray, and how well the ray shows it."""
    counts = windows.sum(axis=1, keepdims=True)

    def dot(a: Floats, b: Floats) -> Floats:
        return np.asarray((windows * a * b).sum(axis=-1, keepdims=True))

    # Each ray has its own gain and offset.
    profiles = profiles - dot(profiles, windows) / counts
    profiles /= np.sqrt(dot(profiles, profiles)) + 1e-6
    mean = profiles.mean(axis=0)

    def plain(values: Floats) -> Floats:
        values = values - dot(values, windows) / counts
        return np.asarray(values - mean * dot(values, mean) / (dot(mean, mean) + 1e-6))

    slope = plain(np.gradient(mean, axis=1))
    strength = dot(slope, slope) + 1e-6
    found = []
    for profile in profiles:
        shift = dot(mean - profile, slope) / strength
        left = plain(mean - profile) - shift * slope
        misfit = dot(left, left) / counts
        found.append((shift[:, 0], (strength / (misfit + np.median(misfit) + 1e-9))[:, 0]))
    return found


def _fit(design: Floats, shifts: Floats, weights: Floats) -> Floats:
    """The affine move that best explains the shifts; rays that disagree count for little."""
    move = np.zeros(12)
    for _ in range(5):
        left = shifts - move @ design
        weighted = design * weights / (1 + (left / (3 * np.median(np.abs(left)) + 1e-6)) ** 2)
        normal = weighted @ design.T
        move = np.linalg.solve(normal + 1e-6 * np.diag(np.diag(normal) + 1), weighted @ shifts)
    return move.reshape(3, 4)


def _error(design: Floats, shifts: Floats, weights: Floats, places: Floats) -> float:
    """By leaving out each eighth of the skull in turn, since neighbouring rays err together."""
    parts = np.array([1, 2, 4]) @ (places > np.median(places, axis=1, keepdims=True))
    others = (parts != part for part in range(8))
    found = [100 * np.trace(_fit(design[:, o], shifts[o], weights[o])) for o in others]
    return float(np.sqrt(7) * np.std(found))
