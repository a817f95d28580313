"""A loss at a structure's outline, which a smooth displacement finds only in part.

The surface may retreat while the interior stays, or a cleft of fluid may open beside it. Each
leaves its own pattern in a thin band. A structure that is merely darker leaves another.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import ndimage, special

from bids_scanrescan.builtin.change.difference import Trust, Unshading
from bids_scanrescan.builtin.change.newton import least_squares
from bids_scanrescan.builtin.change.picture import contrast_at
from bids_scanrescan.builtin.grids import Floats, Mask, blur, gradient, ramp
from bids_scanrescan.builtin.labeller import Shares
from bids_scanrescan.builtin.region import on_region
from bids_scanrescan.imaging.geometry import bounding_box
from bids_scanrescan.study.structures import BY_LABEL

# Elsewhere the band adds more error than it finds loss.
_MEASURED = ("hippocampus", "amygdala", "caudate")
_REACH_MM, _SHADING_MM = 6, 1.1
_SURFACE_MM, _CLEFT_MM, _SOFT_MM = 1.0, 1.0, 0.7  # standard deviations across the outline
# The white alveus covers the hippocampus's upper surface, so a cleft opens a little way off.
_CLEFT_OFFSET_MM, _ALVEUS_MM = 0.6, 0.85
# Grey matter's level is known only roughly, so contrast may bend on either side of it.
_GREY_SPREAD = 0.06
# Mild, or the places that lose most would count least.
_NOISE_WINDOW_MM, _OUTLIER, _ROUNDS = 3.0, 4.0, 2


def lost_at_outline(
    darkenings: Iterable[Floats], masks: Sequence[Mask], mean: Floats, shares: Shares, fluid: float
) -> Iterator[dict[int, float]]:
    """For each scan, the fraction of each structure that it lacks beside the person's mean."""
    shared = np.asarray(np.sum(masks, axis=0, dtype=np.uint16) > 1)
    outlines = {
        label: _Outline(on_region(part), BY_LABEL[label].name == "hippocampus", mean, shared, fluid)
        for label, part in shares.items()
        if BY_LABEL[label].name in _MEASURED and part.data.max() > 0.5
    }
    for darkening, mask in zip(darkenings, masks, strict=True):
        yield {label: outline.lost(darkening, mask) for label, outline in outlines.items()}


class _Outline:
    def __init__(
        self, shape: Floats, is_hippocampus: bool, mean: Floats, shared: Mask, fluid: float
    ) -> None:
        box = self._box = bounding_box(shape > 0.5, _REACH_MM + 1)
        shape, mean = shape[box], mean[box]
        distance = _distance_outside(shape > 0.5)
        self._usable = (shared[box] & (distance < _REACH_MM)).astype(np.float32)
        self._unshaded = Unshading(mean, self._usable, _SHADING_MM)
        grey = float(np.median(mean[shape > 0.5]))
        step = max(grey - fluid, 0.1)
        inwards = gradient(blur(shape, 1.5))
        inwards /= np.linalg.norm(inwards, axis=0) + 1e-4
        # Fluid is sought where some shows already, and under the temporal horn, which may be shut.
        wet = ramp(blur(ramp((grey - blur(mean, 0.8)) / step, 0.1, 0.4), 1.0), 0.05, 0.2)
        upper = ramp(-inwards[2], 0, 0.5) * is_hippocampus
        band = _band(distance - _CLEFT_OFFSET_MM * upper, _CLEFT_MM)
        # Each kind of loss takes so much of each voxel, and darkens the image in its own pattern.
        taken = [band * wet * (1 - upper), band * upper]
        patterns = [cleft * step for cleft in taken]
        if is_hippocampus:
            retreat = inwards * _band(distance, _SURFACE_MM)
            patterns.append((retreat * gradient(mean)).sum(axis=0))
            taken.append((retreat * gradient(shape)).sum(axis=0))
        self._fractions = np.array([(each * self._usable).sum() for each in taken]) / shape.sum()
        darker = mean * special.ndtr((_ALVEUS_MM * upper - distance) / _SOFT_MM)
        patterns += [darker, np.ones_like(mean)]
        patterns += [contrast_at(mean, grey + s * _GREY_SPREAD, _GREY_SPREAD) for s in (-1, 1)]
        self._points = np.flatnonzero(self._usable)
        self._patterns = np.stack([self._unshaded(each).take(self._points) for each in patterns])

    def lost(self, darkening: Floats, mask: Mask) -> float:
        residual = self._unshaded(darkening[self._box])
        values = residual.take(self._points)
        trust = Trust(self._usable * mask[self._box], _NOISE_WINDOW_MM, _OUTLIER)
        for _ in range(_ROUNDS):
            weights = trust(residual).take(self._points)
            sizes = least_squares(self._patterns, values, weights)
            residual.put(self._points, values - sizes @ self._patterns)
        return float(sizes[: len(self._fractions)] @ self._fractions)


def _band(distance: Floats, width: float) -> Floats:
    return np.asarray(np.exp(-np.minimum(0.5 * (distance / width) ** 2, 15)))


def _distance_outside(inside: Mask) -> Floats:
    distance = ndimage.distance_transform_edt(~inside) - ndimage.distance_transform_edt(inside)
    return blur((distance - np.sign(distance) / 2).astype(np.float32), 0.6)
