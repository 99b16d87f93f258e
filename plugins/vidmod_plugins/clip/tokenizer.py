"""CLIP's byte-pair tokenizer, giving the same numbers as open_clip's without importing torch.

The `tokenizers` package is not used, since its interface differs between the release that a
plain install gets and the one that transformers allows.
"""

import html
import lzma
from itertools import pairwise
from pathlib import Path

import ftfy
import regex

from vidmod_core import QueryError
from vidmod_plugins.kit.lazy import once

_START, _END = 49406, 49407
_WORDS = regex.compile(r"(?i)'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+")
_WORD_END = "</w>"
_LONGEST_TOKEN = 32  # bytes

# The merges spell each byte as a visible character: its own, or else one from U+0100 on.
_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_INVISIBLE = sorted(set(range(256)) - set(_VISIBLE))
_LETTERS = {byte: chr(byte) for byte in _VISIBLE} | {
    byte: chr(256 + number) for number, byte in enumerate(_INVISIBLE)
}


def token_ids(text: str, context_length: int) -> list[int]:
    """The text's tokens between a start and an end marker. A text that does not fit is refused."""
    limit = context_length - 2
    words = _WORDS.findall(html.unescape(html.unescape(ftfy.fix_text(text))).lower())
    if sum(map(len, words)) > limit * _LONGEST_TOKEN:
        raise QueryError(f"the text has more than the {limit} tokens that CLIP reads. Shorten it.")
    ids = [number for word in words for number in _vocabulary().ids(word)]
    if len(ids) > limit:
        raise QueryError(f"the text has {len(ids)} tokens and CLIP reads {limit}. Shorten it.")
    return [_START, *ids, _END]


class _Vocabulary:
    def __init__(self) -> None:
        lines = lzma.decompress(Path(__file__).with_name("merges.txt.xz").read_bytes()).decode()
        merges = [tuple(line.split()) for line in lines.splitlines()]
        letters = list(_LETTERS.values())
        pieces = [*letters, *(letter + _WORD_END for letter in letters), *map("".join, merges)]
        self._ranks = {pair: rank for rank, pair in enumerate(merges)}
        self._numbers = {piece: number for number, piece in enumerate(pieces)}

    def ids(self, word: str) -> list[int]:
        """Start from single bytes, and keep joining the neighbours whose merge is listed first."""
        pieces = [_LETTERS[byte] for byte in word.encode()]
        pieces[-1] += _WORD_END
        while joinable := [
            (self._ranks[pair], place)
            for place, pair in enumerate(pairwise(pieces))
            if pair in self._ranks
        ]:
            _, place = min(joinable)
            pieces[place : place + 2] = [pieces[place] + pieces[place + 1]]
        return [self._numbers[piece] for piece in pieces]


_vocabulary = once(_Vocabulary)
