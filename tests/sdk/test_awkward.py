"""Ordinary but awkward uploads, on the default deployment. Debian's ffmpeg makes them."""

import io
import shutil
import subprocess

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from clips import save, scene
from PIL import Image

import vidmod

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
BARS = "crop=122:216,pad=384:216:130:0"
PHOTO, DECOY = scene(5, 1 / 16)[0], scene(6, 1 / 16)[0]


def ffmpeg(source, arguments, target):
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", source, *arguments.split(), target]
    subprocess.run(command, check=True)
    return target


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    for name, seed in {"a": 1, "two": 2, "three": 3, "unrelated": 4}.items():
        save(folder / f"{name}.mp4", scene(seed, 8), options={"movflags": "faststart"})
    with vidmod.open(folder / "store") as store:
        store.add(folder / "a.mp4")
        store.add(ffmpeg(folder / "two.mp4", "-vf tpad=start_duration=4", folder / "b.mp4"))
        store.add(ffmpeg(folder / "three.mp4", f"-vf {BARS}", folder / "c.mp4"))
        PHOTO.save(folder / "photo.png")
        store.add(folder / "photo.png")
        yield store, folder


@pytest.mark.parametrize(
    ("name", "arguments", "seconds"),
    [
        ("square.mp4", "-vf scale=720:404,pad=720:720:0:158 -r 60 -preset ultrafast", 8),
        ("turned.mp4", "-c copy -metadata:s:v rotate=90", 8),
        ("live.webm", "-c:v libvpx -deadline realtime -b:v 500k -live 1", 8),
        ("tag.avi", "-c:v mpeg4 -q:v 4 -metadata title=\udcff\udc8c", 8),
        ("mirrored.mp4", "-vf hflip", 8),
        ("TEN.MOV", "-c:v libx265 -x265-params log-level=none -pix_fmt yuv420p10le", 8),
        ("animated.gif", "-vf fps=10", 8),
        ("short.mp4", "-ss 3 -t 1.5", None),
        ("blink.avif", "-ss 2 -t 0.2 -r 120 -cpu-used 8", None),
        ("two-frames.gif", "-r 10 -frames:v 2", None),
        *((f"{m}.png", f"-ss 2 -frames:v 1 -pix_fmt {m}", None) for m in ("gray", "pal8", "rgba")),
    ],
    ids=lambda value: ascii(value)[1:12],
)
def test_copy_in_an_odd_wrapping_is_found(bank, name, arguments, seconds):
    store, folder = bank
    verdict = store.check(ffmpeg(folder / "a.mp4", arguments, folder / name))
    assert (verdict.status, {match.item for match in verdict.matches}) == ("match", {"a.mp4"})
    if seconds:
        match = verdict.matches[0]
        assert (match.query_start, match.query_end) == pytest.approx((0, seconds), abs=1.5)


def saved(image, format, **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def heic_in_tiles():
    pillow_heif.from_pillow(PHOTO).save(file := io.BytesIO(), tile_size=128)
    return file.getvalue()


def drawn_in_alpha():
    image = Image.new("RGBA", PHOTO.size, "white")
    image.putalpha(PHOTO.convert("L"))
    return saved(image, "PNG")


PICTURES = {
    "heic in tiles": heic_in_tiles,
    "jpeg xl": lambda: bytes(imagecodecs.jpegxl_encode(np.asarray(PHOTO), effort=1)),
    "drawn in alpha": drawn_in_alpha,
    "second view": lambda: saved(DECOY, "MPO", save_all=True, append_images=[PHOTO]),
    "second frame": lambda: saved(DECOY, "GIF", save_all=True, append_images=[PHOTO], duration=100),
    "default image": lambda: saved(
        PHOTO, "PNG", save_all=True, append_images=[DECOY, DECOY.rotate(2)], default_image=True
    ),
}


@pytest.mark.parametrize("kind", PICTURES)
def test_photo_is_found_wherever_a_viewer_would_show_it(bank, kind):
    store, _ = bank
    verdict = store.check(PICTURES[kind]())
    assert (verdict.status, {match.item for match in verdict.matches}) == ("match", {"photo.png"})


def test_clip_inside_a_motion_photo_is_found_and_its_damage_is_an_error(bank):
    store, folder = bank
    still = saved(DECOY, "JPEG")
    assert store.check(still).status == "clear"
    verdict = store.check(still + (folder / "a.mp4").read_bytes())
    assert (verdict.status, {match.item for match in verdict.matches}) == ("match", {"a.mp4"})
    assert store.check(still + (folder / "unrelated.mp4").read_bytes()[:9000]).status == "error"


@pytest.mark.parametrize("name", ["-i.mp4", "a:b é.mp4", "100%d.mp4", "no-suffix"])
def test_name_does_not_matter(bank, name):
    store, folder = bank
    assert store.check(shutil.copy(folder / "a.mp4", folder / name)).status == "match"


def test_blank_frames_and_bars_are_no_evidence_and_hide_nothing(bank):
    store, folder = bank
    for number, filters in enumerate(["tpad=start_duration=4", BARS, "lutyuv=16:128:128"]):
        upload = ffmpeg(folder / "unrelated.mp4", f"-vf {filters}", folder / f"{number}.mp4")
        assert store.check(upload).status == "clear"
    unbarred = ffmpeg(folder / "c.mp4", "-vf crop=122:216", folder / "unbarred.mp4")
    assert [match.item for match in store.check(unbarred).matches] == ["c.mp4"]


def test_broken_files_are_never_clear_and_what_was_read_counts(bank):
    store, folder = bank
    sound = ffmpeg(folder / "a.mp4", "-f lavfi -i sine=d=3 -map 1", folder / "sound.mp4")
    unrelated = ffmpeg(folder / "unrelated.mp4", "-c copy", folder / "whole.mkv").read_bytes()
    playlist = b"ffconcat version 1.0\nfile a.mp4\n"
    for source in (b"", b"<html>", sound, playlist, unrelated[: len(unrelated) // 2]):
        verdict = store.check(source)
        assert (verdict.status, verdict.matches) == ("error", [])
    copy = (folder / "a.mp4").read_bytes()
    verdict = store.check(copy[: len(copy) * 4 // 5])
    assert (verdict.status, verdict.matches[0].item) == ("error", "a.mp4")
