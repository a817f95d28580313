"""The field's own tables, unedited. Headers are as their makers' documentation gives them."""

import re
from pathlib import Path

import msgspec
import pandas as pd
import pytest

from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.existing.formats import known
from bids_scanrescan.existing.formats.known import formats
from bids_scanrescan.study.errors import UserError
from tests.existing.making import hippocampi, read, study, subjects, write


def by_structure(volumes, *keys):
    found = volumes.set_index([*keys, "structure", "hemisphere"])["volume_mm3"]
    assert found.index.is_unique
    return found.round(6).to_dict()


ADNIMERGE = """RID,PTID,VISCODE,SITE,EXAMDATE,DX_bl,AGE,PTGENDER,FLDSTRENG,FSVERSION,Hippocampus,\
WholeBrain,MidTemp,DX,EXAMDATE_bl,Hippocampus_bl,WholeBrain_bl,MidTemp_bl,Years_bl,Month,M
7,011_S_0007,bl,11,2006-01-05,LMCI,70.1,Male,1.5 Tesla MRI,4.3,7000,990000,19000,MCI,\
2006-01-05,7000,990000,19000,0,0,0
7,011_S_0007,m06,11,2006-07-01,LMCI,70.1,Male,,,,,,MCI,2006-01-05,7000,990000,19000,0.48,6,6
7,011_S_0007,m12,11,2007-01-09,LMCI,70.1,Male,1.5 Tesla MRI,4.3,6800,980000,-4,Dementia,\
2006-01-05,7000,990000,19000,1.01,12,12
"""


@pytest.mark.parametrize("text", [ADNIMERGE, ADNIMERGE.replace("_bl", ".bl")])
def test_adnimerge(tmp_path, text):
    inputs = study(write(tmp_path / "t.csv", text)).inputs
    assert by_structure(inputs.volumes, "session_id", "run") == {
        ("ses-bl", "n/a", "hippocampus", "n/a"): 7000,
        ("ses-bl", "n/a", "whole_brain", "n/a"): 990000,
        ("ses-bl", "n/a", "middletemporal", "n/a"): 19000,
        ("ses-m12", "n/a", "hippocampus", "n/a"): 6800,
        ("ses-m12", "n/a", "whole_brain", "n/a"): 980000,
    }
    last = inputs.volumes.iloc[-1][["group", "acq_time", "scanner", "tool_version"]]
    assert last.tolist() == ["LMCI", "2007-01-09", "1.5 Tesla MRI", "4.3"]
    assert inputs.left_out["reason"].tolist() == ["its row holds no volume", "its cell is empty"]
    assert inputs.participants["sex"].tolist() == ["Male"]


UCSFFSX = """RID,VISCODE,VISCODE2,EXAMDATE,LONIUID,IMAGEUID,IMAGETYPE,RUNDATE,OVERALLQC,BGQC,\
LHIPQC,ST29SV,ST88SV,ST53SV,ST10CV,ST24CV,ST24TA,ST24SA,ST24TS
7,v02,scmri,2011-01-05,50,501,Plain,2012-03-01,Pass,Pass,Pass,3001,3101,4501,1500000,1801,3,400,1
7,v02,scmri,2011-01-05,50,502,Plain,2011-03-01,Pass,Pass,Pass,3999,3999,4999,1500000,1999,3,400,1
7,v02,scmri,2011-01-05,51,503,Fast,2011-03-01,Partial,Fail,Pass,3002,3102,4502,1500000,1802,3,400,1
7,v11,m12,2012-01-09,60,601,Plain,2012-03-01,Hippocampus Only,,Fail,2903,3003,4503,1500000,-4,,,
7,v21,,2013-01-09,70,701,Plain,2013-03-01,Fail,,,2804,2904,4504,1500000,1804,3,400,0.7
"""


