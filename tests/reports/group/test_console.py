"""The answers in words. The page lays out the same lines."""

import re

import numpy as np
import pytest

from bids_scanrescan.reports.group.console import summary_lines
from bids_scanrescan.study.errors import UserError
from tests.reports.group.studies import papers_page
from tests.stats.studies import oracle, oracle_analysis, quick, study, where


def said(volumes, notes=(), **given):
    analysis = quick(volumes, **given)
    lines = summary_lines({"volumes": volumes} | analysis.tables, (*notes, *analysis.notes))
    assert len(lines) < 23
    return " ".join(" ".join(lines).split())


def test_the_method_that_finds_more_is_recommended_from_shipped_shares():
    volumes = study(6, noise={"builtin-cross": 0.3, "builtin-long": 0.45}, days=[0, 7])
    text = said(volumes.assign(tool_version="1"))
    assert "Use the built-in longitudinal method (builtin-long)." in text
    assert "Hippocampus, as measured by the built-in longitudinal method:" in text
    text = said(volumes)
    assert "Use " not in text
    assert text.count("cannot show which method best detects real change") == 1


@pytest.mark.parametrize(
    ("noise", "shown"),
    [
        (0.2, "good enough to detect one person's yearly loss, even in normal ageing"),
        (0.9, "good enough to detect one person's yearly loss in Alzheimer's"),
        (1.3, "only just good enough to detect one person's yearly loss in Alzheimer's"),
        (3, "not good enough"),
    ],
)
def test_rescans_open_on_whether_the_protocol_is_good_enough(noise, shown):
    text = said(study(30, noise={"m": noise}, days=[0, 7]))
    assert f"Hippocampus: - The protocol is {shown}" in text
    assert "is unlikely to be noise" in text


def test_a_verdict_that_the_error_s_interval_could_overturn_says_so():
    doubt = "interval includes 4.7%, so this verdict is uncertain"
    assert doubt in said(study(5, noise={"m": 1.2}, days=[0, 7]))
    assert doubt not in said(study(60, noise={"m": 0.9}, days=[0, 7]))


def test_the_verdict_says_what_kind_of_rescan_it_rests_on():
    assert "- At best, the protocol is good" in said(study(30, 1, 2, noise={"m": 0.2}))
    noisy = study(30, noise={"m": 3})
    assert "- If the visits were close in time, the protocol is not good" in said(noisy)
    assert "- With an uncorrected change of scanner, the protocol" in said(
        noisy.assign(scanner=noisy["session_id"])
    )


def test_a_structure_without_a_published_rate_gets_no_yardstick():
    assert "Barnes" not in said(study(measures=[("putamen", "L")], days=[0, 7]))


def test_mulders_failures_stand_beside_the_choice_of_method():
    analysis = oracle_analysis("mulder")
    lines = summary_lines({"volumes": oracle("mulder_volumes")} | analysis.tables, analysis.notes)
    text = " ".join(" ".join(lines).split())
    assert "FreeSurfer failed in 12 of 80 people." in text
    assert "holds only when failed results are left out" in text


def test_the_shift_and_a_discordant_scan_stand_beside_the_answer():
    volumes = study(20, days=[0, 120], change=-3)
    odd = where(volumes, participant_id="sub-04", session_id="ses-2", hemisphere="R").index
    volumes.loc[odd, "volume_mm3"] *= 0.75
    without = quick(volumes.drop(odd)).tables["summary"]["sdc_pct"]
    text = said(volumes)
    assert "other scans: sub-04 ses-2 run-1." in text
    assert "would be {:.1f}% on the left and {:.1f}% on the right".format(*without) in text


def follow_up(extra_loss):
    """Everyone loses 4% a year. `extra_loss` gives each row's further loss, in percent a year."""
    volumes = study(60, 3, days=[0, 365, 730], groups=["drug", "placebo"], noise={"m": 0.3})
    years = volumes["session_id"].str[-1].astype(int) - 1
    volumes["volume_mm3"] *= np.exp(-(4 + extra_loss(volumes)) * years / 100)
    return volumes


def test_a_trial_opens_on_the_difference_between_its_arms():
    text = said(follow_up(lambda rows: -2 * (rows["group"] == "drug")))
    pattern = (
        r"Hippocampus: - The hippocampus shrank (\S+)% a year more slowly in the drug group than"
    )
    assert float(re.search(pattern, text)[1]) == pytest.approx(2, abs=0.15)
    assert int(re.search(r"that is (\d+)% slowing \(95%", text)[1]) == pytest.approx(50, abs=4)
    assert "A trial of people like the placebo group needs" in text
    assert "do not clearly differ" in said(follow_up(lambda rows: 0))


