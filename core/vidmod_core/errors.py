"""The errors that vidmod raises on purpose. Each message names the cause and the next step."""

from collections.abc import Iterable
from difflib import get_close_matches


class VidmodError(Exception):
    """The base class of all of vidmod's errors."""


class MediaError(VidmodError):
    """A file is missing, is not a video or picture, or is damaged."""


class QueryError(VidmodError):
    """A question cannot be answered as it was asked."""


class DeploymentError(VidmodError):
    """A deployment is malformed, or connects components that do not fit together."""


class PluginError(VidmodError):
    """A plugin is missing or broken, or broke its contract."""


class ModelError(VidmodError):
    """A backbone or a weights file cannot be loaded."""


class StoreError(VidmodError):
    """A store, its catalog or its index cannot do what was asked."""


class ItemError(StoreError):
    """One item cannot be added or removed as asked. Nothing is wrong with the store."""


class TrainingError(VidmodError):
    """A trainer lacks something that it needs, such as enough footage."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Word a hint for an unknown name: the closest known name, or all of them if none is close."""
    names = sorted(known)
    if close := get_close_matches(name, names, n=1):
        return f'closest: "{close[0]}"'
    return "known: " + (", ".join(names) or "none")
