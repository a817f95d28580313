"""On random designs, every place that gives an error, a size or a shift gives the same one."""

import html
import io
import re
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest

from bids_scanrescan.cli.toolbox import main
from bids_scanrescan.io.tsv import as_tsv, read_table
from bids_scanrescan.reports.wording import estimate, number
from bids_scanrescan.stats import Trial, assess, correct_for_scanners, plan_trial
from tests.stats.studies import one, quick, study, where

MEASURE = ["method", "structure", "hemisphere"]
SIZES = [f"{name}{end}" for name in ("n_per_arm", "n_enrol") for end in ("", "_low", "_high")]


def random_study(seed):
    """Visits, runs, methods, scanners, groups, gaps between visits, and absent or failed scans."""
    rng = np.random.default_rng(seed)
    visits, gap = rng.integers(2, 5), [7, 365, 60, 240][seed % 4]
    volumes = study(
        people=rng.integers(16, 40),
        visits=visits,
        runs=rng.integers(1, 3),
        noise={name: rng.uniform(0.4, 2) for name in "abc"[: rng.integers(1, 4)]},
        days=gap * np.arange(visits),
        groups=[None, ["AD", "control"]][rng.integers(2)],
        day_sd=rng.uniform(0, 1),
        change=-3 * gap / 365,
        change_sd=1.5 * gap / 365,
        seed=seed,
    )
    if seed % 3 == 0:
        moves = volumes["participant_id"].str[-1].isin(list("02468"))
        new = moves & (volumes["session_id"] == f"ses-{visits}")
        volumes["scanner"] = np.where(new, "new", "old")
        volumes.loc[new, "volume_mm3"] *= 1.03
    volumes.loc[rng.random(len(volumes)) < 0.02, "qc"] = "fail"
    return volumes[rng.random(len(volumes)) > 0.03]


@pytest.fixture(scope="module", params=range(12))
def analysed(request):
    volumes = random_study(request.param)
    return volumes, quick(volumes).tables


def headline(tables):
    summary = pd.concat([tables["summary"], tables["summary_both_sides"]])
    return summary[summary["headline"]].set_index(MEASURE)


def same_sizes(stored, planned):
    keys = [*MEASURE, "group", "scans_per_visit"]
    stored, planned = (
        x.set_index(keys)[[*SIZES, "effect_pct", "sd_pct"]].astype(float).sort_index()
        for x in (stored, planned)
    )
    pd.testing.assert_frame_equal(stored, planned.loc[stored.index], rtol=1e-12)


def test_one_error(analysed):
    volumes, tables = analysed
    errors = headline(tables).query("span != 'long'")["wcv_pct"]
    if errors.empty:
        assert "trial_scenarios" not in tables
        return
    for row in tables["trial_scenarios"].to_dict("records"):
        assert row["error_sd_pct"] == pytest.approx(errors[tuple(map(row.get, MEASURE))], rel=1e-12)
    people = assess(tables, volumes).table.query("scanner_a == scanner_b").set_index(MEASURE)
    assert people["wcv_pct"].tolist() == errors[people.index].tolist()


def test_one_size(analysed):
    _, tables = analysed
    assert {"trial_size", "trial_scenarios"} & set(tables)
    for target, rows in tables["trial_size"].groupby("target") if "trial_size" in tables else ():
        trial = Trial(slowing_pct=25, excess_over={"excess": "control"}.get(target))
        same_sizes(rows, plan_trial(tables, trial).table)
    if "trial_scenarios" in tables:
        trial = Trial(change_pct=1, true_change_sd_pct=2, months=(0, 12))
        rows = where(tables["trial_scenarios"], true_change_sd_pct=2)
        same_sizes(rows, plan_trial(tables, trial).table)
    for row in where(tables["trial_lengths"], length_months=18).to_dict("records"):
        asked = {"change_pct": 1, "true_change_sd_pct": row["true_change_sd_pct"]}
        asked = asked if np.isnan(row["slowing_pct"]) else {"slowing_pct": 25}
        plan = plan_trial(tables, Trial(months=(0, 6, 12, 18), **asked)).table
        again = one(plan, **{name: row[name] for name in (*MEASURE, "group", "scans_per_visit")})
        assert [again[name] for name in SIZES] == [row[name] for name in SIZES]


def test_one_shift(analysed):
    volumes, tables = analysed
    assert "scanner_bias" not in tables
    if "scanner" not in volumes:
        assert "scanner_effects" not in tables
        return
    shifts = where(tables["scanner_effects"], scanner="new", reference_scanner="old")
    assert shifts["shift_pct"].median() == pytest.approx(3, abs=1.5)
    new = where(tables["scanner_corrected"], scanner="new").merge(shifts[[*MEASURE, "shift_pct"]])
    new = new.dropna(subset="corrected_mm3")
    assert len(new)
    taken_out = 100 * np.log(new["volume_mm3"] / new["corrected_mm3"])
    np.testing.assert_allclose(taken_out, new["shift_pct"])
    alone = correct_for_scanners(volumes)["scanner_effects"]
    pd.testing.assert_frame_equal(
        *(x.drop(columns="reason") for x in (alone, tables["scanner_effects"]))
    )


def test_no_verdict_contradicts_the_errors_beside_it(analysed):
    _, tables = analysed
    if "verdicts" not in tables:
        assert tables["summary"]["method"].nunique() == 1 or "trial_scenarios" not in tables
        return
    errors = (headline(tables)["wcv_pct"] ** 2).drop("both", level="hemisphere")
    errors = errors.groupby("method").mean()
    for row in tables["verdicts"].query("more_repeatable != 'n/a'").to_dict("records"):
        (other,) = {row["method_a"], row["method_b"]} - {row["more_repeatable"]}
        assert errors[row["more_repeatable"]] < errors[other]
    for row in tables["recommendations"].query("ground == 'smallest_trial'").to_dict("records"):
        sizes = tables["trial_size"].query("headline").set_index("method")["n_enrol"]
        assert sizes[row["recommended"]] == sizes.min()


def printed(*words):
    with redirect_stdout(io.StringIO()) as text:
        assert main(list(map(str, words))) == 0
    return text.getvalue()


def plain(text):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", text)).split())


@pytest.mark.parametrize("seed", [1, 3])
def test_the_page_the_terminal_the_tables_and_python_agree(seed, tmp_path):
    volumes, out = random_study(seed), tmp_path / "out"
    (tmp_path / "volumes.tsv").write_text(as_tsv(volumes))
    terminal = plain(printed("stats", tmp_path / "volumes.tsv", "-o", out, "--resamples", 200))
    page = plain((out / "group.html").read_text(encoding="utf-8"))
    stored = where(read_table(out / "group" / "trial_size.tsv"), target="change")
    planned = read_table(io.StringIO(printed("plan", out, "--slowing", 25, "--tsv")))
    python = plan_trial(quick(volumes).tables, Trial(slowing_pct=25))
    same_sizes(stored, planned)
    same_sizes(stored, python.table)
    text = plain(printed("plan", out, "--slowing", 25))
    grant = text.rpartition("The outcome is")[2]
    assert grant in page
    assert any(grant in paragraph for paragraph in python.paragraphs)
    row = stored[stored["headline"]].sort_values("n_enrol").iloc[0].to_dict()
    assert estimate(row, "n_enrol", 0) in text
    assert f"Enrolling {number(row['n_enrol'], 0)} people" in grant
    assert f"{number(row['n_enrol'], 0)} people" in terminal
