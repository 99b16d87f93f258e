"""Training CoCLR: InfoNCE for each view alone, then each in turn with the other's positives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from vidmod_core import Trained, TrainingError, Workshop
from vidmod_core.ranking import ranked, recall_at
from vidmod_plugins.coclr import CoclrSettings
from vidmod_plugins.coclr.clips import Video, draw, read_videos
from vidmod_plugins.coclr.moco import Loss, Moco
from vidmod_plugins.coclr.model import VIEWS, Projected, Stream, fused
from vidmod_plugins.kit.heads import drift, padded
from vidmod_plugins.kit.optimising import Step, optimise, steps_for
from vidmod_plugins.kit.training.holdout import half_tensors, hold_out, seeded

_LONGEST_QUEUE = 2048
_OWN_KEY_SHARE = 0.1
_MOST_MEASURED = 4096


def train(workshop: Workshop, settings: CoclrSettings) -> Trained:
    videos = read_videos(workshop, settings)
    shortest = settings.queue or 2 * settings.positives
    needed = max(shortest + 2, math.ceil(shortest / (1 - settings.held_out)))
    if len(videos) < needed:
        raise TrainingError(
            f"{len(videos)} files are readable videos that show motion, and a queue of "
            f"{shortest} needs {needed}. Name more videos, or lower queue and positives."
        )
    if settings.labels and len({video.label for video in videos}) < 2:
        raise TrainingError("labels=true needs the videos in a folder for each class.")
    learned, spare = hold_out(videos, settings.held_out, Random(workshop.seed))
    with seeded(workshop.seed):
        widths = {view: learned[0].variants[0][view].vectors.shape[1] for view in VIEWS}
        networks = {view: Projected(Stream(width)).eval() for view, width in widths.items()}
    streams = {view: network.stream for view, network in networks.items()}
    for view, stream in streams.items():
        means = [video.variants[0][view].vectors.mean(axis=0) for video in learned]
        stream.centre.copy_(torch.tensor(np.mean(means, axis=0)))
    before = _figures(workshop, streams, learned, spare, settings)

    course = _Course(workshop, networks, learned, settings)
    for view in VIEWS:
        course.run(view, "infonce", settings.first_epochs, f"{view}, alone")
    for cycle in range(1, settings.cycles + 1):
        for view in VIEWS:
            course.run(view, settings.loss, settings.epochs, f"{view}, cycle {cycle}")
    after = _figures(workshop, streams, learned, spare, settings)
    return Trained(half_tensors(nn.ModuleDict(streams)), after | course.precisions, before)


@dataclass
class _Course:
    workshop: Workshop
    networks: Mapping[str, Projected]
    videos: list[Video]
    settings: CoclrSettings

    def __post_init__(self) -> None:
        self.precisions: dict[str, float] = {}
        labels = [video.label for video in self.videos]
        self.classes = torch.tensor(np.unique(labels, return_inverse=True)[1])

    def run(self, view: str, kind: Loss, epochs: int, phase: str) -> None:
        settings, videos, seconds = self.settings, self.videos, self.workshop.options.clip_seconds
        (miner,) = (network for name, network in self.networks.items() if name != view)
        length = settings.queue or min(len(videos), _LONGEST_QUEUE)
        moco = Moco(self.networks[view], miner, length, settings)

        # The queues are filled completely, with new keys, before the first step of each phase.
        rng = Random(f"{self.workshop.seed}/{phase}")
        for part in torch.tensor(rng.sample(range(len(videos)), min(length, len(videos)))).split(
            256
        ):
            _, *clips = draw([videos[n] for n in part], view, seconds, rng, part.device)
            moco.queues.add(*moco.embed_keys(*clips), part)

        def loss(step: Step) -> Tensor:
            chosen = step.rng.sample(range(len(videos)), min(settings.batch_size, len(videos)))
            value = moco.loss(
                kind,
                draw([videos[n] for n in chosen], view, seconds, step.rng, step.device),
                torch.tensor(chosen, device=step.device),
                self.classes.to(step.device),
                keeps_own_key=step.rng.random() < _OWN_KEY_SHARE,
            )
            return value + settings.anchor * drift(moco.query)

        steps = steps_for(epochs, len(videos), settings.batch_size)
        rate = settings.learning_rate
        optimise(self.workshop, moco, loss, steps, rate, phase=phase, weight_decay=1e-5)
        mined, right = moco.mined.tolist()
        if settings.labels and mined:
            self.precisions[f"right positives for {phase}"] = right / mined
            self.workshop.tell(
                f"{phase}: {right / mined:.1%} of mined positives had the right class"
            )


@torch.no_grad()
def _figures(
    workshop: Workshop,
    streams: Mapping[str, Stream],
    learned: Sequence[Video],
    spare: Sequence[Video],
    settings: CoclrSettings,
) -> dict[str, float]:
    """Search the training videos for the held-out ones.

    Without labels, this can only measure how far the two views agree.
    """
    learned, spare = learned[:_MOST_MEASURED], spare[:_MOST_MEASURED]

    def vectors(videos: Sequence[Video]) -> dict[str, Tensor]:
        made = {
            view: torch.cat([stream(*padded([v.variants[0][view].vectors])) for v in videos])
            for view, stream in streams.items()
        }
        return made | {"fused": fused(made["rgb"], made["flow"], workshop.options.flow_share)}

    queries, items = vectors(spare), vectors(learned)
    scores = {name: (queries[name] @ items[name].T).numpy() for name in queries}
    is_near = (-scores["flow"]).argsort(axis=1).argsort(axis=1) < settings.positives
    shared = ranked(scores["rgb"], is_near)[:, : settings.positives].mean()
    figures = {"neighbours that both views share": float(shared)}
    if settings.labels:
        is_right = np.array([[one.label == other.label for other in learned] for one in spare])
        figures |= {f"R@1, {name}": recall_at(ranked(s, is_right), 1) for name, s in scores.items()}
    return figures
