"""PostgreSQL as people run it: with options, behind PgBouncer, and from an earlier release."""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tarfile import TarFile

import pytest
import sqlalchemy as sa
from helpers import cli, flags

import vidmod
from vidmod.storage.postgresql import PostgresDatabase

KILLED_REINDEX = """
import sys, vidmod, toy_plugin
from vidmod.storage.folder import StoreFolder
toy_plugin.die_at(StoreFolder, "stage", after=False)
vidmod.open(sys.argv[1]).reindex()
"""


def url_of(deployment):
    return vidmod.validate(deployment).catalog.url


def with_url(deployment, url):
    deployment.write_text(deployment.read_text().replace(url_of(deployment), url))
    return deployment


def test_options_of_the_url_are_kept(shared, postgres, films, tmp_path):
    url = url_of(deployment := shared())
    postgres.run("create schema moderation", database := url.rpartition("/")[2])
    with vidmod.open(tmp_path / "store") as store:
        store.init(deployment=with_url(deployment, f"{url}?options=-csearch_path%3Dmoderation"))
        store.add(films / "1.mp4", id="b")
        store.add(films / "2.mp4", id="C")
        assert [item.item for item in store.items(after=("default", "C"))] == ["b"]
        store.backup(tmp_path / "backup")
    postgres.run("select from moderation.items", database)
    with vidmod.open(tmp_path / "backup") as backup:
        assert flags(backup.check(films / "1.mp4")) == [("b", 0, 20, True)]


def test_store_works_through_pgbouncer(shared, films, tmp_path):
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("needs PgBouncer")
    url = url_of(deployment := shared()).replace("127.0.0.1", "127.0.0.1:6432")
    (tmp_path / "users").write_text(f'"vidmod" "{os.environ["VIDMOD_CATALOG_PASSWORD"]}"\n')
    (tmp_path / "pool.ini").write_text(
        "[databases]\n* = host=127.0.0.1\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        "unix_socket_dir =\npool_mode = transaction\nserver_round_robin = 1\n"
        f"auth_type = scram-sha-256\nauth_file = {tmp_path / 'users'}\n"
    )
    command = ["unshare", "--map-user=1000", "--map-group=1000", program, tmp_path / "pool.ini"]
    with subprocess.Popen(command) as pooler, vidmod.open(tmp_path / "store") as store:
        try:
            for _ in range(100):
                with suppress(vidmod.StoreError), closing(PostgresDatabase(url)) as database:
                    database.rows(sa.text("select 1"))
                    break
                time.sleep(0.1)
            store.init(deployment=with_url(deployment, url))
            store.add_many(films)
            store.reindex()
            assert [verdict.status for verdict in store.check_many(films)] == ["match"] * 3
        finally:
            pooler.kill()


def test_released_catalog_is_migrated_on_request(shared, tmp_path):
    """The released store's tables are copied to PostgreSQL, where format 2 had the same ones."""
    with TarFile.open(Path(__file__).parents[1] / "released/format-2/store.tar.xz") as archive:
        archive.extractall(folder := tmp_path / "store", filter="data")
    embedded = vidmod.open(shutil.copytree(folder, tmp_path / "embedded"))
    url, tables = url_of(shared()), sa.MetaData()
    source = sa.create_engine(
        "sqlite://", creator=lambda: sqlite3.connect(folder / "catalog.sqlite")
    )
    tables.reflect(source)
    with source.connect() as old, PostgresDatabase(url).transaction() as new:
        for table in tables.sorted_tables:
            rows = [dict(row) for row in old.execute(table.select()).mappings()]
            for column in table.columns:
                column.type = column.type.as_generic()
            table.create(new)
            for row in rows:
                new.execute(table.insert(), row)
    (folder / "catalog.sqlite").rename(folder / "catalog.shared")
    with (folder / "deployment.toml").open("a") as file:
        file.write(f'\n[catalog]\nurl = "{url}"\n')

    assert "vidmod migrate" in cli(folder, "list").stderr
    assert "upgraded to format 3" in cli(folder, "migrate").stderr
    with vidmod.open(folder) as store, embedded:
        catalog = store._engine.catalog
        assert (catalog.items(), store.banks()) == (
            embedded._engine.catalog.items(),
            embedded.banks(),
        )
        assert catalog.thumbnails.nearest(1, 0, 5).jpeg.startswith(b"\xff\xd8")


def test_another_host_erases_what_a_killed_reindex_left(shared, milvus, films, tmp_path):
    from pymilvus import MilvusClient

    deployment, client = shared(), MilvusClient(milvus)
    with vidmod.open(tmp_path / "one") as one, vidmod.open(tmp_path / "other") as other:
        for host in (one, other):
            host.init(deployment=deployment)
        one.add(films / "1.mp4")
        before = set(client.list_collections())
        subprocess.call([sys.executable, "-c", KILLED_REINDEX, one.path])
        assert set(client.list_collections()) > before
        other.remove("1.mp4")
        assert set(client.list_collections()) == before
