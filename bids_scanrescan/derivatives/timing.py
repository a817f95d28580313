"""Giving the volumes table the times that the clock chooses, and saying which those are."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import nan

import pandas as pd

from bids_scanrescan.derivatives.group_inputs import GroupInputs
from bids_scanrescan.derivatives.ledger import Level, ledger
from bids_scanrescan.study.clock import Clock, Stamp, Times, choose_times, day_of, unused_dates
from bids_scanrescan.study.errors import some
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING

ELAPSED = "days_from_baseline"
AGE = "age_at_scan"  # never written: with the scan's date it would give the date of birth


def with_times(inputs: GroupInputs, use_ages: bool = True) -> GroupInputs:
    """Without dates that cannot be real, and with ages turned into times from baseline."""
    volumes = inputs.volumes
    given = volumes.columns.intersection(["acq_time", ELAPSED, AGE])
    if given.empty:
        return inputs
    scan = volumes.groupby(SCAN_IDS, sort=False).ngroup().to_numpy()
    scans = volumes[[*SCAN_IDS, *given]].reindex(columns=[*SCAN_IDS, "acq_time", ELAPSED, AGE])
    clocks = scans.columns.drop(SCAN_IDS)
    scans[clocks] = scans[clocks].mask(scans[clocks] == MISSING)
    scans = scans.groupby(scan).first()
    days = [day_of(x) for x in scans["acq_time"].astype("str").fillna(MISSING)]
    elapsed, ages = (pd.to_numeric(scans[name], errors="coerce") for name in (ELAPSED, AGE))
    ages = ages if use_ages else pd.Series(nan, ages.index)
    people = scans["participant_id"]
    times = choose_times(list(map(Stamp, people, scans["session_id"], days, elapsed, ages)))
    volumes = volumes.drop(columns=AGE, errors="ignore")
    if (by_age := people.map(times.clocks) == Clock.AGES).any():
        volumes[ELAPSED] = elapsed.mask(by_age, pd.Series(times.days).round(2)).to_numpy()[scan]
    unused = scans.loc[list(times.unreal), SCAN_IDS].assign(reason=list(times.unreal.values()))
    left_out = inputs.left_out
    if len(unused):
        volumes["acq_time"] = volumes["acq_time"].mask(
            scans.index.isin(unused.index)[scan], MISSING
        )
        left_out = ledger(left_out, unused.assign(level=Level.DATE))
    notes = (*inputs.notes, *_notes(times, people, ages, unused))
    return replace(inputs, volumes=volumes, left_out=left_out, notes=notes)


def _notes(times: Times, people: pd.Series, ages: pd.Series, unused: pd.DataFrame) -> Iterator[str]:
    rescanned = set(people[people.duplicated()])
    used = Counter(clock for person, clock in times.clocks.items() if person in rescanned)
    if len(used) == 1:
        yield f"The time between scans comes from {some(used)}."
    elif used:
        counts = (f"{clock} for {used[clock]:,}" for clock in Clock if clock in used)
        yield f"The time between scans comes from {' and '.join(counts)} of the people."
    if Clock.AGES in used and (ages.dropna() % 1 == 0).all():
        yield (
            "The ages are whole years, so an interval may be out by up to a year. "
            "Give dates or --days-between if you can."
        )
    elif not used and (ages.groupby(people).nunique() > 1).any():
        yield "The ages are not used as times, because they do not tell all visits apart."
    for reason, rows in unused.groupby("reason"):
        yield unused_dates(rows[SCAN_IDS[:2]].to_numpy(), str(reason))
