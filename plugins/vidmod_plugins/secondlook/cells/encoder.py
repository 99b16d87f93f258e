"""The encoder that makes what a store keeps of each frame's cells."""

from collections.abc import Collection

from vidmod_core import Embeddings, Inputs
from vidmod_plugins.kit.pictures import squash
from vidmod_plugins.kit.weights import load_weights
from vidmod_plugins.secondlook import CellOptions
from vidmod_plugins.secondlook.cells.codes import packed
from vidmod_plugins.secondlook.cells.network import SIDE, Network


class CellEncoder:
    def __init__(self, options: CellOptions) -> None:
        self.network = Network(load_weights(options.weights, "cells"))

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        codes, has_texture = self.network([squash(image, SIDE) for image in inputs[0].images])
        return {"codes": Embeddings.like(inputs[0], packed(codes, has_texture, self.network.mark))}
