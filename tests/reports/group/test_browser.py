"""The group page in Chromium: what a reader sees and can do."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest

from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.reports import overlays
from bids_scanrescan.reports.group.page import write_group_page
from tests.browser import chromium_only
from tests.reports.group.studies import HOSTILE, analysed, group_page, simulated_volumes

ORACLE = Path(__file__).parents[2] / "oracle"


def expected(name, **values):
    table = read_table(ORACLE / f"{name}.tsv")
    return table[(table[list(values)] == pd.Series(values)).all(axis=1)].iloc[0]


def table_rows(page, title):
    table = page.locator("details.table", has=page.locator("summary", has_text=title)).first
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return table.locator("tbody tr").evaluate_all(cells)


def figure(page, title):
    return page.locator("figure", has=page.locator("h4", has_text=title)).first


@pytest.fixture(scope="module")
def morey(tmp_path_factory):
    volumes = read_table(ORACLE / "morey_volumes.tsv")
    return group_page(tmp_path_factory.mktemp("morey"), volumes, days=7)


@pytest.fixture(scope="module")
def mulder(tmp_path_factory):
    return group_page(tmp_path_factory.mktemp("mulder"), read_table(ORACLE / "mulder_volumes.tsv"))


def papers(report):
    return report.with_name("papers.html")


@chromium_only
def test_moreys_design_without_scripts(morey, open_page):
    page = open_page(morey, scripts=False)
    keys = {"failed": "excluded", "method": "first", "structure": "accumbens", "hemisphere": "L"}
    everything = expected("morey_expected_icc", comparison="all", **keys)
    row = table_rows(page, "Error of every structure")[0]
    assert row[:2] == ["Left accumbens", "FSL FIRST"]
    assert any(cell.startswith(f"{everything.icc_a1:.3f} (") for cell in row)
    assert page.locator("#answers h2").all_inner_texts() == ["Hippocampus"]
    assert page.locator("#answers h3").first.inner_text() == "Is the protocol good enough?"
    assert "23 people whose visits were 7 days apart" in page.inner_text("#answers")
    which = page.locator(".answer", has_text="FreeSurfer is more repeatable than FSL FIRST.")
    assert sum(which.bounding_box()[x] for x in ("y", "height")) < 900
    assert "Table II" not in page.inner_text("main")

    page = open_page(papers(morey), scripts=False)
    ours, _, theirs, _ = table_rows(page, "Morey's Table II")[:4]
    first_two = expected("morey_expected_icc", comparison="1A-1B", **keys)
    limits = f"({first_two.icc_a1_low:.3f} to {first_two.icc_a1_high:.3f})"
    assert ours[:3] == ["Left accumbens", "FSL FIRST", f"{first_two.icc_a1:.3f} n=23{limits}"]
    assert theirs == [
        "Left accumbens",
        "Morey: FSL FIRST",
        "0.741",
        "0.704",
        "0.598",
        "0.671",
        "0.678",
    ]
    assert table_rows(page, "Morey's Table I)")[2][2] == "603 (85)"
    for title in (
        "Reliability over visits close in time",
        "Hippocampus: scan against rescan",
        "Amygdala: scan against rescan",
        "Volume difference by structure",
        "Sample size against effect size",
    ):
        assert figure(page, title).locator(".plots").first.is_visible()
    assert not re.search(r"\b(than|by|of|over) first\b", page.text_content("main"))
    assert not page.locator("#choices").is_visible()


def test_the_forest_plot_puts_an_icc_where_its_axis_says(morey, open_page):
    chart = figure(open_page(papers(morey)), "Reliability over")

    def middle(element):
        box = element.first.bounding_box()
        return box["x"] + box["width"] / 2

    low, high = (middle(chart.locator(".ticks").get_by_text(x, exact=True)) for x in ("0.4", "0.8"))
    mark = middle(chart.locator('.row g[data-method="first"] path'))
    drawn = 0.4 + 0.4 * (mark - low) / (high - low)
    keys = {"failed": "excluded", "method": "first", "structure": "accumbens", "hemisphere": "L"}
    icc = expected("morey_expected_icc", comparison="all", **keys).icc_a1
    assert drawn == pytest.approx(icc, abs=0.002)


@chromium_only
def test_mulders_design_in_print(mulder, open_page):
    page = open_page(papers(mulder), scripts=False)
    page.emulate_media(media="print")
    row = table_rows(page, "Mulder's Table 3")[0]
    panel = figure(page, "one change, in mm³").locator("svg").first
    assert panel.is_visible()
    assert figure(page, "change by group").is_visible()
    zero, thousand = (
        float(panel.locator("g[text-anchor=end]").get_by_text(y, exact=True).get_attribute("y"))
        for y in ("0", "1,000")
    )
    for failed, cell, dashes in (("excluded", 4, "6 3"), ("included", 7, "1.5 2.5")):
        keys = {"outcome": "ul", "failed": failed, "method": "first"}
        model = expected("mulder_expected_sem", model="by_method", **keys)
        assert row[cell].startswith(f"{expected('mulder_expected_moment', **keys).loa:.0f} (")
        assert (
            row[cell + 1] == f"{model.loa:.0f} ({model.loa_ci_low:.0f} to {model.loa_ci_high:.0f})"
        )
        lines = panel.locator(f'path[stroke-dasharray="{dashes}"]').all()
        low, high = (float(line.get_attribute("d").split()[1]) for line in lines)
        assert 1000 * (low - high) / 2 / (zero - thousand) == pytest.approx(model.loa, rel=0.01)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_no_column_is_empty_in_a_full_design(morey, open_page):
    empty = """tables => tables.flatMap(table => [...table.rows[0].cells]
        .filter((_, at) => [...table.tBodies[0].rows].every(r => r.cells[at].textContent == "n/a"))
        .map(header => header.textContent))"""
    for path in (morey, papers(morey)):
        assert open_page(path).locator("table").evaluate_all(empty) == []


def test_the_manual_names_files_that_are_made(morey):
    manual = (Path(__file__).parents[3] / "docs" / "papers.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`([\w-]+\.(?:tsv|svg))`", manual))
    text = "".join(path.read_text(encoding="utf-8") for path in (morey, papers(morey)))
    made = set(re.findall(r'href="group/(?:figures/)?([^"]+)"', text))
    need_more = {"dice.svg", "overlap.tsv", "volume_surface.tsv", "failures_by_rating.tsv"}
    assert named - made == need_more | {"failures_by_group.tsv"}


def test_an_outlier_among_thousands_leads_to_their_page(tmp_path, open_page):
    volumes = simulated_volumes(3000, visits=1, methods=["only"], structures=["hippocampus"])
    odd = volumes.eval("participant_id == 'sub-1234' and run == '2' and hemisphere == 'R'")
    volumes.loc[odd, "volume_mm3"] *= 0.6
    (tmp_path / "sub-1234.html").write_text("<h1>their page</h1>")
    page = open_page(papers(group_page(tmp_path, volumes)))
    scatter = figure(page, "scan against rescan")
    assert "one stands for many" in scatter.inner_text()
    scatter.locator("a circle").last.hover()
    assert page.locator("#tip").inner_text().startswith("sub-1234: right hippocampus")
    scatter.locator("a circle").last.click()
    assert page.locator("h1").inner_text() == "their page"


def test_users_text_stays_text(tmp_path, open_page):
    volumes = simulated_volumes(HOSTILE, 2, 2, HOSTILE[:2], HOSTILE[2:], HOSTILE[1:3], 0.05)
    volumes["qc_reason"] = np.where(volumes["qc"] == "fail", HOSTILE[0], "n/a")
    tables, _ = analysed(volumes)
    page = open_page(write_group_page(tmp_path, tables, notes=HOSTILE))
    assert page.locator("script").count() == 1
    assert page.locator("img, a[href^='//']").count() == 0
    assert page.locator(".notes li").all_text_contents()[:3] == list(HOSTILE[:3])
    assert table_rows(page, "Failed quality control")[0][-1] == HOSTILE[0]
    for index in (1, 2):
        page.select_option("#structure", index=index)
        page.select_option("#method", index=index)
        assert page.locator("#answers details").first.locator("tbody tr:visible").count() == 2
        assert page.locator("img, a[href^='//']").count() == 0
    page.goto((tmp_path / "papers.html").as_uri())
    assert page.locator("script, img, a[href^='//']").count() == 1
    page.goto(next(tmp_path.glob("group/figures/bland-altman*")).as_uri())
    assert page.locator("script, img, a").count() == 0
    assert HOSTILE[2] in page.locator("text").all_text_contents()


def test_what_was_left_out_and_rated_is_listed_and_shown(tmp_path, open_page, monkeypatch):
    volumes = simulated_volumes(visits=1, methods=["only"]).assign(qc_reason="n/a")
    scan = volumes["participant_id"] + " " + volumes["run"]
    left = volumes["hemisphere"] == "L"
    volumes.loc[scan == "sub-02 1", ["qc", "qc_reason"]] = "invalid", "filed twice"
    volumes.loc[(scan == "sub-03 2") & left, ["qc", "qc_reason"]] = "fail", "cut off"
    volumes.loc[(scan == "sub-05 2") & left, "volume_mm3"] *= 1.3
    counts = {"n_scans": 4, "n_scans_failed": 1, "n_volumes": 12, "n_volumes_failed": 3}
    rated = {"feature": "ventricle_dilation", "level": "severe", "method": "only"}
    rating = volumes.iloc[0].to_dict() | {"rating": "fail", "reason": "n/a", "rater": "rk"}
    tables, _ = analysed(
        volumes,
        left_out=pd.DataFrame([{"participant_id": "sub-99", "source": "n/a", "reason": "no T1w"}]),
        failures_by_rating=pd.DataFrame([rated | counts | {"structure": "all", "failed_pct": 25}]),
        ratings_applied=pd.DataFrame([rating | {"status": "stale"}]),
    )
    asked, png = [], io.BytesIO()
    PIL.Image.new("RGB", (9, 9)).save(png, "png")
    monkeypatch.setattr(overlays, "close_up", lambda *a: asked.append(a[2:]) or png.getvalue())
    page = open_page(write_group_page(tmp_path, tables, dataset=tmp_path))

    person, scan = table_rows(page, "Left out")
    assert (person[0], person[-1]) == ("sub-99", "no T1w")
    assert scan[:3] + scan[-1:] == ["sub-02", "scan", "ses-1 run-1", "filed twice"]
    assert table_rows(page, "Failed quality control") == [
        ["sub-03", "ses-1 run-2", "only", "Left hippocampus", "cut off"]
    ]
    assert "Left out: 1 person and 1 scan. 1 volume failed" in page.inner_text("#answers")
    assert table_rows(page, "against the ratings")[0][:2] == ["ventricle dilation", "severe"]
    assert table_rows(page, "not applied")[0][-2] == "rk"
    page.goto((tmp_path / "papers.html").as_uri())
    assert "Dice overlap between scans" in page.inner_text("#not-run")
    assert asked == [
        ("sub-05", "only", "hippocampus", "L", [("ses-1", "1"), ("ses-1", "2")]),
        ("sub-03", "only", "hippocampus", "L", [("ses-1", "2")]),
    ]
    assert page.locator("img").evaluate_all("all => all.map(img => img.naturalWidth)") == [9, 9]
    assert (tmp_path / "group/figures/worst-discrepancy_only.png").read_bytes() == png.getvalue()
