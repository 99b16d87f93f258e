"""Watching every kind of URL, against servers that the tests start."""

import base64
import hashlib

import pytest
import serving
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from muxing import SAMPLINGS, Audio, Video, film, follow, mux
from serving import Files, web
from sounds import RATE, hear_live, sound_file, tune

FILM, OTHER = film(1, 4), film(2, 4)
BROADCAST = mux("mpegts", Video(FILM), sound="ac3")
AUTHORITY = trustme.CA()
TRUSTED = AUTHORITY.issue_cert("127.0.0.1")
REFUSED = {
    "stranger": trustme.CA().issue_cert("127.0.0.1"),
    "wrong name": AUTHORITY.issue_cert("other.test"),
}
each_refused = pytest.mark.parametrize("certificate", REFUSED.values(), ids=REFUSED)


@pytest.fixture(autouse=True)
def _trust(tmp_path, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def www(tmp_path):
    (folder := tmp_path / "www").mkdir()
    (folder / "a.ts").write_bytes(BROADCAST)
    (folder / "b.ts").write_bytes(mux("mpegts", Video(OTHER, "mpeg2video"), mpegts_start_pid="300"))
    return folder


def playlist(*lines, ends=True):
    """A line that is no tag is a segment."""
    body = [line if line.startswith("#") else f"#EXTINF:4,\n{line}" for line in lines]
    return "\n".join(["#EXTM3U", "#EXT-X-TARGETDURATION:1", *body, "#EXT-X-ENDLIST" * ends, ""])


def watch(www, text, name="list.m3u8", **server):
    (www / name).write_text(text)
    with web(www, **server) as root:
        return follow(f"{root}/{name}", idle_seconds=2)


def assert_read(found, error=None):
    assert found.error is None if error is None else error in found.error
    assert (list(found.tracks), len(found.tracks[0]), found.track_of(FILM[0])) == ([0], 4, 0)


@pytest.mark.parametrize("certificate", [None, TRUSTED], ids=["http", "https"])
def test_http(www, certificate):
    with web(www, certificate) as root:
        assert_read(follow(f"{root}/a.ts"))
        assert "status 404" in follow(f"{root}/gone.ts").error


@pytest.mark.parametrize("certificate", [None, TRUSTED], ids=["rtmp", "rtmps"])
def test_rtmp(certificate):
    with serving.rtmp(FILM, certificate) as url:
        assert_read(follow(url, 20), "without a proper end")


def test_rtsp():
    with serving.rtsp(FILM) as url:
        assert_read(follow(url), "without a proper end")


def test_tcp():
    with serving.tcp(lambda client: client.sendall(BROADCAST)) as host:
        assert_read(follow(f"tcp://{host}"), "without a proper end")


def test_udp():
    with serving.udp(BROADCAST) as url:
        assert_read(follow(url, 2), "without a proper end")


def test_a_folder_of_certificates_is_trusted(www, tmp_path, monkeypatch):
    authority = trustme.CA(organization_name="test", organization_unit_name="test")
    subject = x509.load_pem_x509_certificate(authority.cert_pem.bytes()).subject.public_bytes()
    name = hashlib.sha1(subject[2:]).digest()[3::-1].hex()  # as `openssl rehash` names it
    authority.cert_pem.write_to_path(tmp_path / f"{name}.0")
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    certificate = authority.issue_cert("127.0.0.1")
    with web(www, certificate) as root, serving.rtmp(FILM, certificate) as url:
        assert_read(follow(f"{root}/a.ts"))
        assert_read(follow(url, 20), "without a proper end")


@each_refused
def test_a_server_with_a_bad_certificate_is_refused(www, certificate):
    with web(www, certificate) as root, serving.rtmp(FILM, certificate) as url:
        for found in (follow(f"{root}/a.ts"), follow(url)):
            assert not found.tracks
            assert "certificate" in found.error


@each_refused
def test_the_servers_of_segments_are_verified_too(www, certificate):
    with web(www, TRUSTED) as good, web(www, certificate) as bad:
        found = watch(www, playlist(f"{good}/a.ts", f"{bad}/a.ts"), certificate=TRUSTED)
    assert_read(found, "certificate was refused")


def test_https_never_leads_to_plain_http(www):
    with web(www) as plain:
        found = watch(www, playlist("a.ts", f"{plain}/a.ts"), certificate=TRUSTED)
    assert_read(found, "not https")


@pytest.mark.parametrize("form", ["file://{}", "file:{}", "concat:{}", "crypto+file://{}", "{}"])
def test_nothing_on_a_server_can_open_a_local_file(www, tmp_path, form):
    (local := tmp_path / "local.ts").write_bytes(BROADCAST)
    (inner := tmp_path / "local.m3u8").write_text(playlist("local.ts"))

    class Redirects(Files):
        def do_GET(self):
            self.answer(302, Location=form.format(local))

    (www / "nested.ts").write_text(f"ffconcat version 1.0\nfile {form.format(local)}\n")
    for found in (
        watch(www, playlist(form.format(local))),
        watch(www, playlist("nested.ts")),
        watch(www, playlist(f'#EXT-X-MAP:URI="{form.format(local)}"', "nested.ts")),
        watch(www, f"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{form.format(inner)}\n"),
        watch(www, (www / "nested.ts").read_text()),
        watch(www, "", handler=Redirects),
    ):
        assert found.error
        assert not found.tracks


class Ranges(Files):
    def do_GET(self):
        with open(self.translate_path(self.path), "rb") as file:  # noqa: PTH123
            data = file.read()
        first, _, last = self.headers.get("Range", "bytes=0-")[6:].partition("-")
        part = data[int(first) : int(last or len(data)) + 1]
        self.answer(206 if "Range" in self.headers else 200, part, Accept_Ranges="bytes")


def test_an_mp4_with_its_index_last_is_read_where_the_server_gives_ranges(www):
    (www / "a.mp4").write_bytes(mux("mp4", Video(FILM, "png", "rgb24"), sound="aac"))
    with web(www, handler=Ranges) as root:
        assert_read(follow(f"{root}/a.mp4"))
        assert_read(follow(f"{root}/a.ts"))


@pytest.mark.parametrize(
    ("header", "ending", "error"),
    [
        (b"Transfer-Encoding: chunked", b"0\r\n\r\n", None),
        (b"Transfer-Encoding: chunked", b"", "dropped"),
        (b"Connection: close", b"", "dropped"),
    ],
)
def test_http_without_a_length_must_mark_its_end(www, header, ending, error):
    body = b"%x\r\n%s\r\n" % (len(BROADCAST), BROADCAST) if b"chunked" in header else BROADCAST

    class Live(Files):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n" + header + b"\r\n\r\n" + body + ending)

    assert_read(watch(www, "", handler=Live), error)


def test_hls_with_subtitles_other_sound_and_variants_that_fail(www):
    (www / "words.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:02.000\nHello\n")
    (www / "sound.ac3").write_bytes(bytes.fromhex("0b77") + bytes(500))
    for name in ("words.vtt", "sound.ac3", "a.ts", "b.ts"):
        (www / f"{name}.m3u8").write_text(playlist(name))
    groups = 'AUDIO="sound",SUBTITLES="words"'
    text = f"""#EXTM3U
#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="words",NAME="en",DEFAULT=YES,URI="words.vtt.m3u8"
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="sound",NAME="en",DEFAULT=YES,URI="sound.ac3.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=1,CODECS="ac-3"
sound.ac3.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=2,{groups}
gone.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=3,{groups}
a.ts.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=4,{groups}
b.ts.m3u8
"""
    assert_read(watch(www, text, certificate=TRUSTED))


@pytest.mark.parametrize(
    "lines",
    [
        '#EXT-X-MEDIA:TYPE=VIDEO,GROUP-ID="v",NAME="side",URI="b.m3u8"\n'
        '#EXT-X-STREAM-INF:BANDWIDTH=1,VIDEO="v"\na.m3u8',
        "#EXT-X-STREAM-INF:PROGRAM-ID=1,BANDWIDTH=1\na.m3u8\n"
        "#EXT-X-STREAM-INF:PROGRAM-ID=2,BANDWIDTH=1\nb.m3u8",
    ],
    ids=["angle", "programme"],
)
def test_other_angles_and_programmes_of_hls_are_tracks(www, lines):
    for name in "ab":
        (www / f"{name}.m3u8").write_text(playlist(f"{name}.ts"))
    found = watch(www, f"#EXTM3U\n{lines}\n")
    assert (found.track_of(FILM[0]), found.track_of(OTHER[0]), found.error) == (0, 1, None)


def test_hls_goes_on_across_a_change_of_stream_and_codec(www):
    found = watch(www, playlist("a.ts", "#EXT-X-DISCONTINUITY", "b.ts"))
    assert (found.error, found.ends) == (None, {0: pytest.approx(8, abs=0.2)})
    assert (found.track_of(FILM[0]), found.track_of(OTHER[0])) == (0, 0)


@pytest.mark.parametrize("handler", [Files, Ranges])
@pytest.mark.parametrize("kind", ["mpegts", "fmp4"])
def test_hls_in_ranges_of_one_file(www, kind, handler):
    settings = {"hls_time": "1", "hls_segment_type": kind, "hls_flags": "single_file"}
    mux("hls", Video(FILM), to=www / "one.m3u8", **settings)
    assert_read(watch(www, (www / "one.m3u8").read_text(), handler=handler))


@pytest.mark.parametrize(("stated", "iv"), [("", 7), (",IV=0x0123", 0x123)])
def test_encrypted_hls(www, stated, iv):
    padding = 16 - len(BROADCAST) % 16
    cipher = Cipher(algorithms.AES(b"k" * 16), modes.CBC(iv.to_bytes(16))).encryptor()
    (www / "secret").write_bytes(cipher.update(BROADCAST + bytes([padding] * padding)))
    (www / "key").write_bytes(b"k" * 16)
    key = f'#EXT-X-KEY:METHOD=AES-128,URI="key"{stated}'
    text = playlist("#EXT-X-MEDIA-SEQUENCE:7", key, "secret")
    assert_read(watch(www, text))
    assert "encrypted" in watch(www, text.replace("AES-128", "SAMPLE-AES")).error


def test_hls_keeps_its_password_and_cookies_and_follows_redirects(www):
    (www / "list.m3u8").write_text(playlist("a.ts"))

    class Guarded(Files):
        def do_GET(self):
            if self.headers["Authorization"] != "Basic " + base64.b64encode(b"me:pw").decode():
                self.answer(401)
            elif self.path == "/elsewhere/start":
                self.answer(302, Location="/list.m3u8", Set_Cookie="a=b; Path=/")
            else:
                super().do_GET() if self.headers["Cookie"] == "a=b" else self.answer(403)

    with web(www, handler=Guarded) as root:
        assert_read(follow(root.replace("//", "//me:pw@") + "/elsewhere/start"))


@pytest.mark.parametrize(("step", "error"), [(1, None), (2, "left the playlist")])
def test_a_growing_playlist_is_followed_and_must_skip_nothing(www, step, error):
    versions = [
        playlist("a.ts", ends=False),
        playlist(f"#EXT-X-MEDIA-SEQUENCE:{step}", "#EXT-X-DISCONTINUITY", "b.ts"),
    ]

    class Growing(Files):
        def do_GET(self):
            is_list = self.path.endswith("m3u8")
            self.answer(200, versions.pop(0).encode()) if is_list else super().do_GET()

    found = watch(www, "", handler=Growing)
    assert found.error is None if error is None else error in found.error
    assert found.track_of(OTHER[0]) == 0


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (playlist("a.ts", "page.ts"), "is not a video"),
        (playlist("a.ts", "gone.ts"), "status 404"),
        (playlist("a.ts", "#EXT-X-GAP", "gone.ts"), None),
        (playlist("a.ts", ends=False), "no segment came for 2 s"),
    ],
    ids=["error page", "missing", "stated gap", "no end"],
)
def test_a_segment_that_does_not_come_is_an_error(www, text, error):
    (www / "page.ts").write_text("<html>Not found</html>")
    assert_read(watch(www, text), error)


