"""Random histories of one participant, through the real plan, ledger and workflows.

Only the steps are stand-ins: a scan is a line of text, and its labels are the job's fingerprint.
"""

import random
from contextlib import suppress
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

from bids_scanrescan.derivatives.paths import Derivatives, sidecar
from bids_scanrescan.io.atomic import write_json, write_text
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.study.ids import stem_of
from bids_scanrescan.study.options.settings import Selection, Settings
from bids_scanrescan.study.participant_record import Failure, Result, now
from bids_scanrescan.study.records import Examination, Placement, ScreeningComparison
from bids_scanrescan.workflows.engine.execution import WorkflowEnding
from bids_scanrescan.workflows.engine.step import Step
from bids_scanrescan.workflows.participant import level, phases
from bids_scanrescan.workflows.participant.run_plan import describe, make_plan
from bids_scanrescan.workflows.tools import builtin
from tests.datasets import named_files, scan_path

PLACED = Placement(np.eye(4).tolist(), 0.7, True)
NAMES = [f"sub-01_ses-{visit}_acq-{kind}" for visit, kind in ("1a", "2a", "3a", "2b", "4b")]
FILTERS = [
    {"acquisition": ("a",)},
    {"acquisition": ("a",)},
    {"acquisition": ("b",)},
    {"acquisition": ("a", "b"), "session": ("1", "3", "4")},
    {"acquisition": ("a",), "session": ("1", None)},
    {"acquisition": ("a",), "session": ("2", "3")},
]


