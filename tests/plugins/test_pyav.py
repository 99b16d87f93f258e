import io
import socket
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import SIZE, save, scene
from PIL import Image

from vidmod_core import Frames, MediaError, Sampling
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder

CLIP = scene(1, 4)
FIRST = np.asarray(CLIP[0])


def windows(data, window_seconds=60, **options):
    samplings = {"frames": Sampling(), "grey": Sampling(fps=4, size=96, grey=True)}
    return PyAVDecoder(PyAVOptions(**options)).decode(io.BytesIO(data), samplings, window_seconds)


def frames(data):
    return Frames.join([window.frames["frames"] for window in windows(data)])


def written(prepare, images=CLIP, seconds_each=Fraction(1, 16)):
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 1 / seconds_each)
        stream.codec_context.width, stream.codec_context.height = images[0].size
        prepare(stream)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return file.getvalue()


def picture(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def assert_shows(image, expected):
    assert image.shape == expected.shape
    assert np.abs(image.astype(int) - expected).mean() < 8


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"a.{suffix}", "libx264") for suffix in ("mp4", "mkv", "ts", "flv", "avi")),
        *(("a.webm", "libvpx"), ("a.avi", "mpeg4"), ("a.mov", "libx265")),
    ],
)
def test_samples_by_time_from_zero(tmp_path, name, codec):
    (window,) = windows(save(tmp_path / name, CLIP, codec=codec).read_bytes())
    assert window.frames["frames"].starts == pytest.approx([0, 1, 2, 3], abs=0.26)
    assert window.end_seconds == pytest.approx(4, abs=0.2)
    assert window.frames["grey"].images[0].shape == (54, 96)
    assert_shows(window.frames["frames"].images[0], FIRST)


def test_streams_in_windows(films):
    found = list(windows((films / "1.mp4").read_bytes(), window_seconds=8))
    assert [len(window.frames["frames"]) for window in found] == [8, 8, 4]
    assert found[-1].end_seconds == pytest.approx(20)


