"""The descriptor as an encoder."""

from collections.abc import Collection

import numpy as np

from vidmod_core import Embeddings, Inputs, ModelError
from vidmod_plugins.descriptor import DescriptorOptions
from vidmod_plugins.descriptor.inference import Network
from vidmod_plugins.kit.alignment.background import with_biases
from vidmod_plugins.kit.weights import load_weights


class Descriptor:
    """Its weights hold their own background set, so the two can never be out of step."""

    def __init__(self, options: DescriptorOptions) -> None:
        self.options = options
        tensors = load_weights(options.weights, "descriptor", "ensemble")
        self.model = Network(tensors)
        self.background = tensors["background"].astype(np.float32)

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        widths = [rows.vectors.shape[-1] for rows in inputs]
        if widths != self.model.widths:
            raise ModelError(
                f"{self.options.weights} was trained on tokens of widths {self.model.widths}, "
                f"and gets {widths}. Retrain it with `vidmod train descriptor --deployment FILE`."
            )
        rows = Embeddings.like(inputs[0], self.model([rows.vectors for rows in inputs]))
        return {"vectors": with_biases(rows, self.background, self.options)}
