"""Training MS-SL from videos and captions."""

from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor

from vidmod_core import Trained, TrainingError, Workshop
from vidmod_core.ranking import mean_average_precision_at, ranked, recall_at
from vidmod_plugins.kit.heads import drift, padded
from vidmod_plugins.kit.optimising import Step, optimise, steps_for
from vidmod_plugins.kit.training.holdout import half_tensors, hold_out, is_no_worse, seeded
from vidmod_plugins.mssl import KeyClipOptions, MsslSettings
from vidmod_plugins.mssl.lessons import Chunk, Lesson, Sentence, read_lessons
from vidmod_plugins.mssl.loss import HARD_POOL, clip_nce, frame_nce, triplet
from vidmod_plugins.mssl.model import SENTENCES, Mssl
from vidmod_plugins.mssl.similarity import Windows, attended, key_clips

_FEWEST_VIDEOS = 6
_MOST_MEASURED = 256  # At most this many held-out chunks are measured.


def train(workshop: Workshop, settings: MsslSettings) -> Trained:
    by_file = {
        file: lessons for file, lessons in read_lessons(workshop, settings).items() if lessons
    }
    if len(by_file) < _FEWEST_VIDEOS:
        raise TrainingError(
            f"{len(by_file)} readable videos have captions. Caption {_FEWEST_VIDEOS} or more."
        )
    learned, spare = (
        [lesson for file in files for lesson in by_file[file]]
        for files in hold_out(list(by_file), settings.held_out, Random(workshop.seed))
    )
    with seeded(workshop.seed):
        untrained = Mssl(len(learned[0].sentences[0].vector)).eval()
    model = _fitted(workshop, learned, settings, "training")
    before, after = (_figures(m, spare, workshop.options.commonness) for m in (untrained, model))
    if not is_no_worse(workshop, before, after):
        model = untrained
    elif settings.refit:
        model = _fitted(workshop, learned + spare, settings, "training on all")
    return Trained(half_tensors(model), after, before)


def _fitted(workshop: Workshop, lessons: list[Lesson], settings: MsslSettings, phase: str) -> Mssl:
    sentences = list({s.text: s for lesson in lessons for s in lesson.sentences}.values())
    with seeded(workshop.seed):
        model = Mssl(len(sentences[0].vector))
    model.text.centre.copy_(torch.tensor(np.mean([s.vector for s in sentences], axis=0)))
    means = [lesson.variants[0].units.vectors.mean(axis=0) for lesson in lessons]
    for branch in (model.clip_scale, model.frame_scale):
        branch.centre.copy_(torch.tensor(np.mean(means, axis=0)))

    def loss(step: Step) -> Tensor:
        batch = step.rng.sample(lessons, min(settings.batch_size, len(lessons)))
        return _loss(model, batch, settings, step) + settings.anchor * drift(model)

    steps = steps_for(settings.epochs, len(lessons), settings.batch_size)
    optimise(workshop, model, loss, steps, settings.learning_rate, phase=phase, weight_decay=0.01)
    with torch.no_grad():
        kept = Random(workshop.seed).sample(sentences, min(SENTENCES, len(sentences)))
        model.sentences[: len(kept)] = _queries(model, kept)
    return model


def _loss(model: Mssl, batch: Sequence[Lesson], settings: MsslSettings, step: Step) -> Tensor:
    chunks = [step.rng.choice(lesson.variants) for lesson in batch]
    pairs = [(n, sentence) for n, lesson in enumerate(batch) for sentence in lesson.sentences]
    sentences = [sentence for _, sentence in pairs]
    owners = torch.tensor([n for n, _ in pairs], device=step.device)
    rows = torch.arange(len(pairs), device=step.device)
    is_right = _is_right(sentences, batch).to(step.device)
    queries, (windows, frames, mask) = _queries(model, sentences), _videos(model, chunks)

    # If a sentence's moment is known, that moment is its key clip in its own video.
    chosen = windows.cosines(queries).argmax(dim=2)
    for row, (owner, sentence) in enumerate(pairs):
        if sentence.span:
            chosen[row, owner] = windows.number(*chunks[owner].units_in(sentence.span))
    by_clip = windows.cosines_at(queries, chosen)
    # Column j is sentence j's own video, pooled under sentence j's key clip.
    own_clips = windows.vectors(owners, chosen[rows, owners])
    by_frame = queries @ attended(frames[owners], mask[owners], own_clips).T
    is_right_frame = is_right[:, owners]

    is_hard, scale = step.progress >= settings.hard_from, model.log_scale.exp()
    pool, hardest = (HARD_POOL, 1) if is_hard else (None, None)
    clip_triplet = triplet(by_clip, owners, is_right, settings.margin, pool, hardest)
    frame_triplet = triplet(by_frame, rows, is_right_frame, settings.margin, pool, pool)
    triplets = clip_triplet + settings.frame_weight * frame_triplet
    nces = clip_nce(scale * by_clip, owners, is_right)
    nces = nces + settings.frame_weight * frame_nce(scale * by_frame, is_right_frame)
    return settings.triplet_weight * triplets + settings.nce_weight * nces


def _queries(model: Mssl, sentences: Sequence[Sentence]) -> Tensor:
    vectors = torch.tensor(np.array([sentence.vector for sentence in sentences]))
    inputs = vectors, *padded([sentence.words for sentence in sentences])
    queries: Tensor = model.text(*(tensor.to(model.log_scale.device) for tensor in inputs))
    return queries


def _videos(model: Mssl, chunks: Sequence[Chunk]) -> tuple[Windows, Tensor, Tensor]:
    """Return the clip scale's windows, and the frame scale's keys and values with their mask."""
    device = model.log_scale.device
    units, is_unit = (t.to(device) for t in padded([chunk.units.vectors for chunk in chunks]))
    frames, is_frame = (t.to(device) for t in padded([chunk.frames.vectors for chunk in chunks]))
    windows = Windows(model.clip_scale(units, is_unit), is_unit)
    return windows, model.keys_and_values(frames, is_frame), is_frame


def _is_right(sentences: Sequence[Sentence], lessons: Sequence[Lesson]) -> Tensor:
    texts = [{sentence.text for sentence in lesson.sentences} for lesson in lessons]
    return torch.tensor([[sentence.text in own for own in texts] for sentence in sentences])


@torch.no_grad()
def _figures(model: Mssl, lessons: Sequence[Lesson], commonness: float) -> dict[str, float]:
    """Search the held-out chunks for each held-out sentence, scoring as the matcher does."""
    lessons = lessons[:_MOST_MEASURED]
    sentences = list({s.text: s for lesson in lessons for s in lesson.sentences}.values())
    windows, frames, mask = _videos(model, [lesson.variants[0] for lesson in lessons])
    biases, share = -commonness * model.commonness(windows.units), KeyClipOptions().clip_share
    scores = [
        key_clips(query, windows, biases).scores(query, frames, mask, share)
        for query in _queries(model, sentences)
    ]
    right = ranked(torch.stack(scores).numpy(), _is_right(sentences, lessons).numpy())
    return {
        "R@1": recall_at(right, 1),
        "R@5": recall_at(right, 5),
        "mAP@10": mean_average_precision_at(right, 10),
    }
