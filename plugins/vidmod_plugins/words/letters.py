"""What one character stands for, whatever its case, accents, width or style."""

# ruff: noqa: RUF001

import unicodedata
from collections import defaultdict
from functools import lru_cache

import regex

_INVISIBLE = regex.compile(r"[\p{Cf}\p{Default_Ignorable_Code_Point}\u0640]")
# These are the accents of European scripts, and the optional points of Hebrew and Arabic. The marks
# of other scripts, such as Devanagari, Thai and kana, tell words apart.
_ACCENT = regex.compile(
    r"[\p{Me}\u0300-\u036f\u0483-\u0487\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
    r"|(?=\p{M})[\u0591-\u06ed]"
)
_STYLED = regex.compile(
    r"(?:[A-Z ]+ )?LATIN (?:SMALL |CAPITAL )?LETTER (?:SMALL CAPITAL |DOTLESS |SCRIPT )?"
    r"([A-Z]|AE)(?: WITH .*)?"
)
_LIGATURES = {"œ": "oe", "ð": "d", "þ": "th"}
# Korean has spaces, but its words take endings that are written without one.
_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\p{So}\u30fc\u3099\u309a]"
)
_ATTACHED = regex.compile(r"[\p{M}\u1160-\u11ff]")  # with the vowels and finals of Hangul

# For each Latin letter, the Cyrillic, Greek and Armenian letters that are drawn like it.
_DOUBLES = {
    "a": "аАαΑɑ", "b": "ВвьΒβ", "c": "сСϲϹ", "d": "ԁ", "e": "еЕєΕε", "h": "һНнΗհ", "i": "іІιΙӀ",
    "j": "јЈϳ", "k": "кКκΚ", "l": "ӏӀІΙ", "m": "мМΜ", "n": "пΝηո", "o": "оОοΟօՕ", "p": "рРρΡ",
    "q": "ԛԚ", "r": "г", "s": "ѕЅՏ", "t": "тТτΤ", "u": "υսՍ", "v": "νѵѴ", "w": "ԝԜω", "x": "хХχΧ",
    "y": "уУүҮγΥ", "z": "Ζ",
}  # fmt: skip
# Writers put digits for letters on purpose, and readers of text confuse some of the same pairs.
_STAND_INS = {
    "0": "o", "1": "il", "3": "e", "4": "a", "5": "s", "7": "t", "8": "b",
    "o": "0", "O": "0", "l": "1", "I": "1",
}  # fmt: skip
_ALPHABETS_WITH_DOUBLES = regex.compile(r"[\p{Cyrillic}\p{Greek}\p{Armenian}]")


def _lookalikes() -> dict[str, str]:
    table = defaultdict(str, _STAND_INS)
    for latin, doubles in _DOUBLES.items():
        for double in doubles:
            table[double] += latin
            table[latin] += double.casefold()
            table[latin.upper()] += double.casefold()
    return dict(table)


_LOOKALIKES = _lookalikes()


@lru_cache(8192)
def plain(character: str) -> str:
    """The character in lower case, without style or accents. It may become several, or none."""
    if _INVISIBLE.match(character):
        return ""
    if character in "йЙўЎ":  # These are letters of their own, though they look accented.
        return character.casefold()
    if (digit := unicodedata.digit(character, None)) is not None:
        return str(digit)
    if styled := _STYLED.fullmatch(unicodedata.name(character, "")):
        return str(styled[1]).lower()
    parts = unicodedata.normalize("NFKD", character)
    if len(parts) > 1 and unicodedata.category(character) in ("So", "No"):
        return character  # "™" and "½" do not lengthen the word before them.
    parts = _ACCENT.sub("", unicodedata.normalize("NFKD", parts.casefold()))
    return "".join(
        _LIGATURES.get(part) or (part if part == character else plain(part)) for part in parts
    )


@lru_cache(8192)
def lookalikes(character: str) -> str:
    """The other plain letters and digits that this character may have been meant as."""
    return _LOOKALIKES.get(character) or _LOOKALIKES.get(
        unicodedata.normalize("NFKD", character)[0], ""
    )


@lru_cache(8192)
def is_letter(character: str) -> bool:
    """Digits count as letters, and so do the marks that `plain` keeps."""
    return unicodedata.category(character)[0] in "LMN"


def is_symbol(character: str) -> bool:
    """Whether it is an emoji or a like sign."""
    return unicodedata.category(character) == "So"


@lru_cache(8192)
def is_unspaced(letter: str) -> bool:
    """Whether its script does not show where words end."""
    return bool(_UNSPACED.match(letter))


@lru_cache(8192)
def is_attached(letter: str) -> bool:
    """Whether it is drawn as a part of the letter before it."""
    return bool(_ATTACHED.match(letter))


def has_other_alphabet(text: str) -> bool:
    """Whether the text has Cyrillic, Greek or Armenian letters that pass for no Latin ones."""
    return not all(map(lookalikes, _ALPHABETS_WITH_DOUBLES.findall(text)))
