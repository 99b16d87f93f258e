"""Decoding the packets of one sound stream, and telling damage from what ordinary files hold."""

import re
from typing import Any

import av
from av.audio import AudioStream

from vidmod_plugins.pyav.opening import FAILURES
from vidmod_plugins.pyav.sound.heads import tag_bytes
from vidmod_plugins.pyav.streams import is_bare_sound, is_broadcast

# A recording may start within a frame, or with bytes that only look like one.
_LEAD_IN_PACKETS = 8
_MOST_BARREN_PACKETS = 8  # of a whole stream that is too short to give a frame
# These hide a damaged frame unless they are told not to. Many MP3 encoders write wrong checksums.
_CHECKSUMMED = ("flac", "ac3", "eac3")
_TAG = re.compile(rb"ID3[\2\3\4]\0|APETAGEX|\A\0*(TAG|LYRICSBEGIN|\Z)")
_LONGEST_FRAME_BYTES = 4096


class SoundStreamDecoder:
    def __init__(self, stream: AudioStream) -> None:
        self.stream, self.codec = stream, stream.codec_context
        self.codec.thread_count = 1
        if self.codec.name in _CHECKSUMMED:
            self.codec.options = {"err_detect": "crccheck+explode"}
        self.has_begun = False
        self._may_hold_tags = is_bare_sound(stream.container)
        self._may_end_midway = is_broadcast(stream.container)
        self._packets = self._bad_packets = self._last_bad = 0
        self._tag_bytes_left = 0

    @property
    def bad_packets(self) -> int:
        """A broadcast's sound is cut into packets anywhere, so its last frame may be a part."""
        ends_badly = 0 < self._last_bad == self._packets
        return self._bad_packets - (self._may_end_midway and ends_badly)

    @property
    def is_unreadable(self) -> bool:
        return not self.has_begun and self._packets > _MOST_BARREN_PACKETS

    def decode(self, packet: "av.Packet[Any]") -> list[av.AudioFrame]:
        """One bad packet does not end the decoding."""
        self._packets += not packet.is_discard
        try:
            frames = self.codec.decode(packet)
            is_bad = bool(frames) and frames[-1].is_corrupt
        except (*FAILURES, ValueError):
            frames, is_bad = [], True
        if self._may_hold_tags and not frames:
            self._note_tag(bytes(packet))
        if is_bad and self._tag_bytes_left <= 0 and self._packets > _LEAD_IN_PACKETS:
            self._bad_packets, self._last_bad = self._bad_packets + 1, self._packets
        if self._tag_bytes_left > 0:
            self._tag_bytes_left -= packet.size
        self.has_begun = self.has_begun or bool(frames)
        return frames

    def drain(self) -> list[av.AudioFrame]:
        try:
            return self.codec.decode(None)
        except (*FAILURES, ValueError):
            return []  # Its packets have failed already.

    def _note_tag(self, data: bytes) -> None:
        """Files that were joined keep their tags, and FFmpeg takes a picture in one for frames."""
        for tag in _TAG.finditer(data):
            length = tag.start() + tag_bytes(data[tag.start() :][:32]) + _LONGEST_FRAME_BYTES
            self._tag_bytes_left = max(self._tag_bytes_left, length)
