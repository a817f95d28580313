"""The network that finds the inside of the skull, and its training on drawings of whole heads."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from nibabel.affines import from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional

from bids_scanrescan.builtin.grids import Floats, blur, grid_points, ramp, sample
from bids_scanrescan.builtin.head_size import (
    DEPTHS,
    RAYS,
    levelled,
    ray_points,
    smoothed,
    solid_angles,
    template_radii,
)
from bids_scanrescan.imaging.geometry import move
from bids_scanrescan.study.image import Image
from training.anatomy import FLUID, random_field
from training.whole_heads import drawn, label_maps, placed

log = logging.getLogger(__name__)

_STEPS, _WIDTH = 5000, 48
_DRAWINGS = 3
_SINUSES, _SOFT_TISSUE, _BONE, _MARROW = 202, 207, 215, 216
_FORAMEN_MM = -74  # the template's height below which fluid belongs to the spine
_LONG_RAY = np.arange(20.5, 130, dtype=np.float32)[:, None, None]


class RayNetwork(nn.Module):
    """A 2D network over the rays, whose channels are the samples along each."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(len(DEPTHS), _WIDTH, 3, padding=1)
        self.place = nn.Parameter(torch.zeros(1, _WIDTH, RAYS[0] // 4, RAYS[1] // 4))
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(),
                nn.Conv2d(_WIDTH, _WIDTH, 3, padding=step, dilation=step),
                nn.ReLU(),
                nn.Conv2d(_WIDTH, _WIDTH, 1),
            )
            for step in (1, 2, 4, 1)
        )
        self.last = nn.Conv2d(_WIDTH, len(DEPTHS), 1)

    def forward(self, rays: Tensor) -> Tensor:
        """Template millimetres from where the skull was expected to where it is."""
        return _offsets(self.odds(rays))

    def odds(self, rays: Tensor) -> Tensor:
        """Log odds that each sample lies inside the skull."""
        x = self.first(2 * rays - 1.5) + functional.interpolate(self.place, RAYS, mode="bilinear")
        for block in self.blocks:
            x = x + block(x)
        return 3 * self.last(x) - torch.from_numpy(DEPTHS)[:, None, None] / 2


def _offsets(odds: Tensor) -> Tensor:
    return odds.sigmoid().sum(dim=1) + float(DEPTHS[0] - 0.5)


@dataclass(frozen=True)
class Head:
    """In template space."""

    drawings: list[Image]
    cavity: Image


def train_head_size(data: Path, seed: int) -> RayNetwork:
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    heads = [_head(path, rng) for path in label_maps(data)]
    network = RayNetwork()
    weights = torch.from_numpy(solid_angles() / solid_angles().mean()).float()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, _STEPS, pct_start=0.1)
    history = []
    for step in range(1, _STEPS + 1):
        rays, offsets = map(torch.from_numpy, _example(heads[rng.integers(len(heads))], rng))
        with torch.autocast("cpu", torch.bfloat16):
            odds = network.odds(rays[None].contiguous(memory_format=torch.channels_last)).float()
        inside = (offsets - torch.from_numpy(DEPTHS)[:, None, None] + 0.5).clamp(0, 1)
        functional.binary_cross_entropy_with_logits(odds[0], inside, weights).backward()
        misses = (_offsets(odds)[0] - offsets) * weights
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
        history.append((misses.abs().mean().item(), misses.mean().abs().item()))
        if step % 250 == 0:
            log.info("skull %d: %.2f mm a ray, %.2f mm a head", step, *np.mean(history[-250:], 0))
    return network


def _head(path: Path, rng: np.random.Generator) -> Head:
    labels, to_scan = placed(path, rng)
    affine, ids = np.linalg.inv(to_scan) @ labels.affine, labels.data
    cavity = (((ids > 0) & (ids < 200)) | (ids == _SINUSES)).astype(np.float32)
    cavity = ramp(blur(cavity, 1.0), 0.3, 0.7) * (grid_points(ids.shape, affine)[2] > _FORAMEN_MM)
    drawings = [_drawing(ids, cavity, rng) for _ in range(_DRAWINGS)]
    return Head([Image(each, affine) for each in drawings], Image(cavity, affine))


