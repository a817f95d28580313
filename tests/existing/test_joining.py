import json

import pytest

from bids_scanrescan.study.errors import UserError
from tests.existing.making import hippocampi, read, study, subjects, write
from tests.stats.studies import quick

SCANS = {f"sub-0{p}_ses-{v}": 4000 + 10 * p + v for p in (1, 2) for v in (1, 2)}


@pytest.fixture
def fs(tmp_path):
    return subjects(tmp_path / "derivatives" / "fs6", SCANS)


def facts(volumes, column):
    return [found[-1] for found in sorted(hippocampi(volumes, "method", column))]


def test_two_versions_and_a_tracing(tmp_path, fs):
    newer = subjects(tmp_path / "fs7", dict(list(SCANS.items())[:3]), stamp="cvs_version 7.4.1")
    manual = write(tmp_path / "manual.csv", "ID,Group,Lhippo_tp1,Lhippo_tp2\n1,AD,3001,3002\n")
    found = study(fs, newer, manual).inputs
    volumes = hippocampi(found.volumes, "method", "group")
    assert len(volumes) == 9
    assert volumes["sub-01", "ses-2", "manual", "AD"] == 3002
    assert volumes["sub-01", "ses-2", "fs7-cross", "AD"] == 4012
    assert found.methods["version"].tolist() == ["6.0", "7.4.1", "n/a"]
    assert found.left_out[["participant_id", "session_id", "source"]].to_numpy().tolist() == [
        ["sub-02", "ses-2", str(newer)],
        ["sub-02", "ses-1", str(manual)],
        ["sub-02", "ses-2", str(manual)],
    ]
    named = read(fs, newer, manual, "--methods", "old", "new", "auto")
    assert set(named["method"]) == {"old", "new", "manual"}


def test_inputs_of_other_people_or_structures_are_one_method(tmp_path):
    files = [
        write(tmp_path / name, f"Measure:volume,{header},eTIV\n{scan},{volume},1500000\n")
        for name, header, scan, volume in (
            ("a.csv", "Left-Hippocampus,Left-Amygdala", "P1_tp1", "4000,1500"),
            ("b.csv", "Left-Hippocampus,Left-Amygdala", "P2_tp1", "4001,1501"),
            ("c.csv", "lh_cuneus_volume,lh_insula_volume", "P1_tp1", "2900,6700"),
        )
    ]
    volumes = read(*files)
    assert set(volumes["method"]) == {"freesurfer-cross"}
    assert len(volumes) == 8


def test_two_versions_are_not_pooled_even_for_different_people(tmp_path, fs):
    newer = subjects(tmp_path / "fs7", {"sub-09_ses-1": 4000}, stamp="cvs_version 7.4.1")
    assert set(read(fs, newer)["method"]) == {"fs6-cross", "fs7-cross"}


def test_inputs_that_could_be_visits_or_methods(tmp_path):
    files = [write(tmp_path / f"{name}.csv", "ID,Lhippo\n1,4000\n") for name in ("jan", "jun")]
    with pytest.raises(UserError, match=r"--visits 1 2.*--methods jan jun"):
        read(*files)


def test_one_result_in_two_inputs_is_never_averaged(tmp_path, fs):
    with pytest.raises(UserError, match="duplicate of sub-01_ses-1"):
        read(fs, subjects(tmp_path / "b", {"sub-01_ses-1": 3000}), "--methods", "fs")


def test_visits_counted_from_zero_are_not_matched_by_number(tmp_path, fs):
    manual = write(tmp_path / "manual.csv", "ID,Lhippo_tp0,Lhippo_tp1\n01,3001,3002\n")
    with pytest.raises(UserError, match="--rename-visits"):
        read(fs, manual)
    volumes = read(fs, manual, "--rename-visits", "tp0=1", "tp1=2")
    assert hippocampi(volumes, "method")["sub-01", "ses-1", "manual"] == 3001


def test_groups_and_dates_from_other_files(tmp_path, fs):
    people = write(tmp_path / "people.csv", "Subject;Dx;Age\n01;AD;71\n02;control;64\n03;AD;50\n")
    visits = "id,visit,date,site\n01,1,2020-01-01,A\n01,2,2020-01-08,B\n02,1,2020-01-02,A\n"
    found = study(fs, "--metadata", people, write(tmp_path / "visits.csv", visits)).inputs
    assert facts(found.volumes, "group") == ["AD", "AD", "control", "control"]
    assert facts(found.volumes, "acq_time") == ["2020-01-01", "2020-01-08", "2020-01-02", "n/a"]
    assert facts(found.volumes, "site") == ["A", "B", "A", "n/a"]
    assert found.participants["age"].tolist() == ["71", "64"]


def test_a_date_for_each_visit_in_one_row(tmp_path, fs):
    people = write(tmp_path / "p.csv", "id,date_tp1,date_tp2\n01,02/01/2020,14/01/2020\n")
    dates = facts(read(fs, "--participants", people), "acq_time")
    assert dates == ["2020-01-02", "2020-01-14", "n/a", "n/a"]


