"""A plugin as a stranger would write one. Its encoders need no model, so stores on it are quick."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from vidmod_core import Component, Embeddings, Options, hookimpl, rows_between
from vidmod_plugins.align import HoughOptions
from vidmod_plugins.pyav import PyAVOptions


class ThumbnailOptions(Options):
    side: int = 12


class MortalOptions(ThumbnailOptions):
    device: str = "auto"


class Thumbnail:
    def __init__(self, options):
        self.side = options.side

    def encode(self, inputs, outputs):
        frames, size = inputs[0], (self.side, self.side)
        cells = np.array([Image.fromarray(i).resize(size, Image.BOX) for i in frames.images], float)
        cells = (cells - cells.mean(axis=(1, 2), keepdims=True)).reshape(len(frames), -1)
        detail = cells - np.roll(cells, 3, axis=1)
        vectors = detail / np.linalg.norm(detail, axis=1, keepdims=True).clip(1e-9)
        return {
            "vectors": Embeddings.like(frames, vectors),
            "bits": Embeddings.like(frames, np.packbits(vectors > 0, axis=1)),
        }


class Broken(Thumbnail):
    def encode(self, inputs, outputs):
        return {"vectors": Embeddings.like(inputs[0], np.full((len(inputs[0]), 4), np.nan))}


class Sociable(Thumbnail):
    """Takes batches, fails on square frames, and can wait for a second thread to join it."""

    def __init__(self, options):
        super().__init__(options)
        self.batches, self.meeting, self.have_met = [], None, False

    def encode(self, inputs, outputs):
        if self.meeting and not self.have_met:
            with suppress(threading.BrokenBarrierError):
                self.meeting.wait()
                self.have_met = True
        height, width, _ = inputs[0].images[0].shape
        if height == width:
            raise ValueError("a square frame")
        return super().encode(inputs, outputs)

    def encode_many(self, batch, outputs):
        self.batches.append(len(batch))
        return [self.encode(inputs, outputs) for inputs in batch]


class Cautious(Sociable):
    """The same, but it does not say that it is thread-safe."""


class Unedited(Thumbnail):
    def encode(self, inputs, outputs):
        return {"scores": Embeddings.like(inputs[0], np.zeros((len(inputs[0]), 1)))}


@hookimpl
def vidmod_encoders():
    looks = {"vectors": "float", "bits": "binary"}
    return [
        Component(
            name=name.lower(),
            summary="For tests.",
            target=f"toy_plugin:{name}",
            options=MortalOptions if name == "Mortal" else ThumbnailOptions,
            takes=("frames",),
            gives={"scores": "score"} if name == "Unedited" else looks,
            thread_safe=name == "Sociable",
        )
        for name in ("Thumbnail", "Broken", "Mortal", "Sociable", "Cautious", "Unedited")
    ]


class Fragile:
    """PyAV, but a file's last word can make it misbehave."""

    def __init__(self, options):
        from vidmod_plugins.pyav.decoder import PyAVDecoder

        self.inner = PyAVDecoder(options)

    def recognises(self, file, name):
        self.obey(file)
        return self.inner.recognises(file, name)

    def decode(self, file, samplings, window_seconds):
        for window in self.inner.decode(file, samplings, window_seconds):
            yield window
            place = file.tell()
            self.obey(file, samplings)
            file.seek(place)

    def obey(self, file, samplings=()):
        file.seek(-4, os.SEEK_END)
        order = file.read()
        print("chatter", flush=True)
        if order == b"segv":
            os.kill(os.getpid(), signal.SIGSEGV)
        if order == b"hang":
            time.sleep(1e6)
        while order == b"loop":
            file.raw.seek(0)
            file.raw.read(100)
        if order == b"gulp":
            self.held = [bytearray(1 << 28) for _ in range(8)]
        if order == b"oops" or (order == b"late" and "grey" in samplings):
            raise KeyError("oops")


class Mortal(Thumbnail):
    """Notes in $TOY_FOLDER each process that builds it and its GPUs, and kills the first user."""

    def __init__(self, options):
        super().__init__(options)
        self.folder = Path(os.environ["TOY_FOLDER"])
        with (self.folder / "built").open("a") as file:
            print(os.getpid(), file=file)
        with (self.folder / "gpus").open("a") as file:
            print(os.environ.get("CUDA_VISIBLE_DEVICES", ""), file=file)

    def encode(self, inputs, outputs):
        with suppress(FileNotFoundError):
            (self.folder / "doom").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().encode(inputs, outputs)


@hookimpl
def vidmod_decoders():
    target = "toy_plugin:Fragile"
    return [Component(name="fragile", summary="For tests.", target=target, options=PyAVOptions)]


class Peering:
    """Temporal Hough voting, which then notes the frames of each copy that it has found."""

    def __init__(self, options):
        from vidmod_plugins.align.hough import Aligner

        self.inner, self.seen = Aligner(options), []

    def match(self, query, items):
        found = self.inner.match(query[:1], items)
        for segment in (segment for of_item in found for segment in of_item):
            if segment.score > 0.6:
                self.seen.append(rows_between(query, 1, *segment.query_span))
        return found


@hookimpl
def vidmod_matchers():
    of_policies = [
        Component(
            name=name.lower(),
            summary="For tests.",
            target=f"toy_labeller:{name}",
            takes=("float",),
            judges=("examples",),
        )
        for name in ("Alike", "Faulty")
    ]
    return of_policies + [
        Component(
            name=name,
            summary="For tests.",
            target="toy_plugin:Peering",
            options=HoughOptions,
            takes=("float",),
            query_takes=("float", "grey"),
            answers=("check",),
            reads_lazily=name == "lazy_peering",
        )
        for name in ("peering", "lazy_peering")
    ]


def die_at(owner, method, *, after):
    """Kill this process just before or after a method runs."""
    original = getattr(owner, method)

    def dying(*args, **kwargs):
        if after:
            original(*args, **kwargs)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, method, dying)
