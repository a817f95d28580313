"""People's existing results, set against a finished group analysis. It writes nothing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_scanrescan.existing.description import opening_lines
from bids_scanrescan.existing.joining import read_study
from bids_scanrescan.existing.reading import ReadingOptions
from bids_scanrescan.qc.ratings.files import read_ratings
from bids_scanrescan.qc.ratings.verdicts import apply_ratings
from bids_scanrescan.stats import Assessment, assess
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.results.reasons import Reason, reasons_in


def assess_existing(
    reference: dict[str, pd.DataFrame],
    paths: Sequence[Path],
    reading: ReadingOptions,
    analysis: AnalysisOptions,
    ratings: Sequence[Path] = (),
) -> tuple[Assessment, bool]:
    """With it comes whether every scan could be read, and every method and person assessed."""
    study = read_study(paths, reading)
    volumes, notes = study.inputs.volumes, [*opening_lines(study), *study.inputs.notes]
    if ratings:
        rated = apply_ratings(volumes, read_ratings(ratings, reading.date_order))
        volumes, notes = rated.volumes, [*notes, *rated.notes]
    # A file's name is no statement of its method.
    if study.inputs.names_no_method:
        methods = set(volumes["method"].unique())
        known = methods.issubset(reference["summary"]["method"] if "summary" in reference else ())
        volumes = volumes if known else volumes.drop(columns="method")
    found = assess(reference, volumes, analysis)
    causes = {x for cell in found.table["reason"].unique() for x in reasons_in(cell)}
    unread = any(each.problems for each in study.readings)
    whole = not (found.refused or unread or Reason.DATES_AGAINST_LABELS in causes)
    return replace(found, notes=(*notes, *found.notes)), whole
