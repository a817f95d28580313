"""Limits of agreement between two measurements of one change, without a model."""

from itertools import product

import numpy as np

from bids_scanrescan.stats.change.fits import Fits
from bids_scanrescan.stats.change.scores import OUTCOMES, Changes, first_two, squared_differences
from bids_scanrescan.stats.numerics.arrays import (
    Array,
    count,
    mean,
    median,
    only,
    quantiles,
    squares,
    variance,
    zeroed,
)
from bids_scanrescan.stats.numerics.bootstrap import MIN_PEOPLE, quantile_limits
from bids_scanrescan.stats.numerics.inference import (
    LIMIT_Z,
    MAD_TO_SD,
    REPEATABILITY,
    TAILS,
    mean_estimate,
    t_estimate,
)
from bids_scanrescan.stats.numerics.rows import Columns, Rows, Tables, reasons, with_limits
from bids_scanrescan.stats.sample.cube import FAILED, Sample
from bids_scanrescan.study.results.reasons import Reason

_DISAGREEMENT = 0.1
# Fewer differences hardly reach past a 2.5th percentile, let alone past its interval.
_MIN_FOR_PERCENTILE, _MIN_FOR_ITS_INTERVAL = 40, 120


def limit_tables(changes: Changes, fits: Fits) -> Tables:
    sample, pooled, classical, medians = changes.sample, Rows(), Rows(), Rows()
    used = np.isin(sample.visit + 1, changes.visits)
    any_failed = sample.failed[:, used].sum(axis=(1, 2))[:, None] > 0
    for outcome, failed in product(OUTCOMES, FAILED):
        keys, scores = {"outcome": outcome, "failed": failed}, changes.scores(outcome, failed)
        first, second = first_two(scores)
        axes = (keys, sample.method_axis, sample.measure_axis)
        classical.add(*axes, keep=changes.repeated, **_classical(first, second))
        distance = only(~any_failed | (failed == "included"), np.abs(first - second))
        medians.add(
            *axes, keep=changes.repeated, n=count(distance), median_abs_diff=median(distance)
        )
        modelled = np.full((len(sample.methods), len(sample.sides)), np.nan)
        for s, structure in enumerate(sample.sides):
            if fit := fits.get((outcome, failed, structure)):
                modelled[:, s] = fit.preferred_sem(len(modelled))
        pooled.add(
            keys,
            sample.method_axis,
            {"structure": list(sample.sides)},
            keep=sample.by_structure(changes.repeated) > 0,
            **_pooled(sample, scores, first - second, REPEATABILITY * modelled),
        )
    return {
        "change_limits": pooled.frame(),
        "classical_limits": classical.frame(),
        "median_abs_diff": medians.frame(),
    }


def _pooled(sample: Sample, scores: Array, differences: Array, model_loa: Array) -> Columns:
    squared = squared_differences(scores)
    sums, terms = sample.by_structure(zeroed(squared)), sample.by_structure(~np.isnan(squared))
    n, n_pairs = (terms > 0).sum(axis=0), terms.sum(axis=0)
    loa = LIMIT_Z * np.sqrt(sums.sum(axis=0) / n_pairs)
    own = [x[:, sides] for x in differences.swapaxes(0, 1) for sides in sample.sides.values()]
    outside = [(np.abs(x) > limit).sum() for x, limit in zip(own, loa.flat, strict=True)]
    cases = [(np.abs(x), 0.5) for x in own] + [(x, tail) for tail in TAILS for x in own]
    values = [quantiles(x.ravel(), [level])[0] for x, level in cases]
    # Estimate, low and high of the median size and of each percentile.
    robust = np.column_stack([values, quantile_limits(sample.bootstrap, cases)])
    robust = np.moveaxis(robust.reshape(3, *loa.shape, 3), -1, 1)
    robust[1:, :, n_pairs < _MIN_FOR_PERCENTILE] = np.nan
    robust[1:, 1:, n_pairs < _MIN_FOR_ITS_INTERVAL] = np.nan
    robust[0] *= LIMIT_Z * MAD_TO_SD
    disagrees, shared = np.abs(model_loa / loa - 1) > _DISAGREEMENT, sample.shared_template[:, None]
    return {
        "n": n,
        "n_pairs": n_pairs,
        **with_limits("loa", loa, LIMIT_Z * sample.bootstrap.mean_square_limits(sums, terms)),
        **with_limits("robust_loa", robust[0, 0], robust[0, 1:]),
        **with_limits("lower_percentile", robust[1, 0], robust[1, 1:]),
        **with_limits("upper_percentile", robust[2, 0], robust[2, 1:]),
        "outside_pct": 100 * np.reshape(outside, loa.shape) / n_pairs,
        "model_loa": model_loa,
        "model_disagrees": disagrees,
        "shared_template": shared,
        "reason": reasons(
            (n < MIN_PEOPLE, Reason.TOO_FEW),
            (n_pairs < _MIN_FOR_ITS_INTERVAL, Reason.FEW_DIFFERENCES),
            (disagrees, Reason.MODEL_DISAGREES),
            (shared, Reason.SHARED_TEMPLATE),
        ),
    }


def _classical(first: Array, second: Array) -> Columns:
    difference, level = first - second, (first + second) / 2
    n, bias, sd = count(difference), mean_estimate(difference), np.sqrt(variance(difference))
    limit_se = sd * np.sqrt(1 / n + LIMIT_Z**2 / (2 * (n - 1)))
    lower, upper = (t_estimate(bias.value + z * sd, limit_se, n - 1) for z in (-LIMIT_Z, LIMIT_Z))
    size, spread = np.abs(difference), squares(level)
    slope = only((n > 2) & (spread > 0), np.nansum((level - mean(level)) * size, axis=0) / spread)
    residual = np.maximum(squares(size) - slope**2 * spread, 0) / (n - 2)
    return {
        "n": n,
        **with_limits("bias", bias.value, bias.limits),
        "bias_p": bias.p,
        "sd": sd,
        **with_limits("lower_limit", lower.value, lower.limits),
        **with_limits("upper_limit", upper.value, upper.limits),
        "limit_se": limit_se,
        "slope": slope,
        "slope_p": t_estimate(slope, np.sqrt(residual / spread), n - 2).p,
    }
