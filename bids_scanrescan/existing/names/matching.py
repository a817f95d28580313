"""Giving every reading its visits, and making the readings' labels agree."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import combinations

import pandas as pd

from bids_scanrescan.existing.duplicates import RESULT_IDS
from bids_scanrescan.existing.names.method_names import name_methods
from bids_scanrescan.existing.names.patterns import match_pattern, propose_pattern
from bids_scanrescan.existing.names.scan_names import split_base, with_prefixes
from bids_scanrescan.existing.names.visits import Cut, cut_visits
from bids_scanrescan.existing.reading import (
    NONE,
    NeedsOptionError,
    Reading,
    ReadingOptions,
    filled,
    recode,
)
from bids_scanrescan.existing.tables.headers import without_unit
from bids_scanrescan.existing.times import dated_visits
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.ids import as_id, bare, unpadded, unprefixed
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.spellings import is_head_size, words
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import order_labels, visit_number


def label_readings(readings: Sequence[Reading], options: ReadingOptions) -> list[str]:
    """Settle each scan's ids and its `method`; return notes that concern several readings."""
    rests = _name_visits(readings, options)
    _refuse_unsplit(readings, options)
    for reading in readings:
        _read_dated_visits(reading, options)
    notes = _align(readings, options)
    _place_head_sizes(readings)
    notes += name_methods(readings, rests, options)
    if not options.rename_visits and (len(readings) > 1 or not readings[0].is_tidy):
        _refuse_strange_visits(readings)
    return notes


def _name_visits(readings: Sequence[Reading], options: ReadingOptions) -> list[str]:
    """Take visits from the names of the inputs, and return what is left of each name."""
    cuts = cut_visits(reading.label for reading in readings)
    open_ = [reading for reading in readings if reading.lacks("session_id")]
    if _are_contrasts(open_, cuts, options):
        cuts = {label: Cut(label) for label in cuts}
    marked = {cuts[reading.label].session for reading in open_} - {MISSING}
    rests = []
    for reading in readings:
        cut, scans = cuts[reading.label], reading.scans
        visit = options.of_input("visits", reading.input)
        rest = cut.rest if visit == MISSING else cut.rest.replace(visit, "")
        if not reading.lacks("session_id"):
            if visit != MISSING:
                cause = f"it has visits of its own ({some(scans['session_id'])})"
                raise UserError(reading.source, cause, "Give --visits `auto` for this input.")
            rests.append(reading.label if cut.session == MISSING else rest or reading.label)
            continue
        if visit == MISSING and len(readings) > 1:
            if (visit := cut.session) == MISSING:
                visit = options.visit_of_unmarked(reading.source, "this input", marked)
            else:
                reading.notes.append(f"Its name gives the visit, {visit}.")
            scans["run"] = filled(scans["run"], cut.run)
        scans["session_id"] = as_id("ses-", visit)
        rests.append(rest)
    return rests


def _are_contrasts(readings: list[Reading], cuts: dict[str, Cut], options: ReadingOptions) -> bool:
    """In the names of inputs, t1 and t2 may be two visits or two kinds of image."""
    unstated = [each for each in readings if options.of_input("visits", each.input) == MISSING]
    marks = [cuts[each.label].session for each in unstated]
    if set(marks) != {"t1", "t2"} or "t2" in map(bare, options.rename_visits):
        return False
    methods = [options.of_input("methods", each.input) for each in unstated]
    if MISSING not in methods:
        return len(set(zip(methods, marks, strict=True))) == len(set(methods))
    choices = [("If they are visits", ["--rename-visits", "t1=1", "t2=2"])]
    if [each.input for each in unstated] == list(range(len(unstated))):
        names = ["-".join(words(each.label)) for each in unstated]
        choices.append(("If they are methods, such as two contrasts", ["--methods", *names]))
    cause = "t1 and t2 in their names could be two visits or two kinds of image"
    raise NeedsOptionError(some(each.source for each in unstated), cause, *choices)


def _read_dated_visits(reading: Reading, options: ReadingOptions) -> None:
    scans = reading.scans
    dates, labels = dated_visits(scans["session_id"].unique(), reading.source, options)
    if dates and options.columns.get("date") != NONE and reading.lacks("acq_time"):
        scans["acq_time"] = recode(scans["session_id"], dates)
        reading.notes.append("The visits' labels were read as the dates of the scans.")
    scans["session_id"] = recode(scans["session_id"], labels)


def _refuse_unsplit(readings: Sequence[Reading], options: ReadingOptions) -> None:
    if pattern := options.pattern:
        fitted = False
        for reading in readings:
            plain = [split_base(name)[0] for name in reading.scans["name"].unique()]
            unfit = [name for name in plain if not match_pattern(pattern, name, "participant")]
            fitted |= len(unfit) < len(plain)
            if 0 < len(unfit) < len(plain):
                reading.notes.append(
                    f"--pattern does not fit {some(unfit, 4)}, so the usual rules split them."
                )
        if fitted:
            return
        headers = [header for reading in readings for header in reading.headers]
        if not any(match_pattern(pattern, without_unit(x), "structure") for x in headers):
            plain = headers if "{structure" in pattern else plain
            cause = f"{pattern!r} fits none of the names, such as {some(plain, 4)}"
            raise UserError("--pattern", cause, "It must match a whole name; * matches anything.")
    for reading in readings:
        scans = reading.scans
        whole = scans[(scans["session_id"] == MISSING) & (scans["run"] == MISSING)]
        names = list(dict.fromkeys(split_base(name)[0] for name in whole["name"]))
        names = [name for name in names if not re.search(r"(?:^|/)sub-[^\W_]+$", name)]
        if not reading.is_tidy and (pattern := propose_pattern(names)):
            raise NeedsOptionError(
                reading.source,
                f"names such as {some(names, 4)} cannot be split into person and visit",
                ("If they are repeated scans", ["--pattern", pattern]),
                ("If each is another person", ["--pattern", "{participant}"]),
            )


