"""Run each method on the user's own rescans, with and without a known loss or change of picture."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from bids_scanrescan.derivatives.output_folder import start_run
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.locks import locked
from bids_scanrescan.io.tsv import write_table
from bids_scanrescan.stats.methods.false_change import false_changes, with_worst_false_change
from bids_scanrescan.stats.methods.sensitivity_summary import summarise, with_changes
from bids_scanrescan.study.design import scan_sets
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.methods import Method
from bids_scanrescan.study.options.picture_changes import PictureChange
from bids_scanrescan.study.options.sensitivity_design import Change, Pair, Picture, choose_pair
from bids_scanrescan.study.options.settings import Settings
from bids_scanrescan.workflows.engine.processes import map_within
from bids_scanrescan.workflows.participant.level import run_participants
from bids_scanrescan.workflows.participant.run_plan import RunPlan, make_plan
from bids_scanrescan.workflows.sensitivity.altered_copies import (
    GUIDE,
    Copy,
    Note,
    make_changed,
    make_control,
)
from bids_scanrescan.workflows.sensitivity.pairs import pairs_table

logger = logging.getLogger(__name__)
_ALTERING_GB = 1.5


@dataclass(frozen=True)
class Experiment:
    plan: RunPlan
    pairs: tuple[Pair, ...]
    changes: tuple[Change | Picture, ...]
    methods: dict[Method, Method]  # each that is reported, and the one that is run for it

    @property
    def table(self) -> Path:
        return Derivatives(self.plan.settings.output_dir).sensitivity

    @property
    def copies(self) -> Path:
        """Hidden, so that no search of the output folder takes altered scans for real ones."""
        return self.table.with_name(".copies")

    @property
    def control(self) -> Copy:
        return Copy(self.copies / "control")


def plan_experiment(settings: Settings, changes: Sequence[Change | Picture]) -> Experiment:
    if settings.tools.derivatives:
        cause = "imported labels cannot be made again for an altered scan"
        raise UserError("--derivatives", cause, "Leave it out, and name tools in --methods.")
    plan = make_plan(settings)
    people = [person for person in plan.people if len(person.scans) > 1]
    if not people:
        remedy = "Sensitivity is measured on rescans: choose people and sessions that have them."
        raise UserError(settings.bids_dir, "nobody has two scans", remedy)
    pairs = (
        choose_pair(person.scans, settings.analysis, plan.groups.get(person.participant_id))
        for person in people
    )
    # On two scans, the streams with a template are one and the same computation.
    methods = {
        method: replace(method, stream="long") if method.uses_template else method
        for method in plan.recipes
        if any(scan_sets(method, person.scans) for person in people)
    }
    return Experiment(plan, tuple(pairs), tuple(changes), methods)


def describe(experiment: Experiment) -> Iterator[str]:
    single = len(experiment.plan.people) - len(experiment.pairs)
    yield f"Pairs: {len(experiment.pairs)}, one a person. People with no second scan: {single}."
    yield from (f"  {p.first.stem} and {p.second.stem} ({p.span})" for p in experiment.pairs)
    yield f"Changed copies of each second scan: {len(experiment.changes)}, beside the control."
    yield from (f"  {change}" for change in experiment.changes)
    yield "Work, less what is finished:"
    for method in dict.fromkeys(experiment.methods.values()):
        count = len(experiment.pairs) * (2 + len(experiment.changes) * (1 + method.uses_template))
        minutes = count * experiment.plan.cost(method).cpu_minutes
        yield f"  {method.id}: {count} scans, about {max(minutes, 1):,.0f} min of CPU time"
    yield from (f"Note: {note}" for note in experiment.plan.notes)


def run_experiment(experiment: Experiment) -> tuple[pd.DataFrame, bool]:
    """The summary of all that the output folder now holds, and whether nothing failed."""
    settings = experiment.plan.settings
    start_run(settings, "sensitivity")
    ids = {shown.id: run.id for shown, run in experiment.methods.items()}
    pairs = {pair.first.participant_id: pair for pair in experiment.pairs}
    succeeded, reported = True, set[str]()
    for number, change in enumerate((None, *experiment.changes)):
        methods = list(experiment.methods.values())
        if change is None:
            logger.info("\n== Control: both scans resampled, with no change")
            copy, make = experiment.control, partial(make_control, experiment.control)
            methods.append(GUIDE)
        else:
            logger.info(f"\n== Copy {number} of {len(experiment.changes)}: {change}")
            copy = Copy(experiment.copies / change.name)
            make = partial(make_changed, copy, experiment.control, change, ids)
        notes = map_within(settings.resources, make, pairs, _ALTERING_GB)
        for failure in sorted({note.failure for note in notes if note.failure} - reported):
            logger.error(failure)
            reported.add(failure)
        succeeded &= _segment(experiment, copy, notes, methods)
        if not succeeded and settings.stop_on_first_crash:
            break
    return _write_tables(experiment), succeeded


def _segment(
    experiment: Experiment, copy: Copy, notes: Sequence[Note], methods: Sequence[Method]
) -> bool:
    settings = experiment.plan.settings
    people = [
        pair.first.participant_id.removeprefix("sub-")
        for pair, note in zip(experiment.pairs, notes, strict=True)
        if not note.failure
    ]
    if not people:
        return False
    requests = (f"{m.name}={replace(m, name=m.tool).id}" for m in dict.fromkeys(methods))
    # Never the user's subjects directory. One for all copies, so that they share first scans.
    subjects = {
        m.name: experiment.copies / f"subjects-{m.name}" for m in methods if m.tool == "freesurfer"
    }
    private = replace(
        settings,
        bids_dir=copy.root,
        output_dir=copy.derivatives.root,
        methods=tuple(requests),
        selection=replace(settings.selection, participants=tuple(people), sessions=()),
        tools=replace(
            settings.tools,
            fs_subjects_dir=None,
            fs_named_subjects_dirs=subjects,
            fs_no_resume=False,
        ),
    )
    return run_participants(private) and len(people) == len(notes)


def _write_tables(experiment: Experiment) -> pd.DataFrame:
    """From every copy, so that jobs for other people, methods and changes add up."""
    with locked(experiment.copies / "tables", "the sensitivity tables"):
        control = experiment.control
        pictures = [Copy(experiment.copies / Picture(kind).name) for kind in PictureChange]
        copies = [Copy(root) for root in sorted(experiment.copies.iterdir())]
        pairs = pairs_table(control, [each for each in copies if each not in (control, *pictures)])
        if pairs.empty:
            raise UserError(
                experiment.table, "the run stopped at a failure", "See the errors above."
            )
        pairs = with_changes(pairs)
        false = _write_false_changes(experiment, pairs_table(control, pictures))
        summary = with_worst_false_change(summarise(pairs), false)
        write_table(pairs, experiment.table.with_stem("sensitivity_pairs"))
        write_table(summary, experiment.table)
    return summary


def _write_false_changes(experiment: Experiment, pairs: pd.DataFrame) -> pd.DataFrame:
    if pairs.empty:
        return pairs
    pairs = with_changes(pairs)
    false = false_changes(pairs)
    write_table(pairs, experiment.table.with_stem("false_change_pairs"))
    write_table(false, experiment.table.with_stem("false_change"))
    return false
