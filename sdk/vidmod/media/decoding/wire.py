"""Messages between the SDK and a decoder's process: JSON and raw bytes, and never a pickle."""

import json
from typing import IO, Any

import numpy as np

from vidmod_core import WHOLE, Array, Frames, PluginError, Sound, Window

BLOCK_BYTES = 1 << 18
_MOST_LINE_BYTES = 1 << 26
_MOST_SIDE = 1 << 14
_MOST_RATE_HZ = 48_000
_MOST_SAMPLES = 1 << 28  # in one window

Message = dict[str, Any]


def send(pipe: IO[bytes], message: Message, *data: bytes | memoryview) -> None:
    pipe.write(json.dumps(message).encode() + b"\n")
    for part in data:
        pipe.write(part)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Message:
    """Raises EOFError once the other side has gone."""
    if not (line := pipe.readline(_MOST_LINE_BYTES)).endswith(b"\n"):
        raise EOFError
    return dict(json.loads(line))


def send_window(pipe: IO[bytes], window: Window) -> None:
    tables, data = {}, []
    for name, frames in window.frames.items():
        # None means "the same picture as the frame before".
        shapes: list[tuple[int, ...] | None] = []
        for number, image in enumerate(frames.images):
            if image.dtype != np.uint8:
                raise PluginError(f"gave pictures of {image.dtype}, not uint8")
            is_held = number > 0 and image is frames.images[number - 1]
            shapes.append(None if is_held else image.shape)
            data += [] if is_held else [np.ascontiguousarray(image).data]
        tables[name] = [shapes, *(c.tolist() for c in (frames.starts, frames.ends, frames.regions))]
    sounds = {}
    for name, sound in window.sounds.items():
        for piece in sound.samples:
            if piece.dtype != np.float32 or piece.ndim != 1:
                raise PluginError(f"gave sound of {piece.dtype} {piece.shape}, not (M,) float32")
            data.append(np.ascontiguousarray(piece).data)
        counts = [len(piece) for piece in sound.samples]
        sounds[name] = [int(sound.rate_hz), counts, sound.starts.tolist(), sound.ends.tolist()]
    place = {
        "end": float(window.end_seconds),
        "track": int(window.track),
        "is_incidental": bool(window.is_incidental),
    }
    send(pipe, {"kind": "window", "frames": tables, "sounds": sounds, **place}, *data)


def receive_window(pipe: IO[bytes], message: Message) -> Window:
    frames = {}
    for name, (shapes, *columns) in message["frames"].items():
        images: list[Array] = []
        for shape in shapes:
            images.append(images[-1] if shape is None else _image(pipe, shape))
        frames[name] = Frames.of(images, *columns)
    sounds = {name: _sound(pipe, *table) for name, table in message["sounds"].items()}
    place = float(message["end"]), int(message["track"]), bool(message["is_incidental"])
    return Window(frames, *place, sounds)


def _sound(
    pipe: Any, rate_hz: int, counts: list[int], starts: list[float], ends: list[float]
) -> Sound:
    if not all(0 < count <= rate_hz <= _MOST_RATE_HZ for count in counts):
        raise ValueError("a piece of sound that is empty or longer than a second")
    if sum(counts) > _MOST_SAMPLES:
        raise ValueError(f"a window of {sum(counts):,} samples")
    samples = np.empty(sum(counts), np.float32)
    if pipe.readinto(samples.data.cast("B") if counts else bytearray()) != samples.nbytes:
        raise EOFError
    sound = Sound(
        samples=np.fromiter(np.split(samples, np.cumsum(counts, dtype=int)), object, len(counts)),
        rate_hz=int(rate_hz),
        starts=np.asarray(starts, np.float64),
        ends=np.asarray(ends, np.float64),
        regions=np.full((len(counts), 4), WHOLE, np.float32),
    )
    if fault := sound.fault():
        raise ValueError(f"pieces of sound that {fault}")
    return sound


def _image(pipe: Any, shape: list[int]) -> Array:
    if shape[2:] not in ([], [3]) or not 0 < min(shape) <= max(shape) <= _MOST_SIDE:
        raise ValueError(f"a picture of shape {shape}")
    image = np.empty(shape, np.uint8)
    if pipe.readinto(image.data) != image.size:
        raise EOFError
    return image
