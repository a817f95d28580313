"""Two results for one scan: telling them apart, or refusing. They are never averaged."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_scanrescan.existing.names.patterns import propose_pattern
from bids_scanrescan.existing.reading import NeedsOptionError, Reading, filled
from bids_scanrescan.existing.tables.layout import Layout
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.ids import unprefixed
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING

RESULT_IDS = [*SCAN_IDS, "family", "stream"]
_MOST_VARIANTS = 12
_PLACES = ("site", "scanner", "protocol")
_MAY_TELL_APART = ("age", "version", *_PLACES)


def measurement_codes(scans: pd.DataFrame, values: pd.DataFrame) -> NDArray[np.intp]:
    """A number for each row of `values` that is shared by the same scan, method and structure."""
    codes = scans.groupby(RESULT_IDS, sort=False).ngroup().loc[values["scan"]].to_numpy()
    for column in ("structure", "hemisphere"):
        own, distinct = pd.factorize(values[column].to_numpy())
        codes = codes * len(distinct) + own
    return np.asarray(codes, dtype=np.intp)


def separate_scanners(reading: Reading) -> None:
    """Where only site, scanner or protocol tells a person's scans apart, it begins their visits."""
    scans = reading.scans
    if all(map(reading.lacks, _PLACES)) or not scans.duplicated(RESULT_IDS).any():
        return
    parts = scans[[x for x in _PLACES if x != "protocol" or scans[x].nunique() > 1]].to_numpy()
    names = (" ".join(x for x in dict.fromkeys(own) if x != MISSING) or MISSING for own in parts)
    places = pd.Series(names, scans.index, dtype="str")
    placed = scans[RESULT_IDS].assign(place=places)[places != MISSING]
    if placed.drop_duplicates().duplicated(RESULT_IDS).any():
        visits = ("-" + scans["session_id"].map(unprefixed)).replace(f"-{MISSING}", "")
        scans["session_id"] = ("ses-" + places + visits).where(
            places != MISSING, scans["session_id"]
        )
        reading.notes.append(
            "Scans with different scanners or protocols were read as different visits."
        )


def separate_variants(reading: Reading) -> None:
    """Two reconstructions or two runs of a tool on one scan are two methods, never a rescan."""
    scans = reading.scans
    if scans["variant"].nunique() < 2:
        return
    distinct = scans.drop_duplicates([*RESULT_IDS, "variant"])
    rivals = distinct[distinct.duplicated(RESULT_IDS, keep=False)]
    telling: set[str] = set()
    for variants in set(rivals.groupby(RESULT_IDS)["variant"].agg(frozenset)):
        parts = [set(variant.split()) - {MISSING} for variant in variants]
        telling |= set.union(*parts) - set.intersection(*parts)
    if len(telling) > _MOST_VARIANTS:
        cause = f"names such as {some(rivals['name'], 4)} are read as the same person and visit"
        if pattern := propose_pattern(list(scans["name"].unique())):
            raise NeedsOptionError(reading.source, cause, ("To split them", ["--pattern", pattern]))
        raise UserError(reading.source, cause, "Say how they split with --pattern.")
    if telling:
        marks = scans["variant"].map(lambda text: "-".join(x for x in text.split() if x in telling))
        family = filled(scans["family"], reading.tool).replace(MISSING, "")
        family = family.mask(marks.str.startswith(reading.tool), "")  # as `freesurfer7` does
        scans["family"] = (family + "-" + marks).str.strip("-").replace("", MISSING)
        note = f"Results of one scan that differ in {some(sorted(telling))} are separate methods."
        reading.notes.append(note)
    elif (changing := scans.groupby("participant_id")["variant"].transform("nunique") > 1).any():
        names = some(scans.loc[changing, "name"], 4)
        note = f"Read as one method, although the names differ in more than the visit: {names}."
        reading.notes.append(note)


def refuse_repeated_scans(reading: Reading) -> None:
    scans = reading.scans
    twice = scans[scans.duplicated(RESULT_IDS, keep=False)].sort_values(RESULT_IDS)
    if len(twice):
        ids = " ".join(x for x in twice.iloc[0][SCAN_IDS] if x != MISSING)
        cause = f"{' and '.join(twice['name'].iloc[:2])} are both read as {ids}"
        remedy = "Give the folder of one of them, or say how the names split with --pattern."
        raise UserError(reading.source, cause, remedy)


def refuse_repeated_rows(reading: Reading, layout: Layout, where: Callable[[int], str]) -> None:
    values, rows = reading.values, len(layout.table)
    codes = pd.Series(measurement_codes(reading.scans, values), index=values.index)
    if codes.is_unique:
        return
    # One row may give a structure under two names, as Thalamus and Thalamus-Proper.
    cells = pd.DataFrame({"code": codes, "row": values.index % rows, "is": values["volume_mm3"]})
    reading.values = values = values[~cells.duplicated()]
    codes = codes[values.index]
    if codes.is_unique:
        return
    second = int(codes.index[codes.duplicated()][0])
    first = int(codes.index[codes == codes[second]][0])
    value = values.loc[second]
    scan = reading.scans.loc[value["scan"]]
    named = [*scan[[*SCAN_IDS, "family"]], value["structure"], value["hemisphere"]]
    other = where(first).removeprefix(f"{reading.source}, ")
    cause = f"duplicate of {other}: both are {' '.join(str(x) for x in named if x != MISSING)}"
    distinct = cells[["code", "row"]].drop_duplicates()
    if first % rows != second % rows and (header := _telling_column(layout, distinct)):
        if "version" in header.lower():
            choice = (f"If {header!r} tells methods apart", ["--columns", f"method={header}"])
            raise NeedsOptionError(where(second), cause, choice)
        if "session" not in layout.roles:
            choice = (f"If {header!r} is the visit", ["--columns", f"session={header}"])
            raise NeedsOptionError(where(second), cause, choice)
    remedy = "Remove one, or tell them apart in a column session_id, run, method or hemisphere."
    raise UserError(where(second), cause, remedy)


def _telling_column(layout: Layout, cells: pd.DataFrame) -> str | None:
    """The unused column, of the fewest values, that would tell the repeated rows apart."""
    table = layout.table
    used = {
        *layout.measures,
        *(h for role, h in layout.roles.items() if role not in _MAY_TELL_APART),
    }
    counts = {
        header: table[header].nunique() for header in table.columns[:50] if header not in used
    }
    for header in sorted(counts, key=lambda header: counts[header]):
        marked = cells.assign(row=table[header].to_numpy()[cells["row"]])
        if not marked.duplicated().any():
            return str(header)
    return None
