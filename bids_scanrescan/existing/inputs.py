"""Reading whatever was given as an input: a table, a tool's results, or our own derivatives."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from natsort import natsorted

from bids_scanrescan.existing.folders.folder_scans import read_results
from bids_scanrescan.existing.folders.result_volumes import label_ids
from bids_scanrescan.existing.folders.search import (
    LABEL_IMAGES,
    Findings,
    ToolResult,
    find_results,
    is_table,
)
from bids_scanrescan.existing.formats.known import is_gathered
from bids_scanrescan.existing.own_output import is_derivatives, read_ours
from bids_scanrescan.existing.reading import NotVolumesError, Reading, ReadingOptions
from bids_scanrescan.existing.tables.table_files import read_tables, short_names
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.measure_kinds import Kind

_WITH_SURFACES = {"freesurfer", "fastsurfer"}
_UNREAD = "this table is read only if it is given as an input"
_NO_RESULTS = "it holds no results"


def read_inputs(paths: Sequence[Path], options: ReadingOptions) -> list[Reading]:
    """One reading for each table and for each tool in a folder, in the order of the inputs."""
    given = paths
    paths = [Path(os.path.abspath(path)) for path in given]  # noqa: PTH100 (links keep their names)
    if len(set(paths)) < len(paths):
        twice = next(path for path in paths if paths.count(path) > 1)
        raise UserError(twice, "this input is given twice", "Give it once.")
    labels = short_names(paths)
    readings: list[Reading] = []
    # Scans that are given one by one, as by `$SUBJECTS_DIR/*`, explain each other's names.
    single: dict[tuple[str, str], list[tuple[int, ToolResult]]] = defaultdict(list)
    nothing = []
    for place, path in enumerate(paths):
        read = partial(
            read_tables, label=labels[place], place=place, inputs=len(paths), options=options
        )
        if is_derivatives(path):
            if options.measure is not Kind.VOLUME:
                raise UserError(path, "our derivatives hold only volumes", "Leave out --measure.")
            own = [read_ours(given[place])]
        elif _is_one_scan(found := _find(path), path):
            stated = options.of_input("methods", place), options.of_input("visits", place)
            single[stated].append((place, found.results[0]))
            continue
        elif found.results:
            own = _read_folder(found, path, str(given[place]), options)
            if found.tables and options.measure is Kind.VOLUME:
                own += read(found.tables, path)
            own = _usable(own, found, path)
            own[0].pass_over(found.other_tables, _UNREAD)
        elif found.tables:
            own = read(found.tables, given[place])
        elif not (
            own := _read_plain_tables(found, given[place], partial(read, given=given[place]))
        ):
            nothing.append(given[place])
            continue
        for reading in own:
            reading.input, reading.label = place, reading.label or labels[place]
        readings += own
    for members in single.values():
        results = [result for _, result in members]
        root = Path(os.path.commonpath([each.place.parent for each in results]))
        source = some((given[place] for place, _ in members), 2)
        found = Findings(results)
        for reading in _usable(_read_folder(found, root, source, options), found, root):
            reading.input, reading.label = members[0][0], root.name
            readings.append(reading)
    if nothing and not single:
        raise _no_results(nothing[0])
    if nothing:
        readings[-1].pass_over(nothing, _NO_RESULTS)
    return sorted(readings, key=lambda reading: reading.input)


def _find(path: Path) -> Findings:
    found = find_results(path)
    tools = [each for each in found.results if each.tool != LABEL_IMAGES]
    if found.tables:  # SynthSeg's own figures, rather than a count of its images
        tools = [each for each in tools if each.tool != "synthseg" or each.volumes]
    # Beside a tool's own results, BIDS label images are copies of them.
    if tools or found.tables:
        return replace(found, results=tools)
    return replace(found, results=[each for each in found.results if label_ids(each.labels[0])])


def _is_one_scan(found: Findings, path: Path) -> bool:
    if len(found.results) != 1 or found.tables:
        return False
    return not path.is_dir() or path in (found.results[0].place, found.results[0].place.parent)


def _read_folder(
    found: Findings, root: Path, source: str, options: ReadingOptions
) -> list[Reading]:
    fast = any(each.tool == "fastsurfer" for each in found.results)
    by_tool = defaultdict(list)
    for result in found.results:
        # A subject that stopped early does not show which of the two made it.
        if fast and result.contents and "stats/aseg.stats" not in result.contents:
            result.tool = "fastsurfer"
        by_tool[result.tool].append(result)
    if options.measure is Kind.CHANGE:
        raise UserError(source, "it holds no table of changes", "Leave out --measure.")
    lacking = [] if options.measure is Kind.VOLUME else sorted(by_tool.keys() - _WITH_SURFACES)
    if len(lacking) == len(by_tool):
        raise UserError(source, f"{some(lacking)} measured only volumes", "Leave out --measure.")
    readings = [
        read_results(by_tool[x], root, source, options) for x in by_tool if x not in lacking
    ]
    if lacking:
        readings[0].other_measures.setdefault(Kind.VOLUME, []).extend(lacking)
    return readings


def _usable(readings: list[Reading], found: Findings, root: Path) -> list[Reading]:
    """Those that hold volumes. The first of them reports what else went wrong in the folder."""
    problems = [error for reading in readings for error in reading.problems]
    usable = [reading for reading in readings if len(reading.values)]
    if not usable:
        remedy = "Give the scans' own results too."
        raise problems[0] if problems else UserError(root, "it holds only templates", remedy)
    first = usable[0]
    for reading in (reading for reading in readings if reading.values.empty):
        first.problems += [UserError(x.about, x.cause, x.remedy) for x in reading.problems]
    first.problems += [
        UserError(folder, "the folder cannot be read", "Check its permissions.")
        for folder in found.unreadable
    ]
    first.pass_over(found.passed_over, _NO_RESULTS)
    return usable


def _read_plain_tables(
    found: Findings, path: Path, read: Callable[[list[Path]], list[Reading]]
) -> list[Reading]:
    """The file; or the tables in the folder; or else those of volumes that lie deeper."""
    if path.name.endswith((".nii", ".nii.gz", ".mgz")) and path.exists():
        remedy = "Give the folder of a tool's results, or segment scans with `bids_scanrescan`."
        raise UserError(path, "an image, and not one that a known tool labelled", remedy)
    if not path.is_dir():
        return read([path])
    if (path / "group" / "volumes.tsv").is_file():
        return read([path / "group" / "volumes.tsv"])
    top = natsorted(
        file
        for file in path.iterdir()
        if is_table(file.name) and file.stem not in ("participants", "sessions")
    )
    base = Path(os.path.abspath(path))  # noqa: PTH100
    deep = [path / file.relative_to(base) for file in found.other_tables if file.parent != base]
    # A tool's own table of everyone may lack the visits, which the scans' own tables give.
    gathered = [file for file in (*top, *deep) if is_gathered(file.name)]
    if set(deep) <= set(gathered):
        gathered = []
    top, deep = ([file for file in files if file not in gathered] for files in (top, deep))
    try:
        readings = read(top) if top else []
    except NotVolumesError:
        if not deep:
            raise
        readings = []
    if readings:
        readings[0].pass_over([*gathered, *deep], _UNREAD)
    elif deep:
        readings = read([*top, *deep])
        readings[0].notes += [
            f"{x.name} was skipped. It repeats the scans' own tables." for x in gathered
        ]
    return readings


def _no_results(path: Path) -> UserError:
    cause = "no table of volumes and no results of a known tool are here"
    if any(path.glob("sub-*/**/*_T1w.nii*")):
        return UserError(path, cause, "These are scans: segment them with `bids_scanrescan`.")
    return UserError(path, cause, "Give the folder of the tool's results, such as $SUBJECTS_DIR.")
