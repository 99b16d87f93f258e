"""A decoder that misbehaves, and files that are too much, cost one file's error."""

import io
import os
import resource
import subprocess
import sys
import threading
from fractions import Fraction

import av
import psutil
import pytest
from clips import save, scene
from helpers import VIDMOD, cli, json_lines, toy_with
from PIL import Image

import vidmod

FRAGILE = '[decoder]\nuse = "pyav"', '[limits]\nstall_seconds = 6\n[decoder]\nuse = "fragile"'


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (b"segv", "crashed"),
        (b"hang", "got no further"),
        (b"loop", "got no further"),
        (b"gulp", "MemoryError"),
        (b"oops", "KeyError"),
    ],
)
def test_one_file_fails_and_keeps_its_matches(films, tmp_path, order, message):
    if order == b"gulp" and sys.platform != "linux":
        pytest.skip("the cap is Linux's")
    cap = "stall_seconds", "decoder_bytes = 1_000_000_000\nstall_seconds"
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=toy_with(tmp_path, FRAGILE, cap))
        store.add(films / "1.mp4")
        verdict = store.check((films / "1.mp4").read_bytes() + order)
        assert (verdict.status, verdict.matches[0].item) == ("error", "1.mp4")
        assert message in verdict.error
        assert store.check(films / "1.mp4").status == "match"


def test_crash_while_sorting_a_folder_is_no_reason_to_skip(films, tmp_path):
    (uploads := tmp_path / "up").mkdir()
    (uploads / "a.txt").write_bytes((films / "3.mp4").read_bytes() + b"segv")
    cli(tmp_path / "s", "init", "--deployment", toy_with(tmp_path, FRAGILE))
    cli(tmp_path / "s", "add", films / "1.mp4")
    result = cli(tmp_path / "s", "check", uploads, films / "1.mp4", "--json")
    assert [line["status"] for line in json_lines(result)] == ["error", "match"]


def test_file_object_that_fails_is_an_error(store, films):
    class Failing(io.BytesIO):
        def read(self, size):
            raise OSError("the share went away")

    assert "the share went away" in store.check(Failing(b"x" * 99)).error


def test_closing_leaves_no_process_behind(store, films):
    before = set(psutil.Process().children())
    store.check(films / "1.mp4")
    assert len(set(psutil.Process().children()) - before) == 1
    store.close()
    assert set(psutil.Process().children()) <= before


def test_slow_source_holds_up_no_other_thread(store, films):
    asked, released = threading.Event(), threading.Event()

    class Slow(io.BytesIO):
        def read(self, size):
            asked.set()
            released.wait()
            return super().read(size)

    slow = threading.Thread(target=store.check, args=[Slow((films / "1.mp4").read_bytes())])
    slow.start()
    asked.wait()
    try:
        assert store.check(films / "2.mp4").status == "match"
    finally:
        released.set()
        slow.join()


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_refusals_fit_under_caps_on_memory_and_cpu(store, tmp_path):
    (folder := tmp_path / "up").mkdir()
    Image.new("1", (20_000, 20_000)).save(folder / "a.png")
    small = [frame.resize((64, 36)) for frame in scene(1, 1)]
    save(folder / "b.mkv", small, fps=Fraction(1, 10_000))
    save(folder / "c.mp4", small * 200, fps=4000)
    with av.open(folder / "d.flv", "w") as container:
        stream = container.add_stream("flv", 1)
        stream.width = stream.height = 9600
        container.mux(stream.encode(av.VideoFrame.from_image(Image.new("L", (9600, 9600)))))
    with (folder / "e.mp4").open("wb") as file:
        file.truncate(300 << 30)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [*VIDMOD, "--store", store.path, "check", folder, "--json"]
    threads = {"OMP_NUM_THREADS": "1"}
    result = subprocess.run(command, capture_output=True, preexec_fn=cap, env=os.environ | threads)
    reasons = ["pixels", "longer than", "frames a second", "pixels", "max_bytes"]
    errors = [line["error"] for line in json_lines(result)]
    assert [r for r, error in zip(reasons, errors, strict=True) if r in error] == reasons, errors
