"""Second visits made from one whole head, since no same-day pair with a skull is at hand."""

import numpy as np
from nibabel.affines import from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bids_scanrescan.imaging.geometry import bounding_box, crop, move, resample, sample
from bids_scanrescan.io.images import read_labels, read_scan
from bids_scanrescan.study.image import Image

_NOISE = 0.02  # of white matter
_WHITE = 2


def aomic_head(data, person):
    """The scan without the air around it, and FreeSurfer's labels on the same grid."""
    folder = data / f"heads/aomic-freesurfer/sub-{person}/mri"
    head, labels = read_scan(folder / "orig.mgz"), read_labels(folder / "aseg.mgz")
    box = bounding_box(labels.data, 25)
    return crop(head, box), crop(labels, box)


def revisited(head: Image, labels: Image, seed: int, stretch=(1, 1, 1)) -> Image:
    """In a new pose and with new noise. `stretch` is the scanner's error along the world's axes."""
    rng = np.random.default_rng(seed)
    turn = Rotation.from_rotvec(rng.normal(0, 1.5, 3), degrees=True).as_matrix() / stretch
    centre = _centre(labels)
    pose = from_matvec(turn, centre - turn @ centre + rng.normal(0, 1, 3))
    data = resample(head, head.data.shape, head.affine, pose).data
    noise = _NOISE * np.median(head.data[labels.data == _WHITE])
    return Image(np.abs(data + noise * rng.standard_normal(data.shape, np.float32)), head.affine)


def with_smaller_brain(head: Image, labels: Image, loss_pct: float) -> Image:
    """The whole brain shrinks towards its centre, and the fluid around it stretches."""
    brain = ndimage.gaussian_filter(np.float32(labels.data > 0), 2.0) > 0.3
    follows = ndimage.gaussian_filter(np.float32(brain), 1.0)
    points = move(np.indices(brain.shape, np.float32), head.affine)
    arms = points - _centre(labels).astype(np.float32)[:, None, None, None]
    points += follows * arms * np.float32((1 - loss_pct / 100) ** (-1 / 3) - 1)
    return Image(sample(head, points, order=3, fill=0), head.affine)


def _centre(labels: Image):
    return move(np.array(np.nonzero(labels.data), float), labels.affine).mean(axis=1)
