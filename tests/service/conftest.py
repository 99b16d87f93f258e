from types import SimpleNamespace

import pytest
from clips import save, scene
from helpers import TOY
from pages_helpers import chromium, running_site
from service_helpers import receiving, serving

import vidmod

WITH_POLICIES = {"extends": TOY, "labellers": {"looks": {"use": "alike", "input": "look"}}}


@pytest.fixture(scope="session")
def short(tmp_path_factory):
    """Small clips: an item, a copy of part of it, and others that copy nothing."""
    folder = tmp_path_factory.mktemp("short")

    def clip(name, *how):
        frames = [frame.resize((192, 108)) for frame in scene(*how)[::4]]
        return save(folder / f"{name}.mp4", frames, fps=4)

    others = {name: clip(name, 30 + n, 4) for n, name in enumerate(("clear", "other", "third"))}
    return SimpleNamespace(item=clip("item", 1, 10), copy=clip("copy", 1, 5, 2), **others)


@pytest.fixture(scope="session")
def new_store(tmp_path_factory, short):
    """Gives a function that makes a store with one item, and returns its path."""

    def make(deployment=WITH_POLICIES):
        with vidmod.open(tmp_path_factory.mktemp("served") / "store") as store:
            store.init(deployment=deployment)
            store.add(short.item, metadata={"owner": "studio"})
            return store.path

    return make


@pytest.fixture(scope="module")
def api(new_store):
    """One service for a whole module, since each takes a second or two to start."""
    with serving(new_store()) as running:
        yield running


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture(scope="module")
def site(tmp_path_factory, films):
    with running_site(tmp_path_factory.mktemp("pages"), films) as site:
        yield site


@pytest.fixture(scope="module")
def windows(site):
    with chromium(site) as windows:
        yield windows


@pytest.fixture
def visit(windows):
    yield windows.visit
    windows.leave_all()
