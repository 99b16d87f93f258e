"""The clock of picture track 0 as its packets tell it, which sound keeps with or without frames."""

from typing import Any, Self

import av

from vidmod_plugins.pyav.clock import RESET_FORWARD_SECONDS, Clock

_MOST_MUXED_AHEAD_SECONDS = 2.5  # of sound, before the pictures that go with it
_MOST_APART_SECONDS = 60  # for sound and pictures whose timestamps can be of the same clock


class Timeline:
    """Without a `clock` there are no pictures, and each sound starts at `start_seconds`.

    With `may_jump`, timestamps start anew where recordings were joined.
    """

    def __init__(self, clock: Clock | None, start_seconds: float = 0, *, may_jump: bool) -> None:
        self.clock, self.start_seconds, self.may_jump = clock, start_seconds, may_jump
        self.is_awaited = clock is not None  # until its first picture
        self._follows_cut = False  # of an edit list
        self._delay = 0.0  # from decoding a frame to showing it

    @classmethod
    def beside(cls, clock: Clock) -> Self:
        """For sound whose pictures another reading takes, and which cannot wait for them."""
        timeline = cls(clock, may_jump=True)
        timeline.is_awaited = False
        return timeline

    @property
    def has_begun(self) -> bool:
        return self.clock is not None and self.clock.offset is not None

    @property
    def offset(self) -> float:
        """What is added to a timestamp."""
        return (self.clock.offset or 0.0) if self.clock else 0.0

    def note(self, packet: "av.Packet[Any]", span: tuple[float, float] | None) -> None:
        """Take account of a packet of the clock's stream, which is shown during `span`."""
        assert self.clock
        clock, tick = self.clock, self.clock.tick_seconds
        if span is None:
            self._follows_cut = True
            return
        decoded_at = span[0] if packet.dts is None else packet.dts * tick
        if clock.offset is not None:
            clock.advance_to(decoded_at + self._delay, may_reset=self.may_jump)
        elif packet.is_keyframe or not self.may_jump:
            # After a cut, the first frame that is decoded need not be the first that is shown.
            stated = clock.stream.start_time if self._follows_cut else None
            clock.advance_to(span[0] if stated is None else min(span[0], stated * tick))
            self._delay, self.is_awaited = span[0] - decoded_at, False
        clock.note(span)

    def first_sound_at(self, stamp: float | None) -> float | None:
        """When a stream's first sound comes, or None if the pictures' clock cannot say."""
        if self.clock is None or self.clock.offset is None or stamp is None:
            return None
        seconds = stamp + self.clock.offset
        is_foreign = self.may_jump and abs(seconds - self.clock.seconds) > _MOST_APART_SECONDS
        return None if is_foreign else seconds

    def is_gap(self, start_seconds: float, end_seconds: float) -> bool:
        """Whether sound that skips this stretch is silent in it, and has not just started anew."""
        if not self.may_jump:
            return True
        if self.clock and self.has_begun:
            return end_seconds <= self.clock.seconds + _MOST_MUXED_AHEAD_SECONDS
        return end_seconds - start_seconds <= RESET_FORWARD_SECONDS
