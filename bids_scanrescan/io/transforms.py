"""FreeSurfer's and FSL's files of linear transforms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bids_scanrescan.io.files import read_bytes
from bids_scanrescan.study.errors import ScanError, UserError
from bids_scanrescan.study.image import Affine

MAX_FILE_BYTES = 20_000_000


@contextmanager
def _parsing(path: Path, kind: str) -> Iterator[str]:
    remedy = "Let the tool write the file again."
    try:
        yield read_bytes(path, MAX_FILE_BYTES).decode(errors="replace")
    except UserError as error:
        raise ScanError(path, error.cause, error.remedy) from None
    # nitransforms checks the format with assertions.
    except (AssertionError, IndexError, KeyError, NotImplementedError, ValueError):
        raise ScanError(path, f"not a usable {kind}", remedy) from None


def _invertible(matrix: Affine) -> Affine:
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix, rtol=1e-9) < 4:
        raise ValueError("singular")
    return matrix


def read_lta(path: Path) -> Affine:
    """From the source image's world to the destination's, whichever type the file has."""
    from nitransforms.io.lta import FSLinearTransform  # slow to import, and seldom needed

    with _parsing(path, "LTA transform") as text:
        # nitransforms takes exact spacing only, and no file name with a space in it.
        text = re.sub(r"(?m)^\s*filename.*$", "filename = none", text)
        lines = (" ".join(line.partition("#")[0].split()) for line in text.splitlines())
        tidy = "\n".join(re.sub(" ?= ?", " = ", line) for line in lines if line)
        return _invertible(np.linalg.inv(FSLinearTransform.from_string(tidy).to_ras()))


def read_flirt(path: Path) -> Affine:
    """From the input's FSL coordinates to the reference's. Some builds write hexadecimals."""
    with _parsing(path, "FLIRT matrix") as text:
        numbers = [float.fromhex(word) if "x" in word else float(word) for word in text.split()]
        return _invertible(np.reshape(numbers, (4, 4)))
