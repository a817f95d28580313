"""Our own image operations beside SciPy's: python -m benchmarks.imaging_library"""

import numpy as np
from scipy import ndimage
from threadpoolctl import threadpool_limits

from benchmarks.stats_library import ms
from bids_scanrescan.builtin.grids import blur, grid_points
from bids_scanrescan.builtin.region import SHAPE
from bids_scanrescan.imaging.geometry import resample_labels, trilinear
from bids_scanrescan.study.image import Image


def main():
    data = np.random.default_rng(0).random(SHAPE, np.float32)
    turn = np.array([[1, 0.05, 0, 0.3], [-0.05, 1, 0, 0.3], [0, 0, 1, 0.3], [0, 0, 0, 1]])
    voxels, labels = grid_points(SHAPE, turn), Image((9 * data).astype(np.uint8), np.eye(4))
    rivals = {
        "sampling": (
            lambda: trilinear(data, voxels),
            lambda: ndimage.map_coordinates(data, voxels, order=1, mode="nearest"),
        ),
        "smoothing": (lambda: blur(data, 2.0), lambda: ndimage.gaussian_filter(data, 2.0)),
        "moving labels": (
            lambda: resample_labels(labels, SHAPE, turn),
            lambda: ndimage.affine_transform(labels.data, turn, order=0),
        ),
    }
    with threadpool_limits(1):
        for name, (ours, theirs) in rivals.items():
            print(f"{name}: SciPy takes {ms(theirs) / ms(ours):.1f} times as long")


if __name__ == "__main__":
    main()
