"""Find edited, partial copies of known videos, and search video by text, image or video."""

import os

from vidmod.results import Added, Hit, Item, Match, Verdict
from vidmod.sources import PathLike
from vidmod.store import Store
from vidmod_core import (
    DeploymentError,
    ItemError,
    MediaError,
    ModelError,
    PluginError,
    QueryError,
    StoreError,
    TrainingError,
    VidmodError,
)

__all__ = [
    "Added",
    "DeploymentError",
    "Hit",
    "Item",
    "ItemError",
    "Match",
    "MediaError",
    "ModelError",
    "PluginError",
    "QueryError",
    "Store",
    "StoreError",
    "TrainingError",
    "Verdict",
    "VidmodError",
    "open",
]


def open(path: PathLike | None = None) -> Store:
    """The store in a folder: by default $VIDMOD_STORE, else ./vidmod-store.

    Nothing is read or written until it is used, and only `init` and `add` create it.
    """
    return Store(path or os.environ.get("VIDMOD_STORE") or "vidmod-store")
