"""Nobody's ratings vanish: between raters, files, tabs and versions."""

import json

import pytest

from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.qc.ratings.files import read_ratings
from bids_scanrescan.qc.ratings.verdicts import apply_ratings
from tests.datasets import read_tsv
from tests.reports.review.rater import (
    REASON,
    choose_person,
    load,
    press,
    rated,
    reopen,
    run_group,
    save,
    sign,
    volumes_in,
)


def clear(page):
    page.click("#clear")
    page.click("#agree")


def rename(page, name):
    page.click("#correct")
    page.fill("#rater", name)
    page.keyboard.press("Enter")


def keep_in_browser(page, stored):
    page.evaluate(
        """(stored) => {
            localStorage.clear();
            for (const key in stored) localStorage[PREFIX + key] = JSON.stringify(stored[key]);
        }""",
        stored,
    )


def verdicts(path):
    table = read_tsv(path)
    return sorted(table["rater"] + " " + table["rating"])


def test_two_raters_at_one_browser_reach_the_group_and_participant_pages(
    study, output, own_page, open_page, capsys
):
    page = own_page
    for name, keys, file in (("Ada", "33p", "first.tsv"), (REASON, "ppp", "next.tsv")):
        sign(page, name)
        page.select_option("#only", "hippocampus")
        choose_person(page, "02")
        press(page, *keys)
        save(page, output / file)
        clear(page)
    run_group(study, output, "--ratings", output / "first.tsv", output / "next.tsv")
    assert "agree on 1 of 3 volumes" in capsys.readouterr().out
    failed = read_table(output / "group/volumes.tsv").query("qc == 'fail'")
    assert failed["participant_id"].tolist().count("sub-02") == 2

    report = open_page(output / "group.html")
    differing = report.locator("tr", has_text="Ada: fail").all_text_contents()
    assert len(differing) == 2
    assert all("takes in fluid" in row and f"{REASON}: pass" in row for row in differing)
    findings = open_page(output / "sub-02.html").inner_text("#findings")
    assert "left hippocampus, right hippocampus: visual rating: takes in fluid" in findings


def test_raters_are_blind_to_each_other_and_all_are_saved(page, tmp_path):
    page.select_option("#only", "brainstem")
    press(page, *"11111111")
    first = save(page, tmp_path / "first.tsv")
    sign(page, "Ben")
    assert (rated(page), page.inner_text("#verdict")) == (0, "")
    press(page, "p")
    both = save(page, tmp_path / "both.tsv")
    assert verdicts(both) == ["Ada fail"] * 8 + ["Ben pass"]
    clear(page)
    sign(page, "ada")
    assert rated(page) == 8
    clear(page)

    assert "8 applied" in load(page, first)
    assert "1 applied; 8 here already" in load(page, both)
    assert (page.inner_text("#who"), rated(page)) == ("Ada", 8)
    assert save(page, tmp_path / "again.tsv").read_text() == both.read_text()


def test_a_file_comes_back_whole_and_two_without_a_name_stay_apart(page, tmp_path):
    press(page, "v", "p", "f")
    page.keyboard.type(REASON)
    press(page, "Enter")
    path = save(page, tmp_path / "first.tsv")
    text = path.read_text()
    clear(page)
    assert "3 applied" in load(page, path)
    assert save(page, path).read_text() == text
    clear(page)
    for each in (text, text.replace("pass", "fail")):
        path.write_text(each.replace("Ada", "n/a"))
        assert "3 applied" in load(page, path)
    assert read_tsv(save(page, path))["rater"].value_counts().tolist() == [3, 3]


def test_loading_says_what_was_not_applied_and_loses_none_of_it(page, tmp_path):
    press(page, *"111")
    table = read_tsv(save(page, path := tmp_path / "ratings.tsv"))
    table.loc[0, "labels_sha256"] = "of earlier labels"
    table.loc[1, "participant_id"] = "sub-elsewhere"
    table.loc[2, ["rating", "rated_at"]] = "pass", "2001-01-01T00:00:00.000Z"
    table.to_csv(path, sep="\t", index=False)
    told = load(page, path)
    assert "0 applied" in told
    for why in ("older", "of other labels", "of nothing on this page"):
        assert f"1 not applied, being {why}" in told
    assert verdicts(save(page, path)) == ["Ada fail"] * 5
    path.write_text("something else\n")
    assert "Nothing was loaded" in load(page, path)


def test_the_page_asks_who_is_rating_before_it_shows_or_takes_a_verdict(page, tmp_path):
    press(page, "1", "ArrowLeft")
    page.reload()
    assert "neighbouring" not in page.inner_text("body")
    for nobody in ("", " ? ", "N/A"):
        sign(page, nobody)
        assert page.is_visible("text=Who is rating?")
    page.click("#question")
    page.keyboard.press("p")
    sign(page, "Ben")
    assert (rated(page), page.inner_text("#verdict")) == (0, "")
    page.click("#leave")
    page.click("text=Continue as Ada (1 rating)")
    assert page.inner_text("#verdict") == "fail: takes in neighbouring tissue"
    assert verdicts(save(page, tmp_path / "r.tsv")) == ["Ada fail"]


