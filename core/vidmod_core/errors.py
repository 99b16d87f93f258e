"""Every failure that vidmod expects. A message names the cause and the next step."""

from collections.abc import Iterable
from difflib import get_close_matches


class VidmodError(Exception):
    """Base of all the errors below."""


class MediaError(VidmodError):
    """A file is missing, is not a video or picture, or is damaged."""


class QueryError(VidmodError):
    """A question cannot be answered as it was asked."""


class DeploymentError(VidmodError):
    """A deployment is malformed or wires parts that do not fit."""


class PluginError(VidmodError):
    """A plugin is missing or broken, or broke its contract."""


class ModelError(VidmodError):
    """A backbone or a weights file cannot be loaded."""


class StoreError(VidmodError):
    """A store, its catalog or its index cannot do what was asked."""


class ItemError(StoreError):
    """One item cannot be added or removed as asked; the store is sound."""


class TrainingError(VidmodError):
    """A trainer lacks what it needs."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A clause for an unknown name: the closest known one, or else all of them."""
    names = sorted(known)
    if close := get_close_matches(name, names, n=1):
        return f'closest: "{close[0]}"'
    return "known: " + (", ".join(names) or "none")