def _align(readings: Sequence[Reading], options: ReadingOptions) -> list[str]:
    """`P012` is `p12`, and the visit `tp1` is `1`."""
    renamed = {bare(old): as_id("ses-", new) for old, new in options.rename_visits.items()}
    held = {visit for reading in readings for visit in reading.scans["session_id"].unique()}
    if unknown := renamed.keys() - set(map(bare, held)):
        cause = f"no input has the visit {some(sorted(unknown))}"
        raise UserError("--rename-visits", cause, f"Name some of: {some(sorted(held), 20)}.")
    for reading in readings:
        scans = reading.scans
        new = {visit: renamed.get(bare(visit), visit) for visit in held}
        scans["session_id"] = recode(scans["session_id"], new)
        reading.scans = with_prefixes(scans) if len(readings) > 1 else scans
    return [note for column in SCAN_IDS for note in _join_spellings(readings, column, options)]


def _join_spellings(readings: Sequence[Reading], column: str, options: ReadingOptions) -> list[str]:
    """Labels that mean the same are one, unless an input has a scan under each of them."""
    # SAMSEG numbers its time points itself, so those come last and take the other spelling.
    own = [
        list(labels.unique())
        for scans in (reading.scans for reading in readings)
        for _, labels in scans[column].groupby(scans["stream"].isin(["long", "pair"]))
    ]
    meaning: Callable[[str], str] = unpadded
    if column == "session_id":
        # `tp0, tp1` beside `1, 2` are not to be matched by their numbers.
        from_zero = {"0" in map(visit_number, labels) for labels in own}
        meaning = visit_number if len(from_zero) == 1 else unpadded
    alike = defaultdict(list)
    for label in dict.fromkeys(label for labels in own for label in labels if label != MISSING):
        alike[meaning(label)].append(label)
    doubtful = {x: meant for meant, labels in alike.items() if labels[1:] for x in labels}
    distinct: set[str] = set()
    for reading in readings if doubtful else ():
        scans = reading.scans[reading.scans[column].isin(doubtful)]
        meant = scans[column].map(doubtful)
        same_scan = [scans[x] for x in (*RESULT_IDS, "variant") if x != column]
        as_written = reading.ours is not None or options.labels_as_written
        spellings = (
            scans[column].str.casefold().groupby([meant, *([] if as_written else same_scan)])
        )
        distinct.update(meant[spellings.transform("nunique") > 1])
    first: dict[str, str] = {}
    new = {
        label: first.setdefault(label.casefold() if meant in distinct else meant, label)
        for label, meant in doubtful.items()
    }
    for reading in readings:
        reading.scans[column] = recode(reading.scans[column], new)
    joined = [f"{old} as {label}" for old, label in new.items() if old != label]
    apart = [" and ".join(alike[meant]) for meant in sorted(distinct)]
    return [
        *([f"Spellings of one label were joined: {some(joined, 4)}."] if joined else []),
        *([f"These look alike, but were kept apart: {some(apart, 3)}."] if apart else []),
    ]


def _place_head_sizes(readings: Sequence[Reading]) -> None:
    """A table of nothing but each person's head size is of their first scan."""
    visited = [reading.scans[SCAN_IDS] for reading in readings if not reading.lacks("session_id")]
    for reading in readings if visited else ():
        if reading.lacks("session_id") and all(
            map(is_head_size, reading.values["structure"].unique())
        ):
            scans = pd.concat(visited).sort_values("run")
            place = {visit: n for n, visit in enumerate(order_labels(scans["session_id"]))}
            scans = scans.sort_values("session_id", key=lambda x: x.map(place), kind="stable")
            first = scans.drop_duplicates("participant_id").set_index("participant_id")
            people = reading.scans["participant_id"]
            reading.scans = reading.scans.assign(
                **{x: people.map(first[x]).fillna(MISSING) for x in SCAN_IDS[1:]}
            )
            reading.leave_out(~people.isin(first.index), "only their head size is given")
            reading.is_of_people = True


def _refuse_strange_visits(readings: Sequence[Reading]) -> None:
    """Two methods on the same people with no visit in common have most likely two spellings."""
    scans = pd.concat(each.scans[["method", *SCAN_IDS[:2]]] for each in readings)
    held = scans.groupby("method", sort=False).agg(set).itertuples()
    for (a, people_a, visits_a), (b, people_b, visits_b) in combinations(held, 2):
        if len(visits_a) == len(visits_b) > 1 and people_a & people_b and not visits_a & visits_b:
            ours, theirs = order_labels(visits_a), order_labels(visits_b)
            pairs = [
                f"{bare(old)}={unprefixed(new)}" for old, new in zip(theirs, ours, strict=True)
            ]
            raise NeedsOptionError(
                f"{a} and {b}",
                f"they share people but no visit ({some(ours)} against {some(theirs)})",
                ("If these are the same visits", ["--rename-visits", *pairs]),
                ("If they are not", ["--rename-visits", f"{bare(ours[0])}={unprefixed(ours[0])}"]),
            )
