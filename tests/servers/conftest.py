"""Real servers. Milvus listens on every interface and Ray probes for a cloud, so these tests are
collected only inside the network namespace that tests/test_servers.py makes."""

import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import toy_with

IS_CUT_OFF = "IN_OWN_NETWORK" in os.environ and [n for _, n in socket.if_nameindex()] == ["lo"]
collect_ignore_glob = [] if IS_CUT_OFF else ["test_*.py"]
PASSWORD = "hunter2-secret"


class Postgres:
    def __init__(self, folder):
        self.folder, self.process = folder, None
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.programs = Path(found).resolve().parent
        (folder / "password").write_text(PASSWORD)
        login = ["-U", "vidmod", "-A", "scram-sha-256", "--pwfile", folder / "password"]
        subprocess.run(self._command("initdb", "-N", "-E", "UTF8", *login), check=True)

    def _command(self, program, *arguments):
        not_root = ["unshare", "--map-user=1000", "--map-group=1000"]
        return [*not_root, self.programs / program, "-D", self.folder / "data", *arguments]

    def start(self):
        import psycopg

        self.process = subprocess.Popen(
            self._command("postgres", "-F", "-h", "127.0.0.1", "-k", "")
        )
        for _ in range(300):
            with suppress(psycopg.OperationalError):
                return self.run("select 1")
            time.sleep(0.1)
        raise TimeoutError

    def stop(self):
        self.process.send_signal(2)
        self.process.wait()

    def run(self, statement, database="postgres"):
        import psycopg

        url = f"postgresql://vidmod:{PASSWORD}@127.0.0.1/{database}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(statement)


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    (server := Postgres(tmp_path_factory.mktemp("postgres"))).start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def milvus(tmp_path_factory):
    from milvus import MilvusServer

    server = MilvusServer()
    server.set_base_dir(str(tmp_path_factory.mktemp("milvus")))
    server.start()
    yield f"http://127.0.0.1:{server.listen_port}"
    server.stop()


@pytest.fixture
def shared(postgres, milvus, tmp_path, monkeypatch):
    """Makes the toy deployment, with any changes, for a new database and the Milvus server."""
    monkeypatch.setenv("VIDMOD_CATALOG_PASSWORD", PASSWORD)
    postgres.run(f"create database {(name := f'd{uuid.uuid4().hex}')}")
    catalog = "[decoder]", f'[catalog]\nurl = "postgresql://vidmod@127.0.0.1/{name}"\n[decoder]'
    index = 'use = "fastscan"', f'use = "milvus"\nuri = "{milvus}"'
    return lambda *changes: toy_with(tmp_path, catalog, index, *changes)
