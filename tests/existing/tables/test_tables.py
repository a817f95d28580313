import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bids_scanrescan.existing.reading import NeedsOptionError
from bids_scanrescan.study.errors import UserError
from tests.existing.making import hippocampi, read, study, write

TIDY = """participant_id,session_id,run,method,structure,hemisphere,volume_mm3,qc
sub-007,ses-1,01,first,hippocampus,L,4001.5,pass
sub-007,ses-2,01,first,hippocampus,L,4002.25,pass
sub-007,ses-2,01,first,brainstem,n/a,21000.125,fail
sub-010,ses-1,01,first,hippocampus,L,3503.5,pass
"""
EXPECTED = {("007", "1"): 4001.5, ("007", "2"): 4002.25, ("010", "1"): 3503.5}


def by_number(volumes):
    """With `ses-tp1`, `ses-test` and the like as 1 and 2."""
    number = {"test": "1", "retest": "2", "baseline": "1", "followup": "2"}
    return {
        (person.removeprefix("sub-"), number.get(visit[4:], visit[-1])): volume
        for (person, visit), volume in hippocampi(volumes).items()
    }


def test_the_tidy_table_is_read_exactly(tmp_path):
    rng = np.random.default_rng(0)
    index = pd.MultiIndex.from_product(
        [
            ["sub-base", "sub-template", "01", "1", "sub-Max", "P_tp2"],
            ["ses-1", "ses-retest", "n/a"],
            ["01", "2", "10"],
            ["freesurfer-long", "FS 7.4", "manual"],
            ["hippocampus", "CA1-head", "ctx_lh"],
            ["L", "R"],
        ],
        names=["participant_id", "session_id", "run", "method", "structure", "hemisphere"],
    )
    table = index.to_frame(index=False).sample(frac=0.8, random_state=0).reset_index(drop=True)
    table["volume_mm3"] = rng.uniform(3000, 5000, len(table))
    table["qc"] = rng.choice(["pass", "fail", "invalid"], len(table))
    table["qc_reason"] = "n/a"
    table["coil"] = rng.choice(["032", "=64"], len(table))
    table.to_csv(tmp_path / "t.tsv", sep="\t", index=False)
    found = read(tmp_path / "t.tsv", "--keep-columns", "coil")
    pd.testing.assert_frame_equal(found, table, check_exact=True)


def test_optional_columns_may_be_absent(tmp_path):
    text = "participant_id,structure,hemisphere,volume_mm3\nsub-mr1,hippocampus,L,4000\n"
    assert read(write(tmp_path / "volumes.csv", text)).iloc[0].tolist() == [
        *("sub-mr1", "n/a", "n/a", "imported", "hippocampus", "L", 4000, "pass", "n/a")
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4002.25", "-4002.25", r"row 3, column 'volume_mm3'.*negative"),
        ("4002.25", "big", r"row 3, column 'volume_mm3'.*'big' is not a number"),
        ("4002.25", "inf", r"row 3, column 'volume_mm3'.*not a number"),
        ("4002.25", "4.00225", r"row 3, column 'volume_mm3'.*not in the unit"),
        ("4002.25", "4002,25", r"row 3: it has more cells than the header"),
        ("3.5,pass\n", "", r"row 5 ends early"),
        ("sub-010", "sub-007", r"row 5.*duplicate of row 2"),
        ("sub-010", "", r"row 5.*'participant_id' is empty"),
        ("brainstem", "", r"row 4.*'structure' is empty"),
        ("L,3503.5", "up,3503.5", r"row 5, column 'hemisphere'"),
        ("fail", "maybe", r"row 4, column 'qc'"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, old, new, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path / "t.csv", TIDY.replace(old, new)))


@pytest.mark.parametrize("column", ["participant_id", "structure", "hemisphere", "volume_mm3"])
def test_a_missing_column_is_named(tmp_path, column):
    table = pd.read_csv(write(tmp_path / "t.csv", TIDY), dtype=str, keep_default_na=False)
    table.drop(columns=column).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(UserError, match=f"the column {column} is missing"):
        read(tmp_path / "t.csv")


