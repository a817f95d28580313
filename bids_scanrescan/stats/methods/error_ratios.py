"""Ratios of two methods' errors on the same scans, with intervals from bootstrapping people."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.change.scores import Changes, squared_differences
from bids_scanrescan.stats.numerics.arrays import Array, finite, only, zeroed
from bids_scanrescan.stats.numerics.bootstrap import MIN_PEOPLE, normal_estimate
from bids_scanrescan.stats.numerics.heavy_tails import stated_limits
from bids_scanrescan.stats.numerics.inference import (
    LIMIT_Z,
    Estimate,
    across_structures,
    with_adjusted_p,
)
from bids_scanrescan.stats.numerics.rows import Columns, Rows, reasons, with_limits
from bids_scanrescan.stats.reliability.within import Within, sets_for
from bids_scanrescan.stats.sample.cube import ALL, FAILED, Sample
from bids_scanrescan.stats.sample.scan_sets import ScanSets
from bids_scanrescan.study.results.reasons import SEPARATOR, Reason
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING

_FAMILY = ["failed", "basis", "span", "group"]


def error_comparisons(
    sample: Sample, headline: list[ScanSets], changes: Changes | None, pooled: Array
) -> pd.DataFrame:
    """`pooled` is of methods by structures: whether each may count towards the ratio over all."""
    rows = Rows()
    for failed in FAILED:
        if changes:
            _limits_of_agreement(rows, changes, failed, pooled)
        for sets in headline:
            _coefficients_of_variation(rows, sample, sets, failed, pooled)
    table = rows.frame()
    return table if table.empty else with_all_p(table)


def with_all_p(table: pd.DataFrame) -> pd.DataFrame:
    table = with_adjusted_p(table, _FAMILY)
    return table.assign(p_adjusted=across_structures(table, _FAMILY, "p_holm"))


def _limits_of_agreement(rows: Rows, changes: Changes, failed: str, pooled: Array) -> None:
    sample, scores = changes.sample, changes.scores("pct", failed)
    for a, b, names in sample.method_pairs():
        common = ~np.isnan(scores[:, :, a] + scores[:, :, b])
        squares = [
            LIMIT_Z**2 * squared_differences(only(common, scores[:, :, method]))
            for method in (a, b)
        ]
        keys = {"failed": failed, "basis": "loa", "span": Span.SAME_VISIT, "group": ALL} | names
        shared = bool(sample.shared_template[[a, b]].any())
        sums = [*map(zeroed, squares), ~np.isnan(squares[0])]
        _add(rows, sample, keys, sums, pooled[a] & pooled[b], shared)


def _coefficients_of_variation(
    rows: Rows, sample: Sample, sets: ScanSets, failed: str, pooled: Array
) -> None:
    volumes = sample.values(failed)
    for a, b, names in sample.method_pairs():
        common, own = ~np.isnan(volumes[:, :, a] + volumes[:, :, b]), sets_for(sample, sets, a, b)
        (first, n), (second, _) = (
            within.by_person(within.squared_cv, len(volumes))
            for within in (Within.of(own, only(common, volumes[:, :, method])) for method in (a, b))
        )
        keys = {"failed": failed, "basis": "wcv"} | sets.keys | names
        _add(rows, sample, keys, [first, second, n], pooled[a] & pooled[b], False)


def _add(
    rows: Rows, sample: Sample, keys: Columns, sums: list[Array], pooled: Array, shared: bool
) -> None:
    """`sums` are each person's squared errors by either method, and the number of them."""
    first, second, terms = map(sample.by_structure, sums)
    held = terms.any(axis=0)
    first, second, terms = first[:, held], second[:, held], terms[:, held]
    errors = np.sqrt(np.stack([first.sum(axis=0), second.sum(axis=0)]) / terms.sum(axis=0))

    def add(names: Array, n: Array, errors: Array, log_ratio: Estimate, of: str = MISSING) -> None:
        ratio = finite(errors[0] / errors[1])
        constant = (errors == 0).any(axis=0)
        unclear = np.isnan(log_ratio.limits[0]) & ~constant
        rows.add(
            keys,
            {"structure": names},
            n=n,
            error_a_pct=errors[0],
            error_b_pct=errors[1],
            **with_limits("ratio", ratio, stated_limits(ratio, np.exp(log_ratio.limits / 2))),
            pooled_over=of,
            p=only(~unclear, log_ratio.p),
            shared_template=shared,
            reason=reasons(
                (n < MIN_PEOPLE, Reason.TOO_FEW),
                (constant, Reason.IDENTICAL),
                (unclear & (n >= MIN_PEOPLE), Reason.SAME_RATIO),
                (shared, Reason.SHARED_TEMPLATE),
            ),
        )

    if not held.any():
        return
    names, n = np.array(list(sample.sides), dtype=object)[held], (terms > 0).sum(axis=0)
    add(names, n, errors, sample.bootstrap.log_ratio(first, second))
    # A structure that is always the same, or that few people have, would spoil the mean.
    sound = pooled[held] & (errors > 0).all(axis=0) & (n >= n.max() / 2)
    if sound.sum() > 1:
        present = terms[:, sound] > 0
        top, bottom = sample.bootstrap.sums(present, first[:, sound], second[:, sound])
        people = present.any(axis=1).sum(keepdims=True)
        overall = normal_estimate(np.log(top / bottom).mean(axis=1, keepdims=True), people)
        geometric = np.exp(np.log(errors[:, sound]).mean(axis=1, keepdims=True))
        add(np.array([ALL]), people, geometric, overall, SEPARATOR.join(names[sound]))
