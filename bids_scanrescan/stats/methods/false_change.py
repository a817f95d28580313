"""The change that each method reports where only the picture has changed."""

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.inference import mean_estimate
from bids_scanrescan.stats.numerics.rows import with_limits

_MEASURE = ["method", "structure", "hemisphere"]
_KEYS = [*_MEASURE, "picture_change"]
_FIGURES = ["false_change_pct", "false_change_pct_low", "false_change_pct_high"]


@np.errstate(all="ignore")
def false_changes(pairs: pd.DataFrame) -> pd.DataFrame:
    """A row for each method, structure and change of picture, from `with_changes`.

    The mean keeps its sign: it is the bias, which no number of people averages out.
    """
    rows = []
    for key, tried in pairs.groupby(_KEYS):
        found = tried.loc[tried["left_out"] == "", "found_change_pct"].astype(float)
        rows.append(
            dict(zip(_KEYS, key, strict=True))
            | {"tool_version": tried["tool_version"].iloc[0]}
            | {"n": len(found), "n_left_out": len(tried) - len(found)}
            | with_limits("false_change_pct", found.mean(), mean_estimate(found.to_numpy()).limits)
            | {"mean_abs_false_change_pct": found.abs().mean()}
        )
    return pd.DataFrame(rows)


def with_worst_false_change(summary: pd.DataFrame, false: pd.DataFrame) -> pd.DataFrame:
    """The summary of losses, with each structure's largest false change beside its share."""
    known = false.reindex(columns=[*_KEYS, *_FIGURES]).dropna(subset="false_change_pct")
    worst = known.sort_values("false_change_pct", key=abs).drop_duplicates(_MEASURE, keep="last")
    worst = worst.astype(dict.fromkeys(_KEYS, "str"))
    worst["false_change_from"] = worst.pop("picture_change")
    joined = summary.merge(worst, how="left", on=_MEASURE)
    return joined[[*joined.columns.drop("reason"), "reason"]]
