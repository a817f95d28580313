"""The group page follows its two menus, keeps the reader's place, and fits any screen."""

import csv
import io
from xml.etree import ElementTree

import pytest

from bids_scanrescan.reports.group.terms import terms_in
from tests.browser import chromium_only, downloaded, layout_faults
from tests.reports.group.studies import (
    eventful_page,
    group_page,
    papers_page,
    sensitivity_table,
    simulated_volumes,
)
from tests.reports.group.test_browser import figure
from tests.stats.studies import study

TOP = "element => Math.round(element.getBoundingClientRect().top)"
OPEN = "() => [...document.querySelectorAll('details[open]')].map(each => each.id)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return eventful_page(tmp_path_factory.mktemp("eventful"))


@pytest.fixture
def page(report, open_page):
    return open_page(report)


def choose(page, **choice):
    for kind, name in choice.items():
        page.select_option(f"#{kind}", name)


def table(page, title):
    return page.locator("details.table", has=page.locator("summary", has_text=title)).first


def open_all(page):
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def test_the_answers_are_the_chosen_structures_and_methods(page):
    def answers():
        return " ".join(page.locator(".answer").all_inner_texts())

    assert page.inner_text("#answers h2") == "Hippocampus"
    first = answers()
    choose(page, structure="amygdala")
    assert page.inner_text("#answers h2") == "Amygdala"
    assert "Barnes" not in answers()
    assert "amygdala" in page.inner_text("#planning blockquote")
    choose(page, structure="hippocampus", method="first")
    assert "These figures are from FSL FIRST." in answers()
    assert "The method found 20%" in answers()
    assert "FSL FIRST" in page.inner_text("#planning blockquote")
    choose(page, structure="brainstem", method="synthseg")
    assert "There is no answer here for Brainstem with SynthSeg." in page.inner_text("#answers")
    choose(page, structure="", method="")
    assert answers() == first


@pytest.mark.parametrize("name", ["group.html", "papers.html"])
def test_every_table_and_figure_follows_the_choice(report, open_page, name):
    page = open_page(report.with_name(name))
    choose(page, structure="amygdala", method="freesurfer-cross")
    open_all(page)
    tables = page.locator("details.table").evaluate_all(
        """tables => tables.map(table => ({
            total: table.querySelector("summary small").innerText,
            said: table.querySelector(".nothing").innerText,
            headers: [...table.querySelectorAll("th")].map(cell => cell.textContent),
            rows: [...table.querySelectorAll("tbody tr:not([hidden])")].map(row => row.innerText),
        }))"""
    )
    assert len(tables) > 15
    for each in tables:
        assert int(each["total"].split()[0]) == len(each["rows"])
        assert bool(each["said"]) != bool(each["rows"])
        assert len(set(each["headers"])) == len(each["headers"])
        for row in each["rows"]:
            assert "Structure" not in each["headers"] or "mygdala" in row or "twice" in row
            assert (
                not {"Method", "Method A"} & set(each["headers"])
                or "FreeSurfer" in row
                or "twice" in row
            )
    # A chart of two methods stays if either is chosen.
    page.evaluate("document.getElementById('comparison')?.remove()")
    drawn = " ".join(page.locator(".plots:visible, .legend:visible").all_inner_texts()).lower()
    assert "amygdala" in drawn
    assert not any(name in drawn for name in ("hippocampus", "brainstem", "built-in", "all str"))


def test_figures_narrow_to_the_choice_that_the_link_carries(page):
    choose(page, structure="amygdala", method="freesurfer-cross")
    assert "Nothing here is about Amygdala" in figure(page, "Sensitivity to a loss").inner_text()
    page.click("nav >> text=The two papers")
    page.wait_for_url("**/papers.html#*")
    legend = figure(page, "Volume difference by").locator(".legend")
    assert legend.inner_text().strip() == "FreeSurfer cross-sectional"
    scatter = figure(page, "Amygdala: scan against rescan, runs")
    assert scatter.locator(".panels > svg:visible").count() == 1
    assert "failed segmentation" not in scatter.inner_text()
    assert "pools the structures" in table(page, "Morey's tests").text_content()


def saved(page, link):
    return downloaded(page, link).decode("utf-8-sig")


