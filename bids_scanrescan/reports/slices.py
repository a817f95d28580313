"""Upright slices through a scan and its labels, side by side in one picture."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from bids_scanrescan.imaging.geometry import Points, move, nearest_rigid, sample
from bids_scanrescan.io.images import read_scan
from bids_scanrescan.qc.faces import without_face
from bids_scanrescan.qc.screening import is_found
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.participant_record import ParticipantRecord, ScanRecord

# The world axis that each plane cuts, and those that run to the right and upwards in it.
PLANES = {"coronal": (1, 0, 2), "axial": (2, 0, 1), "sagittal": (0, 1, 2)}
# In the template's world, in mm.
MIDDLE = np.array([0.0, -18.0, -2.0])
_STRUCTURE_CUTS = {
    "coronal": (-36, -27, -17, -4, 4, 12),
    "axial": (-26, -17, -8, 0, 9, 19),
    "sagittal": (-26, -12, -2, 12, 20, 28),
}
_BRAIN_CUTS = {"axial": (-16, 2, 16, 28), "coronal": (-20,), "sagittal": (-24,)}
_BRAIN_MIDDLE = np.array([0.0, -18.0, 14.0])


@dataclass(frozen=True)
class Tile:
    plane: str
    centre: NDArray[np.float64]
    side_mm: float


@dataclass(frozen=True)
class Mosaic:
    """Square tiles in an upright world. The person's left, or back, is on the left."""

    tiles: Sequence[Tile]
    columns: int
    side: int  # pixels

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.tiles) // self.columns * self.side, self.columns * self.side

    @cached_property
    def points(self) -> Points:
        steps = (np.arange(self.side) - (self.side - 1) / 2) / self.side
        points = np.empty((3, *self.shape), np.float32)
        for tile, (top, left) in zip(self.tiles, self.corners, strict=True):
            part = points[:, top : top + self.side, left : left + self.side]
            _, across, up = PLANES[tile.plane]
            part[...] = tile.centre[:, None, None]
            part[across] += tile.side_mm * steps
            part[up] -= tile.side_mm * steps[:, None]
        return points.reshape(3, -1)

    @property
    def corners(self) -> list[tuple[int, int]]:
        places = (divmod(number, self.columns) for number in range(len(self.tiles)))
        return [(row * self.side, column * self.side) for row, column in places]

    def grey(self, scan: Image, to_scan: Affine) -> NDArray[np.uint8]:
        values = self._cut(scan, to_scan, order=1)
        return to_grey(values, window(values))

    def labels(self, labels: Image, to_scan: Affine) -> NDArray[np.uint8]:
        return np.nan_to_num(self._cut(labels, to_scan, order=0)).astype(np.uint8)

    def inside(self, fractions: Image, to_scan: Affine) -> NDArray[np.uint8]:
        """1 where over half of a voxel belongs to the region."""
        return (self._cut(fractions, to_scan, order=1) > 0.5).view(np.uint8)

    def _cut(self, image: Image, to_scan: Affine, order: int) -> NDArray[np.float32]:
        return sample(image, move(self.points, to_scan), order).reshape(self.shape)


@dataclass(frozen=True)
class Pose:
    """How a scan is turned upright. A person's aligned scans all get the same slices."""

    to_scan: Affine  # rigid, from the upright world
    from_template: Affine  # to the upright world, which keeps the brain's true size

    def structures(self) -> Mosaic:
        return Mosaic(self._tiles(_STRUCTURE_CUTS, MIDDLE, 100), 6, 200)

    def brain(self) -> Mosaic:
        return Mosaic(self._tiles(_BRAIN_CUTS, _BRAIN_MIDDLE, 190), 6, 200)

    def _tiles(
        self, cuts: Mapping[str, Sequence[int]], middle: NDArray[Any], side_mm: float
    ) -> list[Tile]:
        tiles = []
        for plane, places in cuts.items():
            centres = np.tile(middle[:, None], len(places))
            centres[PLANES[plane][0]] = places
            tiles += [
                Tile(plane, centre, side_mm) for centre in move(centres, self.from_template).T
            ]
        return tiles


def read_shown(dataset: Path, scan: ScanRecord) -> Image:
    """An examined scan as any page may show it."""
    assert scan.examination
    return without_face(read_scan(dataset / scan.source), scan.examination.placement)


def pose_of(record: ParticipantRecord, scan: ScanRecord, image: Image) -> Pose:
    aligned = record.comparison.scan_to_person if record.comparison else {}
    placed = {
        each.stem: np.array(each.examination.placement.template_to_scan)
        for each in record.scans
        if each.examination and is_found(each.examination.placement)
    }
    if scan.stem not in placed:
        # The brain was not found, so show the middle of the image as its header has it.
        to_scan = np.eye(4)
        centre = move((np.array(image.data.shape)[:, None] - 1) / 2, image.affine)
        to_scan[:3, 3] = centre[:, 0] - MIDDLE
        return Pose(to_scan, np.eye(4))
    from_template = placed[scan.stem]
    if scan.stem in aligned:
        fits = [aligned[stem] @ fit for stem, fit in placed.items() if stem in aligned]
        from_template = np.linalg.inv(aligned[scan.stem]) @ np.mean(fits, axis=0)
    to_scan = nearest_rigid(from_template, MIDDLE)
    return Pose(to_scan, np.linalg.inv(to_scan) @ from_template)


def window(values: NDArray[Any]) -> tuple[float, float]:
    """The intensities drawn as black and as white. Fat and vessels may saturate."""
    some = values.ravel(order="K")[::7]
    some = some[np.isfinite(some)]
    if not some.size or some.min() == some.max():
        return 0.0, 1.0
    black = float(np.percentile(some, 0.5))
    return black, black + 1.25 * (float(np.percentile(some[some > some.mean()], 90)) - black)


def to_grey(values: NDArray[Any], limits: tuple[float, float]) -> NDArray[np.uint8]:
    black, white = limits
    scaled = np.nan_to_num((values - black) * np.float32(255 / (white - black)))
    return np.asarray(np.clip(scaled, 0, 255), dtype=np.uint8)


def encoded(picture: PIL.Image.Image, kind: str) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, kind, quality=88, compress_level=4)
    return buffer.getvalue()


def data_url(picture: PIL.Image.Image, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded(picture, kind)).decode()}"
