"""Servers on 127.0.0.1 for each kind of URL that can be watched."""

import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from clips import FPS
from muxing import Video, mux

# PyAV holds the GIL while it waits for a client, so this runs in a process of its own.
_RTMP = """
import av, io, sys
source = av.open(io.BytesIO(sys.stdin.buffer.read()))
with av.open(sys.argv[1], "w", format="flv", options={"listen": "1"}) as sink:
    streams = [sink.add_stream_from_template(stream) for stream in source.streams]
    for packet in source.demux():
        if packet.size:
            packet.stream = streams[packet.stream_index]
            sink.mux(packet)
"""


@contextmanager
def _running(server, certificate=None):
    server.daemon_threads, server.handle_error = True, lambda *_: None
    if certificate:
        certificate.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def web(folder, certificate=None, handler=Files):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder))
    with _running(server, certificate) as host:
        yield f"{'https' if certificate else 'http'}://{host}"


def tcp(talk, certificate=None):
    """`talk` is given each connection. The context gives the host and port."""
    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), lambda sock, *_: talk(sock))
    return _running(server, certificate)


def _free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as sock:
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]


def _pump(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)


def _connect_when_ready(port):
    for _ in range(1000):
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))
        time.sleep(0.02)
    raise TimeoutError


@contextmanager
def rtmp(images, certificate=None):
    """FFmpeg's own server, which is started for each client, behind a relay that may add TLS."""

    data = mux("flv", Video(images), sound="aac")

    def relay(client):
        first, port = client.recv(1), _free_port()
        url = f"rtmp://127.0.0.1:{port}/live/key"
        with subprocess.Popen([sys.executable, "-c", _RTMP, url], stdin=subprocess.PIPE) as sender:
            try:
                sender.stdin.write(data)
                sender.stdin.close()
                with _connect_when_ready(port) as server:
                    server.sendall(first)
                    threading.Thread(target=_pump, args=[client, server], daemon=True).start()
                    _pump(server, client)
            finally:
                sender.kill()

    with tcp(relay, certificate) as host:
        yield f"{'rtmps' if certificate else 'rtmp'}://{host}/live/key"


@contextmanager
def rtsp(images):
    """Sends H.264 over the control connection, as a camera does."""
    raw = mux("h264", Video(images, options={"bf": "0", "x264-params": "aud=1"}))
    units = [unit.rstrip(b"\0") for unit in raw.split(b"\0\0\1")[1:]]
    description = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"

    def talk(client):
        with client.makefile("r") as lines:
            for method in ("OPTIONS", "DESCRIBE", "SETUP", "PLAY"):
                request = list(iter(lambda: lines.readline().strip(), ""))
                body = description if method == "DESCRIBE" else ""
                answer = [
                    "RTSP/1.0 200 OK",
                    *(line for line in request if line.startswith(("CSeq", "Transport"))),
                    *("Session: 1", f"Content-Length: {len(body)}", "", body),
                ]
                client.sendall("\r\n".join(answer).encode())
        frames = 0
        for number, unit in enumerate(units):
            frames += unit[0] & 31 == 9  # the delimiter that begins each frame
            packet = struct.pack(">2BH2I", 0x80, 96, number, frames * 90000 // FPS, 1) + unit
            client.sendall(b"$\0" + len(packet).to_bytes(2) + packet)

    with tcp(talk) as host:
        yield f"rtsp://{host}/camera"


@contextmanager
def udp(data):
    """Starts sending once something listens, which a connected socket can tell."""
    port, done = _free_port(socket.SOCK_DGRAM), threading.Event()
    padding = b"G\x1f\xff\x10".ljust(188, b"\xff")

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sock:
            sock.connect(("127.0.0.1", port))
            while not done.wait(0.02):
                with suppress(ConnectionRefusedError):
                    sock.send(padding)
                    time.sleep(0.02)
                    for at in range(0, len(data), 1316):
                        sock.send(data[at : at + 1316])
                        time.sleep(0.001)
                    return

    (sender := threading.Thread(target=send)).start()
    try:
        yield f"udp://127.0.0.1:{port}?localaddr=127.0.0.1"
    finally:
        done.set()
        sender.join()
