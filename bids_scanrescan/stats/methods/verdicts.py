"""Which of two methods is more repeatable and, where sensitivity is known, which is better."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from bids_scanrescan.stats.answers.outcomes import PoorIcc, are_head_size, have_poor_icc
from bids_scanrescan.stats.methods.error_ratios import with_all_p
from bids_scanrescan.stats.methods.shares import Shares, divided, with_its_limits
from bids_scanrescan.stats.numerics.arrays import Array
from bids_scanrescan.stats.numerics.heavy_tails import stated_limits
from bids_scanrescan.stats.numerics.inference import ALPHA, TAILS
from bids_scanrescan.stats.numerics.rows import with_limits, with_reason
from bids_scanrescan.stats.sample.cube import ALL
from bids_scanrescan.study.results.reasons import SEPARATOR, Reason, Verdict
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING

_PAIR = ["method_a", "method_b"]
_KEYS = ["basis", "span", "group", *_PAIR, "structure"]
_WINNERS = ["more_repeatable", "better"]


def verdicts(
    comparisons: pd.DataFrame, summary: pd.DataFrame, shares: Shares, poor_icc: PoorIcc
) -> pd.DataFrame:
    """On the headline's error, and on no other."""
    if comparisons.empty:
        return comparisons
    headline = summary[summary["headline"]]
    chosen = (comparisons["basis"] == "wcv") & comparisons["span"].isin(headline["span"])
    comparisons = comparisons[chosen & ~are_head_size(comparisons)]
    table = comparisons[comparisons["failed"] == "excluded"].reset_index(drop=True)
    if table.empty:
        return table
    kept = table[_KEYS].merge(comparisons[comparisons["failed"] == "included"], how="left")
    found, shown = _shares(table, shares), _shown_ratios(table, headline)
    kept = _judged(kept.assign(failed="included"), found, poor_icc, shown * np.nan)
    table = _judged(table, found, poor_icc, shown)
    table = table.assign(**{f"{name}_with_failures": kept[name] for name in _WINNERS})
    unable = have_poor_icc(table, poor_icc, "method_a") | have_poor_icc(table, poor_icc, "method_b")
    table = with_reason(table, unable, Reason.POOR_ICC)
    table = with_reason(table, (table["span"] == Span.LONG).to_numpy(), Reason.CHANGE_COUNTS)
    table = with_reason(table, (table["span"] == Span.UNKNOWN).to_numpy(), Reason.UNDATED)
    scanners = dict(zip(headline["group"], headline["scanners"], strict=True))
    table["scanners"] = table["group"].map(scanners)
    crossed = (table["scanners"] == "different").to_numpy()
    table = with_reason(table, crossed, Reason.ACROSS_SCANNERS)
    cases = {
        Verdict.BETTER: table["better"] != MISSING,
        # Where the shares are known, a method that is only more repeatable has not won.
        Verdict.MORE_REPEATABLE: (table["more_repeatable"] != MISSING)
        & table["corrected_ratio"].isna(),
        Verdict.NONE: table["p"].isna() | unable,
    }
    verdict = np.select(list(cases.values()), list(cases), Verdict.NO_CLEAR_DIFFERENCE)
    return table.assign(verdict=verdict).drop(columns="failed")


def _about(table: pd.DataFrame) -> list[tuple[str, ...]]:
    """The structures of each row."""
    names = table["pooled_over"].where(table["structure"] == ALL, table["structure"])
    return [tuple(each.split(SEPARATOR)) for each in names]


def _shares(table: pd.DataFrame, shares: Shares) -> Array:
    """Either method, by its share and limits, by row. Pooled rows have geometric means."""

    @cache
    def of(method: str, structures: tuple[str, ...]) -> Array:
        figures = np.array([with_its_limits(shares.found(method, name)) for name in structures])
        # Finding more than all of a change is no merit, but the share is as unsure as it was.
        figures /= np.maximum(figures[:, :1], 1)
        return np.asarray(np.exp(np.log(np.maximum(figures, 0)).mean(axis=0)))

    return np.array([list(map(of, table[name], _about(table))) for name in _PAIR]).swapaxes(1, 2)


def _shown_ratios(table: pd.DataFrame, headline: pd.DataFrame) -> Array:
    """Of the headline's errors, each of which rests on all of that method's scans."""
    keys = [headline[name] for name in ("group", "method", "structure")]
    logs = (np.log((headline["wcv_pct"] ** 2).groupby(keys).mean()) / 2).to_dict()
    ratios = []
    for (group, a, b), names in zip(
        table[["group", *_PAIR]].to_numpy(), _about(table), strict=True
    ):
        own = [logs.get((group, a, x), np.nan) - logs.get((group, b, x), np.nan) for x in names]
        ratios.append(np.exp(np.mean(own)))
    return np.array(ratios)


def _judged(table: pd.DataFrame, shares: Array, poor_icc: PoorIcc, shown: Array) -> pd.DataFrame:
    barred = table["span"] == Span.LONG
    table = with_all_p(table.assign(p=table["p"].mask(barred)))
    ratios = table[["ratio", "ratio_low", "ratio_high"]].mask(barred, axis=0).to_numpy(float).T
    of_shares = divided(*shares)
    value, low, high = corrected = divided(ratios, of_shares)
    # The p value that the limit nearer to 1 implies, adjusted as the plain ratio's is.
    z = special.ndtri(TAILS[1]) * np.log(value) / np.log(np.where(value < 1, high, low) / value)
    p = with_all_p(table.assign(p=2 * special.ndtr(-np.abs(z))))["p_adjusted"]
    return table.assign(
        more_repeatable=_winner(table, ratios, table["p_adjusted"], poor_icc, shown),
        **with_limits("corrected_ratio", value, stated_limits(value, corrected[1:])),
        better=_winner(table, corrected, p, poor_icc, shown / of_shares[0]),
    )


def _winner(
    table: pd.DataFrame, ratios: Array, p: "pd.Series[float]", poor_icc: PoorIcc, shown: Array
) -> Array:
    """From method_a's error over method_b's, with limits. None wins against the `shown` ratio."""
    less = (ratios[2] < 1) & ~(shown >= 1), (ratios[1] > 1) & ~(shown <= 1)
    wins = [
        (p < ALPHA) & x & ~have_poor_icc(table, poor_icc, name)
        for name, x in zip(_PAIR, less, strict=True)
    ]
    return np.select(wins, [table[name] for name in _PAIR], MISSING)
