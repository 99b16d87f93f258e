"""Sending uploads to the service, and what it refuses."""

import hashlib
import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import quote

import pytest
from helpers import TOY, cli, json_lines
from service_helpers import serving, until

import vidmod
from vidmod.review import tidying

FORM = {"Content-Type": "multipart/form-data; boundary=b"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'


@contextmanager
def unfinished(api, token, length, route="/v1/checks"):
    """A connection that has sent the headers of an upload, and none of its body."""
    size = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    lines = [f"POST {route} HTTP/1.1", "Host: here", f"Authorization: Bearer {token}", size]
    lines += [f"Content-Type: {FORM['Content-Type']}", "", ""]
    with socket.create_connection(("127.0.0.1", int(api.url.rpartition(":")[2])), 60) as line:
        line.sendall("\r\n".join(lines).encode())
        yield line


def status_before_body(api, token, length=1000, **options):
    with unfinished(api, token, length, **options) as line:
        return int(line.recv(4096).split()[1])


def test_a_verdict_is_what_the_command_line_prints(api, short):
    revision = api.desk.database.settings()["revision"]
    check = api.check(short.copy, id="up/1", uploader="u1")
    (printed,) = json_lines(cli(api.store.path, "check", "--json", short.copy))
    own = {"query": "copy.mp4", "id": "up/1", "checked_at": check["verdict"]["checked_at"]}
    assert check["verdict"] == printed | own
    assert (check["state"], printed["status"], check["case"]["state"]) == ("done", "match", "open")
    assert api.platform.get(f"/v1/checks/{quote('up/1', safe='')}").json() == check
    assert api.desk.database.settings()["revision"] == revision
    assert "another uploader" in api.send(short.copy, id="up/1", uploader="u2").text


def test_only_what_is_not_clear_gets_a_case_and_keeps_its_file(api, short):
    before = len(api.uploads())
    clear, junk = api.check(short.clear), api.check(b"junk")
    assert (clear["verdict"]["status"], clear["case"]) == ("clear", None)
    assert junk["verdict"]["status"] == "error"
    assert api.admin.get(f"/v1/cases/{junk['case']['id']}").json()["kind"] == "error"
    until(lambda: len(api.uploads()) == before + 1)


def test_an_id_is_checked_once_and_belongs_to_its_submitter(api, short):
    before, other = len(api.uploads()), api.client("other", "submit")
    api.platform.get("/v1/me")
    with ThreadPoolExecutor(6) as pool:
        same = list(pool.map(lambda _: api.check(short.copy, id="twice"), range(6)))
    assert all(check == same[0] for check in same)
    clash = api.send(short.clear, id="twice")
    assert (clash.status_code, "another file" in clash.text) == (409, True)
    assert len(api.uploads()) == before + 1

    assert other.get("/v1/checks/twice").status_code == 404
    assert other.post("/v1/checks/twice/appeal", json={"statement": "Mine."}).status_code == 404
    assert api.check(short.clear, by=other, id="twice")["verdict"]["status"] == "clear"
    accepted = api.send(short.other, by=other, id="later")
    assert (accepted.status_code, accepted.json()["state"]) == (202, "queued")
    assert other.get("/v1/checks/later?wait=60").json()["state"] == "done"
    first = other.get("/v1/checks?limit=1").json()
    second = other.get(f"/v1/checks?limit=1&after={first['next']}").json()
    assert [page["results"][0]["id"] for page in (first, second)] == ["later", "twice"]
    assert second["next"] is None


def test_a_large_upload_arrives_whole_even_in_chunks(api):
    data = os.urandom(3 << 20)
    pieces = [FILE_PART, *(data[n : n + 70_000] for n in range(0, len(data), 70_000)), b"\r\n--b--"]
    reply = api.platform.post("/v1/checks?wait=true", content=iter(pieces), headers=FORM)
    assert reply.json()["verdict"]["sha256"] == hashlib.sha256(data).hexdigest()
    assert data in [path.read_bytes() for path in api.uploads()]


def test_nothing_is_fetched_or_read_for_a_caller(api, short, receiver):
    for place in (f"{receiver.url}/a.ts", short.item):
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{place}\n#EXT-X-ENDLIST\n"
        for text in (playlist, f"ffconcat version 1.0\nfile '{place}'\n", str(place)):
            verdict = api.check(text.encode())["verdict"]
            assert (verdict["status"], verdict["matches"]) == ("error", [])
        reply = api.platform.post("/v1/checks", files={"file": (None, str(place))})
        assert (reply.status_code, "not its path or URL" in reply.text) == (422, True)
        assert api.admin.put("/v1/policies/p", json={"examples": [str(place)]}).status_code == 422
    assert receiver.requests == []


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (FILE_PART + b"never ends", 400),
        (b"no boundary at all", 400),
        (b"--b--", 422),
        (FILE_PART + b"1\r\n" + FILE_PART + b"2\r\n--b--", 422),
        (FILE_PART.replace(b'"file"', b'"id"') + b"\xff\r\n--b--", 400),
        (FILE_PART.replace(b'"file"', b'"id"') + b"a\0\r\n" + FILE_PART + b"1\r\n--b--", 422),
        (FILE_PART.replace(b'"file"', b'"video"') + b"x" * 200_000 + b"\r\n--b--", 413),
    ],
    ids=range(7),
)
def test_a_bad_form_is_refused_and_leaves_nothing(api, body, status):
    before = set(api.uploads())
    assert api.platform.post("/v1/checks", content=body, headers=FORM).status_code == status
    assert set(api.uploads()) <= before


