"""Simulated scans of a patch of an anatomy, with what the labeller should find in them."""

from dataclasses import dataclass, replace

import numpy as np
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

from bids_scanrescan.builtin.grids import (
    Floats,
    blur,
    gaussian_weights,
    gradient,
    grid_points,
    ramp,
    sample,
    separable,
)
from bids_scanrescan.builtin.labeller import SIDE_WIDTH
from bids_scanrescan.builtin.placement import distance_to_brain
from bids_scanrescan.builtin.region import SHAPE
from bids_scanrescan.imaging.geometry import box_around, move, trilinear
from training.ageing import AMYGDALA, HIPPOCAMPUS, sink
from training.anatomy import (
    CHANNEL,
    FLUID,
    FLUIDS,
    GREY,
    HORN,
    MARGIN,
    SIDE,
    TISSUES,
    VENTRICLE,
    WHOLE_GRID,
    flow_from,
    free_white_matter,
    paint,
    random_field,
)

PATCH = (SIDE_WIDTH, 64, 64)
# How often a patch is centred on each.
_ATTENTION = {
    "hippocampus": 0.28,
    "amygdala": 0.16,
    "accumbens": 0.14,
    "putamen": 0.1,
    "thalamus": 0.1,
    "lateral_ventricle": 0.14,
    "brainstem": 0.08,
}
_MIDDLE = MARGIN + np.array([48, 80, 68])


@dataclass(frozen=True)
class Scanner:
    """What two scans of one person usually share."""

    # Of fluid, of grey matter, and of what is twice as bright as white matter.
    levels: tuple[float, float, float]
    blur: Floats
    sharpening: float
    slices: Floats  # their thickness along each axis
    noise: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Scanner":
        grey = rng.uniform(0.52, 0.84)
        levels = (grey * rng.uniform(0.08, 0.55), grey, rng.uniform(1.0, 2.4))
        slices = np.ones(3)
        slices[rng.integers(3)] = rng.uniform(1.2, 3.5) if rng.random() < 0.12 else 1
        width = rng.uniform(0.7, 1.8) if rng.random() < 0.08 else rng.uniform(0, 0.5)
        noise = (1 - grey) * 0.22 * rng.random() ** 1.5
        return cls(levels, width * rng.uniform(0.8, 1.2, 3), rng.uniform(0, 1.5), slices, noise)