@pytest.mark.parametrize("text", [playlist(), "#EXTM3U\n#EXTINF:x,\na.ts\n"])
def test_an_empty_or_malformed_playlist_is_an_error(www, text):
    assert "playlist" in watch(www, text).error


SONG, DUB = tune(1, 4), tune(2, 4)


def listen(www, text):
    (www / "list.m3u8").write_text(text)
    with web(www) as root:
        return hear_live(f"{root}/list.m3u8", SAMPLINGS)


def placed(heard, samples):
    track, seconds = heard.find(samples[2 * RATE : 3 * RATE])
    return track, round(2 * seconds) / 2


@pytest.mark.parametrize("handler", [Files, Ranges])
@pytest.mark.parametrize("suffix", ["mp3", "opus", "wav"])
def test_a_sound_file_at_a_url(www, suffix, handler):
    (www / "song").write_bytes(sound_file(suffix, SONG))
    with web(www, handler=handler) as root:
        heard = hear_live(f"{root}/song", SAMPLINGS)
    assert (heard.error, placed(heard, SONG)) == (None, (0, 2))


def test_the_sound_of_hls_goes_on_across_a_discontinuity(www):
    for name, samples in (("a.ts", SONG), ("b.ts", DUB)):
        (www / name).write_bytes(mux("mpegts", Video(FILM), Audio(samples)))
    heard = listen(www, playlist("a.ts", "#EXT-X-DISCONTINUITY", "b.ts"))
    assert (heard.error, placed(heard, SONG), placed(heard, DUB)) == (None, (0, 2), (0, 6))


