"""Turning the results that were found in folders into scans and their volumes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from bids_scanrescan.derivatives.ledger import Entry, Level
from bids_scanrescan.existing.duplicates import (
    refuse_repeated_scans,
    separate_scanners,
    separate_variants,
)
from bids_scanrescan.existing.folders.result_volumes import Choice, read_result
from bids_scanrescan.existing.folders.search import LABEL_IMAGES, ToolResult
from bids_scanrescan.existing.formats.subregions import subregion_of
from bids_scanrescan.existing.names.anatomy import identify
from bids_scanrescan.existing.names.bases import settle_scans
from bids_scanrescan.existing.names.scan_names import names_a_person, split_names, with_prefixes
from bids_scanrescan.existing.reading import Labels, Reading, ReadingOptions, scan_table
from bids_scanrescan.io.files import read_bytes
from bids_scanrescan.io.tool_volumes import MAX_FILE_BYTES, ToolVolumes, read_tool_volumes
from bids_scanrescan.study.errors import ScanError, UserError, some
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.spellings import match_structure
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.tools import TOOLS

_CLINICA_FOLDER = re.compile(
    r"subjects|t1|long-[^\W_]+|freesurfer_(?:cross_sectional|longitudinal|unbiased_template)"
)
_SAMSEG_TIME_POINT = re.compile(r"tp\d{3}")
_OTHER_VERSION = "it is of another version than the file that most scans have"
_NO_STRUCTURES = ("Background", "Unknown")


def read_results(
    results: Sequence[ToolResult], root: Path, source: str, options: ReadingOptions
) -> Reading:
    """The results of one tool, which lie under `root`."""
    tool = results[0].tool
    templates = [each for each in results if each.is_template]
    listed = {base.place: _time_points(base) for base in templates}
    results = _without_links([each for each in results if not each.is_template])
    scans = _scans(results, listed, root, options)
    kind = "label images" if tool == LABEL_IMAGES else f"{TOOLS[tool].title} results"
    reading = Reading(source, kind, scans, pd.DataFrame({"scan": []}))
    if tool != LABEL_IMAGES:
        reading.tool, reading.is_of_folder = tool, True
    settle_scans(reading, options, len(templates))
    separate_scanners(reading)
    separate_variants(reading)
    refuse_repeated_scans(reading)
    kept = [results[scan] for scan in reading.scans.index]
    choice = Choice.of(kept, options.measure, options.voxel_counts)
    if choice.count_voxels:
        options.matched.add(("voxel_counts", "results"))
    reading.other_measures = choice.other_kinds()
    chosen = {scan: choice.with_files(results[scan]) for scan in reading.scans.index}
    _read_volumes(reading, chosen, choice)
    if choice.kind is Kind.VOLUME and any(result.labels for result in chosen.values()):
        _add_labels(reading, chosen, results, listed)
    return reading


def _time_points(base: ToolResult) -> list[str]:
    for name in sorted(base.contents & {"base-tps", "base-tps.fastsurfer"}):
        try:
            return read_bytes(base.place / name, MAX_FILE_BYTES).decode(errors="replace").split()
        except UserError:
            continue  # the names of the folders may tell as much
    return []


def _without_links(results: list[ToolResult]) -> list[ToolResult]:
    """Clinica links to a subject under its own name, and FastSurfer under a `.long.` name."""
    kept: dict[tuple[object, ...], ToolResult] = {}
    for result in sorted(results, key=lambda each: bool(each.contents) and each.place.is_symlink()):
        status = result.place.stat() if result.contents else None
        same = (status.st_dev, status.st_ino) if status else (id(result),)
        kept.setdefault((*same, result.place.name.partition(".long.")[0]), result)
    return list(kept.values())


def _name(place: Path, root: Path, pattern: str | None) -> str:
    """The path below the root, and as much of the root as it takes to hold the person's id."""
    depth = len(root.parts)
    for start in range(depth, max(depth - 4, 0), -1):
        name = "/".join(part for part in place.parts[start:] if not _CLINICA_FOLDER.fullmatch(part))
        if names_a_person(name) and name.count("/") >= (pattern or "").count("/"):
            return name
    return "/".join(place.parts[depth:]) or place.name


def _scans(
    results: list[ToolResult], listed: dict[Path, list[str]], root: Path, options: ReadingOptions
) -> pd.DataFrame:
    bases = {base.parent / scan: base.name for base, scans in listed.items() for scan in scans}
    names = [_name(each.place, root, options.pattern) for each in results]
    if results and results[0].tool == "synthseg":
        names = _with_row_names(names, results, options)
    owners = {}
    for index, result in enumerate(results):
        place = result.place
        if result.tool == "samseg" and _SAMSEG_TIME_POINT.fullmatch(place.name):
            names[index] += f".long.{place.parent.name}"
        elif result.tool == "fastsurfer" and place in bases:
            names[index] += f".long.{bases[place]}"  # its folder has the scan's plain name
        elif place in bases:
            owners[names[index]] = bases[place]
    scans = split_names(names, options.pattern, owners).loc[names].reset_index(names="name")
    if any(each.variant for each in results):
        scans["variant"] += [f" {each.variant}".rstrip() for each in results]
    return with_prefixes(scan_table(scans))


def _with_row_names(
    names: list[str], results: list[ToolResult], options: ReadingOptions
) -> list[str]:
    """SynthSeg's CSV names its scan too, which may tell more than the name of the file."""
    rows = []
    for name, result in zip(names, results, strict=True):
        try:
            rows.append((result.volumes and read_tool_volumes(result.volumes).scan) or name)
        except UserError:
            rows.append(name)  # reported with its volumes

    def visits(texts: list[str]) -> int:
        return int((split_names(texts, options.pattern)["session_id"] != MISSING).sum())

    return rows if len(set(rows)) == len(rows) and visits(rows) > visits(names) else names


