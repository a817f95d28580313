"""How two pictures of one anatomy differ: in contrast, in sharpness and in their noise."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import fft

from bids_scanrescan.builtin.grids import Floats, blur

# In white matter's intensity.
_BRIGHTEST, _BEND = 1.2, 0.04
_FAINTEST_EDGE = 0.012
# In voxels.
_WIDE_BLUR = 1.2
_LONGEST_LAG = 6.0
_LEAST_POWER = 0.7  # of the mean. The finest detail is quiet, but is mostly interpolation


def sharpness_terms(image: Floats) -> Iterator[Floats]:
    for axis in range(3):
        yield np.roll(image, 1, axis) + np.roll(image, -1, axis) - 2 * image


def picture_terms(image: Floats, grey: float) -> Iterator[Floats]:
    """What another protocol or reconstruction adds to an image, apart from a smooth gain.

    Contrast is a cubic curve with a bend at grey matter. A freer curve could also move every edge
    between grey matter and fluid, which is what atrophy does.
    """
    for power in (0, 2, 3):
        yield np.minimum(image, _BRIGHTEST) ** power
    yield contrast_at(image, grey, _BEND)
    yield from sharpness_terms(image)
    yield blur(image, _WIDE_BLUR) - image
    yield _denoising(image)


def contrast_at(image: Floats, level: float, width: float) -> Floats:
    """With a gain and an offset, this changes one level and leaves the darkest and brightest."""
    return np.asarray(np.sqrt((image - np.float32(level)) ** 2 + np.float32(width**2)))


def _denoising(image: Floats) -> Floats:
    """One step of total variation flow, which smooths noise and keeps edges.

    It also takes up a difference in noise, which would otherwise pass for one in sharpness.
    """
    steps = [np.roll(image, -1, axis) - image for axis in range(3)]
    squares = sum(step**2 + np.roll(step**2, 1, axis) for axis, step in enumerate(steps))
    slope = np.sqrt(squares / 2 + _FAINTEST_EDGE**2)
    change = np.zeros_like(image)
    for axis, step in enumerate(steps):
        flow = step / (slope + np.roll(slope, -1, axis))
        change += flow - np.roll(flow, 1, axis)
    return change


class Whitening:
    """A filter that damps the spatial frequencies at which the scans disagree most.

    It is learnt from all of a person's scans and applied to all alike.
    """

    def __init__(self, differences: Iterable[Floats], shape: tuple[int, ...]) -> None:
        self._padded = [fft.next_fast_len(size, real=True) for size in shape]
        power = sum(np.abs(fft.rfftn(each, self._padded)) ** 2 for each in differences)
        covariance = fft.irfftn(power, self._padded)
        for axis, size in enumerate(self._padded):  # tapering the lags smooths the spectrum
            lags = fft.fftfreq(size, 1 / size).astype(np.float32)
            lines = np.moveaxis(covariance, axis, -1)
            lines *= np.exp(-np.minimum(0.5 * (lags / _LONGEST_LAG) ** 2, 15))
        smooth = fft.rfftn(covariance / (covariance[0, 0, 0] + 1e-12)).real
        self._gains = 1 / np.sqrt(np.maximum(smooth, 0) + _LEAST_POWER)

    def __call__(self, values: Floats) -> Floats:
        spectrum = fft.rfftn(values, self._padded)
        spectrum *= self._gains
        whole = fft.irfftn(spectrum, self._padded, overwrite_x=True)
        return np.asarray(whole[tuple(map(slice, values.shape))])
