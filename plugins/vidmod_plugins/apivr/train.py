"""Training APIVR from videos and photos that are sorted by class."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from vidmod_core import Trained, TrainingError, Workshop
from vidmod_core.ranking import mean_average_precision_at, ranked, recall_at
from vidmod_plugins.apivr import ApivrSettings, SubspaceOptions
from vidmod_plugins.apivr.examples import Example, read_examples, split
from vidmod_plugins.apivr.loss import adversarial, reversal_strength, reversed_gradient, triplet
from vidmod_plugins.apivr.matcher import blended, measures
from vidmod_plugins.apivr.model import Apivr
from vidmod_plugins.apivr.subspace import squared_distances, truncated
from vidmod_plugins.kit.heads import drift, padded
from vidmod_plugins.kit.optimising import Step, optimise, steps_for
from vidmod_plugins.kit.training.holdout import half_tensors, is_no_worse, seeded

_SCALE = 10.0  # The classifier's input has length 1, so it is multiplied by this.
_FEWEST_STEPS = 100
_MOST_MEASURED = 1000


def train(workshop: Workshop, settings: ApivrSettings) -> Trained:
    rng = Random(workshop.seed)
    learned, spare = split(read_examples(workshop, settings), settings.held_out, rng)
    width = learned[0].bags[0].shape[1]
    if settings.rank >= width:
        raise TrainingError(
            f"rank is {settings.rank}. It must be under the vectors' width, {width}."
        )
    with seeded(workshop.seed):
        untrained = Apivr(width).eval()
    model = _fitted(workshop, learned, settings, "training")
    measured = rng.sample(spare, min(_MOST_MEASURED, len(spare)))
    before, after = (_figures(one, measured, settings) for one in (untrained, model))
    if not is_no_worse(workshop, before, after):
        model = untrained
    elif settings.refit:
        model = _fitted(workshop, learned + spare, settings, "training on all")
    return Trained(half_tensors(model), after, before)


class _Game(nn.Module):
    """The model, with the shared classifier and the discriminator that only training needs."""

    def __init__(self, width: int, labels: Sequence[str], settings: ApivrSettings) -> None:
        super().__init__()
        self.labels, self.settings, self.model = labels, settings, Apivr(width)
        self.model.attention.requires_grad_(settings.attention)
        self.classifier = nn.Linear(width, len(labels))
        self.discriminator = nn.Sequential(nn.Linear(width, 32), nn.ReLU(), nn.Linear(32, 1))

    def loss(self, photos: Sequence[Example], videos: Sequence[Example], step: Step) -> Tensor:
        """The first videos have the classes of the photos, in order. Later ones have any class."""
        settings, device = self.settings, step.device
        drawn = torch.tensor(np.array([step.rng.choice(photo.bags)[0] for photo in photos]))
        points = self.model.image(drawn.to(device))
        proposals, mask = padded([step.rng.choice(video.bags) for video in videos])
        bags, attention, vectors = self.model(proposals.to(device), mask.to(device))
        of_photos, of_videos = (
            torch.tensor([self.labels.index(example.label) for example in side], device=device)
            for side in (photos, videos)
        )
        if settings.distance == "subspace":
            distances = squared_distances(points, truncated(bags, attention, settings.rank))
        else:
            distances = 2 - 2 * points @ vectors.T
        by_triplet = triplet(distances, of_photos[:, None] == of_videos, settings.margin)
        by_class = cross_entropy(self.classifier(_SCALE * points), of_photos)
        by_class = by_class + cross_entropy(self.classifier(_SCALE * vectors), of_videos)
        # Only paired videos face the discriminator, or it could tell videos from photos by class.
        strength = settings.adversarial_weight * reversal_strength(step.progress)
        judged = (_SCALE * reversed_gradient(v, strength) for v in (vectors[: len(photos)], points))
        return (
            settings.triplet_weight * by_triplet
            + settings.classifier_weight * by_class
            + adversarial(*map(self.discriminator, judged))
            + settings.anchor * drift(self.model)
        )


def _fitted(
    workshop: Workshop, examples: Sequence[Example], settings: ApivrSettings, phase: str
) -> Apivr:
    videos = [example for example in examples if not example.is_photo]
    by_label = defaultdict(list)
    for video in videos:
        by_label[video.label].append(video)
    photos = [example for example in examples if example.is_photo and example.label in by_label]
    with seeded(workshop.seed):
        game = _Game(videos[0].bags[0].shape[1], sorted(by_label), settings)
    for mapping, side in ((game.model.image, photos), (game.model.video, videos)):
        mapping.centre.copy_(torch.tensor(np.mean([e.bags[0].mean(axis=0) for e in side], axis=0)))

    def loss(step: Step) -> Tensor:
        asked = step.rng.choices(photos, k=settings.batch_size)
        paired = [step.rng.choice(by_label[photo.label]) for photo in asked]
        return game.loss(asked, paired + step.rng.choices(videos, k=len(asked)), step)

    steps = steps_for(settings.epochs, len(photos), settings.batch_size)
    steps = max(steps, _FEWEST_STEPS) if steps else 0
    optimise(workshop, game, loss, steps, settings.learning_rate, phase=phase)
    return game.model


@torch.no_grad()
def _figures(model: Apivr, spare: Sequence[Example], settings: ApivrSettings) -> dict[str, float]:
    """Search the held-out videos for the held-out photos, scoring them as the matcher does."""
    videos = [example for example in spare if not example.is_photo]
    labels = np.array([video.label for video in videos])
    photos = [example for example in spare if example.is_photo and example.label in labels]
    points = model.image(torch.tensor(np.array([photo.bags[0][0] for photo in photos])))
    proposals, mask = padded([video.bags[0] for video in videos])
    bags, attention, vectors = model(proposals, mask)
    scores, _ = measures(points, bags, mask, attention, vectors, settings.rank)
    is_right = np.array([photo.label == labels for photo in photos])
    right = ranked(blended(scores, SubspaceOptions()).numpy(), is_right)
    return {"R@1": recall_at(right, 1), "mAP@10": mean_average_precision_at(right, 10)}