SEMICOLONS = TIDY.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SEMICOLONS, "utf-8"),
        (SEMICOLONS.replace("4001,5", "4.001,5").replace("21000", "21 000"), "utf-8"),
        (TIDY.replace("4001.5", '"4,001.5"'), "utf-8"),
        (TIDY, "utf-8-sig"),
        (TIDY.replace("first", "\uff46irst", 1).replace("4001", "\uff14001"), "utf-8"),
        (TIDY.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (TIDY.replace("\n", "\r"), "utf-8"),
        (TIDY, "utf-16-le"),
        ("Größe der Kerne, März\n\n" + TIDY, "cp1252"),
        ("sep=;\n" + SEMICOLONS, "utf-8"),
        (TIDY.replace("participant_id,session_id", " Participant ID , SESSION_ID"), "utf-8"),
        (TIDY.replace("hippocampus,L", "Hippocampus,left").replace("pass", "PASS"), "utf-8"),
        (TIDY.replace("\n", "\n,,,,,,,\n\n"), "utf-8"),
        (TIDY.replace("\n", ",,\n"), "utf-8"),
        (TIDY.replace("n/a", "NA") + "Total,,,,,,32507.375,\n", "utf-8"),
    ],
)
def test_other_ways_of_saving_give_the_clean_result(tmp_path, text, encoding):
    clean = read(write(tmp_path / "a" / "t.csv", TIDY))
    pd.testing.assert_frame_equal(read(write(tmp_path / "t.csv", text, encoding)), clean)


@pytest.mark.parametrize("name", ["樊窥雹芭樊窥", "淳充孔槛淳充", "A\N{MINUS SIGN}"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, name):
    text = "ID,Visit,Group,Lhippo\n" + "".join(f"P{n},1,{name},400{n}\n" for n in range(9))
    assert set(read(write(tmp_path / "t.csv", text))["group"]) == {name}


@pytest.mark.parametrize(
    "text",
    [
        "ID,Visit,Left Hippocampus,Age\n007,1,4001.5,71\n007,2,4002.25,71\n010,1,3503.5,64\n",
        "SubjID,Lhippo\n007_tp1,4001.5\n007_tp2,4002.25\n010_tp1,3503.5\n",
        "Subject,L_Hipp_tp1,L_Hipp_tp2\n007,4001.5,4002.25\n010,3503.5,\n",
        "Subject,Lhippo_1,Lhippo_2\n007,4001.5,4002.25\n010,3503.5,0\n",
        "Subject,T1 left hippocampus (mL),T2 left hippocampus (mL)\n"
        "007,4.0015,4.00225\n010,3.5035,\n",
        ",Baseline,,Follow-up,\nID,L hippo,R hippo,L hippo,R hippo\n"
        "007,4001.5,4100,4002.25,4101\n010,3503.5,3600,-,-\n",
        "ID,Structure,Side,Test,Retest\n007,Hippocampus,L,4001.5,4002.25\n010,Hippocampus,L,3503.5,\n",
        "Subject,Session,ROI,Volume\n007,1,Left-Hippocampus,4001.5\n007,2,Left-Hippocampus,4002.25\n"
        "010,1,Left-Hippocampus,3503.5\n",
        "Measure:volume 007_tp1 007_tp2 010_tp1\nLeft-Hippocampus 4001.5 4002.25 3503.5\n"
        "SurfaceHoles 30 31 32\nLeft-Amygdala 1500 1501 1502\n",
        "Measure:volume\tLeft-Hippocampus\n/fs/007_tp1/\t4001.5\n/fs/007_tp2/\t4002.25\n"
        "/fs/010_tp1/\t3503.5\n",
        "ID,Visit,Lhippo\n007,1,4001.5\n007,2,4002.25\n010,1,3503.5\nTotal,4,11507\nSD,,287\n",
        "ID,Visit,Hippocampus links\n007,1,4001.5\n007,2,4002.25\n010,1,3503.5\n",
        "ID,Visit,Lhippo,L_cuneus\n007,1,4001.5,1.9\n007,2,4002.25,1.8\n010,1,3503.5,2\n",
        "Age,Measure:volume,MMSE,Left-Hippocampus,Notes\n71,007_tp1,29,4001.5,ok\n"
        "71,007_tp2,28,4002.25,\n64,010_tp1,30,3503.5,\n",
    ],
)
def test_sheets_made_by_hand(tmp_path, text):
    volumes = read(write(tmp_path / "sheet.csv", text))
    assert by_number(volumes) == pytest.approx(EXPECTED)
    assert set(volumes["structure"]) <= {"hippocampus", "amygdala"}


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("visit1.csv", "visit2.csv", []),
        ("baseline_2019.csv", "followup_2020.csv", []),
        ("hippo.csv", "hippo_retest.csv", ["--first-visit", "test"]),
        ("tp1/aseg.csv", "tp2/aseg.csv", []),
        ("january.csv", "june.csv", ["--visits", "1", "2"]),
    ],
)
def test_a_file_per_visit(tmp_path, first, second, options):
    write(tmp_path / first, "ID,Lhippo\n007,4001.5\n010,3503.5\n")
    write(tmp_path / second, "ID,Lhippo\n007,4002.25\n")
    volumes = read(tmp_path / first, tmp_path / second, *options)
    assert by_number(volumes) == EXPECTED
    assert volumes["method"].nunique() == 1


