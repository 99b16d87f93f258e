"""The version of the installed vidmod."""

from functools import cache
from importlib import metadata


@cache
def version() -> str:
    return metadata.version("vidmod")
