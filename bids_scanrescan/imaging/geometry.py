"""Grids, orientations and resampling. Transforms are 4 x 4 matrices between RAS+ worlds."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from bids_scanrescan.study.image import Affine, Image

Box = tuple[slice, ...]
Points = NDArray[np.floating[Any]]  # one column per point: x, y and z are the rows

# Points are sampled in runs this long, so that the temporaries stay in the processor's cache.
_RUN = 16384


def to_ras(image: Image) -> Image:
    """The same voxels with the axes swapped and flipped to run closest to R, A and S."""
    axes = io_orientation(image.affine)  # type: ignore[no-untyped-call]
    data = apply_orientation(image.data, axes)  # type: ignore[no-untyped-call]
    back = inv_ornt_aff(axes, image.data.shape)  # type: ignore[no-untyped-call]
    return Image(data, image.affine @ back)


def move(points: Points, transform: ArrayLike) -> Points:
    """Points under a transform, in the precision they came in."""
    matrix = np.asarray(transform, dtype=points.dtype)
    moved: Points = matrix[:3, :3] @ points.reshape(3, -1) + matrix[:3, 3:]
    return moved.reshape(points.shape)


def bounding_box(mask: NDArray[Any], margin: int | Sequence[int] = 0) -> Box:
    """The smallest box around the non-zero voxels, widened by `margin` voxels inside the grid.

    An empty mask gives a box of one voxel.
    """
    margins = np.broadcast_to(margin, 3)
    flat = np.asarray(mask.any(axis=2))
    occupied = (flat.any(axis=1), flat.any(axis=0), mask.any(axis=(0, 1)))
    if not occupied[0].any():
        return (slice(0, 1),) * 3
    box = []
    for line, extra in zip(occupied, margins, strict=True):
        first, last = np.flatnonzero(line)[[0, -1]]
        box.append(slice(int(max(first - extra, 0)), int(min(last + 1 + extra, line.size))))
    return tuple(box)


def crop(image: Image, box: Box) -> Image:
    """A view of the voxels in `box`, each still at its place in the world."""
    affine = image.affine.copy()
    affine[:3, 3] += affine[:3, :3] @ [side.start for side in box]
    return Image(image.data[box], affine)


def corners(shape: Sequence[int]) -> Points:
    """The eight outer corners of a grid, in voxel coordinates."""
    return np.array(list(itertools.product(*[(-0.5, size - 0.5) for size in shape]))).T


def box_around(voxels: Points, shape: Sequence[int], margin: int = 0) -> Box:
    """The part of a grid that holds these voxel coordinates; it may be empty."""
    low = np.clip(np.floor(voxels.min(axis=1)) - margin, 0, shape).astype(int)
    high = np.clip(np.ceil(voxels.max(axis=1)) + 1 + margin, 0, shape).astype(int)
    return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))


def inside(voxels: Points, shape: Sequence[int]) -> NDArray[np.bool_]:
    """Which voxel coordinates lie in the field of view."""
    x, y, z = ((v >= -0.5) & (v < n - 0.5) for v, n in zip(voxels, shape, strict=True))
    return np.asarray(x & y & z)


def trilinear(data: NDArray[Any], voxels: Points) -> NDArray[Any]:
    """Values at voxel coordinates; leading axes of `data` are channels. Edges are continued.

    It is faster than `ndimage.map_coordinates`, and is the built-in method's inner loop.
    """
    if data.ndim == 3 and not data.flags.c_contiguous and data.flags.f_contiguous:
        return trilinear(data.T, voxels[::-1])  # as files store it; a copy would cost far more
    *lead, x, y, z = data.shape
    channels = data.reshape(-1, x * y * z)
    points = voxels.reshape(3, -1)
    top = np.array([[x], [y], [z]], dtype=np.float32) - np.float32(1.001)
    values = np.empty((len(channels), points.shape[1]), dtype=np.float32)
    for start in range(0, points.shape[1], _RUN):
        part = np.clip(points[:, start : start + _RUN], 0, top)
        whole = np.floor(part)
        part -= whole
        i, j, k = whole.astype(np.intp)
        corner = (i * y + j) * z + k
        for flat, out in zip(channels, values, strict=True):
            near = [
                flat[offset + last :].take(corner, mode="wrap")
                for last in (0, 1)
                for offset in (0, y * z, z, y * z + z)
            ]
            for share in part[::-1]:
                half = len(near) // 2
                for low, high in zip(near[:half], near[half:], strict=True):
                    high -= low
                    high *= share
                    low += high
                near = near[:half]
            out[start : start + _RUN] = near[0]
    return values.reshape(*lead, *voxels.shape[1:])


def sample(image: Image, points: Points, order: int = 1, fill: float = np.nan) -> NDArray[Any]:
    """Intensities at world points of any shape (3, ...); `fill` outside the field of view.

    With `order` 1, the image may have channels on its leading axes.
    """
    voxels = move(points, np.linalg.inv(image.affine))
    if order == 1 and min(image.data.shape[-3:]) > 1:
        values = trilinear(np.asarray(image.data, np.float32), voxels)
    else:
        values = ndimage.map_coordinates(
            image.data, voxels, order=order, mode="nearest", output=np.float32
        )
    values[..., ~inside(voxels, image.data.shape[-3:])] = fill
    return values


def _voxel_map(image: Image, affine: Affine, to_image: ArrayLike | None) -> Affine:
    world = np.eye(4) if to_image is None else np.asarray(to_image, dtype=np.float64)
    return np.asarray(np.linalg.inv(image.affine) @ world @ affine, dtype=np.float64)


def resample(
    image: Image,
    shape: Sequence[int],
    affine: Affine,
    to_image: ArrayLike | None = None,
    *,
    order: int = 1,
) -> Image:
    """Intensities on the grid `shape`, `affine`, in single precision and zero outside the image.

    `to_image` maps the new grid's world to the image's. Nothing is smoothed first.
    """
    voxel_map = _voxel_map(image, affine, to_image)
    # A spline's prefilter would otherwise run over the whole image; it decays within the margin.
    box = box_around(move(corners(shape), voxel_map), image.data.shape, margin=4 * order)
    if any(side.start == side.stop for side in box):
        return Image(np.zeros(shape, np.float32), affine)
    part = crop(image, box)
    # A border of zeros gives what SciPy's mode "grid-constant" does, in two thirds of the time.
    border = 12 if order > 1 else 1
    to_padded = _voxel_map(part, affine, to_image)
    to_padded[:3, 3] += border
    data = ndimage.affine_transform(
        np.pad(part.data, border),
        to_padded,
        output_shape=tuple(shape),
        output=np.float32,
        order=order,
    )
    return Image(data, affine)


def resample_labels(
    labels: Image, shape: Sequence[int], affine: Affine, to_image: ArrayLike | None = None
) -> Image:
    """Labels on the grid `shape`, `affine` by nearest neighbour; `to_image` as in `resample`."""
    if labels.data.shape == tuple(shape) and np.allclose(
        _voxel_map(labels, affine, to_image), np.eye(4), atol=1e-4
    ):
        return Image(labels.data, affine)
    part = crop(labels, bounding_box(labels.data))
    data = np.zeros(shape, labels.data.dtype, order="F")
    to_grid = np.linalg.inv(_voxel_map(part, affine, to_image))
    target = crop(Image(data, affine), box_around(move(corners(part.data.shape), to_grid), shape))
    _fill_with_nearest(target.data, part.data, _voxel_map(part, target.affine, to_image))
    return Image(data, affine)


def _fill_with_nearest(target: NDArray[Any], source: NDArray[Any], voxel_map: Affine) -> None:
    """What `ndimage.affine_transform` gives at order 0, in far less time."""
    padded = np.pad(source, 1)
    flat, last = padded.ravel("K"), np.reshape(source.shape, (3, 1, 1))
    steps = np.array(padded.strides) // padded.itemsize
    per_i, per_j, per_k, origin = voxel_map[:3].T[..., None, None]
    i, j = np.arange(target.shape[0]), np.arange(target.shape[1])[:, None]
    first_plane = origin + per_i * i + per_j * j
    for k, plane in enumerate(target.T):
        x, y, z = np.clip(np.floor(first_plane + per_k * k + 0.5), -1, last).astype(np.intp)
        plane[...] = flat[x * steps[0] + y * steps[1] + z * steps[2] + steps.sum()]


def shrink(image: Image, size_mm: ArrayLike) -> Image:
    """Means over blocks of whole voxels, with sides as near to `size_mm` as the grid allows."""
    steps = np.rint(np.asarray(size_mm) / image.voxel_size - 1e-3)
    steps = np.clip(steps, 1, image.data.shape).astype(int)
    data = image.data
    # The axis that is slowest in memory goes first, which leaves the least for the others.
    for axis in np.argsort(np.abs(data.strides))[::-1]:
        step = steps[axis]
        lines = np.moveaxis(data, axis, 0)
        end = len(lines) // step * step
        total = lines[:end:step].astype(np.float32)
        for offset in range(1, step):
            total += lines[offset:end:step]
        data = np.moveaxis(total, 0, axis)
    blocks = np.diag([*steps, 1]).astype(np.float64)
    blocks[:3, 3] = (steps - 1) / 2
    return Image(data / np.float32(steps.prod()), image.affine @ blocks)


def nearest_rigid(transform: ArrayLike, centre: ArrayLike) -> Affine:
    """The rotation and shift nearest to an affine transform, agreeing with it at `centre`."""
    matrix = np.asarray(transform, dtype=np.float64)
    left, _, right = np.linalg.svd(matrix[:3, :3])
    rigid = np.eye(4)
    rigid[:3, :3] = left @ right
    rigid[:3, 3] = matrix[:3, 3] + (matrix[:3, :3] - rigid[:3, :3]) @ np.asarray(centre)
    return rigid
