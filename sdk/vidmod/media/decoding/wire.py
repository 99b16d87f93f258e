"""Messages between the SDK and a decoder's process: JSON and raw bytes, and never a pickle."""

import json
from typing import IO, Any

import numpy as np

from vidmod_core import Array, Frames, PluginError, Window

BLOCK_BYTES = 1 << 18
_MOST_LINE_BYTES = 1 << 26
_MOST_SIDE = 1 << 14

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
    place = {
        "end": float(window.end_seconds),
        "track": int(window.track),
        "is_incidental": bool(window.is_incidental),
    }
    send(pipe, {"kind": "window", "frames": tables, **place}, *data)


def receive_window(pipe: IO[bytes], message: Message) -> Window:
    frames = {}
    for name, (shapes, *columns) in message["frames"].items():
        images: list[Array] = []
        for shape in shapes:
            images.append(images[-1] if shape is None else _image(pipe, shape))
        frames[name] = Frames.of(images, *columns)
    return Window(
        frames, float(message["end"]), int(message["track"]), bool(message["is_incidental"])
    )


def _image(pipe: Any, shape: list[int]) -> Array:
    if shape[2:] not in ([], [3]) or not 0 < min(shape) <= max(shape) <= _MOST_SIDE:
        raise ValueError(f"a picture of shape {shape}")
    image = np.empty(shape, np.uint8)
    if pipe.readinto(image.data) != image.size:
        raise EOFError
    return image
