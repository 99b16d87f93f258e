"""The pattern language: phrases and links, with `*` for any letters and `#` for a digit."""

import re
import unicodedata
from dataclasses import dataclass

from vidmod_core import QueryError
from vidmod_plugins.words import respelling
from vidmod_plugins.words.folding import ANY_DIGIT, fold
from vidmod_plugins.words.letters import is_symbol, is_unspaced, plain

MOST_CHARACTERS = 200
# So many letters seldom come together by chance, so looser readings of them can be trusted.
_LONG_FROM = 7
_FEWEST_LETTERS, _FEWEST_DIGITS = 2, 4  # that a pattern with a wildcard must name

_REGULAR_EXPRESSION = re.compile(
    r"\\|\||^\^|(?<!\d)\$$|\[[^\]]{2,}\]|\{\d*,?\d*\}|\(\?|[)\]][*+?]|\.[+?]|\.\*(?![./])"
    r"|^[^/=]*[A-Za-z]\?[A-Za-z][^=]*$|^/.*/i?$"
)
_HOST = re.compile(r"(?:https?://)?(?:www\.|\*\.)?(?=\w[^/ ]*\.\w)", re.IGNORECASE)
_HASH_SIGN = re.compile(r"(?<![#\d])#(?=\w)|(?<=[^\W\d])#(?!#)")  # as in "#tag", "#1" and "C#"
_SIGNS = frozenset("@#$%+€£¥")
_LINK = re.compile(r"\S\.[^\W\d]{2}|^\.\w|\.\*|\d\.\d+\.\d")


@dataclass(frozen=True)
class Piece:
    """The part of a pattern between two stars. Its lists are laid out as those of `Folded`."""

    letters: str  # with ANY_DIGIT
    breaks: list[bool]  # whether the pattern parts two words here
    signs: list[frozenset[str]]  # what the text must have here
    follows_words: bool  # whether the star before it stands alone


@dataclass(frozen=True, eq=False)
class Pattern:
    pieces: list[Piece]
    is_link: bool
    has_symbols: bool
    is_long: bool


def parse(typed: str) -> list[Pattern]:
    """A pattern for each spelling of what was typed. Raises QueryError if it cannot be used."""
    typed = unicodedata.normalize("NFC", typed).strip()
    if not typed:
        raise QueryError("a word pattern is empty. Give a word, a phrase or a link.")
    if len(typed) > MOST_CHARACTERS:
        raise QueryError(
            f'the word pattern "{typed[:40]}..." has {len(typed)} characters, and the most is '
            f"{MOST_CHARACTERS}. Give only the part that matters."
        )
    if found := _REGULAR_EXPRESSION.search(typed):
        raise QueryError(
            f'the word pattern "{typed}" looks like a regular expression, because of "{found[0]}", '
            "and patterns are not those. Give each alternative as a pattern of its own, and write "
            '* for any letters and # for a digit, as in "casino*", "example.*/" and "555-####".'
        )
    if host := _HOST.match(typed):  # A link is the same with or without "https://www.".
        typed = typed[host.end() :]
    patterns = [_pattern(spelling.text) for spelling in respelling.of_pattern(typed)]
    if not _says_enough(patterns[0]):
        raise QueryError(
            f'the word pattern "{typed}" would match nearly any text, or none. Give it more '
            "letters or digits; spaces and punctuation do not count."
        )
    return list(filter(_says_enough, patterns))


def _pattern(text: str) -> Pattern:
    has_symbols = any(is_symbol(part) for character in text for part in plain(character))
    is_link, parts, pieces, follows_words = bool(_LINK.search(text)), text.split("*"), [], False
    for number, part in enumerate(parts):
        ends = number == 0, number == len(parts) - 1
        piece = _piece(part, ends, is_link, has_symbols, follows_words and part.startswith(" "))
        pieces += [piece] if piece.letters else []
        follows_words = part.endswith(" ")
    is_long = sum(len(piece.letters) for piece in pieces) >= _LONG_FROM
    return Pattern(pieces, is_link, has_symbols, is_long)


def _piece(
    text: str, ends: tuple[bool, bool], is_link: bool, has_symbols: bool, follows_words: bool
) -> Piece:
    """`ends` tells whether it starts the pattern, and whether it ends it."""
    literal = {sign.start() for sign in _HASH_SIGN.finditer(text)}
    wild = {place for place, sign in enumerate(text) if sign == ANY_DIGIT} - literal
    filled = "".join("0" if place in wild else sign for place, sign in enumerate(text))
    folded = fold(filled, keeps_symbols=has_symbols)
    pairs = zip(folded.letters, folded.origins, strict=True)
    breaks = [bool(gap) for gap in folded.gaps]
    breaks[0] |= ends[0]
    breaks[-1] |= ends[1]
    signs = [
        _SIGNS.intersection(gap) | ({gap} & {"."} if is_link else set()) for gap in folded.gaps
    ]
    if ends[1]:
        signs[-1] -= {"."}
    letters = "".join(ANY_DIGIT if origin in wild else letter for letter, origin in pairs)
    return Piece(letters, breaks, signs, follows_words)


def _says_enough(pattern: Pattern) -> bool:
    letters = "".join(piece.letters for piece in pattern.pieces)
    named = letters.replace(ANY_DIGIT, "")
    if len(named) >= _FEWEST_LETTERS or len(letters) >= _FEWEST_DIGITS:
        return True
    is_whole_word = bool(named) and pattern.pieces[0].breaks[0] and pattern.pieces[0].breaks[-1]
    return is_whole_word or any(map(is_unspaced, named))
