"""Reading an http or https URL, which holds a video, sound or an HLS playlist."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import BinaryIO, cast

from vidmod_core import MediaError
from vidmod_plugins.pyav.endings import Passage
from vidmod_plugins.pyav.hls import read_hls
from vidmod_plugins.pyav.holes import HoleFinder
from vidmod_plugins.pyav.live import LiveReading, open_live
from vidmod_plugins.pyav.playback import Playback, Played
from vidmod_plugins.pyav.playlists import is_playlist, parse_playlist
from vidmod_plugins.pyav.streams import stated_seconds
from vidmod_plugins.pyav.web import Web, WebFile

_HEAD_BYTES = 16


def read_http(url: str, playback: Playback, idle_seconds: float) -> Iterator[Played]:
    with ExitStack() as stack:
        web = stack.enter_context(closing(Web(url, idle_seconds)))
        try:
            file = stack.enter_context(WebFile(web, url))
            playlist = None
            if is_playlist(file.peek(_HEAD_BYTES)):
                playlist = parse_playlist(bytes(file.rest) + web.gather(file.blocks), file.url)
        except MediaError as error:
            raise MediaError(f"cannot be opened: {error}. Check the URL.") from None
        if playlist is None:
            yield from _read_body(file, playback)
        else:
            yield from read_hls(web, url, playlist, playback)


def _read_body(file: WebFile, playback: Playback) -> Iterator[Played]:
    passage = None if file.seekable() else Passage(cast(BinaryIO, file))
    holes = HoleFinder(cast(BinaryIO, passage or file))
    try:
        with open_live(holes.file, playback.options) as container:
            reading, name = LiveReading(container, playback, holes), container.format.name
            yield from reading.play()
            is_cut = passage.stops_midway(name) if passage else False
            has_end = file.has_marked_end or bool(stated_seconds(container))
            reading.check_end(
                is_proper=has_end and not is_cut, head=passage.head if passage else None
            )
    except MediaError:
        if file.failure is None:
            raise
    if file.failure:  # the cause of whatever else went wrong
        raise MediaError(f"dropped: {file.failure}.")
