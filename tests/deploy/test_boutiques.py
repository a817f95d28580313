import json
import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

from bids_scanrescan.cli.app import build_parser

ROOT = Path(__file__).resolve().parents[2]
DESCRIPTOR = ROOT / "boutiques.json"
# Strings that must have a form of their own.
SHAPED = {
    "analysis_level": "group",
    "derivative_entities": ["manual=desc-aseg"],
    "sums": ["striatum=caudate+putamen"],
    "tool_home": ["first=/opt/fsl"],
    "days_between": ["7", "ad=365"],
    "participant_label": ["01", "sub-02"],
    "fs_subjects_dir": ["/fs 7", "old=/fs 6"],
}


def bosh(*words, **options):
    program = Path(sys.executable).with_name("bosh")
    options |= {"capture_output": True, "text": True, "check": True}
    return subprocess.run([program, *words], **options).stdout


def parse_simulated(invocation, folder):
    (folder / "invocation.json").write_text(json.dumps(invocation))
    printed = bosh("exec", "simulate", DESCRIPTOR, "-i", folder / "invocation.json")
    program, *words = shlex.split(printed.strip().splitlines()[-1])
    assert program == "bids_scanrescan"
    return build_parser().parse_args(words)


def example(described):
    value = {"Flag": True, "Number": 3}.get(described["type"], "/it's a/$path")
    value = described.get("value-choices", [value])[-1]
    return [value, value] if described.get("list") else value


def test_the_descriptor_is_what_the_parser_gives():
    generated = runpy.run_path(str(ROOT / "scripts/write_boutiques.py"))["descriptor"]()
    assert json.loads(DESCRIPTOR.read_text()) == generated, "run scripts/write_boutiques.py"


def test_bosh_validates_it():
    assert bosh("validate", DESCRIPTOR).strip() == "OK"


def test_a_launch_runs_the_image_as_the_caller(tmp_path):
    (tmp_path / "docker").write_text('#!/bin/sh\n[ "$1" != run ] || { echo "$@" >run; mkdir out; }')
    (tmp_path / "docker").chmod(0o755)
    invocation = {"bids_dir": str(tmp_path), "output_dir": "out", "analysis_level": "group"}
    (tmp_path / "invocation.json").write_text(json.dumps(invocation))
    environment = {"PATH": f"{tmp_path}:{os.defpath}", "HOME": str(tmp_path)}
    words = ("exec", "launch", "--skip-data-collection", DESCRIPTOR, "invocation.json")
    bosh(*words, cwd=tmp_path, env=environment)
    started = (tmp_path / "run").read_text()
    assert f"--user={os.getuid()}:{os.getgid()} bids_scanrescan:slim" in started


def test_every_input_reaches_the_parser(tmp_path):
    inputs = json.loads(DESCRIPTOR.read_text())["inputs"]
    args = parse_simulated({each["id"]: example(each) for each in inputs} | SHAPED, tmp_path)
    defaults = vars(build_parser().parse_args(["in", "out", "participant"]))
    assert [name for name, default in defaults.items() if getattr(args, name) == default] == []
    assert args.bids_dir == Path("/it's a/$path")
    assert args.participant_label == ["01", "sub-02"]
    assert args.fs_subjects_dir == [("", Path("/fs 7")), ("old", Path("/fs 6"))]
    assert (args.nprocs, args.change_visits, args.dry_run) == (3, [3, 3], True)


def test_the_least_invocation_leaves_every_default(tmp_path):
    invocation = {"bids_dir": "/in", "output_dir": "/out", "analysis_level": "participant"}
    assert parse_simulated(invocation, tmp_path) == build_parser().parse_args(
        [*invocation.values()]
    )
