"""Reading an http or https URL, which holds either a video or an HLS playlist."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import BinaryIO, cast

from vidmod_core import MediaError
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.endings import Passage
from vidmod_plugins.pyav.hls import read_hls
from vidmod_plugins.pyav.live import LiveReading, open_live
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.playlists import is_playlist, parse_playlist
from vidmod_plugins.pyav.tracks import TrackNumbers
from vidmod_plugins.pyav.web import Web, WebFile

_HEAD_BYTES = 16


def read_http(
    url: str, options: PyAVOptions, numbers: TrackNumbers, idle_seconds: float
) -> Iterator[Picture]:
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
            yield from _read_body(file, options, numbers)
        else:
            yield from read_hls(web, url, playlist, options, numbers)


def _read_body(file: WebFile, options: PyAVOptions, numbers: TrackNumbers) -> Iterator[Picture]:
    passage = None if file.seekable() else Passage(cast(BinaryIO, file))
    try:
        with open_live(cast(BinaryIO, passage or file), options) as container:
            reading, name = LiveReading(container, options, numbers), container.format.name
            yield from reading.pictures()
            is_cut = passage.stops_midway(name) if passage else False
            has_end = file.has_marked_end or bool(reading.stated_seconds())
            reading.check_end(is_proper=has_end and not is_cut)
    except MediaError:
        if file.failure is None:
            raise
    if file.failure:  # the cause of whatever else went wrong
        raise MediaError(f"dropped: {file.failure}.")
