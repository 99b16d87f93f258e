"""Giving a track to each way in which players could show a stream."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, partial
from itertools import product

import av

from vidmod_plugins.pyav.colour import has_disputed_matrix
from vidmod_plugins.pyav.pictures import MOST_TRACKS, Picture, too_many_tracks
from vidmod_plugins.pyav.scaler import Decoded, Rendering, Scaler
from vidmod_plugins.pyav.streams import Crop
from vidmod_plugins.pyav.transparency import View, new_views

MAIN = "main"
"""The part of a source that most players show. Its first stream, shown plainly, is track 0."""

_VIEWS_EVERY_SECONDS = 0.4  # how often a transparent video is searched for further views
_SLIGHT_CROP = 0.9  # a crop that keeps this share of the frame shows nothing new


class TrackNumbers:
    """Numbers the tracks of one source in the order in which they first show something."""

    def __init__(self) -> None:
        self.numbers: dict[Hashable, int] = {((MAIN, 0), Rendering()): 0}
        self.is_exceeded = False

    def number(self, stream_key: Hashable, rendering: Rendering) -> int | None:
        """None once there are too many. The earlier tracks are still read to their ends."""
        key = stream_key, rendering
        if key not in self.numbers and len(self.numbers) == MOST_TRACKS:
            self.is_exceeded = True
            return None
        return self.numbers.setdefault(key, len(self.numbers))

    def check(self) -> None:
        if self.is_exceeded:
            raise too_many_tracks()


class StreamTracks:
    """Turns the frames of one stream into pictures. An ordinary stream has one track."""

    def __init__(self, numbers: TrackNumbers, key: Hashable, crops: Sequence[Crop] = ()) -> None:
        self.numbers, self.key, self.crops = numbers, key, crops
        self.scaler = Scaler()
        self.views = [View.WITHOUT_ALPHA]
        self.tracks: dict[Rendering, int | None] = {}
        self.searched_at = -math.inf
        self.unsearched: Decoded | None = None
        self.shape: Hashable = None  # of the last frame; the renderings depend on it

    def show(self, decoded: Decoded) -> Iterator[Picture]:
        if self.unsearched is not None:
            yield from self._search_held_frame(decoded.seconds)
        if has_alpha(decoded):
            if decoded.seconds - self.searched_at >= _VIEWS_EVERY_SECONDS:
                self._search_views(decoded)
            else:
                self.unsearched = decoded
        self._add_tracks(decoded.frame)
        for rendering in self.tracks:
            yield from self._picture(decoded, rendering)

    def end(self, seconds: float, *, follows_gap: bool = False) -> Iterator[Picture]:
        """Nothing is shown from this moment, unless more frames follow."""
        yield from self._search_held_frame(seconds)
        for track in self.tracks.values():
            if track is not None:
                yield Picture(seconds, track=track, follows_gap=follows_gap)
        self.tracks, self.shape = {}, None

    def _picture(self, decoded: Decoded, rendering: Rendering) -> Iterator[Picture]:
        if (track := self.tracks[rendering]) is not None:
            yield Picture(
                decoded.seconds,
                partial(self.scaler.render, decoded, rendering),
                track,
                draw_sketch=partial(self.scaler.sketch, decoded, rendering),
                look_closer=decoded.look_closer,
                follows_gap=decoded.follows_gap,
            )

    def _search_held_frame(self, now: float) -> Iterator[Picture]:
        """A frame that came too soon to be searched may then have stayed up for long."""
        held, self.unsearched = self.unsearched, None
        if held is not None and now - held.seconds >= _VIEWS_EVERY_SECONDS:
            known = len(self.tracks)
            self._search_views(held)
            self._add_tracks(held.frame)
            for rendering in list(self.tracks)[known:]:
                yield from self._picture(held, rendering)

    def _search_views(self, decoded: Decoded) -> None:
        self.searched_at = decoded.seconds
        if len(self.views) < len(View) and (rgba := self.scaler.transparent(decoded)) is not None:
            self.views += new_views(rgba, self.views)

    def _add_tracks(self, frame: av.VideoFrame) -> None:
        shape = frame.width, frame.height, frame.colorspace, len(self.views)
        if shape == self.shape:
            return
        self.shape = shape
        crops = [c for c in self.crops if 0 < c.kept_share(*shape[:2]) < _SLIGHT_CROP]
        ignores_matrix = [False, True] if has_disputed_matrix(frame) else [False]
        for choices in product(self.views, [None, *crops], ignores_matrix):
            rendering = Rendering(*choices)
            self.tracks[rendering] = self.numbers.number(self.key, rendering)


def has_alpha(decoded: Decoded) -> bool:
    return decoded.alpha is not None or _format_has_alpha(decoded.frame.format.name)


@cache
def _format_has_alpha(name: str) -> bool:
    format = av.VideoFormat(name)
    return format.has_palette or any(component.is_alpha for component in format.components)
