"""Real anatomies, young and old, that come as label maps of whole heads without images.

Each is drawn as a T1w image. Its outlines follow another protocol than HOA 2, so they are moved by
the mean distance between the two protocols. Every head's volume changes by the same factor, so
that atrophy stays as large as it was.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage, optimize

from bids_scanrescan.builtin.grids import Floats, blur, canonical, grid_points, ramp, sample
from bids_scanrescan.builtin.placement import place
from bids_scanrescan.imaging.geometry import bounding_box
from bids_scanrescan.study.image import Affine, Image
from training import sources
from training.anatomy import (
    FLUID,
    FLUIDS,
    GREY,
    SIDE,
    TISSUES,
    VENTRICLE,
    WHOLE,
    WHOLE_GRID,
    random_field,
    sides_of,
)
from training.grafting import outlines_of
from training.network import Network
from training.prepare import save
from training.relabel import labelled

OUTER_FLUID = 24
VESSELS = (202, 214)
# The ids of each tissue, and the range of its intensity where white matter is 1.
_INTENSITIES = {
    (2, 41, 7, 46): (1.0, 1.0),  # white matter
    (3, 42, 8, 47, 17, 53, 18, 54): (0.67, 0.73),  # cortex, hippocampus and amygdala
    (4, 43, 5, 44, 14, 15, 72, OUTER_FLUID): (0.2, 0.28),
    (10, 49, 12, 51): (0.8, 0.86),  # thalamus and putamen
    (11, 50, 26, 58): (0.72, 0.78),  # caudate and accumbens
    (13, 52, 16, 28, 60, 85, 212, 230): (0.88, 0.98),  # pallidum, brainstem, cord and nerves
    (25, 57): (0.5, 0.8),  # lesions of the white matter
    (30, 62, 136, 137, 163, 164): (0.35, 0.6),  # small vessels and choroid plexus
    (202,): (0.3, 0.8),
    (214,): (0.2, 1.5),
    (206,): (0.15, 0.3),  # eyes
    (207,): (0.5, 1.2),  # muscle and fat
    (208, 209): (0.45, 0.8),  # eye muscles and mucosa
    (211,): (0.5, 1.3),  # skin
    (215,): (0.03, 0.25),  # compact bone
    (216,): (0.3, 1.3),  # marrow
}
_YOUNG_VENTRICLE = 12_000  # voxels of one side, at most
_DRAWINGS = 3
_MISLABELLED = ("head07_dseg.nii.gz", 0)  # most of this left hippocampus is labelled as cortex


@dataclass(frozen=True)
class Difference:
    """Between the two protocols, for one structure of young people."""

    distance: Floats  # how far HOA 2's outline lies outside the other
    centre: Floats
    ratio: float  # of HOA 2's volume to the other


def label_maps(data: Path) -> list[Path]:
    return sorted(data.glob("training/whole-heads/*_dseg.nii.gz"))


def drawn(labels: Floats, rng: np.random.Generator) -> Floats:
    """An image in which each tissue has one intensity."""
    levels = np.zeros(256, np.float32)
    for ids, (darkest, brightest) in _INTENSITIES.items():
        levels[list(ids)] = rng.uniform(darkest, brightest)
    return levels[labels]


def placed(path: Path, rng: np.random.Generator) -> tuple[Image, Affine]:
    """A label map, and the template's place in it as the app would find it."""
    stored = canonical(sources.read(path))
    labels = Image(stored.data.astype(np.uint8), stored.affine)
    image = Image(drawn(labels.data, rng), labels.affine)
    return labels, np.array(place(image).template_to_scan)


def prepare_whole_heads(network: Network, data: Path, folder: Path, seed: int) -> list[Path]:
    """A few anatomies for each side of each head, which differ in their drawing."""
    done = folder / "done"
    if not done.exists():
        rng = np.random.default_rng([seed, *folder.name.encode()])
        sides = [side for path in label_maps(data) for side in _sides(path, rng)]
        young = [each for each in sides if each[1][VENTRICLE - 1].sum() < _YOUNG_VENTRICLE]
        protocol = _protocol_difference(network, young, rng)
        for index, (images, classes) in enumerate(sides):
            classes = _in_our_protocol(classes.astype(np.float32), images[0], protocol)
            for count, image in enumerate(images):
                save(folder / f"{index}-{count}.npz", np.concatenate([image[None], classes]))
        done.touch()
    return sorted(folder.glob("*.npz"))


