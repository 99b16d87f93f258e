"""Finding the nearest rows. Codes only draw up a shortlist, so every score given is exact."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vidmod_core import Array, Neighbours
from vidmod_plugins.fastscan.segment import Segment

if TYPE_CHECKING:
    from vidmod_plugins.fastscan.bands import Bands
    from vidmod_plugins.fastscan.codes import Codes

_SHORTLIST_ROWS = 512
_LONG_SHORTLIST_ROWS = 4096  # for a few vectors, such as a text's, and for those in a crowd
_CROWDED = 0.7  # If a vector's last neighbour still scores this, codes can barely rank its rows.
# Vectors with this cosine, such as the frames of one shot, share one scan for their mean.
_ALIKE, _ALIKE_IN_CROWD = 0.8, 0.95
_SHARE_ROOM = 4  # A segment may fill this many times its even share of a shortlist.
_BLOCK_VECTORS, _BLOCK_ROWS = 256, 16_384  # These bound the memory of a search.
_ROW_BITS = 32

Hits = tuple[Array, Array]
"""Scores and addresses, with a row for each vector. A score of minus infinity means no hit.

An address is a part's number shifted by _ROW_BITS, plus a row's number in that part.
"""


@dataclass(frozen=True)
class Part:
    """A segment as one search sees it. The rows that have no codes are all compared."""

    segment: Segment
    is_chosen: Array  # for each row
    codes: "Codes | None"
    bands: "Bands | None" = None


def nearest(parts: Sequence[Part], vectors: Array, top: int) -> Neighbours:
    items = np.full((len(vectors), top), -1, np.int64)
    seconds, scores = np.zeros(items.shape), np.zeros(items.shape, np.float32)
    for first in range(0, len(vectors), _BLOCK_VECTORS):
        block = slice(first, first + _BLOCK_VECTORS)
        found, addresses = _hits(parts, vectors[block], top)
        is_hit = found > -np.inf
        scores[block][is_hit] = found[is_hit]
        for number, part in enumerate(parts):
            is_here = is_hit & (addresses >> _ROW_BITS == number)
            rows = addresses[is_here] - (number << _ROW_BITS)
            items[block][is_here] = part.segment.items_at(rows)
            held = part.segment.rows_at(rows) if part.codes else part.segment.rows[rows]
            seconds[block][is_here] = held["seconds"]
    return Neighbours(items, seconds, scores)


def _hits(parts: Sequence[Part], vectors: Array, top: int) -> Hits:
    found = [_no_hits(len(vectors), top), *_compared_in_full(parts, vectors, top)]
    if any(part.codes for part in parts):
        size = max(_SHORTLIST_ROWS, _LONG_SHORTLIST_ROWS // len(vectors), 4 * top)
        scores, addresses = _shortlisted(parts, vectors, top, size, _ALIKE)
        if size < _LONG_SHORTLIST_ROWS and (crowded := scores[:, -1] >= _CROWDED).any():
            scores[crowded], addresses[crowded] = _shortlisted(
                parts, vectors[crowded], top, _LONG_SHORTLIST_ROWS, _ALIKE_IN_CROWD
            )
        found.append((scores, addresses))
    return _best(found, top)


def _compared_in_full(parts: Sequence[Part], vectors: Array, top: int) -> Iterator[Hits]:
    for number, part in enumerate(parts):
        if part.bands:
            scores, rows = part.bands.best(vectors, top, part.is_chosen)
            yield scores, rows + (number << _ROW_BITS)
            continue
        coded = part.codes.count if part.codes else 0
        chosen = coded + np.flatnonzero(part.is_chosen[coded:])
        for first in range(0, len(chosen), _BLOCK_ROWS):
            rows = chosen[first : first + _BLOCK_ROWS]
            held, addresses = part.segment.rows["vector"][rows], rows + (number << _ROW_BITS)
            if part.segment.is_binary:
                from vidmod_plugins.fastscan.codes import nearest_bits

                scores, places = nearest_bits(vectors, held, min(top, len(rows)))
                yield scores, addresses[places]
            else:
                yield _best([_scored(vectors, held, addresses)], top)


def _shortlisted(parts: Sequence[Part], vectors: Array, top: int, size: int, alike: float) -> Hits:
    """The best of the `size` rows whose codes are nearest to the mean of each vector's group."""
    groups = _groups(vectors, alike)
    means = np.stack([vectors[group].mean(axis=0) for group in groups])
    share = max(top, min(size, _SHARE_ROOM * size // len(parts)))
    guesses = []
    for number, part in enumerate(parts):
        if part.codes:
            scores, rows = part.codes.best(means, share, part.is_chosen)
            guesses.append((scores, rows + (number << _ROW_BITS)))
    scores, addresses = _no_hits(len(vectors), top)
    for group, guessed, listed in zip(groups, *_best(guesses, size), strict=True):
        if len(shortlist := np.sort(listed[guessed > -np.inf])):
            exact = _scored(vectors[group], _vectors_at(parts, shortlist), shortlist)
            scores[group], addresses[group] = _best([exact, _no_hits(len(group), top)], top)
    return scores, addresses


def _groups(vectors: Array, alike: float) -> list[Array]:
    """The vectors' numbers, in groups whose members have a cosine over `alike` to the first."""
    lengths = np.linalg.norm(vectors, axis=1)
    is_alike = vectors @ vectors.T > alike * np.outer(lengths, lengths)
    is_alike |= np.eye(len(vectors), dtype=bool)
    groups, is_free = [], np.ones(len(vectors), bool)
    for first in range(len(vectors)):
        if is_free[first]:
            groups.append(np.flatnonzero(is_alike[first] & is_free))
            is_free[groups[-1]] = False
    return groups


def _vectors_at(parts: Sequence[Part], addresses: Array) -> Array:
    """The addresses must be in ascending order."""
    edges = addresses.searchsorted(np.arange(1, len(parts)) << _ROW_BITS)
    of_parts = zip(parts, np.split(addresses % (1 << _ROW_BITS), edges), strict=True)
    held = (part.segment.rows_at(rows) for part, rows in of_parts if len(rows))
    return np.concatenate([records["vector"] for records in held])


def _scored(vectors: Array, held: Array, addresses: Array) -> Hits:
    scores = vectors @ held.astype(np.float32).T
    return scores, np.broadcast_to(addresses, scores.shape)


def _best(found: Iterable[Hits], top: int) -> Hits:
    """Join hits, and keep the `top` best for each vector, in order."""
    scores, addresses = (np.hstack(column) for column in zip(*found, strict=True))
    rows = np.arange(len(scores))[:, None]
    kept = np.argpartition(-scores, min(top, scores.shape[1]) - 1, axis=1)[:, :top]
    kept = kept[rows, np.lexsort((addresses[rows, kept], -scores[rows, kept]))]
    return scores[rows, kept], addresses[rows, kept]


def _no_hits(vectors: int, top: int) -> Hits:
    return np.full((vectors, top), -np.inf, np.float32), np.zeros((vectors, top), np.int64)
