"""The volumes of one scan's result: the tool's own figures, or a count of its label image."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np

from bids_scanrescan.dataset.label_derivative import LabelDerivative
from bids_scanrescan.existing.folders.search import FURTHER_VOLUMES, LABEL_IMAGES, ToolResult
from bids_scanrescan.existing.formats.subregions import subregion_of
from bids_scanrescan.existing.names.anatomy import CORTEX
from bids_scanrescan.io.subject_folders import SUBJECT_FILES
from bids_scanrescan.io.tool_volumes import ToolVolumes, read_tool_volumes
from bids_scanrescan.study.errors import ScanError
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.structures import BY_LABEL

_FREESURFER_IDS = {id_: id_ for id_ in BY_LABEL}


@dataclass(frozen=True)
class Choice:
    """The same files are read for every scan, since two kinds of figure must not be mixed."""

    kind: Kind
    stats: str
    count_voxels: bool
    # For results from a template and for the rest: the files of subregions that most of them have.
    subregions: Mapping[bool, frozenset[str]]

    @classmethod
    def of(cls, results: Sequence[ToolResult], kind: Kind, count_voxels: bool) -> "Choice":
        held = Counter(name for each in results for name in each.contents)
        stats = max(SUBJECT_FILES, key=lambda name: held[f"stats/{name}"])
        subregions = {}
        for long in (False, True):
            own = Counter(x for each in results if _is_long(each) == long for x in each.contents)
            ranked = sorted(own, key=lambda name: (own[name], (".long" in name) == long, name))
            chosen = {part: name for name in ranked if (part := subregion_of(name))}
            subregions[long] = frozenset(
                name for (part, _), name in chosen.items() if kind is Kind.VOLUME or part == CORTEX
            )
        count_voxels &= kind is Kind.VOLUME
        if not (held[f"stats/{stats}"] or held[f"mri/{SUBJECT_FILES[stats]}"]) and any(
            subregions.values()
        ):
            return cls(kind, "", count_voxels, subregions)  # nothing but subregions was kept
        has_figures = held[f"stats/{stats}"] or any(each.volumes for each in results)
        return cls(
            kind, stats, count_voxels or (kind is Kind.VOLUME and not has_figures), subregions
        )

    def subregion_files(self, result: ToolResult) -> frozenset[str]:
        return (
            frozenset()
            if self.count_voxels
            else result.contents & self.subregions[_is_long(result)]
        )

    def unread(self, result: ToolResult) -> set[str]:
        """Files of volumes in another version's spelling than most scans have, or in none known."""
        further = (x for x in result.contents if FURTHER_VOLUMES.fullmatch(x) or subregion_of(x))
        of_kind = (x for x in further if self.kind is Kind.VOLUME or "aparc" in x)
        return {*of_kind} - self.subregion_files(result)

    def other_kinds(self) -> dict[Kind, list[str]]:
        """The files that hold them."""
        files = {name for each in self.subregions.values() for name in each if "aparc" in name}
        cortex = sorted(Path(name).name for name in files)
        held = {kind: list(cortex) for kind in Kind if kind is not Kind.CHANGE} | {
            Kind.VOLUME: [*filter(None, [self.stats]), *cortex]
        }
        return {kind: names for kind, names in held.items() if names and kind is not self.kind}

    def with_files(self, result: ToolResult) -> ToolResult:
        if not (result.contents and self.stats):
            return result
        image = f"mri/{SUBJECT_FILES[self.stats]}"
        stats = f"stats/{self.stats}"
        return replace(
            result,
            volumes=result.place / stats if stats in result.contents else None,
            labels=(result.place / image,) if image in result.contents else (),
        )


def _is_long(result: ToolResult) -> bool:
    return ".long." in result.place.name


def read_result(result: ToolResult, choice: Choice) -> ToolVolumes:
    found = read_tool_volumes(result.volumes) if result.volumes else None
    if choice.kind is not Kind.VOLUME:
        if not choice.subregion_files(result):
            remedy = "Let the tool finish its surfaces, or leave out --measure."
            raise ScanError(result.place, "there is no stats/?h.aparc.stats", remedy)
        found = ToolVolumes({}, version=found.version if found else None)
    # FIRST's own figures, where there are any, are counts of voxels.
    must_count = found is None if result.tool == "first" else choice.count_voxels
    if must_count:
        if not (found and found.voxel_counts and found.voxel_volume):
            found = _counted(result)
        size = found.voxel_volume or 0
        return replace(found, volumes={k: n * size for k, n in found.voxel_counts.items()})
    if found is None and not choice.stats and choice.subregion_files(result):
        found = ToolVolumes({})
    if found is None:
        what = f"stats/{choice.stats}" if result.contents and choice.stats else "file of volumes"
        remedy = "Let the tool finish, or count every scan's voxels with --voxel-counts."
        raise ScanError(result.place, f"there is no {what}", remedy)
    for name in sorted(choice.subregion_files(result)):
        _, words = subregion_of(name) or ("", "")
        further = read_tool_volumes(result.place / name, choice.kind).volumes
        found.volumes.update({f"{words} {part}".strip(): each for part, each in further.items()})
    return found


def _counted(result: ToolResult) -> ToolVolumes:
    if not result.labels:
        raise ScanError(result.place, "there is no label image to count", "Let the tool finish.")
    image = read_structures(result.labels, result.tool)
    counts = np.bincount(image.data[image.data > 0], minlength=max(BY_LABEL) + 1)
    found = {each.freesurfer: int(counts[id_]) for id_, each in BY_LABEL.items() if counts[id_]}
    if not found:
        cause = "the image holds none of the subcortical structures"
        raise ScanError(result.labels[0], cause, "Segment the scan again.")
    return ToolVolumes({}, found, voxel_volume=image.voxel_volume)


def read_structures(paths: Sequence[Path], tool: str) -> Image:
    """Label images of one scan as one image of the 17 structures, under FreeSurfer's ids."""
    from bids_scanrescan.io.images import read_image  # nibabel is slow to import

    ids = label_ids(paths[0]) if tool == LABEL_IMAGES else _FREESURFER_IDS
    lookup = np.zeros(max(ids, default=0) + 2, dtype=np.uint8)  # higher ids are clipped to its end
    lookup[list(ids)] = list(ids.values())
    images = [read_image(path, np.int32) for path in paths]
    if len({image.data.shape for image in images}) > 1:
        raise ScanError(paths[0], "its structures lie on different grids", "Segment it again.")
    # Files hold their voxels in Fortran order, and `take` is fast only in C order.
    data = reduce(np.maximum, (lookup.take(image.data.T, mode="clip").T for image in images))
    return Image(data, images[0].affine)


def label_ids(image: Path) -> Mapping[int, int]:
    """From a BIDS label image's ids to FreeSurfer's; empty if it labels none of the structures."""
    if "_desc-aseg_" in image.name:  # sMRIPrep
        return _FREESURFER_IDS
    return LabelDerivative(LABEL_IMAGES, image.parents[:4][-1]).ids_of(image)
