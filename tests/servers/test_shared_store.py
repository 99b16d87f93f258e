"""One store on PostgreSQL and a Milvus server. Each folder stands for a host."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from clips import scene
from helpers import VIDMOD, cli, each_second, flags, json_lines, toy_with_sound
from sounds import save_sound, save_video, tune

import vidmod
from vidmod.deployments.load import choose_plan
from vidmod_core import IndexSite
from vidmod_core.testing import checks_for
from vidmod_plugins.milvus import MilvusOptions
from vidmod_plugins.milvus.index import MilvusIndex

KILLED_ADD = """
import sys, vidmod, toy_plugin
from vidmod_plugins.milvus.index import MilvusIndex
toy_plugin.die_at(MilvusIndex, "add", after=False)
vidmod.open(sys.argv[1]).add(sys.argv[2], id="film", replace=True)
"""


def host(folder, deployment):
    (store := vidmod.open(folder)).init(deployment=deployment)
    return store


def test_index_keeps_its_contract_and_holds_bits_natively(milvus, tmp_path):
    for check in checks_for("index", "milvus", {"uri": milvus})[:4:3]:
        check()
    codes = np.random.default_rng(0).integers(0, 256, (21, 16), np.uint8)
    (index := MilvusIndex(MilvusOptions(uri=milvus))).open(IndexSite(tmp_path, "bits", True))
    index.add(1, 1, 0, each_second(codes[1:]))
    wanted = 1 - np.bitwise_count(codes[1:] ^ codes[0]).sum(axis=1) / 128
    assert index.search(codes[:1], 20, [1], []).scores[0].tolist() == sorted(wanted, reverse=True)
    assert index.backend.holds_bits
    index.drop()


def test_hosts_share_sound_and_policies(shared, films, tmp_path):
    labellers = {"looks": {"use": "alike", "input": "look"}}
    deployment = toy_with_sound() | {"extends": shared(), "labellers": labellers}
    with host(tmp_path / "one", deployment) as one, host(tmp_path / "other", deployment) as other:
        one.add(save_sound(tmp_path / "song.flac", tune(1, 20)))
        one.set_policy("rule", examples=films / "3.mp4")
        upload = save_video(tmp_path / "up.mp4", scene(3, 8), tune(1, 8, start=5, tempo=1.2))
        verdict = other.check(upload)
        assert [(m.item, m.medium, m.flagged) for m in verdict.matches] == [
            ("song.flac", "sound", True)
        ]
        assert [label.policy for label in verdict.labels] == ["rule"]
        one.remove_policy("rule")
        assert other.check(upload).labels == []


def test_hosts_work_at_once_and_finish_each_others_writes(shared, postgres, films, tmp_path):
    deployment = shared()
    one, other = host(tmp_path / "one", deployment), host(tmp_path / "other", deployment)
    adders = [[*VIDMOD, "--store", store.path, "add", films] for store in (one, other)]
    running = [subprocess.Popen(command) for command in adders]
    assert [process.wait() for process in running] == [0, 0]
    assert [item.item for item in one.items()] == ["1.mp4", "2.mp4", "3.mp4"]
    one.remove(["1.mp4", "3.mp4"])
    one.add(films / "1.mp4", id="film", metadata={"note": "é\0"})
    assert flags(other.check(films / "1.mp4")) == [("film", 0, 20, True)]

    # A writer dies between the catalog and the index, while `other` stays open.
    killed = subprocess.call([sys.executable, "-c", KILLED_ADD, one.path, films / "3.mp4"])
    assert killed == -signal.SIGKILL
    assert flags(other.check(films / "3.mp4")) == [("film", 0, 20, True)]
    assert other.check(films / "1.mp4").status == "clear"

    one.reindex()
    assert [v.status for v in other.check_many(films, jobs=2)] == ["clear", "match", "match"]
    assert other.check(films / "2.mp4").status == "match"
    assert (one.info().problems, one.banks()[0].items) == ([], 2)

    postgres.stop()
    try:
        with pytest.raises(vidmod.StoreError, match="Check the server"):
            other.check(films / "1.mp4")
    finally:
        postgres.start()
    assert other.check(films / "2.mp4").status == "match"

    one.reindex(deployment=shared(('"thumbnail"', '"thumbnail"\nside = 8')))
    assert one.check(films / "2.mp4").status == "match"
    with pytest.raises(vidmod.DeploymentError, match="another host has reindexed"):
        other.check(films / "2.mp4")
    one.close()
    other.close()


def test_unreachable_index_is_an_error_and_no_password_is_kept_or_shown(
    shared, milvus, films, tmp_path, monkeypatch
):
    password = os.environ["VIDMOD_CATALOG_PASSWORD"]
    monkeypatch.setenv("VIDMOD_DEBUG", "1")
    with host(tmp_path / "one", shared()) as store:
        store.add(films / "1.mp4")
    said = [cli(store.path, "info", "--json")]
    assert json_lines(said[0])[0]["catalog"].startswith("postgresql://vidmod@")

    elsewhere, cut_off = shared((milvus, "http://127.0.0.1:9")), vidmod.open(tmp_path / "cut")
    with pytest.raises(vidmod.DeploymentError, match="not those that this store's other hosts use"):
        cut_off.init(deployment=elsewhere)
    store._engine.catalog.database.set("layout", choose_plan(None, elsewhere).layout)
    cut_off.init(deployment=elsewhere)
    said.append(cli(cut_off.path, "check", films / "2.mp4"))
    monkeypatch.setenv("VIDMOD_CATALOG_PASSWORD", f"not-{password}")
    said.append(cli(store.path, "check", films / "2.mp4"))
    said.append(cli("x", "validate", shared(("vidmod@", f"vidmod:{password}@"))))
    assert [(result.exit_code, result.stdout) for result in said[1:]] == [(2, "")] * 3
    assert "server is running" in said[1].stderr
    kept = [file.read_text("latin-1") for file in store.path.rglob("*") if file.is_file()]
    assert not any(password in text for text in [*kept, *(result.output for result in said)])


def test_shared_catalog_refuses_an_embedded_index(shared, milvus, films, tmp_path):
    with pytest.raises(vidmod.StoreError, match="needs its index on a server"):
        host(tmp_path / "one", shared((f'uri = "{milvus}"', ""))).add(films / "1.mp4")
