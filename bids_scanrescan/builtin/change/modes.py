"""Displacements, as cosine terms, that a stiff field could not make but anatomy does.

A field stiff enough to ignore noise cannot let one small structure shrink while its neighbours
stay. So each structure has modes of its own, which differ in what takes up the space it loses.
"""

from collections.abc import Iterator

import numpy as np

from bids_scanrescan.builtin.fields import (
    Shape,
    cell_centres,
    cells,
    damping,
    expand,
    gradient_terms,
    project,
    squared_frequency,
)
from bids_scanrescan.builtin.grids import Floats
from bids_scanrescan.builtin.region import SHAPE

# Plausible sizes of the modes, as shares of a volume or a length.
_EVEN, _SCALING, _AFFINE = 0.025, 0.015, 0.02
_EVEN_MM, _SCALING_MM = 0.7, 4.0
_GRID = cells(2)


def affine_modes(count: Shape) -> list[Floats]:
    ramps = project(cell_centres(_GRID), count)
    ramps[:, 0, 0, 0] = 0
    directions = np.eye(3, dtype=np.float32)[:, :, None, None, None]
    return [_AFFINE * direction * ramp for direction in directions for ramp in ramps]


def growth(shape: Floats, count: Shape) -> Floats:
    """Times a displacement's terms, the relative change of volume of the shape with these terms."""
    volume = max(float(shape[0, 0, 0] * np.sqrt(np.prod(SHAPE))), 1.0)
    return np.asarray(-gradient_terms(shape, count).ravel() / volume)


def own_modes(shape: Floats, change: Floats, count: Shape) -> Iterator[Floats]:
    """`change` is the shape's `growth`."""
    for make, size in ((_even, _EVEN), (_scaling, _SCALING)):
        mode = make(shape, count)
        yield mode * np.float32(size / (abs(change @ mode.ravel()) + 1e-12))


def _even(shape: Floats, count: Shape) -> Floats:
    """The surroundings move in and keep their volume."""
    source = shape * damping(shape.shape, _EVEN_MM)
    return gradient_terms(source / (squared_frequency(shape.shape) + 1e-6), count)


def _scaling(shape: Floats, count: Shape) -> Floats:
    """The structure shrinks towards its centre, and the tissue around it stretches."""
    within, points = expand(shape, _GRID), cell_centres(_GRID)
    nearness = expand(shape * damping(shape.shape, _SCALING_MM), _GRID)
    weights = within / (within.sum() + 1e-12)
    fade = np.tanh(2 * nearness / ((nearness * weights).sum() + 1e-12))
    centre = (points * weights).sum(axis=(1, 2, 3), keepdims=True)
    return project(fade * (points - centre), count)
