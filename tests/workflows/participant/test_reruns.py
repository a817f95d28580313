"""Exactly the affected results are recomputed, and stale ones never reach the group level."""

import json
import re
import shutil

import nibabel as nib
import numpy as np
import pytest

from bids_scanrescan.derivatives.collect import read_derivatives
from bids_scanrescan.study.options.settings import Selection
from tests.datasets import read_tsv, scan_path
from tests.standins import install_samseg


def written(study):
    return {path.name: path.stat().st_mtime_ns for path in study.out.rglob("*_dseg.nii.gz")}


def rewritten(study, before):
    return sorted(name for name, time in written(study).items() if before.get(name) != time)


def invalid(study):
    volumes = read_derivatives(study.out, study.bids).volumes
    rows = volumes[volumes["qc"] == "invalid"]
    assert rows["volume_mm3"].isna().all()
    return set(zip(rows["participant_id"], rows["session_id"], rows["method"], strict=True))


def brighten(path):
    image = nib.load(path)
    nib.Nifti1Image(image.get_fdata(dtype=np.float32) * 1.5, image.affine).to_filename(path)


def test_a_moved_dataset_is_not_recomputed(done):
    before = written(done), done.results()
    assert "Reporting" not in done.run().stdout
    assert (written(done), done.results()) == before


def test_a_replaced_scan_is_stale_until_it_alone_is_recomputed(done):
    before = written(done)
    brighten(scan_path(done.bids, "sub-02_ses-2"))
    assert invalid(done) == {("sub-02", "ses-2", "truth")}
    assert "sub-02" not in set(read_derivatives(done.out, done.bids).overlaps["participant_id"])
    done.run()
    assert rewritten(done, before) == ["sub-02_ses-2_seg-truth_dseg.nii.gz"]
    assert invalid(done) == set()


def test_a_removed_scan_leaves_no_result_behind(done):
    shutil.rmtree(done.bids / "sub-02" / "ses-2")
    assert invalid(done) == {("sub-02", "ses-2", "truth")}
    done.run()
    assert not list(done.out.rglob("sub-02_ses-2*"))
    assert set(read_tsv(done.out / "sub-02" / "sub-02_volumes.tsv")["session_id"]) == {"ses-1"}


def test_a_removed_participant_is_invalid_with_a_remedy_that_works(done):
    shutil.rmtree(done.bids / "sub-02")
    volumes = read_derivatives(done.out, done.bids).volumes
    reasons = volumes.loc[volumes["participant_id"] == "sub-02", "qc_reason"]
    assert set(reasons.str.partition("; ")[2]) == {
        "restore the scans, or delete sub-02 from the output folder"
    }
    shutil.rmtree(done.out / "sub-02")
    assert invalid(done) == set()


def test_an_added_visit_redoes_the_template_and_keeps_the_rest(done, tmp_path):
    labels = scan_path(done.bids / "derivatives" / "truth", "sub-01_ses-1_dseg.nii.gz")
    home = install_samseg(
        tmp_path / "samseg", scan=scan_path(done.bids, "sub-01_ses-1"), labels=labels
    )
    samseg = (
        "--participant-label",
        "01",
        "--methods",
        "samseg",
        "--tool-home",
        f"samseg={home.path}",
    )
    done.run(*samseg)
    before = written(done)
    image = nib.load(scan_path(done.bids, "sub-01_ses-2"))
    noise = np.random.default_rng(0).normal(1, 0.03, image.shape)
    added = scan_path(done.bids, "sub-01_ses-3")
    added.parent.mkdir(parents=True)
    rescan = (np.roll(image.get_fdata(), 1, axis=0) + image.get_fdata()) / 2 * noise
    nib.Nifti1Image(rescan.astype(np.float32), image.affine).to_filename(added)
    assert invalid(done) == {("sub-01", visit, "samseg-long") for visit in ("ses-1", "ses-2")}
    done.run(*samseg)
    assert rewritten(done, before) == [
        f"sub-01_ses-{visit}_seg-samseg_desc-{stream}_dseg.nii.gz"
        for visit, stream in ((1, "long"), (2, "long"), (3, "cross"), (3, "long"))
    ]
    methods = read_derivatives(done.out, done.bids).volumes.query("participant_id == 'sub-01'")
    assert set(methods["method"]) == {"samseg-cross", "samseg-long", "truth"}
    assert invalid(done) == set()


def test_results_of_an_earlier_tool_version_are_not_mixed_with_later_ones(done):
    path = done.out / "sub-01" / "sub-01_record.json"
    record = json.loads(path.read_text())
    for result in record["results"]:
        result["recipe"]["version"] = "0.1"
        result["fingerprint"] = "as that version gave"
    path.write_text(json.dumps(record))
    before = written(done)
    assert {person for person, _, _ in invalid(done)} == {"sub-01"}
    done.run()
    assert {name[:6] for name in rewritten(done, before)} == {"sub-01"}
    assert invalid(done) == set()


def set_recipes(study, person, **changes):
    path = study.out / person / f"{person}_record.json"
    record = json.loads(path.read_text())
    for result in record["results"]:
        result["recipe"] |= changes
    path.write_text(json.dumps(record))


@pytest.mark.parametrize("person", ["sub-01", "sub-03"], ids=["earliest", "latest"])
def test_runs_that_record_no_version_are_analysed_with_the_rest(done, person):
    set_recipes(done, person, version="unknown")
    inputs = read_derivatives(done.out, done.bids)
    assert invalid(done) == set()
    assert list(inputs.methods["version"]) == ["imported"]
    assert "record no version (2)" in " ".join(inputs.notes)


