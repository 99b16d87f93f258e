"""Valid files, cut short or with bytes changed. `--thorough` makes 2,000."""

import io
from collections import Counter
from random import Random

import av
import pytest
from clips import save, scene

from vidmod_plugins.pyav import PyAVOptions
from vidmod_plugins.pyav.opening import open_file

SECONDS = 4
VIDEOS = {
    "a.mp4": ("libx264", {"movflags": "faststart"}),
    "b.mov": ("libx265", {}),
    "c.mkv": ("libx264", {}),
    "d.webm": ("libvpx", {}),
    "e.avi": ("mpeg4", {}),
    "f.flv": ("libx264", {}),
    "g.ts": ("libx264", {}),
    "h.wmv": ("wmv2", {}),
}


@pytest.fixture
def originals(tmp_path):
    frames = [frame.resize((192, 108)) for frame in scene(7, SECONDS)]
    for name, (codec, options) in VIDEOS.items():
        save(tmp_path / name, frames, codec=codec, options=options)
    frames[0].save(tmp_path / "i.gif", save_all=True, append_images=frames[8::8], duration=500)
    for name in ("j.jpg", "k.png", "l.webp"):
        frames[0].save(tmp_path / name)
    return {path.name: path.read_bytes() for path in sorted(tmp_path.glob("?.*"))}


def stated_seconds(data):
    with open_file(io.BytesIO(data), PyAVOptions()) as container:
        return (container.duration or 0) / av.time_base


def test_no_crash_no_hang_and_no_clear_for_a_file_that_falls_short(store, originals, request):
    rng, seen, wrong = Random(0), Counter(), []
    assert {store.check(data).status for data in originals.values()} == {"clear"}
    for number in range(2000 if request.config.getoption("--thorough") else 120):
        name, data = rng.choice(list(originals.items()))
        data, is_cut = bytearray(data), rng.random() < 0.5
        if is_cut:
            del data[rng.randrange(len(data) - 16) :]  # past that there may be only a trailer
        for _ in range(0 if is_cut else rng.choice([1, 3, 30])):
            data[rng.randrange(rng.choice([600, len(data)]))] ^= rng.randrange(1, 256)
        verdict = store.check(data)
        seen["cut" if is_cut else "changed", verdict.status] += 1
        assert "unexpected" not in (verdict.error or "")
        if verdict.status == "clear":
            looks_whole = name == "g.ts" and len(data) % 188 == 0
            is_short = name in VIDEOS and verdict.seconds < min(SECONDS, stated_seconds(data)) - 0.5
            if (is_cut and not looks_whole) or is_short:
                wrong.append((number, name, is_cut, len(data), verdict.seconds))
    print(dict(seen))
    assert wrong == []
    assert min(seen["cut", "error"], seen["changed", "error"]) > 0
