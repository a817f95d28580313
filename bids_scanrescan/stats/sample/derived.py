"""Values that a table implies: sums of its structures, and the levels behind its changes."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.study.errors import UserError, some
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import VOLUME_COLUMN, Kind
from bids_scanrescan.study.spellings import key, match_name
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.table.validation import labels, require_columns, value_column

_TABLE = "the table of changes"
_BASELINE = 100.0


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
    """Each person starts at 100, and each change from baseline gives a later level."""
    column = value_column(changes, Kind.CHANGE)
    require_columns(changes, ["participant_id", "structure", column], _TABLE)
    change = pd.to_numeric(changes[column], errors="coerce").astype(float)
    if (bad := (change.isna() & (labels(changes[column]) != MISSING)) | (change <= -100)).any():
        cause = f"{changes[column][bad].iloc[0]} is no percent change"
        raise UserError(f"{_TABLE}, row {bad.argmax() + 1}", cause, "Correct it, or write n/a.")
    days = changes.get("days_from_baseline", pd.Series(np.nan, changes.index))
    days = pd.to_numeric(days, errors="coerce").astype(float)
    stated = pd.Series(labels(changes.get("group", days)), changes.index).astype(object)
    days = days.fillna(stated.map(options.days_between_by_group))
    days = days.fillna(options.days_between or np.nan)
    if (undated := days.isna() & change.notna()).any():
        people = some(changes["participant_id"][undated].unique())
        cause = f"it does not say how long after baseline {people} were scanned"
        raise UserError(_TABLE, cause, "Give a column of days, months or years, or --days-between.")
    table = changes.drop(columns=[column, VOLUME_COLUMN, "acq_time"], errors="ignore")
    table = table.assign(**{VOLUME_COLUMN: _BASELINE + change}, days_from_baseline=days.fillna(1))
    table = table[table["days_from_baseline"] > 0].sort_values("days_from_baseline", kind="stable")
    visit = table.groupby("participant_id", observed=True)["days_from_baseline"].rank("dense")
    table = table.assign(session_id=visit.astype(int), run=MISSING)
    measures = table.columns.intersection(["participant_id", "method", "structure", "hemisphere"])
    start = table.drop_duplicates(list(measures))
    start = start.assign(volume_mm3=_BASELINE, days_from_baseline=0, session_id=0, qc="pass")
    return pd.concat([start, table], ignore_index=True)
