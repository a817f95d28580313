"""Images for the manual labels of HOA 2, which come without any.

A real head with FreeSurfer's labels is warped until its structures have the traced shapes. That
gives them true surroundings and texture. They are then partly painted over, so that the edges that
show are the traced ones and not FreeSurfer's.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bids_scanrescan.builtin.fields import pool
from bids_scanrescan.builtin.grids import Floats, blur, gradient, grid_points, ramp
from bids_scanrescan.imaging.geometry import trilinear
from training.anatomy import (
    CHANNEL,
    FLUID,
    FLUIDS,
    OTHER,
    SIDE,
    VENTRICLE,
    in_standard_contrast,
    random_field,
    sides_of,
)
from training.sources import PARTS

_HALF = tuple(size // 2 for size in SIDE)
# Blur of the outlines and of each step, in cells of 2 mm, and the number of steps.
_LEVELS = ((1.5, 3.0, 12), (0.6, 1.5, 15), (0.0, 1.0, 10))
# The range of each tissue's intensity, and how much of it is painted at least.
_TISSUES = {
    "accumbens": (0.70, 0.78, 0.0),
    "amygdala": (0.67, 0.75, 0.0),
    "caudate": (0.70, 0.82, 0.3),
    "hippocampus": (0.66, 0.74, 0.0),
    "pallidum": (0.88, 1.0, 0.3),
    "putamen": (0.76, 0.88, 0.5),
    "thalamus": (0.76, 0.86, 0.0),
    "brainstem": (0.88, 1.0, 0.0),
}
_THIRD = list(PARTS).index("third_ventricle")


@dataclass(frozen=True)
class Outlines:
    """Of one side."""

    classes: Floats  # as an anatomy's channels, without the image
    landmarks: Floats  # every part of both sides, at 2 mm


def outlines_of(shares: Floats) -> list[Outlines]:
    found = []
    for side in (0, 1):
        own, other = (sides_of(shares[index])[side] for index in (side, 1 - side))
        classes = np.concatenate([own[: OTHER - 1], (own[_THIRD] + other[VENTRICLE - 1])[None]])
        found.append(Outlines(classes, pool(np.maximum(own, other), _HALF)))
    return found


def graft(image: Floats, donor: Outlines, traced: Outlines) -> Floats:
    """The donor's image and its surroundings alone, both in the traced shape, then the classes."""
    image = in_standard_contrast(np.concatenate([image[None], donor.classes]))[0]
    taken = (donor.classes.sum(axis=0) > 0.3) | (donor.classes[np.subtract(FLUIDS, 1)].sum(0) > 0.1)
    _, nearest = ndimage.distance_transform_edt(taken, return_indices=True)
    surroundings = np.where(taken, blur(image[tuple(nearest)], 0.7), image)
    voxels = grid_points(SIDE)
    voxels += 2 * trilinear(_register(donor.landmarks, traced.landmarks), (voxels - 0.5) / 2)
    return np.concatenate([trilinear(np.stack([image, surroundings]), voxels), traced.classes])


def painted(grafted: Floats, rng: np.random.Generator) -> Floats:
    """An anatomy, with new intensities each time."""
    real, anatomy = grafted[0], grafted[1:].copy()
    fluid = anatomy[FLUIDS].sum(axis=0)
    plexus = ramp(random_field(SIDE, 1.5, rng), 0.9, 1.6) * rng.uniform(0, 0.4)
    drawn = anatomy[0] * np.maximum(1 - anatomy[1:].sum(axis=0), 0)
    drawn += fluid * (FLUID + plexus + rng.uniform(0, 0.6) * np.clip(real - FLUID, 0, 0.5))
    texture = 0.02 * random_field(SIDE, 2.0, rng) + np.clip(real - blur(real, 1.0), -0.06, 0.06) / 2
    strength = 0.9 * fluid
    # The thalamus fades into the white matter at its side.
    lateral = ramp(np.arange(SIDE[0], dtype=np.float32), 50, 32)[:, None, None]
    for name, (darkest, brightest, least) in _TISSUES.items():
        level = rng.uniform(darkest, brightest)
        if name == "thalamus":
            level = level + lateral * (1 - level) * rng.uniform(0.4, 1)
        drawn += anatomy[CHANNEL[name]] * (level + texture)
        strength += anatomy[CHANNEL[name]] * np.clip(rng.uniform(least - 0.3, 1.3), least, 1)
    strength = np.clip(blur(strength, 1.5) / (blur(anatomy[1:].sum(axis=0), 1.5) + 0.01), 0, 1)
    anatomy[0] = real + strength * (drawn - real)
    return anatomy


def _register(moving: Floats, fixed: Floats) -> Floats:
    """Demons on all the outlines at once; the offsets are in cells."""
    cells, offsets = grid_points(_HALF), np.zeros((3, *_HALF), np.float32)
    for softness, smoothness, steps in _LEVELS:
        source, target = blur(moving, softness), blur(fixed, softness)
        slopes = np.stack([gradient(part) for part in target], axis=1)
        strength = np.square(slopes).sum(axis=(0, 1))
        for _ in range(steps):
            misses = target - trilinear(source, cells + offsets)
            weight = blur(strength + np.square(misses).sum(axis=0), smoothness) + 1e-3
            step = blur((slopes * misses).sum(axis=1), smoothness) / weight
            offsets = blur(step + trilinear(offsets, cells + step), 0.5)
    return offsets
