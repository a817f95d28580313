"""How much of a known change each method finds, and what its rescan error is worth."""

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from bids_scanrescan.stats.numerics.arrays import Array, finite, percent_difference
from bids_scanrescan.stats.numerics.inference import TAILS, mean_estimate, sd_limits
from bids_scanrescan.stats.numerics.rows import Columns, with_limits
from bids_scanrescan.study.spans import SPANS, Span

KEYS = ["method", "structure", "hemisphere", "loss_pct", "kind"]
_QUANTILES = (np.arange(1000) + 0.5) / 1000
_NO_INTERVAL = np.full(2, np.nan)
# A method whose label holds less of the change than this has not drawn the structure.
MIN_OVERLAP = 0.25


@np.errstate(all="ignore")
def with_changes(pairs: pd.DataFrame) -> pd.DataFrame:
    """Add the rescan difference, and the change that the altered scan added to it.

    `first_mm3` and `second_mm3` are the unchanged pair's volumes; `changed_first_mm3` and
    `changed_second_mm3` the changed pair's. A template can move both of those.
    """
    first, second = pairs["first_mm3"], pairs["second_mm3"]
    changed_ratio = pairs["changed_second_mm3"] / pairs["changed_first_mm3"]
    found = 100 * (changed_ratio / (second / first) - 1)
    reason = pairs["left_out"]
    reason = reason.mask((reason == "") & ~np.isfinite(found), "a volume is missing or zero")
    if "shrunk" in pairs:
        missed = pairs["shrunk"] & ~(-pairs["true_change_pct"] >= MIN_OVERLAP * pairs["loss_pct"])
        reason = reason.mask((reason == "") & missed, "the method's label misses the shrunk tissue")
    return pairs.assign(
        rescan_difference_pct=percent_difference(first.to_numpy(), second.to_numpy()),
        found_change_pct=found,
        left_out=reason,
    )


@np.errstate(all="ignore")
def summarise(pairs: pd.DataFrame) -> pd.DataFrame:
    """A row for each method, shrunk structure, size and kind of loss, from `with_changes`.

    Each person gives one pair, so a row's pairs are independent.
    """
    spared = pairs[~pairs["shrunk"] & (pairs["left_out"] == "")]
    leaks = spared.assign(leak=(spared["found_change_pct"] - spared["true_change_pct"]).abs())
    by_copy = dict(iter(leaks.groupby(["method", "copy"])))
    shrunk = pairs[pairs["shrunk"]].assign(name=_names)
    together = shrunk.groupby("copy")["name"].unique()
    rows = []
    for key, candidates in shrunk.groupby(KEYS):
        # Several copies may hold this loss. A person must count once, so one copy is taken.
        _, tried = max(
            candidates.groupby("copy"),
            key=lambda each: ((each[1]["left_out"] == "").sum(), -len(together[str(each[0])])),
        )
        first, used = tried.iloc[0], tried[tried["left_out"] == ""]
        others = by_copy.get((first["method"], first["copy"]), leaks[:0])
        others = others[others["participant_id"].isin(used["participant_id"])]
        rows.append(
            dict(zip(KEYS, key, strict=True))
            | {"tool_version": first["tool_version"]}
            | {"n": len(used), "n_left_out": len(tried) - len(used)}
            | {"shrunk_with": " ".join(n for n in together[first["copy"]] if n != first["name"])}
            | {"true_change_pct": used["true_change_pct"].mean()}
            | _share_and_error(used)
            | _leak(others, first["hemisphere"])
        )
    summary = pd.DataFrame(rows)
    return summary[[*summary.columns.drop("reason"), "reason"]]


def _names(rows: pd.DataFrame) -> "pd.Series[str]":
    return (rows["structure"] + "-" + rows["hemisphere"]).str.removesuffix("-n/a")


def ratio_interval(error: float, n_error: int, shares: Array) -> Array:
    """Limits of a root mean square over a mean share, from their pivots (chi-squared and t).

    A limit is infinite where the share may be zero.
    """
    errors = error * np.sqrt(n_error / stats.chi2.ppf(_QUANTILES, n_error))
    mean, spread = shares.mean(), max(stats.sem(shares), 1e-12)

    def below(log_limit: float, level: float) -> float:
        least_share = errors / np.exp(log_limit)
        return float(special.stdtr(len(shares) - 1, (mean - least_share) / spread).mean() - level)

    low, high = np.log(error) - 20, np.log(error) + 20
    return np.array(
        [
            np.exp(optimize.brentq(below, low, high, (level,), xtol=1e-8))
            if below(high, level) > 0
            else np.inf
            for level in TAILS
        ]
    )


def _share_and_error(used: pd.DataFrame) -> Columns:
    shares = (used["found_change_pct"] / used["true_change_pct"]).astype(float)
    # As in the headline, only the best span measures error, and a long one never does.
    span = min(used["span"], key=SPANS.index, default="")
    differences = used.loc[(used["span"] == span) & (span != Span.LONG), "rescan_difference_pct"]
    share, error, n_error = shares.mean(), np.sqrt((differences**2).mean()), len(differences)
    ratio, ratio_limits, reason = error / share if share > 0 else np.nan, _NO_INTERVAL, ""
    if used.empty:
        reason = "no pair could be used; sensitivity_pairs.tsv says why"
    elif not n_error:
        reason = "every pair is further apart than --retest-days, so none measures the error"
    elif share <= 0:
        reason = "the method found none of the change"
    elif len(used) < 2:
        reason = "an interval for the share needs two people"
    elif error > 0:
        ratio_limits = ratio_interval(error, n_error, shares.to_numpy())
        if np.isinf(ratio_limits).any():
            reason = "the share found may be zero, so the error over it has no upper limit"
    return (
        with_limits("share_found_pct", 100 * share, 100 * _mean_limits(shares))
        | {"span": span, "n_error": n_error}
        | with_limits("rescan_error_pct", error, sd_limits(error, n_error))
        | with_limits("error_over_share_pct", ratio, finite(ratio_limits))
        | {"mean_abs_difference_pct": differences.abs().mean(), "reason": reason}
    )


def _leak(others: pd.DataFrame, hemisphere: str) -> Columns:
    by_person = others.groupby("participant_id")["leak"].mean()
    by_structure = others.groupby(_names(others))["leak"].mean()
    across = others[others["hemisphere"] == {"L": "R", "R": "L"}.get(hemisphere)]
    return with_limits("leak_pct", by_person.mean(), _mean_limits(by_person).clip(0)) | {
        "worst_leak_pct": by_structure.max(),
        "worst_leak_into": by_structure.idxmax() if len(others) else "",
        "other_side_leak_pct": across.groupby("structure")["leak"].mean().max(),
    }


def _mean_limits(values: "pd.Series[float]") -> Array:
    return mean_estimate(values.to_numpy(dtype=float)).limits
