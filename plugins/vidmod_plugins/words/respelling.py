"""Other ways to read a text: with its links decoded, its numbers in digits, its signs as letters.

A pattern is looked for in each of them, so a respelling that is wrong hides nothing.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

_ESCAPES = re.compile(r"(?:%[0-9a-f]{2})+", re.IGNORECASE)
_PUNYCODE = re.compile(r"\bxn--([a-z0-9-]{1,59})", re.IGNORECASE)
_DOT, _SLASH = re.compile(r"\bdot\b|。", re.IGNORECASE), re.compile(r"\bslash\b", re.IGNORECASE)
_SPOKEN_DOT = re.compile(r"(?<=\w) dot (?=\w\w)", re.IGNORECASE)
_SIGNS = re.compile(r"(?<=[^\W\d])[$@€]{1,3}|[$@€](?=[^\W\d])|(?<=\w)[!|](?=\w)")
_SIGNS_AS_LETTERS = str.maketrans("$@€!|", "saeil")
_FLAG_LETTERS = re.compile("[\U0001f1e6-\U0001f1ff]")

_UP_TO_NINETEEN = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **{word: value for value, word in enumerate(_UP_TO_NINETEEN.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    "oh": 0,
}
_SCALES = {"hundred": 100, "thousand": 1000, "million": 10**6}
_REPEATS = {"double": 2, "triple": 3}
_NUMBER_WORD = rf"(?:{'|'.join([*_VALUES, *_SCALES, *_REPEATS])})\b"
_NUMBERS = re.compile(
    rf"\b{_NUMBER_WORD}(?:[ ,-]{{1,2}}{_NUMBER_WORD}){{0,20}}(?<!{'|'.join(_REPEATS)})",
    re.IGNORECASE | re.ASCII,
)


class Spelling(NamedTuple):
    text: str
    origins: Sequence[int]  # for each character, its place in the text as it was read

    def replaced(self, pattern: re.Pattern[str], replace: Callable[[str], str]) -> "Spelling":
        parts, origins, done = [], list[int](), 0
        for match in pattern.finditer(self.text):
            (start, end), new = match.span(), replace(match[0])
            parts += [self.text[done:start], new]
            origins += self.origins[done:start]
            # The new characters are spread over the old ones, from the first to the last.
            step = (end - 1 - start) / max(1, len(new) - 1)
            origins += (self.origins[start + round(step * n)] for n in range(len(new)))
            done = end
        return Spelling("".join(parts) + self.text[done:], [*origins, *self.origins[done:]])


def of_pattern(text: str) -> list[Spelling]:
    """The text itself, and then each respelling that differs. None of them loses a word."""
    as_typed = Spelling(text, range(len(text)))
    linked = _decoded(as_typed).replaced(_SPOKEN_DOT, lambda _: ".")
    return _distinct([as_typed, linked, linked.replaced(_NUMBERS, _in_digits)])


def of_text(text: str) -> list[Spelling]:
    """As `of_pattern`, and also with signs read as letters, as in "ca$ino"."""
    decoded = _decoded(as_read := Spelling(text, range(len(text))))
    linked = decoded.replaced(_DOT, lambda _: ".").replaced(_SLASH, lambda _: "/")
    lettered = decoded.replaced(_SIGNS, lambda signs: signs.translate(_SIGNS_AS_LETTERS))
    lettered = lettered.replaced(_FLAG_LETTERS, lambda letter: unicodedata.name(letter)[-1])
    return _distinct([as_read, decoded, linked, linked.replaced(_NUMBERS, _in_digits), lettered])


def _decoded(spelling: Spelling) -> Spelling:
    """A link that is passed on within another link is escaped twice."""
    unescaped = spelling.replaced(_ESCAPES, unquote).replaced(_ESCAPES, unquote)
    return unescaped.replaced(_PUNYCODE, _from_punycode)


def _distinct(spellings: list[Spelling]) -> list[Spelling]:
    return list({spelling.text: spelling for spelling in spellings}.values())


def _from_punycode(label: str) -> str:
    try:
        return label[len("xn--") :].encode().decode("punycode")
    except UnicodeError:
        return label


def _in_digits(phrase: str) -> str:
    """Write "eight hundred double five twenty one" as "800 5 5 21"."""
    if phrase.lower() == "oh":
        return phrase
    numbers, room, repeats = list[int](), 0, 1  # A value below `room` adds to the last number.
    for word in re.findall("[a-z]+", phrase.lower()):
        if word in _REPEATS:
            repeats, room = _REPEATS[word], 0
        elif word in _SCALES:
            last, room = numbers.pop() if numbers else 1, _SCALES[word]
            numbers.append(last - last % room + last % room * room)
        else:
            if 0 < (value := _VALUES[word]) < room:
                numbers[-1] += value
            else:
                numbers += [value] * repeats
            repeats, room = 1, 10 if value >= 20 else 0
    return " ".join(map(str, numbers))
