from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from benchmarks import qc_hardships
from benchmarks.qc import Filing
from benchmarks.qc_faults import COPIES
from bids_scanrescan.imaging.geometry import crop, move
from bids_scanrescan.imaging.pictures import with_picture_change
from bids_scanrescan.io.images import read_scan
from bids_scanrescan.qc.consistency import changes_of_acquisition
from bids_scanrescan.qc.screening import compare, examine_image
from bids_scanrescan.study.image import Image
from bids_scanrescan.study.options.picture_changes import PictureChange

FIRST, SECOND, STRANGER = "sub-0379_ses-1", "sub-0379_ses-2", "sub-0150_ses-1"


@pytest.fixture(scope="module")
def filing(tmp_path_factory):
    return Filing(tmp_path_factory.mktemp("scans"))


@pytest.fixture(scope="module")
def filed(cases, filing):
    return {name: filing.add(cases[name].image) for name in (FIRST, SECOND, STRANGER)}


@pytest.mark.parametrize("copy", COPIES[1::2], ids=lambda copy: copy.__name__)
def test_the_second_copy_of_an_image_is_rejected(cases, filing, filed, copy):
    again = filing.add(copy(cases[FIRST].image, np.random.default_rng(0)))
    found = filing.compare(filed[FIRST], again)
    assert found.rejected == {again[0].stem: f"the same image as {filed[FIRST][0].stem}"}


def test_two_people_are_both_rejected(filing, filed):
    assert filing.rejected(filed[FIRST], filed[STRANGER]) == [True, True]


def test_of_three_scans_only_the_stranger_s_is_rejected_and_it_moves_no_other(filing, filed):
    three = filing.compare(filed[STRANGER], filed[FIRST], filed[SECOND])
    assert list(three.rejected) == [filed[STRANGER][0].stem]
    assert three.scan_to_person == filing.compare(filed[FIRST], filed[SECOND]).scan_to_person


def test_a_rescan_that_covers_half_the_brain_is_the_same_person(cases, filing, filed):
    image = cases[SECOND].image
    top = (slice(0, None), slice(0, None), slice(image.data.shape[2] * 2 // 5, None))
    assert filing.rejected(filed[FIRST], filing.add(crop(image, top))) == [False, False]


def test_a_shorter_field_of_view_is_not_called_motion(cases, filing, filed):
    image = cases[SECOND].image
    top = np.flatnonzero(image.data.any(axis=(0, 1)))[-1]
    assert not filing.compare(
        filed[FIRST], filing.add(crop(image, np.s_[0:, 0:, 0 : top - 30]))
    ).notes


def test_the_displacement_between_runs_is_the_one_put_in(cases, filing, filed):
    image, (first, examined) = cases[SECOND].image, filed[FIRST]
    poses = filing.compare(filed[FIRST], filed[SECOND]).scan_to_person
    onto_first = np.linalg.inv(poses[first.stem]) @ poses[filed[SECOND][0].stem]
    brain = move(np.array(np.nonzero(cases[FIRST].image.data), float), cases[FIRST].image.affine)
    nod = qc_hardships.rigid(brain.mean(axis=1), (4, 0, 0), (0, 0, 2))
    scan, seen = filing.add(Image(image.data, nod @ onto_first @ image.affine))
    found = filing.compare((first, examined), (replace(scan, session_id=first.session_id), seen))
    expected = np.linalg.norm(move(brain, nod) - brain, axis=0).max()
    assert found.measures[scan.stem]["displacement_mm"] == pytest.approx(expected, abs=0.5)
    assert "The brain moved up to" in found.notes[scan.stem][0]
    assert not found.rejected


def test_measures_worsen_with_noise_and_with_motion(cases, filing, filed):
    case, clean = cases[FIRST], filed[FIRST][1].measures
    noisy, moved = (
        filing.add(spoil(case.image, case.labels, np.random.default_rng(0))[0])[1].measures
        for spoil in (qc_hardships.noise_and_shading, qc_hardships.blur_and_ghosts)
    )
    assert noisy["snr"] == pytest.approx(1 / 0.08, rel=0.2)
    assert noisy["cnr"] < clean["cnr"] / 2
    assert noisy["cjv"] > clean["cjv"]
    assert noisy["ripple_pct"] > clean["ripple_pct"]
    assert moved["edge_sharpness_pct"] < 0.8 * clean["edge_sharpness_pct"]


def test_changes_of_scanner_voxel_size_and_protocol_are_noted(filed):
    (a, seen), (b, _), (c, _) = filed.values()
    a = replace(a, scanner="Trio", protocol={"FlipAngle": "8", "EchoTime": "0.003"})
    b = replace(b, scanner="Prisma", protocol={"FlipAngle": "9", "EchoTime": "0.003"})
    notes = changes_of_acquisition({a: seen, b: replace(seen, voxel_size=(1, 1, 1.2)), c: seen})
    assert notes[a] == notes[c] == []
    assert notes[b] == [
        f"Scanner changed from Trio in {a.stem} to Prisma.",
        f"Voxel size changed from 1.00 x 1.00 x 1.00 mm in {a.stem} to 1.00 x 1.00 x 1.20 mm.",
        f"FlipAngle changed from 8 in {a.stem} to 9.",
    ]


@pytest.mark.parametrize("percentile", [70, 95])
def test_saturated_tissue_fails_and_does_not_raise_the_snr(cases, filing, filed, percentile):
    image = cases[SECOND].image
    ceiling = np.percentile(image.data[image.data > 0], percentile)
    clipped = filing.add(Image(np.minimum(image.data, ceiling), image.affine))
    assert "saturated" in clipped[1].problems[0]
    assert clipped[1].measures["snr"] <= filed[SECOND][1].measures["snr"]
    assert len(filing.compare(filed[FIRST], clipped).scan_to_person) == 2


@pytest.mark.parametrize("name", ["mne-seeg", "ds000011-01"], ids=["flat white matter", "8 bits"])
def test_a_real_head_is_not_called_saturated(shared_data, name):
    assert not examine_image(read_scan(shared_data / f"training/heads/{name}_T1w.nii.gz")).problems


def test_vouching_covers_only_the_scans_that_were_there(filed):
    scans, seen = zip(*(filed[name] for name in (STRANGER, FIRST, SECOND)), strict=True)
    assert not compare(scans, seen, vouched=scans[:2]).rejected
    assert list(compare(scans, seen, vouched=scans[1:]).rejected) == [scans[0].stem]


def test_a_mirror_image_is_called_one_and_nobody_can_vouch_for_it(cases, filing, filed):
    image = cases[SECOND].image
    noisy = with_picture_change(image, cases[SECOND].labels, PictureChange.NOISE)  # so no copy
    mirrored = filing.add(Image(noisy.data[::-1], image.affine))
    scans, seen = zip(filed[FIRST], mirrored, filed[SECOND], strict=True)
    tie = compare(scans[:2], seen[:2], vouched=scans).rejected
    assert len(tie) == 2
    assert all("a mirror image of" in why and "--same-person" not in why for why in tie.values())
    ((stem, why),) = compare(scans, seen, vouched=scans).rejected.items()
    assert stem == mirrored[0].stem
    assert "exchanged in this scan; convert it again" in why


def test_real_rescans_get_no_note(filing, filed):
    assert not filing.compare(filed[FIRST], filed[SECOND]).notes


@pytest.fixture
def beside_first(cases, filing, filed):
    """The second scan, altered in place, is compared with the first. Returns notes and measures."""

    def run(data):
        image = Image(data, cases[SECOND].image.affine)
        scan, seen = filing.add(image, filed[SECOND][1].placement)
        found = filing.compare(filed[FIRST], (scan, seen))
        assert not found.rejected
        assert list(found.notes) == [scan.stem]
        return found.notes[scan.stem], found.measures[scan.stem]

    return run


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("motion", "Motion is likely: it has"),
        ("noise", "Noisier than"),
        ("denoised", "Less noisy than"),
        ("contrast", "more contrast"),
    ],
)
def test_a_change_of_picture_is_named_and_no_other(cases, beside_first, kind, words):
    case = cases[SECOND]
    (note,), _ = beside_first(
        with_picture_change(case.image, case.labels, PictureChange(kind)).data
    )
    assert words in note


