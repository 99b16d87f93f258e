"""Reading HLS: one variant of each programme, with all its camera angles and its sound."""

import heapq
import io
from collections.abc import Hashable, Iterator
from itertools import chain, groupby, islice
from typing import BinaryIO, cast

from vidmod_core import MediaError
from vidmod_plugins.pyav.endings import stops_midway
from vidmod_plugins.pyav.faults import Faults
from vidmod_plugins.pyav.holes import HoleFinder
from vidmod_plugins.pyav.live import LiveReading, open_live
from vidmod_plugins.pyav.opening import OnlySoundError, why_unwanted
from vidmod_plugins.pyav.pictures import MOST_TRACKS, Picture, too_many_tracks
from vidmod_plugins.pyav.playback import Playback, Played
from vidmod_plugins.pyav.playlists import Follower, Playlist, Segment, Variant, fetch_playlist
from vidmod_plugins.pyav.sound.tracks import MOST_SOUND_STREAMS, too_many_sound_streams
from vidmod_plugins.pyav.streams import has_video
from vidmod_plugins.pyav.tracks import MAIN
from vidmod_plugins.pyav.web import BlockFile, Web

_BARE_SOUND_STARTS = (b"ID3", b"\xff", b"\x0b\x77")  # a tag, or a frame of AAC, MP3 or AC-3


def read_hls(web: Web, url: str, playlist: Playlist, playback: Playback) -> Iterator[Played]:
    source = _Source(web, playback)
    if not playlist.variants:
        return source.read_segments(Follower(web, url, playlist), MAIN)
    programmes: dict[int | None, list[Variant]] = {}
    for variant in sorted(playlist.variants, key=lambda variant: not variant.has_size):
        programmes.setdefault(variant.programme, []).append(variant)
    # Variants that name no programme beside some that do are further variants of the first.
    if len(programmes) > 1 and (unnamed := programmes.pop(None, None)):
        next(iter(programmes.values())).extend(unnamed)
    choices, sounds = [], list[str]()
    for variants in programmes.values():
        choices.append([variant.url for variant in variants])
        choices += [[angle] for angle in variants[0].angles]
        sounds += next((variant.sounds for variant in variants if variant.sounds), ())
    return source.read_together(choices, list(dict.fromkeys(sounds)) if playback.hears else [])


class _Source:
    def __init__(self, web: Web, playback: Playback) -> None:
        self.web, self.playback = web, playback

    def read_together(self, choices: list[list[str]], sounds: list[str]) -> Iterator[Played]:
        """Each choice is a list of playlists that show the same. All are read side by side."""
        faults = Faults()
        if len(choices) > MOST_TRACKS:
            faults.add(too_many_tracks())
        if len(sounds) > MOST_SOUND_STREAMS:
            faults.add(too_many_sound_streams())
        readers = [
            self._read_first_that_works(urls, number or MAIN)
            for number, urls in enumerate(choices[:MOST_TRACKS])
        ]
        readers += [self._read_playlist(url, url) for url in sounds[:MOST_SOUND_STREAMS]]
        yield from heapq.merge(*map(faults.until_fault, readers), key=lambda one: one.seconds)
        faults.check()

    def _read_first_that_works(self, urls: list[str], part: Hashable) -> Iterator[Played]:
        """A variant with sound alone will do only if all are such, as those of a radio are."""
        failures = []
        for url in urls:
            played = self._read_playlist(url, part, needs_video=True)
            try:
                first = list(islice(played, 1))
            except MediaError as error:
                failures.append(error)
            else:
                yield from chain(first, played)
                return
        failure = min(failures, key=lambda error: isinstance(error, OnlySoundError))
        if not (self.playback.hears and isinstance(failure, OnlySoundError)):
            raise failure
        yield from self._read_playlist(urls[0], part)

    def _read_playlist(
        self, url: str, part: Hashable, *, needs_video: bool = False
    ) -> Iterator[Played]:
        try:
            playlist = fetch_playlist(self.web, url)
        except MediaError as error:
            raise MediaError(f"a playlist that it names cannot be opened: {error}.") from None
        follower = Follower(self.web, url, playlist)
        yield from self.read_segments(follower, part, needs_video=needs_video)

    def read_segments(
        self, follower: Follower, part: Hashable, *, needs_video: bool = False
    ) -> Iterator[Played]:
        """Each run of segments between discontinuities is a container, and the clock goes on."""
        faults, seconds, has_shown = Faults(), 0.0, False
        runs, options = _Runs(follower, hears=self.playback.hears), self.playback.options
        for file in runs.files():
            holes = HoleFinder(cast(BinaryIO, file))
            with faults.deferred(), open_live(holes.file, options) as container:
                if needs_video and not (has_shown or has_video(container)):
                    raise why_unwanted(container)
                reading = LiveReading(container, self.playback, holes, part, seconds)
                for one in reading.play():
                    seconds = max(seconds, one.seconds if isinstance(one, Picture) else 0)
                    has_shown = True
                    yield one
                seconds = seconds if reading.has_video else reading.seconds
                reading.check_end(is_proper=True, has_length=False)
            if isinstance(faults.first, OnlySoundError) and not has_shown:
                raise faults.first
            if file.read(1):  # FFmpeg gave up, and the rest of this run may never end
                faults.add(MediaError(f"damaged: it cannot be read past {seconds:.1f} s."))
                break
        if runs.failure:
            raise MediaError(f"dropped after {seconds:.1f} s: {runs.failure}.")
        if follower.missed and (has_shown or not faults.first):
            raise MediaError(
                f"{follower.missed} of its segments could not be checked: {follower.cause}."
            )
        faults.check()
        if not has_shown:
            raise MediaError("its playlist lists no video. Check the URL.")


class _Runs:
    """Joins the segments of a playlist into files, and starts a new one at each discontinuity."""

    def __init__(self, follower: Follower, *, hears: bool) -> None:
        self.follower, self.hears = follower, hears
        self.failure: MediaError | None = None

    def files(self) -> Iterator[BlockFile]:
        for _, run in groupby(self._numbered_blocks(), key=lambda pair: pair[0]):
            yield BlockFile(block for _, block in run)

    def _numbered_blocks(self) -> Iterator[tuple[int, bytes]]:
        run, previous = 0, None
        try:
            for segment, data in self.follower.segments():
                if previous is None or segment.starts_anew or segment.header != previous.header:
                    run += 1
                    yield run, self.follower.header(segment)
                if not _is_whole(segment, data, hears=self.hears):
                    self.follower.miss("it is cut short, or is not a video")
                yield run, data
                previous = segment
        except MediaError as error:
            self.failure = error


def _is_whole(segment: Segment, data: bytes, *, hears: bool) -> bool:
    """FFmpeg would pass over anything else, such as a server's error page, without a word."""
    is_fragment = segment.header is not None and b"mdat" in data
    is_bare_sound = hears and data.startswith(_BARE_SOUND_STARTS)
    return is_fragment or is_bare_sound or not stops_midway(io.BytesIO(data), "mpegts")
