"""The headline: how far a person's volume moves between scans that are close in time."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.change.scores import Changes, squared_differences
from bids_scanrescan.stats.numerics.arrays import Array, count, mean, only
from bids_scanrescan.stats.numerics.heavy_tails import FEWEST_DF, EffectiveDf
from bids_scanrescan.stats.numerics.inference import LIMIT_Z, REPEATABILITY
from bids_scanrescan.stats.numerics.rows import Columns, Rows, reasons, whole_numbers, with_limits
from bids_scanrescan.stats.reliability import icc
from bids_scanrescan.stats.reliability.within import Within, sets_for
from bids_scanrescan.stats.sample.cube import ALL, Sample
from bids_scanrescan.stats.sample.scan_sets import ScanSets, day_columns
from bids_scanrescan.study.results.reasons import Reason
from bids_scanrescan.study.spans import CALLED, Span
from bids_scanrescan.study.structures import MISSING


def summarise(
    sample: Sample, spans: list[ScanSets], changes: Changes | None, failed: str = "excluded"
) -> pd.DataFrame:
    """A row for each method, measure and span. The first span is the headline."""
    rows, volumes = Rows(), sample.values(failed)
    squares = {
        unit: squared_differences(changes.scores(outcome, failed) if changes else volumes[:, :1])
        for unit, outcome in (("value", "ul"), ("pct", "pct"))
    }
    for sets in spans or [_nobody(sample)]:
        people = (sample.groups == sets.group) | (sets.span != Span.UNKNOWN)
        called = CALLED.get(sets.span, MISSING)
        if sets.scanners == "different":
            called += ", between different scanners"
        for m, method in enumerate(sample.methods):
            columns = _error(sample, sets, m, volumes[:, :, m])
            for unit, x in squares.items():
                columns |= _agreement(x[people, m], sample.families[people], unit)
            shared = (method.stream == "long") & (columns["n_change"] > 0)
            rows.add(
                {"method": str(method)},
                sample.measure_axis,
                sets.keys,
                keep=sample.offered[m],
                headline=not spans or sets.span == spans[0].span,
                called=np.where(np.isnan(columns["wsd"]) & (columns["n"] > 0), MISSING, called),
                scanners=sets.scanners,
                **columns,
                shared_template=shared,
                reason=_reasons(sets, columns, shared),
            )
    return whole_numbers(rows.frame())


def _nobody(sample: Sample) -> ScanSets:
    """One set of one scan, from which every figure comes out as n/a."""
    first = np.zeros((1, 1), int)
    return ScanSets(MISSING, ALL, MISSING, first[0], first, first, sample.days, first[0] - 1)


def _error(sample: Sample, sets: ScanSets, method: int, volumes: Array) -> Columns:
    # An ICC of agreement is by its definition one that counts a shift.
    whole, own = Within.of(sets.with_shift(), volumes), sets_for(sample, sets, method)
    plain = own is sets and (sets.drifting < 0).all()
    within = whole if plain else Within.of(own, volumes)
    df = within.df() / (1 if own is sets else within.clustering())
    enough = within.dfs()[0].sum(axis=0).round(6) >= FEWEST_DF
    squares, n_sets = within.by_person(within.variance, len(sample.people))
    cv_squares, _ = within.by_person(within.squared_cv, len(sample.people))
    wsd, wcv = (only(enough, np.sqrt(mean(x))) for x in (within.variance, within.squared_cv))
    of_sd, of_cv = (EffectiveDf.of(x, n_sets, df, sample.families) for x in (squares, cv_squares))
    detectable = only((sets.span != Span.LONG) & (wsd > 0), REPEATABILITY)
    used = within if enough.all() else whole
    n = (used.by_person(used.variance, len(sample.people))[1] > 0).sum(axis=0)
    return {
        "n": n,
        "n_scans": count(used.values, (0, 1)),
        "n_failed": (sets.take(sample.failed[:, :, method]) == 1).sum(axis=(0, 1)),
        **day_columns(used.sets.gaps(), ~np.isnan(used.across)),
        "mean_value": mean(used.level),
        **_iccs(whole.mean_squares(sample.families), [only(enough, x / df) for x in of_sd]),
        **with_limits("wsd", wsd, of_sd.limits(wsd)),
        **with_limits("wcv_pct", wcv, of_cv.limits(wcv)),
        "df": only(enough, of_cv.high),
        "df_gaussian": only(enough, df),
        **with_limits("sdc_value", detectable * wsd, of_sd.limits(detectable * wsd)),
        **with_limits("sdc_pct", detectable * wcv, of_cv.limits(detectable * wcv)),
        "sdc_group_pct": detectable * wcv / np.sqrt(n),
        "shift_taken_out": bool((sets.drifting[sets.person] >= 0).any()),
    }


def _iccs(table: icc.MeanSquares, shrinks: list[Array]) -> Columns:
    """The error's degrees of freedom shrink as for its own limits: its upper is the ICC's lower."""
    upper, lower = (
        icc.icc_columns(table._replace(df_residual=table.df_residual * np.fmin(shrink, 1)))
        for shrink in shrinks
    )
    columns: Columns = {}
    for name in ("icc_a1", "icc_c1"):
        low = np.minimum(np.maximum(lower[f"{name}_low"], -1), lower[name])
        columns |= with_limits(name, lower[name], (low, upper[f"{name}_high"]))
    return columns


def _agreement(squares: Array, families: Array, unit: str) -> Columns:
    loa = only(count(squares) >= FEWEST_DF, LIMIT_Z * np.sqrt(mean(squares)))
    df = EffectiveDf.of(squares, ~np.isnan(squares), count(squares), families)
    return {"n_change": count(squares)} | with_limits(f"loa_{unit}", loa, df.limits(loa))


def _reasons(sets: ScanSets, columns: Columns, shared: Array) -> Array:
    n, no_icc, constant = columns["n"], np.isnan(columns["icc_a1"]), columns["wsd"] == 0
    enough = n >= icc.MIN_PEOPLE
    return reasons(
        (n == 0, Reason.NO_RESCANS),
        ((n > 0) & np.isnan(columns["wsd"]), Reason.ONE_DIFFERENCE),
        ((n > 0) & ~enough, Reason.ICC_FEW_PEOPLE),
        (enough & no_icc & constant, Reason.ICC_CONSTANT),
        (enough & no_icc & ~constant, Reason.ICC_FEW_SHARED),
        (~no_icc & constant, Reason.IDENTICAL),
        ((n > 0) & (sets.span == Span.LONG), Reason.TOO_FAR_APART),
        ((n > 0) & (sets.scanners == "different"), Reason.ACROSS_SCANNERS),
        ((n > 0) & (columns["n_change"] == 0), Reason.LOA_NO_RUNS),
        (columns["n_change"] == 1, Reason.LOA_ONE_PERSON),
        (shared, Reason.SHARED_TEMPLATE),
    )
