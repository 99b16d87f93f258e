"""A real service, and a real receiver of webhooks, each on a free loopback port of its own."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

import vidmod
from vidmod.review.desk import Desk
from vidmod.review.terms import Terms
from vidmod.service.server import Server
from vidmod.service.settings import Settings

SERVE = """
import json, sys, vidmod
from vidmod.service.server import run
from vidmod.service.settings import Settings
with vidmod.open(sys.argv[1]) as store:
    run(store, Settings(**{"port": 0} | json.loads(sys.argv[2])))
"""


def until(condition, seconds=120):
    """What the condition returns, once that is true."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, "it did not happen in time"
        time.sleep(0.05)
    return value


class Api:
    """Callers of a service. Their tokens are made when they are first needed."""

    def __init__(self, store, url=None):
        self.store, self.url, self.desk = store, url, Desk(store._engine, Terms())
        self._tokens, self._clients = {}, {}

    def token(self, name, role):
        if name not in self._tokens:
            self._tokens[name] = self.desk.tokens.add(name, role)
        return self._tokens[name]

    def client(self, name=None, role=None):
        if (key := (name, self.url)) not in self._clients:
            headers = {"Authorization": f"Bearer {self.token(name, role)}"} if name else {}
            self._clients[key] = httpx.Client(
                base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False
            )
        return self._clients[key]

    @property
    def admin(self):
        return self.client("root", "admin")

    @property
    def platform(self):
        return self.client("platform", "submit")

    def send(self, file, route="/v1/checks", by=None, **fields):
        """Post a file, or some bytes, and return the reply."""
        part = (file.name, file.read_bytes()) if isinstance(file, Path) else ("upload", file)
        return (by or self.platform).post(route, files={"file": part}, data=fields)

    def check(self, file, **fields):
        """The finished check."""
        reply = self.send(file, wait="true", **fields)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def decide(self, case, decision, by="ann", reason="It is so.", version=None):
        client = self.admin if by == "root" else self.client(by, "review")
        version = version or self.desk.cases.row(case).version
        body = {"decision": decision, "reason": reason, "version": version}
        return client.post(f"/v1/cases/{case}/decisions", json=body)

    def uploads(self):
        return list(self.desk.media.uploads.iterdir())

    def close(self):
        for client in self._clients.values():
            client.close()


@contextmanager
def serving(path, **settings):
    """The service in a thread. With `jobs=0` it checks nothing, and so starts no process."""
    with vidmod.open(path) as store:
        server = Server(store, Settings(port=0, **settings))
        (thread := threading.Thread(target=server.serve_until_stopped)).start()
        try:
            with closing(Api(store, server.url)) as api:
                api.service = server.service
                yield api
        finally:
            server.stop()
            thread.join()


class Host:
    """The service in a process group of its own, which a test may kill."""

    def __init__(self, path, log, command=None, **settings):
        command = command or [sys.executable, "-c", SERVE, path, json.dumps(settings)]
        with log.open("w") as file:
            self.process = subprocess.Popen(command, stderr=file, start_new_session=True)
        self._log = log
        self.url = until(self._url)

    def lines(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def signal(self, number):
        os.killpg(self.process.pid, number)
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.signal(9)

    def _url(self):
        assert self.process.poll() is None, self._log.read_text()
        return next((line["url"] for line in self.lines() if "url" in line), None)


class Receiver(ThreadingHTTPServer):
    """It answers each path with the statuses in `plans` in turn, and after those with 204."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.plans = f"http://127.0.0.1:{self.server_port}", {}
        self.requests, self.accepted, self.is_released = [], [], threading.Event()

    def of(self, path):
        """The headers and body of each request to this path."""
        return [(headers, body) for to, headers, body in self.requests if to == path]

    def handle_error(self, *_):
        """A sender that is killed breaks its connections."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) < length:
            return
        self.server.requests.append((self.path, dict(self.headers), body))
        plan = self.server.plans.get(self.path)
        if (status := plan.pop(0) if plan else 204) == "hang":
            self.server.is_released.wait()
            return
        if status == 204:
            self.server.accepted.append((dict(self.headers), body))
        self.send_response(status)
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as receiver, ExitStack() as stack:
        threading.Thread(target=receiver.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(receiver.shutdown)
        stack.callback(receiver.is_released.set)
        yield receiver