def test_ucsffsx(tmp_path):
    found = study(write(tmp_path / "t.csv", UCSFFSX))
    volumes = found.inputs.volumes
    assert by_structure(volumes.query("session_id == 'ses-scmri' and run == '1'")) == {
        ("hippocampus", "L"): 3001,
        ("hippocampus", "R"): 3101,
        ("putamen", "L"): 4501,
        ("icv", "n/a"): 1500000,
        ("entorhinal", "L"): 1801,
    }
    failed = volumes.query("qc == 'fail' and structure != 'icv'")["volume_mm3"]
    assert sorted(failed) == [1804, 2804, 2903, 2904, 4502, 4503, 4504]
    assert hippocampi(volumes, "run", "protocol")["sub-7", "ses-scmri", "2", "Fast"] == 3002
    assert set(volumes["session_id"]) == {"ses-scmri", "ses-m12", "ses-v21"}
    assert found.readings[0].other_measures == {"thickness": ["ST24TA"], "area": ["ST24SA"]}
    assert found.inputs.left_out["reason"].str.endswith("a later RUNDATE").sum() == 1


def test_a_partial_failure_of_no_stated_place_fails_the_scan(tmp_path):
    text = "RID,VISCODE,BASETP1,OVERALLQC,ST29SV\n7,bl,1,Partial,3000\n"
    volumes = read(write(tmp_path / "t.csv", text))
    assert volumes[["method", "qc"]].to_numpy().tolist() == [["freesurfer-long", "fail"]]


def test_adnimerge_gives_groups_and_dates_to_tables_that_know_only_the_rid(tmp_path):
    volumes = write(tmp_path / "t.csv", "RID,VISCODE,ST29SV\n7,bl,3000\n7,m12,2900\n")
    found = read(volumes, "--metadata", write(tmp_path / "m.csv", ADNIMERGE))
    assert found[["group", "acq_time"]].to_numpy().tolist() == [
        ["LMCI", "2006-01-05"],
        ["LMCI", "2007-01-09"],
    ]


def test_a_code_names_one_structure():
    for entry in formats():
        codes = [code for each in entry.codes.values() for code in each]
        assert len(set(codes)) == len(codes)


def test_oasis_2(shared_data):
    path = shared_data / "tables/oasis2/oasis_longitudinal.csv"
    found, table = study(path), pd.read_csv(path)
    volumes = found.inputs.volumes
    assert volumes["session_id"].tolist() == [f"ses-{visit}" for visit in table["Visit"]]
    assert volumes["days_from_baseline"].tolist() == table["MR Delay"].tolist()
    assert volumes["volume_mm3"].tolist() == (1000 * table["eTIV"]).tolist()
    assert found.readings[0].other_measures == {"other": ["nWBV", "ASF"]}
    assert read(path, "--columns", "date=MR Delay").equals(volumes)


def test_oasis_1_rescans(tmp_path):
    text = (
        "ID,M/F,SES,eTIV,nWBV,ASF,Delay\n"
        "OAS1_0061_MR1,F,2,1749,0.84,1.0,N/A\nOAS1_0061_MR2,F,2,1757,0.85,1.0,20\n"
    )
    volumes = read(write(tmp_path / "t.csv", text))
    assert volumes[["days_from_baseline", "volume_mm3"]].to_numpy().tolist() == [
        [0, 1749000],
        [20, 1757000],
    ]


TITLES = {
    53: "Date of attending assessment centre",
    25019: "Volume of hippocampus (left)",
    25012: "Volume of thalamus (right)",
    26562: "Volume of Hippocampus (left hemisphere)",
    25009: "Volume of brain, grey+white matter (normalised for head size)",
}


