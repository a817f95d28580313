"""Gathering the participants' finished results for the group level."""

import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from natsort import natsorted

from bids_scanrescan.dataset.content import is_out_of_reach
from bids_scanrescan.dataset.discovery import candidate, check_filters, filtered_out, unseen_scans
from bids_scanrescan.dataset.metadata import Metadata, read_participants
from bids_scanrescan.dataset.variants import mixed_kinds
from bids_scanrescan.derivatives import staleness
from bids_scanrescan.derivatives.group_inputs import GroupInputs
from bids_scanrescan.derivatives.ledger import upgraded
from bids_scanrescan.derivatives.output_folder import is_ours, linked_dataset
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.derivatives.sharing import renamed
from bids_scanrescan.derivatives.timing import AGE, ELAPSED
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.settings import Selection
from bids_scanrescan.study.options.simulated_design import SIMULATED
from bids_scanrescan.study.participant_record import LeftOut, ParticipantRecord
from bids_scanrescan.study.records import UNKNOWN_VERSION
from bids_scanrescan.study.scans import SCAN_IDS, Scan
from bids_scanrescan.study.structures import MISSING

_MEASURES = ("volume_mm3", "voxel_count", "voxel_volume_mm3", "surface_mm2")
_EVERYONE = Selection()


@dataclass
class _Stored:
    """The text of each table, by its header line, so that thousands parse in one call."""

    records: list[ParticipantRecord] = field(default_factory=list)
    rows: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    left_out: list[LeftOut] = field(default_factory=list)

    def add(self, derivatives: Derivatives, person: str) -> None:
        record = derivatives.load_participant(person)
        texts = {name: _text(derivatives.table(person, name)) for name in derivatives.TABLES}
        # Read twice, because a job may have started on this participant in between.
        if record and not (record.complete and record == derivatives.load_participant(person)):
            reason = "its job is still running or was stopped; wait, or run it again"
            self.left_out.append(LeftOut(person, MISSING, reason))
        elif not texts["volumes"]:
            self.left_out.append(LeftOut(person, MISSING, "no results; run the participant level"))
        else:
            self.records += [record] if record else []
            self.left_out += record.left_out if record else ()
            for name, text in texts.items():
                header, _, body = text.partition("\n")
                if body.strip():
                    self.rows[name, header].append(body.rstrip("\n"))

    def table(self, name: str) -> pd.DataFrame | None:
        frames = [
            read_table(io.StringIO("\n".join((header, *bodies))))
            for (table, header), bodies in self.rows.items()
            if table == name
        ]
        return pd.concat(frames, ignore_index=True) if frames else None


def _text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return ""
    widths = {line.count("\t") for line in text.split("\n") if line.strip()}
    if len(widths) != 1 or "participant_id" not in text.partition("\n")[0].split("\t"):
        remedy = "Delete it and run that participant again; edited tables go to `scanrescan stats`."
        raise UserError(path, "this is not the table that the participant level wrote", remedy)
    return text


