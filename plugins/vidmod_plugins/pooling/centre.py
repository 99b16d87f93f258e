"""Taking from a query a share of what all pictures have in common.

CLIP's vectors of pictures crowd around one direction, so the most ordinary items would otherwise
come first for every image query.
"""

from collections.abc import Collection
from random import Random

import numpy as np

from vidmod_core import Embeddings, Inputs, ModelError, Sampling, Trained, TrainingError, Workshop
from vidmod_plugins.kit.weights import load_weights
from vidmod_plugins.pooling import CentreOptions, CentreSettings


class Centre:
    def __init__(self, options: CentreOptions) -> None:
        self.options = options
        self.mean = load_weights(options.weights, "centre")["mean"]

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        rows: Embeddings = inputs[0]
        if rows.vectors.shape[1] != len(self.mean):
            raise ModelError(f"{self.options.weights} is another encoder's mean. Retrain it.")
        moved = rows.vectors - self.options.share * self.mean
        return {"vectors": Embeddings.like(rows, moved / np.linalg.norm(moved, axis=1)[:, None])}


def train(workshop: Workshop, settings: CentreSettings) -> Trained:
    files = Random(workshop.seed).sample(workshop.files, min(settings.files, len(workshop.files)))
    means = [
        workshop.inputs(frames)[0].vectors.mean(axis=0)
        for file in workshop.track(files, "describing", len(files))
        if len(frames := workshop.read(file, Sampling(fps=0.25), 16))
    ]
    if not means:
        raise TrainingError("no readable video or picture. Name a folder of varied footage.")
    return Trained({"mean": np.mean(means, axis=0)}, {"files": len(means)})
