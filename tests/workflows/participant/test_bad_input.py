import gzip
import os
import subprocess

import nibabel as nib
import numpy as np
import pytest

from bids_scanrescan.derivatives.collect import read_derivatives
from bids_scanrescan.study.errors import UserError
from bids_scanrescan.workflows.engine.scratch import Scratch
from tests.datasets import TOOLBOX, app, named_files, read_tsv, scan_path

CAUSES = {
    "truncated": "truncated",
    "series": "4D series",
    "empty": "empty",
    "nothing": "not a readable image",
    "nan": "NaN",
    "singular": "singular",
    "dangling": "Fetch the content",
    "huge": "over the limit",
    "nocodes": "left and right",
}


def spoil(kind, good, path):
    image = nib.load(good)
    data = image.get_fdata(dtype=np.float32)
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind in ("truncated", "nothing"):
        path.write_bytes(good.read_bytes()[: good.stat().st_size // 2 * (kind == "truncated")])
    elif kind == "dangling":
        path.symlink_to("../../../.git/annex/objects/absent")
    elif kind == "nocodes":
        nib.Nifti1Image(data, None).to_filename(path)
    elif kind in ("huge", "singular"):
        header = image.header.copy()
        if kind == "huge":
            header.set_data_shape((2000, 2000, 2000))
        else:
            header["srow_z"] = header["srow_y"]
        path.write_bytes(gzip.compress(header.binaryblock + bytes(4) + data.tobytes(), 1))
    else:
        spoiled = {"series": np.stack([data, data], -1), "empty": 0 * data}
        spoiled["nan"] = np.where(data > np.percentile(data, 99), np.nan, data)
        nib.Nifti1Image(spoiled[kind], image.affine).to_filename(path)


@pytest.fixture(scope="module")
def spoiled(simulated, tmp_path_factory):
    study = simulated.copy(tmp_path_factory.mktemp("spoiled"))
    good = scan_path(study.bids, "sub-01_ses-1")
    for kind in CAUSES:
        spoil(kind, good, scan_path(study.bids, f"sub-01_ses-{kind}"))
    scan_path(study.bids, "sub-01_ses-2").unlink()
    image = nib.load(good)
    nib.Nifti1Image(np.asarray(image.dataobj)[..., None], image.affine).to_filename(good)
    done = study.run("--participant-label", "01", "--methods", "builtin", status=1)
    return read_tsv(study.out / "sub-01" / "sub-01_volumes.tsv"), done.stderr, study


@pytest.mark.parametrize(("kind", "cause"), CAUSES.items())
def test_a_bad_scan_is_invalid_with_its_file_and_cause(spoiled, kind, cause):
    volumes, stderr, _ = spoiled
    rows = volumes[volumes["session_id"] == f"ses-{kind}"]
    assert set(rows["qc"]) == {"invalid"}
    assert set(rows["volume_mm3"]) == {"n/a"}
    [line] = [line for line in stderr.splitlines() if f"ses-{kind}_T1w.nii.gz" in line]
    assert cause in line
    assert cause in rows["qc_reason"].iloc[0]


def test_a_4d_file_of_one_volume_among_them_is_segmented(spoiled):
    volumes, _, study = spoiled
    rows = volumes.query("session_id == 'ses-1'")
    assert list(rows["method"].unique()) == ["builtin-cross"]
    assert (rows["volume_mm3"].astype(float) > 0).sum() == 17
    assert "truncated" in (study.out / "sub-01.html").read_text()


@pytest.mark.parametrize(
    ("output", "options", "cause"),
    [
        ("bids", (), "inside the input dataset"),
        ("bids/sub-01/out", (), "inside the input dataset"),
        ("out", ("-w", "bids/work"), "inside the input dataset"),
        ("other", (), "another dataset"),
        ("file/out", (), "cannot write here"),
    ],
)
def test_an_unsafe_folder_stops_the_run_at_once(tmp_path, monkeypatch, output, options, cause):
    monkeypatch.chdir(tmp_path)
    named_files(tmp_path / "bids", "sub-01")
    named_files(tmp_path / "other")
    (tmp_path / "file").touch()
    before = sorted(tmp_path.rglob("*"))
    done = app("bids", output, "participant", *options)
    assert (done.returncode, sorted(tmp_path.rglob("*"))) == (2, before)
    assert cause in done.stderr


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-200], lambda text: text.replace("\t", ";"), lambda text: ""]
)
def test_a_damaged_participant_table_is_named(done, damage):
    path = done.out / "sub-02" / "sub-02_volumes.tsv"
    path.write_text(damage(path.read_text()))
    with pytest.raises(UserError, match=path.name):
        read_derivatives(done.out, done.bids)


def test_a_broken_link_in_place_of_the_scratch_folder_is_named(tmp_path):
    (tmp_path / ".work").symlink_to(tmp_path / "purged")
    with pytest.raises(UserError, match=r"\.work.*broken link"):
        Scratch(tmp_path / ".work", "scanrescan", keep=False).open("sub-01")


def test_the_group_level_needs_results(fresh):
    assert "Run the participant level" in fresh.run(level="group", status=2).stderr
    assert not fresh.out.exists()


def test_a_name_that_the_locale_cannot_print_stops_nothing(tmp_path):
    rows = [f"P{n}\tses-{v}\tZoë\thippocampus\tL\t{4000 + n + v}" for n in (1, 2) for v in (1, 2)]
    header = "participant_id\tsession_id\tgroup\tstructure\themisphere\tvolume_mm3"
    (tmp_path / "volumes.tsv").write_text("\n".join([header, *rows]), encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [TOOLBOX, "stats", tmp_path / "volumes.tsv", "--dry-run"]
    done = subprocess.run(command, capture_output=True, text=True, env=ascii_only)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Zo\\xeb" in done.stdout
