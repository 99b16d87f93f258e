import os
import shutil
import sys
from pathlib import Path

import pytest
import ray
from clips import save, scene
from helpers import timeless, toy_with
from snippets import run_page

import vidmod
from vidmod.workers.pools import start_ray

MORTAL = "thumbnail", "mortal"


def test_ray_gives_the_same_results_though_a_worker_is_killed(shared, films, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_FOLDER", str(tmp_path))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    uploads = shutil.copytree(films, tmp_path / "up")
    (uploads / "4.mp4").write_text("not a video")

    def run(name, deployment, address):
        with vidmod.open(tmp_path / name) as store:
            store.init(deployment=deployment)
            (tmp_path / "built").write_text("")
            (tmp_path / "doom").touch() if address else None
            added = store.add_many(uploads, ray=address)
            assert not (tmp_path / "doom").exists()
            built = (tmp_path / "built").read_text().split()
            assert len(built) == len(set(built))
            again = [getattr(a, "outcome", None) for a in store.add_many(uploads, ray=address)]
            assert again == ["unchanged"] * 3 + [None]
            verdicts = list(store.check_many(uploads, ray=address, include_weak=True))
            return timeless(added + verdicts)

    alone = run("alone", toy_with(tmp_path, MORTAL), None)
    # Ray believes that it has a GPU, and names it to the tasks that ask for a share.
    start_ray("local", num_cpus=2, num_gpus=1, object_store_memory=100_000_000)
    try:
        assert run("embedded", toy_with(tmp_path, MORTAL), "auto") == alone
        assert set((tmp_path / "gpus").read_text().split()) == {"0"}
        assert run("shared", shared(MORTAL), "auto") == alone
    finally:
        ray.shutdown()


def test_no_cluster_is_an_error(store, films):
    with pytest.raises(vidmod.StoreError, match="cannot reach Ray"):
        list(store.check_many(films, ray="auto"))


def test_guide(shared, postgres, milvus, tmp_path):
    postgres.run("create database vidmod")
    guide = (Path(__file__).parents[2] / "docs/guides/cluster.md").read_text()
    (tmp_path / "guide.md").write_text(guide.replace("http://127.0.0.1:19530", milvus))
    for folder in ("known", "uploads"):
        save(tmp_path / folder / "a.mp4", scene(1, 6))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    assert "1 matched" in run_page(tmp_path / "guide.md", tmp_path, os.environ | {"PATH": path})
