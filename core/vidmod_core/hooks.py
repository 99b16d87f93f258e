"""The five hooks. A plugin is a module, named by an entry point in the group "vidmod"."""

from collections.abc import Sequence

import pluggy

from vidmod_core.components import Component, Kind

API_VERSION = 1
"""The version of the hooks, protocols and records. It rises only when plugins must change.

A plugin's `VIDMOD_API` states the version that it was written for, and is 1 if it is left out.
"""

hookspec = pluggy.HookspecMarker("vidmod")
hookimpl = pluggy.HookimplMarker("vidmod")

HOOKS: dict[Kind, str] = {
    "decoder": "vidmod_decoders",
    "encoder": "vidmod_encoders",
    "aggregator": "vidmod_aggregators",
    "index": "vidmod_indexes",
    "matcher": "vidmod_matchers",
}


@hookspec
def vidmod_decoders() -> Sequence[Component] | None:
    """List components that turn a file into frames."""


@hookspec
def vidmod_encoders() -> Sequence[Component] | None:
    """List components that describe frames, texts or another stage's rows."""


@hookspec
def vidmod_aggregators() -> Sequence[Component] | None:
    """List components that pool rows over time."""


@hookspec
def vidmod_indexes() -> Sequence[Component] | None:
    """List components that find the nearest stored rows."""


@hookspec
def vidmod_matchers() -> Sequence[Component] | None:
    """List components that compare a query with candidate items."""
