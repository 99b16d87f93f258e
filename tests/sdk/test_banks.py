"""Purposes, thresholds, manifests and disabled items."""

import shutil

import pytest
from clips import save, scene
from helpers import cli, flags, json_lines
from PIL import ImageOps

import vidmod


def test_library_flags_only_when_named(store, films):
    store.add(films / "3.mp4", bank="archive", purpose="library")
    assert store.check(films / "3.mp4").status == "clear"
    (match,) = store.check(films / "3.mp4", banks="archive").matches
    assert (match.flagged, match.purpose) == (True, "library")
    assert store.search(video=films / "3.mp4")[0].bank == "archive"


@pytest.mark.parametrize("purpose", ["library", "allowlist"])
def test_nothing_to_check_against_is_never_clear(empty_store, films, purpose):
    empty_store.add(films / "1.mp4", purpose=purpose)
    with pytest.raises(vidmod.StoreError, match="no blocklist or rights catalogue"):
        empty_store.check(films / "1.mp4")
    empty_store.set_bank("new", purpose="rights")
    with pytest.raises(vidmod.StoreError, match='bank "new" is empty'):
        empty_store.check(films / "1.mp4", banks="new")


def test_add_never_changes_a_purpose(store, films):
    with pytest.raises(vidmod.StoreError, match="has the purpose blocklist"):
        store.add(films / "3.mp4", purpose="allowlist")
    assert [(bank.purpose, bank.items) for bank in store.banks()] == [("blocklist", 2)]


def test_each_bank_has_its_own_threshold(store, films, tmp_path):
    upload = save(tmp_path / "up.mp4", [ImageOps.posterize(f, 2) for f in scene(1, 6, start=4)])
    store.set_bank("strict", threshold=0.999)
    store.add(films / "1.mp4", bank="strict")
    found = store.check(upload, include_weak=True).matches
    assert [(m.bank, m.flagged) for m in found] == [("default", True), ("strict", False)]
    store.close()
    (line,) = json_lines(cli(store.path, "bank", "strict", "--threshold", "default", "--json"))
    assert (line["threshold"], line["items"]) == (None, 1)
    assert store.check(upload, banks="strict").status == "match"


@pytest.mark.parametrize(
    "settings", [{"threshold": 50}, {"threshold": float("nan")}, {"purpose": "x"}, {"treshold": 1}]
)
def test_bad_settings_make_nothing(tmp_path, settings):
    with pytest.raises(vidmod.StoreError, match=next(iter(settings))):
        vidmod.open(tmp_path / "store").set_bank("b", **settings)
    assert not (tmp_path / "store").exists()


def test_disabled_item_is_kept_and_left_out(store, films):
    assert cli(store.path, "disable", "1.mp4", "nope").exit_code == 2
    assert "disabled" in cli(store.path, "list").stdout
    assert store.check(films / "1.mp4").status == "clear"
    assert [hit.item for hit in store.search(video=films / "1.mp4")] == ["2.mp4"]
    assert not store.add(films / "3.mp4", id="1.mp4", replace=True).enabled
    assert store.enable("1.mp4").enabled
    assert flags(store.check(films / "3.mp4")) == [("1.mp4", 0, 20, True)]


@pytest.mark.parametrize(
    "table",
    [
        'path,id,bank,Owner Name\nfilms/1.mp4,one,studio,"Renée, Inc."\nfilms/2.mp4,,,\n',
        "\ufeffsep=;\r\nRights 2027;;;\r\nFile;ID;Bank;Owner name;\r\n"
        "films\\1.mp4; one ;studio;Renée, Inc.;\r\n;;;;\r\nfilms\\2.mp4;;;;\r\n",
    ],
    ids=["plain", "spreadsheet"],
)
def test_manifest(empty_store, films, tmp_path, table):
    shutil.copytree(films, tmp_path / "films")
    (tmp_path / "m.csv").write_bytes(table.encode())
    result = cli(empty_store.path, "add", "--manifest", tmp_path / "m.csv", "--metadata", "year=07")
    assert (result.exit_code, result.stdout) == (0, "studio: 1 added\ndefault: 1 added\n")
    assert [(item.bank, item.item, item.metadata) for item in empty_store.items()] == [
        ("default", "films/2.mp4", {"year": "07"}),
        ("studio", "one", {"year": "07", "owner_name": "Renée, Inc."}),
    ]


def test_bad_row_of_a_manifest_stops_no_other(empty_store, films, tmp_path):
    rows = ["gone.mp4,a", f"{films}/1.mp4,b", f"{films}/2.mp4,b", f"{films},c"]
    (tmp_path / "m.csv").write_text("\n".join(["path,id", *rows]))
    outcomes = empty_store.add_many(vidmod.read_manifest(tmp_path / "m.csv"))
    assert [isinstance(outcome, vidmod.Added) for outcome in outcomes] == [
        False,
        True,
        False,
        False,
    ]
    assert "same id" in outcomes[2].error
