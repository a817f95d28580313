"""Mulder's descriptive tables: who was studied, and how much each group changed."""

from itertools import product

import numpy as np
import pandas as pd

from bids_scanrescan.stats.change.scores import OUTCOMES, Changes
from bids_scanrescan.stats.numerics.arrays import Array, count, mean, only, quantiles
from bids_scanrescan.stats.numerics.rows import Columns, Rows, Tables
from bids_scanrescan.stats.reliability.scan_comparisons import spread_columns
from bids_scanrescan.stats.sample.cube import FAILED, Sample
from bids_scanrescan.stats.sample.scan_sets import common_word, day_columns
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.table.validation import labels

_MOST_LEVELS = 8
_WHISKER = 1.5


def _distribution(values: Array) -> Columns:
    q1, middle, q3 = quantiles(values, [0.25, 0.5, 0.75])
    return {"n": count(values), "median": middle, "q1": q1, "q3": q3} | spread_columns(values)


def change_tables(changes: Changes) -> Tables:
    sample, overall, by_pair = changes.sample, Rows(), Rows()
    span, days = changes.spans
    for outcome, failed in product(OUTCOMES, FAILED):
        keys, scores = {"outcome": outcome, "failed": failed}, changes.scores(outcome, failed)
        means = np.stack([mean(scores[..., own], (1, 3)) for own in sample.sides.values()], axis=2)
        for group, people in sample.by_group():
            present = ~np.isnan(means[people])
            overall.add(
                keys,
                sample.method_axis,
                {"structure": list(sample.sides)},
                {"group": group},
                keep=present.any(axis=0),
                **_distribution(means[people]),
                span=common_word(span[people], present),
                **day_columns(days[people], present),
            )
            own = np.moveaxis(scores[people], 1, 3)
            box = _distribution(own)
            reach = _WHISKER * (box["q3"] - box["q1"])
            inside = only((own >= box["q1"] - reach) & (own <= box["q3"] + reach), own)
            by_pair.add(
                keys,
                sample.method_axis,
                sample.measure_axis,
                changes.pair_axis,
                {"group": group},
                keep=box["n"] > 0,
                **box,
                whisker_low=np.fmin.reduce(inside),
                whisker_high=np.fmax.reduce(inside),
            )
    return {"change": overall.frame(), "change_by_pair": by_pair.frame()}


def baseline_volumes(sample: Sample, changes: Changes | None) -> pd.DataFrame:
    rows, visit = Rows(), sample.visit[changes.before[0] if changes else 0]
    for failed, (group, people) in product(FAILED, sample.by_group()):
        columns = spread_columns(mean(sample.values(failed)[people][:, sample.visit == visit], 1))
        axes = ({"failed": failed}, sample.method_axis, sample.measure_axis, {"group": group})
        rows.add(*axes, keep=columns["n"] > 0, **columns)
    return rows.frame()


def demographics(sample: Sample, participants: pd.DataFrame | None) -> pd.DataFrame:
    """Mean and SD of each column of numbers, and counts of each column with a few values."""
    analysed = sample.scanned.any(axis=1)
    group = pd.Series(sample.groups[analysed], pd.Index(sample.people[analysed]), name="group")
    parts = [group.groupby(group).size().to_frame("n").assign(variable="people")]
    if participants is not None and "participant_id" in participants:
        known = participants.set_index(np.asarray(labels(participants["participant_id"])))
        known = known[~known.index.duplicated()].reindex(group.index)
        known = known.drop(columns=["participant_id", "group", "family"], errors="ignore")
        for name, column in known.items():
            texts = pd.Series(np.asarray(labels(column)), group.index, name="level")
            texts = texts[texts != MISSING]
            numbers = pd.to_numeric(texts, errors="coerce")
            if str(name).endswith("_id") or texts.empty:
                continue
            if numbers.notna().all() and numbers.nunique() > 2:
                found = pd.DataFrame(numbers.groupby(group).agg(n="count", mean="mean", sd="std"))
            elif texts.nunique() <= _MOST_LEVELS:
                found = texts.groupby([group[texts.index], texts]).size().to_frame("n")
                found = found.reset_index("level")
            else:
                continue
            parts.append(found.assign(variable=str(name)))
    table = pd.concat(parts).reset_index()
    table = table.reindex(columns=["group", "variable", "level", "n", "mean", "sd"])
    return table.assign(level=table["level"].astype("str").fillna(MISSING))
