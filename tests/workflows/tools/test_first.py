import json

import nibabel as nib
import numpy as np
import pytest

from bids_scanrescan.interfaces.first import First
from bids_scanrescan.interfaces.installations.finders import find_first
from bids_scanrescan.io.images import read_scan
from bids_scanrescan.study.errors import ScanError
from bids_scanrescan.study.methods import Member
from bids_scanrescan.study.options.tool_options import ToolOptions
from bids_scanrescan.study.scans import Scan
from tests.datasets import read_tsv
from tests.workflows.tools.bench import A1, B1, OTHER, dice, stated


@pytest.fixture
def segment(place_once, tmp_path):
    def run(path, fsl):
        scan = Scan(path.parent, path.name, "sub-01", "n/a", "n/a")
        member = Member(scan, "", place_once(read_scan(path)))
        installation = find_first(ToolOptions(homes={"first": fsl.path}))
        done = First(members=(member,), installation=installation).run(cwd=tmp_path)
        return done.outputs.segmentations[0]

    return run


def test_a_failure_behind_status_0_costs_one_scan_and_quotes_the_log(bench):
    bench.add(A1), bench.add(B1)
    fsl = bench.install("fsl", faults={bench.mark(B1): "crash"}, old_fsl_sub=True)
    options = ("--methods", "first", "--tool-home", f"first={fsl.path}")
    printed = bench.run(*options, status=1)
    reason = bench.why_invalid(B1, "first")
    assert "NO INTERIOR VOXELS" in reason
    assert reason in printed
    assert len(bench.volumes(A1, "first")) == 17

    fsl.configure(faults={})
    bench.run(*options)
    assert len(bench.volumes(B1, "first")) == 17
    assert [call["mark"] for call in fsl.calls("run_first_all")].count(bench.mark(A1)) == 3


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("registration", "first_flirt ended with status 0 and left no usable t1_to_std_sub.mat"),
        ("4D", "left no usable first_all_fast_firstseg.nii.gz"),
        ("no model", "model file not found"),
        ({"L_Accu": "empty"}, "did not segment L_Accu"),
    ],
)
def test_incomplete_outputs_are_failures(bench, segment, fault, said):
    scan = bench.add(A1)
    with pytest.raises(ScanError, match=said):
        segment(scan, bench.install("fsl", faults={bench.mark(A1): fault}))


@pytest.mark.parametrize("old_fsl_sub", [False, True])
def test_the_summary_quotes_the_failed_fit_and_not_what_followed(bench, segment, old_fsl_sub):
    scan = bench.add(A1)
    faults = {bench.mark(A1): {"L_Accu": "bad fit", "L_Hipp": "crash"}}
    with pytest.raises(ScanError) as failure:
        segment(scan, bench.install("fsl", faults=faults, old_fsl_sub=old_fsl_sub))
    assert failure.value.cause.partition(" and ")[2] == (
        "did not segment L_Hipp: WARNING: NO INTERIOR VOXELS TO ESTIMATE MODE"
        " | Exception: vector::_M_range_check | Error: cannot find image first-L_Hipp_first"
    )


@pytest.mark.parametrize("fault", ["crash", "no model", "empty", "bad fit"])
def test_a_failed_ventricle_costs_nothing_else(bench, segment, fault):
    scan = bench.add(A1)
    fsl = bench.install("fsl", faults={bench.mark(A1): {"L_Late": fault}})
    result = segment(scan, fsl)
    counts = np.bincount(np.asarray(nib.load(result.labels).dataobj).ravel())
    expected = stated(fsl.calls("run_first_all")[0]["volumes"], 0)
    if fault != "bad fit":
        del expected[4]
    assert {label: n for label, n in enumerate(counts) if label and n} == expected
    assert (result.problems, list(result.structure_problems)) == ((), [4])


def test_results_of_one_run_for_all_17_are_not_mixed_with_todays(bench):
    bench.add(A1), bench.add(OTHER)
    fsl = bench.install("fsl", faults={bench.mark(A1): {"R_Late": "crash"}})
    options = ("--methods", "first", "--tool-home", f"first={fsl.path}")
    bench.run(*options)
    rows = bench.rows(A1, "first")
    missing = rows[rows.qc_reason.str.contains("did not segment R_Late: WARNING: NO INT", na=False)]
    assert missing[["structure", "hemisphere", "qc"]].to_numpy().tolist() == [
        ["lateral_ventricle", "R", "fail"]
    ]

    path = bench.out / "sub-02" / "sub-02_record.json"
    record = json.loads(path.read_text())
    (result,) = record["results"]
    result["recipe"]["options"] = {"grid": "own"}
    result |= {"made": "2020-01-01T00:00:00.000+00:00", "fingerprint": "of that recipe"}
    path.write_text(json.dumps(record))
    assert "ventricles=apart" in bench.run(level="group")
    table = read_tsv(bench.out / "group" / "volumes.tsv")
    assert set(table.qc[table.participant_id == "sub-02"]) == {"invalid"}
    bench.run(*options)
    assert [call["mark"] for call in fsl.calls("run_first_all")][6:] == [bench.mark(OTHER)] * 3


def test_a_complaint_beside_complete_outputs_is_passed_on(bench, segment):
    scan = bench.add(A1)
    result = segment(scan, bench.install("fsl", faults={bench.mark(A1): "bad fit"}))
    assert result.problems == ("FIRST logged: WARNING: NO INTERIOR VOXELS TO ESTIMATE MODE",)


def test_what_a_sites_shells_print_is_no_complaint(bench, segment):
    chatter = (
        "ERROR: ld.so: object 'libxalt_init.so' from LD_PRELOAD cannot be preloaded: ignored.\n"
        "/bin/sh: module: line 1: syntax error: unexpected end of file\n"
    )
    assert segment(bench.add(A1), bench.install("fsl", chatter=chatter)).problems == ()


def test_a_whole_head_is_registered_without_its_neck(bench, segment, tmp_path, shared_data):
    head = nib.load(shared_data / "heads" / "studyforrest_T1w.nii.gz")
    nib.save(head.slicer[::4, ::4, ::4], tmp_path / "head_T1w.nii.gz")
    fsl = bench.install("fsl")
    segment(tmp_path / "head_T1w.nii.gz", fsl)
    below, above = fsl.calls("first_flirt")[0]["mm_left_out"]
    assert below > 30
    assert above < 3
    assert "-b" not in fsl.calls("run_first_all")[0]["arguments"]


def test_reslicing_puts_every_scan_on_the_first_and_the_labels_back(bench):
    bench.add(A1)
    truth = bench.add_moved(B1)
    fsl = bench.install("fsl")
    bench.run("--methods", "first", "--tool-home", f"first={fsl.path}", "--first-reslice")
    first, second = (call for call in fsl.calls("run_first_all") if call["structures"][1:])
    np.testing.assert_allclose(first["affine"], second["affine"], atol=1e-4)
    assert {first["mark"], second["mark"]} & {bench.mark(A1), bench.mark(B1)} == {bench.mark(A1)}
    assert dice(bench.labels(B1, "first"), truth) > 0.65
