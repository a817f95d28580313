"""Rates and scanners from Python, where the whole of `analyse` is not wanted."""

import logging

import numpy as np
import pandas as pd

from bids_scanrescan.stats.numerics.rows import Tables
from bids_scanrescan.stats.rates.tables import modelled_tables
from bids_scanrescan.stats.rates.timeline import Timeline
from bids_scanrescan.stats.sample.arranging import no_percentages, without_signed
from bids_scanrescan.stats.sample.head_size import adjust_for_head_size
from bids_scanrescan.stats.screening import screened
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.spans import STEADY_DAYS

logger = logging.getLogger(__name__)
_DEFAULTS = AnalysisOptions()
_OF_SCANNERS = ("scanner_", "person_cvs")


@np.errstate(all="ignore")
def _tables(
    volumes: pd.DataFrame, options: AnalysisOptions, participants: pd.DataFrame | None
) -> Tables:
    notes: list[str] = []
    sample = screened(volumes, options, participants, notes)
    if sample.origin.all():
        raise no_percentages("the volumes table")
    sample, _ = adjust_for_head_size(without_signed(sample), notes)
    for note in notes:
        logger.warning(note)
    return sample.measure.with_own_names(modelled_tables(sample, Timeline.of(sample)))


def rates_of_change(
    volumes: pd.DataFrame,
    options: AnalysisOptions = _DEFAULTS,
    *,
    participants: pd.DataFrame | None = None,
) -> Tables:
    """Fit `100 ln(value) ~ (group + covariates) * years + scanner + (1 + years | person)`, by REML.

    Args:
        volumes, options, participants: As for `analyse`, whose notes are logged here.

    Returns:
        The tables slopes and person_slopes, and where the design gives them slope_differences and
        others. A row with no rate says why in `reason`.

    Raises:
        UserError: For a table that is not sound, or if nobody was followed.

    Example:
        rates_of_change(volumes, AnalysisOptions(covariates=("age",)))["slope_differences"]
    """
    tables = _tables(volumes, options, participants)
    if "slopes" not in tables:
        cause = f"nobody has dated visits over {STEADY_DAYS} days apart"
        remedy = "Give acq_time or days_from_baseline, or state days_between."
        raise UserError("the volumes table", cause, remedy)
    return {name: table for name, table in tables.items() if not name.startswith(_OF_SCANNERS)}


def correct_for_scanners(
    volumes: pd.DataFrame,
    options: AnalysisOptions = _DEFAULTS,
    *,
    participants: pd.DataFrame | None = None,
) -> Tables:
    """Estimate each scanner's shift, drift and error, and correct the scanners that people link.

    Args:
        volumes, options, participants: As for `analyse`, whose notes are logged here.

    Returns:
        The table scanner_effects, which says whether to pool and whether a scanner drifts, and
        where the design gives them scanner_corrected and person_cvs.

    Raises:
        UserError: For a table that is not sound, or that names fewer than two scanners.

    Example:
        correct_for_scanners(volumes)["scanner_effects"][["scanner", "shift_pct", "pooling"]]
    """
    tables = _tables(volumes, options, participants)
    if "scanner_effects" not in tables:
        cause = "it names fewer than two scanners"
        raise UserError("the volumes table", cause, "Give a column scanner, site or protocol.")
    return {name: table for name, table in tables.items() if name.startswith(_OF_SCANNERS)}
