"""From a person's roughly matched scans and their labels, to how each scan differs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bids_scanrescan.builtin.change.difference import Reference, mean_of
from bids_scanrescan.builtin.change.displacement import cores, displacements, surroundings
from bids_scanrescan.builtin.change.motion import Motion
from bids_scanrescan.builtin.change.outline import lost_at_outline
from bids_scanrescan.builtin.change.residuals import unfollowed
from bids_scanrescan.builtin.fields import expand
from bids_scanrescan.builtin.grids import Floats, Mask
from bids_scanrescan.builtin.labeller import Shares
from bids_scanrescan.builtin.region import View, region_box, region_voxels
from bids_scanrescan.study.structures import BY_LABEL


@dataclass(frozen=True)
class Change:
    """Of one scan against the person's mean. Fractions of a structure are by label id."""

    terms: Floats  # of its displacement
    lost: dict[int, float]  # at the outline, beyond what the displacement says
    unexplained: dict[int, float]  # holding another tissue than in the other scans


def changes_of(
    views: Sequence[View],
    masks: Sequence[Mask],
    images: list[Floats],
    start: Floats,
    gain: Floats,
    shares: Shares,
) -> list[Change]:
    """`images` are the views displaced by the terms `start`. They are overwritten."""
    near = surroundings(shares)
    points = np.flatnonzero(near)
    gains, near_masks = gain.take(points), [mask & near for mask in masks]

    def seen(terms: Floats) -> list[Floats]:
        for image, view, own in zip(images, views, terms, strict=True):
            places = expand(own).reshape(3, -1).take(points, axis=1)
            places += region_voxels().reshape(3, -1).take(points, axis=1)
            image.put(points, view.intensities(places) / gains)
        motion.remove(images)
        return images

    for image in images:
        image /= gain
    mean = mean_of(images, masks)
    fluid = _level(mean, shares, "lateral_ventricle", 10)  # its rim and plexus are brighter
    grey = _level(mean, shares, "hippocampus", 50)
    motion = Motion(views, images, near_masks, grey)
    motion.remove(images)
    reference = Reference(images, near_masks, grey)
    terms = displacements(seen, reference, start, cores(shares))
    mean = mean_of(seen(terms), masks)
    lost = lost_at_outline(reference.darkening(images), near_masks, mean, shares, fluid)
    return list(map(Change, terms, lost, unfollowed(images, masks, shares, fluid)))


def _level(mean: Floats, shares: Shares, name: str, percentile: float) -> float:
    parts = [part for label, part in shares.items() if BY_LABEL[label].name == name]
    values = np.concatenate([mean[region_box(part)][part.data > 0.5] for part in parts])
    return float(np.percentile(values if values.size else mean, percentile))
