"""Find edited, partial copies of known videos, and search video by text, image or video."""

import logging
import os

from vidmod.deployments.describe import Description, components, json_schema
from vidmod.deployments.fetch_models import fetch_models
from vidmod.deployments.load import validate
from vidmod.media.sources import PathLike
from vidmod.media.walk import Entry, Listing
from vidmod.report import Report
from vidmod.results import (
    Added,
    Bank,
    Cleared,
    Event,
    Exclusion,
    Failed,
    Hit,
    Info,
    Item,
    Match,
    Shared,
    Verdict,
)
from vidmod.sharing.hashes import pdq_hashes
from vidmod.sharing.vpdq import FrameHash
from vidmod.store import Store
from vidmod.tables.manifest import read_manifest
from vidmod.tables.vsc import MatchWriter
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
from vidmod_core.deployment import Deployment

__all__ = [
    "Added",
    "Bank",
    "Cleared",
    "Deployment",
    "DeploymentError",
    "Description",
    "Entry",
    "Event",
    "Exclusion",
    "Failed",
    "FrameHash",
    "Hit",
    "Info",
    "Item",
    "ItemError",
    "Listing",
    "Match",
    "MatchWriter",
    "MediaError",
    "ModelError",
    "PluginError",
    "QueryError",
    "Report",
    "Shared",
    "Store",
    "StoreError",
    "TrainingError",
    "Verdict",
    "VidmodError",
    "components",
    "fetch_models",
    "json_schema",
    "open",
    "pdq_hashes",
    "read_manifest",
    "validate",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())


def open(path: PathLike | None = None) -> Store:
    """The store in a folder: by default $VIDMOD_STORE, else ./vidmod-store.

    Nothing is read or written until it is used, and only `init` and what adds to it create it.
    """
    return Store(path or os.environ.get("VIDMOD_STORE") or "vidmod-store")
