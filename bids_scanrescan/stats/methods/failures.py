"""How often segmentations fail, whether methods fail on the same people, and what is missing."""

import numpy as np
import pandas as pd
from statsmodels.stats.proportion import proportion_confint

from bids_scanrescan.stats.change.scores import Changes
from bids_scanrescan.stats.numerics.arrays import Array, finite
from bids_scanrescan.stats.numerics.inference import ALPHA
from bids_scanrescan.stats.numerics.rows import Columns, Rows, Tables, with_limits
from bids_scanrescan.stats.sample.cube import ALL, Sample
from bids_scanrescan.study.results.reasons import Absence
from bids_scanrescan.study.structures import MISSING


def clustered_rate(events: Array, trials: Array) -> tuple[Array, Array]:
    """A rate over people (axis 0), with exact binomial limits at its effective sample size.

    With no events, or no other outcome, the clustering is unknown and each person counts once.
    """
    n, total = (trials > 0).sum(axis=0), trials.sum(axis=0)
    rate = events.sum(axis=0) / total
    spread = ((events - rate * trials) ** 2).sum(axis=0) / total**2 * n / (n - 1)
    size = np.clip(np.nan_to_num(rate * (1 - rate) / spread, nan=0), n, total)
    return rate, np.stack(proportion_confint(rate * size, size, ALPHA, method="beta"))


def _columns(counts: Array) -> Columns:
    """`counts` holds each kind of count, for each person."""
    volumes, failed, invalid, changes, failed_changes = counts
    rate, limits = clustered_rate(failed, volumes)
    return {
        "n": (volumes > 0).sum(axis=0),
        "n_volumes": volumes.sum(axis=0),
        "failed_volumes": failed.sum(axis=0),
        "invalid_volumes": invalid.sum(axis=0),
        **with_limits("failure_pct", 100 * rate, 100 * limits),
        "n_changes": changes.sum(axis=0),
        "failed_changes": failed_changes.sum(axis=0),
        "subjects_with_failure": (failed > 0).sum(axis=0),
        "subjects_with_invalid": (invalid > 0).sum(axis=0),
        "subjects_tried": (volumes + invalid > 0).sum(axis=0),
    }


def failure_tables(sample: Sample, changes: Changes | None) -> Tables:
    none = sample.failed[:, :0]
    flags = [~np.isnan(sample.volumes) | sample.failed, sample.failed, sample.invalid]
    flags += [changes.present, changes.failed] if changes else [none, none]
    structures = list(sample.sides)
    member = sample.structure[:, None] == np.array(structures, dtype=object)
    counts = (np.stack([flag.sum(axis=1) for flag in flags]) @ (1.0 * member)).astype(int)
    axes, offered = (sample.method_axis, {"structure": structures}), sample.offered @ member
    by_structure, overall, by_group = Rows(), Rows(), Rows()
    by_structure.add(*axes, keep=offered, **_columns(counts))
    overall.add(sample.method_axis, **_columns(counts.sum(axis=3)))
    for group, people in sample.by_group() if len(set(sample.groups)) > 1 else ():
        by_group.add(*axes, {"group": group}, keep=offered, **_columns(counts[:, people]))
    return {
        "failures": by_structure.frame(),
        "failures_overall": overall.frame(),
        "failures_by_group": by_group.frame(),
        "failure_overlap": _overlap(sample, structures, counts[0] > 0, counts[1] > 0),
    }


def _overlap(sample: Sample, structures: list[str], tried: Array, failed: Array) -> pd.DataFrame:
    rows = Rows()
    for a, b, names in sample.method_pairs() if failed.any() else ():
        common = tried[:, a] & tried[:, b]
        common, first, second = (
            np.column_stack([x, x.any(axis=1)])
            for x in (common, failed[:, a] & common, failed[:, b] & common)
        )
        n, in_a, in_b, both = (x.sum(axis=0) for x in (common, first, second, first & second))
        expected = in_a * in_b / n
        rows.add(
            names,
            {"structure": [*structures, ALL]},
            keep=n > 0,
            n=n,
            both=both,
            only_a=in_a - both,
            only_b=in_b - both,
            expected_both=expected,
            kappa=finite(2 * (both - expected) / (in_a + in_b - 2 * expected)),
        )
    return rows.frame()


def missing(sample: Sample) -> pd.DataFrame:
    """Each scan that a method lacks, and each value that it lacks of a scan that it has."""
    (at, labels), rows = sample.listed_scans(), Rows()
    labels["scan"] = sample.scan_names[at[1]]
    has = np.asarray(~np.isnan(sample.volumes))
    lacking, absent = sample.offered & ~has[at], np.asarray(~has[at].any(axis=2))
    causes = [sample.invalid[at].any(axis=2), has.sum(axis=(1, 3))[at[0]] == 0]
    offered = sample.offered.sum(axis=1)
    rows.add(
        labels,
        sample.method_axis,
        dict.fromkeys(sample.measure_axis, MISSING),
        keep=absent,
        n_missing=offered,
        n_structures=offered,
        reason=np.select(causes, [Absence.INVALID, Absence.PERSON], Absence.SCAN),
    )
    rows.add(
        labels,
        sample.method_axis,
        sample.measure_axis,
        keep=lacking & ~absent[..., None],
        n_missing=1,
        n_structures=offered[:, None],
        reason=np.where(sample.invalid[at], Absence.INVALID, f"no {sample.measure.noun}"),
    )
    return rows.frame().sort_values("participant_id", kind="stable", ignore_index=True)
