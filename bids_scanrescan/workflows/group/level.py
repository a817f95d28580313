"""The group level: volumes in, tables and pages out. It imports no Nipype."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_scanrescan.derivatives.group_folder import GroupFolder, Manifest, one_analysis
from bids_scanrescan.derivatives.group_inputs import GroupInputs
from bids_scanrescan.derivatives.ledger import completed
from bids_scanrescan.derivatives.output_folder import (
    check_folders,
    make_link_relative,
    require_writable,
    start_run,
)
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.derivatives.sharing import (
    former_scanner_names,
    renamed,
    renamed_text,
    without_personal_columns,
)
from bids_scanrescan.derivatives.timing import with_times
from bids_scanrescan.io.dates import DateOrder
from bids_scanrescan.io.locks import locked
from bids_scanrescan.io.spreadsheets.personal_columns import (
    require_named,
    shareable,
    with_family_codes,
)
from bids_scanrescan.io.tsv import read_table, write_table
from bids_scanrescan.reports.group.console import summary_lines
from bids_scanrescan.reports.group.page import write_group_page
from bids_scanrescan.reports.review.page import has_review_page, write_review_page
from bids_scanrescan.stats import analyse
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.methods import MethodRequest
from bids_scanrescan.study.options.analysis_options import AnalysisOptions
from bids_scanrescan.study.options.measure_kinds import Kind
from bids_scanrescan.study.options.settings import Settings
from bids_scanrescan.workflows.group.older_tables import up_to_date
from bids_scanrescan.workflows.group.rating import tell_participant_pages, with_ratings

logger = logging.getLogger(__name__)


def run_group_level(settings: Settings) -> Path:
    from bids_scanrescan.derivatives.collect import read_derivatives  # PyBIDS is slow to import

    if not settings.bids_dir.is_dir():
        raise UserError(settings.bids_dir, "no such folder", "Give the top folder of the dataset.")
    check_folders(settings)
    inputs = read_derivatives(settings.output_dir, settings.bids_dir, settings.selection)
    analysis = settings.analysis
    is_stated = analysis.days_between is not None or bool(analysis.days_between_by_group)
    inputs = _selected(with_times(inputs, use_ages=not is_stated), settings)
    start_run(settings, "group")
    return run_group(inputs, analysis, settings.output_dir, settings.ratings)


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
    people = shareable(people, [*settings.keep_columns, *settings.analysis.covariates])
    return replace(inputs, participants=with_family_codes(people))


def run_group(
    inputs: GroupInputs,
    options: AnalysisOptions,
    output_dir: Path,
    ratings: Sequence[Path] = (),
    date_order: DateOrder | None = None,
) -> Path:
    """Write the tables and pages, print the headline, and return the group page."""
    GroupFolder(output_dir).check_early()
    require_writable(output_dir)
    with _rewriting(output_dir) as folder:
        rated = with_ratings(inputs.volumes, folder, ratings, date_order)
        inputs, tables = replace(inputs, volumes=rated.volumes), rated.tables
        analysis = analyse(
            inputs.volumes,
            options,
            overlaps=inputs.overlaps,
            participants=inputs.participants,
            sensitivity=inputs.sensitivity,
        )
        given = ("scans", "methods", "sensitivity", "overlaps")
        tables |= {name: table for name in given if (table := getattr(inputs, name)) is not None}
        tables["volumes"] = Kind(options.measure).with_both_names(inputs.volumes)
        tables |= analysis.tables
        if inputs.names_no_method:
            tables["design"] = tables["design"].assign(method_named=False)
        tables["left_out"] = completed(inputs.left_out, tables["volumes"])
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
    with locked(Derivatives(output_dir).group, "the group level"):
        folder = GroupFolder(output_dir)
        with folder.replacing():
            yield folder


def _draw(
    output_dir: Path, tables: dict[str, pd.DataFrame], notes: Sequence[str], dataset: Path | None
) -> Path:
    derivatives = Derivatives(output_dir)
    if has_review_page(derivatives, dataset):
        write_review_page(derivatives, tables["volumes"])
    return write_group_page(output_dir, tables, dataset=dataset, notes=notes)


def redraw_group(
    output_dir: Path, dataset: Path | None = None, keep_columns: Sequence[str] = ()
) -> Path:
    """Draw the pages again, and take out of the tables what this release would not write."""
    _last_analysis(GroupFolder(output_dir))  # before a lock is left in a folder that is not ours
    with _rewriting(output_dir) as folder:
        last = _last_analysis(folder)
        with one_analysis(folder.path):
            stored = {name: read_table(folder.table(name)) for name in last.tables}
        names = former_scanner_names(stored["volumes"], dataset) if dataset else {}
        tables = {name: renamed(table, names) for name, table in stored.items()}
        if last.let_every_column_through:
            tables = without_personal_columns(tables, keep_columns)
        if "level" not in tables.get("left_out", ()):
            tables["left_out"] = completed(tables.get("left_out"), tables["volumes"])
        for name, table in tables.items():
            if name in stored and not table.equals(stored[name]):
                write_table(table, folder.table(name), Kind.of(tables))
        notes = [renamed_text(note, names) for note in last.notes]
        page = _draw(output_dir, up_to_date(tables), notes, dataset)
    make_link_relative(output_dir, dataset)
    logger.info(f"Report: {page}")
    return page


def redraw_group_if_unsafe(settings: Settings) -> None:
    """Whoever redraws a folder in order to share it must not be left with names on a page."""
    last = GroupFolder(settings.output_dir).manifest
    if last and last.let_every_column_through:
        redraw_group(settings.output_dir, settings.bids_dir, settings.keep_columns)


def _last_analysis(folder: GroupFolder) -> Manifest:
    if folder.manifest is None or not all(map(folder.has, folder.manifest.tables)):
        remedy = "Run the same command without --reports-only."
        raise UserError(folder.path, "there is no finished analysis to report", remedy)
    return folder.manifest
