"""All that some player would show of a video is read, and what cannot be read is an error."""

import io
import struct
from itertools import zip_longest

import av
import numpy as np
import pytest
from av.stream import Disposition
from muxing import Video, film, follow, mux, read, shows
from PIL import Image

DECOY, HIDDEN = film(1), film(2)
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov"}
both_ways = pytest.mark.parametrize("reader", [read, follow])


@both_ways
@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
def test_an_ordinary_video_has_one_track(reader, format):
    found = reader(
        mux(format, Video(DECOY), sound="aac", **(FRAGMENTED if format == "mp4" else {}))
    )
    assert (list(found.tracks), found.error) == ([0], None)


@both_ways
@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts", "avi"])
@pytest.mark.parametrize("decoy", [DECOY, DECOY[:1]], ids=["whole", "one frame"])
def test_a_second_stream_is_a_second_track(reader, format, decoy):
    options = FRAGMENTED if (format, reader) == ("mp4", follow) else {}
    found = reader(mux(format, Video(decoy), Video(HIDDEN), **options))
    track = found.track_of(HIDDEN[0])
    assert ({found.track_of(DECOY[0]), track}, found.error) == ({0, 1}, None)
    assert found.tracks[track].starts == pytest.approx([0, 1, 2], abs=0.26)


def test_the_default_stream_is_track_zero():
    found = read(mux("matroska", Video(DECOY), Video(HIDDEN, disposition=Disposition.default)))
    assert (found.track_of(HIDDEN[0]), found.track_of(DECOY[0])) == (0, 1)


def test_a_late_start_gives_every_track_its_usual_number():
    first, second = (film(seed, 14, (64, 36)) for seed in (1, 2))
    data = mux("mp4", Video(first), Video(second))
    whole, late = read(data), read(data, start_seconds=12)
    assert list(late.tracks) == [0, 1]
    for track, frames in late.tracks.items():
        assert np.array_equal(frames.images[-1], whole.tracks[track].images[-1])


@both_ways
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"V_VP8", b"V_XYZ", "a codec that cannot be decoded"),
        (b"V_VP8", b"V_VP9", "no frame"),
    ],
)
def test_a_stream_that_cannot_be_decoded_is_an_error_after_the_others(reader, old, new, message):
    found = reader(mux("matroska", Video(DECOY), Video(HIDDEN, "libvpx")).replace(old, new))
    assert message in found.error
    assert "stream 1" in found.error
    assert len(found.tracks[0]) == 3


def test_too_many_streams_are_an_error_after_the_first_sixteen():
    found = read(mux("matroska", *[Video(film(1, 2, (64, 36)))] * 18))
    assert "more than 16" in found.error
    assert [len(frames) for frames in found.tracks.values()] == [2] * 16


def programme(number, images):
    """The 188-byte packets of a broadcast with one programme, less its table of programmes."""
    pids = {"mpegts_pmt_start_pid": str(4096 + number), "mpegts_start_pid": str(256 + number)}
    data = mux("mpegts", Video(images), mpegts_service_id=str(number), **pids)
    packets = (data[at : at + 188] for at in range(0, len(data), 188))
    return [packet for packet in packets if packet[1] & 31 or packet[2]]


def programme_table(*numbers):
    entries = b"".join(struct.pack(">2H", n, 0xE000 | 4096 + n) for n in numbers)
    section = struct.pack(">B2H3B", 0, 0xB009 + len(entries), 1, 0xC1, 0, 0) + entries
    crc = 0xFFFFFFFF
    for byte in section:
        crc ^= byte << 24
        for _ in range(8):
            crc = (crc << 1) ^ (0x104C11DB7 if crc >> 31 else 0)
    return (b"G\x40\0\x10\0" + section + crc.to_bytes(4)).ljust(188, b"\xff")


def woven(*programmes):
    return b"".join(b"".join(packets) for packets in zip_longest(*programmes, fillvalue=b""))


@both_ways
def test_every_programme_of_a_broadcast_is_read(reader):
    found = reader(programme_table(1, 2) + woven(programme(1, DECOY), programme(2, HIDDEN)))
    assert (found.track_of(DECOY[0]), found.track_of(HIDDEN[0]), found.error) == (0, 1, None)


@both_ways
def test_a_programme_that_is_listed_and_not_sent_is_no_track(reader):
    tables = [packet for packet in programme(1, DECOY) if packet[1] & 31 == 16]
    found = reader(programme_table(1, 2) + woven(tables, programme(2, HIDDEN)))
    assert (list(found.tracks), found.error) == ([0], None)


