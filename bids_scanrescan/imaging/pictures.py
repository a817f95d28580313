"""Changes of a scan's picture, of the kinds in `PictureChange`. No structure gains or loses."""

from typing import Any

import numpy as np
from nibabel.affines import from_matvec
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from bids_scanrescan.imaging.geometry import bounding_box, crop, move, resample, resample_labels
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.options.picture_changes import PictureChange
from bids_scanrescan.study.structures import STRUCTURES

_GREY_GAIN = 0.88
_STRUCTURE_GAIN = 0.97
_BLUR_MM = 0.7
_NOISE = 0.04  # of white matter, as is the next
_FAINTEST_EDGE = 0.06
_DIFFUSION_STEPS = 4
_SHARPENING = 0.5
_SCALE = 1.01
_NOD_DEGREES, _NOD_MM = 1.5, 0.8
# The stretches of k-space, in cycles per mm from back to front, that are read during a nod.
_NODS = ((-0.17, -0.08), (0.12, 0.21))

_VENTRICLES = [each.label for each in STRUCTURES if each.name == "lateral_ventricle"]
_GREY = [each.label for each in STRUCTURES if each.name in ("hippocampus", "amygdala")]


def with_picture_change(scan: Image, labels: Image, kind: PictureChange) -> Image:
    """The same voxels with other values. `labels` may be on any grid. What is blank stays so."""
    if kind is PictureChange.SCALE:
        return Image(scan.data, scan.affine @ np.diag([_SCALE, _SCALE, _SCALE, 1]))
    box = bounding_box(scan.data, 4)
    part = crop(scan, box)
    part = Image(part.data.astype(np.float32), part.affine)
    names = resample_labels(labels, part.data.shape, part.affine).data
    data = np.zeros_like(scan.data, np.float32)
    data[box] = np.maximum(_changed(part, names, kind), 0) * (part.data != 0)
    return Image(data, scan.affine)


def _changed(scan: Image, labels: NDArray[Any], kind: PictureChange) -> NDArray[Any]:
    data, per_mm = scan.data, 1 / scan.voxel_size
    fluid, grey, white = _levels(data, labels)
    if kind is PictureChange.CONTRAST:
        levels, gains = [0, fluid, grey, white], [1, 1, _GREY_GAIN, 1]
        steps = np.linspace(0, white, 256)
        return np.asarray(data * np.interp(data, steps, PchipInterpolator(levels, gains)(steps)))
    if kind is PictureChange.DARKER:
        tissue = ((labels > 0) & ~np.isin(labels, _VENTRICLES)).astype(np.float32)
        share = ndimage.gaussian_filter(tissue, 0.5 * per_mm)
        return np.asarray(data * (1 + (_STRUCTURE_GAIN - 1) * share))
    if kind is PictureChange.DENOISED:
        smooth = _diffused(data, _FAINTEST_EDGE * white)
        return np.asarray(smooth + _SHARPENING * (smooth - ndimage.gaussian_filter(smooth, per_mm)))
    if kind is PictureChange.BLUR:
        return np.asarray(ndimage.gaussian_filter(data, _BLUR_MM * per_mm))
    if kind is PictureChange.NOISE:
        noise = np.random.default_rng(0).standard_normal((2, *data.shape), np.float32)
        real, imaginary = noise * np.float32(_NOISE * white)
        return np.asarray(np.hypot(data + real, imaginary))
    return _with_nods(scan)


def _levels(data: NDArray[Any], labels: NDArray[Any]) -> tuple[float, float, float]:
    """Of fluid, grey and white matter. White is the brightest tissue among the structures."""
    box = bounding_box(labels)
    data, labels = data[box], labels[box]
    white = float(np.percentile(data[data > 0], 85))

    def level(names: list[int], percentile: float, low: float, high: float) -> float:
        """Poor labels must not put the three out of order."""
        values = data[np.isin(labels, names)]
        share = np.percentile(values, percentile) / white if values.size else (low + high) / 2
        return white * float(np.clip(share, low, high))

    return level(_VENTRICLES, 25, 0.05, 0.4), level(_GREY, 50, 0.5, 0.9), white


def _diffused(data: NDArray[Any], faintest_edge: float) -> NDArray[Any]:
    """Perona and Malik's diffusion, which evens out small steps and keeps large ones."""
    data = data.copy(order="K")
    for _ in range(_DIFFUSION_STEPS):
        for axis in range(3):
            lines = np.moveaxis(data, axis, 0)
            flow = lines[1:] - lines[:-1]
            flow /= 6 * (1 + (flow / faintest_edge) ** 2)
            lines[:-1] += flow
            lines[1:] -= flow
    return data


def _with_nods(scan: Image) -> NDArray[Any]:
    """Some lines of k-space are those of the head in another pose."""
    shape = scan.data.shape
    centre = move((np.array(shape)[:, None] - 1) / 2, scan.affine)[:, 0]
    turn = Rotation.from_euler("x", _NOD_DEGREES, degrees=True).as_matrix()
    nod = from_matvec(turn, centre - turn @ centre + [0, 0, _NOD_MM])
    axis = int(np.argmax(np.abs(scan.affine[1, :3]) / scan.voxel_size))
    frequency = fft.fftfreq(shape[axis], scan.voxel_size[axis])
    change = fft.fft(resample(scan, shape, scan.affine, nod).data - scan.data, axis=axis)
    during = np.any([(frequency >= low) & (frequency < high) for low, high in _NODS], axis=0)
    np.moveaxis(change, axis, 0)[~during] = 0
    return np.asarray(np.abs(scan.data + fft.ifft(change, axis=axis, overwrite_x=True)))
