"""reindex, info, and what a removal leaves."""

import shutil
import signal
import subprocess
import sys

import numpy as np
import pyarrow.parquet
import pytest
from helpers import cli, flags, json_lines, toy_with

import vidmod

SMALLER = '"thumbnail"', '"thumbnail"\nside = 8'
KILLED_MOVE = """
import sys, pkgutil, vidmod, toy_plugin
store, deployment, owner, method = sys.argv[1:]
toy_plugin.die_at(pkgutil.resolve_name(owner), method, after=False)
vidmod.open(store).reindex(deployment=deployment)
"""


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
    assert store._engine.catalog.features.recipes(1) == store.plan.recipes


@pytest.mark.parametrize(
    ("owner", "method", "wanted"),
    [
        ("vidmod_plugins.milvus.index:MilvusIndex", "add", 12),
        ("vidmod.storage.features:Features", "keep_only", 12),
        ("vidmod.storage.database:Database", "set", 12),
        ("vidmod.storage.indexes:Indexes", "drop", 8),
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
    assert info["lanes"]["copies"] == "check: pyav > thumbnail > milvus > hough"
    assert min(info["catalog_bytes"], info["index_bytes"]) > 10_000


def test_damaged_index_file_is_rebuilt(store, films):
    for file in (store.path / "indexes").rglob("*.parquet"):
        file.write_bytes(file.read_bytes()[:100])
    assert store.info().mended == 2
    assert store.check(films / "1.mp4").status == "match"


def test_removed_item_leaves_nothing_in_any_file(store, films):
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
        return [in_tables, *(any(t in file.read_bytes() for file in files) for t in traces)]

    store.reindex()
    store.check(films / "3.mp4")
    assert all(found())
    store.remove("secret-name")
    assert not any(found())
    assert store.check(films / "2.mp4").status == "match"
