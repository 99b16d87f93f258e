"""reindex, info, and what a removal leaves."""

import io
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pyarrow.parquet
import pytest
from helpers import TOY, cli, flags, json_lines, toy_with

import vidmod
from vidmod_plugins.fastscan.segment import Segment

SMALLER = '"thumbnail"', '"thumbnail"\nside = 8'
KILLED_MOVE = """
import sys, pkgutil, vidmod, toy_plugin
store, deployment, owner, method = sys.argv[1:]
toy_plugin.die_at(pkgutil.resolve_name(owner), method, after=False)
vidmod.open(store).reindex(deployment=deployment)
"""


def stored_recipes(store):
    with closing(sqlite3.connect(store.path / "catalog.sqlite")) as sql:
        return {recipe for (recipe,) in sql.execute("select recipe from chunks")}


def side(store):
    return store.plan.stages["look"].part.options.side


def test_rebuilding_needs_no_source_and_leaves_one_index(empty_store, films):
    empty_store.add((films / "1.mp4").read_bytes(), id="a")
    (before,) = (empty_store.path / "indexes").iterdir()
    empty_store.reindex()
    (after,) = (empty_store.path / "indexes").iterdir()
    assert before != after
    assert flags(empty_store.check(films / "1.mp4")) == [("a", 0, 20, True)]


def test_move_keeps_every_decision(store, films, tmp_path):
    store.exclude("1.mp4", 0, 8)
    store.disable("2.mp4")
    before = store.items()
    store.reindex(deployment=toy_with(tmp_path, SMALLER))
    assert (side(store), store.items()) == (8, before)
    assert flags(store.check(films / "1.mp4")) == [("1.mp4", 0, 8, False), ("1.mp4", 8, 20, True)]


@pytest.mark.parametrize("mishap", ["changed", "reached"])
def test_move_that_cannot_finish_changes_nothing(store, films, tmp_path, mishap):
    store.add(source := shutil.copy(films / "3.mp4", tmp_path / "3.mp4"))
    source.unlink() if mishap == "reached" else shutil.copy(films / "1.mp4", source)
    with pytest.raises(vidmod.StoreError, match=f'(?s)nothing was changed.*"3.mp4".*{mishap}'):
        store.reindex(deployment=toy_with(tmp_path, SMALLER))
    assert (side(store), store.check(films / "3.mp4").status) == (12, "match")
    assert stored_recipes(store) == store.plan.recipes


@pytest.mark.parametrize(
    ("owner", "method", "wanted"),
    [
        ("vidmod_plugins.fastscan.index:FastScanIndex", "add", 12),
        ("vidmod.storage.features:Features", "keep_only", 12),
        ("vidmod.storage.database:Database", "set", 12),
        ("vidmod.storage.indexes.abandoned", "_drop", 8),
    ],
)
def test_killed_move_leaves_one_deployment_or_the_other(
    store, films, tmp_path, owner, method, wanted
):
    arguments = [store.path, toy_with(tmp_path, SMALLER), owner, method]
    assert subprocess.call([sys.executable, "-c", KILLED_MOVE, *arguments]) == -signal.SIGKILL
    with vidmod.open(store.path) as reopened:
        assert side(reopened) == wanted
        assert flags(reopened.check(films / "2.mp4")) == [("2.mp4", 0, 20, True)]
        reopened.reindex(deployment=arguments[1])
        assert (side(reopened), reopened.check(films / "1.mp4").status) == (8, "match")


def test_edited_deployment_is_a_problem_that_reindex_mends(store):
    path = store.path / "deployment.toml"
    path.write_text(path.read_text().replace("side = 12", "side = 8"))
    result = cli(store.path, "info")
    assert (result.exit_code, "vidmod reindex" in result.stderr) == (2, True)
    assert cli(store.path, "reindex", "--deployment", path).exit_code == 0
    (info,) = json_lines(cli(store.path, "info", "--json"))
    assert (info["problems"], info["banks"][0]["items"], info["without_source"]) == ([], 2, 0)
    assert info["lanes"]["copies"] == "check: pyav > thumbnail > fastscan > hough"
    assert min(info["catalog_bytes"], info["index_bytes"]) > 10_000


def test_damaged_index_file_is_rebuilt(store, films):
    for file in (store.path / "indexes").rglob("*.rows"):
        file.write_bytes(file.read_bytes()[:100])
    assert store.info().mended == 2
    assert store.check(films / "1.mp4").status == "match"


