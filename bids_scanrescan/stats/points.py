"""Tables with a row for each person, from which figures are drawn."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.change.scores import OUTCOMES, Changes, first_two
from bids_scanrescan.stats.numerics.arrays import Array, percent_difference
from bids_scanrescan.stats.numerics.rows import Columns, Rows
from bids_scanrescan.stats.reliability.drift import without_drift
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.scan_sets import ScanSets
from bids_scanrescan.study.spans import Span

_QC = np.array(["pass", "fail"], dtype=object)


def _people(sample: Sample, chosen: Array) -> tuple[Array, Columns]:
    """The order of these people by name, and their labels in that order."""
    order = np.argsort(sample.people[chosen], kind="stable")
    people = chosen[order]
    return order, {"participant_id": sample.people[people], "group": sample.groups[people]}


def scan_labels(sample: Sample) -> pd.DataFrame:
    scans = sample.scans.sort_values(["participant_id", "column"], ignore_index=True)
    since = sample.days - np.fmin.reduce(sample.days, axis=1, keepdims=True)
    table = scans[["participant_id", "session_id"]].assign(
        run=scans["run_as_written"],
        scan=sample.scan_names[scans["column"]],
        visit=scans["visit"] + 1,
        group=scans["group"],
        scanner=scans["scanner"],
        days=since[scans["person"], scans["column"]],
    )
    return table.infer_objects()


def _comparison(sample: Sample, first: Array, second: Array) -> Array:
    return np.asarray(sample.scan_names[first] + "-" + sample.scan_names[second])


def scan_pairs(sample: Sample, spans: list[ScanSets]) -> pd.DataFrame:
    rows = Rows()
    for sets in (sets for sets in spans if sets.span != Span.TREND):
        people, firsts = np.unique(sets.person, return_index=True)
        order, labels = _people(sample, people)
        people, firsts = people[order], firsts[order]
        occasion = sets.occasion[firsts]
        other = ((occasion >= 0) & (occasion != occasion[:, :1])).argmax(axis=1)
        a, b = sets.column[firsts, 0], sets.column[firsts, other]
        first, second = sample.volumes[people, a], sample.volumes[people, b]
        rows.add(
            {"span": sets.span},
            labels | {"comparison": _comparison(sample, a, b)},
            sample.method_axis,
            sample.measure_axis,
            keep=~np.isnan(first + second),
            first_value=first,
            second_value=second,
            difference_pct=percent_difference(first, second),
            qc=_QC[1 * (sample.failed[people, a] | sample.failed[people, b])],
        )
    return rows.frame()


def discrepancies(sample: Sample, headline: list[ScanSets]) -> pd.DataFrame:
    rows, (method, measure) = Rows(), np.indices(sample.offered.shape)
    sessions, runs = sample.scan_column("session_id"), sample.scan_column("run_as_written")
    for sets in headline:
        by_method = np.moveaxis(sample.volumes, 2, 0)
        values = np.stack([without_drift(sets.with_shift(), x)[0] for x in by_method], 2)
        # The ratio of each scan to the smallest of another occasion.
        ratios, partners = np.zeros(values.shape), np.zeros(values.shape, int)
        for member in range(values.shape[1]):
            elsewhere = (sets.occasion != sets.occasion[:, [member]])[..., None, None]
            against = np.nan_to_num(values[:, [member]] / values) * elsewhere
            ratios[:, member], partners[:, member] = against.max(axis=1), against.argmax(axis=1)
        flat = ratios.reshape(-1, *method.shape)
        which, member = np.divmod(flat.argmax(axis=0), values.shape[1])
        members = np.stack([member, partners[which, member, method, measure]])
        person, (a, b) = sets.person[which], np.sort(sets.column[which, members], axis=0)
        in_order = np.sort(members, axis=0)
        first, second = ((person, scan, method, measure) for scan in (a, b))
        rows.add(
            sample.method_axis,
            sample.measure_axis,
            sets.keys,
            keep=flat.max(axis=0) > 0,
            participant_id=sample.people[person],
            comparison=_comparison(sample, a, b),
            session_id_a=sessions[person, a],
            run_a=runs[person, a],
            session_id_b=sessions[person, b],
            run_b=runs[person, b],
            first_value=sample.volumes[first],
            second_value=sample.volumes[second],
            difference_pct=percent_difference(*values[which, in_order, method, measure]),
            qc=_QC[1 * (sample.failed[first] | sample.failed[second])],
        )
    return rows.frame()


def change_scores(changes: Changes) -> pd.DataFrame:
    sample, rows = changes.sample, Rows()
    order, labels = _people(sample, np.arange(len(sample.people)))
    rows.add(
        labels,
        changes.pair_axis,
        sample.method_axis,
        sample.measure_axis,
        keep=changes.present[order],
        **{f"change_{each}": changes.scores(each, "included")[order] for each in OUTCOMES},
        qc=_QC[1 * changes.failed[order]],
    )
    return rows.frame()


def bland_altman(changes: Changes) -> pd.DataFrame:
    sample, rows, columns = changes.sample, Rows(), {}
    order, labels = _people(sample, np.arange(len(sample.people)))
    for outcome in OUTCOMES:
        first, second = first_two(changes.scores(outcome, "included")[order])
        columns[f"mean_{outcome}"] = (first + second) / 2
        columns[f"difference_{outcome}"] = first - second
    failed = np.add(*first_two(np.where(changes.present, changes.failed, np.nan)[order]))
    axes = (labels, sample.method_axis, sample.measure_axis)
    rows.add(*axes, keep=~np.isnan(failed), **columns, qc=_QC[1 * (failed > 0)])
    return rows.frame()
