"""Motion, and jumps in noise, sharpness, contrast or stripping, between one person's scans.

Each can pass for a change of anatomy. None excludes a scan: that would flatter the reliability.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from bids_scanrescan.builtin.placement import brain_points
from bids_scanrescan.imaging.geometry import move
from bids_scanrescan.qc.differences import Difference, difference
from bids_scanrescan.qc.scan_quality import quality_measures
from bids_scanrescan.qc.sketches import CORE_DEPTH_MM, Sketch
from bids_scanrescan.study.image import Affine, Image
from bids_scanrescan.study.records import Measures
from bids_scanrescan.study.scans import Scan

# Each lies well beyond what real rescans of one protocol reach; docs/quality-control.md has both.
MOST_MOTION = 1.7
MOST_GHOST_PCT = 3.0
MOST_BLUR_MM = 0.4
MOST_NOISE_RATIO, MOST_CONTRAST_RATIO, MOST_UNMASKED_RATIO = 1.35, 1.12, 1.08
_LEAST_BLUR_MM = 0.25  # that can be told from none
_CLEARLY_MORE_RIPPLE = 1.05


@dataclass(frozen=True)
class Visit:
    scan: Scan
    sketch: Sketch
    to_person: Affine
    measures: Measures  # of the scan alone


def compare_pictures(
    usual: Visit, others: list[Visit]
) -> tuple[dict[Scan, dict[str, float]], dict[Scan, list[str]]]:
    """Measures and notes, from setting each of the others against the person's usual scan."""
    differences = {
        each.scan: difference(
            each.sketch, usual.sketch, np.linalg.inv(usual.to_person) @ each.to_person
        )
        for each in others
    }
    visits = [usual, *others]
    measures = _at_one_sharpness(visits, {usual.scan: Difference(blur_mm2=0)} | differences)
    notes: dict[Scan, list[str]] = {each.scan: [] for each in visits}
    for each in others:
        found = differences[each.scan]
        measures[each.scan] |= {"motion_ratio": found.motion, "ghost_pct": abs(found.ghost_pct)}
        # A jump in noise must show both as the scans are and at one sharpness.
        as_stored = _own(usual, "snr") / _own(each, "snr")
        matched = measures[usual.scan]["snr"] / measures[each.scan]["snr"]
        noise = float(np.median([as_stored, matched, 1]))
        notes[each.scan] += _jumps(each, usual, found, noise)
        for scan, note in _motion(each, usual, found, noise):
            notes[scan].append(note)
    known = {
        scan: {name: value for name, value in own.items() if np.isfinite(value)}
        for scan, own in measures.items()
    }
    return known, notes


def _own(visit: Visit, name: str) -> float:
    return visit.measures.get(name) or np.nan


def _at_one_sharpness(
    visits: list[Visit], differences: Mapping[Scan, Difference]
) -> dict[Scan, dict[str, float]]:
    """Blur smooths noise away. So a scan's SNR is cut by what its blur would give the sharpest."""
    variances = np.array([differences[each.scan].blur_mm2 for each in visits])
    sharpest = visits[int(np.nanargmin(variances))]
    measures = {}
    for each, mm in zip(visits, np.sqrt(variances - np.nanmin(variances)).tolist(), strict=True):
        gain = 1.0
        if mm > _LEAST_BLUR_MM and _own(each, "snr") > _own(sharpest, "snr"):
            gain = _gain_from_blur(sharpest.sketch, mm)
        ratios = {name: _own(each, name) / gain for name in ("snr", "cnr")}
        measures[each.scan] = ratios | {"blur_mm": mm}
    return measures


def _gain_from_blur(sketch: Sketch, mm: float) -> float:
    core = sketch.core
    points = move(brain_points(2, -CORE_DEPTH_MM), sketch.placement.template_to_scan)
    # A kernel of whole voxels would be too weak for a slight blur.
    spectrum = ndimage.fourier_gaussian(fft.fftn(core.data), mm / core.voxel_size)
    blurred = Image(fft.ifftn(spectrum).real, core.affine)
    before, after = (quality_measures(each, points).get("snr", np.nan) for each in (core, blurred))
    return after / before


def _is_beyond(ratio: float, limit: float) -> bool:
    return ratio > limit or ratio < 1 / limit


def _jumps(visit: Visit, usual: Visit, found: Difference, noise: float) -> Iterator[str]:
    than = f"than {usual.scan.stem}"
    if _is_beyond(noise, MOST_NOISE_RATIO):
        how = "Noisier" if noise > 1 else "Less noisy"
        why = "" if noise > 1 else ", as after denoising"
        yield f"{how} {than}{why}: it has {noise:.2g} times the noise."
    if (mm := abs(found.blur_mm2) ** 0.5) > MOST_BLUR_MM:
        how = "Blurrier" if found.blur_mm2 > 0 else "Sharper"
        yield f"{how} {than}: their sharpness differs by a blur of {mm:.1f} mm."
    if _is_beyond(found.contrast_ratio, MOST_CONTRAST_RATIO):
        how = "more" if found.contrast_ratio > 1 else "less"
        amount = f"{abs(found.contrast_ratio - 1):.0%} {how}"
        yield f"It has {amount} contrast between grey and white matter {than}."
    stripped, usually = (each.sketch.placement.skull_stripped for each in (visit, usual))
    if stripped != usually:
        one, other = ("This scan", usual.scan.stem) if stripped else (usual.scan.stem, "this scan")
        yield f"{one} is skull-stripped and {other} is not. Use scans that were prepared alike."
    elif stripped and _is_beyond(found.unmasked_ratio, MOST_UNMASKED_RATIO):
        how = "loosely" if found.unmasked_ratio > 1 else "tightly"
        yield f"Skull-stripped more {how} {than}. Use scans that were prepared alike."


def _motion(
    visit: Visit, usual: Visit, found: Difference, noise: float
) -> Iterator[tuple[Scan, str]]:
    """Two scans show that one of them moved. Ripple, or the sign of a ghost, says which."""
    if found.motion > MOST_MOTION:
        ripple = _own(visit, "ripple_pct") / _own(usual, "ripple_pct")
        is_clear = _is_beyond(ripple, _CLEARLY_MORE_RIPPLE)
        is_clear &= (
            not _is_beyond(noise, MOST_NOISE_RATIO) and abs(found.blur_mm2) < MOST_BLUR_MM**2
        )
        lean = ripple - 1 if is_clear else 0.0
    elif abs(found.ghost_pct) > MOST_GHOST_PCT:
        lean = found.ghost_pct
    else:
        return
    if lean:
        moved, still = (visit, usual) if lean > 0 else (usual, visit)
        seen = f"it has ringing or ghosts that {still.scan.stem} lacks"
        yield moved.scan, f"Motion is likely: {seen}. Look at the scan."
    else:
        seen = "one has ringing or ghosts that the other lacks"
        yield visit.scan, f"Motion is likely here or in {usual.scan.stem}: {seen}. Look at both."
