"""Impossible volumes fail, copies are not rescans, and discordant volumes are named."""

import numpy as np
import pandas as pd
import pytest

from bids_scanrescan.study.errors import UserError
from tests.stats.studies import one, quick, study, where

LEFT = {"hemisphere": "L"}
ODD = {"participant_id": "sub-03", "session_id": "ses-2"}


def scaled(volumes, factor, **values):
    volumes = volumes.copy()
    volumes.loc[where(volumes, **values).index, "volume_mm3"] *= factor
    return volumes


@pytest.mark.parametrize("factor", [10, 0.1, 0.001])
def test_a_volume_that_no_brain_has_fails(factor):
    clean = study(days=[0, 7])
    result = quick(scaled(clean, factor, **ODD, **LEFT).sample(frac=1, random_state=0))
    row = one(result.tables["volumes"], qc="fail")
    assert (row["participant_id"], row["session_id"]) == tuple(ODD.values())
    assert row["qc_reason"].startswith("impossible volume")
    assert any("sub-03 ses-2 run-1 left hippocampus" in note for note in result.notes)
    wanted = one(quick(clean.query("participant_id != 'sub-03'")).tables["summary"], **LEFT)
    assert one(result.tables["summary"], **LEFT)["icc_a1"] == pytest.approx(wanted["icc_a1"])
    assert one(result.tables["summary_with_failures"], **LEFT)["n"] == 12


def test_no_structure_is_larger_than_any_skull():
    brains = scaled(study(measures=[("whole_brain", "n/a")]), 300, qc="pass")
    row = one(quick(scaled(brains, 10, **ODD)).tables["volumes"], qc="fail")
    assert (row["participant_id"], row["session_id"]) == tuple(ODD.values())


@pytest.mark.parametrize(
    "volumes",
    [
        scaled(study(), 0.006, qc="pass"),  # mice
        scaled(study(), 0.16, qc="pass"),  # preterm infants, on both sides of the limit
        scaled(study(measures=[("hippocampus", "n/a")]), 2.7, qc="pass"),  # both sides together
        scaled(study(measures=[("lesions", "n/a")]), 50, participant_id="sub-01"),
        scaled(study(), 10, **ODD).assign(qc_reason="passed by visual rating"),
    ],
)
def test_volumes_that_may_be_real_do_not(volumes):
    assert "volumes" not in quick(volumes).tables


def with_copies(volumes, people):
    table = volumes.set_index(["session_id", "participant_id"]).sort_index()
    table.loc[("ses-2", people), "volume_mm3"] = table.loc[("ses-1", people), "volume_mm3"].values
    return table.reset_index()


@pytest.mark.parametrize(("copies", "sides"), [(1, "LR"), (10, "LR"), (10, "L")])
def test_copied_rows_are_not_rescans(copies, sides):
    clean = study(20, days=[0, 7], measures=[("hippocampus", side) for side in sides]).round(1)
    people = sorted(set(clean["participant_id"]))[:copies]
    result = quick(with_copies(clean, people))
    invalid = where(result.tables["volumes"], qc="invalid")
    assert (set(invalid["participant_id"]), set(invalid["session_id"])) == (set(people), {"ses-2"})
    assert any("copies" in note and "sub-01 ses-2" in note for note in result.notes)
    wanted = quick(clean[~clean["participant_id"].isin(people)]).tables["summary"]
    assert list(result.tables["summary"]["wcv_pct"]) == pytest.approx(list(wanted["wcv_pct"]))


@pytest.mark.parametrize(("people", "step"), [(2000, 1), (200, 8), (30, 100)])
def test_rounded_volumes_that_agree_by_chance_stay(people, step):
    volumes = where(study(people, days=[0, 7]), **LEFT)
    volumes = volumes.assign(volume_mm3=(volumes["volume_mm3"] / step).round() * step)
    head = volumes.assign(structure="etiv", hemisphere="n/a")
    head["volume_mm3"] = 1e6 + 1e3 * head.groupby("participant_id").ngroup()
    assert volumes.duplicated(["participant_id", "volume_mm3"]).any()
    assert "volumes" not in quick(pd.concat([volumes, head])).tables


DESIGNS = [
    {"days": [0, 7]},
    {"days": [0, 100], "change": -3, "people": 6},
    {"days": [0, 7, 14, 21], "visits": 4},
    {"days": [0, 365, 730], "visits": 3, "change": -4},
    {"days": [0, 365, 730, 1100], "visits": 4, "change": -4},
]


@pytest.mark.parametrize("design", DESIGNS)
def test_a_volume_that_no_rescan_could_give_fails(design):
    clean = study(**design)
    odd = ODD | LEFT | {"session_id": clean["session_id"].max()}
    tables = quick(scaled(clean, 0.35, **odd)).tables
    failed = one(tables["volumes"], qc="fail")
    assert {name: failed[name] for name in odd} == odd


@pytest.mark.parametrize("design", DESIGNS)
def test_a_discordant_volume_stays_in_and_is_named(design):
    clean = study(**design, noise={"a": 0.3})
    odd = ODD | LEFT | {"session_id": clean["session_id"].max()}
    tables = quick(scaled(clean, 0.82, **odd)).tables
    named = one(tables["discordant"])
    assert {name: named[name] for name in odd} == odd
    assert named["difference_pct"] == pytest.approx(-18, abs=3)
    wanted = one(
        quick(clean.drop(where(clean, **odd).index)).tables["summary"], headline=True, **LEFT
    )
    found = one(tables["summary"], headline=True, **LEFT)
    assert found["wcv_pct"] > 3 * wanted["wcv_pct"]
    assert found["tells_people_apart"]
    assert "discordant_scan" in found["reason"]
    without = one(tables["summary_without_discordant"], **LEFT)
    assert without["wcv_pct"] == pytest.approx(wanted["wcv_pct"])
    assert found["wcv_pct_high"] < 5 * found["wcv_pct"]


def test_no_limit_is_absurd_beside_a_broken_scan():
    volumes = study(10, runs=2, days=[0, 7], noise={"a": 0.3, "b": 0.3})
    for name, table in quick(scaled(volumes, 0.3, **ODD, run="1", method="a")).tables.items():
        for column in table.filter(regex="^(wcv_pct|sdc_pct|loa|ratio|n_per_arm).*_high$"):
            value = table[column.removesuffix("_high").removesuffix("_ci")]
            assert not (table[column] > 100 * value).any(), (name, column)


def test_ordinary_errors_are_not_discordant():
    for seed in range(3):
        assert "discordant" not in quick(study(60, days=[0, 7], noise={"a": 3}, seed=seed)).tables


def test_too_many_methods_are_refused_and_many_show_progress(caplog):
    with pytest.raises(UserError, match=r"100 methods .* the limit is 32"):
        quick(study(3, noise=dict.fromkeys(map(str, np.arange(100)), 1)))
    with caplog.at_level("INFO", "bids_scanrescan"):
        quick(study(3, noise=dict.fromkeys("abcdefghi", 1)))
    assert "Analysing 9 methods" in caplog.text
