"""The main job, for `.ci/plain-installs` to run where vidmod was installed without extras."""

import json
import subprocess
import sys
import tempfile
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path

from clips import disguised, save, scene

import vidmod

PROGRAM = Path(sys.executable).with_name("vidmod")
NEEDS_TORCH = 'pip install ".[torch]"'


def command(*arguments):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True)


def installed_bytes():
    """The size of vidmod and its dependencies, without what a new environment starts with."""
    packages = [package for package in distributions() if package.name not in ("pip", "setuptools")]
    files = (file.locate() for package in packages for file in package.files)
    return sum(file.stat().st_size for file in files if file.is_file())


def main(folder):
    assert vidmod.__file__.startswith(sys.prefix), vidmod.__file__
    assert not find_spec("torch")

    films = [save(folder / f"{seed}.mp4", scene(seed, 10)) for seed in (1, 2)]
    upload = save(folder / "upload.mp4", disguised(scene(8, 2) + scene(2, 7, start=2)))
    scene(2, 1, start=4)[0].save(still := folder / "still.png")
    added = command("--store", folder / "store", "add", *films)
    assert added.returncode == 0, added.stderr
    checked = command("--store", folder / "store", "check", upload, "--json")
    assert checked.returncode == 1, checked.stderr
    assert [match["item"] for match in json.loads(checked.stdout)["matches"]] == ["2.mp4"]

    with vidmod.open(folder / "store") as store:
        assert store.check(save(folder / "other.mp4", scene(3, 4))).status == "clear"
        assert {hit.item for hit in store.search(text="coloured shapes")} == {"1.mp4", "2.mp4"}
        assert store.search(image=still)[0].item == "2.mp4"
        assert store.search(video=films[0])[0].item == "1.mp4"

    refused = command("train", "descriptor", *films, "--out", folder / "weights")
    assert NEEDS_TORCH in refused.stderr, refused.stderr
    refused = command("--store", folder / "paper", "init", "--preset", "svrtn")
    assert NEEDS_TORCH in refused.stderr, refused.stderr
    assert not (folder / "paper").exists()

    size = installed_bytes()
    print(f"Python {sys.version.split()[0]}, PyAV {version('av')}: works, in {size / 1e6:.0f} MB.")
    assert size < 1e9


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
