"""Any of open_clip's ViT models in torch: both towers, on any device."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import open_clip
import torch
from safetensors.torch import load_file

from vidmod_core import Array, QueryError
from vidmod_plugins.clip import WEIGHTS_FILE, ClipOptions
from vidmod_plugins.kit.devices import Placement
from vidmod_plugins.kit.models import loading, model_file


class TorchClip:
    def __init__(self, options: ClipOptions) -> None:
        self.options = options
        self.placement = Placement.choose(options)
        self.card = open_clip.get_pretrained_cfg(options.model, options.pretrained)
        name = options.hub_name()
        with loading(name):
            # Built without storage and then pointed at the mapped file: nothing is initialised at
            # random, and layers that never run are never read.
            with torch.device("meta"):
                self.model = open_clip.CLIP(**open_clip.get_model_config(options.model))
            weights = load_file(model_file(name, WEIGHTS_FILE))
            self.model.load_state_dict(weights, assign=True)
            self.visual = self.model.eval().visual
            self.blocks = self.visual.transformer.resblocks
        self.depth = len(self.blocks)

    def early(self, images: Sequence[Array] | Array) -> Iterator[torch.Tensor]:
        side = self.visual.image_size[0]
        batches = self.placement.batches(images, side, self.card["mean"], self.card["std"])
        return map(self._early, batches)

    def tokens(self, states: torch.Tensor) -> Array:
        return states[:, 1:].half().cpu().numpy()

    @torch.inference_mode()
    def vectors(self, states: torch.Tensor) -> Array:
        for block in self.blocks[self.options.token_blocks :]:
            states = self._placed(block)(states)
        first: torch.Tensor = self._placed(self.visual.ln_post)(states[:, 0])
        vectors: torch.Tensor = first @ self._placed(self.visual.proj)
        return vectors.float().cpu().numpy()

    @torch.inference_mode()
    def text(self, text: str) -> tuple[Array, Array]:
        """The text's (1, D) vector, and (1, words, width) states."""
        length, limit = len(self._tokenizer.encode(text)), self.model.context_length - 2
        if length > limit:
            raise QueryError(f"the text has {length} tokens and CLIP reads {limit}. Shorten it.")
        # Attention is causal, so the padding after the end marker changes nothing and is cut.
        ids = self._tokenizer([text])[:, : length + 2]
        model = self.model
        states = model.token_embedding(ids) + model.positional_embedding[: length + 2]
        mask = torch.full((length + 2, length + 2), -torch.inf).triu(1)
        states = model.ln_final(model.transformer(states.float(), attn_mask=mask))
        return (states[:, -1] @ model.text_projection).numpy(), states.numpy()

    @cached_property
    def _tokenizer(self) -> Any:
        return open_clip.get_tokenizer(self.options.model)

    def _placed(self, part: Any) -> Any:
        return part.to(self.placement.device, self.placement.dtype)

    @torch.inference_mode()
    def _early(self, pixels: torch.Tensor) -> Any:
        visual, placed = self.visual, self._placed
        patches = placed(visual.conv1)(pixels).flatten(2).transpose(1, 2)
        first = placed(visual.class_embedding).expand(len(pixels), 1, -1)
        states = torch.cat([first, patches], dim=1) + placed(visual.positional_embedding)
        states = placed(visual.ln_pre)(states)
        for block in self.blocks[: self.options.token_blocks]:
            states = placed(block)(states)
        return states