def test_a_saved_table_or_figure_is_what_the_choice_shows(page):
    choose(page, structure="amygdala", method="first")
    errors = table(page, "Error, with 95% intervals")
    header, *rows = csv.reader(io.StringIO(saved(page, errors.locator("button"))))
    assert header[:3] == ["Method", "Side", "Detectable change, %"]
    assert [row[:2] for row in rows] == [["FSL FIRST", "Left"], ["FSL FIRST", "Right"]]
    chart = figure(page, "detected in one person")
    drawing = ElementTree.fromstring(saved(page, chart.locator("a.file")))
    names = [text for text in drawing.itertext() if not text[0].isdigit()]
    assert names == ["Left amygdala", "Right amygdala", "Detectable change, %", "FSL FIRST"]
    assert len(drawing.findall(".//*[@data-method='first']")) == 2
    assert not drawing.findall(".//*[@data-method='synthseg']")


def test_rates_and_scanners_follow_the_choice_and_fit(tmp_path, open_page):
    measures = [("hippocampus", "L"), ("amygdala", "L")]
    noise, groups = {"first": 1, "synthseg": 2}, ["control", "patient"]
    volumes = study(16, 3, 1, noise, measures, [0, 365, 730], groups, change=-2, change_sd=1)
    moved = volumes.eval("participant_id < 'sub-07' and session_id == 'ses-3'")
    page = open_page(group_page(tmp_path, volumes.assign(scanner=moved.astype(str))))
    choose(page, structure="amygdala", method="first")
    assert figure(page, "the shift between scanners").is_visible()
    shown = page.inner_text("#answers") + page.inner_text("#rates") + page.inner_text("#scanners")
    assert "Amygdala: each person's course" in shown
    assert "ippocampus" not in shown
    drawn = " ".join(page.locator("#rates .chart:visible").all_inner_texts())
    assert "FSL FIRST, left" in drawn
    assert "SynthSeg" not in drawn
    assert layout_faults(page) == []


def test_a_failure_is_listed_under_each_of_its_structures(page):
    listed = table(page, "Failed quality control").locator("tbody tr:visible td:last-child")
    for structure, reasons in (("amygdala", {"cut"}), ("brainstem", {"low"})):
        choose(page, structure=structure, method="first")
        assert set(listed.all_inner_texts()) == reasons


def test_a_table_that_is_cut_does_not_claim_to_be_empty(tmp_path, open_page, monkeypatch):
    monkeypatch.setattr("bids_scanrescan.reports.group.page_tables.SMALLEST_ROW", 100_000)
    page = open_page(papers_page(tmp_path, simulated_volumes(visits=1)))
    choose(page, structure="brainstem")
    said = table(page, "Morey's Table I)").inner_text()
    assert "0 of the first 2 rows" in said
    assert "No row on this page is about Brainstem" in said


@chromium_only
def test_a_printout_names_the_choice(page):
    choose(page, structure="amygdala", method="first")
    page.emulate_media(media="print")
    assert "Structure: Amygdala. Method: FSL FIRST." in page.inner_text("main")
    assert page.title().endswith("Amygdala · FSL FIRST")


def test_a_ratio_lies_on_the_side_of_the_method_with_less_error(page):
    chart = figure(page, "Less error between rescans")
    assert chart.locator(".head > div").first.locator("b").all_inner_texts() == [
        "← Built-in longitudinal more repeatable",
        "FSL FIRST more repeatable →",
    ]
    mark = chart.locator(".row[data-structure=hippocampus] g > svg").first
    assert float(mark.get_attribute("x").rstrip("%")) > 50
    # FSL FIRST finds a fifth of a change.
    mark = figure(page, "per unit of true change").locator(".row g > svg").first
    assert float(mark.get_attribute("x").rstrip("%")) < 50


@chromium_only
def test_the_choice_the_open_tables_and_the_place_survive(page):
    table(page, "Verdicts").locator("summary").click()
    table(page, "Share found").locator("summary").click()
    listing = table(page, "Failed quality control")
    listing.evaluate("element => scrollBy(0, element.getBoundingClientRect().top - 200)")
    heading = page.locator("#quality h2")
    top = heading.evaluate(TOP)
    choose(page, structure="amygdala", method="first")
    opened = page.evaluate(OPEN)
    assert "verdicts-on-each-pair-of-methods" in opened
    assert not table(page, "Share found").locator("table").is_visible()

    def check(page):
        assert [page.input_value(x) for x in ("#structure", "#method")] == ["amygdala", "first"]
        assert page.evaluate(OPEN) == opened
        assert page.locator("#quality h2").evaluate(TOP) == pytest.approx(top, abs=2)

    check(page)
    listing.locator("a:visible", has_text="sub-03").first.click()
    assert page.inner_text("h1") == "their page"
    assert page.url.endswith("sub-03.html#structure=amygdala&method=first")
    page.go_back()
    check(page)
    assert page.evaluate("document.activeElement.textContent") == "sub-03"
    page.reload()
    check(page)
    page.click("nav >> text=Trial size")
    page.wait_for_url("**at=planning")
    assert page.input_value("#structure") == "amygdala"
    page.go_back()
    page.wait_for_function("() => !location.hash.includes('at=planning')")
    page.wait_for_function("() => byId('quality').getBoundingClientRect().top < innerHeight")
    check(page)

    # A second tab, where storage is blocked, has the address alone; and the two stay apart.
    other = page.context.new_page()
    other.add_init_script(
        """for (const name of ["localStorage", "sessionStorage"])
            Object.defineProperty(window, name, { get() { throw new Error("blocked"); } });"""
    )
    other.goto(page.url)
    check(other)
    choose(other, structure="brainstem")
    page.reload()
    check(page)


