import io
import json
import re
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
from PIL import ImageColor
from scipy import ndimage

from bids_scanrescan.derivatives.paths import Derivatives
from bids_scanrescan.io.columns import USERS_COLUMN, describe
from bids_scanrescan.io.images import read_labels, read_scan, write_image
from bids_scanrescan.io.tsv import read_table
from bids_scanrescan.qc.ratings.files import read_ratings
from bids_scanrescan.qc.ratings.verdicts import RatedVolumes, apply_ratings
from bids_scanrescan.reports.overlays import ONLY_FIRST, ONLY_SECOND, close_up
from bids_scanrescan.reports.participant.changes import changes_of
from bids_scanrescan.reports.participant.page import write_participant_page
from bids_scanrescan.reports.participant.ratings import with_verdicts
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.methods import Method
from bids_scanrescan.study.participant_record import Failure, HeadSize, Result
from bids_scanrescan.study.records import StructureMeasure
from bids_scanrescan.study.structures import BY_NAME
from bids_scanrescan.workflows.group.rating import tell_participant_pages
from tests.browser import chromium_only, go_back, layout_faults

MARKUP = '</script><img src=x onerror="alert(1)">&amp;'
CAPTIONS = "#outlines ~ .slot figure:has(.outline):visible figcaption"
BOTH_VISITS = [("ses-1", "n/a"), ("ses-2", "n/a")]


def where(png, colour):
    """The rows and columns of a picture's pixels that have about this colour."""
    pixels = np.asarray(PIL.Image.open(io.BytesIO(png)).convert("RGB"), int)
    return np.nonzero(np.abs(pixels - ImageColor.getrgb(colour)).max(axis=2) < 35)


def test_findings_lead_and_a_disagreeing_volume_is_only_pointed_out(study, open_page):
    page = open_page(study.output / "sub-01.html")
    failure, *looks = page.locator("#findings tbody tr").all_inner_texts()
    assert failure == "fail\tses-2, spoiled\tleft hippocampus: the structure is missing"
    assert any(row.startswith("look") and "right caudate −" in row for row in looks)
    volumes = read_table(study.output / "sub-01" / "sub-01_volumes.tsv")
    assert volumes.query("qc != 'pass'")["structure"].tolist() == ["hippocampus"]


def test_the_lost_left_hippocampus_shows_on_the_left_and_the_change_is_signed(study, open_page):
    page = open_page(study.output / "sub-01.html")
    volumes = read_table(study.output / "sub-01" / "sub-01_volumes.tsv")
    own = volumes.query("method == 'spoiled' and structure == 'caudate' and hemisphere == 'R'")
    before, after = own["volume_mm3"]
    lost, pct = before - after, 100 * (1 - after / before)
    answer = page.locator(".answer:visible").inner_text()
    assert answer.startswith(f"The right caudate shrank by {pct:.1f}% ({lost:,.0f} mm³).")
    row = page.locator(".changes:visible .large", has_text="right caudate").inner_text()
    assert row.split("\t")[1:4] == [f"{before:,.0f}", f"−{lost:,.0f}", f"−{pct:.1f}"]
    assert page.input_value("#structure") == "caudate-R"

    page.select_option("#structure", "hippocampus-L")
    outlines = page.locator("#without-map svg").screenshot()
    assert len(where(outlines, ONLY_FIRST)[0]) > 500 > 50 > len(where(outlines, ONLY_SECOND)[0])
    page.click("text=spoiled against truth, ses-2")
    picture = page.locator("#disagreement ~ .slot figure:visible .slices")
    rows, columns = where(picture.screenshot(), ONLY_SECOND)
    tile = picture.bounding_box()["width"] / 6
    across = columns[(rows < tile) & (columns < 3 * tile)] % tile  # the hindmost coronal slices
    assert np.count_nonzero(across < 0.4 * tile) > 3 * np.count_nonzero(across > 0.6 * tile)


