"""An embedded index for workers: the process that holds the store answers for them.

It listens on a socket file in a folder that only its user can enter, and asks for a random key.
"""

import secrets
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

from vidmod.engine import Engine
from vidmod_core import Array, Neighbours, StoreError
from vidmod_core.deployment import Lane


@dataclass(frozen=True)
class Desk:
    address: str
    key: bytes = field(repr=False)


class RemoteIndexes:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self._connection: Connection[Any, Any] | None = None

    def open(self, lanes: Collection[Lane]) -> None:
        self._call("open", lanes)

    def settle(self) -> None:
        self._call("settle")

    def search(
        self, lane: Lane, vectors: Array, top: int, banks: Collection[int], skip: Collection[int]
    ) -> Neighbours:
        near: Neighbours = self._call("search", lane, vectors, top, banks, skip)
        return near

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            self._connection = self._connection or Client(self.desk.address, authkey=self.desk.key)
            self._connection.send((method, arguments))
            answer = self._connection.recv()
        except (OSError, EOFError) as error:
            raise StoreError(
                "a worker cannot reach the process that holds this embedded store. "
                "Workers on other hosts need PostgreSQL and a Milvus server."
            ) from error
        if isinstance(answer, Exception):
            raise answer
        return answer


@contextmanager
def serving(engine: Engine) -> Iterator[Desk]:
    key, is_over = secrets.token_bytes(32), threading.Event()

    def accept() -> None:
        while not is_over.is_set():
            with suppress(OSError, EOFError, AuthenticationError):
                arguments = engine, listener.accept(), is_over
                threading.Thread(target=_answer, args=arguments, daemon=True).start()

    with Listener(authkey=key, backlog=64) as listener:
        (thread := threading.Thread(target=accept, daemon=True)).start()
        try:
            yield Desk(str(listener.address), key)
        finally:
            is_over.set()
            with suppress(OSError):
                Client(listener.address).close()  # wakes `accept`
            thread.join()


def _answer(engine: Engine, connection: "Connection[Any, Any]", is_over: threading.Event) -> None:
    with connection, suppress(OSError, EOFError):
        while True:
            method, arguments = connection.recv()
            with engine.lock:
                if is_over.is_set():
                    return
                try:
                    answer = getattr(engine.indexes, method)(*arguments)
                except Exception as error:
                    answer = error
            connection.send(answer)