@pytest.mark.parametrize(
    ("ids", "form"),
    [
        ("eid", "{field}-{visit}.0"),
        ("f.eid", "f.{field}.{visit}.0"),
        ("n_eid", "n_{field}_{visit}_0"),
        ("eid", "X{field}.{visit}.0"),
        ("participant.eid", "participant.p{field}_i{visit}"),
        ("Participant ID", "{title} | Instance {visit}"),
    ],
)
def test_uk_biobank(tmp_path, ids, form):
    headers = [form.format(field=x, title=TITLES[x], visit=v) for x in TITLES for v in (2, 3)]
    cells = "2015-03-01 2017-04-01 3801 3802 7501 7502 4001 4002 1500000 1490000"
    rows = [[ids, *headers], ["1000010", *cells.split()], ["1000020", *[""] * 10]]
    volumes = read(write(tmp_path / "t.tsv", "\n".join(map("\t".join, rows))))
    assert by_structure(volumes, "acq_time", "session_id", "method") == {
        (date, f"ses-{visit}", method, *structure): volume + visit - 1
        for date, visit in (("2015-03-01", 2), ("2017-04-01", 3))
        for method, structure, volume in (
            ("first", ("hippocampus", "L"), 3800),
            ("first", ("thalamus", "R"), 7500),
            ("freesurfer-cross", ("hippocampus", "L"), 4000),
        )
    }


@pytest.mark.parametrize(
    "regions",
    [
        "lHip,rThaPro,lLatVen,lCbrWM",
        "Left Hippocampus,Right Thalamus Proper,Left Lateral Ventricle,Left Cerebral White Matter",
    ],
)
def test_cat12_tables_give_each_region_its_own_tissue(tmp_path, regions):
    for tissue, cells in {
        "Vgm": "3.2,4.9,0.4,20",
        "Vwm": "0.3,3,0.2,200",
        "Vcsf": "0.5,0.3,9,2",
    }.items():
        text = f"names,{regions}\nsub-01_ses-1_T1w,{cells}\nsub-02_ses-1_T1w,{cells}\n"
        write(tmp_path / f"ROI_catROI_neuromorphometrics_{tissue}.csv", text)
    volumes = read(tmp_path).query("participant_id == 'sub-01' and session_id == 'ses-1'")
    assert sorted(volumes["volume_mm3"]) == [3200, 4900, 9000, 200000]
    assert by_structure(volumes, "method")["cat12", "lateral_ventricle", "L"] == 9000
    assert by_structure(volumes)["thalamus_grey_matter", "R"] == 4900


def test_cat12_thickness_is_no_volume(tmp_path):
    path = write(tmp_path / "ROI_aparc_DK40_thickness.csv", "names,lbankssts\nP1,2.5\n")
    with pytest.raises(UserError, match="of the kind thickness"):
        read(path)


def cat12_scan(home, name, hippocampus):
    write(
        home / "label" / f"catROI_{name}.xml",
        "<S><neuromorphometrics><names><item>Left Hippocampus</item><item>3rd Ventricle</item>"
        f"</names><data><Vgm>[{hippocampus};0.1]</Vgm><Vcsf>[0.4;0.9]</Vcsf></data>"
        "</neuromorphometrics></S>",
    )
    report = "<S><subjectmeasures><vol_TIV>1500.5</vol_TIV></subjectmeasures></S>"
    write(home / "report" / f"cat_{name}.xml", report)


def test_cat12_folders(tmp_path):
    for visit in (1, 2):
        cat12_scan(tmp_path / f"a/P01/tp{visit}", "T1", f"3.{visit}")
        cat12_scan(tmp_path / "b", f"rsub-01_ses-{visit}_T1w", f"3.{visit}")
    cat12_scan(tmp_path / "b", "avg_sub-01_ses-1_T1w", "3.15")
    write(tmp_path / "b/label/catROI_rsub-02_ses-1_T1w.xml", "<S><neuro")
    assert by_structure(
        read(tmp_path / "a").query("session_id == 'ses-tp2'"), "participant_id"
    ) == {
        ("sub-P01", "hippocampus_grey_matter", "L"): 3200,
        ("sub-P01", "3rd_ventricle", "n/a"): 900,
        ("sub-P01", "tiv", "n/a"): 1500500,
    }
    found = study(tmp_path / "b")
    grey = found.inputs.volumes.replace("hippocampus_grey_matter", "hippocampus")
    assert hippocampi(grey, "method") == {
        ("sub-01", "ses-1", "cat12-long"): 3100,
        ("sub-01", "ses-2", "cat12-long"): 3200,
    }
    assert "damaged" in found.readings[0].problems[0].cause


