"""When each scan was made: by its date, its time from baseline, or the person's age."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from itertools import pairwise
from math import floor, isnan, nan
from statistics import median
from typing import NamedTuple

from bids_scanrescan.study.errors import some
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import DAYS_PER

_EPOCH = datetime(1970, 1, 1)
_FIRST_MRI = (datetime(1980, 1, 1) - _EPOCH).days
_DECADES = 20 * DAYS_PER["years"]
_OLDEST = 125  # anything larger is not in years
_SEVERAL = 3  # people; one or two may well have had all their visits on one day
_MANY = 10  # people; so many are hardly ever scanned twice on one day
_MOST_TIES = 0.1


class Clock(StrEnum):
    DATES = "the dates"
    ELAPSED = "each scan's time since baseline"
    AGES = "the age at each visit"


class Stamp(NamedTuple):
    """What the input says of one scan's time. Whatever it does not say is NaN."""

    person: str
    visit: str
    day: float = nan  # of the calendar, as `day_of` counts it
    elapsed: float = nan  # days
    age: float = nan  # years


class Times(NamedTuple):
    days: list[float]  # of each scan; only differences within a person mean anything
    clocks: dict[str, Clock]  # of each person who has one
    unreal: dict[int, str]  # the scans whose date is not used, and why


def day_of(moment: str | None) -> float:
    """Of an ISO 8601 date or time."""
    if moment is None or moment == MISSING:
        return nan
    return (datetime.fromisoformat(moment).replace(tzinfo=None) - _EPOCH) / timedelta(days=1)


def choose_times(stamps: Sequence[Stamp]) -> Times:
    """Each person has the one clock that tells most of their scans apart; dates win a tie."""
    people = defaultdict(list)
    for place, stamp in enumerate(stamps):
        people[stamp.person].append(place)
    unreal = _unreal_dates(stamps, list(people.values()))
    aged = _timed_by_age([[stamps[place] for place in own] for own in people.values()])
    days, clocks = [nan] * len(stamps), {}
    for person, own in people.items():
        read = {
            Clock.DATES: [nan if place in unreal else stamps[place].day for place in own],
            Clock.ELAPSED: [stamps[place].elapsed for place in own],
        }
        if person in aged:
            youngest = min(_known(stamps[place].age for place in own))
            read[Clock.AGES] = [(stamps[x].age - youngest) * DAYS_PER["years"] for x in own]
        told = {clock: len(set(map(floor, _known(each)))) for clock, each in read.items()}
        best = max(told, key=told.__getitem__)
        if told[best]:
            clocks[person] = best
            for place, day in zip(own, read[best], strict=True):
                days[place] = day
    return Times(days, clocks, unreal)


def days_from_first(moments: Sequence[str | None]) -> list[float | None]:
    """For one person's scans; None where a date is absent or cannot be real."""
    days = choose_times([Stamp("", str(n), day_of(x)) for n, x in enumerate(moments)]).days
    first = min(_known(days), default=0)
    return [None if isnan(day) else day - first for day in days]


def unused_dates(visits: Iterable[Iterable[str]], reason: str) -> str:
    """The note on some people's visits. It gives no date, because pages show it."""
    names = (" ".join(label for label in visit if label != MISSING) for visit in visits)
    return f"The date of {some(names, 3)} is not used: {reason}."


def _known(values: Iterable[float]) -> list[float]:
    return [value for value in values if not isnan(value)]


def _unreal_dates(stamps: Sequence[Stamp], people: list[list[int]]) -> dict[int, str]:
    days = {place: floor(each.day) for place, each in enumerate(stamps) if not isnan(each.day)}
    if not days:
        return {}
    dated = [[place for place in own if place in days] for own in people]
    revisited = [own for own in dated if len({stamps[place].visit for place in own}) > 1]
    stand_ins = _stand_ins([{days[place] for place in own} for own in revisited])
    unreal = {
        place: "all visits have one date, as after anonymising"
        for own in dated
        if len(held := {days[place] for place in own}) == 1 and held <= stand_ins
        for place in own
    }
    # Where every date lies ahead, they were all shifted, and their intervals still hold.
    tomorrow = (datetime.now(UTC).replace(tzinfo=None) - _EPOCH).days + 1
    if min(days.values()) <= tomorrow:
        unreal |= {x: "the date is in the future" for x, day in days.items() if day > tomorrow}
    left = [{x: days[x] for x in own if x not in unreal} for own in dated]
    return unreal | dict.fromkeys(_strays(left), "the date is decades from this person's others")


def _stand_ins(held: list[set[int]]) -> set[int]:
    """The days that only stand in for a date, given each revisited person's days."""
    people = Counter(day for own in held if len(own) == 1 for day in own)
    return {
        day
        for day, count in people.items()
        if (count >= _SEVERAL and (count == len(held) or day < _FIRST_MRI))
        or (count >= _MANY and (2 * count > len(held) or _is_new_year(day)))
        or (day < _FIRST_MRI and _is_new_year(day))
    }


def _is_new_year(day: int) -> bool:
    found = date.fromordinal(_EPOCH.toordinal() + day)
    return found.month == found.day == 1


def _strays(people: list[dict[int, int]]) -> list[int]:
    """The scans that a gap of decades parts from most of that person's days."""
    revisited = [own for own in people if len(set(own.values())) > 1]
    split = [(own, runs) for own in revisited if len(runs := _runs(own.values())) > 1]
    if not split:
        return []
    lived = sum(min(own.values()) >= _FIRST_MRI for own, _ in split)
    is_design = lived >= _SEVERAL and 2 * lived > len(revisited)  # a follow-up after decades
    usual = median(day for own in people for day in own.values())
    strays = []
    for own, runs in split:
        if not (is_design and runs[0][0] >= _FIRST_MRI):
            kept = max(runs, key=lambda run: (len(run), -abs(run[0] - usual), run[0]))
            strays += [place for place, day in own.items() if day not in kept]
    return strays


def _runs(days: Iterable[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for day in sorted(set(days)):
        if runs and day - runs[-1][-1] <= _DECADES:
            runs[-1].append(day)
        else:
            runs.append([day])
    return runs


def _timed_by_age(people: list[list[Stamp]]) -> set[str]:
    """Those whose age differs at each visit, unless many have one age at two visits.

    Then the ages are those at entry, or too coarse: a birthday would make a week into a year.
    """
    timed, revisited = set(), 0
    for own in people:
        ages = sorted({each.visit: each.age for each in own if 0 <= each.age < _OLDEST}.values())
        revisited += len(ages) > 1
        gaps = [(later - earlier) * DAYS_PER["years"] for earlier, later in pairwise(ages)]
        in_years = not any(each.age < 0 or each.age >= _OLDEST for each in own)
        if gaps and in_years and all(0 < gap <= _DECADES for gap in gaps):
            timed.add(own[0].person)
    return timed if revisited - len(timed) <= _MOST_TIES * revisited else set()
