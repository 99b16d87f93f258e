"""Reaching a store's indexes from any thread of any process.

An embedded index can be open in only one process. The first process to need it takes `use.lock`,
becomes its owner and answers the others. When the owner closes or dies, the next caller takes over.
"""

import logging
import os
import socket
import threading
import time
from collections.abc import Collection

from filelock import FileLock, Timeout

from vidmod._support.deadline import check_deadline
from vidmod.storage.database import Database
from vidmod.storage.disk import write_error
from vidmod.storage.folder import StoreFolder
from vidmod.storage.indexes.generation import Lookup
from vidmod.storage.indexes.local import LocalIndexes
from vidmod.storage.indexes.remote import IndexServer, Message, OwnerGoneError, call_owner
from vidmod_core import Neighbours, StoreError
from vidmod_core.deployment import Lane

log = logging.getLogger(__name__)
_HANDOVER_SECONDS = 60
_POLL_SECONDS = 0.05
_HAS_SOCKET_FILES = hasattr(socket, "AF_UNIX")


class Indexes:
    """Safe to use from many threads, which take turns at the indexes."""

    def __init__(self, folder: StoreFolder, database: Database, local: LocalIndexes) -> None:
        self._folder, self._local = folder, local
        self._needs_owner = not (database.is_shared or database.is_read_only)
        self._lock = threading.RLock()
        self._ownership = FileLock(folder.path / "use.lock", timeout=0, thread_local=False)
        self._socket = folder.path / "index.socket"
        self._server: IndexServer | None = None
        self._owner: int | None = None  # this process's id, while it owns the indexes

    def open(self, lanes: Collection[Lane]) -> int:
        """Open these lanes' indexes. Returns how many items have had to be mended in any."""
        return int(self._call({"open": [lane.model_dump() for lane in lanes]})["mended"])

    def settle(self) -> None:
        """Return once the indexes show every change that has been committed."""
        self.open([])

    def search(self, lane: Lane, recipe: str, lookup: Lookup) -> Neighbours:
        """The answer shows every change that was committed before the call."""
        return Neighbours(
            **self._call({"search": lane.model_dump(), "recipe": recipe} | vars(lookup))
        )

    def close(self) -> None:
        if self._owner not in (None, os.getpid()):  # A forked child leaves its parent's alone.
            return
        with self._lock:
            try:
                self._local.close()
            finally:
                if self._server:
                    self._server.stop()
                    self._server = None
                self._ownership.release(force=True)
                self._owner = None

    def _call(self, request: Message) -> Message:
        give_up = None
        while True:
            while not self._lock.acquire(timeout=_POLL_SECONDS):
                check_deadline()
            try:
                if self._may_open():
                    return self._answer(request)
            finally:
                self._lock.release()
            try:
                if not _HAS_SOCKET_FILES:
                    raise OwnerGoneError("this system has no socket files")
                return call_owner(self._socket, request)
            except OwnerGoneError as error:
                give_up = give_up or time.monotonic() + _HANDOVER_SECONDS
                if time.monotonic() > give_up:
                    raise StoreError(
                        f"{self._folder.path} is in use by a process that cannot be reached "
                        f"({error}). An embedded store needs a local disk, and all its users on "
                        "one host. Otherwise share it through PostgreSQL and a Milvus server."
                    ) from error
            check_deadline()
            time.sleep(_POLL_SECONDS)

    def _may_open(self) -> bool:
        """Whether this process may open the indexes itself. It becomes their owner if it can."""
        if not self._needs_owner or self._ownership.is_locked:
            return True
        try:
            self._ownership.acquire()
        except Timeout:
            return False
        except OSError as error:
            raise write_error(error, self._folder.path) from error
        self._owner = os.getpid()
        try:
            if _HAS_SOCKET_FILES:
                mode = self._folder.catalog.stat().st_mode & 0o666
                self._server = IndexServer(self._socket, mode, self._answer_other_process)
        except OSError as error:
            log.info("other processes cannot use %s meanwhile: %s", self._folder.path, error)
        return True

    def _answer_other_process(self, request: Message) -> Message:
        with self._lock:
            if not self._ownership.is_locked:
                raise OwnerGoneError
            return self._answer(request)

    def _answer(self, request: Message) -> Message:
        if "open" in request:
            return {"mended": self._local.open([Lane(**lane) for lane in request["open"]])}
        lookup = Lookup(request["vectors"], request["top"], request["banks"], request["skip"])
        return vars(self._local.search(Lane(**request["search"]), request["recipe"], lookup))
