"""The encoder that finds the keypoints which a store keeps of each frame."""

from collections.abc import Collection

import cv2
import numpy as np

from vidmod_core import WHOLE, Embeddings, Frames, Inputs
from vidmod_plugins.kit.alignment.keypoints import Keypoints
from vidmod_plugins.verify import KeypointOptions

_ITEM_PIXELS = 40_000


class KeypointEncoder:
    def __init__(self, options: KeypointOptions) -> None:
        self.count = options.count

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Embeddings]:
        frames: Frames = inputs[0][inputs[0].is_whole]
        greys = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in frames.images)
        found = (Keypoints.find(grey, WHOLE, _ITEM_PIXELS, self.count) for grey in greys)
        return {"points": Embeddings.like(frames, np.array([k.pack(self.count) for k in found]))}
