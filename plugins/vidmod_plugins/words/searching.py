"""Finding many patterns in a text at once.

All the patterns' pieces share a tree of letters, which is walked from each letter of the text. A
walk is no longer than the longest pattern and nothing is tried twice, so the time is linear in the
length of the text.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from vidmod_plugins.words import respelling
from vidmod_plugins.words.folding import Edge, Folded, fold
from vidmod_plugins.words.letters import is_unspaced
from vidmod_plugins.words.patterns import ANY_DIGIT, Pattern, Piece

_MOST_STARRED_LETTERS, _MOST_STARRED_WORDS = 60, 3
_JOINERS = frozenset("-_.·•*~\u2010\u2013")
_STOPS = frozenset(",。!?")
_PARTS_OF_NAMES = ("-", "'", "\u2019")
_DIGITS = frozenset("0123456789")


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


@dataclass(slots=True)
class _Node:
    children: dict[str, "_Node"] = field(default_factory=dict)
    ends: list[tuple[Pattern, int]] = field(default_factory=list)  # with the number of the piece


class PatternSet:
    """It does not change once it is built, so any thread may search with it."""

    def __init__(self, patterns: Iterable[Pattern]) -> None:
        self._roots: dict[bool, _Node] = {}  # by whether the patterns have symbols
        for pattern in patterns:
            for number, piece in enumerate(pattern.pieces):
                node = self._roots.setdefault(pattern.has_symbols, _Node())
                for letter in piece.letters:
                    node = node.children.get(letter) or node.children.setdefault(letter, _Node())
                node.ends.append((pattern, number))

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
    begun: dict[tuple[Pattern, int], list[Hit]] = {}  # the matches up to each piece
    for start, node, end in _walks(root, text):
        for pattern, number in node.ends:
            piece, before = pattern.pieces[number], Hit(start, start, False)
            if number:
                # The nearest match that ends before this piece leaves the least to the star.
                earlier = reversed(begun.get((pattern, number - 1), []))
                nearest = next((hit for hit in earlier if hit.last < start), None)
                if nearest is None or not _star_covers(text, nearest.last + 1, start, piece):
                    continue
                before = nearest
            if not all(fits(pattern, piece, text, start) for fits in (_has_edges, _has_gaps)):
                continue
            guesses = _guesses(pattern, piece, text, start)
            if guesses <= len(piece.letters) * (2 / 3 if pattern.is_long else 1 / 2):
                hit = Hit(before.first, end - 1, before.is_guess or guesses > 0)
                if number == len(pattern.pieces) - 1:
                    yield hit
                else:
                    begun.setdefault((pattern, number), []).append(hit)


def _walks(root: _Node, text: Folded) -> Iterator[tuple[int, _Node, int]]:
    """Yield the start, node and end of each run of letters that spells a piece, by start."""
    keys = [{*own} if _DIGITS.isdisjoint(own) else {*own, ANY_DIGIT} for own in text.choices]
    for start in range(len(keys)):
        nodes, end = [root], start
        while nodes and end < len(keys):
            nodes = [n.children[key] for n in nodes for key in keys[end] if key in n.children]
            end += 1
            yield from ((start, node, end) for node in nodes if node.ends)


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
