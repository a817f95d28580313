"""Six slices through each structure, the same in all of a person's aligned scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from bids_scanrescan.imaging.geometry import move, nearest_rigid, sample
from bids_scanrescan.imaging.regions import regions
from bids_scanrescan.reports.overlays import outline_paths
from bids_scanrescan.reports.slices import MIDDLE, PLANES, Mosaic, Tile, data_url
from bids_scanrescan.study.image import Affine, Image

TILE_PIXELS = 96
MAP_ZERO, MAP_STEPS_PER_PCT = 128, 2  # how a map's percentages are stored as grey levels
SHRANK, GREW = "#1e90ff", "#ff7f0e"  # bright enough to show on grey matter
_MAP_TILE_PIXELS = 24
_CUTS = (0.3, 0.7)  # the fractions of a structure that lie before each slice
_MARGIN_MM = 8


@dataclass(frozen=True)
class CloseUps:
    """One tall picture. Each structure has a row for each cut, and a column for each plane."""

    labels: Sequence[int]
    mosaic: Mosaic

    @classmethod
    def around(cls, points: Mapping[int, NDArray[np.floating]]) -> "CloseUps":
        """`points` are each structure's voxels, in the upright world."""
        tiles = []
        for own in points.values():
            low, high = own.min(axis=1), own.max(axis=1)
            for cut in np.quantile(own, _CUTS, axis=1):
                for plane, (through, *shown) in PLANES.items():
                    centre = (low + high).astype(np.float64) / 2
                    centre[through] = cut[through]
                    side_mm = float((high - low)[shown].max()) + 2 * _MARGIN_MM
                    tiles.append(Tile(plane, centre, side_mm))
        return cls(list(points), Mosaic(tiles, len(PLANES), TILE_PIXELS))

    def picture(self, scan: Image, to_scan: Affine) -> str:
        return data_url(PIL.Image.fromarray(self.mosaic.grey(scan, to_scan)), "jpeg")

    def outlines(self, labels: Image, to_scan: Affine) -> dict[int, str]:
        """Each structure is outlined only in its own slices."""
        cut = self.mosaic.labels(labels, to_scan)
        own = np.repeat(self.labels, len(_CUTS) * TILE_PIXELS)[:, None]
        return outline_paths(cut * (cut == own), self.mosaic)

    def change_map(self, percent: Image, to_scans: Sequence[Affine]) -> str:
        """The map lies in a template's world, which is the mean pose of the template's scans."""
        coarse = replace(self.mosaic, side=_MAP_TILE_PIXELS)
        to_template = nearest_rigid(np.mean(to_scans, axis=0), MIDDLE)
        values = np.nan_to_num(sample(percent, move(coarse.points, to_template)))
        levels = np.clip(np.rint(MAP_ZERO + MAP_STEPS_PER_PCT * values), 0, 255).astype(np.uint8)
        return data_url(PIL.Image.fromarray(levels.reshape(coarse.shape)), "png")


def upright_points(labels: Image, to_scan: Affine) -> dict[int, NDArray[np.floating]]:
    from_scan = np.linalg.inv(to_scan)
    return {label: move(region.points, from_scan) for label, region in regions(labels).items()}
