"""Finding many patterns in a text at once.

All the patterns' pieces share a tree of letters, which is walked from each letter of the text. A
walk is no longer than the longest pattern and nothing is tried twice, so the time is linear in the
length of the text.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from vidmod_plugins.words import respelling
from vidmod_plugins.words.folding import ANY_DIGIT, Edge, Folded, fold
from vidmod_plugins.words.letters import is_unspaced
from vidmod_plugins.words.patterns import Pattern, Piece

_MOST_STARRED_LETTERS, _MOST_STARRED_WORDS = 60, 3
_JOINERS = frozenset("-_.·•*~\u2010\u2013")
_STOPS = frozenset(",。!?")
_PARTS_OF_NAMES = ("-", "'", "\u2019")


class Hit(NamedTuple):
    """The first and last characters that a pattern covers."""

    first: int
    last: int
    is_guess: bool  # whether a character was taken for one that it looks like


class Text:
    """A text in each of its spellings, which every policy searches."""

    def __init__(self, text: str) -> None:
        self.spellings = respelling.of_text(text)
        self._folded: dict[bool, list[Folded]] = {}

    def folded(self, keeps_symbols: bool) -> list[Folded]:
        if keeps_symbols not in self._folded:
            self._folded[keeps_symbols] = [
                fold(spelling.text, keeps_symbols=keeps_symbols) for spelling in self.spellings
            ]
        return self._folded[keeps_symbols]


@dataclass(slots=True, eq=False)
class _Node:
    children: dict[str, "_Node"] = field(default_factory=dict)
    ends_a_piece: bool = False
    # The patterns whose first piece ends here, each with the ends of all its pieces.
    patterns: list[tuple[Pattern, list["_Node"]]] = field(default_factory=list)

    def add(self, letters: str) -> "_Node":
        node = self
        for letter in letters:
            node = node.children.get(letter) or node.children.setdefault(letter, _Node())
        node.ends_a_piece = True
        return node


class PatternSet:
    """It does not change once it is built, so any thread may search with it."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self._roots: dict[bool, _Node] = {}  # by whether the patterns have symbols
        for pattern in patterns:
            root = self._roots.setdefault(pattern.has_symbols, _Node())
            ends = [root.add(piece.letters) for piece in pattern.pieces]
            ends[0].patterns.append((pattern, ends))

    def find(self, text: Text) -> list[Hit]:
        hits = set()
        for keeps_symbols, root in self._roots.items():
            for spelling, folded in zip(text.spellings, text.folded(keeps_symbols), strict=True):
                for first, last, is_guess in _search(root, folded):
                    ends = (spelling.origins[folded.origins[place]] for place in (first, last))
                    hits.add(Hit(next(ends), next(ends), is_guess))
        return sorted(hits)


def _search(root: _Node, text: Folded) -> Iterator[Hit]:
    """Yield hits as places among the folded letters."""
    starts = _starts(root, text)
    for pattern, ends in (each for node in starts for each in node.patterns):
        if all(end in starts for end in ends):
            hits = list(_fitting(pattern, pattern.pieces[0], text, starts[ends[0]]))
            for piece, end in zip(pattern.pieces[1:], ends[1:], strict=True):
                following = _fitting(pattern, piece, text, starts[end] if hits else [])
                hits = list(_joined(hits, following, piece, text))
            yield from hits


def _starts(root: _Node, text: Folded) -> dict[_Node, list[int]]:
    """For each piece whose letters the text has, where they start, in order."""
    keys, starts = text.choices, defaultdict(list)
    for start in (n for n, own in enumerate(keys) if not root.children.keys().isdisjoint(own)):
        nodes, end = [root], start
        while nodes and end < len(keys):
            nodes = [n.children[key] for n in nodes for key in keys[end] if key in n.children]
            end += 1
            for node in nodes:
                if node.ends_a_piece:
                    starts[node].append(start)
    return starts


def _fitting(pattern: Pattern, piece: Piece, text: Folded, starts: list[int]) -> Iterator[Hit]:
    most_guesses = len(piece.letters) * (2 / 3 if pattern.is_long else 1 / 2)
    for start in starts:
        if _has_edges(pattern, piece, text, start) and _has_gaps(pattern, piece, text, start):
            guesses = _guesses(pattern, piece, text, start)
            if guesses <= most_guesses:
                yield Hit(start, start + len(piece.letters) - 1, guesses > 0)


def _joined(hits: list[Hit], following: Iterable[Hit], piece: Piece, text: Folded) -> Iterator[Hit]:
    """Join each hit of the next piece to the nearest before it, which leaves least to the star."""
    for hit in following:
        if count := bisect_left(hits, hit.first, key=lambda earlier: earlier.last):
            nearest = hits[count - 1]
            if _star_covers(text, nearest.last + 1, hit.first, piece):
                yield Hit(nearest.first, hit.last, nearest.is_guess or hit.is_guess)


def _star_covers(text: Folded, start: int, end: int, following: Piece) -> bool:
    spaces_within = text.spaces[end - 1] - text.spaces[start] if end > start else 0
    most_words = _MOST_STARRED_WORDS if following.follows_words else 1
    return end - start <= _MOST_STARRED_LETTERS and spaces_within < most_words


def _has_edges(pattern: Pattern, piece: Piece, text: Folded, start: int) -> bool:
    """Whether the text's words begin and end where the pattern's do."""
    needed = Edge.WEAK if pattern.is_long and not pattern.is_link else Edge.FIRM
    for offset in (0, len(piece.letters)):
        place = start + offset
        if piece.breaks[offset] and text.edges[place] < needed:
            return False
    # "my-example.com" is another site than "example.com".
    is_within_name = start > 0 and piece.breaks[0] and text.gaps[start] in _PARTS_OF_NAMES
    return not (pattern.is_link and is_within_name)


def _has_gaps(pattern: Pattern, piece: Piece, text: Folded, start: int) -> bool:
    """Whether the text has the pattern's signs, and no gap that makes other words of it."""
    gaps = text.gaps[start : start + len(piece.letters) + 1]
    if not all(signs.issubset(gap) for signs, gap in zip(piece.signs, gaps, strict=True) if signs):
        return False
    unbroken = [offset for offset in range(1, len(piece.letters)) if not piece.breaks[offset]]
    strays = [offset for offset in unbroken if gaps[offset]]
    is_spelled_out = len(strays) == len(unbroken) > 1
    return is_spelled_out or all(_may_break(pattern, text, start + offset) for offset in strays)


def _may_break(pattern: Pattern, text: Folded, place: int) -> bool:
    """Whether this gap can lie within a word. "pen is" must stay two words."""
    gap, around = text.gaps[place], text.letters[place - 1 : place + 1]
    if pattern.is_link:
        return gap.isspace()
    if pattern.is_long:
        return True
    if any(map(is_unspaced, around)):
        return _STOPS.isdisjoint(gap)
    return gap in ",-" if around.isdigit() else _JOINERS.issuperset(gap)


def _guesses(pattern: Pattern, piece: Piece, text: Folded, start: int) -> int:
    """How many letters were taken for others, where the text may well mean what it says.

    A Cyrillic letter among Latin ones is a disguise. In a Russian sentence it is not.
    """
    letters = text.letters[start : start + len(piece.letters)]
    trusts_doubles = pattern.is_long or not text.has_other_alphabet
    return sum(
        not (own == wanted or (wanted == ANY_DIGIT and own.isdigit()))
        and (own.isascii() or not trusts_doubles)
        for own, wanted in zip(letters, piece.letters, strict=True)
    )
