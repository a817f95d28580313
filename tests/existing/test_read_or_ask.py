"""What is dropped, merged or taken for a repeat is stated; an option that fits nothing stops."""

import openpyxl
import pytest
from openpyxl.styles import PatternFill

from bids_scanrescan.existing.description import opening_lines
from bids_scanrescan.existing.reading import NeedsOptionError
from bids_scanrescan.existing.tables.headers import read_headers
from bids_scanrescan.study.errors import UserError
from tests.existing.making import hippocampi, read, study, subjects, write
from tests.stats.studies import quick

TWO_VISITS = {("sub-a", "ses-1"): 4000, ("sub-a", "ses-2"): 3900}


def notes(*words):
    return " ".join(study(*words).inputs.notes)


@pytest.mark.parametrize(
    "text",
    [
        "id,visit,Lhippo,Lhippo_baseline\na,1,4000,4000\na,2,3900,4000\n",
        "id,visit,Lhippo,Lhippo_12months\na,1,4000,3900\na,2,3900,3900\n",
        "id,visit,Lhippo,ICV_bl\na,1,4000,1500000\na,2,3900,\n",
        "id,Lhippo,bl_Lhippo\na_ses-1,4000,4000\na_ses-2,3900,4000\n",
    ],
)
def test_a_column_that_repeats_one_visit_is_no_scan(tmp_path, text):
    path = write(tmp_path / "t.csv", text)
    assert hippocampi(read(path)) == TWO_VISITS
    assert "only repeat one visit" in notes(path)


def test_a_column_of_rescans_is_a_run_and_that_is_said(tmp_path):
    path = write(tmp_path / "t.csv", "id,visit,Lhippo,Lhippo_rescan\na,1,4000,4010\na,2,3900,\n")
    assert hippocampi(read(path), "run")["sub-a", "ses-1", "rescan"] == 4010
    assert "repeated scans within each visit: Lhippo_rescan" in notes(path)


@pytest.mark.parametrize(
    "text",
    [
        "id,SES,Visit,Lhippo\na,3,1,4000\na,3,2,3900\nb,4,1,\n",
        "id,SES,Lhippo_ses-1,Lhippo_ses-2\na,3,4000,3900\nb,4,,\n",
        "id,SES,Lhippo\na,1,4000\na,2,3900\n",
    ],
)
def test_ses_is_the_session_only_if_it_changes_within_a_person(tmp_path, text):
    assert hippocampi(read(write(tmp_path / "t.csv", text))) == TWO_VISITS


def test_people_go_by_their_codes_where_a_table_has_names_too(tmp_path):
    text = "Patient,ID,Visit,Lhippo\nAda Quill,a,1,4000\nAda Quill,a,2,3900\n"
    assert hippocampi(read(write(tmp_path / "t.csv", text))) == TWO_VISITS


def test_ids_that_lost_their_zeros(tmp_path):
    text = "id,visit,Lhippo\n007,1,4000\n7,02,3900\nP01,1,3000\nP1,1,3100\nP1,2,3200\n"
    path = write(tmp_path / "t.csv", text)
    assert list(hippocampi(read(path))) == [
        *(("sub-007", "ses-1"), ("sub-007", "ses-02")),
        *(("sub-P01", "ses-1"), ("sub-P1", "ses-1"), ("sub-P1", "ses-02")),
    ]
    assert "sub-7 as sub-007" in notes(path)
    assert "kept apart: sub-P01 and sub-P1" in notes(path)
    assert read(path, "--labels-as-written")["participant_id"].nunique() == 4


def labelled(tmp_path, header, usual, odd):
    rows = "".join(f"P{n},{odd if n == 2 else usual},{4000 + n}\n" for n in range(5))
    return write(tmp_path / "t.csv", f"id,{header},Lhippo\n{rows}")


