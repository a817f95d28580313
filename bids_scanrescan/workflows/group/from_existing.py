"""The group level on results that exist already. It imports no Nipype."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_scanrescan.existing.description import describe, opening_lines
from bids_scanrescan.existing.joining import Study, read_study
from bids_scanrescan.existing.reading import ReadingOptions
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.options.analysis_options import AnalysisOptions

logger = logging.getLogger(__name__)


def describe_reading(paths: Sequence[Path], options: ReadingOptions) -> str:
    return "\n".join(describe(read_study(paths, options)))


def analyse_existing(
    paths: Sequence[Path],
    reading: ReadingOptions,
    analysis: AnalysisOptions,
    output_dir: Path,
    ratings: Sequence[Path] = (),
    dice: bool = True,
) -> bool:
    """Write the group's tables and page; return whether every scan could be read."""
    from bids_scanrescan.workflows.group.level import run_group  # a dry run needs no statistics

    _check_output(output_dir, [*paths, *reading.metadata, *reading.qc_failures], reading.bids_dir)
    study = read_study(paths, reading)
    logger.info("\n".join(opening_lines(study)))
    problems = [error for each in study.readings for error in each.problems]
    for error in problems:
        logger.warning(f"not read: {error}")
    if dice and any(each.labels for each in study.readings):
        study = _with_dice(study)
    run_group(study.inputs, analysis, output_dir, ratings, reading.date_order)
    return not problems


def _with_dice(study: Study) -> Study:
    from bids_scanrescan.existing.label_overlaps import existing_overlaps

    overlaps, notes = existing_overlaps(study.readings)
    inputs = study.inputs
    overlaps = overlaps[overlaps["structure"].isin(inputs.volumes["structure"].unique())]
    both = pd.concat([inputs.overlaps, overlaps]) if len(overlaps) else inputs.overlaps
    return replace(study, inputs=replace(inputs, overlaps=both, notes=(*inputs.notes, *notes)))


def _check_output(output_dir: Path, inputs: Sequence[Path], dataset: Path | None) -> None:
    output = output_dir.resolve()
    remedy = "Give -o a folder of its own, outside the inputs."
    for path in inputs:
        if path.is_dir() and output.is_relative_to(path.resolve()):
            raise UserError(output_dir, f"the output folder is inside the input {path}", remedy)
        if path.resolve().is_relative_to(output / "group"):
            raise UserError(path, "the analysis would write over this input", remedy)
    if dataset and output.is_relative_to(root := dataset.resolve()):  # noqa: SIM102
        if root / "derivatives" not in output.parents:
            raise UserError(output_dir, f"the output folder is inside {dataset}", remedy)
    if (output / "dataset_description.json").exists():
        raise UserError(output_dir, "the folder holds a BIDS dataset or its derivatives", remedy)
