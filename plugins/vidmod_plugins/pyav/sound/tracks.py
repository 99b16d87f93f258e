"""Giving a track to each mix of a sound stream."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from vidmod_core import MediaError
from vidmod_plugins.pyav.sound.mixing import Mixer
from vidmod_plugins.pyav.sound.records import Block, Heard

MOST_SOUND_STREAMS = 32
_NOTICED_LEAD_SECONDS = 0.25  # Encoders put less than this before the first picture.


def too_many_sound_streams() -> MediaError:
    return MediaError(
        f"it holds more than {MOST_SOUND_STREAMS} sound tracks. Split it into separate files."
    )


class SoundNumbers:
    """Numbers the sound tracks of one source: its streams as listed, and then further mixes."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def number(self, stream_key: Hashable, place: int = 0) -> int:
        return self._numbers.setdefault((stream_key, place), len(self._numbers))


class SoundTracks:
    """Turns the blocks of one stream into tracks. An ordinary stream has one.

    No clock runs before 0, so sound that comes before the first picture is a track of its own.
    """

    def __init__(self, numbers: SoundNumbers, key: Hashable, *, is_incidental: bool) -> None:
        self._numbers, self._key, self._is_incidental = numbers, key, is_incidental
        self._mixer = Mixer()
        self._tracks: dict[int, int] = {}  # by the place of the mix
        self._early: SoundTracks | None = None
        self._lead_seconds = 0.0

    def hear(self, blocks: Iterable[Block]) -> Iterator[Heard]:
        for block in blocks:
            early, timely = block.split(0)
            if early.channels.size:
                yield from self._hear_early(early)
            if timely.channels.size:
                yield from self._mix(timely)

    def silent_until(self, seconds: float) -> list[Heard]:
        return [Heard(seconds, track) for track in self._tracks.values()]

    def _mix(self, block: Block) -> Iterator[Heard]:
        mixes = self._mixer.mix(block)
        for place, samples in mixes.items():
            track = self._tracks[place] = self._numbers.number(self._key, place)
            is_incidental = self._is_incidental or place > 0
            yield Heard(max(0.0, block.seconds), track, samples, block.rate_hz, is_incidental)
        for place in self._tracks.keys() - mixes.keys():
            yield Heard(block.end_seconds, self._tracks[place])

    def _hear_early(self, block: Block) -> Iterator[Heard]:
        if self._early is None and block.seconds < -_NOTICED_LEAD_SECONDS:
            key = self._key, "early"
            self._early = SoundTracks(self._numbers, key, is_incidental=self._is_incidental)
            self._lead_seconds = -block.seconds
        if self._early:
            yield from self._early.hear(
                [replace(block, seconds=block.seconds + self._lead_seconds)]
            )
            if block.end_seconds > -1 / block.rate_hz:
                ends = self._early.silent_until(self._lead_seconds)
                yield from (replace(end, is_last=True) for end in ends)