def test_limits_refuse_before_the_body_is_read(new_store, short):
    with serving(new_store(), jobs=0, max_bytes=100_000, max_queue=2, rate=5) as api:
        token = api.token("platform", "submit")
        assert status_before_body(api, "wrong") == 401
        assert status_before_body(api, api.token("ann", "review")) == 403
        assert status_before_body(api, token, 10**9) == 413
        assert status_before_body(api, token, 2 << 20, route="/v1/checks/a/appeal") == 413
        assert api.send(b"x" * 100_001).status_code == 413
        with unfinished(api, token, len(body := FILE_PART + b"1\r\n--b--")) as overtaken:
            until(api.uploads)
            assert [api.send(short.clear).status_code for _ in "ab"] == [202, 202]
            overtaken.sendall(body)
            assert b" 429 " in overtaken.recv(4096)
        assert status_before_body(api, token) == 429  # The queue is full.
        slowed = api.send(short.clear)
        assert "5 uploads a minute" in slowed.text
        assert 1 <= int(slowed.headers["Retry-After"]) <= 12
        assert api.send(short.clear, by=api.admin).status_code == 202
        assert len(api.uploads()) == 3
        endless = iter([b'{"statement": "', *[b"x" * 100_000] * 12])
        assert api.platform.post("/v1/checks/a/appeal", content=endless).status_code == 413
        assert 'vidmod_queue{state="queued"} 3.0' in api.platform.get("/metrics").text
        assert "no worker" in api.client().get("/readyz").text
    with serving(api.store.path, jobs=0, spare_bytes=1 << 60) as api:
        assert status_before_body(api, token) == 507


def test_a_client_that_leaves_or_stalls_leaves_nothing(new_store):
    with serving(new_store(), jobs=0, stall_seconds=1.5) as api:
        token = api.token("platform", "submit")
        with unfinished(api, token, 9 << 20) as line:
            line.sendall(FILE_PART + bytes(2 << 20))
            until(lambda: any(path.stat().st_size for path in api.uploads()))
        until(lambda: not api.uploads())
        with unfinished(api, token, 9 << 20) as line:
            line.sendall(FILE_PART)
            assert b" 408 " in line.recv(4096)
        assert (api.uploads(), api.desk.checks.count("queued")) == ([], 0)


def test_nothing_is_clear_while_nothing_is_banked(new_store, short):
    with serving(path := new_store(), jobs=0) as api:
        token = api.token("platform", "submit")
        api.send(short.copy, id="early")
    with vidmod.open(path) as store:
        store.disable("item.mp4")
    with serving(path) as api:
        api._tokens["platform"] = token
        for reply in (api.send(short.copy), api.client().get("/readyz")):
            assert (reply.status_code, "nothing to check" in reply.text) == (503, True)
        assert api.platform.get("/v1/checks/early?wait=0.6").json()["state"] == "queued"
        assert cli(path, "enable", "item.mp4").exit_code == 0
        until(lambda: api.client().get("/readyz").status_code == 200)
        assert api.check(short.copy, id="early")["verdict"]["status"] == "match"


def test_checks_wait_while_the_store_is_broken_and_no_path_leaks(new_store, short):
    deployment = (path := new_store(TOY)) / "deployment.toml"
    deployment.write_text((good := deployment.read_text()).replace("side = 12", "side = 11"))
    with serving(path) as api:
        assert api.send(short.copy, id="waits", wait=1.5).json()["state"] == "queued"
        replies = api.client().get("/readyz"), api.send(short.copy, "/v1/search", api.admin)
        assert [reply.status_code for reply in replies] == [503, 503]
        assert not any(path.parent.name in reply.text for reply in replies)
        deployment.write_text(good)
        check = api.platform.get("/v1/checks/waits?wait=true").json()
        assert check["verdict"]["status"] == "match"

        told = api.service.redactor.text(f"cannot read {path}/a.bin, '/opt/m/x.onnx' or \"a/b/c\".")
        assert told == "cannot read (a path), '(a path)' or \"a/b/c\"."


def test_old_checks_are_forgotten_and_strays_deleted(new_store, short):
    with serving(new_store(), keep_days=0) as api:
        api.check(short.clear, id="clear")
        api.check(short.copy, id="flagged")
        (needed,) = until(lambda: len(found := api.uploads()) == 1 and found)
        for name in ("stray", "arriving"):
            needed.with_name(name).touch()
        for old in (needed, needed.with_name("stray")):
            os.utime(old, (0, 0))
        for tidy in (tidying.expire, tidying.delete_strays):
            tidy(api.desk.database, api.desk.media)
        assert {path.name for path in api.uploads()} == {needed.name, "arriving"}
        assert json.dumps(api.platform.get("/v1/checks").json()).count('"state": "done"') == 1
        assert api.platform.get("/v1/checks/clear").status_code == 404
