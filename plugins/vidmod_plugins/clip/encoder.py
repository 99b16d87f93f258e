"""Running CLIP no further than the wanted outputs need."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import open_clip
import torch
from safetensors.torch import load_file

from vidmod_core import Array, Embeddings, Frames, Inputs, ModelError, QueryError
from vidmod_plugins.clip import ClipOptions
from vidmod_plugins.kit.devices import Placement, to_unit
from vidmod_plugins.kit.models import loading, model_file

_CLOSE_UP_SHARE = 0.85


class ClipEncoder:
    def __init__(self, options: ClipOptions) -> None:
        self.options = options
        self.placement = Placement.choose(options)
        self.card = open_clip.get_pretrained_cfg(options.model, options.pretrained)
        if not self.card.get("hf_hub"):
            raise ModelError(
                f'open_clip has no model "{options.model}" with weights "{options.pretrained}". '
                "`open_clip.list_pretrained()` lists the pairs."
            )
        name = self.card["hf_hub"].rstrip("/")
        with loading(name):
            # Built without storage and then pointed at the mapped file: nothing is initialised at
            # random, and layers that never run are never read.
            with torch.device("meta"):
                self.model = open_clip.CLIP(**open_clip.get_model_config(options.model))
            weights = load_file(model_file(name, "open_clip_model.safetensors"))
            self.model.load_state_dict(weights, assign=True)
            self.visual = self.model.eval().visual
            self.blocks = self.visual.transformer.resblocks
        if options.token_blocks > len(self.blocks):
            raise ModelError(f"{options.model} has {len(self.blocks)} blocks. Lower token_blocks.")

    @torch.inference_mode()
    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        frames: Frames = inputs[0] if "tokens" in outputs else inputs[0][inputs[0].is_whole]
        tokens, vectors, done = [], [], 0
        for pixels in self._batches(frames.images):
            states = self._early(pixels)
            whole = torch.from_numpy(frames.is_whole[done : done + len(pixels)])
            done += len(pixels)
            if "tokens" in outputs:
                tokens.append(states[:, 1:].half().cpu().numpy())
            if "vectors" in outputs and whole.any():
                vectors.append(to_unit(self._late(states[whole])))
        if vectors and self.options.close_up:
            vectors = [self._with_close_ups(np.concatenate(vectors), frames[frames.is_whole])]
        made = {"tokens": (frames, tokens), "vectors": (frames[frames.is_whole], vectors)}
        return {"words": Embeddings.empty()} | {
            output: Embeddings.like(rows, np.concatenate(parts)) if parts else Embeddings.empty()
            for output, (rows, parts) in made.items()
        }

    @torch.inference_mode()
    def encode_text(self, text: str, outputs: Collection[str]) -> dict[str, Embeddings]:
        length, limit = len(self._tokenizer.encode(text)), self.model.context_length - 2
        if length > limit:
            raise QueryError(f"the text has {length} tokens and CLIP reads {limit}. Shorten it.")
        # Attention is causal, so the padding after the end marker changes nothing and is cut.
        ids = self._tokenizer([text])[:, : length + 2]
        model = self.model
        states = model.token_embedding(ids) + model.positional_embedding[: length + 2]
        mask = torch.full((length + 2, length + 2), -torch.inf).triu(1)
        states = model.ln_final(model.transformer(states.float(), attn_mask=mask))
        made = {"vectors": to_unit(states[:, -1] @ model.text_projection), "words": states.numpy()}
        rows = {output: Embeddings.spanning(row, [0], [0]) for output, row in made.items()}
        return rows | {"tokens": Embeddings.empty()}

    @cached_property
    def _tokenizer(self) -> Any:
        return open_clip.get_tokenizer(self.options.model)

    def _batches(self, images: Sequence[Array] | Array) -> Iterator[torch.Tensor]:
        side = self.visual.image_size[0]
        return self.placement.batches(images, side, self.card["mean"], self.card["std"])

    def _with_close_ups(self, vectors: Array, frames: Frames) -> Array:
        """CLIP learned from square crops, and sees people better in one than when squashed."""
        middles = self._batches([_mirrored_middle(image) for image in frames.images])
        near = np.concatenate([to_unit(self._late(self._early(pixels))) for pixels in middles])
        return to_unit(torch.from_numpy(vectors + near))

    def _placed(self, part: Any) -> Any:
        return part.to(self.placement.device, self.placement.dtype)

    def _early(self, pixels: torch.Tensor) -> Any:
        """(B, 3, S, S) -> (B, 1 + patches, width), the class token first."""
        visual, placed = self.visual, self._placed
        patches = placed(visual.conv1)(pixels).flatten(2).transpose(1, 2)
        first = placed(visual.class_embedding).expand(len(pixels), 1, -1)
        states = torch.cat([first, patches], dim=1) + placed(visual.positional_embedding)
        states = placed(visual.ln_pre)(states)
        for block in self.blocks[: self.options.token_blocks]:
            states = placed(block)(states)
        return states

    def _late(self, states: torch.Tensor) -> Any:
        for block in self.blocks[self.options.token_blocks :]:
            states = self._placed(block)(states)
        return self._placed(self.visual.ln_post)(states[:, 0]) @ self._placed(self.visual.proj)


def _mirrored_middle(image: Array) -> Array:
    height, width = image.shape[:2]
    side = max(1, round(_CLOSE_UP_SHARE * min(height, width)))
    top, left = (height - side) // 2, (width - side) // 2
    return np.ascontiguousarray(image[top : top + side, left : left + side][:, ::-1])
