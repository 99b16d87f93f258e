import os
import subprocess
from pathlib import Path

import pytest
from clips import save, scene
from helpers import AS_ORDINARY_USER, TOY
from hypothesis import settings

import vidmod

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="50 kills and 2,000 damaged files")


def pytest_collection_modifyitems(items):
    """The longest files first, so that parallel workers end together."""
    long = ("servers", "docs", "installed", "presets", "training", "shipped_contracts")
    items.sort(key=lambda item: not item.path.stem.endswith(long))


@pytest.fixture(scope="session", autouse=True)
def _toy_plugin(tmp_path_factory):
    """Install the toy plugin, for this process and its children."""
    site = tmp_path_factory.mktemp("site")
    (info := site / "toy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[vidmod]\ntoy = toy_plugin\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        patch.setenv("PYTHONPATH", os.pathsep.join([str(site), str(Path(__file__).parent)]))
        patch.delenv("VIDMOD_STORE", raising=False)
        patch.delenv("VIDMOD_DEBUG", raising=False)
        patch.setenv("VIDMOD_SAMPLING_SEED", "0")  # Each new store would sample other instants.
        yield


@pytest.fixture(scope="session")
def films(tmp_path_factory):
    """1.mp4, 2.mp4 and 3.mp4: twenty seconds each of the scene with that seed."""
    folder = tmp_path_factory.mktemp("films")
    for seed in (1, 2, 3):
        save(folder / f"{seed}.mp4", scene(seed, 20), options={"movflags": "faststart"})
    return folder


@pytest.fixture
def empty_store(tmp_path):
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=TOY)
        yield store


@pytest.fixture
def store(empty_store, films):
    """A store on the toy deployment, holding the first two films, and closed for others to use."""
    empty_store.add(films / "1.mp4")
    empty_store.add(films / "2.mp4")
    empty_store.close()
    return empty_store


@pytest.fixture
def read_only():
    """Gives a function that takes all write permission from a folder, until the test ends."""
    if AS_ORDINARY_USER and subprocess.call([*AS_ORDINARY_USER, "true"]):
        pytest.skip("needs leave to become another user in a namespace")
    folders = []

    def protect(folder):
        folders.append(folder)
        subprocess.run(["chmod", "-R", "a-w", folder], check=True)

    yield protect
    for folder in folders:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


@pytest.fixture(scope="session")
def real_store(tmp_path_factory, films):
    """The default deployment, holding all three films."""
    with vidmod.open(tmp_path_factory.mktemp("real") / "store") as store:
        for film in sorted(films.iterdir()):
            store.add(film)
        yield store
