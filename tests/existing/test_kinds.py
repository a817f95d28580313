"""Thickness, area and other measures, from tables and from FreeSurfer's folders."""

import pandas as pd
import pytest

from bids_scanrescan.study.errors import UserError
from tests.existing.making import read, study, subjects, write

APARC = """# Measure Cortex, NumVert, Number of Vertices, 132766, unitless
# Measure Cortex, WhiteSurfArea, White Surface Total Area, 89850.6, mm^2
# Measure Cortex, MeanThickness, Mean Thickness, 2.71093, mm
# Measure EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, 1500000, mm^3
# ColHeaders StructName NumVert SurfArea GrayVol ThickAvg ThickStd MeanCurv GausCurv FoldInd CurvInd
cuneus 2200 1400 2900 1.834 0.45 0.151 0.035 30 0.0
"""
ENIGMA = (
    "SubjID,Lhippo,ICV,L_cuneus_thickavg,L_cuneus_surfavg,L_cuneus_gmvol,LThickness,LSurfArea,"
    "BrainSegVol_to_eTIV\nP1,4000,1500000,1.8,1400,2900,2.5,90000,0.76\n"
)
LONG = (
    "ID,Structure,Side,{0},Value\nP1,cuneus,L,{1},2900\nP1,cuneus,L,{2},1.8\nP1,cuneus,L,{3},1400\n"
)
TIDY = "participant_id,structure,hemisphere,{}\nsub-1,cuneus,L,{}\n"


def values(*words):
    table = read(*words)
    names = table["hemisphere"].str.replace("n/a", "") + table["structure"]
    return dict(zip(names, table["volume_mm3"], strict=True))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (ENIGMA, "thickness", {"Lcuneus": 1.8, "Lcortex": 2.5}),
        (ENIGMA, "area", {"Lcuneus": 1400, "Lcortex": 90000}),
        (ENIGMA, "other", {"brain_seg_vol_to_e_tiv": 0.76}),
        (ENIGMA, "volume", {"Lhippocampus": 4000, "icv": 1.5e6, "Lcuneus": 2900}),
        (
            "lh.aparc.thickness,lh_cuneus_thickness,lh_MeanThickness_thickness,BrainSegVolNotVent,"
            "eTIV\nP1,1.8,2.5,1100000,1500000\n",
            "thickness",
            {"Lcuneus": 1.8, "Lcortex": 2.5},
        ),
        (
            "rh.aparc.area,rh_cuneus_area,rh_WhiteSurfArea_area,eTIV\nP1,1400,90000,1500000\n",
            "area",
            {"Rcuneus": 1400, "Rcortex": 90000},
        ),
        (
            "lh.aparc.thickness,P1,P2\nlh_cuneus_thickness,1.8,1.8\neTIV,1500000,1400000\n",
            "thickness",
            {"Lcuneus": 1.8},
        ),
        (
            "lh.aparc.a2009s.thickness,lh_G_cuneus_thickness,lh_S_calcarine_thickness\nP1,1.8,1.9\n",
            "thickness",
            {"Lg_cuneus": 1.8, "Ls_calcarine": 1.9},
        ),
        ("lh.aparc.meancurv,lh_cuneus_meancurv\nP1,0.15\n", "other", {"Lcuneus_meancurv": 0.15}),
        (
            "Measure:mean,Left-Putamen,Brain-Stem\nP1,89,77\n",
            "other",
            {"Lputamen": 89, "brainstem": 77},
        ),
        ("ID,lh_cuneus,eTIV,Age\nP1,1.8,1500000,70\n", "thickness", {"Lcuneus": 1.8}),
        ("ID,L cuneus (mm),L cuneus (mm²)\nP1,1.8,1400\n", "thickness", {"Lcuneus": 1.8}),
        ("ID,L cuneus (mm),L cuneus (mm²)\nP1,1.8,1400\n", "area", {"Lcuneus": 1400}),
        ("ID,Lhippo,SUVR,Age\nP1,4000,1.2,70\n", "other --measure-columns SUVR", {"suvr": 1.2}),
        (
            "RID,VISCODE,ST29SV,ST24TA,ST24SA\n1,bl,3000,3.1,400\n",
            "thickness",
            {"Lentorhinal": 3.1},
        ),
        ("ID,eTIV,nWBV,ASF\nP1,1500,0.7,1.2\n", "other --structures nWBV", {"nwbv": 0.7}),
        (LONG.format("Measure", "volume", "thickness", "area"), "thickness", {"Lcuneus": 1.8}),
        (LONG.format("Measure", "GrayVol", "ThickAvg", "SurfArea"), "area", {"Lcuneus": 1400}),
        (LONG.format("Unit", "mm^3", "mm", "mm2"), "thickness", {"Lcuneus": 1.8}),
        (LONG.format("Unit", "mm^3", "mm", "mm2"), "volume", {"Lcuneus": 2900}),
        (
            LONG.format("Measure", "volume", "FA", "T1"),
            "other",
            {"Lcuneus_fa": 1.8, "Lcuneus_t1": 1400},
        ),
        (TIDY.format("thickness_mm", 1.8), "thickness", {"Lcuneus": 1.8}),
        (TIDY.format("volume_mm3", 1.8), "thickness", {"Lcuneus": 1.8}),
        (TIDY.format("volume_mm3,thickness", "2900,1.8"), "thickness", {"Lcuneus": 1.8}),
        (TIDY.format("volume_mm3,value", "0.4,0.4"), "other", {"Lcuneus": 0.4}),
        (TIDY.format("value", "\N{MINUS SIGN}0.4"), "other", {"Lcuneus": -0.4}),
        (TIDY.format("value", 0.4), "other", {"Lcuneus": 0.4}),
    ],
)
def test_a_table_gives_the_kind_asked_for(tmp_path, text, options, expected):
    path = write(tmp_path / "t.csv", text)
    assert values(path, "--measure", *options.split()) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("ID,Lhippo,Rhippo\nP1,4000,4100\n", "thickness", "look like volumes"),
        ("ID,Lhippo,Rhippo\nP1,4000,4100\n", "area", "look like volumes"),
        (TIDY.format("volume_mm3", 2900), "other", "look like volumes"),
        (TIDY.format("thickness_mm", 1.8), "volume", "the kind thickness"),
        (TIDY.format("volume_mm3,area_mm2", "1400,1400"), "volume", "the kind area"),
        (TIDY.format("thickness_mm", "1.8 mm"), "thickness", "'1.8 mm' is not a number"),
        ("ID,lh_cuneus_thickness\nP1,1800\n", "thickness", "not thicknesses in mm"),
        ("ID,lh_cuneus\nP1,1.8\n", "volume", "add --measure thickness"),
        ("lh.aparc.area,lh_cuneus_area\nP1,1400\n", "thickness", "Give --measure area"),
        (ENIGMA, "thickness --units mL", "is for no table of volumes"),
        (ENIGMA, "thickness --measure-columns L_cuneus_surfavg", "the kind area"),
    ],
)
def test_another_kind_is_never_read_in_its_place(tmp_path, text, options, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path / "t.csv", text), "--measure", *options.split())


