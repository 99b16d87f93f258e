"""Running a timm network no further than its last wanted stage."""

import json
from collections.abc import Collection, Sequence

import numpy as np
import timm
import torch
from safetensors.torch import load_file
from torch.nn.functional import normalize

from vidmod_core import Embeddings, Inputs
from vidmod_plugins.kit.devices import Placement, to_unit
from vidmod_plugins.kit.models import loading, model_file
from vidmod_plugins.kit.pictures import all_images, by_window
from vidmod_plugins.timm import TimmOptions


class TimmEncoder:
    def __init__(self, options: TimmOptions) -> None:
        self.options = options
        self.placement = Placement.choose(options)
        with loading(options.model):
            card = json.loads(
                model_file(options.model, "config.json", options.revision).read_bytes()
            )
            self.mean, self.std = card["pretrained_cfg"]["mean"], card["pretrained_cfg"]["std"]
            weights = load_file(model_file(options.model, "model.safetensors", options.revision))
            with torch.random.fork_rng(devices=[]):
                model = timm.create_model(
                    card["architecture"],
                    pretrained=True,
                    pretrained_cfg_overlay={"state_dict": weights},
                    features_only=True,
                    out_indices=options.stages,
                )
        self.model = model.eval().to(self.placement.device, self.placement.dtype)

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        return self.encode_many([inputs], outputs)[0]

    @torch.inference_mode()
    def encode_many(
        self, batch: Sequence[Inputs], outputs: Collection[str]
    ) -> list[dict[str, Embeddings]]:
        images, vectors = all_images(batch), []
        for pixels in self.placement.batches(images, self.options.side, self.mean, self.std):
            pooled = [normalize(maps.float().mean(dim=(2, 3))) for maps in self.model(pixels)]
            vectors.append(to_unit(torch.cat(pooled, dim=1)))
        return by_window(batch, {"vectors": np.concatenate(vectors)})
