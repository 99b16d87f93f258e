"""The deployment's decoder, behind a process boundary."""

import io
import json
import os
import subprocess
import sys
import weakref
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO

from vidmod.media.decoding.session import Session
from vidmod_core import MediaError, PluginError, Sampling, SoundSampling, Window
from vidmod_core.deployment import Limits
from vidmod_core.plan import Part

Process = subprocess.Popen[bytes]
Windows = Generator[Window, None, None]
_SECRETS = ("VIDMOD_CATALOG_PASSWORD", "VIDMOD_MILVUS_TOKEN", "PGPASSWORD")
_NO_SOUNDS: Mapping[str, SoundSampling] = MappingProxyType({})

_START = """
import json, sys
sys.path[:] = json.loads(sys.argv[1])
from vidmod._support.process import loading_modules
with loading_modules():
    from vidmod.media.decoding.child import main
main()
"""


class IsolatedDecoder:
    """Safe from many threads: each file gets a process, and idle ones are used again."""

    def __init__(self, part: Part, limits: Limits) -> None:
        self.part, self.limits = part, limits
        self._idle: dict[int, list[Process]] = {}  # by owner, since a forked host must share none
        weakref.finalize(self, _end_all, self._idle)

    def recognises(self, file: BinaryIO, name: str) -> bool:
        request = {"kind": "recognise", "name": name, "size": file.seek(0, io.SEEK_END)}
        session = self._session(file)
        try:
            list(self._ask(session, request))
        except MediaError:
            # Treat it as media, so that the error is reported when the file is decoded.
            return True
        return bool(session.answer)

    def decode(
        self,
        file: BinaryIO,
        samplings: Mapping[str, Sampling],
        window_seconds: float,
        start_seconds: float = 0.0,
        *,
        reads_ahead: bool = True,
        sounds: Mapping[str, SoundSampling] = _NO_SOUNDS,
    ) -> Windows:
        """A caller that may want only a few windows should turn `reads_ahead` off."""
        size = file.seek(0, io.SEEK_END)
        request = {"kind": "decode", "size": size, "start_seconds": start_seconds}
        session = self._session(file, reads_ahead=reads_ahead)
        yield from self._windows(session, request, samplings, sounds, window_seconds)

    def follow(
        self,
        stream: BinaryIO | str,
        samplings: Mapping[str, Sampling],
        window_seconds: float,
        idle_seconds: float,
        *,
        sounds: Mapping[str, SoundSampling] = _NO_SOUNDS,
    ) -> Windows:
        url, file = (stream, None) if isinstance(stream, str) else (None, stream)
        request = {"kind": "follow", "size": None, "url": url, "idle_seconds": idle_seconds}
        session = self._session(file, idle_seconds)
        yield from self._windows(session, request, samplings, sounds, window_seconds)

    def close(self) -> None:
        _end_all(self._idle)

    def _windows(
        self,
        session: Session,
        request: dict[str, Any],
        samplings: Mapping[str, Sampling],
        sounds: Mapping[str, SoundSampling],
        window_seconds: float,
    ) -> Windows:
        request |= {
            "samplings": {name: sampling.model_dump() for name, sampling in samplings.items()},
            "sounds": {name: sampling.model_dump() for name, sampling in sounds.items()},
            "window_seconds": window_seconds,
        }
        rates = {name: sampling.rate_hz for name, sampling in sounds.items()}
        is_empty = True
        with closing(self._ask(session, request)) as windows:
            for window in windows:
                if window.sounds:
                    given = {name: sound.rate_hz for name, sound in window.sounds.items()}
                    if given != rates or window.frames:
                        raise PluginError(f"{self.part} gave other sound than was asked for.")
                elif window.frames.keys() != samplings.keys():
                    raise PluginError(f"{self.part} gave a window without its samplings.")
                is_empty = False
                yield window
        if is_empty:
            raise MediaError(f"{self.part} found no frames in it. Get a complete copy.")

    def _ask(self, session: Session, request: dict[str, Any]) -> Windows:
        setup = {
            "plugin": self.part.plugin,
            "decoder": self.part.component.name,
            "options": self.part.options.model_dump(mode="json"),
            "bytes": self.limits.decoder_bytes,
        }
        try:
            yield from session.windows(setup | request)
        finally:
            if session.is_reusable:
                self._idle.setdefault(os.getpid(), []).append(session.process)
            else:
                _end(session.process)

    def _session(
        self, file: BinaryIO | None, more_seconds: float = 0, *, reads_ahead: bool = True
    ) -> Session:
        stall_seconds = self.limits.stall_seconds + more_seconds
        return Session(self._process(), f"the {self.part}", file, stall_seconds, reads_ahead)

    def _process(self) -> Process:
        with suppress(IndexError, KeyError):
            while (process := self._idle[os.getpid()].pop()).poll() is not None:
                _end(process)
            return process
        # An import hook or a changed working folder may hide this vidmod from the path.
        places = json.dumps([*map(str, sys.path), str(Path(__file__).parents[3])])
        environment = {k: v for k, v in os.environ.items() if k not in _SECRETS}
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _START, places],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("VIDMOD_DEBUG") else subprocess.DEVNULL,
            env=environment | {"OPENBLAS_NUM_THREADS": "1"},
        )


def _end(process: Process) -> None:
    process.kill()
    with suppress(OSError), process:  # which closes its pipes, and reaps it
        pass


def _end_all(idle: dict[int, list[Process]]) -> None:
    for process in idle.pop(os.getpid(), []):
        _end(process)
