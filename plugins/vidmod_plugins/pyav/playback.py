"""What is wanted of one source, and what all passes over it share."""

from dataclasses import dataclass, field

from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.clock import Clock
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.sound.records import Heard
from vidmod_plugins.pyav.sound.tracks import SoundNumbers
from vidmod_plugins.pyav.tracks import TrackNumbers

Played = Picture | Heard


@dataclass
class Playback:
    options: PyAVOptions
    block_seconds: float = 0  # in which sound is read; with 0 it is not
    shows_pictures: bool = True  # Otherwise a video's pictures only tell the time.
    numbers: TrackNumbers = field(default_factory=TrackNumbers)
    sound_numbers: SoundNumbers = field(default_factory=SoundNumbers)
    main_clock: Clock | None = None  # of a live source, for sound that comes apart from it

    @property
    def hears(self) -> bool:
        return self.block_seconds > 0
