"""How far apart two groups' own rates lie, and which method parts them best."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.arrays import Array, median, only, zeroed
from bids_scanrescan.stats.numerics.bootstrap import normal_estimate
from bids_scanrescan.stats.numerics.inference import with_adjusted_p
from bids_scanrescan.stats.numerics.rows import Rows, whole_numbers, with_limits
from bids_scanrescan.stats.rates.own_rates import OwnRates
from bids_scanrescan.stats.sample.cube import Sample

Pair = tuple[str, str]


def _separation(sample: Sample, groups: Pair, slopes: Array) -> tuple[Array, Array]:
    """Cohen's d of people's own slopes (axis 0), for the sample and each resample; and people."""
    moments = []
    for group in groups:
        own = only((sample.groups == group).reshape(-1, *[1] * (slopes.ndim - 1)), slopes)
        present = ~np.isnan(own)
        moments.append(sample.bootstrap.sums(present, present, zeroed(own), zeroed(own) ** 2))
    (n_a, a, aa), (n_b, b, bb) = moments
    variance = (aa - a**2 / n_a + bb - b**2 / n_b) / (n_a + n_b - 2)
    return (a / n_a - b / n_b) / np.sqrt(variance), np.minimum(n_a, n_b)[0]


def _comparable_slopes(rates: OwnRates) -> Array:
    """Without those of people who left early, which are mostly error."""
    slopes: Array = rates.slope.copy()
    for _, people in rates.sample.by_group():
        years = only(~np.isnan(slopes[people]), rates.years[people])
        slopes[people] = only(years >= median(years) / 2, slopes[people])
    return slopes


def separations(rates: OwnRates, pairs: list[Pair]) -> pd.DataFrame:
    sample, rows, slopes = rates.sample, Rows(), _comparable_slopes(rates)
    for groups in pairs:
        found = normal_estimate(*_separation(sample, groups, slopes))
        rows.add(
            sample.method_axis,
            sample.measure_axis,
            dict(zip(("group_a", "group_b"), groups, strict=True)),
            **with_limits("separation", found.value, found.limits),
        )
    return rows.frame()


def separation_comparisons(rates: OwnRates, pairs: list[Pair]) -> pd.DataFrame:
    """On the people whose slope both methods give."""
    sample, rows, slopes = rates.sample, Rows(), _comparable_slopes(rates)
    for groups in pairs:
        for a, b, names in sample.method_pairs():
            both = slopes[:, [a, b]]
            both = only(~np.isnan(both).any(axis=1, keepdims=True), both)
            each, n = _separation(sample, groups, both)
            # Along the direction in which the groups differ, whichever that is.
            each *= np.sign(each[0].sum(axis=0))
            found = normal_estimate(each[:, 0] - each[:, 1], n[0])
            rows.add(
                names,
                sample.measure_axis,
                dict(zip(("group_a", "group_b"), groups, strict=True)),
                keep=~np.isnan(found.value),
                n=(~np.isnan(both[np.isin(sample.groups, groups), 0])).sum(axis=0),
                separation_a=each[0, 0],
                separation_b=each[0, 1],
                **with_limits("gain", found.value, found.limits),
                p=found.p,
            )
    return with_adjusted_p(whole_numbers(rows.frame()), ["group_a", "group_b"])
