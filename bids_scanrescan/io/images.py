"""Reading and writing images, with a clear error for each way a scan can be unusable."""

import math
import zlib
from pathlib import Path
from typing import Any, cast

import nibabel as nib
import numpy as np
from nibabel.affines import voxel_sizes
from nibabel.filebasedimages import ImageFileError
from nibabel.nifti1 import unit_codes
from nibabel.spatialimages import HeaderDataError, SpatialImage

from bids_scanrescan.io.atomic import replacing
from bids_scanrescan.io.intensities import with_true_zero
from bids_scanrescan.study.errors import ScanError
from bids_scanrescan.study.image import Image

# A whole head at 0.5 mm has about 100 million.
MAX_VOXELS = 400_000_000
MIN_SLICES = 16
VOXEL_SIZE_RANGE_MM = (0.1, 10.0)

_DAMAGE = (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, zlib.error)
_CONVERT_AGAIN = "Copy or convert the scan again."
_MM_PER_UNIT = {"meter": 1000.0, "mm": 1.0, "micron": 0.001}


def require_content(path: Path) -> None:
    if path.is_symlink() and not path.exists():
        raise ScanError(
            path,
            "the link points to content that is not here",
            "Fetch the content first, for example with `datalad get`.",
        )


def open_image(path: Path) -> SpatialImage:
    """Check the header of one 3D image without reading its voxels. Its affine is in mm."""
    image: Any = _open_as_stored(path)
    if (mm := _MM_PER_UNIT[_unit(image)]) != 1:
        scale = np.diag([mm, mm, mm, 1])
        qform, sform = image.get_qform(coded=True), image.get_sform(coded=True)
        for (form, code), put in ((qform, image.set_qform), (sform, image.set_sform)):
            if code:
                put(scale @ form, int(code))
    return cast(SpatialImage, image)


def _unit(image: Any) -> str:
    """Some converters write millimetres under another unit's code: no head has such voxels."""
    if not isinstance(image, nib.Nifti1Pair):
        return "mm"
    unit = str(unit_codes.label.get(int(image.header["xyzt_units"]) % 8))
    size = _MM_PER_UNIT.get(unit, 0) * voxel_sizes(image.affine).min()
    return unit if VOXEL_SIZE_RANGE_MM[0] <= size <= VOXEL_SIZE_RANGE_MM[1] else "mm"


def _open_as_stored(path: Path) -> SpatialImage:
    require_content(path)
    try:
        image = nib.load(path, mmap=False)
    except PermissionError:
        raise ScanError(path, "the file may not be read", "Check its permissions.") from None
    except _DAMAGE as error:
        raise ScanError(path, f"not a readable image ({error})", _CONVERT_AGAIN) from None
    if not isinstance(image, SpatialImage) or image.get_data_dtype().kind not in "iuf":
        raise ScanError(path, "the voxels are not plain numbers", "Give a magnitude image.")
    shape = tuple(int(size) for size in image.shape)
    if math.prod(shape[3:]) != 1:
        raise ScanError(
            path,
            f"a 4D series of {math.prod(shape[3:])} volumes, not one scan",
            "Save each volume as a run of its own, or keep the one that is the T1w image.",
        )
    if len(shape) < 3 or min(shape[:3]) < 1:
        raise ScanError(path, f"an image of shape {shape} is not a volume", _CONVERT_AGAIN)
    if math.prod(shape) > MAX_VOXELS:
        raise ScanError(
            path,
            f"{math.prod(shape):,} voxels is over the limit of {MAX_VOXELS:,}",
            "Crop it to the head or resample it to 0.5 mm or more.",
        )
    axes = np.asarray(image.affine)[:3, :3]
    if not np.isfinite(image.affine).all() or np.linalg.matrix_rank(axes, rtol=1e-4) < 3:
        raise ScanError(path, "the header's affine is singular", _CONVERT_AGAIN)
    return image


def read_image(path: Path, dtype: type[np.generic] = np.float32) -> Image:
    image = open_image(path)
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            data = np.asarray(image.dataobj, dtype=dtype).reshape(image.shape[:3], order="F")
    except _DAMAGE as error:
        cause = f"the file is truncated or damaged ({str(error).splitlines()[0]})"
        raise ScanError(path, cause, _CONVERT_AGAIN) from None
    return Image(data, np.asarray(image.affine, dtype=np.float64))


def read_labels(path: Path) -> Image:
    """Label ids, rounded because tools also store them as floating point."""
    image = read_image(path)
    return Image(np.rint(np.nan_to_num(image.data)).astype(np.int32), image.affine)


def _require_sides(path: Path) -> None:
    """A mirrored brain looks as good as the true one, so only the header can tell."""
    image: Any = _open_as_stored(path)
    if not hasattr(image, "get_qform"):
        return
    remedy = (
        "Convert the scan again from its DICOM files. If you know which orientation is true, "
        "write it as both the qform and the sform, with code 1."
    )
    try:
        forms = [f for f, code in (image.get_qform(True), image.get_sform(True)) if code]
    except _DAMAGE as error:
        raise ScanError(path, f"the header's qform is damaged ({error})", remedy) from None
    if len({np.linalg.det(form[:3, :3]) > 0 for form in forms}) != 1:
        why = "qform and sform are mirror images" if forms else "qform and sform codes are 0"
        raise ScanError(path, f"the header does not give left and right: its {why}", remedy)


def read_scan(path: Path) -> Image:
    """A T1w image as single-precision intensities, with zero where there is no signal."""
    return with_true_zero(read_scan_as_stored(path), path)


def read_scan_as_stored(path: Path) -> Image:
    image = read_image(path)
    _require_sides(path)
    broken = image.data.size - np.count_nonzero(np.isfinite(image.data))
    if broken:
        raise ScanError(
            path,
            f"{broken:,} voxels are NaN or infinite",
            "Use the image as it came from the scanner, or set a masked background to zero.",
        )
    if image.data.min() == image.data.max():
        raise ScanError(path, "the image is empty: every voxel has one value", _CONVERT_AGAIN)
    if min(image.data.shape) < MIN_SLICES:
        cause = f"an image of shape {image.data.shape} cannot cover the brain"
        raise ScanError(path, cause, "Give a 3D T1w scan of the whole brain.")
    smallest, largest = VOXEL_SIZE_RANGE_MM
    if image.voxel_size.min() < smallest or image.voxel_size.max() > largest:
        size = " x ".join(f"{side:.3g}" for side in image.voxel_size)
        raise ScanError(
            path,
            f"voxels of {size} mm are outside {smallest:g} to {largest:g} mm",
            "Check the voxel size and its unit in the header.",
        )
    return image


def write_image(path: Path, image: Image, like: Path | None = None) -> None:
    """Write NIfTI. With `like`, a NIfTI file on the same grid, keep its qform, sform and unit."""
    nifti: Any = nib.Nifti1Image(image.data, image.affine)  # type: ignore[no-untyped-call]
    nifti.set_qform(image.affine, code=1)
    nifti.set_sform(image.affine, code=1)
    unit = "mm"
    if like is not None:
        source: Any = _open_as_stored(like)
        unit = _unit(source)
        nifti.header.set_zooms(source.header.get_zooms()[:3])
        nifti.header.set_qform(*source.header.get_qform(coded=True))
        nifti.header.set_sform(*source.header.get_sform(coded=True))
        nifti = nib.Nifti1Image(image.data, None, nifti.header)  # type: ignore[no-untyped-call]
    nifti.header.set_xyzt_units(unit)
    with replacing(path) as partial:
        nifti.to_filename(partial)
