"""A label image on a scan's own grid, from the structures' shares of the region's voxels."""

import numpy as np
from nibabel.affines import from_matvec

from bids_scanrescan.builtin.grids import Floats, grid_points, sample
from bids_scanrescan.builtin.labeller import Shares
from bids_scanrescan.builtin.region import region_box
from bids_scanrescan.imaging.geometry import (
    bounding_box,
    box_around,
    corners,
    crop,
    move,
    trilinear,
)
from bids_scanrescan.study.image import Affine, Image


def draw(shares: Shares, grid: Image, to_scan: Affine, offsets: Floats | None = None) -> Image:
    """The most probable structure of each voxel of a scan that lies `offsets` off the region."""
    labels = np.zeros(grid.data.shape, np.uint8)
    best, rest = np.zeros(labels.shape, np.float32), np.ones(labels.shape, np.float32)
    to_region = np.linalg.inv(to_scan) @ grid.affine
    for name, part in shares.items():
        reach = move(corners(part.data.shape), part.affine)
        own = None if offsets is None else np.ascontiguousarray(offsets[:, *region_box(part)])
        if own is not None:
            reach = np.hstack(
                [reach + end(own, axis=(1, 2, 3))[:, None] for end in (np.min, np.max)]
            )
        box = box_around(move(reach, np.linalg.inv(to_region)), labels.shape)
        corner = from_matvec(np.eye(3), [side.start for side in box])
        voxels = grid_points(labels[box].shape, to_region @ corner)
        if own is not None:  # a smooth displacement's inverse is close to its negative
            voxels -= trilinear(own, move(voxels, np.linalg.inv(part.affine)))
        share = sample(part, voxels)
        labels[box][share > best[box]] = name
        best[box] = np.maximum(best[box], share)
        rest[box] -= share
    labels[rest >= best] = 0
    return crop(Image(labels, grid.affine), bounding_box(labels, 1))
