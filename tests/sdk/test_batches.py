"""Short files share encoder calls and index lookups, and none of them can fail the others."""

import pytest
from clips import save, scene
from helpers import timeless, toy_with

import vidmod
from vidmod.storage.indexes.access import Indexes


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("short")
    for seed in (1, 2, 3):
        save(folder / f"{seed}.mp4", scene(seed, 5))
    return folder


@pytest.fixture
def batching(tmp_path):
    """A store with windows of 48 s, and its encoder, which notes the size of each batch."""
    with vidmod.open(tmp_path / "store") as store:
        changes = ("thumbnail", "sociable"), ("window_seconds = 8", "window_seconds = 48")
        store.init(deployment=toy_with(tmp_path, *changes))
        pipeline = store._engine.pipeline()
        yield store, pipeline._component(pipeline.plan.stages["look"].part)


def test_batches_span_files_and_change_no_result(batching, uploads, monkeypatch):
    store, encoder = batching
    assert [added.seconds for added in store.add_many(uploads)] == [5] * 3
    alone = [store.check(file) for file in sorted(uploads.iterdir())]
    lookups, search = [], Indexes.search

    def noting(self, lane, recipe, lookup):
        lookups.append(len(lookup.vectors))
        return search(self, lane, recipe, lookup)

    monkeypatch.setattr(Indexes, "search", noting)
    assert timeless(store.check_many(uploads)) == timeless(alone)
    assert [[m.item for m in verdict.matches] for verdict in alone] == [
        ["1.mp4"],
        ["2.mp4"],
        ["3.mp4"],
    ]
    assert (encoder.batches, lookups) == ([3, 3], [15])


def test_one_bad_file_fails_only_itself(batching, uploads, tmp_path):
    store, _ = batching
    (junk := tmp_path / "junk.mp4").write_text("not a video")
    poison = save(tmp_path / "poison.mp4", [frame.resize((66, 66)) for frame in scene(4, 2)])
    files = [uploads / "1.mp4", junk, poison, tmp_path / "gone.mp4", uploads / "2.mp4"]
    added = store.add_many(files)
    assert [isinstance(one, vidmod.Added) for one in added] == [True, False, False, False, True]
    verdicts = list(store.check_many(files))
    assert [verdict.status for verdict in verdicts] == ["match", *["error"] * 3, "match"]
    assert '"sociable" of plugin "toy" failed' in verdicts[2].error
