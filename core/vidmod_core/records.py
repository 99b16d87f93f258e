"""What flows between components. Every row knows its seconds and its part of the picture."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from vidmod_core.spans import Span

if TYPE_CHECKING:
    from vidmod_core.sound import Medium, Sound

Array = NDArray[Any]
_RATIOS = "speed", "tempo", "pitch"


class Region(NamedTuple):
    """A rectangle, in fractions of the upright frame's width and height."""

    left: float
    top: float
    right: float
    bottom: float


WHOLE = Region(0.0, 0.0, 1.0, 1.0)


def overlap(one: Sequence[float] | Array, other: Sequence[float] | Array) -> float:
    """Intersection over union of two rectangles, each (left, top, right, bottom)."""
    wide = min(one[2], other[2]) - max(one[0], other[0])
    tall = min(one[3], other[3]) - max(one[1], other[1])
    if wide <= 0 or tall <= 0:
        return 0.0
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (one, other))
    return float(wide * tall / (areas - wide * tall))


@dataclass(frozen=True, kw_only=True, eq=False)
class Rows:
    """A table whose columns are arrays, with its rows in order of `starts`."""

    starts: Array  # (N,) float64, seconds from the start of the video
    ends: Array  # (N,) float64; equal to `starts` for a still image or a text
    regions: Array  # (N, 4) float32, a Region each

    def __post_init__(self) -> None:
        lengths = {name: len(column) for name, column in self.columns().items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"columns differ in length: {lengths}")
        if self.regions.shape[1:] != (4,):
            raise ValueError(f"regions must be (N, 4), not {self.regions.shape}")

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, selection: slice | Array) -> Self:
        columns: dict[str, Any] = {k: column[selection] for k, column in self.columns().items()}
        return replace(self, **columns)

    def columns(self) -> dict[str, Array]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    @property
    def is_whole(self) -> Array:
        """(N,) bool: which rows describe the whole frame."""
        return np.asarray((self.regions == WHOLE).all(axis=1))

    def between(self, start_seconds: float, end_seconds: float) -> Self:
        """The rows that touch this stretch."""
        return self[(self.ends >= start_seconds) & (self.starts <= end_seconds)]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One table from one or more. Empty parts may have any width."""
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return (filled or parts)[0]
        tables = [part.columns() for part in filled]
        columns: dict[str, Any] = {k: np.concatenate([t[k] for t in tables]) for k in tables[0]}
        return replace(filled[0], **columns)


@dataclass(frozen=True, kw_only=True, eq=False)
class Frames(Rows):
    """Upright pictures with square pixels. Each stands for the time until the next sample."""

    images: Array  # (N,) objects, each (H, W, 3) uint8 RGB or (H, W) grey; sizes may differ

    @classmethod
    def of(
        cls,
        images: Sequence[Array],
        starts: Sequence[float] | Array,
        ends: Sequence[float] | Array,
        regions: Sequence[Region] | Array | None = None,
    ) -> Self:
        boxes = [WHOLE] * len(images) if regions is None else regions
        return cls(
            images=np.fromiter(images, object, len(images)),
            starts=np.asarray(starts, np.float64),
            ends=np.asarray(ends, np.float64),
            regions=np.asarray(boxes, np.float32).reshape(-1, 4),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Embeddings(Rows):
    """Vectors that describe stretches of a video. `RowKind` gives their shapes and types."""

    vectors: Array  # (N, ...)
    biases: Array  # (N,) float32, added to a row's similarities to normalise them; usually 0
    space: str = ""  # stamped by the pipeline; rows are comparable only within one space

    @classmethod
    def like(cls, rows: Rows, vectors: Array) -> Self:
        """One vector for each of `rows`, with its time and region."""
        return cls.spanning(vectors, rows.starts, rows.ends, rows.regions)

    @classmethod
    def spanning(
        cls,
        vectors: Array,
        starts: Sequence[float] | Array,
        ends: Sequence[float] | Array,
        regions: Array | None = None,
    ) -> Self:
        return cls(
            vectors=vectors,
            biases=np.zeros(len(vectors), np.float32),
            starts=np.asarray(starts, np.float64),
            ends=np.asarray(ends, np.float64),
            regions=np.full((len(vectors), 4), WHOLE, np.float32) if regions is None else regions,
        )

    def fault(self, kind: str) -> str | None:
        """Return why these rows are not valid for this kind, worded to follow "rows that"."""
        if not isinstance(self.vectors, np.ndarray):
            return f"are no array, but a {type(self.vectors).__name__}"
        vectors, form = self.vectors, f"{self.vectors.dtype} of shape {self.vectors.shape}"
        if not len(self):
            return None
        if kind in ("float", "score") and (vectors.ndim != 2 or not np.isfinite(vectors).all()):
            return f"are not finite vectors, (N, D), but {form}"
        if kind == "float":
            lengths = np.linalg.norm(vectors, axis=1)
            if (np.abs(lengths[lengths > 1e-4] - 1) > 0.02).any():  # a blank picture may give zeros
                return "are not of unit length"
        if kind == "binary" and (vectors.ndim != 2 or vectors.dtype != np.uint8):
            return f"are not packed bits, (N, D / 8) uint8, but {form}"
        if kind == "tokens" and vectors.ndim != 3:
            return f"are not tokens, (N, P, D), but {form}"
        if not all(np.isfinite(c).all() for c in (self.starts, self.ends, self.regions)):
            return "have no finite times or regions"
        return None if (np.diff(self.starts) >= 0).all() else "are not in order of time"

    @classmethod
    def empty(cls) -> Self:
        return cls.spanning(np.zeros((0, 0), np.float32), [], [])


@dataclass(frozen=True)
class Window:
    """The next stretch of a video, as a decoder yields it.

    A track is one thing that a player could show: a picture track, the clip in a motion photo,
    or a transparent picture on another background. Each has its own clock, which starts at 0.
    A track's windows come in order, but windows of different tracks may be interleaved.

    A track `is_incidental` if the file was not made to show it, as with cover art and frames that
    were trimmed away. It is checked like any other, but only libraries bank it.

    Sound comes in windows of its own, which have `sounds` and no `frames`. Its tracks are numbered
    apart from those of pictures, and keep the clock of picture track 0 where there is one.
    """

    frames: Mapping[str, Frames]  # by the name of the sampling
    end_seconds: float  # how much of the track has been read
    track: int = 0  # 0 is what most players show
    is_incidental: bool = False
    sounds: Mapping[str, "Sound"] = field(default_factory=dict)  # by the name of the sampling

    @property
    def medium(self) -> "Medium":
        return "sound" if self.sounds else "picture"


@dataclass(frozen=True)
class Neighbours:
    """An index's answer: a row for each query vector, best first, padded with item -1."""

    items: Array  # (Q, K) int64
    seconds: Array  # (Q, K) float64, where in the item the neighbour starts
    scores: Array  # (Q, K) float32, higher is nearer

    def of_rows(self, rows: slice | Array) -> "Neighbours":
        """The answer about some of the query's vectors."""
        return Neighbours(self.items[rows], self.seconds[rows], self.scores[rows])


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A matcher's finding: a stretch of the query and the stretch of an item that answers it.

    The SDK reads two keys of `evidence`, through the properties `speed` and `motion`. The keys
    "speed", "tempo" and "pitch" are ratios of the two sides, and are inverted if those are swapped.
    """

    score: float  # higher is better; for `check`, 0 to 1 and comparable across queries
    query_start: float
    query_end: float
    item_start: float
    item_end: float
    query_region: Region = WHOLE
    item_region: Region = WHOLE
    evidence: Mapping[str, float] = field(default_factory=dict)  # what the score rests on

    @property
    def query_span(self) -> Span:
        return self.query_start, self.query_end

    @property
    def item_span(self) -> Span:
        return self.item_start, self.item_end

    @property
    def speed(self) -> float | None:
        """Item seconds for each query second, if measured. Negative means played backwards."""
        return self.evidence.get("speed")

    @property
    def motion(self) -> float | None:
        """How alike the two sides move, from -1 to 1, if the matcher measures that."""
        return self.evidence.get("motion")

    def is_finite(self) -> bool:
        times = self.query_start, self.query_end, self.item_start, self.item_end
        numbers = self.score, *times, *self.query_region, *self.item_region, *self.evidence.values()
        return all(isinstance(n, Real | np.bool_) and math.isfinite(n) for n in numbers)

    def item_at(self, query_seconds: float) -> float:
        """The moment of the item that a moment of the query shows."""
        length, lasts = self.query_end - self.query_start, self.item_end - self.item_start
        advance = (query_seconds - self.query_start) * (lasts / length if length else 1.0)
        is_backwards = self.speed is not None and self.speed < 0
        return self.item_end - advance if is_backwards else self.item_start + advance

    def part(self, span: Span) -> "Segment":
        """The same finding, cut down to these seconds of the query."""
        if span == self.query_span:
            return self
        first, last = sorted(map(self.item_at, span))
        return replace(
            self, query_start=span[0], query_end=span[1], item_start=first, item_end=last
        )

    def swapped(self) -> "Segment":
        """The same finding, with the item as the query."""
        ratios = {key: 1 / self.evidence[key] for key in _RATIOS if self.evidence.get(key)}
        return Segment(
            score=self.score,
            query_start=self.item_start,
            query_end=self.item_end,
            item_start=self.query_start,
            item_end=self.query_end,
            query_region=self.item_region,
            item_region=self.query_region,
            evidence={**self.evidence, **ratios},
        )
