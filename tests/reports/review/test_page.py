import re

import nibabel as nib
import numpy as np
import pytest

from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.qc.ratings.files import read_ratings
from bids_scanrescan.qc.ratings.verdicts import apply_ratings
from bids_scanrescan.reports.review.page import write_review_page
from tests.browser import chromium_only, layout_faults
from tests.reports.review.rater import (
    REASON,
    choose_person,
    press,
    rated,
    reopen,
    run_group,
    save,
    sign,
    volumes_in,
)


def test_ratings_go_from_the_keyboard_through_a_reload_to_the_group_level(study, output, own_page):
    page = own_page
    page.select_option("#only", "putamen")
    press(page, "t", "t", "2", "f")
    page.keyboard.type(REASON)
    press(page, "Enter", "p", "p", "ArrowUp", "u")
    reopen(page)
    assert page.inner_text("#progress") == "Segmentation 2 of 8; 3 of 16 chosen structures rated"
    path = save(page, output / "ratings.tsv")
    saved = path.read_bytes()

    run_group(study, output, "--ratings", path)
    putamen = read_table(output / "group/volumes.tsv").query(
        "structure == 'putamen' and qc == 'fail'"
    )
    assert dict(zip(putamen["hemisphere"], putamen["qc_reason"], strict=True)) == {
        "L": "visual rating: leaves out part of the structure",
        "R": f"visual rating: {REASON}",
    }
    applied = read_table(output / "group/ratings_applied.tsv")
    assert sorted(applied["rater"] + " " + applied["status"]) == ["Ada applied"] * 4 + [
        "Ada removed"
    ]
    failures = read_table(output / "group/failures_by_rating.tsv").query("structure == 'putamen'")
    assert set(failures["level"]) == {"mild"}
    assert sorted(failures["failed_pct"]) == [0, 100]
    assert path.read_bytes() == saved
    assert b"\t=" not in saved.replace(b'"', b"")


def test_a_rating_goes_stale_with_its_segmentation_and_is_still_saved(output, own_page, tmp_path):
    page = own_page
    press(page, "1", "ArrowLeft")
    assert page.inner_text("#verdict") == "fail: takes in neighbouring tissue"
    volumes = volumes_in(output)
    volumes["labels_sha256"] = volumes["labels_sha256"].str[:-4] + "anew"
    write_review_page(Derivatives(output), volumes)
    reopen(page)
    assert page.inner_text("#verdict").startswith("stale")
    found = apply_ratings(volumes, read_ratings([save(page, tmp_path / "ratings.tsv")]))
    assert found.tables["ratings_applied"]["status"].tolist() == ["stale"]


def test_the_rule_shows_and_method_person_and_volume_do_not(page):
    press(page, "a", "s", "b", "c", "+", "o")
    text = page.inner_text("body")
    assert "mislabelled on two or more slices" in text
    assert not re.search(r"truth|spoiled|sub-0|ses-|\bmm", text)


def test_the_browser_holds_the_very_voxels_that_were_stored(study, page):
    press(page)
    (person, session, _, method, _), size, counts, mean_grey = page.evaluate(
        """async () => {
            const { ids, grey, size } = await voxelsOf(queue[0]);
            const inside = (label) => grey.filter((_, at) => ids[at] === label);
            const mean = (values) => values.reduce((a, b) => a + b) / values.length;
            return [queue[0].subject, size, [4, 49].map((id) => inside(id).length),
                    [4, 49].map((id) => mean(inside(id)))];
        }"""
    )
    (path,) = study.output.glob(f"{person}/{session}/anat/*seg-{method}_dseg.nii.gz")
    (source,) = study.dataset.glob(f"{person}/{session}/anat/*T1w.nii.gz")
    ids, scan = (np.asarray(nib.load(each).dataobj) for each in (path, source))
    assert (size, counts) == ([2, 2, 2], [(ids == 4).sum(), (ids == 49).sum()])
    ratio = scan[ids == 4].mean() / scan[ids == 49].mean()
    assert mean_grey[0] / mean_grey[1] == pytest.approx(ratio, abs=0.02)


def test_one_participant_can_be_picked_and_nothing_is_rated_unseen(output, own_page):
    page = own_page
    for path in (output / "sub-02" / "figures").iterdir():
        path.write_text("")  # as after a copy that was cut short
    choose_person(page, "02")
    reopen(page)
    press(page, "p")
    assert page.is_visible("text=images of this segmentation are missing")
    assert page.inner_text("#progress") == "Segmentation 1 of 4; 0 of 68 chosen structures rated"


def test_a_participant_is_found_by_any_spelling_and_from_a_list(page):
    offered = page.locator("#people option").evaluate_all("all => all.map((each) => each.value)")
    assert offered == ["sub-01", "sub-02"]
    for typed in ("2", "SUB-02", "sub-02"):
        choose_person(page, typed)
        assert page.evaluate("queue.map((each) => each.person)") == ["sub-02"] * 4
    choose_person(page, "77")
    assert "No participant's id is like “77”" in page.inner_text("#message")


