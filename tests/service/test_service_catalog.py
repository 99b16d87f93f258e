"""Banks, policies and questions through the API, and the audit trail of every way in."""

import getpass
import sqlite3
from contextlib import closing

import pytest
from helpers import cli
from service_helpers import serving

import vidmod
from vidmod.storage import audit
from vidmod.storage.audit import AuditFilter, acting_as


def trail(store, **wanted):
    return audit.entries(store._engine.catalog.database, AuditFilter(**wanted), 100)[::-1]


def test_banks_items_and_exceptions(api, short):
    admin, bank = api.admin, "/v1/banks/a%2Fb"
    item = f"{bank}/items/films%2F100%25.mp4"
    assert admin.put(bank, json={"purpose": "rights", "threshold": 0.7}).json()["name"] == "a/b"
    assert admin.put(bank, json={"threshold": None}).json()["purpose"] == "rights"
    assert admin.put(bank, json={"excuses": ["default"]}).status_code == 409
    fields = {"id": "films/100%.mp4", "metadata": '{"year": 1999}'}
    assert api.send(short.other, f"{bank}/items", admin, **fields).json()["outcome"] == "added"
    assert api.send(short.third, f"{bank}/items", admin, **fields).status_code == 409
    assert api.send(b"junk", f"{bank}/items", admin).status_code == 422
    assert api.send(short.third, f"{bank}/items", admin).json()["item"] == "third.mp4"
    assert api.uploads() == list(api.desk.media.kept.iterdir()) == []

    page = admin.get(f"{bank}/items?limit=1").json()
    assert page["results"] == [admin.get(item).json()]
    rest = admin.get(f"{bank}/items", params={"after": page["next"]}).json()
    assert ([one["item"] for one in rest["results"]], rest["next"]) == (["third.mp4"], None)
    assert admin.get("/v1/banks?limit=1").json()["next"] == "a/b"
    assert admin.get(bank).json()["items"] == 2

    assert admin.post(f"{item}/exclusions", json={"start": 0}).json()["excluded"][0]["end"] == 4
    assert api.check(short.other)["verdict"]["status"] == "clear"
    assert admin.delete(f"{item}/exclusions").json()["excluded"] == []
    assert api.check(short.other)["verdict"]["status"] == "match"
    edited = admin.patch(item, json={"enabled": False, "metadata": {"a": 1}, "unset": ["year"]})
    assert (edited.json()["enabled"], edited.json()["metadata"]) == (False, {"a": 1})
    assert [admin.delete(item).status_code for _ in "ab"] == [204, 404]
    assert "Pass with_items=true" in admin.delete(bank).text
    assert [admin.delete(f"{bank}?with_items=true").status_code for _ in "ab"] == [204, 404]
    assert {entry.actor for entry in trail(api.store, action="bank")} == {"root"}


def test_policies_search_and_rescans(api, short):
    admin, policy = api.admin, "/v1/policies/rule"
    assert "says nothing" in admin.put(policy, json={}).text
    api.send(short.third, f"{policy}/examples", admin, end=3, keep_file=True).raise_for_status()
    api.send(short.clear, f"{policy}/examples", admin, unlike=True).raise_for_status()
    changed = admin.put(policy, json={"threshold": 0.9, "clear": ["unlike"]}).json()
    assert (changed["threshold"], len(changed["examples"]), changed["unlike"]) == (0.9, 1, [])
    assert admin.put(policy, json={"threshold": None}).json()["threshold"] is None
    assert admin.get("/v1/policies").json()["results"] == [admin.get(policy).json()]

    for file in (short.copy, short.third):
        api.send(file, "/v1/banks/past/items", admin, purpose="library").raise_for_status()
    verdicts = admin.post("/v1/rescans", json={}).json()["results"]
    assert {one["query"]: one["status"] for one in verdicts} == {
        "copy.mp4": "match",
        "third.mp4": "match",
    }
    (hit,) = api.send(short.third, "/v1/search", admin, top=1).json()["results"]
    assert hit["item"] == "third.mp4"
    assert admin.get("/v1/search?text=a dog").status_code == 422  # No lane here answers text.
    assert len(list(api.desk.media.kept.iterdir())) == 1
    assert admin.delete(policy).status_code == 204
    assert list(api.desk.media.kept.iterdir()) == []


