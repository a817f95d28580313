"""What was analysed, plus what the ledger lists, is what came in."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.derivatives.ledger import VALUE_IDS, completed, counted, entries
from bids_scanrescan.io.tsv import read_table
from tests.existing.making import study, subjects, write

PEOPLE, VISITS = [f"sub-{n}" for n in range(4)], ["ses-1", "ses-2", "ses-3"]
HEADERS = {("hippocampus", "L"): "Lhippo", ("hippocampus", "R"): "Rhippo", ("putamen", "L"): "Lput"}


def as_tidy(folder, cells):
    rows = [",".join((*ids, text)) for ids, text in cells.items()]
    header = "participant_id,session_id,structure,hemisphere,volume_mm3"
    return write(folder / "t.csv", "\n".join([header, *rows, ""]))


def as_rows(folder, cells):
    scans = dict.fromkeys(ids[:2] for ids in cells)
    rows = [",".join((*scan, *(cells[*scan, *part] for part in HEADERS))) for scan in scans]
    return write(folder / "t.csv", "\n".join([f"ID,Visit,{','.join(HEADERS.values())}", *rows, ""]))


def as_columns(folder, cells):
    columns = list(product(VISITS, HEADERS))
    for person, (visit, part) in product(PEOPLE, columns):
        cells.setdefault((person, visit, *part), "")  # a visit without a row is an empty cell
    rows = [",".join((x, *(cells[x, visit, *part] for visit, part in columns))) for x in PEOPLE]
    header = ",".join(f"{HEADERS[part]}_{visit}" for visit, part in columns)
    return write(folder / "t.csv", "\n".join([f"ID,{header}", *rows, ""]))


def as_subjects(folder, cells):
    for scan in dict.fromkeys(ids[:2] for ids in cells):
        names = ("Left-Hippocampus", "Right-Hippocampus", "Left-Putamen")
        texts = [cells[*scan, *part] for part in HEADERS]
        rows = "".join(f"1 1 9 {x or 0} {name}\n" for x, name in zip(texts, names, strict=True))
        stats = folder / "_".join(scan) / "stats/aseg.stats"
        write(stats, f"# NRows 3\n# ColHeaders Index SegId NVoxels Volume_mm3 StructName\n{rows}")
        if not any(texts):
            stats.unlink()
    return folder


@pytest.mark.parametrize("written", [as_tidy, as_rows, as_columns, as_subjects])
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_each_value_is_analysed_or_has_one_row(tmp_path_factory, written, seed):
    rng, cells = np.random.default_rng(seed), {}
    for person, visit in product(PEOPLE, VISITS):
        fate = "whole" if person == PEOPLE[0] else rng.choice(["gaps", "gaps", "empty", "absent"])
        for part in HEADERS if fate != "absent" else ():
            lost = fate == "empty" or (fate == "gaps" and rng.random() < 0.3)
            gap = "" if fate == "empty" else rng.choice(["", "0"])
            cells[person, visit, *part] = gap if lost else f"{rng.normal(4000, 200):.1f}"
    inputs = study(written(tmp_path_factory.mktemp("gaps"), cells)).inputs
    keys = [name for name in VALUE_IDS if name not in ("run", "method")]
    analysed = set(map(tuple, inputs.volumes.dropna(subset="volume_mm3")[keys].to_numpy()))
    assert analysed == {ids for ids, text in cells.items() if text not in ("", "0")}
    rows = completed(inputs.left_out, inputs.volumes)[keys].to_numpy()
    covers = {
        ids: [all(x in (own, "n/a") for x, own in zip(row, ids, strict=True)) for row in rows]
        for ids in cells
    }
    assert {ids: sum(row) + (ids in analysed) for ids, row in covers.items()} == dict.fromkeys(
        cells, 1
    )
    assert np.array(list(covers.values())).any(axis=0).all()


def test_the_ledger_is_written_with_copies_and_whole_people(tmp_path, capsys):
    rng = np.random.default_rng(0)
    cells = {
        (*x, *part): f"{rng.normal(4000, 200):.1f}"
        for x in product(PEOPLE, VISITS)
        for part in HEADERS
    }
    for part in HEADERS:
        cells["sub-1", "ses-2", *part] = cells["sub-1", "ses-1", *part]
        cells |= {("sub-3", visit, *part): "" for visit in VISITS}
    cells["sub-2", "ses-3", "putamen", "L"] = "failed"
    words = [as_rows(tmp_path, cells), "-o", tmp_path / "out", "--missing", "failed"]
    assert main(["stats", *map(str, words), "--resamples", "200"]) == 0
    ledger = read_table(tmp_path / "out/group/left_out.tsv")
    assert counted(ledger) == ["1 person", "1 scan", "1 value"]
    assert ledger["participant_id"].tolist() == ["sub-3", "sub-1", "sub-2"]
    assert ["copy" in ledger["reason"][1], "failed" in ledger["reason"][2]] == [True, True]
    failures = read_table(tmp_path / "out/group/failures_overall.tsv")
    assert failures[["failed_volumes", "invalid_volumes"]].sum().tolist() == [0, 0]
    said = "Left out: 1 person, 1 scan and 1 value."
    assert said in capsys.readouterr().out
    assert said in (tmp_path / "out/group.html").read_text()


def test_structures_that_were_not_asked_for_are_not_missed(tmp_path):
    path = write(tmp_path / "t.csv", "ID,Visit,Lhippo,Lput\na,1,4000,\na,2,4010,5000\n")
    assert len(study(path).inputs.left_out) == 1
    assert study(path, "--structures", "hippocampus").inputs.left_out.empty


def test_a_file_of_another_version_is_listed_with_its_scan(tmp_path):
    for person, version in (("1", 22), ("2", 22), ("3", 21)):
        subjects(tmp_path, {f"sub-{person}_ses-1": 4000 + int(person)})
        write(tmp_path / f"sub-{person}_ses-1/mri/lh.hippoSfVolumes-T1.v{version}.txt", "CA1 600\n")
    [entry] = study(tmp_path).inputs.left_out.itertuples()
    assert (entry.participant_id, entry.level, entry.source[-7:]) == ("sub-3", "file", "v21.txt")


def test_the_terminal_gives_each_reason_once(tmp_path):
    rows = [f"{n},1,4000,\n{n},2,4010,5000\n" for n in range(5)]
    inputs = study(write(tmp_path / "m.csv", f"ID,Visit,Lhippo,Lput\n{''.join(rows)}")).inputs
    [line] = entries(inputs.left_out)
    assert line.startswith("sub-0 ses-1")
    assert line.endswith("and 2 more: its cell is empty")
