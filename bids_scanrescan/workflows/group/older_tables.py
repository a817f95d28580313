"""The tables of earlier releases, as this release would have written them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bids_scanrescan.stats.answers.answers import answers
from bids_scanrescan.stats.methods.shares import Shares
from bids_scanrescan.stats.numerics.rows import Tables
from bids_scanrescan.stats.rates.scanner_shifts import COLUMNS as _OF_SCANNERS
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.results.reasons import SEPARATOR, Reason
from bids_scanrescan.study.structures import MISSING

_REMOVED = ("scanner_bias", "slope_separation")
_LEAVERS = [f"leavers_difference_pct_per_year{end}" for end in ("", "_low", "_high")]
_OF_FAILURES = ("failures", "failures_overall", "failures_by_group")
_NEW_NUMBERS = {
    "summary": ["icc_c1", "icc_c1_low", "icc_c1_high"],
    "slopes": ["dropout_pct", "curvature_p", "n_bridge", *_LEAVERS],
    "slope_differences": [
        *("n_a", "n_b", "df", "to_month", "rate_a_pct_per_year", "rate_b_pct_per_year"),
        *("slowing_pct", "slowing_pct_low", "slowing_pct_high"),
    ],
    "scanner_effects": _OF_SCANNERS,
    "method_agreement": ["n_to_settle", "error_ratio", "error_ratio_low", "error_ratio_high"],
}
_NEW_VALUES: dict[str, dict[str, object]] = {
    "design": {"measure": "volume", "n_families": 0, "margin_pct": AnalysisOptions.margin_pct}
    | dict.fromkeys(["head_size_adjustment", "months", "covariates", "untreated_group"], MISSING),
    "summary": {"shift_taken_out": False},
    "slope_differences": {"reason": MISSING},
    "scanner_effects": {"pooling": MISSING, "drifting": False},
    "method_agreement": {"pooling": MISSING},
    "missing": {"structure": MISSING, "hemisphere": MISSING},
    "error_comparisons": {"pooled_over": MISSING},
}
# Columns that an earlier release lacked, and the one of its own that stood for each.
_STAND_INS = {
    "summary": {"df_gaussian": "df"},
    "slopes": {"run_df": "residual_df"},
    "change_spread": {"days_mean": "days_median"},
    **{name: {"subjects_tried": "n"} for name in _OF_FAILURES},
}
# Earlier releases stored reasons as phrases, which began with these words.
_PHRASES = {
    "nobody has two": Reason.NO_RESCANS,
    "one difference": Reason.ONE_DIFFERENCE,
    "an ICC needs": Reason.ICC_FEW_PEOPLE,
    "no ICC: every": Reason.ICC_CONSTANT,
    "no ICC: too few": Reason.ICC_FEW_SHARED,
    "each person's values": Reason.IDENTICAL,
    "visits this far": Reason.TOO_FAR_APART,
    "an LoA of change needs two runs": Reason.LOA_NO_RUNS,
    "an LoA of change needs two people": Reason.LOA_ONE_PERSON,
    "change scores from": Reason.SHARED_TEMPLATE,
    "a bootstrap interval": Reason.TOO_FEW,
    "the method cannot tell": Reason.POOR_ICC,
    "no rate: scanner and time": Reason.CONFOUNDED,
    "scanner and time": Reason.CONFOUNDED,
    "two visits cannot": Reason.TWO_VISITS,
    "singular fit": Reason.SINGULAR,
    "nobody links": Reason.NOT_LINKED,
}


def up_to_date(stored: Mapping[str, pd.DataFrame]) -> Tables:
    """What was measured stays as it is. New figures are n/a, and the answers are drawn afresh."""
    tables = dict(stored)
    if "design" not in tables or "margin_pct" in tables["design"]:
        return tables
    tables = {x: table for x, table in tables.items() if x not in _REMOVED}
    for name, table in tables.items():
        kind = "summary" if name.startswith("summary") else name.removesuffix("_both_sides")
        new = dict.fromkeys(_NEW_NUMBERS.get(kind, ()), np.nan) | _NEW_VALUES.get(kind, {})
        new |= {x: table[old] for x, old in _STAND_INS.get(kind, {}).items()}
        table = table.assign(**{x: value for x, value in new.items() if x not in table})  # type: ignore[arg-type]
        if kind in ("summary", "slopes", "scanner_effects", "error_comparisons"):
            table["reason"] = table["reason"].map(_as_codes)
        if "acquisition" in table:
            table = table[table["acquisition"] == "all"].drop(columns="acquisition")
        tables[name] = table.drop(
            columns=table.filter(regex="^(n_for_1pct|separation|wcv_pct_boot)").columns
        )
    if "summary" not in tables:
        return tables
    if "primary_structure" not in tables["design"]:
        structures = list(tables["summary"]["structure"])
        primary = "hippocampus" if "hippocampus" in structures else next(iter(structures), MISSING)
        tables["design"] = tables["design"].assign(primary_structure=primary)
    for name in ("verdicts", "recommendations", "trial_size", "trial_scenarios"):
        tables.pop(name, None)
    tables |= answers(tables, Shares.stored(tables))
    return {name: table for name, table in tables.items() if name in stored or not table.empty}


def _as_codes(cell: object) -> str:
    phrases = cell.split(SEPARATOR) if isinstance(cell, str) else [MISSING]
    codes = (next((_PHRASES[x] for x in _PHRASES if own.startswith(x)), own) for own in phrases)
    return SEPARATOR.join(codes)
