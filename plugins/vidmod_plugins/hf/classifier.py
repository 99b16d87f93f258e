"""Running an image classifier, with the preprocessing and the class names that it comes with."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageClassification

from vidmod_core import Array, Detections, Frames, Inputs, ModelError
from vidmod_plugins.hf import ClassifierOptions
from vidmod_plugins.kit.devices import Placement
from vidmod_plugins.kit.pictures import all_images
from vidmod_plugins.kit.pretrained import load_image_processor, load_transformer

_ALWAYS_GIVEN_FROM = 0.05


class Classifier:
    def __init__(self, options: ClassifierOptions) -> None:
        self.top, self.placement = options.top, Placement.choose(options)
        model, missing = load_transformer(
            options.model, options.revision, kind=AutoModelForImageClassification
        )
        if missing:  # transformers makes up random weights for them
            raise ModelError(
                f'"{options.model}" has no trained classes, since it lacks {min(missing)}. '
                "Name a model for image classification."
            )
        self.model = model.to(self.placement.device, torch.float32)
        self.processor = load_image_processor(options.model, options.revision)
        config = model.config
        self.names = [str(config.id2label[number]) for number in range(config.num_labels)]
        says_multi = config.problem_type == "multi_label_classification" or len(self.names) == 1
        self.is_multi_label = says_multi if options.multi_label is None else options.multi_label

    def encode(self, inputs: Inputs, outputs: Collection[str]) -> dict[str, Detections]:
        return self.encode_many([inputs], outputs)[0]

    def encode_many(
        self, batch: Sequence[Inputs], outputs: Collection[str]
    ) -> list[dict[str, Detections]]:
        images, size = all_images(batch), self.placement.batch_size
        chances = [self._chances(images[n : n + size]) for n in range(0, len(images), size)]
        parts = np.split(np.concatenate(chances), np.cumsum([len(i[0]) for i in batch])[:-1])
        return [{"classes": self._rows(i[0], own)} for i, own in zip(batch, parts, strict=True)]

    @torch.inference_mode()
    def _chances(self, images: Sequence[Array]) -> Array:
        pixels = self.processor([Image.fromarray(i) for i in images], return_tensors="pt")
        with self.placement.autocast():
            logits = self.model(**pixels.to(self.placement.device)).logits.float()
        return np.asarray((logits.sigmoid() if self.is_multi_label else logits.softmax(1)).cpu())

    def _rows(self, frames: Frames, chances: Array) -> Detections:
        is_given = chances >= _ALWAYS_GIVEN_FROM
        np.put_along_axis(is_given, np.argsort(-chances)[:, : self.top], True, axis=1)
        rows, classes = np.nonzero(is_given)
        return Detections.of(
            [self.names[number] for number in classes],
            frames.starts[rows],
            frames.ends[rows],
            chances[rows, classes],
            frames.regions[rows],
        )