def test_a_drifting_site_is_named():
    def site(rows):
        return "site" + (rows["participant_id"].str[-2:].astype(int) // 16).astype(str)

    volumes = follow_up(lambda rows: 2 * (site(rows) == "site1"))
    text = said(volumes.assign(scanner=site(volumes)))
    assert re.findall(r"- (\w+) drifts", text) == ["site1"]
    assert "a year faster than elsewhere" in text


@pytest.mark.parametrize(
    ("step", "noise", "verdict"),
    [
        (3, 0.3, "Correct before you pool the new scanner with the old scanner."),
        (0, 0.3, "You may pool the new scanner with the old scanner."),
        (
            0,
            4,
            "These data cannot yet say whether you may pool the new scanner with the old scanner.",
        ),
    ],
)
def test_two_scanners_open_on_whether_to_pool(step, noise, verdict):
    volumes = study(20, days=[0, 7], noise={"m": noise})
    is_new = volumes["session_id"] == "ses-2"
    volumes["volume_mm3"] *= 1 + step / 100 * is_new
    text = said(volumes.assign(scanner=np.where(is_new, "new", "old")))
    assert f"Hippocampus: - {verdict}" in text
    assert not step or re.search(r"The new scanner reads \d\.\d% higher", text)


def test_two_methods_on_single_scans_open_on_whether_to_pool():
    volumes = study(20, 1, noise={"v6": 0.3, "v7": 0.3})
    volumes["volume_mm3"] *= np.where(volumes["method"] == "v7", 0.97, 1)
    text = said(volumes)
    assert "Hippocampus: - Correct before you pool method v7 with method v6." in text
    assert re.search(r"Method v7 reads \d\.\d% lower", text)
    assert "The limits of agreement for one scan are −" in text


def test_a_step_between_scanners_sizes_no_trial():
    volumes = study(20, days=[0, 365], change=3)
    assert "25% slowing" in said(volumes)
    text = said(volumes.assign(scanner=volumes["session_id"]))
    assert "Scanner and time cannot be told apart." in text
    assert "A trial" not in text


@pytest.mark.parametrize(
    "volumes",
    [
        study(40, noise=dict.fromkeys("abcdef", 1), groups="pqrst"),
        study(40, days=[0, 400], groups="pqrstuv", change=-3),
        study(1),
        study(3, 1),
        study(measures=[("etiv", "n/a")]),
    ],
)
def test_any_study_fits_and_the_last_notes_are_kept(volumes):
    text = said(volumes, [f"remark {n}" for n in range(30)])
    assert "more notes" in text
    assert "remark 29" in text


def test_the_page_gives_the_range_of_mixed_intervals(tmp_path):
    volumes = study(days=[0, 7])
    late = volumes.eval("participant_id > 'sub-08' and session_id == 'ses-2'")
    volumes.loc[late, "acq_time"] = "2023-07-02"
    text = papers_page(tmp_path, volumes).read_text()
    assert "1A-2A, 7 days to 3.5 years apart" in text
    assert "1A-2A, 7 days apart" not in text


LEFT = (("hippocampus", "L"),)


@pytest.mark.parametrize(
    ("methods", "visits", "asked"),
    [
        (("builtin-cross", "builtin-long"), 1, ""),
        (("builtin-cross", "builtin-long"), 2, ""),
        (("first", "synthseg"), 2, ""),
        (("v10", "v9"), 1, "You may pool method v10 with method v9."),
        (("fs6", "fs7"), 2, "You may pool method fs7 with method fs6."),
    ],
)
def test_pooling_is_asked_of_versions_and_never_of_streams(methods, visits, asked):
    text = said(study(8, visits, noise=dict.fromkeys(methods, 0.2), measures=LEFT))
    assert asked in text if asked else "pool" not in text


def test_each_new_scanner_is_pooled_with_its_own_old_one():
    volumes = study(12, noise={"m": 0.2}, measures=LEFT, days=[0, 7])
    site = np.where(volumes["participant_id"] < "sub-07", "a", "b")
    text = said(volumes.assign(scanner=site + volumes["session_id"].str[-1]))
    assert "hippocampus: - You may pool" in text
    assert "scanner a2 with scanner a1." in text.replace("the ", "")
    assert "scanner b2 with scanner b1." in text.replace("the ", "")


@pytest.mark.parametrize(
    ("rates", "treated", "untreated"),
    [
        ({"HC": 1, "placebo arm": 4, "drug": 3, "n/a": 0}, "drug", "placebo arm"),
        ({"control": 4, "treatment": 3}, "treatment", "control"),
    ],
)
def test_a_trial_opens_on_its_treatment_and_is_planned_from_the_untreated(
    rates, treated, untreated
):
    volumes = study(32, noise={"m": 0.2}, measures=LEFT, days=[0, 365], groups=rates)
    later = volumes["session_id"] == "ses-2"
    volumes["volume_mm3"] *= 1 - later * volumes["group"].map(rates) / 100
    text = said(volumes)
    assert f"more slowly in the {treated} group than in the {untreated} group" in text
    assert f"A trial of people like the {untreated} group" in text


def test_covariates_that_can_adjust_nothing_are_refused():
    volumes = study(measures=LEFT)
    with pytest.raises(UserError, match="gives neither"):
        said(volumes.assign(age=volumes["participant_id"].str[-2:]), covariates=("age",))
