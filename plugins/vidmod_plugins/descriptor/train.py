"""Training the descriptor: whitening, then InfoNCE with the entropy term, then PCA."""

from collections.abc import Sequence
from random import Random

import numpy as np
import torch
from torch import Tensor

from vidmod_core import Array, Trained, TrainingError, Workshop
from vidmod_core.errors import suggest
from vidmod_plugins.descriptor import DescriptorSettings
from vidmod_plugins.descriptor.loss import entropy, info_nce
from vidmod_plugins.descriptor.model import Ensemble, Head, normalised
from vidmod_plugins.descriptor.views import Moment, read_moments, view_tokens
from vidmod_plugins.kit.edits import EDITS
from vidmod_plugins.kit.learning import average_precision, half_tensors, hold_out, optimise, seeded

_FEWEST_FILES = 8
_SHRINKAGE = 0.05


def train(workshop: Workshop, settings: DescriptorSettings) -> Trained:
    unseen = settings.held_out_edits
    for name in set(unseen) - EDITS.keys():
        raise TrainingError(f'held_out_edits: no edit named "{name}" ({suggest(name, EDITS)}).')
    rng = Random(workshop.seed)
    files, spare_files = hold_out(workshop.files, 0.08, rng)
    moments = read_moments(workshop, files, settings.pictures, rng)
    spare = read_moments(workshop, spare_files, 256, rng)
    if len({moment.file_number for moment in moments}) + len(spare) < _FEWEST_FILES or not spare:
        raise TrainingError(f"too little footage. Name {_FEWEST_FILES} or more readable files.")
    tokens = view_tokens(workshop, moments, settings.views, rng, unseen)
    tests = {"trained edits": view_tokens(workshop, spare, 3, rng, unseen)}
    if unseen:
        tests["held-out edits"] = view_tokens(workshop, spare, 3, rng, unseen, always=unseen)

    with seeded(workshop.seed):
        heads = [_whitened_head(own, settings.dimension) for own in tokens]
        model, background = _with_pca(heads, tokens)
        untrained = half_tensors(model) | {"background": background}
        before = {name: _pair_uap(model, test, spare) for name, test in tests.items()}
        for head, own in zip(heads, tokens, strict=True):
            _fit(workshop, head, own, moments, settings, rng)
        model, background = _with_pca(heads, tokens)
    after = {name: _pair_uap(model, test, spare) for name, test in tests.items()}

    has_gained = sum(after.values()) > sum(before.values())
    tensors = half_tensors(model) | {"background": background} if has_gained else untrained
    tensors["background"] = tensors["background"][: settings.background_rows]
    figures = {f"uAP on {name}, untrained": value for name, value in before.items()}
    figures |= {f"uAP on {name}, trained": value for name, value in after.items()}
    return Trained(tensors, figures | {"kept the trained head": has_gained})


def _whitened_head(tokens: Tensor, dimension: int) -> Head:
    """Whiten by the covariance of (edited - plain), then keep the top principal axes, softened."""
    means = torch.cat([normalised(part).mean(dim=2) for part in tokens.split(64)]).double()
    width, centre = means.shape[-1], means.mean(dim=(0, 1))
    changes = (means[:, 1:] - means[:, :1]).flatten(0, 1)
    noise = changes.T @ changes / len(changes)
    variances, axes = torch.linalg.eigh(noise + _SHRINKAGE * noise.diag().mean() * torch.eye(width))
    whitening = axes / variances.sqrt()
    plain = (means[:, 0] - centre) @ whitening
    variances, axes = torch.linalg.eigh(plain.T @ plain / len(plain))
    projection = (axes / (variances + 1) ** 0.25)[:, -dimension:]
    head = Head(width, projection.shape[1])
    head.centre.copy_(centre)
    head.spread.copy_((normalised(tokens[:128]) - head.centre).std(dim=(0, 1, 2)) + 1e-3)
    head.whitening.copy_(whitening @ projection / (plain @ projection).std())
    return head


def _fit(
    workshop: Workshop,
    head: Head,
    tokens: Tensor,
    moments: Sequence[Moment],
    settings: DescriptorSettings,
    rng: Random,
) -> None:
    def loss(device: torch.device) -> Tensor:
        # One moment from each file, since two from one shot are not negatives of each other.
        drawn = rng.sample(range(len(moments)), min(settings.batch_size, len(moments)))
        batch = torch.tensor(list({moments[n].file_number: n for n in drawn}.values()))
        views = torch.rand(len(batch), tokens.shape[1]).argsort(dim=1)[:, :2]
        vectors = head(tokens[batch.repeat(2), views.T.flatten()].to(device))
        with torch.autocast(device.type, enabled=False):
            spread = settings.entropy_weight * entropy(vectors)
            return info_nce(vectors, settings.temperature) + spread

    steps = settings.epochs * max(1, len(moments) // settings.batch_size)
    optimise(workshop, head, loss, steps, settings.learning_rate)


@torch.no_grad()
def _with_pca(heads: list[Head], tokens: list[Tensor]) -> tuple[Ensemble, Array]:
    """The joined model, and its vectors of the plain frames, which serve as the background."""
    model = Ensemble(heads).eval()
    batches = list(zip(*(own[:, 0].split(64) for own in tokens), strict=True))
    if len(heads) > 1:
        joined = torch.cat([model.joined(batch) for batch in batches])
        model.mean.copy_(joined.mean(dim=0))
        model.axes.copy_(torch.linalg.eigh(joined.T.cov())[1][:, -model.axes.shape[1] :])
    return model, torch.cat([model(batch) for batch in batches]).half().numpy()


@torch.no_grad()
def _pair_uap(model: Ensemble, tokens: list[Tensor], moments: Sequence[Moment]) -> float:
    """Edited frames against plain ones, ranked in one list; other frames of a file are left out."""
    plain, *edited = (model([own[:, view] for own in tokens]) for view in range(3))
    files = np.array([moment.file_number for moment in moments])
    is_copy = np.eye(len(files), dtype=bool)
    counts = is_copy | (files[:, None] != files)
    scores = [(vectors @ plain.T).numpy()[counts] for vectors in edited]
    return average_precision(np.tile(is_copy[counts], len(edited)), np.concatenate(scores))
