"""Each person's change from their first usable visit to their last, and their rate over all."""

from itertools import pairwise

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, count, mean, only, squares, zeroed
from bids_scanrescan.stats.numerics.rows import Rows
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.scan_sets import visit_days
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.spans import DAYS_IN_A_YEAR, STEADY_DAYS
from bids_scanrescan.study.structures import MISSING
from bids_scanrescan.study.visit_words import in_known_order, order_labels


def own_changes(sample: Sample, methods: list[str]) -> pd.DataFrame:
    """A row for each person, method and measure; NaN where there are not two usable visits."""
    chosen = sample.options.change_visits
    visits = np.array(chosen) - 1 if chosen else np.arange(sample.visit.max() + 1)
    if visits[-1] > sample.visit.max():
        cause = f"there is no visit {visits[-1] + 1}"
        raise UserError("--change-visits", cause, f"Give 1 to {sample.visit.max() + 1}.")
    of_visit = [sample.visit == visit for visit in visits]
    values = np.stack([mean(sample.values("excluded")[:, own], 1) for own in of_visit], axis=1)
    days = visit_days(sample)[:, visits]
    # A person's own dates overrule the order of the study's labels.
    dated = (~np.isnan(days) | (count(values, (2, 3)) == 0)).all(axis=1, keepdims=True)
    time = np.where(dated, days, visits)[..., None, None]
    present, people = ~np.isnan(values), np.argsort(sample.people, kind="stable")
    first = np.where(present, time, np.inf).argmin(axis=1)
    last = len(visits) - 1 - np.where(present, time, -np.inf)[:, ::-1].argmax(axis=1)
    paired = present[people].sum(axis=1) > 1

    def at(by_visit: Array, visit: Array) -> Array:
        by_visit = by_visit.reshape(by_visit.shape + (1,) * (4 - by_visit.ndim))
        found = np.take_along_axis(by_visit, visit[:, None], axis=1)[people, 0]
        return np.where(paired, found, MISSING if found.dtype == object else np.nan)

    sessions, scanners = (
        np.stack([_of_visit(sample, labels, own) for own in of_visit], axis=1)
        for labels in (sample.scan_column("session_id"), sample.scanners[sample.scanner])
    )
    rate, leverage, off_line = _line(100 * np.log(values), only(present, days[..., None, None]))
    rows = Rows()
    rows.add(
        {"participant_id": sample.people[people]},
        {"method": methods},
        sample.measure_axis,
        keep=sample.offered,
        session_id_a=at(sessions, first),
        session_id_b=at(sessions, last),
        scanner_a=at(scanners, first),
        scanner_b=at(scanners, last),
        days=at(days, last) - at(days, first),
        first_value=at(values, first),
        second_value=at(values, last),
        n_visits=present.sum(axis=1)[people],
        rate=rate[people],
        leverage=leverage[people],
        off_line=off_line[people],
        switched=_varies(scanners, present)[people],
    )
    return rows.frame()


def _line(logs: Array, days: Array) -> tuple[Array, Array, Array]:
    """The slope over the dated visits, its variance for a unit of error, and the worst residual."""
    years = days / DAYS_IN_A_YEAR
    followed = np.fmax.reduce(days, axis=1) - np.fmin.reduce(days, axis=1) > STEADY_DAYS
    leverage = only(followed, 1 / squares(years, 1))
    years, logs = years - mean(years, 1)[:, None], only(~np.isnan(years), logs)
    rate = zeroed(years * logs).sum(axis=1) * leverage
    residuals = logs - mean(logs, 1)[:, None] - rate[:, None] * years
    return rate, leverage, np.fmax.reduce(np.abs(residuals), axis=1)


def _varies(labels: Array, present: Array) -> Array:
    """Whether a person's usable visits have two different labels."""
    codes = only(labels != MISSING, pd.factorize(labels.ravel())[0].reshape(labels.shape))
    codes = only(present, codes[..., None, None])
    return np.asarray(np.fmax.reduce(codes, axis=1) > np.fmin.reduce(codes, axis=1))


def _of_visit(sample: Sample, labels: Array, scans: Array) -> Array:
    """What each person's scans of one visit have in `labels`; all of them, if they differ."""
    texts, made = labels[:, scans], sample.scanned[:, scans]
    joined = [" and ".join(sorted(set(row[own]))) for row, own in zip(texts, made, strict=True)]
    return np.array(joined, dtype=object)


def dates_against_labels(sample: Sample) -> dict[str, tuple[str, str]]:
    """By person: two visits, as their labels or --session-order put them, dated the other way."""
    stated, found = sample.options.session_order, {}
    labels = order_labels(sample.scans["session_id"], stated)
    visits = sample.scans.dropna(subset="day").groupby(["participant_id", "session_id"])["day"]
    days = np.floor(visits.min()).unstack().reindex(columns=labels)
    for person, own in zip(days.index, days.to_numpy(float), strict=True):
        for a, b in pairwise(np.flatnonzero(~np.isnan(own))):
            pair = labels[a], labels[b]
            if own[b] < own[a] and MISSING not in pair and (stated or in_known_order(*pair)):
                found[str(person)] = pair
    return found
