"""CoCLR's training set: each video's frames in both views, and clips drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch

from vidmod_core import Array, Embeddings, Workshop
from vidmod_plugins.coclr import CoclrSettings
from vidmod_plugins.coclr.moco import Batch
from vidmod_plugins.coclr.model import VIEWS
from vidmod_plugins.kit.heads import padded
from vidmod_plugins.kit.jitter import jittered


@dataclass(frozen=True)
class Video:
    label: str
    # Each variant has rows for each view. The first variant is unedited.
    variants: list[dict[str, Embeddings]]

    def start(self, seconds: float, rng: Random) -> float:
        rows = self.variants[0]["rgb"]
        return rng.uniform(rows.starts[0], max(rows.starts[0], rows.ends[-1] - seconds))

    def clip(self, variant: int, view: str, start: float, seconds: float) -> Array:
        """Return a clip's vectors. If all of its frames were blank, the nearest frame is used."""
        rows = self.variants[variant][view]
        inside = (rows.ends > start) & (rows.starts < start + seconds)
        inside[np.abs(rows.starts - start).argmin()] = True
        return np.asarray(rows.vectors[inside])


def read_videos(workshop: Workshop, settings: CoclrSettings) -> list[Video]:
    """Read the files that have both views. Pictures are left out, because they have no flow."""
    videos = []
    for file in workshop.track(workshop.files, "describing", len(workshop.files)):
        variants = []
        for number in range(settings.variants):
            variant = jittered(file, number, recolour=True, seconds=settings.seconds)
            views = [rows[rows.is_whole] for rows in workshop.features(file, variant)]
            if not all(len(rows) for rows in views):
                break
            variants.append(dict(zip(VIEWS, views, strict=True)))
        if variants:
            videos.append(Video(workshop.label(file), variants))
    if missing := len(workshop.files) - len(videos):
        workshop.tell(f"left out {missing} files that are unreadable or show no motion")
    return videos


def draw(
    videos: Sequence[Video], view: str, seconds: float, rng: Random, device: torch.device
) -> tuple[Batch, Batch, Batch]:
    """Draw a query clip and a key clip from each video, and the key clip in the other view too.

    Half of the keys show the same seconds as their query.
    """
    other = VIEWS[1 - VIEWS.index(view)]
    queries, keys, others = [], [], []
    for video in videos:
        start = video.start(seconds, rng)
        key_start = rng.choice([start, video.start(seconds, rng)])
        count = len(video.variants)
        variant, key_variant = rng.sample(range(count), 2) if count > 1 else (0, 0)
        queries.append(video.clip(variant, view, start, seconds))
        keys.append(video.clip(key_variant, view, key_start, seconds))
        others.append(video.clip(key_variant, other, key_start, seconds))

    def batch(clips: list[Array]) -> Batch:
        frames, mask = padded(clips)
        return frames.to(device), mask.to(device)

    return batch(queries), batch(keys), batch(others)
