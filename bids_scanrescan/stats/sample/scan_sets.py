"""The sets of a person's scans that each span compares."""

from dataclasses import dataclass, replace

import numpy as np

from bids_scanrescan.stats.numerics.arrays import Array, median, only, quantiles
from bids_scanrescan.stats.numerics.bootstrap import MIN_PEOPLE
from bids_scanrescan.stats.numerics.heavy_tails import FEWEST_DF
from bids_scanrescan.stats.numerics.rows import Columns
from bids_scanrescan.stats.sample.cube import ALL, Sample
from bids_scanrescan.study.spans import STEADY_DAYS, Span
from bids_scanrescan.study.structures import MISSING


@dataclass(frozen=True, eq=False)
class ScanSets:
    """Sets of one person's scans. Two scans of a set are compared if their occasions differ."""

    span: str
    group: str
    scanners: str
    person: Array  # of each set, sorted
    column: Array  # set, member: the scan
    occasion: Array  # set, member: from 0, or -1 past the set's last member
    days: Array  # person, scan
    drifting: Array  # of each person: the group whose mean shift is taken out, or -1

    def __len__(self) -> int:
        return len(self.person)

    @property
    def keys(self) -> Columns:
        return {"span": self.span, "group": self.group}

    @property
    def members(self) -> Array:
        """Set by occasion by member: 1 where the scan is of that occasion."""
        occasions = np.arange(self.occasion.max() + 1)[:, None]
        return np.asarray(1.0 * (self.occasion[:, None] == occasions))

    @property
    def df(self) -> int:
        """Of the differences between occasions, once any drift is taken out."""
        groups = set(self.drifting[self.person]) - {-1}
        lines = len(self) if self.span == Span.TREND else len(groups)
        return int(self.occasion.max(axis=1).sum()) - lines

    def with_shift(self) -> "ScanSets":
        """The same sets, with no group's mean shift taken out."""
        return replace(self, drifting=np.full_like(self.drifting, -1))

    def take(self, values: Array) -> Array:
        """From people by scans to sets by members; NaN past the last member."""
        used = (self.occasion >= 0).reshape(self.occasion.shape + (1,) * (values.ndim - 2))
        return only(used, values[self.person[:, None], self.column])

    def split(self, labels: Array, occasions: Array | None = None) -> "ScanSets":
        """Smaller sets, whose scans share a label. Both arguments are of people by scans."""
        which, member = np.nonzero(self.occasion >= 0)
        person, column = self.person[which], self.column[which, member]
        occasion = self.occasion[which, member] if occasions is None else occasions[person, column]
        key = which * (labels.max() + 1) + labels[person, column]
        return _gathered(self, person, column, key, occasion)

    def gaps(self) -> Array:
        """Days from the first to the last scan of each set."""
        own = self.take(self.days)
        longest = np.fmax.reduce(own, axis=1) - np.fmin.reduce(own, axis=1)
        return only(self.span != Span.UNKNOWN, longest)


def _gathered(
    like: ScanSets, person: Array, column: Array, key: Array, occasion: Array
) -> ScanSets:
    """The sets of scans that share a `key` and hold two or more occasions."""
    _, first, which = np.unique(key, return_index=True, return_inverse=True)
    order = np.lexsort((column, which))
    which, column, occasion = which[order], column[order], occasion[order]
    member = np.arange(len(which)) - np.searchsorted(which, which)
    rank = np.unique(which * (occasion.max(initial=0) + 1) + occasion, return_inverse=True)[1]
    lowest = np.full(len(first), len(which))
    np.minimum.at(lowest, which, rank)
    shape = (len(first), member.max(initial=0) + 1)
    columns, occasions = np.zeros(shape, int), np.full(shape, -1)
    columns[which, member], occasions[which, member] = column, rank - lowest[which]
    keep = occasions.max(axis=1) > 0
    return replace(like, person=person[first][keep], column=columns[keep], occasion=occasions[keep])


def scan_sets(sample: Sample, span: str, group: str, key: Array, occasion: Array) -> ScanSets:
    """Sets of the scans of each person that share a `key`; a negative key leaves a scan out."""
    key, occasion, used = np.broadcast_arrays(key, occasion, sample.scanned & (key >= 0))
    person, column = np.nonzero(used)
    none = np.empty(0, int)
    steady = np.full(len(sample.people), -1)
    like = ScanSets(span, group, "unrecorded", none, none, none, sample.days, steady)
    return _gathered(like, person, column, person * (key.max() + 1) + key[used], occasion[used])


def all_scans(sample: Sample) -> ScanSets:
    """One set for each person, whatever the time between the scans."""
    columns = np.arange(len(sample.visit))
    return scan_sets(sample, ALL, ALL, np.zeros_like(columns), columns)


def visit_days(sample: Sample) -> Array:
    """Person by visit: the calendar day on which it began."""
    days = np.full((len(sample.people), sample.visit.max() + 1), np.nan)
    np.fmin.at(days.T, sample.visit, only(sample.scanned, np.floor(sample.days)).T)
    return days


def _windows(sample: Sample) -> tuple[Array, Array]:
    """For each scan its run of visits within the retest limit, and whether its visit opens it."""
    days = visit_days(sample)
    window, opens = np.full(days.shape, -1), np.zeros(days.shape, bool)
    everyone, start = np.arange(len(days)), np.full(len(days), -np.inf)
    number = np.full(len(days), -1)
    for visit in np.argsort(days, axis=1, kind="stable").T:
        day = days[everyone, visit]
        opens[everyone, visit] = new = day - start > sample.options.retest_days
        start, number = np.where(new, day, start), number + new
        window[everyone, visit] = np.where(np.isnan(day), -1, number)
    return window[:, sample.visit], opens[:, sample.visit]


