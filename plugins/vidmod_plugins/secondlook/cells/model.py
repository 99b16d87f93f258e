"""The network in torch, for training, and its loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from vidmod_plugins.secondlook.cells.network import BITS, GRID, LAYERS

_TOGETHER = 2  # A cell competes with the cells of this many pictures.
_CHANCE_WEIGHT = 4.0


class Model(nn.Module):
    """(B, 1, SIDE, SIDE) prepared pictures -> (B, BITS, GRID, GRID) codes.

    The first layer has no bias and keeps only the size of its result. So a picture and its negative
    have the same codes, and so do looks that turn only some tones round.
    """

    def __init__(self) -> None:
        super().__init__()
        widths = [1, *(channels for channels, _, _ in LAYERS)]
        self.layers = nn.ModuleList(
            nn.Conv2d(widths[n], channels, kernel, stride, (kernel - stride) // 2, bias=n > 0)
            for n, (channels, kernel, stride) in enumerate(LAYERS)
        )
        for name, parameter in self.named_parameters():
            if name.endswith("weight"):
                nn.init.kaiming_normal_(parameter)
                parameter.data -= parameter.data.mean(dim=(1, 2, 3), keepdim=True)
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        first, *middle, last = self.layers
        maps = first(pictures).abs()
        for layer in middle:
            maps = layer(maps).relu_()
        codes: Tensor = last(maps)
        return codes


def cell_loss(
    items: Tensor, copies: Tensor, places: Tensor, counts: Tensor, temperature: float
) -> Tensor:
    """InfoNCE between the signs of an item's cells and the codes at the same places of its copy.

    items, copies: (B, BITS, GRID, GRID). places: (B, GRID, GRID, 2), where each of the item's cells
    lies in the copy, from -1 to 1. counts: (B, GRID, GRID) bool, the cells to learn from.
    """
    # Padding tells a cell where it lies. This term keeps unrelated pictures from agreeing on that.
    by_place = functional.normalize(torch.cat([items, copies]), dim=1)
    unrelated = (by_place * by_place.roll(1, dims=0)).sum(dim=1).mean(dim=0)
    chance = _CHANCE_WEIGHT * (unrelated.mean() + unrelated.square().mean())
    copies = functional.grid_sample(copies, places, padding_mode="border", align_corners=False)
    items, copies = (
        codes.permute(0, 2, 3, 1).reshape(-1, _TOGETHER * GRID * GRID, BITS)
        for codes in (items, copies)
    )
    soft = torch.tanh(functional.normalize(items, dim=2) * (1.5 * BITS**0.5))
    signs = soft + (soft.sign() - soft).detach()  # The gradient passes straight through.
    logits = functional.normalize(copies, p=1, dim=2) / temperature @ signs.transpose(1, 2)
    counts = counts.reshape(len(logits), -1)
    own = logits.diagonal(dim1=1, dim2=2)
    # The scale is absolute too: a cell must beat a fixed level, so that one threshold serves all.
    rivals = torch.logaddexp(logits.logsumexp(dim=2), own.new_tensor(0.5 / temperature))
    return ((rivals - own) * counts).sum() / counts.sum().clamp_min(1) + chance
