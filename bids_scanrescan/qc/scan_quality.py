"""Measures of noise, contrast and motion inside the brain, which need no segmentation."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bids_scanrescan.imaging.geometry import Points, move, sample
from bids_scanrescan.study.image import Image

_CUBE = np.array(list(itertools.product((-1, 0, 1), repeat=3))).T
_MAD_TO_SD = 1.4826
_FEWEST_POINTS = 1000


def saturated_pct(image: Image, brain: Points) -> float:
    """How much of the brain has its highest intensity.

    White matter that a tool has made flat is not counted: some voxels are still brighter.
    """
    values = sample(image, brain, order=0)
    values = values[np.isfinite(values)]
    return 100 * float(np.mean(values == values.max())) if values.size else 0.0


def quality_measures(image: Image, brain: Points) -> dict[str, float]:
    """Measures at the voxels nearest to `brain`; none if the image holds too little of it."""
    voxels = np.rint(move(brain, np.linalg.inv(image.affine))).astype(np.intp)
    within = ((voxels >= 1) & (voxels < np.array(image.data.shape)[:, None] - 1)).all(axis=0)
    cubes = image.data[tuple(voxels[:, None, within] + _CUBE[:, :, None])]
    # Blank and saturated voxels have no noise.
    filled = ((cubes > cubes.min(initial=np.inf)) & (cubes < cubes.max(initial=-np.inf))).all(
        axis=0
    )
    if np.count_nonzero(filled) < _FEWEST_POINTS:
        return {}
    cubes, places = cubes[:, filled], brain[:, within][:, filled]
    with np.errstate(all="ignore"):
        measures = _measures(cubes / _shading(cubes.mean(axis=0), places), image.voxel_size)
    return {name: float(value) for name, value in measures.items() if np.isfinite(value)}


def _measures(cubes: NDArray[Any], voxel_size: NDArray[np.float64]) -> dict[str, Any]:
    local, own = cubes.mean(axis=0), cubes[len(cubes) // 2]
    tissue = tissues(local)
    slopes = np.linalg.norm((_CUBE / voxel_size[:, None] / 18) @ cubes, axis=0)
    grey, white = (_away_from_edges(tissue == kind, slopes) for kind in (1, 2))
    if not (grey.any() and white.any()):
        return {}
    grey_level, white_level = np.median(own[grey]), np.median(own[white])
    contrast = white_level - grey_level
    noise = _spread((own - local)[white]) / np.sqrt(1 - 1 / len(cubes))
    return {
        "snr": white_level / noise,
        "cnr": contrast / noise,
        "contrast_pct": 200 * contrast / (white_level + grey_level),
        "cjv": (_spread(own[white]) + _spread(own[grey])) / contrast,
        "edge_sharpness_pct": 100 * np.percentile(slopes, 90) / white_level,
        "ripple_pct": 100 * np.median(slopes[white]) / white_level,
    }


def _away_from_edges(chosen: NDArray[np.bool_], slopes: NDArray[Any]) -> NDArray[np.bool_]:
    return chosen & (slopes <= np.median(slopes[chosen])) if chosen.any() else chosen


def _spread(values: NDArray[Any]) -> Any:
    return _MAD_TO_SD * np.median(np.abs(values - np.median(values)))


def tissues(values: NDArray[Any]) -> NDArray[np.intp]:
    """Fluid, grey and white matter as 0, 1 and 2, by k-means."""
    ordered = np.sort(np.minimum(values, np.percentile(values, 99)))
    means = np.percentile(ordered, (3, 40, 85))
    for _ in range(15):
        parts = np.split(ordered, np.searchsorted(ordered, (means[:-1] + means[1:]) / 2))
        means = np.array([p.mean() if p.size else m for p, m in zip(parts, means, strict=True)])
    return np.searchsorted((means[:-1] + means[1:]) / 2, values)


def _shading(values: NDArray[Any], places: Points) -> NDArray[np.float32]:
    """A quadratic gain, fitted to the white matter."""
    axes = [np.ones(len(values)), *(places - places.mean(axis=1, keepdims=True)) / 60]
    terms = np.array([a * b for a, b in itertools.combinations_with_replacement(axes, 2)])
    logs = np.log(np.maximum(values, 1e-3 * np.abs(values).max()))
    chosen = np.ones(len(values), bool)
    for _ in range(4):
        part = terms[:, chosen]
        gain = np.linalg.lstsq(part @ part.T, part @ logs[chosen])[0] @ terms
        chosen = logs - gain >= np.percentile(logs - gain, 65)
    return np.asarray(np.exp(gain), dtype=np.float32)
