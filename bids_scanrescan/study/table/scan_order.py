"""Give each scan its visit and its run: 1A, 1B, 2A, ..."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bids_scanrescan.study.clock import Stamp, choose_times, unused_dates
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.ids import bare, unprefixed
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import (
    elapsed_days,
    in_known_order,
    order_labels,
    speak_of_time,
)

_DATE = re.compile(r"(19|20)\d\d\D?(0[1-9]|1[0-2])\D?[0-3]\d")
_SAME_INTERVAL = 1.5  # dates within this factor of --days-between agree with it
_WRONG_DATES = (
    "If the dates are not the scans' own, correct them, or give `scanrescan stats` both "
    "--columns date=none and --days-between."
)
_WEEK = 7  # `day2` may be a count, and no time
_NEARLY_ALL = 0.75  # in a crossover study, half of the people have their dates in another order


def run_letter(run: int) -> str:
    """A to Z, then AA, from 0."""
    return (run_letter(run // 26 - 1) if run >= 26 else "") + chr(ord("A") + run % 26)


def label_scans(
    scans: pd.DataFrame, options: AnalysisOptions, notes: list[str]
) -> tuple[pd.DataFrame, str]:
    """Add `visit` and `run_index`, both from 0, and say in words which order the visits have.

    `scans` has a row for each participant_id, session_id and run, with its calendar `day` and
    perhaps its `days_from_baseline`. Afterwards `day` is on whichever clock serves that person.
    """
    stated = {unprefixed(name) for name in options.session_order}
    sessions = order_labels(scans["session_id"], options.session_order)
    if stated and (left := [s for s in sessions if unprefixed(s) not in {*stated, MISSING}]):
        remedy = "Name every session, earliest first."
        raise UserError("--session-order", f"it leaves out {some(left)}", remedy)
    if stated and sessions == [MISSING]:
        raise UserError("--session-order", "no scan has a session", "Leave it out.")
    scans = scans.assign(day=_own_clock(scans, notes))
    scans["part"] = _parts(scans, options.retest_days)
    keys = ["participant_id", "session_id", "part"]
    visits = scans.groupby(keys, as_index=False)[["day"]].min()
    visits["rank"] = pd.Index(sessions).get_indexer(pd.Index(visits["session_id"]))
    if was_split := visits["part"].any():
        notes.append(
            f"Runs of one session that are over {options.retest_days:g} days apart count as "
            "separate visits."
        )
    if not was_split and _are_shared(visits):
        visits["visit"], order = _study_order(visits, sessions, bool(stated))
    else:
        visits["visit"], order = _own_order(visits, bool(stated))
    scans = scans.merge(visits[[*keys, "visit"]], on=keys)
    notes += _on_one_day(visits)
    if stated:
        _refuse_order_against_dates(visits)
    elif (unordered := _unordered(visits, scans)) and not _one_visit_a_scanner(scans):
        notes.append(
            f"The labels {some(unordered)} give no order, so the sign of a change between them "
            "means nothing; --session-order states one."
        )
    in_order = bool(stated) or not unordered
    return scans.assign(run_index=_run_order(scans), in_order=in_order), order


def _own_clock(scans: pd.DataFrame, notes: list[str]) -> list[float]:
    given = scans.reindex(columns=["participant_id", "session_id", "day", "days_from_baseline"])
    times = choose_times([Stamp(*row) for row in given.itertuples(index=False, name=None)])
    for reason in dict.fromkeys(times.unreal.values()):
        rows = given.iloc[[place for place, own in times.unreal.items() if own == reason]]
        notes.append(unused_dates(rows.iloc[:, :2].to_numpy(), reason))
    return times.days


def _steps(visits: pd.DataFrame) -> pd.DataFrame:
    """Each visit that follows another of that person, with the label and the days before it."""
    visits = visits.sort_values("visit")
    before = visits.groupby("participant_id")[["session_id", "day", "visit"]].shift()
    steps = visits.assign(
        before=before["session_id"],
        gap=visits["day"] - before["day"],
        count=visits["visit"] - before["visit"],
    )
    return steps.dropna(subset="before")


def _on_one_day(visits: pd.DataFrame) -> list[str]:
    """A person's date of entry may stand in each of their rows, in place of the scans' dates."""
    steps = _steps(visits[visits["part"] == 0]).dropna(subset="gap")
    if not len(steps) or (steps["gap"] == 0).mean() < _NEARLY_ALL:
        return []
    cause = "each person's visits have one and the same date"
    labels = set(steps["session_id"])
    if any((elapsed_days(x) or 0) > _WEEK or bare(x).startswith(("follow", "fu")) for x in labels):
        raise UserError("the visits", f"{cause}, but their labels say otherwise", _WRONG_DATES)
    return [f"Nearly always, {cause}. {_WRONG_DATES}"]


def _refuse_order_against_dates(visits: pd.DataFrame) -> None:
    steps = _steps(visits).dropna(subset="gap")
    against = (steps["gap"] < 0).groupby(steps["participant_id"]).any()
    if len(against) and against.mean() >= _NEARLY_ALL:
        cause = f"the dates of {against.sum()} of {len(against)} people run in another order"
        raise UserError("--session-order", cause, "Leave it out, or correct the dates.")


def _unordered(visits: pd.DataFrame, scans: pd.DataFrame) -> list[str]:
    """The labels whose order nothing gives. If they are meant as times, the user must say it."""
    steps = _steps(visits)
    dated = (steps["gap"] > 0).groupby([steps["before"], steps["session_id"]]).any()
    named = scans[["session_id", "scanner"]].drop_duplicates().to_numpy()
    # A visit that is named after its scanner, as `Prisma` and `D-2` are, says nothing of time.
    scanner = {
        label: name
        for label, name in named
        if re.fullmatch(rf"(?=\D){re.escape(name.casefold())}[\W_]?\d*", bare(label))
    }
    labels = order_labels(
        label
        for a, b in dated.index[~dated]
        if MISSING not in (a, b) and (scanner.get(a) != scanner.get(b) or not in_known_order(a, b))
        for label in (a, b)
    )
    if speak_of_time([label for label in labels if label not in scanner]):
        raise _needs_order(f"nothing says in which order the visits {some(labels)} came")
    return labels


def _one_visit_a_scanner(scans: pd.DataFrame) -> bool:
    """Then the visits differ by a scanner's shift, whose sign needs no order."""
    visits = scans.drop_duplicates(["participant_id", "visit"])
    return not visits.duplicated(["participant_id", "scanner"]).any()