def find_spans(sample: Sample) -> list[ScanSets]:
    """Every span that the study holds, in their usual order, whatever the scanner."""
    window, opens = _windows(sample)
    undated = (window < 0) | (opens & (window == 0))
    spans = [
        scan_sets(sample, Span.SHORT, ALL, window, sample.sitting),
        _trends(scan_sets(sample, Span.TREND, ALL, np.minimum(window, 0), sample.sitting)),
        scan_sets(sample, Span.SAME_VISIT, ALL, sample.sitting, np.arange(len(sample.visit))),
        *(
            scan_sets(sample, Span.UNKNOWN, name, (undated & own[:, None]) - 1, sample.visit)
            for name, _ in sample.by_group()
            for own in [sample.groups == name]
        ),
        scan_sets(sample, Span.LONG, ALL, opens - 1, sample.visit),
    ]
    return [sets for sets in spans if len(sets)]


def _trends(sets: ScanSets) -> ScanSets:
    """Those with visits on three days: a line through two leaves no error."""
    days = np.sort(np.floor(sets.take(sets.days)), axis=1)
    keep = ((np.diff(days, axis=1) > 0).sum(axis=1) > 1) & (sets.occasion.max(axis=1) > 1)
    return replace(
        sets, person=sets.person[keep], column=sets.column[keep], occasion=sets.occasion[keep]
    )


def _calendar_gaps(sets: ScanSets) -> Array:
    return replace(sets, days=np.floor(sets.days)).gaps()


def _with_drifting(sample: Sample, sets: ScanSets) -> ScanSets:
    """Mark the groups of a short span whose visits are typically far enough apart to drift."""
    drifting, gaps = sets.drifting.copy(), _calendar_gaps(sets)
    for number, (_, people) in enumerate(sample.by_group() if sets.span == Span.SHORT else ()):
        if median(gaps[np.isin(sets.person, people)]) > STEADY_DAYS:
            drifting[people] = number
    return replace(sets, drifting=drifting)


def headline_first(spans: list[ScanSets]) -> list[ScanSets]:
    """The usual order, but for spans too small to say anything and a trend that says more."""
    people = {x: len({p for s in spans if s.span == x for p in s.person}) for x in Span}
    df = {x: max((s.df for s in spans if s.span == x), default=0) for x in Span}
    order = list(Span)
    short = next((sets for sets in spans if sets.span == Span.SHORT), None)
    # The few people with a third visit must not speak for a whole study of rescans.
    if people[Span.TREND] < min(MIN_PEOPLE, max(people[Span.SHORT], people[Span.SAME_VISIT])):
        order.insert(order.index(Span.SAME_VISIT), order.pop(order.index(Span.TREND)))
    elif short and median(_calendar_gaps(short)) > STEADY_DAYS:
        order.insert(0, order.pop(order.index(Span.TREND)))
    order.sort(key=lambda span: df[span] < FEWEST_DF)
    return sorted(spans, key=lambda sets: order.index(Span(sets.span)))


def on_scanners(sample: Sample, spans: list[ScanSets]) -> tuple[list[ScanSets], list[ScanSets]]:
    """The spans' scans that share a scanner, and those that do not."""
    if set(sample.scanners) == {MISSING}:
        return [_with_drifting(sample, sets) for sets in spans], []
    same, different = [], []
    for sets in spans:
        own = _with_drifting(sample, replace(sets.split(sample.scanner), scanners="same"))
        if sets.span == Span.TREND:  # a line through a change of scanner would hide its shift
            same.append(_trends(own))
            continue
        same.append(own)
        across = sets.split(np.zeros_like(sample.scanner), sample.scanner)
        different.append(replace(across, scanners="different"))
    return [sets for sets in same if len(sets)], [sets for sets in different if len(sets)]


def span_between(sample: Sample, columns: Array) -> tuple[Array, Array]:
    """For each person, the span of some scans and the days from the first to the last."""
    visits = np.unique(sample.visit[columns])
    gap = np.ptp(visit_days(sample)[:, visits], axis=1)
    gaps, which = np.unique(np.maximum(gap, sample.least_gap), return_inverse=True)
    spans = [Span.between_visits(days, sample.options.retest_days) for days in gaps]
    span = np.array(spans)[which] if len(visits) > 1 else np.full(len(gap), Span.SAME_VISIT)
    days = np.ptp(sample.days[:, columns], axis=1)
    return span, np.where((days == 0) & (len(visits) > 1), sample.least_gap, days)


def day_columns(days: Array, present: Array) -> Columns:
    """For each cell, the time between the scans of the people (axis 0) present in it."""
    days = days.reshape(days.shape + (1,) * (present.ndim - days.ndim))
    middle, shortest, longest = quantiles(only(present, days), [0.5, 0, 1])
    return {"days_median": middle, "days_min": shortest, "days_max": longest}


def common_word(words: Array, present: Array) -> Array:
    """For each cell, the word of the people (axis 0) present in it, or `mixed`."""
    found = np.full(present.shape[1:], MISSING, dtype=object)
    for word in np.unique(words):
        holds = present[words == word].any(axis=0)
        found[holds] = np.where(found[holds] == MISSING, str(word), "mixed")
    return found