def test_it_opens_on_the_longitudinal_method_and_maps_the_change(study, open_page, tmp_path):
    derivatives = Derivatives(shutil.copytree(study.output, tmp_path / "out"))
    record = derivatives.load_participant("sub-01")
    results = [result for result in record.results if result.method.id == "truth"]
    inputs, followed = dict.fromkeys((result.source for result in results), ""), []
    for result, pct in zip(results, (4, -4), strict=True):
        # Only the left hippocampus changes. The two scans' labels straddle the template's.
        labels = read_labels(derivatives.root / result.labels)
        near = ndimage.binary_dilation(labels.data == 17, iterations=2)
        write_image(derivatives.root / f"{pct}.nii", Image(np.float32(pct * near), labels.affine))
        measures = [
            replace(each, volume_mm3=3000 * (1 + pct / 100 * (each.label == 17)))
            for each in result.structures
        ]
        own = {"method": Method("z", "z", "long"), "structures": measures, "fingerprint": "one"}
        followed.append(replace(result, inputs=inputs, change_map=f"{pct}.nii", **own))
    record = replace(record, results=(*results, *followed))
    page = open_page(write_participant_page(derivatives, study.dataset, record))
    assert page.input_value("#method") == "z-long"
    answer = "The left hippocampus shrank by 7.7% (240 mm³)."
    assert page.locator(".answer:visible").inner_text() == answer

    def blue_and_orange():
        page.wait_for_selector("#painted[href]", state="attached")
        png = page.locator("#with-map svg").screenshot()
        red, green, blue = np.asarray(PIL.Image.open(io.BytesIO(png)).convert("RGB"), int).T
        return [
            np.mean((a - green > 20) & (green - b > 20)) > 0.03
            for a, b in ((blue, red), (red, blue))
        ]

    assert blue_and_orange() == [True, False]
    page.select_option("#structure", "hippocampus-R")
    assert blue_and_orange() == [False, False]
    page.click(".changes:visible >> text=left hippocampus")
    page.select_option("#flicker-1", "1")
    page.select_option("#flicker-2", "0")
    assert blue_and_orange() == [False, True]
    page.keyboard.press("m")
    assert (page.is_visible("#with-map"), page.is_visible("#without-map")) == (False, True)


def test_a_slow_loss_is_pointed_out_from_the_first_passing_scan_to_the_last():
    def results(method, *volumes):
        return [
            Result(method, str(at), None, "", str(at % 2), structures=(measure,))
            for at, (mm3, qc) in enumerate(volumes)
            for measure in [StructureMeasure(17, mm3, 1, 1, 1, qc)]
        ]

    volumes = [(9000, "fail"), (4000, "pass"), (3920, "pass"), (3840, "pass"), (10, "fail")]
    long, pair = Method("a", "a", "long"), Method("a", "a", "pair")
    (change,) = changes_of(long, results(long, *volumes)).changes
    assert (change.sources, change.mm3, change.pct, change.is_large) == (("1", "3"), -160, -4, True)
    (change,) = changes_of(long, results(long, *volumes[:2])).changes
    assert (change.passes, change.is_large) == (False, False)
    (change,) = changes_of(pair, results(pair, *[(4000, "pass")] * 4)).changes
    assert change.sources == ("0", "2")  # the same run of each visit


def test_the_group_report_s_choice_comes_along_and_goes_back(study, open_page):
    page = open_page(study.output / "sub-02.html")
    choice = "#structure=amygdala&method=truth%401.0"
    page.goto((study.output / "sub-01.html").as_uri() + choice)
    assert page.input_value("#method") == "truth"
    assert page.input_value("#structure").startswith("amygdala-")
    assert page.get_attribute("#to-group", "href") == f"group.html{choice}"


