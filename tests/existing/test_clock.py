"""One study has one set of times, whichever clock it is written in."""

import re
import shutil
from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_scanrescan.derivatives.collect import read_derivatives
from bids_scanrescan.derivatives.timing import with_times
from bids_scanrescan.io.dates import parse_dates, parse_instants
from bids_scanrescan.qc.ratings.files import read_ratings
from bids_scanrescan.stats import rates_of_change
from bids_scanrescan.study.clock import days_from_first
from bids_scanrescan.study.errors import UserError
from tests.derivatives.store_format import DATASET, FORMATS
from tests.existing.making import read, study, write
from tests.stats.studies import quick

PEOPLE = 8


def scans(seed):
    """Person, visit, days from baseline, date, age and volume."""
    rng = np.random.default_rng(seed)
    for person in range(PEOPLE):
        start = date(2012, 1, 1) + timedelta(int(rng.integers(2000)))
        age, size = rng.uniform(55, 85), rng.normal(3800, 300)
        for visit in range(3):
            days = visit and 365 * visit + int(rng.integers(-40, 40))
            volume = size * (1 - 0.03 * days / 365.25) + rng.normal(0, 20)
            yield (
                f"P{person}",
                visit + 1,
                days,
                start + timedelta(days),
                age + days / 365.25,
                volume,
            )


def table(folder, seed, header, cell):
    rows = [f"{p},{v},{cell(v, *times)},{x:.1f}" for p, v, *times, x in scans(seed)]
    return write(folder / "t.csv", "\n".join([f"ID,Visit,{header},Lhippo", *rows]))


def written_with_each_clock(folder, seed):
    for header, cell, *options in (
        ("date", lambda _, days, day, age: day),
        ("date", lambda _, days, day, age: f"{day:%y-%m-%d}", "--date-order", "ymd"),
        ("date", lambda _, days, day, age: day - timedelta(40_000)),  # shifted, as BIDS advises
        ("years_from_baseline", lambda _, days, day, age: days / 365.25),
        ("age", lambda _, days, day, age: f"{age:.4f}"),
        ("Age,Age at scan (yrs)", lambda _, days, day, age: f"{age - days / 365.25:.1f},{age:.4f}"),
        ("age_months", lambda _, days, day, age: f"{12 * age:.3f}"),
        ("date,age", lambda v, days, day, age: f"1925-01-01T{7 * v % 10:02}:10:00,{age:.4f}"),
    ):
        yield table(folder, seed, header, cell), *options
    rows = list(scans(seed))
    long = "".join(f"{p}_{v}.long.{p}\t{x:.1f}\n" for p, v, *_, x in rows)
    qdec = "".join(f"{p}_{v} {p} {0.5 + days / 365.25}\n" for p, v, days, *_ in rows)
    yield (
        write(folder / "aseg.table", f"Measure:volume\tLeft-Hippocampus\n{long}"),
        *("--metadata", write(folder / "qdec.dat", f"fsid fsid-base years\n{qdec}")),
    )
    for person in {row[0] for row in rows}:
        months = "".join(f"ses-{v}\t{12 * age:.3f}\n" for p, v, *_, age, _ in rows if p == person)
        write(folder / f"bids/sub-{person}/sub-{person}_sessions.tsv", f"session_id\tage\n{months}")
    write(folder / "bids/sessions.json", '{"age": {"Units": "month"}}')
    yield table(folder, seed, "x", lambda *_: ""), "--bids-dir", folder / "bids"
    for person in {row[0] for row in rows}:
        days = "".join(f"ses-{v}\t{days}\n" for p, v, days, *_ in rows if p == person)
        sessions = folder / f"bids/sub-{person}/sub-{person}_sessions.tsv"
        write(sessions, f"session_id\tdays_from_baseline\n{days}")
    yield table(folder, seed, "x", lambda *_: ""), "--bids-dir", folder / "bids"


@settings(max_examples=2)
@given(st.integers(0, 10**6))
def test_every_clock_gives_the_same_rates(tmp_path_factory, seed):
    expected = [days for _, _, days, *_ in scans(seed)]
    rates = []
    for words in written_with_each_clock(tmp_path_factory.mktemp("clocks"), seed):
        volumes = read(*words)
        assert "age_at_scan" not in volumes
        tables = rates_of_change(volumes)
        years = tables["courses"].sort_values(["participant_id", "years"])["years"]
        assert (365.25 * years).tolist() == pytest.approx(expected, abs=0.1)
        rates.append(tables["slopes"]["rate_pct_per_year"].item())
    assert rates[0] == pytest.approx(-3, abs=0.6)
    assert rates == [pytest.approx(rates[0], abs=0.01)] * len(rates)


@pytest.mark.parametrize("day", ["1925-01-01", "2021-06-15"])
def test_one_day_for_every_visit_is_no_date(tmp_path, day):
    path = table(tmp_path, 0, "date", lambda v, *_: f"{day}T{7 * v % 10:02}:10:00")
    inputs = study(path).inputs
    assert inputs.left_out["level"].tolist() == ["date"] * 3 * PEOPLE
    assert day not in " ".join(inputs.notes)
    dated = inputs.volumes.assign(acq_time=[f"{day}T{x}:10:00" for x in (17, 14, 11)] * PEOPLE)
    for volumes in (inputs.volumes, dated):
        labels = quick(volumes, days_between=365).tables["scan_labels"]
        assert labels.groupby("session_id")["days"].mean().tolist() == [0, 365, 730]


