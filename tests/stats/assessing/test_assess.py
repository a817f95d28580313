import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.stats import AnalysisOptions, assess
from bids_scanrescan.study.errors import UserError
from tests.stats.studies import one, quick, study, wide

LEFT = (("hippocampus", "L"),)
RESCANS = study(20, measures=LEFT, days=[0, 7])


@pytest.fixture(scope="module")
def reference():
    return quick(RESCANS).tables


def patient(*volumes, **columns):
    table = study(1, len(volumes), measures=LEFT, days=365 * np.arange(len(volumes)))
    return table.assign(volume_mm3=volumes, **columns)


def test_the_interval_is_qibas_with_the_references_degrees_of_freedom(reference):
    pairs = wide(RESCANS)
    w = np.sqrt((pairs.var(axis=1) / pairs.mean(axis=1) ** 2).mean())
    for later, exceeds in ((3220, True), (3480, False)):
        half = stats.t.ppf(0.975, 20) * np.sqrt((w * 3500) ** 2 + (w * later) ** 2)
        expected = 100 * (later - 3500 + np.array([0, -half, half])) / 3500
        row = assess(reference, patient(3500, later)).table.iloc[0]
        assert list(row.filter(like="change_pct")) == pytest.approx(expected)
        assert row["exceeds_error"] == exceeds


def test_one_in_twenty_unchanged_people_exceeds_the_error():
    reference = quick(study(400, measures=LEFT, days=[0, 7])).tables
    table = assess(reference, study(3000, measures=LEFT, days=[0, 365], seed=1)).table
    assert 0.03 < table["exceeds_error"].mean() < 0.07


def test_the_change_is_from_the_first_usable_visit_to_the_last(reference):
    visits = patient(3000, 3500, 3400, 3150, qc=["fail", "pass", "pass", "pass"])
    alone = patient(3500, participant_id="sub-02")
    found = assess(reference, pd.concat([visits, alone]))
    row = one(found.table, participant_id="sub-01")
    assert (row["session_id_a"], row["session_id_b"], row["days"]) == ("ses-2", "ses-4", 730)
    assert row["change_pct"] == pytest.approx(-10)
    assert "Not assessed, without two usable visits (1): sub-02." in found.notes
    chosen = assess(reference, visits, AnalysisOptions(change_visits=(2, 3))).table
    assert chosen["second_mm3"].tolist() == [3400]


def test_the_rate_is_from_all_visits(reference):
    volumes = np.array([3500, 3470, 3380, 3360, 3290])
    row = assess(reference, patient(*volumes)).table.iloc[0]
    years = 365 * np.arange(5) / 365.25
    slope = stats.linregress(years, 100 * np.log(volumes)).slope
    half = stats.t.ppf(0.975, 20) * row["wcv_pct"] / np.sqrt(5 * years.var())
    assert list(row.filter(like="rate_pct")) == pytest.approx(slope + np.array([0, -half, half]))
    assert row["n_visits"] == 5
    midway = assess(reference, patient(*volumes, scanner=list("AABAA"))).table.iloc[0]
    assert midway["exceeds_error"]
    assert np.isnan(midway["rate_pct_per_year_low"])


def test_dates_that_contradict_the_labels_give_no_change(reference):
    backwards = patient(4012, 3800, session_id=["bl", "fu"], acq_time=["2023-01-10", "2022-01-12"])
    found = assess(reference, backwards)
    assert found.table[["change_pct", "exceeds_error", "rate_pct_per_year"]].isna().all(axis=None)
    assert any("fu is dated before" in note for note in found.notes)
    stated = assess(reference, backwards, AnalysisOptions(session_order=("fu", "bl")))
    assert stated.table["change_pct"].item() == pytest.approx(100 * (4012 / 3800 - 1))


def test_a_change_of_protocol_gives_no_verdict(reference):
    row = assess(reference, patient(3500, 3220, protocol=["MPRAGE", "BRAVO"])).table.iloc[0]
    assert pd.isna(row["exceeds_error"])
    assert row["reason"] == "other_scanner"


def test_rescans_of_one_day_promise_no_rate_of_false_alarms(reference):
    times = "2020-01-" + RESCANS["participant_id"].str[-2:]
    times += np.where(RESCANS["session_id"] == "ses-1", "T09:00", "T09:10")
    same_day = quick(RESCANS.assign(acq_time=times)).tables
    usual, notes = (" ".join(assess(x, patient(3500, 3220)).notes) for x in (reference, same_day))
    assert "in 20" in usual
    assert "in 20" not in notes
    assert "day-to-day" in notes


def test_a_method_or_version_that_the_reference_lacks_is_refused():
    reference = quick(RESCANS.assign(tool_version="6.0")).tables
    for columns in ({"method": "b"}, {"tool_version": "7.4"}):
        with pytest.raises(UserError, match=r"the reference has only a@6\.0"):
            assess(reference, patient(3500, 3220, **columns))
    both = assess(reference, pd.concat([patient(3500, 3220), patient(3400, 3120, method="b")]))
    assert (both.table["method"].tolist(), both.refused) == (["a"], ("b",))
    with pytest.raises(UserError, match="nobody has two"):
        assess(reference, patient(3500, 3220, tool_version=["6.0", "7.4"]))


