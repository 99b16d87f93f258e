"""Milvus as the index: Milvus Lite inside the process, or a server by URI."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl


class MilvusOptions(Options):
    # A store keeps its deployment, so the URI may hold no password; and pymilvus would take
    # anything but a URL for a file, and open a port to serve it.
    uri: str | None = Field(
        default=None,
        pattern=r"^(https?|tcp)://[^@\s]+$",
        description="A server; its token comes from $VIDMOD_MILVUS_TOKEN. Unset means Milvus Lite.",
    )


@hookimpl
def vidmod_indexes() -> list[Component]:
    return [
        Component(
            name="milvus",
            summary="Exact search in Milvus Lite, with no port open, or on a Milvus server.",
            target="vidmod_plugins.milvus.index:MilvusIndex",
            options=MilvusOptions,
            takes=("float", "binary"),
        )
    ]