def test_a_workbook_with_a_sheet_per_visit(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheets = {
        "Baseline": [
            ["ID", "Scan date", "Lhippo"],
            [7, datetime.datetime(2020, 2, 1), 4001.5],
            [10, datetime.datetime(2020, 2, 3), 3503.5],
        ],
        "Follow-up": [["Hippocampus study"], [], ["ID", "Lhippo", "Rhippo"], [7, 4002.25, 4100]],
        "People": [["ID", "Diagnosis"], [7, "AD"], [10, "control"]],
    }
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in sheet["A"]:
            cell.number_format = "000"
    book.save(tmp_path / "study.xlsx")
    volumes = read(tmp_path / "study.xlsx")
    assert by_number(volumes) == EXPECTED
    assert volumes.iloc[0][["group", "acq_time"]].tolist() == ["AD", "2020-02-01"]
    assert len(read(tmp_path / "study.xlsx", "--sheets", "baseline")) == 2


def test_other_structures_are_read_and_other_measures_are_not(tmp_path):
    text = (
        "id,visit,lh_CA1,L_cuneus_gmvol,L_cuneus_thickavg,L_cuneus_surfarea,Lhippo_pct,MMSE,blob\n"
        "1,1,650,2900,1.8,1400,0.26,29,300\n"
    )
    path = write(tmp_path / "t.csv", text)
    assert read(path).set_index("structure")["volume_mm3"].to_dict() == {"ca1": 650, "cuneus": 2900}
    assert "blob" in set(read(path, "--volume-columns", "blob")["structure"])


def test_all_segs_with_both_names_of_the_thalamus(tmp_path):
    text = "Measure:volume,Left-Thalamus-Proper,Left-Thalamus\na1,7000,0.0\nb2,0.0,7100\n"
    assert read(write(tmp_path / "t.csv", text))["volume_mm3"].tolist() == [7000, 7100]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lh.aparc.thickness,lh_cuneus_thickness\na,1.8\n", "not volumes"),
        ("lh.aparc.area,lh_cuneus_area\na,1400\n", "not volumes"),
        ("id,L_precuneus,L_insula\na,3700,2200\n", "surface areas"),
        ("id,Lhippo,Lamyg\na,0.26,0.1\n", "not volumes in mm3"),
        ("id,Lhippo,Lamyg\na,4000,1.5\n", "not in the unit"),
        ("id,visit,Lhippo\na,1,4000\na,,4001\n", "'visit' is empty for a"),
        ("id,Lhippo\n", "no rows"),
        ("", "empty"),
    ],
)
def test_tables_that_are_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(write(tmp_path / "t.csv", text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,visit,Lhippo\n007,1,4.0015\n007,2,4.00225\n010,1,3.5035\n", "not volumes in mm3"),
        ("id,Lhippo\n007-x1,4001.5\n007-x2,4002.25\n010-x1,3503.5\n", "007-x1.* cannot be split"),
        ("id,Lhippo_x1,Lhippo_x2\n007,4001.5,4002.25\n010,3503.5,\n", "structure and visit"),
        ("id,when,Lhippo\n007,1,4001.5\n007,2,4002.25\n010,1,3503.5\n", "duplicate"),
        ("id,Lhippo,Lhippo_retest\n007,4001.5,4002.25\n010,3503.5,NaN\n", "no visit is given"),
        ("id,Lhippo,Lhippo_2\n007,4001.5,4002.25\n010,3503.5,\n", "no visit is given"),
        ("id,Lhippo\n007,4001.5\n007_tp2,4002.25\n010,3503.5\n", "no visit is given"),
        ("id,visit,Lhippo\n007,1,4001.5\n,2,4002.25\n010,1,3503.5\n", "row 3: 'id' is empty"),
        ("id,Lhippo_1,Lhippo_2,Lhippo\n007,4001.5,4002.25,0.1\n010,3503.5,,\n", "column Lhippo"),
        ("Code,visit,Lhippo\n007,1,4001.5\n007,2,4002.25\n010,1,3503.5\n", "participant_id is"),
        (",visit,Lhippo\n007,1,4001.5\n007,2,4002.25\n010,1,3503.5\n", "participant_id is"),
        (
            "id,visit,Part,volume\n007,1,Lhippo,4001.5\n007,2,Lhippo,4002.25\n010,1,Lhippo,3503.5\n",
            "structure is missing",
        ),
        (
            "id,visit,Lhippo\n007,1,4001.5\n007,2,4002.25\n010,1,3503.5\n010,2,failed\n",
            "not a number",
        ),
    ],
)
def test_the_option_that_a_message_offers_works(tmp_path, text, cause):
    path = write(tmp_path / "t.csv", text)
    with pytest.raises(NeedsOptionError, match=cause) as caught:
        read(path)
    assert by_number(read(path, *caught.value.choices[0][1])) == pytest.approx(EXPECTED)


