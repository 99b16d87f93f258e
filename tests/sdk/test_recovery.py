"""Whatever happens to a writer or to the indexes, the catalog's items are whole and are found."""

import shutil
import signal
import subprocess
import sys

import pytest

KILLED_ADD = """
import sys, pkgutil, vidmod, toy_plugin
store, film, owner, method, when = sys.argv[1:]
toy_plugin.die_at(pkgutil.resolve_name(owner), method, after=when == "after")
with vidmod.open(store) as opened:
    opened.add(film, id="1.mp4", replace=True)
"""
INDEX = "vidmod_plugins.fastscan.index:FastScanIndex"


def flagged_seconds(store, film):
    return [(m.item, round(m.query_end - m.query_start)) for m in store.check(film).matches]


@pytest.mark.parametrize(
    ("owner", "method", "when", "survivor", "loser"),
    [
        ("vidmod.storage.spool:Spool", "append", "after", "1.mp4", "3.mp4"),
        ("vidmod.storage.spool:Spool", "chunks", "after", "1.mp4", "3.mp4"),
        ("vidmod.storage.catalog:Catalog", "put", "after", "1.mp4", "3.mp4"),
        (INDEX, "add", "before", "3.mp4", "1.mp4"),
        (INDEX, "add", "after", "3.mp4", "1.mp4"),
        (INDEX, "remove", "before", "3.mp4", "1.mp4"),
        (INDEX, "close", "before", "3.mp4", "1.mp4"),
    ],
)
def test_kill_leaves_the_old_item_or_the_new(store, films, owner, method, when, survivor, loser):
    arguments = [store.path, films / "3.mp4", owner, method, when]
    assert subprocess.call([sys.executable, "-c", KILLED_ADD, *arguments]) == -signal.SIGKILL
    assert [item.item for item in store.items()] == ["1.mp4", "2.mp4"]
    assert flagged_seconds(store, films / survivor) == [("1.mp4", 20)]
    assert flagged_seconds(store, films / loser) == []


def test_deleted_indexes_are_rebuilt(store, films):
    shutil.rmtree(store.path / "indexes")
    assert flagged_seconds(store, films / "2.mp4") == [("2.mp4", 20)]


def test_index_ahead_of_a_restored_catalog_is_mended(store, films, tmp_path):
    backup = shutil.copy(store.path / "catalog.sqlite", tmp_path / "backup")
    store.add(films / "3.mp4")
    store.close()
    shutil.copy(backup, store.path / "catalog.sqlite")
    assert {hit.item for hit in store.search(video=films / "3.mp4", top=1)} <= {"1.mp4", "2.mp4"}
    store.add(films / "1.mp4", id="again")
    assert flagged_seconds(store, films / "3.mp4") == []
    assert len(flagged_seconds(store, films / "1.mp4")) == 2
