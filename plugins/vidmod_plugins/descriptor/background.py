"""The `background` component: score normalisation for any vectors."""

from collections.abc import Collection

import numpy as np

from vidmod_core import (
    Embeddings,
    Inputs,
    ModelError,
    Sampling,
    Trained,
    TrainingError,
    Workshop,
)
from vidmod_plugins.descriptor import BackgroundOptions, BackgroundSettings
from vidmod_plugins.kit.alignment.background import with_biases
from vidmod_plugins.kit.weights import load_weights


class Background:
    def __init__(self, options: BackgroundOptions) -> None:
        if options.weights is None:
            raise ModelError('"background" needs `weights`. Run `vidmod train background`.')
        self.options = options
        self.rows = load_weights(options.weights, "background")["background"].astype(np.float32)

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        if inputs[0].vectors.shape[1] != self.rows.shape[1]:
            raise ModelError(f"{self.options.weights} holds another encoder's vectors. Retrain it.")
        return {"vectors": with_biases(inputs[0], self.rows, self.options)}


def train(workshop: Workshop, settings: BackgroundSettings) -> Trained:
    parts = []
    for file in workshop.track(workshop.files, "describing", len(workshop.files)):
        if len(frames := workshop.read(file, Sampling(fps=0.25), 60)):
            parts.append(workshop.inputs(frames)[0].vectors)
    if not parts:
        raise TrainingError("no readable video or picture. Name footage that you will not bank.")
    rows = np.random.default_rng(workshop.seed).permutation(np.concatenate(parts))
    kept = rows[: settings.background_rows].astype(np.float16)
    return Trained({"background": kept}, {"rows": len(kept)})
