"""Training SVRTN: first the reduction on frames, then the set transformer on clips, then IsoHash.

The untrained baseline has seen no pairs. It hashes the mean of a clip's principal components.
"""

from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, normalize

from vidmod_core import Trained, TrainingError, Workshop
from vidmod_plugins.kit.heads import Offset
from vidmod_plugins.kit.optimising import Step, optimise, steps_for
from vidmod_plugins.kit.training.holdout import (
    average_precision,
    half_tensors,
    hold_out,
    is_no_worse,
    seeded,
)
from vidmod_plugins.kit.training.whitening import whitening
from vidmod_plugins.svrtn import BITS, SvrtnSettings
from vidmod_plugins.svrtn.isohash import can_fit, hash_axes
from vidmod_plugins.svrtn.loss import clip_nce, nce, random_mask
from vidmod_plugins.svrtn.model import BACKGROUND, DIMENSION, Svrtn
from vidmod_plugins.svrtn.pairs import Footage, clip_pair, draw_footage, read_footage

_FEWEST_FILES = 8
_FITTED_FRAMES = 20_000
_FITTED_FILES = 4096
_MOST_DRAWN = 1000
_MOST_MEASURED = 1000


def train(workshop: Workshop, settings: SvrtnSettings) -> Trained:
    footage = read_footage(workshop, settings)
    if len(footage) < _FEWEST_FILES:
        raise TrainingError(
            f"{len(footage)} files can be read and show something. Name {_FEWEST_FILES} or more."
        )
    rng = Random(workshop.seed)
    learned, spare = hold_out(footage, 0.1, rng)
    learned += draw_footage(
        workshop, min(_MOST_DRAWN, round(settings.drawn * len(footage))), settings
    )
    if unfitted := [str(bits) for bits in BITS if not can_fit(2 * len(learned), bits)]:
        workshop.tell(
            f"too few files for IsoHash at {', '.join(unfitted)} bits: rotating at random"
        )
    with seeded(workshop.seed):
        model = Svrtn(learned[0].shape[2]).eval()
        plain, edited = _frame_pairs(rng.choices(learned, k=_FITTED_FRAMES), rng)
        centre = plain.mean(dim=0)
        axes = torch.pca_lowrank(plain, min(DIMENSION, plain.shape[1]))[2]
    model.reduction.start_from(centre, axes)
    _fit_hashes(model, learned, settings, workshop.seed)
    untrained, before = half_tensors(model), _figures(model, spare, settings)

    if settings.whitening:
        centre = torch.cat([plain, edited]).mean(dim=0)
        model.reduction.start_from(centre, whitening(plain - centre, edited - plain, DIMENSION))
    _fit_frames(workshop, model, learned, settings)
    _fit_clips(workshop, model, learned, settings)
    _fit_hashes(model, learned, settings, workshop.seed)
    after = _figures(model, spare, settings)
    tensors = half_tensors(model) if is_no_worse(workshop, before, after) else untrained
    return Trained(tensors, after, before)


def _frame_pairs(footage: Sequence[Footage], rng: Random) -> tuple[Tensor, Tensor]:
    """Pick a frame of each file, and an edited copy of the same frame."""
    picks = [(views, rng.randrange(views.shape[1])) for views in footage]
    plain = np.array([views[0, frame] for views, frame in picks])
    edited = np.array([views[rng.randrange(1, len(views)), frame] for views, frame in picks])
    return torch.from_numpy(plain).float(), torch.from_numpy(edited).float()


def _clip_pairs(footage: Sequence[Footage], length: int, rng: Random) -> tuple[Tensor, Tensor]:
    anchors, positives = [], []
    for views in footage:
        anchor, positive = clip_pair(views.shape[1], length, rng)
        anchors.append(views[0, anchor])
        positives.append(views[rng.randrange(1, len(views)), positive])
    return torch.from_numpy(np.array(anchors)).float(), torch.from_numpy(
        np.array(positives)
    ).float()