def test_the_other_kinds_are_named(tmp_path):
    notes = study(write(tmp_path / "t.csv", ENIGMA), "--measure", "area").inputs.notes
    assert (
        "t: It has other kinds of measure too, which --measure can choose: "
        "volume (Lhippo, ICV and 1 more); "
        "thickness (L_cuneus_thickavg, LThickness); other (BrainSegVol_to_eTIV)."
    ) in notes


def test_freesurfer_folders(tmp_path):
    subjects(tmp_path, {"sub-01_ses-1": 4000, "sub-01_ses-2": 4010})
    write(tmp_path / "sub-01_ses-1/mri/lh.hippoSfVolumes.txt", "fimbria 80\n")
    write(tmp_path / "sub-01_ses-1/stats/rh.aparc.stats", APARC)
    assert list(study(tmp_path).readings[0].other_measures) == ["thickness", "area", "other"]
    for kind, expected in (("thickness", [1.834, 2.71093]), ("area", [1400, 89850.6])):
        found = read(tmp_path, "--measure", kind).set_index(["session_id", "structure"])
        assert found.loc["ses-1", "volume_mm3"].to_dict() == dict(
            zip(["cuneus", "cortex"], expected, strict=True)
        )
        assert set(found.loc["ses-2", "qc"]) == {"invalid"}
        assert set(found.loc["ses-1", "tool_version"]) == {"6.0"}
    other = study(tmp_path, "--measure", "other").inputs
    found = other.volumes.dropna(subset="volume_mm3").set_index("structure")["volume_mm3"]
    assert found["cuneus_meancurv"] == 0.151
    assert found["cuneus_curvind"] <= 0


def test_subjects_of_which_only_the_cortex_was_kept(tmp_path):
    write(tmp_path / "sub-01_ses-1/stats/lh.aparc.stats", APARC)
    write(tmp_path / "sub-01_ses-2/stats/lh.aparc.stats", APARC.replace("1.834", "1.9"))
    assert values(tmp_path, "--measure", "thickness")["Lcuneus"] == 1.9


def test_qtim_thickness_is_every_such_column(shared_data):
    path = shared_data / "tables/qtim/fs5.3_ses-01.tsv"
    given = pd.read_csv(path, sep="\t", na_values="n/a").filter(regex="(?i)thick")
    found = read(path, "--measure", "thickness")["volume_mm3"]
    assert len(found) == given.count().sum()
    assert found.sum() == pytest.approx(given.sum().sum())
