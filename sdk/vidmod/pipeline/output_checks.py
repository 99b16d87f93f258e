"""Holding components to their protocols while they run, so that a fault names its plugin."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from vidmod_core import (
    Detections,
    Embeddings,
    Frames,
    Neighbours,
    PluginError,
    Rows,
    Segment,
    Sighting,
    Sound,
    VidmodError,
)
from vidmod_core.plan import Part, Stream

_REPORT = "Report it to its author."
_TABLES = {"frames": Frames, "grey": Frames, "sound": Sound, "detections": Detections}


@contextmanager
def calling(part: Part, lock: AbstractContextManager[Any]) -> Iterator[None]:
    """Wrap a call to a component: it holds `lock` unless it is thread-safe, and errors name it."""
    try:
        with nullcontext() if part.component.thread_safe else lock:
            yield
    except VidmodError:
        raise
    except Exception as error:  # A third party's plugin may raise anything.
        raise PluginError(f"{part} failed: {type(error).__name__}: {error}\n  {_REPORT}") from error


def stamped(made: object, stream: Stream, part: Part) -> Rows:
    """One of a stage's outputs, checked and marked with its space."""
    rows = made.get(stream.output) if isinstance(made, Mapping) else None
    table: type[Rows] = _TABLES.get(stream.kind, Embeddings)
    if not isinstance(rows, table):
        raise PluginError(f'{part} gave no {table.__name__} for "{stream.output}". {_REPORT}')
    if isinstance(rows, Embeddings | Detections | Sound) and (fault := rows.fault(stream.kind)):
        raise PluginError(f'{part} gave rows that {fault}, as "{stream.output}". {_REPORT}')
    if not isinstance(rows, Embeddings):
        return rows
    if stream.kind in ("float", "score"):
        rows = replace(rows, vectors=rows.vectors.astype(np.float32, copy=False))
    return replace(rows, space=stream.space)


def outputs_of_batch(made: object, windows: int, part: Part) -> Sequence[object]:
    """What `encode_many` returned, checked."""
    if not isinstance(made, Sequence) or len(made) != windows:
        raise PluginError(f"{part} gave no list with the outputs of each window. {_REPORT}")
    return made


def neighbours_of(near: object, vectors: int, part: Part) -> Neighbours:
    """An index's answer, checked."""
    if not isinstance(near, Neighbours) or near.items.shape[:-1] != (vectors,):
        raise PluginError(f"{part} gave no Neighbours with a row for each vector. {_REPORT}")
    return near


def segments_of(found: Any, items: int, part: Part) -> Sequence[Sequence[Segment]]:
    """A matcher's answer, checked. A score that is not a number would otherwise pass for clear."""
    is_sound = (
        isinstance(found, Sequence)
        and len(found) == items
        and all(isinstance(of_item, Sequence) for of_item in found)
        and all(isinstance(s, Segment) and s.is_finite() for of in found for s in of)
    )
    if not is_sound:
        raise PluginError(f"{part} gave no list of finite Segments for each item. {_REPORT}")
    if "check" in part.component.answers and not all(0 <= s.score <= 1 for of in found for s in of):
        raise PluginError(f"{part} gave a score outside 0 to 1. {_REPORT}")
    return list(found)


def sightings_of(found: Any, policies: int, part: Part) -> Sequence[Sequence[Sighting]]:
    """A policy matcher's answer, checked."""
    is_valid = (
        isinstance(found, Sequence)
        and len(found) == policies
        and all(isinstance(of_policy, Sequence) for of_policy in found)
        and all(_is_valid(sighting) for of_policy in found for sighting in of_policy)
    )
    if not is_valid:
        raise PluginError(
            f"{part} gave no list of finite Sightings, scored 0 to 1, for each policy. {_REPORT}"
        )
    return list(found)


def _is_valid(sighting: object) -> bool:
    return (
        isinstance(sighting, Sighting)
        and 0 <= sighting.score <= 1
        and bool(np.isfinite([sighting.start, sighting.end, *sighting.region]).all())
    )
