"""Exported features, and vPDQ lists."""

import json
import zipfile

import pytest
from clips import save, scene
from helpers import TOY, cli, flags, spans, toy_with
from PIL import ImageOps

import vidmod


@pytest.fixture
def partner(tmp_path):
    with vidmod.open(tmp_path / "partner") as store:
        store.init(deployment=TOY)
        yield store


def test_features_travel_without_media_or_paths(store, partner, films, tmp_path):
    store.set_bank("studio", purpose="rights", threshold=0.7, thumbnails=True)
    store.add(films / "3.mp4", bank="studio", metadata={"owner": "me"})
    store.exclude("3.mp4", 0, 5, bank="studio")
    assert store.export_bank(tmp_path / "out.zip", bank="studio") == 1
    data = (tmp_path / "out.zip").read_bytes()
    assert str(films).encode() not in data
    assert b"/thumbnails/" not in data

    assert cli(partner.path, "import", tmp_path / "out.zip").stdout == "studio: 1 added\n"
    assert partner.check(films / "3.mp4").matches == store.check(films / "3.mp4").matches
    assert partner.banks() == [store.banks()[1].model_copy(update={"thumbnails": False})]
    assert partner.import_bank(tmp_path / "out.zip")[0].outcome == "unchanged"


def test_other_deployment_and_unasked_allow_list_are_refused(store, partner, tmp_path):
    store.set_bank("default", purpose="allowlist")
    store.export_bank(tmp_path / "out.zip")
    assert "allow-list" in partner.import_bank(tmp_path / "out.zip")[0].error
    assert partner.items() == []
    with vidmod.open(tmp_path / "other") as other:
        other.init(deployment=toy_with(tmp_path, ('"thumbnail"', '"thumbnail"\nside = 8')))
        with pytest.raises(vidmod.DeploymentError, match="another deployment"):
            other.import_bank(tmp_path / "out.zip", purpose="allowlist")


def test_damaged_item_of_an_export_is_left_out_whole(store, partner, tmp_path):
    store.export_bank(tmp_path / "out.zip")
    with (
        zipfile.ZipFile(tmp_path / "out.zip") as old,
        zipfile.ZipFile(tmp_path / "bad", "w") as new,
    ):
        for name in old.namelist():
            is_hit = name.startswith("0/") and name.endswith("/1")
            new.writestr(name, old.read(name)[: 50 if is_hit else None])
    failed, added = partner.import_bank(tmp_path / "bad")
    assert ("damaged" in failed.error, added.item) == (True, "2.mp4")
    assert [item.item for item in partner.items()] == ["2.mp4"]


@pytest.fixture(scope="module")
def listed(tmp_path_factory, films):
    """A default store that holds the first film as a list of hashes, and no video."""
    folder = tmp_path_factory.mktemp("listed")
    (folder / "1.txt").write_text(cli(folder, "hash", films / "1.mp4").stdout)
    with vidmod.open(folder / "store") as store:
        (added,) = store.import_bank(folder / "1.txt", bank="partner")
        assert (added.item, added.is_hash_list, added.seconds) == ("1", True, 20)
        yield store


def test_list_finds_a_trimmed_and_mirrored_copy_with_its_seconds(listed, films, tmp_path):
    copy = [ImageOps.mirror(frame).resize((320, 180)) for frame in scene(1, 9, start=6.5)]
    upload = save(tmp_path / "up.mp4", [f.resize((320, 180)) for f in scene(7, 5)] + copy)
    verdict = listed.check(upload)
    assert [spans(m) for m in verdict.matches] == [pytest.approx((5, 14, 6.5, 15.5), abs=1.1)]
    assert listed.check(films / "2.mp4").status == "clear"
    with listed.report(tmp_path / "r.html") as report:
        report.add(verdict, upload)
    assert "it is a list of hashes" in (tmp_path / "r.html").read_text()
    with pytest.raises(vidmod.StoreError, match="only hash lists"):
        listed.search(text="a dog")


def test_list_is_rescanned_against_a_library(listed, films):
    listed.add(films / "1.mp4", bank="old", purpose="library")
    (verdict,) = listed.rescan(bank="partner", libraries="old")
    assert (verdict.query, [flag[0] for flag in flags(verdict)]) == ("1.mp4", ["1"])


@pytest.mark.parametrize("format", ["vpdq-text", "vpdq-json"])
def test_exported_lists_hold_the_exact_hashes_and_come_back(real_store, films, tmp_path, format):
    assert real_store.export_bank(tmp_path / "lists", format=format) == 3
    text = min((tmp_path / "lists").iterdir()).read_text()
    first = json.loads(text)[0].split(",")[0] if "json" in format else text.split(",")[2]
    assert first == vidmod.pdq_hashes(films / "1.mp4")[0].hex
    with vidmod.open(tmp_path / "store") as store:
        assert [a.item for a in store.import_bank(tmp_path / "lists")] == [
            "1.mp4",
            "2.mp4",
            "3.mp4",
        ]
        assert [match.item for match in store.check(films / "3.mp4").matches] == ["3.mp4"]


def test_list_needs_a_lane_and_a_usable_hash(store, listed, tmp_path):
    (tmp_path / "dim.txt").write_text(f"0,10,{'0f' * 32},0.000\n")
    assert "nothing could match" in listed.import_bank(tmp_path / "dim.txt")[0].error
    with pytest.raises(vidmod.DeploymentError, match="hash_lists"):
        store.import_bank(tmp_path / "dim.txt")


def test_without_a_source_the_stored_hashes_are_exported(listed, films, tmp_path, caplog):
    listed.add((films / "2.mp4").read_bytes(), id="../a", bank="bytes", purpose="library")
    listed.exclude("../a", 0, 5, bank="bytes")
    listed.export_bank(tmp_path / "lists", bank="bytes", format="vpdq-text")
    _, _, stored, seconds = (tmp_path / "lists/%2E.%2Fa.txt").read_text().split()[0].split(",")
    exact = vidmod.pdq_hashes(films / "2.mp4")[5].hex
    assert (seconds, "rougher" in caplog.text) == ("5.000", True)
    assert (int(stored, 16) ^ int(exact, 16)).bit_count() <= 31


def test_newer_export_brings_its_exceptions(store, partner, films, tmp_path):
    store.disable("1.mp4")
    store.export_bank(tmp_path / "out.zip")
    partner.import_bank(tmp_path / "out.zip")
    store.enable("1.mp4")
    store.export_bank(tmp_path / "out.zip")
    assert "other exceptions" in partner.import_bank(tmp_path / "out.zip")[0].error
    partner.import_bank(tmp_path / "out.zip", replace=True)
    assert partner.check(films / "1.mp4").status == "match"