def test_a_ghost_is_pointed_out_in_the_scan_that_has_it(cases, beside_first):
    data = cases[SECOND].image.data
    (note,), _ = beside_first((data + 0.1 * np.roll(data, 30, axis=1)) * (data > 0))
    assert "Motion is likely: it has" in note


@pytest.mark.parametrize("mm", [0.6, 1.0])
def test_blur_is_measured_and_does_not_raise_the_snr(cases, filed, beside_first, mm):
    (note,), measures = beside_first(ndimage.gaussian_filter(cases[SECOND].image.data, mm))
    assert "Blurrier than" in note
    assert measures["blur_mm"] == pytest.approx(mm, abs=0.08)
    assert 0.7 < measures["snr"] / filed[SECOND][1].measures["snr"] < 1.05


def test_a_tighter_mask_and_a_skull_in_one_scan_alone_are_noted(cases, filing, filed, beside_first):
    data = cases[SECOND].image.data
    (note,), _ = beside_first(data * (ndimage.minimum_filter(data, 5) > 0))
    assert "Skull-stripped more tightly" in note
    scan, seen = filed[SECOND]
    whole = replace(seen, placement=replace(seen.placement, skull_stripped=False))
    (note,) = filing.compare(filed[FIRST], (scan, whole)).notes[scan.stem]
    assert "is skull-stripped and this scan is not" in note


def test_z_scores_are_noted_and_measured_as_the_scan_itself(cases, filing, filed):
    image = cases[SECOND].image
    brain = image.data[image.data > 0]
    scores = np.where(image.data > 0, (image.data - brain.mean()) / brain.std(), 0)
    scan, seen = filing.add(Image(scores, image.affine))
    # The darkest voxel of this averaged scan has a tenth of the level of white matter.
    assert seen.measures == pytest.approx(filed[SECOND][1].measures, rel=0.16, abs=0.01)
    assert "z-scores" in filing.compare(filed[FIRST], (scan, seen)).notes[scan.stem][0]
