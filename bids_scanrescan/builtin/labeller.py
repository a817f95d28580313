"""The probability of each structure in an image of the region, from a small network.

The network sees one side at a time, the right one mirrored. training/ builds its weights.
"""

from functools import cache

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage

from bids_scanrescan.builtin.atlas import DATA
from bids_scanrescan.builtin.grids import Floats, Mask, grid_points, sample
from bids_scanrescan.builtin.networks import load_network
from bids_scanrescan.builtin.placement import distance_to_brain
from bids_scanrescan.builtin.region import GRID, SHAPE, region_box
from bids_scanrescan.imaging.geometry import bounding_box, crop
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.structures import STRUCTURES

WEIGHTS = DATA / "labeller.onnx"
CLASSES = (
    "background",
    "accumbens",
    "amygdala",
    "caudate",
    "hippocampus",
    "lateral_ventricle",
    "pallidum",
    "putamen",
    "thalamus",
    "brainstem",
    "temporal_horn",
    "other_ventricles",
)
# Of the region's 96 columns. The midline may lie a few millimetres off the template's.
SIDE_WIDTH = 56
_SIDE = (SIDE_WIDTH, *SHAPE[1:])
# A voxel's probability is never quite zero, and a box holds very many voxels.
_FLOOR = 0.02
_DEEP_MM = 18.0
_MIRROR = from_matvec(np.diag([-1.0, 1, 1]), [SHAPE[0] - 1, 0, 0])

# Each structure's share of each voxel, by label id, on a tight box of the region's voxels.
Shares = dict[int, Image]


def label(image: Floats) -> Shares:
    """`image` has its white matter at 1 everywhere."""
    found, halves, network = {}, [], load_network(WEIGHTS)
    for side, seen in (("L", image), ("R", image[::-1])):
        cells, shares = network.run(None, {"image": np.ascontiguousarray(seen[:SIDE_WIDTH])})
        voxels = _voxels_of(cells)
        halves.append(_on_side(shares[CLASSES.index("brainstem")], voxels)[: SHAPE[0] // 2])
        for structure in STRUCTURES:
            if structure.hemisphere == side:
                probability = _on_side(shares[CLASSES.index(structure.name)], voxels)
                part = _outlined(probability, structure.name)
                found[structure.label] = part if side == "L" else _mirrored(part)
    (brainstem,) = (each for each in STRUCTURES if each.label not in found)
    found[brainstem.label] = _outlined(np.concatenate([halves[0], halves[1][::-1]]), brainstem.name)
    return {structure.label: found[structure.label] for structure in STRUCTURES}


def _voxels_of(cells: Floats) -> Floats:
    """Flat indices of the eight voxels of each 2 mm cell. The network skips empty cells."""
    firsts = 2 * np.stack(np.unravel_index(cells, [size // 2 for size in _SIDE]))
    corners = np.indices((2, 2, 2)).reshape(3, 8, 1)
    return np.asarray(np.ravel_multi_index(tuple(firsts[:, None] + corners), _SIDE))


def _on_side(values: Floats, voxels: Floats) -> Floats:
    side = np.zeros(_SIDE, np.float32)
    side.put(voxels, values)
    return side


def _outlined(probability: Floats, name: str) -> Image:
    part = crop(Image(probability, np.eye(4)), bounding_box(probability > _FLOOR, 1))
    shares = np.clip((part.data - _FLOOR) / (1 - 2 * _FLOOR), 0, 1)
    pieces, _ = ndimage.label(shares)
    if name == "lateral_ventricle":  # whose occipital horn may be pinched off
        shares *= np.isin(pieces, np.unique(pieces[_deep()[region_box(part)]]))
    else:
        shares *= pieces == np.bincount(pieces.ravel(), shares.ravel()).argmax()
    return crop(Image(shares, part.affine), bounding_box(shares, 1))


@cache
def _deep() -> Mask:
    """Further inside the brain than the fluid and air around it reach."""
    return sample(distance_to_brain(), grid_points(_SIDE), GRID) < -_DEEP_MM


def _mirrored(part: Image) -> Image:
    backwards = from_matvec(np.diag([-1.0, 1, 1]), [len(part.data) - 1, 0, 0])
    return Image(np.ascontiguousarray(part.data[::-1]), _MIRROR @ part.affine @ backwards)
