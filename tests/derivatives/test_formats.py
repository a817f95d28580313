"""Each folder under formats/ was written in that output format, and must open in every release.

They hold a simulated study, its results and a ratings file. Pages and figures, which are redrawn,
were removed, and format 1's template was shrunk. `store_format.py` adds a folder.
"""

import io
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from bids_scanrescan.cli import toolbox
from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.study.records import FORMAT_VERSION
from tests.datasets import assert_faceless, digests, read_tsv
from tests.derivatives.store_format import DATASET, FORMATS
from tests.workflows.participant.conftest import Study


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    shutil.copytree(DATASET, tmp_path / "bids")
    shutil.copytree(FORMATS / str(request.param), tmp_path, dirs_exist_ok=True)
    return Study(tmp_path / "bids", tmp_path / "out")


def test_stored_results_and_ratings_give_the_same_volumes(stored):
    path = stored.out / "group" / "volumes.tsv"
    before, methods = read_tsv(path), read_tsv(path.with_name("methods.tsv"))
    assert set(before["qc"]) == {"pass", "fail"}
    stored.run("--reports-only", level="group")
    for ratings in ((), ("--ratings", stored.out.with_name("ratings.tsv"))):
        stored.run(*ratings, level="group")
        assert read_tsv(path)[before.columns].equals(before)
        assert read_tsv(path.with_name("methods.tsv"))[methods.columns].equals(methods)


def test_stored_tables_give_a_plan_and_an_assessment(stored, capsys):
    volumes = stored.out / "group" / "volumes.tsv"
    for words, column in (
        (["plan", stored.out, "--change", "1", "--true-change-sd", "1"], "n_enrol"),
        (["assess", stored.out, volumes, "--structures", "hippocampus"], "change_pct_high"),
    ):
        assert toolbox.main([*map(str, words), "--tsv"]) == 0
        assert pd.read_csv(io.StringIO(capsys.readouterr().out), sep="\t")[column].notna().any()


def held(out):
    records = map(Derivatives(out).load_participant, ("sub-01", "sub-02", "sub-03"))
    return [(r.results, r.shelved_results, [scan.vouched for scan in r.scans]) for r in records]


def test_the_participant_level_keeps_stored_labels(stored):
    before = digests(stored.out, "*_dseg.nii.gz"), held(stored.out)
    assert "Segmenting" not in stored.run().stdout
    assert (digests(stored.out, "*_dseg.nii.gz"), held(stored.out)) == before
    assert len(list(stored.out.glob("sub-*.html"))) == 3


@pytest.mark.parametrize("stored", [1], indirect=True)
def test_new_labels_leave_old_ratings_on_file_and_those_of_scans_in_force(stored):
    path = stored.out / "group" / "ratings_applied.tsv"
    typed = [
        {"session_id": "ses-1", "structure": "putamen", "rating": "fail"},
        {"session_id": "ses-1", "atrophy": "mild"},
        {"session_id": "ses-2", "rating": "fail"},
    ]
    ratings = pd.concat([read_tsv(path), pd.DataFrame(typed).assign(participant_id="sub-02")])
    ratings.to_csv(path, sep="\t", index=False, na_rep="n/a")
    for file in stored.bids.glob("derivatives/truth/sub-02/*/anat/*.nii.gz"):
        labels = nib.load(file)
        ids = np.asarray(labels.dataobj).copy()
        for label in (12, 51):
            ids[tuple(np.argwhere(ids == label)[0])] = 0
        nib.save(nib.Nifti1Image(ids, labels.affine), file)
    stored.run("--participant-label", "02")
    assert "3 of 5 ratings are stale" in stored.run(level="group").stdout
    assert list(read_tsv(path)["status"]) == ["stale"] * 3 + ["applied"] * 2
    volumes = read_tsv(path.with_name("volumes.tsv"))
    failed = volumes[volumes["qc_reason"].str.startswith("visual")]
    assert list(failed["session_id"]) == ["ses-2"] * 17


@pytest.mark.parametrize("stored", [1], indirect=True)
def test_redrawing_takes_the_face_from_a_stored_template(stored):
    stored.run("--reports-only", "--participant-label", "01")
    [template] = stored.out.glob("sub-01/anat/*_T1w.nii.gz")
    assert_faceless(template)


@pytest.mark.parametrize("stored", [1], indirect=True)
def test_a_later_format_is_refused_and_left_alone(stored):
    record = stored.out / "sub-01" / "sub-01_record.json"
    record.write_text(f'{{"format_version": {FORMAT_VERSION + 1}}}')
    before = digests(stored.out / "sub-01", "sub-*")
    assert "Upgrade bids_scanrescan" in stored.run(status=2).stderr
    assert digests(stored.out / "sub-01", "sub-*") == before
