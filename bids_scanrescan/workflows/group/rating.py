"""Ratings at the group level: those given now or else those stored."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from bids_scanrescan.derivatives.group_folder import RATINGS, GroupFolder
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.atomic import replacing
from bids_scanrescan.io.dates import DateOrder
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.qc.ratings.files import COLUMNS, read_ratings
from bids_scanrescan.qc.ratings.same_study import as_rated, extended, sameness
from bids_scanrescan.qc.ratings.verdicts import RatedVolumes, apply_ratings
from bids_scanrescan.reports.participant.ratings import store_verdicts
from bids_scanrescan.study.errors import UserError

_RATED = "rated_volumes"


def with_ratings(
    volumes: pd.DataFrame, folder: GroupFolder, paths: Sequence[Path], date_order: DateOrder | None
) -> RatedVolumes:
    """Ratings once given stay in force, for the study that they met, until others are."""
    notes = []
    if paths:
        ratings, same, rated = read_ratings(paths, date_order), None, as_rated(volumes)
        notes = _keep_replaced(folder, ratings)
    elif folder.has(RATINGS):
        ratings, before = read_ratings([folder.table(RATINGS)]), _rated_before(folder, volumes)
        same = sameness(volumes, before)
        rated = extended(before, volumes, same)
    else:
        return RatedVolumes(volumes, {}, ())
    result = apply_ratings(volumes, ratings, same)
    return replace(result, tables=result.tables | {_RATED: rated}, notes=(*result.notes, *notes))


def tell_participant_pages(derivatives: Derivatives, dataset: Path, rated: RatedVolumes) -> None:
    for person in store_verdicts(derivatives, rated):
        from bids_scanrescan.reports.participant.page import show_verdicts  # slow to import

        show_verdicts(derivatives, dataset, person)


def _rated_before(folder: GroupFolder, volumes: pd.DataFrame) -> pd.DataFrame:
    if folder.has(_RATED):
        return read_table(folder.table(_RATED))
    if not folder.has("volumes"):
        return volumes[:0]
    # Version 0.1.0 stored only the volumes, and knew a scan by its path.
    before = read_table(folder.table("volumes"))
    if "source" in before and {"source", "source_sha256"} <= set(volumes):
        digests = dict(zip(volumes["source"], volumes["source_sha256"], strict=True))
        before["source_sha256"] = before["source"].map(digests)
    return before


def _keep_replaced(folder: GroupFolder, given: pd.DataFrame) -> list[str]:
    """The stored table may be the last copy of someone's work."""
    if not folder.has(RATINGS):
        return []
    path, same = folder.table(RATINGS), [name for name in COLUMNS if name != "rater"]
    try:
        stored = read_ratings([path])[same].drop_duplicates()
        if len(stored.merge(given[same].drop_duplicates())) == len(stored):
            return []
    except UserError:
        pass  # a damaged table must not stop the ratings that take its place
    copy = Path("logs", f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}_ratings.tsv")
    with replacing(folder.root / copy) as partial:
        partial.write_bytes(path.read_bytes())
    return [f"Some stored ratings are not among those given, and no longer count; {copy} has them."]
