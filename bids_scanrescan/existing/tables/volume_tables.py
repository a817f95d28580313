"""Turning a table of any layout into scans and their volumes."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_scanrescan.existing.duplicates import (
    refuse_repeated_rows,
    separate_scanners,
    separate_variants,
)
from bids_scanrescan.existing.formats.applying import ratings
from bids_scanrescan.existing.formats.known import rewritten
from bids_scanrescan.existing.names.bases import settle_scans
from bids_scanrescan.existing.reading import FACTS, NotVolumesError, Reading, ReadingOptions
from bids_scanrescan.existing.tables.headers import MM3_PER_UNIT, unit_in
from bids_scanrescan.existing.tables.layout import Layout, lay_out
from bids_scanrescan.existing.tables.numbers import parse_numbers
from bids_scanrescan.existing.tables.odd_labels import check_labels
from bids_scanrescan.existing.tables.roles import people_in, read_role, roles_by_visit
from bids_scanrescan.existing.tables.table_rows import data_rows, row_structures, table_scans
from bids_scanrescan.existing.tables.units import check_kind, check_sizes
from bids_scanrescan.io.spreadsheets.personal_columns import named_columns
from bids_scanrescan.io.spreadsheets.sheets import find_column
from bids_scanrescan.io.tsv import unguard_text
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.spellings import is_head_size
from bids_scanrescan.study.structures import MISSING

_OUR_NUMBERS = ("voxel_count", "voxel_volume_mm3", "surface_mm2")
_OUR_TEXTS = ("tool", "tool_version", "labels_sha256", "source")
_CELL = ["scan", "structure", "hemisphere"]
_LARGEST_COUNT = 2.0**53
_TAKEN = (*SCAN_IDS, *FACTS, "method", "scan")


@dataclass(frozen=True)
class Origin:
    """Where a table came from."""

    source: str
    label: str  # the name of its file or sheet
    unit: str  # as the user stated it, or n/a
    with_unit: Callable[[str], list[str]]  # the options that would state one


def read_volume_table(table: pd.DataFrame, origin: Origin, options: ReadingOptions) -> Reading:
    about, kind = origin.source, options.measure
    if table.empty:
        raise NotVolumesError(about, "the table has a header but no rows", "Export it again.")
    layout, notes, other_measures = data_rows(
        lay_out(table, about, origin.label, options), about, options
    )
    table, headers = layout.table, list(layout.measures)
    scans, scan_of_cell = table_scans(layout, about, origin.label, options)
    of_rows = scans.iloc[scan_of_cell[: len(table)]]
    notes += check_labels(layout, of_rows["participant_id"], about, options)
    marked = [header for header, each in layout.measures.items() if each.session_id != MISSING]
    if marked and set(scans["run"].unique()) & {layout.measures[x].session_id for x in marked}:
        notes.append(f"Read as repeated scans within each visit: {some(marked, 4)}.")

    def where(cell: int) -> str:
        column, row = divmod(int(cell), len(table))
        if layout.is_transposed:
            return f"{about}, row {headers[column]!r}, column {table.index[row]!r}"
        return f"{about}, row {table.index[row]}, column {headers[column]!r}"

    # The index of `values` counts the cells down one column after another.
    values = row_structures(layout, about, origin.label, options)
    values["scan"] = scan_of_cell
    cells = np.concatenate([table[header].to_numpy() for header in headers])
    optional = len(headers) > 1 and not layout.is_transposed
    column_of = (lambda cell: headers[cell // len(table)]) if optional else None
    separator = table.attrs.get("separator", "")
    volumes = parse_numbers(cells, where, options, separator, kind.noun, column_of)
    zeros = (volumes == 0) & (kind not in (Kind.OTHER, Kind.CHANGE))
    if kind is Kind.VOLUME:
        factors, stated = _units(layout, origin, options, notes)
        volumes = volumes * factors
    values["volume_mm3"] = np.where(zeros, np.nan, volumes)
    _add_ratings(values, layout, about, options)
    carried = _carry_columns(values, layout, about, options)
    gaps = _gaps(values, cells, scans)
    if not layout.is_ours:
        values = values[values["volume_mm3"].notna()]
    if values["volume_mm3"].isna().all() and not layout.is_ours:
        raise NotVolumesError(
            about, f"every {kind.noun} is empty or zero", "Export the table again."
        )
    if zeros.any():
        notes.append(f"{zeros.sum():,} zeros were read as missing values.")
    unused = set(table) - {*layout.roles.values(), *headers, *layout.others, *carried}
    unused -= {name for each in roles_by_visit(table, options).values() for name in each.values()}
    unused -= set(named_columns(table.columns, options.covariates))
    unused -= {*layout.known.parts, *(part.column for part in layout.known.parts.values())}
    if kind is not Kind.VOLUME:
        assumed = all(each.is_assumed for each in layout.measures.values())
        odd = check_kind(values, about, kind, assumed and "measure" not in layout.roles)
    elif origin.unit == "mm3":
        odd = pd.Series(False, values.index)
    else:
        column = values.index // len(table)
        families = pd.factorize(scans["family"])[0][values["scan"]]
        sized = values[["structure", "volume_mm3", "qc"]].assign(
            batch=column * (families.max() + 1) + families, stated=stated[column]
        )
        says_mm3 = all(each.unit == "mm3" for each in layout.measures.values())
        odd = check_sizes(
            sized, about, lambda row: where(sized.index[row]), origin.with_unit, says_mm3
        )
    if odd.any():
        names = some(values.loc[odd, "structure"])
        notes.append(f"Left out because their values cannot be {kind.code}: {names}.")
        gaps = pd.concat([gaps, values.loc[odd, _CELL].assign(reason=f"it cannot be {kind.code}")])
        values = values[~odd]
    if unused:
        names = some((header for header in table.columns if header in unused), 8)
        notes.append(f"Columns not read: {names}.")
    title = layout.known.title or layout.shape
    reading = Reading(about, title, scans, values, layout.tool, origin.label, notes=notes)
    reading.other_measures, reading.gaps, reading.left_out = other_measures, gaps, layout.left_out
    if (rival := rewritten(origin.label, layout.known.rival_names)) != origin.label:
        reading.rival_name = rival
    reading.is_tidy, reading.roles = layout.is_ours, layout.roles
    reading.headers = list(table.columns)
    reading.people = people_in(table, layout.roles, of_rows, options)
    empty = ~reading.scans.index.to_series().isin(reading.values["scan"].unique())
    reading.leave_out(empty, f"the table holds no {kind.noun} of it")
    if not layout.names_are_people:
        settle_scans(reading, options)
    if reading.scans.empty:
        raise NotVolumesError(about, "it holds only templates", "Export the scans' own results.")
    separate_scanners(reading)
    separate_variants(reading)
    refuse_repeated_rows(reading, layout, where)
    return reading


def _units(
    layout: Layout, origin: Origin, options: ReadingOptions, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The mm3 per unit of each cell, and whether each column is said to be of volumes."""
    table, measures = layout.table, layout.measures.values()
    title = re.sub(r"(?i)\b(ml|cm3|cm³|cc)\b.*", r"\1", table.attrs.get("title", ""))
    default = unit_in(title) if origin.unit == MISSING else origin.unit
    # The option overrules a format, and our own header, which people fill with whatever they have.
    overruled = origin.unit != MISSING and (layout.is_ours or bool(layout.known.title))
    units = [default if each.unit == MISSING or overruled else each.unit for each in measures]
    if origin.unit != MISSING and origin.unit not in units:
        cause = f"it says {origin.unit}, but the headers of {origin.source} say {units[0]}"
        raise UserError("--units", cause, "Leave it out, or correct the headers.")
    options.matched.add(("units", origin.unit))
    factors = np.repeat([MM3_PER_UNIT.get(unit, 1.0) for unit in units], len(table))
    if "unit" in layout.roles:
        column = table[layout.roles["unit"]]
        by_row = column.map({text: MM3_PER_UNIT.get(unit_in(text)) for text in column.unique()})
        by_cell = np.tile(by_row.to_numpy(dtype=float), len(units))
        factors = np.where(np.isnan(by_cell), factors, by_cell)
    if (factors != 1).any():
        notes.append("Volumes in mL were converted to mm3.")
    stated = [
        unit != "mL" and (each.unit == "mm3" or (each.says_volume and each.structure != MISSING))
        for each, unit in zip(measures, units, strict=True)
    ]
    return factors, np.array(stated)


