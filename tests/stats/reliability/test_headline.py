"""Which scans count as rescans, and the figures that they give."""

import argparse

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from bids_scanrescan.cli.options.analysis_flags import add_arguments, from_args
from bids_scanrescan.stats import AnalysisOptions
from bids_scanrescan.study.errors import UserError
from tests.stats.studies import one, quick, study, where, wide

LEFT = {"hemisphere": "L"}
FIGURES = ["icc_a1", "icc_c1", "wsd", "wcv_pct"]


def spans(volumes, **options):
    summary = where(quick(volumes, **options).tables["summary"], **LEFT)
    return list(zip(summary["span"], summary["group"], summary["headline"], strict=True))


@pytest.mark.parametrize("visits", [2, 20])
def test_complete_data_give_the_all_scan_figures(visits):
    tables = quick(study(visits=visits, days=range(visits))).tables
    found = one(tables["summary"], headline=True, **LEFT)
    wanted = one(tables["reliability"], failed="excluded", comparison="all", **LEFT)
    assert [found[x] for x in FIGURES] == pytest.approx([wanted[x] for x in FIGURES], rel=1e-9)
    # The papers' intervals are those of Gaussian errors, and the headline's are never narrower.
    assert all(found[f"{x}_low"] <= wanted[f"{x}_low"] + 1e-9 for x in FIGURES)
    assert all(found[f"{x}_high"] >= wanted[f"{x}_high"] - 1e-9 for x in FIGURES)
    assert found["sdc_mm3"] == pytest.approx(1.96 * 2**0.5 * found["wsd"])
    assert found["sdc_pct_high"] == pytest.approx(
        found["sdc_pct"] * np.sqrt(found["df"] / stats.chi2.ppf(0.025, found["df"]))
    )
    assert (found["n"], found["days_median"], found["span"]) == (12, visits - 1, "short")


def test_unbalanced_icc_is_hendersons():
    volumes = where(study(15, 4, days=range(4), change=1), **LEFT).sample(frac=0.7, random_state=1)
    kept = volumes[volumes.duplicated("participant_id", keep=False)]
    full, by_person, by_scan = (
        smf.ols(f"volume_mm3 ~ {terms}", kept).fit()
        for terms in ("participant_id + session_id", "participant_id", "session_id")
    )

    def component(reduced):
        extra = reduced.ssr - full.ssr - (reduced.df_resid - full.df_resid) * full.scale
        return extra / reduced.df_resid

    person, scan = component(by_scan), component(by_person)
    found = one(quick(volumes).tables["summary"], span="short", **LEFT)
    assert found["icc_a1"] == pytest.approx(person / (person + scan + full.scale), rel=1e-9)
    assert found["n"] == kept["participant_id"].nunique()
    variances = kept.groupby("participant_id")["volume_mm3"].var()
    assert found["wsd"] == pytest.approx(np.sqrt(variances.mean()))


def test_error_between_visits_is_not_diluted_by_runs():
    volumes = study(runs=2, days=[0, 7], day_sd=3)
    x = wide(volumes, **LEFT).to_numpy()
    across = np.mean([(x[:, a] - x[:, b]) ** 2 / 2 for a in (0, 1) for b in (2, 3)])
    inside = np.mean([(x[:, a] - x[:, a + 1]) ** 2 / 2 for a in (0, 2)])
    tables = quick(volumes).tables
    short = one(tables["summary"], span="short", **LEFT)
    assert short["wsd"] == pytest.approx(np.sqrt(across))
    assert one(tables["summary"], span="same_visit", **LEFT)["wsd"] == pytest.approx(inside**0.5)
    whole = one(tables["reliability"], failed="excluded", comparison="all", **LEFT)
    assert short["icc_a1"] == pytest.approx(whole["icc_a1"])
    differences = (x[:, 2] - x[:, 0]) - (x[:, 3] - x[:, 1])
    assert short["loa_mm3"] == pytest.approx(1.96 * np.sqrt(np.mean(differences**2)))


def test_a_pair_method_is_compared_only_through_its_own_template():
    volumes = study(runs=2, days=[0, 7], noise={"x-pair": 0.5})
    volumes.loc[volumes["run"] == "2", "volume_mm3"] *= 1.1
    x = wide(volumes, **LEFT).to_numpy()
    found = one(quick(volumes).tables["summary"], span="short", **LEFT)
    assert found["wsd"] == pytest.approx(np.sqrt(np.mean((x[:, :2] - x[:, 2:]) ** 2) / 2))


