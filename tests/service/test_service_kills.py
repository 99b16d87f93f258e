"""SIGKILL at random moments, while callers submit, decide and appeal. `--thorough` makes 200."""

import itertools
import json
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from random import Random

import httpx
import sqlalchemy as sa
from service_helpers import Api, Host, until

import vidmod
from vidmod.storage.review_schema import audit, cases, checks, decisions

QUICK = {"lease_seconds": 1, "webhook_seconds": 2, "retry_seconds": [0.2] * 50}
REVIEWERS = "ann", "bob", "carol"


class Callers:
    """They repeat each request until it is answered, and note what was accepted."""

    def __init__(self, api, short):
        self.api, self.has_ended = api, threading.Event()
        self.files = {"match": short.copy, "clear": short.clear, "error": b"junk"}
        self.checks, self.decisions, self.appeals = {}, [], set()

    def submit(self, prefix):
        for number, status in enumerate(itertools.cycle(["match", "clear", "match", "error"])):
            while self.api.desk.checks.count("queued") > 5 and not self.has_ended.wait(0.1):
                pass
            if self.has_ended.wait(0.02):
                return
            id, file = f"{prefix}{number}", self.files[status]
            assert self._answered(lambda: self.api.send(file, id=id)).is_success  # noqa: B023
            self.checks[id] = status

    def review(self, name):
        rng = Random(name)
        while not self.has_ended.wait(0.1):
            reply = self._post(name, "/v1/cases/next", None)
            if reply.status_code == 204:
                continue
            case, choice = reply.json(), rng.choice(["confirm", "dismiss"])
            body = {"decision": choice, "reason": "It is so.", "version": case["version"]}
            assert self._post(name, f"/v1/cases/{case['id']}/decisions", body).is_success
            self.decisions.append((case["id"], case["version"], choice, name))
            if choice == "confirm" and not case["appeal"]:
                route = f"/v1/checks/{case['check']}/appeal"
                assert self._post("platform", route, {"statement": "Mine."}).is_success
                self.appeals.add(case["id"])

    def _post(self, name, route, body):
        return self._answered(lambda: self.api.client(name).post(route, json=body))

    def _answered(self, request):
        for _ in range(1000):
            with suppress(httpx.TransportError):
                return request()
            time.sleep(0.1)
        raise TimeoutError


def test_nothing_is_lost_or_doubled(new_store, short, receiver, tmp_path, monkeypatch, request):
    kills, rng = 200 if request.config.getoption("--thorough") else 3, Random(0)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with (
        vidmod.open(path := new_store()) as store,
        socket.socket() as holder,
        closing(Api(store)) as api,
    ):
        # It never listens. It keeps the port from other programs while no host is alive.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        settings = QUICK | {"port": holder.getsockname()[1]}
        api.token("platform", "submit")
        for name in REVIEWERS:
            api.token(name, "review")
        events = "check.done", "case.decided", "appeal.decided"
        api.desk.webhooks.add(f"{receiver.url}/in", events, None)
        receiver.plans["/in"] = [rng.choice([204, 204, 204, 500]) for _ in range(10_000)]
        callers, work = Callers(api, short), []
        with ThreadPoolExecutor(8) as pool:
            try:
                for number in range(kills + 1):
                    with Host(path, tmp_path / "log", **settings) as host:
                        api.url = host.url
                        work = work or [
                            *(pool.submit(callers.submit, prefix) for prefix in "abc"),
                            *(pool.submit(callers.review, name) for name in REVIEWERS),
                        ]
                        until(lambda: any(line["message"] == "checked" for line in host.lines()))
                        time.sleep(rng.uniform(0, 0.6))
                        if number == kills:
                            callers.has_ended.set()
                            for job in work:
                                job.result()
                            until(lambda: is_idle(api.desk))
                        assert not [line for line in host.lines() if line["level"] == "error"]
                        host.signal(signal.SIGKILL)
            finally:
                callers.has_ended.set()
        check_records(api, callers)
        check_messages(callers, receiver)
    print(
        f"{kills} kills: {len(callers.checks)} checks, {len(callers.decisions)} decisions, "
        f"{len(callers.appeals)} appeals, {len(receiver.requests)} tries of webhooks"
    )


def is_idle(desk):
    unfinished = desk.checks.count("queued") + desk.checks.count("running")
    return not unfinished and not desk.webhooks.all()[0].waiting


def check_records(api, callers):
    rows = api.desk.database.rows
    done = rows(sa.select(checks))
    assert {row.id: row.verdict["status"] for row in done} == callers.checks
    with_case = {row.key for row in done if callers.checks[row.id] != "clear"}
    assert {row.check_key for row in rows(sa.select(cases))} == with_case
    assert {row.media for row in done if row.media} <= {path.name for path in api.uploads()}
    made = rows(sa.select(decisions.c["case_key", "version", "decision", "reviewer"]))
    assert sorted(map(tuple, made)) == sorted(callers.decisions)
    actions = Counter(row.action for row in rows(sa.select(audit)))
    assert actions["case.opened"] == len(with_case)
    assert actions["case.confirmed"] + actions["case.dismissed"] == len(made) > 0
    assert actions["case.appealed"] == len(callers.appeals)
    print(f"{sum(row.setbacks > 0 for row in done)} checks were interrupted")


def check_messages(callers, receiver):
    """A message may come twice, but then with the same id."""
    messages = {headers["webhook-id"]: json.loads(body) for headers, body in receiver.accepted}
    checked = [one["data"]["id"] for one in messages.values() if one["type"] == "check.done"]
    decided = [one["data"]["case"] for one in messages.values() if one["type"] != "check.done"]
    assert sorted(checked) == sorted(callers.checks)
    assert sorted(decided) == sorted(case for case, *_ in callers.decisions)
