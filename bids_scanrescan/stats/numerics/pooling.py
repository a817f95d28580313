"""Whether two ways of measuring may be pooled: an equivalence test on people measured both ways."""

import numpy as np
from scipy import special

from bids_scanrescan.stats.numerics.arrays import Array, only
from bids_scanrescan.stats.numerics.inference import ALPHA, TAILS
from bids_scanrescan.stats.numerics.power import MOST_PEOPLE, POWER
from bids_scanrescan.stats.numerics.rows import Columns
from bids_scanrescan.study.results.reasons import Pooling


def pooling(shift: Array, error: Array, df: Array, people: Array, margin: float) -> Columns:
    """The verdict, and the people who would probably settle it if the shift is as it seems."""
    size, sd = np.abs(shift), error * np.sqrt(people)
    within = size + special.stdtrit(df, 1 - ALPHA) * error < margin
    differs = size > special.stdtrit(df, TAILS[1]) * error
    to_pool, to_correct = (
        ((special.ndtri(level) + special.ndtri(power)) * sd / only(room > 0, room)) ** 2
        for level, power, room in (
            (1 - ALPHA, (1 + POWER) / 2, margin - size),  # either side of the margin may be crossed
            (TAILS[1], POWER, size),
        )
    )
    needed = np.maximum(np.ceil(np.fmin(to_pool, to_correct)) + 2, people + 1)
    verdict = np.select([within, differs], [Pooling.POOL, Pooling.CORRECT], Pooling.UNDECIDED)
    return {
        "pooling": verdict.astype(object),
        "n_to_settle": only(~within & ~differs & (needed < MOST_PEOPLE), needed),
    }
