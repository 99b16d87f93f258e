"""A hole that FFmpeg finds its way past is an error, and a pause or a join is not."""

import io

import av
import pytest
from muxing import Audio, Video, film, follow, mux, read
from sounds import hear, tune

FILM = film(1, 4, (96, 54))
# Every frame is a keyframe, so that those after a hole decode.
KEYFRAMES = Video(FILM, options={"g": "1"})
both_ways = pytest.mark.parametrize("reader", [read, follow])


def frame_positions(data):
    with av.open(io.BytesIO(data)) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.size]


@both_ways
@pytest.mark.parametrize("format", ["flv", "mpegts", "matroska"])
@pytest.mark.parametrize("filling", [b"\0", b"\xa5"])
def test_frames_that_were_overwritten(reader, format, filling):
    data = mux(format, KEYFRAMES)
    positions = frame_positions(data)
    first, last = positions[20] - 3 * (format == "matroska"), positions[40]
    found = reader(data[:first] + filling * (last - first) + data[last:])
    assert found.error
    assert found.track_of(FILM[0]) == 0


@both_ways
def test_packets_that_a_broadcast_lost(reader):
    data = mux("mpegts", Video(FILM, options={"g": "64"}), pat_period="100", sdt_period="100")
    positions = frame_positions(data)
    assert "damaged" in reader(data[: positions[22]] + data[positions[25] :]).error


def test_lost_sound_in_a_broadcast_counts_only_if_sound_is_wanted():
    data = mux("mpegts", Video(FILM), Audio(tune(1, 4), "mp2"))
    packets = [data[at : at + 188] for at in range(0, len(data), 188)]
    inner = [packet for packet in packets if packet[1:3] == b"\1\1"]
    holed = b"".join(packet for packet in packets if packet is not inner[len(inner) // 2])
    assert "damaged" in hear(holed).error
    assert read(holed).error is None


@both_ways
@pytest.mark.parametrize("format", ["flv", "mpegts", "matroska"])
def test_a_frame_that_stays_up_is_no_hole(reader, format):
    times = [*range(32), *range(96, 128)]
    assert reader(mux(format, Video(FILM, times=times), sound="aac")).error is None


@both_ways
@pytest.mark.parametrize("options", [{}, {"mpegts_m2ts_mode": "1"}, {"muxrate": "900000"}], ids=str)
def test_broadcasts_that_were_joined_or_began_midway_have_no_hole(reader, options):
    one, other = (mux("mpegts", Video(FILM[:n]), sound="aac", **options) for n in (64, 37))
    assert reader(one[5000:] + other + one * 9).error is None


@pytest.mark.parametrize("format", ["matroska", "ogg"])
def test_other_data_after_the_end_is_no_hole(format):
    assert hear(mux(format, Audio(tune(1, 2), "libopus")) + b"TAG" + bytes(125)).error is None
