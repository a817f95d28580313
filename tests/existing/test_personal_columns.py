"""Nothing about a person leaves their table unless it is analysed or asked for."""

import pytest

from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.study.errors import UserError
from tests.existing.making import study, write

SECRETS = ["Quillfeather", "1951-02-1", "88123", "LS4 9Z"]
HEADERS = "full_name,born,mrn,postcode"


def private(person):
    return f"Ada Quillfeather,1951-02-1{person},88123{person}7,LS4 9Z{'AB'[person % 2]}"


@pytest.fixture
def folder(tmp_path):
    volumes = [f"participant_id,session_id,structure,hemisphere,volume_mm3,{HEADERS}"]
    people = [f"participant_id,Gender,MMSE,{HEADERS}"]
    for n in range(4):
        people.append(f"sub-{n},{'FM'[n % 2]},{25 + n},{private(n)}")
        volumes += [
            f"sub-{n},ses-{v},hippocampus,L,{3500 + 200 * n + v * n + v},{private(n)}"
            for v in (1, 2)
        ]
    write(tmp_path / "in/t.csv", "\n".join(volumes))
    write(tmp_path / "in/participants.tsv", "\n".join(people).replace(",", "\t"))
    write(tmp_path / "in/key.csv", "\n".join(map(private, range(4))))
    return tmp_path / "in"


def test_no_output_holds_them(folder, tmp_path, capsys):
    assert main(["stats", str(folder), "--dry-run"]) == 0
    assert main(["stats", str(folder), "-o", str(tmp_path / "out"), "--resamples", "200"]) == 0
    files = [path.read_text() for path in (tmp_path / "out").rglob("*.*")]
    said = "".join([*capsys.readouterr(), *files])
    assert [secret for secret in SECRETS if secret in said] == []
    assert "\tsex\tF\t2" in (tmp_path / "out/group/demographics.tsv").read_text()


def test_named_columns_are_kept(folder):
    inputs = study(folder, "--keep-columns", "mmse", "Postcode").inputs
    assert set(inputs.participants) == {"participant_id", "group", "sex", "MMSE", "postcode"}
    assert set(inputs.volumes["postcode"]) == {"LS4 9ZA", "LS4 9ZB"}
    with pytest.raises(UserError, match="no table has a column moca"):
        study(folder, "--keep-columns", "moca")


@pytest.mark.parametrize(
    ("clock", "times"),
    [("Visit", ["m12", "bl"]), ("Date", ["2021-01-05", "2020-02-01"]), ("Months_bl", [12, 0])],
)
def test_a_covariate_is_that_of_the_first_scan_in_any_order_of_rows(tmp_path, clock, times):
    rows = [
        f"{who},{time},{score},89+,{4000 - score}"
        for who, scores in (("a", (21, 28)), ("b", (25, 30)))
        for time, score in zip(times, scores, strict=True)
    ]
    path = write(tmp_path / "t.csv", "\n".join([f"ID,{clock},MMSE,AgeBL,Left-Hippocampus", *rows]))
    inputs = study(path, "--covariates", "MMSE,AgeBL").inputs
    assert inputs.participants[["MMSE", "AgeBL"]].to_numpy().tolist() == [
        ["28", "89"],
        ["30", "89"],
    ]
    assert not any("not read" in note for note in inputs.notes)


def test_a_covariate_is_that_of_the_first_scan_in_any_order_of_files(tmp_path):
    paths = [
        write(
            tmp_path / f"{n}.csv", f"ID,MMSE,Left-Hippocampus\na,{n},{4000 + n}\nb,{n},{3000 + n}"
        )
        for n in (21, 28)
    ]
    found = study(*paths, "--visits", "m12", "bl", "--covariates", "MMSE").inputs.participants
    assert list(found["MMSE"]) == ["28", "28"]
