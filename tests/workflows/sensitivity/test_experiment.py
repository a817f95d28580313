"""The command, with the built-in method on one coarse simulated pair."""

import io
import shutil
from contextlib import redirect_stderr, redirect_stdout

import pytest

from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.study.options.simulated_design import SimulatedDesign
from bids_scanrescan.workflows.simulate import simulate
from tests.datasets import digests, named_files, scan_path
from tests.standins import install_freesurfer

OPTIONS = ("--methods", "builtin-cross", "--structures", "lateral_ventricle-L", "--loss", "20")


def sensitivity(folder, *options, status=0, picture="none"):
    """Returns all that it printed."""
    words = ["sensitivity", folder / "bids", folder / "out", *OPTIONS, *options]
    words += ["--picture-change", picture]
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        assert main(list(map(str, words))) == status, printed.getvalue()
    return printed.getvalue()


def table(folder, name="sensitivity"):
    return read_table(folder / "out" / "sensitivity" / f"{name}.tsv")


@pytest.fixture(scope="module")
def finished(tmp_path_factory, place_once):
    folder = tmp_path_factory.mktemp("finished")
    simulate(folder / "bids", SimulatedDesign(people=1, voxel_mm=2.0))
    before = digests(folder / "bids")
    sensitivity(folder, picture="scale")
    assert digests(folder / "bids") == before
    return folder


@pytest.fixture
def done(finished, tmp_path, no_slices):
    return shutil.copytree(finished, tmp_path / "moved", symlinks=True)


def test_the_loss_is_found_where_it_was_put(finished):
    (row,) = table(finished).itertuples()
    assert (row.method, row.structure, row.hemisphere) == (
        "builtin-cross",
        "lateral_ventricle",
        "L",
    )
    assert (row.n, row.span) == (1, "short")
    assert row.true_change_pct == pytest.approx(-20, abs=0.1)
    assert 60 < row.share_found_pct < 120
    assert row.other_side_leak_pct < 2
    assert len(table(finished, "sensitivity_pairs")) == 17


def test_a_stripped_brain_that_is_scaled_is_reported_as_false_growth(finished):
    false = table(finished, "false_change")
    assert len(false) == len(table(finished, "false_change_pairs")) == 17
    assert false["false_change_pct"].mean() == pytest.approx(100 * (1.01**3 - 1), abs=0.5)
    own = false.query("structure == 'lateral_ventricle' and hemisphere == 'L'")
    (row,) = table(finished).itertuples()
    assert (row.false_change_pct, row.false_change_from) == (
        own["false_change_pct"].item(),
        "scale",
    )


def test_a_mixed_loss_of_an_earlier_release_is_not_counted(done):
    (note,) = (done / "out").glob("sensitivity/.copies/*mixed/sub-01/note.json")
    note.write_text(note.read_text().replace("mixes_surface", "unknown"))
    named_files(done / "bids", "sub-02_ses-1", "sub-02_ses-2")
    sensitivity(done, "--participant-label", "02", status=2)
    assert "an earlier release" in table(done, "sensitivity_pairs")["left_out"][0]


def test_altered_scans_never_reach_the_users_own_results(finished, tmp_path, capsys):
    assert not list((finished / "out").glob("sub-*"))
    assert main(["stats", str(finished / "out"), "-o", str(tmp_path)]) == 2
    assert main(["stats", str(finished / "out" / "sensitivity"), "-o", str(tmp_path)]) == 2


def test_another_tool_joins_the_same_scans_and_spares_the_users_subjects(done, monkeypatch):
    scans, before = digests(done / "out", "*_T1w.nii.gz"), table(done)
    name = "sub-01_ses-1_run-1"
    labels = scan_path(done / "bids/derivatives/truth", f"{name}_dseg.nii.gz")
    home = install_freesurfer(done / "fs", scan=scan_path(done / "bids", name), labels=labels)
    monkeypatch.setenv("FREESURFER_HOME", str(home.path))
    (users := done / "subjects").mkdir()
    printed = sensitivity(done, "--methods", "freesurfer-pair", "--fs-subjects-dir", users)
    assert ": builtin-cross (" not in printed
    assert scans.items() <= digests(done / "out", "*_T1w.nii.gz").items()
    assert not any(users.iterdir())
    crosses = [call for call in home.calls("recon-all") if "-i" in call["arguments"]]
    assert len(crosses) == 3  # the first scan once, the control and the changed scan
    after = table(done)
    assert after["method"].tolist() == ["builtin-cross", "freesurfer-pair"]
    assert after["share_found_pct"][0] == before["share_found_pct"][0]
    # The stand-in fits one fixed brain to any scan, so it is blind to a local change.
    rows = table(done, "sensitivity_pairs").query("shrunk and method == 'freesurfer-pair'")
    assert rows["true_change_pct"].item() < -10
    assert abs(rows["found_change_pct"].item()) < 4


def test_an_unreadable_pair_fails_alone(done):
    named_files(done / "bids", "sub-02_ses-1", "sub-02_ses-2", "sub-03_ses-1")
    printed = sensitivity(done, "--participant-label", "02", "03", status=1)
    assert "sub-02_ses-1_T1w.nii.gz: not a readable image" in printed
    assert table(done)[["n", "n_left_out"]].to_numpy().tolist() == [[1, 1]]
    reasons = table(done, "sensitivity_pairs").set_index("participant_id")["left_out"]
    assert reasons["sub-02"].str.contains("not a readable image").all()


def test_results_do_not_outlive_their_scan(done):
    scan_path(done / "bids", "sub-01_ses-2_run-1").write_bytes(b"")
    assert "no pair could be measured" in sensitivity(done, status=2)
    assert table(done)["n"].tolist() == [0]


def test_a_dry_run_writes_nothing(tmp_path, capsys):
    names = (f"sub-01_ses-{visit}_run-{run}" for visit in "12" for run in "12")
    words = [str(named_files(tmp_path / "bids", *names)), str(tmp_path / "out"), "--dry-run"]
    assert main(["sensitivity", *words, "--methods", "builtin-pair", "--days-between", "7"]) == 0
    printed = capsys.readouterr().out
    assert "sub-01_ses-1_run-1 and sub-01_ses-2_run-1 (short)" in printed
    assert (
        "builtin-long: 22 scans" in printed
    )  # the control, six losses and four pictures, in pairs
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("output", "options", "cause"),
    [
        ("bids/out", "", "inside the input dataset"),
        ("out", "--structures cortex", "no such structure"),
        ("out", "--session-label 1", "nobody has two scans"),
        ("out", "--picture-change none blur", "none is given beside a change"),
        ("out", "--derivatives manual=.", "cannot be made again"),
    ],
)
def test_mistakes_stop_it_at_once(tmp_path, capsys, output, options, cause):
    bids = named_files(tmp_path / "bids", "sub-01_ses-1", "sub-01_ses-2")
    assert main(["sensitivity", str(bids), str(tmp_path / output), *options.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / output).exists()
