"""The network in torch, for training. `inference.py` runs what `export` makes of it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from vidmod_core import Array
from vidmod_plugins.firstlook import BACKBONE
from vidmod_plugins.firstlook.inference import PIXEL_MEAN, PIXEL_SPREAD, POOLING_FLOOR
from vidmod_plugins.kit.models import loading, model_file


class Layer(nn.Module):
    """A convolution and perhaps a ReLU, with the batch normalisation between them folded in.

    Frozen statistics train better than live ones here, and folded ones cost nothing. The gain stays
    apart from the weights, so that one learning rate suits every channel.
    """

    gain: Tensor

    def __init__(self, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        state = norm.state_dict()
        gain = state["weight"] / (state["running_var"] + norm.eps).sqrt()
        self.register_buffer("gain", gain.view(-1, 1, 1, 1))
        self.weight = convolution.weight
        self.bias = nn.Parameter(state["bias"] - gain * state["running_mean"])
        self.stride, self.groups = convolution.stride[0], convolution.groups
        self.has_relu = isinstance(norm.act, nn.ReLU)

    def forward(self, maps: Tensor) -> Tensor:
        if self.groups > 1:
            # On a CPU, a depthwise convolution's gradient is many times slower in bfloat16.
            with torch.autocast("cpu", enabled=False):
                return self._convolved(maps.float())
        return self._convolved(maps)

    def _convolved(self, maps: Tensor) -> Tensor:
        weight, padding = self.weight * self.gain, self.weight.shape[-1] // 2
        maps = functional.conv2d(maps, weight, self.bias, self.stride, padding, 1, self.groups)
        return maps.relu_() if self.has_relu else maps


class Block(nn.Module):
    """Layers in a row, to whose result the input may be added."""

    def __init__(self, original: nn.Module) -> None:
        super().__init__()
        convolutions = [part for part in original.modules() if isinstance(part, nn.Conv2d)]
        norms = [part for part in original.modules() if isinstance(part, nn.BatchNorm2d)]
        self.layers = nn.Sequential(*map(Layer, convolutions, norms))
        self.adds_input = bool(getattr(original, "has_skip", False))

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.layers(maps)
        return result + maps if self.adds_input else result


class Model(nn.Module):
    """(B, side, side, 3) RGB bytes -> (B, dimension) unit vectors."""

    centre: Tensor

    def __init__(self, blocks: Sequence[Block], width: int, dimension: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*blocks).to(memory_format=torch.channels_last)
        self.register_buffer("centre", torch.zeros(width))
        self.projection = nn.Linear(width, dimension, bias=False)

    def pooled(self, pixels: Tensor) -> Tensor:
        """The generalised mean, with power 3, of each channel of the last feature map."""
        # Whole rows are standardised at a time, which is much faster than three numbers at a time.
        rows = pixels.flatten(2).float()
        mean, spread = (rows.new_tensor(v * pixels.shape[2]) for v in (PIXEL_MEAN, PIXEL_SPREAD))
        standardised = rows.sub_(mean).div_(spread).view(pixels.shape)
        maps = self.blocks(standardised.permute(0, 3, 1, 2)).float()
        pooled: Tensor = (maps.pow(3).mean(dim=(2, 3)) + POOLING_FLOOR).pow(1 / 3)
        return pooled

    def forward(self, pixels: Tensor) -> Tensor:
        pooled = self.pooled(pixels)
        with torch.autocast(pixels.device.type, enabled=False):
            return functional.normalize(self.projection(pooled - self.centre))


def pretrained_model(dimension: int) -> Model:
    """The backbone as ImageNet left it, without its classifier, and a random projection."""
    with loading(BACKBONE.name):
        file = model_file(BACKBONE.name, BACKBONE.files[0], BACKBONE.revision)
        backbone: Any = timm.create_model("mobilenetv4_conv_small")
        backbone.load_state_dict(load_file(file))
    stem = nn.Sequential(backbone.conv_stem, backbone.bn1)
    blocks = [stem, *(block for stage in backbone.blocks for block in stage)]
    return Model([Block(block) for block in blocks], backbone.num_features, dimension)


@torch.no_grad()
def restore(model: Model, arrays: Mapping[str, Array]) -> None:
    """Give the model the weights that `export` made."""
    tensors = {name: torch.from_numpy(array).float() for name, array in arrays.items()}
    matrix = tensors["projection.weight"]
    model.projection.weight.copy_(matrix)
    model.centre.copy_(-torch.linalg.pinv(matrix) @ tensors["projection.bias"])
    for number, layer in enumerate(part for part in model.modules() if isinstance(part, Layer)):
        layer.weight.copy_((tensors[f"layers.{number}.weight"] / layer.gain).nan_to_num(0, 0, 0))
        layer.bias.copy_(tensors[f"layers.{number}.bias"])


@torch.no_grad()
def export(model: Model, side: int) -> dict[str, Array]:
    """The tensors that `inference.Network` reads."""
    matrix, layout = model.projection.weight, list[tuple[int, ...]]()
    tensors = {"projection.weight": matrix, "projection.bias": -matrix @ model.centre}
    for block in (part for part in model.blocks if isinstance(part, Block)):
        layers = [part for part in block.layers if isinstance(part, Layer)]
        for place, layer in enumerate(layers, 1):
            tensors[f"layers.{len(layout)}.weight"] = layer.weight * layer.gain
            tensors[f"layers.{len(layout)}.bias"] = layer.bias
            skipped = place if block.adds_input and place == len(layers) else 0
            layout.append((layer.stride, layer.groups, layer.has_relu, skipped))
    arrays = {name: tensor.half().contiguous().numpy() for name, tensor in tensors.items()}
    return arrays | {"layout": np.array(layout, np.int32), "side": np.array([side], np.int32)}
