"""Values that a table implies: sums of its structures, and the levels behind its changes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.spellings import key, match_name
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.table.validation import labels, require_columns, value_column
from bids_scanrescan.study.visit_words import order_labels

_TABLE = "the table of changes"
BASELINE, _START = 100.0, "baseline"


def with_sums(sample: Sample) -> Sample:
    """A sum is missing where any part is, and fails where any part does."""
    for name, parts in sample.options.sums.items():
        if name in sample.sides:
            raise UserError("--sum", f"there is already a structure {name}", "Give another name.")
        own = [_measures(sample, part) for part in parts]
        sides = [list(sample.hemisphere[each]) for each in own]
        if len({x[0] for x in own}) < len(own) or sample.origin[np.concatenate(own)].any():
            cause = f"{some(parts)} repeat a structure, or hold values that reach zero"
            raise UserError("--sum", cause, "Name different structures.")
        # Where the parts do not all have the same sides, every side of each is added.
        alike = all(each == sides[0] for each in sides)
        added = np.array(own).T if alike else np.concatenate(own)[None]
        new = {
            "structure": np.full(len(added), name, dtype=object),
            "hemisphere": np.array(sides[0] if alike else [MISSING], dtype=object),
            "origin": np.zeros(len(added)),
            "volumes": sample.volumes[..., added].sum(axis=-1),
            "failed": sample.failed[..., added].any(axis=-1),
            "invalid": sample.invalid[..., added].any(axis=-1),
            "offered": sample.offered[:, added].all(axis=-1),
        }
        if sample.surfaces is not None:
            new["surfaces"] = new["volumes"] * np.nan
        joined = {x: np.concatenate([getattr(sample, x), new[x]], axis=-1) for x in new}
        sample = replace(sample, **joined)  # type: ignore[arg-type]
    return sample


def _measures(sample: Sample, part: str) -> Array:
    for name, own in sample.sides.items():
        if key(name) in (key(part), key(match_name(part) or "")):
            return own
    raise UserError("--sum", f"there is no {part}", f"Choose from {some(sample.sides, 30)}.")


def as_levels(changes: pd.DataFrame, options: AnalysisOptions) -> pd.DataFrame:
    """Each person starts at 100, and each change from baseline gives a later level.

    The rows keep their places. The baselines that the table lacks come after them.
    """
    column, changes = value_column(changes, Kind.CHANGE), changes.reset_index(drop=True)
    require_columns(changes, ["participant_id", "structure", column], _TABLE)
    change = pd.to_numeric(changes[column], errors="coerce").astype(float)
    if (bad := (change.isna() & (labels(changes[column]) != MISSING)) | (change <= -100)).any():
        cause = f"{changes[column][bad].iloc[0]} is no percent change"
        raise UserError(f"{_TABLE}, row {bad.argmax() + 1}", cause, "Correct it, or write n/a.")
    people, days = changes["participant_id"], _days_from_baseline(changes, change, options)
    if (undated := days.isna() & change.notna()).any():
        cause = (
            f"it does not say how long after baseline {some(people[undated].unique())} were scanned"
        )
        remedy = (
            "Give a column of days, months or years, or --days-between. Dates will do if each "
            "baseline has a row, with a change of 0."
        )
        raise UserError(_TABLE, cause, remedy)
    if (early := (days < 0) | ((days == 0) & (change.abs() > 0))).any():
        cause = f"it gives a change at or before the baseline of {some(people[early].unique())}"
        raise UserError(_TABLE, cause, "Correct the time, or remove the row.")
    days = days.fillna(days.max() + 1)  # of rows that have no change either
    number = days.where(days > 0).groupby(people, observed=True).rank("dense")
    table = changes.drop(columns=[column, "acq_time"], errors="ignore").assign(
        session_id=number.map("followup{:.0f}".format).where(days > 0, _START),
        run=MISSING,
        days_from_baseline=days,
        volume_mm3=BASELINE + change.where(days > 0, 0),
    )
    measures = table.columns.intersection(["participant_id", "method", "structure", "hemisphere"])
    start = table.sort_values("days_from_baseline", kind="stable").drop_duplicates(list(measures))
    start = start[start["days_from_baseline"] > 0]
    _require_first_scanners(table, people[~people.isin(people[days == 0])])
    start = start.assign(session_id=_START, days_from_baseline=0, volume_mm3=BASELINE)
    # A reason vouches for the row, so that a wrong change cannot fail its baseline.
    return pd.concat([table, start.assign(qc="pass", qc_reason=_START)], ignore_index=True)


def _days_from_baseline(
    changes: pd.DataFrame, change: "pd.Series[float]", options: AnalysisOptions
) -> "pd.Series[float]":
    """From a column of times, else from the baseline's date, else from the stated interval."""
    given = changes.reindex(columns=["days_from_baseline", "acq_time", "session_id", "group"])
    days = pd.to_numeric(given["days_from_baseline"], errors="coerce").astype(float)
    dates = pd.to_datetime(given["acq_time"], format="ISO8601", utc=True, errors="coerce")
    people = changes["participant_id"]
    first = dates.groupby(people, observed=True).transform("min")
    unchanged = (change.fillna(0) == 0) | (dates != first)
    since = (dates - first).dt.round("D").dt.days
    # A change of exactly zero may be a follow-up's, but not in most people.
    has_start = unchanged.groupby(people, observed=True).transform("all")
    if has_start[dates.notna()].mean() > 0.5:
        days = days.fillna(since.where(has_start))
    visits, groups = (pd.Series(labels(given[x])).astype(object) for x in ("session_id", "group"))
    order = order_labels(visits.unique(), options.session_order)
    has_starts = (change[visits == order[0]].fillna(0) == 0).all()
    steps = visits.map({name: n for n, name in enumerate(order, 0 if has_starts else 1)})
    interval = groups.map(options.days_between_by_group).astype(float)
    return days.fillna(steps * interval.fillna(options.days_between or np.nan))


def _require_first_scanners(table: pd.DataFrame, unstarted: "pd.Series[str]") -> None:
    """A baseline is taken to be on the first follow-up's scanner, but not if people switched."""
    for name in table.columns.intersection(["scanner", "site", "protocol"]):
        known = table[name].mask(labels(table[name]) == MISSING)
        most = known.groupby(table["participant_id"], observed=True).nunique().max()
        if most > 1 and len(unstarted):
            people = some(unstarted.unique(), 3)
            cause = f"people changed {name}, and it does not give the baseline's {name} of {people}"
            remedy = (
                f"Add a row for each baseline, with its {name}, a time of 0 and a change of 0. "
                f"To ignore the {name}, give --columns {name}=none."
            )
            raise UserError(_TABLE, cause, remedy)
