"""Sheets as studies keep them: values given once, columns of other things, a scan a scanner."""

import pytest

from bids_scanrescan.existing.reading import NeedsOptionError
from bids_scanrescan.study.errors import UserError
from tests.existing.making import hippocampi, read, study, write

WIDE = (
    "ID,Interval.days,Lhippo_tp1,Lhippo_tp2,ICV\na,81,4000,4010,1500000\nb,47,3500,3490,1400000\n"
)


@pytest.mark.parametrize(
    "options", [(), ("--first-visit", "none", "--columns", "days=Interval.days")]
)
def test_an_interval_and_a_head_size_for_each_person(tmp_path, options):
    inputs = study(write(tmp_path / "t.csv", WIDE), *options).inputs
    assert [key[2] for key in hippocampi(inputs.volumes, "days_from_baseline")] == [0, 0, 81, 47]
    assert inputs.volumes.query("structure == 'icv'")["volume_mm3"].tolist() == [1.5e6, 1.4e6]
    assert inputs.left_out.empty


@pytest.mark.parametrize(("first", "second"), [("{}", "{}"), ("{}", ""), ("", "{}")])
def test_an_interval_in_either_row_or_in_both(tmp_path, first, second):
    rows = [
        f"{x},1,{first.format(x)},4000,1500000\n{x},2,{second.format(x)},4010,\n" for x in (7, 9)
    ]
    inputs = study(
        write(tmp_path / "t.csv", f"ID,Visit,days_between,Lhippo,ICV\n{''.join(rows)}")
    ).inputs
    assert [key[2] for key in hippocampi(inputs.volumes, "days_from_baseline")] == [0, 7, 0, 9]
    assert inputs.left_out.empty


def test_an_interval_and_a_head_size_in_tables_of_their_own(tmp_path):
    volumes = write(tmp_path / "v.csv", "ID,Visit,Lhippo\na,1,4000\na,2,4010\nb,2,3500\n")
    heads = write(tmp_path / "h.csv", "ID,eTIV,interval_weeks\na,1500000,2\nb,1400000,\n")
    inputs = study(volumes, heads, "--metadata", heads).inputs
    assert inputs.volumes.query("structure == 'etiv'")["session_id"].tolist() == ["ses-1", "ses-2"]
    assert inputs.volumes["days_from_baseline"].tolist()[:2] == [0, 14]
    assert inputs.left_out.empty


@pytest.mark.parametrize(("option", "cells"), [("days=when", "7"), ("date=when", "2020-01-01")])
def test_one_time_for_three_visits_is_refused(tmp_path, option, cells):
    text = f"ID,when,Lhippo_tp1,Lhippo_tp2,Lhippo_tp3\na,{cells},4000,4010,4020\n"
    with pytest.raises(UserError, match=r"one (time|date) for"):
        read(write(tmp_path / "t.csv", text), "--columns", option)


def test_any_column_can_be_ignored(tmp_path):
    path = write(tmp_path / "t.csv", "ID,Visit,qc,Lhippo,Lput\na,1,x,4000,-1\na,2,y,4010,2\n")
    with pytest.raises(NeedsOptionError, match="--ignore-columns Lput"):
        read(path)
    assert read(path, "--ignore-columns", "Lp*", "QC")["volume_mm3"].tolist() == [4000, 4010]
    with pytest.raises(UserError, match="no table has a column Rput"):
        read(path, "--ignore-columns", "Lput", "qc", "Rput")


@pytest.mark.parametrize("header", ["Scanner", "Site"])
def test_one_scan_on_each_scanner(tmp_path, header):
    volumes = read(write(tmp_path / "t.csv", f"ID,{header},Lhippo\n1,A,4000\n1,B,4010\n2,B,3500\n"))
    assert list(hippocampi(volumes, header.lower())) == [
        ("sub-1", "ses-A", "A"),
        ("sub-1", "ses-B", "B"),
        ("sub-2", "ses-B", "B"),
    ]


def test_t1_and_t2_are_visits_or_contrasts_as_the_user_says(tmp_path):
    paths = [write(tmp_path / f"vols-t{n}.csv", f"ID,Lhippo\na,400{n}\nb,350{n}\n") for n in (1, 2)]
    with pytest.raises(NeedsOptionError) as caught:
        read(*paths)
    visits, methods = (read(*paths, *added) for _, added in caught.value.choices)
    assert visits[["session_id", "method"]].nunique().tolist() == [2, 1]
    assert methods[["session_id", "method"]].nunique().tolist() == [1, 2]


def test_covariates_and_families_reach_the_analysis_and_nothing_else_does(tmp_path):
    text = (
        "ID,Age,Gender,Educ,Family,mrn,Lhippo\na,89+,F,12,Quill,881,4000\nb,71,M,9,Quill,882,3500\n"
    )
    inputs = study(write(tmp_path / "t.csv", text), "--covariates", "educ", "Gender").inputs
    assert inputs.participants.drop(columns=["participant_id", "group"]).to_dict("list") == {
        "age": ["89", "71"],
        "sex": ["F", "M"],
        "family": ["family-1"] * 2,
        "Gender": ["F", "M"],
        "Educ": ["12", "9"],
    }
    assert "Educ" not in inputs.volumes


@pytest.mark.parametrize(
    ("header", "structure"),
    [("PBVC", "brain"), ("change (%)", "brain"), ("Left hippocampus % change", "hippocampus")],
)
def test_percent_changes(tmp_path, header, structure):
    path = write(
        tmp_path / "t.csv",
        f"ID,Age,Months,ICV,{header}\na,70,24,1500000,-0.8%\nb,71,24,1400000,0\n",
    )
    volumes = read(path, "--measure", "change")
    assert volumes[["structure", "days_from_baseline", "volume_mm3"]].to_numpy().tolist() == [
        [structure, 730.5, -0.8],
        [structure, 730.5, 0],
    ]


def test_a_table_of_changes_names_its_option(tmp_path):
    with pytest.raises(UserError, match="--measure change"):
        read(write(tmp_path / "t.csv", "ID,Months,PBVC\na,24,-0.8\n"))


def test_one_scan_with_each_protocol(tmp_path):
    text = "ID,Sequence,Left-Hippocampus\na,MPRAGE,4000\na,CS,4040\nb,MPRAGE,3500\nb,CS,3530\n"
    found = hippocampi(read(write(tmp_path / "t.csv", text)), "protocol")
    assert [size for key, size in found.items() if key[2] == "CS"] == [4040, 3530]


def test_a_column_of_versions_is_offered_as_the_method_and_not_as_the_visit(tmp_path):
    text = "ID,FS version,Left-Hippocampus\na,v6,4000\na,v7,4040\nb,v6,3500\nb,v7,3530\n"
    with pytest.raises(NeedsOptionError, match="method=FS version"):
        read(write(tmp_path / "t.csv", text))