def test_no_date_or_serial_number_shows_even_from_an_older_record(study, tmp_path):
    record, scans = Derivatives(study.output).load_participant("sub-01"), []
    dataset = tmp_path / "bids"
    for scan, day, serial in zip(record.scans, ("03-01", "03-31"), (166021, 166022), strict=True):
        scans.append(replace(scan, acq_time=f"2019-{day}T09:00:00", scanner=f"Prisma {serial}"))
    note = "Scanner changed from Prisma 166021 in sub-01_ses-1 to Prisma 166022."
    comparison = replace(record.comparison, notes={scans[1].stem: (note,)})
    record = replace(record, scans=scans, comparison=comparison)
    dataset.mkdir()
    for model in ("scanner 1", "Prisma #"):  # without the dataset's sidecars, then with them
        text = write_participant_page(Derivatives(tmp_path), dataset, record).read_text()
        assert f"Scanner changed from {model}" in text
        assert ">30 days<" in text
        assert "to ses-2, 30 days later," in text
        assert ("The scanner changed in between" in text) == (model == "scanner 1")
        assert not re.search("2019|16602", text)
        sidecar = {"ManufacturersModelName": "Prisma", "DeviceSerialNumber": "166021"}
        (dataset / "T1w.json").write_text(json.dumps(sidecar))


def test_a_label_that_is_a_date_is_shown_as_a_number(study, tmp_path):
    stored = (study.output / "sub-01" / "sub-01_record.json").read_text()
    (tmp_path / "sub-01").mkdir()
    dated = re.sub(r"ses-(\d)", r"ses-2019030\1", stored)
    (tmp_path / "sub-01" / "sub-01_record.json").write_text(dated)
    derivatives = Derivatives(tmp_path)
    page = write_participant_page(derivatives, tmp_path, derivatives.load_participant("sub-01"))
    assert "from ses-[visit 1] to ses-[visit 2]" in page.read_text()
    assert "201903" not in page.read_text()


def test_the_intracranial_volume_is_outlined_or_its_absence_explained(study, open_page, tmp_path):
    derivatives = Derivatives(shutil.copytree(study.output, tmp_path / "out"))
    record = derivatives.load_participant("sub-01")
    first, second = (result for result in record.results if result.method.id == "truth")
    scan = read_scan(study.dataset / first.source)
    brain = ndimage.binary_fill_holes(scan.data > 0.2 * scan.data.max())
    write_image(derivatives.root / "icv.nii", Image(np.float32(brain), scan.affine))
    results = (
        replace(first, head_size=HeadSize(1_456_000, "icv.nii")),
        replace(second, head_size=HeadSize(None, reason="The skull was stripped.")),
    )
    page = open_page(
        write_participant_page(derivatives, study.dataset, replace(record, results=results))
    )
    png = (
        page.locator("figure", has_text="intracranial volume, 1,456 mL")
        .locator("svg")
        .first.screenshot()
    )
    grey = np.asarray(PIL.Image.open(io.BytesIO(png)).convert("RGB"), int)[2:-2, 2:-2]
    outlined = np.nonzero(grey[..., 0] - grey[..., 2] > 80)
    seen = np.nonzero(grey[..., 2] > 100)
    for line, tissue in zip(outlined, seen, strict=True):
        assert [line.min(), line.max()] == pytest.approx([tissue.min(), tissue.max()], abs=6)
    assert "The intracranial volume was not measured. The skull was stripped." in page.inner_text(
        "main"
    )


def test_keys_change_the_method_the_outlines_and_the_flicker(study, open_page):
    page = open_page(study.output / "sub-01.html")
    captions = page.locator(CAPTIONS)
    assert captions.all_inner_texts() == ["ses-1, spoiled.", "ses-2, spoiled."]
    page.keyboard.press("m")
    assert captions.all_inner_texts() == ["ses-1, truth.", "ses-2, truth."]
    frames = []
    for key in "ffo":
        page.keyboard.press(key)
        frames.append(page.locator("#flickering").screenshot())
    assert len(set(frames)) == 3


