"""Deformable registration of a template to an image of the region, coarse to fine."""

from dataclasses import dataclass

import numpy as np

from bids_scanrescan.builtin.fields import (
    cell_centres,
    cells,
    expand,
    extended,
    pool,
    project,
    smooth,
    squared_frequency,
)
from bids_scanrescan.builtin.grids import Floats, Mask, blur, gradient, trilinear
from bids_scanrescan.builtin.newton import Curvature, solve
from bids_scanrescan.builtin.region import region_voxels


@dataclass(frozen=True)
class Level:
    spacing: float  # of the images, in mm like every length here
    detail: float  # half the shortest wave of the displacement
    window: float  # over which brightness is matched
    steps: int


LEVELS = (Level(4, 8, 20, 10), Level(2, 4, 10, 8), Level(1.33, 3, 5, 4))
_STIFFNESS = 1.5
# Intensities are the template's, in which white matter is 1.
FLUID = 0.3
_BRIGHTEST = 1.3
_NOISE = 0.08
_TEMPLATE_BLUR = 0.3  # an average of many brains is this much smoother than one scan
_BENDING_MM = 2.0
_DAMPING = 0.02
_SOLVER_STEPS = 12
_SHADING_ROUNDS = 3
_QUANTILES = (0.5, 2, 6, 15, 30, 50, 70, 85, 95, 99.5)


@dataclass(frozen=True)
class Fit:
    places: Floats  # of each voxel, in the template
    intensities: Floats  # the image, in the template's contrast and without its shading
    brain: Mask  # the template's, with a millimetre or two around it


def register(image: Floats, template: Floats) -> Fit:
    """Both have white matter near 1, and the template is 0 outside its brain."""
    brain = blur((template > 0).astype(np.float32), 1.0)
    terms = np.zeros((3, 1, 1, 1), np.float32)
    for level in LEVELS:
        shape, count = cells(level.spacing), cells(level.detail)
        fixed = _coarse(image, level)
        model = blur(np.maximum(template, FLUID), 0.5 * level.spacing - _TEMPLATE_BLUR)
        channels = np.stack([model, brain, *gradient(model)])
        frequency = squared_frequency(count)
        penalty = _STIFFNESS * (frequency + (_BENDING_MM * frequency) ** 2 + 1e-5)
        terms, centres = extended(terms, count), cell_centres(shape)
        for _ in range(level.steps):
            seen = trilinear(channels, centres + expand(terms, shape))
            moving, mask, slopes = seen[0], seen[1], seen[2:]
            contrast = _matching_levels(fixed, moving, mask)
            matched = np.interp(fixed, *contrast).astype(np.float32)
            gain = _gain(matched, moving, mask, level.window)
            terms += _step(terms, penalty, matched - gain * moving, slopes, mask)
        if level != LEVELS[-1]:
            for _ in range(_SHADING_ROUNDS):
                image = image / _shading(_coarse(image, level), moving, mask, level.window)
    intensities = np.interp(image, *contrast) / _at_voxels(gain, level.window)
    within = _at_voxels(mask, 3) > 0.1
    return Fit(region_voxels() + expand(terms), intensities.astype(np.float32), within)


def _coarse(image: Floats, level: Level) -> Floats:
    return pool(np.clip(image, FLUID, _BRIGHTEST), cells(level.spacing), 0.4 * level.spacing)


def _shading(fixed: Floats, moving: Floats, mask: Floats, window: float) -> Floats:
    """Shading multiplies the scan's own intensities, and upsets their ranks until it is gone."""
    own, templates = _matching_levels(fixed, moving, mask)
    expected = np.interp(moving, templates, own).astype(np.float32)
    return _at_voxels(_gain(fixed, expected, mask, window), window)


def _at_voxels(values: Floats, detail: float) -> Floats:
    return expand(project(values, cells(detail)))


def _matching_levels(fixed: Floats, moving: Floats, mask: Floats) -> tuple[Floats, Floats]:
    """Intensities of equal rank in the two brains, whatever the sequence's contrast."""
    within = np.flatnonzero(mask.ravel()[::7] > 0.9) * 7
    return np.percentile(fixed.take(within), _QUANTILES), np.percentile(
        moving.take(within), _QUANTILES
    )


def _weights(residual: Floats, mask: Floats) -> Floats:
    return np.asarray(mask / (1 + (residual / (2 * _NOISE)) ** 2))


def _gain(fixed: Floats, moving: Floats, mask: Floats, window: float) -> Floats:
    weighted = _weights(fixed - moving, mask) * moving
    product, square = smooth(np.stack([weighted * fixed, weighted * moving]), window) + 0.02
    return np.asarray(product / square)


def _step(terms: Floats, penalty: Floats, residual: Floats, slopes: Floats, mask: Floats) -> Floats:
    weighted = slopes * (_weights(residual, mask) / _NOISE**2)
    curvature = Curvature(lambda a, b: weighted[a] * slopes[b], mask.shape, terms.shape[1:])
    pull = project(weighted * residual, terms.shape[1:]) - penalty * terms
    damped = penalty + _DAMPING * curvature.mean
    inverse = 1 / (damped + curvature.mean)
    return solve(lambda x: curvature(x) + damped * x, pull, lambda x: inverse * x, _SOLVER_STEPS)
