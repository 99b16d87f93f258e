"""The embedded index, with segments small enough that a few thousand rows fill several."""

import numpy as np
import pytest
from helpers import each_second, unit, unit_vectors

from vidmod_core import Embeddings, IndexSite, StoreError
from vidmod_plugins.fastscan import FastScanOptions, index, searching, segment

ITEM_ROWS = 300
VECTORS = unit_vectors(30 * ITEM_ROWS, 0, dimension=250)


@pytest.fixture(autouse=True)
def _small_segments(monkeypatch):
    monkeypatch.setattr(segment, "SETTLING_ROWS", 2000)
    monkeypatch.setattr(index, "FULL_ROWS", 4000)
    monkeypatch.setattr(searching, "_SHORTLIST_ROWS", 64)
    monkeypatch.setattr(searching, "_LONG_SHORTLIST_ROWS", 1024)


def opened(folder, binary=False, **options):
    (made := index.FastScanIndex(FastScanOptions(**options))).open(IndexSite(folder, "i", binary))
    return made


def filled(folder, vectors=VECTORS, **options):
    """Even items are in bank 0, and odd ones in bank 1."""
    made = opened(folder, vectors.dtype == np.uint8, **options)
    for item, rows in enumerate(np.split(vectors, len(vectors) // ITEM_ROWS)):
        made.add(item, item % 2, 0, each_second(rows))
    made.close()
    return opened(folder, vectors.dtype == np.uint8, **options)


def row_numbers(near):
    return near.items * ITEM_ROWS + near.seconds.astype(int)


def test_codes_find_distant_neighbours_and_scores_are_exact(tmp_path, capfd):
    queries = unit(VECTORS[::25] + 2 * unit_vectors(360, 1, dimension=250))  # cosines of 0.45
    near, exact = filled(tmp_path).search(queries, 4, [0, 1], []), queries @ VECTORS.T
    assert len(list(tmp_path.rglob("*.codes"))) == 2
    assert (row_numbers(near)[:, 0] == exact.argmax(axis=1)).all()
    assert near.scores == pytest.approx(np.take_along_axis(exact, row_numbers(near), 1), abs=1e-3)
    assert capfd.readouterr() == ("", "")


def test_a_search_reads_the_codes_that_closing_wrote(tmp_path):
    held = filled(tmp_path)
    before = {file: file.stat().st_ino for file in tmp_path.rglob("*.codes")}
    assert held.search(VECTORS[:1], 1, [0], []).items == 0
    assert {file: file.stat().st_ino for file in tmp_path.rglob("*.codes")} == before


def test_the_frames_of_one_shot_each_find_their_own_row_in_a_crowd(tmp_path):
    vectors = VECTORS.copy()
    vectors[:900] = unit(VECTORS[-1] + 0.2 * VECTORS[:900])
    near = filled(tmp_path, vectors).search(vectors[:900:10], 2, [0, 1], [])
    assert row_numbers(near)[:, 0].tolist() == list(range(0, 900, 10))


def test_exact_compares_every_row(tmp_path):
    queries = unit_vectors(40, 1, dimension=250)
    near = filled(tmp_path, exact=True).search(queries, 8, [0, 1], [])
    assert near.scores == pytest.approx(-np.sort(-queries @ VECTORS.T)[:, :8], abs=1e-3)
    assert not list(tmp_path.rglob("*.codes"))


def test_filters_apply_before_the_shortlist_is_cut(tmp_path):
    skip = [item for item in range(30) if item != 5]
    near = filled(tmp_path).search(VECTORS[:50], 400, [1], skip)
    assert (near.items[:, :300] == 5).all()
    assert (near.items[:, 300:] == -1).all()
    assert (opened(tmp_path).search(VECTORS[:50], 8, [1], []).items % 2 == 1).all()


def test_bits_are_searched_exactly(tmp_path):
    codes = np.random.default_rng(0).integers(0, 256, (len(VECTORS), 20), np.uint8)
    near = filled(tmp_path, codes).search(codes[:3], 20, [1], [])
    shares = 1 - np.bitwise_count(codes[:3, None] ^ codes).sum(axis=2) / 160
    in_bank = shares[:, np.arange(len(codes)) // ITEM_ROWS % 2 == 1]
    assert near.scores == pytest.approx(-np.sort(-in_bank)[:, :20])
    assert near.scores == pytest.approx(np.take_along_axis(shares, row_numbers(near), 1))


def test_adding_leaves_full_segments_alone_and_removing_erases(tmp_path):
    def files():
        return {file.name: file.read_bytes() for file in tmp_path.glob("i/*")}

    held, before = filled(tmp_path), files()
    held.add(30, 0, 0, each_second(unit_vectors(5, 1, dimension=250)))
    assert all(files()[name].startswith(data) for name, data in before.items())
    held.remove([3, 29])
    assert not any(name.startswith(("000001", "000003")) for name in files())
    on_disk = b"".join(files().values())
    kept = [VECTORS[n * ITEM_ROWS].astype(np.float16).tobytes() in on_disk for n in (3, 4, 29)]
    assert kept == [False, True, False]
    for one in (held, opened(tmp_path)):
        assert one.counts() == {n: ITEM_ROWS for n in range(29) if n != 3} | {30: 5}
        assert row_numbers(one.search(VECTORS[[7, 8500]], 1, [0], [])).tolist() == [[7], [8500]]


@pytest.mark.parametrize(
    ("name", "damage", "items_left"),
    [
        ("000001.codes", lambda data: data[:100], 30),
        ("000001.rows", lambda data: data[:-1], 16),
        ("000001.writes", lambda data: b"\xff" * len(data), 16),
        ("000003.rows", lambda data: data[:-600] + bytes(600), 28),
        ("000003.rows", lambda data: data + b"cut off", 30),
        ("000003.writes", lambda data: data[:-5], 29),
    ],
)
def test_after_damage_it_counts_only_what_it_finds(tmp_path, name, damage, items_left):
    filled(tmp_path).close()
    (file := tmp_path / "i" / name).write_bytes(damage(file.read_bytes()))
    held = opened(tmp_path)
    near = held.search(VECTORS[::ITEM_ROWS], 1, [0, 1], [])
    assert set(near.items[near.scores > 0.99].tolist()) == held.counts().keys()
    assert len(held.counts()) == items_left
    sizes = [file.stat().st_size for file in tmp_path.rglob("*.rows")]
    assert sum(sizes) == items_left * ITEM_ROWS * segment.row_type(250, False).itemsize


def test_a_shared_store_is_refused(tmp_path):
    with pytest.raises(StoreError, match=r"\[indexes\.milvus\]"):
        index.FastScanIndex(FastScanOptions()).open(IndexSite(tmp_path, "i", False, shared=True))


def test_a_search_reads_only_the_band_of_a_vectors_last_byte(tmp_path):
    vectors = np.random.default_rng(0).integers(0, 256, (256, 16), np.uint8)
    vectors[:, -1] = np.arange(256)[::-1]
    bands = index.FastScanIndex(FastScanOptions())
    bands.open(IndexSite(tmp_path, "bands", binary=True, last_byte_within=10))
    for item in (1, 2):  # The second comes after a search.
        bands.add(item, 0, 0, Embeddings.spanning(vectors, np.arange(256), np.arange(256)))
        near = bands.search(vectors, 40, [0], range(item))
        assert set(near.items.ravel()) == {-1, item}
        assert near.seconds[:, 0].tolist() == list(range(256))
        for row, (items, seconds) in enumerate(zip(near.items, near.seconds, strict=True)):
            found = set(seconds[items >= 0])
            assert set(range(max(0, row - 10), min(256, row + 11))) <= found
            assert found <= set(range(row - 20, row + 21))
