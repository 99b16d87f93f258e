"""Taking a container's packets one by one, and noting what their times and framing tell."""

from collections.abc import Iterable, Iterator
from typing import Any

import av
from av.container import InputContainer
from av.stream import Stream

from vidmod_core import MediaError
from vidmod_plugins.pyav.holes import HoleFinder
from vidmod_plugins.pyav.opening import FAILURES
from vidmod_plugins.pyav.streams import is_bare_sound, is_broadcast


class Demuxing:
    """`holes` is the file that the container reads. They count only in the `wanted` streams."""

    def __init__(
        self, container: InputContainer, holes: HoleFinder | None, wanted: Iterable[Stream]
    ) -> None:
        self.container, self.holes = container, holes
        self.is_broadcast = is_broadcast(container)
        self.time_bases = {
            s.index: (base.numerator, base.denominator)
            for s in container.streams
            if (base := s.time_base)
        }
        self.broke_off = False
        self.corrupt_packets = 0
        self.reached_seconds: float | None = None  # by the timestamps of any stream
        self.last_position = 0  # of a packet in the file
        if holes:
            holes.begin(container.format.name, {stream.id for stream in wanted})

    def packets(self) -> Iterator["av.Packet[Any]"]:
        # Joining two broadcast files marks a packet corrupt, and so does the end of a streamed WAV.
        trusts_marks = not (self.is_broadcast or is_bare_sound(self.container))
        try:
            for packet in self.container.demux():
                if span := self.span_of(packet):
                    self.reached_seconds = max(span[1], self.reached_seconds or span[1])
                self.corrupt_packets += trusts_marks and packet.is_corrupt
                if packet.size:
                    self.last_position = packet.pos or self.last_position
                    yield packet
        except IndexError:
            pass  # PyAV 18 may end so after a stream began late, which callers look for anyway.
        except FAILURES:
            self.broke_off = True
            self.corrupt_packets += 1

    def span_of(self, packet: "av.Packet[Any]") -> tuple[float, float] | None:
        """When a packet starts and ends by its timestamps, if it is shown and has any."""
        stamp = packet.dts if packet.pts is None else packet.pts
        base = self.time_bases.get(packet.stream_index)
        if stamp is None or base is None or packet.is_discard:
            return None
        return stamp * base[0] / base[1], (stamp + (packet.duration or 0)) * base[0] / base[1]

    def check_no_hole(self) -> None:
        """What follows the last packet is no hole. Some programs put tags or padding there."""
        hole = self.holes.first_hole() if self.holes else None
        if hole is not None and hole < self.last_position:
            raise MediaError(f"damaged: it has a hole near byte {hole:,}. Get a complete copy.")
