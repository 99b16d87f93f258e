"""Running a transformers image model."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from vidmod_core import Embeddings, Inputs
from vidmod_plugins.hf import HfOptions
from vidmod_plugins.kit.devices import Placement, to_unit
from vidmod_plugins.kit.pictures import all_images, by_window
from vidmod_plugins.kit.pretrained import load_image_processor, load_transformer


class HfEncoder:
    def __init__(self, options: HfOptions) -> None:
        self.side = options.side
        self.placement = Placement.choose(options)
        # A ViT classifier's checkpoint has no pooler, and the one made up for it would be random.
        model, missing = load_transformer(options.model, revision=options.revision)
        self.has_pooler = not any("pooler" in name for name in missing)
        self.model = getattr(model, "vision_model", model).to(self.placement.device)
        processor = load_image_processor(options.model, options.revision)
        self.mean, self.std = processor.image_mean, processor.image_std

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        return self.encode_many([inputs], outputs)[0]

    @torch.inference_mode()
    def encode_many(
        self, batch: Sequence[Inputs], outputs: Collection[str]
    ) -> list[dict[str, Embeddings]]:
        images, vectors, tokens = all_images(batch), [], []
        for pixels in self.placement.batches(images, self.side, self.mean, self.std):
            with self.placement.autocast():
                result = self.model(pixel_values=pixels)
            states = result.last_hidden_state
            if states.ndim == 4:  # a convolutional map, (B, C, H, W)
                states = states.flatten(2).transpose(1, 2)
            pooled = getattr(result, "pooler_output", None) if self.has_pooler else None
            vectors.append(to_unit(states.mean(1) if pooled is None else pooled.flatten(1)))
            if "tokens" in outputs:
                tokens.append(states.half().cpu().numpy())
        made = {"vectors": vectors, "tokens": tokens}
        return by_window(batch, {name: np.concatenate(made[name]) for name in outputs})