def test_runs_that_record_no_version_are_still_held_to_the_latest_options(done):
    set_recipes(done, "sub-01", version="unknown", options={"volumes": "voxel count"})
    assert {person for person, _, _ in invalid(done)} == {"sub-01"}


def test_sensitivity_is_used_where_no_run_records_a_version(done):
    for person in ("sub-01", "sub-02", "sub-03"):
        set_recipes(done, person, version="unknown")
    (done.out / "sensitivity").mkdir()
    (done.out / "sensitivity" / "sensitivity.tsv").write_text("method\ttool_version\ntruth\t7\n")
    assert list(read_derivatives(done.out, done.bids).sensitivity["method"]) == ["truth"]


def test_sensitivity_of_another_version_is_not_used(done):
    table = done.out / "sensitivity" / "sensitivity.tsv"
    table.parent.mkdir()
    table.write_text("method\ttool_version\ntruth\t0.1\nsamseg-long\t0.4\n")
    inputs = read_derivatives(done.out, done.bids)
    assert list(inputs.sensitivity["method"]) == ["samseg-long"]
    assert "sensitivity of truth" in " ".join(inputs.notes)


def test_a_deleted_result_is_made_again(done, finished):
    next(done.out.rglob("sub-03_ses-1*_dseg.nii.gz")).unlink()
    (done.out / "sub-02" / "sub-02_volumes.tsv").unlink()
    done.run()
    assert done.results() == finished.results()


def test_a_run_on_one_session_keeps_the_others(done, finished, tmp_path):
    (tmp_path / "filter.json").write_text('{"t1w": {"session": 2}}')
    for options in (("--session-label", "2"), ("--bids-filter-file", tmp_path / "filter.json")):
        done.run(*options)
        assert done.results() == finished.results()


def test_a_scan_out_of_reach_is_still_analysed_and_a_filtered_one_is_listed(done, finished):
    path = scan_path(done.bids, "sub-01_ses-2")
    path.unlink()
    path.symlink_to("/not/mounted")
    assert "Kept, though out of reach (1): sub-01_ses-2" in done.run().stdout
    assert done.results() == finished.results()
    assert invalid(done) == set()
    inputs = read_derivatives(done.out, done.bids, Selection(filters={"session": ("1", None)}))
    assert set(inputs.volumes["session_id"]) == set(inputs.scans["session_id"]) == {"ses-1"}
    assert (len(inputs.overlaps), len(inputs.left_out)) == (0, 3)


def test_a_user_can_vouch_for_scans_that_look_like_two_people_and_take_it_back(done):
    for top in (done.bids, done.bids / "derivatives" / "truth"):
        for theirs in top.glob("sub-02/ses-2/anat/*.nii.gz"):
            theirs.rename(top / "sub-01/ses-2/anat" / theirs.name.replace("sub-02", "sub-01"))

    def run(*options, status):
        printed = done.run("--participant-label", "01", *options, status=status)
        return printed, read_tsv(done.out / "sub-01" / "sub-01_quality.tsv")

    assert "--same-person sub-01" in run(status=1)[0].stderr
    for options in (("--same-person", "sub-01"), ()):
        quality = run(*options, status=0)[1]
        assert list(quality["qc"]) == ["pass", "pass"]
        assert quality["notes"].str.contains("A user vouched").all()
    assert list(run("--recheck-identity", "01", status=1)[1]["qc"]) == ["invalid", "invalid"]
    assert len(list(done.out.rglob("sub-01*_dseg.nii.gz"))) == 2


def test_one_image_under_two_participants_counts_once(done):
    for top in (done.bids, done.bids / "derivatives" / "truth"):
        for path in list(top.glob("sub-03/ses-1/anat/*")):
            copy = top / "sub-00" / "ses-1" / "anat" / path.name.replace("sub-03", "sub-00")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    done.run("--participant-label", "00")
    assert invalid(done) == {("sub-00", "ses-1", "truth")}


def test_groups_filled_in_later_are_used_and_no_other_column_unless_named(done):
    rows = (
        "participant_id Group name hand;sub-01 ctl Ada left;sub-02 =ad Ada left;sub-03 ctl Ada left"
    )
    (done.bids / "participants.tsv").write_text(rows.replace(" ", "\t").replace(";", "\n"))
    done.run("--keep-columns", "hand", level="group")
    assert "hand" in (done.out / "group" / "demographics.tsv").read_text()
    for path in (done.out / "group.html", *done.out.glob("group/*.tsv")):
        assert not re.search(r"\bAda\b(?![+/])", path.read_text()), path
    volumes = read_tsv(done.out / "group" / "volumes.tsv")
    groups = dict(zip(volumes["participant_id"], volumes["group"], strict=True))
    assert groups == {"sub-01": "ctl", "sub-02": "'=ad", "sub-03": "ctl"}


def test_the_group_level_takes_a_selection_and_leaves_no_older_table(done):
    done.run(level="group")
    (done.out / "group" / "mine.tsv").write_text("kept\n")
    assert (done.out / "group" / "reliability.tsv").exists()
    done.run("--participant-label", "01", "02", "--session-label", "1", level="group")
    volumes = read_tsv(done.out / "group" / "volumes.tsv")
    assert len(volumes) == 2 * 17
    reliability = done.out / "group" / "reliability.tsv"
    assert not reliability.exists() or read_tsv(reliability).empty
    assert (done.out / "group" / "mine.tsv").exists()


def test_reports_only_redraws_the_same_pages(finished, tmp_path):
    done = finished.copy(tmp_path)
    done.run(level="group")
    pages = {path: path.read_text() for path in done.out.glob("*.html")}
    for path in pages:
        path.unlink()
    done.run("--reports-only")
    done.run("--reports-only", level="group")
    assert {path: path.read_text() for path in done.out.glob("*.html")} == pages