@pytest.mark.parametrize(("slip", "reason"), [("2161-03-01", "future"), ("1900-01-01", "decades")])
@pytest.mark.parametrize("visits", [2, 3])
def test_a_slip_is_named_and_its_date_is_not_used(tmp_path, slip, reason, visits):
    rows = [
        f"{p},{v},{slip if (p, v) == ('P3', 2) else day},{x}"
        for p, v, _, day, _, x in scans(1)
        if v <= visits
    ]
    inputs = study(write(tmp_path / "t.csv", "\n".join(["ID,Visit,date,Lhippo", *rows]))).inputs
    [entry] = inputs.left_out.itertuples()
    assert (entry.participant_id, entry.session_id, reason in entry.reason) == (
        "sub-P3",
        "ses-2",
        True,
    )
    assert (inputs.volumes["acq_time"] == "n/a").sum() == 1
    assert any("sub-P3 ses-2" in note for note in inputs.notes)


def test_a_follow_up_after_decades_and_dates_shifted_ahead_are_used(tmp_path):
    for years in ((1991, 2016, 2017), (2150, 2151, 2152)):
        path = table(tmp_path, 0, "date", lambda v, *_, years=years: f"{years[v - 1]}-05-05")
        assert study(path).inputs.left_out.empty


@pytest.mark.parametrize(
    ("age", "options"),
    [
        (lambda v, days, day, age: f"{age - days / 365.25:.2f}", ()),  # at entry
        (lambda v, days, day, age: int(age - days / 365.25 + v / 6), ()),  # some have a birthday
        (lambda v, days, day, age: f"{age:.2f}", ("--days-between", "365")),
        (lambda v, days, day, age: f"{age:.2f}", ("--columns", "age=none")),
    ],
)
def test_ages_that_are_no_clock(tmp_path, age, options):
    assert "days_from_baseline" not in read(table(tmp_path, 0, "age", age), *options)


def test_one_person_s_days():
    assert days_from_first(["2020-03-01T12:00:00", None, "2020-02-01"]) == [29.5, None, 0]
    assert days_from_first(["1925-01-01T15:00:00", "1925-01-01T08:00:00"]) == [None, None]
    assert days_from_first(["1925-01-01", "1926-01-01"]) == [0, 365]


@pytest.mark.parametrize("texts", [["24-01-15", "24-01-22"], ["15/01/24"], ["01/02/2024"]])
def test_a_date_with_two_readings_is_asked_about(texts):
    with pytest.raises(UserError, match=r"could have .* first"):
        parse_dates(texts, "t.csv")


def test_a_date_with_one_reading_is_read():
    assert parse_dates(["98-01-15"], "t.csv")["98-01-15"] == "1998-01-15"
    assert parse_dates(["15-01-24"], "t.csv", "dmy")["15-01-24"] == "2024-01-15"
    time = "2024-10-02T00:30:00.250+02:00"
    assert parse_instants([time], "t.csv")[time] == "2024-10-01T22:30:00.250Z"


def test_ratings_have_times_that_sort_and_raters_as_written(tmp_path):
    text = "participant_id,rating,rater,rated_at\n1,pass,NA,9/30/2024\n1,fail,NA,10/2/2024\n"
    ratings = read_ratings([write(tmp_path / "r.csv", text)])
    assert ratings[["rater", "rated_at"]].to_numpy().tolist() == [
        ["NA", "2024-09-30"],
        ["NA", "2024-10-02"],
    ]


def test_ratings_obey_the_order_of_dates(tmp_path):
    path = write(tmp_path / "r.csv", "participant_id,rating,rated_at\n1,pass,9/10/2024\n")
    with pytest.raises(UserError, match="the day or the month first"):
        read_ratings([path])
    assert read_ratings([path], "mdy")["rated_at"].tolist() == ["2024-09-10"]


def test_ages_are_described_in_years_and_a_column_of_words_is_refused(tmp_path):
    path = write(
        tmp_path / "t.csv", "ID,Visit,Age (months),Arm,Lhippo\na,1,18,x,3000\na,2,24,x,3100\n"
    )
    assert study(path).inputs.participants["age"].tolist() == ["1.5"]
    with pytest.raises(UserError, match="'Arm' holds no ages"):
        read(path, "--columns", "age=Arm")


@pytest.mark.parametrize(
    "column",
    [("age", 70.5, 72.5), ("days_from_baseline", 0, 730.5), ("MonthsSinceBaseline", 0, 24)],
)
def test_the_group_level_takes_a_sessions_file_s_times_for_anonymised_dates(tmp_path, column):
    bids = shutil.copytree(DATASET, tmp_path / "bids")
    for path in bids.glob("sub-*/ses-*/*_scans.tsv"):
        path.write_text(re.sub(r"\d{4}-\d\d-\d\d", "1925-01-01", path.read_text()))
    for home in bids.glob("sub-*"):
        write(
            home / f"{home.name}_sessions.tsv",
            "session_id\t{}\nses-1\t{}\nses-2\t{}\n".format(*column),
        )
    out = shutil.copytree(FORMATS / "2" / "out", tmp_path / "out")
    inputs = with_times(read_derivatives(out, bids))
    days = inputs.volumes.groupby("session_id")["days_from_baseline"].unique()
    assert days.map(list).tolist() == [[0], [730.5]]
    assert set(inputs.volumes["acq_time"]) == {"n/a"}


@pytest.mark.parametrize(
    ("day", "people", "unused"),
    [("2021-06-15", 12, 24), ("2021-01-01", 10, 20), ("2021-06-15", 4, 0)],
)
def test_one_day_for_many_people_is_no_date_though_others_have_real_ones(
    tmp_path, day, people, unused
):
    rows = [
        f"{n},{v},{day if n < people else f'202{v}-03-{n + 1:02}'},{4000 + n + v}"
        for n in range(22)
        for v in (1, 2)
    ]
    path = write(tmp_path / "t.csv", "\n".join(["ID,Visit,date,Lhippo", *rows]))
    assert len(study(path).inputs.left_out) == unused
