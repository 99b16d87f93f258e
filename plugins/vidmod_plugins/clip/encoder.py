"""Running CLIP no further than the wanted outputs need."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from vidmod_core import Array, Embeddings, Frames, Inputs, ModelError
from vidmod_plugins.clip import INT8_PATCH_SIDES, ClipOptions
from vidmod_plugins.kit.onnx.providers import has_cuda
from vidmod_plugins.kit.pictures import originals

if TYPE_CHECKING:
    from vidmod_plugins.clip.model import TorchClip

_CLOSE_UP_SHARE = 0.85


class Tower(Protocol):
    """CLIP's image side, cut in two after `token_blocks`."""

    depth: int

    def early(self, images: Sequence[Array] | Array) -> Iterator[Any]:
        """Batches of (B, 1 + patches, width) states, the class token first."""

    def tokens(self, states: Any) -> Array:
        """(B, patches, width) float16"""

    def vectors(self, states: Any) -> Array:
        """(B, D) float32, of any length"""


class ClipEncoder:
    def __init__(self, options: ClipOptions) -> None:
        self.options = options
        self.tower: Tower
        self.token_tower: Tower  # for when no vectors are wanted
        # Each runtime is imported only if it is used: torch alone takes seconds.
        if _runs_in_int8(options):
            from vidmod_plugins.clip.int8 import Int8Tower

            # Coarse rounding does not hurt the copy descriptor, but costs search a few hits in 100.
            self.tower = Int8Tower(options, is_fine=True)
            self.token_tower = Int8Tower(options, is_fine=False)
        else:
            self.tower = self.token_tower = self._torch
        if options.token_blocks > self.tower.depth:
            raise ModelError(f"{options.model} has {self.tower.depth} blocks. Lower token_blocks.")

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        frames: Frames = inputs[0] if "tokens" in outputs else inputs[0][inputs[0].is_whole]
        firsts, sources = np.unique(originals(frames), return_inverse=True)
        distinct = frames[firsts]
        is_whole, tokens, vectors, done = distinct.is_whole, [], [], 0
        tower = self.tower if "vectors" in outputs else self.token_tower
        for states in tower.early(distinct.images):
            whole = is_whole[done : done + len(states)]
            done += len(states)
            if "tokens" in outputs:
                tokens.append(tower.tokens(states))
            if "vectors" in outputs and whole.any():
                vectors.append(tower.vectors(states[whole]))
        made = dict.fromkeys(("tokens", "vectors", "words"), Embeddings.empty())
        if tokens:
            made["tokens"] = Embeddings.like(frames, np.concatenate(tokens)[sources])
        if vectors:
            units = _unit(np.concatenate(vectors))
            if self.options.close_up:
                units = _unit(units + self._close_ups(distinct.images[is_whole]))
            places = (is_whole.cumsum() - 1)[sources[frames.is_whole]]
            made["vectors"] = Embeddings.like(frames[frames.is_whole], units[places])
        return made

    def encode_text(self, text: str, outputs: Collection[str]) -> dict[str, Embeddings]:
        vector, words = self._torch.text(text)
        made = {"vectors": _unit(vector), "words": words}
        rows = {output: Embeddings.spanning(row, [0], [0]) for output, row in made.items()}
        return rows | {"tokens": Embeddings.empty()}

    @cached_property
    def _torch(self) -> "TorchClip":
        from vidmod_plugins.clip.model import TorchClip

        return TorchClip(self.options)

    def _close_ups(self, images: Array) -> Array:
        """CLIP learned from square crops, and sees people better in one than when squashed."""
        batches = self.tower.early([_mirrored_middle(image) for image in images])
        return _unit(np.concatenate([self.tower.vectors(states) for states in batches]))


def _runs_in_int8(options: ClipOptions) -> bool:
    is_known = (options.model, options.pretrained) in INT8_PATCH_SIDES
    if not (options.int8 and is_known and options.precision == "auto"):
        return False
    return options.device == "cpu" or (options.device == "auto" and not has_cuda())


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _mirrored_middle(image: Array) -> Array:
    height, width = image.shape[:2]
    side = max(1, round(_CLOSE_UP_SHARE * min(height, width)))
    top, left = (height - side) // 2, (width - side) // 2
    return np.ascontiguousarray(image[top : top + side, left : left + side][:, ::-1])
