"""Training the classifier and the heat map on self-made copies, then calibrating the score."""

from random import Random

import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from vidmod_core import Trained, TrainingError, Workshop
from vidmod_plugins.hrnet import HrnetSettings
from vidmod_plugins.hrnet.maps import Lesson, batch, lesson
from vidmod_plugins.hrnet.matcher import findings, terms
from vidmod_plugins.hrnet.model import Networks
from vidmod_plugins.kit.alignment.calibration import Calibration, Example
from vidmod_plugins.kit.alignment.similarity import SimilarityMap
from vidmod_plugins.kit.optimising import Step, optimise
from vidmod_plugins.kit.training.holdout import half_tensors, seeded
from vidmod_plugins.kit.training.synthetic_uploads import SyntheticBank


def train(workshop: Workshop, settings: HrnetSettings) -> Trained:
    bank = SyntheticBank(workshop, settings.fps)
    uploads = list(bank.uploads(settings.uploads))
    learned, spare = uploads[len(uploads) // 3 :], uploads[: len(uploads) // 3]
    lessons = [
        lesson(
            SimilarityMap(upload.query[0], bank.items[item][0]),
            [copy for copy in upload.copies if copy.item == item],
        )
        for upload in learned
        for item in upload.candidates
    ]
    copies = [one for one in lessons if one.target.any()]
    misses = sorted((one for one in lessons if not one.target.any()), key=lambda m: -m.cells.max())
    if not copies or not misses:
        raise TrainingError(
            "the examples must hold both copies and near misses. Use more footage or uploads."
        )
    # Lookalikes, and whatever else resembles an item most, are the hard negatives.
    kinds = [copies, copies, copies, misses[: len(copies)], misses]

    def draw(rng: Random) -> list[Lesson]:
        return [rng.choice(rng.choice(kinds)) for _ in range(rng.choice([1, 1, 1, 2]))]

    def loss(step: Step) -> torch.Tensor:
        drawn = [draw(step.rng) for _ in range(settings.batch_size)]
        maps, targets = (t.to(step.device) for t in batch(drawn, step.rng))
        maps = maps.contiguous(memory_format=torch.channels_last)
        heat = cross_entropy(networks.heat(maps).float(), targets, maps[:, 1], reduction="sum")
        has_copy = (targets.amax(dim=(1, 2)) > 0).float()
        return heat / len(maps) / 10 + cross_entropy(networks.classifier(maps).float(), has_copy)

    with seeded(workshop.seed):
        networks = Networks()
        optimise(
            workshop, networks, loss, settings.steps, settings.learning_rate, mixed_precision=True
        )

    examples: list[Example] = []
    for upload in workshop.track(spare, "calibrating", len(spare)):
        maps = (SimilarityMap(upload.query[0], bank.items[n][0]) for n in upload.candidates)
        found = (findings(networks, one, workshop.options.keep_from) for one in maps)
        examples += bank.examples(upload, found)
    calibration = Calibration.fit(terms, examples, settings.false_flag_rate * len(spare))
    figures = calibration.figures(examples, sum(upload.true_pairs for upload in spare), len(spare))
    return Trained(half_tensors(networks) | {"calibration": calibration.weights}, figures)