def _sides(path: Path, rng: np.random.Generator) -> list[tuple[list[Floats], Floats]]:
    """For each side, its drawings and the share of each class in each voxel."""
    labels, to_scan = placed(path, rng)
    to_scan = to_scan @ WHOLE_GRID

    def on_box(values: Floats) -> Floats:
        return sample(Image(blur(values, 0.55), labels.affine), grid_points(WHOLE), to_scan)

    cisterns = on_box((labels.data == OUTER_FLUID).astype(np.float32))
    images = [_lifelike(on_box(drawn(labels.data, rng)), cisterns, rng) for _ in range(_DRAWINGS)]
    outlined = sources.with_plexus_as_ventricle(labels)
    outlines = outlines_of(sources.shares(outlined, sources.FREESURFER, to_scan))
    return [
        ([sides_of(image)[side] for image in images], outlines[side].classes.astype(np.float16))
        for side in (0, 1)
        if (path.name, side) != _MISLABELLED
    ]


def _lifelike(image: Floats, cisterns: Floats, rng: np.random.Generator) -> Floats:
    """Adds what label maps lack: soft edges to the white matter, texture, vessels and membranes."""
    white = np.maximum(image - GREY, 0)
    fading = ramp(random_field(WHOLE, 8, rng), -1.5, 1.5) * ramp(image, FLUID + 0.15, GREY)
    image = image + fading * (blur(white, rng.uniform(0.8, 1.5)) - white)
    image *= 1 + 0.02 * random_field(WHOLE, 3, rng) + 0.02 * random_field(WHOLE, 1.1, rng)
    # One smooth field is zero on sheets, and two are both zero along curves.
    for fields, width, brightest in ((1, 0.06, 0.55), (2, 0.22, 1.3), (2, 0.14, 0.9)):
        distance = np.linalg.norm(random_field((fields, *WHOLE), 4.5, rng), axis=0)
        share = cisterns * blur(ramp(distance, 1.3 * width, 0.7 * width), 0.5)
        image += share * (rng.uniform(0.4, brightest) - image)
    return image


def _protocol_difference(
    network: Network, young: list[tuple[list[Floats], Floats]], rng: np.random.Generator
) -> dict[int, Difference]:
    """The network has learnt HOA 2's outlines in young people, so it stands in for the tracers."""
    pairs = [(labelled(network, images[0], rng), classes) for images, classes in young]
    found = {}
    for channel in TISSUES:
        centres = [_centre(classes[channel - 1]) for _, classes in pairs]
        middle, sums = np.mean(centres, axis=0), np.zeros((2, *SIDE), np.float32)
        for (ours, classes), centre in zip(pairs, centres, strict=True):
            theirs = _depth(classes[channel - 1].astype(np.float32))
            surface = np.abs(theirs) < 1
            difference = (_depth(ours[channel]) - theirs) * surface
            sums += _shifted(np.stack([difference, surface]), middle - centre)
        total, weight = blur(sums, 2.0) + 0.02 * blur(sums, 6.0)
        ratios = [
            ours[channel].sum() / theirs[channel - 1].sum(dtype="f4") for ours, theirs in pairs
        ]
        found[channel] = Difference(total / (weight + 1e-4), middle, float(np.median(ratios)))
    return found


def _in_our_protocol(classes: Floats, image: Floats, protocol: dict[int, Difference]) -> Floats:
    fluids, tissues = np.subtract(FLUIDS, 1), np.subtract(TISSUES, 1)
    free = (1 - classes[fluids].sum(axis=0)).clip(min=0)
    wet = ramp(blur(1 - np.minimum(free, ramp(image, FLUID, GREY - 0.1)), 0.8), 0.1, 0.3)
    moved = classes.copy()
    for channel, difference in protocol.items():
        moved[channel - 1] = _moved(classes[channel - 1], difference, wet)
    moved[tissues] *= np.minimum(free / (moved[tissues].sum(axis=0) + 1e-6), 1)
    return moved


def _moved(own: Floats, difference: Difference, wet: Floats) -> Floats:
    """No protocol moves an edge that faces fluid, so the other edges make up the volume."""
    depth = _depth(own) + _shifted(difference.distance, _centre(own) - difference.centre)

    def grown(mm: float) -> Floats:
        return wet * own + (1 - wet) * ramp(depth + np.float32(mm), -0.8, 0.8)

    def miss(mm: float) -> float:
        return abs(grown(mm).sum() - difference.ratio * own.sum())

    return grown(optimize.minimize_scalar(miss, bounds=(-1.5, 1.5), options={"xatol": 0.01}).x)


def _centre(shares: Floats) -> Floats:
    return np.array(ndimage.center_of_mass(shares.astype(np.float32)))


def _shifted(values: Floats, voxels: Floats) -> Floats:
    return np.roll(values, np.round(voxels).astype(int), axis=(-3, -2, -1))


def _depth(shares: Floats) -> Floats:
    """Voxels from the outline, positive inside."""
    depth, box = np.full(SIDE, -12, np.float32), bounding_box(shares > 0.5, 12)
    part = shares[box]
    inside = part > 0.5
    steps = ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)
    depth[box] = np.where(np.abs(steps) <= 1, 1.6 * (part - 0.5), steps - np.sign(steps) / 2)
    return depth