VOLBRAIN = (
    "Subject;Sex;Age;Report date;Scale factor;SNR;Quality control;"
    "Intracranial Cavity (IC) volume cm3;Hippocampus total volume cm3;"
    "Hippocampus left volume cm3;Hippocampus left volume %;Hippocampus volume asymmetry\n"
    "{};Male;35.0;28-Jan-2022;0.87;32.3;{};1613.5;9.0;{};0.27;-2.5\n"
)
VOLBRAIN_1 = (
    "Patient ID;Sex;Age;Report Date;Scale factor;SNR;mSNR;QC;Tissue IC cm3;Hipocampus Total cm3;"
    "Hippocampus Left cm3;Hippocampus Left %;Hippocampus Asymmetry\n"
    "{0};Male;35;28-Jan-2022;0.87;32.3;20.1;0.9;1613.5;9.0;{2};0.27;-2.5\n"
)


@pytest.mark.parametrize(("text", "qc"), [(VOLBRAIN, "fail"), (VOLBRAIN_1, "pass")])
def test_volbrain_reports(tmp_path, text, qc):
    for visit, rating in ((1, "A"), (2, "C")):
        report = text.format(f"job77{visit}", rating, f"4.{visit}")
        write(tmp_path / f"sub-01/ses-{visit}/report_job77{visit}.csv", report)
    volumes = read(tmp_path)
    assert hippocampi(volumes, "method", "qc") == {
        ("sub-01", "ses-1", "volbrain", "pass"): pytest.approx(4100),
        ("sub-01", "ses-2", "volbrain", qc): pytest.approx(4200),
    }
    assert set(by_structure(volumes.query("session_id == 'ses-1'"))) == {
        ("icv", "n/a"),
        ("hippocampus", "L"),
    }
    assert "acq_time" not in volumes


def hippunfold(root, person, visit, atlas="multihist7", named=None):
    name = f"sub-{person}_ses-{visit}_space-cropT1w_desc-subfields_atlas-{atlas}_volumes.tsv"
    rows = "".join(
        f"sub-{named or person}\t{side}\t{600 + n}\t{800 + (40 + visit) * person}\t120\t500\n"
        for n, side in enumerate("LR")
    )
    home = root / "hippunfold" / f"sub-{person}" / f"ses-{visit}" / "anat"
    write(home / name, f"subject\themi\tSub\tCA1\tDG\tSRLM\n{rows}")


def test_hippunfold_from_its_tree_to_a_report(tmp_path):
    for person in range(1, 5):
        for visit in (1, 2):
            hippunfold(tmp_path / "in", person, visit)
    write(tmp_path / "in/dseg.tsv", "index\tname\n1\tsubiculum\n")
    volumes = read(tmp_path / "in")
    last = volumes.query(
        "participant_id == 'sub-4' and session_id == 'ses-2' and hemisphere == 'R'"
    )
    assert by_structure(last, "method") == {
        ("hippunfold", name, "R"): volume
        for name, volume in {
            "subiculum": 601,
            "ca1": 968,
            "dentate_gyrus": 120,
            "srlm": 500,
        }.items()
    }
    assert main(["stats", str(tmp_path / "in"), "-o", str(tmp_path / "o"), "--resamples=200"]) == 0
    assert str(tmp_path) not in (tmp_path / "o/group.html").read_text()