def _needs_order(cause: str) -> UserError:
    remedy = "Add --session-order with every visit's label, earliest first, or give dates."
    return UserError("the visits", cause, remedy)


def _parts(scans: pd.DataFrame, retest_days: float) -> NDArray[Any]:
    """Zero, but for runs that were made long after the first of their session."""
    day = np.floor(scans["day"])
    since = day - day.groupby([scans["participant_id"], scans["session_id"]]).transform("min")
    return np.where(since > retest_days, since, 0).astype(int)


def _are_shared(visits: pd.DataFrame) -> bool:
    """Whether session labels belong to the study, as M00 and M12 do, and not to one person."""
    holders = visits["session_id"].value_counts()
    most = visits["participant_id"].value_counts().max()
    if len(holders) == most:
        return True
    if all(_DATE.match(unprefixed(str(name))) for name in holders.index):
        return False
    return bool(len(holders) <= 3 * most and holders[holders > 1].sum() > holders.sum() / 2)


def _study_order(
    visits: pd.DataFrame, sessions: Sequence[str], stated: bool
) -> tuple[NDArray[Any], str]:
    by_person = visits.pivot(index="participant_id", columns="rank", values="day")
    days = by_person.to_numpy()
    earlier = np.array([(column[:, None] < days).sum(axis=0) for column in days.T])
    follows = (earlier > earlier.T) & (not stated)
    order, left = [], list(range(len(sessions)))
    while left:  # the first label, in natural order, that most people had before the others
        order.append(left.pop(int(follows[np.ix_(left, left)].sum(axis=0).argmin())))
    place = np.argsort(order)
    dated = "the scans' times" if earlier.any() else "the labels"
    names = some((f"{n + 1} = {sessions[each]}" for n, each in enumerate(order)), 30)
    text = f"{names}, from {'--session-order' if stated else dated}"
    ordered = days[:, order]
    late = np.flatnonzero((np.fmax.accumulate(ordered, axis=1) > ordered).any(axis=1))
    if len(against := by_person.index[late]):
        text += f"; the dates of {len(against)} of {len(days)} people run in another order"
        text += f" ({some(against, 3)})"
    return place[visits["rank"]], text if len(sessions) > 1 else "one visit"


