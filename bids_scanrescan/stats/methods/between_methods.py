"""Two methods on the same scans: how their volumes agree, and how their ICCs differ."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import (
    Array,
    count,
    finite,
    first_present,
    mean,
    only,
    percent_difference,
    squares,
    variance,
    zeroed,
)
from bids_scanrescan.stats.numerics.bootstrap import MIN_PEOPLE, normal_estimate
from bids_scanrescan.stats.numerics.inference import LIMIT_Z, mean_of_relatives, with_adjusted_p
from bids_scanrescan.stats.numerics.pooling import pooling
from bids_scanrescan.stats.numerics.rows import Columns, Rows, reasons, whole_numbers, with_limits
from bids_scanrescan.stats.reliability import icc
from bids_scanrescan.stats.reliability.dice_tables import Overlaps
from bids_scanrescan.stats.reliability.scan_comparisons import Comparison, comparisons_of
from bids_scanrescan.stats.sample.cube import ALL, FAILED, Sample
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING


def method_agreement(
    sample: Sample, overlaps: Overlaps | None, compared: pd.DataFrame
) -> pd.DataFrame:
    """`compared` is the table of error comparisons."""
    rows = Rows()
    for failed, (a, b, names) in product(FAILED, sample.method_pairs()):
        both = sample.values(failed)[:, :, [a, b]]
        difference = both[:, :, 1] - both[:, :, 0]
        common = ~np.isnan(difference)
        first = np.take_along_axis(both, first_present(difference, 1)[:, :, None], axis=1)[:, 0]
        iccs = icc.icc_columns(icc.mean_squares(icc.complete_cases(first)))
        dice = only(common, overlaps.between_methods(a, b) if overlaps else np.nan)
        percent = percent_difference(both[:, :, 0], both[:, :, 1])
        means = mean(percent, axis=1)
        n, shift = count(means), mean_of_relatives(means, sample.families)
        rows.add(
            {"failed": failed} | names,
            sample.measure_axis,
            keep=common.any(axis=(0, 1)),
            n=n,
            n_scans=common.sum(axis=(0, 1)),
            dice_pct=mean(mean(dice, axis=1)),
            **_limits(difference, sample.families, "value"),
            **_limits(percent, sample.families, "pct"),
            **pooling(*shift, n, sample.options.margin_pct),
            **{name: x for name, x in iccs.items() if name.startswith(("icc_a1", "icc_c1"))},
        )
    table = whole_numbers(rows.frame())
    return table.assign(**_error_ratios(table, compared)) if len(table) else table


def _error_ratios(agreement: pd.DataFrame, compared: pd.DataFrame) -> Columns:
    """Of method_b over method_a, with the sides together, and in the largest of any groups."""
    keys = ["failed", "method_a", "method_b", "structure"]
    ends = ["ratio", "ratio_high", "ratio_low"]
    ratios = np.full((3, len(agreement)), np.nan)
    if len(compared):
        own = compared[(compared["basis"] == "wcv") & (compared["span"] != Span.LONG)]
        own = own.sort_values("n").drop_duplicates(keys, keep="last")
        ratios = finite(1 / agreement[keys].merge(own, how="left")[ends].to_numpy(float).T)
    return with_limits("error_ratio", ratios[0], ratios[1:])


def _limits(differences: Array, families: Array, unit: str) -> Columns:
    """Limits for one scan, from people who may each give several."""
    means, scans = mean(differences, axis=1), count(differences, axis=1)
    within = zeroed(squares(differences, axis=1).sum(axis=0) / (scans - (scans > 0)).sum(axis=0))
    sd = np.sqrt(variance(means) + (1 - mean(only(scans > 0, 1 / scans))) * within)
    bias = mean_of_relatives(means, families).estimate
    return with_limits(f"bias_{unit}", bias.value, bias.limits) | {
        f"lower_limit_{unit}": bias.value - LIMIT_Z * sd,
        f"upper_limit_{unit}": bias.value + LIMIT_Z * sd,
    }


def _widest(sample: Sample, a: int, b: int) -> Comparison | None:
    """All scans, unless some pair of scans has twice as many people."""
    has = ~np.isnan(sample.volumes[:, :, [a, b]].sum(axis=2)).all(axis=2)

    def merit(comparison: Comparison) -> float:
        return float(has[:, comparison.columns].all(axis=1).sum() * (1 + (comparison.name == ALL)))

    return max(comparisons_of(sample, a, b), key=merit, default=None)


def icc_comparisons(sample: Sample) -> pd.DataFrame:
    rows = Rows()
    for a, b, names in sample.method_pairs():
        if not (comparison := _widest(sample, a, b)):
            continue
        for failed in FAILED:
            both = sample.values(failed)[:, comparison.columns][:, :, [a, b]]
            complete = count(both, (1, 2)) == 2 * len(comparison.columns)
            terms = icc.additive_terms(only(complete[:, None, None], both))
            iccs = icc.agreement_from_sums(sample.bootstrap.sums(complete, *terms))
            z = icc.fisher_z(iccs, len(comparison.columns))
            axis, n, differences = sample.measure_axis, complete.sum(axis=0), z[:, 0] - z[:, 1]
            blocks: list[tuple[Any, ...]] = [(axis, n, iccs[0], differences)]
            if (sound := ~np.isnan(differences[0]) & (n >= n.max() / 2)).sum() > 1:
                overall = {"structure": [ALL], "hemisphere": [MISSING]}
                means = (x[..., sound].mean(axis=-1, keepdims=True) for x in (iccs[0], differences))
                blocks.append((overall, complete.any(axis=1).sum(keepdims=True), *means))
            for axis, n, (icc_a, icc_b), replicates in blocks:
                found = normal_estimate(replicates, n)
                rows.add(
                    {"failed": failed} | names,
                    axis,
                    keep=n >= icc.MIN_PEOPLE,
                    comparison=comparison.name,
                    n=n,
                    icc_a=icc_a,
                    icc_b=icc_b,
                    **with_limits("z_difference", found.value, found.limits),
                    p=found.p,
                    reason=reasons((n < MIN_PEOPLE, Reason.TOO_FEW)),
                )
    return with_adjusted_p(rows.frame(), ["failed"])