@pytest.mark.parametrize("index", ["fastscan", "milvus"])
def test_removed_item_leaves_nothing_in_any_file(store, films, tmp_path, index):
    store.set_bank("default", thumbnails=True)
    store.add(films / "3.mp4", id="secret-name", metadata={"case": "secret-case"})
    catalog, stream = store._engine.catalog, store.plan.streams["look"]
    key = catalog.get("default", "secret-name").key
    vector = catalog.features.rows(key, stream).vectors[3, :16]
    traces = [b"secret-", b"3.mp4", vector.astype(np.float16).tobytes()]

    def found():
        files = [file for file in store.path.rglob("*") if file.is_file()]
        tables = (pyarrow.parquet.read_table(f) for f in files if f.suffix == ".parquet")
        in_tables = any(key in table["item"].to_pylist() for table in tables)
        in_rows = any(traces[-1] in f.read_bytes() for f in files if f.suffix == ".rows")
        in_any = (any(trace in file.read_bytes() for file in files) for trace in traces)
        return [in_tables or in_rows, *in_any]

    store.reindex(deployment=toy_with(tmp_path, ('use = "fastscan"', f'use = "{index}"')))
    store.check(films / "3.mp4")
    assert all(found())
    store.remove("secret-name")
    assert not any(found())
    assert store.check(films / "2.mp4").status == "match"


def test_killed_reindex_leaves_no_vectors_for_a_removal_to_miss(store, films, tmp_path):
    store.ready()
    arguments = [
        store.path,
        toy_with(tmp_path, SMALLER),
        "vidmod.storage.folder:StoreFolder",
        "stage",
    ]
    assert subprocess.call([sys.executable, "-c", KILLED_MOVE, *arguments]) == -signal.SIGKILL
    assert len(list((store.path / "indexes").iterdir())) == 2
    store.remove("1.mp4")
    store.close()
    segments = [Segment(file.with_suffix(""), False) for file in store.path.rglob("*.rows")]
    for segment in segments:
        segment.load()
    assert {key for segment in segments for key in segment.writes["item"].tolist()} == {2}
    assert len(list((store.path / "indexes").iterdir())) == 1


def test_sources_can_be_fetched_and_those_that_are_gone_skipped(empty_store, films, tmp_path):
    store, smaller = empty_store, toy_with(tmp_path, SMALLER)
    for name in ("1.mp4", "2.mp4"):
        store.add((films / name).read_bytes(), id=name, metadata={"key": name})

    def fetch(item):
        return (films / item.metadata["key"].replace("2", "gone")).read_bytes()

    with pytest.raises(vidmod.StoreError, match=r'(?s)"2\.mp4".*gone.*--skip-missing'):
        store.reindex(deployment=smaller, fetch=fetch)
    (skipped,) = store.reindex(deployment=smaller, fetch=fetch, skip_missing=True)
    assert (skipped.item, skipped.enabled, store.info().incomplete) == ("2.mp4", False, 1)
    assert store.check(films / "1.mp4").status == "match"
    with pytest.raises(vidmod.ItemError, match="Add its file again"):
        store.enable("2.mp4")

    # It has kept its old features, so a move back needs no file for it.
    assert store.reindex(deployment=TOY, fetch=fetch) == []
    store.enable("2.mp4")
    assert (store.check(films / "2.mp4").status, store.info().incomplete) == ("match", 0)


def test_skipped_item_is_completed_by_adding_it_again(store, films, tmp_path):
    store.add((films / "3.mp4").read_bytes(), id="3.mp4", metadata={"case": 7})
    result = cli(
        store.path, "reindex", "--deployment", toy_with(tmp_path, SMALLER), "--skip-missing"
    )
    assert (result.exit_code, "1 skipped and disabled" in result.stderr) == (0, True)
    store.add(films / "3.mp4")
    store.enable("3.mp4")
    assert store.check(films / "3.mp4").matches[0].metadata == {"case": 7}


def test_check_and_add_that_overlap_a_move_start_again(store, films, tmp_path):
    moves = []

    def move_once(_):
        if moves:
            with vidmod.open(store.path) as other:
                other.reindex(deployment=moves.pop())

    moves.append(toy_with(tmp_path, SMALLER))
    assert flags(store.check(films / "1.mp4", progress=move_once)) == [("1.mp4", 0, 20, True)]
    moves.append(TOY)
    store.add(films / "3.mp4", progress=move_once)
    assert (side(store), store.check(films / "3.mp4").status) == (12, "match")


def test_item_added_during_a_move_is_moved_too(store, films, tmp_path):
    def add_meanwhile(steps, label, total):
        yield from steps
        store.add(films / "3.mp4")

    store.reindex(deployment=toy_with(tmp_path, SMALLER), track=add_meanwhile)
    assert (side(store), store.check(films / "3.mp4").status) == (8, "match")


def test_item_that_a_failed_reindex_completed_is_found(empty_store, films, tmp_path):
    class Dropping(io.BytesIO):
        def read(self, *_):
            raise ConnectionResetError

    def fetch(item):
        return films / "1.mp4" if item.item == "1.mp4" else Dropping(b"some bytes")

    for name in ("1.mp4", "2.mp4"):
        empty_store.add((films / name).read_bytes(), id=name)
    empty_store.reindex(deployment=toy_with(tmp_path, SMALLER), skip_missing=True)
    with pytest.raises(vidmod.StoreError, match="reading it failed"):
        empty_store.reindex(fetch=fetch, skip_missing=True)
    empty_store.enable("1.mp4")
    assert empty_store.check(films / "1.mp4").status == "match"