def test_two_atlases_are_two_methods_and_a_misfiled_table_is_refused(tmp_path):
    hippunfold(tmp_path, 1, 1)
    hippunfold(tmp_path, 1, 1, "bigbrain")
    assert set(read(tmp_path)["method"]) == {
        f"hippunfold-atlas-{x}" for x in ("bigbrain", "multihist7")
    }
    hippunfold(tmp_path, 2, 1, named=1)
    with pytest.raises(UserError, match="is of sub-1, but filed under sub-2"):
        read(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "structure\tvolume_mm3\nLeft-Hippocampus\t{}\nLeft-Amygdala\t1500\n",
        "Left-Hippocampus\tLeft-Amygdala\n{}\t1500\n",
        "name\tvolume\nLeft-Hippocampus\t{}\nLeft-Amygdala\t1500\n",
    ],
)
def test_any_tool_with_a_table_for_each_scan(tmp_path, text):
    expected = {(f"sub-0{p}", f"ses-{v}"): 4000 + 10 * p + v for p in (1, 2) for v in (1, 2)}
    for (person, visit), volume in expected.items():
        write(tmp_path / person / visit / f"anat/{person}_{visit}_volumes.tsv", text.format(volume))
    assert hippocampi(read(tmp_path)) == expected


@pytest.mark.parametrize("names", [("manual", "auto"), ("P1_manual", "P1_auto")])
def test_one_person_in_a_file_for_each_method(tmp_path, names):
    for n, name in enumerate(names):
        write(tmp_path / f"{name}.csv", f"id,visit,Lhippo\nP1,1,{4000 + n}\n")
    assert hippocampi(read(tmp_path), "method") == {
        ("sub-P1", "ses-1", "manual"): 4000,
        ("sub-P1", "ses-1", "auto"): 4001,
    }


@pytest.mark.parametrize(
    ("name", "text", "structure"),
    [
        ("brainstemSsLabels.volumes.txt", "Pons 150.5", ("pons", "n/a")),
        ("brainstemSsVolumes.v13.txt", "Pons 150.5", ("pons", "n/a")),
        ("ThalamicNuclei.volumes.txt", "Right-LGN 150.5", ("lgn", "R")),
        ("ThalamicNuclei.v13.T1.volumes.txt", "Right-L-Sg 150.5", ("l_sg", "R")),
        ("rh.hippoSfVolumes.long.txt", "CA1-body 150.5", ("ca1_body", "R")),
        ("lh.amygNucVolumes-T1.v22.txt", "Basal-nucleus 150.5", ("basal_nucleus", "L")),
        (
            "hypothalamic_subunits_volumes.v1.csv",
            "subject,left posterior\nx,150.5",
            ("hypothalamus_posterior", "L"),
        ),
    ],
)
@pytest.mark.parametrize("with_aseg", [True, False])
def test_freesurfer_subregions(tmp_path, name, text, structure, with_aseg):
    subjects(tmp_path, {"sub-01_ses-1": 4000} if with_aseg else {})
    write(tmp_path / "sub-01_ses-1/mri" / name, text + "\n")
    assert by_structure(read(tmp_path))[structure] == 150.5


def test_files_of_volumes_that_are_not_read_are_named(tmp_path):
    subjects(tmp_path, {f"sub-01_ses-{visit}": 4000 + visit for visit in (1, 2, 3)})
    for visit, name in enumerate(["Labels.volumes", "Labels.volumes", "Volumes.v12"], 1):
        write(tmp_path / f"sub-01_ses-{visit}/mri/brainstemSs{name}.txt", "Pons 15000\n")
    write(tmp_path / "sub-01_ses-1/stats/synthseg.vol.csv", "")
    write(tmp_path / "aseg_volumes.csv", "")
    inputs = study(tmp_path).inputs
    assert inputs.volumes.query("structure == 'pons'")["session_id"].tolist() == ["ses-1", "ses-2"]
    for name in ("mri/brainstemSsVolumes.v12.txt", "synthseg.vol.csv", "aseg_volumes.csv"):
        assert inputs.left_out["source"].str.endswith(name).sum() == 1