def test_a_corrected_name_keeps_its_ratings_even_from_an_older_file(page, tmp_path):
    press(page, "p", "1")
    older = save(page, tmp_path / "older.tsv")
    rename(page, "Adda")
    rename(page, "NA")
    assert rated(page) == 2
    assert "2 here already" in load(page, older)
    clear(page)
    assert "2 applied" in load(page, older)
    press(page, "n", "p")
    assert verdicts(path := save(page, tmp_path / "r.tsv")) == ["NA fail", "NA pass", "NA pass"]
    assert set(read_ratings([path])["rater"]) == {"NA"}


def test_someone_who_began_under_another_s_name_takes_only_their_own(page, tmp_path):
    press(page, "1", "1", "ArrowLeft")
    reopen(page)
    press(page, "p", "p")
    rename(page, "Ben")
    assert verdicts(save(page, tmp_path / "r.tsv")) == ["Ada fail"] * 2 + ["Ben pass"] * 2
    rename(page, "ada")
    assert "Ada already has 2 ratings" in page.inner_text("#message")
    page.click("#keep")
    page.click("#cancel")
    assert (page.inner_text("#who"), rated(page)) == ("Ben", 2)


def test_a_removed_rating_stays_removed_whatever_the_order_of_files(study, page, tmp_path):
    press(page, "t", "1", "1")
    older = save(page, tmp_path / "older.tsv")
    press(page, "ArrowLeft", "u", *"tttt")
    assert "2 not applied, being removed since" in load(page, older)
    newer = save(page, tmp_path / "newer.tsv")
    clear(page)
    for path in (newer, older):
        load(page, path)
    assert (rated(page), page.input_value("#atrophy")) == (1, "")
    found = apply_ratings(volumes_in(study.output), read_ratings([newer, older]))
    assert found.volumes["qc_reason"].str.startswith("visual rating").sum() == 1
    assert "failures_by_rating" not in found.tables


def test_only_pass_and_fail_count_as_ratings(page, tmp_path):
    press(page, "p", "1")
    path = save(page, tmp_path / "r.tsv")
    clear(page)
    path.write_text(path.read_text().replace("\tpass", "\tmaybe").replace("\tfail", "\tFailed"))
    assert "1 applied; 1 not loaded, being neither pass nor fail. Change “maybe”" in load(
        page, path
    )
    assert (rated(page), verdicts(save(page, path))) == (1, ["Ada fail"])


def test_clearing_asks_first(page):
    press(page, "p")
    page.dblclick("#clear")
    press(page, "Enter", " ")
    page.click("#keep")
    reopen(page)
    assert rated(page) == 1


def test_two_tabs_add_to_each_other(page, tmp_path):
    other = page.context.new_page()
    other.goto(page.url)
    sign(other)
    press(page, "p")
    other.wait_for_selector("text=1 of 136")
    press(other, "ArrowRight", "1")
    page.wait_for_selector("text=2 of 136")
    sign(other, "Ben")
    press(other, "2")
    press(page, "ArrowRight", "p")
    page.reload()
    assert verdicts(save(page, tmp_path / "r.tsv")) == ["Ada fail", *["Ada pass"] * 2, "Ben fail"]


def test_without_storage_it_warns_and_still_saves(page, tmp_path):
    blocked = "{ get() { throw new DOMException('denied', 'SecurityError'); } }"
    for name in ("localStorage", "sessionStorage"):
        page.add_init_script(f"Object.defineProperty(window, '{name}', {blocked})")
    reopen(page)
    press(page, "p", "1")
    assert page.is_visible("text=not keeping the ratings")
    lets_go = "dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    assert not page.evaluate(lets_go)
    assert verdicts(save(page, tmp_path / "r.tsv")) == ["Ada fail", "Ada pass"]
    assert page.evaluate(lets_go)


def test_what_version_0_1_kept_in_the_browser_opens_whole(page, tmp_path):
    subject, time = page.evaluate("queue[0].subject"), "2027-01-01T00:00:00.000Z"
    stored = {
        json.dumps(subject): {
            "caudate L": ["fail", "", time, "Ada"],
            "caudate R": ["pass", "", time, ""],
        },
        json.dumps(subject[:3]): {"atrophy": ["mild", "", time, "Ben"]},
        "settings": {"rater": "Ben"},
    }
    keep_in_browser(page, stored)
    reopen(page, "Ben")
    assert (rated(page), page.input_value("#atrophy")) == (1, "mild")
    assert verdicts(save(page, tmp_path / "r.tsv")) == ["Ada fail", "Ben n/a", "Ben pass"]


@pytest.mark.parametrize("nobody", ["", "n/a"])
def test_what_version_0_2_kept_opens_whole_and_no_name_takes_unnamed_ratings(
    page, tmp_path, nobody
):
    subject, time = page.evaluate("queue[0].subject"), "2027-01-01T00:00:00.000Z"
    stored = {
        json.dumps([*subject, rater], separators=(",", ":")): {"caudate L": [value, "", time]}
        for rater, value in (("Ada", "pass"), (nobody, "fail"))
    }
    keep_in_browser(page, stored | {"settings": {"rater": "Ada", "only": "caudate"}})
    reopen(page)
    assert (page.input_value("#only"), page.inner_text("#verdict")) == ("caudate", "pass")
    sign(page, "Ben")
    assert rated(page) == 0
    page.click("#leave")
    page.click("text=Continue as unnamed")
    rename(page, "Cy")
    assert verdicts(save(page, tmp_path / "r.tsv")) == ["Ada pass", "Cy fail"]
