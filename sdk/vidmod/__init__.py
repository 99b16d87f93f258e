"""Find edited, partial copies of known videos, and search video by text, image or video."""

import logging
import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vidmod.deployments.describe import Description, components, json_schema
    from vidmod.deployments.fetch_models import fetch_models
    from vidmod.deployments.load import validate
    from vidmod.media.sources import PathLike
    from vidmod.media.walk import Entry, Listing
    from vidmod.policies.policy_file import read_policies
    from vidmod.policies.setting import Excerpt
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
        Label,
        Match,
        Policy,
        PolicyExample,
        Shared,
        Verdict,
    )
    from vidmod.sharing.hashes import pdq_hashes
    from vidmod.sharing.vpdq import FrameHash
    from vidmod.storage.audit import acting_as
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
    "Excerpt",
    "Exclusion",
    "Failed",
    "FrameHash",
    "Hit",
    "Info",
    "Item",
    "ItemError",
    "Label",
    "Listing",
    "Match",
    "MatchWriter",
    "MediaError",
    "ModelError",
    "PluginError",
    "Policy",
    "PolicyExample",
    "QueryError",
    "Report",
    "Shared",
    "Store",
    "StoreError",
    "TrainingError",
    "Verdict",
    "VidmodError",
    "acting_as",
    "components",
    "fetch_models",
    "json_schema",
    "open",
    "pdq_hashes",
    "read_manifest",
    "read_policies",
    "validate",
]

# Each name is imported on first use, so that a decoder's process need not load the whole SDK, and
# the command line can set up its process before NumPy loads.
_NAMES_BY_MODULE = {
    "vidmod.deployments.describe": "Description components json_schema",
    "vidmod.deployments.fetch_models": "fetch_models",
    "vidmod.deployments.load": "validate",
    "vidmod.media.walk": "Entry Listing",
    "vidmod.policies.policy_file": "read_policies",
    "vidmod.policies.setting": "Excerpt",
    "vidmod.report": "Report",
    "vidmod.results": "Added Bank Cleared Event Exclusion Failed Hit Info Item Label Match "
    "Policy PolicyExample Shared Verdict",
    "vidmod.sharing.hashes": "pdq_hashes",
    "vidmod.sharing.vpdq": "FrameHash",
    "vidmod.storage.audit": "acting_as",
    "vidmod.store": "Store",
    "vidmod.tables.manifest": "read_manifest",
    "vidmod.tables.vsc": "MatchWriter",
    "vidmod_core": "DeploymentError ItemError MediaError ModelError PluginError QueryError "
    "StoreError TrainingError VidmodError",
    "vidmod_core.deployment": "Deployment",
}

logging.getLogger(__name__).addHandler(logging.NullHandler())


def open(path: "PathLike | None" = None) -> "Store":
    """The store in a folder: by default $VIDMOD_STORE, else ./vidmod-store.

    Nothing is read or written until it is used, and only `init` and what adds to it create it.
    """
    from vidmod.store import Store

    return Store(path or os.environ.get("VIDMOD_STORE") or "vidmod-store")


def _imported(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names.split():
            return globals().setdefault(name, getattr(import_module(module), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # A type checker would otherwise accept every misspelt name.
    __getattr__ = _imported