@pytest.mark.parametrize(
    ("header", "usual", "odd"),
    [
        ("method", "manual", "manual."),
        ("method", "manual", "manaul"),
        ("group", "control", "controls"),
        ("scanner", "Prisma fit", "Prisma_fit"),
        ("visit", "baseline", "basline"),
    ],
)
def test_a_slip_in_a_label_is_named(tmp_path, header, usual, odd):
    path = labelled(tmp_path, header, usual, odd)
    with pytest.raises(NeedsOptionError, match=f"row 4, column '{header}': '{odd}'") as caught:
        read(path)
    assert len(read(path, *caught.value.choices[0][1])) == 5


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("siteA", "siteB"),
        ("rater1", "rater2"),
        ("APOE4+", "APOE4-"),
        ("1.5T", "15T"),
        ("EMCI", "LMCI"),
    ],
)
def test_labels_that_do_differ(tmp_path, usual, odd):
    assert read(labelled(tmp_path, "group", usual, odd))["group"].nunique() == 2


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("T1_FIRST_left_hippocampus", ("hippocampus", "L", "volume", "n/a")),
        ("IDP_T1_FIRST_right_putamen", ("putamen", "R", "volume", "n/a")),
        ("TotGMVol", ("tot_gm_vol", "n/a", "volume", "n/a")),
        ("Left-Accumbens-area (mL)", ("accumbens", "L", "volume", "mL")),
        ("L_entorhinal_thickavg", ("entorhinal", "L", "thickness", "mm")),
        ("lh_cuneus_thickness", ("cuneus", "L", "thickness", "mm")),
        ("R_insula_surfavg", ("insula", "R", "area", "mm2")),
        ("rh_cuneus_area", ("cuneus", "R", "area", "mm2")),
        ("lh_cuneus_thicknessstd", ("cuneus_thicknessstd", "L", "other", "n/a")),
        ("L_hippo_pct", ("hippo_pct", "L", "other", "n/a")),
    ],
)
def test_a_header_gives_its_kind_and_unit(header, expected):
    column = read_headers([header])[header]
    assert (column.structure, column.hemisphere, column.kind, column.unit) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--volume-columns L_cuneus_thickavg", "headed as a measure of the kind thickness"),
        ("--volume-columns roi_*", "no table has a column 'roi_"),
        ("--columns group=DX", "no table has a column 'DX'"),
        ("--missing 999", "--missing: no cell holds 999"),
        ("--sheets first", "--sheets"),
        ("--units mL", "but the headers of .* say mm3"),
        ("--first-visit test", "--first-visit"),
        ("--voxel-counts", "--voxel-counts"),
        ("--pattern {structure}@{session}", "--pattern"),
        ("--decimal ,", "'3900.5' has another decimal mark"),
    ],
)
def test_an_option_that_matches_nothing_or_is_contradicted(tmp_path, options, message):
    text = "id,visit,DX_bl,Lhippo_mm3,L_cuneus_thickavg\na,1,AD,400.125,2\na,2,AD,3900.5,2\n"
    with pytest.raises(UserError, match=message):
        read(write(tmp_path / "t.csv", text), *options.split())


def test_a_column_named_in_full_is_a_volume_whatever_its_other_words(tmp_path):
    path = write(tmp_path / "t.csv", "id,Lhippo,Lamyg_mean\na,4000,1500\n")
    assert len(read(path, "--volume-columns", "L*")) == 1
    assert len(read(path, "--volume-columns", "Lamyg_mean")) == 2


def test_the_opening_line_counts_what_is_analysed(tmp_path):
    text = "participant_id,session_id,structure,hemisphere,volume_mm3,qc\n" + "".join(
        f"sub-{person},ses-{visit},hippocampus,L,{volume},{qc}\n"
        for person, visit, volume, qc in [
            *((1, 1, 4000, "pass"), (1, 2, 4010, "fail"), (2, 1, 3500, "pass")),
            *((2, 2, "n/a", "pass"), (3, 1, 3000, "invalid")),
        ]
    )
    found = study(write(tmp_path / "t.csv", text))
    design = quick(found.inputs.volumes).tables["design"].iloc[0]
    assert (design["n_scans"], design["n_people"]) == (3, 2)
    assert "3 scans of 2 people. Nothing is usable in 2 more" in opening_lines(found)[0]


def test_a_formatted_cell_far_from_the_table(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "visit", "Lhippo"], ["a", 1, 4000], ["a", 2, 3900]):
        book.active.append(row)
    book.active["XFD20000"].fill = PatternFill("solid", start_color="FFFF00")
    book.save(tmp_path / "t.xlsx")
    assert hippocampi(read(tmp_path / "t.xlsx")) == TWO_VISITS


@pytest.mark.parametrize(
    ("pattern", "names", "visits"),
    [
        ("{participant}_{scanner}", "P1_D P1_M", "D M"),
        ("{participant}_{scanner}_{session}", "P1_D_1 P1_M_1 P1_M_2", "D-1 M-1 M-2"),
        ("{participant}_{scanner}_{session}", "P1_D_1 P1_M_2", "1 2"),
        ("{scanner}/{participant}", "D/P1 M/P1", "D M"),
    ],
)
def test_a_pattern_gives_the_scanner(tmp_path, pattern, names, visits):
    scans = {name: 4000 + n for n, name in enumerate(names.split())}
    rows = "".join(f"{name},{volume}\n" for name, volume in scans.items())
    expected = [
        ("sub-P1", f"ses-{visit}", scanner)
        for visit, scanner in zip(visits.split(), "DMM", strict=False)
    ]
    for path in (write(tmp_path / "t.csv", f"id,Lhippo\n{rows}"), subjects(tmp_path / "fs", scans)):
        volumes = read(path, "--pattern", pattern)
        assert list(hippocampi(volumes, "scanner")) == expected
    assert quick(volumes, days_between=7).tables["scan_labels"]["days"].max() == 7


def test_a_pattern_gives_the_scanner_of_a_header(tmp_path):
    path = write(tmp_path / "t.csv", "id,Lhippo_Prisma,Lhippo_Trio\na,4000,4100\n")
    assert hippocampi(read(path, "--pattern", "{structure}_{scanner}"), "scanner") == {
        ("sub-a", "ses-Prisma", "Prisma"): 4000,
        ("sub-a", "ses-Trio", "Trio"): 4100,
    }