def test_the_method_and_the_reader_s_place_hold(study, open_page):
    page = open_page(study.output / "sub-01.html")
    captions = page.locator(CAPTIONS)
    page.click("nav >> text=Close-up")
    place = page.locator("#close-up").bounding_box()["y"]
    for selector in ("nav label >> nth=1", "nav label >> nth=1", "nav label kbd >> nth=0"):
        box = page.locator(selector).bounding_box()
        page.mouse.click(box["x"] + box["width"] - 3, box["y"] + box["height"] / 2)
    page.keyboard.press("m")
    assert page.locator("#close-up").bounding_box()["y"] == pytest.approx(place, abs=1)
    page.goto((study.output / "sub-02.html").as_uri())
    for step in (lambda: go_back(page), page.reload):
        step()
        assert page.input_value("#method") == "truth"
        assert captions.first.inner_text() == "ses-1, truth."
    links = page.locator("main a:not([href^='#'])")
    hrefs = links.evaluate_all("all => all.map((a) => a.getAttribute('href'))")
    assert hrefs == ["group.html#structure=caudate&method=truth", "review.html#person=sub-01"]


def test_no_two_structures_share_a_colour():
    assert len({structure.colour for structure in BY_NAME.values()}) == len(BY_NAME)


def test_raters_verdicts_come_and_go_and_need_no_scan(study, open_page, tmp_path):
    derivatives = Derivatives(shutil.copytree(study.output, tmp_path / "out"))
    path, typed = derivatives.page("sub-01"), tmp_path / "ratings.csv"
    scanless = shutil.copytree(
        study.dataset, tmp_path / "bids", ignore=shutil.ignore_patterns("*.gz")
    )
    before, volumes = path.read_text(), read_table(derivatives.table("sub-01", "volumes"))
    typed.write_text(
        "participant_id,session_id,structure,rating,reason,rater\n"
        "01,1,caudate,fail,blurred,Ada\n01,1,putamen,pass,,Ada\n01,1,putamen,pass,,Ben\n"
        "01,2,,fail,motion,Ben\n"
    )
    tell_participant_pages(derivatives, scanless, apply_ratings(volumes, read_ratings([typed])))
    page = open_page(path)
    finding = "ses-1, truth\tleft caudate, right caudate: visual rating: blurred"
    assert finding in page.inner_text("#findings")
    putamen = "spoiled: left putamen, right putamen; truth: left putamen, right putamen"
    assert page.locator("#verdicts tbody tr").all_inner_texts() == [
        f"fail\tAda, ses-1\t{putamen.replace('putamen', 'caudate')} (blurred)",
        f"pass\tAda, ses-1\t{putamen}",
        f"pass\tBen, ses-1\t{putamen}",
        "fail\tBen, ses-2\tthe whole scan (motion)",
    ]
    assert "whole scan\t–\tfail" in page.inner_text("#measures")
    columns = read_table(derivatives.table("sub-01", "rated")).columns
    assert [column for column in columns if describe("rated", column) == USERS_COLUMN] == []

    record = derivatives.load_participant("sub-01")
    results = tuple(replace(each, labels_sha256="new") for each in record.results)
    record = replace(record, results=results)
    assert with_verdicts(derivatives, record) == (record, [])
    tell_participant_pages(derivatives, scanless, RatedVolumes(volumes, {}, ()))
    assert path.read_text() == before


@pytest.mark.parametrize("count", [1, 5])
def test_any_number_of_scans_fits_any_screen(study, open_page, tmp_path, count):
    derivatives = Derivatives(shutil.copytree(study.output, tmp_path / "out"))
    record = derivatives.load_participant("sub-01")
    first, scans, results, aligned = record.scans[0], [], [], {}
    for visit in (f"ses-month{6 * number}" for number in range(count)):
        scan = replace(first, source=first.source.replace("ses-1", visit), session_id=visit)
        (tmp_path / scan.source).parent.mkdir(parents=True)
        (tmp_path / scan.source).symlink_to(study.dataset / first.source)
        scans.append(replace(scan, scanner=f"Siemens Prisma_fit 16602{len(scans) % 2}"))
        own = (result for result in record.results if result.source == first.source)
        results += [replace(result, source=scan.source) for result in own]
        aligned[scan.stem] = record.comparison.scan_to_person[first.stem]
    comparison = replace(record.comparison, scan_to_person=aligned)
    record = replace(record, scans=scans, results=results, comparison=comparison)
    page = open_page(write_participant_page(derivatives, tmp_path, record))
    assert page.locator(CAPTIONS).count() == count
    assert page.is_visible("#close-up") == (count > 1)
    page.locator("details").evaluate_all("all => all.forEach((each) => (each.open = true))")
    assert layout_faults(page) == []