@pytest.mark.parametrize("quarters", [0, 1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_applies_the_display_matrix(quarters, mirrored):
    data = written(lambda s: s.set_display_rotation(90 * quarters, hflip=mirrored), CLIP[:2])
    turned = np.rot90(FIRST, quarters)
    assert_shows(frames(data).images[0], turned[:, ::-1] if mirrored else turned)


def test_applies_the_aspect_ratio():
    narrow = [image.resize((SIZE[0] // 2, SIZE[1])) for image in CLIP[:2]]
    data = written(lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(2)), narrow)
    assert_shows(frames(data).images[0], FIRST)


def test_a_held_slide_is_sampled_while_it_lasts():
    data = written(lambda _: None, CLIP[:2], Fraction(3))
    assert frames(data).starts.tolist() == [0, 1, 2, 3, 4, 5]


def test_joined_broadcast_files_are_read_through(tmp_path):
    part = save(tmp_path / "a.ts", CLIP).read_bytes()
    assert len(frames(part + part)) == 8


def test_sound_that_outlasts_the_picture_is_no_truncation(tmp_path):
    with av.open(tmp_path / "a.mkv", "w") as container:
        video, audio = container.add_stream("libx264", 16), container.add_stream("pcm_s16le", 8000)
        video.codec_context.width, video.codec_context.height = SIZE
        for image in [*CLIP[:16], None]:
            container.mux(video.encode(image and av.VideoFrame.from_image(image)))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 40_000), np.int16), layout="mono")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux(audio.encode(silence))
    assert len(frames((tmp_path / "a.mkv").read_bytes())) == 1


@pytest.mark.parametrize(
    ("mode", "format"),
    [("RGB", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("P", "GIF"), ("RGB", "WEBP")],
)
def test_reads_stills(mode, format):
    still = frames(picture(CLIP[0].convert(mode, palette=Image.Palette.ADAPTIVE), format))
    assert (still.starts.tolist(), still.ends.tolist()) == ([0], [0])
    assert_shows(still.images[0], FIRST)


def test_reads_sixteen_bits_and_exif_rotation():
    grey = np.asarray(CLIP[0].convert("L"))
    deep = picture(Image.fromarray(grey.astype(np.uint16) * 257), "PNG")
    assert_shows(frames(deep).images[0][..., 0], grey)
    (exif := Image.Exif())[0x0112] = 6
    assert_shows(
        frames(picture(CLIP[0].rotate(90, expand=True), "JPEG", exif=exif)).images[0], FIRST
    )


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG"])
def test_reads_animations(format):
    data = picture(CLIP[0], format, save_all=True, append_images=CLIP[1:6], duration=500)
    assert frames(data).starts.tolist() == [0, 1, 2]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv", "avi", "ts"])
def test_cut_short_fails_after_giving_what_it_could(tmp_path, suffix):
    options = {"movflags": "faststart"} if suffix == "mp4" else {}
    data = save(tmp_path / f"a.{suffix}", CLIP, options=options).read_bytes()
    reading = windows(data[: len(data) * 3 // 4 | 1])
    assert len(next(reading).frames["frames"]) >= 1
    with pytest.raises(MediaError, match="cut short"):
        next(reading)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.wmv", "wmv2", {}),
        ("a.mpg", "mpeg2video", {}),
        ("a.ogv", "libvpx", {}),
        ("a.mkv", "libx264", {"live": "1"}),
    ],
)
def test_cut_is_seen_where_no_length_is_stated(tmp_path, name, codec, options):
    data = save(tmp_path / name, CLIP, fps=25, codec=codec, options=options).read_bytes()
    assert len(frames(data)) == 3
    with pytest.raises(MediaError, match="cut short"):
        frames(data[: len(data) * 3 // 4 | 1])


def test_blank_frame_does_not_use_up_its_sample():
    blinking = [image if n % 16 else Image.new("RGB", SIZE) for n, image in enumerate(CLIP)]
    sampled = frames(written(lambda _: None, blinking))
    assert [image.std() > 10 for image in sampled.images] == [True] * 4


def test_video_that_cannot_be_read_is_still_recognised(tmp_path):
    with save(tmp_path / "raw.h264", CLIP).open("rb") as file:
        assert PyAVDecoder(PyAVOptions()).recognises(file, "data.bin")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not a readable video"),
        (picture(CLIP[0], "JPEG")[:3000], "damaged"),
        (picture(CLIP[0], "JPEG") * 9, "Motion JPEG"),
    ],
    ids=["empty", "page", "half a picture", "mjpeg"],
)
def test_bad_files_say_why(data, message):
    with pytest.raises(MediaError, match=message):
        frames(data)


def test_limits_are_enforced(films):
    video = (films / "1.mp4").read_bytes()
    for data in (video, picture(CLIP[0], "PNG")):
        with pytest.raises(MediaError, match="1,000 pixels"):
            list(windows(data, max_pixels=1000))
    with pytest.raises(MediaError, match="longer than 5 s"):
        list(windows(video, max_seconds=5))


def test_playlists_open_nothing_else(films, monkeypatch):
    monkeypatch.chdir(films)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for playlist in (
            "ffconcat version 1.0\nfile 1.mp4\n",
            f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{url}\n#EXT-X-ENDLIST\n",
        ):
            with pytest.raises(MediaError, match="not a readable video"):
                frames(playlist.encode())
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv", "ts"])
def test_seeking_keeps_the_clock(tmp_path, suffix):
    data = save(tmp_path / f"a.{suffix}", [f.resize((96, 54)) for f in scene(1, 40)]).read_bytes()
    found = PyAVDecoder(PyAVOptions()).decode_from(io.BytesIO(data), {"a": Sampling()}, 60, 35)
    late, whole = next(found).frames["a"], frames(data)
    assert (late.starts[0] > 10) == (suffix != "ts")
    assert late.starts[-5:].tolist() == whole.starts[-5:].tolist()
    assert np.array_equal(late.images[-5], whole.images[-5])


def test_broadcast_padding_and_a_late_start_are_no_damage(tmp_path):
    data = save(tmp_path / "a.ts", CLIP).read_bytes()
    null_packet = b"G\x1f\xff\x10".ljust(188, b"\xff")
    assert len(frames(null_packet[77:] + data + null_packet * 9000)) == 4
    with pytest.raises(MediaError, match="cut short"):
        frames(data + bytes(188 * 9000))


def test_photo_with_depth_maps_behind_it_is_one_photo():
    assert len(frames(picture(CLIP[0], "JPEG") + picture(CLIP[0].reduce(2), "JPEG") * 5)) == 1


def test_dvd_with_large_frames_is_whole(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (3, 576, 720, 3), np.uint8)
    data = save(
        tmp_path / "a.vob", list(map(Image.fromarray, noise)), 25, "mpeg2video"
    ).read_bytes()
    assert len(frames(data)) == 1


def test_a_tag_that_is_not_utf8_does_no_harm():
    data = written(lambda stream: stream.container.metadata.update(title="ZZZZ"))
    assert b"ZZZZ" in data
    assert len(frames(data.replace(b"ZZZZ", b"\xff\x8c\xff\x8c"))) == 4
