"""Listening, logging and stopping."""

import json
import logging
import shlex
import socket
from datetime import UTC, datetime
from ipaddress import ip_address
from types import FrameType

import uvicorn

from vidmod.review.desk import NOTHING_TO_CHECK
from vidmod.service.app import make_app
from vidmod.service.settings import Settings
from vidmod.service.state import Service
from vidmod.store import Store
from vidmod_core import QueryError

log = logging.getLogger(__name__)
_BACKLOG = 2048


class Server(uvicorn.Server):
    """It has its port from the moment that it is made."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.socket = _listen(settings.host, settings.port)
        try:
            self.service = Service(store, settings)
        except BaseException:
            self.socket.close()
            raise
        config = uvicorn.Config(
            make_app(self.service),
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_graceful_shutdown=round(settings.stop_seconds),
        )
        super().__init__(config)
        host, port = self.socket.getsockname()[:2]
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def serve_until_stopped(self) -> None:
        with self.socket:
            self.run([self.socket])

    def stop(self) -> None:
        self.service.stopping.set()
        self.should_exit = True

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own would raise the signal again, so that a clean stop looked like a kill."""
        self.stop()


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def run(store: Store, settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT."""
    is_new = not store._engine.folder.exists()
    server = Server(store, settings)
    _log_as_json()
    if is_new:
        log.info("made a store at %s", store.path)
    log.info("listening on %s", server.url, extra={"facts": {"url": server.url}})
    if not ip_address(server.socket.getsockname()[0]).is_loopback:
        log.warning("other hosts can reach it. Put it behind a proxy that speaks HTTPS.")
    if not server.service.desk.tokens.all():
        command = f"vidmod --store {shlex.quote(str(store.path))} token add NAME --role admin"
        log.warning("nobody can sign in yet. To get a token, run: %s", command)
    if not server.service.desk.can_flag():
        log.warning(NOTHING_TO_CHECK)
    server.serve_until_stopped()
    log.info("stopped")


def _log_as_json() -> None:
    handler, own = logging.StreamHandler(), logging.getLogger("vidmod")
    handler.setFormatter(JsonLines())
    logging.getLogger().handlers, own.handlers = [handler], []
    own.setLevel(own.level or logging.INFO)
    logging.captureWarnings(True)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise QueryError(
            f"cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port."
        ) from error
    # Its connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
