"""An embedded index of plain files, which FAISS scans by short codes once they are large."""

from pydantic import Field

from vidmod_core import Component, Options, hookimpl


class FastScanOptions(Options):
    exact: bool = Field(default=False, description="Compare every row, however many there are.")


@hookimpl
def vidmod_indexes() -> list[Component]:
    return [
        Component(
            name="fastscan",
            summary="Files in the store's folder that open at once, and that FAISS scans quickly.",
            target="vidmod_plugins.fastscan.index:FastScanIndex",
            options=FastScanOptions,
            takes=("float", "binary"),
            thread_safe=True,
        )
    ]
