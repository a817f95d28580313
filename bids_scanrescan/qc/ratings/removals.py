"""Ratings that their rater took back. The review page saves each removal as a row of its own."""

import pandas as pd

from bids_scanrescan.qc.ratings.files import FEATURES
from bids_scanrescan.study.scans import SCAN_IDS
from bids_scanrescan.study.spellings import key
from bids_scanrescan.study.structures import MISSING

REMOVED = "removed"


def rater_key(name: str) -> str:
    """`A.B.` and `ab` are one rater. Someone with the initials NA is not the one with no name."""
    return name if name == MISSING else key(name)


def without_removed(ratings: pd.DataFrame) -> pd.DataFrame:
    """With n/a for each removal, and for what the same rater said of the same thing before it."""
    kept = ratings.reset_index(drop=True)
    times = kept["rated_at"].replace(MISSING, "")
    for column in ("rating", *FEATURES):
        is_removal = kept[column] == REMOVED
        if not is_removal.any():
            continue
        about = [*SCAN_IDS, "method", "structure", "hemisphere"] if column == "rating" else SCAN_IDS
        same = [kept["rater"].map(rater_key), *(kept[name] for name in about)]
        removed_at = times.where(is_removal, "").groupby(same).transform("max")
        kept[column] = kept[column].mask(is_removal | (times < removed_at), MISSING)
    return kept.set_axis(ratings.index)
