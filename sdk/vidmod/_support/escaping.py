"""Making text that users supplied safe to print."""

import re

_UNSAFE_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Escape the characters that control a terminal, reverse a line, or cannot be encoded."""
    return _UNSAFE_CHARACTERS.sub(
        lambda found: found[0].encode("unicode_escape").decode(), str(text)
    )
