"""Refusing what would cost too much, as soon as it shows."""

from collections.abc import Iterable, Iterator

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.playback import Played
from vidmod_plugins.pyav.sound.records import Heard


def too_large(options: PyAVOptions) -> MediaError:
    return MediaError(
        f"larger than {options.max_pixels:,} pixels. "
        "Scale it down, or raise the decoder's max_pixels."
    )


def too_long(options: PyAVOptions) -> MediaError:
    return MediaError(
        f"longer than {options.max_seconds:g} s. Split it, or raise the decoder's max_seconds."
    )


def too_fast(options: PyAVOptions) -> MediaError:
    return MediaError(
        f"more than {options.max_fps:g} frames a second. "
        "Lower its frame rate, or raise the decoder's max_fps."
    )


def within_length(played: Iterable[Played], options: PyAVOptions) -> Iterator[Played]:
    for one in played:
        if one.seconds > options.max_seconds:
            raise too_long(options)
        yield one
        if isinstance(one, Heard) and len(one.samples) and one.end_seconds > options.max_seconds:
            raise too_long(options)
