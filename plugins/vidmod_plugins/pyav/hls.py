"""Reading HLS: one variant of each programme, with all its camera angles."""

import heapq
import io
from collections.abc import Hashable, Iterator
from itertools import chain, groupby, islice
from typing import BinaryIO, cast

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.endings import stops_midway
from vidmod_plugins.pyav.faults import Faults
from vidmod_plugins.pyav.live import LiveReading, open_live
from vidmod_plugins.pyav.pictures import MOST_TRACKS, Picture, too_many_tracks
from vidmod_plugins.pyav.playlists import Follower, Playlist, Segment, Variant, fetch_playlist
from vidmod_plugins.pyav.tracks import MAIN, TrackNumbers
from vidmod_plugins.pyav.web import BlockFile, Web


def read_hls(
    web: Web, url: str, playlist: Playlist, options: PyAVOptions, numbers: TrackNumbers
) -> Iterator[Picture]:
    source = _Source(web, options, numbers)
    if not playlist.variants:
        return source.read_segments(Follower(web, url, playlist), MAIN)
    programmes: dict[int | None, list[Variant]] = {}
    for variant in sorted(playlist.variants, key=lambda variant: not variant.has_size):
        programmes.setdefault(variant.programme, []).append(variant)
    # Variants that name no programme beside some that do are further variants of the first.
    if len(programmes) > 1 and (unnamed := programmes.pop(None, None)):
        next(iter(programmes.values())).extend(unnamed)
    choices = []
    for variants in programmes.values():
        choices.append([variant.url for variant in variants])
        choices += [[angle] for angle in variants[0].angles]
    return source.read_together(choices)


class _Source:
    def __init__(self, web: Web, options: PyAVOptions, numbers: TrackNumbers) -> None:
        self.web, self.options, self.numbers = web, options, numbers

    def read_together(self, choices: list[list[str]]) -> Iterator[Picture]:
        """Each choice is a list of playlists that show the same. All are read side by side."""
        faults = Faults()
        if len(choices) > MOST_TRACKS:
            faults.add(too_many_tracks())
        readers = [
            faults.until_fault(self._read_first_that_works(urls, number or MAIN))
            for number, urls in enumerate(choices[:MOST_TRACKS])
        ]
        yield from heapq.merge(*readers, key=lambda picture: picture.seconds)
        faults.check()

    def _read_first_that_works(self, urls: list[str], part: Hashable) -> Iterator[Picture]:
        faults = Faults()
        for url in urls:
            pictures = self._read_playlist(url, part)
            if first := list(faults.until_fault(islice(pictures, 1))):
                yield from chain(first, pictures)
                return
        faults.check()

    def _read_playlist(self, url: str, part: Hashable) -> Iterator[Picture]:
        try:
            playlist = fetch_playlist(self.web, url)
        except MediaError as error:
            raise MediaError(f"a playlist that it names cannot be opened: {error}.") from None
        yield from self.read_segments(Follower(self.web, url, playlist), part)

    def read_segments(self, follower: Follower, part: Hashable) -> Iterator[Picture]:
        """Each run of segments between discontinuities is a container, and the clock goes on."""
        faults, seconds, has_shown = Faults(), 0.0, False
        runs = _Runs(follower)
        for file in runs.files():
            with faults.deferred(), open_live(cast(BinaryIO, file), self.options) as container:
                reading = LiveReading(container, self.options, self.numbers, part, seconds)
                for picture in reading.pictures():
                    seconds, has_shown = max(seconds, picture.seconds), True
                    yield picture
                reading.check_end(is_proper=True, has_length=False)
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

    def __init__(self, follower: Follower) -> None:
        self.follower = follower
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
                if not _is_whole(segment, data):
                    self.follower.miss("it is cut short, or is not a video")
                yield run, data
                previous = segment
        except MediaError as error:
            self.failure = error


def _is_whole(segment: Segment, data: bytes) -> bool:
    """FFmpeg would pass over anything else, such as a server's error page, without a word."""
    is_fragment = segment.header is not None and b"mdat" in data
    return is_fragment or not stops_midway(io.BytesIO(data), "mpegts")