def read_derivatives(
    root: Path, dataset: Path | None = None, selection: Selection = _EVERYONE
) -> GroupInputs:
    """Without `dataset`, the one that the results came from is consulted if it is still there."""
    derivatives, stored = Derivatives(root), _Stored()
    for person in _people(derivatives, dataset, selection):
        stored.add(derivatives, person)
    volumes = stored.table("volumes")
    if volumes is None:
        why = f" ({stored.left_out[0]})" if stored.left_out else ""
        cause = f"no participant has finished results here{why}"
        raise UserError(root, cause, "Run the participant level into this folder first.")
    records, version_notes = staleness.with_assumed_versions(stored.records)
    digests = {scan.source: scan.content.sha256 for record in records for scan in record.scans}
    check_filters(selection)
    filtered = {
        source: reason
        for source in (digests if selection.filters else ())
        if (reason := filtered_out(candidate(source), selection))
    }
    dataset = _source_of(records, root, dataset)
    inputs = GroupInputs(
        volumes.assign(source_sha256=volumes["source"].map(digests).astype("str").fillna(MISSING)),
        overlaps=stored.table("overlap"),
        scans=stored.table("quality"),
        methods=_methods(records),
        notes=(*mixed_kinds(digests.keys() - filtered.keys()), *version_notes),
        dataset=dataset,
    )
    if derivatives.sensitivity.is_file():
        inputs = _with_sensitivity(inputs, read_table(derivatives.sensitivity), records)
    objections = list(staleness.outdated_by_recipe(records))
    if dataset:
        for record in records:
            added = unseen_scans(dataset, record, selection)
            reason = f"added since its participant ran; {staleness.RUN_AGAIN}"
            stored.left_out += [LeftOut(record.participant_id, s.source, reason) for s in added]
            objections += staleness.outdated_by_dataset(record, dataset, added)
        inputs = _with_current_metadata(inputs, records, dataset)
    copies = staleness.filed_under_two_people(records)
    reasons = {
        (result.method.id, result.source): copies[result.source]
        for record in records
        for result in record.results
        if result.source in copies
    }
    reasons |= {(result.method.id, result.source): reason for result, reason in objections}
    reasons = {key: reason for key, reason in reasons.items() if key[1] not in filtered}
    stored.left_out += [LeftOut(name.split("/")[0], name, why) for name, why in filtered.items()]
    left_out = pd.DataFrame(map(vars, stored.left_out), columns=list(LeftOut.__annotations__))
    inputs = _invalidated(_without(inputs, filtered), reasons, copies)
    return replace(inputs, left_out=upgraded(left_out))


def _people(derivatives: Derivatives, dataset: Path | None, selection: Selection) -> list[str]:
    known = {*derivatives.participants(), *(Derivatives(dataset).participants() if dataset else ())}
    wanted = {f"sub-{label}" for label in selection.participants}
    if unknown := natsorted(wanted - known):
        cause = f"no participant {', '.join(unknown)}"
        raise UserError(derivatives.root, cause, "Check --participant-label.")
    return natsorted(wanted or known)


def _source_of(records: Sequence[ParticipantRecord], root: Path, given: Path | None) -> Path | None:
    dataset = given or linked_dataset(root)
    people = [record.participant_id for record in records]
    if dataset and people and not any((dataset / person).is_dir() for person in people):
        if given:
            cause = f"it holds none of the participants of {root}"
            raise UserError(given, cause, f"Give their dataset, or use `scanrescan stats {root}`.")
        return None
    return dataset


def _methods(records: Sequence[ParticipantRecord]) -> pd.DataFrame | None:
    rows = [
        (method, recipe.tool, recipe.version, staleness.options_text(recipe) or MISSING)
        for method, recipe in sorted(staleness.latest_recipes(records).items())
    ]
    return pd.DataFrame(rows, columns=["method", "tool", "version", "options"]) if rows else None


def _with_sensitivity(
    inputs: GroupInputs, table: pd.DataFrame, records: Sequence[ParticipantRecord]
) -> GroupInputs:
    """What another version of a tool could detect says nothing of this one."""
    latest = staleness.latest_recipes(records).items()
    versions = {name: each.version for name, each in latest if each.version != UNKNOWN_VERSION}
    old = table["method"].isin(versions) & (table["tool_version"] != table["method"].map(versions))
    notes = [
        f"The sensitivity of {method} was measured with another version and is not used; "
        "run `scanrescan sensitivity` again."
        for method in table.loc[old, "method"].unique()
    ]
    current = None if old.all() else table[~old].reset_index(drop=True)
    return replace(inputs, sensitivity=current, notes=(*inputs.notes, *notes))


