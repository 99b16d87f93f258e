"""The pictures that the page shows of a match or a label."""

import io
import math
from dataclasses import dataclass, fields

import numpy as np
from PIL import Image

from vidmod.matching.lanes import similarities
from vidmod.report.sides import ItemSide, Side, Still
from vidmod.results import Label, Match
from vidmod_core import Array, Embeddings, MediaError, Segment, Span
from vidmod_core.plan import Plan

_MARGIN_SECONDS = 5
_MOST_MAP_SECONDS = 120
_SHADES = np.array([[13, 20, 48], [37, 76, 140], [38, 166, 154], [255, 238, 88]])


@dataclass(frozen=True)
class SimilarityMap:
    png: bytes  # a pixel for each pair of seconds: the query's across, and the item's down
    query: Span
    item: Span
    lowest: float
    highest: float


def segment_of(match: Match) -> Segment:
    return Segment(**{field.name: getattr(match, field.name) for field in fields(Segment)})


def stills(match: Match, query: Side, item: Side) -> list[tuple[Still | str, Still | str]]:
    """Both sides near the start, the middle and the end. For a missing picture, the reason."""
    segment = segment_of(match)
    length, middle = match.query_end - match.query_start, (match.item_start + match.item_end) / 2
    shares = (0.15, 0.5, 0.85) if length >= 2 else (0.5,)
    moments = [match.query_start + share * length for share in shares]
    return [
        (_still(query, at), _still(item, segment.item_at(at) if length else middle))
        for at in moments
    ]


def stills_of_label(label: Label, query: Side) -> list[Still | str]:
    """A stretch starts with a frame that was judged, and ends up to a second after another."""
    reach = label.end - label.start - 1
    shares = (0, 0.5, 1) if reach >= 2 else (0,)
    found = [_still(query, label.start + share * reach) for share in shares]
    return [still for still in found if isinstance(still, Still)] or found[:1]


def _still(side: Side, seconds: float) -> Still | str:
    try:
        return side.still(seconds)
    except MediaError as error:
        return str(error)


def similarity_map(match: Match, query: Side, item: Side, plan: Plan) -> SimilarityMap | str:
    lane = plan.deployment.lanes.get(match.lane or "")
    if lane is None:
        return "the deployment no longer has the lane that found it."
    of_query, of_item = plan.named([lane.query_input, lane.input])
    matcher = plan.deployment.matchers[lane.matcher]
    if (finer := plan.streams[matcher.input[0]]).kind in ("float", "binary"):
        of_query, of_item = plan.streams[matcher.query_input[0]], finer
    spans = _around(match.query_start, match.query_end), _around(match.item_start, match.item_end)
    try:
        rows = query.rows(of_item if isinstance(query, ItemSide) else of_query, spans[0])
        item_rows = item.rows(of_item, spans[1])
    except MediaError as error:
        return str(error)
    if not (len(rows) and len(item_rows)):
        return "one side shows nothing there."
    return _drawn(similarities(item_rows, rows, of_item), rows, item_rows)


def _around(start: float, end: float) -> Span:
    return max(0, start - _MARGIN_SECONDS), min(end, start + _MOST_MAP_SECONDS) + _MARGIN_SECONDS


def _drawn(pairs: Array, query: Embeddings, item: Embeddings) -> SimilarityMap:
    (down, item_span), (across, query_span) = _seconds_of(item), _seconds_of(query)
    by_item = np.array([pairs[rows].max(axis=0, initial=-1) for rows in down])
    cells = np.array([by_item[:, rows].max(axis=1, initial=-1) for rows in across]).T
    lowest, highest = float(cells[cells > -1].min(initial=1)), float(cells.max())
    levels = (cells - lowest) / max(highest - lowest, 0.05)
    Image.fromarray(shaded(levels)).save(file := io.BytesIO(), "PNG")
    return SimilarityMap(file.getvalue(), query_span, item_span, lowest, highest)


def shaded(levels: Array) -> Array:
    """RGB colours for levels from 0, which is dark, to 1."""
    stops = np.linspace(0, 1, len(_SHADES))
    colours = [np.interp(levels, stops, channel) for channel in _SHADES.T]
    return np.stack(colours, axis=-1).astype(np.uint8)


def _seconds_of(rows: Embeddings) -> tuple[Array, Span]:
    """Return a (seconds, N) mask of the rows that cover each whole second, and their whole span."""
    firsts = np.floor(rows.starts + 1e-3)
    lasts = np.maximum(firsts, np.round(rows.ends) - 1)
    first = math.floor(firsts.min())
    seconds = np.arange(first, min(lasts.max(), first + 2 * _MOST_MAP_SECONDS) + 1)[:, None]
    return (firsts <= seconds) & (seconds <= lasts), (first, first + len(seconds))
