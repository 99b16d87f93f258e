"""Reading the cover art of a video, which players and file browsers show in its place."""

import io
from collections.abc import Iterator

import av
import numpy as np
from av.container import InputContainer
from av.stream import AttachmentStream
from PIL import Image

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.reels import decoded
from vidmod_plugins.pyav.scaler import Decoded
from vidmod_plugins.pyav.tracks import StreamTracks, TrackNumbers

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")  # none starts another program
_ATTACHED_TYPES = ("image/webp", "image/avif")  # FFmpeg makes streams of the other kinds


def attached_covers(container: InputContainer) -> list[bytes]:
    attachments = (s for s in container.streams if isinstance(s, AttachmentStream))
    return [stream.data for stream in attachments if stream.mimetype in _ATTACHED_TYPES]


def read_cover(data: bytes, options: PyAVOptions, numbers: TrackNumbers) -> Iterator[Picture]:
    """It is recognised by its content, since its stated type is often wrong, and lasts no time."""
    try:
        image = decoded(Image.open(io.BytesIO(data), formats=_FORMATS), options)
        pixels = np.asarray(image)
    except MediaError:
        raise
    except Exception as error:  # Pillow's readers raise errors of nearly every kind
        raise MediaError("its cover art cannot be read. Remove the cover art.") from error
    frame = av.VideoFrame.from_ndarray(pixels, "rgba" if image.mode == "RGBA" else "rgb24")
    tracks = StreamTracks(numbers, ("cover", hash(data)))
    yield from tracks.show(Decoded(frame, 0.0))
    yield from tracks.end(0.0)
