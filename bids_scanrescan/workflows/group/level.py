"""The group level: volumes in, tables and pages out. It imports no Nipype."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_scanrescan.derivatives.group_folder import GroupFolder
from bids_scanrescan.derivatives.group_inputs import GroupInputs
from bids_scanrescan.derivatives.output_folder import check_folders, require_writable, start_run
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.atomic import all_or_nothing
from bids_scanrescan.io.locks import locked
from bids_scanrescan.io.spreadsheets.personal_columns import require_named, shareable
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.reports.group.console import summary_lines
from bids_scanrescan.reports.group.page import write_group_page
from bids_scanrescan.reports.review.page import has_review_page, write_review_page
from bids_scanrescan.stats import analyse
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.methods import MethodRequest
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.options.settings import Settings
from bids_scanrescan.workflows.group.rating import tell_participant_pages, with_ratings

logger = logging.getLogger(__name__)


def run_group_level(settings: Settings) -> Path:
    from bids_scanrescan.derivatives.collect import read_derivatives  # PyBIDS is slow to import

    if not settings.bids_dir.is_dir():
        raise UserError(settings.bids_dir, "no such folder", "Give the top folder of the dataset.")
    check_folders(settings)
    inputs = read_derivatives(settings.output_dir, settings.bids_dir, settings.selection)
    inputs = _selected(inputs, settings)
    start_run(settings, "group")
    return run_group(inputs, settings.analysis, settings.output_dir, settings.ratings)


def _selected(inputs: GroupInputs, settings: Settings) -> GroupInputs:
    if sessions := [f"ses-{label}" for label in settings.selection.sessions]:
        inputs = inputs.keeping("session_id", sessions, "--session-label")
    if settings.methods:
        asked = list(map(MethodRequest.parse, (*settings.methods, *settings.tools.derivatives)))
        present = inputs.volumes["method"].unique()
        methods = [method for method in present if any(each.covers(method) for each in asked)]
        inputs = inputs.keeping("method", methods, "--methods")
    people = inputs.participants
    require_named(settings.keep_columns, () if people is None else people.columns)
    if people is None:
        return inputs
    return replace(inputs, participants=shareable(people, settings.keep_columns))


def run_group(
    inputs: GroupInputs, options: AnalysisOptions, output_dir: Path, ratings: Sequence[Path] = ()
) -> Path:
    """Write the tables and pages, print the headline, and return the group page."""
    GroupFolder(output_dir).check_early()
    require_writable(output_dir)
    with _rewriting(output_dir) as folder:
        rated = with_ratings(inputs.volumes, folder, ratings)
        inputs, tables = replace(inputs, volumes=rated.volumes), rated.tables
        analysis = analyse(
            inputs.volumes,
            options,
            overlaps=inputs.overlaps,
            participants=inputs.participants,
            sensitivity=inputs.sensitivity,
        )
        given = ("scans", "left_out", "methods", "sensitivity", "overlaps")
        tables |= {name: table for name in given if (table := getattr(inputs, name)) is not None}
        tables |= Kind(options.measure).with_own_names({"volumes": inputs.volumes})
        tables |= analysis.tables
        notes = (*inputs.notes, *rated.notes, *analysis.notes)
        folder.store(tables, options, notes)
        page = _draw(output_dir, tables, notes, inputs.dataset)
        # The summary leaves out notes to fit the screen, and what became of ratings must be seen.
        summary = [f"Note: {note}" for note in rated.notes]
        summary += summary_lines(tables, (*inputs.notes, *analysis.notes))
    if inputs.dataset and has_review_page(Derivatives(output_dir), inputs.dataset):
        tell_participant_pages(Derivatives(output_dir), inputs.dataset, rated)
    logger.info("\n".join(summary))
    logger.info(f"Report: {page}")
    return page


@contextmanager
def _rewriting(output_dir: Path) -> Iterator[GroupFolder]:
    """The last analysis stays whole until the whole of the next is ready."""
    with locked(Derivatives(output_dir).group, "the group level"):
        folder = GroupFolder(output_dir)
        with all_or_nothing(folder.refuse_foreign):
            yield folder


def _draw(
    output_dir: Path, tables: dict[str, pd.DataFrame], notes: Sequence[str], dataset: Path | None
) -> Path:
    derivatives = Derivatives(output_dir)
    if has_review_page(derivatives, dataset):
        write_review_page(derivatives, tables["volumes"])
    return write_group_page(output_dir, tables, dataset=dataset, notes=notes)


def redraw_group(output_dir: Path, dataset: Path | None = None) -> Path:
    _last_analysis(GroupFolder(output_dir))  # before a lock is left in a folder that is not ours
    with _rewriting(output_dir) as folder:
        names, notes = _last_analysis(folder)
        tables = {name: read_table(folder.table(name)) for name in names}
        page = _draw(output_dir, tables, notes, dataset)
    logger.info(f"Report: {page}")
    return page


def _last_analysis(folder: GroupFolder) -> tuple[Sequence[str], Sequence[str]]:
    """The names of the last analysis's tables, and its notes."""
    if folder.manifest is None or not all(map(folder.has, folder.manifest.tables)):
        remedy = "Run the same command without --reports-only."
        raise UserError(folder.path, "there is no finished analysis to report", remedy)
    return folder.manifest.tables, folder.manifest.notes
