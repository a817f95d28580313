"""Raters' verdicts for a participant's page, which the group level leaves in their folder."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.atomic import remove
from bids_scanrescan.io.tsv import read_table, write_table
from bids_scanrescan.qc.ratings.verdicts import RatedVolumes
from bids_scanrescan.study.participant_record import ParticipantRecord, Result
from bids_scanrescan.study.records import StructureMeasure
from bids_scanrescan.study.structures import BY_LABEL, MISSING

_TABLE = "rated"


class _Row(NamedTuple):
    """One rater's verdict on one volume, and the QC that all raters' verdicts gave it."""

    source: str
    method: str
    labels_sha256: str
    structure: str
    hemisphere: str
    qc: str
    qc_reason: str
    rater: str
    rating: str
    reason: str


@dataclass(frozen=True)
class Verdict:
    source: str
    rater: str
    rating: str
    reason: str
    about: str


def _stored(derivatives: Derivatives, person: str) -> set[_Row]:
    path = derivatives.table(person, _TABLE)
    return _rows(read_table(path)) if path.is_file() else set()


def _rows(table: pd.DataFrame) -> set[_Row]:
    texts = table.reindex(columns=_Row._fields).astype("str").fillna(MISSING).replace("", MISSING)
    return set(map(_Row._make, texts.itertuples(index=False, name=None)))


def store_verdicts(derivatives: Derivatives, rated: RatedVolumes) -> Iterator[str]:
    """Yields each participant whose verdicts have changed, once they are stored."""
    volumes = rated.volumes
    verdicts = volumes.join(rated.verdicts, how="inner")
    before = {path.parent.name for path in derivatives.root.glob(f"sub-*/sub-*_{_TABLE}.tsv")}
    concerned = volumes["participant_id"].isin({*before, *verdicts["participant_id"]})
    for name, own in volumes[concerned].groupby("participant_id", observed=True):
        person, analysed = str(name), set(zip(own["source"], own["method"], strict=True))
        old, path = _stored(derivatives, person), derivatives.table(person, _TABLE)
        new = {row for row in old if (row.source, row.method) not in analysed}
        new |= _rows(verdicts[verdicts["participant_id"] == person])
        if new == old:
            continue
        if new:
            write_table(pd.DataFrame(sorted(new)), path)
        else:
            remove(path)
            remove(path.with_suffix(".json"))
        yield person


def with_verdicts(
    derivatives: Derivatives, record: ParticipantRecord
) -> tuple[ParticipantRecord, list[Verdict]]:
    """The record with the raters' QC, and what each said. Replaced labels have no verdicts."""
    rows = defaultdict(list)
    for row in sorted(_stored(derivatives, record.participant_id)):
        rows[row[:5]].append(row)
    said: dict[Verdict, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))

    def rated(result: Result, measure: StructureMeasure) -> StructureMeasure:
        structure = BY_LABEL[measure.label]
        labels = (result.source, result.method.id, result.labels_sha256)
        for row in rows[*labels, structure.name, structure.hemisphere]:
            measure = replace(measure, qc=row.qc, qc_reason=row.qc_reason)  # type: ignore[arg-type]
            # Version 0.2.0 stored only the outcome.
            rating = row.qc if row.rating == MISSING else row.rating
            verdict = Verdict(row.source, row.rater, rating, row.reason, "")
            said[verdict][row.method].append(measure.label)
        return measure

    results = tuple(
        replace(result, structures=tuple(rated(result, each) for each in result.structures))
        for result in record.results
    )
    verdicts = [
        replace(verdict, about=_about(labels, record, verdict.source))
        for verdict, labels in said.items()
    ]
    return replace(record, results=results), verdicts


def _about(rated: Mapping[str, list[int]], record: ParticipantRecord, source: str) -> str:
    """`rated` has the structures of one scan that one verdict covers, by method."""
    counts = {
        result.method.id: len(result.structures)
        for result in record.results
        if result.source == source and result.structures
    }
    if counts == {method: len(labels) for method, labels in rated.items()}:
        return "the whole scan"
    parts = []
    for method, labels in sorted(rated.items()):
        titles = ", ".join(BY_LABEL[label].title for label in labels)
        parts.append(f"{method}: {'every structure' if len(labels) == counts[method] else titles}")
    return "; ".join(parts)