def _read_volumes(reading: Reading, chosen: dict[int, ToolResult], choice: Choice) -> None:
    found: dict[int, ToolVolumes] = {}
    failed: dict[int, str] = {}
    for scan, result in chosen.items():
        try:
            found[scan] = read_result(result, choice)
        except ScanError as error:
            failed[scan] = error.cause
            reading.problems.append(error)
    values = _values(found, only_ours=reading.tool == "first")
    present = (values["volume_mm3"] > 0) | (choice.kind is Kind.OTHER)
    # A tool lists structures that nobody has, such as the fifth ventricle.
    lost = values[~present & values["structure"].isin(values.loc[present, "structure"].unique())]
    reading.gaps = lost[["scan", "structure", "hemisphere"]].assign(reason="it is zero")
    # FastSurfer's segmentation and its surfaces both measure the cortex.
    values = values[present].drop_duplicates(["scan", "structure", "hemisphere"])
    crashed = [scan for scan in found if "scripts/recon-all.error" in chosen[scan].contents]
    if crashed:
        reason = "recon-all ended with an error"
        values.loc[values["scan"].isin(crashed), ["qc", "qc_reason"]] = ["fail", reason]
        names = some(reading.scans.loc[crashed, "name"])
        reading.notes.append(f"Marked as failed, because {reason}: {names}.")
    if failed:
        lost = pd.DataFrame({"scan": list(failed), "qc": "invalid", "qc_reason": failed.values()})
        structures = values[["structure", "hemisphere"]].drop_duplicates()
        values = pd.concat([values, lost.merge(structures, how="cross")], ignore_index=True)
    reading.values = values
    versions = {scan: each.version or MISSING for scan, each in found.items()}
    reading.scans = reading.scans.assign(
        tool_version=[versions.get(scan, MISSING) for scan in chosen], source=reading.scans["name"]
    )
    if choice.count_voxels:
        reading.notes.append("Volumes are counts of voxels times the size of a voxel.")
    for scan, result in chosen.items():
        for name in sorted(choice.unread(result)):
            person, visit, run, folder = map(str, reading.scans.loc[scan, [*SCAN_IDS, "name"]])
            why = _OTHER_VERSION if subregion_of(name) else "its format is not known"
            why = "--voxel-counts counts only the 17 structures" if choice.count_voxels else why
            entry = Entry(Level.FILE, why, person, visit, run, source=f"{folder}/{name}")
            reading.left_out.append(entry)
    copies = defaultdict(list)
    for scan, each in found.items():
        copies[hash(tuple(each.volumes.values()))].append(scan)
    if same := next((scans for scans in copies.values() if len(scans) > 1), None):
        names = some(reading.scans.loc[same, "name"], 3)
        reading.notes.append(
            f"Check for a scan filed twice: {names} have identical {choice.kind.plural}."
        )


def _values(found: dict[int, ToolVolumes], only_ours: bool) -> pd.DataFrame:
    sizes = [len(each.volumes) for each in found.values()]
    names = np.fromiter(chain.from_iterable(each.volumes for each in found.values()), object)
    codes, spellings = pd.factorize(names)
    structures = pd.DataFrame(
        map(identify, spellings), columns=["structure", "hemisphere"], dtype="str"
    )
    wanted = [match_structure(x) if only_ours else x not in _NO_STRUCTURES for x in spellings]
    volumes = chain.from_iterable(each.volumes.values() for each in found.values())
    counts = (each.voxel_counts.get(x, np.nan) for each in found.values() for x in each.volumes)
    values = structures.take(codes).reset_index(drop=True)
    values["scan"] = np.repeat(np.array(list(found), dtype=np.intp), sizes)
    values["volume_mm3"] = np.fromiter(volumes, np.float64)
    values[["qc", "qc_reason"]] = ["pass", MISSING]
    values["voxel_count"] = np.fromiter(counts, np.float64)
    voxels = np.repeat([each.voxel_volume or np.nan for each in found.values()], sizes)
    values["voxel_volume_mm3"] = values["voxel_count"] * voxels
    return values[np.array(wanted, dtype=bool)[codes]]


def _add_labels(
    reading: Reading,
    chosen: dict[int, ToolResult],
    results: list[ToolResult],
    listed: dict[Path, list[str]],
) -> None:
    """Note each label image, its space, and where recon-all keeps the way to a template."""
    named = defaultdict(list)
    for place in (*listed, *(each.place for each in results)):
        named[place.name].append(place)
    to_base = defaultdict(list)
    spaces = {}
    for scan, base in reading.scans["base"].items():
        place = chosen[scan].place  # type: ignore[index]
        if base != MISSING:
            near = place.parent / base
            spaces[scan] = near if len(named[base]) != 1 else named[base][0]
            name = place.name.partition(".long.")[0]
            to_base[name].append((spaces[scan], place, f"{name}_to_{place.name}.lta"))
    for base_folder, scans in listed.items():
        for name in scans:
            to_base[name].append((base_folder, base_folder, ""))
    for scan, result in chosen.items():
        name = result.place.name.partition(".long.")[0]
        transforms = {}
        for base_folder, long, file in to_base[name] if result.contents else ():
            beside = base_folder / "mri" / "transforms" / f"{name}_to_{base_folder.name}.lta"
            if path := next(filter(Path.is_file, (beside, long / "mri/transforms" / file)), None):
                transforms[base_folder] = path
        if result.labels:
            reading.labels[scan] = Labels(result.labels, result.tool, spaces.get(scan), transforms)
