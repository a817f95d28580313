"""Naming the method of results that do not say it themselves."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from bids_scanrescan.existing.names.scan_names import without_filler
from bids_scanrescan.existing.names.visits import SEPARATORS
from bids_scanrescan.existing.reading import (
    NeedsOptionError,
    Reading,
    ReadingOptions,
    filled,
    split_streams,
)
from bids_scanrescan.existing.tables.headers import METHOD_WORDS
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.spellings import parse_side
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.tools import STREAMS, TOOLS

UNNAMED = "imported"


def name_methods(
    readings: Sequence[Reading], rests: list[str], options: ReadingOptions
) -> list[str]:
    """Inputs are parts of one method unless their versions differ or their measurements overlap."""
    alike: dict[tuple[str, str], list[tuple[Reading, str]]] = defaultdict(list)
    for reading, rest in zip(readings, rests, strict=True):
        scans, stated = reading.scans, options.of_input("methods", reading.input)
        if stated != MISSING:
            _rename(reading, stated, shared=sum(x.input == reading.input for x in readings) > 1)
        elif (scans["family"] == MISSING).any():
            said = METHOD_WORDS.search(rest) if reading.tool == MISSING else None
            name = _as_name(reading.rival_name or rest)
            alike[reading.tool, said[0].lower() if said else ""].append((reading, name))
    notes = []
    for (tool, word), members in alike.items():
        group, names = [reading for reading, _ in members], {name for _, name in members}
        rivals = _are_rivals(group)
        if rivals and not word:
            _refuse_if_visits(members, options)
        common = tool if tool != MISSING else names.pop() if len(names) == 1 else word
        for reading, name in members:
            family = (name or _joined(reading.label) if rivals else common) or UNNAMED
            reading.names_no_method = tool == MISSING and not word and reading.lacks("family")
            reading.scans["family"] = filled(reading.scans["family"], family)
        if len(group) > 1 and not rivals:
            parts = some(reading.label for reading in group)
            notes.append(
                f"{parts} were read as one method. If they are not, name each with --methods."
            )
    for reading in readings:
        scans = reading.scans = split_streams(reading.scans)
        named = options.of_input("methods", reading.input) != MISSING
        if reading.tool in TOOLS and TOOLS[reading.tool].streams and not named:
            scans["stream"] = filled(scans["stream"], "cross")
        scans["method"] = scans["family"] + ("-" + scans["stream"]).replace(f"-{MISSING}", "")
    return notes


def _rename(reading: Reading, name: str, shared: bool) -> None:
    """The name stands before the input's own methods, if it has several."""
    scans = reading.scans
    own = filled(scans["family"], reading.tool)
    several = own.nunique() > 1 or (shared and reading.is_of_folder)
    scans["family"] = (name + "-" + own).str.removesuffix(f"-{MISSING}") if several else name
    if name.rpartition("-")[2] in STREAMS and scans["stream"].nunique() > 1:
        cause = f"{name!r} names one stream, but {reading.source} holds several"
        raise UserError("--methods", cause, f"Give {name.rpartition('-')[0]!r}.")


def _as_name(text: str) -> str:
    text = text.strip(SEPARATORS)
    return _joined(text if METHOD_WORDS.fullmatch(text) else without_filler(text))


def _joined(text: str) -> str:
    parts = re.split(r"[\s_]+", text)
    return "-".join(part for part in parts if part and not parse_side(part))


def _are_rivals(readings: Sequence[Reading]) -> bool:
    if len(readings) < 2:
        return False
    versions = defaultdict(set)
    for reading in readings:
        if known := frozenset(reading.scans["tool_version"].unique()) - {MISSING}:
            for visit in reading.scans["session_id"].unique():
                versions[visit].add(known)
    if any(a.isdisjoint(b) for each in versions.values() for a, b in combinations(each, 2)):
        return True
    keys = [*SCAN_IDS, "stream"]
    scans = pd.concat(
        reading.scans[keys].replace({"stream": {"cross": MISSING}}).drop_duplicates().assign(of=n)
        for n, reading in enumerate(readings)
    )
    shared = scans[scans.duplicated(keys, keep=False)].groupby(keys)["of"].agg(tuple)
    measured = [
        set(each.values[["structure", "hemisphere"]].drop_duplicates().itertuples(index=False))
        for each in readings
    ]
    # Tables of the aseg and of the cortex have a few totals in common.
    return any(
        2 * len(measured[a] & measured[b]) > min(len(measured[a]), len(measured[b]))
        for owners in set(shared)
        for a, b in combinations(owners, 2)
    )


def _refuse_if_visits(members: Sequence[tuple[Reading, str]], options: ReadingOptions) -> None:
    """Inputs with the same people and no visits could be visits as well as methods."""
    readings, names = [each for each, _ in members], [name or UNNAMED for _, name in members]
    if not all(each.lacks("session_id") and each.lacks("run") for each in readings):
        return
    if len({frozenset(each.scans["tool_version"]) for each in readings}) > 1:
        return
    about = some(reading.source for reading in readings)
    cause = "these hold the same people, and nothing says whether they are visits or methods"
    if [reading.input for reading in readings] != list(range(len(readings))):
        remedy = "Name them visit1 and visit2, or give each as an input with --visits or --methods."
        raise UserError(about, cause, remedy)
    numbers = [str(number + 1) for number in range(len(readings))]
    raise NeedsOptionError(
        about,
        cause,
        ("If they are visits, earliest first", ["--visits", *numbers]),
        ("If they are methods", ["--methods", *(names if len(set(names)) > 1 else numbers)]),
    )