@pytest.mark.parametrize("is_beside", [True, False], ids=["beside", "after"])
def test_a_programme_that_begins_late_is_read_in_a_file_and_ends_a_watch(is_beside):
    first, second = programme(1, film(1, 24)), programme(2, HIDDEN)
    at = len(first) * 3 // 4 if is_beside else len(first)
    data = programme_table(1) + b"".join(first[:at])
    data += programme_table(1, 2) + woven(first[at:], second)
    found = read(data)
    assert (found.error, len(found.tracks[0]), len(found.tracks[1])) == (None, 24, 3)
    assert shows(found.tracks[1].images[0], HIDDEN[0])
    assert "another video stream" in follow(data).error


def test_a_recording_that_starts_between_keyframes_is_not_damaged():
    packets = programme(1, DECOY)
    starts = [n for n, packet in enumerate(packets) if packet[1:3] == b"\x41\x01"]
    found = read(programme_table(1) + b"".join(packets[: starts[0]] + packets[starts[5] :]))
    assert (found.error, len(found.tracks[0])) == (None, 2)


def picture(image, format):
    Image.fromarray(image).save(file := io.BytesIO(), format, quality=95)
    return file.getvalue()


def with_attachment(data, mimetype):
    def attach(container):
        container.add_attachment("cover", mimetype, data)

    return mux("matroska", Video(DECOY), prepare=attach)


def test_cover_art_in_an_mp4_is_a_still():
    cover = Video(HIDDEN[:1], "png", "rgb24", disposition=Disposition.attached_pic)
    found = read(mux("mp4", cover, Video(DECOY)))
    assert (found.track_of(DECOY[0]), found.track_of(HIDDEN[0]), found.error) == (0, 1, None)
    assert found.ends[1] == 0


@both_ways
@pytest.mark.parametrize(
    ("format", "mimetype"), [("JPEG", "image/jpeg"), ("PNG", "image/jpeg"), ("WEBP", "image/webp")]
)
def test_attached_cover_art_is_read_whatever_its_label(reader, format, mimetype):
    found = reader(with_attachment(picture(HIDDEN[0], format), mimetype))
    assert (found.track_of(DECOY[0]), found.track_of(HIDDEN[0]), found.error) == (0, 1, None)


def test_cover_art_that_cannot_be_read_is_an_error():
    found = read(with_attachment(picture(HIDDEN[0], "PNG")[:300], "image/png"))
    assert "cover art" in found.error
    assert len(found.tracks[0]) == 3


def grey(image):
    return np.asarray(Image.fromarray(image).convert("L").convert("RGB"))


def in_alpha(image, ink):
    """White ink shows the picture on black, and black ink shows it on white."""
    alpha = grey(image)[..., 0]
    return np.dstack([np.full_like(image, ink), alpha if ink else 255 - alpha])


WITH_ALPHA = [
    ("webm", "libvpx", "yuva420p", {"auto-alt-ref": "0", "b": "1M"}),
    ("webm", "libvpx-vp9", "yuva420p", {"deadline": "realtime", "b": "1M"}),
    ("mov", "prores_ks", "yuva444p10le", {"profile": "4444"}),
    ("mov", "png", "rgba", {}),
    ("mov", "qtrle", "argb", {}),
    ("matroska", "ffv1", "bgra", {}),
]
each_alpha_codec = pytest.mark.parametrize(
    ("format", "codec", "pix_fmt", "options"), WITH_ALPHA, ids=[row[1] for row in WITH_ALPHA]
)


@each_alpha_codec
@pytest.mark.parametrize("ink", [0, 255])
def test_a_video_drawn_in_its_alpha_is_read(format, codec, pix_fmt, options, ink):
    images = [in_alpha(image, ink) for image in HIDDEN[:20]]
    data = mux(format, Video(images, codec, pix_fmt, options=options))
    for found in [read(data)] + ([] if format == "mov" else [follow(data)]):
        assert (found.error, list(found.tracks)) == (None, [0, 1])
        assert shows(found.tracks[1].images[0], grey(HIDDEN[0]))
        assert shows(found.tracks[1].images[1], grey(HIDDEN[16]))


@each_alpha_codec
def test_an_opaque_alpha_adds_no_track(format, codec, pix_fmt, options):
    images = [np.dstack([image, np.full(image.shape[:2], 255, np.uint8)]) for image in DECOY[:8]]
    found = read(mux(format, Video(images, codec, pix_fmt, options=options)))
    assert (list(found.tracks), found.track_of(DECOY[0]), found.error) == ([0], 0, None)


def test_alpha_that_shows_something_only_in_a_held_frame_is_read():
    blank = np.full((108, 192, 4), 255, np.uint8)
    images = [blank, in_alpha(HIDDEN[0], 255), blank]
    found = read(mux("mov", Video(images, "png", "rgba", times=[0, 1, 64])))
    assert found.track_of(grey(HIDDEN[0])) == 1