def test_oasis_3_has_its_days_and_its_quality_control(tmp_path):
    text = """FS_FSDATA ID,Session,FS QC Status,Lhippo,TOTAL_HIPPOCAMPUS_VOLUME
OAS39001_Freesurfer53_d0107,CENTRAL_E2,Passed with edits,4000,8000
OAS39001_Freesurfer53_d0593,CENTRAL_E1,Quarantined,3900,7900
"""
    volumes = read(write(tmp_path / "t.csv", text))
    assert volumes[
        ["session_id", "days_from_baseline", "qc", "volume_mm3"]
    ].to_numpy().tolist() == [
        ["ses-d0107", 107, "pass", 4000],
        ["ses-d0593", 593, "fail", 3900],
    ]


@pytest.mark.parametrize("folder", ["", "hippunfold"])
def test_hippunfold_s_group_table_gives_way_to_the_scans_own(tmp_path, folder):
    header, rows = "subject\themi\tSub\tCA1\n", [f"sub-01\tL\t65{n}\t89{n}\n" for n in (1, 2)]
    write(tmp_path / folder / "group_from-T1w_desc-subfields_volumes.tsv", header + "".join(rows))
    for n, row in enumerate(rows, 1):
        write(tmp_path / folder / f"sub-01/ses-{n}/anat/sub-01_ses-{n}_volumes.tsv", header + row)
    assert by_structure(read(tmp_path), "session_id")["ses-2", "ca1", "L"] == 892


def test_each_of_cat12_s_atlases_is_one_method(tmp_path):
    for name, header, cells in (
        ("hammers_Vgm", "TL hippocampus L,pallidum L,Third ventricle", "2.4,0.3,0.1"),
        ("hammers_Vcsf", "TL hippocampus L,Lateral ventricle excluding temporal horn R", "0.3,9"),
        ("neuromorphometrics_Vgm", "Left Hippocampus,Brain Stem,Left Pallidum", "3.6,1.7,0.2"),
    ):
        write(
            tmp_path / f"ROI_{name}.csv",
            f"names,{header}\nsub-01_ses-1,{cells}\nsub-02_ses-1,{cells}\n",
        )
    volumes = read(tmp_path, "--structures", "subcortical").query("participant_id == 'sub-01'")
    assert by_structure(volumes, "method") == {
        ("cat12-hammers", "lateral_ventricle", "R"): 9000,
        ("cat12-hammers", "hippocampus_grey_matter", "L"): 2400,
        ("cat12-hammers", "pallidum_grey_matter", "L"): 300,
        ("cat12-neuromorphometrics", "hippocampus_grey_matter", "L"): 3600,
        ("cat12-neuromorphometrics", "brainstem_grey_matter", "n/a"): 1700,
        ("cat12-neuromorphometrics", "pallidum_grey_matter", "L"): 200,
    }


@pytest.mark.parametrize(
    ("header", "cells", "structure"),
    [
        ("eid,25019-2.0,26585-2.0", "1,4000,9000", ("lateral_ventricle", "R")),
        (
            "eid,Volume of grey matter in Pallidum (left) | Instance 2",
            "1,9000",
            ("pallidum_grey_matter", "L"),
        ),
        ("ID,Left-Thalamus_GMvol", "1,9000", ("thalamus_grey_matter", "L")),
        ("Patient ID,Scale factor,Hipocampus Right cm3", "1,0.8,9", ("hippocampus", "R")),
        ("Patient ID,Scale factor,Amigdala Left cm3", "1,0.8,9", ("amygdala", "L")),
    ],
)
def test_a_maker_s_header_names_the_right_structure(tmp_path, header, cells, structure):
    assert by_structure(read(write(tmp_path / "t.csv", f"{header}\n{cells}\n")))[structure] == 9000


def test_the_manual_s_example_of_a_format_works(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs/guides/add-a-table-format.md").read_text()
    table, entry = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    monkeypatch.setattr(known, "formats", lambda: [msgspec.toml.decode(entry, type=known.Format)])
    assert hippocampi(read(write(tmp_path / "t.csv", table)), "days_from_baseline", "qc") == {
        ("sub-C001", "ses-00", 0, "pass"): pytest.approx(4010),
        ("sub-C001", "ses-12", 365.25, "fail"): pytest.approx(3900),
    }
