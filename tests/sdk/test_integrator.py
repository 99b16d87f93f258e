"""Verdicts that can be filed, and the calls that a platform manages its banks with."""

import hashlib
import logging
from datetime import UTC, datetime
from importlib.metadata import version

import pytest
from clips import scene
from helpers import cli, json_lines

import vidmod


def test_verdict_says_what_was_checked_when_and_how(store, films, caplog):
    caplog.set_level(logging.INFO, "vidmod")
    store.set_bank("default", threshold=0.7)
    data, before = (films / "1.mp4").read_bytes(), datetime.now(UTC)
    verdict = store.check(data, id="upload-17")
    assert (verdict.id, verdict.query, verdict.version) == (
        "upload-17",
        "upload-17",
        version("vidmod"),
    )
    assert before <= verdict.checked_at <= datetime.now(UTC)
    (match,) = verdict.matches
    assert verdict.sha256 == match.item_sha256 == hashlib.sha256(data).hexdigest()
    assert (match.lane, match.threshold) == ("copies", 0.7)
    assert verdict.deployment == store.info().deployment
    (record,) = (
        r for r in caplog.records if r.getMessage().startswith("checked 'upload-17': match")
    )
    assert record.verdict == verdict

    path = store.path / "deployment.toml"
    path.write_text(path.read_text().replace("threshold = 0.6", "threshold = 0.65"))
    (line,) = json_lines(cli(store.path, "check", films / "3.mp4", "--id", "18", "--json"))
    assert (line["id"], line["deployment"] != verdict.deployment) == ("18", True)
    assert "is for one upload" in cli(store.path, "check", films, "--id", "18").stderr


def test_metadata_is_edited_key_by_key(store, films):
    store.edit("1.mp4", metadata={"owner": "a", "case": 1, "year": 2026})
    assert (
        cli(store.path, "edit", "1.mp4", "--metadata", "owner=b", "--unset", "case").exit_code == 0
    )
    with pytest.raises(vidmod.ItemError, match="small JSON object"):
        store.edit("1.mp4", metadata={"note": "x" * 10**5})
    assert store.check(films / "1.mp4").matches[0].metadata == {"owner": "b", "year": 2026}


def test_bank_is_deleted_with_its_items_only_on_request(store, films):
    store.add(films / "3.mp4", bank="old")
    store.set_bank("ok", purpose="allowlist", excuses="old")
    assert "--with-items" in cli(store.path, "bank", "old", "--delete").stderr
    assert store.check(films / "3.mp4").status == "match"
    assert cli(store.path, "bank", "old", "--delete", "--with-items").exit_code == 0
    assert {bank.name: bank.excuses for bank in store.banks()} == {"default": None, "ok": []}
    assert store.check(films / "3.mp4").status == "clear"


def test_items_are_listed_in_pages_and_filtered(empty_store, tmp_path):
    store, names = empty_store, [("a", "B"), ("a", "a%"), ("a", "ab"), ("b", "a"), ("b", "é")]
    scene(1, 1)[0].save(tmp_path / "still.png")
    added = [
        store.add(tmp_path / "still.png", bank=bank, id=id, metadata={"odd": number % 2})
        for number, (bank, id) in enumerate(names)
    ]
    store.disable("ab", bank="a")

    def listed(**filters):
        return [(item.bank, item.item) for item in store.items(**filters)]

    assert listed(limit=2) == names[:2]
    assert listed(limit=2, after=added[1]) == names[2:4]
    assert listed(limit=2, after=("b", "a")) == names[4:]
    assert listed(prefix="a%") == [names[1]]
    assert listed(enabled=False) == [names[2]]
    assert listed(metadata={"odd": 0}, banks="a", limit=2) == [names[0], names[2]]
    assert listed(since=added[3].added) == names[3:]
    page = cli(store.path, "list", "--metadata", "odd=1", "--after", "a", "a%", "--json")
    assert [line["item"] for line in json_lines(page)] == ["a"]
