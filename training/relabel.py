"""The network's own labels for the real heads, averaged over several poses."""

from pathlib import Path

import numpy as np
import torch
from nibabel.affines import from_matvec
from scipy import ndimage

from bids_scanrescan.builtin.grids import Floats, grid_points
from bids_scanrescan.builtin.labeller import SIDE_WIDTH
from bids_scanrescan.builtin.region import SHAPE
from bids_scanrescan.imaging.geometry import inside, trilinear
from training.anatomy import (
    CHANNEL,
    MARGIN,
    MIDLINE,
    OTHER,
    SIDE,
    TISSUES,
    VENTRICLE,
    in_standard_contrast,
    sides_of,
)
from training.network import Network, probabilities
from training.prepare import load, save
from training.scanning import random_pose

_POSES = 2
_SEEN = (SIDE_WIDTH, *SHAPE[1:])
_BRAINSTEM = CHANNEL["brainstem"]


def relabel(network: Network, work: Path, folder: Path, seed: int) -> list[Path]:
    """An anatomy for each side of each head."""
    paths = []
    for head in sorted(work.glob("heads/*.npz")):
        targets = [folder / f"{head.stem}-{side}.npz" for side in "LR"]
        paths += targets
        if not all(target.exists() for target in targets):
            rng = np.random.default_rng([seed, *head.stem.encode()])
            sides = [labelled(network, image, rng) for image in sides_of(load(head))]
            for target, own, other in zip(targets, sides, sides[::-1], strict=True):
                save(target, in_standard_contrast(_across_midline(own.copy(), other)))
    return paths


def labelled(network: Network, image: Floats, rng: np.random.Generator) -> Floats:
    image, total = np.ascontiguousarray(image), 0
    for _ in range(_POSES):
        pose = random_pose(rng, 2, 1, 0.02, 0.02) @ from_matvec(np.eye(3), MARGIN)
        with torch.no_grad():
            seen = torch.from_numpy(trilinear(image, grid_points(_SEEN, pose)))
            shares = probabilities(network, seen).numpy()
        voxels = grid_points(SIDE, np.linalg.inv(pose))
        total += trilinear(shares, voxels) * inside(voxels, _SEEN)
    # Doubt is no partial volume, so the edges are made as narrow as a voxel again.
    total = total**2 / ((total**2).sum(axis=0) + 1e-6)
    for channel in TISSUES:
        pieces, _ = ndimage.label(total[channel] > 0.05)
        total[channel] *= pieces == np.bincount(pieces[pieces > 0]).argmax()
    total[total < 0.02] = 0
    total[0] = image
    return total.astype(np.float32)


def _across_midline(own: Floats, other: Floats) -> Floats:
    """The network sees only a little way past the midline; the other side has the rest."""
    beyond = np.s_[MIDLINE + 4 :]
    mirrored = other[:, MIDLINE - 5 : 2 * MIDLINE - SIDE[0] - 1 : -1]
    own[_BRAINSTEM, beyond] = mirrored[_BRAINSTEM]
    own[OTHER, beyond] = np.minimum(
        mirrored[VENTRICLE] + mirrored[OTHER], 1 - own[VENTRICLE, beyond]
    )
    return own
