"""Leaving out the tail of a group of pictures, which is its last moments before a keyframe.

Nothing after the keyframe needs those frames, and with a keyframe a second they are most of the
work. A cut among them mostly takes a large packet, and is then decoded. But an uploader can
disguise packets. So a tail is short, and some tails are decoded at secret instants.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import av

from vidmod_core import GuardedSampling
from vidmod_plugins.pyav.clock import Clock
from vidmod_plugins.pyav.habits import Habits, Spike
from vidmod_plugins.pyav.units import Contents, Syntax
from vidmod_plugins.pyav.wariness import LONGEST_RUN_SECONDS, Wariness

_SPOT_CHECKS_FPS = 1 / 16
# This much is always decoded after a keyframe, which may be a decoy, and after a possible cut.
_LEAD_SECONDS = 0.125
_USUAL_FRAME_SECONDS = 1 / 30
_ROUNDING_SECONDS = 0.002
_MOST_HELD = 180  # packets, since they take memory

# The usual size is the third largest of the recent ones, so that one insert does not raise it.
_RECENT_PACKETS, _USUAL_RANK = 30, 3
_CUT_FROM = 1.25  # times the usual size
# Where a keyframe is barely larger than usual, as at a constant rate, a cut would not show either.
_TELLING_FROM = 1.5


class Gaps(NamedTuple):
    """How long the tails may be, and what places the spot checks."""

    longest_seconds: float  # for which the frames of one tail are shown
    seed: int


class _Held(NamedTuple):
    packet: "av.Packet[Any]"
    seconds: float
    contents: Contents
    place: int  # how many packets it comes after its keyframe

    @property
    def spike(self) -> Spike:
        return Spike(self.place, self.contents.picture_bytes)


class Tails:
    """Holds each packet back until it is known whether it lies in a tail.

    Both methods yield the packets to decode, and None where a tail is left out. Decode each packet
    before asking for the next, since its frames may alarm the wariness.
    """

    def __init__(self, syntax: Syntax, gaps: Gaps, clock: Clock, wariness: Wariness) -> None:
        self._syntax, self._tick_seconds, self._wariness = syntax, clock.tick_seconds, wariness
        self._widest_step = gaps.longest_seconds + min(clock.period, _USUAL_FRAME_SECONDS)
        self._spot_checks = GuardedSampling(fps=_SPOT_CHECKS_FPS, seed=gaps.seed)
        self._held: deque[_Held] = deque()
        self._keyframe: _Held | None = None  # that of the current group, if its tail may go
        self._reached_seconds = 0.0  # by the packets that were given
        self._place = 0
        self.habits = Habits()  # It must be shown the decoded frames.
        self._sizes: deque[int] = deque(maxlen=_RECENT_PACKETS)

    def take(self, packet: "av.Packet[Any]") -> Iterator["av.Packet[Any] | None"]:
        is_timed = packet.pts is not None and not packet.is_discard
        contents = self._syntax.contents(packet) if is_timed else Contents()
        self._place = 0 if contents.starts_afresh else self._place + 1
        new = _Held(packet, (packet.pts or 0) * self._tick_seconds, contents, self._place)
        if contents.starts_afresh:
            yield from self.finish(new.seconds)
            self._keyframe, self._reached_seconds = new, new.seconds
            yield packet
            return
        self._held.append(new)
        if not contents.is_plain or len(self._held) > _MOST_HELD:
            yield from self._give_until(math.inf)
        yield from self._give_until_near(new.seconds)

    def finish(self, end_seconds: float) -> Iterator["av.Packet[Any] | None"]:
        """End the current group at this time, by the stream's own timestamps."""
        yield from self._give_until_near(end_seconds)
        yield from self._give_past_cuts()
        if self._held and self._may_leave_out(end_seconds):
            self._sizes.extend(held.contents.picture_bytes for held in self._held)
            self._held.clear()
            yield None
        yield from self._give_until(math.inf)
        self._keyframe = None

    def _give_until_near(self, seconds: float) -> Iterator["av.Packet[Any]"]:
        lead_end = self._keyframe.seconds + _LEAD_SECONDS if self._keyframe else math.inf
        return self._give_until(max(lead_end, seconds - self._widest_step - _ROUNDING_SECONDS))

    def _give_past_cuts(self) -> Iterator["av.Packet[Any]"]:
        large = _CUT_FROM * self._usual_bytes()
        spikes = (held for held in self._held if held.contents.picture_bytes >= large)
        if cuts := [held for held in spikes if not self.habits.explain(held.spike)]:
            self.habits.suspect(cuts[0].spike, cuts[0].packet.pts)
            yield from self._give_until(max(held.seconds for held in cuts) + _LEAD_SECONDS)

    def _give_until(self, seconds: float) -> Iterator["av.Packet[Any]"]:
        while self._held and self._reached_seconds < seconds:
            held = self._held.popleft()
            self._reached_seconds = max(self._reached_seconds, held.seconds)
            self._sizes.append(held.contents.picture_bytes)
            yield held.packet

    def _usual_bytes(self) -> int:
        return sorted(self._sizes)[-_USUAL_RANK] if len(self._sizes) >= _USUAL_RANK else 0

    def _may_leave_out(self, end_seconds: float) -> bool:
        return (
            self._keyframe is not None
            and self._keyframe.contents.picture_bytes > _TELLING_FROM * self._usual_bytes()
            and not self._wariness.is_alarmed
            and self._is_steady(end_seconds)
            and self._spot_checks.tick(end_seconds) == self._spot_checks.tick(end_seconds - 1)
        )

    def _is_steady(self, end_seconds: float) -> bool:
        """Whether the tail has no pause, no long run of B-frames and no time out of place."""
        reached, times = self._reached_seconds, [held.seconds for held in self._held]
        anchors = [min(reached, *times), *accumulate([reached, *times], max), end_seconds]
        return all(0 <= b - a <= LONGEST_RUN_SECONDS for a, b in pairwise(anchors))