def test_a_protocol_for_each_visit_in_one_row(tmp_path, fs):
    people = write(tmp_path / "p.csv", "id,ses01_T1w_acq,ses02_T1w_acq\n01,cor,sag\n")
    assert facts(read(fs, "--metadata", people), "protocol") == ["cor", "sag", "n/a", "n/a"]


def test_one_model_at_two_sites_is_two_scanners(tmp_path):
    text = "id,visit,site,scanner,Lhippo\n1,1,A,Prisma,4000\n1,2,B,Prisma,4001\n1,3,B,Trio,4002\n"
    volumes = read(write(tmp_path / "t.csv", text))
    scanners = quick(volumes).tables["scan_labels"]["scanner"]
    assert scanners.tolist() == ["A Prisma", "B Prisma", "B Trio"]


def test_ages_with_decimal_commas_are_numbers(tmp_path):
    text = "id;age;Lhippo\n1;70,5;4000\n2;71;4001\n3;74,5;4002\n"
    found = study(write(tmp_path / "t.csv", text)).inputs
    table = quick(found.volumes, participants=found.participants).tables["demographics"]
    assert table.query("variable == 'age'")["mean"].tolist() == [72]


def test_a_person_has_the_age_of_their_first_visit_in_any_order_of_rows(tmp_path):
    text = "id,visit,age,Lhippo\n1,3,,3900\n1,2,100,4000\n1,1,99,4001\n"
    assert study(write(tmp_path / "t.csv", text)).inputs.participants["age"].tolist() == ["99"]


def test_the_dataset_above_the_derivatives_is_used(tmp_path, fs):
    write(tmp_path / "dataset_description.json", "{}")
    write(tmp_path / "participants.tsv", "participant_id\tgroup\nsub-01\tAD\n")
    write(tmp_path / "sub-01/sub-01_sessions.tsv", "session_id\tacq_time\nses-2\t2020-01-08\n")
    write(tmp_path / "T1w.json", json.dumps({"Manufacturer": "Siemens"}))
    write(tmp_path / "sub-01/ses-2/anat/sub-01_ses-2_acq-a_T1w.json", '{"Manufacturer": "GE"}')
    volumes = read(fs)
    assert facts(volumes, "scanner") == ["Siemens", "GE", "n/a", "n/a"]
    assert facts(volumes, "acq_time") == ["n/a", "2020-01-08", "n/a", "n/a"]
    assert facts(volumes, "group") == ["AD", "AD", "n/a", "n/a"]
    assert "group" not in read(fs, "--metadata", "none")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,group\nP1,AD\n", "none of its ids"),
        ("id,group\n01,AD\n01,MCI\n", "sub-01 has more than one group"),
        ("who,group\n01,AD\n", "participant_id is missing"),
    ],
)
def test_metadata_that_does_not_fit(tmp_path, fs, text, message):
    with pytest.raises(UserError, match=message):
        read(fs, "--metadata", write(tmp_path / "p.csv", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sub-01_ses-2\n", "pass fail pass pass"),
        ("# bad ones\nsub-01_ses-2 motion, ringing\n02_tp1\nsub-09\n", "pass fail fail pass"),
        ("sub-01 ses-2\nsub-02,ses-1,motion\n", "pass fail fail pass"),
        ("sub-01_ses-1 subject moved\nsub-02_ses-1 wrong file\n", "fail pass fail pass"),
        ("sub-02\r\n", "pass pass fail fail"),
        ("participant_id\nsub-02\n", "pass pass fail fail"),
        ("id,visit,qc\n01,1,pass\n01,2,invalid\n02,1,fail\n", "pass invalid fail pass"),
        ("id,structure\n01,Right-Hippocampus\n02,hippocampus\n", "pass pass fail fail"),
        ("id,method\n01,first\n02,freesurfer\n", "pass pass fail fail"),
        ("", "pass pass pass pass"),
    ],
)
def test_a_list_of_failures(tmp_path, fs, text, expected):
    volumes = read(fs, "--qc-failures", write(tmp_path / "failed.txt", text))
    assert facts(volumes, "qc") == expected.split()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,visit,qc,reason\n01,1,pass,\n02,1,fail,motion, ringing\n", "row 3: it has more cells"),
        ("id\tvisit\n01\t2\tmotion\n", "do not fit its header"),
        ("who,qc\nP1_tp1,fail\nP2_tp1,pass\n", "no column names the people"),
    ],
)
def test_a_broken_table_of_failures_is_not_taken_for_a_list(tmp_path, fs, text, message):
    with pytest.raises(UserError, match=message):
        read(fs, "--qc-failures", write(tmp_path / "failed.csv", text))


def test_a_list_of_failures_that_matches_nothing(tmp_path, fs):
    with pytest.raises(UserError, match="none of its entries"):
        read(fs, "--qc-failures", write(tmp_path / "failed.txt", "P9_tp1\n"))
