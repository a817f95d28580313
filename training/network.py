"""The labeller's network: a U-Net at 2, 4 and 8 mm, whose last step draws the outlines at 1 mm."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bids_scanrescan.builtin.labeller import CLASSES

_WIDTHS = (32, 64, 96)
_VOXEL_FEATURES = 16
_LEAST_LOG_ODDS = -11.0  # at one corner of a cell, for the other seven to matter


class Convolution(nn.Module):
    """Its weights are kept as a matrix, which is what the Muon optimiser takes."""

    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1):
        super().__init__()
        self.shape, self.stride = (outputs, size, size, size, inputs), stride
        fan_in = inputs * size**3
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.view(self.shape).permute(0, 4, 1, 2, 3)
        padding = (self.shape[1] - self.stride) // 2
        return functional.conv3d(x, weight, self.bias, self.stride, padding)


class Doubling(Convolution):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(outputs, inputs, 2, gain=1.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.view(self.shape).permute(0, 4, 1, 2, 3)
        return functional.conv_transpose3d(x, weight, self.bias, 2)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = Convolution(width, width, 3, gain=1.4)
        self.second = Convolution(width, width, 3, gain=0.3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(functional.relu(self.first(x)))


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = _WIDTHS
        self.stem = Convolution(1, fine, 4, 2, gain=1.4)
        self.place = Convolution(3, fine, 1, gain=0.5)
        self.fine_down = Convolution(fine, fine, 3, gain=1.4)
        self.middle_down = nn.Sequential(Convolution(fine, middle, 2, 2), Residual(middle))
        self.coarse = nn.Sequential(
            Convolution(middle, coarse, 2, 2),
            Residual(coarse),
            Residual(coarse),
            Doubling(coarse, middle),
        )
        self.middle_up = nn.Sequential(Residual(middle), Doubling(middle, fine))
        self.fine_up = Residual(fine)
        self.voxel_features = Convolution(fine, 8 * _VOXEL_FEATURES, 1)
        self.intensity = nn.Parameter(0.5 * torch.randn(_VOXEL_FEATURES))
        self.classes = nn.Parameter(0.1 * torch.randn(len(CLASSES) * _VOXEL_FEATURES))
        self.class_bias = nn.Parameter(4 * torch.eye(len(CLASSES))[0])

    def forward(self, image: Tensor, places: Tensor) -> Tensor:
        """Log odds as (batch, class, voxel), with the voxels in the order of `in_blocks`.

        `places` holds the region's voxel coordinates at 2 mm.
        """
        image = centred(image)
        voxels = in_blocks(image).reshape(len(image), 8, -1)
        return self.odds(self.cell_features(image, places).flatten(2), voxels)

    def cell_features(self, image: Tensor, places: Tensor) -> Tensor:
        fine = self.stem(image)
        fine = fine + functional.relu(self.fine_down(functional.relu(fine)))
        middle = self.middle_down(functional.relu(fine + self.place(places / 32 - 2)))
        return self.fine_up(fine + self.middle_up(middle + self.coarse(middle)))

    def odds(self, cells: Tensor, voxels: Tensor, corners: slice = slice(None)) -> Tensor:
        """For these corners of each 2 mm cell, from its features and its voxels' intensities."""
        # Plain matrix products, which are far quicker at 1 mm than convolutions with few channels.
        weight = self.voxel_features.weight.view(_VOXEL_FEATURES, 8, -1)[:, corners].flatten(0, 1)
        bias = self.voxel_features.bias.view(_VOXEL_FEATURES, 8)[:, corners].reshape(-1, 1)
        features = (weight @ cells + bias.to(cells.dtype)).reshape(len(cells), _VOXEL_FEATURES, -1)
        seen = voxels[:, corners].flatten(1)[:, None].to(cells.dtype)
        features = functional.relu(features + self.intensity[:, None].to(cells.dtype) * seen)
        return self.classes.view(len(CLASSES), -1) @ features + self.class_bias[:, None]


class NearStructures(nn.Module):
    """The network as it is shipped: its last step skips the cells that are far from any class."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The chosen cells' flat indices, and the probabilities as (class, corner, cell)."""
        shape, image = [size // 2 for size in image.shape], centred(image[None, None])
        cells = self.network.cell_features(image, _places(shape)).flatten(2)
        voxels = in_blocks(image).reshape(1, 8, -1)
        odds = self.network.odds(cells, voxels, slice(1))[0]
        best = (odds[1:].amax(dim=0) - odds[0]).reshape(1, *shape)
        chosen = (best.flatten() > _LEAST_LOG_ODDS).nonzero()[:, 0]
        odds = self.network.odds(cells[..., chosen], voxels[..., chosen])[0]
        odds = (odds - odds.amax(dim=0)).clamp(min=-30).exp()
        return chosen, (odds / odds.sum(dim=0)).reshape(len(CLASSES), 8, -1)


def centred(image: Tensor) -> Tensor:
    return 4 * (image.clamp(0, 2) - 0.7)


def _places(cells: list[int]) -> Tensor:
    return 2.0 * torch.stack(torch.meshgrid(*map(torch.arange, cells), indexing="ij"))[None]


def in_blocks(values: Tensor) -> Tensor:
    """(batch, channel, x, y, z) flattened so that each corner of the 2 mm cells comes in turn."""
    batch, channels, x, y, z = values.shape
    split = values.reshape(batch, channels, x // 2, 2, y // 2, 2, z // 2, 2)
    return split.permute(0, 1, 3, 5, 7, 2, 4, 6).reshape(batch, channels, -1)


def probabilities(network: Network, image: Tensor) -> Tensor:
    """Of each class on the grid of `image`, which is one whole side of the region."""
    x, y, z = (size // 2 for size in image.shape)
    shares = network(image[None, None], _places([x, y, z])).softmax(dim=1)
    return (
        shares.reshape(-1, 2, 2, 2, x, y, z).permute(0, 4, 1, 5, 2, 6, 3).reshape(-1, *image.shape)
    )