@pytest.mark.parametrize(
    ("design", "options", "expected"),
    [
        ({"days": [0, 180]}, {}, [("short", "all", True)]),
        ({"days": [0, 181]}, {}, [("long", "all", True)]),
        ({"days": [0, 181]}, {"retest_days": 200}, [("short", "all", True)]),
        ({"days": [0, 400], "runs": 2}, {}, [("same_visit", "all", True), ("long", "all", False)]),
        ({"days": [0, 7], "runs": 2}, {}, [("short", "all", True), ("same_visit", "all", False)]),
        ({"days": [0, 7, 30], "visits": 3}, {}, [("short", "all", True), ("trend", "all", False)]),
        ({"days": [0, 7, 31], "visits": 3}, {}, [("trend", "all", True), ("short", "all", False)]),
        (
            {"days": [0, 400, 800], "visits": 3, "runs": 2},
            {},
            [("trend", "all", True), ("same_visit", "all", False), ("long", "all", False)],
        ),
        (
            {"days": [0, 0, 400], "visits": 3},
            {},
            [("same_visit", "all", True), ("long", "all", False)],
        ),
        ({"groups": "pq"}, {}, [("unknown", "p", True), ("unknown", "q", True)]),
        ({"groups": "pq"}, {"days_between": 7}, [("short", "all", True)]),
        (
            {"groups": "pq"},
            {"days_between_by_group": {"p": 900}},
            [("unknown", "q", True), ("long", "all", False)],
        ),
    ],
)
def test_spans(design, options, expected):
    assert spans(study(**design), **options) == expected


def test_options_from_the_command_line():
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    words = "--days-between 7 patient=365 --session-order b,a --change-visits 1 3"
    assert from_args(parser.parse_args(words.split())) == AnalysisOptions(
        days_between=7,
        days_between_by_group={"patient": 365},
        session_order=("b", "a"),
        change_visits=(1, 3),
    )


def test_years_of_change_stay_out_of_the_error():
    volumes = study(visits=4, days=[0, 7, 1000, 1010])
    before = one(quick(volumes).tables["summary"], span="short", **LEFT)
    volumes.loc[volumes["session_id"] > "ses-2", "volume_mm3"] *= 0.8
    summary = quick(volumes).tables["summary"]
    assert one(summary, span="short", **LEFT)["wcv_pct"] == pytest.approx(before["wcv_pct"])
    long = one(summary, span="long", **LEFT)
    assert long["wcv_pct"] > 10
    assert np.isnan([long["sdc_pct"], long["sdc_mm3_high"], long["sdc_group_pct"]]).all()


def test_runs_years_apart_are_not_one_visit():
    volumes = study(days=[0, 900])
    volumes = volumes.assign(run=volumes["session_id"].str[-1], session_id="n/a")
    assert spans(volumes) == [("long", "all", True)]


def test_one_date_for_everything_is_a_placeholder():
    assert spans(study(days=[0, 0])) == [("unknown", "n/a", True)]


def test_failed_is_analysed_both_ways_and_invalid_never():
    volumes = where(study(days=[0, 7]), **LEFT).reset_index(drop=True)
    volumes.loc[0, ["volume_mm3", "qc"]] = 1000.0, "fail"
    volumes.loc[2, ["volume_mm3", "qc"]] = -5.0, "invalid"
    tables = quick(volumes).tables
    clean = one(quick(volumes[4:]).tables["summary"], **LEFT)
    without, kept = (one(tables[name], **LEFT) for name in ("summary", "summary_with_failures"))
    assert (without["n"], without["n_failed"], kept["n"]) == (10, 1, 11)
    assert without["wcv_pct"] == pytest.approx(clean["wcv_pct"])
    assert one(tables["discrepancies"], **LEFT)["participant_id"] == "sub-01"
    assert one(tables["influence"], failed="included", comparison="all")["icc_a1_without"] == (
        pytest.approx(clean["icc_a1"])
    )


