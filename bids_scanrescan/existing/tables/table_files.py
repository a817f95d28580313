"""Reading the tables of one input: its sheets, its files, or a file for each scan."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bids_scanrescan.existing.formats.cat12_xml import CAT12_FILE, read_cat12_xml
from bids_scanrescan.existing.formats.known import format_of
from bids_scanrescan.existing.names.scan_names import names_a_person, split_names
from bids_scanrescan.existing.reading import AUTO, NotVolumesError, Reading, ReadingOptions
from bids_scanrescan.existing.tables.headers import METHOD_WORDS
from bids_scanrescan.existing.tables.layout import Layout, lay_out
from bids_scanrescan.existing.tables.volume_tables import Origin, read_volume_table
from bids_scanrescan.io.spreadsheets.sheets import read_sheets
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.ids import bare, entities_of
from bids_scanrescan.study.spellings import key
from bids_scanrescan.study.structures import MISSING

Table = tuple[str, str, pd.DataFrame]  # its source, its short name, and itself


def short_names(paths: Sequence[Path]) -> list[str]:
    """A short name for each: its own, after any folders in which it differs from the others."""
    shared = set.intersection(*(set(path.parts) for path in paths))
    stems = [path.name if path.is_dir() else path.stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    owns = ([part for part in path.parts[:-1] if part not in shared] for path in paths)
    alike = len(set(stems)) == 1
    return [
        "_".join(own if alike and own else [*own, stem])
        for own, stem in zip(owns, stems, strict=True)
    ]


def read_tables(
    files: list[Path], given: Path, label: str, place: int, inputs: int, options: ReadingOptions
) -> list[Reading]:
    """Sheets and files of other things are passed over where they stand among volumes."""

    def with_unit(unit: str) -> list[str]:
        stated = (unit if n == place else options.of_input("units", n) for n in range(inputs))
        return ["--units", *(AUTO if each == MISSING else each for each in stated)]

    sheets, problems = _read_files(files, options)
    tables = list(_stack_scans(sheets, given, label, options))
    for file, own in zip(sheets, short_names(list(sheets)) if sheets else (), strict=True):
        own = label if file == given else own if inputs == 1 else f"{label}_{own}"
        several = len(sheets[file]) > 1
        for name, table in sheets[file].items():
            title = own if not several else name if inputs == 1 else f"{own}_{name}"
            tables.append((f"{file}, sheet {name!r}" if several else str(file), title, table))
    readings, others, refusals = [], [], []
    for source, title, table in tables:
        origin = Origin(source, title, options.of_input("units", place), with_unit)
        try:
            readings.append(read_volume_table(table, origin, options))
        except NotVolumesError as error:
            refusals.append(error)
            others += [(source, table)] if table.attrs.get("sheet") else []
    if not readings:
        raise [*problems, *refusals][0]
    if len(readings) == 1 and files == [given]:
        readings[0].label = label
    readings[0].other_sheets, readings[0].problems = others, problems
    # A workbook's other sheets are still read, for groups and dates.
    for refusal in (each for each in refusals if each.about not in dict(others)):
        readings[0].pass_over([refusal.about], refusal.cause)
    return readings


def _read_files(
    files: list[Path], options: ReadingOptions
) -> tuple[dict[Path, dict[str, pd.DataFrame]], list[UserError]]:
    """One damaged file among many does not keep the rest from being read."""
    found, problems = {}, []
    for file in files:
        try:
            is_xml = CAT12_FILE.fullmatch(file.name)
            sheets = {"": read_cat12_xml(file)} if is_xml else read_sheets(file)
        except UserError as error:
            problems.append(error)
            continue
        if options.sheets and "" not in sheets:
            wanted = {key(name): name for name in options.sheets}
            if not (chosen := {x: sheets[x] for x in sheets if key(x) in wanted}):
                cause = f"it has no sheet {some(options.sheets)}"
                raise UserError(file, cause, f"Give --sheets some of: {some(sheets, 20)}.")
            options.matched.update(("sheets", wanted[key(name)]) for name in chosen)
            sheets = chosen
        for name, table in sheets.items():
            table.attrs["sheet"] = name
        found[file] = sheets
    return found, problems


def _stack_scans(
    sheets: dict[Path, dict[str, pd.DataFrame]], root: Path, label: str, options: ReadingOptions
) -> Iterator[Table]:
    """Take out the files that hold one person each, and make one table of those that are alike."""
    alike: dict[tuple[str, frozenset[str]], dict[Path, pd.DataFrame]] = defaultdict(dict)
    for file, own in sheets.items():
        if file != root and len(own) == 1 and len(table := next(iter(own.values()))):
            named = METHOD_WORDS.search(file.stem)
            alike[named[0] if named else "", frozenset(table.columns)][file] = table
    for (method, _), tables in alike.items():
        first = next(iter(tables))
        try:
            layout = lay_out(tables[first], str(first), first.stem, options)
        except UserError:
            continue  # said when it is read on its own
        names = [_scan_name(file, root, tables[file]) for file in tables]
        if all(map(partial(_is_of_one_person, layout), names, tables.values())):
            for file in tables:
                del sheets[file]
            source = str(root) if len(alike) == 1 else f"{root} (files like {first.name})"
            yield source, method or label, _stacked(tables, names, layout, options)


def _scan_name(file: Path, root: Path, table: pd.DataFrame) -> str:
    name = (
        file.relative_to(root if root in file.parents else file.parent).with_suffix("").as_posix()
    )
    own = format_of(table.columns).file
    return re.sub(rf"(?<![^/]){own}$", r"\g<name>", name) if own else name


def _is_of_one_person(layout: Layout, name: str, table: pd.DataFrame) -> bool:
    """Whether a file holds one person and bears their name, as `manual.csv` does not."""
    roles = layout.roles
    if layout.is_transposed or not names_a_person(name):
        return False
    if "participant" in roles:
        first, *others = set(table[roles["participant"]].to_numpy())
        named = layout.known.file or "sub-" in name or key(bare(first)) in key(name)
        return not others and bool(named)
    rows = [roles[x] for x in ("structure", "hemisphere", "session", "method") if x in roles]
    return len(table) == 1 or (bool(rows) and not table.duplicated(rows).any())


def _stacked(
    tables: dict[Path, pd.DataFrame], names: list[str], layout: Layout, options: ReadingOptions
) -> pd.DataFrame:
    """Scans are named by their files, unless the tables tell as many apart."""
    first, roles = next(iter(tables.values())), layout.roles
    cells = [x.to_numpy()[:, x.columns.get_indexer(first.columns)] for x in tables.values()]
    rows = [f"{row} of {file}" for file, table in tables.items() for row in table.index]
    stacked = pd.DataFrame(np.concatenate(cells), rows, first.columns, dtype="str")
    stacked.attrs = first.attrs
    by_file = pd.Series(np.repeat(names, list(map(len, cells))), rows, dtype="str")
    if "hemisphere" not in roles and all("_hemi-" in name for name in names):
        stacked["hemisphere"] = by_file.map(lambda name: entities_of(name)["hemi"])
        by_file = by_file.str.replace(r"_hemi-\w", "", regex=True)
    if "participant" not in roles:
        return stacked.assign(file=by_file)
    own = stacked[roles["participant"]]
    filed, stated = (split_names(x.unique(), options.pattern).loc[x] for x in (by_file, own))
    for row, a, b in zip(rows, filed["participant_id"], stated["participant_id"], strict=True):
        if a.startswith("sub-") and b.startswith("sub-") and bare(a) != bare(b):
            raise UserError(f"row {row}", f"it is of {b}, but filed under {a}", "Correct one.")

    def told(scans: pd.DataFrame) -> tuple[int, int]:
        return int((scans[["session_id", "run"]] != MISSING).sum().sum()), scans.index.nunique()

    in_table = roles.keys() & {"session", "run"}
    if in_table or told(filed) <= told(stated):
        return stacked
    return stacked.assign(**{roles["participant"]: by_file})