def test_a_scanner_that_is_named_as_the_visit_is_still_the_scanner(tmp_path):
    path = write(tmp_path / "t.csv", "id,Scanner,Lhippo\na,Prisma,4000\na,Skyra,4100\n")
    volumes = read(path, "--columns", "session=Scanner")
    assert volumes["session_id"].tolist() == ["ses-Prisma", "ses-Skyra"]
    assert volumes["scanner"].tolist() == ["Prisma", "Skyra"]


def test_the_first_visit_takes_the_date_that_names_no_visit(tmp_path):
    text = "id,date,date_retest,Lhippo,Lhippo_retest\na,2020-01-01,2020-01-08,4000,4100\n"
    volumes = read(write(tmp_path / "t.csv", text), "--first-visit", "test")
    assert volumes[["session_id", "acq_time", "volume_mm3"]].to_numpy().tolist() == [
        ["ses-test", "2020-01-01", 4000],
        ["ses-retest", "2020-01-08", 4100],
    ]


def test_a_file_is_not_taken_for_the_person_of_its_many_rows(tmp_path):
    with pytest.raises(NeedsOptionError, match="participant=Code"):
        read(write(tmp_path / "hippo_tp1.csv", "Code,Lhippo\na,4000\nb,4100\n"))


@pytest.mark.parametrize(
    ("cell", "code"),
    [("999.0", "999"), ("999", "999.0"), ('"999,00"', "999"), ("-1.0", "-1"), ("Failed", "failed")],
)
def test_a_code_for_missing_in_any_spelling(tmp_path, cell, code):
    path = write(tmp_path / "t.csv", f"id,Lhippo\na,4000\nb,{cell}\n")
    assert read(path, f"--missing={code}")["volume_mm3"].tolist() == [4000]


