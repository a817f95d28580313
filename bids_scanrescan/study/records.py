"""What is stored about each scan, person and result. These are the output format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

FORMAT_VERSION = 3
UNKNOWN_VERSION = "unknown"  # of a tool that does not state its own

Matrix = list[list[float]]
Measures = Mapping[str, float | None]  # JSON stores NaN as null
Qc = Literal["pass", "fail", "invalid"]


@dataclass(frozen=True)
class Placement:
    """Where the brain lies in a scan."""

    template_to_scan: Matrix  # affine, from the shipped template's world to the scan's
    fit: float  # correlation with the template inside its brain mask
    skull_stripped: bool


@dataclass(frozen=True)
class Examination:
    """What screening finds in one readable scan."""

    placement: Placement
    # Equal for the same voxels whatever the compression, header or axis order.
    voxel_digest: str
    shape: tuple[int, int, int]
    voxel_size: tuple[float, float, float]
    measures: Measures  # motion and contrast, by column name
    problems: tuple[str, ...] = ()  # each makes every structure of every method `fail`
    notes: tuple[str, ...] = ()  # worth a look, and no reason to exclude


@dataclass(frozen=True)
class ScreeningComparison:
    """What screening finds between one person's scans, keyed by scan stem."""

    scan_to_person: dict[str, Matrix]  # rigid, into one world shared by the accepted scans
    rejected: dict[str, str]  # why a scan is `invalid` for every method
    measures: dict[str, Measures]  # such as the displacement from the visit's other runs
    notes: dict[str, tuple[str, ...]]  # worth a look, and no reason to exclude
    unseen: tuple[str, ...] = ()  # out of reach at the time; what was found before stands for them


@dataclass(frozen=True)
class StructureMeasure:
    label: int
    volume_mm3: float | None
    voxel_count: int
    voxel_volume_mm3: float  # the count times the size of a voxel
    surface_mm2: float | None
    qc: Qc
    qc_reason: str = ""


@dataclass(frozen=True)
class Recipe:
    """Everything but the scans that decides a method's numbers."""

    tool: str
    version: str
    options: dict[str, str] = field(default_factory=dict)
    needs_first_scan: bool = False  # each result also depends on the person's first usable scan