def test_someone_who_was_not_in_the_group_analysis_is_told_why(output, open_page):
    volumes = volumes_in(output).query("participant_id == 'sub-01'")
    page = open_page(write_review_page(Derivatives(output), volumes))
    sign(page)
    choose_person(page, "2")
    assert "sub-02 was not in the last group analysis" in page.inner_text("#message")
    assert "--participant-label" in page.inner_text("#message")


def test_a_click_that_ends_typing_rates_nothing_unseen(page):
    for typed in ("01", "02"):  # the second brings another person into view
        press(page)
        page.fill("#person", typed)
        page.click("[data-key=p]", delay=150)
    assert rated(page) == 0
    assert "Nothing was rated" in page.inner_text("#message")
    press(page)
    page.click("[data-key=p]")
    assert rated(page) == 1


def test_the_end_of_a_selection_is_not_the_end_of_the_study(page):
    page.select_option("#only", "brainstem")
    choose_person(page, "01")
    press(page, "ArrowRight", *"ppp")
    assert "You passed over 1 structure." in page.inner_text("#message")
    press(page, "n", "p", "n")
    assert "4 of the study's 136 structures" in page.inner_text("#message")


@pytest.mark.parametrize("width", [390, 1280])
def test_no_button_moves_or_leaves_the_screen_in_a_wide_font(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.add_style_tag(content="body { font-family: 'DejaVu Sans', Verdana; }")
    place = "document.querySelector('[data-key=p]').getBoundingClientRect().y + scrollY"
    places = {page.evaluate(place)}
    for key in [*"pppppppp22", "ArrowLeft", "b", "p", "b", "ArrowDown", "n"]:
        press(page, key)
        places.add(page.evaluate(place))
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.click("#clear")
    assert places == {page.evaluate(place)}
    press(page, "ArrowUp")
    assert "✗ right lateral ventricle" in page.inner_text("#structures")
    is_cut = "all => all.some((each) => each.scrollWidth > each.clientWidth)"
    assert not page.locator("#structures button").evaluate_all(is_cut)


def test_a_structure_with_no_label_says_so(page):
    page.select_option("#only", "hippocampus")
    signs = []
    for _ in range(8):
        press(page)
        signs.append(page.is_visible("text=no label for this structure"))
        press(page, "ArrowDown")
    assert signs.count(True) == 1


def test_a_participant_s_page_links_to_their_outlines(review, page):
    page.goto(review.with_name("sub-01.html").as_uri())
    page.click("text=the review page")
    sign(page)
    page.wait_for_selector("text=Segmentation 1 of 4")
    assert page.input_value("#person") == "sub-01"


@chromium_only
def test_one_gesture_gives_one_rating(page):
    press(page)
    page.click("[data-key=p]")
    press(page, " ", "Enter")
    assert rated(page) == 1
    page.dblclick("[data-key=p]")
    assert rated(page) == 2
    for _ in range(3):  # a key that is held down
        page.keyboard.down("p")
    assert rated(page) == 3


def test_a_key_too_many_leaves_the_last_rating_and_moves_no_button(page):
    page.select_option("#only", "brainstem")
    place = page.locator("[data-key=p]").bounding_box()
    press(page, *"ppppppp3p")
    assert page.inner_text("#verdict") == "fail: takes in fluid"
    assert "last one" in page.inner_text("#message")
    assert page.locator("[data-key=p]").bounding_box() == place
    press(page, "u", "p")
    assert page.inner_text("#verdict") == "pass"


def test_a_typed_reason_belongs_to_one_structure(page):
    page.fill("#reason", "first")
    page.click("[data-key=ArrowRight]")
    assert (page.input_value("#reason"), rated(page)) == ("", 0)
    assert "“first” was not recorded" in page.inner_text("#message")
    page.fill("#reason", "second")
    page.click("#fail")
    press(page, "ArrowLeft")
    assert page.inner_text("#verdict") == "fail: second"


def test_no_key_changes_a_structure_that_the_whole_brain_hides(page):
    press(page, "3", "ArrowLeft", "b", "u", "p", "b")
    assert (page.inner_text("#verdict"), rated(page)) == ("fail: takes in fluid", 1)


def test_keys_scroll_zoomed_slices_and_the_next_structure_starts_afresh(page):
    scrolled = "byId('stage').scrollTop"
    press(page, "+", "+", "o", " ", "PageDown")
    assert page.evaluate(scrolled) > 0
    assert page.is_visible("text=Outline hidden")
    press(page, "ArrowRight")
    assert page.evaluate(scrolled) == 0
    assert page.is_visible("text=More slices below")
    assert not page.is_visible("text=Outline hidden")


def test_it_fits_any_screen_and_slices_stay_large_enough_to_judge(page):
    press(page, "p", "ArrowLeft", "o")
    page.click("#clear")
    assert layout_faults(page) == []
    page.set_viewport_size({"width": 390, "height": 800})
    [first, *_] = page.evaluate("tiles(document.getElementById('slices'), 60, 50, 50, 1)")
    assert first["width"] > 100
    page.click("#leave")
    assert layout_faults(page) == []
