"""Rigid alignment of one person's scans in which no scan is the reference."""

from collections.abc import Sequence

import numpy as np
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from bids_scanrescan.builtin.grids import Floats, blur, canonical, coarsened, sample, with_gradient
from bids_scanrescan.builtin.placement import BRAIN_CENTRE, brain_points, rigid_part
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.records import Placement


def align(images: Sequence[Image], placements: Sequence[Placement]) -> list[Affine]:
    """Rigid maps from each scan's world to the middle world, where the head has its mean pose.

    Each scan is fitted to the mean of all, so the work is linear in their number. `images` is
    read once, in order, and may load lazily.
    """
    details = [_detail(image) for image in images]
    fits = [np.array(placement.template_to_scan) for placement in placements]
    poses = [rigid_part(fit) for fit in fits]
    size = np.mean([np.linalg.inv(pose) @ fit for pose, fit in zip(poses, fits, strict=True)], 0)
    points = size[:3, :3] @ brain_points(4, -6.0) + size[:3, 3:]
    poses = _fit_to_mean(details, poses, points.astype(np.float32))
    middle = rigid_part(np.mean(poses, axis=0))
    return [middle @ np.linalg.inv(pose) for pose in poses]


def _detail(image: Image) -> Image:
    """The image over its own blur, which takes out gain and shading, with its gradient."""
    small = coarsened(canonical(image), 2.0, 1.6)
    data = np.maximum(small.data, 0)
    floor = 0.1 * data[data >= data.mean()].mean() + 1e-12
    return with_gradient(Image((data + floor) / (blur(data, 3.0) + floor), small.affine))


def _fit_to_mean(details: list[Image], poses: list[Affine], points: Floats) -> list[Affine]:
    arms = points - BRAIN_CENTRE[:, None].astype(np.float32)
    for _ in range(20):
        seen = [sample(detail, points, pose) for detail, pose in zip(details, poses, strict=True)]
        mean = np.mean([channels[0] for channels in seen], axis=0)
        slopes = np.mean([p[:3, :3].T @ s[1:] for p, s in zip(poses, seen, strict=True)], axis=0)
        jacobian = np.vstack([np.cross(arms, slopes, axis=0) / 60, slopes])
        covered = np.all([channels[0] > 0 for channels in seen], axis=0)
        steps = np.array([_robust_step(jacobian * covered, s[0] - mean) for s in seen])
        steps -= steps.mean(axis=0)
        poses = [pose @ _motion(step) for pose, step in zip(poses, steps, strict=True)]
        if np.abs(steps).max() < 0.002:
            break
    return poses


def _robust_step(jacobian: Floats, residual: Floats) -> Floats:
    scale = 4 * np.median(np.abs(residual)) + 1e-6
    weighted = jacobian / (1 + (residual / scale) ** 2)
    return -np.linalg.solve(weighted @ jacobian.T + 1e-9 * np.eye(6), weighted @ residual)


def _motion(step: Floats) -> Affine:
    """Three turns, as mm of arc 60 mm from the brain's centre, and three shifts."""
    rotation = Rotation.from_rotvec(step[:3] / 60).as_matrix()
    return np.asarray(from_matvec(rotation, BRAIN_CENTRE - rotation @ BRAIN_CENTRE + step[3:]))