def test_every_language_of_hls_is_heard_on_the_clock_of_the_pictures(www):
    (www / "a.ts").write_bytes(mux("mpegts", Video(FILM)))
    (www / "en.ts").write_bytes(mux("mpegts", Audio(SONG, start=1.1)))
    (www / "fr.aac").write_bytes(sound_file("aac", DUB, write_id3v2="1"))
    for name in ("a.ts", "en.ts", "fr.aac"):
        (www / f"{name}.m3u8").write_text(playlist(name))
    text = """#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="s",NAME="fr",URI="fr.aac.m3u8"
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="s",NAME="en",DEFAULT=YES,URI="en.ts.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=1
en.ts.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=2,AUDIO="s"
a.ts.m3u8
"""
    heard = listen(www, text)
    assert (heard.error, placed(heard, SONG), placed(heard, DUB)) == (None, (0, 3), (1, 2))
    assert sum(len(window.frames["frames"]) for window in heard.windows if window.frames) == 4
    (www / "fr.aac").unlink()
    assert "could not be checked" in listen(www, text).error


def test_a_variant_with_sound_alone_will_do_only_for_a_radio(www):
    (www / "a.aac").write_bytes(sound_file("aac", SONG))
    (www / "a.m3u8").write_text(playlist("a.aac"))
    radio = "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\na.m3u8\n"
    heard = listen(www, radio)
    assert (heard.error, placed(heard, SONG)) == (None, (0, 2))
    assert "holds only sound" in watch(www, radio).error
    assert "status 404" in listen(www, radio + "#EXT-X-STREAM-INF:BANDWIDTH=2\ngone.m3u8\n").error
