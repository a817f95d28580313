"""What every method hands downstream for one scan."""

from dataclasses import dataclass, field
from pathlib import Path

from bids_scanrescan.study.participant_record import Scale
from bids_scanrescan.study.records import Matrix


@dataclass(frozen=True)
class Segmentation:
    labels: Path  # FreeSurfer ids on any grid; ids outside the 17 structures are dropped
    # Rigid, from the label image's world to the scan's; None where they are the same.
    labels_to_scan: Matrix | None = None
    volumes: dict[int, float] | None = None  # mm3 by label id; None means count the voxels
    version: str | None = None  # where it differs from the installation's, as in a reused run
    problems: tuple[str, ...] = ()  # the tool's own doubts; each makes the scan `fail`
    offered: tuple[int, ...] | None = None  # the label ids it has at all; None means all 17
    template: Path | None = None  # the within-person template image, if it is to be kept
    # The tool's doubts by label id; each makes that structure alone `fail`.
    structure_problems: dict[int, str] = field(default_factory=dict)
    change_map: Path | None = None  # local volume over the template's, in the template's world
    scale: Scale | None = None  # of the scanner, where the tool read it from the skull
    notes: tuple[str, ...] = ()  # worth a look, and no reason to exclude