def test_a_place_that_the_choice_hides_is_found_again(report, open_page):
    page = open_page(report.with_name("papers.html"))
    scatter = figure(page, "Amygdala: scan against rescan")
    scatter.evaluate("element => scrollBy(0, element.getBoundingClientRect().top - 20)")
    top = scatter.evaluate(TOP)
    choose(page, structure="brainstem")
    assert 0 < figure(page, "Brainstem: scan against rescan").evaluate(TOP) < 400
    choose(page, structure="")
    assert scatter.evaluate(TOP) == pytest.approx(top, abs=2)


def test_an_address_from_another_study_shows_everything(page):
    page.goto(page.url.partition("#")[0] + "#structure=pons&open=%25+x&at=nowhere&past=NaN")
    page.reload()
    assert page.input_value("#structure") == ""
    assert page.inner_text("#answers h2") == "Hippocampus"


@pytest.mark.parametrize("name", ["group.html", "papers.html"])
def test_it_fits_any_screen(report, open_page, name):
    page = open_page(report.with_name(name))
    page.evaluate("document.querySelectorAll('.fold').forEach(each => each.open = true)")
    assert layout_faults(page) == []
    page.set_viewport_size({"width": 390, "height": 800})
    cut = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).length"
    assert page.locator(".plots").evaluate_all(cut) == 0
    page.locator("#methods").scroll_into_view_if_needed()
    assert page.locator("#choices").evaluate(TOP) == 0
    wide = page.locator("details.table[open] .scroll:visible").first
    assert wide.evaluate("box => (box.scrollLeft = 999, box.scrollLeft)") > 0
    assert wide.locator("td").first.bounding_box()["x"] == wide.bounding_box()["x"]


def test_terms_are_explained_and_a_table_links_to_its_file(page):
    assert "intraclass correlation" in table(page, "Terms").inner_text()
    assert list(terms_in("p, Holm", "CVS")) == ["Holm"]
    link = table(page, "Trial sizes").locator("a")
    assert link.get_attribute("href") == "group/trial_scenarios.tsv"
    page.click("nav >> text=The two papers")
    page.wait_for_url("**/papers.html*")
    assert "SEM: standard error" in table(page, "Mulder's Table 3").inner_text()


WORDS = """() => {
    const main = document.querySelector("main").cloneNode(true);
    for (const part of main.querySelectorAll("table")) part.remove();
    for (const part of main.querySelectorAll("*")) part.append(" ");
    return main.textContent;
}"""


def test_the_report_is_short_and_says_nothing_twice(tmp_path, open_page):
    """One structure, with groups, methods, scanners, sensitivity, dropout and a failure."""
    noise = {"a": 1, "b": 2, "c": 1}
    volumes = study(24, 4, 2, noise, days=[0, 200, 400, 600], groups="pq", change=-2, change_sd=1)
    volumes = volumes.query("participant_id < 'sub-16' or session_id < 'ses-4'")
    moved = volumes.eval("participant_id < 'sub-07' and session_id == 'ses-4'")
    volumes = volumes.assign(scanner=moved.astype(str))
    volumes.loc[0, "qc"] = "fail"
    shares = sensitivity_table({"a": 50, "b": 90, "c": 80})
    page = open_page(group_page(tmp_path, volumes, sensitivity=shares))
    assert len(page.evaluate(WORDS).split()) <= 1500
    prose = " ".join(page.locator(".answer p, blockquote p, .notes li").all_text_contents())
    sentences = [text for text in prose.split(". ") if len(text.split()) > 6]
    assert len(set(sentences)) == len(sentences)
