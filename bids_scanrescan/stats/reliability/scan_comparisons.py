"""Morey's tables: volumes, and their reliability in each comparison of scans."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import (
    Array,
    count,
    mean,
    only,
    percent_difference,
    variance,
)
from bids_scanrescan.stats.numerics.inference import REPEATABILITY, mean_estimate, sd_limits
from bids_scanrescan.stats.numerics.rows import Columns, Rows, reasons, with_limits
from bids_scanrescan.stats.reliability import icc
from bids_scanrescan.stats.sample.cube import ALL, FAILED, Sample
from bids_scanrescan.stats.sample.scan_sets import common_word, day_columns, span_between
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.structures import MISSING

# Of more scans than this in a series, each is compared with the first and with the next only.
_EVERY_PAIR_UP_TO = 20


class Comparison(NamedTuple):
    name: str
    interval: str
    columns: Array

    @property
    def keys(self) -> Columns:
        return {"comparison": self.name, "interval": self.interval}


def pairwise(sample: Sample) -> list[Comparison]:
    """The runs of each visit, and then each run across visits."""
    found = []
    for interval, series in (("within", sample.visit), ("between", sample.run)):
        for each in np.unique(series):
            scans = np.flatnonzero(series == each)
            for i, j in combinations(range(len(scans)), 2):
                columns = scans[[i, j]]
                wanted = len(scans) <= _EVERY_PAIR_UP_TO or i in (0, j - 1)
                if wanted and sample.scanned[:, columns].all(axis=1).any():
                    name = "-".join(sample.scan_names[columns])
                    found.append(Comparison(name, interval, columns))
    return found


def comparisons_of(sample: Sample, *methods: int) -> list[Comparison]:
    """Those whose scans all these methods have; the last is `all`, of every such scan."""
    has = count(sample.volumes[:, :, methods], (0, 3)).min(axis=1) > 0
    every = [Comparison(ALL, ALL, np.flatnonzero(has))] if has.sum() > 1 else []
    return [each for each in pairwise(sample) if has[each.columns].all()] + every


def spread_columns(values: Array) -> Columns:
    return {"n": count(values), "mean": mean(values), "sd": np.sqrt(variance(values))}


def descriptives(sample: Sample) -> pd.DataFrame:
    rows = Rows()
    for failed in FAILED:
        rows.add(
            {"failed": failed},
            sample.method_axis,
            sample.measure_axis,
            {"scan": sample.scan_names},
            keep=sample.offered[..., None],
            **spread_columns(np.moveaxis(sample.values(failed), 1, 3)),
        )
    return rows.frame()


def reliability_columns(values: Array) -> Columns:
    """`values` are the complete cases of people by scans by measures."""
    table, k, n = icc.mean_squares(values), values.shape[1], count(values[:, 0])
    variances = variance(values, axis=1)
    wsd, wcv = np.sqrt(mean(variances)), 100 * np.sqrt(mean(variances / values.mean(axis=1) ** 2))
    difference = only(k == 2, percent_difference(values[:, 0], values[:, 1]))
    bias = mean_estimate(difference)
    return {
        "n": n,
        "k": k,
        **icc.icc_columns(table),
        **with_limits("wsd", wsd, sd_limits(wsd, n * (k - 1))),
        **with_limits("rc", REPEATABILITY * wsd, sd_limits(REPEATABILITY * wsd, n * (k - 1))),
        **with_limits("wcv_pct", wcv, sd_limits(wcv, n * (k - 1))),
        "pct_volume_diff": mean(np.abs(difference)),
        **with_limits("bias_pct", bias.value, bias.limits),
        "reason": reasons(
            (n < icc.MIN_PEOPLE, Reason.ICC_FEW_PEOPLE),
            ((n >= icc.MIN_PEOPLE) & np.isnan(table.agreement), Reason.ICC_CONSTANT),
        ),
    }


def _tables(sample: Sample, people: Array) -> Iterator[tuple[Columns, Array, Comparison, Array]]:
    """Keys, the measures offered, the comparison and its complete cases."""
    comparisons = [comparisons_of(sample, m) for m in range(len(sample.methods))]
    for failed in FAILED:
        for m, method in enumerate(sample.methods):
            volumes = sample.values(failed)[people, :, m]
            for comparison in comparisons[m]:
                values = icc.complete_cases(volumes[:, comparison.columns])
                keys = {"failed": failed, "method": str(method)}
                yield keys, sample.offered[m], comparison, values


def reliability(sample: Sample, by_group: bool = False) -> pd.DataFrame:
    rows = Rows()
    for group, people in sample.by_group() if by_group else [(ALL, np.arange(len(sample.people)))]:
        for keys, offered, comparison, values in _tables(sample, people):
            present = ~np.isnan(values[:, 0])
            span, days = (x[people] for x in span_between(sample, comparison.columns))
            rows.add(
                keys | ({"group": group} if by_group else {}),
                sample.measure_axis,
                comparison.keys,
                keep=offered & (present.any(axis=0) | (not by_group)),
                span=common_word(span, present),
                scanners=common_word(_scanners(sample, comparison)[people], present),
                **day_columns(days, present),
                **reliability_columns(values),
            )
    return rows.frame()


def _scanners(sample: Sample, comparison: Comparison) -> Array:
    scanner = sample.scanner[:, comparison.columns]
    alike = np.where((sample.scanners == MISSING)[scanner[:, 0]], "unrecorded", "same")
    return np.where(np.ptp(scanner, axis=1) > 0, "different", alike)


def influence(sample: Sample) -> pd.DataFrame:
    """Leave each person out in turn, and name the one who moves the ICC most."""
    rows, measures = Rows(), np.arange(len(sample.structure))
    for keys, offered, comparison, values in _tables(sample, np.arange(len(sample.people))):
        terms = icc.additive_terms(values)
        whole = icc.mean_squares(values).agreement
        without = icc.agreement_from_sums([term.sum(axis=0) - term for term in terms])
        moved = np.nan_to_num(np.abs(without - whole) * terms[0], nan=-1)
        most, n = moved.argmax(axis=0), count(values[:, 0])
        squares = 1e4 * variance(values, axis=1) / values.mean(axis=1) ** 2
        rest = np.maximum(np.nansum(squares, axis=0) - squares[most, measures], 0)
        rows.add(
            keys,
            sample.measure_axis,
            {"comparison": comparison.name},
            keep=offered & (moved.max(axis=0) > 0),
            participant_id=sample.people[most],
            n=n,
            icc_a1=whole,
            icc_a1_without=without[most, measures],
            wcv_pct=np.sqrt(mean(squares)),
            wcv_pct_without=np.sqrt(rest / (n - 1)),
        )
    return rows.frame()
