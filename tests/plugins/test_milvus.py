import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import each_second, unit_vectors
from pyarrow.parquet import read_table

from vidmod_core import IndexSite, StoreError
from vidmod_plugins.milvus import MilvusOptions, lite
from vidmod_plugins.milvus.index import MilvusIndex


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    port, program = free_port(), Path(sys.executable).with_name("milvus-lite")
    place = ["--data-dir", tmp_path_factory.mktemp("server"), "--host", "127.0.0.1"]
    with subprocess.Popen([program, "server", *place, "--port", str(port)]) as process:
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
        process.kill()


@pytest.fixture(params=["lite", "server"])
def connect(request, tmp_path):
    uri, opened = None if request.param == "lite" else request.getfixturevalue(request.param), []

    def connect(binary=False):
        while opened:
            opened.pop().close()
        opened.append(MilvusIndex(MilvusOptions(uri=uri)))
        opened[0].open(IndexSite(tmp_path, tmp_path.name, binary))
        return opened[0]

    yield connect
    opened[0].close()


def test_rows_are_found_at_once_filtered_removed_and_kept(connect):
    index, vectors = connect(), unit_vectors(9, 0)
    assert index.search(vectors[:1], 2, [1], []).items.tolist() == [[-1, -1]]
    index.add(7, 1, 0, each_second(vectors[:4]))
    index.add(8, 2, 0, each_second(vectors[4:]))
    near = index.search(vectors[[2, 5]], 1, [1, 2], [])
    assert (near.items.tolist(), near.seconds.tolist()) == ([[7], [8]], [[2], [1]])
    assert near.scores.ravel() == pytest.approx([1, 1], abs=1e-5)
    assert index.search(vectors[5:6], 5, [1], []).items.tolist() == [[7, 7, 7, 7, -1]]
    assert index.search(vectors[2:3], 1, [1, 2], [7]).items.tolist() == [[8]]
    index.remove([7])
    assert connect().counts() == {8: 5}


def test_bits_score_by_hamming_distance(connect):
    index = connect(binary=True)
    codes = np.random.default_rng(0).integers(0, 256, (21, 16), np.uint8)
    index.add(1, 1, 0, each_second(codes[1:]))
    near = connect(binary=True).search(codes[:1], 20, [1], [])
    wanted = 1 - np.bitwise_count(codes[1:] ^ codes[0]).sum(axis=1) / 128
    assert near.scores[0].tolist() == sorted(wanted, reverse=True)
    assert near.scores[0].tolist() == wanted[near.seconds[0].astype(int)].tolist()


def test_lite_keeps_bits_small(tmp_path):
    codes = np.random.default_rng(0).integers(0, 256, (2000, 64), np.uint8)
    index = MilvusIndex(MilvusOptions())
    index.open(IndexSite(tmp_path, "rows", binary=True))
    index.add(1, 1, 0, each_second(codes))
    assert index.search(codes[7:8], 1, [1], []).seconds[0, 0] == 7
    index.close()
    assert sum(f.stat().st_size for f in tmp_path.rglob("*") if f.is_file()) < 2.5 * codes.nbytes


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_lite_opens_no_socket(tmp_path):
    def sockets():
        links = (os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())
        return {link for link in links if "socket:" in link}

    before, index = sockets(), MilvusIndex(MilvusOptions())
    index.open(IndexSite(tmp_path, "rows", binary=False))
    index.add(1, 1, 0, each_second(unit_vectors(2, 0)))
    index.search(unit_vectors(1, 0), 1, [1], [])
    assert sockets() <= before
    index.close()


def test_a_server_that_is_down_is_an_error(tmp_path):
    index = MilvusIndex(MilvusOptions(uri=f"http://127.0.0.1:{free_port()}"))
    with pytest.raises(StoreError, match="server is running"):
        index.open(IndexSite(tmp_path, "rows", binary=False))


def test_lite_turns_to_an_inverted_index_as_it_grows_and_still_erases(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(lite, "PARTITION_ROWS", 10_000)
    vectors = unit_vectors(10_500, 0, dimension=16)
    (index := MilvusIndex(MilvusOptions())).open(site := IndexSite(tmp_path, "rows", binary=False))
    for item in range(21):
        index.add(item, 1, 0, each_second(vectors[500 * item : 500 * (item + 1)]))
    index.add(5, 1, 0, each_second(vectors[2500:3000]))
    index.remove([3, 20])
    index.close()
    index.open(site)
    assert (
        index.backend.database.get_collection("sealed").get_index_info()["index_type"] == "IVF_SQ8"
    )
    assert index.counts() == {item: 500 for item in range(20) if item != 3}
    near = index.search(vectors[2007:10_000:500], 1, [1], [])
    assert (near.items.ravel().tolist(), set(near.seconds.ravel())) == (list(range(4, 20)), {7})
    index.close()
    files = tmp_path.rglob("data_*.parquet")
    assert not {3, 20} & {item for f in files for item in read_table(f)["item"].to_pylist()}
    assert capfd.readouterr() == ("", "")