def two_scans(anatomy: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Two visits of one person, with some change between them, and their places in the region."""
    corner = _corner(anatomy, rng)
    places = grid_points(PATCH, from_matvec(np.eye(3), corner))
    pose = random_pose(rng, degrees=4, shift=2, stretch=0.05, size=0.05)
    voxels = move(places, pose @ from_matvec(np.eye(3), MARGIN))
    voxels += rng.uniform(0, 1.5) * random_field(voxels.shape, 10, rng)
    voxels += rng.uniform(0, 0.5) * random_field(voxels.shape, 4, rng)
    box = box_around(voxels.reshape(3, -1), SIDE, margin=6)
    part = np.ascontiguousarray(anatomy[:, *box], dtype=np.float32)
    _vary_tissues(part, rng)
    start = np.array([side.start for side in box], np.float32)[:, None, None, None]
    first = trilinear(part, voxels - start)
    # Stripping and defacing move the template's fit, which must not move a volume.
    misfit = rng.choice([1, 4])
    refit = random_pose(rng, 0.3 * misfit, 0.3 * misfit, 0.003 * misfit, 0.002 * misfit)
    later = move(voxels, refit) + _change(first, rng)
    visits = [first, trilinear(part, later - start)]
    if rng.random() < 0.5 and first[HIPPOCAMPUS].max() > 0.5:
        _open_cleft(visits[rng.integers(2)], rng)
    if rng.random() < 0.4:
        _wear_edges(visits[rng.integers(2)], rng)
    if rng.random() < 0.2:
        _line_ventricles(visits[rng.integers(2)], rng)
    scanner, kept = Scanner.random(rng), _kept(first, voxels, rng)
    for visit in visits:
        kept = _kept(visit, voxels, rng) if rng.random() < 0.5 else kept
        visit[0] = _scan(visit[0], scanner, rng) * kept
        other = Scanner.random(rng)
        choices = (scanner, replace(scanner, levels=other.levels), other)
        scanner = choices[rng.choice(3, p=(0.6, 0.25, 0.15))]
    return np.stack(visits), places


def _corner(anatomy: Floats, rng: np.random.Generator) -> Floats:
    channel = CHANNEL[rng.choice(list(_ATTENTION), p=list(_ATTENTION.values()))]
    mask = anatomy[channel, ::3, ::3, ::3].astype(np.float32).ravel() + 1e-6
    centre = np.unravel_index(
        rng.choice(mask.size, p=mask / mask.sum()), [-(-n // 3) for n in SIDE]
    )
    corner = 3 * np.array(centre) - MARGIN - np.divide(PATCH, 2) + rng.normal(0, 5, 3)
    return np.clip(corner.round(), 0, np.subtract((SIDE_WIDTH, *SHAPE[1:]), PATCH))


def random_pose(
    rng: np.random.Generator, degrees: float, shift: float, stretch: float, size: float
) -> Floats:
    """Placement finds the midline well, so a head turns and moves least across it."""
    turn = Rotation.from_rotvec(rng.normal(0, degrees, 3) * (1, 0.4, 0.4), degrees=True).as_matrix()
    scales = np.exp(rng.normal(0, stretch, 3) + rng.normal(0, size))
    linear = turn @ (np.diag(scales) + rng.normal(0, stretch / 4, (3, 3)))
    return from_matvec(linear, _MIDDLE - linear @ _MIDDLE + rng.normal(0, shift, 3) * (0.5, 1, 1))


def _vary_tissues(anatomy: Floats, rng: np.random.Generator) -> None:
    """Iron and myelin set each nucleus's brightness, and vary with age and sequence."""
    changes = np.zeros(len(anatomy), np.float32)
    changes[TISSUES] = rng.normal(0, 0.02, len(TISSUES))
    anatomy[0] *= 1 + blur(np.tensordot(changes, anatomy, 1), 1.0)


def _change(anatomy: Floats, rng: np.random.Generator) -> Floats:
    """Offsets that change each structure in its own way, and move the edges that face fluid."""
    rates = rng.normal(0, 0.08, len(anatomy)) * (rng.random(len(anatomy)) < 0.5)
    rates[0] = 0
    source = np.tensordot(rates.astype(np.float32), anatomy, 1)
    offsets = flow_from(blur(source, rng.uniform(0.5, 1.5)))
    if rng.random() < 0.5:
        slopes = gradient(blur(ramp(anatomy[0], FLUID, GREY - 0.05), 0.8))
        normals = blur(slopes / (np.linalg.norm(slopes, axis=0) + 0.05), 0.7)
        offsets += normals * np.float32(rng.normal(0, 0.4))
    return offsets + rng.uniform(0, 0.25) * random_field(offsets.shape, 7, rng)


def _open_cleft(anatomy: Floats, rng: np.random.Generator) -> None:
    """A slight loss in which fluid takes the tissue's place, near the outline if not on it."""
    channel, sign = (HIPPOCAMPUS, 1) if rng.random() < 0.8 else (AMYGDALA, -1)
    soft = blur(anatomy[channel], 1.0)
    level = 0.5 + rng.normal(0, 0.08) + 0.12 * random_field(PATCH, 4, rng)
    mask = ramp(soft - level.clip(0.2, 0.8), -0.15, 0.15)
    sink(anatomy, mask, rng.uniform(0.01, 0.14), 2, sign)


def _wear_edges(anatomy: Floats, rng: np.random.Generator) -> None:
    """Fluid takes the outer layer of grey matter, wherever a trace of fluid shows beside it."""
    grey = anatomy[[HIPPOCAMPUS, AMYGDALA, CHANNEL["caudate"]]].sum(axis=0)
    wet = ramp(anatomy[0], GREY - 0.04, FLUID + 0.2) * (1 - grey).clip(0, 1)
    facing = ramp(blur(wet, 1.5), 0, 0.12) * ramp(blur(grey, rng.uniform(0.7, 1.4)), 0.95, 0.6)
    paint(anatomy, grey * facing * np.float32(rng.uniform(0.1, 0.5)), FLUID, HORN)


def _line_ventricles(anatomy: Floats, rng: np.random.Generator) -> None:
    """New lesions around the ventricles, which may be as dark as the caudate beside them."""
    near = ramp(blur(anatomy[VENTRICLE], rng.uniform(1.5, 4)), 0.01, 0.04)
    patches = ramp(random_field(PATCH, 10, rng), -1.2, -0.8)
    share = ramp(blur(near * patches * free_white_matter(anatomy), 1.0), 0.1, 0.5)
    share *= (1 - anatomy[1:].sum(axis=0)).clip(0, 1)
    anatomy[0] -= share * np.minimum(rng.uniform(0.15, 0.4), anatomy[0] / 2)


def _kept(anatomy: Floats, voxels: Floats, rng: np.random.Generator) -> Floats | float:
    """What is left of a scan: usually all of it, or else what defacing or stripping leaves."""
    kind = rng.choice(["whole", "defaced", "stripped"], p=[0.55, 0.12, 0.33])
    if kind == "whole":
        return 1.0
    if kind == "defaced":
        tilt = rng.uniform(0.4, 1.1)
        forwards = np.cos(tilt) * voxels[1] - np.sin(tilt) * voxels[2]
        last = forwards[anatomy[1:].sum(axis=0) > 0.5].max(initial=forwards.mean())
        return (forwards < last + rng.uniform(2, 12)).astype(np.float32)
    distance = sample(distance_to_brain(), voxels, WHOLE_GRID) + random_field(PATCH, 5, rng)
    near = blur(anatomy[1:].sum(axis=0), rng.uniform(0.6, 2)) > 0.1
    kept = (distance < rng.uniform(-1, 4)) | near
    if rng.random() < 0.6:  # the fluid around the brain goes too, and a little of the brain
        cavities = blur(anatomy[FLUIDS].sum(axis=0), 1.5) > 0.03
        outside = blur((blur(anatomy[0], 0.8) < 0.45) * ~cavities * np.float32(1), 1.5)
        kept &= outside < (rng.uniform(0.15, 0.6) + 0.1 * random_field(PATCH, 5, rng)).clip(0.08)
    return blur(kept.astype(np.float32), 0.5)


def _scan(image: Floats, scanner: Scanner, rng: np.random.Generator) -> Floats:
    fluid, grey, bright = scanner.levels
    levels = [0, fluid + rng.normal(0, 0.01), grey + rng.normal(0, 0.015), 1, bright]
    image = np.interp(image, [0, FLUID, GREY, 1, 2], levels).astype(np.float32)
    # The anatomy has been interpolated more often than a scan is.
    image += np.float32(scanner.sharpening * rng.uniform(0.8, 1.2)) * (image - blur(image, 0.8))
    if rng.random() < 0.3:  # ghosts and ringing
        axis, far = rng.integers(3), rng.integers(2, 25)
        detail = image - blur(image, 2.0)
        image += rng.normal(0, 0.07) * (np.roll(detail, far, axis) + np.roll(detail, -far, axis))
    noise = random_field((2, *PATCH), rng.uniform(0.4, 0.7), rng)
    noise *= np.float32(scanner.noise * rng.uniform(0.8, 1.25))
    widths = np.hypot(scanner.blur, rng.uniform(0, 0.35, 3))
    image = np.hypot(blur(image, widths) + noise[0], noise[1])
    if scanner.slices.max() > 1:
        image = separable(
            image, [_slicing(n, t, rng) for n, t in zip(PATCH, scanner.slices, strict=True)]
        )
    shading = rng.uniform(0, 0.06) * random_field(PATCH, 18, rng)
    shading += rng.uniform(0, 0.012) * random_field(PATCH, 4, rng) + rng.normal(0, 0.025)
    return image * np.exp(shading)


def _slicing(size: int, thickness: float, rng: np.random.Generator) -> Floats:
    """Averages over slices, interpolated back."""
    if thickness == 1:
        return np.eye(size, dtype=np.float32)
    centres = np.arange(-rng.uniform(0, thickness), size + thickness, thickness)
    distance = (np.arange(size)[:, None] - centres) / thickness
    back = np.sinc(distance) * np.sinc(distance / 3) * (np.abs(distance) < 3)
    back /= back.sum(axis=1, keepdims=True)
    return (back @ gaussian_weights(size, 0.3 * thickness, centres)).astype(np.float32)
