"""A decoder's process. It gets a file's bytes by asking for them, and sends back windows."""

import io
import os
import signal
import sys
from collections.abc import Generator
from contextlib import closing
from typing import IO, Any

from vidmod._support.process import end_with_parent
from vidmod.media.decoding import wire
from vidmod_core import (
    GuardedSampling,
    MediaError,
    PluginError,
    Sampling,
    SoundSampling,
    VidmodError,
    Window,
)
from vidmod_core.plan import Part
from vidmod_core.registry import Registry


class _RemoteFile(io.RawIOBase):
    def __init__(self, inbox: io.BufferedReader, outbox: IO[bytes], size: int | None) -> None:
        self.inbox, self.outbox, self.size, self.at = inbox, outbox, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.size is not None

    def tell(self) -> int:
        return self.at

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (0, self.at, self.size or 0)[whence]
        if target < 0:
            raise OSError("a position before the start of the file")
        self.at = target
        return target

    def readinto(self, buffer: Any) -> int:
        if self.size is not None and self.at >= self.size:
            return 0
        wire.send(self.outbox, {"kind": "read", "at": self.at, "count": len(buffer)})
        count: int = wire.receive(self.inbox)["count"]
        self.inbox.readinto(memoryview(buffer)[:count])
        self.at += count
        return count


def main() -> None:
    # Whatever a decoder prints must not pass for a message.
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent(os.getppid())
    decoder = None
    while inbox.peek(1):
        request, answer = wire.receive(inbox), None
        try:
            decoder = decoder or _build(request)
            raw = _RemoteFile(inbox, outbox, request["size"])
            file = io.BufferedReader(raw, wire.BLOCK_BYTES) if raw.seekable() else raw
            if request["kind"] == "recognise":
                answer = bool(decoder.recognises(file, request["name"]))
            else:
                _send(_windows(decoder, file, request), inbox, outbox)
            wire.send(outbox, {"kind": "done", "answer": answer})
        except Exception as error:
            is_known = isinstance(error, VidmodError)
            text = str(error) if is_known else f"{type(error).__name__}: {error}"
            blame = "file" if isinstance(error, MediaError) else "plugin" if is_known else None
            wire.send(outbox, {"kind": "failed", "text": text, "blame": blame})


def _send(windows: Generator[Window, None, None], inbox: IO[bytes], outbox: IO[bytes]) -> None:
    """After each window, the SDK says whether it wants another."""
    with closing(windows):
        for window in windows:
            if not isinstance(window, Window):
                raise PluginError("gave something other than a Window")
            wire.send_window(outbox, window)
            if not wire.receive(inbox)["goes_on"]:
                return


def _build(request: wire.Message) -> Any:
    try:
        component = Registry.of_plugin(request["plugin"]).find("decoder", request["decoder"])
        options = component.options.model_validate(request["options"])
        decoder = Part("decoder", component, options).build()
        if not (hasattr(decoder, "recognises") and hasattr(decoder, "decode")):
            raise TypeError("it needs the methods `recognises` and `decode`")
    except Exception as error:
        raise PluginError(f"cannot start: {error}") from error
    if sys.platform == "linux":
        import resource

        ceiling = resource.getrlimit(resource.RLIMIT_DATA)[0]
        most = request["bytes"] if ceiling < 0 else min(ceiling, request["bytes"])
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
        # Turn core dumps off, since one would hold the upload's frames.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return decoder


def _windows(decoder: Any, file: Any, request: wire.Message) -> Generator[Window, None, None]:
    samplings = {
        name: (GuardedSampling if "seed" in values else Sampling)(**values)
        for name, values in request["samplings"].items()
    }
    common = samplings, request["window_seconds"]
    sounds = {name: SoundSampling(**values) for name, values in request["sounds"].items()}
    hearing = {"sounds": sounds} if sounds else {}  # A decoder of pictures takes no such keyword.
    if request["kind"] == "follow":
        if not hasattr(decoder, "follow"):
            raise PluginError("reads no live streams, having no method `follow`")
        source = request["url"] or file
        yield from decoder.follow(source, *common, request["idle_seconds"], **hearing)
    elif request["start_seconds"] and hasattr(decoder, "decode_from"):
        yield from decoder.decode_from(file, *common, request["start_seconds"], **hearing)
    else:
        yield from decoder.decode(file, *common, **hearing)
