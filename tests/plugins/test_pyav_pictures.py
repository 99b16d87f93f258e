"""Every picture that a viewer could show is read, each on its own track."""

import io
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from clips import SIZE, save, scene
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from vidmod_core import Frames, MediaError, Sampling
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder
from vidmod_plugins.pyav.pictures import Picture
from vidmod_plugins.pyav.sampler import Sampler

A, B, C = (scene(seed, 1 / 16)[0] for seed in (1, 2, 3))
CLIP = scene(4, 2)
FAST = {"enc_params": {"preset": "ultrafast"}}


def windows(data, **options):
    return PyAVDecoder(PyAVOptions(**options)).decode(io.BytesIO(data), {"f": Sampling()}, 60)


def tracks(data, **options):
    """Each track's samples, in the order of the tracks' numbers."""
    found = {}
    for window in windows(data, **options):
        found.setdefault(window.track, []).append(window.frames["f"])
    assert sorted(found) == list(range(len(found)))
    return [Frames.join(found[track]) for track in sorted(found)]


def lengths(data):
    return [window.end_seconds for window in windows(data)]


def is_like(image, expected):
    expected = np.asarray(expected.convert("RGB"), int)
    return image.shape == expected.shape and np.abs(image - expected).mean() < 8


def assert_shows(data, *expected):
    """The file has these tracks, each told by its first picture."""
    firsts = [track.images[0] for track in tracks(data)]
    assert [is_like(*pair) for pair in zip(firsts, expected, strict=True)] == [True] * len(expected)


def saved(image, format, **options):
    options = {"speed": 10, **options} if format == "AVIF" else options
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def animation(images, format, milliseconds, **options):
    rest = list(images[1:])
    return saved(
        images[0], format, save_all=True, append_images=rest, duration=milliseconds, **options
    )


def heic(*images, **options):
    pictures = pillow_heif.HeifFile()
    for image in images:
        pictures.add_from_pillow(image)
    pictures.save(file := io.BytesIO(), **FAST, **options)
    return file.getvalue()


def jpeg_xl(image, **options):
    return bytes(imagecodecs.jpegxl_encode(np.asarray(image), effort=1, **options))


def box(kind, body):
    return struct.pack(">I", 8 + len(body)) + kind + body


@pytest.fixture(scope="module")
def mp4(tmp_path_factory):
    return save(tmp_path_factory.mktemp("clip") / "a.mp4", CLIP).read_bytes()


def test_heic_in_tiles_is_one_upright_picture():
    (exif := Image.Exif())[0x0112] = 6
    data = heic(A.rotate(90, expand=True), tile_size=128, exif=exif.tobytes(), thumbnails=[96])
    assert all(kind in data for kind in (b"grid", b"irot", b"thmb"))
    assert_shows(data, A)


def test_heic_that_lacks_its_last_tile_is_an_error():
    with pytest.raises(MediaError, match="cut short"):
        tracks(heic(A, tile_size=128)[:-50])


def test_heic_with_ten_bits():
    deep = np.asarray(A).astype(np.uint16) * 257
    pillow_heif.encode("RGB;16", SIZE, deep.tobytes(), file := io.BytesIO(), **FAST)
    assert pillow_heif.open_heif(file).info["bit_depth"] == 10
    assert_shows(file.getvalue(), A)


def test_heic_with_several_pictures_gives_the_primary_first():
    assert_shows(heic(A, B, C, primary_index=1), B, A, C)


def test_too_many_pictures_are_refused():
    small = A.resize((64, 64))
    pictures = [small.rotate(20 * n) for n in range(17)]
    assert len(tracks(heic(*pictures[:16]))) == 16
    with pytest.raises(MediaError, match="more than 16 pictures"):
        tracks(heic(*pictures))