def _with_current_metadata(
    inputs: GroupInputs, records: Sequence[ParticipantRecord], dataset: Path
) -> GroupInputs:
    """Groups, dates and scanners may have been filled in since the participants ran."""
    metadata, participants = Metadata(dataset), read_participants(dataset)
    scans: list[Scan] = []
    absent: list[Scan] = []
    for record in records:
        filed = [scan.scan(dataset) for scan in record.scans]
        reached = [scan for scan in filed if not is_out_of_reach(scan.path)]
        absent += [scan for scan in filed if scan not in reached]
        scans += metadata.describe(reached)
    notes = list(dict.fromkeys(metadata.notes))
    if absent:
        stems = some(scan.stem for scan in absent)
        notes.append(f"The stored results of scans that are out of reach are analysed: {stems}.")

    def refreshed(table: pd.DataFrame) -> pd.DataFrame:
        table = renamed(table, metadata.former_names)
        for name in ("acq_time", "scanner") if scans else ():
            current = table["source"].map({s.source: getattr(s, name) or MISSING for s in scans})
            table[name] = current.fillna(table[name])
        return table

    volumes = refreshed(inputs.volumes)
    if ages := {scan.source: str(scan.age) for scan in scans if scan.age is not None}:
        volumes[AGE] = volumes["source"].map(ages).fillna(MISSING)
    if days := {x.source: x.days_from_baseline for x in scans if x.days_from_baseline is not None}:
        volumes[ELAPSED] = volumes["source"].map(days)
    simulated = [SIMULATED] if is_ours(dataset, "scanrescan simulate") else []
    if participants is not None and "group" in participants:
        groups = participants.set_index("participant_id")["group"]
        volumes["group"] = volumes["participant_id"].map(groups).fillna(MISSING)
    return replace(
        inputs,
        volumes=volumes,
        scans=None if inputs.scans is None else refreshed(inputs.scans),
        participants=participants,
        notes=(*simulated, *inputs.notes, *notes),
    )


def _without(inputs: GroupInputs, filtered: Mapping[str, str]) -> GroupInputs:
    if not filtered:
        return inputs
    volumes, scans, overlaps = inputs.volumes, inputs.scans, inputs.overlaps
    gone = volumes["source"].isin(filtered)
    if gone.all():
        source, reason = next(iter(filtered.items()))
        remedy = "Run the participant level with the same selection, or leave it out here."
        raise UserError(source, f"{reason}, and so is every other scan with results", remedy)
    if scans is not None:
        scans = scans[~scans["source"].isin(filtered)].reset_index(drop=True)
    if overlaps is not None:
        overlaps = _overlaps_without(overlaps, volumes[gone])
    volumes = volumes[~gone].reset_index(drop=True)
    return replace(inputs, volumes=volumes, scans=scans, overlaps=overlaps)


def _overlaps_without(overlaps: pd.DataFrame, volumes: pd.DataFrame) -> pd.DataFrame:
    gone = pd.MultiIndex.from_frame(volumes[[*SCAN_IDS, "method"]])
    for side in "ab":
        columns = ["participant_id", *(f"{n}_{side}" for n in ("session_id", "run", "method"))]
        overlaps = overlaps[~pd.MultiIndex.from_frame(overlaps[columns]).isin(gone)]
    return overlaps


def _invalidated(
    inputs: GroupInputs, reasons: Mapping[tuple[str, str], str], copies: Mapping[str, str]
) -> GroupInputs:
    """Blank the results named by method and source, and drop their overlaps."""
    if not reasons:
        return inputs
    volumes, scans, overlaps = inputs.volumes.copy(), inputs.scans, inputs.overlaps
    keys = zip(volumes["method"], volumes["source"], strict=True)
    reason = pd.Series([reasons.get(key) for key in keys], dtype="str")
    bad = reason.notna()
    volumes["qc"], volumes["qc_reason"] = (
        volumes["qc"].mask(bad, "invalid"),
        reason.fillna(volumes["qc_reason"]),
    )
    for name in _MEASURES:
        volumes[name] = volumes[name].mask(bad)
    if scans is not None:
        reason = scans["source"].map(copies)
        qc = scans["qc"].mask(reason.notna(), "invalid")
        scans = scans.assign(qc=qc, qc_reason=scans["qc_reason"].mask(reason.notna(), reason))
    if overlaps is not None:
        overlaps = _overlaps_without(overlaps, volumes[bad])
    (method, source), first = next(iter(reasons.items()))
    notes = [f"{len(reasons)} results are marked invalid, such as {method} of {source}: {first}."]
    return replace(
        inputs, volumes=volumes, scans=scans, overlaps=overlaps, notes=(*inputs.notes, *notes)
    )
