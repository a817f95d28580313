"""How each of a person's scans is displaced from their mean.

Displacements are cosine terms, one set for each scan, and they sum to zero.
"""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bids_scanrescan.builtin.change.difference import Reference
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
from bids_scanrescan.builtin.region import SHAPE, View, on_region, region_voxels
from bids_scanrescan.imaging.geometry import trilinear
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.structures import BY_LABEL

_ROUGH_GRID, _ROUGH_TERMS, _TERMS = cells(2), cells(5), cells(2.67)
_ROUGH_STIFFNESS, _STIFFNESS = 300.0, 200.0
_NEAR_MM = 2.5  # further off, vessels and cortex add more error than evidence
_SETTLED = 0.001  # the last step moved no volume by more than this share
_ROUGH_STEPS, _MOST_STEPS, _SOLVER_STEPS = 4, 8, 16


def rough_displacements(images: Iterable[Floats], masks: Sequence[Mask]) -> Floats:
    """Enough to make a sharp mean of images of the region that differ by millimetres."""
    coarse = [pool(image, _ROUGH_GRID, 1.0) for image in images]
    centres = cell_centres(_ROUGH_GRID)
    masks = [pool(mask.astype(np.float32), _ROUGH_GRID) > 0.9 for mask in masks]
    prior = Prior(_bending(_ROUGH_TERMS, _ROUGH_STIFFNESS), np.array(affine_modes(_ROUGH_TERMS)))
    step = _stepper(prior, masks)
    terms = np.zeros((len(masks), 3, *_ROUGH_TERMS), np.float32)
    for _ in range(_ROUGH_STEPS):
        places = ((centres + expand(own, _ROUGH_GRID) - 0.5) / 2 for own in terms)
        terms += step(list(map(trilinear, coarse, places)), terms)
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


def displacements(
    views: Sequence[View], start: Floats, shares: Shares, masks: Sequence[Mask]
) -> Floats:
    shapes = [project(on_region(part), cells(2)) for part in shares.values()]
    changes = np.array([growth(shape, _TERMS) for shape in shapes])
    modes: list[Floats] = []
    for shape, change in zip(shapes, changes, strict=True):
        modes += own_modes(shape, change, _TERMS)
    prior = Prior(_bending(_TERMS, _STIFFNESS), np.array(modes + affine_modes(_TERMS)))
    del modes
    near = smooth(expand(np.sum(shapes, axis=0)), _NEAR_MM) > 0.05
    points = np.flatnonzero(blur(near.astype(np.float32), 0.7))  # and the neighbours of its edge
    step = _stepper(prior, [mask & near for mask in masks])
    terms = extended(start, _TERMS)
    for _ in range(_MOST_STEPS):
        moves = step([_seen(v, own, points) for v, own in zip(views, terms, strict=True)], terms)
        terms += moves
        if np.abs(moves.reshape(len(moves), -1) @ changes.T).max() < _SETTLED:
            break
    return terms


def jacobian(offsets: Floats) -> Floats:
    """Each voxel's volume after the displacement."""
    (a, b, c), (d, e, f), (g, h, i) = map(gradient, offsets)
    a, e, i = a + 1, e + 1, i + 1
    return np.asarray(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g))


def _seen(view: View, terms: Floats, points: Floats) -> Floats:
    places = expand(terms)
    places += region_voxels()
    image = np.zeros(SHAPE, np.float32)
    image.put(points, view.intensities(places.reshape(3, -1).take(points, axis=1)))
    return image


def _stepper(prior: Prior, masks: Sequence[Mask]) -> Callable[[list[Floats], Floats], Floats]:
    precondition = prior.preconditioner(0.5)

    def step(images: list[Floats], terms: Floats) -> Floats:
        reference = Reference(images, masks)

        def move(image: Floats, mask: Mask, own: Floats) -> Floats:
            said = reference.evidence(image, mask, own.shape[1:])
            target = said.pull - prior(own)
            return solve(
                lambda x: said.curvature(x) + prior(x), target, precondition, _SOLVER_STEPS
            )

        if len(images) == 2:  # the second scan's problem is the first's with the sign changed
            first = move(images[0], masks[0], terms[0])
            return np.stack([first, -first])
        moves = np.stack(list(map(move, images, masks, terms)))
        return np.asarray(moves - moves.mean(axis=0))

    return step


def _bending(count: tuple[int, ...], stiffness: float) -> Floats:
    frequency = squared_frequency(count)
    return np.asarray(stiffness * (frequency**2 + 1e-4 * frequency + 1e-7))
