"""Whatever vidmod parses comes back as it was written, or gets an error of vidmod's own."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
import pytest
from helpers import TOY
from hypothesis import given
from hypothesis import strategies as st

import vidmod
from vidmod.media.decoding import wire
from vidmod.sharing.vpdq import FrameHash, read_list, write_list
from vidmod.storage.chunks import pack, unpack
from vidmod.tables.reader import read_table
from vidmod_core import Embeddings, Frames, Window
from vidmod_plugins.pyav.endings import stops_midway

CELLS = st.text(st.characters(codec="utf-8", exclude_characters="\0\r")).map(str.strip)
HASHES = st.lists(
    st.builds(
        FrameHash,
        st.binary(min_size=32, max_size=32).map(bytes.hex),
        st.integers(0, 100),
        st.integers(0, 10**7).map(lambda milliseconds: milliseconds / 1000),
    ),
    min_size=1,
    unique_by=lambda found: found.seconds,
)
JUNK = st.binary(max_size=200) | st.text('0af,;"[]{}:\n .-e', max_size=200).map(str.encode)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers") / "file"


@given(st.lists(st.tuples(CELLS.filter(bool), CELLS)), st.sampled_from(",;\t"), st.booleans())
def test_table_reads_what_csv_wrote(file, rows, delimiter, has_mark):
    with file.open("w", newline="", encoding="utf-8-sig" if has_mark else "utf-8") as opened:
        csv.writer(opened, delimiter=delimiter).writerows([("Path", "Note"), *rows])
    assert [tuple(row.cells.values()) for row in read_table(file, ["path"])] == rows


@given(HASHES, st.sampled_from(["text", "json"]))
def test_vpdq_list_reads_what_was_written(file, hashes, format):
    file.write_text(write_list(hashes, format))
    assert read_list(file) == sorted(hashes, key=lambda found: found.seconds)


def test_metas_json_has_its_rounded_times_restored(file):
    file.write_text(json.dumps([f"{n:064x},100,{float(n):.3}" for n in range(1500)]))
    assert [int(found.hex, 16) for found in read_list(file)] == list(range(1500))
    assert max(abs(found.seconds - int(found.hex, 16)) for found in read_list(file)[:1490]) <= 1.1
    file.write_text(json.dumps({"24": {"quality": 90, "hash": "AB" * 32, "timestamp": 1.0}}))
    assert read_list(file) == [("ab" * 32, 90, 1.0)]


@given(JUNK, st.sampled_from([b"", b"path,id\n", b"0,100,", b"[", TOY.read_bytes()]))
def test_junk_gets_a_value_or_a_clear_error(file, junk, opening):
    file.write_bytes(opening + junk)
    for read in (read_list, vidmod.read_manifest, vidmod.validate):
        with suppress(vidmod.VidmodError):
            assert read(file)


@given(JUNK, st.sampled_from([b"", b"\x1aE\xdf\xa3", b"RIFF", b"OggS\0", b"\0\0\1\xba"]))
def test_endings_judge_any_bytes(junk, opening):
    for format_name in ("matroska", "asf", "avi", "ogg", "mpeg", "mpegts"):
        assert stops_midway(io.BytesIO(opening + junk), format_name) in (True, False)


@given(st.integers(1, 9), st.sampled_from([np.float16, np.uint8, np.int16]), st.integers(0, 99))
def test_chunks_come_back(count, kind, seed):
    vectors = np.random.default_rng(seed).uniform(0, 99, (count, 5)).astype(kind)
    rows = Embeddings.spanning(vectors, np.arange(count), np.arange(count) + 1)
    for name, column in unpack(pack(rows, "float"), "").columns().items():
        assert np.array_equal(column, rows.columns()[name])


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(1, 3)), max_size=4))
def test_windows_cross_the_process_boundary(shapes):
    rng = np.random.default_rng(0)
    images = [
        image
        for height, width, repeats in shapes
        for image in [rng.integers(0, 256, (height, width, 3), np.uint8)] * repeats
    ]
    times = np.arange(len(images)) / 3
    wire.send_window(pipe := io.BytesIO(), Window({"a": Frames.of(images, times, times)}, 9))
    pipe.seek(0)
    frames = wire.receive_window(pipe, wire.receive(pipe)).frames["a"]
    assert [image.tolist() for image in frames.images] == [image.tolist() for image in images]
    assert (frames.starts.tolist(), pipe.read()) == (times.tolist(), b"")
