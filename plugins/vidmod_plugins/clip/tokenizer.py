"""CLIP's tokenizer, giving the same numbers as open_clip's without importing torch."""

import html
import lzma
from pathlib import Path

import ftfy
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from vidmod_core import QueryError
from vidmod_plugins.kit.lazy import once

_START, _END = 49406, 49407
_WORD_END = "</w>"
_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"


def token_ids(text: str, context_length: int) -> list[int]:
    """The text's tokens between a start and an end marker. A text that does not fit is refused."""
    cleaned = " ".join(html.unescape(html.unescape(ftfy.fix_text(text))).split()).lower()
    ids, limit = _tokenizer().encode(cleaned).ids, context_length - 2
    if len(ids) > limit:
        raise QueryError(f"the text has {len(ids)} tokens and CLIP reads {limit}. Shorten it.")
    return [_START, *ids, _END]


@once
def _tokenizer() -> Tokenizer:
    lines = lzma.decompress(Path(__file__).with_name("merges.txt.xz").read_bytes()).decode()
    merges = [(first, second) for first, second in map(str.split, lines.splitlines())]
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    pieces = [*letters, *(letter + _WORD_END for letter in letters), *map("".join, merges)]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, end_of_word_suffix=_WORD_END))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_WORDS), "removed", invert=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    return tokenizer
