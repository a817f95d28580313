"""Which method to use for each structure, and on what ground."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bids_scanrescan.stats.answers.outcomes import are_head_size
from bids_scanrescan.stats.numerics.rows import Tables, whole_numbers
from bids_scanrescan.stats.sample.cube import ALL
from bids_scanrescan.study.methods import Ground
from bids_scanrescan.study.spans import Span
from bids_scanrescan.study.structures import MISSING

# Where errors cannot be told apart, a method that finds this many points more of a true change is
# preferred, unless its error seems to be this many times the least.
_MORE_FOUND, _MUCH_MORE_ERROR = 10, 1.5
_COLUMNS = ["structure", "group", "recommended", "ground", "shares_known"]
_COLUMNS += ["trial_group", "n_per_arm"]
Row = dict[Any, Any]


def recommendations(tables: Tables) -> pd.DataFrame:
    """A row for each structure, and for each group where undated visits keep groups apart."""
    rows = _by_trial(tables.get("trial_size", pd.DataFrame()))
    summary, verdicts = tables["summary"], tables.get("verdicts", pd.DataFrame()).to_dict("records")
    headline = summary[summary["headline"] & (summary["n"] > 0) & ~are_head_size(summary)]
    headline = headline[~headline["structure"].isin([row["structure"] for row in rows])]
    errors = {"error": headline["sdc_pct"] ** 2, "true": headline["sdc_true_pct"] ** 2}
    figures = [*errors, "share_found_pct", "tells_people_apart"]
    methods = headline.assign(**errors).groupby(["structure", "group", "method"])[figures].mean()
    cases: dict[tuple[str, str], dict[str, Row]] = {}
    for row in methods.reset_index().to_dict("records"):
        cases.setdefault((row["structure"], row["group"]), {})[row["method"]] = row
    for (structure, group), own in cases.items():
        about = [x for x in verdicts if x["structure"] == structure and x["group"] in (group, ALL)]
        rows.append({"structure": structure, "group": group} | _by_error(own, about))
    table = pd.DataFrame([{"trial_group": MISSING} | row for row in rows], columns=_COLUMNS)
    return whole_numbers(table.astype({"ground": "str", "shares_known": bool}))


def _by_trial(sizes: pd.DataFrame) -> list[Row]:
    """Where a follow-up measured real change, the method that needs the fewest people."""
    if sizes.empty:
        return []
    sizes, rows = sizes[sizes["headline"] & (sizes["span"] == Span.LONG)], []
    for structure, own in sizes.dropna(subset="n_enrol").groupby("structure"):
        best = own.sort_values(["n_enrol", "method"]).iloc[0]
        rivals = own[(own["group"] == best["group"]) & (own["target"] == best["target"])]
        if len(rivals) > 1 and pd.notna(best["n_enrol_high"]):
            rows.append(
                {"structure": structure, "group": ALL, "recommended": best["method"]}
                | {"ground": Ground.SMALLEST_TRIAL, "shares_known": False}
                | {"trial_group": best["group"], "n_per_arm": best["n_enrol"]}
            )
    return rows


def _by_error(methods: Mapping[str, Row], verdicts: list[Row]) -> Row:
    able = {name: row for name, row in methods.items() if row["tells_people_apart"]}
    known = not any(np.isnan(row["share_found_pct"]) for row in able.values())
    if len(able) < 2:
        name, ground = MISSING, Ground.ONE_METHOD if able else Ground.NO_METHOD
    else:
        claim = "better" if known else "more_repeatable"
        name, ground = _choose(able, known, _beaten(verdicts, claim))
    return {"recommended": name, "ground": ground, "shares_known": known and bool(able)}


def _beaten(verdicts: list[Row], claim: str) -> set[str]:
    """A win that failed segmentations would turn round beats nobody."""
    beaten = set()
    for row in (row for row in verdicts if row[claim] != MISSING):
        (loser,) = {row["method_a"], row["method_b"]} - {row[claim]}
        if loser != row[f"{claim}_with_failures"]:
            beaten.add(loser)
    return beaten


def _choose(able: Mapping[str, Row], known: bool, beaten: set[str]) -> tuple[str, Ground]:
    """On the headline's error: per unit of true change, if every method's share is `known`."""
    basis = "true" if known else "error"
    errors = {name: row[basis] ** 0.5 for name, row in able.items() if row[basis] > 0}
    if not errors:
        return MISSING, Ground.NO_ERROR
    left = sorted([x for x in errors if x not in beaten] or errors, key=errors.__getitem__)
    if len(left) == 1:
        return left[0], Ground.LESS_ERROR if known else Ground.MOST_REPEATABLE
    if not known:
        return left[0], Ground.NO_CLEAR_DIFFERENCE
    missed = {name: abs(100 - able[name]["share_found_pct"]) for name in left}
    close = [name for name in left if errors[name] <= _MUCH_MORE_ERROR * errors[left[0]]]
    best = next(x for x in close if missed[x] < min(map(missed.__getitem__, close)) + _MORE_FOUND)
    finds_more = max(missed.values()) >= missed[best] + _MORE_FOUND
    return best, Ground.FINDS_MORE if finds_more else Ground.NO_CLEAR_DIFFERENCE
