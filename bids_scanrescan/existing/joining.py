"""Joining the readings of all inputs into the one volumes table of the group level."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_scanrescan.derivatives.group_inputs import GroupInputs
from bids_scanrescan.derivatives.ledger import ledger
from bids_scanrescan.derivatives.timing import ELAPSED, with_times
from bids_scanrescan.existing.duplicates import measurement_codes
from bids_scanrescan.existing.facts import Facts
from bids_scanrescan.existing.failure_lists import mark_failures
from bids_scanrescan.existing.inputs import read_inputs
from bids_scanrescan.existing.left_out import absent_scans, left_out_of
from bids_scanrescan.existing.names.anatomy import grey_matter_of, identify
from bids_scanrescan.existing.names.matching import label_readings
from bids_scanrescan.existing.reading import FACTS, Reading, ReadingOptions
from bids_scanrescan.existing.times import complete_times
from bids_scanrescan.existing.unmatched_options import refuse_unmatched
from bids_scanrescan.io.spreadsheets.personal_columns import shareable, with_family_codes
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.spellings import key
from bids_scanrescan.study.structures import BY_NAME, MISSING
from bids_scanrescan.study.visit_words import order_labels

SUBCORTICAL = "subcortical"
_DECIMAL_COMMA = r"^(-?\d+),(\d{1,2}|\d{4,})$"  # three digits could be thousands
_LEADING = [*SCAN_IDS, "method", "structure", "hemisphere", "volume_mm3", "qc", "qc_reason"]


@dataclass(frozen=True)
class Study:
    inputs: GroupInputs
    readings: Sequence[Reading]
    notes: Sequence[str]  # those of `inputs.notes` that belong to no one reading
    analysed: pd.DataFrame  # the scans that have a usable volume, with their `reading`


def read_study(paths: Sequence[Path], options: ReadingOptions) -> Study:
    options = replace(options, matched=set())
    readings = read_inputs(paths, options)
    notes = label_readings(readings, options)
    scans, values = _stacked(readings)
    names = _chosen(values, options.structures)
    chosen = values[values["structure"].isin(names)].reset_index(drop=True) if names else values
    kind = options.measure
    values = _without_repeats(scans, chosen, readings)
    if twice := len(chosen) - len(values):
        notes.append(f"{twice:,} {kind.plural} are in the inputs twice, and were read once.")
    facts = Facts(scans, options)
    facts.gather(paths, readings)
    notes += facts.notes + complete_times(scans, options)
    for path in options.qc_failures:
        notes += mark_failures(path, scans, values, options)
    refuse_unmatched(options, [*(x for each in readings for x in each.headers), *facts.headers])
    usable = values["scan"][values["volume_mm3"].notna() & (values["qc"] != "invalid")]
    analysed = scans.iloc[usable.unique()]
    absent, missed = absent_scans(scans, readings)
    notes += missed
    methods = _methods(scans, readings)
    owners = defaultdict(list)
    for reading in readings:
        for note in reading.all_notes:
            owners[note].append(reading.label)
    own = [f"{some(labels, 3)}: {note}" for note, labels in owners.items()]
    ours = [reading for reading in readings if reading.ours]
    volumes = _volumes(scans, values)
    lost = (left_out_of(reading, volumes, names) for reading in readings)
    left_out = ledger(_of_ours(ours, "left_out"), *lost, absent)
    inputs = GroupInputs(
        volumes,
        overlaps=_of_ours(ours, "overlaps"),
        scans=_of_ours(ours, "scans"),
        participants=_people(
            scans, [*facts.people, *(x.people for x in _in_order(readings))], options
        ),
        left_out=left_out,
        methods=methods if (methods["tool"] != MISSING).any() else None,
        sensitivity=_of_ours(ours, "sensitivity"),
        notes=(*own, *notes),
        names_no_method=len(methods) == 1 and all(x.names_no_method for x in readings),
    )
    timed = with_times(inputs, use_ages=not options.interval_is_stated)
    return Study(timed, readings, [*notes, *timed.notes[len(inputs.notes) :]], analysed)


def _stacked(readings: Sequence[Reading]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All scans and all values, with `scan` counting through the former."""
    scans, values, start = [], [], 0
    for number, reading in enumerate(readings):
        own = reading.values
        own = own.assign(scan=start + reading.scans.index.get_indexer(pd.Index(own["scan"])))
        values.append(own if reading.is_tidy else own.sort_values("scan", kind="stable"))
        scans.append(reading.scans.assign(reading=number, tool=reading.tool))
        start += len(reading.scans)
    return pd.concat(scans, ignore_index=True), pd.concat(values, ignore_index=True)


def _chosen(values: pd.DataFrame, wanted: Sequence[str]) -> set[str]:
    """The structures that --structures names; none without that option."""
    if not wanted:
        return set()
    held = {key(name): name for name in values["structure"].unique()}
    names = {*BY_NAME, *map(grey_matter_of, BY_NAME)} if SUBCORTICAL in wanted else set()
    for text in (text for text in wanted if text != SUBCORTICAL):
        spellings = (key(text), key(identify(text)[0]), key(grey_matter_of(identify(text)[0])))
        if not (found := {held[each] for each in spellings if each in held}):
            remedy = f"Give some of: {SUBCORTICAL}, {some(held.values(), 30)}."
            raise UserError("--structures", f"no input has {text!r}", remedy)
        names |= found
    if names.isdisjoint(held.values()):
        raise UserError("--structures", "no input has a subcortical structure", "Leave it out.")
    return names