def test_heic_sequence_is_read_with_its_cover(tmp_path):
    movie = save(tmp_path / "a.mp4", CLIP, codec="libx265").read_bytes()
    cover = heic(A)
    # The movie's offsets hold if it stays in front. The cover's one offset is moved to suit.
    file_type, pixels = int.from_bytes(cover[:4]), cover.index(b"mdat") + 4
    at = cover.index(struct.pack(">I", pixels), cover.index(b"iloc"))
    moved = struct.pack(">I", pixels - file_type + len(movie))
    data = movie[:8] + b"msf1" + movie[12:] + cover[file_type:at] + moved + cover[at + 4 :]
    assert_shows(data, CLIP[0], A)


def test_avif_cover_is_a_track_unless_it_repeats_the_first_frame():
    data = animation([A, B], "AVIF", 500)
    assert_shows(data, A)
    # The cover's place in the file is changed to that of another picture, which is added.
    other = saved(C, "AVIF").partition(b"mdat")[2]
    at = data.index(struct.pack(">I", data.index(b"mdat") + 4), data.index(b"iloc"))
    place = struct.pack(">2I", len(data) + 8, len(other))
    data = data[:at] + place + data[at + 8 :] + box(b"mdat", other)
    assert_shows(data, A, C)
    assert_shows(data[:8] + b"avif" + data[12:], A, C)  # which Pillow takes for a still


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA"])
@pytest.mark.parametrize("lossless", [False, True])
def test_jpeg_xl(boxed, mode, lossless):
    data = jpeg_xl(A.convert(mode), usecontainer=boxed, lossless=lossless)
    assert PyAVDecoder(PyAVOptions()).recognises(io.BytesIO(data), "upload")
    assert_shows(data, A.convert(mode))
    assert lengths(data) == [0]


def test_jpeg_xl_with_sixteen_bits():
    assert_shows(jpeg_xl(np.asarray(A.convert("L")).astype(np.uint16) * 257), A.convert("L"))


def test_jpeg_xl_made_from_a_turned_jpeg_is_upright():
    (exif := Image.Exif())[0x0112] = 6
    turned = saved(A.rotate(90, expand=True), "JPEG", exif=exif)
    assert_shows(bytes(imagecodecs.jpegxl_encode_jpeg(turned)), A)


def test_animated_jpeg_xl():
    data = jpeg_xl(np.stack(CLIP[:15]))  # which imagecodecs writes at ten frames a second
    (track,) = tracks(data)
    assert track.starts == pytest.approx([0, 1])
    assert is_like(track.images[1], CLIP[10])
    assert lengths(data) == pytest.approx([1.5])


WRITERS = {"heic": heic, "jpeg xl": jpeg_xl, "avif": lambda image: saved(image, "AVIF")}


