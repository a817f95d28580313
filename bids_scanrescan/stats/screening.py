"""From a volumes table to the sample that is analysed."""

from dataclasses import replace

import pandas as pd

from bids_scanrescan.stats.reliability.discordance import with_impossible_failed
from bids_scanrescan.stats.sample.arranging import arrange_all
from bids_scanrescan.stats.sample.cube import Sample
from bids_scanrescan.stats.sample.derived import as_levels, with_sums
from bids_scanrescan.stats.sample.scan_sets import find_spans, on_scanners
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import Kind


def screened(
    volumes: pd.DataFrame,
    options: AnalysisOptions,
    participants: pd.DataFrame | None,
    notes: list[str],
) -> Sample:
    if options.measure == Kind.CHANGE:
        volumes = as_levels(volumes, options)
        options = replace(options, days_between=None, days_between_by_group={}, session_order=())
    sample = arrange_all(volumes, options, participants, notes)
    same, _ = on_scanners(sample, find_spans(sample))
    return with_sums(with_impossible_failed(sample, same, notes))