def test_scanners_are_never_pooled():
    volumes = study(20, days=[0, 7])
    moved = volumes["participant_id"] > "sub-10"
    volumes["scanner"] = np.where(moved & (volumes["session_id"] == "ses-2"), "trio", "prisma")
    volumes.loc[volumes["scanner"] == "trio", "volume_mm3"] *= 1.05
    tables = quick(volumes).tables
    stayed = one(quick(volumes[~moved]).tables["summary"], **LEFT)
    assert one(tables["summary"], **LEFT)["wcv_pct"] == pytest.approx(stayed["wcv_pct"])
    x = wide(volumes[moved], **LEFT).to_numpy()
    across = one(tables["summary_by_scanner"], scanners="different", **LEFT)
    assert across["wsd"] == pytest.approx(np.sqrt(x.var(axis=1, ddof=1).mean()))
    shift = one(tables["scanner_effects"], scanner="trio", reference_scanner="prisma", **LEFT)
    limits = stats.ttest_rel(*100 * np.log(x.T[::-1])).confidence_interval()
    assert (shift["shift_pct_low"], shift["shift_pct_high"]) == pytest.approx(limits, rel=0.02)
    assert set(tables["reliability"]["scanners"]) == {"mixed"}
    travelling = one(quick(volumes[moved]).tables["summary"], **LEFT)
    assert travelling["called"] == "measurement error, between different scanners"


def test_a_shift_between_scans_lowers_agreement_but_not_consistency():
    volumes = study(noise={"a": 0.0})
    volumes.loc[volumes["session_id"] == "ses-2", "volume_mm3"] += 500
    found = one(quick(volumes).tables["reliability"], failed="excluded", comparison="all", **LEFT)
    between = wide(volumes, **LEFT).iloc[:, 0].var()
    assert found["icc_c1"] == 1
    assert found["icc_a1"] == pytest.approx(between / (between + 500**2 / 2))
    assert found["icc_a1_low"] < found["icc_a1"] < found["icc_a1_high"] < 1


@pytest.mark.parametrize(
    ("volumes", "reason", "has_cv"),
    [
        (study(1, runs=2), "icc_too_few_people", True),
        (study(2), "icc_too_few_people", True),
        (study(5, 1), "no_rescans", False),
        (study(5).assign(volume_mm3=3333.3), "icc_constant", True),
        (study(5).assign(qc="invalid"), "no_rescans", False),
        (study(5).assign(qc="fail"), "no_rescans", False),
    ],
)
def test_a_figure_that_the_sample_cannot_support_has_a_reason(volumes, reason, has_cv):
    tables = quick(volumes).tables
    found = one(tables["summary"], headline=True, **LEFT)
    assert np.isnan([found["icc_a1"], found["icc_a1_low"], found["icc_a1_high"]]).all()
    assert reason in found["reason"]
    assert np.isfinite(found["wcv_pct"]) == has_cv
    assert "Differences between ICCs" in set(tables["not_run"]["analysis"])


def test_qtim(shared_data):
    folder = shared_data / "tables" / "qtim"
    names = {"Lhippo": "L", "Rhippo": "R", "Laccumb": "L", "Raccumb": "R"}
    volumes = pd.concat(
        pd.read_csv(folder / f"fs5.3_{session}.tsv", sep="\t")
        .melt("participant_id", list(names), "structure", "volume_mm3")
        .assign(session_id=session)
        for session in ("ses-01", "ses-02")
    )
    volumes["hemisphere"] = volumes["structure"].map(names)
    people = pd.read_csv(folder / "participants.tsv", sep="\t")
    tables = quick(volumes, participants=people).tables
    found = where(tables["summary"], group="1").set_index("structure")["icc_a1"]
    assert list(found[list(names)]) == pytest.approx([0.777, 0.830, 0.428, 0.746], abs=5e-4)
    assert {"age", "sex"} <= set(tables["demographics"]["variable"])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"days_between_by_group": {"z": 1}}, "no group z"),
        ({"control_group": "z"}, "no group z"),
        ({"session_order": ("2",)}, "leaves out ses-1"),
        ({"change_visits": (1, 3)}, "visits 1 and 3"),
        ({"retest_days": float("nan")}, "--retest-days"),
    ],
)
def test_options_that_do_not_fit_the_study(options, named):
    with pytest.raises(UserError, match=named):
        quick(study(groups="pq"), **options)
