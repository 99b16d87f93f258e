"""Files that kill workers, leases that lapse, and starting and stopping."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from clips import save, scene
from helpers import VIDMOD, cli, toy_with
from service_helpers import Api, Host, serving, until

import vidmod
from vidmod.review.desk import Desk
from vidmod.review.errors import BusyError
from vidmod.review.terms import Terms
from vidmod.service.checking import MOST_SETBACKS
from vidmod.service.turns import Turns


@pytest.fixture
def poisoned(new_store, tmp_path, monkeypatch):
    """A store whose encoder is that of poison_plugin.py."""
    (info := tmp_path / "site/poison-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: poison\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[vidmod]\npoison = poison_plugin\n")
    monkeypatch.syspath_prepend(info.parent)
    for folder in (info.parent, Path(__file__).parent):
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("SLEEP_WHILE", str(tmp_path / "sleep"))
    return new_store(toy_with(tmp_path, ('use = "thumbnail"', 'use = "poisoned"')))


def shaped(path, size):
    return save(path, [frame.resize(size) for frame in scene(5, 1)])


def verdicts(api, *ids):
    until(lambda: not api.desk.checks.count("queued") + api.desk.checks.count("running"))
    return [api.desk.checks.get("platform", id).verdict for id in ids]


def test_a_file_that_kills_its_worker_is_the_only_error(poisoned, short, tmp_path):
    files = {"a": short.copy, "b": shaped(tmp_path / "square.mp4", (96, 96)), "c": short.clear}
    with serving(poisoned, jobs=0) as api:  # They wait, so that they are then run as one group.
        for id, file in files.items():
            api.send(file, id=id)
    with serving(poisoned) as api:
        found = verdicts(api, *files)
    assert [verdict.status for verdict in found] == ["match", "error", "clear"]
    assert "its worker died" in found[1].error


def test_a_lapsed_lease_saves_nothing_and_a_suspect_runs_alone(new_store, short, receiver):
    with serving(path := new_store(), jobs=0) as api:
        api.desk.webhooks.add(receiver.url, ["check.done"], None)
        for id in ("poison", "innocent"):
            api.send(short.copy, id=id)
        queue = Desk(api.store._engine, Terms(lease_seconds=0)).queue
        verdict, stale = api.store.check(short.copy), queue.lease()
        assert (len(stale.jobs), queue.lease()) == (2, None)
        queue.renew([])
        assert queue.lease(takes_suspects=False) is None
        leases = {lease.jobs[0].id: lease for lease in (queue.lease(), queue.lease())}
        assert queue.finish(stale, dict.fromkeys(stale.jobs, verdict)) == []
        own = dict.fromkeys(leases["innocent"].jobs, verdict)
        assert [len(queue.finish(leases["innocent"], own)) for _ in "ab"] == [1, 0]
        for _ in range(MOST_SETBACKS - 2):  # Each time, its host dies.
            queue.renew([])
            assert queue.lease().jobs[0].id == "poison"
    with serving(path, lease_seconds=1) as api:
        poison, innocent = verdicts(api, "poison", "innocent")
        assert ("the service stopped 10 times" in poison.error, innocent.status) == (True, "match")
        until(lambda: not api.desk.webhooks.all()[0].waiting)
        assert (api.desk.cases.counts()["open"], len(receiver.requests)) == (2, 2)


def test_sigterm_puts_unfinished_checks_back(poisoned, tmp_path):
    (tmp_path / "sleep").touch()
    with (
        Host(poisoned, tmp_path / "log", stop_seconds=1) as host,
        vidmod.open(poisoned) as store,
        closing(Api(store, host.url)) as api,
    ):
        api.send(shaped(tmp_path / "tall.mp4", (64, 96)), id="slow")
        until(lambda: api.desk.checks.count("running"))
        assert host.signal(signal.SIGTERM) == 0
        assert host.lines()[-1]["message"] == "stopped"
        assert api.desk.checks.get("platform", "slow").state == "queued"
        assert api.token("platform", "submit") not in (tmp_path / "log").read_text()
    (tmp_path / "sleep").unlink()
    with serving(poisoned) as api:
        assert verdicts(api, "slow")[0].status == "clear"


def test_serve_makes_a_store_and_tells_a_newcomer_what_to_do(tmp_path):
    command = [*VIDMOD, "--store", tmp_path / "new", "serve", "--port", "0"]
    with Host(tmp_path / "new", tmp_path / "log", command) as host:
        assert host.url.startswith("http://127.0.0.1:")
        with vidmod.open(tmp_path / "new") as store, closing(Api(store, host.url)) as api:
            assert [api.client().get(f"/{word}z").status_code for word in ("health", "ready")] == [
                200,
                503,
            ]
        assert host.signal(signal.SIGINT) == 0
    said = " ".join(line["message"] for line in host.lines())
    assert all(words in said for words in ("made a store", "token add NAME", "Bank an item"))


def test_serve_refuses_a_taken_port_and_the_wrong_media(new_store, tmp_path):
    one, other = new_store(), new_store()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in cli(one, "serve", "--port", taken.getsockname()[1]).stderr
    with serving(one, jobs=0, media=tmp_path / "media"):
        assert (tmp_path / "media/uploads").is_dir()
    for store, media, problem in (
        (other, tmp_path / "media", "another store"),
        (other, tmp_path, "holds other files"),
        (one, tmp_path / "second", "keeps its media in"),
    ):
        assert problem in cli(store, "serve", "--port", 0, "--media", media).stderr


def test_the_service_does_not_start_half_working(new_store, tmp_path, monkeypatch):
    with serving(path := new_store(), jobs=0, media=tmp_path / "disk"):
        pass
    with monkeypatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(tmp_path / "missing"))
        with pytest.raises(vidmod.QueryError, match="no webhook could be"), serving(path, jobs=0):
            pass
    (tmp_path / "disk").rename(tmp_path / "unmounted")
    (tmp_path / "disk").mkdir()
    with pytest.raises(vidmod.StoreError, match="Mount that one"), serving(path, jobs=0):
        pass


def test_an_item_that_is_erased_during_a_check_is_not_in_its_verdict(new_store, short):
    with serving(new_store(), jobs=0) as api:
        api.send(short.copy, id="a")
        lease, verdict = api.desk.queue.lease(), api.store.check(short.copy)
        api.store.remove("item.mp4")
        api.desk.queue.finish(lease, {lease.jobs[0]: verdict})
        (match,) = api.desk.checks.get("platform", "a").verdict.matches
    assert (match.item, match.metadata, match.flagged) == ("(erased)", {}, True)


def test_slow_calls_take_turns_and_few_wait():
    async def crowd():
        turns = Turns("calls", at_once=1, waiting=1)
        found = await asyncio.gather(*(turns(int) for _ in "abc"), return_exceptions=True)
        return [*map(type, found), await turns(int)]

    with ThreadPoolExecutor(1) as pool:  # A browser's test may have a loop running in this thread.
        assert pool.submit(asyncio.run, crowd()).result() == [int, int, BusyError, 0]


def test_only_serve_needs_the_extra(new_store):
    absent = "fastapi", "starlette", "uvicorn", "prometheus_client", "standardwebhooks"
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); {VIDMOD[-1]}"
    command = [sys.executable, "-c", script, "--store", new_store()]
    subprocess.run([*command, "token", "add", "ann", "--role", "admin"], check=True)
    run = subprocess.run([*command, "serve", "--port=0"], capture_output=True, timeout=120)
    assert (run.returncode, b'needs the extra "service"' in run.stderr) == (2, True)
