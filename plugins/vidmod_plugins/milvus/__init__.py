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
    exact: bool = Field(default=False, description="Compare every row, however many there are.")


@hookimpl
def vidmod_indexes() -> list[Component]:
    return [
        Component(
            name="milvus",
            summary="Milvus Lite inside the process, with no port open, or a Milvus server.",
            target="vidmod_plugins.milvus.index:MilvusIndex",
            options=MilvusOptions,
            takes=("float", "binary"),
        )
    ]
