"""The training data, brought into template space."""

from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

from bids_scanrescan.builtin.bias_field import bias_field
from bids_scanrescan.builtin.grids import Floats, canonical, grid_points, sample
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.builtin.region import GRID, View, region_voxels
from bids_scanrescan.imaging.geometry import bounding_box, crop, resample_labels
from bids_scanrescan.study.image import Affine, Image
from training.anatomy import MARGIN, WHOLE, WHOLE_GRID

# What both sets of labels outline: the left and right ids of HOA 2, then those of FreeSurfer.
PARTS = {
    "accumbens": ((7, 8), (26, 58)),
    "amygdala": ((22, 23), (18, 54)),
    "caudate": ((9, 10), (11, 50)),
    "hippocampus": ((20, 21), (17, 53)),
    "lateral_ventricle": ((1, 2), (4, 43)),
    "pallidum": ((13, 14), (13, 52)),
    "putamen": ((11, 12), (12, 51)),
    "thalamus": ((16, 17), (10, 49)),
    "brainstem": ((15, 15), (16, 16)),
    "temporal_horn": ((18, 19), (5, 44)),
    "third_ventricle": ((4, 4), (14, 14)),
    "fourth_ventricle": ((5, 5), (15, 15)),
    "diencephalon": ((25, 26), (28, 60)),
    "cerebellum": ((29, 30), (8, 47)),
}
HOA2, FREESURFER = 0, 1
# Ids that count as another: parts of the diencephalon and of the cerebellum.
_SAME = ({27: 25, 28: 26, 31: 29, 32: 30}, {7: 8, 46: 47})
_PLEXUS, _CAVITIES = (31, 63, 136, 137, 163, 164), (4, 43, 5, 44)


def read(path: Path) -> Image:
    stored = nib.load(path)
    return Image(np.asarray(stored.dataobj), stored.affine)


def real_heads(data: Path) -> Iterator[tuple[str, Path, Path | None]]:
    """Each head's name, its scan, and its FreeSurfer labels if it has any."""
    for scan in sorted(data.glob("training/heads/*_T1w.nii.gz")):
        labels = scan.with_name(scan.name.replace("T1w", "aseg"))
        yield scan.name.split("_")[0], scan, labels if labels.exists() else None
    # The other AOMIC head is left out, for the tests.
    aomic = data / "heads/aomic-freesurfer/sub-0001/mri"
    yield "aomic-0001", aomic / "orig.mgz", aomic / "aseg.mgz"


def in_template_space(path: Path) -> tuple[Floats, Affine]:
    """The scan as the labeller is shown it, with margins, and the map from its voxels."""
    scan = canonical(read(path))
    to_scan = np.array(place(scan).template_to_scan)
    view = View(scan, to_scan @ GRID)
    gain = np.pad(bias_field(view.intensities(region_voxels())), MARGIN[:, None], mode="edge")
    voxels = grid_points(WHOLE) - MARGIN.astype(np.float32)[:, None, None, None]
    return np.clip(view.intensities(voxels) / gain, 0, 3), to_scan @ WHOLE_GRID


def traced_labels(path: Path) -> Image:
    whole = read(path)
    labels = crop(whole, bounding_box(whole.data, 2))
    if labels.data.max() == 31:  # three files leave out the fifth ventricle's id, and count on
        labels = Image(labels.data + (labels.data >= 6), labels.affine)
    return _merged(labels, HOA2)


def freesurfer_labels(path: Path, to_scan: Affine) -> Image:
    """On the box of template space."""
    labels = resample_labels(read(path), WHOLE, to_scan).data
    return with_plexus_as_ventricle(Image(labels, np.eye(4)))


def with_plexus_as_ventricle(image: Image) -> Image:
    """FreeSurfer's labels, in which choroid plexus belongs to its ventricle, as in HOA 2."""
    labels = image.data.astype(np.intp)
    part = labels[bounding_box(np.isin(labels, _CAVITIES + _PLEXUS), 1)]
    _, nearest = ndimage.distance_transform_edt(~np.isin(part, _CAVITIES), return_indices=True)
    part[...] = np.where(np.isin(part, _PLEXUS), part[tuple(nearest)], part)
    return _merged(Image(labels, image.affine), FREESURFER)


def centres(labels: Image, source: int) -> Floats:
    """Of each part, in the labels' world, as rows with a 1 at the end."""
    # FreeSurfer finds little of a young temporal horn, and the box cuts the cerebellum.
    ids = [
        i for n, p in PARTS.items() if n not in ("temporal_horn", "cerebellum") for i in p[source]
    ]
    voxels = ndimage.center_of_mass(labels.data > 0, labels.data, ids)
    return np.c_[voxels, np.ones(len(ids))] @ labels.affine.T


def shares(labels: Image, source: int, to_labels: Affine) -> Floats:
    """Each part's share of each voxel of the box: (side, part, x, y, z)."""
    found = np.zeros((2, len(PARTS), *WHOLE), np.float32)
    to_box = np.linalg.inv(to_labels) @ labels.affine
    for part, ids in enumerate(PARTS.values()):
        for side, label in enumerate(ids[source]):
            mask = crop(Image(labels.data == label, to_box), bounding_box(labels.data == label, 3))
            soft = Image(ndimage.gaussian_filter(mask.data.astype(np.float32), 0.6), mask.affine)
            found[side, part] = sample(soft, grid_points(WHOLE))
    return found


def _merged(labels: Image, source: int) -> Image:
    ids = np.arange(max(int(labels.data.max()), *_SAME[source]) + 1)
    for label, same in _SAME[source].items():
        ids[label] = same
    return Image(ids[labels.data.astype(np.intp)], labels.affine)
