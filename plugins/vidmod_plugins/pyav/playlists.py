"""Following an HLS media playlist (RFC 8216), and fetching its segments."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin

import m3u8
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from vidmod_core import MediaError
from vidmod_plugins.pyav.web import Web

_SEGMENTS_BEHIND = 3  # a playlist that is still growing is joined this far from its end
_LONGEST_POLL_SECONDS = 2.0
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, m3u8.ParseError)


@dataclass(frozen=True)
class Key:
    method: str
    url: str
    iv: bytes


@dataclass(frozen=True)
class Resource:
    """A file on a server, or `count` bytes of it."""

    url: str
    start: int = 0
    count: int | None = None
    key: Key | None = None


@dataclass(frozen=True)
class Segment:
    number: int
    media: Resource
    header: Resource | None  # what must be read before a fragment of MP4
    starts_anew: bool  # its timestamps, streams and codecs may differ from those before it
    is_gap: bool  # the playlist says that it does not exist


@dataclass(frozen=True)
class Variant:
    url: str
    programme: int | None
    has_size: bool  # variants with sound alone state none
    angles: tuple[str, ...]  # the playlists of the other cameras that a viewer can choose
    sounds: tuple[str, ...]  # the playlists of its sound, in every language, if that comes apart


@dataclass(frozen=True)
class Playlist:
    """Either a list of variants or a list of segments."""

    variants: list[Variant]
    segments: list[Segment]
    has_ended: bool
    segment_seconds: float


def is_playlist(head: bytes) -> bool:
    return head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"#EXTM3U")


def fetch_playlist(web: Web, url: str) -> Playlist:
    return parse_playlist(*web.fetch(url))


def parse_playlist(data: bytes, url: str) -> Playlist:
    """Subtitles that have playlists of their own are left out."""
    try:
        if not is_playlist(data):
            raise ValueError("no playlist")
        parsed = m3u8.parse(data.decode("utf-8-sig", "replace"))
        variants = [_variant(entry, parsed["media"], url) for entry in parsed["playlists"]]
        segments = list(_segments(parsed, url))
    except _MALFORMED:
        raise MediaError("its playlist is malformed") from None
    return Playlist(variants, segments, parsed["is_endlist"], parsed.get("targetduration") or 1)


def _variant(entry: dict[str, Any], media: list[dict[str, Any]], base: str) -> Variant:
    facts, url = entry["stream_info"], urljoin(base, entry["uri"])

    def others(kind: str) -> tuple[str, ...]:
        group = [m for m in media if (m["type"], m["group_id"]) == (kind.upper(), facts.get(kind))]
        group.sort(key=lambda m: kind == "audio" and m.get("default") != "YES")
        urls = dict.fromkeys(urljoin(base, m["uri"]) for m in group if m.get("uri"))
        return tuple(other for other in urls if other != url)

    programme = facts.get("program_id")
    return Variant(url, programme, "resolution" in facts, others("video"), others("audio"))


def _segments(parsed: dict[str, Any], base: str) -> Iterator[Segment]:
    offset = 0
    listed = (entry for entry in parsed["segments"] if "uri" in entry)
    for number, entry in enumerate(listed, parsed["media_sequence"] or 0):
        key = _key(entry.get("key"), number, base)
        media = replace(_resource(entry, offset, base), key=key)
        offset = media.start + (media.count or 0)
        header = _resource(entry["init_section"], 0, base) if "init_section" in entry else None
        yield Segment(number, media, header, entry["discontinuity"], bool(entry["gap_tag"]))


def _resource(entry: dict[str, Any], offset: int, base: str) -> Resource:
    """A range without a start begins at `offset`."""
    url = urljoin(base, entry["uri"])
    if not entry.get("byterange"):
        return Resource(url)
    count, _, start = entry["byterange"].strip('"').partition("@")
    return Resource(url, int(start or offset), int(count))


def _key(entry: dict[str, Any] | None, number: int, base: str) -> Key | None:
    if entry is None or entry["method"] == "NONE":
        return None
    iv = int(entry["iv"], 16) if "iv" in entry else number
    return Key(entry["method"], urljoin(base, entry["uri"]), iv.to_bytes(16))


class Follower:
    """Yields the segments of one media playlist with their bytes, until the playlist ends."""

    def __init__(self, web: Web, url: str, playlist: Playlist) -> None:
        self.web, self.url, self.playlist = web, url, playlist
        self.missed = 0
        self.cause = ""  # of the first miss
        self._fetch_small = lru_cache(16)(web.fetch)  # keys and headers, which many segments share

    def segments(self) -> Iterator[tuple[Segment, bytes]]:
        """Raises MediaError if no segment comes for the idle time."""
        listed = self.playlist.segments
        skipped = 0 if self.playlist.has_ended else max(0, len(listed) - _SEGMENTS_BEHIND)
        due = listed[skipped].number if listed else None
        waiting_since = time.monotonic()
        while True:
            for segment in self.playlist.segments:
                if due is not None and segment.number < due:
                    continue
                if due is not None and segment.number > due:
                    self.miss("it left the playlist too soon", segment.number - due)
                due = segment.number + 1
                if data := self._fetch_media(segment):
                    yield segment, data
                    waiting_since = time.monotonic()
            if self.playlist.has_ended:
                return
            self._reload(waiting_since)

    def miss(self, cause: str, count: int = 1) -> None:
        self.missed += count
        self.cause = self.cause or cause

    def header(self, segment: Segment) -> bytes:
        if (header := segment.header) is None:
            return b""
        data = self._fetch_small(header.url, header.start, header.count)[0]
        # It is encrypted only if the key was listed before it, which the parser does not tell.
        is_plain = data[4:8] in (b"ftyp", b"moov") or len(data) % 16
        return data if is_plain else self._decrypt(data, segment.media.key)

    def _fetch_media(self, segment: Segment) -> bytes:
        media = segment.media
        if media.key and media.key.method != "AES-128":
            raise MediaError("its segments are encrypted in another way than with AES-128")
        try:
            return self._decrypt(self.web.fetch(media.url, media.start, media.count)[0], media.key)
        except MediaError as error:
            if not segment.is_gap:
                self.miss(str(error))
            return b""

    def _decrypt(self, data: bytes, key: Key | None) -> bytes:
        if not data:
            raise MediaError("the server sent nothing")
        if key is None:
            return data
        try:
            secret = algorithms.AES128(self._fetch_small(key.url)[0])
            cipher, padding = Cipher(secret, modes.CBC(key.iv)).decryptor(), PKCS7(128).unpadder()
            return padding.update(cipher.update(data) + cipher.finalize()) + padding.finalize()
        except ValueError:
            raise MediaError("its key does not decrypt it") from None

    def _reload(self, waiting_since: float) -> None:
        """A reload that fails is tried again, for as long as the idle time lasts."""
        cause = self.cause or "its playlist stopped growing"
        while (left := waiting_since + self.web.idle_seconds - time.monotonic()) > 0:
            time.sleep(min(left, max(self.playlist.segment_seconds, 1) / 2, _LONGEST_POLL_SECONDS))
            try:
                self.playlist = fetch_playlist(self.web, self.url)
            except MediaError as error:
                cause = str(error)
            else:
                return
        raise MediaError(f"no segment came for {self.web.idle_seconds:g} s ({cause})")
