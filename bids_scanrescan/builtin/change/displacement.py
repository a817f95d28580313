"""How each of a person's scans is displaced from their mean.

Displacements are cosine terms, one set for each scan, and they sum to zero.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bids_scanrescan.builtin.change.difference import Evidence, Reference
from bids_scanrescan.builtin.change.modes import affine_modes, growth, own_modes
from bids_scanrescan.builtin.change.newton import Prior, solve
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
from bids_scanrescan.builtin.grids import Floats, Mask, blur, gradient, ramp
from bids_scanrescan.builtin.labeller import Shares
from bids_scanrescan.builtin.region import SHAPE, on_region, region_box
from bids_scanrescan.imaging.geometry import trilinear
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.structures import BY_LABEL

_ROUGH_GRID, _ROUGH_TERMS, _TERMS = cells(2), cells(5), cells(2.67)
_ROUGH_STIFFNESS, _STIFFNESS = 300.0, 200.0
_NEAR_MM = 4.0  # further off, vessels and cortex add more error than evidence
_SETTLED = 0.002  # the last step moved no volume by more than this share
_ROUGHLY_SETTLED_MM = 0.2
_USUAL_GREY = 0.65  # of white matter's intensity, until there are labels
_ROUGH_STEPS, _MOST_STEPS, _SOLVER_STEPS = 4, 8, 16


def rough_displacements(images: Iterable[Floats], masks: Sequence[Mask]) -> Floats:
    """Enough to make a sharp mean of images of the region that differ by millimetres."""
    coarse = [pool(image, _ROUGH_GRID, 1.0) for image in images]
    centres = cell_centres(_ROUGH_GRID)
    masks = [pool(mask.astype(np.float32), _ROUGH_GRID) > 0.9 for mask in masks]
    prior = Prior(_bending(_ROUGH_TERMS, _ROUGH_STIFFNESS), np.array(affine_modes(_ROUGH_TERMS)))
    step = _stepper(prior)
    terms = np.zeros((len(masks), 3, *_ROUGH_TERMS), np.float32)
    for _ in range(_ROUGH_STEPS):
        places = ((centres + expand(own, _ROUGH_GRID) - 0.5) / 2 for own in terms)
        seen = list(map(trilinear, coarse, places))
        moves = step(Reference(seen, masks, _USUAL_GREY), seen, terms)
        terms += moves
        if np.abs(expand(moves, _ROUGH_TERMS)).max() < _ROUGHLY_SETTLED_MM:
            break
    return terms


def cores(shares: Shares) -> Shares:
    """Where change is measured. A soft edge would count the neighbours', and less of its own."""
    found = {}
    for label, part in shares.items():
        core = ramp(part.data, 1 / 3, 2 / 3)
        if BY_LABEL[label].name == "amygdala":  # no edge parts it from the cortex
            core *= ramp(blur(np.pad(part.data, 4), 1.5)[4:-4, 4:-4, 4:-4], 0.5, 0.8) + 1e-3
        found[label] = Image(core, part.affine)
    return found


def surroundings(shares: Shares) -> Mask:
    """The structures, and as much around them as tells how they have moved."""
    inside = np.zeros(SHAPE, np.float32)
    for part in shares.values():
        inside[region_box(part)] += part.data
    return np.asarray(smooth(inside, _NEAR_MM) > 0.05)


def displacements(
    seen: Callable[[Floats], list[Floats]], reference: Reference, start: Floats, shares: Shares
) -> Floats:
    """`seen` gives the scans as they look with such terms."""
    shapes = [project(on_region(part), cells(2)) for part in shares.values()]
    changes = np.array([growth(shape, _TERMS) for shape in shapes])
    modes: list[Floats] = []
    for shape, change in zip(shapes, changes, strict=True):
        modes += own_modes(shape, change, _TERMS)
    step = _stepper(Prior(_bending(_TERMS, _STIFFNESS), np.array(modes + affine_modes(_TERMS))))
    del modes
    terms = extended(start, _TERMS)
    for _ in range(_MOST_STEPS):
        moves = step(reference, seen(terms), terms)
        terms += moves
        if np.abs(moves.reshape(len(moves), -1) @ changes.T).max() < _SETTLED:
            break
    return terms


def jacobian(offsets: Floats) -> Floats:
    """Each voxel's volume after the displacement."""
    (a, b, c), (d, e, f), (g, h, i) = map(gradient, offsets)
    a, e, i = a + 1, e + 1, i + 1
    return np.asarray(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g))


def _stepper(prior: Prior) -> Callable[[Reference, list[Floats], Floats], Floats]:
    precondition = prior.preconditioner(0.5)

    def move(said: Evidence, own: Floats) -> Floats:
        target = said.pull - prior(own)
        return solve(lambda x: said.curvature(x) + prior(x), target, precondition, _SOLVER_STEPS)

    def step(reference: Reference, images: list[Floats], terms: Floats) -> Floats:
        moves = map(move, reference.evidence(images, terms.shape[2:]), terms)
        if len(images) == 2:  # the second scan's problem is the first's with the sign changed
            first = next(moves)
            return np.stack([first, -first])
        found = np.stack(list(moves))
        return np.asarray(found - found.mean(axis=0))

    return step


def _bending(count: tuple[int, ...], stiffness: float) -> Floats:
    frequency = squared_frequency(count)
    return np.asarray(stiffness * (frequency**2 + 1e-4 * frequency + 1e-7))
