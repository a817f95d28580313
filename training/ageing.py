"""Age and disease, simulated in a young anatomy."""

import numpy as np
from scipy import ndimage

from bids_scanrescan.builtin.fields import pool
from bids_scanrescan.builtin.grids import Floats, blur, grid_points, ramp
from bids_scanrescan.imaging.geometry import bounding_box, trilinear
from training.anatomy import (
    CHANNEL,
    FLUID,
    FLUIDS,
    GREY,
    HORN,
    MIDLINE,
    OTHER,
    SIDE,
    TISSUES,
    VENTRICLE,
    flow_from,
    free_white_matter,
    paint,
    random_field,
)

HIPPOCAMPUS, AMYGDALA = CHANNEL["hippocampus"], CHANNEL["amygdala"]
_HALF = tuple(size // 2 for size in SIDE)
_LARGEST_VENTRICLE = 135_000  # voxels of one side: 200 mL for both, in a head of usual size
_MOST_GROWTH = 0.3  # in one step of the flow, as a log ratio
_ROOF = 76  # the slice above which ventricles grow at the white matter's cost


def aged(anatomy: Floats, chance: float, rng: np.random.Generator) -> Floats:
    """It grows older with this chance, and then each sign of age has its own severity."""
    age = rng.uniform(0.1, 1) * (rng.random() < chance)

    def severity() -> float:
        return float(np.clip(age * rng.uniform(0.2, 1.4), 0, 1))

    if age:
        temporal = severity()
        _temporal_atrophy(anatomy, temporal, rng)
        _widen_sulci(anatomy, 1.5 * severity(), rng)
        anatomy = _flow(anatomy, severity(), temporal, rng)
    if rng.random() < 0.3:
        _dissolve_white_matter(anatomy, rng.uniform(1, 11), rng)
    if rng.random() < severity():
        _holes(anatomy, rng)
    _follow_fluid(anatomy)
    if rng.random() < 0.15 + severity():
        _darken_white_matter(anatomy, rng)
    if rng.random() < 0.25:
        _enhance_plexus(anatomy, rng)
    if rng.random() < 0.06:
        _mass(anatomy, rng)
    return anatomy


def sink(anatomy: Floats, mask: Floats, loss: Floats | float, axis: int, sign: int = 1) -> None:
    """What `mask` covers settles towards the start of an axis, and fluid takes its place."""
    box = bounding_box(mask > 0.01, 3)
    loss = np.broadcast_to(np.float32(loss), mask.shape)[box]
    part, mask, loss = (
        np.moveaxis(each, axis - 3, -1)[..., ::sign] for each in (anatomy[:, *box], mask[box], loss)
    )
    # Each layer keeps this much of its thickness; a cumulative sum resamples without blurring.
    ends = np.cumsum(1 - mask * loss, axis=-1)
    edges = np.concatenate([np.zeros_like(ends[..., :1]), ends], axis=-1)
    content = np.concatenate([mask[None], part * mask]) * (1 - loss)
    totals = np.concatenate([np.zeros_like(content[..., :1]), content.cumsum(axis=-1)], axis=-1)
    wanted = np.arange(edges.shape[-1])
    index = np.minimum((edges[..., None, 1:] <= wanted[:, None]).sum(axis=-1), len(wanted) - 2)
    low, high = (np.take_along_axis(edges, index + end, -1) for end in (0, 1))
    within = np.clip((wanted - low) / (high - low), 0, 1).astype(np.float32)
    below, above = (np.take_along_axis(totals, index[None] + end, -1) for end in (0, 1))
    moved = np.diff(below + within * (above - below), axis=-1)
    kept = np.minimum(moved[0], mask)
    part *= 1 - mask
    part += moved[1:] * (kept / (moved[0] + 1e-6))
    part[0] += (mask - kept) * FLUID
    part[HORN] += mask - kept


def _temporal_atrophy(anatomy: Floats, severity: float, rng: np.random.Generator) -> None:
    for channel, axis, sign, most in (
        (HIPPOCAMPUS, 2, 1, 0.42),
        (HIPPOCAMPUS, 0, -1, 0.25),
        (AMYGDALA, 2, -1, 0.22),
        (AMYGDALA, 1, -1, 0.3),
    ):
        loss = most * severity * rng.uniform(0.3, 1.1) * (1 + 0.25 * random_field(SIDE, 8, rng))
        sink(anatomy, ramp(anatomy[channel], 0.1, 0.6), loss.clip(0, 0.6), axis, sign)
    # The uncal sulcus opens as a sheet of fluid low in the hippocampal head.
    inside = anatomy[HIPPOCAMPUS]
    below = inside.cumsum(axis=2)
    offset = np.abs(below - rng.uniform(0.25, 0.5) * below[..., -1:] + random_field(SIDE, 5, rng))
    along = inside.sum(axis=(0, 2)).cumsum()[:, None] / inside.sum()
    width = 2 * severity * rng.random() * ramp(random_field(SIDE, 5, rng) + 3 * along, 1.2, 2.7)
    paint(anatomy, inside * np.minimum(ramp(width / 2 - offset, -0.7, 0.3), width), FLUID, None)


def _widen_sulci(anatomy: Floats, mm: float, rng: np.random.Generator) -> None:
    """Grey matter retreats where it faces fluid outside the ventricles."""
    image = anatomy[0]
    depth = mm * ramp(random_field(SIDE, 10, rng), -1.5, 1)
    outside = ramp(blur(anatomy[1:].sum(axis=0), 1.0), 0.5, 0.2)
    fluid = ramp(blur(image, 0.5), GREY - 0.1, FLUID + 0.1) * outside
    share = ramp(blur(fluid, 1.0) * depth, 0.1, 0.4) * ramp(image, 1.0, 0.85) * (image > FLUID)
    paint(anatomy, share * (1 - anatomy[FLUIDS].sum(axis=0)), FLUID, None)


def _flow(anatomy: Floats, severity: float, temporal: float, rng: np.random.Generator) -> Floats:
    """Ventricles swell and nuclei shrink; the white matter gives way and the rest moves along."""
    coarse = pool(anatomy, _HALF)
    volume = float(anatomy[VENTRICLE].sum())
    growth = severity**1.3 * np.log(_LARGEST_VENTRICLE / volume)
    rates = np.zeros(len(anatomy), np.float32)
    rates[TISSUES] = rng.uniform(-0.35, 0.1, len(TISSUES)) * max(severity, temporal)
    rates[CHANNEL["caudate"]] -= 0.5 * rng.random() ** 4
    rates[AMYGDALA] -= 0.5 * temporal * rng.uniform(0.3, 1)
    rates[VENTRICLE], rates[OTHER] = growth, min(growth, 2) * rng.uniform(0.5, 1)
    rates[HORN] = rng.uniform(0, 1.1) * temporal + rng.uniform(0, 0.4) * growth
    cavities = coarse[FLUIDS].sum(axis=0)
    sulci = ramp(coarse[0], GREY - 0.05, FLUID + 0.1) * ramp(coarse[0], 0.1, 0.2) * (1 - cavities)
    source = np.tensordot(rates, coarse, 1) + rng.uniform(0, 0.5) * temporal * sulci
    source *= 1 + 0.2 * random_field(_HALF, 7, rng)
    yielding = pool(free_white_matter(anatomy), _HALF) * ramp(blur(coarse[VENTRICLE], 6), 0, 0.01)
    yielding *= ramp(np.arange(_HALF[2], dtype=np.float32), _ROOF / 2 - 8, _ROOF / 2 + 4)
    channels, taken = np.stack([source, coarse[VENTRICLE] * growth, yielding]), rng.uniform(0.5, 1)
    steps = int(max(growth, 1) / _MOST_GROWTH) + 1
    cells, offsets = grid_points(_HALF), np.zeros((3, *_HALF), np.float32)
    for _ in range(steps):
        source, swelling, yielding = trilinear(channels, cells + offsets)[:, : MIDLINE // 2] / steps
        source -= taken * swelling.sum() / yielding.sum() * yielding
        step = flow_from(np.concatenate([source, source[::-1]]))[:, : _HALF[0]]
        offsets = trilinear(offsets, cells - step) - step
    voxels = grid_points(SIDE)
    anatomy = trilinear(anatomy, voxels + 2 * trilinear(offsets, (voxels - 0.5) / 2))
    _refill(anatomy, min(max(growth, 2 * temporal), 1), rng)
    return anatomy


def _refill(anatomy: Floats, strength: float, rng: np.random.Generator) -> None:
    """Stretching blurs the ventricles' walls and magnifies their plexus; draw both anew."""
    total = anatomy[FLUIDS].sum(axis=0)
    sharp = total + strength * (ramp(total, 0.15, 0.7) - total)
    anatomy[TISSUES] *= np.minimum((1 - sharp) / (1 - total + 1e-4), 2)
    anatomy[FLUIDS] *= sharp / (total + 1e-4)
    fluid = FLUID + 0.015 * random_field(SIDE, 0.7, rng)
    fluid += _plexus(anatomy, rng) * rng.uniform(0.1, 0.45)
    anatomy[0] += strength * sharp * (fluid - anatomy[0])


def _plexus(anatomy: Floats, rng: np.random.Generator) -> Floats:
    """Tufts along the thalamus and the hippocampus, and most in the atrium behind them."""
    near = ramp(blur(anatomy[CHANNEL["thalamus"]] + 0.5 * anatomy[HIPPOCAMPUS], 4), 0.005, 0.08)
    return ramp(random_field(SIDE, rng.uniform(1, 2), rng) + 2.5 * near, 2.6, 3.4)


def _dissolve_white_matter(anatomy: Floats, mm: float, rng: np.random.Generator) -> None:
    """Fluid takes the place of the white matter around the ventricles, and nothing moves."""
    own = anatomy[VENTRICLE] > 0.5
    own[MIDLINE:] = own[MIDLINE - 1 : 2 * MIDLINE - SIDE[0] - 1 : -1]
    reach = ndimage.distance_transform_edt(~own).astype(np.float32)
    reach *= 1 + rng.uniform(0, 0.25) * random_field(SIDE, 10, rng)
    columns = np.arange(SIDE[0], dtype=np.float32)[:, None, None] - (MIDLINE - 0.5)
    spared = rng.uniform(0.5, 5)  # the septum, and often the corpus callosum
    rim = ramp(blur(anatomy[VENTRICLE] + anatomy[OTHER], 1), 0.05, 0.2)
    rim *= ramp(anatomy[TISSUES].sum(axis=0), 0.6, 0.3)
    share = ramp(reach, mm + 0.5, mm - 0.5) * np.maximum(free_white_matter(anatomy), rim)
    share = blur(share * ramp(np.abs(columns), spared, spared + 1), 0.5)
    paint(anatomy, share * (columns < 0), FLUID, VENTRICLE)
    paint(anatomy, share * (columns > 0), FLUID, OTHER)


def _holes(anatomy: Floats, rng: np.random.Generator) -> None:
    """Lacunes, and wide spaces around vessels."""
    holes = ramp(random_field(SIDE, rng.uniform(0.8, 1.6), rng), rng.uniform(2.2, 3), 3.6)
    anatomy[0] -= holes * np.maximum(anatomy[0] - FLUID, 0)


def _follow_fluid(anatomy: Floats) -> None:
    """Where fluid meets tissue, the intensity tells their shares better than any label does."""
    image, cavities = anatomy[0], anatomy[FLUIDS].sum(axis=0)
    near = blur(anatomy[[VENTRICLE, OTHER]], 1.0)
    grey = blur(anatomy[TISSUES].sum(axis=0), 1.0) / (1.01 - blur(cavities, 1.0))
    wall = 0.96 - 0.26 * grey.clip(0, 1)
    wet = np.clip((wall - image) / (wall - FLUID - 0.03), 0, 1) * ramp(near.sum(axis=0), 0.04, 0.15)
    more = np.maximum(wet - cavities, 0)
    tissue = anatomy[TISSUES].sum(axis=0)
    room = np.minimum(1 - cavities - more, ramp(image, FLUID + 0.03, GREY - 0.14)).clip(min=0)
    anatomy[TISSUES] *= np.minimum(room / (tissue + 1e-6), 1)
    anatomy[[VENTRICLE, OTHER]] += more * near / (near.sum(axis=0) + 1e-6)


def _darken_white_matter(anatomy: Floats, rng: np.random.Generator) -> None:
    """Small-vessel disease, most of it around the ventricles."""
    near = ramp(blur(anatomy[VENTRICLE], 4), 0, 0.15)
    field = random_field(SIDE, rng.uniform(2, 5), rng) + 2 * near - rng.uniform(1.3, 3)
    share = ramp(field, 0, rng.uniform(0.3, 1.5)) * ramp(anatomy[TISSUES].sum(axis=0), 0.6, 0.3)
    share *= ramp(blur(anatomy[0] + anatomy[VENTRICLE], 0.7), 0.78, 0.86)
    anatomy[0] -= share * np.maximum(anatomy[0] - FLUID, 0) * rng.uniform(0.25, 0.65)


def _enhance_plexus(anatomy: Floats, rng: np.random.Generator) -> None:
    """As after gadolinium."""
    cavities = anatomy[FLUIDS].sum(axis=0)
    seen = ramp(anatomy[0], FLUID + 0.1, FLUID + 0.25) * ramp(cavities, 0.6, 0.9)
    near = ramp(blur(anatomy[CHANNEL["thalamus"]] + anatomy[HIPPOCAMPUS], 4), 0.005, 0.03)
    share = blur(np.maximum(seen * near, _plexus(anatomy, rng) * cavities), 0.6)
    anatomy[0] += np.minimum(1.3 * share, 1) * (rng.uniform(1, 2.2) - anatomy[0])


def _mass(anatomy: Floats, rng: np.random.Generator) -> None:
    """A tumour, or a cavity left by surgery: no structure, whatever was there."""
    centre = rng.choice(np.argwhere(anatomy[1:].sum(axis=0) > 0.5)) + rng.normal(0, 6, 3)
    distance = np.linalg.norm(grid_points(SIDE) - centre.astype("f4")[:, None, None, None], axis=0)
    share = ramp(distance + 2 * random_field(SIDE, 4, rng) - rng.uniform(5, 16), 0.7, -0.7)
    value = rng.uniform(FLUID, 1.0) * (1 + rng.uniform(0, 0.15) * random_field(SIDE, 2, rng))
    paint(anatomy, share, value, None)
