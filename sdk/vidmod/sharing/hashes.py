"""PDQ hashes: making them from a file, exporting a bank's, and importing lists of them.

In the space "pdq", a row is the hash's 32 bytes, and its bias is the hash's quality.
"""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote

import numpy as np

from vidmod._support.atomic_write import replacing
from vidmod.banks.committing import Request, bank_item
from vidmod.deployments.load import choose_plan
from vidmod.engine import Engine
from vidmod.media.sources import Source, open_source, open_unchanged
from vidmod.pipeline.stages import Pipeline
from vidmod.results import Added
from vidmod.sharing.archive import items_to_export
from vidmod.sharing.vpdq import MIN_QUALITY, Format, FrameHash, read_list, write_list
from vidmod.storage.catalog import StoredItem
from vidmod.storage.coverage import HASH_LIST, PICTURES, complete
from vidmod.storage.spool import Spool
from vidmod_core import DeploymentError, Embeddings, ItemError, MediaError, QueryError
from vidmod_core.plan import Plan, Stream

log = logging.getLogger(__name__)
_CHUNK_ROWS = 256


def pdq_hashes(source: Source) -> list[FrameHash]:
    """The PDQ hash of a picture, or of a frame a second of a video. It needs no store."""
    with _exact() as pipeline, open_source(source, pipeline.plan.deployment.limits) as file:
        return _of_file(pipeline, file)


@contextmanager
def _exact() -> Iterator[Pipeline]:
    """A pipeline that hashes frames as Meta's tools do, without the decoder's shortcuts."""
    pipeline = Pipeline(choose_plan(None, Path(__file__).with_name("pdq.toml")))
    with closing(pipeline.decoder):
        yield pipeline


def _of_file(pipeline: Pipeline, file: BinaryIO) -> list[FrameHash]:
    stream = pipeline.plan.streams["pdq"]
    return _in_order(step.rows[stream] for step in pipeline.read(file, [stream]))


def import_list(engine: Engine, path: Path, request: Request) -> Added:
    plan = engine.pipeline().plan
    stream, hashes = _stream(plan), read_list(path)
    usable = [found for found in hashes if found.quality >= MIN_QUALITY]
    if not usable:
        raise ItemError(f"none of its hashes has quality {MIN_QUALITY}, so nothing could match it.")
    starts = np.array([found.seconds for found in usable])
    step = float(np.median(np.diff([found.seconds for found in hashes]))) if hashes[1:] else 0.0
    vectors = np.array([np.frombuffer(bytes.fromhex(found.hex), np.uint8) for found in usable])
    qualities = np.array([found.quality for found in usable], np.float32)
    rows = replace(Embeddings.spanning(vectors, starts, starts + step), biases=qualities)

    def describe(spool: Spool, _: bool) -> float:
        for first in range(0, len(rows), _CHUNK_ROWS):
            spool.append(stream, rows[first : first + _CHUNK_ROWS])
        return hashes[-1].seconds + step

    item = request.item.model_copy(update={"is_hash_list": True})
    sha256 = hashlib.sha256(write_list(hashes, "text").encode()).hexdigest()
    stored = StoredItem(item, sha256, None, complete(HASH_LIST, plan))
    return bank_item(engine, plan, stored, replace(request, is_file=False), describe)


def export_lists(engine: Engine, bank: str, folder: Path, format: Format) -> Iterator[Path]:
    """Write one list for each enabled item.

    Excluded stretches are left out, since the format cannot mark them.
    """
    items = items_to_export(engine.catalog, bank)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise QueryError(f"{folder} is in the way. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with _exact() as pipeline:
        for stored in (stored for stored in items if stored.item.enabled):
            hashes = [
                found
                for found in _of_item(engine, pipeline, stored)
                if not any(
                    e.start <= found.seconds < e.end for e in stored.item.excluded_from("picture")
                )
            ]
            if hashes:
                path = folder / _file_name(stored, ".json" if format == "json" else ".txt")
                with replacing(path) as file:
                    file.write(write_list(hashes, format).encode())
                yield path


def _of_item(engine: Engine, exact: Pipeline, stored: StoredItem) -> list[FrameHash]:
    """Hash an item's source if it can be read, since the stored hashes are of scaled frames."""
    plan = engine.pipeline().plan
    if PICTURES in stored.coverage:
        try:
            with open_unchanged(stored.source, stored.sha256, plan.deployment.limits) as file:
                return _of_file(exact, file)
        except MediaError as error:
            log.warning('"%s" gets rougher hashes, because %s', stored.item.item, error)
    with engine.snapshot(plan) as catalog:
        tracks = range(stored.item.tracks)
        return _in_order(catalog.features.rows(stored.key, _stream(plan), track=n) for n in tracks)


def id_of_list(name: str) -> str:
    """The id that `export_lists` named a file for."""
    is_list = name.lower().endswith((".txt", ".json"))
    return unquote(name.rpartition(".")[0] if is_list else name) or name


def _file_name(stored: StoredItem, suffix: str) -> str:
    """An id may be any text, so all that a file system would act on is escaped."""
    name = re.sub(r"^\.", "%2E", quote(stored.item.item, safe=" "))
    return (name if len(name) <= 200 else f"{name[:180]}-{stored.key}") + suffix


def _in_order(parts: Iterable[Embeddings]) -> list[FrameHash]:
    """A list has no tracks, so the hashes of all a file's tracks share one timeline."""
    return sorted((found for rows in parts for found in _hashes(rows)), key=lambda h: h.seconds)


def _hashes(rows: Embeddings) -> list[FrameHash]:
    return [
        FrameHash(vector.tobytes().hex(), round(quality), round(seconds, 3))
        for vector, quality, seconds in zip(
            rows.vectors, rows.biases.tolist(), rows.starts.tolist(), strict=True
        )
    ]


def _stream(plan: Plan) -> Stream:
    for lane in plan.deployment.lanes.values():
        if lane.hash_lists:
            return plan.streams[lane.input]
    raise DeploymentError("no lane of this deployment has hash_lists. The default preset does.")
