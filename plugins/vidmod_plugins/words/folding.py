"""A text as a run of plain letters, with what stood between them and where words may end."""

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate

from vidmod_plugins.words.letters import (
    has_other_alphabet,
    is_attached,
    is_letter,
    is_symbol,
    is_unspaced,
    lookalikes,
    plain,
)

ANY_DIGIT = "#"


class Edge(IntEnum):
    """How surely one word ends and another begins between two letters."""

    NONE = 0
    WEAK = 1  # as within "FreeCoins", "coins24" and "c o i n s"
    FIRM = 2


@dataclass(frozen=True)
class Folded:
    """`gaps`, `edges` and `spaces` have an entry before each letter, and one for the end."""

    letters: str
    choices: list[str]  # for each letter, the letters of a pattern that it can stand for
    origins: list[int]  # for each letter, its place in the text
    gaps: list[str]  # spaces, punctuation and symbols
    edges: list[Edge]
    spaces: list[int]  # how many of the gaps up to this one hold a space
    has_other_alphabet: bool


def fold(text: str, *, keeps_symbols: bool = False) -> Folded:
    """With `keeps_symbols`, emoji and the like are letters. Otherwise they part words."""
    letters, choices, origins, gaps = [], [], [], [list[str]()]
    for place, character in enumerate(text):
        for part in plain(character):
            if is_letter(part) or (keeps_symbols and is_symbol(part)):
                letters.append(part)
                choices.append(_choices(part + _meant_as(text, place)))
                origins.append(place)
                gaps.append([])
            else:
                gaps[-1].append(part if part.isprintable() else " ")
    joined, between = "".join(letters), ["".join(gap) for gap in gaps]
    inner = (_edge(text, joined, origins, between, place) for place in range(1, len(joined)))
    return Folded(
        letters=joined,
        choices=choices,
        origins=origins,
        gaps=between,
        edges=[Edge.FIRM, *inner, Edge.FIRM],
        spaces=list(accumulate(int(" " in gap) for gap in between)),
        has_other_alphabet=has_other_alphabet(text),
    )


@lru_cache(8192)
def _choices(letters: str) -> str:
    wild = ANY_DIGIT if any(map(str.isdecimal, letters)) else ""
    return "".join(dict.fromkeys(letters + wild))


def _meant_as(text: str, place: int) -> str:
    """Many fonts draw "I" like "l", so either may be the other where its case is out of place."""
    character = text[place]
    if character in "Il":
        before, after = text[max(0, place - 2) : place], text[place + 1 : place + 3]
        around = before.rstrip(character)[-1:] + after.lstrip(character)[:1]
        if character == "I" and any(map(str.islower, around)):
            return lookalikes(character) + "l"
        if character == "l" and around.isupper():
            return lookalikes(character) + "i"
    return lookalikes(character)


def _edge(text: str, letters: str, origins: list[int], gaps: list[str], place: int) -> Edge:
    before, after = letters[place - 1], letters[place]
    if is_attached(after):
        return Edge.NONE
    if is_unspaced(before) or is_unspaced(after):
        return Edge.FIRM
    if gaps[place]:
        return Edge.WEAK if _is_within_spelling(gaps, place) else Edge.FIRM
    first, second = origins[place - 1], origins[place]
    changes_kind = before.isdigit() != after.isdigit()
    changes_case = text[first].islower() and text[second].isupper()
    return Edge.WEAK if changes_kind or changes_case or second > first + 1 else Edge.NONE


def _is_within_spelling(gaps: list[str], place: int) -> bool:
    """Whether a gap parts two lone letters, and is like one of the gaps beside it."""
    earlier, later = gaps[place - 1], gaps[place + 1]
    are_lone = bool(earlier or place == 1) and bool(later or place == len(gaps) - 2)
    return are_lone and gaps[place] in (earlier, later)
