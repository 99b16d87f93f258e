"""An encoder. Gradients outlast changes of brightness, contrast and size."""

from collections.abc import Collection

import numpy as np
from PIL import Image

from vidmod_core import Embeddings, Inputs
from vidmod_plain import GradientOptions


class Gradients:
    def __init__(self, options: GradientOptions) -> None:
        self.size = options.cells, options.cells

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        frames = inputs[0]
        greys = [Image.fromarray(image).convert("F").resize(self.size) for image in frames.images]
        slopes = np.hstack(np.gradient(np.array(greys), axis=(1, 2))).reshape(len(frames), -1)
        lengths = np.linalg.norm(slopes, axis=1, keepdims=True).clip(1e-6)
        return {"vectors": Embeddings.like(frames, slopes / lengths)}
