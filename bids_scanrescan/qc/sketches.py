"""As much of a scan as comparing it with others needs, so that many fit in memory."""

from dataclasses import dataclass, replace

import numpy as np

from bids_scanrescan.builtin import grids
from bids_scanrescan.builtin.placement import brain_points
from bids_scanrescan.imaging.geometry import Points, box_around, crop, move
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.records import Placement

CORE_DEPTH_MM = 35.0
_MIRROR = np.diag([-1.0, 1, 1, 1])


@dataclass(frozen=True)
class Sketch:
    placement: Placement
    brain: Image  # at 2 mm
    core: Image  # the middle of the brain, voxel for voxel

    @classmethod
    def of(cls, image: Image, placement: Placement) -> "Sketch":
        def around(margin: float) -> Image:
            to_voxels = np.linalg.inv(image.affine) @ placement.template_to_scan
            box = box_around(move(brain_points(4, margin), to_voxels), image.data.shape)
            return crop(image, box) if min(image.data[box].shape) > 4 else image

        core = around(-CORE_DEPTH_MM)
        brain = grids.coarsened(grids.canonical(around(12.0)), 2.0, 1.0)
        return cls(placement, brain, Image(core.data.copy(), core.affine))

    def points(self, margin: float = -6.0) -> Points:
        return move(brain_points(4, margin), self.placement.template_to_scan)

    def mirrored(self) -> "Sketch":
        """With left and right exchanged. The template is nearly symmetric, so it still fits."""
        to_scan = _MIRROR @ self.placement.template_to_scan @ _MIRROR
        brain, core = (Image(each.data, _MIRROR @ each.affine) for each in (self.brain, self.core))
        return Sketch(replace(self.placement, template_to_scan=to_scan.tolist()), brain, core)