def _without_repeats(
    scans: pd.DataFrame, values: pd.DataFrame, readings: Sequence[Reading]
) -> pd.DataFrame:
    """One figure may stand in two inputs, as the eTIV does. Two figures for one thing may not."""
    if len(readings) == 1 and not scans.duplicated([*SCAN_IDS, "method"]).any():
        return values
    codes = measurement_codes(scans.assign(family=scans["method"], stream=MISSING), values)
    _, starts, owners = np.unique(codes, return_index=True, return_inverse=True)
    first = starts[owners]
    again = first != np.arange(len(values))
    volumes = values["volume_mm3"].to_numpy()
    differs = again & ~np.isclose(volumes, volumes[first], rtol=1e-5, equal_nan=True)
    tidy = np.array([each.is_tidy for each in readings])[scans["reading"]][values["scan"]]
    for cell in np.flatnonzero(differs | (again & tidy))[:1]:
        a, b = (scans.loc[values["scan"].iloc[each]] for each in (first[cell], cell))
        named = [*b[[*SCAN_IDS, "method"]], *values.iloc[cell][["structure", "hemisphere"]]]
        cause = (
            f"{b['name']} is a duplicate of {a['name']} in {readings[a['reading']].source}: "
            f"both give {' '.join(x for x in named if x != MISSING)}"
        )
        remedy = "Remove one, or tell the inputs apart with --methods or --visits."
        raise UserError(readings[b["reading"]].source, cause, remedy)
    return values.iloc[np.flatnonzero(~again)].reset_index(drop=True)


def _methods(scans: pd.DataFrame, readings: Sequence[Reading]) -> pd.DataFrame:
    rows = [
        (method, own["tool"].iloc[0], ", ".join(sorted(set(own["tool_version"]) - {MISSING})))
        for method, own in scans.groupby("method")
    ]
    found = pd.DataFrame(rows, columns=["method", "tool", "version"]).replace("", MISSING)
    stored = _of_ours([each for each in readings if each.ours], "methods")
    methods = pd.concat([stored, found.assign(options=MISSING)], ignore_index=True)
    return methods.drop_duplicates("method").sort_values("method", ignore_index=True)


def _of_ours(readings: Sequence[Reading], name: str) -> pd.DataFrame | None:
    """A table of our own derivatives, under the ids and methods that its scans have now."""
    tables = []
    for reading in readings:
        if reading.ours is None or (table := getattr(reading.ours, name)) is None:
            continue
        before = reading.ours.volumes.drop_duplicates([*SCAN_IDS, "method"])
        for column in (*SCAN_IDS, "method"):
            new = dict(zip(before[column], reading.scans[column], strict=True))
            headers = table.columns.intersection([column, f"{column}_a", f"{column}_b"])
            table = table.assign(**{x: table[x].map(new).fillna(table[x]) for x in headers})
        tables.append(table)
    return pd.concat(tables, ignore_index=True) if tables else None


def _in_order(readings: Sequence[Reading]) -> list[Reading]:
    """By their first visits, for inputs that each hold one."""
    visits = order_labels(x for each in readings for x in each.scans["session_id"].unique())
    ranks = {visit: rank for rank, visit in enumerate(visits)}
    return sorted(readings, key=lambda x: min(x.scans["session_id"].map(ranks), default=0))


def _people(
    scans: pd.DataFrame, tables: Sequence[pd.DataFrame | None], options: ReadingOptions
) -> pd.DataFrame | None:
    given = [shareable(table, options.personal_columns) for table in tables if table is not None]
    given = [table.mask(table == MISSING) for table in given if len(table.columns) > 1]
    if not given:
        return None
    people = scans.drop_duplicates("participant_id")[["participant_id", "group"]]
    known = pd.concat(given).groupby("participant_id").first()
    known = known.drop(columns="group", errors="ignore")
    known = known.replace(_DECIMAL_COMMA, r"\1.\2", regex=True)
    people = people.join(known, on="participant_id").fillna(MISSING)
    return with_family_codes(people.reset_index(drop=True))


def _volumes(scans: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    places = values["scan"].to_numpy()
    volumes = values.drop(columns="scan")
    for name in (*SCAN_IDS, "method", *FACTS, "tool", "tool_version", "source"):
        if name in _LEADING or (scans[name] != MISSING).any():
            own = (
                scans[name].replace(MISSING, None).astype(float) if name == ELAPSED else scans[name]
            )
            column = pd.Series(own.array.take(places), copy=False)
            volumes[name] = volumes[name].fillna(column) if name in volumes else column
    if "voxel_count" in volumes:
        volumes["voxel_count"] = volumes["voxel_count"].round().astype("Int64")
    empty = [x for x in ("voxel_count", "voxel_volume_mm3") if x in volumes]
    volumes = volumes.drop(columns=[name for name in empty if volumes[name].isna().all()])
    if len(set(scans["reading"])) > 1:
        texts = volumes.columns[volumes.dtypes == "str"]
        volumes[texts] = volumes[texts].fillna(MISSING)
    leading = [*_LEADING, *(name for name in FACTS if name in volumes)]
    return volumes[[*leading, *volumes.columns.drop(leading)]]
