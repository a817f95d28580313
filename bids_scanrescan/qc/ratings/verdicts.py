"""Letting people's ratings override automatic QC."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache
from operator import attrgetter
from typing import Any

import pandas as pd
from natsort import natsorted

from bids_scanrescan.qc.ratings.agreement import SEGMENTATION, SUBJECT, compare_raters
from bids_scanrescan.qc.ratings.files import COLUMNS, FEATURES, LEVELS
from bids_scanrescan.qc.ratings.removals import rater_key, without_removed
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.ids import unpadded
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.structures import MISSING

Row = Any  # from `itertuples`
ScanKey = tuple[str, str, str]
Votes = dict[Any, dict[str, list[int]]]  # the ratings' numbers, by what was rated and by rater
FAILED, OVERRULED = "visual rating: ", "passed by visual rating, despite: "  # each starts a reason
_MOST_PAIRS_NOTED = 3

# A rating that leaves one of these at n/a is about all of them.
_PARTS = ("method", "structure", "hemisphere")
_parts = attrgetter(*_PARTS)


class Status(StrEnum):
    APPLIED = "applied"
    SUPERSEDED = "superseded"
    REMOVED = "removed"
    STALE = "stale"
    UNMATCHED = "unmatched"
    UNUSABLE = "unusable"


_NOT_APPLIED = {
    Status.STALE: "are stale, being of labels or volumes that have since been replaced",
    Status.UNMATCHED: "match no volume in this analysis",
    Status.UNUSABLE: "are of results that are invalid or have no volume",
}
_FAILURE_COLUMNS = [
    *("feature", "level", "method", "structure"),
    *("n_scans", "n_scans_failed", "n_volumes", "n_volumes_failed", "failed_pct"),
]


@dataclass(frozen=True)
class RatedVolumes:
    volumes: pd.DataFrame
    # ratings_applied and, where they have rows, failures_by_rating and the raters' agreement
    tables: dict[str, pd.DataFrame]
    notes: tuple[str, ...]
    # The rater, rating and reason of each verdict that counts, under its volume's index.
    verdicts: pd.DataFrame = field(default_factory=pd.DataFrame)


def apply_ratings(
    volumes: pd.DataFrame, ratings: pd.DataFrame, same: pd.DataFrame | None = None
) -> RatedVolumes:
    """Each rater's most specific, latest rating counts. A volume fails if any rater fails it.

    `same` is the `sameness` of the volumes to those that stored ratings were given for.
    """
    volumes = volumes.reset_index(drop=True)
    trusted = {"same_scan": True, "same_result": True}
    scans = _Scans(volumes.assign(**trusted) if same is None else volumes.join(same), ratings)
    rows: list[Row] = list(without_removed(ratings).astype(object).itertuples())
    status, automatic = [], []
    votes: Votes = defaultdict(lambda: defaultdict(list))
    levels: Votes = defaultdict(lambda: defaultdict(list))
    for number, rating in enumerate(rows):
        if all(getattr(rating, name) == MISSING for name in ("rating", *FEATURES)):
            status.append(Status.REMOVED)
            automatic.append(MISSING)
            continue
        scan = scans.find(rating)
        about, rater = scans.rows.get(scan, []), rater_key(rating.rater)
        if is_same_scan := bool(about) and _is_of_scan(rating, about[0]):
            for feature in (name for name in FEATURES if getattr(rating, name) != MISSING):
                levels[feature, scan][rater].append(number)
        if rating.rating == MISSING:
            absent = Status.STALE if about else Status.UNMATCHED
            status.append(Status.SUPERSEDED if is_same_scan else absent)
            automatic.append(MISSING)
            continue
        named = _parts(rating)
        about = [volume for volume in about if _covers(named, _parts(volume))]
        current = [volume for volume in about if _is_current(rating, volume)]
        usable = [volume for volume in current if _can_take(volume, rating.rating)]
        for volume in usable:
            votes[volume.Index][rater].append(number)
        if not current:
            status.append(Status.STALE if about else Status.UNMATCHED)
        else:  # until it proves to be the one that counts
            status.append(Status.SUPERSEDED if usable else Status.UNUSABLE)
        automatic.append(", ".join(sorted({volume.qc for volume in about})) or MISSING)

    def counted(given: Votes, rank: Callable[[Row], Any], only_scan: bool) -> dict[Any, list[Row]]:
        winners = {}
        for subject, by_rater in given.items():
            numbers = [max(own, key=lambda n: (rank(rows[n]), n)) for own in by_rater.values()]
            winners[subject] = [rows[number] for number in numbers]
            for number in (n for n in numbers if not only_scan or rows[n].rating == MISSING):
                status[number] = Status.APPLIED
        return winners

    verdicts, features = counted(votes, _precedence, False), counted(levels, _time, True)
    rated = _overridden(volumes, verdicts)
    applied = ratings[list(COLUMNS)].assign(status=list(map(str, status)), automatic_qc=automatic)
    tables = {"ratings_applied": applied.reset_index(drop=True)}
    if len(failures := _failures_by_rating(rated, scans, features)):
        tables["failures_by_rating"] = failures
    tables |= compare_raters(_by_subject(volumes, verdicts, features))
    changed = int((rated["qc"] != volumes["qc"]).sum())
    notes = (*_notes(status, verdicts, changed), *_withdrawn_failures(votes, rows))
    given = [(at, r.rater, r.rating, r.reason) for at, own in verdicts.items() for r in own]
    each = pd.DataFrame(given, columns=["volume", "rater", "rating", "reason"]).set_index("volume")
    return RatedVolumes(rated, tables, (*notes, *_agreement_notes(tables)), each)


class _Scans:
    """The volumes of the rated participants, by scan."""

    def __init__(self, volumes: pd.DataFrame, ratings: pd.DataFrame) -> None:
        people = set(map(unpadded, ratings["participant_id"]))
        needed = [*SCAN_IDS, *_PARTS, "volume_mm3", "qc", "labels_sha256", "source_sha256"]
        needed += ["same_scan", "same_result"]
        rated = volumes["participant_id"].astype("str").map(unpadded).isin(people)
        table = volumes[rated].reindex(columns=needed, fill_value=MISSING)
        self.rows: dict[ScanKey | None, list[Row]] = {}
        self._of_person: dict[str, list[ScanKey]] = defaultdict(list)
        volume: Row
        for volume in table.astype(object).itertuples():
            scan = (volume.participant_id, volume.session_id, volume.run)
            if scan not in self.rows:
                self._of_person[unpadded(scan[0])].append(scan)
            self.rows.setdefault(scan, []).append(volume)

    def find(self, rating: Row) -> ScanKey | None:
        """The session or run may be left out where only one scan fits."""
        named = (rating.participant_id, rating.session_id, rating.run)
        if named in self.rows:
            return named
        fitting = [
            scan
            for scan in self._of_person[unpadded(named[0])]
            if all(
                a == MISSING or unpadded(a) == unpadded(b) for a, b in zip(named, scan, strict=True)
            )
        ]
        exact = [
            scan for scan in fitting if list(map(unpadded, scan)) == list(map(unpadded, named))
        ]
        fitting = exact or fitting
        if len(fitting) > 1 and rating.rated_at == MISSING:
            cause = f"the rating fits {len(fitting)} scans of {named[0]}"
            remedy = "Give its participant_id, session_id and run as in group/volumes.tsv."
            raise UserError(rating.Index, cause, remedy)
        if len(fitting) > 1:
            # The review page named one scan, which has since been given a session or run label.
            judged = rating.labels_sha256
            fitting = [s for s in fitting if any(v.labels_sha256 == judged for v in self.rows[s])]
        return fitting[0] if len(fitting) == 1 else None


@cache
def _covers(named: tuple[str, ...], own: tuple[str, ...]) -> bool:
    return all(
        a == MISSING or a.casefold() == b.casefold() for a, b in zip(named, own, strict=True)
    )


def _same_digest(judged: str, present: object) -> bool | None:
    """None if either is unknown, as for ratings and volumes from elsewhere."""
    unknown = judged == MISSING or not isinstance(present, str) or present in ("", MISSING)
    return None if unknown else judged.lower() == present


def _is_of_scan(rating: Row, volume: Row) -> bool:
    same = _same_digest(rating.source_sha256, volume.source_sha256)
    return bool(volume.same_scan) if same is None else same


def _is_current(rating: Row, volume: Row) -> bool:
    if (same := _same_digest(rating.labels_sha256, volume.labels_sha256)) is not None:
        return same
    # Failing a whole scan, as for motion, judges the image and not any one set of labels.
    fails_scan = rating.rating == "fail" and set(_parts(rating)) == {MISSING}
    return _is_of_scan(rating, volume) and (fails_scan or bool(volume.same_result))


def _can_take(volume: Row, rating: str) -> bool:
    return bool(volume.qc != "invalid" and (rating == "fail" or pd.notna(volume.volume_mm3)))


def _precedence(rating: Row) -> tuple[int, str, bool]:
    specific = sum(part != MISSING for part in _parts(rating))
    return specific, _time(rating), rating.rating == "fail"


def _time(rating: Row) -> str:
    return "" if rating.rated_at == MISSING else str(rating.rated_at)


def _overridden(volumes: pd.DataFrame, verdicts: dict[int, list[Row]]) -> pd.DataFrame:
    qc = volumes["qc"].tolist()
    reasons = volumes["qc_reason"].tolist()
    is_unchecked = (
        volumes.get("labels_sha256", pd.Series([MISSING] * len(qc))).fillna(MISSING) == MISSING
    )
    for place, ratings in verdicts.items():
        if failed := [rating.reason for rating in ratings if rating.rating == "fail"]:
            given = "; ".join(dict.fromkeys(text for text in failed if text != MISSING))
            qc[place], reasons[place] = "fail", f"{FAILED}{given or 'no reason given'}"
        elif qc[place] == "fail":
            qc[place], reasons[place] = "pass", f"{OVERRULED}{reasons[place]}"
        elif is_unchecked[place]:  # so that the statistics do not fail it as implausible
            reasons[place] = "passed by visual rating"
    return volumes.assign(qc=qc, qc_reason=reasons)


def _notes(status: list[Status], verdicts: dict[int, list[Row]], changed: int) -> tuple[str, ...]:
    notes = [f"Ratings cover {len(verdicts):,} of the volumes, and change the QC of {changed:,}."]
    counts = Counter(status)
    notes += [
        f"{counts[name]:,} of {len(status):,} ratings {why}, and are not applied; "
        "ratings_applied.tsv keeps them."
        for name, why in _NOT_APPLIED.items()
        if counts[name]
    ]
    if split := sum(len({each.rating for each in ratings}) > 1 for ratings in verdicts.values()):
        notes.append(
            f"Raters disagree about {split:,} of the rated volumes, which count as failed."
        )
    return tuple(notes)


def _withdrawn_failures(votes: Votes, rows: Sequence[Row]) -> Iterator[str]:
    """Two people who saved under one name look like one who thought again."""
    counts: Counter[str] = Counter()
    for numbers in (own for by_rater in votes.values() for own in by_rater.values()):
        own = [rows[number] for number in numbers]
        last = max(own, key=_precedence)
        elsewhere = (each for each in own if each.file != last.file and each.rating == "fail")
        if last.rating == "pass" and any(elsewhere):
            counts[last.rater] += 1
    for rater, count in counts.items():
        yield (
            f"{rater} fails {count:,} volumes in one file and passes them in another, which "
            "counts. If two people rated, give each a name of their own in the rater column."
        )


def _by_subject(
    volumes: pd.DataFrame, verdicts: dict[int, list[Row]], features: dict[Any, list[Row]]
) -> pd.DataFrame:
    """The ratings that count, of what two or more people rated."""
    shared = [place for place, ratings in verdicts.items() if len(ratings) > 1]
    subjects = volumes.loc[shared].reindex(columns=SUBJECT[1:], fill_value=MISSING)
    rows = [
        (SEGMENTATION, *subject, rating.rater, rating.rating, rating.reason)
        for place, *subject in subjects.itertuples(name=None)
        for rating in verdicts[place]
    ]
    rows += [
        (feature, *scan, *[MISSING] * len(_PARTS), rating.rater, getattr(rating, feature), MISSING)
        for (feature, scan), ratings in features.items()
        for rating in ratings
    ]
    table = pd.DataFrame(rows, columns=[*SUBJECT, "rater", "rating", "reason"], dtype="str")
    # One spelling for each rater.
    spellings = table.groupby(table["rater"].map(rater_key))["rater"]
    return table.assign(rater=spellings.transform("first"))


def _agreement_notes(tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    if (table := tables.get("rater_agreement")) is None:
        return
    overall = table[(table["rated"] == SEGMENTATION) & (table["structure"] == "all")]
    row: Row
    for row in overall.head(_MOST_PAIRS_NOTED).itertuples():
        kappa = f"; kappa {row.kappa:.2f}" if pd.notna(row.kappa) else ""
        yield (
            f"Raters {row.rater_a} and {row.rater_b} agree on {row.n_agree:,} of {row.n_rated:,} "
            f"volumes ({row.agreement_pct:.0f}%{kappa}): see rater_agreement.tsv and "
            "rater_differences.tsv."
        )


def _failures_by_rating(
    volumes: pd.DataFrame, scans: _Scans, features: dict[Any, list[Row]]
) -> pd.DataFrame:
    """A scan has the level that it was given last."""
    rows = []
    for feature in FEATURES:
        levels = {
            scan: getattr(max(reversed(ratings), key=_time), feature)
            for (name, scan), ratings in features.items()
            if name == feature
        }
        present = set(levels.values())
        for level in (
            *(name for name in LEVELS if name in present),
            *natsorted(present - {*LEVELS}),
        ):
            places = [v.Index for scan in levels if levels[scan] == level for v in scans.rows[scan]]
            rows += [(feature, level, *counts) for counts in _failure_counts(volumes.loc[places])]
    return pd.DataFrame(rows, columns=_FAILURE_COLUMNS)


def _failure_counts(volumes: pd.DataFrame) -> list[tuple[object, ...]]:
    judged = volumes[volumes["qc"] != "invalid"]
    judged = pd.concat([judged.assign(structure="all"), judged])
    judged = judged.assign(failed=judged["qc"] == "fail")
    keys = ["method", "structure"]
    by_scan = judged.groupby([*keys, *SCAN_IDS], sort=False, observed=True)["failed"]
    counts = (
        by_scan.agg(["size", "any", "sum"])
        .groupby(keys, sort=False, observed=True)
        .agg(scans=("any", "size"), bad=("any", "sum"), all=("size", "sum"), failed=("sum", "sum"))
    )
    counts["pct"] = 100 * counts["failed"] / counts["all"]
    return list(counts.reset_index().itertuples(index=False, name=None))