@chromium_only
def test_without_scripts_every_outline_shows_and_the_flicker_runs(study, open_page):
    page = open_page(study.output / "sub-01.html", scripts=False)
    assert page.locator(CAPTIONS).count() == 4
    assert page.evaluate("document.getAnimations().length") >= 1


def test_a_scan_that_could_not_be_read_is_reported_once(study, open_page):
    rows = open_page(study.output / "sub-02.html").locator("#findings tbody tr").all_inner_texts()
    (invalid,) = [row for row in rows if row.startswith("invalid")]
    assert "ses-3" in invalid
    assert "not a readable image" in invalid


def test_logs_and_users_text_stay_text_and_absent_images_are_named(study, open_page, tmp_path):
    record = Derivatives(study.output).load_participant("sub-01")
    crashed = replace(
        record.results[0], labels=None, structures=(), failure=Failure(MARKUP, MARKUP)
    )
    (tmp_path / "T1w.json").write_text(json.dumps({"ManufacturersModelName": MARKUP}))
    record = replace(record, results=(crashed, *record.results[1:]))
    page = open_page(write_participant_page(Derivatives(tmp_path), tmp_path, record))
    assert page.locator("pre").inner_text() == MARKUP
    assert page.locator("td", has_text=MARKUP).count() == 3
    assert page.locator(".warning", has_text="Not drawn").count() == 2


def test_redrawing_removes_the_review_images_of_results_that_are_gone(study, tmp_path):
    derivatives = Derivatives(shutil.copytree(study.output, tmp_path / "out"))
    record = derivatives.load_participant("sub-01")
    assert len(list(derivatives.figures("sub-01").iterdir())) == 5  # ses-1's two are the same
    kept = tuple(result for result in record.results if result.method.id == "truth")
    write_participant_page(derivatives, study.dataset, replace(record, results=kept))
    assert len(list(derivatives.figures("sub-01").iterdir())) == 4
    record = replace(record, scans=record.scans[:1], results=kept[:1])
    write_participant_page(derivatives, study.dataset, record)
    assert {path.name[:12] for path in derivatives.figures("sub-01").iterdir()} == {"sub-01_ses-1"}


def test_a_close_up_outlines_each_scan_in_its_own_row_and_both_in_the_last(study):
    arguments = (Derivatives(study.output), study.dataset, "sub-01", "spoiled", "caudate", "R")
    png = close_up(*arguments, BOTH_VISITS)
    assert set(where(png, ONLY_FIRST)[0] // 320) == {0, 2}
    assert set(where(png, ONLY_SECOND)[0] // 320) == {1, 2}
    assert close_up(*arguments, [("ses-9", "n/a")]) is None
    assert close_up(arguments[0], study.output, *arguments[2:], BOTH_VISITS) is None


def test_overlaps_between_scans_and_between_methods(study):
    table = read_table(study.output / "sub-01" / "sub-01_overlap.tsv")
    # One shape, sampled at 2 mm in two positions, overlaps well only once they are aligned.
    assert table.query("method_a == method_b == 'truth'")["dice_pct"].min() > 65
    methods = table.query("method_a != method_b and session_id_a == 'ses-2'")
    dice = methods.set_index(["structure", "hemisphere"])["dice_pct"]
    assert dice.pop(("caudate", "R")) == pytest.approx(100 * 2 * (2 / 3) / (5 / 3), abs=0.3)
    assert dice.tolist() == [100] * 15


@pytest.mark.parametrize("name", ["quality", "overlap"])
def test_every_column_is_described(study, name):
    columns = read_table(study.output / "sub-01" / f"sub-01_{name}.tsv").columns
    assert [column for column in columns if describe(name, column) == USERS_COLUMN] == []
