"""What a release wrote still opens whole, and the names that it offered are still there."""

import json
import tarfile
from pathlib import Path

import pytest
from clips import save, scene
from helpers import flags
from surface import public_names, recipe_digests

import vidmod

RELEASE = Path(__file__).with_name("format-2")
CONTENTS = json.loads((RELEASE / "contents.json").read_text())


@pytest.fixture
def released_store(tmp_path):
    with tarfile.open(RELEASE / "store.tar.xz") as archive:
        archive.extractall(tmp_path / "store", filter="data")
    with vidmod.open(tmp_path / "store") as store:
        yield store


def holds(found, pinned, without=()):
    """Whether the results have the pinned values. They may have gained fields."""
    keys = pinned[0].keys() - set(without)
    dumps = [one.model_dump(mode="json", include=keys) for one in found]
    return dumps == [{key: one[key] for key in keys} for one in pinned]


def test_public_names_are_kept():
    assert set((RELEASE / "names.txt").read_text().splitlines()) - set(public_names()) == set()


def test_presets_store_the_same_features(tmp_path):
    pinned = json.loads((RELEASE / "recipes.json").read_text())
    found = recipe_digests(tmp_path)
    assert {preset: found[preset] for preset in pinned} == pinned


def test_store_opens_whole_and_answers(released_store, tmp_path):
    store = released_store
    assert holds(store.banks(), CONTENTS["banks"])
    assert holds(store.items(), CONTENTS["items"])
    assert (store.info().problems, store.info().mended) == ([], 0)

    verdict = store.check(upload := save(tmp_path / "up.mp4", scene(1, 6)))
    assert flags(verdict) == [("film.mp4", 0, 3, False), ("film.mp4", 3, 6, True)]
    with store.report(tmp_path / "report.html") as report:
        report.add(verdict, upload)
    assert "keeps no thumbnails" not in (tmp_path / "report.html").read_text()
    assert store.check(save(tmp_path / "up.mp4", scene(1, 4, start=6))).status == "clear"
    assert store.check(save(tmp_path / "up.mp4", scene(4, 5))).matches[0].item == "listed"
    assert [verdict.query for verdict in store.rescan(bank="studio")] == ["past.mp4"]
    scene(3, 1)[0].save(tmp_path / "still.png")
    assert store.search(image=tmp_path / "still.png")[0].item == "poster.png"


def test_export_imports_whole_and_matches(tmp_path):
    with vidmod.open(tmp_path / "store") as store:
        assert {added.outcome for added in store.import_bank(RELEASE / "export.zip")} == {"added"}
        studio = [item for item in CONTENTS["items"] if item["bank"] == "studio"]
        assert holds(store.items(), studio, without=["added"])
        verdict = store.check(save(tmp_path / "up.mp4", scene(1, 6)))
    assert flags(verdict) == [("film.mp4", 0, 3, False), ("film.mp4", 3, 6, True)]