def _add_ratings(values: pd.DataFrame, layout: Layout, about: str, options: ReadingOptions) -> None:
    table, roles = layout.table, layout.roles
    if layout.known.verdicts and "qc" in roles:
        found = ratings(table, roles["qc"], layout.known, layout.measures.values(), about, options)
        values["qc"], values["qc_reason"] = found
        return
    by_visit = roles_by_visit(table, options).get("qc", {})
    headers = [by_visit.get(each.session_id, roles.get("qc")) for each in layout.measures.values()]
    rated = {name: read_role("qc", table[name], about, options) for name in set(headers) if name}
    passed = pd.Series("pass", index=table.index)
    values["qc"] = pd.concat([rated[name] if name else passed for name in headers]).array
    values["qc_reason"] = MISSING
    if "reason" in roles:
        reasons = read_role("reason", table[roles["reason"]], about, options)
        values["qc_reason"] = pd.concat([reasons] * len(headers)).array


def _carry_columns(
    values: pd.DataFrame, layout: Layout, about: str, options: ReadingOptions
) -> list[str]:
    """Copy the further columns of our own table, and those that the user named; return them."""
    table = layout.table
    ours = {find_column(table, name): name for name in _OUR_NUMBERS + _OUR_TEXTS if layout.is_ours}
    if options.measure is not Kind.VOLUME:
        ours = {header: name for header, name in ours.items() if name in _OUR_TEXTS}
    names = {header: header for header in named_columns(table.columns, options.keep_columns)}
    names |= {header: name for header, name in ours.items() if header}
    for header, name in names.items():
        if name in _TAKEN or name in values:
            continue
        codes, texts = pd.factorize(np.tile(table[header].to_numpy(), len(layout.measures)))
        if header not in ours or name not in _OUR_NUMBERS:
            values[name] = pd.Index([unguard_text(text) for text in texts], dtype="str")[codes]
            continue
        numbers = np.full(len(texts), np.nan)
        for place in np.flatnonzero(texts != MISSING):
            with suppress(ValueError):
                numbers[place] = float(texts[place].replace(",", "."))
            if not 0 <= numbers[place] < _LARGEST_COUNT:
                where = f"{about}, row {table.index[codes == place][0]}, column {header!r}"
                raise UserError(where, f"{texts[place]!r} is no size", "Write a number or n/a.")
        values[name] = numbers[codes]
    return list(names)


def _gaps(values: pd.DataFrame, cells: np.ndarray, scans: pd.DataFrame) -> pd.DataFrame:
    """The cells without a value, and why."""
    empty = values["volume_mm3"].isna()
    for name in values.loc[empty, "structure"].unique():
        if is_head_size(name):
            own = values["structure"] == name
            people = scans["participant_id"].iloc[values.loc[own & ~empty, "scan"]]
            if people.is_unique:  # it is given once for each person, and so not missed elsewhere
                empty &= ~(own & scans["participant_id"].isin(people).to_numpy()[values["scan"]])
    written = pd.Series(cells[empty.to_numpy()], values.index[empty], dtype="str")
    reasons = ("its cell holds " + written).mask(written == MISSING, "its cell is empty")
    return values.loc[empty, _CELL].assign(reason=reasons)