class History:
    def __init__(self, folder, monkeypatch):
        self.bids, self.disk = named_files(folder / "bids"), folder / "disk"
        self.out, self.disk_files = Derivatives(folder / "out"), {}
        self.written, self.crashing, self.steps_left = [], None, np.inf
        monkeypatch.setattr(level, "run_workflow", self.run_workflow)
        monkeypatch.setattr(level, "preload_atlas", lambda: None)
        monkeypatch.setattr(level.gc, "freeze", lambda: None)
        monkeypatch.setattr(Step, "result", property(lambda step: step.stand_in))

    def put(self, name, content=None):
        path = scan_path(self.bids, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        self.disk_files[name] = content or self.disk_files.get(name, "scan") + "."
        path.write_text(self.disk_files[name])

    def remove(self, name):
        scan_path(self.bids, name).unlink(missing_ok=True)

    def unlink(self, name):
        if (path := scan_path(self.bids, name)).exists():
            path.unlink()
            path.symlink_to(self.disk / name)

    def mount(self, name):
        if scan_path(self.bids, name).is_symlink():
            self.put(name, self.disk_files[name])

    def settings(self, filters=FILTERS[0], methods=("builtin",)):
        return Settings(self.bids, self.out.root, methods, Selection(filters=filters))

    def run(self, *choices):
        """The plan, and whether nothing failed."""
        self.written = []
        plan = "\n".join(describe(make_plan(self.settings(*choices)), every_file=True))
        return plan, level.run_participants(self.settings(*choices))

    @property
    def record(self):
        return self.out.load_participant("sub-01")

    def labels(self):
        return {path: path.read_text() for path in self.out.root.rglob("sub-*_dseg.nii.gz")}

    def run_workflow(self, workflow, title, settings, on_end):
        ending = WorkflowEnding(graph=nx.DiGraph())
        for step in sorted(workflow._get_all_nodes(), key=lambda node: node.name):
            if not hasattr(step.inputs, "function"):
                continue
            ending.graph.add_node(step)
            function, arguments = step.inputs.function, step.inputs.arguments
            needed = step.job.scans if isinstance(step, phases.Writer) else ()
            if crashed := [scan for scan in needed if scan.stem == self.crashing]:
                step.scans, ending.failures[step] = crashed, Failure("crashed")
                continue
            if function.__name__ == "examine" and not step.scans[0].path.exists():
                ending.failures[step] = Failure("not here")
                continue
            value = getattr(self, function.__name__)(*arguments)
            self.steps_left -= 1
            if self.steps_left < 0:
                raise KeyboardInterrupt
            step.stand_in = SimpleNamespace(outputs=SimpleNamespace(value=value))
            on_end(step)
        return ending

    def examine(self, scan):
        return Examination(PLACED, scan.path.read_text(), (9, 9, 9), (1, 1, 1), {})

    def compare(self, scans, examinations, vouched):
        strangers = {s.stem: "a stranger" for s in scans if "stranger" in s.path.read_text()}
        return ScreeningComparison({s.stem: np.eye(4).tolist() for s in scans}, strangers, {}, {})

    def store_segmentation(self, derivatives, job, member, recipe):
        assert all(scan.path.exists() for scan in job.scans)
        path = derivatives.labels(member.scan, job.method)
        write_json(sidecar(path), {"Fingerprint": job.fingerprint})
        write_text(path, job.fingerprint)
        self.written.append(path)
        inputs = {each.scan.source: each.sha256 for each in job.inputs}
        name = path.relative_to(derivatives.root).as_posix()
        return Result(job.method, member.scan.source, recipe, now(), job.fingerprint, inputs, name)

    def _write_tables(self, derivatives, record, group):
        for name in derivatives.TABLES:
            derivatives.table("sub-01", name).touch()

    def write_pictures(self, derivatives, dataset, record):
        derivatives.page("sub-01").touch()

    def check_tables(self):
        results = [result for result in self.record.results if not result.failure]
        visits = [(result.method, result.source.split("/")[1]) for result in results]
        assert len(set(visits)) == len(visits)
        for result in results:
            assert (self.out.root / result.labels).read_text() == result.fingerprint
            together = {each.source for each in results if each.fingerprint == result.fingerprint}
            assert together == set(result.inputs)


@pytest.fixture
def history(tmp_path, monkeypatch):
    history = History(tmp_path, monkeypatch)
    for name in NAMES[:3]:
        history.put(name)
    history.run()
    return history


def announced(plan, path):
    fates = ("  Dropped", "  Made again:", "  Template rebuilt")
    stem, stream = path.name.split("_seg-")[0], path.name.split("desc-")[1].split("_")[0]
    lines = (line for line in plan.splitlines() if line.startswith(fates))
    return any(f"builtin-{stream}" in line and stem in line for line in lines)


@pytest.mark.parametrize("seed", range(12))
def test_no_finished_result_of_an_unchanged_scan_is_ever_lost(history, seed):
    rng, changed = random.Random(seed), set()
    for _ in range(10):
        for name in rng.choices(NAMES, k=rng.randint(0, 2)):
            action = rng.choice([history.put, history.remove, history.unlink, *[history.mount] * 2])
            action(name)
            changed |= {name} if action in (history.put, history.remove) else set()
        choices = rng.choice(FILTERS), rng.choice([("builtin",), ("builtin",), ("builtin-cross",)])
        before, record = history.labels(), history.record
        inputs = {
            history.out.root / result.labels: set(map(stem_of, result.inputs))
            for result in (*record.results, *record.shelved_results)
            if result.labels
        }
        try:
            plan, _ = history.run(*choices)
        except UserError:  # nothing is selected
            assert history.labels() == before
            continue
        after = history.labels()
        for path, content in before.items():
            if after.get(path) != content:
                assert announced(plan, path), (path.name, plan)
            if not inputs[path] & changed:
                assert path in after
                assert "cross" not in path.name or path not in history.written
        history.check_tables()
        history.run(*choices)
        assert (history.written, history.labels()) == ([], after)
        # A scan's change stays on record while a result from before it is on the shelf.
        shelved = history.record.shelved_results
        changed &= {stem_of(source) for result in shelved for source in result.inputs}


@pytest.mark.parametrize("filters", FILTERS[3:])
def test_a_narrower_run_changes_nothing(history, filters):
    before = history.labels(), history.record.results
    plan, succeeded = history.run(filters)
    assert (history.labels(), history.record.results, succeeded) == (*before, True)
    assert "Kept, though not selected" in plan


def test_another_kind_of_scan_shelves_the_first_and_it_returns_without_work(history):
    results = history.record.results
    for name in NAMES[3:]:
        history.put(name)
    plan, _ = history.run({"acquisition": ("b",)})
    assert "Kept on file but out of the tables" in plan
    assert {result.source.split("_")[2] for result in history.record.results} == {"acq-b"}
    assert all("kept on file" in item.reason for item in history.record.left_out)
    history.run()
    assert (history.written, history.record.results) == ([], results)


def test_a_template_waits_for_a_scan_that_is_out_of_reach(history):
    before = history.labels()
    history.unlink(NAMES[0])
    assert history.run()[1]
    history.put("sub-01_ses-5_acq-a")
    plan, succeeded = history.run()
    assert ("out of reach" in plan, "rebuilt" in plan, succeeded) == (True, False, False)
    assert [path.name for path in history.written] == [
        "sub-01_ses-5_acq-a_seg-builtin_desc-cross_dseg.nii.gz"
    ]
    assert before.items() <= history.labels().items()
    assert set(history.record.comparison.scan_to_person) == {*NAMES[:3], "sub-01_ses-5_acq-a"}
    history.mount(NAMES[0])
    plan, succeeded = history.run()
    assert ("Template rebuilt" in plan, succeeded, len(history.written)) == (True, True, 4)
    assert history.record.comparison.unseen == ()


def test_a_visit_behind_a_dangling_folder_is_kept(history):
    before = history.record.results
    (history.bids / "sub-01/ses-2").rename(history.disk)
    (history.bids / "sub-01/ses-2").symlink_to(history.disk / "not mounted")
    assert history.run()[1]
    assert history.record.results == before


@pytest.mark.parametrize("fault", ["stranger", "crash"])
def test_a_bad_new_scan_costs_the_others_nothing(history, fault):
    history.put("sub-01_ses-5_acq-a", fault)
    history.crashing = "sub-01_ses-5_acq-a"
    assert not history.run()[1]
    assert history.written == []
    assert len([result for result in history.record.results if not result.failure]) == 6


def test_a_new_version_is_announced_and_its_crash_deletes_nothing(history, monkeypatch):
    before = history.labels()
    monkeypatch.setattr(builtin, "VERSION", 99)
    history.crashing = NAMES[0]
    plan, succeeded = history.run()
    assert "Made again: builtin-cross, as builtin 99 replaces builtin" in plan
    assert "Template rebuilt: builtin-long, as builtin 99 replaces" in plan
    assert "ratings of labels that are replaced stay on file" in plan
    assert (history.labels().keys(), succeeded) == (before.keys(), False)
    history.check_tables()


@pytest.mark.parametrize("steps", range(2, 6))
def test_labels_that_a_stopped_run_wrote_over_never_pass_for_the_old_ones(history, steps):
    before = history.labels()
    history.put("sub-01_ses-5_acq-a")
    history.steps_left = steps
    with suppress(KeyboardInterrupt):
        history.run()
    history.steps_left = np.inf
    history.remove("sub-01_ses-5_acq-a")
    history.run()
    history.check_tables()
    assert before.items() <= history.labels().items()


def test_without_locks_a_job_has_a_scratch_folder_of_its_own(history, monkeypatch):
    def no_locks(*_):
        raise OSError(38, "no locks")

    monkeypatch.setattr("fcntl.flock", no_locks)
    theirs = [history.out.root / ".work/scanrescan/sub-01/t.nii", history.out.record("sub-01")]
    theirs[1] = theirs[1].with_name(".partial-0123.json")
    for path in theirs:
        write_text(path, "at work")
    history.put(NAMES[0])
    assert history.run()[1]
    assert all(path.exists() for path in theirs)
