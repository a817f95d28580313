"""Telling within-person templates from scans, and each result's stream."""

import re

import pandas as pd

from bids_scanrescan.existing.reading import Reading, ReadingOptions, filled
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.ids import as_id
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING

_TEMPLATE = re.compile(
    r"(?:^|[_.\-/])(?:template|templ|tmpl|long|long-[^\W_]+)$|^template[_.\-]|(?:^|/)(?:fsaverage|cvs_avg35|[lr]h\.EC_average|V1_average)[^/]*$",
    re.IGNORECASE,
)
_BASE = re.compile(r"(.+)[_.\-/]base(?:[_.\-][^/]*)?|base[_.\-/](.+)", re.IGNORECASE)


def settle_scans(reading: Reading, options: ReadingOptions, known_templates: int = 0) -> None:
    """Drop templates, and give each scan that is left its visit and stream."""
    if count := known_templates + (_drop_templates(reading, options) if len(reading.scans) else 0):
        reading.notes.append(f"Within-person templates were skipped ({count:,}).")
    scans = reading.scans
    unmarked = scans["session_id"] == MISSING
    returned = scans["participant_id"].isin(scans.loc[~unmarked, "participant_id"])
    if (unmarked & returned).any():
        if column := reading.roles.get("session"):
            cause = f"{column!r} is empty for {some(scans.loc[unmarked & returned, 'name'])}"
            raise UserError(reading.source, cause, "Give every scan its visit.")
        # Beside `sub-01_ses-2`, or where other bases are named so, `sub-01` is the base.
        are_bases = scans["name"].str.contains("ses-", regex=False).any()
        are_bases |= ("sub-" + scans["base"] == scans["participant_id"]).any()
        visit = MISSING if are_bases else _first_visit(reading, unmarked & returned, options)
        if visit != MISSING:
            scans["session_id"] = filled(scans["session_id"], visit)
        else:
            reason = "its name has no visit, unlike this person's scans: read as their template"
            reading.leave_out(unmarked & returned, reason)
    _assign_streams(reading)


def _first_visit(reading: Reading, unmarked: pd.Series, options: ReadingOptions) -> str:
    visits = set(reading.scans.loc[~unmarked, "session_id"].unique()) - {MISSING}
    names = some(reading.scans.loc[unmarked, "name"], 3)
    return as_id("ses-", options.visit_of_unmarked(reading.source, f"volumes of {names}", visits))


def _drop_templates(reading: Reading, options: ReadingOptions) -> int:
    scans = reading.scans
    names = scans["name"].str.replace("\\", "/").str.strip("/")
    cross = scans["base"] == MISSING
    templates = names.str.rpartition("/")[2].isin(scans.loc[~cross, "base"].unique())
    templates |= names.map(lambda name: bool(_TEMPLATE.search(name))).astype(bool)
    # `P01_base` is a template beside `P01_tp1`, but may be the baseline beside `P01_followup`.
    found = names.str.extract(_BASE)
    owners = found[0].fillna(found[1])
    called_base = cross & owners.notna() & ~templates & ~names.str.contains("ses-base")
    if called_base.any() and (visit := _first_visit(reading, called_base, options)) != MISSING:
        people = owners[called_base].str.rpartition("/")[2]
        scans.loc[called_base, "participant_id"] = [as_id("sub-", name) for name in people]
        scans.loc[called_base, "session_id"] = visit
    elif (scans.loc[~called_base, "session_id"] != MISSING).any():
        templates |= called_base
    reading.drop(templates & cross)
    return int((templates & cross).sum())


def _assign_streams(reading: Reading) -> None:
    scans = reading.scans
    from_base = scans["base"] != MISSING
    if not from_base.any():
        return
    scans["stream"] = filled(scans["stream"], "cross")
    long = scans[from_base]
    bases = long.groupby(["participant_id", "base"])
    runs = long.groupby("participant_id")["run"].transform("nunique")
    # Mulder's design: the person has several runs, and this template holds one from each visit.
    paired = (runs > 1) & (bases["run"].transform("nunique") == 1)
    paired &= bases["session_id"].transform("nunique") > 1
    paired &= paired.groupby(long["participant_id"]).transform("sum") > bases["run"].transform(
        "size"
    )
    scans.loc[long.index, "stream"] = paired.map({True: "pair", False: "long"})
    # Clinica keeps the old template when a visit is added.
    ranked = scans[from_base].assign(size=-bases["name"].transform("size"))
    same_scan = ranked.sort_values(["size", "base"]).groupby([*SCAN_IDS, "stream", "variant"])
    outdated = same_scan["base"].transform("first").reindex(ranked.index) != ranked["base"]
    reason = "the scan also has a result from a template of as many scans or more"
    reading.leave_out(outdated.reindex(scans.index, fill_value=False), reason)
