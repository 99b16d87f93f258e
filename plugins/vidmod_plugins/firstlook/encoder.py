"""The first look as an encoder."""

from collections.abc import Collection

import numpy as np

from vidmod_core import Embeddings, Inputs
from vidmod_plugins.firstlook import FirstLookOptions
from vidmod_plugins.firstlook.inference import Network
from vidmod_plugins.kit.alignment.background import with_biases
from vidmod_plugins.kit.pictures import originals
from vidmod_plugins.kit.weights import load_weights


class FirstLook:
    """Its weights hold their own background set, so the two can never be out of step."""

    def __init__(self, options: FirstLookOptions) -> None:
        self.options = options
        tensors = load_weights(options.weights, "firstlook")
        self.network = Network(tensors)
        self.background = tensors["background"].astype(np.float32)

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        frames = inputs[0]
        # A picture that stays on the screen is described once.
        new, places = np.unique(originals(frames), return_inverse=True)
        rows = Embeddings.like(frames, self.network(frames.images[new])[places])
        return {"vectors": with_biases(rows, self.background, self.options)}