def test_an_erased_item_is_gone_from_verdicts_and_from_the_trail(api, short):
    api.store.add(short.clear, bank="b", id="secret-name", metadata={"k": "secret-value"})
    check = api.check(short.clear, id="erased")
    api.admin.post(f"/v1/cases/{check['case']['id']}/actions", json={"action": "exclude"})

    def is_anywhere():
        return any(b"secret-" in path.read_bytes() for path in api.store.path.glob("catalog*"))

    assert is_anywhere()
    assert cli(api.store.path, "remove", "--bank", "b", "secret-name").exit_code == 0
    assert not is_anywhere()
    (match,) = api.platform.get("/v1/checks/erased").json()["verdict"]["matches"]
    assert (match["item"], match["score"]) == ("(erased)", check["verdict"]["matches"][0]["score"])
    entries = api.admin.get("/v1/audit?bank=b&item=secret-name").json()["results"]
    assert [one["action"] for one in entries] == ["item.removed", "item.changed", "item.added"]
    assert all(one["subject"] == {"bank": "b", "item": None} for one in entries)
    page = api.admin.get(f"/v1/audit?limit=1&after={entries[0]['id'] + 1}").json()
    assert (page["results"], page["next"]) == (entries[:1], str(entries[0]["id"]))


def test_the_command_line_and_python_are_audited(new_store, short, monkeypatch):
    with vidmod.open(new_store()) as store:
        monkeypatch.setenv("VIDMOD_ACTOR", "deploy")
        for command in (
            ["add", short.other],
            ["add", short.other],  # It changes nothing, so it is not recorded.
            ["disable", "other.mp4"],
            ["bank", "default", "--threshold", "0.7"],
            ["policy", "set", "rule", "--example", short.third],
            ["token", "add", "ann", "--role", "review"],
            ["reindex"],
        ):
            assert cli(store.path, *command).exit_code == 0
        with acting_as("carol"):
            store.add(short.third, id="other.mp4", replace=True)
            store.remove_policy("rule")
        entries = trail(store)
    assert [(entry.actor, entry.action) for entry in entries] == [
        (getpass.getuser(), "item.added"),
        *(("deploy", action) for action in ("item.added", "item.changed", "bank.set")),
        *(("deploy", action) for action in ("policy.set", "token.added", "store.reindexed")),
        ("carol", "item.replaced"),
        ("carol", "policy.removed"),
    ]
    assert (entries[2].details["enabled"], entries[3].details) == (False, {"threshold": 0.7})


def test_an_entry_is_saved_with_its_change_and_cannot_be_edited(new_store, tmp_path):
    with vidmod.open(new_store()) as store:
        with pytest.raises(vidmod.ItemError):
            store.remove(["item.mp4", "unknown"])
        (entry,) = trail(store)
        assert entry.subject["item"] == "item.mp4"
        store.backup(tmp_path / "copy")
        with closing(sqlite3.connect(store.path / "catalog.sqlite", isolation_level=None)) as sql:
            for statement in (
                "UPDATE audit SET actor = 'x'",
                "DELETE FROM audit",
                "REPLACE INTO audit SELECT * FROM audit",
            ):
                with pytest.raises(sqlite3.IntegrityError, match="cannot be changed"):
                    sql.execute(statement)
            sql.execute("UPDATE audit_items SET item = 'another'")
            assert trail(store)[0].subject["item"] is None
            sql.execute(
                "CREATE TRIGGER full BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, ''); END"
            )
        with pytest.raises(vidmod.StoreError):
            store.disable("item.mp4")
        assert store.item("item.mp4").enabled
    with vidmod.open(tmp_path / "copy") as copy:
        assert trail(copy) == [entry]


def test_a_backup_holds_policies_tokens_and_cases_but_no_media(api, short, tmp_path):
    api.store.set_policy("kept", examples=short.other)
    case = api.check(short.other)["case"]["id"]
    api.decide(case, "confirm")
    api.store.backup(tmp_path / "copy")
    with serving(tmp_path / "copy", jobs=0) as copy:
        assert copy.store.check(short.other).labels[0].policy == "kept"
        found = copy.client().get(f"/v1/cases/{case}", headers=api.admin.headers).json()
    assert (found["outcome"], found["has_media"]) == ("confirmed", False)
    api.store.remove_policy("kept")
