"""What every reader gives: pictures that are decoded, but not yet scaled."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

from vidmod_core import Array, MediaError, Sampling
from vidmod_plugins.pyav.sketches import Sketch
from vidmod_plugins.pyav.sound.records import Heard

MOST_TRACKS = 16


@dataclass(frozen=True)
class Picture:
    """A decoded frame. Without `render`, the moment at which its track ends."""

    seconds: float
    render: Callable[[Sampling], Array] | None = None
    track: int = 0
    starts_shot: bool = False  # it follows a cut; every such shot is sampled, however short
    is_incidental: bool = False  # see Window
    draw_sketch: Callable[[], Sketch] | None = None  # only a video's frames have one
    # Where frames are being skipped, this asks that none be for so many seconds.
    look_closer: Callable[[float], None] | None = None
    follows_gap: bool = False  # The frames just before it were left out, and did not stay up.

    @cached_property
    def sketch(self) -> Sketch | None:
        return self.draw_sketch() if self.draw_sketch else None


_Played = TypeVar("_Played", Picture, Picture | Heard)


def incidental(played: Iterable[_Played]) -> Iterator[_Played]:
    return (replace(one, is_incidental=True) for one in played)


def too_many_tracks() -> MediaError:
    return MediaError(
        f"it holds more than {MOST_TRACKS} pictures or video tracks that a player could show. "
        "Split it into separate files."
    )