def _fit_frames(
    workshop: Workshop, model: Svrtn, footage: list[Footage], settings: SvrtnSettings
) -> None:
    """Learn a square map after the whitening, which overfits less than the whole layer would."""
    mix, hardest = Offset(DIMENSION, DIMENSION), settings.negatives == "hardest"

    def loss(step: Step) -> Tensor:
        batch = step.rng.sample(footage, min(settings.batch_size, len(footage)))
        frames = (model.reduction(f).to(step.device) for f in _frame_pairs(batch, step.rng))
        plain, edited = (normalize(f + mix(dropout(f, 0.1))) for f in frames)
        return nce(edited, plain, settings.temperature, hardest=hardest)

    steps = steps_for(settings.frame_epochs, len(footage), settings.batch_size)
    optimise(workshop, mix, loss, steps, settings.learning_rate, phase="training on frames")
    with torch.no_grad():
        model.reduction.projection += mix(model.reduction.projection)


def _fit_clips(
    workshop: Workshop, model: Svrtn, footage: list[Footage], settings: SvrtnSettings
) -> None:
    transformer: nn.Module = model.transformer

    def versions(features: Tensor, device: torch.device) -> list[Tensor]:
        frames, shape = model.reduction(features).to(device), features.shape[:2]
        masks = [torch.ones(shape, dtype=torch.bool)]
        masks += [random_mask(*shape)] if settings.masking else []
        return [transformer(frames, mask.to(device)) for mask in masks]

    def loss(step: Step) -> Tensor:
        batch = step.rng.sample(footage, min(settings.batch_size, len(footage)))
        pair = _clip_pairs(batch, settings.clip_frames, step.rng)
        anchors, positives = (versions(features, step.device) for features in pair)
        hardest = settings.negatives == "hardest"
        return clip_nce(positives, anchors, settings.temperature, hardest=hardest)

    steps = steps_for(settings.clip_epochs, len(footage), settings.batch_size)
    optimise(workshop, transformer, loss, steps, settings.learning_rate, phase="training on clips")


@torch.no_grad()
def _clip_vectors(model: Svrtn, features: Tensor) -> Tensor:
    return torch.cat(
        [model(f, torch.ones(f.shape[:2], dtype=torch.bool)) for f in features.split(256)]
    )


def _fit_hashes(model: Svrtn, footage: list[Footage], settings: SvrtnSettings, seed: int) -> None:
    rng = Random(seed)
    chosen = rng.sample(footage, min(_FITTED_FILES, len(footage)))
    clips = _clip_vectors(model, torch.cat(_clip_pairs(chosen, settings.clip_frames, rng)))
    model.mean.copy_(clips.mean(dim=0))
    kept = rng.sample(range(len(clips)), min(BACKGROUND, len(clips)))
    for bits in BITS:
        axes = hash_axes((clips - model.mean).numpy(), bits)
        model.get_buffer(f"hash{bits}").copy_(torch.tensor(axes))
        codes = np.packbits(model.bits(clips[kept], bits).numpy(), axis=1)
        model.get_buffer(f"background{bits}")[: len(kept)] = torch.from_numpy(codes)


def _figures(model: Svrtn, footage: list[Footage], settings: SvrtnSettings) -> dict[str, float]:
    """Rank all pairs of an edited and a plain clip in one list, by Hamming distance."""
    footage, rng = footage[:_MOST_MEASURED], Random(0)
    draws = [_clip_pairs(footage, settings.clip_frames, rng) for _ in range(4)]
    clips = [[_clip_vectors(model, features) for features in pair] for pair in draws]
    truths = np.tile(np.eye(len(footage), dtype=bool).ravel(), len(draws))
    figures = {}
    for bits in BITS:
        signs = [[model.bits(side, bits).float() * 2 - 1 for side in pair] for pair in clips]
        scores = torch.cat([(edited @ plain.T).ravel() for plain, edited in signs])
        figures[f"uAP with {bits} bits"] = average_precision(truths, scores.numpy())
    return figures
