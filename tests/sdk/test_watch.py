"""Live streams, from pipes, growing files and a server of the test's own."""

import io
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from clips import disguised, save, scene
from helpers import VIDMOD, spans

from vidmod.media.live import live_name


@pytest.fixture(scope="module")
def broadcast(tmp_path_factory):
    """40 s in MPEG-TS, in which 8-26 s copies the second film."""
    frames = disguised(scene(8, 8) + scene(2, 18, start=1) + scene(9, 14))
    return save(tmp_path_factory.mktemp("live") / "live.ts", frames).read_bytes()


@contextmanager
def pipe_of(data, *, stays_open=False):
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as inlet, os.fdopen(writer, "wb") as outlet:

        def send():
            outlet.write(data)
            outlet.flush() if stays_open else outlet.close()

        (sender := threading.Thread(target=send)).start()
        yield inlet
        sender.join()


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_match_is_told_while_it_plays_and_again_when_it_is_over(real_store, broadcast):
    with pipe_of(broadcast) as pipe:
        began, ended, end = real_store.watch(pipe)
    assert (began.event, began.match.item, began.match.flagged) == ("match", "2.mp4", True)
    assert 8 < began.seconds <= 18
    assert (ended.event, spans(ended.match)) == ("match_end", pytest.approx((8, 26, 1, 19), abs=1))
    assert (end.status, end.error, round(end.seconds)) == ("match", None, 40)


def test_command_prints_before_the_stream_goes_on(store, films, tmp_path):
    data = save(tmp_path / "live.ts", scene(1, 20)).read_bytes()
    command = [*VIDMOD, "--store", store.path, "watch", "-", "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(data[: len(data) // 2])
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["match"]["item"] == "1.mp4"
        rest, _ = process.communicate(data[len(data) // 2 :])
    assert (process.returncode, json.loads(rest.splitlines()[-1])["status"]) == (1, "match")


@pytest.mark.parametrize("suffix", ["ts", "mkv", "flv"])
def test_growing_file_is_followed_and_banks_may_change(store, films, tmp_path, suffix):
    data = save(tmp_path / f"all.{suffix}", scene(1, 12) + scene(3, 12)).read_bytes()
    (growing := tmp_path / "growing").write_bytes(data[: len(data) * 2 // 5])
    events = store.watch(growing, idle_seconds=4)
    assert next(events).match.item == "1.mp4"
    with growing.open("ab") as file:
        file.write(data[len(data) * 2 // 5 :])
    store.add(films / "3.mp4")
    *others, end = events
    assert {event.match.item for event in others} == {"1.mp4", "3.mp4"}
    assert (end.status, round(end.seconds)) == ("match", 24)


def test_pipe_that_stalls_or_breaks_is_an_error(store, tmp_path):
    data = save(tmp_path / "live.ts", scene(7, 8)).read_bytes()
    with pipe_of(data, stays_open=True) as pipe:
        (end,) = store.watch(pipe, idle_seconds=1)
    assert (end.status, end.error) == ("error", "dropped: nothing came for 1 s.")
    with pipe_of(data[:-1001]) as pipe:
        (end,) = store.watch(pipe)
    assert (end.status, end.error[:7]) == ("error", "dropped")
    assert next(store.watch(tmp_path / "gone.ts")).status == "error"


@pytest.mark.parametrize(("share", "status"), [(1, "match"), (0.6, "error")])
def test_url_is_read_and_a_dropped_connection_is_an_error(store, tmp_path, share, status):
    data = save(tmp_path / "live.ts", scene(1, 12)).read_bytes()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data[: int(len(data) * share) // 188 * 188])

    with serving(Handler) as host:
        events = list(store.watch(f"http://me:secret@{host}/secret.ts"))
    assert (events[0].match.item, events[-1].status) == ("1.mp4", status)
    assert "secret" not in repr(events)


def test_only_stream_urls_are_opened(store, films):
    (end,) = store.watch(f"file://{films}/1.mp4")
    assert "only these kinds of URL" in end.error
    assert live_name("rtmp://user:pass@host:1935/app/key?token=1") == "rtmp://host:1935"
    assert live_name("rtmp://host/live?pass=p@ssw0rd") == "rtmp://..."


def test_matroska_cut_inside_a_packet_is_an_error(store, tmp_path):
    data = save(tmp_path / "live.mkv", scene(7, 6), options={"live": "1"}).read_bytes()
    statuses = [next(store.watch(io.BytesIO(part))).status for part in (data, data[:-900])]
    assert statuses == ["clear", "error"]


def test_reindex_is_followed_and_an_emptied_bank_ends_the_watch(store, tmp_path):
    events = store.watch(
        io.BytesIO(save(tmp_path / "live.ts", scene(1, 8) + scene(2, 12)).read_bytes())
    )
    assert next(events).match.item == "1.mp4"
    store.reindex()
    assert next(event for event in events if event.match.item == "2.mp4")
    store.remove(["1.mp4", "2.mp4"])
    assert "is empty" in list(events)[-1].error


@pytest.mark.parametrize(
    ("mishap", "status"), [(None, "clear"), ("no end", "error"), (0, "error"), (2, "error")]
)
def test_hls_must_end_and_miss_no_segment(store, tmp_path, mishap, status):
    frames = [frame for seed in range(10, 15) for frame in scene(seed, 2)]
    options = {"hls_time": "1", "hls_list_size": "0", "hls_segment_type": "fmp4"}
    playlist = save(tmp_path / "www/a.m3u8", frames, options=options)
    if mishap == "no end":
        playlist.write_text(playlist.read_text().replace("#EXT-X-ENDLIST", ""))
    elif mishap is not None:
        playlist.with_name(f"a{mishap}.m4s").unlink()
    with serving(partial(SimpleHTTPRequestHandler, directory=playlist.parent)) as host:
        (end,) = store.watch(f"http://{host}/a.m3u8", idle_seconds=2)
    assert end.status == status