def _own_order(visits: pd.DataFrame, stated: bool) -> tuple["pd.Series[int]", str]:
    dated = visits["day"].notna().groupby(visits["participant_id"]).transform("all") & (not stated)
    ordered = visits.assign(day=visits["day"].where(dated, 0)).sort_values(["day", "rank", "part"])
    source = "--session-order" if stated else "the labels"
    if dated.any():
        source = "the scans' times" + (
            "" if dated.all() else ", or the labels where any is missing"
        )
    return ordered.groupby("participant_id").cumcount(), f"each person's own, from {source}"


def _run_order(scans: pd.DataFrame) -> NDArray[Any]:
    """Study-wide where run labels recur, so that run 2 stays B when run 1 is absent."""
    visit = [scans["participant_id"], scans["visit"]]
    unnamed = scans["run"] == MISSING
    # A scan with no run entity is run 1 beside a run 2, and alone stands where others start.
    lone = unnamed & (unnamed.groupby(visit).transform("size") == 1)
    run = scans["run"].mask(unnamed & ~(scans["run"] == "1").groupby(visit).transform("any"), "1")
    runs = order_labels(run[~lone])
    rank = pd.Series(pd.Index(runs).get_indexer(pd.Index(run))).mask(lone, 0)
    position = rank.groupby(visit).rank().astype(int) - 1
    named = scans[~lone]
    revisited = named.drop_duplicates(["participant_id", "visit"])["participant_id"].duplicated()
    counted_on = revisited.any() and not named.duplicated(["participant_id", "run"]).any()
    own_labels = len(runs) > 2 * (position.max() + 1)
    return np.asarray(position if counted_on or own_labels else rank)


def scan_days(scans: pd.DataFrame, options: AnalysisOptions) -> NDArray[Any]:
    """When each scan was made, from its date, its visit's date or the stated interval."""
    groups = set(scans["group"])
    if unknown := [name for name in options.days_between_by_group if name not in groups]:
        remedy = f"The groups are: {some(sorted(groups - {MISSING}), 12) or 'none'}."
        raise UserError("--days-between", f"there is no group {some(unknown)}", remedy)
    person = scans["participant_id"]
    day = scans["day"].fillna(scans["day"].groupby([person, scans["visit"]]).transform("min"))
    interval = scans["group"].map(options.days_between_by_group).astype(float)
    if options.days_between is not None:
        interval = interval.fillna(options.days_between)
    dated_visits = scans["visit"].where(day.notna()).groupby(person).transform("nunique")
    visits = scans["visit"].groupby(person).transform("nunique")
    use_stated = interval.notna() & (dated_visits < 2) & (visits > 1)
    _refuse_interval_against_dates(scans.assign(day=day, interval=interval)[interval.notna()])
    steps = scans["visit"]
    if not scans["in_order"].all():
        if (interval[use_stated] > options.retest_days).any():
            raise _needs_order("they are far apart in time, but their labels give no order")
        # Visits to one scanner after another are no follow-up: none lies further than the interval.
        # It is the time that a person's visits span, and also their repeats on any one scanner.
        on_scanner = steps.groupby([person, scans["scanner"]])
        opens = (steps == on_scanner.transform("min")) & (steps < on_scanner.transform("max"))
        steps = ((steps > steps.groupby(person).transform("min")) & ~opens).astype(int)
    return np.asarray(day.mask(use_stated, interval * steps))


def _refuse_interval_against_dates(scans: pd.DataFrame) -> None:
    """The stated interval is for people without dates, and must fit if most people have them."""
    steps = _steps(scans.sort_values("day").drop_duplicates(["participant_id", "visit"]))
    for stated, own in steps.groupby("interval"):
        gaps = (own["gap"].abs() / own["count"]).dropna()
        if 2 * len(gaps) < len(own):
            continue
        shorter, longer = sorted((gaps.median(), own["interval"].iloc[0]))
        if longer + 1 > _SAME_INTERVAL * (shorter + 1):
            cause = (
                f"it says {stated:g} days, but the table's times put visits a median of "
                f"{gaps.median():.0f} days apart"
            )
            raise UserError(
                "--days-between", cause, f"If they are right, leave it out. {_WRONG_DATES}"
            )
