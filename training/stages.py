"""Training in stages. After each, the network labels the real heads for the next to learn from."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from bids_scanrescan.builtin.grids import Floats
from training.ageing import aged
from training.grafting import painted
from training.losses import change_loss, outline_loss, volume_loss
from training.network import Network, in_blocks
from training.prepare import load
from training.relabel import relabel
from training.scanning import two_scans
from training.whole_heads import prepare_whole_heads

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    rate: float
    mix: tuple[float, float, float]  # the shares of grafts, of real scans and of whole heads
    change: float  # the weight of the loss on change


STAGES = (
    Stage("grafts", 3000, 2e-3, (1, 0, 0), 0.3),
    Stage("heads", 6000, 1.5e-3, (0.4, 0.6, 0), 2),
    Stage("old", 5000, 1e-3, (0.2, 0.35, 0.45), 4),
    Stage("all", 2000, 5e-4, (0.35, 0.45, 0.2), 5),
)
LAST_STAGE = Stage("last", 900, 2.5e-4, (0.35, 0.4, 0.25), 3)
# An anatomy takes as long to make as two steps, so each serves a few of the steps around it.
_STEPS_EACH, _IN_USE = 8, 40
_WARM_UP, _CHECKPOINT_STEPS = 100, 250
_VOLUME_WEIGHT = 0.3
_AVERAGING = 0.998  # volumes wander from step to step, and the weights' running mean does not


def train(stage: Stage, start: Network, data: Path, work: Path, seed: int) -> Network:
    """Goes on from the stage's checkpoint, if there is one. Each step has a seed of its own."""
    network = start
    anatomy = _anatomies(stage, start, data, work, seed)
    torch.set_flush_denormal(True)  # tiny probabilities would double a step's time
    averaged = torch.optim.swa_utils.AveragedModel(
        network, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn(_AVERAGING)
    )
    matrices = [each for each in network.parameters() if each.ndim == 2]
    vectors = [each for each in network.parameters() if each.ndim == 1]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(vectors, betas=(0.9, 0.99), weight_decay=0),
    ]
    parts, path, done = [network, averaged, *optimisers], work / f"{stage.name}.pt", 0
    if path.exists():
        done, states = torch.load(path)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    history, began = [], time.process_time()
    for step in range(done, stage.steps):
        rng = np.random.default_rng([seed, *stage.name.encode(), step])
        scans, places = two_scans(anatomy(step // _STEPS_EACH + int(rng.integers(_IN_USE))), rng)
        outlines, change = _losses(network, torch.from_numpy(scans), torch.from_numpy(places))
        (outlines + stage.change * change).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        share = min((step + 1) / _WARM_UP, 1, 1.4 * (1 - step / stage.steps))
        for optimiser, factor in zip(optimisers, (1, 2), strict=True):
            optimiser.param_groups[0]["lr"] = stage.rate * share * factor
            optimiser.step()
            optimiser.zero_grad()
        averaged.update_parameters(network)
        history.append((outlines.item(), change.item()))
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == stage.steps:
            torch.save((step + 1, [part.state_dict() for part in parts]), path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            figures = (*np.mean(history, axis=0), time.process_time() - began)
            log.info(
                "%s %d: outlines %.4f, change %.4f, %.0f CPU s", stage.name, step + 1, *figures
            )
            history.clear()
    return averaged.module


def _losses(
    network: Network, scans: torch.Tensor, places: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    truth = in_blocks(scans)
    truth[:, 0] = (1 - truth[:, 1:].sum(dim=1)).clamp(min=0)
    image = scans[:, :1].contiguous(memory_format=torch.channels_last_3d)
    with torch.autocast("cpu", torch.bfloat16):
        odds = network(image, places[None, :, ::2, ::2, ::2])
    log_shares = odds.float().log_softmax(dim=1)
    shares = log_shares.exp()
    outlines = outline_loss(log_shares, shares, truth) + _VOLUME_WEIGHT * volume_loss(shares, truth)
    on_faces = scans.sum(dim=(0, 2, 3, 4)) - scans[..., 1:-1, 1:-1, 1:-1].sum(dim=(0, 2, 3, 4))
    return outlines, change_loss(shares, truth, whole=on_faces < 1)


def _anatomies(
    stage: Stage, network: Network, data: Path, work: Path, seed: int
) -> Callable[[int], Floats]:
    _, real, whole = stage.mix
    heads = relabel(network, work, work / f"labels-{stage.name}", seed) if real else []
    whole_heads = prepare_whole_heads(network, data, work / "whole-heads", seed) if whole else []
    grafts = sorted(work.glob("grafts/*-[LR].npz"))

    @lru_cache(maxsize=2 * _IN_USE)
    def anatomy(index: int) -> Floats:
        rng = np.random.default_rng([seed, *stage.name.encode(), 0, index + 1])
        paths = (grafts, heads, whole_heads)[rng.choice(3, p=stage.mix)]
        stored = load(paths[rng.integers(len(paths))])
        drawn = painted(stored, rng) if paths is grafts else stored
        # Most of the whole heads are old already.
        older = aged(drawn, 0.15 if paths is whole_heads else 0.6, rng)
        return torch.from_numpy(older).half().numpy()

    return anatomy
