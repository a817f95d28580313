import shlex
import subprocess
import sys

import pandas as pd
import pytest

from bids_scanrescan.cli.commands import stats
from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.study.errors import UserError
from tests.existing.making import box, hippocampi, parse, read, study, subjects, write

SHEET = "ID,Lhippo\n" + "".join(
    f"P{person}-{visit},{3000 + 200 * person + 7 * person * number}\n"
    for person in range(1, 6)
    for number, visit in enumerate(["jan", "feb"])
)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_folder_from_start_to_report_without_nipype(tmp_path):
    root = tmp_path / "fs"
    for person in range(1, 5):
        for visit in (1, 2):
            name = f"sub-{person}_ses-{visit}.long.sub-{person}"
            subjects(root, {name: 3000 + 200 * person + person * visit})
            box(root / name / "mri/aseg.mgz", start=4 + 2 * visit)
    write(root / "sub-5_ses-1/stats/aseg.stats", "")
    write(root / "participants.tsv", "participant_id\tgroup\nsub-1\t=1+1\n")
    before = contents(root)
    script = (
        "import sys; from bids_scanrescan.cli.toolbox import main; status = main(sys.argv[1:]); "
        "assert 'nipype' not in sys.modules; sys.exit(status)"
    )
    words = ["stats", root, "-o", tmp_path / "out", "--resamples", "200"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert "sub-5_ses-1/stats/aseg.stats" in done.stderr
    assert contents(root) == before
    group = tmp_path / "out" / "group"
    assert set(read_table(group / "overlap.tsv")["dice_pct"].dropna()) == {80}
    assert "\t'=1+1\t" in (group / "volumes.tsv").read_text()
    assert hippocampi(read(tmp_path / "out"), "group")["sub-1", "ses-2", "=1+1"] == 3202

    (tmp_path / "out" / "group.html").unlink()
    assert main(["stats", "--reports-only", "-o", str(tmp_path / "out")]) == 0
    assert (tmp_path / "out" / "group.html").is_file()


def test_scanners_from_a_sessions_file_are_reported_apart(tmp_path):
    volumes, visits = "id,visit,Lhippo\n", "id,visit,scanner\n"
    for person in range(8):
        moved = person >= 4
        first = 3000 + 150 * person
        second = first + (-10, 10)[person % 2] + 200 * moved
        volumes += f"P{person},1,{first}\nP{person},2,{second}\n"
        visits += f"P{person},1,A\nP{person},2,{'AB'[moved]}\n"
    words = [write(tmp_path / "v.csv", volumes), "--sessions", write(tmp_path / "s.csv", visits)]
    assert stats.run(parse(*words, "-o", tmp_path / "out", "--resamples", 200)) == 0
    errors = read_table(tmp_path / "out/group/summary_by_scanner.tsv").set_index("scanners")
    assert errors.loc["same", "wsd"] == pytest.approx(10 / 2**0.5)
    shifts = read_table(tmp_path / "out/group/scanner_effects.tsv").set_index("scanner")
    assert shifts.loc["B", "shift_pct"] == pytest.approx(100 * 200 / 3825, abs=0.3)


def test_the_command_in_a_message_works_and_a_dry_run_writes_nothing(tmp_path, capsys):
    sheet = write(tmp_path / "my sheet.csv", SHEET)
    assert main(["stats", str(sheet), "-o", str(tmp_path / "out"), "--dry-run"]) == 2
    message = capsys.readouterr().err
    assert "P1-jan, P1-feb" in message
    command = next(line for line in message.splitlines() if line.startswith("  scanrescan"))
    assert main(shlex.split(command)[1:]) == 0
    shown = capsys.readouterr().out
    assert "10 scans of 5 people" in shown
    assert "P1-jan -> person sub-P1, visit ses-jan" in shown
    assert list(tmp_path.iterdir()) == [sheet]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fs -o fs/out", "inside the input"),
        ("out/group/volumes.tsv -o out", "write over this input"),
        ("fs -o bids", "holds a BIDS dataset"),
        ("fs -o bids/out --bids-dir bids", "inside bids"),
        ("fs", "no output folder"),
        ("-o out", "nothing to read"),
        ("fs fs/ -o out", "given twice"),
        ("absent.csv -o out", "no such file"),
        ("fs -o out --methods a b", "2 values for 1 input"),
        ("fs -o out --visits 1", "visits of its own"),
        ("fs -o out --columns hair=red", "no role"),
        ("fs -o out --structures spleen", "no input has 'spleen'"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    subjects(tmp_path / "fs", {"sub-1_ses-1": 4000, "sub-1_ses-2": 4001})
    write(tmp_path / "bids" / "dataset_description.json", "{}")
    before = contents(tmp_path)
    with pytest.raises(UserError, match=message):
        stats.run(parse(*words.split()))
    assert contents(tmp_path) == before


def test_our_derivatives_beside_a_sheet(tmp_path):
    root = tmp_path / "ours"
    write(root / "dataset_description.json", '{"GeneratedBy": [{"Name": "bids_scanrescan"}]}')
    ids = {"participant_id": "sub-01", "structure": "hippocampus", "hemisphere": "L"}
    scans = {"session_id": ["ses-1", "ses-2"], "run": "n/a", "method": "builtin-long"}
    results = {"volume_mm3": [4001, 4002], "qc": "pass", "qc_reason": "n/a", "source": ["a", "b"]}
    pair = {"method_a": "builtin-long", "method_b": "builtin-long", "dice_pct": [95.0]}
    (root / "sub-01").mkdir()
    for name, columns in (("volumes", scans | results), ("overlap", pair)):
        pd.DataFrame(ids | columns).to_csv(
            root / f"sub-01/sub-01_{name}.tsv", sep="\t", index=False
        )
    manual = write(tmp_path / "manual.csv", "ID,Lhippo_1,Lhippo_2\n1,3001,3002\n")
    found = study(root, manual, "--methods", "new", "auto").inputs
    assert hippocampi(found.volumes, "method") == {
        ("sub-01", "ses-1", "new-long"): 4001,
        ("sub-01", "ses-2", "new-long"): 4002,
        ("sub-01", "ses-1", "manual"): 3001,
        ("sub-01", "ses-2", "manual"): 3002,
    }
    assert found.overlaps[["method_a", "dice_pct"]].to_numpy().tolist() == [["new-long", 95.0]]


@pytest.mark.parametrize(("options", "named"), [([], False), (["--methods", "pilot"], True)])
def test_a_grant_names_the_method_only_if_the_user_did(tmp_path, capsys, options, named):
    sheet, out = tmp_path / "pilot.csv", tmp_path / "out"
    write(sheet, SHEET.replace("-jan", "_ses-1").replace("-feb", "_ses-2"))
    assert main(["stats", str(sheet), "-o", str(out), "--days-between", "7", *options]) == 0
    assert main(["plan", str(out), "--change", "2", "--true-change-sd", "1"]) == 0
    for text in (capsys.readouterr().out, (out / "group.html").read_text("utf-8")):
        text = " ".join(text.split())
        assert "The outcome is the percent change in left hippocampus volume" in text
        assert ("method: pilot" in text) == named
