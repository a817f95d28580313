"""The design of a study: which scans each stream takes together, and their order."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bids_scanrescan.study.clock import days_from_first
from bids_scanrescan.study.methods import Method
from bids_scanrescan.study.scans import Scan
from bids_scanrescan.study.visit_words import order_labels

NEEDS = {
    "long": "two or more usable scans",
    "pair": "two or more visits with two or more runs",
}


def scan_sets(method: Method, scans: Sequence[Scan]) -> list[tuple[Scan, ...]]:
    """The design as filed; `scans` are in natural order."""
    if not method.uses_template:
        return [(scan,) for scan in scans]
    sets = [tuple(scans)] if method.stream == "long" else _by_run(scans)
    return [together for together in sets if len(together) > 1]


def in_time_order(scans: Sequence[Scan], stated: Sequence[str] = ()) -> list[Scan]:
    """By the stated order of visits, else by time if every scan has a real one, else by label."""
    visits = order_labels((scan.session_id for scan in scans), stated)
    ordered = sorted(scans, key=lambda scan: (visits.index(scan.session_id), _number(scan)))
    if not stated and None not in days_from_first([scan.acq_time for scan in scans]):
        ordered.sort(key=lambda scan: str(scan.acq_time))
    return ordered


def _by_run(scans: Sequence[Scan]) -> list[tuple[Scan, ...]]:
    visits: dict[str, list[Scan]] = defaultdict(list)
    for scan in scans:
        visits[scan.session_id].append(scan)
    if sum(len(runs) > 1 for runs in visits.values()) < 2:
        return []
    # Where visits share no run number, as with runs 1, 2 and then 3, 4, position pairs them.
    shared = max(Counter(_number(scan) for scan in scans).values()) > 1
    sets: dict[int, list[Scan]] = defaultdict(list)
    for runs in visits.values():
        for position, scan in enumerate(sorted(runs, key=_number)):
            sets[_number(scan) if shared else position].append(scan)
    return [tuple(sets[index]) for index in sorted(sets)]


def _number(scan: Scan) -> int:
    return int(scan.run) if scan.run.isdigit() else -1