def _drawing(ids: Floats, cavity: Floats, rng: np.random.Generator) -> Floats:
    """With what label maps lack: fat among muscle, patchy marrow, and the dura."""
    image, patches = drawn(ids, rng), ramp(random_field(ids.shape, 5, rng), -0.7, 0.7)
    image += (ids == _SOFT_TISSUE) * patches * np.float32(rng.uniform(0, 1.3))
    image *= 1 - (ids == _MARROW) * patches * np.float32(rng.uniform(0, 0.8))
    diploe = ramp(blur(np.isin(ids, (_BONE, _MARROW)).astype(np.float32), 1.5), 0.8, 0.95)
    image += diploe * (ids == _BONE) * (1 - patches) * np.float32(rng.uniform(0, 0.7))
    dura = ramp(np.abs(blur(cavity, 1.0) - 0.6), 0.25, 0.1) * patches[::-1]
    image += dura * np.maximum(np.float32(rng.uniform(0.2, 0.65)) - image, 0)
    return blur(image, rng.uniform(0.5, 1.2, 3))


def _example(head: Head, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Rays through a head in a random pose and scanner, and the true offset of its skull."""
    turn = Rotation.from_rotvec(rng.normal(0, 2, 3), degrees=True).as_matrix()
    scales = np.exp(rng.normal(0, 0.02, 3) + rng.normal(0, 0.02)) * [rng.choice([-1, 1]), 1, 1]
    pose = from_matvec(turn @ np.diag(scales), rng.normal(0, 1.5, 3))
    coarse = _LONG_RAY[::2] + 0.5
    radii = _LONG_RAY[0] - 0.5 + 2 * sample(head.cavity, ray_points(coarse), pose).sum(axis=0)
    expected = smoothed(radii + rng.random() ** 2 * (template_radii() - radii))
    expected += rng.normal(0, 1.2) + rng.uniform(0, 1.5) * random_field((1, *RAYS), 6, rng)[0]
    offsets = (radii - expected).clip(DEPTHS[0], DEPTHS[-1])
    # Skulls, and the fluid inside them, are thicker and thinner than in these few heads.
    beyond = DEPTHS[:, None, None] - offsets
    beyond = beyond * np.where(beyond > 0, *np.exp(rng.normal(0, 0.14, 2)))
    gap = _atrophy(ray_points(radii[None])[2], rng)
    points = ray_points(expected + offsets + beyond + np.clip(-beyond - 1, 0, gap))
    seen = sample(head.drawings[rng.integers(_DRAWINGS)], points, pose)
    fluid = np.minimum(ramp(-beyond, 0.5, 1.5), ramp(gap + beyond, -1.5, -0.5)) * ramp(gap, 0, 1)
    seen = _scanned(seen + fluid * (FLUID - seen), rng)
    if rng.random() < 0.3:
        _, y, z = move(points, pose)
        seen *= y - rng.uniform(0.6, 1.4) * z < rng.uniform(75, 110)  # defacing
    return levelled(seen), offsets.astype(np.float32)


def _atrophy(heights: Floats, rng: np.random.Generator) -> Floats:
    """Millimetres of fluid that are added between the brain and the top of the skull."""
    most = rng.uniform(0, 6) * (rng.random() < 0.35)
    return most * ramp(heights, -20, 30) * ramp(random_field((1, *RAYS), 8, rng), -2, 1)


def _scanned(rays: Floats, rng: np.random.Generator) -> Floats:
    grey, shape = rng.uniform(0.5, 0.85), rays.shape
    levels = [0, grey * rng.uniform(0.08, 0.5), grey, 1, rng.uniform(1, 3)]
    rays = np.interp(rays, [0, 0.25, 0.7, 1, 2.5], levels).astype(np.float32)
    rays = ndimage.gaussian_filter1d(rays, 0.2 + 1.2 * rng.random() ** 3, axis=0)
    rays *= np.exp(rng.uniform(0, 0.2) * random_field(shape, 16, rng))
    rays *= np.exp(rng.uniform(0, 0.1) * random_field(shape, 2, rng))
    noise = rng.uniform(0, 0.08) * rng.standard_normal((2, *shape), np.float32)
    return np.hypot(rays + noise[0], noise[1])