def edited(data, start_seconds, seconds):
    """An MP4 whose edit list shows only this stretch."""
    data = bytearray(data)
    (scale,) = struct.unpack_from(">I", data, data.index(b"mdhd") + 16)
    for box, offset in ((b"elst", 12), (b"tkhd", 24), (b"mvhd", 20)):
        struct.pack_into(">I", data, data.index(box) + offset, round(1000 * seconds))
    at = data.index(b"elst") + 16
    (delay,) = struct.unpack_from(">I", data, at)
    struct.pack_into(">I", data, at, delay + round(start_seconds * scale))
    return bytes(data)


def faststart(tmp_path, *videos):
    mux("mp4", *videos, to=tmp_path / "a.mp4", movflags="faststart")
    return (tmp_path / "a.mp4").read_bytes()


@pytest.mark.parametrize(
    "options", [{}, {"g": "999"}, {"x264-params": "open-gop=1"}], ids=["closed", "one", "open"]
)
def test_what_an_edit_list_cuts_out_is_another_track_and_no_damage(tmp_path, options):
    last = film(3, 4)
    whole = faststart(tmp_path, Video(film(2, 4) + film(1, 5) + last, options=options))
    found = read(data := edited(whole, 4, 5))
    assert (found.error, found.ends) == (None, pytest.approx({0: 5, 1: 13}, abs=0.1))
    assert shows(found.tracks[0].images[0], DECOY[0])
    assert found.tracks[1].starts == pytest.approx([0, 1, 2, 3, 9, 10, 11, 12], abs=0.26)
    assert (found.track_of(HIDDEN[0]), found.track_of(last[32])) == (1, 1)
    live = follow(data)
    assert (live.error, live.track_of(HIDDEN[0]), live.track_of(last[32])) == (None, 0, 0)


def test_a_frame_or_two_cut_off_are_no_track():
    found = read(edited(mux("mp4", Video(DECOY)), 2 / 16, 3 - 2 / 16))
    assert (list(found.tracks), found.error) == ([0], None)


def cropped(images, side):
    """A Matroska file that tells players to take this many pixels off every side."""

    def make_room(container):
        container.streams[0].metadata["title"] = "x" * 13

    data = bytearray(mux("matroska", Video(images), prepare=make_room))
    at = data.index(b"\x53\x6e\x8d")  # the title, whose 16 bytes the crop takes over
    del data[at : at + 16]
    at = data.index(b"\xb0\x82" + images[0].shape[1].to_bytes(2), at)  # the width, first in Video
    data[at - 1] += 16
    data[at:at] = b"".join(bytes([0x54, name, 0x81, side]) for name in (0xAA, 0xBB, 0xCC, 0xDD))
    return bytes(data)


@both_ways
def test_a_frame_that_the_container_crops_is_read_both_ways(reader):
    framed = np.array(film(1, 1, (392, 308)))
    framed[:, 100:-100, 100:-100] = HIDDEN[:16]
    found = reader(cropped(list(framed), 100))
    assert (found.track_of(framed[0]), found.track_of(HIDDEN[0]), found.error) == (0, 1, None)
    assert list(reader(cropped(list(framed), 4)).tracks) == [0]


@pytest.mark.parametrize("format", ["mp4", "matroska"])
@pytest.mark.parametrize("pause_after", [1, 20, 45, 46, 47])
def test_a_long_pause_does_not_lengthen_a_recording(format, pause_after):
    times = [n if n < pause_after else n + 320 for n in range(48)]
    found = read(mux(format, Video(DECOY, times=times, options={"x264-params": "b-adapt=0"})))
    assert (found.error, found.ends[0]) == (None, pytest.approx(23, abs=0.13))
    assert found.tracks[0].ends[-1] <= found.ends[0]


def test_a_frame_that_stays_up_is_not_skipped():
    images, times = [DECOY[0]] * 800, [n if n <= 401 else n + 48 for n in range(800)]
    images[401] = HIDDEN[0]
    data = mux(
        "mp4",
        Video(images, times=times, options={"x264-params": "b-adapt=0:bframes=1:keyint=infinite"}),
    )
    with av.open(io.BytesIO(data)) as container:
        stream = container.streams.video[0]
        stream.codec_context.skip_frame = "NONREF"
        assert stream.average_rate > 15
        assert not any(shows(f.to_ndarray(format="rgb24"), HIDDEN[0]) for f in container.decode())
    assert read(data).track_of(HIDDEN[0]) == 0


def test_an_mp4_cut_exactly_between_its_last_frames_is_cut_short(tmp_path):
    data = faststart(tmp_path, Video(DECOY))
    with av.open(io.BytesIO(data)) as container:
        last = container.streams.video[0].index_entries[-1].pos
    assert "cut short" in read(data[:last]).error


def test_no_mp4_is_told_to_become_one():
    whole = mux("mp4", Video(DECOY))
    for data in (whole[: len(whole) // 2], whole.replace(b"avc1", b"abcd"), whole[:40]):
        assert "to MP4" not in read(data).error
