"""Showing users' text as text."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """With escapes in place of the characters that steer a terminal or turn a line around."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))
