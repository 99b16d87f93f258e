"""Kills at random moments while others check, and a full disk. `--thorough` makes 50 kills."""

import os
import shutil
import subprocess
import sys
import time
from random import Random

import pytest
from clips import save, scene
from helpers import VIDMOD

import vidmod

WRITER = """
import random, sys, vidmod
path, folder, seed = sys.argv[1:]
rng, store = random.Random(seed), vidmod.open(path)
store.add(f"{folder}/0.mp4", id="always")
while True:
    id, film = rng.choice("abc"), rng.choice([1, 2, 3, None])
    if film or any(item.item == id for item in store.items()):
        print("trying", id, film, flush=True)
        if film:
            store.add(f"{folder}/{film}.mp4", id=id, replace=True, metadata={"film": film})
        else:
            store.remove(id)
        print("done", id, film, flush=True)
"""

# It reopens the store now and then, so that it and the writers take turns at owning the indexes.
READER = """
import itertools, os, sys, vidmod
path, folder = sys.argv[1:]
store = vidmod.open(path)
for number in itertools.count():
    if os.path.exists(f"{folder}/stop"):
        break
    verdict = store.check(f"{folder}/{number % 4}.mp4")
    assert verdict.error is None, verdict.error
    assert number % 4 or [m.item for m in verdict.matches] == ["always"], verdict
    for match in verdict.matches:
        assert match.metadata.get("film", 0) == number % 4, verdict
    assert all(item.seconds == 10 for item in store.items())
    if number % 5 == 4:
        store.close()
print(number)
"""


@pytest.fixture
def checked_meanwhile(empty_store, tmp_path):
    """Another process checks the four films, over and over, while the test runs."""
    for film in range(4):
        save(tmp_path / f"{film}.mp4", [f.resize((128, 72)) for f in scene(film + 10, 10)])
    with empty_store:
        empty_store.add(tmp_path / "0.mp4", id="always")
    command = [sys.executable, "-c", READER, empty_store.path, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as reader:
        yield
        (tmp_path / "stop").touch()
        checks = reader.stdout.read()
    assert reader.returncode == 0
    assert int(checks) >= 4


@pytest.mark.usefixtures("checked_meanwhile")
def test_acknowledged_changes_outlive_a_kill_and_no_item_is_half(empty_store, tmp_path, request):
    rng, held = Random(0), {}
    for round_ in range(50 if request.config.getoption("--thorough") else 4):
        command = [sys.executable, "-c", WRITER, empty_store.path, tmp_path, str(round_)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            lines = [writer.stdout.readline()]
            time.sleep(rng.uniform(0, 1.5))
            assert writer.poll() is None
            writer.kill()
            lines += writer.stdout.readlines()
        for state, id, film in (line.split() for line in lines if line.endswith("\n")):
            possible = held | {id: None if film == "None" else int(film)}
            held = possible if state == "done" else held

        with vidmod.open(empty_store.path) as store:
            found = dict.fromkeys(possible) | {
                i.item: i.metadata.get("film") for i in store.items()
            }
            del found["always"]
            assert found in (possible, dict.fromkeys(possible) | held)
            held = found
            for film in (1, 2, 3):
                matches = store.check(tmp_path / f"{film}.mp4").matches
                wanted = sorted((id, 10) for id, of in held.items() if of == film)
                assert sorted((m.item, round(m.item_end - m.item_start)) for m in matches) == wanted
            assert store.info().problems == []


FULL_DISK = """
mount -t tmpfs -o size=4m tmpfs "$DISK" && cp -r "$STORE" "$DISK/store" || exit 99
for spare in 0 40 90 160 240; do
    cat /dev/zero > "$DISK/filler" 2> /dev/null
    truncate -s "-${spare}K" "$DISK/filler"
    "$@" --store "$DISK/store" add "$FILM" --bank "$spare" > /dev/null
    echo "$spare $?"
    "$@" --store "$DISK/store" list | grep -q 1.mp4 || echo "list failed"
    rm "$DISK/filler"
done
rm -r "$STORE" && cp -r "$DISK/store" "$STORE"
"""


def test_full_disk_loses_nothing(store, films, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    places = {"DISK": str(disk), "STORE": str(store.path), "FILM": str(films / "3.mp4")}
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", FULL_DISK, "sh", *VIDMOD]
    if not shutil.which("unshare"):
        pytest.skip("needs unshare")
    run = subprocess.run(command, env=os.environ | places, capture_output=True, text=True)
    if not run.stdout:
        pytest.skip("needs leave to mount a small disk in a namespace")
    codes = dict(line.split() for line in run.stdout.splitlines())
    assert (set(codes.values()), "unexpected" in run.stderr) == ({"0", "2"}, False), run.stderr
    assert run.stderr.count("the disk is full") == list(codes.values()).count("2"), run.stderr
    banked = {item.bank for item in store.items()} - {"default"}
    assert banked >= {bank for bank, code in codes.items() if code == "0"}
    assert {match.bank for match in store.check(films / "3.mp4").matches} == banked
    assert store.check(films / "1.mp4").status == "match"
