"""Labels drawn over slices: outlines, and where two segmentations disagree."""

from collections.abc import Container, Iterator, Sequence
from pathlib import Path

import numpy as np
import PIL.Image
from contourpy import LineType, contour_generator
from numpy.typing import NDArray
from PIL import ImageColor, ImageDraw
from scipy import ndimage

from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.imaging.geometry import move
from bids_scanrescan.imaging.regions import regions
from bids_scanrescan.io.images import read_image
from bids_scanrescan.reports.pages import ORANGE, SKY
from bids_scanrescan.reports.slices import (
    PLANES,
    Mosaic,
    Tile,
    data_url,
    encoded,
    pose_of,
    read_shown,
)
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.structures import BY_LABEL, STRUCTURES

Labels = NDArray[np.uint8]

ONLY_FIRST, ONLY_SECOND, RELABELLED = SKY, ORANGE, "#ffffff"
_CLOSE_UP_PIXELS = 320


def outlines(
    labels: Labels, mosaic: Mosaic, wanted: Container[int] = BY_LABEL
) -> Iterator[tuple[int, NDArray[np.float64]]]:
    """Each closed line round a label, as rows of x and y in the mosaic's pixels."""
    for top, left in mosaic.corners:
        tile = labels[top : top + mosaic.side, left : left + mosaic.side]
        for label, box in enumerate(ndimage.find_objects(tile), start=1):
            if box is None or label not in wanted:
                continue
            mask = np.zeros([side.stop - side.start + 2 for side in box], np.float32)
            mask[1:-1, 1:-1] = tile[box] == label
            # Enough to round off the pixels, and too little to lose a single voxel.
            mask = ndimage.gaussian_filter(mask, 0.7, mode="constant")
            origin = (left + box[1].start - 0.5, top + box[0].start - 0.5)
            for line in contour_generator(z=mask, line_type=LineType.Separate).lines(0.5):
                yield label, np.asarray(line) + origin


def outline_paths(
    labels: Labels, mosaic: Mosaic, wanted: Container[int] = BY_LABEL
) -> dict[int, str]:
    """SVG path data for each label, in quarters of a pixel."""
    paths: dict[int, str] = {}
    for label, line in outlines(labels, mosaic, wanted):
        points = np.rint(4 * line[: -1 : 2 if len(line) > 16 else 1]).astype(int)
        steps = " ".join(map(str, np.diff(points, axis=0, prepend=0).ravel().tolist()))
        paths[label] = f"{paths.get(label, '')}M0 0m{steps.replace(' -', '-')}z"
    return paths


def disagreement(first: Labels, second: Labels) -> str:
    """A data URL of the pixels that the two label differently, on a see-through ground."""
    kinds = ((first > 0) + 2 * (second > 0).view(np.uint8)) * (first != second)
    return data_url(_painted(kinds), "png")


def _painted(kinds: Labels) -> PIL.Image.Image:
    picture = PIL.Image.fromarray(kinds)
    colours = ("#0000", *(f"{colour}e0" for colour in (ONLY_FIRST, ONLY_SECOND, RELABELLED)))
    picture.putpalette([part for colour in colours for part in ImageColor.getrgb(colour)], "RGBA")
    return picture


def close_up(
    derivatives: Derivatives,
    dataset: Path,
    participant_id: str,
    method: str,
    structure: str,
    hemisphere: str,
    scans: Sequence[tuple[str, str]],
) -> bytes | None:
    """A PNG of one structure's outline, or None if the images are not at hand.

    Each scan, given as session and run, has a row of a coronal, an axial and a sagittal slice.
    The first is outlined in `ONLY_FIRST` and a second in `ONLY_SECOND`. Two scans are cut where
    they disagree most, and get a third row with both outlines on the first scan.
    """
    label = {(s.name, s.hemisphere): s.label for s in STRUCTURES}.get((structure, hemisphere))
    try:
        views = [_view(derivatives, dataset, participant_id, method, scan) for scan in scans]
    except (UserError, KeyError):
        return None
    masks = [_upright_mask(labels, to_scan, label) for _, labels, to_scan in views]
    if not any(mask.size for mask in masks):
        return None
    mosaic = _telling_slices(masks)
    greys = [mosaic.grey(image, to_scan) for image, _, to_scan in views]
    lines = [
        (colour, [line for id_, line in outlines(mosaic.labels(*view[1:]), mosaic) if id_ == label])
        for colour, view in zip((ONLY_FIRST, ONLY_SECOND), views, strict=False)
    ]
    rows = [_outlined(grey, [own]) for grey, own in zip(greys, lines, strict=True)]
    rows += [_outlined(greys[0], lines)] if len(views) > 1 else []
    return encoded(PIL.Image.fromarray(np.vstack(rows)), "png")


def _view(
    derivatives: Derivatives, dataset: Path, participant_id: str, method: str, key: tuple[str, str]
) -> tuple[Image, Image, Affine]:
    record = derivatives.load_participant(participant_id)
    if record is None:
        raise KeyError(participant_id)
    scan = {(each.session_id, each.run): each for each in record.scans if each.examination}[key]
    stored = {(r.method.id, r.source): r.labels for r in record.results if r.labels}
    labels = read_image(derivatives.root / stored[method, scan.source], np.uint8)
    image = read_shown(dataset, scan)
    return image, labels, pose_of(record, scan, image).to_scan


def _upright_mask(labels: Image, to_scan: Affine, label: int | None) -> NDArray[np.floating]:
    region = regions(labels).get(label or 0)
    return move(region.points, np.linalg.inv(to_scan)) if region else np.empty((3, 0))


def _telling_slices(masks: Sequence[NDArray[np.floating]]) -> Mosaic:
    """In each plane, the slice where the masks' areas differ most, or where one is largest."""
    both = np.hstack(masks)
    low, high = both.min(axis=1), both.max(axis=1)
    side_mm = float((high - low).max()) + 16
    tiles = []
    for plane, (axis, _, _) in PLANES.items():
        edges = np.arange(low[axis] - 0.5, high[axis] + 1.5)
        areas = [np.histogram(mask[axis], edges)[0] for mask in masks]
        telling = np.abs(areas[0] - (areas[1] if len(areas) > 1 else 0)).astype(float)
        centre = (low + high).astype(np.float64) / 2
        centre[axis] = edges[ndimage.gaussian_filter1d(telling, 1.5).argmax()] + 0.5
        tiles.append(Tile(plane, centre, side_mm))
    return Mosaic(tiles, len(tiles), round(2 * side_mm))


def _outlined(
    grey: NDArray[np.uint8], lines: Sequence[tuple[str, Sequence[NDArray[np.float64]]]]
) -> NDArray[np.uint8]:
    # Pillow does not smooth lines, so they are drawn at twice the size.
    zoom = 2 * _CLOSE_UP_PIXELS / len(grey)
    size = (round(grey.shape[1] * zoom), round(len(grey) * zoom))
    picture = PIL.Image.fromarray(grey).resize(size, PIL.Image.Resampling.BICUBIC).convert("RGB")
    pen = ImageDraw.Draw(picture)
    for colour, group in lines:
        for line in group:
            pen.line((line * zoom).ravel().tolist(), colour, width=4, joint="curve")
    return np.asarray(picture.reduce(2))
