"""A folder that is shared tells no secrets, and one whose run was killed gives no answer."""

import json
import os
import shutil
from pathlib import Path

import pytest

from bids_scanrescan.cli import toolbox
from bids_scanrescan.cli.app import main
from bids_scanrescan.derivatives.collect import read_derivatives
from bids_scanrescan.derivatives.group_folder import GroupFolder, one_analysis
from bids_scanrescan.derivatives.output_folder import linked_dataset
from bids_scanrescan.io import atomic
from bids_scanrescan.io.tsv import read_table, write_table
from bids_scanrescan.study.errors import UserError
from tests.derivatives.store_format import DATASET, FORMATS

MACHINE = {
    "ManufacturersModelName": "Prisma",
    "DeviceSerialNumber": "166021",
}


@pytest.fixture
def out(tmp_path):
    """As release 0.1.0 left it."""
    shutil.copytree(DATASET, tmp_path / "bids")
    shutil.copytree(FORMATS / "1", tmp_path, dirs_exist_ok=True)
    (tmp_path / "bids/T1w.json").write_text(json.dumps(MACHINE))
    return tmp_path / "out"


@pytest.mark.parametrize("level", ["group", "participant"])
def test_redrawing_takes_out_what_an_earlier_release_let_through(out, level):
    volumes, people = (read_table(out / f"group/{x}.tsv") for x in ("volumes", "demographics"))
    volumes = volumes.assign(
        born="1951-02-13", notes="Quillfeather", scanner="Simulated Prisma 166021"
    )
    for variable, text in (("full_name", "Ada Quillfeather"), ("Gender", "F"), ("hand", "left")):
        people.loc[len(people)] = ["n/a", variable, text, 1, float("nan"), float("nan")]
    write_table(volumes, out / "group/volumes.tsv")
    write_table(people, out / "group/demographics.tsv")
    bids = out.with_name("bids")
    options = ["--reports-only", "--keep-columns", "hand", "--participant-label", "02"]
    assert main([str(bids), str(out), level, *options]) == 0
    files = [*out.glob("*.html"), *out.glob("*.json"), *out.glob("group/**/*.*")]
    said = "".join(path.read_text(errors="replace") for path in files)
    secrets = ["Quillfeather", "1951-02", "166021", "file:///", str(out.parent)]
    assert [secret for secret in secrets if secret in said] == []
    assert read_table(out / "group/demographics.tsv")["variable"].tolist() == [
        "people",
        "Gender",
        "hand",
    ]
    assert read_table(out / "group/volumes.tsv")["volume_mm3"].equals(volumes["volume_mm3"])
    assert linked_dataset(out) == bids


def test_two_machines_of_one_model_differ_without_their_serial_numbers(out):
    bids = out.with_name("bids")
    (bids / "sub-02/sub-02_T1w.json").write_text('{"DeviceSerialNumber": "166022"}')
    scanners = read_derivatives(out, bids).volumes["scanner"].unique()
    assert [name.partition(" #")[0] for name in scanners] == ["Simulated Prisma"] * 2
    assert "16602" not in "".join(scanners)


def test_a_folder_that_is_half_replaced_is_refused_until_the_next_run(out, monkeypatch, capsys):
    tables = {name: read_table(out / f"group/{name}.tsv") for name in ("volumes", "summary")}
    replace = Path.replace

    def killed_at_the_summary(path, target):
        if target.name == "summary.tsv":
            raise KeyboardInterrupt
        return replace(path, target)

    def store():
        folder = GroupFolder(out)
        with folder.replacing():
            folder.store(tables, None, ())

    monkeypatch.setattr(Path, "replace", killed_at_the_summary)
    with pytest.raises(KeyboardInterrupt):
        store()
    monkeypatch.undo()
    for words in (["plan", out, "--change", "1"], ["assess", out, out / "group/volumes.tsv"]):
        assert toolbox.main(list(map(str, words))) == 2
        assert "stopped while" in capsys.readouterr().err
    store()
    with pytest.raises(UserError, match="replaced as they were read"), one_analysis(out / "group"):
        store()


def test_partial_pages_of_killed_runs_go_and_those_of_living_jobs_stay(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        parent = os.getppid()
        patch.setattr(atomic.os, "getpid", lambda: parent)
        writing = atomic.replacing(tmp_path / "sub-01.html")
        living = writing.__enter__()
    living.touch()
    dead = living.with_name(living.name.replace(f"-{parent}@", "-999999999@"))
    for path in (dead, tmp_path / ".partial-0123456789ab.html"):
        path.touch()
    (tmp_path / "group").mkdir()
    with GroupFolder(tmp_path).replacing():
        assert list(tmp_path.glob(".partial-*")) == [living]
