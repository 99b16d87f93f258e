"""Calls from one process to another's indexes, over a socket file in the store's folder.

Only those who may write to the store can connect. A message is JSON followed by arrays in
safetensors, so nothing is unpickled.
"""

import os
import socket
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from safetensors.numpy import load, save

from vidmod._support.deadline import check_deadline, seconds_left
from vidmod._support.errors import StoreChangedError, explain
from vidmod.media.decoding import wire
from vidmod_core import Array, DeploymentError, ModelError, PluginError, StoreError

_HEARTBEAT_SECONDS = 0.5
_SILENCE_SECONDS = 30
_ERRORS = {
    kind.__name__: kind for kind in (StoreChangedError, DeploymentError, PluginError, ModelError)
}

Message = dict[str, Any]
"""JSON values and arrays, by name."""


class OwnerGoneError(Exception):
    """No process answers at the socket, or the one that did has let go of the indexes."""


class IndexServer:
    """Answers each connection's one request, in a thread of its own."""

    def __init__(self, path: Path, mode: int, answer: Callable[[Message], Message]) -> None:
        """Raises OSError if the file system cannot hold a socket."""
        self._path, self._answer, self._is_stopped = path, answer, False
        path.unlink(missing_ok=True)
        self._listener = socket.socket(socket.AF_UNIX)
        try:
            with _address(path) as address:
                self._listener.bind(address)
            path.chmod(mode)
            self._listener.listen(socket.SOMAXCONN)
        except OSError:
            self._listener.close()
            raise
        _servers.add(self)
        threading.Thread(target=self._accept, name="vidmod-index-server", daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # This wakes the thread that accepts.
        self._listener.close()
        with suppress(OSError):
            self._path.unlink()

    def _accept(self) -> None:
        while not self._is_stopped:
            with suppress(OSError):
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with suppress(OSError, EOFError, OwnerGoneError), connection, _pipe(connection) as pipe:
            request = _receive(pipe)
            with _heartbeat(pipe):
                try:
                    reply = self._answer(request)
                except OwnerGoneError:
                    raise
                except Exception as error:  # It is the caller's to handle, whatever it is.
                    reply = {"error": type(error).__name__, "text": explain(error)}
            _send(pipe, reply)


_servers: weakref.WeakSet[IndexServer] = weakref.WeakSet()


def _close_inherited_sockets() -> None:
    """A forked child would keep a dead owner's socket open, and nothing would answer there."""
    for server in _servers:
        server._listener.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited_sockets)


def call_owner(path: Path, request: Message) -> Message:
    """Raises OwnerGoneError if the request should be made again, to whoever is the owner then."""
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(min(_SILENCE_SECONDS, seconds_left() + _HEARTBEAT_SECONDS))
            with _address(path) as address:
                connection.connect(address)
            with _pipe(connection) as pipe:
                _send(pipe, request)
                while (reply := _receive(pipe)).get("is_working"):
                    check_deadline()
    except TimeoutError as error:
        check_deadline()
        raise StoreError(
            f"the process that holds the indexes of {path.parent} has not answered for "
            f"{_SILENCE_SECONDS} s. If it is suspended, resume it or end it."
        ) from error
    except (OSError, EOFError) as error:
        raise OwnerGoneError(str(error)) from error
    if "error" in reply:
        raise _ERRORS.get(reply["error"], StoreError)(reply["text"])
    return reply


@contextmanager
def _heartbeat(pipe: IO[bytes]) -> Iterator[None]:
    """Tell the caller that work goes on, since rebuilding a large index takes minutes."""
    is_done = threading.Event()

    def beat() -> None:
        with suppress(OSError):
            while not is_done.wait(_HEARTBEAT_SECONDS):
                _send(pipe, {"is_working": True})

    (thread := threading.Thread(target=beat, daemon=True)).start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()


@contextmanager
def _address(path: Path) -> Iterator[str]:
    """A socket's path is limited to about 100 bytes.

    On Linux, reach the folder through /proc/self/fd to keep it short.
    """
    if sys.platform != "linux":
        yield str(path)
        return
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def _pipe(connection: socket.socket) -> Any:
    return connection.makefile("rwb")


def _send(pipe: IO[bytes], message: Message) -> None:
    arrays: dict[str, Array] = {
        name: np.ascontiguousarray(v) for name, v in message.items() if isinstance(v, np.ndarray)
    }
    data, plain = save(arrays), {name: v for name, v in message.items() if name not in arrays}
    wire.send(pipe, plain | {"array_bytes": len(data)}, data)


def _receive(pipe: IO[bytes]) -> Message:
    message = wire.receive(pipe)
    size = message.pop("array_bytes")
    if len(data := pipe.read(size)) < size:
        raise EOFError
    return message | load(data)