def test_an_unclear_comma_is_not_guessed(tmp_path):
    path = write(tmp_path / "t.csv", "id;Lhippo\na;4,001\n")
    with pytest.raises(UserError, match="decimal mark or a thousands mark"):
        read(path)
    assert read(path, "--decimal", ".")["volume_mm3"].tolist() == [4001]


@pytest.mark.parametrize(
    "options",
    [["--pattern", "{subject}_xx{visit}"], ["--columns", "participant=Code", "visit=Round"]],
)
def test_options_that_match_nothing_are_errors(tmp_path, options):
    with pytest.raises(UserError, match=options[0]):
        read(write(tmp_path / "t.csv", "id,Lhippo\nP1_tp1,4000\nP1_tp2,4001\n"), *options)


@pytest.mark.parametrize(
    "dates",
    [
        ("2020-02-01", "2020-03-14"),
        ("01/02/2020", "14/03/2020"),
        ("2/1/20", "3/14/20"),
        ("01.02.2020", "14.03.2020"),
        ("1 Feb 2020", "March 14 2020"),
        ("20200201", "20200314"),
        ("43862", "43904"),
    ],
)
def test_dates(tmp_path, dates):
    text = "id,visit,date,Lhippo\na,1,{},4000\na,2,{},4001\n".format(*dates)
    assert read(write(tmp_path / "t.csv", text))["acq_time"].tolist() == [
        "2020-02-01",
        "2020-03-14",
    ]


def test_an_unclear_date_is_not_guessed(tmp_path):
    path = write(tmp_path / "t.csv", "id,visit,date,Lhippo\na,1,01/02/2020,4000\n")
    with pytest.raises(UserError, match=r"day or the month first.*--date-order"):
        read(path)
    assert read(path, "--date-order", "mdy")["acq_time"].tolist() == ["2020-01-02"]


def test_every_form_of_asegstats2table_agrees_with_the_stats_files(shared_data):
    def volumes(path):
        keys = ["participant_id", "method", "structure", "hemisphere"]
        return read(path).set_index(keys)["volume_mm3"].sort_index()

    tables = shared_data / "tables"
    expected = volumes(tables / "freesurfer-5.3")
    assert expected["sub-01", "freesurfer-cross", "hippocampus", "L"] == 2936.0
    for form in ("comma", "semicolon", "space", "tab", "tab_transposed"):
        found = volumes(tables / "asegstats2table" / f"fs53_{form}.txt")
        pd.testing.assert_series_equal(found, expected, rtol=1e-5)
    for path in Path(tables / "asegstats2table").glob("*NOT*"):
        with pytest.raises(UserError, match="not volumes"):
            read(path)


@pytest.mark.parametrize(
    ("name", "volume"),
    [
        ("tables/enigma/metr1_SubVol.csv", 4209.5),
        ("tables/first-json/test.json", 4403.205104112625),
        ("tables/freesurfer-6", 4308.9),
        ("tables/freesurfer-6/aseg.volume.table", 4308.9),
        ("tables/samseg", 5683.067798),
        ("tables/samseg/samseg.csv", 5683.067798),
    ],
)
def test_real_files(shared_data, name, volume):
    found = study(shared_data / name).inputs.volumes
    assert next(iter(hippocampi(found).values())) == pytest.approx(volume, rel=1e-9)


def test_a_small_structure_of_unknown_size_is_in_the_unit_of_its_header(tmp_path):
    text = "participant_id,structure,hemisphere,{}\nsub-1,habenula,L,14.5\n"
    volumes = read(write(tmp_path / "a.csv", text.format("volume_mm3")))
    assert volumes["volume_mm3"].tolist() == [14.5]
    with pytest.raises(NeedsOptionError, match="not volumes in mm3"):
        read(write(tmp_path / "b.csv", text.format("volume")))


@pytest.mark.parametrize("header", ["eTIV", "Estimated Total Intra Cranial Vol"])
def test_head_size_has_one_name(tmp_path, header):
    volumes = read(write(tmp_path / "a.csv", f"ID,{header}\nP1,1500000\n"))
    assert volumes["structure"].tolist() == ["etiv"]