@pytest.mark.parametrize("volumes", [study(measures=LEFT, days=[0, 365]), patient(3500, 3220)])
def test_a_reference_must_have_measured_error(volumes):
    with pytest.raises(UserError, match="it measured no error"):
        assess(quick(volumes).tables, patient(3500, 3220))


def test_across_scanners_only_their_own_error_gives_a_verdict():
    heads = study(20, 3, measures=LEFT, days=[0, 7, 14])
    moved = heads["session_id"] == "ses-3"
    heads["scanner"] = np.where(moved, "B", "A")
    heads.loc[moved, "volume_mm3"] *= 1.05
    reference = quick(heads).tables
    same, bridged, unknown = (
        assess(reference, patient(3500, 3675, scanner=list(pair))) for pair in ("AA", "AB", "AC")
    )
    assert same.table["exceeds_error"].item()
    assert not bridged.table["exceeds_error"].item()
    assert unknown.table[["exceeds_error", "change_pct_low"]].isna().all(axis=None)
    assert "The scanner or protocol differs between the visits of sub-01." in unknown.notes


@pytest.mark.parametrize("visits", [2, 3])
def test_the_controls_range_holds_95_percent_of_other_controls(visits):
    ageing = {"measures": LEFT, "change": -1, "change_sd": 1, "groups": ["control"]}
    years = study(300, visits, runs=4 - visits, days=365 * np.arange(visits), **ageing)
    others = study(2000, 4, days=365 * np.arange(4), seed=1, **ageing)
    table = assess(quick(years).tables, others).table
    assert table["control_change_pct"].iloc[0] == pytest.approx(-3, abs=0.6)
    assert table["control_rate_pct_per_year"].iloc[0] == pytest.approx(-1, abs=0.2)
    assert 0.02 < table["outside_controls"].mean() < 0.09


def test_the_references_adjustment_for_head_size_applies():
    def with_heads(table):
        return pd.concat(
            [table, table.assign(structure="etiv", hemisphere="n/a", volume_mm3=1.5e6)]
        )

    reference = quick(with_heads(RESCANS), adjust_head_size="ratio").tables
    scaled = with_heads(patient(3500, 3500))
    scaled.loc[scaled["session_id"] == "ses-2", "volume_mm3"] *= 1.1
    row = one(assess(reference, scaled).table, structure="hippocampus")
    assert row["change_pct"] == pytest.approx(0, abs=1e-9)


def test_the_command_reads_its_input_in_the_references_kind(tmp_path, capsys):
    rescans = wide(RESCANS).set_axis(["lh_cuneus_thickness_tp1", "lh_cuneus_thickness_tp2"], axis=1)
    (rescans / 2000).to_csv(tmp_path / "rescans.csv")
    (tmp_path / "p.csv").write_text("ID,Visit,L_cuneus_thickavg,Lhippo\n=P,1,2,3500\n=P,2,1.8,3490")
    out = str(tmp_path / "out")
    given = [str(tmp_path / "rescans.csv"), "-o", out, "--measure", "thickness"]
    assert main(["stats", *given, "--days-between", "7", "--resamples", "200"]) == 0
    capsys.readouterr()
    command = ["assess", out, str(tmp_path / "p.csv")]
    assert main([*command, "--tsv"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), sep="\t")
    assert " ".join(table.columns[:8]) == (
        "participant_id method structure hemisphere change_pct change_pct_low change_pct_high "
        "exceeds_error"
    )
    row = one(table, structure="cuneus", method="rescans", exceeds_error=True)
    assert (row["change_pct"], row["second_mm"]) == pytest.approx((-10, 1.8))
    assert main(command) == 0
    printed = capsys.readouterr().out
    assert "−10.0 (" in printed
    assert printed.count("research") == 1
    for wrong in (["--measure", "volume"], ["--methods", "first"]):
        assert main([*command, *wrong]) == 2


def test_a_visit_far_from_the_person_s_line_is_said_beside_their_rate(reference):
    steady, wrong = (assess(reference, patient(4000, x, 3800, 3700)).table for x in (3900, 4900))
    assert [steady["reason"].item(), wrong["reason"].item()] == ["n/a", "discordant_scan"]


def test_a_sum_is_assessed():
    parts, sums = [("caudate", "L"), ("putamen", "L")], {"both": ("caudate", "putamen")}
    reference = quick(study(8, measures=parts, days=[0, 7]), sums=sums).tables
    person = study(1, measures=parts).assign(volume_mm3=[3000, 5000, 2900, 4700])
    row = one(assess(reference, person, AnalysisOptions(sums=sums)).table, structure="both")
    assert row["change_pct"] == pytest.approx(-5)
