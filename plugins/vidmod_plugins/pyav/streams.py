"""Finding out which streams of a container hold pictures or sound, and what it says about them."""

import re
import threading
from typing import Literal, NamedTuple

import av
from av.audio import AudioStream
from av.container import Container, InputContainer
from av.stream import Disposition
from av.video import VideoStream

from vidmod_plugins.pyav.sound.heads import Head

SOUND_FORMATS = "aac,ac3,aiff,amr,ape,au,caf,dts,eac3,flac,loas,mp3,tta,w64,wav,wv"
"""These hold one stream of sound, with no timestamps."""

_STATE_THEIR_LENGTH = ("aiff", "ape", "au", "caf", "flac", "tta", "wv")  # FFmpeg guesses the others
_AVI_UNKNOWN = 2**30  # the frame count of a file that was written to a pipe
_STREAM_LINE = re.compile(r"^ +Stream #0:(\d+)\S*: (Video|Audio):", re.MULTILINE)
_SPATIAL_LINE = re.compile(r"^ +Stream #0:(\d+)\S*: Audio: \w+ \(apac / ", re.MULTILINE)
_CROP_LINE = re.compile(r"Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)", re.IGNORECASE)
_LOG_LEVEL_LOCK = threading.Lock()


class Crop(NamedTuple):
    """How many pixels a container tells players to take off each side."""

    left: int
    right: int
    top: int
    bottom: int

    def kept_share(self, width: int, height: int) -> float:
        kept = max(0, width - self.left - self.right) * max(0, height - self.top - self.bottom)
        return kept / (width * height)


def is_broadcast(container: Container) -> bool:
    """Such a container states no length, and its timestamps restart where files were joined."""
    return container.format.name in ("mpegts", "mpeg")


def is_mp4(container: Container) -> bool:
    return container.format.name.startswith("mov")


def is_bare_sound(container: Container) -> bool:
    return container.format.name in SOUND_FORMATS.split(",")


def is_cover(stream: VideoStream) -> bool:
    """Whether it is a single picture. The thumbnails of chapters are a stream like any other."""
    kinds = Disposition.attached_pic | Disposition.timed_thumbnails
    return stream.disposition & kinds == Disposition.attached_pic


def has_video(container: InputContainer) -> bool:
    """Sound with cover art is not a video."""
    return any(not s.disposition & Disposition.attached_pic for s in container.streams.video)


def video_streams(container: InputContainer) -> list[VideoStream]:
    """All but the cover art, beginning with the one that most players show."""

    def demerits(stream: VideoStream) -> tuple[bool, ...]:
        return (
            bool(stream.disposition & Disposition.attached_pic),
            stream.codec_context is None,
            # A recording may list programmes of which it holds nothing.
            is_broadcast(container) and not (stream.codec_context and stream.codec_context.width),
            not stream.disposition & Disposition.default,
        )

    return sorted((s for s in container.streams.video if not is_cover(s)), key=demerits)


def sound_streams(container: InputContainer) -> list[AudioStream]:
    """Beginning with the one that most players play."""
    return sorted(
        container.streams.audio,
        key=lambda s: (s.codec_context is None, not s.disposition & Disposition.default),
    )


def count_late_streams(container: InputContainer, kind: Literal["Video", "Audio"]) -> int:
    """How many such streams have begun since it was opened. PyAV drops their packets."""
    lines = _STREAM_LINE.findall(_describe(container))
    known = container.streams.video if kind == "Video" else container.streams.audio
    return len({int(index) for index, its in lines if its == kind} - {s.index for s in known})


def stated_seconds(container: InputContainer, head: Head | None = None) -> float:
    """0 if it states no length. An MP3 or WAV file states it in its `head`."""
    name = container.format.name
    if name == "avi":  # FFmpeg shortens its duration to fit the file
        lengths = (
            s.frames % _AVI_UNKNOWN * float(s.time_base or 0) for s in container.streams.video
        )
        return max(lengths, default=0.0)
    if is_bare_sound(container) and name not in _STATE_THEIR_LENGTH:
        return head.stated_seconds(name) if head else 0.0
    return 0.0 if is_broadcast(container) else (container.duration or 0) / av.time_base


def stated_crops(container: InputContainer) -> list[Crop]:
    found = _CROP_LINE.findall(_describe(container))
    return list(dict.fromkeys(Crop(*map(int, sides)) for sides in found))


def spatial_sound_streams(container: InputContainer) -> set[int]:
    """The streams in Apple's codec APAC, which an iPhone records beside the same sound in AAC."""
    return {int(index) for index in _SPATIAL_LINE.findall(_describe(container))}


def _describe(container: InputContainer) -> str:
    """FFmpeg's own listing, which holds facts that PyAV gives in no other way."""
    with _LOG_LEVEL_LOCK:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)  # since the listing is collected from the log
        try:
            return str(container.dumps_format())  # type: ignore[attr-defined, unused-ignore]
        finally:
            av.logging.set_level(level)
