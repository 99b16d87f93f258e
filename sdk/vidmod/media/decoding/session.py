"""One request to a decoder's process, from the SDK's side."""

import queue
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from vidmod._support.deadline import check_deadline
from vidmod.media.decoding import wire
from vidmod_core import MediaError, PluginError, Window

_PATIENCE_SECONDS = 0.25


class Session:
    """A thread serves the process its bytes, so it decodes one window while the last is used."""

    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        title: str,
        file: BinaryIO | None,
        stall: float,
        reads_ahead: bool,
    ) -> None:
        """Without `reads_ahead`, no window is decoded before it is asked for."""
        self.process, self.title, self.file, self.stall_seconds = process, title, file, stall
        self.reads_ahead = reads_ahead
        self.answer: Any = None
        self.is_reusable = False
        self._arrivals: queue.Queue[Window | Exception | None] = queue.Queue(1)
        # When the decoder last made progress. None while we wait for the caller's file, which is
        # not the decoder's delay.
        self._progress_at: float | None = None
        self._blocks_read: set[int] = set()
        self._is_abandoned = False
        # The decoder needs a permit to go on after each window.
        self._permits = threading.Semaphore(2 if reads_ahead else 0)
        self._read_error: Exception | None = None

    def windows(self, request: wire.Message) -> Iterator[Window]:
        thread = threading.Thread(target=self._converse, args=[request], daemon=True)
        thread.start()
        try:
            while isinstance(arrival := self._next(), Window):
                yield arrival
                self._permits.release()
            thread.join()
            if self._read_error:
                raise self._read_error
            if arrival:
                raise arrival
        finally:
            self._wind_down(thread)

    def _next(self) -> Window | Exception | None:
        began = time.monotonic()
        while True:
            with suppress(queue.Empty):
                return self._arrivals.get(timeout=_PATIENCE_SECONDS)
            check_deadline()
            since = self._progress_at
            if since is not None and time.monotonic() - max(began, since) > self.stall_seconds:
                self.process.kill()
                raise MediaError(
                    f"{self.title} got no further for {self.stall_seconds:g} s and was stopped. "
                    "Encode it again as H.264, or raise limits.stall_seconds."
                )

    def _wind_down(self, thread: threading.Thread) -> None:
        """A decoder that is told to stop, or that the file has ended, soon does, or is killed."""
        self._is_abandoned, deadline = True, time.monotonic() + 4 * _PATIENCE_SECONDS
        while thread.is_alive():
            self._permits.release()
            if time.monotonic() > deadline:
                self.process.kill()
                self.is_reusable = False
                if self._progress_at is None:
                    return
            with suppress(queue.Empty):
                self._arrivals.get_nowait()
            thread.join(0.01)

    def _converse(self, request: wire.Message) -> None:
        inbox, outbox = self.process.stdout, self.process.stdin
        assert inbox
        assert outbox
        try:
            self._progress_at = time.monotonic()
            wire.send(outbox, request)
            while (message := wire.receive(inbox))["kind"] in ("read", "window"):
                if message["kind"] == "read":
                    data = self._read(message["at"], message["count"], request["size"] is None)
                    wire.send(outbox, {"count": len(data)}, data)
                else:
                    self._arrivals.put(wire.receive_window(inbox, message))
                    self._permits.acquire()
                    wire.send(outbox, {"goes_on": not self._is_abandoned})
            self._arrivals.put(self._outcome(message))
        except (EOFError, OSError):
            self.process.kill()
            status = self.process.wait()
            self._arrivals.put(
                MediaError(
                    f"{self.title} crashed on it (status {status}). Encode it again as H.264."
                )
            )
        except Exception as error:
            self._arrivals.put(PluginError(f"{self.title} gave {error}. Report it to its author."))

    def _read(self, at: int, count: int, is_live: bool) -> bytes:
        if self.file is None or self._is_abandoned or self._read_error:
            return b""
        before, self._progress_at, began = self._progress_at, None, time.monotonic()
        data = b""
        try:
            if not is_live:
                self.file.seek(at)
            data = self.file.read(max(0, min(count, wire.BLOCK_BYTES)))
        except Exception as error:  # a caller's file object may raise anything
            self._read_error = MediaError(f"reading it failed: {error}.")
        # Reading the same bytes again is no progress, or a decoder could loop for ever.
        block, now = at // wire.BLOCK_BYTES, time.monotonic()
        is_new = bool(data) and (is_live or block not in self._blocks_read)
        self._progress_at = now if is_new or before is None else before + now - began
        if not is_live:
            self._blocks_read.add(block)
        return data

    def _outcome(self, message: wire.Message) -> Exception | None:
        if message["kind"] == "done":
            self.answer, self.is_reusable = message["answer"], True
            return None
        if message["blame"] == "file":
            self.is_reusable = True
            return MediaError(message["text"])
        if message["blame"] == "plugin":
            return PluginError(f"{self.title} {message['text']}.")
        return MediaError(
            f"{self.title} failed on it ({message['text']}). Encode it again as H.264."
        )
