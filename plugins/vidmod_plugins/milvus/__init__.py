"""Milvus as the index: Milvus Lite inside the process, or a server by URI."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl


class MilvusOptions(Options):
    # A store saves its deployment, so the URI must not hold a password. It must be a URL, because
    # pymilvus takes anything else for a file and opens a port to serve that.
    uri: str | None = Field(
        default=None,
        pattern=r"^(https?|tcp)://[^@\s]+$",
        description="A server, whose token is $VIDMOD_MILVUS_TOKEN. If unset, Milvus Lite is used.",
    )
    exact: bool = Field(default=False, description="Compare every row, however many there are.")

    def needed_extra(self) -> str | None:
        return "milvus" if self.uri else None


@hookimpl
def vidmod_indexes() -> list[Component]:
    return [
        Component(
            name="milvus",
            summary="Milvus Lite inside the process, with no port open, or a Milvus server.",
            target="vidmod_plugins.milvus.index:MilvusIndex",
            options=MilvusOptions,
            takes=("float", "binary"),
            thread_safe=True,
        )
    ]
