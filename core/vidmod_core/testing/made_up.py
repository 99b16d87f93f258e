"""The footage, the sound and the rows that components are tested on."""

import numpy as np

from vidmod_core.components import RowKind
from vidmod_core.labels import Detections
from vidmod_core.records import Array, Embeddings, Frames, Rows
from vidmod_core.sound import Sound
from vidmod_core.testing.music import RATE, tune

_FPS, _HEIGHT, _WIDTH = 8, 144, 256
_SCRAP_SECONDS = 0.01
_LETTERS = np.array(list("bdfgklmnprstvz"))


def sound(seed: int, seconds: float, start: float) -> Sound:
    """A stretch of 0 seconds is a scrap, which is shorter than any frame of a spectrum."""
    return Sound.of(tune(seed, seconds or _SCRAP_SECONDS, start), RATE)


def footage(seed: int, seconds: float, start: float) -> Frames:
    """Draw patterned blocks that wander over a patchwork."""
    rng = np.random.default_rng(seed)
    backdrop = sum(_patchwork(rng, side) * share for side, share in ((48, 0.6), (8, 0.4)))
    cast = [(_patchwork(rng, 8)[:32, :32], rng.uniform(0.3, 1.6, (2, 3))) for _ in range(4)]
    times, images = np.arange(max(1, round(seconds * _FPS))) / _FPS, []
    for now in times + start + 50:
        images.append(image := np.array(backdrop, np.uint8))
        for pattern, rates in cast:
            shares = 0.5 + np.sin(rates * now).sum(axis=1) / 6
            top, left = (shares * (_HEIGHT - 32, _WIDTH - 32)).astype(int)
            image[top : top + 32, left : left + 32] = pattern
    return Frames.of(images, times, times + bool(seconds) / _FPS)


def _patchwork(rng: np.random.Generator, side: int) -> Array:
    patches = rng.integers(0, 256, (_HEIGHT // side + 1, _WIDTH // side + 1, 3))
    return patches.repeat(side, axis=0).repeat(side, axis=1)[:_HEIGHT, :_WIDTH]


def rows_of(kind: RowKind, media: Frames | Sound) -> Rows:
    """Made-up rows of this kind, one a second, which are alike where the media is."""
    if isinstance(media, Sound):
        return media if kind == "sound" else _described(kind, media, _spectra(media))
    if kind == "grey":
        greys = [image.mean(axis=2).astype(np.uint8) for image in media.images]
        return Frames.of(greys, media.starts, media.ends)
    some = media[::_FPS]
    some = Frames.of(list(some.images), some.starts, np.minimum(some.starts + 1, media.ends[-1]))
    if kind == "frames":
        return some
    cells = np.array([i.reshape(8, _HEIGHT // 8, 16, -1).mean(axis=(1, 3)) for i in some.images])
    return _described(kind, some, cells)


def _spectra(media: Sound) -> Array:
    sizes = np.abs([np.fft.rfft(piece, RATE)[:2048] for piece in media.samples])
    return np.asarray(sizes.reshape(-1, 8, 16, 16).mean(axis=3))


def _described(kind: RowKind, rows: Rows, cells: Array) -> Rows:
    """`cells` are (N, 8, 16) numbers for each row."""
    cells = (cells - cells.mean(axis=(1, 2), keepdims=True)).astype(np.float32)
    lengths = np.linalg.norm(cells, axis=(1, 2)).clip(1e-9)
    vectors = cells.reshape(len(rows), -1) / lengths[:, None]
    if kind == "detections":
        words = ("a".join(_LETTERS[row.argmax(axis=1) % len(_LETTERS)]) for row in cells)
        return Detections.of([f"{word[:7]} {word[8:]}" for word in words], rows.starts, rows.ends)
    forms = {
        "binary": np.packbits(vectors > 0, axis=1),
        "tokens": cells,
        "score": abs(vectors[:, :1]),
    }
    return Embeddings.like(rows, forms.get(kind, vectors))
