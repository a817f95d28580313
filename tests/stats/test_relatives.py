"""With triplets who are alike even in their errors, intervals cover only if families are known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from bids_scanrescan.stats.methods.between_methods import method_agreement
from bids_scanrescan.stats.methods.error_ratios import error_comparisons
from bids_scanrescan.stats.reliability.shifts import shifts
from bids_scanrescan.stats.reliability.summary import summarise
from bids_scanrescan.stats.sample.scan_sets import find_spans
from bids_scanrescan.stats.screening import screened
from bids_scanrescan.study.options.analysis_options import AnalysisOptions

FAMILIES, STUDIES, LIKENESS = 30, 400, 0.9
PEOPLE_SD, ERROR_SD = 8, 1


def triplets():
    """Two visits by two equally good methods. Each structure is a study of its own."""
    rng = np.random.default_rng(1)

    def alike(*shape):
        shared, own = (rng.normal(size=(FAMILIES, n, *shape)) for n in (1, 3))
        return LIKENESS**0.5 * shared + (1 - LIKENESS) ** 0.5 * own

    logs = PEOPLE_SD * alike(1, 1, STUDIES) + ERROR_SD * alike(2, 2, STUDIES)
    family, child, visit, method, study = np.indices(logs.shape).reshape(5, -1)
    return pd.DataFrame(
        {
            "participant_id": 3 * family + child,
            "family": family,
            "session_id": visit,
            "days_from_baseline": 7 * visit,
            "method": method,
            "structure": study,
            "hemisphere": "n/a",
            "volume_mm3": 4000 * np.exp(logs.ravel() / 100),
        }
    )


@cache
@np.errstate(all="ignore")
def tables(related):
    volumes = triplets() if related else triplets().drop(columns="family")
    sample = screened(volumes, AnalysisOptions(resamples=400), None, [])
    spans = find_spans(sample)
    ratios = error_comparisons(sample, spans, None, np.ones((2, STUDIES), bool))
    return {
        "summary": summarise(sample, spans, None),
        "shifts": shifts(sample, spans),
        "ratios": ratios,
        "agreement": method_agreement(sample, None, ratios),
    }


@pytest.mark.parametrize(
    ("table", "figure", "truth"),
    [
        ("summary", "wcv_pct", ERROR_SD),
        ("summary", "icc_a1", PEOPLE_SD**2 / (PEOPLE_SD**2 + ERROR_SD**2)),
        ("shifts", "shift_pct", 0),
        ("ratios", "ratio", 1),
        ("agreement", "bias_pct", 0),
    ],
)
def test_an_interval_covers_once_the_families_are_known(table, figure, truth):
    alone, related = (
        (rows[f"{figure}_low"].le(truth) & rows[f"{figure}_high"].ge(truth)).mean()
        for rows in (tables(False)[table], tables(True)[table])
    )
    assert alone < 0.91 < related < 0.98