@pytest.mark.parametrize("format", WRITERS)
def test_size_is_refused_before_decoding_and_a_cut_file_is_an_error(format):
    cut = (data := WRITERS[format](A))[: len(data) * 3 // 4]
    with pytest.raises(MediaError, match="damaged"):
        tracks(cut)
    with pytest.raises(MediaError, match="1,000 pixels"):
        tracks(cut, max_pixels=1000)


def test_libraries_are_imported_only_when_needed_and_register_nothing(tmp_path):
    for name, data in {"png": saved(A, "PNG"), "heic": heic(A), "jxl": jpeg_xl(A)}.items():
        (tmp_path / name).write_bytes(data)
    program = """
import sys
from PIL import Image
from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.decoder import PyAVDecoder
Image.init()
formats = set(Image.OPEN)
for name in ("png", "heic", "jxl"):
    list(PyAVDecoder(PyAVOptions()).decode(open(name, "rb"), {}, 60))
    print(*sorted({"pillow_heif", "pylibjxl"} & set(sys.modules)), set(Image.OPEN) == formats)
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output.splitlines() == ["True", "pillow_heif True", "pillow_heif pylibjxl True"]


def micro_video(length):
    return f'<rdf:Description GCamera:MicroVideo="1" GCamera:MicroVideoOffset="{length}"/>'.encode()


def container(length):
    return (
        '<Container:Item Item:Mime="image/jpeg" Item:Length="0"/>'
        f'<Container:Item Item:Length="{length}" Item:Mime="video/mp4"/>'
    ).encode()


def samsung(clip):
    return b"\0\0\x30\x0a\x10\0\0\0MotionPhoto_Data" + clip + b"SEFHk\0\0\0" + bytes(24) + b"SEFT"


MOTION_PHOTOS = {
    "micro video": lambda clip: saved(A, "JPEG", xmp=micro_video(len(clip))) + clip,
    "container": lambda clip: saved(A, "JPEG", xmp=container(len(clip))) + clip,
    "samsung": lambda clip: saved(A, "JPEG") + samsung(clip),
    "google heic": lambda clip: heic(A, xmp=container(len(clip))) + box(b"mpvd", clip),
    "samsung heic": lambda clip: heic(A) + box(b"sefd", samsung(clip)),
    "avif": lambda clip: saved(A, "AVIF") + box(b"mpvd", clip),
}


@pytest.mark.parametrize("kind", MOTION_PHOTOS)
def test_motion_photo_gives_its_still_and_its_clip(kind, mp4):
    data = MOTION_PHOTOS[kind](mp4)
    assert_shows(data, A, CLIP[0])
    assert lengths(data) == pytest.approx([0, 2], abs=0.1)


@pytest.mark.parametrize("kind", MOTION_PHOTOS)
def test_damaged_clip_is_an_error_and_the_still_counts(kind, mp4):
    for clip in (mp4[: len(mp4) // 2], bytes(100) + mp4[100:]):
        read = windows(MOTION_PHOTOS[kind](clip))
        assert is_like(next(read).frames["f"].images[0], A)
        with pytest.raises(MediaError, match="the video inside the picture"):
            list(read)


@pytest.mark.parametrize("stated", [None, 0, 300, 10**9])
def test_clip_is_found_whatever_the_xmp_says(stated, mp4):
    xmp = b"" if stated is None else micro_video(stated)
    assert_shows(saved(A, "JPEG", xmp=xmp) + bytes(5) + mp4 + b"notes" * 99, A, CLIP[0])


@pytest.mark.parametrize("stated", [2000, 10**9])
def test_photo_whose_clip_was_removed_is_a_photo(stated):
    assert_shows(saved(A, "JPEG", xmp=micro_video(stated)), A)


def test_decoy_clip_hides_no_other(mp4, tmp_path):
    other = save(tmp_path / "b.mkv", [B] * 4).read_bytes()
    assert_shows(saved(A, "JPEG", xmp=container(len(other))) + mp4 + other, A, CLIP[0], B)


def test_mpo_gives_its_views_but_no_preview_or_map():
    assert_shows(animation([A, B, C.convert("L")], "MPO", 0), A, B)
    assert_shows(animation([A, *[B, C] * 3], "MPO", 0), A, *[B, C] * 3)
    data = animation([A, B], "MPO", 0)
    second = data.index(b"\xff\xd8\xff", 3)
    entry = struct.pack("<2I", 0, len(data) - second)
    assert data.count(entry) == 1
    assert_shows(data.replace(entry, struct.pack("<2I", 0x010002, len(data) - second)), A)
    assert_shows(data[:second], A)  # as an editor leaves it
    with pytest.raises(MediaError, match="damaged"):
        tracks(data[:-2000])


def test_jpeg_behind_a_jpeg_is_read_unless_it_is_a_gain_map():
    assert_shows(saved(A, "JPEG") + saved(B, "JPEG"), A, B)
    xmp = b'xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/"'
    assert_shows(saved(A, "JPEG") + saved(B, "JPEG", xmp=xmp), A)


def test_apng_default_image_is_a_track_unless_it_repeats_the_first_frame():
    data = animation([A, B, C], "PNG", 1000, default_image=True)
    assert_shows(data, B, A)
    assert lengths(data) == [2, 0]
    assert_shows(animation([B, B, C], "PNG", 1000, default_image=True), B)


def test_png_whose_gamma_brings_out_another_picture():
    (info := PngInfo()).add(b"gAMA", struct.pack(">I", 4545))
    bright = B.point(lambda level: round(255 * (level / 255) ** 0.1))
    assert_shows(saved(bright, "PNG", pnginfo=info), bright, B)


@pytest.mark.parametrize(("dtype", "top"), [("float32", 1), ("int32", 2**30), ("uint16", 1023)])
def test_tiff_of_measurements_is_not_read_as_blank(dtype, top):
    grey = np.asarray(A.convert("L"), float)
    grey = (grey - grey.min()) / np.ptp(grey)
    data = saved(Image.fromarray((grey * top).astype(dtype)), "TIFF")
    assert_shows(data, Image.fromarray((grey * 255).astype(np.uint8)))


def white_lines():
    lines = Image.new("L", SIZE)
    ImageDraw.Draw(lines).ellipse((40, 20, 300, 200), outline=255, width=24)
    image = Image.new("RGBA", SIZE, "white")
    image.putalpha(lines)
    return image, lines


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "GIF", *WRITERS])
def test_white_lines_on_a_transparent_ground_are_seen_on_black(format):
    image, lines = white_lines()
    on_white, on_black, *_ = tracks(WRITERS.get(format, lambda i: saved(i, format))(image))
    assert not len(on_white)
    assert is_like(on_black.images[0], lines)


def test_view_begins_with_the_frame_that_needs_it():
    image, lines = white_lines()
    _, on_black = tracks(animation([A.convert("RGBA"), image], "PNG", [1000, 50]))
    assert on_black.starts.tolist() == [1]
    assert is_like(on_black.images[0], lines)


def test_apng_frames_are_not_drawn_over_the_default_image():
    image, lines = white_lines()
    data = animation([A.convert("RGBA"), image, image], "PNG", 500, default_image=True, blend=1)
    assert is_like(tracks(data)[1].images[0], lines)


def test_opaque_alpha_is_one_track():
    assert_shows(saved(A.convert("RGBA"), "PNG"), A)


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "AVIF"])
def test_short_animation_has_its_own_length_and_one_sample_of_each_shot(format):
    data = animation([*CLIP[:2], A, B, Image.new("RGB", SIZE)], format, 40)
    (track,) = tracks(data)
    assert lengths(data) == pytest.approx([0.2])
    assert track.starts == pytest.approx([0, 0.08, 0.12])
    assert track.ends == pytest.approx([0.08, 0.12, 0.2])
    assert all(map(is_like, track.images, [CLIP[0], A, B]))


@pytest.mark.parametrize("format", ["WEBP", "PNG", "AVIF"])
def test_animation_that_browsers_slow_down_is_read_again_if_that_shows_more(format):
    small = [image.reduce(3) for image in CLIP]
    fade = [Image.blend(A, B, step / 19).reduce(3) for step in range(20)]
    assert lengths(animation(small[:3], format, 10)) == pytest.approx([0.03])
    assert lengths(animation(small, format, 10)) == pytest.approx([0.32, 3.2])
    assert lengths(animation(fade, format, 10)) == pytest.approx([0.2, 2])


def test_gif_is_read_at_the_speed_that_all_players_give_it():
    assert lengths(animation(CLIP[:10], "GIF", 10)) == pytest.approx([1])


def sampled(shown, end_seconds, fps):
    sampler = Sampler({"f": Sampling(fps=fps)}, 60)
    pictures = [Picture(at, lambda _, image=image: np.asarray(image)) for at, image in shown]
    taken = [w for picture in (*pictures, Picture(end_seconds)) for w in sampler.take(picture)]
    return Frames.join([window.frames["f"] for window in (*taken, *sampler.finish())])


@pytest.mark.parametrize(
    ("fps", "begins", "ends"), [(1, 0.1, 1.9), (1, 0.1, 5000), (0.01, 1, 150), (0.01, 1, 90)]
)
def test_picture_that_stays_up_is_never_missed(fps, begins, ends):
    frames = sampled([(0, A), (begins, B), (ends, C)], ends + 2, fps)
    assert any(is_like(image, B) for image in frames.images)
    assert (np.diff(frames.starts) > 0).all()
    assert (frames.ends >= frames.starts).all()
    assert len(frames) < 70


def test_short_clip_that_opens_on_black_is_sampled():
    (image,) = sampled([(0, Image.new("RGB", SIZE)), (0.04, A)], 0.08, 1).images
    assert is_like(image, A)
