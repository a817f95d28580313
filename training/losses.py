"""What training rewards: right outlines in each scan, and the right change between two."""

import torch
from torch import Tensor

from bids_scanrescan.builtin.labeller import CLASSES

_STRUCTURES = slice(1, CLASSES.index("brainstem") + 1)
_SMALL = 300  # voxels: a sliver of a structure in a patch counts for less
_CROSS_ENTROPY = 4.0
_SETTLED = 0.003  # an error of change under this share is not pursued as hard
# A noisy estimate errs least when it understates a change, so more than the truth is asked for.
_OVERSHOOT = 1.35


def outline_loss(log_shares: Tensor, shares: Tensor, truth: Tensor) -> Tensor:
    """Both terms are least where the shares are the true partial volumes."""
    squares = (shares[:, 1:] - truth[:, 1:]).square().sum(dim=(0, 2))
    dice = squares / (2 * truth[:, 1:].sum(dim=(0, 2)) + 4 * _SMALL)
    return dice.sum() / 4 - _CROSS_ENTROPY * (truth * log_shares).sum() / truth[:, 0].numel()


def volume_loss(shares: Tensor, truth: Tensor) -> Tensor:
    """Outlines alone reward a structure of average size, whatever the brain."""
    found, true = (each[:, _STRUCTURES].sum(dim=(0, 2)) for each in (shares, truth))
    return ((found - true).abs() / (true + 2 * _SMALL)).sum() / 4


def change_loss(shares: Tensor, truth: Tensor, whole: Tensor) -> Tensor:
    """The error of each structure's change of volume between the batch's two scans.

    `whole` says which classes lie within the patch. Others also change by moving out of it.
    """
    found, true = (each[:, _STRUCTURES].sum(dim=2) for each in (shares, truth))
    wanted = true.diff(dim=0) * torch.where(whole[_STRUCTURES], _OVERSHOOT, 1)
    errors = (found.diff(dim=0) - wanted)[0] / (true.mean(dim=0) + _SMALL)
    return torch.hypot(errors, torch.tensor(_SETTLED)).sum() / 4
